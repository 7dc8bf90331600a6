"""Simulated polarization sweeps of an ageing stack, with known losses.

The voltage is a Tafel line, a resistance and an exponential tail (the form of Kim et al. 1995), not the
model that pemlife fits. Each loss ages along a path of its own, and each sweep catches the stack on a
slightly better or worse day. A spectrum at the highest current goes with each sweep: the resistance, an arc
for each of the other two losses, as wide as that loss is steep, and the inductance of the cables.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pemlife.core import FloatArray
from pemlife.logs.simulate import simulate_life

CELLS, AREA_CM2, TEMPERATURE_C = 5, 100.0, 65.0
FREQUENCIES_HZ = np.geomspace(1e4, 0.05, 54)
FAST_ARC_HZ, SLOW_ARC_HZ, CABLES_HENRY = 100, 2, 8e-8


@dataclass(frozen=True)
class Sweeps:
    """`curves` maps age in hours to rows of `current_a` and `voltage_v`, and `spectra` to the stack's Z.

    `truth` has the mV per cell that each loss has gained since the first sweep, at the highest current.
    """

    curves: dict[float, pd.DataFrame]
    truth: pd.DataFrame
    spectra: dict[float, pd.DataFrame]


def simulate_sweeps(
    ages_h: Sequence[float] = (0, 50, 200, 350, 500, 650, 800, 1000),
    seed: int = 0,
    highest_a_cm2: float = 1.2,
    rows: int = 3000,
) -> Sweeps:
    """Each sweep holds the highest current, ramps down to zero and rests there. The seed picks the stack."""
    rng = np.random.default_rng(seed)
    tafel_v, ohmic_v, tail_v, bend = rng.uniform([0.024, 0.08, 0.02, 3], [0.036, 0.18, 0.10, 7])
    # Catalyst area is lost fastest at first; resistance and transport may take any path.
    lives = [
        simulate_life(int(rng.integers(2**32)), 1000, 1, shape, 1.001) for shape in ("slowing", None, None)
    ]
    share = np.divide(ages_h, max(max(ages_h), 1))
    gained_v = np.column_stack([-np.interp(1000 * share, life.time_h, life.irreversible) for life in lives])
    gained_v *= rng.uniform([0.005, 0, 0], [0.03, 0.02, 0.03])
    gained_v += rng.uniform(0.2, 1.5) * rng.normal(0, [0.0007, 0.001, 0.001], gained_v.shape)
    load = np.clip(np.linspace(1.1, -0.2, rows), 0, 1)
    rest = np.cumsum(load == 0) / rows
    shapes = np.array([np.ones(rows), load, np.expm1(bend * load) / np.expm1(bend)])
    kinetic_v = 0.83 - tafel_v * np.log((load * highest_a_cm2 + 0.002) / 0.1) - 0.02 * np.expm1(-30 * rest)
    curves = {}
    for age_h, gain_v in zip(ages_h, gained_v, strict=True):
        cell_v = kinetic_v - np.add([0, ohmic_v, tail_v], gain_v) @ shapes + rng.normal(0, 0.001, rows)
        current_a = load * highest_a_cm2 * AREA_CM2 + rng.normal(0, 0.02, rows)
        curves[float(age_h)] = pd.DataFrame({"current_a": current_a, "voltage_v": CELLS * cell_v})
    spectra = {}
    for age_h, (_, ohmic_gain_v, tail_gain_v) in zip(ages_h, gained_v, strict=True):
        tail_slope_v = max(tail_v + tail_gain_v, 0) * bend / -np.expm1(-bend)
        slopes_v = np.array([ohmic_v + ohmic_gain_v, tafel_v, tail_slope_v])
        spectra[float(age_h)] = _spectrum(CELLS * slopes_v / (highest_a_cm2 * AREA_CM2), rng)
    truth_mv = 1000 * (gained_v - gained_v[0])
    truth = pd.DataFrame(truth_mv, list(curves), ["activation_mv", "ohmic_mv", "transport_mv"])
    return Sweeps(curves, truth, spectra)


def _spectrum(resistances_ohm: FloatArray, rng: np.random.Generator) -> pd.DataFrame:
    ohmic, fast, slow = resistances_ohm
    turning = 1j * FREQUENCIES_HZ
    arcs = fast / (1 + turning / FAST_ARC_HZ) + slow / (1 + turning / SLOW_ARC_HZ)
    z_ohm = ohmic + arcs + 2 * np.pi * turning * CABLES_HENRY
    noise_ohm = rng.normal(0, 0.002, (2, len(z_ohm))) * np.abs(z_ohm)
    real, imaginary = np.array([z_ohm.real, z_ohm.imag]) + noise_ohm
    return pd.DataFrame({"Frequency (Hz)": FREQUENCIES_HZ, "Re Z (Ohm)": real, "Im Z (Ohm)": imaginary})
