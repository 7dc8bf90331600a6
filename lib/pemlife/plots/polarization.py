"""Figures of polarization curves, their fits and their ageing. Voltages are per cell."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure

from pemlife.core import FloatArray
from pemlife.logs.series.ages import AgeUnit
from pemlife.plots.style import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PALETTE,
    PURPLE,
    RED,
    model_line,
    page_panels,
    panels,
)
from pemlife.voltage.ageing import Series, forecast_curve
from pemlife.voltage.breakdown import Breakdown
from pemlife.voltage.cell import Cell
from pemlife.voltage.fit import Fit
from pemlife.voltage.fit.conditions import ConditionsFit
from pemlife.voltage.losses import known_parts
from pemlife.voltage.model import LOSSES, Parameters, cell_voltage_v, nernst_v, unchecked_voltage_v

CURRENT, VOLTAGE = "current density (A/cm²)", "cell voltage (V)"
AGES = {"hours": "age (h)", "cycles": "age (stress cycles)"}
MOST_AGES = 10
AGES_BELOW = {"ncols": 3, "loc": "upper center", "borderaxespad": 4.5, "bbox_to_anchor": (0.45, 0)}
PART_COLOURS = {
    "activation": BLUE,
    "ohmic": ORANGE,
    "transport": GREEN,
    "proportional": PURPLE,
    "bend": GREEN,
}


def plot_model(
    current_a_cm2: FloatArray, cells: Mapping[str, Cell], parameters: Parameters, title: str
) -> Figure:
    """The curve under each set of conditions, and each loss under the first."""
    figure, (curve, parts) = panels(1, 2)
    for label, cell in cells.items():
        curve.plot(current_a_cm2, cell_voltage_v(current_a_cm2, cell, parameters), label=label)
    label, cell = next(iter(cells.items()))
    curve.plot(
        current_a_cm2, nernst_v(current_a_cm2, cell), "--", color=GREY, label=f"Nernst potential, {label}"
    )
    for name, loss in LOSSES.items():
        parts.plot(current_a_cm2, 1000 * loss(current_a_cm2, cell, parameters), label=name)
    curve.set(xlabel=CURRENT, ylabel=VOLTAGE, title=title)
    parts.set(xlabel=CURRENT, ylabel="loss (mV per cell)", title=f"Its losses, {label}")
    curve.legend()
    parts.legend()
    return figure


def plot_fit(fit: Fit, title: str = "Polarization curve") -> Figure:
    """The curve, what the model misses, and the convergence of the search."""
    figure, (curve, misses, search) = panels(1, 3, width_in=10.5)
    density, measured_v = fit.points.current_a_cm2, fit.points.voltage_v
    smooth = np.geomspace(density[0], density[-1], 300)
    curve.plot(density, measured_v, "o", color=GREY, markersize=4, label="points")
    curve.plot(smooth, unchecked_voltage_v(smooth, fit.cell, fit.parameters), color=BLUE, label="model")
    gwo_v = unchecked_voltage_v(density, fit.cell, fit.gwo_parameters)
    misses.plot(density, 1000 * (gwo_v - measured_v), ".-", color=RED, label="GWO")
    misses.plot(density, 1000 * (fit.model_v - measured_v), ".-", color=BLUE, label="polished")
    search.plot(1000 * fit.gwo_rmse_v, color=RED, label="GWO, best so far")
    search.axhline(1000 * fit.rmse_v, color=BLUE, label="polished")
    curve.set(xlabel=CURRENT, ylabel=VOLTAGE, title=title)
    misses.set(xlabel=CURRENT, ylabel="model − points (mV per cell)", title="What the model misses")
    search.set(xlabel="iteration", ylabel="RMSE (mV per cell)", title="Convergence", yscale="log")
    for axes in figure.axes:
        axes.legend()
    return figure


def plot_conditions(result: ConditionsFit, title: str = "Curves at several conditions") -> Figure:
    """Each curve beside the one model of them all, and the errors on each curve when it is left out."""
    figure, (curves, errors) = panels(1, 2, height_in=4.4, width_in=10.5)
    for name, fit in result.fits.items():
        density = fit.points.current_a_cm2
        (dots,) = curves.plot(density, fit.points.voltage_v, ".", label=name)
        curves.plot(
            density, unchecked_voltage_v(density, fit.cell, result.parameters), color=dots.get_color()
        )
    ways = {
        "model_mv": ("the model", RED, "o"),
        "interpolated_mv": ("interpolated between curves", BLUE, "s"),
        "no_correction_mv": ("no correction", GREY, "D"),
    }
    places = np.arange(len(result.errors))
    for column, (label, colour, marker) in ways.items():
        if result.errors[column].notna().any():
            errors.plot(result.errors[column], places, marker, color=colour, label=label)
    errors.set_yticks(places, result.errors.index, parse_math=False)
    errors.invert_yaxis()
    errors.set(xlim=(0, None), xlabel="RMSE (mV per cell)", title="On each curve, left out of the fit")
    curves.set(xlabel=CURRENT, ylabel=VOLTAGE, title="Measured (dots), and one model of all (lines)")
    curves.legend()
    errors.legend()
    figure.suptitle(title)
    return figure


def plot_parameters(runs: Sequence[Mapping[float, Fit]], labels: Mapping[str, str], title: str) -> Figure:
    """What GWO finds at each age, as in Figure 4 of Liu et al. 2025, with a line for each run."""
    figure, grid = panels(2, (len(labels) + 1) // 2, height_in=4.6, sharex=True, squeeze=False)
    for axes, (name, label) in zip(grid.flat, labels.items(), strict=False):
        for run in runs:
            axes.plot(list(run), [getattr(fit.gwo_parameters, name) for fit in run.values()], ".-")
        axes.set(ylabel=label, xlabel=AGES["hours"] if axes in grid[-1] else "")
    figure.suptitle(title)
    return figure


def plot_static(cycles: Mapping[str, pd.DataFrame], title: str) -> Figure:
    """Measured `voltage_v` beside `model_v` over each load cycle, as in Figure 3 of Liu et al. 2025."""
    figure, row = panels(1, len(cycles), width_in=10.5, sharey=True)
    for axes, (label, rows) in zip(row, cycles.items(), strict=True):
        seconds = 3600 * (rows.time_h - rows.time_h.min())
        axes.plot(seconds, rows.voltage_v, color=INK, linewidth=1, label="the cell")
        axes.plot(seconds, rows.model_v, **model_line("static model"))
        axes.set(xlabel="time in the load cycle (s)", title=label)
    row[0].set(ylabel=VOLTAGE)
    row[0].legend()
    figure.suptitle(title)
    return figure


def plot_losses(
    table: pd.DataFrame, title: str, truth: pd.DataFrame | None = None, age_unit: AgeUnit = "hours"
) -> Figure:
    """A table from `track_losses`, with its 90 % intervals. It shows ohmic loss only if that was measured."""
    figure, axes = page_panels(height_in=3.8)
    for part, label in known_parts(table).items():
        loss_mv, error_mv, colour = table[f"{part}_mv"], table[f"{part}_mv_error"], PART_COLOURS[part]
        axes.plot(loss_mv, "o-", color=colour, markersize=4, label=label)
        axes.fill_between(table.index, loss_mv - error_mv, loss_mv + error_mv, color=colour, alpha=0.15, lw=0)
        if truth is not None and f"{part}_mv" in truth:
            axes.plot(truth[f"{part}_mv"], "--", color=INK, linewidth=1)
    if truth is not None:
        axes.plot([], "--", color=INK, linewidth=1, label="the simulated truth")
    axes.set(xlabel=AGES[age_unit], ylabel="loss gained (mV per cell)", title=title)
    figure.legend(loc="outside lower center")
    return figure


def _by_age(series: Series, ages_h: FloatArray) -> dict[int, dict[str, Any]]:
    """The places in `ages_h` to draw, each with a colour from dark to light. Of many ages, ten."""
    distinct = np.unique(ages_h)
    drawn = distinct[np.unique(np.linspace(0, len(distinct) - 1, MOST_AGES).round().astype(int))]
    styles = {}
    for age_h, colour in zip(drawn, colormaps["viridis"](np.linspace(0, 0.9, len(drawn))), strict=True):
        first, *repeats = np.flatnonzero(ages_h == age_h).tolist()
        styles[first] = {"color": colour, "label": series.said(age_h)}
        styles |= {place: {"color": colour} for place in repeats}
    return styles


def plot_growth(series: Series, current_a_cm2: FloatArray, lost_v: FloatArray, title: str) -> Figure:
    """Each curve's row of `lost_v` against current."""
    figure, axes = panels(width_in=7.5)
    for place, style in _by_age(series, series.age_h).items():
        axes.plot(current_a_cm2, 1000 * lost_v[place], ".-", markersize=3, **style)
    axes.set(xlabel=CURRENT, ylabel="loss (mV per cell)", title=title)
    figure.legend(loc="outside right center")
    return figure


