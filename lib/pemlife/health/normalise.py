"""Step 3, normalise: each reading's voltage at the rated current and the first day's conditions."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from pemlife.arguments import argument
from pemlife.core import Finding, FloatArray, InputError
from pemlife.health import findings
from pemlife.health.causes import COOLANT_INLET, OWN_TEMPERATURE, Cause
from pemlife.health.cells import ranked_cell_v
from pemlife.health.clock import Clock
from pemlife.health.curve import FLAT, check_without_curve, curve_v, needs_curve
from pemlife.health.duty import check_rated_current, highest_regular_load_a, voltage_by_load
from pemlife.health.hours import Hours, hours_of
from pemlife.health.readings import EARLIER_STACK, OTHER_LOAD, WARM_UP, Readings
from pemlife.health.regression import Regression, regress
from pemlife.health.robust import DAY, SEVERAL
from pemlife.health.sensors import filled, hourly_sensors, trusted_causes
from pemlife.health.steps import SMALLEST_STEP, Step, false_rises, find_steps, is_back_to_new
from pemlife.health.tally import LOAD_CHANGE
from pemlife.health.terms import CURVE, SAME_LOAD
from pemlife.health.warm_up import COLD_K, WARM_UP_RISE, cold, rising
from pemlife.logs.read import cell_voltages

LossAt = Literal["rated", "duty"]

MOST_LOAD_ERROR = 0.015  # of the voltage: a less certain correction for the load needs a curve


@dataclass(frozen=True)
class Normalised:
    """Readings whose table has `normal_v`, the normalised voltage, and its `weight` in the hour.

    `hourly` has what was done in each hour, in ln V: the `conditions` taken out, the unexplained `step` left
    in, and the corrections' standard error, `uncertainty`. `terms` are the regression's.
    `cell_offsets_v` has each cell's voltage above the median cell's, and `loads` the voltage at each load.
    """

    readings: Readings
    clock: Clock
    rated_current_a: float
    hourly: pd.DataFrame
    cell_offsets_v: pd.DataFrame
    loads: pd.DataFrame
    terms: pd.DataFrame
    loss_at: LossAt


def normalise(
    readings: Readings,
    clock: Clock,
    *,
    rated_current_a: float | None = None,
    curve: pd.DataFrame | None = None,
    loss_at: LossAt = "rated",
    same_load: float = SAME_LOAD,
    cold_k: float = COLD_K,
    warm_up_rise: float = WARM_UP_RISE,
    smallest_step: float = SMALLEST_STEP,
) -> Normalised:
    """Take load, temperature, pressure and warm-up out of screened readings, and find the lasting steps.

    `curve` is the new stack's. Currents within `same_load` of each other say nothing of it. After a start, a
    stack warms up while it is `cold_k` under its temperature, or its voltage has `warm_up_rise` to go. No
    step is under `smallest_step` of the voltage. After a jump back to new, only the new stack is kept.
    `loss_at="duty"` only divides by the new stack's voltage at the same current, as the paper's Eq. 1 does.
    """
    if loss_at not in ("rated", "duty"):
        raise InputError(f"{argument('loss_at')} must be 'rated' or 'duty', not {loss_at!r}.")
    if rated_current_a is None:
        rated_current_a = highest_regular_load_a(readings.table[readings.used])
    check_rated_current(rated_current_a)
    at_rated, with_curve = loss_at == "rated", curve is not None
    readings = _covered(readings, curve, rated_current_a)
    every = hours_of(readings.table[readings.used], clock, rated_current_a, at_rated)
    causes, said = trusted_causes(readings, every) if at_rated else ({}, [])

    # One regression takes the load and the conditions out of the hours in which the stack is warm.
    warm = _without_cold_hours(readings, every, causes, cold_k)
    used = warm.table[warm.used]
    hours = every if warm is readings else hours_of(used, clock, rated_current_a, at_rated)
    log_v, given_curve = np.log(used["voltage_v"].to_numpy()), np.zeros(len(used))
    if curve is not None:
        new_v = curve_v(curve, np.r_[used["current_a"], rated_current_a])
        given_curve = np.log(new_v[:-1] / new_v[-1])
    sensors = hourly_sensors(warm, hours, causes)
    causes, conditions = {name: causes[name] for name in sensors}, filled(sensors)
    fit = regress(hours, log_v - given_curve, conditions, causes, with_curve, same_load, at_rated)
    fitted_curve = hours.curve_terms @ fit.terms["estimate"][CURVE].to_numpy()
    if not with_curve:
        _check_the_curve(fit, fitted_curve, hours, rated_current_a)
    effect = fit.effects.sum(axis=1).to_numpy(float, copy=True)

    # What is left is the stack's own: warm-ups that no sensor showed, and steps.
    level = hours.mean(fit.log_v) - effect
    kept, steps = np.ones(len(level), bool), []
    if at_rated:
        kept = ~rising(level, hours.age_h, hours.run, warm_up_rise)
        steps = find_steps(level[kept], fit.routine.only(kept), smallest_step)
    first_h, misread = hours.first_h[kept], false_rises(steps, (level - hours.mean(log_v))[kept])
    if step := _renewal(steps, misread, level[kept], first_h, clock):
        new_h = first_h[step.at + int(step.shape[step.at] < 0.9)]  # not an hour that holds both stacks
        earlier = readings.table["hour"].to_numpy() < np.floor(new_h)
        return normalise(
            readings.without(earlier, EARLIER_STACK).saying(findings.renewal_finding(step, first_h[step.at])),
            clock.since(new_h),
            rated_current_a=rated_current_a,
            curve=curve,
            same_load=same_load,
            cold_k=cold_k,
            warm_up_rise=warm_up_rise,
            smallest_step=smallest_step,
        )
    for step in misread:
        steps.remove(step)
        effect[kept] += step.size * step.shape
        said.append(findings.false_rise_finding(step, first_h[step.at]))
    stepped, of_steps = _steps_outside_the_rate(steps, first_h, hours.run[kept])

    if at_rated:
        headers = {name: readings.scan.names.get(name, name) for name in causes}
        warming = ~np.isin(every.time_h, hours.time_h[kept])
        said += findings.warm_up_findings(every.first_h[warming], every.run[warming])
        said += findings.load_findings(fit, hours, log_v, rated_current_a, with_curve)
        said += findings.condition_findings(fit, conditions, causes, headers, hours.first_h)
        for name, header in headers.items():
            missing = sensors[name].isna().to_numpy()
            said += findings.sensor_findings(header, missing, fit.false_jumps[name], hours.first_h)

    normal_v, weight = np.full(len(warm.table), np.nan), np.zeros(len(warm.table))
    normal_v[warm.used] = np.where(kept[hours.number], np.exp(fit.log_v - effect[hours.number]), np.nan)
    weight[warm.used] = hours.weight
    readings = replace(warm, table=warm.table.assign(normal_v=normal_v, weight=weight))
    hourly = pd.DataFrame({"time_h": hours.time_h, "operating_h": hours.age_h, "conditions": effect})
    return Normalised(
        readings=readings.without(np.isnan(normal_v), WARM_UP).saying(*of_steps, *said),
        clock=clock,
        rated_current_a=rated_current_a,
        hourly=hourly[kept]
        .reset_index(drop=True)
        .assign(step=stepped, uncertainty=fit.error[kept] * at_rated),
        cell_offsets_v=_cell_offsets_v(warm, hours)[kept].reset_index(drop=True),
        loads=voltage_by_load(hours, rated_current_a, log_v, given_curve + fitted_curve, effect),
        terms=fit.terms,
        loss_at=loss_at,
    )


def _covered(readings: Readings, curve: pd.DataFrame | None, rated_a: float) -> Readings:
    """The readings that the curve covers."""
    used = readings.table[readings.used]
    if curve is None:
        check_without_curve(used, rated_a)
        return readings
    covered = np.isfinite(curve_v(curve, np.r_[used["current_a"], rated_a]))
    if not covered[-1] or np.average(covered[:-1], weights=used["rows"]) < 0.5:
        raise InputError(
            f"The polarization curve ends at {curve['current_a'].max():.3g} A and does not cover the "
            f"log's loads and its rated current, {rated_a:g} A. Check the units of current in both, or set "
            f"{argument('rated_current_a')}."
        )
    return readings.without(readings.among_used(~covered[:-1]), OTHER_LOAD)


def _without_cold_hours(
    readings: Readings, hours: Hours, causes: dict[str, Cause], cold_k: float
) -> Readings:
    of_the_stack = {name: each for name, each in causes.items() if each in (COOLANT_INLET, OWN_TEMPERATURE)}
    temperatures = filled(hourly_sensors(readings, hours, of_the_stack))
    if not temperatures.empty:
        temperature_c = temperatures.iloc[:, 0]
        is_cold = cold(temperature_c.to_numpy(), hours.age_h, hours.run, cold_k)
        readings = readings.without(readings.among_used(is_cold[hours.number]), WARM_UP)
    return readings


def _check_the_curve(fit: Regression, on_curve: FloatArray, hours: Hours, rated_a: float) -> None:
    """Refuse a curve that rises, and one that the log cannot show, unless it shows damage all the same."""
    if hours.load_swings and on_curve @ (hours.load - 1) > FLAT * np.sum((hours.load - 1) ** 2):
        raise InputError(
            "The voltage rises with the current, as in an electrolyser or across a fixed resistor. "
            "pemlife is for fuel cells under a controlled load; check the columns."
        )
    error = np.median(np.minimum(fit.load_error, fit.error)[-DAY:])
    damage = sum(change.typical - change.moved for change in fit.changes if change.verdict == "worse")
    brief = [change for change in fit.changes if change.after - change.before <= DAY]
    stepped = sum(hours.log_load[change.after] - hours.log_load[change.before] for change in brief)
    drifted = abs(hours.log_load[-1] - hours.log_load[0] - stepped) > LOAD_CHANGE and len(hours.age_h) > DAY
    if drifted and not hours.load_swings and error > max(MOST_LOAD_ERROR, damage):
        first_a, last_a = rated_a * np.exp(hours.log_load[[0, -1]])
        raise needs_curve(
            f"The load moves from {first_a:.3g} to {last_a:.3g} A too slowly for its effect to be told from "
            f"ageing: the loss would have a standard error of {100 * error:.1f} points."
        )


def _renewal(
    steps: list[Step], misread: list[Step], level: FloatArray, first_h: FloatArray, clock: Clock
) -> Step | None:
    """The first rise that is a new stack's: by its hour meter or, without one, by its voltage."""
    for step in (step for step in steps if step.size > 0):
        if clock.resets_h is None:
            renews = step not in misread and is_back_to_new(level, clock.age_h(first_h), step, steps)
        else:  # a meter is also reset at a service, so most of the loss must be gone too
            left = np.median(level[:SEVERAL]) - np.median(level[step.at :][:SEVERAL])
            renews = bool(np.any(np.abs(clock.resets_h - first_h[step.at]) < 2) and left < step.size / 2)
        if renews:
            return step
    return None


def _steps_outside_the_rate(
    steps: list[Step], first_h: FloatArray, run: np.ndarray
) -> tuple[FloatArray, list[Finding]]:
    """The sum of the steps that say nothing of the future, and a finding for each step."""
    falls = sum(step.size < 0 for step in steps) - sum(step.size > 0 for step in steps)
    stepped, said = np.zeros(len(first_h)), []
    for step in steps:
        in_the_rate = falls >= SEVERAL
        if step.proven and not in_the_rate:
            stepped += step.size * step.shape
        said.append(
            findings.step_finding(step, first_h[step.at], in_the_rate, run[step.at] > run[step.at - 1])
        )
    return stepped, said


def _cell_offsets_v(readings: Readings, hours: Hours) -> pd.DataFrame:
    cells = cell_voltages(readings.channels)
    cells_v = cells.to_numpy()[readings.used]
    middle_v = ranked_cell_v(cells_v) if cells.shape[1] else 0
    offsets = {name: hours.at_rated(cell_v - middle_v) for name, cell_v in zip(cells, cells_v.T, strict=True)}
    return pd.DataFrame(offsets, index=range(len(hours.age_h)))
