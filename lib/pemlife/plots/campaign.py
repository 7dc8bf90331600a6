"""Figures of many stacks."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from pemlife.campaign.comparison import Comparison
from pemlife.campaign.fleet import Fleet
from pemlife.campaign.stacks import Stack
from pemlife.plots.style import BLUE, GREY, INK, PALETTE, POWER, RED, page_panels

HISTORY_POINTS = 150  # a history is drawn as this many means, so that many stay apart
MOST_NAMED = 30  # more stacks than this are not named on the axis
LONGEST_NAME = 20
MOST_URGENT = 3
FURTHEST_DAYS = 1500  # later ends lie off the figure, so that the near ones stay apart


def plot_comparison(result: Comparison) -> Figure:
    """Each stack's history, and its age at the largest loss."""
    stacks = sorted(result.stacks, key=lambda stack: [*result.groups, None].index(stack.group))
    group_colours = dict(zip(result.groups, cycle(colour for colour in PALETTE if colour != GREY)))
    colours = [group_colours.get(stack.group or "", GREY if result.groups else BLUE) for stack in stacks]
    bars_in = 0.5 + 0.16 * min(len(stacks), MOST_NAMED)
    figure, (histories, lives) = page_panels(2, 3.2 + bars_in, height_ratios=[2.2, bars_in])
    _draw_histories(histories, stacks, colours)
    ends_h = np.array([stack.end_h for stack in stacks])
    _draw_ranges(lives, [stack.name for stack in stacks], ends_h, colours, 2 * ends_h[:, 0].max())
    lives.set_xlabel(f"age at a loss of {stacks[0].life.loss_percent:g} % (h)")
    if result.groups:
        keys = [Line2D([], [], color=colour, marker="o") for colour in group_colours.values()]
        figure.legend(keys, result.groups, loc="outside lower center", ncols=2)
    return figure


def plot_fleet(result: Fleet) -> Figure:
    """The days until the most urgent stacks end, and every stack's history. The first three stand out."""
    units = result.units[:MOST_NAMED]
    colours = [RED if number < MOST_URGENT else BLUE for number in range(len(units))]
    bars_in = 0.5 + 0.16 * len(units)
    figure, (ends, histories) = page_panels(2, 3.2 + bars_in, height_ratios=[bars_in, 2.2])
    days = np.array([unit.days_left for unit in units]).clip(min=0)
    edge = 1.2 * max(result.within_days, days[0, 0], min(days[-1, 0], FURTHEST_DAYS))
    _draw_ranges(ends, [unit.name for unit in units], days, colours, edge)
    ends.axvspan(0, result.within_days, color=GREY, alpha=0.15, lw=0)
    ends.set_xlabel(f"days left (the first {result.within_days:g} are shaded)")
    present = [unit.stack for unit in result.units if unit.stack]
    urgent = [unit.stack for unit in result.units[:MOST_URGENT] if unit.stack]
    others = [stack for stack in result.stacks if not any(stack is each for each in present)]
    for stacks, colour in ((others, GREY), (present, BLUE), (urgent, RED)):
        _draw_histories(histories, stacks, [colour] * len(stacks))
    histories.axhline(-result.stacks[0].life.loss_percent, color=INK, ls=":", lw=1)
    keys = {"next to end": RED, "running": BLUE} | ({"taken out": GREY} if others else {})
    figure.legend(
        [Line2D([], [], color=colour) for colour in keys.values()], keys, loc="outside lower center", ncols=3
    )
    return figure


def _draw_histories(axes: Axes, stacks: Sequence[Stack], colours: Sequence[str]) -> None:
    for stack, colour in zip(stacks, colours, strict=True):
        time_h, rplr = stack.measured.time_h, stack.measured.rplr
        block = np.arange(len(time_h)) * min(HISTORY_POINTS, len(time_h)) // len(time_h)
        mean_h, mean = (np.bincount(block, values) / np.bincount(block) for values in (time_h, rplr))
        axes.plot(mean_h, 100 * mean, color=colour, lw=0.9)
    axes.set(xlabel="operating hours", ylabel=POWER)


def _draw_ranges(
    axes: Axes, names: Sequence[str], ranges: np.ndarray, colours: Sequence[str], edge: float
) -> None:
    """A dot and a bar for each row of median, low and high. A bar may run off the `edge`."""
    median, low, high = ranges.T
    rows = np.arange(len(names))
    axes.hlines(rows, low, high, colors=colours)
    axes.scatter(median, rows, s=20, c=colours, zorder=3)
    edge = min(edge, high.max())
    axes.set(ylim=(len(names) - 0.5, -0.5), xlim=(-0.03 * edge, 1.03 * edge))
    axes.grid(axis="y", visible=False)
    axes.locator_params(axis="x", nbins=5)
    if len(names) <= MOST_NAMED:
        short = [name if len(name) <= LONGEST_NAME else f"…{name[1 - LONGEST_NAME :]}" for name in names]
        axes.set_yticks(rows, short, parse_math=False, fontsize="small")
    else:
        axes.set(yticks=[], ylabel=f"{len(names)} stacks")
