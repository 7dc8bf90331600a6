"""Scores of a prediction against measurements."""

import numpy as np
from numpy.typing import ArrayLike

from pemlife.core import FloatArray


def rmse(measured: ArrayLike, predicted: ArrayLike) -> float:
    """Root mean square error (CV-TriESN paper, Eq. 2; Liu et al. 2025, Eq. 31)."""
    return float(np.sqrt(np.mean(np.square(np.subtract(predicted, measured)))))


def mape(measured: ArrayLike, predicted: ArrayLike) -> float:
    """Mean of |error / measurement|, as a fraction (CV-TriESN paper, Eq. 3).

    It is unstable where the measurement is near zero, as RPLR is early in life. Exact zeros are left out.
    """
    truth, error = np.broadcast_arrays(measured, np.subtract(predicted, measured))
    return float(np.mean(np.abs(error[truth != 0] / truth[truth != 0])))


def crps(measured: FloatArray, paths: FloatArray) -> FloatArray:
    """Continuous ranked probability score of each column of samples: E|X − y| − E|X − X'| / 2.

    With one row of samples it is the absolute error.
    """
    count = len(paths)
    rank_weights = (2 * np.arange(count) - count + 1) / count**2
    return np.abs(paths - measured).mean(axis=0) - rank_weights @ np.sort(paths, axis=0)
