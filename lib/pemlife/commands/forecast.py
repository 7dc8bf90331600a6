"""`pemlife forecast`: from a log to a forecast, remaining life and a figure."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

from pemlife.campaign.duty import plan_of
from pemlife.campaign.earlier import earlier_stacks
from pemlife.commands.options import (
    CacheOption,
    CellsOption,
    ColumnsOption,
    CurveOption,
    GapsOption,
    HoldOption,
    LogsOption,
    LossOption,
    Option,
    OutOption,
    ProfileOption,
    RatedCurrentOption,
    SeedOption,
    moments,
)
from pemlife.core import Profile, check_profile
from pemlife.forecast.life import HOLD_H
from pemlife.forecast.models import DEFAULT, check_model
from pemlife.forecast.outlook import Outlook, outlook
from pemlife.forecast.timeline import Moment, moment
from pemlife.health.rplr import indicator
from pemlife.output import staged, write_json, write_numbers
from pemlife.plots.outlook import plot_outlook
from pemlife.plots.style import PAGE_DPI, png
from pemlife.report.answer import answer_to
from pemlife.report.blocks import box

EXAMPLES = (
    "forecast bench.csv --out results",
    "forecast exports/ --until 550 --horizon 600 --loss 2.5,3,10 --stops 0,48,185 --out results",
    "forecast bus.csv --until 2026-05-01 --rated-current 240 --duty planned.csv --out results",
    "forecast young.csv --like stacks/A1.csv --like stacks/A2.csv --out results",
    'forecast log.xlsx --column "voltage=Ustack [mV]" --model cv-triesn --out results',
)
WRITTEN = (
    "indicator.csv",
    "forecast.csv",
    "summary.json",
    "loads.csv",
    "runs.csv",
    "hydrogen.csv",
    "target.csv",
)


def run(
    logs: LogsOption,
    out: OutOption,
    until: Annotated[
        Moment | None,
        Option("H|DATE", "Forecast from here, and use nothing later. Default: the log's end.", str, moment),
    ] = None,
    horizon: Annotated[
        float | None, Option("H", "Hours to forecast. Default: to the largest loss, up to ten histories.")
    ] = None,
    loss: LossOption = None,
    stops: Annotated[
        Sequence[Moment] | None,
        Option("H,H", "Past and planned shutdowns: the log's hours, or dates.", str, moments),
    ] = None,
    hold: HoldOption = HOLD_H,
    cells: CellsOption = None,
    polarization: CurveOption = None,
    reference_power: Annotated[float | None, Option("W", "Track P/W - 1, for a constant load.")] = None,
    model: Annotated[str, Option("NAME", "Another model, such as cv-triesn or drift.")] = DEFAULT,
    profile: ProfileOption = "quick",
    seed: SeedOption = 0,
    columns: ColumnsOption = None,
    rated_current: RatedCurrentOption = None,
    gaps: GapsOption = "stopped",
    baseline: Annotated[
        Literal["log", "curve"],
        Option(None, "Count loss from the log's start, or from --polarization. Default: log."),
    ] = "log",
    loss_at: Annotated[
        Literal["rated", "duty"],
        Option(None, "'duty' averages the loss over the loads, as the paper's RPLR does. Default: rated."),
    ] = "rated",
    like: Annotated[
        Sequence[Path],
        Option("LOG", "An earlier stack of the same kind to learn from. Repeatable.", list[Path]),
    ] = (),
    duty: Annotated[Path | None, Option("LOG", "A sample of the planned current, to be repeated.")] = None,
    target_h: Annotated[
        float | None, Option("H", "Give the chance of lasting to this age, in operating hours.")
    ] = None,
    cache: CacheOption = None,
) -> str:
    """Write the tables, summary.json and forecast.png, and return the answer in words."""
    check_model(model)
    check_profile(profile)
    health = indicator(
        logs,
        until_h=until,
        polarization=polarization,
        reference_power_w=reference_power,
        cells=cells,
        columns=columns,
        rated_current_a=rated_current,
        gaps=gaps,
        baseline=baseline,
        loss_at=loss_at,
        cache=cache,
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
        like=earlier_stacks(like, health, columns=columns, gaps=gaps) if like else None,
        duty=plan_of(duty, health.rated_current_a, columns=columns, gaps=gaps) if duty else None,
        target_h=target_h,
    )
    answer = answer_to(result)
    with staged(out) as folder:
        write_numbers(folder / "indicator.csv", health.hourly[["time_h", "rplr", "operating_h"]])
        write_numbers(folder / "forecast.csv", result.forecast_table())
        for name in ("loads", "runs", "hydrogen", "target"):
            getattr(result, name).to_csv(folder / f"{name}.csv", index=False, float_format="%.6g")
        write_json(folder / "summary.json", _summary(result, profile, seed) | {"answer": answer.sentences()})
        (folder / "forecast.png").write_bytes(png(plot_outlook(result), PAGE_DPI))
    return box(answer.opening | answer.details | {"What was read": [*health.notes, *answer.routine]}).text


def _summary(result: Outlook, profile: Profile, seed: int) -> dict[str, Any]:
    health, present, alone, scores = result.health, result.at_present_duty, result.without_earlier, None
    if result.scores is not None:
        scores = result.scores[["rmse", "crps", "coverage", "width"]].to_dict("index")
    return {
        "origin_h": health.origin_h,
        "operating_h": health.operating_h,
        "starts": len(health.starts_h),
        "rated_current_a": health.rated_current_a,
        "operating_h_per_week": result.timeline.weekly_h,
        "model": result.model,
        "profile": profile,
        "seed": seed,
        "hold_h": result.hold_h,
        "horizon_h": result.horizon_h,
        "rul": [asdict(life) for life in result.lives],
        "rul_at_present_duty": [asdict(life) for life in present.lives] if present else None,
        "rul_without_earlier": [asdict(life) for life in alone.lives] if alone else None,
        "target": result.target.to_dict("records"),
        "ageing": asdict(result.ageing),
        "loss_known_at_h": result.loss_known_at_h,
        "findings": [asdict(finding) for finding in result.findings],
        "failing_cells": list(health.failing_cells),
        "stops_not_shown_h": result.stops_not_shown_h,
        "periods": result.periods.to_dict("records"),
        "backtest": scores,
        "tested_ahead_operating_h": result.tested_ahead_h,
        "notes": list(health.notes),
    }
