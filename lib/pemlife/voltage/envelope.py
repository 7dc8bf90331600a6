"""The conditions at which a fit knows the voltage: those of its curves, and any mixture of them.

One curve says nothing of how a stack answers to temperature or pressure. The model has terms for both, but
on a real stack they can have the wrong sign (docs/curves.md).
"""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linprog

from pemlife.core import FloatArray, InputError
from pemlife.voltage.cell import Cell

# Two values closer than this are one condition: about what a test bench holds, or a data sheet states.
TOLERANCES = {
    "temperature_c": 1.0,
    "anode_pressure_kpa": 3.0,
    "cathode_pressure_kpa": 3.0,
    "anode_rh": 0.03,
    "cathode_rh": 0.03,
    "air_stoichiometry": 0.1,
    "area_cm2": 0.1,
    "membrane_um": 0.5,
    "gdl_um": 5.0,
}


def coordinates(cell: Cell) -> FloatArray:
    """A row for each set of conditions that the cell holds, in units of the tolerances."""
    values = [np.divide(getattr(cell, name), tolerance) for name, tolerance in TOLERANCES.items()]
    return np.column_stack([np.ravel(each) for each in np.broadcast_arrays(*values)])


def mixture(fitted: Sequence[Cell], asked: FloatArray) -> FloatArray | None:
    """Shares of the fitted conditions that average to a row of `coordinates`, or None if it lies outside.

    Where several mixtures would do, it is the one of the nearest neighbours.
    """
    offsets = np.vstack([coordinates(cell) for cell in fitted]) - asked
    distances = np.abs(offsets).max(axis=1)
    if distances.min() <= 1:
        return np.eye(len(fitted))[distances.argmin()]

    within_tolerance = {"A_ub": np.vstack([offsets.T, -offsets.T]), "b_ub": np.ones(2 * len(TOLERANCES))}
    shares_add_up = {"A_eq": np.ones((1, len(fitted))), "b_eq": [1]}
    nearest = linprog(np.square(offsets).sum(axis=1), **within_tolerance, **shares_add_up)
    if not nearest.success:
        return None
    # The tolerance decides only whether it is inside. The neighbours then share it out exactly.
    neighbours = nearest.x > 1e-9
    system = np.vstack([offsets[neighbours].T, np.full(neighbours.sum(), 1e3)])
    shares = np.zeros(len(fitted))
    shares[neighbours] = np.linalg.lstsq(system, np.append(np.zeros(len(TOLERANCES)), 1e3))[0].clip(0)
    return shares / shares.sum()


def outside(fitted: Sequence[Cell], asked: FloatArray) -> InputError:
    """The refusal for a row of `coordinates` that no mixture reaches."""
    known = np.vstack([coordinates(cell) for cell in fitted])
    beyond = []
    for (name, tolerance), value, values in zip(TOLERANCES.items(), asked, known.T, strict=True):
        if not values.min() - 1 <= value <= values.max() + 1:
            ends = dict.fromkeys(f"{tolerance * end:g}" for end in (values.min(), values.max()))
            beyond.append(f"{name} = {tolerance * value:g} (fitted at {' to '.join(ends)})")
    what = ", ".join(beyond) or "this combination of conditions"
    return InputError(f"No fitted curve covers {what}, so the voltage there is not known.")


def check_covered(fitted: Sequence[Cell], cell: Cell) -> None:
    """Refuse conditions that are neither those of a fitted curve nor between them."""
    for asked in np.unique(coordinates(cell), axis=0):
        if mixture(fitted, asked) is None:
            raise InputError(
                f"{outside(fitted, asked)} Fit curves on both sides of it together with `fit_conditions`, or "
                "pass extrapolate=True for the model's guess, which can have the wrong sign."
            )
