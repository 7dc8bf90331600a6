"""ESN, TriESN, V-TriESN, C-TriESN and CV-TriESN as one model (CV-TriESN paper, Eq. 13 to 17).

The variants differ in how many reservoirs they have and in what each is shown. Filtering, decomposition,
scaling and tuning all happen in the fit, on the values that it is given.
"""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from pemlife.core import FloatArray, InputError, check_profile
from pemlife.decompose.bands import BANDS, decompose
from pemlife.decompose.series import checked_series
from pemlife.forecast.history import NETWORK_HOURS
from pemlife.forecast.models.triesn.reservoir import Reservoir, closed_loop, random_reservoir
from pemlife.forecast.models.triesn.scaling import Oscillation, Trend, oscillation, trend
from pemlife.health.lms import lms_filter
from pemlife.metrics import rmse
from pemlife.search.pso import Swarm, pso

DECOMPOSITIONS = {"v-triesn": "vmd", "c-triesn": "ceemd", "cv-triesn": "ceemd-vmd"}
VARIANTS = ("esn", "triesn", *DECOMPOSITIONS)

# A particle holds these four for each reservoir, then e1 and e2. The paper bounds all but radius and scaling.
BOUNDS = {"leak": (0.001, 0.999), "radius": (0.1, 1.2), "ridge": (0.001, 0.009), "scaling": (0.01, 1.0)}
MIXING_BOUNDS = (0.001, 0.999)
# The standard deviation of what a reservoir is fed. It is small enough for the paper's ridge to matter, and
# it keeps many reservoirs nearly linear.
INPUT_SCALE = 0.03
TAIL_STARTS = (0.6, 0.8)  # shares of the history; the swarm scores forecasts from there to its end

Inputs = list[Oscillation | Trend]


@dataclass(frozen=True)
class Settings:
    """Sizes and budgets. The swarm's are the paper's; it does not give the others but the modes."""

    neurons: int = 100  # in each reservoir
    density: float = 0.05
    particles: int = 50
    iterations: int = 200
    threads: int = 3  # more would queue for the interpreter
    pairs: int = 100  # of CEEMD trials
    modes: int = 11  # of VMD
    lms_order: int = 8
    lms_step: float = 0.05


PROFILES = {
    "paper": Settings(),
    "quick": Settings(neurons=48, particles=20, iterations=20, threads=1, pairs=10),
}


@dataclass(frozen=True)
class TriEsn:
    """A fitted model. `swarm.costs` is the RMSE on the history's tails after each iteration."""

    variant: str
    reservoirs: list[Reservoir]
    inputs: Inputs
    swarm: Swarm

    def predict(self, steps: int) -> FloatArray:
        """The next `steps` hourly values, in closed loop."""
        return _forecast(self.variant, self.reservoirs, self.inputs, self.swarm.position, steps)

    def __repr__(self) -> str:
        return f"TriEsn: {self.variant}, with an RMSE of {self.swarm.costs[-1]:.2%} on its history's tails"

    def tuned(self) -> pd.DataFrame:
        """What the swarm chose for each reservoir, and the weight that e1 and e2 give its forecast."""
        names = BANDS if self.variant in DECOMPOSITIONS else range(1, len(self.reservoirs) + 1)
        settings, weights = _unpack(self.variant, self.swarm.position)
        return pd.DataFrame(settings, pd.Index(names, name="reservoir"), list(BOUNDS)).assign(weight=weights)


def _unpack(variant: str, position: FloatArray) -> tuple[FloatArray, list[float]]:
    """A row of settings for each reservoir, and its weight in the sum.

    With bands, d = e2·(e1·d_fast + d_medium) + d_slow, which is Eq. 16 and 17 at e = 1. Without them each
    reservoir forecasts the whole signal, so e1 and e2 mix them pairwise.
    """
    if variant == "esn":
        return position[None], [1.0]
    settings, (e1, e2) = np.split(position, [3 * len(BOUNDS)])
    weights = [e2 * e1, e2, 1.0] if variant in DECOMPOSITIONS else [e2 * e1, e2 * (1 - e1), 1 - e2]
    return settings.reshape(3, len(BOUNDS)), weights


