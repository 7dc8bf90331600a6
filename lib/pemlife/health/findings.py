"""A finding for each correction and step: when, how large, and what to check."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from pemlife.arguments import argument
from pemlife.core import Finding, FloatArray
from pemlife.health.causes import CELL_MV, Cause
from pemlife.health.changes import Change
from pemlife.health.faults import MOST_FINDINGS, hours, reported
from pemlife.health.hours import NOTABLE_EFFECT, Hours
from pemlife.health.regression import LEVEL_H, Regression
from pemlife.health.robust import SEVERAL, running_median, stretches
from pemlife.health.steps import Step
from pemlife.health.terms import SAME_LOAD

NOTABLE_DRIFT = 0.02  # of the current
NOTABLE_SHORTFALL = 0.01  # of the voltage


def _moved(values: FloatArray, change: Change) -> float:
    before = values[max(change.before + 1 - LEVEL_H, 0) : change.before + 1]
    return float(np.mean(values[change.after : change.after + LEVEL_H]) - np.mean(before))


def _change_finding(kind: str, time_h: float, what: str, change: Change, effect: float) -> Finding:
    text, shortfall = f"At {hours(time_h)} h, {what}. ", change.typical - change.moved
    if change.verdict != "explained":
        text += (
            f"The voltage moved by {100 * change.moved:+.2f} %, which that does not explain. Its likely "
            f"effect, {100 * effect:+.2f} %, is taken out, and the rest "
            + ("counts as loss." if change.verdict == "worse" else "is unexplained.")
        )
    else:
        text += f"Its effect on the voltage, {100 * effect:+.2f} %, is taken out."
        if shortfall <= NOTABLE_SHORTFALL:
            return Finding(kind, float(time_h), text, routine=True)
        text += f" That is {100 * shortfall:.1f} points worse than usual, and may hide damage."
    return Finding(kind, float(time_h), f"{text} Check that sensor, and the stack for damage.")


def condition_findings(
    fit: Regression,
    sensors: pd.DataFrame,
    causes: dict[str, Cause],
    headers: Mapping[str, str],
    time_h: FloatArray,
) -> list[Finding]:
    """One for each one-off change that was corrected, and one for the swings and drifts."""
    findings, rest = [], fit.effects.sum(axis=1).to_numpy().copy()
    for change in fit.changes if len(fit.changes) <= MOST_FINDINGS else []:
        effects = {str(name): _moved(each.to_numpy(), change) for name, each in fit.effects.items()}
        moves = [
            f"{headers[name]!r} moved by {_moved(sensors[name].to_numpy(), change):+.3g} {causes[name].unit}"
            for name, effect in effects.items()
            if abs(effect) > NOTABLE_EFFECT / 2
        ]
        if moves:
            what, effect = " and ".join(moves), sum(effects.values())
            findings.append(_change_finding("conditions", time_h[change.at], what, change, effect))
            rest[change.before + 1 : change.after] = rest[change.before]
            rest[change.after :] -= effect
    notable = np.abs(running_median(rest, 3)) > NOTABLE_EFFECT / (1 if findings else 2)
    if not notable.any():
        return findings
    terms, first_h = fit.terms.loc[fit.effects.columns], float(time_h[notable.argmax()])
    worths = " and ".join(
        _worth(terms["estimate"][name], causes[name], headers[name]) for name in terms.index
    )
    text = (
        f"From {hours(first_h)} h on, the voltage moves with its conditions, by about {worths}. "
        f"That is taken out: at most {100 * np.abs(rest).max():.2f} %."
    )
    if assumed := [repr(headers[name]) for name in terms.index[terms["evidence"] == "physics"]]:
        text += (
            f" The log cannot show the effect of {' or '.join(assumed)}, so it is typical. Check for drift."
        )
    return [*findings, Finding("conditions", first_h, text, routine=not assumed)]


def _worth(estimate: float, cause: Cause, header: str) -> str:
    size, unit = (estimate / 10, "10 %") if cause.logarithmic else (estimate, cause.unit)
    return f"{CELL_MV * size:+.2g} mV a cell per {unit} of {header!r}"


def sensor_findings(header: str, missing: np.ndarray, jumps: list[int], time_h: FloatArray) -> list[Finding]:
    spans_h = [(time_h[part][0], time_h[part][-1]) for part in stretches(missing) if len(time_h[part]) > 2]
    unseen = "Check that sensor: a change of conditions there would go unseen."
    ignored = "That is taken as its fault. Check it: a real change there would hide a step of the loss."
    moments_h = [(at_h, at_h) for at_h in time_h[jumps]]
    return [
        *reported("sensor", f"{header!r} has no possible value", unseen, spans_h),
        *reported("sensor", f"{header!r} jumps while the voltage does not", ignored, moments_h),
    ]


def load_findings(
    fit: Regression, grouped: Hours, log_v: FloatArray, rated_a: float, with_curve: bool
) -> list[Finding]:
    """The few times that a test at one load moved to another, and a slow drift of its current."""
    if grouped.load_swings:
        return _derating_findings(grouped, rated_a)
    log_load, time_h, effect = grouped.log_load.copy(), grouped.first_h, grouped.mean(log_v - fit.log_v)
    brief = [change for change in fit.changes if change.after - change.before < len(time_h) / 8]
    changes = [change for change in brief if abs(_moved(log_load, change)) > SAME_LOAD]
    findings = []
    for change in changes:
        size = _moved(effect, change)
        if change.verdict == "worse" or (len(changes) <= SEVERAL and abs(size) > NOTABLE_EFFECT / 2):
            what = f"the load moved by {rated_a * _moved(np.exp(grouped.log_load), change):+.3g} A"
            findings.append(_change_finding("load_change", time_h[change.at], what, change, size))
        log_load[change.after :] -= _moved(log_load, change)
    drift = running_median(log_load, 5) - np.median(log_load[:3])
    if abs(drift[-1]) > NOTABLE_DRIFT and not with_curve:
        first_h = float(time_h[np.argmax(np.abs(drift) > SAME_LOAD)])
        ignored = fit.terms["evidence"].iloc[0] == "left out"
        text = (
            f"From {hours(first_h)} h on, the current drifts, by {100 * np.expm1(drift[-1]):+.1f} % in all. "
            f"That is taken as {'an error of its sensor' if ignored else 'real, with its typical effect'}. "
            f"Check that sensor; if the load drifted, give a new stack's curve ({argument('polarization')})."
        )
        findings.append(Finding("current_drift", first_h, text))
    return findings or _derating_findings(grouped, rated_a)


def _derating_findings(grouped: Hours, rated_a: float) -> list[Finding]:
    findings = []
    for at, which, when, remedy in (
        (grouped.uprated_at, "first", "before", f"A new stack's curve ({argument('polarization')})"),
        (grouped.derated_after, "last", "since", "An hour at the rated current"),
    ):
        if at is not None:
            text = (
                f"The rated {rated_a:g} A was {which} run at {hours(grouped.first_h[at])} h. The loss {when} "
                f"is judged from lighter loads, and may be larger. {remedy} would show it."
            )
            findings.append(Finding("load_change", float(grouped.first_h[at]), text))
    return findings


def warm_up_findings(first_h: FloatArray, run: np.ndarray) -> list[Finding]:
    """From the first row's time and the run of each hour that is left out."""
    if len(first_h) == 0:
        return []
    starts, from_h = len(np.unique(run)), float(first_h.min())
    when = (
        f"the start at {hours(from_h)} h" if starts == 1 else f"{starts:,} starts, from {hours(from_h)} h on"
    )
    text = f"The stack warms up after {when}. That leaves out {len(first_h):,} h, which count as running."
    return [Finding("warm_up", from_h, text, routine=True)]


