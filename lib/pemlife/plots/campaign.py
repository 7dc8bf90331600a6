"""Figures of many stacks."""

from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from pemlife.campaign.comparison import Comparison, Stack
from pemlife.forecast.history import History
from pemlife.forecast.knowledge import Earlier
from pemlife.plots.style import BLUE, GREY, INK, PALETTE, POWER, panels

COURSE_POINTS = 150  # a course is drawn as this many means, so that many stay apart
MOST_NAMED = 30  # more stacks than this are not named on the axis


def plot_comparison(result: Comparison, title: str = "") -> Figure:
    """Each stack's course, its rate over the whole test, and its life to the largest loss."""
    stacks = sorted(result.stacks, key=lambda stack: [*result.groups, None].index(stack.group))
    group_colours = dict(zip(result.groups, cycle(colour for colour in PALETTE if colour != GREY)))
    colours = [group_colours.get(stack.group or "", GREY if result.groups else BLUE) for stack in stacks]
    height_in = max(3.6, 1.2 + 0.17 * min(len(stacks), MOST_NAMED))
    figure, (courses, rates, lives) = panels(1, 3, height_in, width_in=10, width_ratios=[3, 2, 2])

    for stack, colour in zip(stacks, colours, strict=True):
        _draw_course(courses, stack, colour)
    courses.set(xlabel="operating hours", ylabel=POWER)
    _draw_intervals(rates, stacks, np.array([stack.rate_uv_per_h_per_cell for stack in stacks]), colours)
    rates.set_xlabel("rate (µV/h per cell)")
    if stacks[0].lives:
        _draw_lives(lives, stacks, colours)
    else:
        lives.set_visible(False)

    figure.suptitle(title)
    if result.groups:
        keys = [Line2D([], [], color=colour, marker="o") for colour in group_colours.values()]
        figure.legend(keys, result.groups, loc="outside lower center", ncols=min(len(keys), 6))
    return figure


def _draw_course(axes: Axes, stack: Stack, colour: str) -> None:
    time_h, rplr = stack.measured.time_h, stack.measured.rplr
    block = np.arange(len(time_h)) * min(COURSE_POINTS, len(time_h)) // len(time_h)
    sizes = np.bincount(block)
    axes.plot(
        np.bincount(block, time_h) / sizes, 100 * np.bincount(block, rplr) / sizes, color=colour, lw=0.9
    )


def _draw_lives(axes: Axes, stacks: list[Stack], colours: list[str]) -> None:
    """The age at the end of life, so that tests of different lengths compare. An arrow is an open end."""
    lives = [max(stack.lives, key=lambda life: life.loss_percent) for stack in stacks]
    ends_h = np.full((len(stacks), 3), np.inf)
    for row, (stack, life) in enumerate(zip(stacks, lives, strict=True)):
        left_h = (life.median_operating_h, life.low_operating_h, life.high_operating_h)
        ends_h[row] = [np.inf if hours is None else stack.operating_h + hours for hours in left_h]
        if life.status == "already_reached":
            measured = stack.measured
            ends_h[row] = measured.time_h[measured.rplr > -life.loss_percent / 100].max(initial=0)
    known_h = [*ends_h[np.isfinite(ends_h)], *(stack.operating_h for stack in stacks)]
    edge_h = 1.1 * max(known_h)
    _draw_intervals(axes, stacks, np.where(np.isinf(ends_h), [np.nan, edge_h, edge_h], ends_h), colours)
    open_rows = np.flatnonzero(np.isinf(ends_h).any(axis=1))
    axes.scatter(
        np.full(len(open_rows), edge_h), open_rows, s=20, c=[colours[row] for row in open_rows], marker=">"
    )
    axes.set(xlabel=f"age at {lives[0].loss_percent:g} % loss (h)", xlim=(0, 1.05 * edge_h))


def _draw_intervals(axes: Axes, stacks: list[Stack], intervals: np.ndarray, colours: list[str]) -> None:
    median, low, high = intervals.T
    rows = np.arange(len(stacks))
    axes.hlines(rows, low, high, colors=colours)
    axes.scatter(median, rows, s=20, c=colours)
    axes.set_ylim(len(stacks) - 0.5, -0.5)
    axes.grid(axis="y", visible=False)
    axes.locator_params(axis="x", nbins=4)
    if len(stacks) <= MOST_NAMED:
        axes.set_yticks(rows, [stack.name for stack in stacks], parse_math=False, fontsize="small")
    else:
        axes.set(yticks=[], ylabel=f"{len(stacks)} stacks")


def plot_earlier(young: History, earlier: Earlier, title: str = "") -> Figure:
    """The trend of each earlier stack, without its recoveries and noise, beside a young stack's hours."""
    figure, axes = panels(height_in=3.2)
    for number, stack in enumerate(earlier.stacks):
        label = "earlier stacks, long after a stop" if number == 0 else None
        axes.plot(stack.ages_h, 100 * stack.trend, color=GREY, lw=1, label=label)
    axes.plot(young.time_h, 100 * young.rplr, color=INK, lw=0.7, label="the young stack")
    axes.set(xlabel="operating hours", ylabel=POWER)
    axes.set_title(title)
    axes.legend()
    return figure
