"""The fit as a search sees it: a box from −1 to 1 in each of eleven directions, and an error in it."""

from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass, fields, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from pemlife.core import FloatArray, InputError
from pemlife.voltage.cell import Cell
from pemlife.voltage.model import Parameters, open_layer_limits_a_cm2, unchecked_voltage_v
from pemlife.voltage.points import Points


class Axis(NamedTuple):
    """How one parameter is searched."""

    decades: float  # that the way from its lower bound to its upper spans; near 0, the steps are even
    typical: float  # the position of an ordinary cell, near 60 mV a decade


EVEN = 1e-9
AXES = {
    "electronic_ohm": Axis(1, -0.3),
    "membrane_water": Axis(3.5, 0.15),
    "anode_gdl_factor": Axis(3, 0.6),
    "cathode_gdl_factor": Axis(3, 0.3),
    "anode_transfer": Axis(1.3, 0.5),
    "cathode_transfer": Axis(1.3, 0.3),
    "equilibrium_transfer": Axis(EVEN, 0),
    "anode_gibbs_j_mol": Axis(EVEN, 0),
    "cathode_gibbs_j_mol": Axis(EVEN, 0),
    "anode_leak_a_cm2": Axis(6, 0.4),
    "cathode_leak_a_cm2": Axis(6, 0.4),
}
NAMES = [field.name for field in fields(Parameters)]
DECADES = np.array([AXES[name].decades for name in NAMES])
TYPICAL = np.array([AXES[name].typical for name in NAMES])
# These three only move the curve up or down.
LEVEL = np.isin(NAMES, ["equilibrium_transfer", "anode_gibbs_j_mol", "cathode_gibbs_j_mol"])
EDGE = np.ones(len(NAMES))

OPEN_CIRCUIT_WEIGHT = 0.1  # it drifts for minutes, so it guides the polish without ruling it
PULL_V = 2e-4  # towards an ordinary cell: so weak that any data overrules it
MOST_LEAK = 0.03  # as a share of the highest current
SLOPE_STEP = 1e-6


def bounds(cell: Cell, current_a_cm2: float | FloatArray) -> tuple[Parameters, Parameters]:
    """Bounds that follow from the cell and from the current densities that the model must carry.

    Gas and membrane water must last to just past the highest, the resistance cannot cost more than
    a volt there, and a diffusion layer cannot beat open space. The rest are wide and hold Table 2.
    λ may go far past any real membrane's 22, which switches off Eq. 12's bend for a curve that has none.
    """
    highest = float(np.max(current_a_cm2))
    leak, reach = MOST_LEAK * highest, 1.01 * current_a_cm2
    anode, cathode = (float(np.max((reach + leak) / limit)) for limit in open_layer_limits_a_cm2(cell))
    if max(anode, cathode) >= 1:
        raise InputError(
            f"A current of {highest:.3g} A/cm² is past the limiting current of this cell. Check the "
            "current, area_cm2, gdl_um, the pressures and the humidities."
        )
    water = 0.634 + 3 * float(np.max(reach))  # where Eq. 12's membrane dries
    ranges = {
        "electronic_ohm": (0, 1 / (highest * cell.area_cm2)),
        "membrane_water": (water, water + 250),
        "anode_gdl_factor": (anode, 1),
        "cathode_gdl_factor": (cathode, 1),
        "anode_transfer": (0.1, 2),
        "cathode_transfer": (0.1, 2),
        "equilibrium_transfer": (0, 1),
        "anode_gibbs_j_mol": (0, 1e5),
        "cathode_gibbs_j_mol": (0, 1e5),
        "anode_leak_a_cm2": (1e-9, leak),
        "cathode_leak_a_cm2": (1e-9, leak),
    }
    low, high = zip(*(ranges[name] for name in NAMES), strict=True)
    return Parameters(*low), Parameters(*high)


