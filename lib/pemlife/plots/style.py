"""One look for every figure, set on the figure itself: matplotlib's global settings stay the user's.

Figures are built without pyplot, so they need no display and no closing.
"""

import re
import textwrap
import warnings
from io import BytesIO
from typing import Any
from unicodedata import east_asian_width

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import get_font_names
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
# A figure on a page is so narrow that its text can still be read when a phone shrinks it.
PAGE_WIDTH_IN, PAGE_DPI = 4.4, 200
LEAST_NOTEBOOK_PX = 570
TITLE_LETTERS_PER_IN = 10
# Matplotlib's own font has no Chinese, Japanese or Korean. Windows, macOS and Linux have some of these.
EAST_ASIAN_FONTS = (
    "Microsoft YaHei", "SimHei", "Yu Gothic", "Malgun Gothic", "PingFang SC", "Hiragino Sans GB",
    "Arial Unicode MS", "Noto Sans CJK SC", "Noto Sans CJK JP", "WenQuanYi Micro Hei", "WenQuanYi Zen Hei",
    "Droid Sans Fallback",
)  # fmt: skip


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
        ours: dict[str, Any] = {"fontsize": "medium", "parse_math": False}
        return super().set_title(_wrapped(label, self.figure), *arguments, **ours | options)

    def legend(self, *arguments: Any, **options: Any) -> Legend:
        return _literal(super().legend(*arguments, **LEGEND | options))


class InlineFigure(Figure):
    """A figure that shows itself as the last line of a notebook cell."""

    def suptitle(self, t: str, **options: Any) -> Text:
        return super().suptitle(_wrapped(t, self), **{"parse_math": False, **options})

    def legend(self, *arguments: Any, **options: Any) -> Legend:
        return _literal(super().legend(*arguments, **LEGEND | options))

    def draw(self, renderer: Any) -> None:
        """Letters that the usual font lacks come from an East Asian one. With none, they are boxes."""
        known = get_font_names()  # matplotlib logs a warning for each font that it is asked for in vain
        installed = [name for name in EAST_ASIAN_FONTS if name in known]
        for text in self.findobj(Text):
            text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), *installed])))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            super().draw(renderer)

    def _repr_png_(self) -> bytes:
        return png(self, max(90, round(LEAST_NOTEBOOK_PX / self.get_figwidth())))

    def __repr__(self) -> str:
        return "<figure>"


def _wrapped(title: str, figure: Any) -> str:
    """A title in lines that fit the figure. A Chinese letter is as wide as two of ours."""
    width = sum(2 if east_asian_width(letter) in ("W", "F") else 1 for letter in title)
    letters = TITLE_LETTERS_PER_IN * figure.get_figwidth() * len(title) / max(width, 1)
    return "\n".join(textwrap.fill(line, round(letters)) for line in title.splitlines())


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


def page_panels(rows: int = 1, height_in: float = 3.2, **options: Any) -> tuple[Figure, Any]:
    """`panels` for an HTML page: one above another, and as good on a phone as on a desk or on paper."""
    figure, axes = panels(rows, 1, height_in, PAGE_WIDTH_IN, **options)
    for panel in figure.axes:
        panel.locator_params("x", nbins=5)  # more ticks run into each other from 10,000 h on
    return figure, axes


def png(figure: Figure, dpi: int = 90) -> bytes:
    image = BytesIO()
    figure.savefig(image, format="png", dpi=dpi)
    return image.getvalue()
