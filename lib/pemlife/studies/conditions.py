"""The second paper's voltage model at other temperatures and pressures, on one real stack.

The curves are of ZSW's GenStack (zenodo.org/records/14223364), as AlphaPEM keeps them.
"""

import numpy as np
import pandas as pd
import yaml

from pemlife.core import InputError
from pemlife.logs.registry import data_folder
from pemlife.metrics import rmse
from pemlife.voltage.cell import Cell
from pemlife.voltage.fit import Fit, fit_curve
from pemlife.voltage.model import cell_voltage_v

AREA_CM2 = 283.87
SPAN_A_CM2 = (0.095, 1.505)  # the set points from 0.1 to 1.5, which read a little off
NOMINAL = "68 °C, 200 kPa"


def zsw_fits(seed: int = 0) -> dict[str, Fit]:
    """Each curve's own fit, under its temperature and cathode pressure."""
    fits = {}
    for path in sorted((data_folder() / "zsw" / "conditions").glob("*.yml")):
        content = yaml.safe_load(path.read_text(encoding="utf-8"))
        held = {name: float(value) for name, value in content["operating_conditions"].items()}
        cell = Cell(
            cells=1,
            area_cm2=AREA_CM2,
            temperature_c=held["T_des"],
            anode_pressure_kpa=held["Pa_des"] / 1000,
            cathode_pressure_kpa=held["Pc_des"] / 1000,
            anode_rh=held["Phi_a_des"],
            cathode_rh=held["Phi_c_des"],
            air_stoichiometry=held["Sc"],
        )
        curve = content["pola_exp_data"]["full"]
        name = f"{cell.temperature_c:.0f} °C, {cell.cathode_pressure_kpa:.0f} kPa"
        fits[name] = fit_curve(AREA_CM2 * np.array(curve["i_exp"]), curve["U_exp"], cell, seed)
    if NOMINAL not in fits:
        raise InputError("ZSW's curves are absent. Run `pemlife fetch zsw`.")
    return dict(sorted(fits.items()))


def from_nominal(fits: dict[str, Fit]) -> pd.DataFrame:
    """The model of the nominal curve on each other curve, in mV per cell from 0.1 to 1.5 A/cm².

    It gives the RMSE of the model and of the nominal curve as it is, and the mean change from nominal.
    """
    nominal, rows = fits[NOMINAL], {}
    for name, fit in fits.items():
        scored = (fit.points.current_a_cm2 >= SPAN_A_CM2[0]) & (fit.points.current_a_cm2 <= SPAN_A_CM2[1])
        density, measured_v = fit.points.current_a_cm2[scored], fit.points.voltage_v[scored]
        model_v = cell_voltage_v(density, fit.cell, nominal.parameters, extrapolate=True)
        nominal_v = nominal.points.voltage_at(density)
        rows[name] = {
            "model_mv": 1000 * rmse(measured_v, model_v),
            "no_correction_mv": 1000 * rmse(measured_v, nominal_v),
            "model_change_mv": 1000 * np.mean(model_v - nominal_v),
            "measured_change_mv": 1000 * np.mean(measured_v - nominal_v),
        }
    return pd.DataFrame(rows).T.drop(NOMINAL).rename_axis("curve")
