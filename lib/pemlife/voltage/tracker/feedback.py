"""What the default does with past measurements besides feeding them to its network. Both are causal."""

import numpy as np
from scipy.signal import lfilter

from pemlife.core import FloatArray

SPIKE = 0.05  # of the model's voltage
MEMORY = 2000  # samples
PRIOR = 15.0  # a regressor this large, in units of the noise, earns half its gain at its first showing
BLOCK = 2**16


def without_spikes(voltage_v: FloatArray, model_v: FloatArray) -> FloatArray:
    """The model's error, held for one sample where the voltage leaps and the load does not explain it."""
    error_v = voltage_v - model_v
    before_v = np.r_[error_v[0], error_v[:-1]]
    leap = np.abs(error_v) - np.abs(before_v) > SPIKE * model_v + 2 * np.abs(
        np.diff(model_v, prepend=model_v[0])
    )
    return np.where(leap & ~np.r_[False, leap[:-1]], before_v, error_v)


def adaptation(errors: FloatArray, regressors: FloatArray) -> FloatArray:
    """Each error, predicted from its regressors by ridge regression on the rows before it, fading with age.

    With the network's output and the model's step among the regressors, this follows a curve that steepens
    with age, and falls back to a baseline where the network does harm.
    """
    count = regressors.shape[1]
    predicted, sums = np.empty(len(errors)), np.zeros((1, count, count + 1))
    for first in range(0, len(errors), BLOCK):
        rows = slice(first, first + BLOCK)
        x = regressors[rows]
        reach = np.abs(x).sum(axis=1)  # no sensible gain explains more, so a spike cannot set the gains
        products = x[:, :, None] * np.c_[x, errors[rows].clip(-reach, reach)][:, None]
        past, sums = lfilter([0, 1], [1, 1 / MEMORY - 1], products, axis=0, zi=sums)
        gains = np.linalg.solve(past[..., :-1] + PRIOR**2 * np.eye(count), past[..., -1:])
        predicted[rows] = (gains[..., 0] * x).sum(axis=1)
    return predicted
