"""Stops, after which a stack recovers: those in the history and those to come."""

import numpy as np

from pemlife.core import FloatArray
from pemlife.forecast.history import History
from pemlife.health.recoveries import (
    DIP_H,
    RECENT_RUNS,
    SAME_STOP_H,
    find_recoveries_h,
    merged_stops_h,
    timetable_h,
)
from pemlife.health.robust import median

SCHEDULES = 20
EDGE = 5  # values: their median is the level on one side of a rise
SUDDEN = 0.7  # of a rise, lost within a few times that many values


def find_stops_h(history: History) -> FloatArray:
    """The stops that a history shows by its recoveries alone."""
    found_h = find_recoveries_h(history.time_h, history.rplr)
    at = np.searchsorted(history.time_h, found_h)
    is_stop = np.ones(len(at), dtype=bool)
    for number in np.flatnonzero(np.diff(found_h, prepend=history.time_h[0]) > DIP_H):
        first = at[number - 1] if number else 0
        run, after = history.rplr[first : at[number]], history.rplr[at[number] :][:EDGE]
        is_stop[number] = not _ends_a_long_dip(run, after, DIP_H / 2 / history.step_h)
    return found_h[is_stop]


def _ends_a_long_dip(run: FloatArray, after: FloatArray, shortest: float) -> bool:
    """Whether a rise undoes a sudden fall. What a stop gives back was lost from the run's first hour on."""
    if len(run) < 4 * EDGE or not len(after):
        return False
    low, high = median(run[-EDGE:]), median(after)
    fell = np.flatnonzero(run[:-EDGE] > (low + high) / 2).max(initial=0)
    if not 4 * EDGE <= fell < len(run) - shortest:
        return False
    before, fallen = median(run[fell - 4 * EDGE : fell]), median(run[fell : fell + 4 * EDGE])
    stayed_down = fallen > low - (high - low) / 2  # and was no brief, deeper dip within the run
    return bool(before - fallen > SUDDEN * (high - low) and stayed_down)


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


def future_runs_h(history: History, starts_h: FloatArray) -> FloatArray:
    """The rhythm of stops: the plan's, the stack's own or, before its first stop, the earlier stacks'."""
    if history.plan and history.plan.runs_h:
        return np.tile(history.plan.runs_h, RECENT_RUNS)  # as sure as a rhythm seen that often
    if history.earlier and len(starts_h) == 1:
        runs_h = np.concatenate([stack.runs_h for stack in history.earlier.stacks])
        return runs_h if history.span_h < 2 * runs_h.max(initial=0) else runs_h[:0]
    runs_h = recent_runs_h(starts_h, history.origin_h, history.step_h)
    if history.plan and len(runs_h) and history.plan.unbroken_h > 2 * runs_h.mean():
        return np.array([history.plan.unbroken_h])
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
