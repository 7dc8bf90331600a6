"""The semi-empirical model as the networks use it: stack voltage for any current that a log may hold."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from pemlife.core import FloatArray
from pemlife.health.screen import Limits
from pemlife.voltage.cell import Cell
from pemlife.voltage.fit import fit_curve, fit_loads
from pemlife.voltage.model import limiting_current_a_cm2, stack_voltage_v

LOADS_PER_ROOT_A_CM2 = 50  # rows are binned by the root of current density, finest where the curve bends
GAS_OFF_SHARE = 0.9  # a load with under this share of a higher load's voltage had no gas
TABLE_ROWS = 1000
TABLE_PAST_FIT, TABLE_AT_LEAST_A_CM2 = 1.2, 0.8  # how far the table goes beyond the fitted loads
PLUNGE_SHARE = 0.8  # of the limiting current; the table ends before the model plunges


@dataclass(frozen=True)
class StaticModel:
    """The fitted model, tabulated. It goes on as a straight line where the model would plunge or end."""

    current_a: FloatArray  # evenly spaced in its root
    voltage_v: FloatArray

    @property
    def limits(self) -> Limits:
        return Limits(open_circuit_v=self.voltage_v[0].item(), top_a=self.current_a[-1].item())

    def __call__(self, current_a: FloatArray) -> FloatArray:
        return self.of_tensor(torch.from_numpy(np.array(current_a, float))).numpy()

    def of_tensor(self, current_a: Tensor) -> Tensor:
        table_a, table_v = self.current_a, self.voltage_v
        last, tail = len(table_a) - 1, 3 * len(table_a) // 4
        end_slope = (table_v[last] - table_v[tail]) / (table_a[last] - table_a[tail])
        slopes = np.r_[np.diff(table_v) / np.diff(table_a), end_slope]
        load_a = current_a.clamp(min=0)
        row = (last * (load_a / table_a[last]).sqrt()).clamp(max=last).long()
        intercepts_v = torch.from_numpy(table_v - slopes * table_a)
        return (intercepts_v[row] + torch.from_numpy(slopes)[row] * load_a).clamp(min=0)


def _loads(log: pd.DataFrame, cell: Cell) -> pd.DataFrame:
    """Each row replaced by the medians at its load, so that spikes and shutdowns do not shape the model."""
    neighbour_a = np.fmax(log.current_a.shift(1), log.current_a.shift(-1))
    is_spike = log.current_a > 2 * neighbour_a.abs()
    rows = log.loc[~is_spike, ["current_a", "voltage_v"]]
    by_load = rows.groupby(np.round(LOADS_PER_ROOT_A_CM2 * np.sqrt(rows.current_a.clip(0) / cell.area_cm2)))
    counts = by_load.size()
    is_passed_through = counts < counts.max() ** 0.25  # on the way between two loads
    loads = by_load.median()[~is_passed_through]
    best_at_higher_load_v = loads.voltage_v.iloc[::-1].cummax().iloc[::-1]
    loads = loads[loads.voltage_v.abs() >= GAS_OFF_SHARE * best_at_higher_load_v]
    return loads.loc[loads.index.repeat(counts[loads.index])]


def fit_static(
    log: pd.DataFrame, cell: Cell, curve: pd.DataFrame | None = None, seed: int = 0
) -> StaticModel:
    """Fit the model to a polarization curve, as the paper does, or without one to the loads of the log."""
    loads = _loads(log, cell)
    fit = fit_loads(loads.current_a, loads.voltage_v, cell, seed)  # also checks the log against the cell
    if curve is not None:
        fit = fit_curve(curve.current_a, curve.voltage_v, cell, seed)
    fitted_a_cm2 = fit.points.current_a_cm2.max()
    plunge_a_cm2 = PLUNGE_SHARE * limiting_current_a_cm2(cell, fit.parameters)
    end_a_cm2 = np.clip(plunge_a_cm2, fitted_a_cm2, max(TABLE_PAST_FIT * fitted_a_cm2, TABLE_AT_LEAST_A_CM2))
    current_a = cell.area_cm2 * end_a_cm2 * np.linspace(0, 1, TABLE_ROWS) ** 2
    return StaticModel(current_a, stack_voltage_v(current_a, cell, fit.parameters))
