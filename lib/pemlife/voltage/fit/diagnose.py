"""What a fit is worth: its scores, what the curve determines, and what an engineer should know."""

from dataclasses import asdict

import numpy as np
import pandas as pd

from pemlife.core import FloatArray
from pemlife.metrics import rmse
from pemlife.voltage.cell import Cell
from pemlife.voltage.fit import Fit
from pemlife.voltage.fit.problem import slopes
from pemlife.voltage.losses import split_curve, unmeasured_ohmic
from pemlife.voltage.model import nernst_v, unchecked_voltage_v

LEAST_NOISE_V = 1e-3  # two sweeps of one stack seldom agree better
ON_BOUND = 0.98  # of a position, which ends at ±1
DETERMINED_WITHIN = 0.1  # of a parameter's value
POOR_FIT_V = 0.01
LIGHT_LOAD_A_CM2, LOW_AT_LIGHT_LOAD_V = 0.05, 0.8
STEEPEST_TAFEL_MV = 120  # a decade
USUAL_MOHM_CM2 = (30, 1000)  # the resistance of a PEM cell


def scores(fit: Fit) -> pd.DataFrame:
    """The paper's four measures (its Table 3), per cell, after GWO and after the polish."""
    measured_v, rows = fit.points.voltage_v, {}
    for stage, parameters in {"gwo": fit.gwo_parameters, "polished": fit.parameters}.items():
        model_v = unchecked_voltage_v(fit.points.current_a_cm2, fit.cell, parameters)
        error_v = rmse(measured_v, model_v)
        rows[stage] = {
            "rmse_v": error_v,
            "mae_v": np.abs(model_v - measured_v).mean(),
            "mse_v2": error_v**2,
            "r2": 1 - error_v**2 / measured_v.var(),
        }
    return pd.DataFrame.from_dict(rows, orient="index")


def parameter_table(fit: Fit) -> pd.DataFrame:
    """Each parameter, its bounds, and whether it is "determined", "not determined" or on a bound.

    It is determined if the curve holds it to 10 % of its value while the other ten may move.
    """
    problem, sensitivity = fit.problem, _sensitivity(fit)
    spread = np.sqrt(np.diag(np.linalg.inv(sensitivity.T @ sensitivity + np.eye(len(fit.position)))))
    held = problem.values(fit.position + spread) < (1 + DETERMINED_WITHIN) * problem.values(fit.position)
    statuses = {
        "on its lower bound": fit.position < -ON_BOUND,
        "on its upper bound": fit.position > ON_BOUND,
        "determined": held,
    }
    table = {"value": asdict(fit.parameters), "low": asdict(problem.low), "high": asdict(problem.high)}
    status = np.select(list(statuses.values()), list(statuses), "not determined")
    return pd.DataFrame(table).assign(status=status)


def combinations(fit: Fit) -> int:
    """How many independent combinations of the eleven the curve holds to a twentieth of their range."""
    return int(np.sum(np.linalg.svd(_sensitivity(fit), compute_uv=False) > 10))


def _sensitivity(fit: Fit) -> FloatArray:
    """How far each point under load moves, in units of the noise, for a step of half of each range."""
    change_v = slopes(fit.problem.errors_v, fit.position)[fit.problem.current_a_cm2 > 0]
    return change_v / max(fit.rmse_v, LEAST_NOISE_V)


def losses(fit: Fit) -> pd.Series:
    """The loss below the Nernst potential at the highest point, split into what the curve determines."""
    density = fit.points.current_a_cm2
    parts = split_curve(density, nernst_v(density, fit.cell) - fit.points.voltage_v)
    return pd.concat([parts, unmeasured_ohmic(parts.to_frame().T).iloc[0]])


def describe(fit: Fit) -> list[str]:
    """The fit in words."""
    split, status = losses(fit), parameter_table(fit).status

    def said(name: str) -> str:
        value, error = split[name], split[f"{name}_error"]
        return f"{value:.0f} ± {error:.0f}" if value > error else f"0 to {value + error:.0f}"

    determined = ", ".join(status.index[status == "determined"]) or "none"
    return [
        f"The model is within {1000 * fit.rmse_v:.2f} mV per cell (RMSE) of {fit.points}. GWO alone reached "
        f"{1000 * fit.gwo_rmse_v[-1]:.2f} mV. It holds only at the conditions of this curve.",
        f"At the highest point a cell loses {said('activation_mv')} mV to activation and "
        f"{said('proportional_mv')} mV in proportion to current, which is ohmic or transport. The bend adds "
        f"{said('bend_mv')} mV of transport (90 % intervals).",
        f"The curve determines {combinations(fit)} combinations of the 11 parameters. Its level mixes both "
        "Gibbs energies and all three transfer coefficients. Its Tafel slope "
        f"({said('tafel_mv_decade')} mV a decade) mixes anode_transfer, cathode_transfer and, at light load, "
        f"the leaks. Its straight part ({said('resistance_mohm_cm2')} mΩ·cm²) mixes electronic_ohm and "
        "membrane_water. Its bend at high current mixes membrane_water and both GDL factors.",
        f"Determined on their own, near this fit: {determined}. Other values of the rest fit as well, so do "
        "not read them as properties of the stack.",
        *(f"{name} sits {where}." for name, where in status.items() if "bound" in where),
        *cautions(fit),
        *assumptions(fit.cell),
    ]


def cautions(fit: Fit) -> list[str]:
    """What the user should check."""
    cell, points, split = fit.cell, fit.points, losses(fit)
    notes = []
    if fit.rmse_v > POOR_FIT_V:
        notes.append("This is a poor fit. Check that the file holds one sweep at steady conditions.")
    if points.current_a_cm2[0] < LIGHT_LOAD_A_CM2 and points.voltage_v[0] < LOW_AT_LIGHT_LOAD_V:
        notes.append(
            f"{points.voltage_v[0]:.2f} V per cell is low for so light a load. Check cells = {cell.cells}."
        )
    if split.tafel_mv_decade - split.tafel_mv_decade_error > STEEPEST_TAFEL_MV:
        notes.append(
            "That Tafel slope is steeper than kinetics explain. A resistance that falls as the membrane wets "
            "up looks the same, and then part of the activation loss is really ohmic."
        )
    # A membrane that wets up under load hides its resistance from the split, but not from the whole slope.
    least = split.resistance_mohm_cm2 - split.resistance_mohm_cm2_error
    most = max(split.resistance_mohm_cm2 + split.resistance_mohm_cm2_error, 1000 * points.slope_ohm_cm2)
    if most < USUAL_MOHM_CM2[0] or least > USUAL_MOHM_CM2[1]:
        notes.append(f"That resistance is unusual for a PEM cell. Check area_cm2 = {cell.area_cm2:g}.")
    return notes


def assumptions(cell: Cell) -> list[str]:
    """What the cell file left to the defaults, if anything."""
    assumed = ", ".join(f"{name} = {getattr(cell, name):g}" for name in cell.assumed)
    return [f"Assumed, from Table 1 of Liu et al. 2025: {assumed}."] if assumed else []