def plot_curves(result: Breakdown, title: str = "Polarization curves over age") -> Figure:
    """The measured curves and the power at the rated current, each with its forecast and 90 % interval."""
    figure, (curves, power) = page_panels(2, 6.8, height_ratios=[3, 2])
    series, cell, future = result.series, result.series.cell, result.future
    for place, style in _by_age(series, series.age_h).items():
        points = series.sweeps[place].points
        curves.plot(points.current_a_cm2, points.voltage_v, ".-", markersize=3, linewidth=1, **style)
    power.plot(result.power.power_w, "o-", color=INK, label="measured")
    if future is not None:
        density, per_cell = future.curve.current_a / cell.area_cm2, future.curve / cell.cells
        curves.plot(density, per_cell.voltage_v, "--", color=RED, label="forecast")
        curves.fill_between(
            density, per_cell.voltage_low_v, per_cell.voltage_high_v, color=RED, alpha=0.15, lw=0
        )
        rated = future.rated
        reach_w = [[rated.power_w - rated.power_low_w], [rated.power_high_w - rated.power_w]]
        label = f"forecast for {series.said(future.age_h)}"
        power.errorbar(future.age_h, rated.power_w, reach_w, fmt="s", color=RED, label=label)
    curves.set(xlabel=CURRENT, ylabel=VOLTAGE, title=title)
    power.set(xlabel=AGES[series.age_unit], ylabel="stack power (W)")
    power.set(title=f"Power at {result.power.current_a.iloc[0]:.4g} A")
    curves.legend(**AGES_BELOW)
    power.legend()
    return figure


