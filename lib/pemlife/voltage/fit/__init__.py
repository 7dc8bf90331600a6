"""Fitting the eleven parameters: the paper's grey wolf search, then a least-squares polish."""

from collections.abc import Callable
from dataclasses import astuple, dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import least_squares

from pemlife.core import FloatArray, InputError
from pemlife.metrics import rmse
from pemlife.search.gwo import gwo
from pemlife.voltage.cell import Cell
from pemlife.voltage.fit.sweep import Points, average, per_cell, sweep_points
from pemlife.voltage.model import Parameters, cell_voltage_v, open_layer_limits_a_cm2, unchecked_voltage_v

# A search position runs from −1 to 1 between a parameter's bounds, over this many decades (about 0: evenly).
DECADES = np.array([1, 3.5, 3, 3, 1.3, 1.3, 1e-9, 1e-9, 1e-9, 6, 6])
LEVEL = DECADES < 1e-6  # α_0 and both ΔG only move the curve up or down
# An ordinary cell, near 60 mV a decade. The polish is pulled to it so weakly that any data overrules it.
TYPICAL = np.array([-0.3, 0.15, 0.6, 0.3, 0.5, 0.3, 0, 0, 0, 0.4, 0.4])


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
    position: FloatArray  # of `parameters`, from −1 at `low` to 1 at `high`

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
    λ may go far past any real membrane's 22, which switches off Eq. 12's bend for a curve that has none.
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
        Parameters(1 / (highest_a_cm2 * cell.area_cm2), water + 250, 1, 1, 2, 2, 1, 1e5, 1e5, leak, leak),
    )


def search_space(low: Parameters, high: Parameters) -> Callable[[FloatArray], Parameters]:
    """The function from positions, one a row, to parameters that broadcast against a row of currents."""
    start, rate = np.array(astuple(low)), DECADES * np.log(10) / 2
    scale = (np.array(astuple(high)) - start) / np.expm1(2 * rate)
    return lambda position: Parameters(*(start + scale * np.expm1(rate * (position + 1))).T[..., None])


def slopes(function: Callable[[FloatArray], FloatArray], position: FloatArray) -> FloatArray:
    """The Jacobian of a function that takes one position a row, from a single call."""
    rows = function(position + 1e-6 * np.eye(len(position) + 1, len(position), -1))
    return (rows[1:] - rows[0]).T / 1e-6


def _polish(
    errors_v: Callable[[FloatArray], FloatArray], weights: FloatArray, start: FloatArray, pull_v: float
) -> FloatArray:
    """Least squares on the curve's shape, from the wolves' best and from an ordinary cell; then its level.

    Taking the level out removes the long curved valley in which a search of all eleven crawls.
    """
    shares = weights**2 / np.sum(weights**2)

    def residuals_v(shapes: FloatArray) -> FloatArray:
        positions = np.tile(start, (len(shapes), 1))
        positions[:, ~LEVEL] = shapes
        error_v = errors_v(positions)
        error_v -= (error_v @ shares)[:, None]
        return np.hstack([weights * error_v, pull_v * (shapes - TYPICAL[~LEVEL])])

    solve = partial(least_squares, jac=partial(slopes, residuals_v), bounds=(-1, 1), ftol=1e-3, gtol=None)
    solutions = [solve(lambda shape: residuals_v(shape[None])[0], x[~LEVEL]) for x in (start, TYPICAL)]
    best = start.copy()
    best[~LEVEL] = min(solutions, key=lambda solution: solution.cost).x
    # The voltage falls linearly on the way from the level's lowest corner to here, and on to its highest.
    path = np.array([np.where(LEVEL, -1, best), best, np.where(LEVEL, 1, best)])
    too_low_v = -errors_v(path) @ shares
    return np.array([np.interp(0, too_low_v, column) for column in path.T])


def _fit(
    points: Points, cell: Cell, highest_a_cm2: float, weights: FloatArray, pull_v: float, **search: int
) -> Fit:
    """`weights` has one for each point and a last one for open circuit, which only the polish sees."""
    low, high = bounds(cell, highest_a_cm2)
    parameters_at, edge = search_space(low, high), np.ones(len(DECADES))
    density = np.append(points.current_a_cm2, 0)
    measured_v = np.append(points.voltage_v, points.open_circuit_v or 0)
    if points.open_circuit_v is None:
        weights = np.append(weights[:-1], 0)

    def errors_v(positions: FloatArray) -> FloatArray:
        return unchecked_voltage_v(density, cell, parameters_at(positions)) - measured_v

    def plain(position: FloatArray) -> Parameters:
        return Parameters(*(value.item() for value in astuple(parameters_at(position))))

    hunt = gwo(lambda pack: np.linalg.norm(errors_v(pack)[:, :-1], axis=1), -edge, edge, **search)
    position = _polish(errors_v, weights, hunt.position, pull_v)
    history_v = hunt.history / np.sqrt(len(points.voltage_v))
    return Fit(cell, points, plain(position), plain(hunt.position), history_v, low, high, position)


def fit_curve(current_a: ArrayLike, voltage_v: ArrayLike, cell: Cell, seed: int = 0, **search: int) -> Fit:
    """Fit a polarization curve of stack current and stack voltage. `search` goes to `gwo`."""
    points = sweep_points(current_a, voltage_v, cell)
    # Open-circuit voltage drifts for minutes, so it guides the fit without ruling it.
    weights = np.append(np.ones_like(points.rows), 0.1)
    return _fit(points, cell, np.max(current_a) / cell.area_cm2, weights, 2e-4, seed=seed, **search)


def fit_loads(current_a: ArrayLike, voltage_v: ArrayLike, cell: Cell, seed: int = 0) -> Fit:
    """Fit the rows of a log, which may hold a handful of loads or just one.

    Each load weighs as its share of the rows, and open circuit is a load. The model stays valid to 1.5
    times the highest load, or 1 A/cm² if that is more. Any shape that the loads leave open is an ordinary
    cell's.
    """
    density, cell_v = per_cell(current_a, voltage_v, cell)
    points = average(density, cell_v, cell)
    weights = np.sqrt(np.append(points.rows / points.rows.mean(), 1))
    return _fit(points, cell, max(1.5 * density.max(), 1.0), weights, 1e-3, seed=seed)
