"""The semi-empirical model as the networks use it: stack voltage for any current that a log may hold."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pemlife.core import FloatArray
from pemlife.voltage.cell import Cell
from pemlife.voltage.fit import fit_curve, fit_loads
from pemlife.voltage.model import limiting_current_a_cm2, stack_voltage_v


@dataclass(frozen=True)
class StaticModel:
    """The fitted model, tabulated. It goes on as a straight line where the model would plunge or end."""

    current_a: FloatArray
    voltage_v: FloatArray

    def __call__(self, current_a: FloatArray) -> FloatArray:
        knee = 3 * len(self.current_a) // 4
        slope = (self.voltage_v[-1] - self.voltage_v[knee]) / (self.current_a[-1] - self.current_a[knee])
        beyond_v = slope * np.maximum(current_a - self.current_a[-1], 0)
        return np.maximum(np.interp(current_a, self.current_a, self.voltage_v) + beyond_v, 0)


def _loads(log: pd.DataFrame, cell: Cell) -> pd.DataFrame:
    """Each row replaced by the medians at its load, so that spikes and shutdowns do not shape the model."""
    neighbour_a = np.fmax(log.current_a.shift(1), log.current_a.shift(-1))
    rows = log.loc[log.current_a <= 2 * neighbour_a.abs(), ["current_a", "voltage_v"]]
    levels = rows.groupby(np.round(50 * np.sqrt(rows.current_a.clip(0) / cell.area_cm2)))
    loads = levels.median()[levels.size() >= levels.size().max() ** 0.25]
    # Far less voltage at less load means that the gas was off.
    loads = loads[loads.voltage_v.abs() >= 0.9 * loads.voltage_v.iloc[::-1].cummax().iloc[::-1]]
    return loads.loc[loads.index.repeat(levels.size()[loads.index])]


def fit_static(
    log: pd.DataFrame, cell: Cell, curve: pd.DataFrame | None = None, seed: int = 0
) -> StaticModel:
    """Fit the model to a polarization curve, as the paper does, or without one to the loads of the log."""
    loads = _loads(log, cell)
    fit = fit_loads(loads.current_a, loads.voltage_v, cell, seed)  # also checks the log against the cell
    if curve is not None:
        fit = fit_curve(curve.current_a, curve.voltage_v, cell, seed)
    fitted = fit.points.current_a_cm2.max()
    end = np.clip(0.8 * limiting_current_a_cm2(cell, fit.parameters), fitted, max(1.2 * fitted, 0.8))
    current_a = cell.area_cm2 * end * np.linspace(0, 1, 1000) ** 2  # finest where the curve bends most
    return StaticModel(current_a, stack_voltage_v(current_a, cell, fit.parameters))