def step_finding(step: Step, time_h: float, in_the_rate: bool, after_a_gap: bool) -> Finding:
    text = f"At {hours(time_h)} h, the voltage stepped by {100 * np.expm1(step.size):+.2f} %"
    if not step.proven:
        text += ". It is too early to tell whether that will last."
    elif in_the_rate:
        text += " and stayed there. Such falls keep coming, so more are expected."
    else:
        text += " and stayed there. Nothing in the log explains it, so it counts, but is not expected again."
    if step.size < 0:
        text += " Check the stack for damage, and its voltmeter."
    if step.size < 0 and after_a_gap:
        text += f" If the stack ran on while the logger was off, say so with {argument('gaps', 'running')}."
    return Finding("step", float(time_h), text)


def false_rise_finding(step: Step, time_h: float) -> Finding:
    text = (
        f"At {hours(time_h)} h, the current or a condition reads worse while the voltage stays, as if the "
        f"stack had gained {100 * np.expm1(step.size):.2f} %. That gain does not count. Check those sensors."
    )
    return Finding("sensor", float(time_h), text)


def renewal_finding(step: Step, time_h: float) -> Finding:
    text = (
        f"At {hours(time_h)} h, the voltage jumped by {100 * np.expm1(step.size):.2f} %, back to that of a "
        "new stack. Was the stack replaced? The answer is for the one that has run since; "
        f"{argument('until_h', np.floor(time_h))} gives the earlier one's."
    )
    return Finding("stack_replaced", float(time_h), text)
