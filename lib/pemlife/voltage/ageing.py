"""Polarization curves over a stack's life: where the voltage went, and the curve at a future age."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import softmax, stdtrit

from pemlife.core import FloatArray, InputError
from pemlife.logs.read import cell_voltages
from pemlife.logs.series import Measurements, read_series
from pemlife.logs.series.ages import AgeUnit, age_text
from pemlife.logs.series.pieces import naming
from pemlife.metrics import rmse
from pemlife.voltage import ohmic
from pemlife.voltage.cell import Cell
from pemlife.voltage.fit import Fit, fit_points
from pemlife.voltage.losses import NOT_MEASURED, split_growth, unmeasured_ohmic
from pemlife.voltage.model import cell_voltage_v
from pemlife.voltage.points import MINIMUM_POINTS, MOST_LOADED_V, Points, check_cell_count, sweep_points

MINIMUM_CURVES = 3  # for a forecast
FURTHEST_AHEAD = 20  # times the last curve's age
REACH = 1.01  # a current this far past the highest point is still on the curve
EXPONENT_SPREAD = 0.4  # of ln p about zero: steady ageing is likeliest, √t and t² are within reach
WALK_VARIANCES = (0, 10)  # of a random walk over the history, in units of a sweep's own scatter
SCATTER_V = 1e-3  # between sweeps, before any is seen; it counts as two observations
LOSSES = ("activation_mv", "ohmic_mv", "transport_mv")


@dataclass(frozen=True)
class Sweep:
    """One curve of a series, per cell."""

    name: str
    age_h: float
    points: Points
    resistance_ohm_cm2: FloatArray | None  # at its points, if that was measured
    below_cells_v: float  # the stack's reading under the mean of its cells; NaN unless all are logged


@dataclass(frozen=True, repr=False)
class Series:
    """The curves of one stack, in order of age. `age_h` counts cycles if `age_unit` says so."""

    sweeps: tuple[Sweep, ...]
    cell: Cell
    age_unit: AgeUnit = "hours"
    seed: int = 0

    def __repr__(self) -> str:
        return f"{len(self.sweeps)} curves, at {', '.join(map(self.said, self.age_h))}"

    @property
    def age_h(self) -> FloatArray:
        return np.array([sweep.age_h for sweep in self.sweeps])

    @property
    def points(self) -> list[Points]:
        return [sweep.points for sweep in self.sweeps]

    @cached_property
    def fits(self) -> tuple[Fit, ...]:
        """The paper's model of each curve. Neither the losses nor a forecast waits for these."""
        return tuple(fit_points(each, self.cell, self.seed + n) for n, each in enumerate(self.points))

    def said(self, age_h: float) -> str:
        """An age with its unit."""
        return age_text(age_h, self.age_unit)

    def until(self, age_h: float) -> "Series":
        return replace(self, sweeps=tuple(sweep for sweep in self.sweeps if sweep.age_h <= age_h))

    def voltages_v(self, current_a_cm2: FloatArray) -> FloatArray:
        """Measured cell voltage, one curve a row."""
        return np.array([points.voltage_at(current_a_cm2) for points in self.points])

    def lost_v(self) -> tuple[FloatArray, FloatArray]:
        """The shared current densities, and the cell voltage lost there since the first curve, a row each."""
        density = self.shared_a_cm2()
        voltage_v = self.voltages_v(density)
        return density, voltage_v[0] - voltage_v

    def shared_a_cm2(self) -> FloatArray:
        """The currents of the curve with the fewest points in the range that every curve covers."""
        low = max(points.current_a_cm2[0] for points in self.points)
        high = min(points.current_a_cm2[-1] for points in self.points)
        in_range = [np.unique(points.current_a_cm2.clip(low, high)) for points in self.points]
        shared = min(reversed(in_range), key=len)  # of equals, the last curve's
        if len(shared) < MINIMUM_POINTS:
            shortest = np.argmin([np.ptp(points.current_a_cm2) for points in self.points])
            raise InputError(
                f"The curves must share a range of current with {MINIMUM_POINTS} points or more. The "
                f"shortest is the one at {self.said(self.age_h[shortest])}."
            )
        return shared


