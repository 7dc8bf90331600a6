"""Figures of voltage under a changing load."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from pemlife.plots.style import BLUE, GREEN, GREY, INK, ORANGE, PURPLE, RED, SKY, panels

BASELINES = {"last voltage": GREY, "static model": GREEN, "last voltage + model step": ORANGE}


def plot_durability(log: pd.DataFrame, curves: pd.DataFrame, cycle_s: int, title: str) -> Figure:
    """The first and last cycles of a durability test, and its polarization checks."""
    figure, (cycles, checks) = panels(1, 2, width_ratios=[3, 2])
    for rows in (log.iloc[:cycle_s], log.iloc[-cycle_s:]):
        cycles.plot(rows.voltage_v.to_numpy(), label=f"at {rows.time_h.iloc[0]:.0f} h", linewidth=0.9)
    for (time_h, rested), curve in curves[curves.time_h.isin(curves.time_h.iloc[[0, -1]])].groupby(
        ["time_h", "after_rest"]
    ):
        label = f"{time_h:.0f} h" + (f", {'after' if rested else 'before'} the rest" if time_h else "")
        checks.plot(curve.current_a, curve.voltage_v, ".-", label=label)
    cycles.set(xlabel="time in the cycle (s)", ylabel="voltage (V)", title=title)
    checks.set(xlabel="current (A)", ylabel="voltage (V)", title="Its polarization checks")
    cycles.legend()
    checks.legend()
    return figure


def plot_screening(log: pd.DataFrame, screened: pd.DataFrame, title: str) -> Figure:
    """Pearson's coefficient between every two channels (the paper's Figure 6). Kept channels are starred."""
    import seaborn as sns  # slow to import, and `pemlife track` does not need it

    figure, axes = panels(height_in=6)
    table = log[["voltage_v", *screened.index]].corr()
    table.index = ["voltage_v", *(screened.index + np.where(screened.kept, " *", ""))]
    sns.heatmap(
        table, ax=axes, vmin=-1, vmax=1, cmap="RdBu", annot=True, fmt=".2f", annot_kws={"size": 7},
        xticklabels=[str(number) for number in range(len(table))],
        yticklabels=[f"{name}  {number}" for number, name in enumerate(table.index)],
        cbar_kws={"label": "Pearson's r"},
    )  # fmt: skip
    axes.set(title=title, xlabel="channel number")
    axes.grid(False)
    return figure


def plot_tracking(table: pd.DataFrame, title: str, last: int = 400) -> Figure:
    """The last samples of a table from `predictions`, and each predictor's error over all of it."""
    figure, (close, whole) = panels(2, 1, height_in=5.6)
    names = table.columns.drop(["time_h", "load_step", "measured_v"])
    models = dict(zip(names.drop(list(BASELINES))[::-1], (BLUE, PURPLE), strict=False))
    tail = table.iloc[-last:]
    seconds = 3600 * (tail.time_h - tail.time_h.iloc[0])
    close.plot(seconds, tail.measured_v, ".", color=INK, markersize=3, label="logged")
    stretch = np.arange(len(table)) * np.clip(len(table) // 100, 4, 40) // len(table)
    for name, colour in (models | BASELINES).items():
        error_mv = 1000 * np.sqrt(((table[name] - table.measured_v) ** 2).groupby(stretch).mean())
        whole.semilogy(
            table.time_h.groupby(stretch).mean(), error_mv.clip(lower=1e-3), ".-", color=colour, label=name
        )
        if name in models:
            close.plot(seconds, tail[name], color=colour, linewidth=1, label=name)
    close.set(xlabel=f"time after {tail.time_h.iloc[0]:.5g} h (s)", ylabel="voltage (V)", title=title)
    whole.set(xlabel="time (h)", ylabel="RMSE (mV)")
    for axes in (close, whole):
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def plot_study(ours: pd.DataFrame, paper: pd.DataFrame, title: str) -> Figure:
    """RMSE against size and against training length: the paper's above, ours below with each seed a dot."""
    figure, axes = panels(2, 2, height_in=5.6, sharex="col")
    for (by_size, by_length), table, source in zip(
        axes, (paper, ours), ("The paper, measured", title), strict=True
    ):
        networks = table[table.units > 0].assign(rmse_mv=1000 * table.rmse_v)
        for (model, runs), colour in zip(networks.groupby("model"), (ORANGE, SKY, BLUE, RED), strict=True):
            for panel, rows, x in (
                (by_size, runs.query("train_h == 250"), "units"),
                (by_length, runs.query("units == 64"), "train_h"),
            ):
                panel.plot(rows.groupby(x).rmse_mv.mean(), color=colour, label=model)
                panel.plot(rows[x], rows.rmse_mv, ".", color=colour)
        by_size.set(ylabel="RMSE (mV)", title=f"{source}: 250 h of training", xticks=[32, 48, 64])
        by_length.set(ylabel="RMSE (mV)", title=f"{source}: 64 units", xticks=[50, 150, 250])
    axes[0, 0].legend()
    axes[1, 0].set(xlabel="units")
    axes[1, 1].set(xlabel="training span (h)")
    return figure


def plot_horizon(errors_v: pd.DataFrame, title: str) -> Figure:
    """The result of `horizon_errors_v`."""
    figure, axes = panels()
    for name in errors_v:
        axes.loglog(1000 * errors_v[name], color=BASELINES.get(name, BLUE), label=name)
    axes.set(xlabel="samples ahead", ylabel="RMSE (mV)", title=title)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return figure
