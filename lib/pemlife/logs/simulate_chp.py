"""Simulated micro-CHP records: the stack, lengths and four load stages of the CV-TriESN paper."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pemlife.core import FloatArray, InputError
from pemlife.logs.simulate import Life, simulate_life

CELLS, AREA_CM2 = 8, 220.0
# Length in hours, irreversible loss at the end, and how its rate changes.
EXPERIMENTS = {1: (382, 0.035, "knee"), 2: (500, 0.05, "accelerating"), 3: (400, 0.04, "slowing")}


@dataclass(frozen=True)
class Record:
    """A simulated log and beginning-of-life curve, with the true hourly RPLR and the times of the stops."""

    log: pd.DataFrame
    curve: pd.DataFrame
    truth: pd.DataFrame
    stops_h: tuple[float, ...]


def _new_cell_v(density_a_cm2: FloatArray) -> FloatArray:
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
    cells_v = _new_cell_v(density_a_cm2)[:, None] * (1 + np.outer(rplr, pace / pace.mean()))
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
    sweep_v = 1.02 * CELLS * _new_cell_v(sweep_a_cm2) + rng.normal(0, 0.001, len(sweep_a_cm2))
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
    stages: list[Any] = [
        0.36,
        0.45,
        np.where(hour < 12, 0.45, 0.23),
        0.23,
        np.where(time_h % 12 < 9.5, 0.23, 0),
        0.23,
    ]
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
