"""From the rows of a polarization sweep, as they come, to the points that a fit uses."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pemlife.core import FloatArray, InputError
from pemlife.voltage.cell import Cell
from pemlife.voltage.model import SENSOR_OFFSET_A_CM2

STEP_A_CM2 = 0.02
SPIKE_V = 0.1  # per cell, from the middle reading at the same current
OPEN_CIRCUIT_A_CM2 = 0.001
TABLE_CURRENTS = 100  # up to this many distinct currents are a table, and each is a point
MINIMUM_POINTS = 6


@dataclass(frozen=True)
class Points:
    """Cell voltage under load in order of current density, and at open circuit if that was measured."""

    current_a_cm2: FloatArray
    voltage_v: FloatArray
    rows: FloatArray  # how many were averaged into each point
    open_circuit_v: float | None


def per_cell(current_a: ArrayLike, voltage_v: ArrayLike, cell: Cell) -> tuple[FloatArray, FloatArray]:
    """Current density and cell voltage, refused where they cannot belong to this cell."""
    density, cell_v = np.divide(current_a, cell.area_cm2), np.divide(voltage_v, cell.cells)
    if density.ndim != 1 or density.shape != cell_v.shape or not density.size:
        raise InputError("Current and voltage must be two lists of the same length, with at least one row.")
    if (broken := ~np.isfinite(density + cell_v)).any():
        raise InputError(f"The current or the voltage in row {broken.argmax() + 1} is not a number.")
    if not 0.02 <= (highest := np.abs(density).max()) <= 6:
        raise InputError(
            f"The highest current, {highest * cell.area_cm2:.4g} A, is {highest:.3g} A/cm² with area_cm2 = "
            f"{cell.area_cm2:g}; it must be 0.02 to 6 A/cm². Check area_cm2 and the unit of the current."
        )
    if density.min() < -min(SENSOR_OFFSET_A_CM2, highest / 2):
        raise InputError(
            f"The current falls to {np.min(current_a):.4g} A. Give delivered current as positive."
        )
    return np.maximum(density, 0), cell_v


def average(density: FloatArray, cell_v: FloatArray, cell: Cell, table: bool = False) -> Points:
    """The mean in each step of 0.02 A/cm² from 0.01 up, or at each current of a table.

    A hold or a rest then counts once, however many rows it has. Below 0.3 A/cm² the steps are finer.
    """
    resting = density < OPEN_CIRCUIT_A_CM2
    step = density if table else np.floor(density / min(STEP_A_CM2, density.max() / 15) + 0.5 + 1e-9)
    rows = pd.DataFrame({"i": density, "v": cell_v, "step": step})[~resting & (step > 0)]
    middle_v = rows.groupby("step").v.transform("quantile", 0.5, interpolation="higher")
    steps = rows[(rows.v - middle_v).abs() < SPIKE_V].groupby("step")
    mean_density, mean_v = steps.mean().to_numpy().T
    # Under load no cell gives much over a volt, and at light load none that works is far below 0.7 V.
    least_v = 0.6 if mean_density[0] < 0.1 else 0.3
    if not least_v <= mean_v.max() <= 1.1:
        raise InputError(
            f"The highest voltage under load, {mean_v.max() * cell.cells:.4g} V, is {mean_v.max():.3g} V per "
            f"cell with cells = {cell.cells}; it must be {least_v} to 1.1 V. Check cells, and that the "
            "voltage is the whole stack's, in V and not mV."
        )
    rest_v = cell_v[resting & (cell_v > mean_v.max()) & (cell_v < 1.25)]  # lower, the gases are off
    open_circuit_v = float(np.median(rest_v)) if rest_v.size else None
    return Points(mean_density, mean_v, steps.size().to_numpy(float), open_circuit_v)


def sweep_points(current_a: ArrayLike, voltage_v: ArrayLike, cell: Cell) -> Points:
    """The points of a polarization curve, from stack current and stack voltage in any order."""
    density, cell_v = per_cell(current_a, voltage_v, cell)
    table = len(np.unique(density[density >= OPEN_CIRCUIT_A_CM2])) <= TABLE_CURRENTS
    points = average(density, cell_v, cell, table)
    distinct = 1 + np.sum(np.diff(points.current_a_cm2) > 0.003 * density.max())  # closer is sensor noise
    if distinct < MINIMUM_POINTS:
        raise InputError(
            f"Too few points: the curve has {distinct} distinct currents under load, and a fit "
            f"needs at least {MINIMUM_POINTS}."
        )
    if (spent := points.current_a_cm2[points.voltage_v <= 0]).size:
        raise InputError(
            f"The voltage is not above zero at {spent[0] * cell.area_cm2:.4g} A, so that current is past the "
            "limiting current. Leave those rows out."
        )
    if np.polyfit(points.current_a_cm2, points.voltage_v, 1)[0] > -1e-3:
        raise InputError("The voltage does not fall as the current rises. Check which columns were read.")
    return points
