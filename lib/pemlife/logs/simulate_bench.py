"""A simulated stack on an awkward bench, with known truth: shifts, cycles, changing conditions and faults."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from pemlife.core import FloatArray
from pemlife.logs.simulate_chp import Record

CYCLE = np.array([0.0, 0.05, 0.15, 0.3, 0.45, 0.6, 0.85, 1.0])  # of the rated current
BRISK = np.array([3, 15, 12, 15, 15, 15, 12, 13]) / 100  # the share of the time at each
GENTLE = np.array([3, 40, 25, 20, 8, 3, 0.5, 0.5]) / 100
WARM_C, COLD_C, WARM_UP_H, PRESSURE_KPA = 70.0, 25.0, 0.3, 150.0
V_PER_K, V_PER_K2, V_PER_LOG_PRESSURE = 1.2e-3, -8e-6, 0.04  # of a cell
BUILD_UP_H = 30.0  # of the reversible loss
OPEN_CIRCUIT_V = 0.98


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
