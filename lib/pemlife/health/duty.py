"""How hard a stack is worked, hour by hour, in the terms of Pei et al. 2008."""

from dataclasses import replace

import numpy as np
import pandas as pd

from pemlife.arguments import argument
from pemlife.core import FloatArray, InputError
from pemlife.health.clock import Clock, Gaps, clock
from pemlife.health.hours import REGULAR_ROWS, Hours
from pemlife.health.readings import DRAWN, IDLE, SENTINEL, Readings, gather, idling
from pemlife.health.robust import DAY, numbered, quantile
from pemlife.health.tally import LOAD_CHANGE

LOW_LOAD, HIGH_LOAD = 0.1, 0.9  # of the rated current
REGULAR_HOURS = 0.05  # a load in regular use comes in at least this share of the log's hours
FIRST_HOURS = 1000  # or of so much of it
LISTED_ROWS = 0.02  # a load whose voltage is listed has this share of the log


def highest_regular_load_a(used: pd.DataFrame) -> float:
    """The highest load in regular use, as it read in its first hours, to three digits."""
    current_a, rows = used["current_a"].to_numpy(), used["rows"].to_numpy()
    hour, opens = numbered(used["hour"].to_numpy())
    hourly_top_a = np.maximum.reduceat(current_a, opens)
    top_a = max(  # a long derating does not lower it
        min(
            np.quantile(hourly_top_a[:hours], 1 - REGULAR_HOURS, method="higher"),
            quantile(current_a[hour < hours], rows[hour < hours], 1 - REGULAR_ROWS),
        )
        for hours in {min(FIRST_HOURS, len(opens)), len(opens)}
    )
    near = np.flatnonzero(np.abs(current_a / top_a - 1) < LOAD_CHANGE)
    early = near[numbered(hour[near])[0] < DAY]
    return float(f"{quantile(current_a[early], rows[early]):.3g}")


def voltage_by_load(
    hours: Hours, rated_a: float, log_v: FloatArray, on_curve: FloatArray, conditions: FloatArray
) -> pd.DataFrame:
    """The hourly voltage at each load in regular use, with the hourly effect of the `conditions` taken out.

    `on_curve` is the part of ln V that the load gives. The commonest load takes all within 5 % of the rated
    current, then the commonest of the rest, and so on.
    """
    percent, left = np.round(100 * hours.load).astype(int), hours.rows.copy()
    loads: list[pd.DataFrame] = []
    while left.any():
        near = np.abs(percent - np.bincount(percent, left).argmax()) < 100 * LOAD_CHANGE
        rows, left = left * near, left * ~near
        if loads and rows.sum() < LISTED_ROWS * hours.rows.sum():
            break
        at_that_load_v = np.exp(
            log_v - conditions[hours.number] - on_curve + np.average(on_curve, weights=rows)
        )
        in_hour, sum_v = np.bincount(hours.number, rows), np.bincount(hours.number, rows * at_that_load_v)
        load_a, run = float(f"{rated_a * np.average(hours.load, weights=rows):.3g}"), in_hour > 0
        hourly = {"time_h": hours.time_h[run], "load_a": load_a, "voltage_v": sum_v[run] / in_hour[run]}
        loads.append(pd.DataFrame(hourly).assign(conditions=conditions[run]))
    return pd.concat(loads).sort_values(["load_a", "time_h"], ignore_index=True)


def check_rated_current(rated_current_a: float) -> None:
    if not 0 < rated_current_a < np.inf:
        raise InputError(
            f"{argument('rated_current_a')} must be a positive number of amperes, not {rated_current_a}."
        )


def hourly_duty(readings: Readings, timing: Clock, rated_current_a: float) -> pd.DataFrame:
    """A row for each hour in which the stack ran, stamped mid-hour.

    `load_changes` counts swings from zero to the rated current and back, and smaller ones in proportion.
    `idle_h` is the running under 10 % of the rated current, and `high_load_h` that over 90 %.
    An hour without rows has the mix of loads of the hours around it.
    """
    edges_h = np.arange(np.floor(timing.time_h[0] + 1e-8), np.ceil(timing.time_h[-1]) + 1)
    running_h = np.diff(timing.age_h(np.minimum(edges_h, readings.origin_h)))

    table = readings.table[~readings.left_out_as(SENTINEL) & ~readings.left_out_as(DRAWN)]
    first_h = table["first_h"].to_numpy()
    end_h = table["last_h"].to_numpy() + 1e-6  # so that a single row has a length
    # Idle rows of a stop are no duty. Those that the clock mostly runs through are.
    ran_through = timing.age_h(end_h) - timing.age_h(first_h) > (end_h - first_h) / 2
    table = table[ran_through | (table["left_out"] != IDLE)]
    load, rows = table["current_a"].to_numpy() / rated_current_a, table["rows"].to_numpy()
    hour, opens = numbered(table["hour"].to_numpy())

    last_h = table["last_h"].to_numpy()
    closes = last_h == np.maximum.reduceat(last_h, opens)[hour]
    swing = np.bincount(hour, table["swing_a"]) / rated_current_a
    misread_hours = readings.table["hour"][readings.left_out_as(SENTINEL)]
    swing[np.isin(table["hour"].to_numpy()[opens], misread_hours)] = 0
    move = np.abs(load[opens][1:] - load[closes][:-1])  # from one hour to the next
    swing[1:] += np.where(move > LOAD_CHANGE * np.abs(load[opens][1:]), move, 0)

    def share(of: np.ndarray) -> np.ndarray:
        logged = np.bincount(hour, rows * of) / np.bincount(hour, rows)
        return np.interp(edges_h[:-1], table["hour"].to_numpy()[opens], logged)

    duty = pd.DataFrame(
        {
            "time_h": edges_h[:-1] + 0.5,
            "running_h": running_h,
            "load_changes": pd.Series(swing / 2, table["hour"].to_numpy()[opens])
            .reindex(edges_h[:-1], fill_value=0)
            .to_numpy(),
            "idle_h": running_h * share(load < LOW_LOAD),
            "high_load_h": running_h * share(load > HIGH_LOAD),
        }
    )
    return duty[running_h > 1e-6].reset_index(drop=True)


def planned_duty(
    sample: pd.DataFrame, rated_current_a: float, *, gaps: Gaps = "stopped"
) -> tuple[pd.DataFrame, Clock]:
    """`Indicator.duty`, and the clock with its starts, for a frame from `read_duty`."""
    check_rated_current(rated_current_a)
    plan = sample.assign(voltage_v=1.0)  # any voltage that is alive
    time_h = plan["time_h"].to_numpy()
    step_h = float(np.median(np.diff(time_h))) if len(plan) > 1 else 1.0
    readings = replace(gather(plan), origin_h=time_h[-1] + step_h)
    readings = readings.without(idling(readings.table["current_a"].to_numpy(), rated_current_a), IDLE)
    if not readings.used.any():
        raise InputError(f"The duty draws no load beside a rated {rated_current_a:g} A. Check its unit.")
    timing = clock(readings, gaps=gaps, steps_in_a_stop=1.5)  # a plan loses no rows
    return hourly_duty(readings, timing, rated_current_a), timing
