import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pemlife.core import InputError
from pemlife.search.gwo import gwo, move


def bowl(centre):
    return lambda pack: np.square(pack - centre).sum(axis=1)


def test_one_update_worked_by_hand():
    # a = 1.5 and X = 2. Leader 1: A = 0.75, C = 0.5, so 1 − 0.75·1.5 = −0.125.
    # Leader 3: A = −0.75, C = 2, so 3 + 0.75·4 = 6. Leader −2: A = 1.5, C = 1, so −2 − 1.5·4 = −8.
    r1, r2 = np.reshape([[0.75, 0.25, 1.0], [0.25, 1.0, 0.5]], (2, 3, 1, 1))
    moved = move(np.array([[2.0]]), np.array([[1.0], [3.0], [-2.0]]), 1.5, r1, r2)
    assert moved.item() == pytest.approx((-0.125 + 6 - 8) / 3)


def test_leaders_are_the_best_so_far_and_moves_are_unconditional():
    packs = []

    def only_the_first_pack_is_good(pack):
        packs.append(pack)
        return np.arange(len(pack)) + 100.0 * (len(packs) - 1)

    gwo(only_the_first_pack_is_good, [-1, -1], [1, 1], wolves=5, iterations=4, seed=3)
    rng = np.random.default_rng(3)
    assert rng.uniform(-1, 1, (5, 2)) == pytest.approx(packs[0])
    for step, reach in enumerate([2, 1.5, 1, 0.5]):
        expected = move(packs[step], packs[0][:3], reach, *rng.random((2, 3, 5, 2))).clip(-1, 1)
        assert packs[step + 1] == pytest.approx(expected)


def test_a_bowl_far_from_zero_is_found_as_well_as_one_near_it():
    centre = np.array([3.0, -4.0, 1.0])
    near = gwo(bowl(centre), [-10] * 3, [10] * 3)
    far = gwo(bowl(centre + 1e4), [1e4 - 10] * 3, [1e4 + 10] * 3)
    assert near.position == pytest.approx(centre, abs=0.02)
    assert far.position - 1e4 == pytest.approx(near.position, abs=1e-6)


@given(st.integers(0, 1000), st.floats(-1e3, 1e3), st.floats(0.1, 100))
def test_wolves_stay_inside_and_nan_never_wins(seed, low, width):
    def cost(pack):
        assert np.all((pack >= low) & (pack <= low + width))
        return np.where(pack[:, 0] < low + width / 2, np.nan, bowl(low - 5)(pack))

    hunt = gwo(cost, [low] * 2, [low + width] * 2, wolves=30, iterations=15, seed=seed)
    assert low + width / 2 <= hunt.position[0] <= low + width
    assert hunt.history[-1] == cost(hunt.position[None])[0] == np.nanmin(hunt.history)


def test_only_its_own_seed_matters():
    first = gwo(bowl(0.3), [0, 0], [1, 1], iterations=20, seed=1)
    np.random.random(7)  # noqa: NPY002
    assert np.array_equal(gwo(bowl(0.3), [0, 0], [1, 1], iterations=20, seed=1).history, first.history)
    assert not np.array_equal(gwo(bowl(0.3), [0, 0], [1, 1], iterations=20, seed=2).history, first.history)


def test_it_stops_when_it_stalls_and_not_while_it_explores():
    hunt = gwo(lambda pack: np.ones(len(pack)), [0], [1], iterations=200, patience=10)
    assert len(hunt.history) == 111


def test_hopeless_searches_are_refused():
    with pytest.raises(InputError, match="finite cost"):
        gwo(lambda pack: np.full(len(pack), np.nan), [0], [1], iterations=3)
    with pytest.raises(InputError, match="3 wolves"):
        gwo(bowl(0), [0], [1], wolves=2)
