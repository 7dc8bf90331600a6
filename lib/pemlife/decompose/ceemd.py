"""Complementary ensemble empirical mode decomposition (Yeh et al. 2010; CV-TriESN paper, Eq. 4 and 5)."""

from functools import lru_cache, partial

import numpy as np
from numpy.typing import ArrayLike
from PyEMD import EMD

from pemlife.core import FloatArray, InputError
from pemlife.decompose.envelopes import envelopes, extrema
from pemlife.decompose.series import checked_series
from pemlife.parallel import parallel_map

# A fixed count (Wu and Huang 2009) gives IMF j the same band in every trial, and keeps the time linear
# in the length. PyEMD's own stopping rule sifts a long series more often.
SIFTINGS = 10
WORTH_WORKERS = 2_000_000  # pairs × samples; a smaller job is over before the workers have started


class _Sifter(EMD):
    """PyEMD's sifting with compiled envelopes. Only a fixed count of siftings works: the rest is left out."""

    def find_extrema(self, time: FloatArray, series: FloatArray) -> tuple:
        self.maxima, self.minima = extrema(series)
        return self.maxima, None, self.minima, None, ()

    def extract_max_min_spline(self, time: FloatArray, series: FloatArray) -> tuple:
        """PyEMD has just called `find_extrema` on this series."""
        return *envelopes(series, self.maxima, self.minima), None, None


def pair_noise(seed: int, pair: int, count: int) -> FloatArray:
    """White noise from the pair's own random stream, so that it does not matter which worker draws it."""
    return np.random.default_rng([seed, pair]).normal(size=count)


def _sift_pair(pair: int, series: FloatArray, imfs: int, noise: float, seed: int) -> FloatArray:
    """(IMF⁺ + IMF⁻) / 2 for x ± n (Eq. 4 and 5). A trial that runs out of IMFs adds zeros."""
    added = noise * pair_noise(seed, pair, len(series))
    mean, sifter = np.zeros((imfs, len(series))), _Sifter(FIXE=SIFTINGS)
    for trial in (series + added, series - added):
        sifter.emd(trial, max_imf=imfs)
        mean[: len(sifter.imfs)] += sifter.imfs / 2
    return mean


@lru_cache(maxsize=128)
def _mean_imfs(data: bytes, imfs: int, pairs: int, noise: float, seed: int, workers: int) -> FloatArray:
    series = np.frombuffer(data)
    spread = series.std()  # PyEMD's thresholds are absolute, so it sifts a series of unit spread
    sift = partial(_sift_pair, series=series / (spread or 1), imfs=imfs, noise=noise, seed=seed)
    return spread * sum(parallel_map(sift, range(pairs), "CEEMD", workers)) / pairs


def ceemd(
    values: ArrayLike,
    imfs: int = 5,
    pairs: int = 100,
    noise: float = 0.2,
    seed: int = 0,
    workers: int | None = None,
) -> FloatArray:
    """The first `imfs` intrinsic mode functions, fastest first, then the rest; they sum to `values`.

    `noise` is a share of the series' standard deviation. Each IMF has about twice the period of the one
    before, so five reach about 80 samples; slower ones stay unsifted in the last row. A large job uses
    every core, with the same result, and a process remembers its recent results.
    """
    series = checked_series(values, 4, "CEEMD")
    if min(imfs, pairs) < 1:
        raise InputError(f"CEEMD needs at least one IMF and one pair of trials, not {imfs} and {pairs}.")
    workers = workers or (-1 if pairs * len(series) >= WORTH_WORKERS else 1)
    found = _mean_imfs(series.tobytes(), imfs, pairs, noise, seed, workers)
    return np.vstack([found, series - found.sum(axis=0)])
