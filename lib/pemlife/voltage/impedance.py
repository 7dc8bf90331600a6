"""What spectra tell without a circuit: where they cross the real axis, and how wide their arcs are."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pemlife.core import FloatArray, InputError
from pemlife.logs.spectra import Spectrum
from pemlife.voltage.cell import Cell

# The ohmic resistance as a share of the curve's whole slope. Real cells lie well inside the first range.
LIKELY_SHARE, POSSIBLE_SHARE = (0.1, 1.5), (0.02, 3.0)
HIGHEST_END = 0.6  # as a share of the arc's height: a spectrum that ends higher is too far from the axis
FLANK_POINTS, FLANK_REACH = 4, 4  # an end is carried on from this many points, or this many times its height
DEEP_VALLEY = 0.8  # as a share of the lower peak: a shallower one does not part two arcs
LEAST_ARC = 0.1  # as a share of the higher peak


def per_cell_factor(resistance: float, unit: str, cell: Cell, slope_ohm_cm2: float, name: str) -> float:
    """What turns a resistance as measured into Ω·cm² per cell.

    Ω is the stack's and Ω·cm² one cell's, unless only the other reading fits the slope of the curve.
    """
    one_cell = cell.area_cm2 if unit == "ohm" else 1.0
    whole_stack = one_cell / cell.cells
    usual, other = (whole_stack, one_cell) if unit == "ohm" else (one_cell, whole_stack)
    for factor, (least, most) in (usual, LIKELY_SHARE), (other, LIKELY_SHARE), (usual, POSSIBLE_SHARE):
        if least <= factor * resistance / slope_ohm_cm2 <= most:
            return factor
    raise InputError(
        f"The resistance in {name} would be {1000 * usual * resistance:.3g} mΩ·cm² per cell, but the curve "
        f"falls by {1000 * slope_ohm_cm2:.3g} mΩ·cm². Check its unit, cells and area_cm2."
    )


def per_cell_spectra(spectra: Sequence[Spectrum], cell: Cell, slope_ohm_cm2: float) -> list[Spectrum]:
    """The spectra in mΩ·cm² per cell. All in one unit are read alike, so that scale is not ageing."""
    factors: dict[str, float] = {}
    scaled = []
    for spectrum in spectra:
        least = float(spectrum.real.min())
        own = per_cell_factor(least, spectrum.unit, cell, slope_ohm_cm2, spectrum.name)
        scaled.append(spectrum.scaled(1000 * factors.setdefault(spectrum.unit, own), "mohm_cm2"))
    return scaled


def resistances(spectra: Sequence[Spectrum]) -> pd.DataFrame:
    """A row for each of `per_cell_spectra`, in mΩ·cm², with NaN for what it does not determine.

    `hfr` is the crossing at high frequency and `arcs` the way from there to the crossing at low frequency.
    Where a valley parts two arcs, `fast_arc` (mostly charge transfer) and `slow_arc` (mostly gas transport)
    are the ways to it and from it. An error is that of carrying an end to the axis, or of the arcs' overlap.
    """
    rows = []
    for spectrum in spectra:
        smooth = _without_spikes(spectrum.height)
        top = int(smooth.argmax())
        hfr, hfr_error = _crossing(spectrum.real[top::-1], spectrum.height[top::-1])
        whole, whole_error = _crossing(spectrum.real[top:], spectrum.height[top:])
        parting, overlap = _valley(spectrum.real, smooth)
        rows.append(
            {
                "age_h": spectrum.age_h,
                "hfr_mohm_cm2": hfr,
                "hfr_mohm_cm2_error": hfr_error,
                "arcs_mohm_cm2": whole - hfr,
                "arcs_mohm_cm2_error": np.hypot(whole_error, hfr_error),
                "fast_arc_mohm_cm2": parting - hfr,
                "slow_arc_mohm_cm2": whole - parting,
                "each_arc_mohm_cm2_error": overlap,
            }
        )
    return pd.DataFrame(rows).set_index("age_h").assign(file=[spectrum.name for spectrum in spectra])


def _without_spikes(values: FloatArray) -> FloatArray:
    """A median of three: it removes a lone point, such as one at the mains frequency, and keeps any flank."""
    padded = np.pad(values, 1, mode="edge")
    return np.median([padded[:-2], values, padded[2:]], axis=0)


def _crossing(real: FloatArray, height: FloatArray) -> tuple[float, float]:
    """Where a flank that starts at an arc's top meets the real axis, and the error of that."""
    height = _without_spikes(height)
    below = np.flatnonzero(height <= 0)
    if below.size and below[0] > 0:
        pair = [below[0], below[0] - 1]
        return float(np.interp(0, height[pair], real[pair])), 0.0
    # It stops short. Its lowest point, not its last: some cables turn it up again.
    end = int(height.argmin())
    real, height = real[end::-1], height[end::-1]
    turns = np.flatnonzero(height > min(FLANK_REACH * height[0], 0.8 * height.max()))
    count = max(FLANK_POINTS, turns[0] if turns.size else 0)
    if len(height) < count or not 0 < height[0] < HIGHEST_END * height[: 3 * count].max():
        return np.nan, np.nan
    # A parabola follows both a semicircle's foot and the straight flank of a porous electrode.
    parabola = np.linalg.lstsq(np.vander(height[:count], 3), real[:count])[0][-1]
    line = np.linalg.lstsq(np.vander(height[:count], 2), real[:count])[0][-1]
    return float(parabola), float(abs(parabola - line) + abs(parabola - real[0]) / 4)


def _valley(real: FloatArray, height: FloatArray) -> tuple[float, float]:
    """The real part at the deepest valley between two arcs, and how far their overlap may move it."""
    lower_peak = np.minimum(np.maximum.accumulate(height), np.maximum.accumulate(height[::-1])[::-1])
    deep = (height > 0) & (height < DEEP_VALLEY * lower_peak) & (lower_peak > LEAST_ARC * height.max())
    if not deep.any():
        return np.nan, np.nan
    at = np.argmax(np.where(deep, lower_peak - height, 0))
    return float(real[at]), float(height[at] / 2)
