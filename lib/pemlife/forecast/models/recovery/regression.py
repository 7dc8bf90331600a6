"""Least squares that dips cannot pull down, for several sets of columns at once."""

from dataclasses import dataclass, fields

import numpy as np

from pemlife.core import FloatArray
from pemlife.forecast.models.recovery.terms import SETTINGS
from pemlife.health.robust import spread

TINY = 1e-6  # of RPLR: below any bench's resolution, and keeps a flawless line solvable
ANY_SIZE = 10.0  # of RPLR: a prior that holds nothing back
ROUNDS = 4
LEAP_SPREADS = 3.0  # a value this far above the fit counts half; stacks dip more often than they leap
INDEPENDENT_VALUES = 20  # what a history is worth against the prior, however many hours it has
STRETCHES = 12
COEFFICIENT_DOUBT = 1.5  # noise outlasts a stretch, so a fit is less sure than the stretches say


@dataclass(frozen=True)
class Fits:
    """One fit in each row. `misfit` is the mean square of `stretch_means` of its residuals."""

    coefficients: FloatArray
    covariance: FloatArray
    residuals: FloatArray
    weights: FloatArray
    misfit: FloatArray


def joined(first: Fits, second: Fits) -> Fits:
    return Fits(
        *(np.concatenate([getattr(first, each.name), getattr(second, each.name)]) for each in fields(Fits))
    )


def stretch_means(values: FloatArray, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Weighted means of twelve equal stretches along the last axis, and each stretch's share of the weight.

    Hourly noise averages out of them, and what is slow enough to pass for ageing stays.
    """
    firsts = np.arange(STRETCHES) * values.shape[-1] // STRETCHES
    totals = np.add.reduceat(weights, firsts, axis=-1)
    means = np.add.reduceat(weights * values, firsts, axis=-1) / totals
    return means, totals / totals.sum(axis=-1, keepdims=True)


def robust_fits(
    columns: FloatArray,
    rplr: FloatArray,
    prior_deviation: FloatArray,
    prior_mean: FloatArray | float = 0.0,
    noise_variance: float | None = None,
    dip_spreads: float = SETTINGS.dip_spreads,
) -> Fits:
    """Fit `rplr` to each matrix in `columns` (fits × values × terms), weighting by w = 1 / (1 + (r / k·σ)²).

    Each coefficient is drawn towards its prior. `noise_variance` is that of white noise which would disturb
    the fit as much as the real noise does; without it, the residuals tell.
    """
    target = rplr - (columns * prior_mean).sum(axis=2)
    weights = np.ones(columns.shape[:2])
    noise = np.full(len(columns), max(spread(np.diff(rplr)), TINY))
    for _ in range(ROUNDS):
        weighted = columns.transpose(0, 2, 1) * weights[:, None]
        variance = noise**2 * np.maximum(weights.sum(axis=1) / INDEPENDENT_VALUES, 1)
        if noise_variance is not None:
            variance = noise_variance * weights.mean(axis=1)
        inverse = np.linalg.inv(weighted @ columns + variance[:, None, None] * np.diag(prior_deviation**-2))
        coefficients = inverse @ (weighted @ target[..., None])
        residuals = target - (columns @ coefficients)[..., 0]
        noise = np.maximum([spread(row) for row in residuals], TINY)
        half_weight_at = noise[:, None] * np.where(residuals < 0, dip_spreads, LEAP_SPREADS)
        weights = 1 / (1 + (residuals / half_weight_at) ** 2)
    means, shares = stretch_means(residuals, weights)
    misfit = (shares * means**2).sum(axis=1) + TINY**2
    if noise_variance is None:
        variance = COEFFICIENT_DOUBT**2 * misfit * weights.sum(axis=1) / STRETCHES
    return Fits(
        prior_mean + coefficients[..., 0], inverse * variance[:, None, None], residuals, weights, misfit
    )
