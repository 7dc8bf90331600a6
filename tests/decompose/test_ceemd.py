import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PyEMD import EMD

from pemlife.core import InputError
from pemlife.decompose import ceemd as module
from pemlife.decompose.ceemd import SIFTINGS, ceemd
from pemlife.decompose.envelopes import extrema

WALK = np.random.default_rng(0).normal(size=300).cumsum()


def test_is_the_mean_of_plain_pyemd_over_opposite_noise():
    noises = [0.2 * WALK.std() * np.random.default_rng([3, pair]).normal(size=300) for pair in range(4)]
    trials = [WALK + sign * noise for noise in noises for sign in (1, -1)]
    expected = np.mean([EMD(FIXE=SIFTINGS).emd(trial)[:4] for trial in trials], axis=0)
    np.testing.assert_allclose(ceemd(WALK, imfs=4, pairs=4, seed=3)[:4], expected, atol=1e-9)


@given(st.integers(4, 60), st.integers(0, 1000))
def test_short_series_with_few_extrema_are_sifted_as_by_plain_pyemd(count, seed):
    walk = np.random.default_rng(seed).normal(size=count).cumsum()
    np.testing.assert_allclose(module._Sifter(FIXE=3).emd(walk), EMD(FIXE=3).emd(walk), atol=1e-9)


def test_a_flat_top_is_one_extremum_and_a_terrace_is_none():
    maxima, minima = extrema(np.array([0, 0, 1, 3, 3, 3, 2, 2, 1, 4, 4.0]))
    assert (maxima.tolist(), minima.tolist()) == ([4], [8])


def test_refuses_no_trials():
    with pytest.raises(InputError, match="one pair"):
        ceemd(WALK, pairs=0)
