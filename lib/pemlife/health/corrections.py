"""What is not ageing in an hourly voltage at one load: warm-up, conditions and steps, and their findings."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np
import pandas as pd

from pemlife.arguments import argument
from pemlife.core import Finding, FloatArray
from pemlife.health.conditions import NOTABLE
from pemlife.health.faults import MOST_FINDINGS, hours, reported
from pemlife.health.robust import running_median, spread, stretches
from pemlife.health.sensitivity import (
    MOST_USUAL_EFFECTS,
    conditions_among,
    fit_sensitivities,
    own_changes,
    quantity_of,
    unanswered_leaps,
)
from pemlife.health.steps import Step, find_steps, level_changes
from pemlife.health.warm_up import cold, rising

NOTABLE_EFFECT = 0.001  # of the voltage: a smaller correction is not reported
NOTABLE_DRIFT = 0.02  # of the current
STEEPEST_CURVE = 0.6  # of ln V against ln I
FEW_LOAD_CHANGES = 3  # more are the stack's duty, and no news
SAME_TIME = 2  # hours between a step and a sensor's change
HALF_DAY = 12


def correct(
    hourly: pd.DataFrame,
    sensors: pd.DataFrame,
    headers: Mapping[str, str],
    *,
    with_curve: bool,
    same_load: float,
    cold_k: float,
    warm_up_rise: float,
    smallest_step: float,
) -> tuple[pd.DataFrame, list[Finding], float | None]:
    """The warm hours with their `conditions`, `step` and `doubt`; the findings; and when a new stack began.

    `hourly` has `log_v`, its `doubt`, `first_h`, `operating_h`, `run` and `load_a`. Findings call the
    `sensors` by their `headers`.
    """
    every_hour, conditions = hourly, conditions_among(sensors)
    missing = sensors[conditions].isna()
    if sensors.isna().any(axis=None):
        sensors = sensors.interpolate(limit_direction="both")
    if conditions and conditions[0].endswith("_c"):
        hourly = hourly[~cold(sensors[conditions[0]].to_numpy(), *_clock(hourly), cold_k)]
    found = fit_sensitivities(
        hourly["log_v"].to_numpy(), sensors.loc[hourly.index, conditions], *_clock(hourly)
    )
    hourly = hourly.assign(conditions=found.effect, doubt=np.hypot(hourly["doubt"], found.doubt))
    hourly = hourly[~rising(hourly["log_v"].to_numpy() - found.effect, *_clock(hourly), warm_up_rise)]
    sensors = sensors.loc[hourly.index]

    time_h, load_a, effect = (hourly[name].to_numpy().copy() for name in ("first_h", "load_a", "conditions"))
    load_changes = level_changes(np.log(load_a), same_load)
    (age_h, run), log_v = _clock(hourly), hourly["log_v"].to_numpy()
    changes = {name: own_changes(name, sensors[name].to_numpy(), log_v, age_h) for name in conditions}
    logged: defaultdict[int, float] = defaultdict(float)
    for at in load_changes.tolist():
        logged[at] += STEEPEST_CURVE * abs(_moved(np.log(load_a), at))
    for name, places in changes.items():
        for at in places.tolist():
            logged[at] += (
                MOST_USUAL_EFFECTS
                * quantity_of(name).usual_effect
                * abs(_moved(sensors[name].to_numpy(), at))
            )
    starts = np.flatnonzero(np.diff(run)) + 1
    steps = find_steps(log_v - effect, age_h, starts, logged, smallest_step)
    if renewals := [step for step in steps if step.renews]:
        last = renewals[-1]
        wholly_new = last.at + int(last.shape[last.at] < 0.9)  # not an hour that holds both stacks
        return hourly, [_renewal(step, time_h[step.at]) for step in renewals], float(time_h[wholly_new])

    findings = _warm_up_findings(every_hour.drop(hourly.index))
    unexplained, variance = np.zeros(len(hourly)), hourly["doubt"].to_numpy() ** 2
    for step in steps:
        cause = "" if step.logged else _changed_with(step, sensors.drop(columns=conditions))
        if step.logged or cause:
            effect += step.size * step.shape
        else:
            unexplained += step.size * step.shape
        variance += (step.doubt * step.shape) ** 2
        if not step.logged:
            after_a_gap = step.size < 0 and step.at in starts
            findings.append(_step_finding(step, time_h[step.at], headers.get(cause, ""), after_a_gap))
    findings += _condition_findings(found.per_unit, changes, sensors, headers, effect, time_h)
    for name in conditions:
        leaps = unanswered_leaps(name, sensors[name].to_numpy(), log_v)
        findings += _sensor_findings(headers[name], missing[name].to_numpy()[hourly.index], leaps, time_h)
    findings += _load_change_findings(load_changes, load_a, time_h, same_load)
    if not with_curve:
        findings += _drift_findings(load_a, time_h, same_load)
    return hourly.assign(conditions=effect, step=unexplained, doubt=np.sqrt(variance)), findings, None


def _clock(hourly: pd.DataFrame) -> tuple[FloatArray, np.ndarray]:
    return hourly["operating_h"].to_numpy(), hourly["run"].to_numpy()


def _changed_with(step: Step, sensors: pd.DataFrame) -> str:
    """The name of a sensor that changed along with a step, or nothing."""
    for name in map(str, sensors):
        _, notable = NOTABLE[name.rsplit("_", 1)[-1]]
        if np.any(np.abs(level_changes(sensors[name].to_numpy(), notable) - step.at) <= SAME_TIME):
            return name
    return ""


def _moved(values: FloatArray, at: int) -> float:
    return float(np.median(values[at : at + HALF_DAY]) - np.median(values[max(at - HALF_DAY, 0) : at]))


def _condition_findings(
    per_unit: dict[str, float],
    changes: dict[str, np.ndarray],
    sensors: pd.DataFrame,
    headers: Mapping[str, str],
    effect: FloatArray,
    time_h: FloatArray,
) -> list[Finding]:
    """One for each change of level that was corrected, or else one for all the swings."""
    moves: dict[int, list[str]] = {}
    for name, places in changes.items():
        for at in places:
            size = _moved(sensors[name].to_numpy(), at)
            moves.setdefault(at, []).append(
                f"{headers[name]!r} moved by {size:+.3g} {quantity_of(name).unit}"
            )
    findings = [
        Finding(
            "conditions",
            float(time_h[at]),
            f"At {hours(time_h[at])} h, {' and '.join(said)}. Its effect on the voltage, "
            f"{100 * _moved(effect, at):+.2f} %, is taken out.",
        )
        for at, said in sorted(moves.items())
        if abs(_moved(effect, at)) > NOTABLE_EFFECT
    ]
    notable = np.abs(effect) > NOTABLE_EFFECT
    if 0 < len(findings) <= MOST_FINDINGS or not per_unit or not notable.any():
        return findings
    rates = [
        f"{100 * size:+.3f} % per {quantity_of(name).unit} of {headers[name]!r}"
        for name, size in per_unit.items()
    ]
    first_h = float(time_h[notable.argmax()])
    text = (
        f"From {hours(first_h)} h on, the voltage moves with its conditions, by {' and '.join(rates)}. "
        f"That is taken out: at most {100 * np.abs(effect).max():.2f} %."
    )
    return [Finding("conditions", first_h, text)]


def _sensor_findings(
    header: str, missing: np.ndarray, leaps: np.ndarray, time_h: FloatArray
) -> list[Finding]:
    spans_h = [
        (time_h[part][0], time_h[part][-1]) for part in stretches(missing) if len(time_h[part]) > SAME_TIME
    ]
    outcome = "A change of conditions there would go unseen."
    findings = reported("sensor", f"{header!r} has no possible value", outcome, spans_h)
    what = f"{header!r} leaps while the voltage does not"
    return findings + reported(
        "sensor", what, "That is taken as its fault.", [(at, at) for at in time_h[leaps]]
    )


def _load_change_findings(
    changes: np.ndarray, load_a: FloatArray, time_h: FloatArray, same_load: float
) -> list[Finding]:
    """The few times that a test at one load moved to another."""
    moves = np.abs(np.diff(np.log(load_a))) > max(same_load, 4 * spread(np.diff(np.log(load_a))))
    if len(changes) > FEW_LOAD_CHANGES or moves.sum() > 2 * FEW_LOAD_CHANGES:
        return []
    return [
        Finding(
            "load_change",
            float(time_h[at]),
            f"At {hours(float(time_h[at]))} h, the load moved by {_moved(load_a, at):+.3g} A. "
            "Its effect on the voltage is taken out.",
        )
        for at in changes
    ]


def _drift_findings(load_a: FloatArray, time_h: FloatArray, same_load: float) -> list[Finding]:
    drift = np.log(running_median(load_a, 5) / load_a[0])
    if not abs(drift[-1]) > NOTABLE_DRIFT or np.abs(np.diff(drift)).max(initial=0) > same_load:
        return []
    first_h = float(time_h[np.argmax(np.abs(drift) > same_load)])
    text = (
        f"From {hours(first_h)} h on, the current drifts, by {100 * np.expm1(drift[-1]):+.1f} % in all. "
        "That is taken as its sensor's doing. If the load did drift, give a beginning-of-life curve with "
        f"{argument('polarization')}."
    )
    return [Finding("current_drift", first_h, text)]


def _warm_up_findings(left_out: pd.DataFrame) -> list[Finding]:
    if left_out.empty:
        return []
    starts, first_h = left_out["run"].nunique(), float(left_out["first_h"].iloc[0])
    when = (
        f"the start at {hours(first_h)} h"
        if starts == 1
        else f"{starts:,} starts, from {hours(first_h)} h on"
    )
    text = f"The stack warms up after {when}. That leaves out {len(left_out):,} h, which count as running."
    return [Finding("warm_up", first_h, text)]


def _step_finding(step: Step, time_h: float, cause: str, after_a_gap: bool) -> Finding:
    stepped = (
        f"At {hours(time_h)} h, the voltage stepped by {100 * np.expm1(step.size):+.2f} % and stayed there"
    )
    if cause:
        return Finding("conditions", float(time_h), f"{stepped}, as {cause!r} changed. That is taken out.")
    text = f"{stepped}. Nothing in the log explains it, so it counts towards the loss but not the rate."
    if after_a_gap:
        text += f" If the stack ran on while the logger was off, say so with {argument('gaps', 'running')}."
    return Finding("step", float(time_h), text)


def _renewal(step: Step, time_h: float) -> Finding:
    text = (
        f"At {hours(time_h)} h, the voltage leapt by {100 * np.expm1(step.size):.2f} %, back to that of a "
        "new stack. Was the stack replaced? The answer is for the one that has run since; "
        f"{argument('until_h', np.floor(time_h))} gives the earlier one's."
    )
    return Finding("stack_replaced", float(time_h), text)
