"""One look for every figure, set on the figure itself: matplotlib's global settings stay the user's.

Figures are built without pyplot, so they need no display and no closing.
"""

import copy
import re
import textwrap
from io import BytesIO
from typing import Any

from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.text import Text

# Okabe and Ito's palette, which stays distinct with every common kind of colour blindness.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY, YELLOW = (
    "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#F0E442",
)  # fmt: skip
GREY, INK = "#999999", "#222222"
PALETTE = [BLUE, ORANGE, GREEN, RED, PURPLE, SKY, INK, GREY, YELLOW]
# There are more models than colours, so these come from Paul Tol's muted scheme.
WINE, INDIGO, OLIVE, TEAL = "#882255", "#332288", "#999933", "#44AA99"

# Ours are blue, and each paper's own is red. Forecasters and trackers never share a figure.
MODEL_COLOURS = {
    "recovery": BLUE,
    "line": ORANGE,
    "drift": YELLOW,
    "line-half": "#DDCC77",
    "line-quarter": "#CC6677",
    "root-regression": "#117733",
    "last-value": PURPLE,
    "cv-triesn": RED,
    "c-triesn": WINE,
    "v-triesn": SKY,
    "triesn": OLIVE,
    "esn": INDIGO,
    "lstm": GREEN,
    "transformer": INK,
    "chronos-2": TEAL,
    "hybrid-residual": BLUE,
    "hybrid-lstm": RED,
    "hybrid-gru": WINE,
    "gru": SKY,
    "last voltage": PURPLE,
    "last voltage + model step": ORANGE,
    "static model": OLIVE,
}
BASELINE_DASHES = {
    "line": "--",
    "drift": "-.",
    "last-value": ":",
    "last voltage": ":",
    "last voltage + model step": "--",
    "static model": "-.",
}

POWER = "change in power, RPLR (%)"
LEGEND = {"frameon": False, "fontsize": "small"}
PHONE_WIDTH_IN, PHONE_DPI = 4.2, 150
PHONE_PANEL_HEIGHT_IN = 2.8
PHONE_TITLE_LETTERS = 40


def model_colour(label: str) -> str:
    """A model's colour in every figure. A remark may follow its name, as in "recovery, no stops"."""
    return MODEL_COLOURS.get(_model_name(label), GREY)


def model_line(label: str) -> dict[str, Any]:
    """Keywords for `Axes.plot`: the model's colour and label, with dashes if it is a naive baseline."""
    dashes = BASELINE_DASHES.get(_model_name(label), "-")
    return {"color": model_colour(label), "linestyle": dashes, "label": label}


def _model_name(label: str) -> str:
    return re.split(r"[,(]", label)[0].strip().lower()


class Panel(Axes):
    """Axes in our look. Titles and legends may hold users' text, so a `$` in them is no formula."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.set_prop_cycle(color=PALETTE)
        self.spines[["top", "right"]].set_visible(False)
        self.grid(alpha=0.25)
        self.set_title("")

    def set_title(self, label: str, *arguments: Any, **options: Any) -> Text:
        # With `y` given, matplotlib does not measure all the ticks again to place each title.
        ours: dict[str, Any] = {"fontsize": "medium", "parse_math": False, "y": 1}
        return super().set_title(label, *arguments, **ours | options)

    def legend(self, *arguments: Any, **options: Any) -> Legend:
        return _literal(super().legend(*arguments, **LEGEND | options))


class InlineFigure(Figure):
    """A figure that shows itself as the last line of a notebook cell."""

    def suptitle(self, t: str, **options: Any) -> Text:
        return super().suptitle(t, **{"parse_math": False, **options})

    def legend(self, *arguments: Any, **options: Any) -> Legend:
        return _literal(super().legend(*arguments, **LEGEND | options))

    def _repr_png_(self) -> bytes:
        return png(self)

    def __repr__(self) -> str:
        return "<figure>"


def _literal(legend: Legend) -> Legend:
    for text in legend.get_texts():
        text.set_parse_math(False)
    return legend


def panels(
    rows: int = 1, columns: int = 1, height_in: float = 3.6, width_in: float = 9, **options: Any
) -> tuple[Figure, Any]:
    """A figure and its axes; `options` go to `Figure.subplots`."""
    figure = InlineFigure(figsize=(width_in, height_in), layout="constrained")
    return figure, figure.subplots(rows, columns, subplot_kw={"axes_class": Panel}, **options)


def png(figure: Figure, dpi: int = 90) -> bytes:
    """The figure as an image. `savefig` would draw it twice, once just for the layout."""
    image, own_dpi = BytesIO(), figure.dpi
    figure.set_dpi(dpi)
    FigureCanvasAgg(figure).print_png(image)
    figure.set_dpi(own_dpi)
    return image.getvalue()


def for_phone(figure: Figure) -> Figure:
    """A narrow copy with text of the same size: panels one above another, and the legend below them."""
    narrow = copy.deepcopy(figure)
    shown = [axes for axes in narrow.axes if axes.get_visible() and axes.get_subplotspec()]
    height_in = narrow.get_figheight()
    if any(axes.get_gridspec().ncols > 1 for axes in shown):  # type: ignore[union-attr]
        height_in = PHONE_PANEL_HEIGHT_IN * _stack(narrow, shown)
    for title in [*narrow.texts, *(axes.title for axes in shown)]:
        title.set_text(textwrap.fill(title.get_text(), PHONE_TITLE_LETTERS))
    for axes in shown:
        if title_at_left := axes.get_title("left"):
            axes.set_title(textwrap.fill(title_at_left, PHONE_TITLE_LETTERS), loc="left")
    legends, narrow.legends = narrow.legends, []
    for legend in legends:
        labels = [textwrap.fill(text.get_text(), PHONE_TITLE_LETTERS // 2) for text in legend.get_texts()]
        handles: list[Any] = legend.legend_handles
        narrow.legend(handles, labels, loc="outside lower center", ncols=2)
    narrow.set_size_inches(PHONE_WIDTH_IN, height_in)
    return narrow


def _stack(figure: Figure, shown: list[Axes]) -> int:
    """Put the panels in one column, each with its own tick labels, and count the rows."""
    for hidden in [axes for axes in figure.axes if not axes.get_visible()]:
        figure.delaxes(hidden)
    places = list(dict.fromkeys(axes.get_subplotspec() for axes in shown))  # twin axes share one
    grid = figure.add_gridspec(len(places), 1)
    for axes in shown:
        axes.set_subplotspec(grid[places.index(axes.get_subplotspec())])
        if axes.yaxis.get_label_position() == "left":
            axes.tick_params(labelleft=True, labelbottom=True)
        for neighbour in axes.get_shared_y_axes().get_siblings(axes):
            axes.set_ylabel(axes.get_ylabel() or neighbour.get_ylabel())
    return len(places)
