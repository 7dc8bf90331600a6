import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pemlife.core import InputError
from pemlife.health.lms import lms_filter

LINE = -1e-4 * np.arange(2000)
NOISY = LINE + np.random.default_rng(0).normal(0, 1e-3, len(LINE))
NOISY.flags.writeable = False


def test_a_falling_line_passes_without_lag_and_loses_its_noise():
    np.testing.assert_allclose(lms_filter(LINE), LINE, atol=1e-12)
    error = lms_filter(NOISY) - LINE
    assert abs(error.mean()) < 5e-5  # half an hour's fall
    assert error.std() < 0.7e-3


def test_without_adaptation_it_is_the_end_of_a_fitted_line():
    assert lms_filter(NOISY, order=8, step=0)[50] == pytest.approx(
        np.polyfit(np.arange(-8, 1), NOISY[42:51], 1)[1]
    )


def test_it_learns_a_cycle_that_a_line_would_flatten():
    cycle = np.sin(np.arange(600) / 2)
    fixed, adapted = (np.std((lms_filter(cycle, step=step) - cycle)[300:]) for step in (0, 0.05))
    assert adapted < fixed / 10


@given(st.integers(0, 100), st.sampled_from([0.01, 1, 100]))
def test_it_is_causal_and_has_no_scale(count, scale):
    np.testing.assert_allclose(
        lms_filter(scale * NOISY[:count]) / scale, lms_filter(NOISY[:100])[:count], atol=1e-12
    )


def test_a_nan_is_located():
    with pytest.raises(InputError, match="value 2 "):
        lms_filter([0, 1, np.nan])
