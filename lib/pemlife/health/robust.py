"""Statistics that a few wild values do not move, and stretches of like values."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pemlife.core import FloatArray

LEAST_NOISE = 2e-5  # of a voltage: no model here is better than that
OUTLIER_SPREADS = 2.4  # where Cauchy's weight halves; it keeps 95 % of the efficiency on normal noise
REWEIGHTINGS = 5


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
    return np.convolve(mask, np.ones(2 * by + 1))[by:-by] > 0


def numbered(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For labels in order, such as hours: the number of each one's stretch, and where each stretch opens."""
    opens = np.r_[True, labels[1:] != labels[:-1]]
    return np.cumsum(opens) - 1, np.flatnonzero(opens)


def steady_slope(time_h: FloatArray, values: FloatArray) -> float:
    """The median slope between values an eighth of the series apart, which a step or two do not move."""
    lag = max(len(values) // 8, 1)
    if lag > 24:
        lag -= lag % 24  # whole days, so that a daily swing cancels
    slopes = (values[lag:] - values[:-lag]) / (time_h[lag:] - time_h[:-lag])
    return median(slopes) if len(slopes) else 0.0


@dataclass(frozen=True)
class Fit:
    """Coefficients, their covariance, and the inverse variance that each observation was given."""

    coefficients: FloatArray
    covariance: np.ndarray
    precision: FloatArray

    def solver(self, design: FloatArray, doubts: FloatArray) -> np.ndarray:
        """The matrix that fits other observations with the same weights."""
        weighted = design.T * self.precision
        return np.linalg.solve(weighted @ design + np.diag(doubts**-2.0), weighted)


def robust_fit(
    design: FloatArray, observed: FloatArray, trust: FloatArray, doubts: FloatArray, least_noise: float = 0.0
) -> Fit:
    """Least squares with Cauchy's weights. Without evidence, a coefficient is zero ± its doubt."""
    noise, weight = max(least_noise, 50 * LEAST_NOISE), trust
    for _ in range(REWEIGHTINGS if len(observed) else 1):
        precision = weight / noise**2
        weighted = design.T * precision
        covariance = np.linalg.inv(weighted @ design + np.diag(doubts**-2.0))
        coefficients = covariance @ (weighted @ observed)
        residual = (observed - design @ coefficients) * np.sqrt(trust)
        noise = max(1.4826 * np.median(np.abs(residual)) if len(residual) else 0, least_noise, LEAST_NOISE)
        weight = trust / (1 + (residual / (OUTLIER_SPREADS * noise)) ** 2)
    return Fit(coefficients, covariance, precision)
