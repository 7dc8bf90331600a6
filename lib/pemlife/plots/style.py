"""One look for every figure. Figures are built without pyplot, so they need no display and no closing."""

from io import BytesIO
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

# Okabe and Ito's palette, which stays distinct with every common kind of colour blindness.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY, YELLOW = (
    "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#F0E442",
)  # fmt: skip
GREY, INK = "#999999", "#222222"
PALETTE = [BLUE, ORANGE, GREEN, RED, PURPLE, SKY, INK, GREY, YELLOW]

mpl.rcParams.update(
    {
        "axes.prop_cycle": cycler(color=PALETTE),
        "axes.grid": True,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.titlesize": "medium",
        "grid.alpha": 0.25,
        "legend.frameon": False,
        "legend.fontsize": "small",
        "lines.linewidth": 1.3,
    }
)


class InlineFigure(Figure):
    """A figure that shows itself as the last line of a notebook cell."""

    def _repr_png_(self) -> bytes:
        image = BytesIO()
        self.savefig(image, format="png", dpi=90)
        return image.getvalue()

    def __repr__(self) -> str:
        return "<figure>"


def panels(
    rows: int = 1, columns: int = 1, height_in: float = 3.6, width_in: float = 9, **options: Any
) -> tuple[Figure, Any]:
    """A figure and its axes; `options` go to `Figure.subplots`."""
    figure = InlineFigure(figsize=(width_in, height_in), layout="constrained")
    return figure, figure.subplots(rows, columns, **options)
