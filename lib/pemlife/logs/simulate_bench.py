"""Simulated logs with known truth.

One stack runs on an awkward bench, with shifts, cycles, changing conditions and faults. Another is the
CV-TriESN paper's, in a micro-CHP unit or in a vehicle.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.special import expit

from pemlife.core import FloatArray, InputError
from pemlife.logs.simulate import Life, simulate_life, smoothed

CYCLE = np.array([0.0, 0.05, 0.15, 0.3, 0.45, 0.6, 0.85, 1.0])  # of the rated current
BRISK = np.array([3, 15, 12, 15, 15, 15, 12, 13]) / 100  # the share of the time at each
GENTLE = np.array([3, 40, 25, 20, 8, 3, 0.5, 0.5]) / 100
WARM_C, COLD_C, WARM_UP_H, PRESSURE_KPA = 70.0, 25.0, 0.3, 150.0
V_PER_K, V_PER_K2, V_PER_LOG_PRESSURE = 1.2e-3, -8e-6, 0.04  # of a cell
BUILD_UP_H = 30.0  # of the reversible loss
OPEN_CIRCUIT_V = 0.98

CELLS, AREA_CM2 = 8, 220.0  # of the paper's stack
# Length in hours, irreversible loss at the end, and how its rate changes.
EXPERIMENTS = {1: (382, 0.035, "knee"), 2: (500, 0.05, "accelerating"), 3: (400, 0.04, "slowing")}


@dataclass(frozen=True)
class Record:
    """A simulated log and beginning-of-life curve, with the true hourly RPLR and the times of the stops."""

    log: pd.DataFrame
    curve: pd.DataFrame
    truth: pd.DataFrame
    stops_h: tuple[float, ...]


@dataclass(frozen=True)
class Bench:
    """What is tested and how. Times are operating hours, and losses are shares of the rated voltage."""

    hours: float = 800.0
    step_h: float = 0.25
    cells: int = 10
    rated_a: float = 70.0
    loss_per_kh: float = 0.03
    reversible: float = 0.0  # builds up in each run, and is given back at each stop
    run_h: float = np.inf
    stop_h: float = 0.0  # with none, the stops leave no trace on the clock
    logs_when_off: bool = False
    cold_starts: bool = False
    duty: Literal["current", "cycle", "voltage", "power"] = "current"
    change_h: float = np.inf  # from when the next four apply
    gentler: bool = False
    load_change: float = 0.0
    warmer_k: float = 0.0
    more_kpa: float = 0.0
    daily_swing_k: float = 0.0
    outlet_k_per_percent: float = 0.2  # how much a loss warms the coolant's outlet
    logs_cells: bool = False
    failing_cell: int | None = None  # it falls by another 60 µV/h over the second half
    noise_v: float = 5e-4  # of a cell


def _new_cell_v(load: FloatArray) -> FloatArray:
    return OPEN_CIRCUIT_V - 0.035 * np.log1p(load / 0.005) - 0.11 * load - 0.02 * load**4


def _load(bench: Bench, age_h: FloatArray, loss_v: FloatArray, rng: np.random.Generator) -> FloatArray:
    """The current as a share of the rated one."""
    changed = age_h >= bench.change_h
    if bench.duty == "cycle":
        brisk, gentle = (rng.choice(CYCLE, len(age_h), p=shares) for shares in (BRISK, GENTLE))
        return np.where(changed & bench.gentler, gentle, brisk)
    if bench.duty == "current":
        return 1 + bench.load_change * changed
    loads = np.linspace(0.3, 1.4, 200)
    if bench.duty == "voltage":
        return np.interp(-_new_cell_v(np.ones(1)) - loss_v, -_new_cell_v(loads), loads)
    load = np.ones(len(age_h))
    for _ in range(10):
        load = _new_cell_v(np.ones(1)) / (_new_cell_v(load) - loss_v)
    return load


def simulate_bench(bench: Bench, seed: int = 0) -> Record:
    """The log, the new stack's curve, and the true hourly `rplr` at the rated current with its `operating_h`.

    Under a cycle, half of the irreversible loss grows in proportion to the current.
    """
    rng = np.random.default_rng([seed, 5])
    age_h = np.arange(round(bench.hours / bench.step_h), dtype=np.float64) * bench.step_h
    run, in_run_h = np.divmod(age_h + 1e-9, bench.run_h)
    time_h, rows = age_h + run * bench.stop_h, len(age_h)
    rated_v = _new_cell_v(np.ones(1))
    irreversible_v = rated_v * bench.loss_per_kh * age_h / 1000
    reversible_v = rated_v * bench.reversible * -np.expm1(-in_run_h / min(BUILD_UP_H, bench.run_h / 3))
    load = _load(bench, age_h, irreversible_v + reversible_v, rng)
    loss_v = reversible_v + irreversible_v * ((1 + load) / 2 if bench.duty == "cycle" else 1)

    changed = age_h >= bench.change_h
    warmer_k = bench.warmer_k * changed + bench.daily_swing_k * np.sin(2 * np.pi * time_h / 24)
    if bench.cold_starts:
        warmer_k += (COLD_C - WARM_C) * np.exp(-in_run_h / WARM_UP_H)
    pressure_kpa = PRESSURE_KPA + bench.more_kpa * changed
    conditions_v = V_PER_K * warmer_k + V_PER_K2 * warmer_k**2
    conditions_v += V_PER_LOG_PRESSURE * np.log(pressure_kpa / PRESSURE_KPA)

    cell_v = _new_cell_v(load) - loss_v + conditions_v
    own_v = np.zeros((rows, bench.cells))
    own_v[:, 0] = -0.02 * load  # an end cell is low, and steady
    if bench.failing_cell:
        own_v[:, bench.failing_cell - 1] -= 60e-6 * (age_h - bench.hours / 2).clip(min=0)
    cells_v = cell_v[:, None] + own_v - own_v.mean(axis=1, keepdims=True)
    heat_k = load * (8 + bench.outlet_k_per_percent * 100 * loss_v / rated_v)
    log = pd.DataFrame(
        {
            "time_h": time_h,
            "current_a": bench.rated_a * (load + rng.normal(0, 3e-4, rows)),
            "voltage_v": bench.cells * (cell_v + rng.normal(0, bench.noise_v, rows)),
            "coolant_inlet_c": WARM_C + warmer_k + rng.normal(0, 0.1, rows),
            "coolant_outlet_c": WARM_C + warmer_k + heat_k + rng.normal(0, 0.1, rows),
            "air_inlet_kpa": pressure_kpa + rng.normal(0, 0.4, rows),
        }
    )
    if bench.logs_cells:
        names = [f"cell_{number}_v" for number in range(1, bench.cells + 1)]
        log = log.join(pd.DataFrame(cells_v + rng.normal(0, bench.noise_v, cells_v.shape), columns=names))
    if bench.logs_when_off:
        log = _with_rows_while_off(log, bench, rng)

    truth = pd.DataFrame({"rplr": -(irreversible_v + reversible_v) / rated_v, "operating_h": age_h})
    truth = truth.groupby(np.floor(time_h + 1e-8) + 0.5).mean().rename_axis("time_h").reset_index()
    sweep = np.r_[0.01, 0.02, np.linspace(0.05, 1.4, 28)]
    curve = pd.DataFrame({"current_a": bench.rated_a * sweep, "voltage_v": bench.cells * _new_cell_v(sweep)})
    return Record(log, curve, truth, tuple(time_h[np.flatnonzero(np.diff(run)) + 1].tolist()))


def _with_rows_while_off(log: pd.DataFrame, bench: Bench, rng: np.random.Generator) -> pd.DataFrame:
    """Fill the stops with rows of no current, a voltage that dies away, and sensors at room conditions."""
    time_h = log["time_h"].to_numpy()
    every_h = np.arange(0, time_h[-1] - bench.step_h / 2, bench.step_h)
    last = np.searchsorted(time_h, every_h + 1e-6) - 1
    since_h = every_h - time_h[last]
    off = (since_h > bench.step_h / 2) & (time_h[last + 1] - every_h > bench.step_h / 2)
    cell_v = OPEN_CIRCUIT_V * np.exp(-since_h[off] / 0.3)
    rests = {name: cell_v if name.endswith("_v") else COLD_C for name in log}
    rests |= {
        "time_h": every_h[off],
        "current_a": bench.rated_a * rng.normal(0, 3e-4, off.sum()),
        "voltage_v": bench.cells * (cell_v + rng.normal(0, bench.noise_v, off.sum())),
        "air_inlet_kpa": 101.0,
    }
    return pd.concat([log, pd.DataFrame(rests)]).sort_values("time_h", ignore_index=True)


def _open_circuit(rows: pd.DataFrame) -> dict[str, FloatArray]:
    noise = np.random.default_rng(0).normal(0, 5e-4, len(rows))
    return {"voltage_v": rows["voltage_v"].quantile(0.1) * (1.45 + noise)}


# What each fault writes over the rows that it strikes.
FAULTS: dict[str, Callable[[pd.DataFrame], dict]] = {
    "frozen voltage": lambda rows: {"voltage_v": rows["voltage_v"].iloc[0]},
    "frozen logger": lambda rows: dict(rows.drop(columns="time_h").iloc[0]),
    "open circuit": _open_circuit,
    "no voltage": lambda rows: {"voltage_v": 0.0},
    "9999 mV": lambda rows: {"voltage_v": 9.999},
    "65535 mV": lambda rows: {"voltage_v": 65.535},
    "-999 in both": lambda rows: {"voltage_v": -999.0, "current_a": -999.0},
    "-999 A": lambda rows: {"current_a": -999.0},
    "-999 °C": lambda rows: dict.fromkeys(rows.filter(regex="_c$"), -999.0),
    "0 °C": lambda rows: dict.fromkeys(rows.filter(regex="_c$"), 0.0),
}


def with_fault(log: pd.DataFrame, fault: str, from_h: float, until_h: float) -> pd.DataFrame:
    """A copy of any `read_log` frame with one of the `FAULTS` between two times."""
    struck = log["time_h"].between(from_h, until_h, inclusive="left")
    faulty = log.copy()
    if struck.any():
        for name, values in FAULTS[fault](log[struck]).items():
            faulty.loc[struck, name] = values
    return faulty


def _papers_cell_v(density_a_cm2: FloatArray) -> FloatArray:
    return 0.97 - 0.038 * np.log1p(density_a_cm2 / 0.004) - 0.2 * density_a_cm2 - 0.03 * density_a_cm2**4


def operate(
    life: Life, time_h: FloatArray, density_a_cm2: FloatArray, rng: np.random.Generator, by_load: float = 0.2
) -> Record:
    """What a bench records of a stack that lives `life` under this load, faults of its sensors included.

    The share `by_load` of the loss at 0.4 A/cm² grows in proportion to the current. One cell ages faster
    than the rest. The curve reads 2 % high, as a quick sweep does.
    """
    rows = len(time_h)
    rplr = life.rplr[time_h.astype(int)] * (1 - by_load + by_load * density_a_cm2 / 0.4)
    pace = np.where(np.arange(CELLS) == rng.integers(CELLS), 1.6, rng.uniform(0.9, 1.1, CELLS))
    cells_v = _papers_cell_v(density_a_cm2)[:, None] * (1 + np.outer(rplr, pace / pace.mean()))
    spikes = 1 + (rng.random(rows) < 0.002) * rng.choice([-1, 1], rows) * rng.uniform(0.15, 0.6, rows)
    log = pd.DataFrame(
        {
            "time_h": time_h,
            "current_a": density_a_cm2 * AREA_CM2 + rng.normal(0, 0.05, rows),
            "voltage_v": cells_v.sum(axis=1) * spikes + rng.normal(0, 0.004, rows),
            **{f"cell_{n + 1}_v": cells_v[:, n] + rng.normal(0, 0.001, rows) for n in range(CELLS)},
            "temp_coolant_outlet_c": 79 + 3 * density_a_cm2 + rng.normal(0, 0.2, rows),
            "pressure_cathode_inlet_kpa": 150 + rng.normal(0, 0.5, rows),
        }
    )
    logged = np.ones(rows, bool)
    for start_h in rng.uniform(0.1, 0.95, 3) * time_h[-1]:
        logged &= (time_h < start_h) | (time_h > start_h + rng.uniform(1, 5))
    loaded = logged & (density_a_cm2 > 0)
    truth = pd.Series(rplr[loaded]).groupby(np.floor(time_h[loaded]) + 0.5).mean()
    sweep_a_cm2 = np.r_[0, 0.01, 0.02, 0.035, np.linspace(0.05, 1, 20)]
    sweep_v = 1.02 * CELLS * _papers_cell_v(sweep_a_cm2) + rng.normal(0, 0.001, len(sweep_a_cm2))
    return Record(
        log[logged].reset_index(drop=True),
        pd.DataFrame({"current_a": sweep_a_cm2 * AREA_CM2, "voltage_v": sweep_v}),
        truth.rename_axis("time_h").reset_index(name="rplr"),
        life.stops_h,
    )


def _demand_a_cm2(experiment: int, time_h: FloatArray) -> FloatArray:
    """The paper's four stages for experiment 1. It prints no load for the others, so those are ours."""
    hour = time_h % 24
    if experiment == 2:  # a house: morning and evening peaks
        return np.array([0.36, 0.45, 0.3, 0.5, 0.23])[np.searchsorted([6, 9, 17, 22], hour, side="right")]
    if experiment == 3:  # following a heat demand that swings by day and by week
        return 0.34 + 0.1 * np.sin(2 * np.pi * hour / 24) + 0.06 * np.sin(2 * np.pi * time_h / 168)
    by_day, with_stops = np.where(hour < 12, 0.45, 0.23), np.where(time_h % 12 < 9.5, 0.23, 0)
    stages: list[Any] = [0.36, 0.45, by_day, 0.23, with_stops, 0.23]
    return np.choose(np.searchsorted([25, 125, 225, 250, 375], time_h, side="right"), stages)


