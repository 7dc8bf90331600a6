"""A simulated 1,008 h FC-DLC test of one 25 cm² cell, shaped like the Tongji test (Zuo et al. 2021).

The steady voltage is an empirical curve, not the model that pemlife fits. Water and oxide coverage lag
behind the load, which gives undershoot. A rest every 100 h gives back reversible loss and, as in the
real files, leaves no gap in the clock.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from pemlife.core import FloatArray, InputError
from pemlife.logs.simulate import smoothed

# (seconds, % of 35.6 A), from JRC report EUR 27632 EN; the last step lasts 20 s, as in the measured data.
URBAN = [(13, 12.5), (33, 5), (35, 26.7), (47, 5), (20, 41.7), (25, 29.2)]
HIGHWAY = [(68, 5), (58, 58.3), (82, 41.7), (85, 58.3), (50, 83.3), (44, 100), (20, 0)]
PAUSE = (22, 5)
STEPS = [(15, 0), *URBAN, PAUSE, *URBAN, PAUSE, *URBAN, PAUSE, *URBAN, *HIGHWAY]
CYCLE_A = np.concatenate([np.full(seconds, 0.356 * percent) for seconds, percent in STEPS])
CYCLES, CYCLES_BETWEEN_RESTS = 3076, 304
CYCLE_H = len(CYCLE_A) / 3600
RESTS_H = CYCLE_H * np.arange(0, CYCLES, CYCLES_BETWEEN_RESTS)


class Sensor(NamedTuple):
    at_no_load: float
    per_a: float
    lag_s: float
    noise: float
    drift: float


SENSORS = {
    "pressure_anode_inlet_kpa": Sensor(211.2, 0.01, 1, 0.13, 0.4),
    "pressure_anode_outlet_kpa": Sensor(212.0, -0.01, 5, 0.11, 0.5),
    "pressure_cathode_inlet_kpa": Sensor(210.2, 0.10, 2, 0.16, 0.9),
    "pressure_cathode_outlet_kpa": Sensor(210.8, -0.17, 25, 0.2, 2.5),
    "temp_anode_endplate_c": Sensor(83.4, 0.025, 10, 0.04, 0.4),
    "temp_anode_dewpoint_water_c": Sensor(53.8, 0, 1, 0.03, 0.3),
    "temp_anode_inlet_c": Sensor(68.3, 0.055, 10, 0.03, 0.9),
    "temp_anode_outlet_c": Sensor(36.0, 0.22, 400, 0.03, 1.5),
    "temp_cathode_dewpoint_water_c": Sensor(63.5, 0, 1, 0.03, 0.3),
    "temp_cathode_inlet_c": Sensor(68.8, 0.045, 5, 0.03, 0.3),
    "temp_cathode_outlet_c": Sensor(54.0, 0.42, 250, 0.04, 1.5),
}
NLPM_PER_A = {"total_anode_stack_flow_nlpm": 0.01399, "total_cathode_stack_flow_nlpm": 0.05827}
COLUMNS = ["time_h", "current_a", "voltage_v", "power_w", *SENSORS, *NLPM_PER_A]


@dataclass(frozen=True)
class DurabilityTest:
    """The 1 Hz log, the polarization checks (`time_h`, `after_rest`, `current_a`, `voltage_v`) and the truth.

    `noise_v` is the part of each voltage that is drawn afresh at that sample. Nothing can predict it, so
    its root mean square is the noise floor.
    """

    log: pd.DataFrame
    curves: pd.DataFrame
    noise_v: FloatArray

    @property
    def first_curve(self) -> pd.DataFrame:
        return self.curves.loc[self.curves.time_h == 0, ["current_a", "voltage_v"]]


def steady_voltage_v(
    current_a: FloatArray, time_h: FloatArray | float, run_h: FloatArray | float
) -> FloatArray:
    """The settled voltage at an age of `time_h`, `run_h` hours after the last rest."""
    new_v = (
        0.955 - 0.025 * np.arcsinh(current_a / 0.1) - 0.0045 * current_a - 0.002 * np.expm1(current_a / 15)
    )
    age, loaded = time_h / 1000, -np.expm1(-current_a / 1.5)
    irreversible_v = age**0.7 * (0.012 + 0.017 * loaded + 0.00145 * current_a)
    reversible_v = (0.4 + 0.6 * age) * np.tanh(np.sqrt(run_h / 40)) * (0.01 + 0.038 * np.tanh(current_a / 12))
    return new_v - irreversible_v - reversible_v


def _lagged(cycle: FloatArray, lag_s: float) -> FloatArray:
    """A first-order lag of a signal that repeats every cycle, once it has settled."""
    keep = np.exp(-1 / lag_s)
    return lfilter([0, 1 - keep], [1, -keep], np.tile(cycle, 4))[-len(cycle) :]


def _checks(rng: np.random.Generator) -> pd.DataFrame:
    current_a = np.r_[0, 0.5, 1, 2, np.arange(2.5, 46, 2.5)]
    checks = [(0.0, True)] + [(time_h, rested) for time_h in RESTS_H[1:] for rested in (False, True)]
    curves = pd.DataFrame(
        [(time_h, load_a, rested) for time_h, rested in checks for load_a in current_a],
        columns=["time_h", "current_a", "after_rest"],
    )
    run_h = np.where(curves.after_rest, 0, CYCLES_BETWEEN_RESTS * CYCLE_H)
    noise_v = rng.normal(0, 5e-4, len(curves))
    return curves.assign(voltage_v=steady_voltage_v(curves.current_a, curves.time_h, run_h) + noise_v)


def simulate_fcdlc(cycles: Iterable[int] = range(CYCLES), seed: int = 0) -> DurabilityTest:
    """The given cycles, counted from 0. A cycle's rows are the same whichever others are asked for."""
    chosen, seconds = sorted(set(cycles)), len(CYCLE_A)
    if not chosen or chosen[0] < 0 or chosen[-1] >= CYCLES:
        raise InputError(f"Choose at least one cycle, with numbers from 0 to {CYCLES - 1}.")
    rng = np.random.default_rng(seed)
    # Slow drift of the voltage and of each sensor: unit variance, known every 10 minutes, forgets in 3 h.
    knots_h = np.arange(0, CYCLES * CYCLE_H + 1, 1 / 6)
    drifts = [smoothed(white, 0.95) for white in rng.normal(size=(1 + len(SENSORS), len(knots_h)))]
    oxide = np.arcsinh(CYCLE_A / 2)
    undershoot_v = (
        7e-5 * CYCLE_A * (CYCLE_A - _lagged(CYCLE_A, 2.5))  # the membrane is too dry for the new load
        + 0.003 * (2 * oxide - _lagged(oxide, 1.5) - _lagged(oxide, 15))
        + 2e-4 * (CYCLE_A - _lagged(CYCLE_A, 200))
    )
    sensors = np.array(
        [each.at_no_load + each.per_a * _lagged(CYCLE_A, each.lag_s) for each in SENSORS.values()]
    )
    sensor_noise = np.array([[each.noise] for each in SENSORS.values()])
    sensor_drift = np.array([[each.drift] for each in SENSORS.values()])
    supply_a = np.maximum(0.8 * CYCLE_A + 0.2 * np.roll(CYCLE_A, 1), 6)
    flows = np.outer(list(NLPM_PER_A.values()), supply_a)
    rise_a = np.diff(CYCLE_A, prepend=0)
    spread_v = np.hypot(4e-4, np.where(rise_a > 0, 1.5e-4, 4e-5) * rise_a)  # no two load steps are alike

    table, noise_v = np.empty((len(COLUMNS), len(chosen), seconds)), np.empty((len(chosen), seconds))
    for row, cycle in enumerate(chosen):
        draw = np.random.default_rng([seed, cycle + 1])
        time_h = (cycle * seconds + np.arange(1, seconds + 1)) / 3600
        voltage_drift, *drift = (np.interp(time_h, knots_h, each) for each in drifts)
        droplets_v = draw.exponential(0.006, seconds) * (draw.random(seconds) < 0.002)
        noise_v[row] = draw.normal(0, spread_v) - droplets_v
        voltage_v = (
            steady_voltage_v(CYCLE_A, time_h, time_h - RESTS_H[cycle // CYCLES_BETWEEN_RESTS])
            - (1 + time_h / 3000) * undershoot_v
            + voltage_drift * (0.001 + 5e-5 * CYCLE_A)
            + noise_v[row]
        )
        current_a = CYCLE_A + draw.normal(0, 0.002, seconds) * (CYCLE_A > 0)
        readings = sensors + sensor_drift * np.array(drift) + sensor_noise * draw.normal(size=sensors.shape)
        table[:, row] = np.vstack([time_h, current_a, voltage_v, current_a * voltage_v, readings, flows])
    log = pd.DataFrame(table.reshape(len(COLUMNS), -1).T, columns=COLUMNS, copy=False)
    return DurabilityTest(log, _checks(rng), noise_v.ravel())
