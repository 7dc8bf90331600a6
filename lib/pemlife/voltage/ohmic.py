"""The measured growth of the ohmic resistance at each curve's age, from a column or from spectra."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pemlife.core import FloatArray
from pemlife.logs.series.sweeps import Curve
from pemlife.voltage.cell import Cell
from pemlife.voltage.impedance import per_cell_factor
from pemlife.voltage.losses import NOT_MEASURED
from pemlife.voltage.points import Points, even_steps

REPEATABILITY = 0.005  # one standard deviation of a resistance, as a share of it
NORMAL_90 = 1.645
FURTHEST_BEYOND = 0.5  # as a share of the ages that the spectra span
SMOOTHED_FROM = 8  # points
OUT_OF_RANGE = 3  # times a curve's median resistance, or that much below it


@dataclass(frozen=True)
class Growth:
    """Since the first curve, in Ω·cm²: a row for each curve and a column for each current, or NaN.

    `error` is each row's 90 % error, and `source` says in a word or two how it is known.
    """

    ohm_cm2: FloatArray
    error_ohm_cm2: FloatArray
    source: list[str]


def column_at_points(
    curve: Curve, points: Points, cell: Cell, factors: dict[str, float]
) -> FloatArray | None:
    """A curve's resistance column in Ω·cm² per cell, at its points.

    `factors` keeps how each unit was first read, so that all curves of a series are read alike.
    """
    unit = "ohm" if "resistance_ohm" in curve.frame else "ohm_cm2"
    values = curve.frame.get(f"resistance_{unit}", np.nan)
    rows = pd.DataFrame({"density": curve.frame.current_a / cell.area_cm2, "resistance": values})
    rows = rows[(rows.resistance > 0) & (rows.density > 0)]
    if rows.empty:
        return None
    usual = rows.resistance.quantile(0.5, interpolation="lower")
    rows = rows[rows.resistance.between(usual / OUT_OF_RANGE, usual * OUT_OF_RANGE)]
    factor = factors.setdefault(unit, per_cell_factor(usual, unit, cell, points.slope_ohm_cm2, curve.name))
    steps = rows.groupby(even_steps(rows.density.to_numpy())).median()
    return factor * np.interp(points.current_a_cm2, steps.density, steps.resistance)


def growth_in_columns(current_a_cm2: FloatArray, resistance_ohm_cm2: FloatArray) -> Growth:
    """From a resistance that was measured along every curve. A parabola in current takes out its noise."""
    growth = resistance_ohm_cm2 - resistance_ohm_cm2[0]
    smooth = growth
    if len(current_a_cm2) >= SMOOTHED_FROM:
        parabolas = np.polyfit(current_a_cm2, growth.T, 2, w=current_a_cm2)
        smooth = (np.vander(current_a_cm2, 3) @ parabolas).T
    scatter = np.std(growth - smooth, axis=1)
    error = NORMAL_90 * np.hypot(np.sqrt(2) * REPEATABILITY * resistance_ohm_cm2[:, -1], scatter)
    return Growth(smooth, error, ["column"] * len(growth))


def growth_at_ages(age_h: FloatArray, impedance: pd.DataFrame, kind: str) -> Growth:
    """From `hfr_mohm_cm2` at any ages, on the assumption that it grows alike at every current."""
    by_age = impedance.dropna(subset="hfr_mohm_cm2").groupby("age_h")
    measured = by_age.hfr_mohm_cm2.mean()
    if len(measured) < 2:
        unknown = np.full(len(age_h), np.nan)
        return Growth(unknown[:, None], unknown, [NOT_MEASURED] * len(age_h))
    known_h, hfr = measured.index.to_numpy(float), measured.to_numpy()
    half_range = (by_age.hfr_mohm_cm2.max() - by_age.hfr_mohm_cm2.min()).to_numpy() / 2
    own_error = np.hypot(NORMAL_90 * REPEATABILITY * hfr, by_age.hfr_mohm_cm2_error.max() + half_range)

    # Past the first or last spectrum the mean trend goes on, and may as well be nothing or twice as much.
    beyond_h = age_h - age_h.clip(known_h[0], known_h[-1])
    carried = np.polyfit(known_h, hfr, 1)[0] * beyond_h
    values = np.interp(age_h, known_h, hfr) + carried
    values[np.abs(beyond_h) > FURTHEST_BEYOND * np.ptp(known_h)] = np.nan
    # Between two spectra, the change may have come early or late.
    after = np.searchsorted(known_h, age_h).clip(1, len(known_h) - 1)
    way = ((age_h - known_h[after - 1]) / np.diff(known_h)[after - 1]).clip(0, 1)
    between = way * (1 - way) * np.abs(np.diff(hfr))[after - 1]
    errors = np.interp(age_h, known_h, own_error) + np.abs(carried) + between

    growth = values - values[0]
    sources = {NOT_MEASURED: np.isnan(growth), kind: np.isin(age_h, known_h), "extrapolated": beyond_h != 0}
    source = np.select(list(sources.values()), list(sources), "interpolated")
    return Growth(growth[:, None] / 1000, np.hypot(errors, errors[0]) / 1000, source.tolist())