def series_of(measurements: Measurements, cell: Cell, seed: int = 0) -> Series:
    """Average each curve that was read into points."""
    sweeps = []
    factors: dict[str, float] = {}
    for curve in measurements.curves:
        with naming(f"{curve.name}, at {age_text(curve.age_h, measurements.age_unit)}"):
            voltage_v = curve.frame.voltage_v
            if curve.maybe_per_cell and voltage_v.quantile(0.9) < MOST_LOADED_V:  # too low for two cells
                voltage_v = cell.cells * voltage_v
            check_cell_count(curve.frame.assign(voltage_v=voltage_v), cell)
            points = sweep_points(curve.frame.current_a, voltage_v, cell)
        resistance = ohmic.column_at_points(curve, points, cell, factors)
        singles_v = cell_voltages(curve.frame)
        below_v = (singles_v.mean(axis=1) - voltage_v / cell.cells).median()
        all_logged = singles_v.shape[1] == cell.cells
        sweeps.append(Sweep(curve.name, curve.age_h, points, resistance, below_v if all_logged else np.nan))
    return Series(tuple(sweeps), cell, measurements.age_unit, seed)


def fit_series(curves: Mapping[float, Any], cell: Cell, seed: int = 0) -> Series:
    """One stack's polarization curves over its life, each averaged into points.

    Parameters
    ----------
    curves : for each age in hours, a file or a frame of stack current and stack voltage.
    cell : the stack.
    seed : of the search for `Series.fits`.

    Returns
    -------
    Series, for `track_losses` and `forecast_curve`.
    """
    return series_of(read_series(curves, area_cm2=cell.area_cm2), cell, seed)


def track_losses(
    series: Series, at_a_cm2: float | None = None, impedance: pd.DataFrame | None = None
) -> pd.DataFrame:
    """The mV per cell that activation, ohmic and transport loss have gained since the first curve.

    It splits the difference between curves, in which their common misfit cancels. A measured ohmic loss is
    taken out, and the rest is split again.

    Parameters
    ----------
    series : from `fit_series`.
    at_a_cm2 : the current density; by default the highest that all curves reach.
    impedance : `Breakdown.impedance`. A resistance column in every curve goes before it.

    Returns
    -------
    DataFrame, by `age_h`: `activation_mv`, `ohmic_mv`, `transport_mv`, `proportional_mv` and `bend_mv`, each
    with the `_error` of a 90 % interval, and `total_mv`. Where `ohmic_source` is "not measured", ohmic and
    transport loss are not told apart.
    """
    density, lost_v = series.lost_v()
    at_a_cm2 = density[-1] if at_a_cm2 is None else at_a_cm2
    if not density[0] <= at_a_cm2 <= REACH * density[-1]:
        raise InputError(f"The curves cover {density[0]:.3g} to {density[-1]:.3g} A/cm², not {at_a_cm2:g}.")
    seen = split_growth(density, lost_v, at_a_cm2)
    table = seen.join(unmeasured_ohmic(seen))

    growth = _ohmic_growth(series, density, impedance)
    measured = np.array(growth.source) != NOT_MEASURED
    if measured.any():
        ohmic_v = np.nan_to_num(growth.ohm_cm2) * density
        rest = split_growth(density, lost_v - ohmic_v, at_a_cm2)
        ohmic_error_mv = 1000 * at_a_cm2 * growth.error_ohm_cm2
        split_again = rest[["activation_mv", "activation_mv_error"]].assign(
            ohmic_mv=[1000 * np.interp(at_a_cm2, density, row) for row in ohmic_v],
            ohmic_mv_error=ohmic_error_mv,
            transport_mv=rest.beyond_activation_mv,
            transport_mv_error=np.hypot(rest.beyond_activation_mv_error, ohmic_error_mv),
        )
        table.update(split_again[measured])

    # If the stack's voltmeter moved against its cells', either may be right, so the shift is uncertain.
    below_cells_mv = 1000 * np.array([sweep.below_cells_v for sweep in series.sweeps])
    table["activation_mv_error"] += np.nan_to_num(np.abs(below_cells_mv - below_cells_mv[0]))

    shapes = ["proportional_mv", "bend_mv"]
    table = table[[*LOSSES, *(f"{name}_error" for name in LOSSES), *shapes, *(f"{n}_error" for n in shapes)]]
    table.iloc[0] = 0.0  # the first curve against itself
    at_v = series.voltages_v(np.array([at_a_cm2])).ravel()
    table = table.assign(total_mv=1000 * (at_v[0] - at_v), at_a_cm2=at_a_cm2, ohmic_source=growth.source)
    return table.set_index(pd.Index(series.age_h, name="age_h"))