@dataclass(frozen=True, repr=False)
class Problem:
    """Points to be met within bounds. A *pack* holds one position a row, and is judged in one call.

    The cell's conditions may be arrays, with a value for each point. A point of no weight is not seen.
    """

    cell: Cell
    current_a_cm2: FloatArray
    measured_v: FloatArray
    weights: FloatArray  # in the polish
    low: Parameters
    high: Parameters
    pull_v: float = PULL_V

    @cached_property
    def _stretch(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        start, rate = np.array(astuple(self.low)), DECADES * np.log(10) / 2
        return start, rate, (np.array(astuple(self.high)) - start) / np.expm1(2 * rate)

    @cached_property
    def _shares_under_load(self) -> FloatArray:
        scored = (self.current_a_cm2 > 0) & (self.weights > 0)
        return scored / scored.sum()

    def values(self, positions: FloatArray) -> FloatArray:
        """The eleven values at one position, or at each of a pack."""
        start, rate, scale = self._stretch
        return start + scale * np.expm1(rate * (positions + 1))

    def parameters(self, position: FloatArray, fitted_at: Sequence[Cell] = ()) -> Parameters:
        """One position as parameters, which hold at the given conditions or else at the cell's."""
        found = Parameters(*self.values(position).tolist())
        return replace(found, fitted_at=tuple(fitted_at) or (self.cell,))

    def errors_v(self, pack: FloatArray) -> FloatArray:
        """Model minus measurement: a row for each position, a column for each point."""
        against_points = Parameters(*self.values(pack).T[..., None])
        return unchecked_voltage_v(self.current_a_cm2, self.cell, against_points) - self.measured_v

    def rmse_v(self, pack: FloatArray) -> FloatArray:
        """The wolves' cost: each position's RMSE over the points under load (Eq. 31)."""
        return np.sqrt(np.square(self.errors_v(pack)) @ self._shares_under_load)


def curve_problem(points: Points, cell: Cell, highest_a_cm2: float | None = None) -> Problem:
    """The fit of one curve, which must hold up to `highest_a_cm2`. Its last point is open circuit."""
    open_circuit_weight = 0 if points.open_circuit_v is None else OPEN_CIRCUIT_WEIGHT
    return Problem(
        cell,
        np.append(points.current_a_cm2, 0),
        np.append(points.voltage_v, points.open_circuit_v or 0),
        np.append(np.ones_like(points.rows), open_circuit_weight),
        *bounds(cell, highest_a_cm2 or points.current_a_cm2[-1]),
    )


def slopes(function: Callable[[FloatArray], FloatArray], position: FloatArray) -> FloatArray:
    """The Jacobian of a function that takes a pack, from a single call."""
    moved = position + SLOPE_STEP * np.eye(len(position))
    here, *there = function(np.vstack([position, moved]))
    return (np.array(there) - here).T / SLOPE_STEP


def polish(problem: Problem, start: FloatArray) -> FloatArray:
    """Least squares on the curve's shape, from `start` and from an ordinary cell; then its level.

    Taking the level out removes the long curved valley in which a search of all eleven crawls.
    """
    shares = problem.weights**2 / np.sum(problem.weights**2)

    def residuals_v(shapes: FloatArray) -> FloatArray:
        pack = np.tile(start, (len(shapes), 1))
        pack[:, ~LEVEL] = shapes
        error_v = problem.errors_v(pack)
        error_v -= (error_v @ shares)[:, None]
        return np.hstack([problem.weights * error_v, problem.pull_v * (shapes - TYPICAL[~LEVEL])])

    solve = partial(least_squares, jac=partial(slopes, residuals_v), bounds=(-1, 1), ftol=1e-3, gtol=None)
    solutions = [solve(lambda shape: residuals_v(shape[None])[0], each[~LEVEL]) for each in (start, TYPICAL)]
    best = start.copy()
    best[~LEVEL] = min(solutions, key=lambda solution: solution.cost).x
    # The voltage falls linearly on the way from the level's lowest corner to here, and on to its highest.
    path = np.array([np.where(LEVEL, -1, best), best, np.where(LEVEL, 1, best)])
    too_low_v = -problem.errors_v(path) @ shares
    return np.array([np.interp(0, too_low_v, column) for column in path.T])
