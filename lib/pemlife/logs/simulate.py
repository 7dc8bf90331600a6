"""Simulated ageing with known truth: single lives, stacks of one kind, and a stack whose duty changes.

A life has what the PHM 2014 records show: irreversible loss whose rate changes, reversible loss that
stops give back, dips that heal, a daily swing and noise. Its formulas differ on purpose from those of
every forecaster here, so that none of them is exactly right.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

from pemlife.core import FloatArray, InputError

SHAPES = ("linear", "slowing", "accelerating", "knee", "wandering")
LOSS = 0.10
DUTY_TERMS = ("starts", "load_changes", "idle_h", "high_load_h")


@dataclass(frozen=True)
class Life:
    """Hourly RPLR of a simulated stack, and the parts of it that a measurement cannot separate."""

    time_h: FloatArray
    rplr: FloatArray
    irreversible: FloatArray
    reversible: FloatArray
    stops_h: tuple[float, ...]
    shape: str


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def smoothed(white: FloatArray, keep: float, before: float = 0.0) -> FloatArray:
    """Noise of unit variance from white noise. Each step adds to the share `keep` of the last."""
    from scipy.signal import lfilter  # slow to import, and notebook 09 loads this module without using it

    return lfilter([np.sqrt(1 - keep**2)], [1, -keep], white, zi=[before])[0]


def coloured_noise(rng: np.random.Generator, count: int, memory_steps: float) -> FloatArray:
    """Noise of unit variance that forgets over `memory_steps`."""
    keep = np.exp(-1 / memory_steps)
    return smoothed(rng.normal(size=count), keep, keep * rng.normal())


def irreversible_share(rng: np.random.Generator, age: FloatArray, shape: str) -> FloatArray:
    """Irreversible loss against age, both as shares of their value at the nominal end of life."""
    rate = {
        "linear": np.ones_like(age),
        "slowing": 1 + rng.uniform(1, 4) * np.exp(-age / rng.uniform(0.1, 0.6)),
        "accelerating": 1 + rng.uniform(0.5, 3) * age ** rng.uniform(1, 2),
        "knee": 1 + (log_uniform(rng, 0.5, 3) - 1) * expit((age - rng.uniform(0.2, 0.9)) / 0.03),
        "wandering": np.exp(0.35 * coloured_noise(rng, len(age), 0.3 / (age[1] - age[0]))),
    }[shape]
    loss = np.cumsum(rate)
    return loss / np.interp(1, age, loss)


def _reversible_loss(rng: np.random.Generator, time_h: FloatArray, stops_h: FloatArray) -> FloatArray:
    """Loss that builds up as a stretched exponential; each stop gives back a different share of it."""
    build_h, stretch, growth = log_uniform(rng, 15, 150), rng.uniform(0.55, 1), rng.uniform(0, 1.5)
    loss, left = np.zeros_like(time_h), 0.0
    for start_h, end_h in zip(stops_h, [*stops_h[1:], np.inf], strict=True):
        run = (time_h >= start_h) & (time_h < end_h)
        ceiling = (1 + growth * start_h / time_h[-1]) * rng.lognormal(0, 0.15)
        loss[run] = ceiling + (left - ceiling) * np.exp(-(((time_h[run] - start_h) / build_h) ** stretch))
        left = loss[run][-1] * rng.uniform(0, 0.35) if run.any() else left
    return loss


def _dips(rng: np.random.Generator, time_h: FloatArray) -> FloatArray:
    """Brief losses, as from flooding, that heal by themselves."""
    loss = np.zeros_like(time_h)
    for centre_h in rng.uniform(20, time_h[-1], rng.poisson(time_h[-1] / log_uniform(rng, 150, 900))):
        width_h = log_uniform(rng, 2, 14) * np.where(time_h < centre_h, 1, rng.uniform(0.4, 1.2))
        loss += rng.lognormal(0, 0.5) * np.exp(-0.5 * ((time_h - centre_h) / width_h) ** 2)
    return loss


def simulate_life(
    seed: int, life_h: float | None = None, loss: float = LOSS, shape: str | None = None, span: float = 1.5
) -> Life:
    """A life whose irreversible loss reaches `loss` at `life_h`, recorded for `span` times as long.

    Whatever is not given is drawn from the seed, so a range of seeds gives varied lives.
    """
    rng = np.random.default_rng(seed)
    life_h = life_h or log_uniform(rng, 800, 4000)
    shape = shape or str(rng.choice(SHAPES))
    if shape not in SHAPES:
        raise InputError(f"The shape must be one of {', '.join(SHAPES)}, not {shape!r}.")
    time_h = np.arange(0.5, round(span * life_h), dtype=np.float64)
    spacing_h = log_uniform(rng, 70, min(300, max(life_h / 4, 71)))
    stops_h = np.round(np.cumsum([0, *(spacing_h * rng.uniform(0.6, 1.4, int(time_h[-1] / 40) + 1))]))
    stops_h = stops_h[stops_h < time_h[-1]]
    irreversible = -loss * irreversible_share(rng, time_h / life_h, shape)
    reversible = -log_uniform(rng, 0.003, 0.018) * _reversible_loss(rng, time_h, stops_h)
    disturbance = (
        -log_uniform(rng, 0.003, 0.012) * _dips(rng, time_h)
        + rng.uniform(-0.004, 0.008) * rng.integers(2) * -np.expm1(-time_h / rng.uniform(1, 6))  # warm-up
        + rng.uniform(0, 0.001) * np.sin(2 * np.pi * (time_h / 24 + rng.random()))
        + log_uniform(rng, 0.0004, 0.002) * coloured_noise(rng, len(time_h), log_uniform(rng, 5, 60))
        + log_uniform(rng, 0.0001, 0.001) * rng.normal(size=len(time_h))
    )
    rplr = irreversible + reversible + disturbance
    return Life(time_h, rplr - rplr[0], irreversible, reversible, tuple(stops_h.tolist()), shape)


def constant_load_log(life: Life, current_a: float = 70.0, first_voltage_v: float = 3.3) -> pd.DataFrame:
    """The log of a stack that lives this life at one current, with one row an hour."""
    return pd.DataFrame(
        {"time_h": life.time_h, "current_a": current_a, "voltage_v": first_voltage_v * (1 + life.rplr)}
    )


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
    """Stacks that share a trend of ageing and a break-in, and differ in the size of both and in the bend.

    Each is recorded until its irreversible loss is 13 %.
    """
    rng = np.random.default_rng([seed, 2])
    life_h, scatter = log_uniform(rng, 1200, 4000), rng.uniform(0.04, 0.2)
    power = log_uniform(rng, 0.7, 1.6)
    break_in, break_in_h = rng.uniform(-0.008, 0.015), log_uniform(rng, 30, 200)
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

    gentle_rates = dict(zip(DUTY_TERMS, (1 / log_uniform(rng, 100, 200), 2.0, 0.05, 0.1), strict=True))
    harsh_rates = dict(zip(DUTY_TERMS, (1 / log_uniform(rng, 8, 24), 30.0, 0.5, 0.7), strict=True))
    rates = {name: np.full(len(hours), rate) for name, rate in gentle_rates.items()}
    rates[term][harsh] = harsh_rates[term]
    stops_h = hours[np.diff(np.cumsum(rates.pop("starts")) // 1, prepend=-1) > 0].astype(float)

    gentle_per_h = log_uniform(rng, 0.015, 0.025) / origin_h
    loss = np.cumsum(gentle_per_h * np.where(harsh, rng.uniform(1.5, 3), 1))
    life = _measured(rng, -loss, stops_h, log_uniform(rng, 0.004, 0.012), log_uniform(rng, 15, 60), term)
    return ChangingDuty(life, pd.DataFrame({"time_h": life.time_h, **rates}), origin_h)