def _ohmic_growth(series: Series, density: FloatArray, impedance: pd.DataFrame | None) -> ohmic.Growth:
    """A column in every curve goes before spectra: it is of the same moment and the same currents."""
    columns = {
        sweep.age_h: np.interp(density, sweep.points.current_a_cm2, sweep.resistance_ohm_cm2)
        for sweep in series.sweeps
        if sweep.resistance_ohm_cm2 is not None
    }
    if len(columns) == len(series.age_h):
        return ohmic.growth_in_columns(density, np.array(list(columns.values())))
    if impedance is None:
        at_the_top = {"hfr_mohm_cm2": [1000 * column[-1] for column in columns.values()]}
        impedance = pd.DataFrame(at_the_top, pd.Index(list(columns), name="age_h"), dtype=float)
        return ohmic.growth_at_ages(series.age_h, impedance.assign(hfr_mohm_cm2_error=0.0), "column")
    return ohmic.growth_at_ages(series.age_h, impedance, "spectrum")


def _extrapolate(past: FloatArray, voltage_v: FloatArray, future: float) -> FloatArray:
    """The 5, 50 and 95 % points of V = a − b·t^p + a random walk + scatter, at each current.

    a and b belong to a current; all currents share p. For one p and one size of walk this is generalised
    least squares with a Student-t forecast. Those forecasts are pooled by how well each explains the past.
    """
    known = len(past)
    freedom = known  # two are spent on a and b, two come from SCATTER_V
    noise = stdtrit(freedom, np.linspace(0.005, 0.995, 100))[:, None]
    times, log_weights, forecasts = np.append(past, future), [], []
    for score, walk in product(np.linspace(-3, 3, 31), WALK_VARIANCES):
        trend = np.column_stack([np.ones_like(times), times ** np.exp(EXPONENT_SPREAD * score)])
        covariance = np.eye(len(times)) + walk * np.minimum.outer(times, times)
        # The kriging equations: covariance bordered by trend, so that a and b need no prior.
        system = np.block([[covariance[:known, :known], trend[:known]], [trend[:known].T, np.zeros((2, 2))]])
        inverse, link = np.linalg.inv(system), np.append(covariance[known, :known], trend[known])
        squares = np.sum(voltage_v * (inverse[:known, :known] @ voltage_v), axis=0) + 2 * SCATTER_V**2
        spread_v = np.sqrt(squares / freedom * (covariance[known, known] - link @ inverse @ link))
        forecasts.append((link @ inverse)[:known] @ voltage_v + spread_v * noise)
        # A curve's scatter is mostly a shift and a tilt, so it counts as two observations, not one a current.
        log_prior = -(score**2) / 2
        log_weights.append(log_prior - (freedom - 1) * np.log(squares.mean()) - np.linalg.slogdet(system)[1])
    weights = np.repeat(softmax(log_weights), len(noise))
    return np.quantile(
        np.vstack(forecasts), [0.05, 0.5, 0.95], axis=0, weights=weights, method="inverted_cdf"
    )


