"""`pemlife forecast`: from a log to a forecast, remaining life and a figure."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

import pandas as pd

from pemlife.core import Profile, check_profile
from pemlife.forecast.life import HOLD_H
from pemlife.forecast.models import DEFAULT, check_model
from pemlife.forecast.outlook import outlook
from pemlife.forecast.scores import model_scores, origin_scores
from pemlife.forecast.words import sentences
from pemlife.health.rplr import indicator
from pemlife.output import staged, write_json
from pemlife.plots.forecast import plot_outlook


def run(
    logs: Sequence[Path],
    out: Path,
    until: float | None = None,
    horizon: float | None = None,
    loss: Sequence[float] | None = None,
    stops: Sequence[float] | None = None,
    hold: float = HOLD_H,
    cells: int | None = None,
    polarization: Path | None = None,
    reference_power: float | None = None,
    model: str = DEFAULT,
    profile: Profile = "quick",
    seed: int = 0,
    columns: Mapping[str, str] | None = None,
) -> str:
    """Write indicator.csv, forecast.csv, summary.json and forecast.png, and return the answer in words."""
    check_model(model)
    check_profile(profile)
    health = indicator(
        logs,
        until_h=until,
        polarization=polarization,
        reference_power_w=reference_power,
        cells=cells,
        columns=columns,
    )
    result = outlook(
        health,
        horizon_h=horizon,
        loss_percent=loss,
        stops_h=stops,
        hold_h=hold,
        model=model,
        profile=profile,
        seed=seed,
    )
    forecast, scores = result.forecast, None
    if result.trials is not None:
        scores = model_scores(origin_scores(result.trials))[["rmse", "crps", "coverage", "width"]].to_dict(
            "index"
        )
    summary = {
        "origin_h": result.history.origin_h,
        "model": model,
        "profile": profile,
        "seed": seed,
        "hold_h": hold,
        "rul": [asdict(life) for life in result.lives],
        "ageing": asdict(result.ageing),
        "backtest": scores,
        "notes": list(health.notes),
    }
    low, high = forecast.band
    with staged(out) as folder:
        health.hourly[["time_h", "rplr"]].to_csv(folder / "indicator.csv", index=False)
        table = {"time_h": forecast.time_h, "rplr": forecast.rplr, "rplr_low": low, "rplr_high": high}
        pd.DataFrame(table).to_csv(folder / "forecast.csv", index=False)
        write_json(folder / "summary.json", summary)
        plot_outlook(result).savefig(folder / "forecast.png", dpi=110)
    return "\n".join([*health.notes, "", *sentences(result)])
