"""Particle swarm optimisation (Kennedy and Eberhart 1995) with the CV-TriESN paper's settings."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from pemlife.core import FloatArray, InputError
from pemlife.parallel import progress

FIRST_INERTIA, LAST_INERTIA = 0.9, 0.4
ACCELERATION = 1.49445
TOP_SPEED = 0.2  # share of the box a step; faster particles spend their time on the walls


@dataclass(frozen=True)
class Swarm:
    """The best position found, and the best cost after each iteration."""

    position: FloatArray
    costs: FloatArray


def pso(
    cost: Callable[[FloatArray], ArrayLike],
    low: ArrayLike,
    high: ArrayLike,
    particles: int = 50,
    iterations: int = 200,
    seed: int = 0,
) -> Swarm:
    """Minimise `cost` in a box: v ← w·v + c·r1·(own best − x) + c·r2·(swarm's best − x), x ← x + v.

    `cost` takes one row for each particle and returns one number for each. It is called `iterations`
    times, never outside the box. NaN counts as the worst cost.
    """
    if min(particles, iterations) < 1:
        raise InputError("A swarm needs at least one particle and one iteration.")
    rng = np.random.default_rng(seed)
    width = np.subtract(high, low)
    position = rng.uniform(low, high, (particles, len(width)))  # type: ignore[arg-type]
    velocity = np.zeros_like(position)
    own_best, own_cost = position.copy(), np.full(particles, np.inf)
    costs = []
    for inertia in progress(np.linspace(FIRST_INERTIA, LAST_INERTIA, iterations), "Particle swarm"):
        found = np.asarray(cost(position))
        better = found < own_cost
        own_best[better], own_cost[better] = position[better], found[better]
        best = own_best[own_cost.argmin()]
        costs.append(own_cost.min())
        own_pull, swarm_pull = ACCELERATION * rng.random((2, *position.shape))
        velocity = inertia * velocity + own_pull * (own_best - position) + swarm_pull * (best - position)
        velocity = np.clip(velocity, -TOP_SPEED * width, TOP_SPEED * width)
        position = np.clip(position + velocity, low, high)
    if costs[-1] == np.inf:
        raise InputError("The cost was NaN or infinite everywhere that the swarm looked.")
    return Swarm(best, np.array(costs))
