"""From a series to its fast, medium and slow bands (CV-TriESN paper, sections 3.2 and 4.1).

The paper puts the bands' limits at 0.1 and 0.01 Hz. Hourly data has no such frequencies, so we read them
as cycles an hour.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.fft import dct

from pemlife.core import FloatArray, InputError
from pemlife.decompose.ceemd import ceemd
from pemlife.decompose.series import checked_series
from pemlife.decompose.vmd import vmd

METHODS = ("ceemd-vmd", "ceemd", "vmd")
BANDS = ("fast", "medium", "slow")
FAST_BELOW_H, SLOW_ABOVE_H = 10, 100
NOISE_BELOW_H, NOISE_ENERGY = 5, 0.05  # a part under both limits is discarded
ALPHA = SLOW_ABOVE_H**2  # makes a VMD mode as wide as the slow band


@dataclass(frozen=True)
class Decomposition:
    """Parts that sum to the series, the trend last. Each belongs to one of `BANDS` or is "discarded"."""

    names: tuple[str, ...]
    parts: FloatArray
    period_h: FloatArray
    energy_share: FloatArray
    band: NDArray[np.str_]

    def __repr__(self) -> str:
        counts = [f"{np.count_nonzero(self.band == name)} {name}" for name in ("discarded", *BANDS)]
        return f"Decomposition of {self.parts.shape[1]} values into parts: {', '.join(counts)}"

    def bands(self) -> FloatArray:
        """Always three rows: fast, medium and slow. A band with no part is zero."""
        return np.array([self.parts[self.band == name].sum(axis=0) for name in BANDS])


def centre_period_h(parts: FloatArray) -> FloatArray:
    """The period at each row's centre of power; infinite for a row that does not oscillate."""
    power = dct(parts) ** 2
    moment = power @ np.linspace(0, 0.5, power.shape[1], endpoint=False)
    return np.divide(power.sum(axis=1), moment, out=np.full(len(parts), np.inf), where=moment > 0)


def group(parts: dict[str, FloatArray]) -> Decomposition:
    """Discard the parts that are both weak and quick, and sort the rest by period. The last is the trend."""
    rows = np.array(list(parts.values()))
    period_h, energy = centre_period_h(rows), rows.var(axis=1)
    share = energy / (energy.sum() or 1)
    is_noise = (share < NOISE_ENERGY) & (period_h < NOISE_BELOW_H)
    is_fast, is_medium = period_h < FAST_BELOW_H, period_h < SLOW_ABOVE_H
    band = np.select([is_noise, is_fast, is_medium], ["discarded", "fast", "medium"], "slow")
    band[-1] = "slow"
    return Decomposition(tuple(parts), rows, period_h, share, band)


def decompose(
    values: ArrayLike, method: str = "ceemd-vmd", pairs: int = 100, modes: int = 11, seed: int = 0
) -> Decomposition:
    """Split hourly values by CEEMD, by VMD, or by CEEMD and then VMD of all but its fast IMFs.

    Both methods mirror the series at its ends, which would bend a falling trend flat just where a forecast
    starts. So they work on what a straight line leaves, and the line goes back into the trend.
    """
    if method not in METHODS:
        raise InputError(f"The decomposition must be one of {', '.join(METHODS)}, not {method!r}.")
    series = checked_series(values, 4, "A decomposition")
    hours = np.arange(len(series))
    rest = series - np.polyval(np.polyfit(hours, series, 1), hours)
    parts: dict[str, FloatArray] = {}
    if method != "vmd":
        imfs = ceemd(rest, pairs=pairs, seed=seed)[:-1]
        if method == "ceemd-vmd":
            imfs = imfs[centre_period_h(imfs) < FAST_BELOW_H]
        parts |= {f"IMF {number}": imf for number, imf in enumerate(imfs, 1)}
        rest = rest - imfs.sum(axis=0)
    if method != "ceemd":
        top_frequency = 0.5 if method == "vmd" else 1 / FAST_BELOW_H
        *found, residual = vmd(rest, modes, ALPHA, top_frequency)
        parts["VMD residual"] = residual
        parts |= {f"VMD {number}": found[number - 1] for number in range(modes, 0, -1)}
    return group(parts | {"trend": series - sum(parts.values())})
