"""Polarization curves over a stack's life: where the voltage went, and the curve at a future age."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import softmax, stdtrit

from pemlife.core import FloatArray, InputError
from pemlife.logs.read import read_curve
from pemlife.metrics import rmse
from pemlife.parallel import progress
from pemlife.voltage.cell import Cell
from pemlife.voltage.fit import Fit, fit_curve
from pemlife.voltage.fit.sweep import MINIMUM_POINTS
from pemlife.voltage.losses import split_losses
from pemlife.voltage.model import cell_voltage_v

MINIMUM_CURVES = 3
EXPONENT_SPREAD = 0.4  # of ln p about zero: steady ageing is likeliest, √t and t² are within reach
WANDERS = (0, 10)  # variance of a random walk over the history, in units of a sweep's own scatter
SCATTER_V = 1e-3  # between sweeps, before any is seen; it counts as two observations


@dataclass(frozen=True)
class Series:
    """The fitted curves of one stack, in order of age."""

    age_h: FloatArray
    fits: tuple[Fit, ...]

    def until(self, age_h: float) -> "Series":
        count = int(np.sum(self.age_h <= age_h))
        return Series(self.age_h[:count], self.fits[:count])

    def voltages_v(self, current_a_cm2: FloatArray) -> FloatArray:
        """Measured cell voltage, one curve a row, interpolated in the logarithm of current."""
        curves = [(np.log(fit.points.current_a_cm2), fit.points.voltage_v) for fit in self.fits]
        return np.array([np.interp(np.log(current_a_cm2), *curve) for curve in curves])

    def shared_a_cm2(self) -> FloatArray:
        """The last curve's currents, as far as every curve covers them."""
        low, high = np.array([fit.points.current_a_cm2[[0, -1]] for fit in self.fits]).T
        last = self.fits[-1].points.current_a_cm2
        shared = np.unique(last.clip(low.max(), high.min()))
        if len(shared) < MINIMUM_POINTS:
            raise InputError(
                f"The curves must share a range of current with {MINIMUM_POINTS} points or more."
            )
        return shared


def fit_series(curves: Mapping[float, Any], cell: Cell, seed: int = 0, **search: int) -> Series:
    """Fit each curve. The keys are the stack's ages in hours; the values are files or frames."""
    age_h, fits = np.array(sorted(curves), dtype=float), []
    if not age_h.size or not np.all((age_h >= 0) & np.isfinite(age_h)):
        raise InputError("Give at least one curve, each under the stack's age in hours, from zero up.")
    for number, age in enumerate(progress(age_h, "curves")):
        try:
            frame = read_curve(curves[age], area_cm2=cell.area_cm2).frame
            fits.append(fit_curve(frame.current_a, frame.voltage_v, cell, seed + number, **search))
        except InputError as error:
            raise InputError(f"In the curve at {age:g} h: {error}") from error
    return Series(age_h, tuple(fits))


def track_losses(series: Series, at_a_cm2: float | None = None) -> pd.DataFrame:
    """The mV per cell that each loss has gained since the first curve, by default at the highest current.

    It splits the difference between curves, in which their common misfit cancels. Losing catalyst area
    shifts a curve and keeps its Tafel slope, so the slope is held: left free, it trades against resistance.
    """
    density = series.shared_a_cm2()
    at_a_cm2 = density[-1] if at_a_cm2 is None else at_a_cm2
    if not density[0] <= at_a_cm2 <= 1.01 * density[-1]:
        raise InputError(f"The curves cover {density[0]:.3g} to {density[-1]:.3g} A/cm², not {at_a_cm2:g}.")
    voltage_v = series.voltages_v(density)
    table = split_losses(density, voltage_v[0] - voltage_v, at_a_cm2, free_slope=False)
    return table.filter(regex="_mv(_error)?$").set_index(pd.Index(series.age_h, name="age_h"))


