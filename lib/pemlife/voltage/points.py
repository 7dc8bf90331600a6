"""From the rows of a polarization sweep, as they come, to the points that stand for the curve."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pemlife.core import FloatArray, InputError
from pemlife.logs.read import cell_voltages
from pemlife.voltage.cell import Cell
from pemlife.voltage.model import SENSOR_OFFSET_A_CM2

STEP_A_CM2 = 0.02
FEWEST_STEPS = 15  # a sweep that ends at a light load gets finer steps
SPIKE_V = 0.1  # per cell, from the middle reading at the same current
OPEN_CIRCUIT_A_CM2 = 0.001
TABLE_CURRENTS = 100  # up to this many distinct currents are a table, and each is a point
SENSOR_NOISE = 0.003  # as a share of the highest current
MINIMUM_POINTS = 4  # under load: a table of five may spend one on open circuit

HIGHEST_A_CM2 = (0.02, 6)  # a sweep that ends outside this range has a wrong area or unit
MOST_LOADED_V, MOST_RESTING_V = 1.1, 1.25
LIGHT_LOAD_A_CM2, LEAST_LIGHT_LOAD_V, LEAST_V = 0.1, 0.6, 0.3


@dataclass(frozen=True, repr=False)
class Points:
    """Cell voltage under load in order of current density, and at open circuit if that was measured."""

    current_a_cm2: FloatArray
    voltage_v: FloatArray
    rows: FloatArray  # how many were averaged into each point
    open_circuit_v: float | None

    def __repr__(self) -> str:
        return (
            f"{len(self.rows)} points from {self.current_a_cm2[0]:.3g} to {self.current_a_cm2[-1]:.3g} "
            f"A/cm², made from {self.rows.sum():,.0f} rows under load"
        )

    def voltage_at(self, current_a_cm2: FloatArray) -> FloatArray:
        """The curve between its points. It bends as polarization curves do, so that five points suffice."""

        def shapes(density: FloatArray) -> FloatArray:
            return np.column_stack([np.ones_like(density), np.log(density), density, density**4])

        sizes = np.linalg.lstsq(shapes(self.current_a_cm2), self.voltage_v)[0]
        left_over_v = self.voltage_v - shapes(self.current_a_cm2) @ sizes
        return shapes(current_a_cm2) @ sizes + np.interp(current_a_cm2, self.current_a_cm2, left_over_v)

    @property
    def slope_ohm_cm2(self) -> float:
        """How steeply the upper half of the curve falls. The ohmic resistance is a part of this."""
        top = self.current_a_cm2[-1]
        middle = (self.current_a_cm2[0] + top) / 2
        return float((self.voltage_at(np.array([middle]))[0] - self.voltage_v[-1]) / (top - middle))


def check_cell_count(curve: pd.DataFrame, cell: Cell) -> None:
    """Refuse a number of cells that the curve's own single-cell voltages contradict."""
    singles_v = cell_voltages(curve).median(axis=1)
    working = singles_v.between(0.4, MOST_LOADED_V)
    evident = (curve.voltage_v / singles_v)[working].median()  # NaN without any
    if abs(evident - cell.cells) > max(0.5, 0.05 * cell.cells):
        raise InputError(
            f"The cell file says cells = {cell.cells}, but the curve's stack voltage is {evident:.1f} times "
            "its single-cell voltages. Check cells, and which column was read as the voltage."
        )


def per_cell(current_a: ArrayLike, voltage_v: ArrayLike, cell: Cell) -> tuple[FloatArray, FloatArray]:
    """Current density and cell voltage, refused where they cannot belong to this cell.

    Rows in which a potentiostat drives current into the cell, as at the start of a sweep, are left out.
    """
    density = np.asarray(current_a, dtype=float) / cell.area_cm2
    cell_v = np.asarray(voltage_v, dtype=float) / cell.cells
    if density.ndim != 1 or density.shape != cell_v.shape or not density.size:
        raise InputError("Current and voltage must be two lists of the same length, with at least one row.")
    if (broken := ~np.isfinite(density + cell_v)).any():
        raise InputError(f"The current or the voltage in row {broken.argmax() + 1} is not a number.")
    driven = density < -min(SENSOR_OFFSET_A_CM2, np.abs(density).max() / 2)
    if driven.mean() > 0.5:
        raise InputError(
            f"The current falls to {np.min(current_a):.4g} A. Give delivered current as positive."
        )
    density, cell_v = density[~driven], cell_v[~driven]
    highest, (least, most) = density.max(), HIGHEST_A_CM2
    if not least <= highest <= most:
        raise InputError(
            f"The highest current, {highest * cell.area_cm2:.4g} A, is {highest:.3g} A/cm² with area_cm2 = "
            f"{cell.area_cm2:g}; it must be {least} to {most} A/cm². Check area_cm2 and the unit of the "
            "current."
        )
    return np.maximum(density, 0), cell_v


