"""The rated load has the last word: other loads are tied to it, day by day.

So a loss counts in full however steeply or suddenly it outgrows that of the lighter loads.
"""

import numpy as np
import pandas as pd

from pemlife.core import FloatArray
from pemlife.health.changes import CLEAR_OF_NOISE
from pemlife.health.hours import NOTABLE_EFFECT, REGULAR_ROWS, Hours
from pemlife.health.robust import DAY, SEVERAL, quantile, white_noise
from pemlife.health.tally import LOAD_CHANGE

LEVEL_HELD = 0.01  # of the voltage


def ties_to_rated(hours: Hours, log_v: FloatArray, starts: np.ndarray, recoveries: FloatArray) -> FloatArray:
    """For each reading: how far ln V at its load lies above the rated load's, once the curve is taken out.

    When the rated load is no longer run, the highest load that still is takes its place. It begins no higher
    than the other ended, since less load heals nothing.
    """
    ties, top, later = np.zeros(len(log_v)), 1.0, np.ones(len(log_v), bool)
    last_level, noise = np.inf, 0.0
    while np.any(at_top := later & (np.abs(hours.load / top - 1) < LOAD_CHANGE)):
        seen, level = _level(hours, log_v - ties - recoveries[hours.number], at_top)
        gain = np.median(level[:SEVERAL]) - last_level
        if gain > max(NOTABLE_EFFECT, CLEAR_OF_NOISE * noise):
            ties, level = ties + gain * later, level - gain
        other = later & (np.abs(hours.load / top - 1) > 2 * LOAD_CHANGE)
        ties += later * _daily_ties(hours, log_v - ties, at_top, other, starts)
        last_level, noise, later = level[-1], max(noise, white_noise(level)), hours.number > seen[-1]
        if not later.any():
            break
        top = quantile(hours.load[later], hours.rows[later], 1 - REGULAR_ROWS)
    return ties


def _level(hours: Hours, log_v: FloatArray, chosen: np.ndarray) -> tuple[np.ndarray, FloatArray]:
    """The hours that hold some of the chosen readings, and the mean of those in each."""
    rows = np.bincount(hours.number, hours.rows * chosen)
    seen = np.flatnonzero(rows)
    return seen, np.bincount(hours.number, hours.rows * chosen * log_v)[seen] / rows[seen]


def _daily_ties(
    hours: Hours, log_v: FloatArray, rated: np.ndarray, other: np.ndarray, starts: np.ndarray
) -> FloatArray:
    """Each tenth of the load against the nearest hour at the rated one, in the same run and half-day."""
    (seen, level), number = _level(hours, log_v, rated), hours.number
    every, ties = np.arange(len(hours.age_h)), np.zeros(len(log_v))
    nearest = np.interp(every, seen, np.arange(len(seen))).round().astype(int)
    run = np.searchsorted(starts, every, "right")
    apart = np.abs(every - seen[nearest])
    near = (apart <= DAY // 2) & (run == run[seen[nearest]])
    # Where the rated load came back at another level, or not at all, a step may lie between the two hours.
    back_at_its_level = np.r_[False, np.abs(np.diff(level)) < LEVEL_HELD, False][np.searchsorted(seen, every)]
    between = (every > seen[0]) & (every < seen[-1])
    compared = other & (near & between & ((apart <= 1) | back_at_its_level))[number]
    if not compared.any():
        return ties

    excess, tenths = log_v - level[nearest][number], np.round(10 * hours.load)
    bands = np.unique(tenths[compared])
    band_of = np.interp(tenths, bands, np.arange(len(bands))).round()  # or the closest that was compared
    for band in range(len(bands)):
        known, hourly = _level(hours, excess, compared & (band_of == band))
        daily = pd.Series(hourly, known).reindex(every).rolling(DAY + 1, center=True, min_periods=1).median()
        tied = ~rated & (band_of == band)
        ties[tied] = np.interp(number[tied], known, daily[known])
    return ties
