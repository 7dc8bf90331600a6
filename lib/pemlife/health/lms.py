"""The least-mean-squares filter that smooths RPLR before it is decomposed."""

import numpy as np
from numpy.typing import ArrayLike

from pemlife.core import FloatArray, InputError


def lms_filter(values: ArrayLike, order: int = 8, step: float = 0.05) -> FloatArray:
    """Causal normalised LMS: e = x − w·u, w ← w + step·e·Pu / (|Pu|² + e²), output w·u + g·e.

    u holds the `order` values before x. The weights w start as those that extend a fitted straight line,
    and P takes the line out of u, so however they adapt, a steady trend passes with no lag or bias.
    g is the weight that a fitted line gives its newest point. The first `order` values pass unchanged.
    """
    series = np.asarray(values, dtype=float)
    if order < 2 or not 0 <= step < 2:
        raise InputError(
            f"LMS needs an order of 2 or more and a step from 0 to below 2, not {order} and {step}."
        )
    if not np.isfinite(series).all():
        raise InputError(f"LMS needs finite values, but value {np.argmin(np.isfinite(series))} is not.")
    line = np.vander(np.arange(-order, 0.0), 2)
    fit = np.linalg.pinv(line)
    weights, off_line = fit[1].copy(), np.eye(order) - line @ fit
    gain = (4 * order + 2) / ((order + 1) * (order + 2))
    filtered = series.copy()
    for now in range(order, len(series)):
        past = series[now - order : now] - series[now - 1]  # the weights sum to one, so any level serves
        error = series[now] - series[now - 1] - weights @ past
        filtered[now] -= (1 - gain) * error
        wiggle = off_line @ past
        # e² in the divisor keeps a jump after a quiet spell from throwing the weights far off; the other
        # terms keep them from learning rounding errors.
        weights += step * error * wiggle / (wiggle @ wiggle + error**2 + 1e-12 * past @ past + 1e-300)
    return filtered
