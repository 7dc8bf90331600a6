"""The benchmark's first set: every forecaster on three real stacks, under one protocol.

The series is the measured hourly mean voltage over the first hour's, minus one; nothing is filtered or
corrected. From 25 origins, "near" is the error over the next fifth of the record and "far" that to its end.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from pemlife.core import FloatArray, InputError
from pemlife.forecast.backtest import backtest
from pemlife.forecast.history import History
from pemlife.forecast.models import DEFAULT, Models
from pemlife.forecast.models.point import Function, FunctionModel
from pemlife.forecast.models.recovery import RecoveryModel
from pemlife.forecast.scores import origin_scores
from pemlife.logs.read import read_log
from pemlife.logs.registry import data_folder

CREDIT = (
    "FC1 and FC2: IEEE PHM 2014 data, provided by FCLAB Federation, FR CNRS 3539, France. "
    "BZ1508: from Luis Winkler's FuelCellOED."
)
PEERS_FILE, ANCHOR = "benchmark-peers.csv", "Chronos-2 with stops"

FILES = {
    "FC1": ("phm2014/thinned/FC1_Without_Ripples_Excel.csv",),
    "FC2": ("phm2014/thinned/FC2_Ageing_part1.csv", "phm2014/thinned/FC2_Ageing_part2.csv"),
    "BZ1508": ("zsw/bz1508.csv",),
}
STOPS_H = {"FC1": (0, 48, 185, 348, 515, 658, 823, 991), "FC2": (0, 35, 182, 343, 505, 666, 830, 1016)}
BZ1508_LOAD_A = 504


def log_paths(stack: str) -> list[Path]:
    """Where a stack's log is, once fetched."""
    paths = [data_folder() / name for name in FILES[stack]]
    if not all(path.exists() for path in paths):
        data_set = FILES[stack][0].partition("/")[0]
        raise InputError(f"The log of {stack} is absent. Run `pemlife fetch {data_set}`.")
    return paths


def hourly_record(time_h: pd.Series, ratio: pd.Series, stops_h: Sequence[float]) -> History:
    """The hourly means of a ratio, minus one."""
    means = ratio.groupby(np.floor(time_h) + 0.5).mean()
    middles_h = means.index.to_numpy(float)
    return History(middles_h, means.to_numpy() - 1, middles_h[-1] + 0.5, tuple(map(float, stops_h)))


def stack_record(stack: str) -> History:
    """A stack's whole series, with its stops."""
    if stack == "BZ1508":
        rows = pd.read_csv(log_paths(stack)[0], usecols=["CalHrs [h]", "OpHrs [h]", "I.S [A]", "U.S [V]"])
        time_h = rows["OpHrs [h]"] - rows["OpHrs [h]"].iloc[0]
        paused = (rows["CalHrs [h]"] - time_h).diff() > 0.5
        stops_h = (0, *time_h[paused])
        voltage_v = rows["U.S [V]"][rows["I.S [A]"].round() == BZ1508_LOAD_A]
    else:
        rows = read_log(log_paths(stack)).frame
        time_h, voltage_v, stops_h = rows["time_h"], rows["voltage_v"], STOPS_H[stack]
    return hourly_record(time_h, voltage_v / voltage_v[time_h < 1].mean(), stops_h)


def real_stacks() -> dict[str, History]:
    return {stack: stack_record(stack) for stack in FILES}


def origins_h(record: History) -> FloatArray:
    """25 origins, from a fifth to four fifths of the record."""
    return np.round(record.time_h[0] - 0.5 + np.linspace(0.2, 0.8, 25) * (record.span_h - 0.5))


def near_and_far(table: pd.DataFrame, record: History) -> pd.DataFrame:
    """The scores of a backtest's table for each model and origin, at both horizons."""
    near = table[table.time_h < table.origin_h + round((record.span_h - 0.5) / 5)]
    return pd.concat([origin_scores(near).assign(horizon="near"), origin_scores(table).assign(horizon="far")])


def curve_only(fitter: Callable[[History], RecoveryModel | FunctionModel]) -> Function:
    """A model whose two paths are both its curve. That spares the work of a band where none is scored."""
    return lambda past, time_h: np.tile(fitter(past).curve_at(time_h), (2, 1))


def benchmark(
    models: Models,
    records: Mapping[str, History] | None = None,
    *,
    with_stops: bool = True,
    every: int = 1,
    seed: int = 0,
    workers: int = 1,
) -> pd.DataFrame:
    """Scores for each stack, model, horizon and origin. `every=4` takes every fourth origin."""
    scores = []
    for stack, whole in (records or real_stacks()).items():
        record = whole if with_stops else replace(whole, stops_h=None)
        chosen_h = list(origins_h(record)[::every])
        table = backtest(record, models, chosen_h, record.span_h, seed=seed, workers=workers)
        scores.append(near_and_far(table, record).assign(stack=stack))
    return pd.concat(scores, ignore_index=True).drop(columns="mape")


def mean_errors(scores: pd.DataFrame) -> pd.DataFrame:
    """The mean RMSE over the origins: a row for each model, a column for each stack and horizon."""
    return scores.pivot_table("rmse", "model", ["stack", "horizon"], sort=False)


def over_anchor(errors: pd.DataFrame, anchor: str = ANCHOR) -> pd.DataFrame:
    """The headline: the geometric mean over the stacks of `mean_errors` over the anchor's, by horizon."""
    ratios = np.log(errors / errors.loc[anchor])
    return np.exp(ratios.T.groupby("horizon", sort=False).mean().T)


def error_table(errors: pd.DataFrame) -> pd.DataFrame:
    """`mean_errors` in thousandths and `over_anchor` side by side, the best far error first."""
    ratios = over_anchor(errors).sort_values("far")
    thousandths = 1000 * errors.set_axis([f"{stack} {horizon}" for stack, horizon in errors], axis=1)
    return thousandths.loc[ratios.index].join(ratios.add_prefix("over the anchor, "))


def band_scores(scores: pd.DataFrame) -> pd.DataFrame:
    """The far scores of our band, the anchor's and drift's, as means over the origins."""
    far = scores[scores.horizon == "far"]
    means = far.groupby(["stack", "model"]).mean(numeric_only=True)
    rows = {
        f"{stack}, {model}": means.loc[stack, model]
        for stack in FILES
        for model in (DEFAULT, ANCHOR, "drift")
    }
    return pd.DataFrame(rows).T.rename_axis("band")
