"""The steady-state voltage of a cell: Eq. 1 to 30 of Liu et al. 2025, Energies 18(10), 2665.

Currents, conditions and parameters may all be arrays that broadcast. The functions for single losses
check nothing; `cell_voltage_v` and `stack_voltage_v` do.
"""

from dataclasses import InitVar, dataclass

import numpy as np
from numpy.typing import ArrayLike

from pemlife.core import FloatArray, InputError
from pemlife.voltage.cell import Cell, Value
from pemlife.voltage.envelope import check_covered

GAS, FARADAY, BOLTZMANN, PLANCK = 8.314462618, 96485.33212, 1.380649e-23, 6.62607015e-34  # SI units
ANODE_ELECTRONS, CATHODE_ELECTRONS = 2, 4
SENSOR_OFFSET_A_CM2 = 0.02  # a reading this far below zero is still open circuit


@dataclass(frozen=True)
class Parameters:
    """The eleven unknowns, in the order of the paper's Table 2.

    `fitted_at` holds the conditions of the curves that they came from. It is no field, so that `asdict`
    gives the eleven alone.
    """

    electronic_ohm: Value  # R_elec
    membrane_water: Value  # λ_mem
    anode_gdl_factor: Value  # f_GDL,an
    cathode_gdl_factor: Value  # f_GDL,ca
    anode_transfer: Value  # α_Ox,an
    cathode_transfer: Value  # α_Rd,ca
    equilibrium_transfer: Value  # α_0,Rd,ca
    anode_gibbs_j_mol: Value  # ΔG_Ox,an
    cathode_gibbs_j_mol: Value  # ΔG_Rd,ca
    anode_leak_a_cm2: Value  # i_leak,an
    cathode_leak_a_cm2: Value  # i_leak,ca
    fitted_at: InitVar[tuple[Cell, ...]] = ()

    def __post_init__(self, fitted_at: tuple[Cell, ...]) -> None:
        object.__setattr__(self, "fitted_at", fitted_at)


LIU_2025_CELL = Cell(cells=1, area_cm2=25.0, temperature_c=85.0)  # Table 1
LIU_2025 = Parameters(  # Table 2
    electronic_ohm=2.964574e-3,
    membrane_water=13.958904,
    anode_gdl_factor=0.116182,
    cathode_gdl_factor=0.109845,
    anode_transfer=0.755445,
    cathode_transfer=1.070204,
    equilibrium_transfer=0.899016,
    anode_gibbs_j_mol=7226.240437,
    cathode_gibbs_j_mol=15177.114302,
    anode_leak_a_cm2=6.852172e-6,
    cathode_leak_a_cm2=1.265307e-6,
)


def gas_pressures_bar(current_a_cm2: Value, cell: Cell) -> tuple[Value, Value]:
    """Effective partial pressures of hydrogen (Eq. 3) and oxygen (Eq. 4 to 9)."""
    kelvin, saturation_bar = cell.temperature_k, cell.saturation_bar
    anode_bar = cell.anode_pressure_kpa / 100 * np.exp(-1.635 / kelvin**1.334 * current_a_cm2)
    dry_bar = cell.cathode_pressure_kpa / 100 - cell.cathode_rh * saturation_bar
    outlet_share = 1 / (1 + 0.21 * (cell.air_stoichiometry - 1) / (0.79 * cell.air_stoichiometry))
    nitrogen_bar = dry_bar * (0.79 + outlet_share) / 2 * np.exp(0.291 / kelvin**0.832 * current_a_cm2)
    return 0.5 * (anode_bar - cell.anode_rh * saturation_bar), dry_bar - nitrogen_bar


def nernst_v(current_a_cm2: Value, cell: Cell) -> Value:
    """Thermodynamic potential: 1.229 − 8.46e-4·(T − 298.15) + RT/2F·ln(P_H2·√P_O2) (Eq. 2)."""
    hydrogen_bar, oxygen_bar = gas_pressures_bar(current_a_cm2, cell)
    kelvin = cell.temperature_k
    gas_v = GAS * kelvin / (2 * FARADAY) * np.log(hydrogen_bar * np.sqrt(oxygen_bar))
    return 1.229 - 8.46e-4 * (kelvin - 298.15) + gas_v


def ohmic_loss_v(current_a_cm2: Value, cell: Cell, fit: Parameters) -> Value:
    """Voltage lost to membrane and electronic resistance: i·(ρ·l + A·R_elec) (Eq. 10 to 12)."""
    i, kelvin = current_a_cm2, cell.temperature_k
    scale = 181.6 * cell.membrane_um * 1e-4 / np.exp(4.18 * (kelvin - 303) / kelvin)
    growth = scale * (1 + 0.03 * i + 0.062 * (kelvin / 303) ** 2 * i**2.5)
    return i * (growth / (fit.membrane_water - (0.634 + 3 * i)) + cell.area_cm2 * fit.electronic_ohm)


def open_layer_limits_a_cm2(cell: Cell) -> tuple[Value, Value]:
    """Limiting current densities of anode and cathode at f_GDL = 1: n·F·D·C / L (Eq. 15 to 18)."""
    kelvin = cell.temperature_k
    hydrogen_bar, oxygen_bar = gas_pressures_bar(0.0, cell)
    common = FARADAY * (kelvin / 273.15) ** 1.5 * 1.01325e5 / (GAS * kelvin) / (1e4 * cell.gdl_um * 1e-6)
    return (  # the bulk concentration of Eq. 18 lacks the factor 0.5 of Eq. 3
        common * ANODE_ELECTRONS * 6.11e-5 * 2 * hydrogen_bar / (cell.anode_pressure_kpa / 100),
        common * CATHODE_ELECTRONS * 1.78e-5 * oxygen_bar / (cell.cathode_pressure_kpa / 100),
    )