def forecast_curve(series: Series, age_h: float, current_a: ArrayLike | None = None) -> pd.DataFrame:
    """The curve that a sweep would measure at a future age, if the duty stays as it was.

    Parameters
    ----------
    series : from `fit_series`, with three curves or more.
    age_h : from the last curve's age to 20 times that.
    current_a : stack currents, from zero to the highest measured; by default those that all curves share.

    Returns
    -------
    DataFrame of the stack's `current_a`, `voltage_v` and `power_w`, with `_low` and `_high` ends at 90 %.
    """
    if len(series.points) < MINIMUM_CURVES:
        raise InputError(f"A forecast needs at least {MINIMUM_CURVES} curves, not {len(series.points)}.")
    cell, last_h, shared = series.cell, series.age_h[-1], series.shared_a_cm2()
    if not last_h <= age_h <= FURTHEST_AHEAD * last_h:
        raise InputError(
            f"The age must be from the last curve's {series.said(last_h)} to {FURTHEST_AHEAD} times that, "
            f"not {series.said(age_h)}."
        )
    density = shared if current_a is None else np.atleast_1d(np.divide(current_a, cell.area_cm2))
    if density.max() > REACH * shared[-1]:
        raise InputError(
            f"The curves reach {shared[-1] * cell.area_cm2:.4g} A, so there is no forecast at "
            f"{density.max() * cell.area_cm2:.4g} A."
        )
    past_v = series.voltages_v(shared)
    band_v = _extrapolate(series.age_h / last_h, past_v, age_h / last_h)
    changes_v = [np.interp(density, shared, edge_v - past_v[-1]) for edge_v in band_v]
    low, middle, high = cell.cells * np.maximum(_last_curve_v(series, density) + changes_v, 0)
    amperes = density * cell.area_cm2
    return pd.DataFrame(
        {"current_a": amperes, "voltage_v": middle, "voltage_low_v": low, "voltage_high_v": high}
    ).assign(power_w=amperes * middle, power_low_w=amperes * low, power_high_w=amperes * high)


def _last_curve_v(series: Series, density: FloatArray) -> FloatArray:
    """Below its lightest point, the paper's model carries the curve on to open circuit."""
    last = series.points[-1]
    on_curve = np.maximum(density, last.current_a_cm2[0])
    voltage_v = last.voltage_at(on_curve)
    if not np.allclose(density, on_curve):
        parameters = fit_points(last, series.cell, series.seed).parameters
        light_v, lightest_v = cell_voltage_v([density, on_curve], series.cell, parameters)
        voltage_v += light_v - lightest_v
    return voltage_v


def score_forecast(
    series: Series, until_h: float, span_a_cm2: tuple[float, float] | None = None
) -> pd.DataFrame:
    """Forecast each curve after `until_h` from those up to it: RMSE in mV per cell, beside two baselines.

    The last row pools all ages. `coverage` is the share of points inside the 90 % band.
    """
    past, cell = series.until(until_h), series.cell
    known = len(past.points)
    ages_h, shared = series.age_h[known:], series.shared_a_cm2()
    if not ages_h.size:
        raise InputError(f"There is no curve after {series.said(until_h)} to score a forecast against.")
    lightest, heaviest = span_a_cm2 or (max(shared[0], 0.1 * shared[-1]), 0.95 * shared[-1])
    density = np.linspace(lightest, heaviest, 18)
    bands = [forecast_curve(past, age_h, density * cell.area_cm2) for age_h in ages_h]
    low, ours, high = (
        1000 / cell.cells * np.array([band[name] for band in bands])
        for name in ("voltage_low_v", "voltage_v", "voltage_high_v")
    )
    before, after = np.split(1000 * series.voltages_v(density), [known])
    line = np.polyval(np.polyfit(past.age_h, before, 1), ages_h[:, None])

    def scored(rows: slice) -> dict[str, float]:
        return {
            "last_curve_mv": rmse(after[rows], before[-1]),
            "line_mv": rmse(after[rows], line[rows]),
            "ours_mv": rmse(after[rows], ours[rows]),
            "coverage": ((low <= after) & (after <= high))[rows].mean(),
            "width_mv": (high - low)[rows].mean(),
        }

    each_age = {series.said(age_h): scored(slice(row, row + 1)) for row, age_h in enumerate(ages_h)}
    return pd.DataFrame(each_age | {"all": scored(slice(None))}).T
