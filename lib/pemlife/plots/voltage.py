"""Figures of voltage under a changing load."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pemlife.plots.style import BASELINE_DASHES, GREEN, GREY, INK, RED, model_colour, model_line, panels
from pemlife.voltage.scores import predictors
from pemlife.voltage.tracker import DEFAULT
from pemlife.voltage.tracker.monitor import Alarm
from pemlife.voltage.tracker.windows import WINDOW

STRETCHES = (4, 40)  # the fewest and the most points on a line of errors over time
STRETCH_ROWS, CLOSE_UP_ROWS = 100, 400
AROUND_WINDOW = 15  # samples on each side
MOST_POINTS, IDLE_SHARE = 3000, 0.02
SMALLEST_MV = 1e-3  # a logarithmic axis has no room for an error of zero


def plot_durability(log: pd.DataFrame, curves: pd.DataFrame, cycle_s: int, title: str) -> Figure:
    """The first and last cycles of a durability test, and its first and last polarization checks."""
    figure, (cycles, checks) = panels(1, 2, width_ratios=[3, 2])
    for rows in (log.iloc[:cycle_s], log.iloc[-cycle_s:]):
        cycles.plot(rows.voltage_v.to_numpy(), label=f"at {rows.time_h.iloc[0]:.0f} h", linewidth=0.9)
    first_and_last = curves[curves.time_h.isin([curves.time_h.min(), curves.time_h.max()])]
    for (time_h, rested), curve in first_and_last.groupby(["time_h", "after_rest"]):
        label = f"{time_h:.0f} h, {'after' if rested else 'before'} the rest" if time_h else "0 h"
        checks.plot(curve.current_a, curve.voltage_v, ".-", label=label)
    cycles.set(xlabel="Time in the cycle (s)", ylabel="Voltage (V)", title=title)
    checks.set(xlabel="Current (A)", ylabel="Voltage (V)", title="Its polarization checks")
    cycles.legend()
    checks.legend()
    return figure


def plot_screening(log: pd.DataFrame, screened: pd.DataFrame, title: str) -> Figure:
    """Pearson's coefficient between every two channels (the paper's Figure 6). Kept channels are starred."""
    import seaborn as sns  # slow to import, and `pemlife track` does not need it

    figure, axes = panels(height_in=6)
    table = log[["voltage_v", *screened.index]].corr()
    kept = screened.index[screened.kept]
    labels = []
    for number, name in enumerate(table.index):
        *words, _unit = name.split("_")
        labels.append(f"{' '.join(words)}{' *' if name in kept else ''}  {number}")
    sns.heatmap(
        table, ax=axes, vmin=-1, vmax=1, cmap="RdBu", annot=True, fmt=".2f", annot_kws={"size": 7},
        xticklabels=[str(number) for number in range(len(table))], yticklabels=labels,
        cbar_kws={"label": "Pearson's coefficient"},
    )  # fmt: skip
    axes.set(title=title, xlabel="Channel number")
    axes.grid(False)
    return figure


def plot_window(log: pd.DataFrame, target: int, title: str) -> Figure:
    """The samples around one target row, with those that its window holds marked."""
    figure, (current, voltage) = panels(2, 1, height_in=4, sharex=True)
    offsets = np.arange(-WINDOW - AROUND_WINDOW, AROUND_WINDOW + 1)
    rows = log.iloc[target + offsets].set_axis(offsets)
    current.plot(rows.current_a, ".-", color=GREY)
    current.plot(rows.current_a.loc[1 - WINDOW : 0], "o", color=INK, markersize=5)
    voltage.plot(rows.voltage_v, ".-", color=GREY, label="the log")
    voltage.plot(rows.voltage_v.loc[-WINDOW:-1], "o", color=INK, markersize=5, label="in the window")
    voltage.plot(0, rows.voltage_v.loc[0], "*", color=RED, markersize=12, label="to be predicted")
    current.set(ylabel="Current (A)", title=title)
    voltage.set(xlabel="Samples after the one to be predicted", ylabel="Voltage (V)")
    figure.legend(loc="outside lower center", ncols=3)
    return figure


def _networks(table: pd.DataFrame) -> list[str]:
    return [name for name in predictors(table) if name not in BASELINE_DASHES]


def _trace(axes: Axes, table: pd.DataFrame) -> pd.Series:
    """Draw the logged and the predicted voltage against seconds, and return those."""
    seconds = 3600 * (table.time_h - table.time_h.iloc[0])
    axes.plot(seconds, table.measured_v, ".", color=INK, markersize=3, label="logged")
    for name in _networks(table):
        axes.plot(seconds, table[name], color=model_colour(name), linewidth=1)
    return seconds


def plot_cycles(tables: dict[str, pd.DataFrame]) -> Figure:
    """For each titled table from `predictions`, the voltage and each network's error (Figure 8)."""
    figure, axes = panels(2, len(tables), height_in=5, sharex=True, sharey="row", squeeze=False)
    for (voltage, error), (title, table) in zip(axes.T, tables.items(), strict=True):
        seconds = _trace(voltage, table)
        for name in _networks(table):
            error.plot(seconds, 1000 * (table[name] - table.measured_v), linewidth=0.8, **model_line(name))
        voltage.set(title=title)
        error.set(xlabel="Time in the cycle (s)")
    first_voltage, first_error = axes[:, 0]
    first_voltage.set(ylabel="Voltage (V)")
    first_error.set(ylabel="Predicted − logged (mV)")
    logged, *_ = first_voltage.lines
    figure.legend(handles=[logged, *first_error.lines], loc="outside lower center", ncols=3)
    return figure


