"""What spectra tell without a circuit: where they cross the real axis, and how wide their arcs are."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pemlife.core import FloatArray, InputError
from pemlife.logs.series.spectra import Spectrum
from pemlife.voltage.cell import Cell

# The ohmic resistance as a share of the curve's whole slope. Real cells lie well inside the first range.
LIKELY_SHARE, POSSIBLE_SHARE = (0.1, 1.5), (0.02, 3.0)
MOST_CHANGE = 4  # times; a resistance that moves more was measured on something else
HIGHEST_END = 0.7  # as a share of the arc's height: a spectrum that ends higher is too far from the axis
FLANK_POINTS, FLANK_REACH = 4, 3  # an end is carried on from this many points, or up to 3 times its height
DEEP_VALLEY = 0.8  # as a share of the lower peak: a shallower one does not part two arcs
LEAST_ARC = 0.2  # as a share of the higher peak
ELEMENTS_A_DECADE, NEIGHBOURS = 3, 5
SURE = 3  # standard deviations
ERROR_90 = 2.1  # standard deviations that are themselves known from a few points (Student's t)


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
        least = float(np.quantile(spectrum.real, 0.1))  # not the lowest, which may be noise
        own = per_cell_factor(least, spectrum.unit, cell, slope_ohm_cm2, spectrum.name)
        scaled.append(spectrum.scaled(1000 * factors.setdefault(spectrum.unit, own), "mohm_cm2"))
    sizes = {np.quantile(spectrum.real, 0.1): spectrum.name for spectrum in scaled}
    if sizes and max(sizes) > MOST_CHANGE * min(sizes):
        raise InputError(
            f"The resistance in {sizes[max(sizes)]} is {max(sizes) / min(sizes):.1f} times that in "
            f"{sizes[min(sizes)]}. Check their units, and that both are of the stack or both of one cell."
        )
    return scaled


def resistances(spectra: Sequence[Spectrum]) -> pd.DataFrame:
    """A row for each of `per_cell_spectra`, in mΩ·cm², with NaN for what it does not determine.

    `hfr` is the crossing at high frequency and `arcs` the way from there to the crossing at low frequency.
    Where a valley parts two arcs, `fast_arc` (mostly charge transfer) and `slow_arc` (mostly gas transport)
    are the ways to it and from it. An error is from noise, from carrying an end to the axis, or from overlap.
    """
    rows = []
    for spectrum in spectra:
        noise = _noise(spectrum)
        hfr, hfr_error = _crossing(spectrum.real, spectrum.height, noise)
        mirrored, whole_error = _crossing(-spectrum.real[::-1], spectrum.height[::-1], noise[::-1])
        whole = -mirrored
        parting, overlap = _valley(spectrum.real, spectrum.height, noise)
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


def _noise(spectrum: Spectrum) -> FloatArray:
    """Each point's standard deviation, from what a linear Kramers-Kronig test leaves over around it.

    A chain of many RC elements follows any true impedance, and not noise (Boukamp 1995). Noise often grows
    towards the highest frequencies, so the test is repeated with the weights that it has found.
    """
    hertz, count = spectrum.frequency_hz, len(spectrum.real)
    elements = min(round(ELEMENTS_A_DECADE * np.log10(hertz[0] / hertz[-1])), round(1.3 * count) - 3)
    arcs = 1 / (1 + 1j * hertz[:, None] / np.geomspace(hertz[0], hertz[-1], elements))
    chain = np.column_stack([np.ones(count), 1j * hertz / hertz[0], hertz[-1] / (1j * hertz), arcs])
    basis, measured = np.vstack([chain.real, -chain.imag]), np.r_[spectrum.real, spectrum.height]
    noise = np.ones(count)
    for _ in range(3):
        scale = np.tile(noise, 2)
        directions, _ = np.linalg.qr(basis / scale[:, None])
        left_over = measured - scale * (directions @ (directions.T @ (measured / scale)))
        freedom = 1 - np.sum(directions**2, axis=1)
        points = pd.DataFrame({"squares": left_over**2, "freedom": freedom}).groupby(np.tile(range(count), 2))
        around = points.sum().rolling(NEIGHBOURS, center=True, min_periods=1).sum()
        noise = np.sqrt(around.squares / around.freedom).clip(lower=1e-6).to_numpy()
    return noise


def _crossing(real: FloatArray, height: FloatArray, noise: FloatArray) -> tuple[float, float]:
    """Where the flank that rises from the lowest real part meets the real axis, and the error of that."""
    # Some cables turn the highest frequencies up again. What precedes their inductance is no arc.
    inductive = (height + SURE * noise < 0) & (real < real[0] + abs(height[0]))
    real, height, noise = (values[inductive.argmax() :] for values in (real, height, noise))

    least, most = height - SURE * noise, height + SURE * noise
    tallest = _tallest_so_far(least)
    past_a_peak = (tallest > LEAST_ARC * tallest[-1]) & (most < DEEP_VALLEY * tallest)
    top = int(least[: np.append(past_a_peak, True).argmax()].argmax())
    from_corner = (real + SURE * noise) + (np.abs(height) + SURE * noise)  # at most
    foot = int(from_corner[: top + 1].argmin())
    above = foot + int(np.argmax(least[foot : top + 1] > 0))
    below = max(np.flatnonzero(most[:above] < 0), default=0)
    if (least[below:above] <= 0).any():
        around = np.arange(below, above + 1)
        changes = around[:-1][np.diff(height[around] > 0)]
        if len(changes) == 1 and most[below] < 0:  # a clean crossing lies between two points
            around = np.r_[changes, changes + 1]
        crossing, error = _line_to_axis(real[around], height[around], noise[around])
        if error < height[above]:  # else it is surer to carry the flank down
            return crossing, error

    real, height = real[above : top + 1], height[above : top + 1]
    if len(height) < FLANK_POINTS or not 0 < height[0] < HIGHEST_END * height[-1]:
        return np.nan, np.nan
    count = max(FLANK_POINTS, int(np.sum(height <= FLANK_REACH * height[0])))
    crossing, error = _carried_to_axis(real[:count], height[:count])
    return crossing, float(np.hypot(error, ERROR_90 * noise[above]))


def _tallest_so_far(height: FloatArray) -> FloatArray:
    """One point alone is no peak."""
    return np.maximum.accumulate(np.minimum(height, np.append(height[1:], height[-1])))


def _line_to_axis(real: FloatArray, height: FloatArray, noise: FloatArray) -> tuple[float, float]:
    """Along a line through the points around the axis, in which a noisy one counts little."""
    solver = np.linalg.pinv(np.vander(height, 2) / noise[:, None])
    slope, crossing = solver @ (real / noise)
    return float(crossing), float(ERROR_90 * np.hypot(1, slope) * np.linalg.norm(solver[1]))


def _carried_to_axis(real: FloatArray, height: FloatArray) -> tuple[float, float]:
    """Along the circle x = a + b·y + c·(x² + y²), which follows a flattened arc or, with c = 0, a line."""
    x = real - real[0]
    basis = np.column_stack([np.ones_like(x), height, x**2 + height**2])
    solver = np.linalg.pinv(basis)
    a, _, c = sizes = solver @ x
    carried = 2 * a / (1 + np.sqrt(max(1 - 4 * a * c, 0)))
    carried = np.clip(carried, -height[0], 0)  # a flank leans outwards, at most by a porous electrode's 45°
    noise = np.sqrt(np.sum((x - basis @ sizes) ** 2) / (len(x) - 3)) * np.linalg.norm(solver[0])
    return float(real[0] + carried), float(np.hypot(carried / 2, min(2 * noise, height[0])))


def _valley(real: FloatArray, height: FloatArray, noise: FloatArray) -> tuple[float, float]:
    """The real part at the deepest valley between two arcs, and how far their overlap may move it."""
    lower_peak, sure_peak = (
        np.minimum(_tallest_so_far(each), _tallest_so_far(each[::-1])[::-1])
        for each in (height, height - SURE * noise)
    )
    deep = (height > 0) & (height < DEEP_VALLEY * lower_peak) & (height + SURE * noise < sure_peak)
    deep &= sure_peak > LEAST_ARC * sure_peak.max()
    if not deep.any():
        return np.nan, np.nan
    at = np.argmax(np.where(deep, sure_peak - height, 0))
    return float(real[at]), float(height[at] / 2)
