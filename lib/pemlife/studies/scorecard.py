"""Every forecaster on the PHM 2014 stacks, under one protocol.

`python -m pemlife.studies.scorecard data` records the slow models' scores in the folder `data`.
The stacks were measured by FCLAB Federation, FR CNRS 3539 (doi:10.25666/DATAUBFC-2021-07-19).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from pemlife.core import InputError, Profile
from pemlife.forecast.backtest import backtest
from pemlife.forecast.history import History
from pemlife.forecast.life import end_of_life_h, remaining_life
from pemlife.forecast.models import BASELINES, DEFAULT, NETWORKS, RESERVOIRS, fit
from pemlife.forecast.outlook import history_of
from pemlife.forecast.scores import origin_scores, phm_score
from pemlife.health.rplr import indicator
from pemlife.logs.parts import Source
from pemlife.logs.registry import data_folder
from pemlife.studies.recorded import record_command

HORIZON_H = 200
SLOW_FILE, PEERS_FILE = "phm2014-paper-models.csv", "phm2014-peers.csv"
CREDIT = "Scores on IEEE PHM 2014 data, provided by FCLAB Federation, FR CNRS 3539, France."

CHALLENGE_ORIGIN_H, CHALLENGE_REFERENCE_W = 550, 232.68
CHALLENGE_LOSSES_PERCENT = (3.5, 4.0, 4.5, 5.0, 5.5)


@dataclass(frozen=True)
class Stack:
    file: str
    stops_h: tuple[float, ...]
    origins_h: range


STACKS = {
    "FC1": Stack("FC1_Without_Ripples_Excel.csv", (0, 48, 185, 348, 515, 658, 823, 991), range(300, 951, 50)),
    "FC2": Stack("FC2_Ageing_part1.csv", (0, 35, 182, 343, 515), range(150, 301, 50)),
}


def log_path(stack: str) -> Path:
    """Where a stack's log is, once fetched."""
    path = data_folder() / "phm2014" / "thinned" / STACKS[stack].file
    if not path.exists():
        raise InputError(f"The log of {stack} is absent. Run `pemlife fetch phm2014`.")
    return path


def stack_record(stack: str) -> History:
    """A stack's whole hourly RPLR, with its stops."""
    return history_of(indicator(log_path(stack)), STACKS[stack].stops_h)


def protocol_scores(
    models: Sequence[str],
    with_stops: bool = True,
    profile: Profile = "quick",
    seed: int = 0,
    workers: int = -1,
) -> pd.DataFrame:
    """Scores of 200 h forecasts from origins 50 h apart, for each stack, model and origin."""
    scores = []
    for name, stack in STACKS.items():
        whole = stack_record(name) if with_stops else replace(stack_record(name), stops_h=None)
        table = backtest(
            whole, models, stack.origins_h, HORIZON_H, profile=profile, seed=seed, workers=workers
        )
        scores.append(origin_scores(table).assign(stack=name))
    return pd.concat(scores, ignore_index=True)


def whole_fc2() -> Path | None:
    """The folder with all of FC2, if the official archive has been fetched."""
    return next((data_folder() / "phm2014-official").rglob("FC2_With_Ripples_Excel"), None)


def challenge(log: Source, models: Sequence[str] = (DEFAULT, *BASELINES), seed: int = 0) -> pd.DataFrame:
    """The PHM 2014 challenge: life after 550 h to five power losses, by the first touch of hourly power."""
    past, whole = (
        history_of(
            indicator(log, until_h=until_h, reference_power_w=CHALLENGE_REFERENCE_W), STACKS["FC2"].stops_h
        )
        for until_h in (CHALLENGE_ORIGIN_H, None)
    )
    later, rows = whole.time_h > past.origin_h, []
    for model in models:
        forecast = fit(model, past, seed=seed).forecast(2 * past.span_h)
        for loss in CHALLENGE_LOSSES_PERCENT:
            true_h = end_of_life_h(whole.time_h[later], whole.rplr[later], loss, 0)[0] - past.origin_h
            median_h = remaining_life(past, forecast, loss, hold_h=0).median_h
            rows.append((model, loss, true_h, np.inf if median_h is None else median_h))
    table = pd.DataFrame(rows, columns=["model", "loss_percent", "true_h", "predicted_h"])
    known = table[np.isfinite(table.true_h)]
    return table.assign(score=pd.Series(phm_score(known.true_h, known.predicted_h), known.index))


if __name__ == "__main__":
    study = partial(protocol_scores, (*RESERVOIRS, *NETWORKS), profile="paper")
    record_command("pemlife.studies.scorecard", SLOW_FILE, study, f"{CREDIT} The paper profile, seed 0.")
