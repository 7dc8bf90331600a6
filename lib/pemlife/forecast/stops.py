"""Stops, after which a stack recovers: those in the history and those to come."""

import numpy as np

from pemlife.core import FloatArray
from pemlife.forecast.history import History
from pemlife.health.recoveries import RECENT_RUNS, SAME_STOP_H, find_recoveries_h, merged_stops_h, timetable_h

SCHEDULES = 20


def find_stops_h(history: History) -> FloatArray:
    """The stops that a history shows by its recoveries alone."""
    return find_recoveries_h(history.time_h, history.rplr)


def restarts_h(history: History) -> FloatArray:
    """When each run begins, past and planned, the first one included.

    The log's own starts always count. Sharp recoveries count too, unless the user gave the past stops.
    """
    first_h, last_h = history.time_h[0] - 0.5, history.time_h[-1]
    given_h = np.array(history.stops_h or (), dtype=float)
    only_planned = len(given_h) > 0 and not ((given_h > first_h + SAME_STOP_H) & (given_h < last_h)).any()
    found_h = find_stops_h(history) if history.stops_h is None or only_planned else np.array([])
    known_h = np.array([first_h])
    for more_h in (np.array(history.starts_h, dtype=float), given_h, found_h):
        known_h = merged_stops_h(known_h, more_h[more_h > first_h])
    return known_h


def usual_run_h(restarts_h: FloatArray, end_h: float) -> float:
    """The length of the run that an average hour up to `end_h` lies in."""
    runs_h = np.diff(restarts_h[restarts_h < end_h], append=end_h)
    return float(np.average(runs_h, weights=runs_h))


def recent_runs_h(known_h: FloatArray, origin_h: float, step_h: float) -> FloatArray:
    """The runs whose rhythm goes on: the planned ones, else the latest. Empty if the rhythm has lapsed."""
    planned_h = known_h[known_h > origin_h]
    if len(planned_h) > 1:
        return np.diff(planned_h)[-RECENT_RUNS:]
    runs_h = np.diff(known_h)
    if len(runs_h) > 1:  # the log may have begun in the middle of the first
        runs_h = runs_h[1:][-RECENT_RUNS:]
    lapsed = len(runs_h) > 0 and origin_h - known_h[-1] > 2 * runs_h.max()
    if lapsed:
        return runs_h[:0]
    period_h = timetable_h(runs_h, step_h)
    if period_h is not None and np.ptp(runs_h) < period_h / 2:  # their scatter is only that of rounding
        return np.full(RECENT_RUNS, period_h)
    return runs_h


def draw_schedules_h(
    known_h: FloatArray, runs_h: FloatArray, origin_h: float, end_h: float, rng: np.random.Generator
) -> FloatArray:
    """Possible times of all restarts to `end_h`, one row each: the known ones, then runs like `runs_h`."""
    if len(runs_h) == 0 or known_h[-1] > end_h:
        return known_h[None]
    count = int((end_h - known_h[-1]) / (0.7 * runs_h.mean())) + RECENT_RUNS
    pick, stretch = np.moveaxis(rng.random((count, SCHEDULES, 2)), 2, 0)
    looseness = 0.4 / len(runs_h) ** 2  # a few runs say little about how regular the stops are
    drawn_h = runs_h[(pick * len(runs_h)).astype(int)] * (1 + looseness * (2 * stretch - 1))
    # A stop that is overdue comes some way into another run's length.
    running_h = max(origin_h - known_h[-1], 0)
    drawn_h[0] = np.where(drawn_h[0] >= running_h - 0.5, drawn_h[0], running_h + stretch[0] * drawn_h[0] / 2)
    return np.hstack([np.tile(known_h, (SCHEDULES, 1)), known_h[-1] + np.cumsum(drawn_h, axis=0).T])
