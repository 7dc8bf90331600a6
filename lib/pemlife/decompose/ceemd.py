"""Complementary ensemble empirical mode decomposition (Yeh et al. 2010; CV-TriESN paper, Eq. 4 and 5)."""

import numpy as np
from numpy.typing import ArrayLike
from PyEMD import EMD

from pemlife.core import FloatArray, InputError
from pemlife.decompose.envelopes import envelopes, extrema
from pemlife.decompose.series import checked_series
from pemlife.parallel import progress

# A fixed count (Wu and Huang 2009) gives IMF j the same band in every trial, and keeps the time linear
# in the length. PyEMD's own stopping rule sifts a long series more often.
SIFTINGS = 10


class _Sifter(EMD):
    """PyEMD's sifting with compiled envelopes. Only a fixed count of siftings works: the rest is left out."""

    def find_extrema(self, time: FloatArray, series: FloatArray) -> tuple:
        self.maxima, self.minima = extrema(series)
        return self.maxima, None, self.minima, None, ()

    def extract_max_min_spline(self, time: FloatArray, series: FloatArray) -> tuple:
        """PyEMD has just called `find_extrema` on this series."""
        return *envelopes(series, self.maxima, self.minima), None, None


def ceemd(
    values: ArrayLike, imfs: int = 5, pairs: int = 100, noise: float = 0.2, seed: int = 0
) -> FloatArray:
    """The first `imfs` intrinsic mode functions, fastest first, then the rest; they sum to `values`.

    Each is the mean of (IMF⁺ + IMF⁻) / 2 over `pairs` trials x ± n (Eq. 4 and 5), where the white noise n has
    the share `noise` of the series' standard deviation. Each IMF has about twice the period of the one
    before, so five reach about 80 samples; slower ones stay unsifted in the last row.
    """
    series = checked_series(values, 4, "CEEMD")
    if min(imfs, pairs) < 1:
        raise InputError(f"CEEMD needs at least one IMF and one pair of trials, not {imfs} and {pairs}.")
    scaled = series / (series.std() or 1)  # PyEMD's thresholds are absolute
    total, sifter = np.zeros((imfs, len(series))), _Sifter(FIXE=SIFTINGS)
    for pair in progress(range(pairs), "CEEMD"):
        added = noise * np.random.default_rng([seed, pair]).normal(size=len(series))
        for trial in (scaled + added, scaled - added):
            sifter.emd(trial, max_imf=imfs)
            total[: len(sifter.imfs)] += sifter.imfs  # a trial may run out of IMFs
    found = series.std() * total / (2 * pairs)
    return np.vstack([found, series - found.sum(axis=0)])
