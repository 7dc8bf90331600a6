"""Scoring a tracker on the samples after its training span, beside the baselines."""

import numpy as np
import pandas as pd

from pemlife.core import InputError
from pemlife.metrics import rmse
from pemlife.voltage.tracker import Tracker, baselines, predict
from pemlife.voltage.tracker.windows import WINDOW

LOAD_STEP = 0.02  # a change of this share of the usual highest current is a load step


def split(log: pd.DataFrame, train_until_h: float) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows up to and including `train_until_h`, and the rest."""
    count = int(log.time_h.searchsorted(train_until_h, side="right"))
    if not 0 < count < len(log):
        raise InputError(
            f"Training until {train_until_h:g} h leaves nothing to {'predict' if count else 'train on'}: "
            f"the log runs from {log.time_h.min():.6g} to {log.time_h.max():.6g} h."
        )
    return log.iloc[:count], log.iloc[count:]


def predictions(tracker: Tracker, log: pd.DataFrame, after_h: float, adapt: bool = True) -> pd.DataFrame:
    """Each sample after `after_h`: `time_h`, `load_step`, `measured_v`, and a column for each predictor."""
    before, after = split(log, after_h)
    rows = log.iloc[max(len(before) - 2 * WINDOW, 0) :]
    table = {
        "time_h": rows.time_h,
        "load_step": rows.current_a.diff().abs() > LOAD_STEP * log.current_a.quantile(0.99),
        "measured_v": rows.voltage_v,
        tracker.design.model: predict(tracker, rows, adapt),
        **baselines(rows, tracker.inputs.static),
    }
    return pd.DataFrame(table).iloc[-len(after) :]


def errors_v(table: pd.DataFrame) -> pd.DataFrame:
    """Each predictor's RMSE overall, at load steps and between them, and its worst error."""
    parts = {
        "rmse": np.ones(len(table), bool),
        "at_steps": table.load_step,
        "between_steps": ~table.load_step,
    }
    scores = {
        name: {
            part: rmse(table.measured_v[rows], table[name][rows]) if rows.any() else np.nan
            for part, rows in parts.items()
        }
        | {"worst": (table[name] - table.measured_v).abs().max()}
        for name in table.columns.drop(["time_h", "load_step", "measured_v"])
    }
    return pd.DataFrame.from_dict(scores, orient="index")
