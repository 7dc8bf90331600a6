"""ESN, TriESN, V-TriESN, C-TriESN and CV-TriESN as one model (CV-TriESN paper, Eq. 13 to 17).

The variants differ in how many reservoirs they have and in what each is shown. Filtering, decomposition,
scaling and tuning all happen in the fit, on the values that it is given.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from pemlife.core import FloatArray, InputError, check_profile
from pemlife.decompose.bands import BANDS, decompose
from pemlife.decompose.series import checked_series
from pemlife.forecast.models.triesn.reservoir import Reservoir, closed_loop, random_reservoir
from pemlife.forecast.models.triesn.scaling import Oscillation, Trend, oscillation, trend
from pemlife.health.lms import lms_filter
from pemlife.metrics import rmse
from pemlife.search.pso import Swarm, pso

MINIMUM_HOURS = 48
DECOMPOSITIONS = {"v-triesn": "vmd", "c-triesn": "ceemd", "cv-triesn": "ceemd-vmd"}
VARIANTS = ("esn", "triesn", *DECOMPOSITIONS)

# A particle holds these four for each reservoir, then e1 and e2. The paper bounds all but radius and scaling.
BOUNDS = {"leak": (0.001, 0.999), "radius": (0.1, 1.2), "ridge": (0.001, 0.009), "scaling": (0.01, 1.0)}
MIXING_BOUNDS = (0.001, 0.999)
SPREAD = 0.03  # of the signal that a reservoir sees: small enough for the paper's ridge to matter
TAIL_STARTS = (0.6, 0.8)  # shares of the history; the swarm scores forecasts from there to its end

Inputs = list[Oscillation | Trend]


@dataclass(frozen=True)
class Settings:
    """Sizes and budgets. The swarm's are the paper's; it does not give the others but the modes."""

    neurons: int = 100  # in each reservoir
    density: float = 0.05
    particles: int = 50
    iterations: int = 200
    threads: int = 3  # at most; more would queue for the interpreter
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
    e1, e2 = position[-2:]
    weights = [e2 * e1, e2, 1.0] if variant in DECOMPOSITIONS else [e2 * e1, e2 * (1 - e1), 1 - e2]
    return position[:-2].reshape(3, -1), weights


def _forecast(
    variant: str, reservoirs: list[Reservoir], inputs: Inputs, position: FloatArray, steps: int
) -> FloatArray:
    total = np.zeros(steps)
    for reservoir, seen, settings, weight in zip(
        reservoirs, inputs, *_unpack(variant, position), strict=True
    ):
        total += weight * seen.restore(
            closed_loop(reservoir, SPREAD * seen.signal, steps, *settings) / SPREAD
        )
    return total


def _inputs(values: FloatArray, variant: str, settings: Settings, seed: int) -> Inputs:
    filtered = lms_filter(values, settings.lms_order, settings.lms_step)
    if variant not in DECOMPOSITIONS:
        return [trend(filtered)] * (1 if variant == "esn" else 3)
    fast, medium, slow = decompose(
        filtered, DECOMPOSITIONS[variant], settings.pairs, settings.modes, seed
    ).bands()
    return [oscillation(fast), oscillation(medium), trend(slow)]


def fit_triesn(
    values: ArrayLike, variant: str = "cv-triesn", profile: str = "quick", seed: int = 0, **changes: float
) -> TriEsn:
    """Fit a variant to unfiltered hourly RPLR. `changes` replace fields of the profile's `Settings`."""
    check_profile(profile)
    if variant not in VARIANTS:
        raise InputError(f"The variant must be one of {', '.join(VARIANTS)}, not {variant!r}.")
    series = checked_series(values, MINIMUM_HOURS, variant)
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

    low, high = np.transpose([*BOUNDS.values()] * len(inputs) + [MIXING_BOUNDS] * (len(inputs) - 1))
    # Matrices this small gain nothing from BLAS's threads, so the particles get them. In a parallel
    # backtest that is only this worker's share of the cores.
    with threadpool_limits(1) as limits:
        threads = min(limits.get_original_num_threads().get("blas") or 1, settings.threads)
        with ThreadPoolExecutor(threads) as pool:
            spread = pool.map if threads > 1 else map
            swarm = pso(
                lambda rows: list(spread(cost, rows)),
                low,
                high,
                settings.particles,
                settings.iterations,
                seed,
            )
    return TriEsn(variant, reservoirs, inputs, swarm)
