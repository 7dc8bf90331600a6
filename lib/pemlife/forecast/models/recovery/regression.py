"""Least squares that dips cannot pull down, for several sets of columns at once."""

from dataclasses import dataclass

import numpy as np

from pemlife.core import FloatArray
from pemlife.forecast.stops import spread

TINY = 1e-6  # of RPLR: below any bench's resolution, and keeps a flawless line solvable
ROUNDS = 4
# A value this many spreads below or above the fit counts half. Stacks dip, but seldom leap.
HALF_WEIGHT_BELOW, HALF_WEIGHT_ABOVE = 1.2, 3.0
INDEPENDENT_VALUES = 20  # what a history is worth against the prior, however many hours it has
STRETCHES = 12


@dataclass(frozen=True)
class Fits:
    """One fit in each row. `misfit` is the mean square of `stretch_means` of its residuals."""

    coefficients: FloatArray
    covariance: FloatArray
    residuals: FloatArray
    weights: FloatArray
    misfit: FloatArray


def stretch_means(values: FloatArray, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Weighted means of twelve equal stretches along the last axis, and each stretch's share of the weight.

    Hourly noise averages out of them, and what is slow enough to pass for ageing stays.
    """
    firsts = np.arange(STRETCHES) * values.shape[-1] // STRETCHES
    totals = np.add.reduceat(weights, firsts, axis=-1)
    means = np.add.reduceat(weights * values, firsts, axis=-1) / totals
    return means, totals / totals.sum(axis=-1, keepdims=True)


def robust_fits(columns: FloatArray, rplr: FloatArray, prior_deviation: FloatArray) -> Fits:
    """Fit `rplr` to each matrix in `columns` (fits × values × terms), weighting by w = 1 / (1 + (r / k·σ)²).

    Each coefficient is drawn towards zero according to its `prior_deviation`.
    """
    weights = np.ones(columns.shape[:2])
    noise = np.full(len(columns), max(float(spread(np.diff(rplr))), TINY))
    for _ in range(ROUNDS):
        weighted = columns.transpose(0, 2, 1) * weights[:, None]
        variance = noise**2 * np.maximum(weights.sum(axis=1) / INDEPENDENT_VALUES, 1)
        inverse = np.linalg.inv(weighted @ columns + variance[:, None, None] * np.diag(prior_deviation**-2))
        coefficients = inverse @ (weighted @ rplr)[..., None]
        residuals = rplr - (columns @ coefficients)[..., 0]
        noise = np.maximum(spread(residuals), TINY)
        half_weight_at = noise[:, None] * np.where(residuals < 0, HALF_WEIGHT_BELOW, HALF_WEIGHT_ABOVE)
        weights = 1 / (1 + (residuals / half_weight_at) ** 2)
    means, shares = stretch_means(residuals, weights)
    misfit = (shares * means**2).sum(axis=1) + TINY**2
    variance = misfit * weights.sum(axis=1) / STRETCHES
    return Fits(coefficients[..., 0], inverse * variance[:, None, None], residuals, weights, misfit)
