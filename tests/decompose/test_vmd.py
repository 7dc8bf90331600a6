import tracemalloc

import numpy as np
import pytest
from vmdpy import VMD

from pemlife.core import InputError
from pemlife.decompose.vmd import vmd

HOURS = np.arange(400)
TONES = np.array(
    [size * np.cos(2 * np.pi * (HOURS + 0.5) / period) for size, period in [(1, 200), (0.5, 20), (0.2, 4)]]
)
NOISY = TONES.sum(axis=0) + 0.05 * np.random.default_rng(0).normal(size=400)


@pytest.mark.parametrize("modes", [3, 11])
def test_agrees_with_vmdpy(modes):
    theirs, _, centres = VMD(NOISY, 2000, 0, modes, False, 1, 1e-7)
    # vmdpy returns the iterate before its last one, and fills the Nyquist bin, which a DCT does not have.
    ours = vmd(NOISY, modes, tolerance=0, iterations=len(centres) - 1)
    difference = ours[:-1] - theirs[np.argsort(centres[-1])]
    assert np.abs(difference[:, 1:] + difference[:, :-1]).max() < 1e-10
    assert np.abs(difference).max() < 2e-3


def test_separates_known_tones():
    np.testing.assert_allclose(vmd(TONES.sum(axis=0), 3)[:-1], TONES, atol=1e-3)


def test_an_odd_length_keeps_its_newest_sample_in_place():
    pulse = np.exp(-0.5 * ((np.arange(399) - 300) / 30) ** 2)
    parts = vmd(pulse, 1)
    assert parts.shape == (2, 399)
    assert parts[0].argmax() == 300


def test_a_long_series_needs_under_50_mb():
    series = np.random.default_rng(0).normal(size=100_000)
    vmd(NOISY)
    tracemalloc.start()
    vmd(series, iterations=20)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 50e6


def test_refuses_no_modes():
    with pytest.raises(InputError, match="at least one mode"):
        vmd(NOISY, 0)
