"""Fitting the eleven parameters: the paper's grey wolf search, then a least-squares polish."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from pemlife.core import FloatArray, InputError
from pemlife.metrics import rmse
from pemlife.search.gwo import Hunt, gwo
from pemlife.voltage.cell import Cell
from pemlife.voltage.fit.problem import EDGE, Problem, curve_problem, polish
from pemlife.voltage.model import Parameters, cell_voltage_v
from pemlife.voltage.points import Points, average, even_steps, per_cell, sweep_points

LOADS_PULL_V = 1e-3  # a log's few loads leave more of the shape open than a sweep does


@dataclass(frozen=True, repr=False)
class Fit:
    """A fitted model: the points, the search's problem, what the wolves found, and the polished position."""

    points: Points
    problem: Problem
    hunt: Hunt
    position: FloatArray

    def __repr__(self) -> str:
        return f"Fit within {1000 * self.rmse_v:.2f} mV per cell (RMSE) of {self.points}"

    @property
    def cell(self) -> Cell:
        return self.problem.cell

    @property
    def parameters(self) -> Parameters:
        return self.problem.parameters(self.position)

    @property
    def gwo_parameters(self) -> Parameters:
        """Before the polish."""
        return self.problem.parameters(self.hunt.position)

    @property
    def gwo_rmse_v(self) -> FloatArray:
        """The wolves' best so far, at each iteration."""
        return self.hunt.history

    @property
    def model_v(self) -> FloatArray:
        return cell_voltage_v(self.points.current_a_cm2, self.cell, self.parameters)

    @property
    def rmse_v(self) -> float:
        """Per cell, over the points under load (Eq. 31)."""
        return rmse(self.points.voltage_v, self.model_v)


def solve(problem: Problem, seed: int = 0, **search: int) -> tuple[Hunt, FloatArray]:
    """The wolves' hunt, and their best position after the polish. `search` goes to `gwo`."""
    hunt = gwo(problem.rmse_v, -EDGE, EDGE, seed=seed, **search)
    return hunt, polish(problem, hunt.position)


def fit_points(
    points: Points, cell: Cell, seed: int = 0, highest_a_cm2: float | None = None, **search: int
) -> Fit:
    """Fit a curve that is already averaged into points."""
    problem = curve_problem(points, cell, highest_a_cm2)
    return Fit(points, problem, *solve(problem, seed, **search))


def fit_curve(current_a: ArrayLike, voltage_v: ArrayLike, cell: Cell, seed: int = 0, **search: int) -> Fit:
    """Fit the semi-empirical model of Liu et al. 2025 to a polarization curve.

    Parameters
    ----------
    current_a, voltage_v : the stack's, as a raw sweep or a table, in any order.
    cell : the stack, and the conditions of the curve.
    seed : of the grey wolf search.
    **search : `wolves` and `iterations`.

    Returns
    -------
    Fit, with `parameters` for `stack_voltage_v`, and `rmse_v` per cell.
    """
    points = sweep_points(current_a, voltage_v, cell)
    return fit_points(points, cell, seed, np.max(current_a) / cell.area_cm2, **search)


def fit_loads(current_a: ArrayLike, voltage_v: ArrayLike, cell: Cell, seed: int = 0) -> Fit:
    """Fit the rows of a log, which may hold a handful of loads or just one.

    Each load weighs as its share of the rows, and open circuit is a load. The model stays valid to 1.5
    times the highest load, or 1 A/cm² if that is more. Any shape that the loads leave open is an ordinary
    cell's.
    """
    density, cell_v = per_cell(current_a, voltage_v, cell)
    points = average(density, cell_v, even_steps(density), cell)
    open_circuit_share = 0 if points.open_circuit_v is None else 1
    weights = np.sqrt(np.append(points.rows / points.rows.mean(), open_circuit_share))
    problem = curve_problem(points, cell, max(1.5 * density.max(), 1.0))
    problem = replace(problem, weights=weights, pull_v=LOADS_PULL_V)
    return Fit(points, problem, *solve(problem, seed))


def load_parameters(path: str | Path) -> Parameters:
    """The parameters in a fit.json, with the conditions that they were fitted at."""
    try:
        stored = json.loads(Path(path).read_text(encoding="utf-8"))
        cells = [curve["cell"] for curve in stored.get("curves", [stored])]
        return Parameters(**stored["parameters"], fitted_at=tuple(Cell(**cell) for cell in cells))
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"Cannot read a fit from {path}: {error}") from error