def plot_impedance(result: Breakdown, title: str = "Nyquist plot at each age") -> Figure:
    """Nyquist plots, and the resistances that they determine."""
    assert result.impedance is not None
    figure, (nyquist, change) = page_panels(2, 6.2)
    series, table = result.series, result.impedance
    for place, style in _by_age(series, table.index.to_numpy()).items():
        spectrum = result.spectra[place]
        shown = spectrum.height > -0.3 * spectrum.height.max()  # the cables' tail would dwarf the arcs
        nyquist.plot(spectrum.real[shown], spectrum.height[shown], linewidth=1, **style)
    nyquist.axhline(0, color=INK, linewidth=0.6)
    nyquist.set(xlabel="Re Z (mΩ·cm² per cell)", ylabel="−Im Z (mΩ·cm² per cell)", title=title)
    nyquist.set_aspect("equal", adjustable="datalim")
    nyquist.legend(**AGES_BELOW)
    parts = {
        "hfr": ("ohmic", ORANGE),
        "arcs": ("all arcs", INK),
        "fast_arc": ("fast arc", BLUE),
        "slow_arc": ("slow arc", GREEN),
    }
    for name, (label, colour) in parts.items():
        if table[f"{name}_mohm_cm2"].notna().any():
            change.plot(table[f"{name}_mohm_cm2"], "o", color=colour, markersize=4, label=label)
    change.set(xlabel=AGES[series.age_unit], ylabel="mΩ·cm² per cell", title="Resistances", ylim=(0, None))
    if change.lines:
        change.legend(ncols=2)
    return figure


def plot_curve_forecast(series: Series, until_h: float, title: str) -> Figure:
    """Forecasts from the curves up to `until_h`, beside each later curve."""
    figure, axes = panels(width_in=7.5, height_in=4)
    past, cell, density = series.until(until_h), series.cell, series.shared_a_cm2()
    measured_v = pd.DataFrame(series.voltages_v(density).T, density, series.age_h)
    first_v = measured_v.iloc[:, 0].to_numpy()
    changes_mv = 1000 * measured_v.sub(first_v, axis=0)
    lines = axes.plot(changes_mv[past.age_h], color=GREY, linewidth=0.8)
    lines[0].set_label(f"curves up to {series.said(past.age_h[-1])}")
    for age_h, colour in zip(series.age_h[len(past.age_h) :], cycle(PALETTE)):
        band_v = forecast_curve(past, age_h, density * cell.area_cm2) / cell.cells
        band_mv = 1000 * band_v.sub(first_v, axis=0)
        axes.plot(density, band_mv.voltage_v, color=colour, label=f"forecast for {series.said(age_h)}")
        axes.fill_between(
            density, band_mv.voltage_low_v, band_mv.voltage_high_v, color=colour, alpha=0.12, lw=0
        )
        axes.plot(changes_mv[age_h], ".", color=colour, markersize=4)
    axes.set(xlabel=CURRENT, ylabel="change from the first curve (mV per cell)", title=title)
    axes.legend(title="90 % bands; dots are later sweeps", title_fontsize="small")
    return figure
