"""What every decomposition and network asks of its input."""

import numpy as np
from numpy.typing import ArrayLike

from pemlife.core import FloatArray, InputError


def checked_series(values: ArrayLike, minimum: int, user: str) -> FloatArray:
    """A copy of `values` as floats, or a refusal that says what `user` cannot work with."""
    series = np.array(values, dtype=float)
    if series.ndim != 1:
        raise InputError(f"{user} needs one series of values, not an array of shape {series.shape}.")
    if len(series) < minimum:
        raise InputError(f"{user} needs at least {minimum} hourly values, and there are {len(series)}.")
    if len(bad := np.flatnonzero(~np.isfinite(series))):
        raise InputError(f"{user} cannot use the {series[bad[0]]} at index {bad[0]}. Fill the gaps first.")
    return series