def _extrapolate(past: FloatArray, voltage_v: FloatArray, future: float) -> FloatArray:
    """The 5, 50 and 95 % points of V = a − b·t^p + a random walk + scatter, at each current.

    a and b belong to a current; all currents share p. For one p and one size of walk this is generalised
    least squares with a Student-t forecast. Those forecasts are pooled by how well each explains the past.
    """
    freedom, log_weights, forecasts = len(past), [], []  # two are spent on a and b, two come from SCATTER_V
    noise = stdtrit(freedom, np.linspace(0.005, 0.995, 100))[:, None]
    for score, wander in product(np.linspace(-3, 3, 31), WANDERS):
        times = np.append(past, future)
        trend = np.column_stack([np.ones_like(times), times ** np.exp(EXPONENT_SPREAD * score)])
        covariance = np.eye(len(times)) + wander * np.minimum.outer(times, times)
        # The kriging equations: covariance bordered by trend, so that a and b need no prior.
        system = np.block([[covariance[:-1, :-1], trend[:-1]], [trend[:-1].T, np.zeros((2, 2))]])
        inverse, link = np.linalg.inv(system), np.append(covariance[-1, :-1], trend[-1])
        squares = np.sum(voltage_v * (inverse[:-2, :-2] @ voltage_v), axis=0) + 2 * SCATTER_V**2
        spread_v = np.sqrt(squares / freedom * (covariance[-1, -1] - link @ inverse @ link))
        forecasts.append((link @ inverse)[:-2] @ voltage_v + spread_v * noise)
        # A curve's scatter is mostly a shift and a tilt, so it counts as two observations, not one a current.
        log_weights.append(
            -(score**2) / 2 - (freedom - 1) * np.log(squares.mean()) - np.linalg.slogdet(system)[1]
        )
    weights = np.repeat(softmax(log_weights), len(noise))
    return np.quantile(
        np.vstack(forecasts), [0.05, 0.5, 0.95], axis=0, weights=weights, method="inverted_cdf"
    )


def forecast_curve(series: Series, age_h: float, current_a: ArrayLike | None = None) -> pd.DataFrame:
    """Stack voltage and power at a future age, with a 90 % band, at any load up to the highest measured.

    It is the curve that a sweep would measure then, if the duty stays as it was.
    """
    if len(series.fits) < MINIMUM_CURVES:
        raise InputError(f"A forecast needs at least {MINIMUM_CURVES} curves, not {len(series.fits)}.")
    last, last_h, shared = series.fits[-1], series.age_h[-1], series.shared_a_cm2()
    if not last_h <= age_h <= 20 * last_h:
        raise InputError(
            f"The age must be from the last curve's {last_h:g} h to 20 times that, not {age_h:g} h."
        )
    density = shared if current_a is None else np.atleast_1d(np.divide(current_a, last.cell.area_cm2))
    if density.max() > 1.01 * shared[-1]:
        raise InputError(
            f"The curves reach {shared[-1] * last.cell.area_cm2:.4g} A, so there is no forecast at "
            f"{density.max() * last.cell.area_cm2:.4g} A."
        )
    band_v = _extrapolate(series.age_h / last_h, series.voltages_v(shared), age_h / last_h)
    # The fitted model carries the curve between the points and down to open circuit.
    changes_v = [
        np.interp(density, shared, each)
        for each in band_v - cell_voltage_v(shared, last.cell, last.parameters)
    ]
    low, middle, high = last.cell.cells * np.maximum(
        cell_voltage_v(density, last.cell, last.parameters) + changes_v, 0
    )
    amperes = density * last.cell.area_cm2
    return pd.DataFrame(
        {"current_a": amperes, "voltage_v": middle, "voltage_low_v": low, "voltage_high_v": high}
    ).assign(power_w=amperes * middle, power_low_w=amperes * low, power_high_w=amperes * high)


def score_forecast(
    series: Series, until_h: float, span_a_cm2: tuple[float, float] | None = None
) -> pd.DataFrame:
    """Forecast each curve after `until_h` from those up to it: RMSE in mV per cell, beside two baselines.

    The last row pools all ages. `coverage` is the share of points inside the 90 % band.
    """
    past, cell = series.until(until_h), series.fits[0].cell
    ages_h, shared = series.age_h[len(past.fits) :], series.shared_a_cm2()
    if not ages_h.size:
        raise InputError(f"There is no curve after {until_h:g} h to score a forecast against.")
    first, last = span_a_cm2 or (max(shared[0], 0.1 * shared[-1]), 0.95 * shared[-1])
    density = np.linspace(first, last, 18)
    columns = ["voltage_low_v", "voltage_v", "voltage_high_v"]
    bands = [forecast_curve(past, age, density * cell.area_cm2)[columns] for age in ages_h]
    low, ours, high = 1000 / cell.cells * np.array(bands).transpose(2, 0, 1)
    before, after = np.split(1000 * series.voltages_v(density), [len(past.fits)])
    line = np.polyval(np.polyfit(past.age_h, before, 1), ages_h[:, None])
    forecasts = {"last_curve_mv": np.tile(before[-1], (len(ages_h), 1)), "line_mv": line, "ours_mv": ours}
    rows = {
        label: {name: rmse(after[part], each[part]) for name, each in forecasts.items()}
        | {"coverage": ((low <= after) & (after <= high))[part].mean(), "width_mv": (high - low)[part].mean()}
        for label, part in [
            *((f"{age:g} h", np.s_[row : row + 1]) for row, age in enumerate(ages_h)),
            ("all", np.s_[:]),
        ]
    }
    return pd.DataFrame(rows).T
