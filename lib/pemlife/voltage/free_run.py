"""Free running: the voltage for a planned current, with no measurement fed back."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.signal import lfilter

from pemlife.core import FloatArray, InputError
from pemlife.voltage.scores import split
from pemlife.voltage.tracker import Tracker, check_log
from pemlife.voltage.tracker.faults import sound_rows
from pemlife.voltage.tracker.residual import features
from pemlife.voltage.tracker.static import StaticModel
from pemlife.voltage.tracker.windows import rows_of, run_starts

RECENT = 3000  # samples of history
LEVEL_SAMPLES = 5  # the median of the last few errors sets the level
LAGS = (2, 6, 20, 60, 200, 600)  # samples
BENDS = np.linspace(0.15, 0.9, 6)  # where the correction may bend, in the root of the load
IDLE_LOAD = 0.05  # below this share of the highest load, the voltage climbs to open circuit
ZERO_OFFSET_LOAD = 0.02  # a current sensor may read this far below zero
RIDGE = 0.1


def _lag_features(load: FloatArray) -> FloatArray:
    """A broken line over the load, and how far lags of the load trail behind it, which is undershoot."""
    root = np.sqrt(load)
    levels = np.c_[load, root, np.tanh(load / IDLE_LOAD)]
    features = [levels, np.abs(root[:, None] - BENDS) / 2]
    for keep in np.exp(-1 / np.array(LAGS)):
        trails = lfilter([keep, -keep], [1, -keep], levels - levels[0], axis=0)
        load_trail, root_trail, _idle_trail = trails.T
        features += [trails, load * load_trail, load * root_trail]
    return np.column_stack(features)


def _checked_plan_a(planned_a: ArrayLike, static: StaticModel) -> FloatArray:
    plan_a = np.asarray(planned_a, float)
    if plan_a.ndim != 1 or not plan_a.size or not np.isfinite(plan_a).all():
        raise InputError("The planned current must be a list of numbers in amperes, one for each sample.")
    if not static(plan_a).all() or plan_a.min() < -ZERO_OFFSET_LOAD * static.current_a[-1]:
        raise InputError(
            f"The planned current runs from {plan_a.min():.4g} to {plan_a.max():.4g} A. It must not be "
            "negative, nor so high that the model has no voltage left."
        )
    return plan_a


def free_run(tracker: Tracker, history: pd.DataFrame, planned_a: ArrayLike) -> FloatArray:
    """The voltage at each planned current, one for each sampling interval after `history` ends.

    A one-step network that is fed its own output adds up its errors. So here the tracker's static model is
    corrected by ridge regression on lags of the load, fitted to the recent history, and set to its level.
    """
    recent, static = history.iloc[-RECENT:], tracker.inputs.static
    check_log(recent)
    recent, _ = sound_rows(recent, limits=static.limits)
    past_a, plan_a = recent.current_a.to_numpy(float), _checked_plan_a(planned_a, static)
    error_v, *_ = (each.numpy() for each in features(rows_of(recent), static))
    load = np.r_[past_a, plan_a].clip(0) / static.current_a[-1]
    past, ahead = np.split(_lag_features(load), [len(past_a)])

    starts = run_starts(recent.time_h.to_numpy(float), tracker.inputs.step_h)
    x = past - pd.DataFrame(past).groupby(starts).transform("mean").to_numpy()  # each run has its own level
    gains = np.linalg.solve(x.T @ x + RIDGE * np.eye(x.shape[1]), x.T @ error_v)
    unexplained_in_last_run_v = (error_v - past @ gains)[starts[-1] :]
    return static(plan_a) + ahead @ gains + np.median(unexplained_in_last_run_v[-LEVEL_SAMPLES:])


def horizon_errors_v(
    tracker: Tracker, log: pd.DataFrame, after_h: float, horizon: int, origins: int = 100
) -> pd.DataFrame:
    """RMSE at 1 to `horizon` samples ahead, over origins spread after `after_h`, beside two baselines."""
    check_log(log)
    log, _ = sound_rows(log, after_h, tracker.inputs.static.limits)
    starts = run_starts(log.time_h.to_numpy(float), tracker.inputs.step_h)
    before, _ = split(log, after_h)
    firsts = np.arange(len(before), len(log) - horizon + 1)  # the rows at which a plan could begin
    is_unbroken = starts[firsts + horizon - 1] < firsts
    firsts = firsts[is_unbroken]
    if horizon < 1 or not len(firsts):
        raise InputError(
            f"After {after_h:g} h the log has no unbroken run for a horizon of {horizon} samples."
        )
    errors = []
    for first in np.unique(firsts[np.linspace(0, len(firsts) - 1, origins).astype(int)]):
        rows = log.iloc[first - 1 : first + horizon]
        current_a, voltage_v = rows.current_a.to_numpy(float), rows.voltage_v.to_numpy(float)
        model_v = tracker.inputs.static(current_a)
        free_v = free_run(tracker, log.iloc[:first], current_a[1:])
        errors.append([free_v, model_v[1:] + voltage_v[0] - model_v[0], model_v[1:]] - voltage_v[1:])
    return pd.DataFrame(
        np.sqrt(np.mean(np.square(errors), axis=0)).T,
        index=pd.RangeIndex(1, horizon + 1, name="samples ahead"),
        columns=["free running", "last voltage + model step", "static model"],
    )
