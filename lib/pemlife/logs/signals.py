"""Signals that share no rows, taken at the voltage's times."""

import numpy as np
import polars as pl

from pemlife.core import FloatArray
from pemlife.logs.channels import CLOCK_OF

FIRST_ROWS = 2000  # that show how a logger writes
HELD_STEPS = 10  # a signal keeps its last value for this many of its own time steps


def on_one_clock(rows: pl.DataFrame) -> pl.DataFrame:
    """Where signals have time columns of their own, they are sampled at `time_h`."""
    clocks = [name for name in rows.columns if name.startswith(CLOCK_OF)]
    for clock in clocks:
        name = clock.removeprefix(CLOCK_OF)
        own_h, values = rows.select(clock, name).drop_nulls().drop_nans().sort(clock).to_numpy().T
        time_h = rows["time_h"].to_numpy()
        sampled = _sampled(time_h, own_h, values, np.searchsorted(own_h, time_h))
        rows = rows.with_columns(pl.Series(name, sampled))
    return rows.drop(clocks).filter(pl.col("time_h").is_finite()) if clocks else rows


def on_shared_rows(rows: pl.DataFrame) -> pl.DataFrame:
    """Where a logger gives each signal rows of its own, the voltage's rows gain the other signals."""
    if "voltage_v" not in rows:
        return rows
    signals = {column.name: column.to_numpy() for column in rows if column.dtype.is_float()}
    time_h, has_voltage = signals.pop("time_h"), ~np.isnan(signals["voltage_v"])
    gappy = [name for name, values in signals.items() if np.isnan(values[:FIRST_ROWS]).any()]
    apart = [name for name in gappy if np.isnan(signals[name][has_voltage]).sum() > has_voltage.sum() / 2]
    anchors = np.flatnonzero(has_voltage | ("current_a" not in apart))
    shared = rows[anchors] if apart else rows
    for name in apart:
        logged = np.flatnonzero(~np.isnan(signals[name]))
        own_h = time_h[logged]
        restarts = (np.diff(own_h) < 0).any()  # then only the order of the rows tells what belongs together
        following = np.searchsorted(logged, anchors) if restarts else np.searchsorted(own_h, time_h[anchors])
        sampled = _sampled(time_h[anchors], own_h, signals[name][logged], following)
        shared = shared.with_columns(pl.Series(name, sampled))
    return shared


def _sampled(time_h: FloatArray, own_h: FloatArray, values: FloatArray, following: np.ndarray) -> FloatArray:
    """A signal at other times: its last value, or the `following` one if that comes just afterwards."""
    if not len(own_h):
        return np.full(len(time_h), np.nan)
    step_h, own_step_h = usual_step_h(np.diff(time_h)), usual_step_h(np.diff(own_h))
    before, after = np.maximum(following - 1, 0), np.minimum(following, len(own_h) - 1)
    age_h, wait_h = np.abs(time_h - own_h[before]), np.abs(own_h[after] - time_h)
    use_after = (wait_h < age_h) & (wait_h <= step_h)
    recent = use_after | (age_h <= HELD_STEPS * max(step_h, own_step_h))
    return np.where(recent, values[np.where(use_after, after, before)], np.nan)


def usual_step_h(steps_h: FloatArray) -> float:
    """The median of the first steps of a clock."""
    sizes_h = np.abs(steps_h[:FIRST_ROWS])
    sizes_h = np.sort(sizes_h[sizes_h > 0])
    return float(sizes_h[(len(sizes_h) - 1) // 2]) if len(sizes_h) else 0.0
