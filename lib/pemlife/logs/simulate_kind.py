"""Simulated stacks of one kind, and a simulated stack whose duty changes, each with known truth."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pemlife.core import FloatArray
from pemlife.logs.simulate import Life, coloured_noise, log_uniform

LOSS = 0.10
DUTY_TERMS = ("starts", "load_changes", "idle_h", "high_load_h")


def _measured(
    rng: np.random.Generator,
    irreversible: FloatArray,
    stops_h: FloatArray,
    gain: float,
    build_h: float,
    shape: str,
) -> Life:
    """Add a reversible loss that each stop gives back, and noise."""
    time_h = np.arange(0.5, len(irreversible), dtype=np.float64)
    run = np.searchsorted(stops_h, time_h) - 1
    ceilings = gain * rng.lognormal(0, 0.1, len(stops_h))
    reversible = ceilings[run] * np.expm1(-(time_h - stops_h[run]) / build_h)
    noise = log_uniform(rng, 4e-4, 1.2e-3) * coloured_noise(rng, len(time_h), log_uniform(rng, 5, 50))
    rplr = irreversible + reversible + noise + 4e-4 * rng.normal(size=len(time_h))
    return Life(time_h, rplr - rplr[0], irreversible, reversible, tuple(stops_h.tolist()), shape)


def simulate_kind(seed: int, count: int = 5) -> list[Life]:
    """Stacks that share a course of ageing and a break-in, and differ in the size of both and in the bend.

    Each is recorded until its irreversible loss is 13 %.
    """
    rng = np.random.default_rng([seed, 2])
    life_h, scatter = log_uniform(rng, 1200, 4000), rng.uniform(0.04, 0.2)
    power, break_in, break_in_h = (
        log_uniform(rng, 0.7, 1.6),
        rng.uniform(-0.008, 0.015),
        log_uniform(rng, 30, 200),
    )
    run_h, gain, build_h = log_uniform(rng, 50, 250), log_uniform(rng, 0.004, 0.014), log_uniform(rng, 15, 80)
    time_h, lives = np.arange(8 * life_h) + 0.5, []
    for _ in range(count):
        loss = LOSS * (time_h / (life_h * rng.lognormal(0, scatter))) ** (power * rng.lognormal(0, 0.04))
        loss -= break_in * rng.lognormal(0, 0.25) * np.expm1(-time_h / break_in_h)
        loss = loss[loss < 1.3 * LOSS]
        stops_h = np.arange(0, len(loss), round(run_h), dtype=float)
        lives.append(
            _measured(rng, -loss, stops_h, gain * rng.lognormal(0, 0.1), build_h, f"age^{power:.1f}")
        )
    return lives


@dataclass(frozen=True)
class ChangingDuty:
    """A life, and for each of its hours the load changes, idle hours and hours at high load."""

    life: Life
    duty: pd.DataFrame
    origin_h: float


def simulate_changing_duty(seed: int, term: str, planned: str, both_seen: bool = True) -> ChangingDuty:
    """A stack that runs gently and harshly in one of `DUTY_TERMS`, and from the origin on as `planned`.

    `planned` is "gentle" or "harsh". The harsh duty ages it 1.5 to 3 times as fast. With `both_seen` the
    history has both, in either order; without, it has only the one that is not planned.
    """
    rng = np.random.default_rng([seed, 3])
    origin_h = round(rng.uniform(900, 1500))
    hours = np.arange(12 * origin_h)
    harsh = (hours > rng.uniform(0.35, 0.65) * origin_h) == bool(rng.integers(2))
    if not both_seen:
        harsh[:] = planned == "gentle"
    harsh[origin_h:] = planned == "harsh"

    gentle_rates = {
        "starts": 1 / log_uniform(rng, 100, 200),
        "load_changes": 2.0,
        "idle_h": 0.05,
        "high_load_h": 0.1,
    }
    harsh_rates = {
        "starts": 1 / log_uniform(rng, 8, 24),
        "load_changes": 30.0,
        "idle_h": 0.5,
        "high_load_h": 0.7,
    }
    rates = {
        name: np.where(harsh & (name == term), harsh_rates[name], gentle_rates[name]) for name in DUTY_TERMS
    }
    stops_h = hours[np.diff(np.cumsum(rates.pop("starts")) // 1, prepend=-1) > 0].astype(float)

    gentle_per_h = log_uniform(rng, 0.015, 0.025) / origin_h
    loss = np.cumsum(gentle_per_h * np.where(harsh, rng.uniform(1.5, 3), 1))
    life = _measured(rng, -loss, stops_h, log_uniform(rng, 0.004, 0.012), log_uniform(rng, 15, 60), term)
    return ChangingDuty(life, pd.DataFrame({"time_h": life.time_h, **rates}), origin_h)
