"""The split of a voltage loss into the shapes that a curve can tell apart.

loss = a + b·ln(x) + r·x + m·x^k, where x is the current over the highest. The first two terms are
activation. The bend, m·x^k, is transport. The part in proportion to current, r·x, is ohmic or transport:
only a measured resistance says which.
"""

import numpy as np
import pandas as pd
from scipy.optimize import nnls
from scipy.special import stdtrit

from pemlife.core import FloatArray

BENDS = np.geomspace(2, 16, 13)  # the values of k: from a gentle bend to a sharp knee
LIGHTEST = 0.05  # as a share of the highest current: below it, gas crossover bends the curve
FEWEST_USED = 5  # points, even if that takes in lighter loads
POINT_NOISE_MV, NOISE_OBSERVATIONS = 1.0, 2  # what is expected of a point, before the residuals are seen
MOST_CORRELATION = 0.9  # between neighbouring residuals
NOT_MEASURED = "not measured"  # the `ohmic_source` of a curve without a resistance

# The parts of a loss that are known with a measured resistance, and those that curves alone tell apart.
MEASURED_PARTS = {"activation": "activation", "ohmic": "ohmic", "transport": "transport"}
CURVE_PARTS = {
    "activation": "activation",
    "proportional": "in proportion to current (ohmic or transport)",
    "bend": "the bend at high current (transport)",
}


def split_growth(current_a_cm2: FloatArray, growth_v: FloatArray, at_a_cm2: float) -> pd.DataFrame:
    """For each row of `growth_v`, its parts in mV at one current, each with the `_error` of a 90 % interval.

    Losing catalyst area shifts a curve and keeps its Tafel slope, so b is zero: left free, it trades
    against r. The rows share k, so that they can be compared.
    """
    at = at_a_cm2 / current_a_cm2[-1]
    parts = _split(current_a_cm2, growth_v, at, whole_curve=False)
    if at == 1:  # what the shapes miss at the curve's end is bend, and with it the parts add up to the whole
        missed_mv = 1000 * growth_v[:, -1] - parts.activation_mv - parts.beyond_activation_mv
        parts["bend_mv"] += missed_mv
        parts["beyond_activation_mv"] += missed_mv
    return parts


def split_curve(current_a_cm2: FloatArray, loss_v: FloatArray) -> pd.Series:
    """One curve's whole loss at its highest current, with errors as above. No part of it is negative."""
    return _split(current_a_cm2, loss_v[None], at=1, whole_curve=True).iloc[0]


def known_parts(losses: pd.DataFrame) -> dict[str, str]:
    """The parts that every row of a table of losses tells apart, each with its name in words."""
    measured = "ohmic_source" in losses and (losses.ohmic_source != NOT_MEASURED).all()
    return MEASURED_PARTS if measured else CURVE_PARTS


def unmeasured_ohmic(parts: pd.DataFrame) -> pd.DataFrame:
    """Ohmic and transport loss where no resistance was measured: any share of the proportional part.

    Each gets half of it, with an error that reaches from none of it to all of it.
    """
    half = parts.proportional_mv / 2
    return pd.DataFrame(
        {
            "ohmic_mv": half,
            "transport_mv": parts.bend_mv + half,
            "ohmic_mv_error": half.abs() + parts.proportional_mv_error,
            "transport_mv_error": half.abs() + np.fmax(parts.bend_mv_error, parts.beyond_activation_mv_error),
        }
    )


def _split(current_a_cm2: FloatArray, loss_v: FloatArray, at: float, whole_curve: bool) -> pd.DataFrame:
    """Fit the shapes for each k and average, so that the errors include the uncertainty of k.

    A whole curve, unlike the difference of two, has a Tafel term and no negative part.
    """
    used = current_a_cm2 >= min(LIGHTEST * current_a_cm2[-1], current_a_cm2[-FEWEST_USED:][0])
    x, loss_mv = current_a_cm2[used] / current_a_cm2[-1], 1000 * loss_v[:, used]
    values, gains, residuals = [], [], []
    for bend in BENDS:
        shapes = [np.ones_like(x), x, x**bend]
        readings = {  # how much each quantity takes of a, r, m and b
            "activation_mv": (1, 0, 0, 0),
            "proportional_mv": (0, at, 0, 0),
            "bend_mv": (0, 0, at**bend, 0),
            "beyond_activation_mv": (0, at, at**bend, 0),
        }
        if whole_curve:
            shapes.append(np.log(x))
            readings["tafel_mv_decade"] = (0, 0, 0, np.log(10))
            readings["resistance_mohm_cm2"] = (0, 1 / current_a_cm2[-1], 0, 0)
        basis, readout = np.column_stack(shapes), np.array(list(readings.values()))[:, : len(shapes)]
        solver = np.linalg.pinv(basis)
        sizes = np.array([nnls(basis, row)[0] if whole_curve else solver @ row for row in loss_mv])
        values.append(sizes @ readout.T)
        gains.append(np.square(readout @ solver).sum(axis=1))  # of a point's variance
        residuals.append(loss_mv - sizes @ basis.T)

    squares = np.square(residuals).sum(axis=2)  # for each k and each row
    independent = _independent(residuals[squares.sum(axis=1).argmin()], len(shapes))
    freedom = independent + NOISE_OBSERVATIONS
    noise = (squares + NOISE_OBSERVATIONS * POINT_NOISE_MV**2) / freedom
    weights = 1 / (squares.sum(axis=1) + POINT_NOISE_MV**2 / 100)  # milder than a likelihood: no k is right
    mean = np.average(values, axis=0, weights=weights)
    variances = noise[:, :, None] * np.array(gains)[:, None] + np.square(values - mean)
    error = stdtrit(freedom, 0.95) * np.sqrt(np.average(variances, axis=0, weights=weights))
    names = list(readings)
    return pd.DataFrame(mean, columns=names).join(pd.DataFrame(error, columns=names).add_suffix("_error"))


def _independent(residuals: FloatArray, fitted: int) -> float:
    """How many independent values a row of residuals holds. Neighbouring points share their misfit."""
    shared = np.sum(residuals[:, 1:] * residuals[:, :-1]) / (np.sum(residuals**2) + 1e-12)
    correlation = np.clip(shared, 0, MOST_CORRELATION)
    return (residuals.shape[1] - fitted) * (1 - correlation) / (1 + correlation)
