"""Figures of the default forecaster's insides: its parts and single paths."""

from matplotlib.figure import Figure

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
    axes.plot(time_h[model.healed], percent[model.healed], ".", color=RED, ms=3, label="dips that healed")
    axes.set(xlabel=TIME, ylabel=CHANGE, title=title)
    axes.legend()
    return figure


def plot_paths(model: RecoveryModel, horizon_h: float, count: int = 30, title: str = "") -> Figure:
    """Some trends that the history allows, each carried on as a smooth path, and the forecast's curve."""
    figure, axes = panels()
    history, forecast = model.history, model.forecast(horizon_h)
    past = model.trends.at(history.time_h)[:count] + model.wear.at(history.time_h)
    axes.plot(history.time_h, 100 * history.rplr, color=GREY, lw=0.7, label="hourly values")
    axes.plot(history.time_h, 100 * past.T, color=GREEN, lw=0.4, alpha=0.4)
    axes.plot(
        forecast.time_h, 100 * forecast.smooth[:count].T, color=model_colour(DEFAULT), lw=0.4, alpha=0.6
    )
    axes.plot(forecast.time_h, 100 * forecast.rplr, color=INK, label="the median of all paths")
    axes.set(xlabel=TIME, ylabel=CHANGE, title=title)
    axes.legend()
    return figure
