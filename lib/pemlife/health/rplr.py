"""The health indicator: hourly relative power-loss rate, RPLR = (P − P0) / P0 (CV-TriESN paper, Eq. 1).

P0 is the initial power at the same current, so RPLR = V / V0(I) − 1. Four steps lead there from a log:
`screen`, `clock`, `normalise` and `aggregate`. `indicator` takes them in turn, with their default thresholds.
"""

from dataclasses import replace
from datetime import datetime
from typing import Literal

import numpy as np

from pemlife.arguments import argument
from pemlife.core import InputError
from pemlife.health.aggregate import Indicator, aggregate
from pemlife.health.clock import Clock, Gaps, clock
from pemlife.health.curve import curve_v
from pemlife.health.normalise import LossAt, Normalised, normalise
from pemlife.health.readings import OTHER_LOAD, Readings, gather
from pemlife.health.robust import quantile
from pemlife.health.screen import screen
from pemlife.health.serials import present_stack
from pemlife.logs.headers import Options
from pemlife.logs.parts import Source
from pemlife.logs.read import read_curve
from pemlife.logs.scan import Cache

PLAUSIBLE_START = (0.5, 1.5)  # the log's first hour over a reference that the user gives
MOST_AT_OTHER_LOADS = 0.25  # of the rows
CONSTANT_LOAD, RIPPLE = 0.02, 0.15  # of the current: between hours, and inside one


def indicator(
    source: Source | Readings,
    *,
    until_h: float | datetime | str | None = None,
    rated_current_a: float | None = None,
    gaps: Gaps = "stopped",
    polarization: Source | None = None,
    baseline: Literal["log", "curve"] = "log",
    loss_at: LossAt = "rated",
    reference_power_w: float | None = None,
    cells: int | None = None,
    columns: Options | None = None,
    sensors: bool = True,
    cache: Cache = None,
) -> Indicator:
    """Reduce a log of any length to its hourly loss, at the rated current and the first day's conditions.

    Parameters
    ----------
    source : a file, a folder, a list of files or a frame, with time, current and voltage.
    until_h : the origin, in hours or as a date. Nothing after it has any effect.
    rated_current_a : the current at which the loss is given; by default the highest load in regular use.
    gaps : "running" says that where rows are missing, only the logger was off.
    polarization : a beginning-of-life curve, for the shape across loads.
    baseline : "curve" takes the level of no loss from that curve too, for a log that begins late in life.
    loss_at : "duty" gives the paper's RPLR, averaged over the duty and not corrected.
    reference_power_w : makes the indicator P / W − 1, for a constant load.
    cells : the number of cells; by default they are counted from their voltages.
    columns : names and units of columns that are not found by themselves.
    sensors : False leaves out temperatures, pressures and flows.
    cache : a folder that keeps each file's hourly readings, so that a later run reads only what is new.

    Returns
    -------
    Indicator : the `hourly` loss, the age, the starts and the `findings`.
    """
    _check_reference(polarization, baseline, reference_power_w)
    curve = None if polarization is None else read_curve(polarization, columns)
    if not isinstance(source, Readings):
        source = gather(source, until_h=until_h, columns=columns, sensors=sensors, cache=cache, swaps=True)
    readings = screen(present_stack(source))
    timing = clock(readings, gaps=gaps)
    if reference_power_w is not None:
        normalised = _as_power(readings, timing, reference_power_w)
        reference_v = reference_power_w / normalised.rated_current_a
        return aggregate(normalised, reference_voltage_v=reference_v, cells=cells)

    frame = None if curve is None else curve.frame
    normalised = normalise(readings, timing, rated_current_a=rated_current_a, curve=frame, loss_at=loss_at)
    if curve is None:
        return aggregate(normalised, cells=cells)

    new_v = float(curve_v(curve.frame, np.array([normalised.rated_current_a]))[0])
    above = new_v / _first_v(normalised) - 1
    said = f"The curve reads {abs(above):.1%} {'above' if above > 0 else 'below'} the log's first hour"
    if baseline == "curve" and not PLAUSIBLE_START[0] < 1 / (1 + above) < PLAUSIBLE_START[1]:
        raise InputError(f"{said}, so it cannot be the baseline. Check that both are of the whole stack.")
    role = "and is the reference." if baseline == "curve" else "and gives only the shape across loads."
    readings = normalised.readings.saying(*(f"Curve: {note}" for note in curve.notes), f"{said}, {role}")
    given_v = new_v if baseline == "curve" else None
    return aggregate(replace(normalised, readings=readings), reference_voltage_v=given_v, cells=cells)


def _check_reference(polarization: Source | None, baseline: str, reference_power_w: float | None) -> None:
    power, curve = argument("reference_power_w"), argument("polarization")
    if baseline not in ("log", "curve"):
        raise InputError(f"{argument('baseline')} must be 'log' or 'curve', not {baseline!r}.")
    if baseline == "curve" and polarization is None:
        raise InputError(
            f"{argument('baseline', 'curve')} needs the new stack's curve. Give it with {curve}."
        )
    if reference_power_w is not None and polarization is not None:
        raise InputError(f"Give {power} or {curve}, not both: each sets the reference.")
    if reference_power_w is not None and not 0 < reference_power_w < np.inf:
        raise InputError(f"{power} must be a positive number of watts, not {reference_power_w}.")


def _first_v(normalised: Normalised) -> float:
    used = normalised.readings.table[normalised.readings.used]
    first = used[used["hour"] == used["hour"].iloc[0]]
    return float(np.average(first["normal_v"], weights=first["weight"]))


def _as_power(readings: Readings, timing: Clock, reference_w: float) -> Normalised:
    """The hours at the usual load, with their measured power as a voltage at that load."""
    used = readings.table[readings.used]
    current_a, rows = used["current_a"], used["rows"]
    usual_a = quantile(current_a, rows)
    hourly_a = (current_a * rows).groupby(used["hour"]).sum() / rows.groupby(used["hour"]).sum()
    other = readings.table["hour"].isin(
        hourly_a.index[(hourly_a / hourly_a.median() - 1).abs() > CONSTANT_LOAD]
    )
    ripple = quantile((current_a / usual_a - 1).abs(), rows, 0.75)
    if ripple > RIPPLE or np.average(other[readings.used], weights=rows) > MOST_AT_OTHER_LOADS:
        raise InputError(
            f"{argument('reference_power_w')} is for a constant load, but this load changes. Leave it out."
        )
    readings = readings.without(other.to_numpy(), OTHER_LOAD).saying(
        f"The reference is the given {reference_w:g} W."
    )
    power_w = readings.table["current_a"] * readings.table["voltage_v"]
    at_usual = readings.table.assign(
        current_a=np.where(readings.used, usual_a, readings.table["current_a"]), voltage_v=power_w / usual_a
    )
    normalised = normalise(replace(readings, table=at_usual), timing, rated_current_a=usual_a, loss_at="duty")
    first_w = usual_a * _first_v(normalised)
    if not PLAUSIBLE_START[0] < first_w / reference_w < PLAUSIBLE_START[1]:
        raise InputError(
            f"{argument('reference_power_w')} is {reference_w:g} W, but the log starts at {first_w:.4g} W."
        )
    table = normalised.readings.table.assign(current_a=readings.table["current_a"])
    return replace(normalised, readings=replace(normalised.readings, table=table))
