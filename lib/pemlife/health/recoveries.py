"""Recoveries: the sharp rises of the voltage that follow a stop, and then fade."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pemlife.core import FloatArray
from pemlife.health.robust import LEAST_NOISE, spread

SHARP_SPREADS = 5  # a recovery is a rise of this many usual ones
FAINT_SPREADS, RISES_TO_A_FALL = 2, 8  # or a smaller one, if that many such rises come to one such fall
DIP_H = 72  # a rise that only makes up the loss of the last three days ends a dip
SAME_STOP_H = 3
RECENT_RUNS = 10  # that set the rhythm of stops
FEWEST_REGULAR_RUNS, MOST_MISSED = 4, 5  # for a timetable, and in a row within one


def _windows(values: FloatArray, first: int, count: int) -> FloatArray:
    """For each value, a row of `count` values that begins `first` places from it."""
    margin = abs(first) + count
    return sliding_window_view(np.pad(values, margin, mode="edge")[margin + first :], count)[: len(values)]


def peaks(values: FloatArray, apart: int) -> np.ndarray:
    """Which values are the highest within so many places."""
    return values == _windows(values, -apart, 2 * apart + 1).max(axis=1)


def usual_step_h(time_h: FloatArray) -> float:
    return max(float(np.median(np.diff(time_h))), 1.0) if len(time_h) > 1 else 1.0


def rises(level: FloatArray, step_h: float) -> FloatArray:
    """At each value, how much more the level rises than it usually does."""
    count = 2 if step_h < SAME_STOP_H else 1  # a stop within an hour shows in two values
    rise = _windows(level, 0, count).mean(axis=1) - _windows(level, -count, count).mean(axis=1)
    return rise - np.median(rise)


def _sharp_rise(rise: FloatArray, apart: int) -> float:
    """The size from which a rise is no noise. Noise falls as often as it rises, and stops only rise."""
    noise = max(spread(rise), LEAST_NOISE)
    up, down = rise[peaks(rise, apart)], -rise[peaks(-rise, apart)]
    for size in noise * np.arange(FAINT_SPREADS, SHARP_SPREADS, 0.25):
        if (up > size).sum() >= RISES_TO_A_FALL * ((down > size).sum() + 1):
            return size
    return SHARP_SPREADS * noise


def find_recoveries_h(time_h: FloatArray, level: FloatArray) -> FloatArray:
    """Times of sharp rises that end above the level of the days before, which the end of a dip does not.

    `level` is RPLR or ln V, stamped mid-hour on operating hours.
    """
    step_h = usual_step_h(time_h)
    rise, apart = rises(level, step_h), max(round(2 * SAME_STOP_H / step_h), 1)
    candidates = np.flatnonzero((rise > _sharp_rise(rise, apart)) & peaks(rise, apart))
    # The first hours rise as the stack warms up, and the last value alone could be a spike.
    candidates = candidates[(candidates >= max(2 * apart, 3)) & (candidates < len(level) - 1)]
    if len(candidates) == 0:
        return np.array([])

    days = max(round(DIP_H / step_h), 4)
    fall = min(np.polyfit(np.arange(len(level)), level, 1)[0], 0) * 0.75 * days
    usual = np.quantile(_windows(level, -days, days)[candidates], 0.75, axis=1) + fall
    after = _windows(level, 0, 2 if step_h < SAME_STOP_H else 1)[candidates].mean(axis=1)
    return _with_missed_stops(time_h[candidates[after > usual]] - 0.5, time_h[-1], step_h)


def recovers_at(time_h: FloatArray, level: FloatArray, stop_h: FloatArray) -> np.ndarray:
    """Whether the level rises at each of these times. A stop that is known needs less proof."""
    rise = rises(level, usual_step_h(time_h))
    nearby = _windows(rise, -SAME_STOP_H, 2 * SAME_STOP_H + 1)[np.searchsorted(time_h, stop_h)]
    return nearby.max(axis=1) > (FAINT_SPREADS + 1) * spread(rise)


def timetable_h(runs_h: FloatArray, step_h: float) -> float | None:
    """The period of stops that follow a timetable, though a few may have been missed; else None."""
    if len(runs_h) < FEWEST_REGULAR_RUNS:
        return None
    periods = np.maximum(np.round(runs_h / np.median(runs_h)), 1)
    period_h = runs_h.sum() / periods.sum()
    on_time = np.abs(runs_h - periods * period_h) <= 1.2 * step_h
    return float(period_h) if on_time.all() and period_h > 4 * step_h else None


def _with_missed_stops(found_h: FloatArray, end_h: float, step_h: float) -> FloatArray:
    """Add the stops that noise hid, where the latest ones follow a timetable."""
    period_h = timetable_h(np.diff(found_h)[-RECENT_RUNS:], step_h)
    if period_h is None:
        return found_h
    missed_h = []
    for start_h, next_h in zip(found_h, [*found_h[1:], end_h + period_h / 2], strict=True):
        periods = round((next_h - start_h) / period_h)
        if periods <= MOST_MISSED + 1:
            missed_h += [start_h + number * period_h for number in range(1, periods)]
    return np.sort([*found_h, *missed_h])


def merged_stops_h(known_h: FloatArray, more_h: FloatArray) -> FloatArray:
    """Add the stops that are not known ones over again."""
    edges_h = np.concatenate([[-np.inf], known_h, [np.inf]])
    after = np.searchsorted(edges_h, more_h)
    distance_h = np.minimum(more_h - edges_h[after - 1], edges_h[after] - more_h)
    merged_h = np.sort(np.concatenate([known_h, more_h[distance_h > SAME_STOP_H]]))
    return merged_h[np.diff(merged_h, prepend=-np.inf) > 0.5]
