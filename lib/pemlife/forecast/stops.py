"""Stops, after which a stack recovers: those in the history and those to come."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pemlife.core import FloatArray
from pemlife.forecast.history import History
from pemlife.health.robust import spread

SHARP_SPREADS = 5  # a recovery is a rise of this many usual ones
FAINT_SPREADS, RISES_TO_A_FALL = 2, 8  # or a smaller one, if that many such rises come to one such fall
SMALLEST_RISE = 3e-5
DIP_H = 72  # a rise that only makes up the loss of the last three days ends a dip
SHORTEST_RUN_H = 6  # of two rises this close, only the larger is a stop
SAME_STOP_H = 3
RECENT_RUNS = 10  # that set the rhythm of future stops
FEWEST_REGULAR_RUNS, MOST_MISSED = 4, 5  # for a timetable, and in a row within one
SCHEDULES = 20


def _windows(values: FloatArray, first: int, count: int) -> FloatArray:
    """For each value, a row of `count` values that begins `first` places from it."""
    margin = abs(first) + count
    return sliding_window_view(np.pad(values, margin, mode="edge")[margin + first :], count)[: len(values)]


def _peaks(values: FloatArray, apart: int) -> np.ndarray:
    return values == _windows(values, -apart, 2 * apart + 1).max(axis=1)


def _sharp_rise(rise: FloatArray, apart: int) -> float:
    """The size from which a rise is no noise. Noise falls as often as it rises, and stops only rise."""
    noise = max(spread(rise), SMALLEST_RISE)
    rises, falls = rise[_peaks(rise, apart)], -rise[_peaks(-rise, apart)]
    for size in noise * np.arange(FAINT_SPREADS, SHARP_SPREADS, 0.25):
        if (rises > size).sum() >= RISES_TO_A_FALL * ((falls > size).sum() + 1):
            return size
    return SHARP_SPREADS * noise


def find_stops_h(history: History) -> FloatArray:
    """Times of sharp rises that end above the level of the days before, which the end of a dip does not."""
    time_h, rplr, step_h = history.time_h, history.rplr, history.step_h
    count = 2 if step_h < SAME_STOP_H else 1  # a stop within an hour shows in two values
    after, before = _windows(rplr, 0, count).mean(axis=1), _windows(rplr, -count, count).mean(axis=1)
    rise = after - before - np.median(after - before)
    apart = max(round(SHORTEST_RUN_H / step_h), 1)
    candidates = np.flatnonzero((rise > _sharp_rise(rise, apart)) & _peaks(rise, apart))
    # The first hours rise as the stack warms up, and the last value alone could be a spike.
    candidates = candidates[(candidates >= max(2 * apart, 3)) & (candidates < len(rplr) - 1)]

    days = max(round(DIP_H / step_h), 4)
    fall = min(np.polyfit(np.arange(len(rplr)), rplr, 1)[0], 0) * 0.75 * days
    usual = np.quantile(_windows(rplr, -days, days)[candidates], 0.75, axis=1) + fall
    found_h = time_h[candidates[after[candidates] > usual]] - 0.5
    return _with_missed_stops(found_h, time_h[-1], step_h)


def _timetable_h(runs_h: FloatArray, step_h: float) -> float | None:
    """The period of stops that follow a timetable, though a few may have been missed; else None."""
    if len(runs_h) < FEWEST_REGULAR_RUNS:
        return None
    periods = np.maximum(np.round(runs_h / np.median(runs_h)), 1)
    period_h = runs_h.sum() / periods.sum()
    on_time = np.abs(runs_h - periods * period_h) <= 1.2 * step_h
    return float(period_h) if on_time.all() and period_h > 4 * step_h else None


def _with_missed_stops(found_h: FloatArray, end_h: float, step_h: float) -> FloatArray:
    """Add the stops that noise hid, where the latest ones follow a timetable."""
    period_h = _timetable_h(np.diff(found_h)[-RECENT_RUNS:], step_h)
    if period_h is None:
        return found_h
    missed_h = []
    for start_h, next_h in zip(found_h, [*found_h[1:], end_h + period_h / 2], strict=True):
        periods = round((next_h - start_h) / period_h)
        if periods <= MOST_MISSED + 1:
            missed_h += [start_h + number * period_h for number in range(1, periods)]
    return np.sort([*found_h, *missed_h])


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
        known_h = _merged(known_h, more_h[more_h > first_h])
    return known_h


def _merged(known_h: FloatArray, more_h: FloatArray) -> FloatArray:
    """Add the stops that are not known ones over again."""
    edges_h = np.concatenate([[-np.inf], known_h, [np.inf]])
    after = np.searchsorted(edges_h, more_h)
    distance_h = np.minimum(more_h - edges_h[after - 1], edges_h[after] - more_h)
    merged_h = np.sort(np.concatenate([known_h, more_h[distance_h > SAME_STOP_H]]))
    return merged_h[np.diff(merged_h, prepend=-np.inf) > 0.5]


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
    period_h = _timetable_h(runs_h, step_h)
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
