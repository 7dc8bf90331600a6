from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from pemlife.core import InputError
from pemlife.decompose.bands import METHODS, decompose, group
from pemlife.decompose.ceemd import ceemd
from pemlife.decompose.vmd import vmd

HOURS = np.arange(400)
LINE = -1e-4 * HOURS
NOISY = LINE + 5e-4 * np.random.default_rng(0).normal(size=400)
SPLITTERS = pytest.mark.parametrize(
    "split",
    [vmd, partial(ceemd, pairs=3), lambda values: decompose(values, pairs=3).parts],
    ids=["vmd", "ceemd", "both"],
)


def wave(period_h):
    return np.sin(2 * np.pi * HOURS / period_h)


@SPLITTERS
def test_parts_sum_to_a_read_only_input(split):
    values = NOISY[:399].copy()
    values.flags.writeable = False
    np.testing.assert_allclose(split(values).sum(axis=0), NOISY[:399], atol=1e-14)
    np.testing.assert_array_equal(values, NOISY[:399])


@SPLITTERS
@pytest.mark.parametrize("factor", [100, 0.01])
def test_parts_are_proportional_to_the_input(split, factor):
    np.testing.assert_allclose(split(factor * NOISY) / factor, split(NOISY), atol=1e-10)


@SPLITTERS
def test_a_nan_is_refused_with_its_place(split):
    with pytest.raises(InputError, match="nan at index 17"):
        split(np.where(HOURS == 17, np.nan, NOISY))


def test_every_prefix_has_three_bands():
    for length in range(200, 401):
        bands = decompose(NOISY[:length], METHODS[length % 3], pairs=1).bands()
        assert bands.shape == (3, length)
        assert np.abs(bands.sum(axis=0) - NOISY[:length]).max() < 2e-3


@pytest.mark.parametrize("method", METHODS)
def test_the_trend_does_not_bend_at_the_end(method):
    slow = decompose(NOISY, method, pairs=10).bands()[2]
    assert slow[-1] == pytest.approx(LINE[-1], abs=3e-4)
    assert (slow[-1] - slow[-6]) / 5 == pytest.approx(-1e-4, rel=0.15)


@pytest.mark.parametrize("method", METHODS)
def test_known_waves_land_in_their_bands(method):
    truth = np.array([0.002 * wave(7), 0.003 * wave(30), LINE])
    errors = decompose(truth.sum(axis=0), method, pairs=10).bands() - truth
    assert errors[:, 30:-30].std(axis=1).max() < 5e-4


def test_only_a_part_that_is_both_weak_and_quick_is_discarded():
    parts = {
        "weak and quick": 0.1 * wave(3),
        "strong and quick": wave(3.5),
        "weak and slower": 0.1 * wave(24),
        "trend": 0.1 * wave(3),
    }
    assert list(group(parts).band) == ["discarded", "fast", "medium", "slow"]


@given(arrays(float, st.integers(4, 60), elements=st.floats(-1, 1, width=32)), st.sampled_from(METHODS))
def test_any_series_gives_parts_that_sum_to_it(values, method):
    np.testing.assert_allclose(decompose(values, method, pairs=1).parts.sum(axis=0), values, atol=1e-9)


@pytest.mark.parametrize(
    ("values", "method", "cause"),
    [(NOISY, "emd", "one of"), (NOISY[:3], "vmd", "at least 4"), (np.ones((5, 5)), "vmd", "shape")],
)
def test_refusals_name_the_cause(values, method, cause):
    with pytest.raises(InputError, match=cause):
        decompose(values, method)
