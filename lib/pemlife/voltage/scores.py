"""Scoring a tracker on the samples after its training span, beside the baselines."""

import numpy as np
import pandas as pd

from pemlife.core import FloatArray, InputError
from pemlife.voltage.tracker import LEAD_IN, Tracker, baselines, check_log, predict
from pemlife.voltage.tracker.faults import sound_rows

LOAD_STEP = 0.02  # a change of this share of the usual highest current is a load step
HEADINGS = {"rmse": "RMSE", "at_steps": "at load steps", "between_steps": "between steps", "worst": "worst"}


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
    """Each sample after `after_h`: `time_h`, `load_step`, `measured_v`, and a column for each predictor.

    A row that holds a sensor's fault is left out, so that it is neither scored nor fed to a predictor.
    """
    check_log(log)
    log, _ = sound_rows(log, after_h, tracker.inputs.static.limits)
    before, after = split(log, after_h)
    rows = log.iloc[max(len(before) - LEAD_IN, 0) :]
    return beside_baselines(tracker, log, predict(tracker, rows, adapt)[-len(after) :])


def beside_baselines(tracker: Tracker, log: pd.DataFrame, predicted_v: FloatArray) -> pd.DataFrame:
    """The table of `predictions`, from a tracker's predictions of the log's last rows."""
    rows = log.iloc[-len(predicted_v) - 1 :]
    table = {
        "time_h": rows.time_h,
        "load_step": rows.current_a.diff().abs() > LOAD_STEP * log.current_a.quantile(0.99),
        "measured_v": rows.voltage_v,
        tracker.design.model: np.r_[np.nan, predicted_v],
        **baselines(rows, tracker.inputs.static),
    }
    return pd.DataFrame(table).iloc[1:]


def predictors(table: pd.DataFrame) -> pd.Index:
    """The columns of a table from `predictions` that hold a prediction."""
    return table.columns.drop(["time_h", "load_step", "measured_v"])


def errors_v(table: pd.DataFrame) -> pd.DataFrame:
    """Each predictor's RMSE overall, at load steps and between them, and its worst error."""
    scores = {}
    for name in predictors(table):
        squared = (table[name] - table.measured_v) ** 2
        scores[name] = {
            "rmse": squared.mean(skipna=False),
            "at_steps": squared[table.load_step].mean(skipna=False),
            "between_steps": squared[~table.load_step].mean(skipna=False),
            "worst": squared.max(),
        }
    return pd.DataFrame.from_dict(scores, orient="index").apply(np.sqrt)
