import numpy as np
import pytest
from scipy.optimize import rosen

from pemlife.core import InputError
from pemlife.search.pso import pso


def bowl(positions):
    return np.sum((positions - [103, -47]) ** 2, axis=1)


def test_finds_a_bowl_far_from_zero():
    swarm = pso(bowl, [90, -60], [120, -40])
    np.testing.assert_allclose(swarm.position, [103, -47], atol=1e-6)
    assert len(swarm.costs) == 200
    assert (np.diff(swarm.costs) <= 0).all()


def test_finds_the_floor_of_rosenbrocks_valley():
    np.testing.assert_allclose(pso(lambda rows: rosen(rows.T), [-2, -2], [2, 2]).position, 1, atol=1e-3)


def test_stays_in_the_box_and_nan_never_wins():
    seen = []

    def cost(positions):
        seen.append(positions.copy())
        return np.where(positions[:, 0] > 0.5, np.nan, bowl(positions))

    swarm = pso(cost, [0, 0], [1, 1])
    assert 0 <= np.min(seen) <= np.max(seen) <= 1
    assert swarm.position[0] <= 0.5
    np.testing.assert_allclose(swarm.position, [0.5, 0], atol=1e-3)


def test_only_its_own_seed_matters():
    def run(seed):
        np.random.random(7)  # noqa: NPY002
        return pso(bowl, [90, -60], [120, -40], 5, 5, seed).position.tolist()

    assert run(1) == run(1) != run(2)


def test_refuses_a_cost_that_is_never_a_number():
    with pytest.raises(InputError, match="NaN"):
        pso(lambda rows: np.full(len(rows), np.nan), [0], [1], 3, 3)
