"""The figure of an outlook."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pemlife.core import FloatArray
from pemlife.forecast.history import History
from pemlife.forecast.life import RemainingLife
from pemlife.forecast.outlook import Outlook
from pemlife.plots.style import GREEN, GREY, INK, PURPLE, RED, WINE, model_colour, model_line, page_panels

MOST_POINTS = 2000  # of a forecast; more cannot be seen
PAST_THE_LAST_LIFE = 1.25  # a whole long horizon would squeeze the history into a corner
PAST_THE_LAST_LOSS = 1.6  # and a whole collapse would flatten it


def plot_outlook(result: Outlook, title: str = "", record: History | None = None) -> Figure:
    """Draw the history, the forecast with its band, a least-squares line and the life to each loss.

    Parameters
    ----------
    result : Outlook
        From `outlook`. Earlier stacks are drawn too, and so is the forecast without them or without a plan.
    title : str
        Shown as plain text.
    record : History, optional
        A longer history of the same stack, to show what came after the origin.

    Returns
    -------
    matplotlib.figure.Figure
        The change in power over operating hours.
    """
    history, forecast, colour = result.history, result.forecast, model_colour(result.model)
    longest_life_h = max((life.median_operating_h or 0 for life in result.lives), default=0)
    end_h = history.origin_h + max(2 * history.span_h, PAST_THE_LAST_LIFE * longest_life_h)
    deepest = max([result.ageing.loss_percent, 1, *(life.loss_percent for life in result.lives)]) / 100
    end_h = forecast.time_h[forecast.rplr < -PAST_THE_LAST_LOSS * deepest].min(initial=end_h)
    count = max(int(np.searchsorted(forecast.time_h, end_h, side="right")), 1)
    shown = slice(0, count, count // MOST_POINTS + 1)
    time_h, band = forecast.time_h[shown], 100 * forecast.band[:, shown]

    figure, axes = page_panels(height_in=3.6)
    axes.plot(result.measured.time_h, 100 * result.measured.rplr, color=INK, lw=0.6, label="history")
    if record is not None:
        after = (record.time_h > history.origin_h) & (record.time_h <= time_h[-1])
        axes.plot(record.time_h[after], 100 * record.rplr[after], color=GREY, lw=0.6, label="what came next")
    label = "planned duty" if result.at_present_duty else "forecast"
    axes.plot(time_h, 100 * forecast.rplr[shown], color=colour, lw=1.1, label=label, zorder=3)
    _draw_alternatives(axes, result, time_h)
    bottom, top = axes.set_ylim(_power_limits(result, band, *axes.get_ylim()))
    axes.fill_between(time_h, *band, color=colour, alpha=0.18, lw=0, label="90 % band")
    ends_h = time_h[[0, -1]]
    axes.plot(ends_h, 100 * result.straight_line(ends_h), lw=0.9, **model_line("line (least squares)"))
    axes.axvline(history.origin_h, color=GREY, lw=0.8)
    axes.text(history.origin_h, top, " now", va="top", size="small")
    for life in result.lives:
        if bottom < -life.loss_percent < top:
            _draw_life(axes, life, history, time_h[-1])
    axes.set(xlabel="operating hours", ylabel="change in power (%)")
    axes.locator_params(nbins=6)
    axes.set_title(title)
    figure.legend(loc="outside lower center", ncols=2)
    return figure


def _draw_alternatives(axes: Axes, result: Outlook, time_h: FloatArray) -> None:
    """The earlier stacks' trends, and the forecasts without the plan and without those stacks."""
    for number, stack in enumerate(result.history.earlier.stacks if result.history.earlier else ()):
        seen, label = stack.ages_h <= time_h[-1], None if number else "earlier stacks"
        axes.plot(stack.ages_h[seen], 100 * stack.trend[seen], color=GREEN, lw=0.6, label=label)
    present, alone = result.at_present_duty, result.without_earlier
    for other, label, colour in ((present, "present duty", WINE), (alone, "from this log alone", PURPLE)):
        if other is not None:
            rplr = np.interp(time_h, other.forecast.time_h, other.forecast.rplr, right=np.nan)
            axes.plot(time_h, 100 * rplr, "-.", color=colour, lw=0.8, label=label)


def _power_limits(result: Outlook, band: FloatArray, bottom: float, top: float) -> tuple[float, float]:
    """Room for the curves and the nearest loss, and for as much of the band as does not flatten them."""
    levels = sorted((-life.loss_percent for life in result.lives), reverse=True)
    bottom = min([bottom, *levels[:1]])
    height = top - bottom
    in_reach = [level for level in levels if level > bottom - height / 2]
    lowest = min([bottom, max(band.min(), bottom - height / 3), *in_reach])
    highest = max(top, min(band.max(), top + height / 2))
    return lowest - 0.05 * height, highest + 0.05 * height


def _draw_life(axes: Axes, life: RemainingLife, history: History, end_h: float) -> None:
    """A line at the loss, and a bar for the life's interval. An arrow says that it runs on."""
    level = -life.loss_percent
    axes.axhline(level, color=RED, lw=0.8, ls=":")
    axes.text(history.time_h[0], level, f"{life.loss_percent:g} % loss", color=RED, va="bottom", size="small")
    if life.status != "already_reached" and life.low_operating_h is not None:
        ahead_h = (life.low_operating_h, life.median_operating_h, life.high_operating_h)
        ages_h = history.origin_h + np.array([np.inf if hours is None else hours for hours in ahead_h])
        dot = [1] if ages_h[1] <= end_h else []
        axes.plot(np.minimum(ages_h, end_h), [level] * 3, "o-", color=RED, markevery=dot, zorder=4)
        if ages_h[0] <= end_h < ages_h[-1]:
            axes.plot(end_h, level, ">", color=RED)