def even_steps(density: FloatArray) -> FloatArray:
    """Each row's step of 0.02 A/cm², or a finer one below 0.3 A/cm². Step 0 ends at half a step."""
    width = min(STEP_A_CM2, density.max() / FEWEST_STEPS)
    return np.floor(density / width + 0.5 + 1e-9)


def table_steps(density: FloatArray) -> FloatArray:
    """Each row's place among a table's currents, from 1. Currents that differ by noise alone are one."""
    currents, place = np.unique(density, return_inverse=True)
    noise = np.minimum(SENSOR_NOISE * currents[-1], 0.1 * currents)
    return np.cumsum(np.diff(currents, prepend=-1) > noise, dtype=float)[place]


def average(density: FloatArray, cell_v: FloatArray, steps: FloatArray, cell: Cell) -> Points:
    """The mean of each step above 0, without spikes. A hold then counts once, however many rows it has."""
    resting = density < OPEN_CIRCUIT_A_CM2
    rows = pd.DataFrame({"density": density, "cell_v": cell_v, "step": steps})[~resting & (steps > 0)]
    middle_v = rows.groupby("step").cell_v.transform("quantile", 0.5, interpolation="higher")
    groups = rows[(rows.cell_v - middle_v).abs() < SPIKE_V].groupby("step")
    means = groups.mean()
    best_v = means.cell_v.max()
    least_v = LEAST_LIGHT_LOAD_V if means.density.min() < LIGHT_LOAD_A_CM2 else LEAST_V
    if not least_v <= best_v <= MOST_LOADED_V:
        raise InputError(
            f"The highest voltage under load, {best_v * cell.cells:.4g} V, is {best_v:.3g} V per cell with "
            f"cells = {cell.cells}; it must be {least_v} to {MOST_LOADED_V} V. Check cells, and that the "
            "voltage is the whole stack's, in V and not mV. For a table of cell voltages, set cells = 1."
        )
    gases_on = (cell_v > best_v) & (cell_v < MOST_RESTING_V)
    rest_v = cell_v[resting & gases_on]
    return Points(
        current_a_cm2=means.density.to_numpy(),
        voltage_v=means.cell_v.to_numpy(),
        rows=groups.size().to_numpy(float),
        open_circuit_v=float(np.median(rest_v)) if rest_v.size else None,
    )


def sweep_points(current_a: ArrayLike, voltage_v: ArrayLike, cell: Cell) -> Points:
    """The points of a polarization curve, from stack current and stack voltage in any order."""
    density, cell_v = per_cell(current_a, voltage_v, cell)
    is_table = len(np.unique(density[density >= OPEN_CIRCUIT_A_CM2])) <= TABLE_CURRENTS
    points = average(density, cell_v, table_steps(density) if is_table else even_steps(density), cell)
    distinct = 1 + np.sum(np.diff(points.current_a_cm2) > SENSOR_NOISE * density.max())
    if distinct < MINIMUM_POINTS:
        raise InputError(
            f"Too few points: the curve has {distinct} distinct currents under load, and needs at least "
            f"{MINIMUM_POINTS}."
        )
    if (spent := points.current_a_cm2[points.voltage_v <= 0]).size:
        raise InputError(
            f"The voltage is not above zero at {spent[0] * cell.area_cm2:.4g} A, so that current is past the "
            "limiting current. Leave those rows out."
        )
    if np.polyfit(points.current_a_cm2, points.voltage_v, 1)[0] > -1e-3:
        raise InputError("The voltage does not fall as the current rises. Check which columns were read.")
    return points
