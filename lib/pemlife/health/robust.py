"""Statistics that a few wild values do not move, and stretches of like values."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pemlife.core import FloatArray


def spread(values: ArrayLike) -> float:
    """A standard deviation from the median absolute deviation; zero for no values."""
    array = np.asarray(values, float)
    return float(1.4826 * np.median(np.abs(array - np.median(array)))) if array.size else 0.0


def quantile(values: ArrayLike, weights: ArrayLike, share: float = 0.5) -> float:
    """A weighted quantile, always one of the values."""
    array, weight = np.asarray(values, float), np.asarray(weights, float)
    return float(np.quantile(array, share, weights=weight, method="inverted_cdf"))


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


def numbered(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For labels in order, such as hours: the number of each one's stretch, and where each stretch opens."""
    opens = np.r_[True, labels[1:] != labels[:-1]]
    return np.cumsum(opens) - 1, np.flatnonzero(opens)
