"""A simulated fleet with known truth: shifts, seasons, dropouts, swapped stacks, derating and a knee."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pemlife.core import FloatArray
from pemlife.logs.simulate import coloured_noise, log_uniform

LOSS, CELLS, RATED_A = 0.10, 100, 240.0
FIRST_DAY = pd.Timestamp("2025-01-06")  # a Monday
YEAR_H = 8760
AGES_H = np.arange(0, 60_000, 20.0)
PER_KELVIN = 5e-4  # what the weather is worth, as a share of the voltage


@dataclass(frozen=True)
class SimulatedFleet:
    """Each unit's log up to `today`, and what no log shows.

    `truth` has, for each unit's present stack, its `operating_h`, the operating hours `left_h` and the
    `days_left` to a loss of 10 %, and the unit's `spares`: the ends in the year from today.
    """

    logs: dict[str, pd.DataFrame]
    today: pd.Timestamp
    truth: pd.DataFrame
    b10_h: float


@dataclass(frozen=True)
class _Design:
    life_h: float
    scatter: float
    power: float
    break_in: float

    def stack(self, rng: np.random.Generator, knee: bool = False) -> tuple[FloatArray, float]:
        """A stack's irreversible loss at `AGES_H`, and its life. Its rate wanders, and triples at a knee."""
        life_h = self.life_h * rng.lognormal(0, self.scatter)
        rate = np.diff((AGES_H / life_h) ** (self.power * rng.lognormal(0, 0.05)), prepend=0)
        rate *= np.exp(0.15 * coloured_noise(rng, len(AGES_H), 75))
        if knee:
            rate[rng.uniform(0.3, 0.6) * life_h < AGES_H] *= 3
        loss = (LOSS - self.break_in) * np.cumsum(rate)
        loss -= self.break_in * rng.lognormal(0, 0.25) * np.expm1(-AGES_H / 150)
        return loss, float(np.interp(LOSS, loss, AGES_H))


def simulate_fleet(seed: int, units: int = 20, days: int | None = None) -> SimulatedFleet:
    """Hourly logs of units that entered service one by one, the first `days` ago. A stack lasts 1 to 2 years.

    The first unit's stacks have a knee, past or to come, and the second unit's load has been cut.
    """
    rng = np.random.default_rng([seed, 7])
    design = _Design(
        life_h=log_uniform(rng, 4500, 7500),
        scatter=rng.uniform(0.08, 0.25),
        power=log_uniform(rng, 0.7, 1.4),
        break_in=rng.uniform(0, 0.015),
    )
    now_h = 24 * (days or int(rng.integers(250, 650)))
    logs, truth = {}, {}
    for number in range(units):
        name = f"bus{number + 1:02}"
        logs[name], truth[name] = _unit(rng, design, number, now_h)
    lives_h = [design.stack(rng, knee=draw % units == 0)[1] for draw in range(1000)]
    today = FIRST_DAY + pd.Timedelta(hours=now_h)
    return SimulatedFleet(logs, today, pd.DataFrame(truth).T, float(np.quantile(lives_h, 0.1)))


def _unit(rng: np.random.Generator, design: _Design, number: int, now_h: int) -> tuple[pd.DataFrame, dict]:
    """One unit's log and truth. Its life goes on for years, so that each present stack has an end."""
    hours: np.ndarray = np.arange(24 * int(rng.uniform(0, 0.7) * now_h / 24), now_h + 10 * YEAR_H)
    shift_h, weekdays = rng.integers(10, 20), rng.integers(5, 8)
    at_work = (hours % 24 >= 4) & (hours % 24 < 4 + shift_h) & (hours // 24 % 7 < weekdays)
    hours = hours[at_work & (rng.random(hours[-1] // 24 + 1) > 0.03)[hours // 24]]  # days in the workshop
    logged = int(np.searchsorted(hours, now_h))
    age_h, loss, serial = np.zeros((3, len(hours)))
    first, ends_h = 0, []
    truth: dict[str, float] = {}
    while hours[first] < now_h + YEAR_H or not truth:
        curve, life_h = design.stack(rng, knee=number == 0 and first < logged)
        age_h[first:] = np.arange(len(hours) - first)
        loss[first:] = np.interp(age_h[first:], AGES_H, curve)
        serial[first:] += 1
        end_h = hours[first + int(life_h)]
        swap = int(np.searchsorted(hours, 24 * (end_h // 24 + rng.integers(1, 8))))  # within a week
        if swap >= logged:
            ends_h.append(end_h)
            age = logged - first
            truth = truth or {"operating_h": age, "left_h": life_h - age, "days_left": (end_h - now_h) / 24}
        first = swap
    truth["spares"] = int(np.sum(np.array(ends_h) < now_h + YEAR_H))

    hours, age_h, loss, serial = (each[:logged] for each in (hours, age_h, loss, serial))
    load = rng.choice([0.4, 0.7, 1.0], logged, p=[0.25, 0.3, 0.45])
    if number == 1:
        load[int(0.8 * logged) :] = load[int(0.8 * logged) :].clip(max=0.7)
    weather = -10 * np.cos(2 * np.pi * hours / YEAR_H) - 4 * np.cos(2 * np.pi * (hours - 3) / 24)
    weather += 3 * coloured_noise(rng, logged, 50)
    reversible = rng.uniform(0.003, 0.008) * -np.expm1(-(hours % 24 - 4) / 6)
    noise = 8e-4 * coloured_noise(rng, logged, 30) + 5e-4 * rng.normal(size=logged)
    new_v = (0.85 - 0.2 * load) * (1 + PER_KELVIN * weather + noise)
    log = pd.DataFrame(
        {
            "Time": FIRST_DAY + pd.to_timedelta(hours + 0.5, unit="h"),
            "Current (A)": RATED_A * load * rng.normal(1, 0.002, logged),
            "Voltage (V)": CELLS * (new_v - 0.65 * (loss + reversible) * (0.4 + 0.6 * load)),
            "Ambient temperature (°C)": 10 + weather,
            "Operating hours (h)": age_h + 0.5,
            "Serial": [f"FC-{number + 1:02}{each:02.0f}" for each in serial],
        }
    )
    for dropout_h in rng.uniform(hours[0] + 168, now_h, rng.poisson(2)):  # the logger is off, the stack runs
        log = log.drop(
            np.flatnonzero((hours > dropout_h) & (hours < dropout_h + rng.uniform(24, 240))), errors="ignore"
        )
    return log.reset_index(drop=True), truth
