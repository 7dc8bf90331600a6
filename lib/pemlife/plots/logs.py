"""Figures of logs, their cells and their sensors."""

from collections.abc import Mapping, Sequence

import pandas as pd
from matplotlib.figure import Figure

from pemlife.logs.read import cell_voltages
from pemlife.plots.style import BLUE, GREY, ORANGE, PURPLE, RED, page_panels, panels


def plot_logs(logs: Mapping[str, pd.DataFrame]) -> Figure:
    """Current above voltage, with a column for each titled log."""
    figure, axes = panels(2, len(logs), 4.4, sharex="col", sharey="row", squeeze=False)
    for (above, below), (title, log) in zip(axes.T, logs.items(), strict=True):
        above.plot(log["time_h"], log["current_a"], color=ORANGE, linewidth=0.7)
        below.plot(log["time_h"], log["voltage_v"], ".", color=BLUE, markersize=1)
        above.set_title(title)
        below.set_xlabel("Time (h)")
    axes[0, 0].set_ylabel("Current (A)")
    low_v, high_v = pd.concat(log["voltage_v"] for log in logs.values()).quantile([0.005, 0.995])
    axes[1, 0].set_ylim(0.95 * low_v, 1.03 * high_v)  # spikes run off the scale
    axes[1, 0].set_ylabel("Stack voltage (V)")
    return figure


def plot_cells(channels: pd.DataFrame, title: str = "", marked: Sequence[int] = ()) -> Figure:
    """Each cell's hourly voltage against the median cell's, with the `marked` ones picked out."""
    figure, axis = page_panels(height_in=2.6)
    cells = cell_voltages(channels.set_index("time_h"))
    offsets_mv = 1e3 * cells.sub(cells.median(axis=1), axis=0)
    axis.plot(offsets_mv, color=GREY, linewidth=0.7)
    for number, colour in zip(marked, (RED, ORANGE, PURPLE, BLUE), strict=False):
        axis.plot(offsets_mv[f"cell_{number}_v"], color=colour, label=f"cell {number}, failing")
    if len(marked):
        axis.legend()
    axis.set(title=title, xlabel="Time (h)", ylabel="Above the median cell (mV)")
    return figure


def plot_channels(channels: pd.DataFrame, titles: Mapping[str, str]) -> Figure:
    """The hourly channels that `titles` names, one above another, over their `operating_h`."""
    figure, axes = page_panels(len(titles), 0.7 + 1.1 * len(titles), sharex=True, squeeze=False)
    for axis, name in zip(axes[:, 0], titles, strict=True):
        axis.plot(channels["operating_h"], channels[name], linewidth=0.9)
        axis.set_title(titles[name], loc="left")
        axis.ticklabel_format(axis="y", style="plain", useOffset=False)  # an offset would cover the title
    axes[-1, 0].set_xlabel("operating hours")
    return figure
