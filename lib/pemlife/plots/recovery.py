"""Figures of the default forecaster's insides: its courses, its parts and single paths."""

import numpy as np
from matplotlib.figure import Figure

from pemlife.forecast.history import Forecast, History
from pemlife.forecast.models import DEFAULT
from pemlife.forecast.models.recovery import RecoveryModel
from pemlife.plots.style import GREEN, GREY, INK, RED, model_colour, panels

TIME, CHANGE = "operating time (h)", "change in power (%)"


def plot_parts(model: RecoveryModel, title: str = "") -> Figure:
    """What the default model takes for irreversible loss, recovery and dips."""
    figure, axes = panels()
    time_h, percent = model.history.time_h, 100 * model.history.rplr
    axes.plot(time_h, percent, color=GREY, lw=0.7, label="hourly values")
    axes.plot(time_h, 100 * model.fitted, color=model_colour(DEFAULT), label="fit")
    axes.plot(
        time_h, 100 * model.irreversible(time_h).mean(axis=0), color=GREEN, label="irreversible loss alone"
    )
    axes.plot(time_h[model.in_dip], percent[model.in_dip], ".", color=RED, ms=3, label="dips")
    axes.set(xlabel=TIME, ylabel=CHANGE, title=title)
    axes.legend()
    return figure


def plot_courses(model: RecoveryModel, horizon_h: float, title: str = "") -> Figure:
    """Each course of loss that counts, carried on, and drawn the heavier the more it counts."""
    figure, axes = panels()
    history = model.history
    time_h = np.linspace(history.time_h[0], history.origin_h + horizon_h, 200)
    axes.plot(history.time_h, 100 * history.rplr, color=GREY, lw=0.7)
    trends = model.fitted_trends(time_h)
    for course, weight, trend in zip(model.courses, model.weights, trends, strict=True):
        if weight > 0.05:
            axes.plot(time_h, 100 * trend, lw=0.5 + 4 * weight, label=f"{course}: {weight:.0%}")
    axes.set(xlabel=TIME, ylabel=CHANGE, title=title)
    axes.legend()
    return figure


def plot_paths(history: History, parts: dict[str, Forecast], count: int = 4, title: str = "") -> Figure:
    """A few paths of each part of a forecast, and of their sum, with the best estimate in black."""
    figure, rows = panels(len(parts) + 1, 1, height_in=7.5, sharex=True, height_ratios=[*[1] * len(parts), 2])
    time_h = next(iter(parts.values())).time_h
    whole = Forecast(
        time_h,
        np.sum([part.rplr for part in parts.values()], axis=0),
        np.sum([part.paths for part in parts.values()], axis=0),
    )
    for axes, (name, part) in zip(rows, {**parts, "their sum": whole}.items(), strict=True):
        axes.plot(time_h, 100 * part.paths[:count].T, lw=0.7)
        axes.plot(time_h, 100 * part.rplr, color=INK)
        axes.set_ylabel(f"{name} (%)")
    rows[-1].plot(history.time_h, 100 * history.rplr, color=GREY, lw=0.7)
    rows[-1].fill_between(time_h, *100 * whole.band, color=model_colour(DEFAULT), alpha=0.15, lw=0)
    rows[-1].set_xlabel(TIME)
    figure.suptitle(title)
    return figure
