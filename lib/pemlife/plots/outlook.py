"""The figure of an outlook."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pemlife.core import FloatArray
from pemlife.forecast.history import History
from pemlife.forecast.life import RemainingLife
from pemlife.forecast.models.baselines import line
from pemlife.forecast.outlook import Outlook
from pemlife.plots.style import GREY, INK, POWER, RED, model_colour, model_line, panels

MOST_POINTS = 2000  # of a forecast; more cannot be seen
PAST_THE_LAST_LIFE = 1.25  # a whole long horizon would squeeze the history into a corner


def plot_outlook(result: Outlook, title: str = "", record: History | None = None) -> Figure:
    """The history, the forecast with its band, a line and each life. `record` adds what came after."""
    history, forecast, colour = result.history, result.forecast, model_colour(result.model)
    longest_life_h = max((life.median_operating_h or 0 for life in result.lives), default=0)
    end_h = history.origin_h + max(2 * history.span_h, PAST_THE_LAST_LIFE * longest_life_h)
    count = max(int(np.searchsorted(forecast.time_h, end_h, side="right")), 1)
    shown = slice(0, count, count // MOST_POINTS + 1)
    time_h, band = forecast.time_h[shown], 100 * forecast.band[:, shown]

    figure, axes = panels(height_in=4.2)
    axes.plot(result.measured.time_h, 100 * result.measured.rplr, color=INK, lw=0.7, label="history")
    if record is not None:
        after = (record.time_h > history.origin_h) & (record.time_h <= time_h[-1])
        axes.plot(record.time_h[after], 100 * record.rplr[after], color=GREY, lw=0.7, label="what came next")
    remark = result.model if result.at_present_duty is None else "planned duty"
    axes.plot(time_h, 100 * forecast.rplr[shown], color=colour, lw=1.3, label=f"forecast ({remark})")
    if result.at_present_duty is not None:
        other = result.at_present_duty.forecast
        present = 100 * np.interp(time_h, other.time_h, other.rplr, right=np.nan)
        axes.plot(time_h, present, "-.", color=INK, lw=0.8, label="present duty")
    bottom, top = axes.set_ylim(_power_limits(result, band, *axes.get_ylim()))
    axes.fill_between(time_h, *band, color=colour, alpha=0.18, lw=0, label="90 % band")
    ends_h = time_h[[0, -1]]
    axes.plot(ends_h, 100 * line(history, ends_h), lw=1, **model_line("line (least squares)"))
    axes.axvline(history.origin_h, color=GREY, lw=0.8)
    axes.text(history.origin_h, top, " now", va="top")
    for life in result.lives:
        if -life.loss_percent > bottom:
            _draw_life(axes, life, history, time_h[-1])
    axes.set(xlabel="operating hours", ylabel=POWER)
    axes.set_title(title)
    figure.legend(loc="outside lower center", ncols=6)
    return figure


def _power_limits(result: Outlook, band: FloatArray, bottom: float, top: float) -> tuple[float, float]:
    """Room for the curves, and for as much of the band and the losses as does not flatten them."""
    height = top - bottom
    losses_in_reach = [-life.loss_percent for life in result.lives if -life.loss_percent > bottom - height]
    lowest = min(bottom, max(band.min(), bottom - height / 2), *losses_in_reach)
    highest = max(top, min(band.max(), top + height / 2))
    return lowest - 0.05 * height, highest + 0.05 * height


def _draw_life(axes: Axes, life: RemainingLife, history: History, end_h: float) -> None:
    """A line at the loss, and a bar for the life's interval. An arrow says that it runs on."""
    level = -life.loss_percent
    axes.axhline(level, color=RED, lw=0.8, ls=":")
    axes.text(history.time_h[0], level, f"{life.loss_percent:g} % loss", color=RED, va="bottom")
    if life.status == "forecast":
        ahead_h = (life.low_operating_h, life.median_operating_h, life.high_operating_h)
        ages_h = history.origin_h + np.array([np.inf if hours is None else hours for hours in ahead_h])
        axes.plot(np.minimum(ages_h, end_h), [level] * 3, "o-", color=RED, markevery=[1])
        if ages_h[-1] > end_h:
            axes.plot(end_h, level, ">", color=RED)