def simulate_chp(experiment: int, seed: int = 0) -> Record:
    """Experiment 1, 2 or 3 (382, 500 and 400 h) of an 8-cell, 220 cm² stack, logged once a minute."""
    if experiment not in EXPERIMENTS:
        raise InputError(f"The experiment must be 1, 2 or 3, not {experiment!r}.")
    length_h, loss, shape = EXPERIMENTS[experiment]
    life = simulate_life(3 * seed + experiment, length_h, loss, shape, span=1)
    time_h = np.arange(length_h * 60) / 60
    density_a_cm2 = _demand_a_cm2(experiment, time_h)
    for stop_h in life.stops_h[1:]:
        density_a_cm2[(time_h >= stop_h - 0.5) & (time_h < stop_h)] = 0
    return operate(life, time_h, density_a_cm2, np.random.default_rng([seed, experiment]))


def simulate_drive(hours: int = 200, seed: int = 0, step_s: float = 5.0) -> Record:
    """The 8-cell stack under a demand that wanders from 0.03 to 0.9 A/cm² within minutes.

    Roads change over hours, so no two hours have the same mix of loads, and the vehicle often stands.
    """
    rng = np.random.default_rng([seed, 4])
    time_h = np.arange(round(hours * 3600 / step_s)) * step_s / 3600

    def wander(memory_s: float) -> np.ndarray:
        return smoothed(rng.normal(size=len(time_h)), np.exp(-step_s / memory_s))

    density_a_cm2 = 0.03 + 0.87 * expit(1.3 * wander(40) + 0.3 * wander(7200) - 0.5)
    density_a_cm2[wander(120) > 1.3] = 0
    return operate(simulate_life(seed, hours, 0.04, span=1), time_h, density_a_cm2, rng)
