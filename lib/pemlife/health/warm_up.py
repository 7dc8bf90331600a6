"""The hours after a start in which a stack is still warming up or wetting, and reads low."""

import numpy as np

from pemlife.core import FloatArray
from pemlife.health.robust import numbered, running_median, spread

WARM_UP_RISE = 0.01  # of the voltage: such a rise after a start is always a warm-up
CLEAR_RISE, CLEAR_SPREADS = 0.003, 10  # a smaller one is too, if the voltage otherwise wanders far less
WANDER_HOURS = 12
LONGEST_WARM_UP_H = 24
SOON_HOURS, SOON_SHARE = 2, 0.15  # by then, a warm-up has made this share of its rise
SETTLED = 0.05  # of the rise is still to come
COLD_K = 5.0
CLIMB_SHARE, CLIMB_SPREADS = 0.2, 4  # of that, and of the usual moves, from one hour to the next
MOST_LEFT_OUT = 0.5  # of the hours: a stack that is never warm is judged as it runs


def cold(temperature_c: FloatArray, age_h: FloatArray, run: np.ndarray, cold_k: float = COLD_K) -> np.ndarray:
    """The hours after a start that are `cold_k` under the run's temperature, and then still climbing."""
    settled_c, _ = _settled(temperature_c, age_h, run)
    far_below = temperature_c < settled_c - cold_k
    climb_k = np.diff(temperature_c, append=temperature_c[-1])
    climbing = climb_k > max(CLIMB_SHARE * cold_k, CLIMB_SPREADS * spread(climb_k))
    number, opens = numbered(run)
    climbing &= far_below[opens][number]
    return _since_the_start(far_below, run) | _since_the_start(far_below | climbing, run)


def rising(
    log_v: FloatArray, age_h: FloatArray, run: np.ndarray, least_rise: float = WARM_UP_RISE
) -> np.ndarray:
    """Which hours lie between a start and the level to which the voltage rises after it."""
    notable = least_rise
    if len(log_v) > 4 * WANDER_HOURS:
        wander = spread(log_v[WANDER_HOURS:] - log_v[:-WANDER_HOURS])
        notable = min(max(CLEAR_SPREADS * wander, CLEAR_RISE), least_rise)
    settled, rise = _settled(log_v, age_h, run)
    near = np.maximum(SETTLED * rise, np.minimum(spread(np.diff(log_v)), rise / 2))
    number, opens = numbered(run)
    soon = np.minimum(opens + SOON_HOURS, np.r_[opens[1:], len(run)] - 1)
    at_once = (log_v[soon] - log_v[opens])[number] > SOON_SHARE * rise  # a later rise is a step or a recovery
    stepped_up = np.diff(settled[opens], prepend=np.inf)[number] > rise / 2  # to above the run before
    return _since_the_start((rise > notable) & at_once & ~stepped_up & (log_v < settled - near), run)


def _settled(values: FloatArray, age_h: FloatArray, run: np.ndarray) -> tuple[FloatArray, FloatArray]:
    """For each hour: the highest level of its run's first day, and its rise over the run's first hour."""
    number, opens = numbered(run)
    closes = np.r_[opens[1:] - 1, len(values) - 1]
    counts = age_h - age_h[opens][number] < LONGEST_WARM_UP_H
    counts[opens] = counts[closes[closes > opens + 1]] = False  # their running medians span two runs
    first = values[opens][number]
    settled = np.fmax.reduceat(np.where(counts, running_median(values, 3), first), opens)[number]
    return settled, settled - first


def _since_the_start(low: np.ndarray, run: np.ndarray) -> np.ndarray:
    """The low hours with which each run opens."""
    number, opens = numbered(run)
    risen = np.cumsum(~low)
    warming = low[opens][number] & (risen == risen[opens][number])
    if len(opens) > 2:  # the last run may be too young to show its rise, and takes as long as the others
        usual_hours = np.median(np.bincount(number, warming)[:-1])
        warming[opens[-1] : opens[-1] + int(usual_hours)] = True
    return warming if warming.mean() <= MOST_LEFT_OUT else np.zeros(len(run), bool)