def concentration_loss_v(current_a_cm2: Value, cell: Cell, fit: Parameters) -> Value:
    """Voltage lost to gas transport: −RT/nF·ln(1 − (i + i_leak)/i_lim) on each side (Eq. 13 and 14).

    It has no free amplitude, so a fit cannot follow a very large transport loss.
    """
    anode_limit, cathode_limit = open_layer_limits_a_cm2(cell)
    anode = np.log(1 - (current_a_cm2 + fit.anode_leak_a_cm2) / (fit.anode_gdl_factor * anode_limit))
    cathode = np.log(1 - (current_a_cm2 + fit.cathode_leak_a_cm2) / (fit.cathode_gdl_factor * cathode_limit))
    return -GAS * cell.temperature_k / FARADAY * (anode / ANODE_ELECTRONS + cathode / CATHODE_ELECTRONS)


def activation_loss_v(current_a_cm2: Value, cell: Cell, fit: Parameters) -> Value:
    """Voltage lost to kinetics: RT/(nFα)·ln((i + i_leak)/i_0) on each side (Eq. 19 to 30, 30 as printed)."""
    kelvin = cell.temperature_k
    hydrogen_bar, oxygen_bar = gas_pressures_bar(current_a_cm2, cell)

    def tafel_v(electrons: int, dissolved: Value, leak: Value, gibbs_j_mol: Value, transfer: Value) -> Value:
        attempts = electrons * FARADAY * BOLTZMANN * kelvin / PLANCK * dissolved
        barrier_j_mol = GAS * kelvin * np.log((current_a_cm2 + leak) / attempts) + gibbs_j_mol
        return barrier_j_mol / (electrons * FARADAY * transfer)

    hydrogen = hydrogen_bar / (5.08e6 * np.exp(-498 / kelvin))
    oxygen = oxygen_bar / (1.09e6 * np.exp(77 / kelvin))
    return (
        tafel_v(ANODE_ELECTRONS, hydrogen, fit.anode_leak_a_cm2, fit.anode_gibbs_j_mol, fit.anode_transfer)
        + tafel_v(
            CATHODE_ELECTRONS, oxygen, fit.cathode_leak_a_cm2, fit.cathode_gibbs_j_mol, fit.cathode_transfer
        )
        + 1.229 * fit.equilibrium_transfer / fit.cathode_transfer
    )


LOSSES = {"activation": activation_loss_v, "ohmic": ohmic_loss_v, "concentration": concentration_loss_v}


def limiting_current_a_cm2(cell: Cell, fit: Parameters) -> Value:
    """Where the model ends: a gas runs out (Eq. 14) or the membrane dries (Eq. 12), whichever is first."""
    anode, cathode = open_layer_limits_a_cm2(cell)
    starved = np.minimum(
        fit.anode_gdl_factor * anode - fit.anode_leak_a_cm2,
        fit.cathode_gdl_factor * cathode - fit.cathode_leak_a_cm2,
    )
    return np.minimum(starved, (fit.membrane_water - 0.634) / 3)


def unchecked_voltage_v(current_a_cm2: Value, cell: Cell, fit: Parameters) -> FloatArray:
    """Eq. 1 for a search whose bounds already keep every current from zero to below the limit."""
    lost_v = sum(loss(current_a_cm2, cell, fit) for loss in LOSSES.values())
    return np.asarray(nernst_v(current_a_cm2, cell) - lost_v)


def cell_voltage_v(
    current_a_cm2: ArrayLike, cell: Cell, parameters: Parameters, extrapolate: bool = False
) -> FloatArray:
    """V = E_Nernst − η_act − η_ohmic − η_conc (Eq. 1). A slightly negative current counts as zero.

    Fitted parameters refuse conditions that their curves do not cover, unless `extrapolate` is set.
    """
    fitted_at = vars(parameters)["fitted_at"]
    if fitted_at and not extrapolate:
        check_covered(fitted_at, cell)
    density = np.asarray(current_a_cm2, dtype=float)
    if not np.all(density >= -SENSOR_OFFSET_A_CM2):
        raise InputError(f"The current must be a number from zero up, not {density.min():.3g} A/cm².")
    with np.errstate(invalid="ignore", divide="ignore"):
        voltage_v = unchecked_voltage_v(np.maximum(density, 0), cell, parameters)
    limit = limiting_current_a_cm2(cell, parameters)
    past = (density >= limit) | ~(voltage_v > 0)
    if past.any():
        asked, limit = (np.broadcast_to(each, past.shape)[past][0] for each in (density, limit))
        raise InputError(
            f"The model has no voltage left at a current of {asked:.3g} A/cm²; its limiting current is "
            f"{limit:.3g} A/cm². Check the current, its unit and area_cm2."
        )
    return voltage_v


def stack_voltage_v(
    current_a: ArrayLike, cell: Cell, parameters: Parameters, extrapolate: bool = False
) -> FloatArray:
    """The stack's steady voltage, by the model of Liu et al. 2025.

    Parameters
    ----------
    current_a : from zero to below the model's limiting current.
    cell : the stack and its conditions.
    parameters : `Fit.parameters`, or the paper's `LIU_2025`.
    extrapolate : give the model's guess at conditions that no fitted curve covers, in place of a refusal.

    Returns
    -------
    The voltage in V at each current.
    """
    return cell.cells * cell_voltage_v(np.divide(current_a, cell.area_cm2), cell, parameters, extrapolate)
