"""What a fleet's lives add up to: the spares for a period, and the age by which a tenth of its stacks end."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr, ndtri

from pemlife.campaign.peers import MOST_EARLIER
from pemlife.core import FloatArray

DRAWS = 4000
SCATTER_PRIOR = 0.2  # of the logarithm of life, with the weight of one stack
B10_SHARE = 0.1


def draw_ends_h(ends_h: Sequence[FloatArray], finished: int, rng: np.random.Generator) -> FloatArray:
    """Futures of the fleet, one a row, from each stack's equally likely ages at its end, in rising order.

    Each stack keeps its own distribution, and they are early or late together (a Gaussian copula).
    Half of each error's variance is shared until a stack has `finished`. Each one that the rest can learn
    from makes that less, as it would the error of a mean.
    """
    shared = 1 / (2 + min(finished, MOST_EARLIER))
    common, own = rng.normal(size=(DRAWS, 1)), rng.normal(size=(DRAWS, len(ends_h)))
    shares = ndtr(np.sqrt(shared) * common + np.sqrt(1 - shared) * own)
    return np.column_stack([np.quantile(ages, share) for ages, share in zip(ends_h, shares.T, strict=True)])


def draw_designs(futures_h: FloatArray, rng: np.random.Generator) -> tuple[FloatArray, FloatArray]:
    """For each future, a mean and a standard deviation of the logarithm of life that could have given it.

    A future completes the lives of the running stacks, so they count beside the finished ones. The draw
    (a normal posterior) adds what so few stacks leave open.
    """
    log_lives = np.log(futures_h)
    count = log_lives.shape[1]
    # The forecasts' own errors scatter a future's lives further than stacks differ, which would lower B10.
    variance = log_lives.var(axis=1)
    variance *= np.median(log_lives, axis=0).var() / max(variance.mean(), 1e-12)
    deviation = np.sqrt((count * variance + SCATTER_PRIOR**2) / rng.chisquare(count, DRAWS))
    return rng.normal(log_lives.mean(axis=1), deviation / np.sqrt(count)), deviation


def b10_h(mean: FloatArray, deviation: FloatArray) -> FloatArray:
    """The age by which a tenth of each design's stacks end."""
    return np.exp(mean + ndtri(B10_SHARE) * deviation)


def count_spares(
    left_h: FloatArray,
    to_run_h: FloatArray,
    mean: FloatArray,
    deviation: FloatArray,
    rng: np.random.Generator,
) -> FloatArray:
    """The stacks that end in each future while the units run `to_run_h`. A replacement may end too."""
    count, ends_h = np.zeros(len(left_h)), left_h
    while (ended := ends_h <= to_run_h).any():
        count += ended.sum(axis=1)
        ends_h = ends_h + rng.lognormal(mean[:, None], deviation[:, None], ends_h.shape).clip(min=24)
    return count
