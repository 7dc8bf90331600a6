"""The grey wolf optimiser (Mirjalili, Mirjalili and Lewis 2014), with the whole pack moved at once."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from pemlife.core import FloatArray, InputError


@dataclass(frozen=True)
class Hunt:
    """The best position found, and the best cost at the start and after each iteration."""

    position: FloatArray
    history: FloatArray


def move(pack: FloatArray, leaders: FloatArray, reach: float, r1: FloatArray, r2: FloatArray) -> FloatArray:
    """One update: each wolf X goes to the mean over the three leaders L of L − A·|C·L − X|.

    A = a·(2·r1 − 1) and C = 2·r2, where a is the reach and r1, r2 have the shape (3, wolves, dimensions).
    """
    each = leaders[:, None, :]
    return (each - reach * (2 * r1 - 1) * np.abs(2 * r2 * each - pack)).sum(axis=0) / 3


def gwo(
    cost: Callable[[FloatArray], FloatArray],
    low: ArrayLike,
    high: ArrayLike,
    wolves: int = 50,
    iterations: int = 300,
    patience: int = 60,
    seed: int = 0,
) -> Hunt:
    """Minimise `cost`, which takes one wolf a row, inside a box. NaN never wins.

    The leaders are the three best positions so far, and wolves move whether or not that helps. The reach
    falls from 2 to 0. Above 1 the pack scatters on purpose, so the search only counts as stalled after
    `patience` iterations without a gain in its second half.
    """
    centre, half = np.add(high, low) / 2, np.subtract(high, low) / 2
    if wolves < 3 or iterations < 1 or not np.all(half >= 0):
        raise InputError(
            "GWO needs at least 3 wolves, 1 iteration, and no lower bound above its upper bound."
        )
    rng = np.random.default_rng(seed)
    # C·L makes steps grow with the distance from zero, so the pack lives in the box scaled to ±1.
    pack = rng.uniform(-1, 1, (wolves, len(centre)))
    leaders, best, history = pack[:0], np.empty(0), np.empty(iterations + 1)
    for step in range(iterations + 1):
        costs = np.concatenate([best, cost(np.minimum(np.maximum(centre + half * pack, low), high))])
        top = costs.argsort(kind="stable")[:3]  # NaN sorts last
        leaders, best = np.concatenate([leaders, pack])[top], costs[top]
        history[step] = best[0]
        if step - patience >= iterations / 2 and best[0] >= history[step - patience]:
            break
        r1, r2 = rng.random((2, 3, *pack.shape))
        pack = move(pack, leaders, 2 - 2 * step / iterations, r1, r2).clip(-1, 1)
    if not best[0] < np.inf:
        raise InputError("GWO found no position inside the bounds with a finite cost.")
    return Hunt(np.clip(centre + half * leaders[0], low, high), history[: step + 1])
