"""Stops, after which a stack recovers: those in the history and those to come."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pemlife.core import FloatArray
from pemlife.forecast.history import History

DIP_H = 72  # a loss that lasts longer than three days is not a dip
SCHEDULES = 50


def spread(values: FloatArray) -> float:
    """A standard deviation that outliers do not move: the scaled median absolute deviation."""
    return float(1.4826 * np.median(np.abs(values - np.median(values))))


def _level(values: FloatArray, first: int, count: int, quantile: float = 0.5) -> FloatArray:
    """For each value, a quantile of `count` values that begin `first` places from it."""
    padded = np.pad(values, abs(first) + count, mode="edge")
    return np.quantile(
        sliding_window_view(padded[abs(first) + count + first :], count)[: len(values)], quantile, axis=1
    )


def jumps(rplr: FloatArray) -> FloatArray:
    """The rise at each value. The one just before it is skipped, as its hour may hold the stop itself."""
    return _level(rplr, 0, 3) - _level(rplr, -4, 3)


def find_stops_h(history: History) -> FloatArray:
    """Times of sharp rises that end above the level of the days before, which the end of a dip does not."""
    time_h, rplr = history.time_h, history.rplr
    jump = jumps(rplr)
    fall = min(np.polyfit(np.arange(len(rplr)), rplr, 1)[0], 0) * DIP_H * 0.75
    sharp = jump > max(np.median(jump), 0) + 4 * spread(jump) + 1e-4
    high = _level(rplr, 0, 3) > _level(rplr, -DIP_H, DIP_H, 0.75) + fall
    peak = jump == sliding_window_view(np.pad(jump, 12, mode="edge"), 25).max(axis=1)
    # The first hours rise as the stack warms up, and the last value alone could be a spike.
    found = np.flatnonzero((sharp & high & peak)[12:-1]) + 12
    return np.unique([time_h[at - 2 + np.argmax(np.diff(rplr[at - 3 : at + 3]))] - 0.5 for at in found])


def restarts_h(history: History) -> FloatArray:
    """When each run begins, the first one included. After a past stop, that is when the log resumes."""
    stops_h = find_stops_h(history) if history.stops_h is None else np.array(history.stops_h, dtype=float)
    planned_h = np.ceil(stops_h[stops_h > history.time_h[-1]] - 0.5)  # the first hour that it shows in
    resumed = np.searchsorted(history.time_h, stops_h[stops_h <= history.time_h[-1]])
    return np.unique(np.concatenate([history.time_h[[0, *resumed]] - 0.5, planned_h]))


def draw_schedules_h(
    known_h: FloatArray, origin_h: float, end_h: float, rng: np.random.Generator
) -> FloatArray:
    """Possible times of all restarts, one row each: the known ones, then more at their rhythm.

    No more are drawn where there is no rhythm, or where the present run has long outlasted it.
    """
    runs_h, running_h = np.diff(known_h), max(origin_h - known_h[-1], 0)
    if len(runs_h) == 0 or running_h > 2 * runs_h.max():
        return known_h[None]
    count = int(np.ceil((end_h - origin_h) / (0.8 * runs_h.min()))) + 1
    pick, stretch = np.moveaxis(rng.random((count, SCHEDULES, 2)), 2, 0)
    drawn_h = runs_h[(pick * len(runs_h)).astype(int)] * (0.8 + 0.4 * stretch)
    # A stop that is overdue comes some way into another run's length.
    drawn_h[0] = np.where(drawn_h[0] > running_h, drawn_h[0], running_h + stretch[0] * drawn_h[0])
    return np.hstack([np.tile(known_h, (SCHEDULES, 1)), known_h[-1] + np.cumsum(drawn_h, axis=0).T])
