"""A simulated life as awkward as the real records."""

import numpy as np

from pemlife.core import FloatArray
from pemlife.logs.simulate import LOSS, SHAPES, Life, coloured_noise, irreversible_share, log_uniform

ROUGH_SHAPES = (*SHAPES, "plateau", "break-in gain", "power law")


def _ragged_dips(rng: np.random.Generator, time_h: FloatArray) -> FloatArray:
    """Spells of one to four days in which the loss comes and goes several times, as on FC2."""
    loss = np.zeros_like(time_h)
    for start_h in rng.uniform(20, time_h[-1], rng.poisson(time_h[-1] / log_uniform(rng, 250, 1000))):
        progress = (time_h - start_h) / log_uniform(rng, 24, 100)
        inside = (progress > 0) & (progress < 1)
        raggedness = np.exp(0.5 * coloured_noise(rng, len(time_h), 6)[inside])
        loss[inside] += rng.lognormal(0, 0.4) * np.sin(np.pi * progress[inside]) * raggedness
    return loss


def _rough_rate(rng: np.random.Generator, age: FloatArray, shape: str) -> FloatArray:
    """The rate of irreversible loss against age, in any unit."""
    if shape == "plateau":
        start, length = rng.uniform(0.15, 0.7), rng.uniform(0.1, 0.3)
        return np.where((age > start) & (age < start + length), rng.uniform(-0.2, 0.2), 1.0)
    if shape == "break-in gain":
        return 1 - rng.uniform(1.5, 4) * np.exp(-age / rng.uniform(0.03, 0.12))
    if shape == "power law":
        return (age + 0.01) ** rng.uniform(-0.5, -0.1)
    return np.diff(irreversible_share(rng, age, shape), prepend=0)


def simulate_rough_life(seed: int, loss: float = LOSS, span: float = 2.0) -> Life:
    """A life as awkward as the real records.

    It may gain after break-in or rest on a plateau, stop every shift or every fortnight, and have a value
    only every 10 h. Its dips are long and ragged, and each run settles at a level of its own.
    """
    rng = np.random.default_rng([seed, 1])
    life_h, shape = log_uniform(rng, 800, 4000), str(rng.choice(ROUGH_SHAPES))
    time_h = np.arange(0.5, round(span * life_h), dtype=np.float64)
    irreversible = np.cumsum(_rough_rate(rng, time_h / life_h, shape))
    irreversible *= -loss / np.interp(life_h, time_h, irreversible)

    run_h = log_uniform(rng, 8, 24) if rng.random() < 0.3 else log_uniform(rng, 60, life_h / 6)
    stops_h = np.round(np.cumsum([0, *(run_h * rng.uniform(0.8, 1.2, int(time_h[-1] / run_h / 0.8)))]))
    stops_h = stops_h[stops_h < time_h[-1]]
    run = np.searchsorted(stops_h, time_h) - 1
    build_up = -np.expm1(-(((time_h - stops_h[run]) / (run_h * log_uniform(rng, 0.1, 0.7))) ** 0.8))
    ceilings = (1 + rng.uniform(0, 1) * stops_h / life_h) * rng.lognormal(0, 0.2, len(stops_h))
    left_over = rng.uniform(0, 0.3, len(stops_h))
    reversible = -log_uniform(rng, 0.004, 0.014) * (
        ceilings[run] * build_up + left_over[run] * (1 - build_up)
    )

    disturbance = (
        -log_uniform(rng, 0.004, 0.015) * _ragged_dips(rng, time_h)
        + log_uniform(rng, 0.0005, 0.002) * coloured_noise(rng, len(time_h), log_uniform(rng, 10, 150))
        + log_uniform(rng, 0.0002, 0.001) * rng.standard_t(4, len(time_h))
    )
    rplr = irreversible + reversible + disturbance
    kept = slice(None, None, 10 if rng.random() < 0.2 else 1)
    return Life(
        time_h[kept],
        (rplr - rplr[0])[kept],
        irreversible[kept],
        reversible[kept],
        tuple(stops_h.tolist()),
        shape,
    )