def forecast_part(
    reservoir: Reservoir, part: Oscillation | Trend, steps: int, settings: Iterable[float]
) -> FloatArray:
    """One reservoir's forecast of what it is shown, in RPLR. `settings` are in the order of `BOUNDS`."""
    leak, radius, ridge, scaling = settings
    ahead = closed_loop(reservoir, INPUT_SCALE * part.signal, steps, leak, radius, ridge, scaling)
    return part.restore(ahead / INPUT_SCALE)


def _forecast(
    variant: str, reservoirs: list[Reservoir], inputs: Inputs, position: FloatArray, steps: int
) -> FloatArray:
    settings, weights = _unpack(variant, position)
    total = np.zeros(steps)
    for reservoir, part, its_settings, weight in zip(reservoirs, inputs, settings, weights, strict=True):
        total += weight * forecast_part(reservoir, part, steps, its_settings)
    return total


def band_inputs(bands: FloatArray) -> Inputs:
    """The fast and medium bands are learnt as they are, and the slow one as increments."""
    fast, medium, slow = bands
    return [oscillation(fast), oscillation(medium), trend(slow)]


def _inputs(values: FloatArray, variant: str, settings: Settings, seed: int) -> Inputs:
    filtered = lms_filter(values, settings.lms_order, settings.lms_step)
    if variant in DECOMPOSITIONS:
        split = decompose(filtered, DECOMPOSITIONS[variant], settings.pairs, settings.modes, seed)
        return band_inputs(split.bands())
    whole = trend(filtered)
    return [whole] if variant == "esn" else [whole, whole, whole]


def search_box(reservoirs: int) -> tuple[FloatArray, FloatArray]:
    """The lowest and the highest particle: `BOUNDS` for each reservoir, then the weights that mix them."""
    settings = [bounds for _ in range(reservoirs) for bounds in BOUNDS.values()]
    mixing = [MIXING_BOUNDS for _ in range(reservoirs - 1)]
    low, high = np.transpose(settings + mixing)
    return low, high


def fit_triesn(
    values: ArrayLike, variant: str = "cv-triesn", profile: str = "quick", seed: int = 0, **changes: float
) -> TriEsn:
    """Fit a variant to unfiltered hourly RPLR. `changes` replace fields of the profile's `Settings`."""
    check_profile(profile)
    if variant not in VARIANTS:
        raise InputError(f"The variant must be one of {', '.join(VARIANTS)}, not {variant!r}.")
    series = checked_series(values, NETWORK_HOURS, variant)
    settings = replace(PROFILES[profile], **changes)  # type: ignore[arg-type]
    inputs = _inputs(series, variant, settings, seed)
    reservoirs = [random_reservoir(settings.neurons, settings.density, (seed, i)) for i in range(len(inputs))]
    # What precedes a tail is decomposed afresh. Bands cut from the whole history would already know the tail.
    starts = [round(share * len(series)) for share in TAIL_STARTS]
    tails = [(_inputs(series[:start], variant, settings, seed), series[start:]) for start in starts]

    def cost(position: FloatArray) -> float:
        errors = [
            rmse(tail, _forecast(variant, reservoirs, seen, position, len(tail))) for seen, tail in tails
        ]
        return sum(errors) / len(errors)

    # Matrices this small gain nothing from BLAS's threads, so the particles get them.
    with threadpool_limits(1), ThreadPoolExecutor(settings.threads) as pool:
        low, high = search_box(len(reservoirs))
        swarm = pso(
            lambda rows: list(pool.map(cost, rows)), low, high, settings.particles, settings.iterations, seed
        )
    return TriEsn(variant, reservoirs, inputs, swarm)
