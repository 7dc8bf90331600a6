"""ESN, TriESN, V-TriESN, C-TriESN and CV-TriESN as one model (CV-TriESN paper, Eq. 13 to 17)."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from pemlife.core import FloatArray, InputError, check_profile
from pemlife.decompose.bands import decompose
from pemlife.decompose.series import checked_series
from pemlife.forecast.reservoir import Reservoir, closed_loop, random_reservoir
from pemlife.health.lms import lms_filter
from pemlife.metrics import rmse
from pemlife.search.pso import Swarm, pso

MINIMUM_HOURS = 48
DECOMPOSITIONS = {"v-triesn": "vmd", "c-triesn": "ceemd", "cv-triesn": "ceemd-vmd"}
VARIANTS = ("esn", "triesn", *DECOMPOSITIONS)
BOUNDS = {"leak": (0.001, 0.999), "radius": (0.1, 1.2), "ridge": (0.001, 0.009), "scaling": (0.01, 1.0)}
MIXING_BOUNDS = (0.001, 0.999)
TAIL_STARTS = (0.6, 0.8)
AMPLITUDE = 0.01


@dataclass(frozen=True)
class Settings:
    neurons: int = 100
    density: float = 0.05
    particles: int = 50
    iterations: int = 200
    pairs: int = 100
    modes: int = 11


PROFILES = {"paper": Settings(), "quick": Settings(neurons=48, particles=20, iterations=20, pairs=10)}


def _signals(values, variant, settings, seed):
    filtered = lms_filter(values)
    if variant in DECOMPOSITIONS:
        return decompose(filtered, DECOMPOSITIONS[variant], settings.pairs, settings.modes, seed).bands()
    return np.tile(filtered, (1 if variant == "esn" else 3, 1))


def _forecast(variant, reservoirs, signals, position, steps):
    outputs = []
    for i, (reservoir, signal) in enumerate(zip(reservoirs, signals, strict=True)):
        trending = variant not in DECOMPOSITIONS or i == 2
        x = np.diff(signal) if trending else signal
        centre, scale = x.mean(), x.std() / AMPLITUDE or 1
        y = centre + scale * closed_loop(reservoir, (x - centre) / scale, steps, *position[4 * i : 4 * i + 4])
        outputs.append(signal[-1] + np.cumsum(y) if trending else y)
    if variant == "esn":
        return outputs[0]
    e1, e2 = position[-2:]
    if variant == "triesn":
        return e2 * (e1 * outputs[0] + (1 - e1) * outputs[1]) + (1 - e2) * outputs[2]
    return e2 * (e1 * outputs[0] + outputs[1]) + outputs[2]


@dataclass(frozen=True)
class TriEsn:
    variant: str
    reservoirs: list[Reservoir]
    signals: FloatArray
    swarm: Swarm

    def predict(self, steps: int) -> FloatArray:
        return _forecast(self.variant, self.reservoirs, self.signals, self.swarm.position, steps)


def fit_triesn(
    values: ArrayLike, variant: str = "cv-triesn", profile: str = "quick", seed: int = 0, **changes: Any
) -> TriEsn:
    check_profile(profile)
    if variant not in VARIANTS:
        raise InputError(f"The variant must be one of {', '.join(VARIANTS)}, not {variant!r}.")
    series = checked_series(values, MINIMUM_HOURS, variant)
    settings = replace(PROFILES[profile], **changes)
    count = 1 if variant == "esn" else 3
    reservoirs = [random_reservoir(settings.neurons, settings.density, (seed, i)) for i in range(count)]
    starts = [round(share * len(series)) for share in TAIL_STARTS]
    tails = [(_signals(series[:start], variant, settings, seed), series[start:]) for start in starts]

    def cost(position):
        return np.mean([rmse(t, _forecast(variant, reservoirs, s, position, len(t))) for s, t in tails])

    low, high = np.transpose([*BOUNDS.values()] * count + [MIXING_BOUNDS] * (count - 1))
    with threadpool_limits(1):
        swarm = pso(
            lambda rows: [cost(r) for r in rows], low, high, settings.particles, settings.iterations, seed
        )
    return TriEsn(variant, reservoirs, _signals(series, variant, settings, seed), swarm)
