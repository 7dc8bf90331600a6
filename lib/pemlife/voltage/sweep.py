"""From the rows of a polarization sweep, as they come, to the points that a fit uses."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from pemlife.core import FloatArray, InputError
from pemlife.voltage.cell import Cell
from pemlife.voltage.model import SENSOR_OFFSET_A_CM2

FIRST_A_CM2, STEP_A_CM2 = 0.01, 0.02
OPEN_CIRCUIT_A_CM2 = 0.001
TABLE_CURRENTS = 100  # up to this many distinct currents are a table, and each is a point
MINIMUM_POINTS = 6


@dataclass(frozen=True)
class Points:
    """Cell voltage under load in order of current density, and at open circuit if that was measured."""

    current_a_cm2: FloatArray
    voltage_v: FloatArray
    open_circuit_v: float | None = None


def per_cell(current_a: ArrayLike, voltage_v: ArrayLike, cell: Cell) -> tuple[FloatArray, FloatArray]:
    """Current density and cell voltage, refused where they cannot belong to this cell."""
    density, cell_v = np.divide(current_a, cell.area_cm2), np.divide(voltage_v, cell.cells)
    if density.ndim != 1 or density.shape != cell_v.shape or not density.size:
        raise InputError("Current and voltage must be two lists of the same length, with at least one row.")
    if (broken := ~np.isfinite(density + cell_v)).any():
        raise InputError(f"The current or the voltage in row {broken.argmax() + 1} is not a number.")
    if density.min() < -SENSOR_OFFSET_A_CM2:
        raise InputError(
            f"The current falls to {np.min(current_a):.4g} A. Give delivered current as positive."
        )
    if not 0.02 <= density.max() <= 8:
        raise InputError(
            f"The highest current, {np.max(current_a):.4g} A, is {density.max():.3g} A/cm² with area_cm2 = "
            f"{cell.area_cm2:g}; it must be 0.02 to 8 A/cm². Check area_cm2 and the unit of the current."
        )
    return np.maximum(density, 0), cell_v


def average(density: FloatArray, cell_v: FloatArray, cell: Cell) -> Points:
    """The mean of each current of a table, or of each step of 0.02 A/cm² from 0.01 up of a longer sweep.

    A hold or a rest at open circuit then counts once, however many rows it has.
    """
    resting = density < OPEN_CIRCUIT_A_CM2
    table = len(np.unique(density[~resting])) <= TABLE_CURRENTS
    used = ~resting if table else density >= FIRST_A_CM2
    step = density if table else np.floor((density - FIRST_A_CM2) / STEP_A_CM2 + 1e-9)
    group = np.unique(step[used], return_inverse=True)[1]
    mean_density, mean_v = (np.bincount(group, each[used]) / np.bincount(group) for each in (density, cell_v))
    # No cell exceeds its Nernst potential, and at light load no working cell is far below 0.7 V.
    least_v = 0.6 if mean_density[0] < 0.1 else 0.3
    if not least_v <= mean_v.max() <= 1.25:
        raise InputError(
            f"The highest voltage under load, {mean_v.max() * cell.cells:.4g} V, is {mean_v.max():.3g} V per "
            f"cell with cells = {cell.cells}; it must be {least_v} to 1.25 V. Check cells, and that the "
            "voltage is the whole stack's, in V and not mV."
        )
    return Points(mean_density, mean_v, float(np.median(cell_v[resting])) if resting.any() else None)


def sweep_points(current_a: ArrayLike, voltage_v: ArrayLike, cell: Cell) -> Points:
    """The points of a polarization curve, from stack current and stack voltage in any order."""
    points = average(*per_cell(current_a, voltage_v, cell), cell)
    if len(points.voltage_v) < MINIMUM_POINTS:
        raise InputError(
            f"Too few points: the curve has {len(points.voltage_v)} distinct currents under load, and a fit "
            f"needs at least {MINIMUM_POINTS}."
        )
    if np.polyfit(points.current_a_cm2, points.voltage_v, 1)[0] > -1e-3:
        raise InputError("The voltage does not fall as the current rises. Check which columns were read.")
    return points
