"""Figures for the first paper: decompositions, the swarm, forecasts and remaining life."""

import math

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from pemlife.core import FloatArray
from pemlife.decompose.bands import BANDS, Decomposition
from pemlife.forecast.history import History
from pemlife.plots.style import BLUE, GREEN, GREY, ORANGE, model_line, panels

BAND_COLOURS = {"discarded": GREY, "fast": ORANGE, "medium": GREEN, "slow": BLUE}
LEGEND_COLUMNS = 5


def plot_parts(split: Decomposition, title: str) -> Figure:
    """Each part against time, in the colour of its band (the paper's Figures 5, 7 and 9)."""
    rows = math.ceil(len(split.parts) / 3)
    figure, axes = panels(rows, 3, height_in=1.0 * rows + 0.6, sharex=True)
    for axis, name, part, band in zip(axes.flat, split.names, split.parts, split.band, strict=False):
        axis.plot(100 * part, color=BAND_COLOURS[band], linewidth=0.8)
        axis.set_title(f"{name}: {band}", fontsize="small", loc="left")
    for axis in axes.flat[len(split.parts) :]:
        axis.set_visible(False)
    figure.suptitle(title)
    figure.supxlabel("Time (h)", fontsize="medium")
    figure.supylabel("RPLR (%)", fontsize="medium")
    return figure


def plot_bands(splits: dict[str, Decomposition]) -> Figure:
    """A column for each titled series: its three bands, with the series itself behind the slow one."""
    figure, axes = panels(3, len(splits), height_in=5, sharex="col", sharey="row", squeeze=False)
    for column, (title, split) in zip(axes.T, splits.items(), strict=True):
        column[-1].plot(100 * split.parts.sum(axis=0), color=GREY, linewidth=0.8)
        for axis, name, band in zip(column, BANDS, split.bands(), strict=True):
            axis.plot(100 * band, color=BAND_COLOURS[name])
        column[0].set_title(title)
        column[-1].set_xlabel("Time (h)")
    for axis, name in zip(axes[:, 0], BANDS, strict=True):
        axis.set_ylabel(f"{name.capitalize()} RPLR (%)")
    return figure


def plot_trend_ends(values: FloatArray, trends: dict[str, FloatArray], last_h: int = 80) -> Figure:
    """The last hours of a simulated series and of the trends found in it."""
    figure, axis = panels(height_in=3.2)
    hours = np.arange(len(values))[-last_h:]
    axis.plot(hours, 100 * values[hours], ".", color=GREY, label="series")
    for name, trend in trends.items():
        axis.plot(hours, 100 * trend[hours], label=name, linewidth=2)
    axis.set(title="The end of a simulated falling line", xlabel="Time (h)", ylabel="RPLR (%)")
    axis.legend()
    return figure


def plot_leak(actual: FloatArray, forecasts: dict[str, FloatArray]) -> Figure:
    """Forecast changes of a random walk against the actual ones."""
    figure, axes = panels(1, len(forecasts), sharex=True, sharey=True)
    for axis, (name, forecast) in zip(axes, forecasts.items(), strict=True):
        axis.axline((0, 0), slope=1, color=GREY, label="a perfect forecast")
        axis.plot(actual, forecast, ".")
        axis.set(title=f"Simulated random walk, {name}", xlabel="Actual change (steps)")
    axes[0].set_ylabel("Forecast change (steps)")
    axes[0].legend()
    return figure


def plot_convergence(costs: dict[str, FloatArray], title: str) -> Figure:
    """The best cost of each model's swarm after each iteration."""
    figure, axis = panels(height_in=3.6)
    for model, cost in costs.items():
        axis.plot(np.arange(len(cost)) + 1, 100 * cost, **model_line(model))
    axis.set(title=title, xlabel="Iteration", ylabel="Best cost so far (% RPLR)")
    axis.locator_params("x", integer=True)
    figure.legend(loc="outside lower center", ncols=LEGEND_COLUMNS)
    return figure


def plot_forecasts(cases: dict[str, tuple[History, pd.DataFrame]]) -> Figure:
    """For each title, a whole record and forecasts of its rest (the paper's Figures 6, 8 and 10)."""
    figure, axes = panels(len(cases), height_in=2.5 * len(cases) + 0.5, squeeze=False)
    for axis, (title, (whole, rest)) in zip(axes.flat, cases.items(), strict=True):
        axis.plot(whole.time_h, 100 * whole.rplr, color=GREY, linewidth=0.8, label="record")
        axis.axvspan(0, rest.index[0], color=GREY, alpha=0.12, linewidth=0, label="training")
        for model in rest.columns.drop("measured"):
            axis.plot(100 * rest[model], **model_line(model))
        axis.set(title=title, xlabel="Time (h)", ylabel="RPLR (%)")
    figure.legend(*axis.get_legend_handles_labels(), loc="outside lower center", ncols=LEGEND_COLUMNS)
    return figure


def plot_lives(lives: pd.DataFrame, title: str) -> Figure:
    """Remaining life with a column for each model, by "loss (%)" and "training (h)" (Figure 11)."""
    by_loss = lives.groupby("loss (%)")
    figure, axes = panels(1, len(by_loss), height_in=3.8, sharey=True, squeeze=False)
    for axis, (loss, rows) in zip(axes.flat, by_loss, strict=True):
        for model, life_h in rows.droplevel("loss (%)").items():
            axis.plot(life_h, marker="o", markersize=4, **model_line(model))
        axis.set(title=f"To a loss of {loss:g} %", xlabel="Training length (h)")
    axes[0, 0].set(ylabel="Remaining life (h)", ylim=0)
    figure.suptitle(title)
    figure.legend(*axis.get_legend_handles_labels(), loc="outside lower center", ncols=LEGEND_COLUMNS)
    return figure
