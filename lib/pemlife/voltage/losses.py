"""The split of a voltage loss into activation, ohmic and transport, by what a curve does determine.

loss = a + b·ln(x) + r·x + m·x^k, where x is the current over the highest. The first two terms are
activation, the third is ohmic and the last is transport. No curve can tell resistance from the part of
transport that grows in proportion to current, so that part counts as ohmic.
"""

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from pemlife.core import FloatArray
from pemlife.voltage.fit.sweep import MINIMUM_POINTS

BENDS = np.geomspace(2, 16, 13)  # the values of k: from a gentle bend to a sharp knee


def split_losses(
    current_a_cm2: FloatArray, loss_v: FloatArray, at_a_cm2: float, free_slope: bool = True
) -> pd.DataFrame:
    """For each row of `loss_v`, its parts at one current, each with the `_error` of a 90 % interval.

    The rows share k, so that they can be compared. The result is averaged over k and the errors include the
    doubt about it. Without `free_slope`, b is zero.
    """
    highest = current_a_cm2[-1]
    used = current_a_cm2 >= min(0.05 * highest, current_a_cm2[-MINIMUM_POINTS])  # below, crossover bends it
    x, at, loss_mv = current_a_cm2[used] / highest, at_a_cm2 / highest, 1000 * loss_v[:, used]
    values, spreads, residuals = [], [], []
    for bend in BENDS:
        basis = np.column_stack([np.ones_like(x), free_slope * np.log(x), x, x**bend])
        readout = {
            "activation_mv": [1, np.log(at), 0, 0],
            "ohmic_mv": [0, 0, at, 0],
            "transport_mv": [0, 0, 0, at**bend],
            "tafel_mv_decade": [0, np.log(10), 0, 0],
            "resistance_mohm_cm2": [0, 0, 1 / highest, 0],
        }
        solver = np.linalg.pinv(basis)
        reader = np.array(list(readout.values())) @ solver
        values.append(loss_mv @ reader.T)
        spreads.append(np.square(reader).sum(axis=1))
        residuals.append(loss_mv - loss_mv @ (basis @ solver).T)
    squares = np.square(residuals).sum(axis=2)
    totals = squares.sum(axis=1) + 1e-12
    # Neighbouring points share their misfit, so there are fewer independent points than points.
    closest = residuals[totals.argmin()]
    likeness = np.clip(np.sum(closest[:, 1:] * closest[:, :-1]) / totals.min(), 0, 0.9)
    independent = max((len(x) - 4) * (1 - likeness) / (1 + likeness), 2)
    weights = 1 / totals  # far milder than a likelihood, since no k is exactly right
    mean = np.average(values, axis=0, weights=weights)
    variances = squares[:, :, None] / independent * np.array(spreads)[:, None] + np.square(values - mean)
    error = stdtrit(independent, 0.95) * np.sqrt(np.average(variances, axis=0, weights=weights))
    return pd.DataFrame(np.hstack([mean, error]), columns=[*readout, *(f"{name}_error" for name in readout)])
