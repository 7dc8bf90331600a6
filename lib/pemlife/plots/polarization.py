"""Figures of polarization curves, their fits and their ageing. Voltages are per cell."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from pemlife.core import FloatArray
from pemlife.plots.style import BLUE, GREY, INK, ORANGE, PALETTE, panels
from pemlife.voltage.ageing import Series, forecast_curve
from pemlife.voltage.cell import Cell
from pemlife.voltage.fit import Fit
from pemlife.voltage.model import LOSSES, Parameters, cell_voltage_v, nernst_v, unchecked_voltage_v

CURRENT, VOLTAGE, AGE = "current density (A/cm²)", "cell voltage (V)", "age (h)"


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
    misses.plot(density, 1000 * (gwo_v - measured_v), ".-", color=ORANGE, label="GWO")
    misses.plot(density, 1000 * (fit.model_v - measured_v), ".-", color=BLUE, label="polished")
    search.semilogy(1000 * fit.gwo_rmse_v, color=ORANGE, label="GWO, best so far")
    search.axhline(1000 * fit.rmse_v, color=BLUE, label="polished")
    curve.set(xlabel=CURRENT, ylabel=VOLTAGE, title=title)
    misses.set(xlabel=CURRENT, ylabel="model − points (mV per cell)", title="What the model misses")
    search.set(xlabel="iteration", ylabel="RMSE (mV per cell)", title="Convergence")
    for axes in figure.axes:
        axes.legend()
    return figure


def plot_parameters(runs: Sequence[Series], names: Sequence[str], title: str) -> Figure:
    """What GWO finds at each age, as in Figure 4 of Liu et al. 2025, with a line for each run."""
    figure, grid = panels(2, (len(names) + 1) // 2, height_in=4.6, sharex=True, squeeze=False)
    for axes, name in zip(grid.flat, names, strict=False):
        for run in runs:
            axes.plot(run.age_h, [getattr(fit.gwo_parameters, name) for fit in run.fits], ".-")
        axes.set(ylabel=name, xlabel=AGE if axes in grid[-1] else "")
    figure.suptitle(title)
    return figure


def plot_losses(table: pd.DataFrame, title: str, truth: pd.DataFrame | None = None) -> Figure:
    """A table from `track_losses`, with its 90 % intervals."""
    figure, row = panels(1, 3, height_in=3.2, sharey=True)
    for axes, name, colour in zip(row, ("activation", "ohmic", "transport"), PALETTE, strict=False):
        axes.errorbar(
            table.index,
            table[f"{name}_mv"],
            table[f"{name}_mv_error"],
            fmt="o",
            color=colour,
            label="from the curves",
        )
        if truth is not None:
            axes.plot(truth[f"{name}_mv"], "--", color=INK, label="truth")
        axes.set(xlabel=AGE, title=name)
    row[0].set(ylabel="mV per cell")
    row[0].legend()
    figure.suptitle(title)
    return figure


def plot_curve_forecast(series: Series, until_h: float, title: str, ages_h: Sequence[float] = ()) -> Figure:
    """Forecasts from the curves up to `until_h`: at `ages_h`, or beside each later curve."""
    figure, (change, power) = panels(1, 2, height_in=4)
    past, cell = series.until(until_h), series.fits[0].cell
    density = series.shared_a_cm2()
    measured_v = dict(zip(series.age_h, series.voltages_v(density), strict=True))
    amperes, first_v = density * cell.area_cm2, measured_v[series.age_h[0]]
    for axes, scale in ((change, 1000), (power, amperes * cell.cells)):
        lines = axes.plot(
            density, (scale * (past.voltages_v(density) - first_v)).T, color=GREY, linewidth=0.8
        )
        lines[0].set_label(f"curves up to {past.age_h[-1]:g} h")
    for number, age_h in enumerate(ages_h or series.age_h[len(past.fits) :]):
        band = forecast_curve(past, age_h, amperes)[["voltage_low_v", "voltage_v", "voltage_high_v"]]
        for axes, scale in ((change, 1000), (power, amperes * cell.cells)):
            low, middle, high = scale * (band.to_numpy().T / cell.cells - first_v)
            axes.plot(density, middle, color=f"C{number}", label=f"forecast for {age_h:g} h")
            axes.fill_between(density, low, high, color=f"C{number}", alpha=0.12, linewidth=0)
            if age_h in measured_v:
                axes.plot(
                    density, scale * (measured_v[age_h] - first_v), ".", color=f"C{number}", markersize=4
                )
    change.set(
        xlabel=CURRENT, ylabel="change from the first curve (mV per cell)", title="Voltage, with 90 % bands"
    )
    power.set(
        xlabel=CURRENT, ylabel="change from the first curve (W)", title="Stack power; dots are later sweeps"
    )
    power.legend()
    figure.suptitle(title)
    return figure
