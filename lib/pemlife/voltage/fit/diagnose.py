"""What a fit is worth: its scores, what the curve determines, and what an engineer should know."""

from dataclasses import asdict, astuple

import numpy as np
import pandas as pd

from pemlife.core import FloatArray
from pemlife.metrics import rmse
from pemlife.voltage.fit import Fit, search_space, slopes
from pemlife.voltage.losses import split_losses
from pemlife.voltage.model import nernst_v, unchecked_voltage_v

LEAST_NOISE_V = 1e-3  # two sweeps of one stack seldom agree better


def scores(fit: Fit) -> pd.DataFrame:
    """The paper's four measures (its Table 3), per cell, after GWO and after the polish."""
    measured_v, rows = fit.points.voltage_v, {}
    for stage, parameters in {"gwo": fit.gwo_parameters, "polished": fit.parameters}.items():
        model_v = unchecked_voltage_v(fit.points.current_a_cm2, fit.cell, parameters)
        error_v = rmse(measured_v, model_v)
        rows[stage] = [
            error_v,
            np.abs(model_v - measured_v).mean(),
            error_v**2,
            1 - error_v**2 / measured_v.var(),
        ]
    return pd.DataFrame.from_dict(rows, orient="index", columns=["rmse_v", "mae_v", "mse_v2", "r2"])


def parameter_table(fit: Fit) -> pd.DataFrame:
    """Each parameter, its bounds, and whether it is "determined", "not determined" or on a bound.

    It is determined if the curve holds it to 10 % of its value while the other ten may move.
    """
    sensitivity = _sensitivity(fit)
    spread = np.sqrt(np.diag(np.linalg.inv(sensitivity.T @ sensitivity + np.eye(len(fit.position)))))
    moved = np.ravel(astuple(search_space(fit.low, fit.high)(fit.position + spread)))
    tests = [fit.position < -0.98, fit.position > 0.98, moved < 1.1 * np.array(astuple(fit.parameters))]
    table = pd.DataFrame({"value": asdict(fit.parameters), "low": asdict(fit.low), "high": asdict(fit.high)})
    return table.assign(
        status=np.select(tests, ["on its lower bound", "on its upper bound", "determined"], "not determined")
    )


def combinations(fit: Fit) -> int:
    """How many independent combinations of the eleven the curve holds to a twentieth of their range."""
    return int(np.sum(np.linalg.svd(_sensitivity(fit), compute_uv=False) > 10))


def _sensitivity(fit: Fit) -> FloatArray:
    """How far each point moves, in units of the noise, for a step of half of each search range."""
    parameters_at, density = search_space(fit.low, fit.high), fit.points.current_a_cm2
    change_v = slopes(lambda x: unchecked_voltage_v(density, fit.cell, parameters_at(x)), fit.position)
    return change_v / max(fit.rmse_v, LEAST_NOISE_V)


def losses(fit: Fit) -> pd.Series:
    """The loss below the Nernst potential at the highest point, split into what the curve determines."""
    density = fit.points.current_a_cm2
    return split_losses(
        density, (nernst_v(density, fit.cell) - fit.points.voltage_v)[None], density[-1]
    ).iloc[0]


def describe(fit: Fit) -> list[str]:
    """The fit in words."""
    cell, points, split, status = fit.cell, fit.points, losses(fit), parameter_table(fit).status

    def said(name: str) -> str:
        return f"{split[name]:.0f} ± {split[f'{name}_error']:.0f}"

    notes = [
        f"The model is within {1000 * fit.rmse_v:.2f} mV per cell (RMSE) of {len(points.voltage_v)} points "
        f"from {points.current_a_cm2[0]:.3g} to {points.current_a_cm2[-1]:.3g} A/cm², made from "
        f"{points.rows.sum():.0f} rows under load. GWO alone reached {1000 * fit.gwo_rmse_v[-1]:.2f} mV.",
        f"At the highest point a cell loses {said('activation_mv')} mV to activation, {said('ohmic_mv')} mV "
        f"to resistance and {said('transport_mv')} mV to transport (90 % intervals).",
        f"The curve determines {combinations(fit)} combinations of the 11 parameters. Its level mixes both "
        "Gibbs energies and all three transfer coefficients. Its Tafel slope "
        f"({said('tafel_mv_decade')} mV a decade) mixes anode_transfer, cathode_transfer and, at light load, "
        f"the leaks. Its resistance ({said('resistance_mohm_cm2')} mΩ·cm²) mixes electronic_ohm and "
        "membrane_water. Its bend at high current mixes membrane_water and both GDL factors.",
        f"Determined on their own, near this fit: {', '.join(status.index[status == 'determined']) or 'none'}"
        ". Other values of the rest fit as well, so do not read them as properties of the stack.",
        *(f"{name} sits {where}." for name, where in status.items() if "bound" in where),
    ]
    if fit.rmse_v > 0.01:
        notes.append("This is a poor fit. Check that the file holds one sweep at steady conditions.")
    if points.current_a_cm2[0] < 0.05 and points.voltage_v[0] < 0.8:
        notes.append(
            f"{points.voltage_v[0]:.2f} V per cell is low for so light a load. Check cells = {cell.cells}."
        )
    if not 30 < split.resistance_mohm_cm2 < 1000:
        notes.append(f"That resistance is unusual for a PEM cell. Check area_cm2 = {cell.area_cm2:g}.")
    if cell.assumed:
        assumed = ", ".join(f"{name} = {getattr(cell, name):g}" for name in cell.assumed)
        notes.append(f"Assumed, from Table 1 of Liu et al. 2025: {assumed}.")
    return notes
