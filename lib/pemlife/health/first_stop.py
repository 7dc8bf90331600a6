"""A step at a log's only stop, told from the recovery there by the way that a recovery fades.

    ln V = level + slope · age + step · (after the stop) + recovery · exp(−hours since the start / τ)

The log's first run has such a recovery too, and is taken to have about as large a one.
"""

import numpy as np

from pemlife.core import FloatArray
from pemlife.health.robust import LEAST_NOISE

FADING_H = (2, 3, 5, 7, 10, 14, 20, 28, 40, 56, 80)  # the values of τ that are tried
REACH_H = 300  # on either side, over which ageing is taken as straight
USUAL_RECOVERY, RECOVERIES_DIFFER = 0.01, 0.002  # standard deviations before the log speaks, in ln V
ALIKE_VALUES = 12  # neighbours share their noise, so this many count as one


def step_beside_recovery(log_v: FloatArray, age_h: FloatArray, at: int) -> tuple[float, float]:
    """The size and doubt of the lasting step at the value `at`, which opens the second run."""
    after = np.arange(len(log_v)) >= at
    since_h = age_h - np.where(after, age_h[at], age_h[0])
    near = np.abs(age_h - age_h[at]) <= max(REACH_H, ALIKE_VALUES * np.median(np.diff(age_h)))
    near[at - 1] = False  # it may hold a part of the step
    observed = log_v[near] - log_v[near].mean()
    designs = []
    for fading_h in FADING_H:
        fresh = np.exp(-since_h / fading_h)
        step, recovery, its_excess, level, slope = after, fresh, fresh * after, np.ones(len(after)), age_h
        designs.append(np.column_stack([step, recovery, its_excess, level, slope / REACH_H])[near])
    least_misfit = min(np.mean((observed - x @ np.linalg.lstsq(x, observed)[0]) ** 2) for x in designs)
    variance = ALIKE_VALUES * max(least_misfit, LEAST_NOISE**2)
    prior = np.diag(np.array([np.inf, USUAL_RECOVERY, RECOVERIES_DIFFER, np.inf, np.inf]) ** -2.0)

    sizes, variances, misfits = [], [], []
    for design in designs:
        covariance = np.linalg.inv(design.T @ design / variance + prior)
        fitted = covariance @ design.T @ observed / variance
        sizes.append(fitted[0])
        variances.append(covariance[0, 0])
        misfits.append(np.sum((observed - design @ fitted) ** 2) / variance + fitted @ prior @ fitted)
    weights = np.exp((min(misfits) - np.array(misfits)) / 2)
    size = float(np.average(sizes, weights=weights))
    return size, float(np.sqrt(np.average(variances + (np.array(sizes) - size) ** 2, weights=weights)))
