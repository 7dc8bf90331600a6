"""The hours after a start in which a stack is still warming up or wetting, and reads low."""

import numpy as np

from pemlife.core import FloatArray
from pemlife.health.robust import DAY, numbered, running_median, spread

WARM_UP_RISE = 0.01  # of the voltage: such a rise after a start is always a warm-up
CLEAR_SPREADS = 10  # one of a third of that is too, if the voltage otherwise wanders so much less
SETTLED = 0.05  # of the rise is still to come
COLD_K = 5.0


def cold(temperature_c: FloatArray, age_h: FloatArray, run: np.ndarray, cold_k: float = COLD_K) -> np.ndarray:
    """The hours after a start that is `cold_k` under the run's temperature, until that has nearly settled."""
    settled_c, rise_k = _settled(temperature_c, age_h, run)
    return _since_the_start((rise_k > cold_k) & (temperature_c < settled_c - cold_k / 2), run)


def rising(
    log_v: FloatArray, age_h: FloatArray, run: np.ndarray, least_rise: float = WARM_UP_RISE
) -> np.ndarray:
    """Which hours lie between a start and the level to which the voltage rises after it."""
    notable = least_rise
    if len(log_v) > 2 * DAY:
        wander = spread(log_v[DAY // 2 :] - log_v[: -DAY // 2])
        notable = float(np.clip(CLEAR_SPREADS * wander, least_rise / 3, least_rise))
    settled, rise = _settled(log_v, age_h, run)
    near = np.maximum(SETTLED * rise, np.minimum(spread(np.diff(log_v)), rise / 2))
    number, opens = numbered(run)
    stepped_up = np.diff(settled[opens], prepend=np.inf)[number] > rise / 2  # to above the run before
    return _since_the_start((rise > notable) & ~stepped_up & (log_v < settled - near), run)


def _settled(values: FloatArray, age_h: FloatArray, run: np.ndarray) -> tuple[FloatArray, FloatArray]:
    """For each hour: the highest level of its run's first day, and its rise over the run's first hour.

    A rise that has not begun by the third hour is a step or a recovery, and counts as none.
    """
    number, opens = numbered(run)
    closes = np.r_[opens[1:] - 1, len(values) - 1]
    counts = age_h - age_h[opens][number] < DAY
    counts[opens] = counts[closes[closes > opens + 1]] = False  # their running medians span two runs
    first = values[opens][number]
    settled = np.fmax.reduceat(np.where(counts, running_median(values, 3), first), opens)[number]
    at_once = values[np.minimum(opens + 2, closes)][number] - first > 3 * SETTLED * (settled - first)
    return settled, (settled - first) * at_once


def _since_the_start(low: np.ndarray, run: np.ndarray) -> np.ndarray:
    """The low hours with which each run opens. A stack that is mostly so low is judged as it runs."""
    number, opens = numbered(run)
    risen = np.cumsum(~low)
    warming = low[opens][number] & (risen == risen[opens][number])
    if len(opens) > 2:  # the last run may be too young to show its rise, and takes as long as the others
        usual_hours = np.median(np.bincount(number, warming)[:-1])
        warming[opens[-1] : opens[-1] + int(usual_hours)] = True
    return warming & (warming.mean() <= 1 / 2)
