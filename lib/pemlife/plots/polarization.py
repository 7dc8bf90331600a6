"""Figures of polarization curves, their fits and their ageing. Voltages are per cell."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pemlife.core import FloatArray
from pemlife.logs.series.ages import AgeUnit
from pemlife.plots.style import BLUE, GREEN, GREY, INK, ORANGE, PALETTE, PURPLE, RED, model_line, panels
from pemlife.voltage.ageing import Series, forecast_curve
from pemlife.voltage.breakdown import Breakdown
from pemlife.voltage.cell import Cell
from pemlife.voltage.model import LOSSES, Parameters, cell_voltage_v, nernst_v, unchecked_voltage_v
from pemlife.voltage.ohmic import NOT_MEASURED

if TYPE_CHECKING:
    from pemlife.voltage.fit import Fit
    from pemlife.voltage.fit.conditions import ConditionsFit

CURRENT, VOLTAGE = "current density (A/cm²)", "cell voltage (V)"
AGES = {"hours": "age (h)", "cycles": "age (stress cycles)"}
MOST_AGES = 10
# Each part of a loss: its title and its colour.
MEASURED_PARTS = {
    "activation": ("activation", BLUE),
    "ohmic": ("ohmic, from the measured resistance", ORANGE),
    "transport": ("transport", GREEN),
}
CURVE_PARTS = {
    "activation": ("activation", BLUE),
    "proportional": ("in proportion to current:\nohmic or transport", PURPLE),
    "bend": ("the bend: transport", GREEN),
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


def plot_fit(fit: "Fit", title: str = "Polarization curve") -> Figure:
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
    search.yaxis.set_major_formatter("{x:g}")  # powers of ten would load the formula typesetter
    search.yaxis.set_minor_formatter("")
    for axes in figure.axes:
        axes.legend()
    return figure


def plot_conditions(result: "ConditionsFit", title: str = "Curves at several conditions") -> Figure:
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


def plot_parameters(runs: Sequence[Mapping[float, "Fit"]], labels: Mapping[str, str], title: str) -> Figure:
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
    for axes, (label, cycle) in zip(row, cycles.items(), strict=True):
        seconds = 3600 * (cycle.time_h - cycle.time_h.min())
        axes.plot(seconds, cycle.voltage_v, color=INK, linewidth=1, label="the cell")
        axes.plot(seconds, cycle.model_v, **model_line("static model"))
        axes.set(xlabel="time in the load cycle (s)", title=label)
    row[0].set(ylabel=VOLTAGE)
    row[0].legend()
    figure.suptitle(title)
    return figure


def plot_losses(
    table: pd.DataFrame, title: str, truth: pd.DataFrame | None = None, age_unit: AgeUnit = "hours"
) -> Figure:
    """A table from `track_losses`, with its 90 % intervals. It shows ohmic loss only if that was measured."""
    measured = "ohmic_source" in table and (table.ohmic_source != NOT_MEASURED).all()
    figure, row = panels(1, 3, height_in=3.4, sharey=True)
    for axes, (name, (label, colour)) in zip(
        row, (MEASURED_PARTS if measured else CURVE_PARTS).items(), strict=True
    ):
        axes.errorbar(table.index, table[f"{name}_mv"], table[f"{name}_mv_error"], fmt="o", color=colour)
        if truth is not None and f"{name}_mv" in truth:
            axes.plot(truth[f"{name}_mv"], "--", color=INK, label="truth")
            axes.legend(loc="upper left")
        axes.set(xlabel=AGES[age_unit], title=label)
    row[0].set(ylabel="loss gained (mV per cell)")
    figure.suptitle(title)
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


def plot_curves(result: Breakdown, title: str = "Curves and power over age") -> Figure:
    """The measured curves and the power at the rated current, each with its forecast and 90 % interval."""
    figure, (curves, power) = panels(1, 2, height_in=4.3)
    series, cell, future = result.series, result.series.cell, result.future
    for place, style in _by_age(series, series.age_h).items():
        points = series.sweeps[place].points
        curves.plot(points.current_a_cm2, points.voltage_v, ".-", markersize=3, linewidth=1, **style)
    power.plot(result.power.power_w, "o-", color=INK, label="measured")
    if future is not None:
        label = f"forecast for {series.said(future.age_h)}"
        density, per_cell = future.curve.current_a / cell.area_cm2, future.curve / cell.cells
        curves.plot(density, per_cell.voltage_v, "--", color=RED, label=label)
        curves.fill_between(
            density, per_cell.voltage_low_v, per_cell.voltage_high_v, color=RED, alpha=0.15, lw=0
        )
        rated = future.rated
        reach_w = [[rated.power_w - rated.power_low_w], [rated.power_high_w - rated.power_w]]
        power.errorbar(
            future.age_h, rated.power_w, reach_w, fmt="s", color=RED, label="forecast, 90 % interval"
        )
    curves.set(xlabel=CURRENT, ylabel=VOLTAGE, title="Polarization curves")
    power.set(xlabel=AGES[series.age_unit], ylabel="stack power (W)")
    power.set(title=f"Power at {result.power.current_a.iloc[0]:.4g} A")
    figure.legend(*curves.get_legend_handles_labels(), ncols=6, loc="outside lower center")
    power.legend()
    figure.suptitle(title)
    return figure


def plot_impedance(result: Breakdown, title: str = "Impedance over age") -> Figure:
    """Nyquist plots, and the resistances that they determine."""
    assert result.impedance is not None
    figure, (nyquist, change) = panels(1, 2, height_in=4, width_in=10.5, width_ratios=[3, 2])
    series, table = result.series, result.impedance
    for place, style in _by_age(series, table.index.to_numpy()).items():
        spectrum = result.spectra[place]
        shown = spectrum.height > -0.3 * spectrum.height.max()  # the cables' tail would dwarf the arcs
        nyquist.plot(spectrum.real[shown], spectrum.height[shown], linewidth=1, **style)
    nyquist.axhline(0, color=INK, linewidth=0.6)
    nyquist.set(xlabel="Re Z (mΩ·cm² per cell)", ylabel="−Im Z (mΩ·cm² per cell)", title="Nyquist plot")
    nyquist.set_aspect("equal", adjustable="datalim")
    figure.legend(*nyquist.get_legend_handles_labels(), ncols=MOST_AGES, loc="outside lower center")
    parts = {
        "hfr": ("high frequency (ohmic)", ORANGE),
        "arcs": ("all arcs", INK),
        "fast_arc": ("fast arc", BLUE),
        "slow_arc": ("slow arc", GREEN),
    }
    for name, (label, colour) in parts.items():
        if table[f"{name}_mohm_cm2"].notna().any():
            change.plot(table[f"{name}_mohm_cm2"], "o", color=colour, markersize=4, label=label)
    change.set(xlabel=AGES[series.age_unit], ylabel="mΩ·cm² per cell", title="Resistances", ylim=(0, None))
    if change.lines:
        change.legend()
    figure.suptitle(title)
    return figure


def plot_curve_forecast(series: Series, until_h: float, title: str, ages_h: Sequence[float] = ()) -> Figure:
    """Forecasts from the curves up to `until_h`: at `ages_h`, or beside each later curve."""
    figure, (change, power) = panels(1, 2, height_in=4)
    past, cell, density = series.until(until_h), series.cell, series.shared_a_cm2()
    measured_v = dict(zip(series.age_h, series.voltages_v(density), strict=True))
    amperes, first_v = density * cell.area_cm2, measured_v[series.age_h[0]]
    ahead_h = ages_h or series.age_h[len(past.age_h) :]
    bands = {age_h: forecast_curve(past, age_h, amperes) / cell.cells for age_h in ahead_h}

    def draw(axes: Axes, per_volt: float | FloatArray) -> None:
        lines = axes.plot(density, (per_volt * (past.voltages_v(density) - first_v)).T, color=GREY, lw=0.8)
        lines[0].set_label(f"curves up to {series.said(past.age_h[-1])}")
        for number, (age_h, band) in enumerate(bands.items()):
            colour, label = PALETTE[number % len(PALETTE)], f"forecast for {series.said(age_h)}"
            low, high = (
                per_volt * (edge_v - first_v) for edge_v in (band.voltage_low_v, band.voltage_high_v)
            )
            axes.plot(density, per_volt * (band.voltage_v - first_v), color=colour, label=label)
            axes.fill_between(density, low, high, color=colour, alpha=0.12, linewidth=0)
            if age_h in measured_v:
                axes.plot(density, per_volt * (measured_v[age_h] - first_v), ".", color=colour, markersize=4)

    draw(change, 1000)
    draw(power, amperes * cell.cells)
    change.set(
        xlabel=CURRENT, ylabel="change from the first curve (mV per cell)", title="Voltage, with 90 % bands"
    )
    power.set(
        xlabel=CURRENT, ylabel="change from the first curve (W)", title="Stack power; dots are later sweeps"
    )
    power.legend()
    figure.suptitle(title)
    return figure
