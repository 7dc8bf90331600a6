"""A tracker's alarms in words: what the log shows, and no cause that it cannot tell."""

import numpy as np
import pandas as pd

from pemlife.health.screen import IDLE_LOAD
from pemlife.report.blocks import counted
from pemlife.voltage.tracker.alarms import MIN_THRESHOLD_V
from pemlife.voltage.tracker.monitor import Alarm, Monitor

LOAD_RANGE = 1.5  # high load over low load, for them to be compared
LOAD_CHANGES = 3  # between them; with fewer, a fall that grows with time looks like one that grows with load
ABSENT, SMALLER = 0.12, 0.67  # of the fall at the other end of the loads
SAME_SHARE = 0.1


def _by_load(rows: pd.DataFrame) -> str:
    """How the fall differs between the lowest and the highest third of the loads in an alarm's rows."""
    third_a = (rows.current_a.max() - rows.current_a.min()) / 3
    is_high = rows.current_a > rows.current_a.max() - third_a
    ends = rows[is_high | (rows.current_a < rows.current_a.min() + third_a)]
    is_high = is_high[ends.index]
    if np.count_nonzero(np.diff(is_high)) < LOAD_CHANGES:
        return ""
    falls = ends.assign(fall_v=ends.expected_v - ends.voltage_v)
    low, high = falls[~is_high].median(), falls[is_high].median()
    if high.current_a < LOAD_RANGE * low.current_a:
        return ""
    for name, here, other in (("high", high, low), ("low", low, high)):
        if other.fall_v < ABSENT * here.fall_v:
            return f" It shows only at {name} load."
        if other.fall_v < SMALLER * here.fall_v:
            return f" It is larger at {name} load."
    low_share, high_share = low.fall_v / low.expected_v, high.fall_v / high.expected_v
    if abs(low_share / high_share - 1) < min(SAME_SHARE, abs(low.fall_v / high.fall_v - 1) / 2):
        return f" It is the same share at every load, about {100 * high_share:.0f} %, as from a sensor."
    return " It shows at every load."


def watch_text(monitor: Monitor, left_out: int) -> str:
    """How many alarms there were, and what could not have raised one."""
    threshold_mv = monitor.threshold_mv_per_cell
    text = (
        f"The threshold is {threshold_mv:.0f} mV a cell, which gives {counted(len(monitor.alarms), 'alarm')}."
    )
    if threshold_mv > 2000 * MIN_THRESHOLD_V:
        text += (
            " It is so high because the training span has such dips or noise: check that the stack was sound."
        )
    if left_out:
        text += f" The stack was not watched in {counted(left_out, 'row')} that a sensor's fault left out."
    return text


def alarm_text(alarm: Alarm, watched: pd.DataFrame, monitor: Monitor) -> str:
    """A sentence or two on one alarm, from the table that `monitor.run` gave."""
    rows = watched.loc[watched.time_h.between(alarm.time_h, alarm.until_h)]
    idle_a = IDLE_LOAD * monitor.tracker.inputs.static.limits.top_a
    rows = rows.loc[rows.current_a > idle_a, ["current_a", "voltage_v", "expected_v"]]
    end = f"It was last low at {alarm.until_h:.4f} h"
    if alarm == monitor.alarm:
        end += ", and the alarm is still on"
    return (
        f"Alarm at {alarm.time_h:.4f} h: a {alarm.kind} fall, to {alarm.size_mv_per_cell:.0f} mV a cell "
        f"below the expected voltage. {end}.{_by_load(rows.dropna())}"
    )
