"""Statistics that a few wild values do not move, and stretches of like values."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pemlife.core import FloatArray

LEAST_NOISE = 2e-5  # of a voltage: no model here is better than that
DAY = 24  # hours
SEVERAL = 3  # times, for something to be no accident
FEW = 5  # values that make a median


def median(values: FloatArray) -> float:
    """The median of finite values, at a fraction of `np.median`'s cost for a few thousand."""
    ordered = np.sort(values)
    return float(ordered[(len(values) - 1) // 2] + ordered[len(values) // 2]) / 2


def spread(values: ArrayLike) -> float:
    """A standard deviation from the median absolute deviation; zero for no values."""
    array = np.asarray(values, float)
    return 1.4826 * median(np.abs(array - median(array))) if array.size else 0.0


def quantile(values: ArrayLike, weights: ArrayLike, share: float = 0.5) -> float:
    """A weighted quantile, always one of the values."""
    array = np.asarray(values, float)
    order = np.argsort(array)
    below = np.cumsum(np.asarray(weights, float)[order])
    return float(array[order[np.searchsorted(below, share * below[-1])]])


def median_by(group: np.ndarray, values: FloatArray, rows: np.ndarray) -> FloatArray:
    """The median of each of the groups 0, 1, 2 and so on, with each value counted `rows` times."""
    by_value = np.argsort(values)
    order = by_value[np.argsort(group[by_value], kind="stable")]
    totals = np.bincount(group, rows)
    middle = np.searchsorted(np.cumsum(rows[order]), np.cumsum(totals) - totals / 2 + 0.25)
    return values[order[middle]]


def running_median(values: FloatArray, count: int) -> FloatArray:
    """The median of the `count` values around each. It follows a step, and passes over a spike or NaN."""
    return pd.Series(values).rolling(count, center=True, min_periods=1).median().to_numpy()


def stretches(mask: np.ndarray) -> list[slice]:
    """Each unbroken stretch of True."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return [slice(start, end) for start, end in zip(edges[::2], edges[1::2], strict=True)]


def widened(mask: np.ndarray, by: int) -> np.ndarray:
    """True also within `by` places of any True."""
    return np.convolve(mask, np.ones(2 * by + 1))[by:-by] > 0 if len(mask) else mask


def numbered(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For labels in order, such as hours: the number of each one's stretch, and where each stretch opens."""
    opens = np.r_[True, labels[1:] != labels[:-1]]
    return np.cumsum(opens) - 1, np.flatnonzero(opens)


def steady_slope(time_h: FloatArray, values: FloatArray) -> float:
    """The median slope between values an eighth of the series apart, which a step or two do not move."""
    lag = max(len(values) // 8, 1)
    if lag > DAY:
        lag -= lag % DAY  # whole days, so that a daily swing cancels
    slopes = (values[lag:] - values[:-lag]) / (time_h[lag:] - time_h[:-lag])
    return median(slopes) if len(slopes) else 0.0


def window_shifts(values: FloatArray, before: np.ndarray, after: np.ndarray, count: int) -> FloatArray:
    """The mean of `count` values from each place in `after`, less that of as many up to each in `before`."""
    total = np.concatenate([np.zeros_like(values[:1]), np.cumsum(values, axis=0)])
    begin, end = (before + 1 - count).clip(min=0), (after + count).clip(max=len(values))
    later = (total[end] - total[after]).T / (end - after)
    earlier = (total[before + 1] - total[begin]).T / (before + 1 - begin)
    return (later - earlier).T


def white_noise(values: FloatArray) -> float:
    """The standard deviation of what changes from one value to the next, and is no trend or swing."""
    return spread(np.diff(values, 2)) / np.sqrt(6)


@dataclass(frozen=True)
class Estimate:
    """Coefficients and their covariance."""

    mean: FloatArray
    covariance: np.ndarray

    def variance_of(self, design: FloatArray) -> FloatArray:
        return np.sum(design @ self.covariance * design, axis=-1).clip(min=0)

    def given(self, row: FloatArray, observed: float, noise: float) -> "Estimate":
        """The estimate after one more observation: a Kalman update."""
        shared = self.covariance @ row
        gain = shared / (row @ shared + noise**2)
        return Estimate(
            self.mean + gain * (observed - row @ self.mean), self.covariance - np.outer(gain, shared)
        )


def cauchy_weights(residuals: FloatArray, half_at: float | FloatArray) -> FloatArray:
    """w = 1 / (1 + (r / k)²): a residual of the size `half_at` counts half."""
    return 1 / (1 + (residuals / half_at) ** 2)


def robust_fit(
    design: FloatArray,
    observed: FloatArray,
    prior: Estimate,
    precision_of: Callable[[FloatArray], FloatArray],
    first_precision: FloatArray,
    rounds: int,
) -> Estimate:
    """Bayesian least squares, fitted again with the precision that each row's residual earns it."""
    prior_precision, precision = np.diag(1 / np.diag(prior.covariance)), first_precision
    for _ in range(rounds):
        weighted = design.T * precision
        covariance = np.linalg.inv(weighted @ design + prior_precision)
        mean = covariance @ (weighted @ observed + prior_precision @ prior.mean)
        precision = precision_of(observed - design @ mean)
    return Estimate(mean, covariance)
