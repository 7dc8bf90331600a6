"""A figure for each of the four steps from a log to the indicator."""

from collections.abc import Mapping

import pandas as pd
from matplotlib.figure import Figure

from pemlife.health.clock import Clock
from pemlife.health.normalise import Normalised
from pemlife.health.readings import IDLE, USED, Readings
from pemlife.plots.style import BLUE, GREEN, GREY, INK, ORANGE, PURPLE, RED, SKY, WINE, panels

DOTS = {"linestyle": "none", "marker": ".", "rasterized": True}


def plot_screen(readings: Readings, title: str = "") -> Figure:
    """Each reading's voltage, coloured by why it was left out. Those off the scale lie on its edge."""
    figure, axis = panels(height_in=3.6)
    table = readings.table
    low_v, high_v = table["voltage_v"][readings.used].quantile([0.001, 0.999]) * [0.85, 1.15]
    colours = iter((RED, ORANGE, PURPLE, GREEN, WINE, SKY, INK, GREY))
    for reason, some in table.groupby("left_out", observed=True):
        colour = {USED: BLUE, IDLE: GREY}.get(str(reason)) or next(colours)
        size, label = (1, "used") if reason == USED else (3, f"rows {reason}")
        voltage_v = some["voltage_v"].fillna(low_v).clip(low_v, high_v)
        axis.plot(some["first_h"], voltage_v, color=colour, markersize=size, label=label, **DOTS)
    axis.set(title=title, xlabel="Time on the log's clock (h)", ylabel="Stack voltage (V)")
    figure.legend(loc="outside lower center", ncols=2, markerscale=4)
    return figure


def plot_clock(clock: Clock, title: str = "") -> Figure:
    """Operating hours against the log's clock, with each start."""
    figure, axis = panels(height_in=2.8)
    axis.plot(clock.time_h, clock.operating_h, color=BLUE, label="age")
    axis.plot(clock.starts_h, clock.age_h(clock.starts_h), color=ORANGE, label="start after a stop", **DOTS)
    axis.set(title=title, xlabel="Time on the log's clock (h)", ylabel="Operating hours")
    axis.legend()
    return figure


def plot_normalised(normalised: Normalised, title: str = "") -> Figure:
    """The voltage as measured and as normalised, above the conditions' effect and its 90 % interval."""
    figure, (above, below) = panels(2, 1, 4.8, sharex=True, height_ratios=[2, 1])
    used = normalised.readings.table[normalised.readings.used]
    age_h, hourly = normalised.clock.age_h(used["first_h"]), normalised.hourly
    above.plot(age_h, used["voltage_v"], color=GREY, markersize=1, label="as measured", **DOTS)
    label = f"at {normalised.rated_current_a:g} A and the first day's conditions"
    above.plot(age_h, used["normal_v"], color=BLUE, markersize=1, label=label, **DOTS)
    above.set(title=title, ylabel="Stack voltage (V)")
    effect, reach = 100 * hourly["conditions"], 164.5 * hourly["uncertainty"]
    below.fill_between(
        hourly["operating_h"], effect - reach, effect + reach, color=ORANGE, alpha=0.3, linewidth=0
    )
    below.plot(hourly["operating_h"], effect, color=ORANGE, linewidth=0.8)
    below.set(xlabel="Operating hours", ylabel="Effect of the\nconditions (%)")
    figure.legend(loc="outside lower center", ncols=2, markerscale=8)
    return figure


def plot_rplr(panels_by_title: Mapping[str, Mapping[str, pd.DataFrame]], against: str = "time_h") -> Figure:
    """A panel for each title, with its named frames of `rplr` against "time_h" or "operating_h".

    The first frame is drawn in grey, as the one to compare with.
    """
    figure, axes = panels(1, len(panels_by_title), 3.4, squeeze=False)
    for axis, (title, lines) in zip(axes[0], panels_by_title.items(), strict=True):
        for number, (label, hourly) in enumerate(lines.items()):
            resumes = hourly[against].diff() > 3 * hourly[against].diff().median()  # a gap breaks the line
            colour, width = (GREY, BLUE, RED, INK)[number % 4], 1.1 if number else 2.8
            axis.plot(
                hourly[against],
                100 * hourly["rplr"].mask(resumes),
                label=label,
                color=colour,
                linewidth=width,
            )
        axis.set(title=title, xlabel="Operating hours" if against == "operating_h" else "Time (h)")
    axes[0, 0].set_ylabel("RPLR (%)")
    axes[0, 0].legend()
    return figure
