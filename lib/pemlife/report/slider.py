"""A slider that moves the forecast's origin back through the history."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from IPython.core.pylabtools import print_figure
from ipywidgets import Image, IntSlider, VBox

from pemlife.forecast.models import minimum_hours
from pemlife.forecast.outlook import Outlook
from pemlife.health.rplr import Indicator
from pemlife.plots.forecast import plot_outlook


class LiveBox(VBox):
    def __repr__(self) -> str:
        """What a viewer without a kernel shows."""
        return "Run this notebook in JupyterLab to move the forecast's origin."


def origin_slider(health: Indicator, result: Outlook, forecast: Callable[..., Outlook], title: str) -> VBox:
    """Redraw `result` from an earlier origin. `forecast` is `outlook` with the settings that gave it."""
    history = result.history
    last_h = int(history.time_h[-1] + 0.5)
    first_h = int(history.time_h[: minimum_hours(result.model)][-1] + 0.5)
    slider = IntSlider(last_h, first_h, last_h, description="origin (h)", continuous_update=False)
    slider.layout.width = "95%"
    png = partial(print_figure, fmt="png", bbox_inches=None, dpi=90)
    picture = Image(value=png(plot_outlook(result, title)))

    def redraw(change: Any) -> None:
        earlier = replace(
            health, hourly=health.hourly[health.hourly.time_h < change.new], origin_h=change.new
        )
        moved = forecast(earlier, horizon_h=result.forecast.time_h[-1] - change.new, with_backtest=False)
        picture.value = png(plot_outlook(moved, title, history))

    slider.observe(redraw, "value")
    return LiveBox([slider, picture])