def _shortfall(axes: Axes, watched: pd.DataFrame, alarms: Sequence[Alarm]) -> None:
    """Logged less expected voltage under load, as the extremes of each stretch of rows, and the alarms."""
    rows = watched[watched.current_a > IDLE_SHARE * watched.current_a.max()]
    stretch = np.arange(len(rows)) * MOST_POINTS // len(rows)
    extremes_mv = (1000 * (rows.voltage_v - rows.expected_v)).groupby(stretch).agg(["min", "max"])
    axes.plot(rows.time_h.groupby(stretch).first(), extremes_mv, ".", color=INK, markersize=2)
    for number, alarm in enumerate(alarms):
        axes.axvspan(alarm.time_h, alarm.until_h, color=RED, alpha=0.3, label=None if number else "alarm")
    axes.set(xlabel="Time (h)", ylabel="Logged − expected (mV)")


def plot_alarms(watched: pd.DataFrame, alarms: Sequence[Alarm], title: str) -> Figure:
    """A table from `Monitor.run`: the logged and the expected voltage, their difference, and the alarms."""
    figure, (voltage, difference) = panels(2, 1, height_in=5, sharex=True)
    voltage.plot(watched.time_h, watched.expected_v, color=GREEN, linewidth=0.8, label="expected")
    voltage.plot(watched.time_h, watched.voltage_v, color=INK, linewidth=0.8, label="logged")
    voltage.set(ylabel="Voltage (V)", title=title)
    _shortfall(difference, watched, alarms)
    figure.legend(loc="outside lower center", ncols=3)
    return figure


def plot_tracking(
    table: pd.DataFrame, title: str, alarms: Sequence[Alarm] = (), watched: pd.DataFrame | None = None
) -> Figure:
    """The last samples of a table from `predictions`, and each predictor's error over all of it.

    With the table of `Monitor.run` as `watched`, a third panel shows the alarms.
    """
    rows = 2 if watched is None else 3
    figure, (close, whole, *third) = panels(rows, 1, height_in=2.8 * rows)
    if watched is not None:
        _shortfall(third[0], watched, alarms)
    tail = table.iloc[-CLOSE_UP_ROWS:]
    _trace(close, tail)
    stretch = np.arange(len(table)) * np.clip(len(table) // STRETCH_ROWS, *STRETCHES) // len(table)
    time_h = table.time_h.groupby(stretch).mean()
    for name in predictors(table):
        error_mv = 1000 * np.sqrt(((table[name] - table.measured_v) ** 2).groupby(stretch).mean())
        whole.semilogy(time_h, error_mv.clip(lower=SMALLEST_MV), marker=".", **model_line(name))
    close.set(xlabel=f"Time after {tail.time_h.iloc[0]:.5g} h (s)", ylabel="Voltage (V)", title=title)
    whole.set(xlabel="Time (h)", ylabel="RMSE (mV)")
    figure.legend(loc="outside lower center", ncols=3)
    return figure


def _mean_and_seeds(axes: Axes, runs: pd.DataFrame, by: str, **line: Any) -> None:
    axes.plot(1000 * runs.groupby(by).rmse_v.mean(), **line)
    axes.plot(runs[by], 1000 * runs.rmse_v, ".", color=line["color"])


def plot_sizes(studies: dict[str, pd.DataFrame]) -> Figure:
    """For each titled study, test RMSE against size at its longest training, each seed a dot (Table 6)."""
    figure, axes = panels(1, len(studies), sharey=True, squeeze=False)
    for panel, (title, study) in zip(axes.flat, studies.items(), strict=True):
        networks = study[(study.span == "test") & (study.units > 0) & (study.train_h == study.train_h.max())]
        for model, runs in networks.groupby("model"):
            _mean_and_seeds(panel, runs, "units", **model_line(model))
        panel.set(title=title, xlabel="Units", xticks=networks.units.unique())
    axes.flat[0].set(ylabel="Test RMSE (mV)")
    figure.legend(*panel.get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure


def plot_training_spans(studies: dict[str, pd.DataFrame], model: str, units: int) -> Figure:
    """For each titled study, one network's training and test RMSE against its training span (Figure 9)."""
    figure, axes = panels(1, len(studies), sharey=True, squeeze=False)
    for panel, (title, study) in zip(axes.flat, studies.items(), strict=True):
        runs = study[(study.model == model) & (study.units == units)]
        for span, dashes in {"test": "-", "training": "--"}.items():
            line = model_line(f"{model}, {span} error") | {"linestyle": dashes}
            _mean_and_seeds(panel, runs[runs.span == span], "train_h", **line)
        panel.set(title=title, xlabel="Training span (h)", xticks=runs.train_h.unique())
    axes.flat[0].set(ylabel="RMSE (mV)", ylim=0)
    figure.legend(*panel.get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure


def plot_horizon(errors_v: pd.DataFrame, title: str) -> Figure:
    """The result of `horizon_errors_v`."""
    figure, axes = panels()
    for name in errors_v:
        line = model_line(name if name in BASELINE_DASHES else DEFAULT) | {"label": name}
        axes.loglog(1000 * errors_v[name], **line)
    axes.set(xlabel="Samples ahead", ylabel="RMSE (mV)", title=title)
    figure.legend(loc="outside lower center", ncols=3)
    return figure
