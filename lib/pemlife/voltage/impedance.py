"""What spectra tell without a circuit: where they cross the real axis, and how wide their arcs are."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pemlife.core import FloatArray, InputError
from pemlife.logs.series.spectra import Spectrum
from pemlife.voltage.cell import Cell

# The ohmic resistance as a share of the curve's whole slope. Real cells lie well inside the first range.
LIKELY_SHARE, POSSIBLE_SHARE = (0.1, 1.5), (0.02, 3.0)
HIGHEST_END = 0.7  # as a share of the arc's height: a spectrum that ends higher is too far from the axis
FLANK_POINTS, FLANK_REACH = 4, 3  # an end is carried on from this many points, or up to 3 times its height
DEEP_VALLEY = 0.8  # as a share of the lower peak: a shallower one does not part two arcs
LEAST_ARC = 0.2  # as a share of the higher peak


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
        hfr, hfr_error = _crossing(spectrum.real, smooth)
        whole, whole_error = _crossing(spectrum.real[::-1], smooth[::-1])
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
    """Where the flank at the start of these points meets the real axis, and the error of that."""
    tallest = np.maximum.accumulate(height)
    past_a_peak = (tallest > LEAST_ARC * height.max()) & (height < DEEP_VALLEY * tallest)
    top = int(height[: np.append(past_a_peak, True).argmax()].argmax())
    real, height = real[: top + 1], height[: top + 1]
    below = np.flatnonzero(height[:-1] <= 0)
    if below.size:
        pair = [below[-1], below[-1] + 1]
        return float(np.interp(0, height[pair], real[pair])), 0.0

    lowest = int(height[:FLANK_POINTS].argmin())  # some cables turn the last points up again
    real, height = real[lowest:], height[lowest:]
    if len(height) < FLANK_POINTS or not 0 < height[0] < HIGHEST_END * height[-1]:
        return np.nan, np.nan
    count = max(FLANK_POINTS, int(np.sum(height <= FLANK_REACH * height[0])))
    return _carried_to_axis(real[:count], height[:count])


def _carried_to_axis(real: FloatArray, height: FloatArray) -> tuple[float, float]:
    """Along the circle x = a + b·y + c·(x² + y²), which follows a flattened arc or, with c = 0, a line."""
    x = real - real[0]
    basis = np.column_stack([np.ones_like(x), height, x**2 + height**2])
    solver = np.linalg.pinv(basis)
    a, _, c = sizes = solver @ x
    carried = 2 * a / (1 + np.sqrt(max(1 - 4 * a * c, 0)))
    # A flank leans outwards, and at most by the 45° of a porous electrode.
    outwards = -np.sign(x[-1])
    carried = outwards * np.clip(outwards * carried, 0, height[0])
    noise = np.sqrt(np.sum((x - basis @ sizes) ** 2) / (len(x) - 3)) * np.linalg.norm(solver[0])
    return float(real[0] + carried), float(np.hypot(carried / 2, min(2 * noise, height[0])))


def _valley(real: FloatArray, height: FloatArray) -> tuple[float, float]:
    """The real part at the deepest valley between two arcs, and how far their overlap may move it."""
    lower_peak = np.minimum(np.maximum.accumulate(height), np.maximum.accumulate(height[::-1])[::-1])
    deep = (height > 0) & (height < DEEP_VALLEY * lower_peak) & (lower_peak > LEAST_ARC * height.max())
    if not deep.any():
        return np.nan, np.nan
    at = np.argmax(np.where(deep, lower_peak - height, 0))
    return float(real[at]), float(height[at] / 2)
