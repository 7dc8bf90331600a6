"""Fitting the eleven parameters: the paper's grey wolf search, then a least-squares polish."""

from collections.abc import Callable
from dataclasses import astuple, dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import least_squares

from pemlife.core import FloatArray, InputError
from pemlife.metrics import rmse
from pemlife.search.gwo import gwo
from pemlife.voltage.cell import Cell
from pemlife.voltage.model import Parameters, cell_voltage_v, open_layer_limits_a_cm2, unchecked_voltage_v
from pemlife.voltage.sweep import Points, average, per_cell, sweep_points

# A search position runs from −1 to 1 between a parameter's bounds, over this many decades (about 0: evenly).
DECADES = np.array([1, 2.5, 3, 3, 1.3, 1.3, 1e-9, 1e-9, 1e-9, 6, 6])
LEVEL = DECADES < 1e-6  # α_0 and both ΔG only move the curve up or down
# An ordinary cell, as a position. The polish leans on it only where the curve says nothing.
TYPICAL = np.array([-0.3, 0.6, 0.6, 0.3, 0.5, 0.3, 0, 0, 0, 0.4, 0.4])
PULL_V = 2e-4
OPEN_CIRCUIT_WEIGHT = 0.1  # it drifts for minutes, so it guides the fit of a sweep without ruling it


@dataclass(frozen=True)
class Fit:
    """A fitted model, the points that it was fitted to, and what the wolves found before the polish."""

    cell: Cell
    points: Points
    parameters: Parameters
    gwo_parameters: Parameters
    gwo_rmse_v: FloatArray  # the best so far, at each iteration
    low: Parameters
    high: Parameters

    @property
    def model_v(self) -> FloatArray:
        return cell_voltage_v(self.points.current_a_cm2, self.cell, self.parameters)

    @property
    def rmse_v(self) -> float:
        """Per cell, over the points under load (Eq. 31)."""
        return rmse(self.points.voltage_v, self.model_v)


def bounds(cell: Cell, highest_a_cm2: float) -> tuple[Parameters, Parameters]:
    """Bounds that follow from the cell and from the highest current density that the model must carry.

    Gas and membrane water must last to just past that current, the resistance cannot cost more than
    a volt there, and a diffusion layer cannot beat open space. The rest are wide and hold Table 2.
    """
    leak, reach = 0.03 * highest_a_cm2, 1.01 * highest_a_cm2
    anode, cathode = ((reach + leak) / limit for limit in open_layer_limits_a_cm2(cell))
    if max(anode, cathode) >= 1:
        raise InputError(
            f"A current of {highest_a_cm2:.3g} A/cm² is past the limiting current of this cell. Check the "
            "current, area_cm2, gdl_um, the pressures and the humidities."
        )
    water = 0.634 + 3 * reach
    return (
        Parameters(0, water, anode, cathode, 0.1, 0.1, 0, 0, 0, 1e-9, 1e-9),
        Parameters(1 / (highest_a_cm2 * cell.area_cm2), water + 25, 1, 1, 2, 2, 1, 1e5, 1e5, leak, leak),
    )


def search_space(low: Parameters, high: Parameters) -> Callable[[FloatArray], Parameters]:
    """The function from positions, one a row, to parameters that broadcast against a row of currents."""
    start, rate = np.array(astuple(low)), DECADES * np.log(10) / 2
    scale = (np.array(astuple(high)) - start) / np.expm1(2 * rate)
    return lambda position: Parameters(*(start + scale * np.expm1(rate * (position + 1))).T[..., None])


def _plain(parameters: Parameters) -> Parameters:
    return Parameters(*(value.item() for value in astuple(parameters)))


def _polish(
    errors_v: Callable[[FloatArray], FloatArray], weights: FloatArray, start: FloatArray
) -> FloatArray:
    """Least squares on the curve's shape; its level is then set exactly.

    Taking the level out removes the long curved valley in which a search of all eleven crawls.
    """
    shares = weights**2 / np.sum(weights**2)

    def residuals_v(shapes: FloatArray) -> FloatArray:
        positions = np.tile(start, (len(shapes), 1))
        positions[:, ~LEVEL] = shapes
        error_v = errors_v(positions)
        return np.hstack(
            [weights * (error_v - (error_v @ shares)[:, None]), PULL_V * (shapes - TYPICAL[~LEVEL])]
        )

    def jacobian(shape: FloatArray) -> FloatArray:
        rows = residuals_v(shape + 1e-6 * np.eye(len(shape) + 1, len(shape), -1))
        return (rows[1:] - rows[0]).T / 1e-6

    solutions = [
        least_squares(
            lambda shape: residuals_v(shape[None])[0], first[~LEVEL], jacobian, (-1, 1), ftol=1e-4, gtol=None
        )
        for first in (start, TYPICAL)
    ]
    best = start.copy()
    best[~LEVEL] = min(solutions, key=lambda solution: solution.cost).x
    # The mean error falls along straight lines from the lowest corner of the level, through here, to the highest.
    path = np.array([np.where(LEVEL, -1, best), best, np.where(LEVEL, 1, best)])
    return np.array([np.interp(0, -errors_v(path) @ shares, column) for column in path.T])


def _fit(points: Points, cell: Cell, highest_a_cm2: float, rest_weight: float, **search: int) -> Fit:
    low, high = bounds(cell, highest_a_cm2)
    parameters_at, count = search_space(low, high), len(points.voltage_v)
    density, measured_v, weights = points.current_a_cm2, points.voltage_v, np.ones(count)
    if points.open_circuit_v is not None:
        density, measured_v = np.append(density, 0), np.append(measured_v, points.open_circuit_v)
        weights = np.append(weights, rest_weight)

    def errors_v(positions: FloatArray) -> FloatArray:
        return unchecked_voltage_v(density, cell, parameters_at(positions)) - measured_v

    edge = np.ones(len(DECADES))
    hunt = gwo(lambda pack: np.square(errors_v(pack)[:, :count]).sum(axis=1), -edge, edge, **search)
    polished, found = (
        _plain(parameters_at(x)) for x in (_polish(errors_v, weights, hunt.position), hunt.position)
    )
    return Fit(cell, points, polished, found, np.sqrt(hunt.history / count), low, high)


def fit_curve(current_a: ArrayLike, voltage_v: ArrayLike, cell: Cell, seed: int = 0, **search: int) -> Fit:
    """Fit a polarization curve of stack current and stack voltage. `search` goes to `gwo`."""
    points = sweep_points(current_a, voltage_v, cell)
    highest_a_cm2 = np.max(current_a) / cell.area_cm2
    return _fit(points, cell, highest_a_cm2, OPEN_CIRCUIT_WEIGHT, seed=seed, **search)


def fit_loads(current_a: ArrayLike, voltage_v: ArrayLike, cell: Cell, seed: int = 0) -> Fit:
    """Fit the rows of a log, which may hold a handful of loads or just one.

    Open circuit counts as a load. The model stays valid to 1.5 times the highest load, and where the loads
    leave its shape open, it has an ordinary cell's.
    """
    density, cell_v = per_cell(current_a, voltage_v, cell)
    return _fit(average(density, cell_v, cell), cell, max(1.5 * density.max(), 1.0), 1.0, seed=seed)
