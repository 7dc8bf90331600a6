"""A slider that moves "now" back through the history."""

from collections.abc import Callable
from typing import Any

from ipywidgets import HTML, Image, IntSlider, VBox

from pemlife.core import InputError
from pemlife.forecast.models import minimum_hours
from pemlife.forecast.outlook import Outlook
from pemlife.plots.outlook import plot_outlook
from pemlife.plots.style import PAGE_DPI, png
from pemlife.report.answer import answer_to
from pemlife.report.blocks import NOTEBOOK_PX, box, paragraph


class LiveBox(VBox):
    def __repr__(self) -> str:
        """What a viewer without a kernel shows."""
        return "Run this notebook in JupyterLab to forecast from an earlier hour."


def origin_slider(result: Outlook, forecast_from: Callable[[float], Outlook], title: str) -> VBox:
    """The forecast and its numbers from any earlier hour of the log, beside what came next in `result`.

    `forecast_from(hour)` must read the log again up to that hour, so that no correction has seen past it.
    """
    last_h = int(result.health.origin_h)
    first_h = min(int(result.health.hourly.time_h.head(minimum_hours(result.model)).iloc[-1] + 1), last_h)
    slider = IntSlider(last_h, first_h, last_h, description="log's hour", continuous_update=False)
    slider.layout.width = "95%"
    picture, numbers = Image(width=NOTEBOOK_PX), HTML()

    def show(moved: Outlook) -> None:
        picture.value = png(plot_outlook(moved, title, result.measured), PAGE_DPI)
        picture.layout.visibility = "visible"
        numbers.value = box(answer_to(moved).opening)._repr_html_()

    def move(change: Any) -> None:
        try:
            show(forecast_from(change.new))
        except InputError as refusal:
            picture.layout.visibility = "hidden"
            numbers.value = paragraph(str(refusal))._repr_html_()

    show(result)
    slider.observe(move, "value")
    return LiveBox([slider, picture, numbers])
