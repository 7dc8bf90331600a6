"""Draws the sketch of an outlook."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pemlife.core import FloatArray
from pemlife.plots.sketch import POWER, Sketch
from pemlife.plots.style import GREY, INK, RED, model_colour, model_line, panels


def draw_outlook(sketch: Sketch, title: str = "") -> Figure:
    """The history, the forecast with its band, a straight line, and the life to each loss."""
    figure, axes = panels(height_in=4.2)
    colour, time_h = model_colour(sketch.model), sketch.forecast[0]
    axes.plot(*sketch.history, color=INK, lw=0.7, label="history")
    if sketch.later is not None:
        axes.plot(*sketch.later, color=GREY, lw=0.7, label="what came next")
    remark = sketch.model if sketch.at_present_duty is None else "planned duty"
    axes.plot(*sketch.forecast, color=colour, lw=1.3, label=f"forecast ({remark})")
    if sketch.at_present_duty is not None:
        axes.plot(*sketch.at_present_duty, "-.", color=INK, lw=0.8, label="present duty")
    bottom, top = axes.set_ylim(_power_limits(sketch, *axes.get_ylim()))
    axes.fill_between(time_h, *sketch.band, color=colour, alpha=0.18, lw=0, label="90 % band")
    axes.plot(*sketch.line, lw=1, **model_line("line (least squares)"))
    axes.axvline(sketch.now_h, color=GREY, lw=0.8)
    axes.text(sketch.now_h, top, " now", va="top")
    for loss_percent, ages_h in sketch.lives.items():
        if -loss_percent > bottom:
            axes.axhline(-loss_percent, color=RED, lw=0.8, ls=":")
            axes.text(sketch.history[0][0], -loss_percent, f"{loss_percent:g} % loss", color=RED, va="bottom")
            if ages_h is not None:
                _draw_life(axes, -loss_percent, ages_h, time_h[-1])
    axes.set(xlabel="operating hours", ylabel=POWER)
    axes.set_title(title)
    figure.legend(loc="outside lower center", ncols=6)
    return figure


def _power_limits(sketch: Sketch, bottom: float, top: float) -> tuple[float, float]:
    """Room for the curves, and for as much of the band and the losses as does not flatten them."""
    height = top - bottom
    losses_in_reach = [-loss for loss in sketch.lives if -loss > bottom - height]
    lowest = min(bottom, max(sketch.band.min(), bottom - height / 2), *losses_in_reach)
    highest = max(top, min(sketch.band.max(), top + height / 2))
    return lowest - 0.05 * height, highest + 0.05 * height


def _draw_life(axes: Axes, level: float, ages_h: FloatArray, end_h: float) -> None:
    """A bar for the life's interval. An arrow says that it runs on."""
    axes.plot(np.minimum(ages_h, end_h), [level] * 3, "o-", color=RED, markevery=[1])
    if ages_h[-1] > end_h:
        axes.plot(end_h, level, ">", color=RED)
