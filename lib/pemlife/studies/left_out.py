"""How much of the benchmark's score comes from having seen its records: constants chosen without each one."""

from dataclasses import asdict
from itertools import product

import numpy as np
import pandas as pd

from pemlife.forecast.models.recovery import fit_recovery
from pemlife.forecast.models.recovery.terms import Settings
from pemlife.metrics import rmse
from pemlife.parallel import parallel_map
from pemlife.studies.recorded import Recording
from pemlife.studies.scorecard import CREDIT, FILES, near_h, origins_h, stack_record

GRID = [
    Settings(*choice)
    for choice in product(
        [(0.3, 0.5, 0.7), (0.3, 0.5, 0.7, 1.0), (0.5, 0.7, 1.0)],
        [1.0, 2.0, 3.0],
        [0.15, 0.25, 0.4],
        [0.6, 1.2, 2.4],
    )
]


def name_of(settings: Settings) -> str:
    return " ".join(map(str, asdict(settings).values()))


def errors_with(settings: Settings) -> pd.DataFrame:
    """The benchmark's mean RMSE for each stack and horizon, with these constants."""
    rows = []
    for stack in FILES:
        record = stack_record(stack)
        for origin_h in origins_h(record):
            later = record.time_h > origin_h
            time_h, measured = record.time_h[later], record.rplr[later]
            predicted = fit_recovery(record.until(origin_h), settings=settings).forecast_at(time_h).rplr
            near = time_h < origin_h + near_h(record)
            rows += [
                (stack, "near", rmse(measured[near], predicted[near])),
                (stack, "far", rmse(measured, predicted)),
            ]
    means = (
        pd.DataFrame(rows, columns=["stack", "horizon", "rmse"])
        .groupby(["stack", "horizon"], sort=False)
        .mean()
    )
    return means.reset_index().assign(settings=name_of(settings))


def study() -> pd.DataFrame:
    return pd.concat(parallel_map(errors_with, GRID, "settings"))


def left_out_scores(errors: pd.DataFrame) -> pd.DataFrame:
    """Each stack's rows of `study` for the constants that do best on the other two."""
    chosen = []
    for stack in FILES:
        others = errors[errors["stack"] != stack]
        best = np.log(others.rmse).groupby(others.settings).mean().idxmin()
        chosen.append(errors[(errors["stack"] == stack) & (errors.settings == best)])
    return pd.concat(chosen).assign(model="recovery, record left out")


RECORDINGS = (Recording("benchmark-settings", f"The default model with other constants. {CREDIT}", study),)
