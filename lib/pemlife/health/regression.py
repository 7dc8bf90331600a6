"""One robust regression of ln V on the load and the conditions, with physics as its prior.

    ln V = ln V0(I) + Σ s_k·x_k + (1 − I / I_rated)·spared·age + rate·age + recovery + the stack's own

The last term is free in every hour, so only differences are fitted: between loads within an hour, and
between hours up to four days apart. A correction must prove itself, in one of three ways:

- swings both ways show its size, whatever that is;
- a one-off change shows it, if physics allows that size. Otherwise the change gets its typical effect,
  and the rest is the stack's;
- a slow drift shows nothing, and gets the typical effect.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from pemlife.core import FloatArray
from pemlife.health.causes import Cause
from pemlife.health.changes import CLEAR_OF_NOISE, Change
from pemlife.health.hours import MOST_CONTRASTS, NOTABLE_EFFECT, Hours
from pemlife.health.recoveries import usual_step_h
from pemlife.health.robust import (
    LEAST_NOISE,
    SEVERAL,
    Estimate,
    cauchy_weights,
    median,
    robust_fit,
    running_median,
    spread,
    window_shifts,
)
from pemlife.health.routine import Routine
from pemlife.health.sensors import checked_by_the_voltage
from pemlife.health.tally import LOAD_CHANGE
from pemlife.health.terms import (
    CURVE,
    LOAD,
    ROUTINE,
    SAME_LOAD,
    Model,
    model_of_the_load,
    with_routine,
    with_sensors,
)
from pemlife.health.ties import ties_to_rated

OUTLIER_SPREADS = 2.4  # where Cauchy's weight halves; it keeps 95 % of the efficiency on normal noise
REWEIGHTINGS = 6
LEVEL_H = 8  # on each side of a change
# Standard errors by which the voltage may fall short of a change's effect. A shortfall may be damage, so it
# is allowed half as much as an excess.
WORSE_BY = 2.0
RECOVERIES_DIFFER = 0.3  # of their size
RATE_WANDER_PER_H = 1.5e-5  # the change of rate that a slow ramp may hide
PROOF = 3.0  # standard errors, for an effect that is typically absent


@dataclass(frozen=True)
class Regression:
    """The fitted `terms`, and what follows from them.

    `terms` has a row for each: its `least`, `typical` and `most` effect on ln V by physics, its `estimate`
    and standard `error`, and the `evidence` for it. `log_v` is each reading's at the rated current.
    `effects` has each corrected sensor's effect on ln V in each hour. `error` is the standard error of all
    corrections, and `load_error` that of the curve alone.
    """

    terms: pd.DataFrame
    log_v: FloatArray
    effects: pd.DataFrame
    error: FloatArray
    load_error: FloatArray
    changes: list[Change]
    routine: Routine
    false_jumps: dict[str, list[int]]


def regress(
    hours: Hours,
    log_v: FloatArray,
    sensors: pd.DataFrame,
    causes: dict[str, Cause],
    with_curve: bool,
    same_load: float,
    at_rated: bool,
) -> Regression:
    """Fit each reading's ln V, from which a given curve is already taken out, to its load and hourly sensors.

    Without `at_rated`, each reading keeps the loss of its own load.
    """
    model = model_of_the_load(hours, log_v, with_curve)
    # A first look, with the load taken out, shows the sensors' false jumps and then the recoveries.
    rough = _fit_swings(model).mean if model.priors["swings"].all() else model.priors["typical"].to_numpy()
    level = model.hourly_v - model.corrections @ rough
    checked, false_jumps = checked_by_the_voltage(sensors, causes, level, hours.logged_starts)
    model = with_routine(with_sensors(model, checked, causes, same_load), level)

    estimate = _fit_swings(model)
    routine = _routine(model, estimate)
    fitted = _settled(model, estimate)[0]
    if at_rated and not hours.holds_power:
        # Before the changes, so that they are measured at the rated current.
        model = _tied_to_rated(model, fitted.mean, routine)
    measured = [_measured(model, fitted, routine, change) for change in model.changes]
    estimate, changes = _fit_changes(model, estimate, measured)
    estimate, terms = _settled(model, estimate)
    if not with_curve and _load_is_as_if_steady(model, estimate):
        terms.loc[LOAD, ["estimate", "evidence"]] = 0.0, "left out"

    applied = LOAD if at_rated else [] if with_curve else CURVE
    log_v = model.log_v - model.load_terms[:, : len(applied)] @ terms["estimate"][applied].to_numpy()
    made = terms["evidence"] != "left out"
    corrected = [name for name in causes if made.get(name)]
    effects = model.hourly[corrected] * terms["estimate"][corrected]
    since_first = (model.corrections - model.corrections[0]) * made.to_numpy()
    # What a one-off change gave less than is typical may be damage, as may any loss since the rated load.
    hidden = (
        since_first @ ((terms["typical"] - terms["estimate"]) * (terms["evidence"] == "changes")).to_numpy()
    )
    error = np.sqrt(estimate.variance_of(since_first) + ((hidden - NOTABLE_EFFECT).clip(min=0) / 2) ** 2)
    error = np.hypot(error, _unseen_at_rated(hours, hours.mean(log_v) - effects.sum(axis=1).to_numpy(float)))
    load_error = np.sqrt(estimate.variance_of(since_first * terms.index.isin(CURVE)))
    return Regression(terms, log_v, effects, error, load_error, changes, routine, false_jumps)


def _unseen_at_rated(hours: Hours, level: FloatArray) -> FloatArray:
    """What the rated load may have lost beyond the lighter ones since it was last run."""
    if (last := hours.derated_after) is None:
        return np.zeros(len(level))
    level, top = running_median(level, hours.day), hours.load[hours.number >= len(level) - hours.day].max()
    last = min(last + hours.day, len(level) - 1)  # a fall at the change itself was weighed there
    return (level[last] - level).clip(min=0) * (np.arange(len(level)) > last) * min(2 * abs(1 - top), 1)


def _fit_swings(model: Model) -> Estimate:
    """Fit the differences that hold no one-off change. A term that does not swing learns nothing here."""
    hours, hourly_v, columns = model.hours, model.hourly_v, model.hourly.to_numpy()
    changing = np.zeros(len(hourly_v), bool)
    for change in model.changes:
        changing[change.before + 1 : change.after + 1] = True
    if hours.load_swings and hours.derated_after:
        # The curve is the new stack's, and the loads that a derating brings are seen only on a worn one.
        changing[max(hours.derated_after // 2, SEVERAL * hours.day) :] = True
    within = hours.at_other_loads[~changing[hours.number[hours.at_other_loads]]]
    design = np.zeros((len(within), columns.shape[1]))
    design[:, : len(LOAD)] = model.load_terms[within] - columns[hours.number[within], : len(LOAD)]
    trust = np.minimum(hours.rows[within] / 4, 1)
    kinds = [(design, model.log_v[within] - hourly_v[hours.number[within]], trust)]
    groups = [(len(within), 1.0)]

    changing[model.starts] |= len(model.starts) <= SEVERAL  # any of so few may hold a step
    changed = np.cumsum(changing)
    for lag in hours.lags:
        at = np.flatnonzero(changed[lag:] == changed[:-lag])
        every = len(hours.lags) * len(at) // MOST_CONTRASTS + 1
        at = np.random.default_rng(0).permutation(at)[::every]  # evenly spaced ones could miss every start
        kinds.append((columns[at + lag] - columns[at], hourly_v[at + lag] - hourly_v[at], np.ones(len(at))))
        groups.append((len(at), max(lag / every, 1)))

    design, observed, trust = (np.concatenate(each) for each in zip(*kinds, strict=True))
    # A term teaches only where it moves by more than its sensor's noise, which would pass for no effect.
    swings, noise = model.priors["swings"].to_numpy(), model.priors["noise"].to_numpy()
    still = ~swings | (np.abs(design) < CLEAR_OF_NOISE * np.sqrt(2) * noise)
    least_move = SAME_LOAD if hours.load_swings else LOAD_CHANGE / 2
    still[np.abs(design[:, 0]) < least_move, : len(CURVE)] = True
    assumed, learnt = model.priors["typical"].to_numpy(), swings & (noise > 0)
    moving, precision_of = design * ~still, partial(_precision, trust, groups)
    for _ in range(1 + learnt.any()):  # a sensor's small moves have the effect that its large ones showed
        left = observed - (design * still) @ assumed
        first = precision_of(left - moving @ model.prior.mean)
        estimate = robust_fit(moving, left, model.prior, precision_of, first, REWEIGHTINGS)
        assumed = np.where(learnt, estimate.mean, assumed)
    return estimate


def _precision(trust: FloatArray, groups: list[tuple[int, float]], residuals: FloatArray) -> FloatArray:
    """The precision of differences that come in groups, each with its own noise.

    A group is its number of rows, and how many of them overlap. Those share whatever noise the last group
    without overlap does not have, and count as one for that part.
    """
    precision, first, own = trust.astype(float), 0, 0.0
    for count, overlap in (group for group in groups if group[0]):
        rows, first = slice(first, first + count), first + count
        noise = max(1.4826 * median(np.abs(residuals[rows])), LEAST_NOISE)
        own = noise**2 if overlap == 1 else own
        variance = noise**2 + (overlap - 1) * max(noise**2 - own, 0)
        precision[rows] *= cauchy_weights(residuals[rows], OUTLIER_SPREADS * noise) / variance
    return precision


def _routine(model: Model, estimate: Estimate) -> Routine:
    """The fitted routine. A change may hide a recovery or pass for one, so starts there are judged again."""
    rate_per_h, *gains = estimate.mean[model.priors.index.isin(ROUTINE)]
    routine = Routine(model.age_h, rate_per_h, np.array(gains), model.starts, model.hours.logged_starts)
    level = model.hourly_v - model.corrections @ estimate.mean
    for change in model.changes:
        inside = routine.starts[(routine.starts > change.before) & (routine.starts <= change.after)]
        for at in [change.at] if change.after - change.before <= LEVEL_H else inside[-LEVEL_H:]:
            routine = routine.judged_at(at, level, change.after)
    return routine


def _measured(
    model: Model, fitted: Estimate, routine: Routine, change: Change
) -> tuple[Change, FloatArray, float]:
    """A change with the voltage's move across it, the terms' moves, and the noise of that measurement."""
    count, span = max(round(LEVEL_H / usual_step_h(model.age_h)), 2), change.after - change.before
    level, ends = routine.left_of(model.hourly_v), (np.array([change.before]), np.array([change.after]))
    row, moved, recovery = (
        window_shifts(each, *ends, count)[0] for each in (model.corrections, level, routine.recoveries())
    )
    of_load = row * model.priors.index.isin(LOAD)
    if model.hours.load_swings and fitted.variance_of(of_load) < NOTABLE_EFFECT**2:  # that part is known
        moved, row = moved - of_load @ fitted.mean, row - of_load

    # The same measurement elsewhere shows its noise, and close by, how fast the stack was falling anyway.
    elsewhere = np.arange(len(level) - span)
    shifts = window_shifts(level - model.corrections @ fitted.mean, elsewhere, elsewhere + span, count)
    distance = np.abs(elsewhere - change.before) - span - count
    nearby = shifts[(distance > 0) & (distance < 6 * count)]
    if span <= count and len(nearby) and np.quantile(nearby, 0.75) < 0:
        moved -= np.median(nearby)
    ageing = RATE_WANDER_PER_H * (model.age_h[change.after] - model.age_h[change.before])
    usual = max(spread(shifts), spread(nearby), LEAST_NOISE)
    differs = RECOVERIES_DIFFER * abs(recovery)
    others = routine.starts[np.isin(routine.starts - 1, elsewhere[distance > 0])]
    if len(others) > SEVERAL:  # then the log shows how its recoveries differ
        differs = min(differs, np.sqrt(np.mean(shifts[others - 1] ** 2)))
    noise = float(np.linalg.norm([usual, differs, ageing]))
    return replace(change, moved=float(moved), typical=float(row @ fitted.mean)), row, noise


def _fit_changes(
    model: Model, estimate: Estimate, measured: list[tuple[Change, FloatArray, float]]
) -> tuple[Estimate, list[Change]]:
    """Learn from each one-off change, the most typical first, if it can have caused what came with it."""
    judged = []
    for change, row, noise in sorted(measured, key=lambda each: abs(each[0].moved - each[0].typical)):
        surprise = (change.moved - row @ estimate.mean) / np.sqrt(estimate.variance_of(row) + noise**2)
        # A load is often eased slowly because the stack is failing, so that must give its typical gain.
        eased = change.after - change.before > 2 * model.hours.day and row[0] < -LOAD_CHANGE
        if surprise < -WORSE_BY or (eased and change.moved < row @ model.typically(estimate).mean):
            judged.append(replace(change, verdict="worse"))
        elif surprise > 2 * WORSE_BY:
            judged.append(replace(change, verdict="better"))
        else:
            judged.append(change)
            estimate = estimate.given(row, change.moved, noise)
    return estimate, sorted(judged, key=lambda change: change.at)


def _settled(model: Model, estimate: Estimate) -> tuple[Estimate, pd.DataFrame]:
    """The final estimate, and its table. A sign that physics forbids, and an unproven effect, are zero."""
    priors, estimate = model.priors, model.typically(estimate)
    least, typical, most = (priors[name].to_numpy() for name in ("least", "typical", "most"))
    error, is_sensor = np.sqrt(np.diag(estimate.covariance).clip(min=0)), ~priors.index.isin(LOAD + ROUTINE)
    allowed = np.where(least >= 0, estimate.mean.clip(min=0), estimate.mean)
    allowed = np.where(priors.index == "spared", allowed.clip(max=most), allowed)
    allowed[is_sensor & (typical == 0) & (np.abs(allowed) < PROOF * error)] = 0
    for term in np.flatnonzero(allowed != estimate.mean):
        estimate = estimate.given(np.eye(len(priors))[term], allowed[term], 1e-3 * error[term] + 1e-15)

    left_out = is_sensor.copy()
    for term in np.flatnonzero(is_sensor):
        effect = estimate.mean[term] * running_median(model.corrections[:, term], 3)
        left_out[term] = np.ptp(effect) < NOTABLE_EFFECT
    narrowed = error < 0.9 * np.sqrt(np.diag(model.prior.covariance))
    evidence = np.select([left_out, priors["swings"], narrowed], ["left out", "swings", "changes"], "physics")
    terms = priors.drop(columns=["swings", "noise"]).assign(estimate=estimate.mean * ~left_out, error=error)
    return estimate, terms.assign(evidence=evidence)


def _load_is_as_if_steady(model: Model, estimate: Estimate) -> bool:
    """Whether the load's effect is slight, or the current only creeps up: that may be its sensor's drift."""
    hours = model.hours
    if hours.load_swings or len(hours.at_other_loads):
        return False
    effect = running_median(model.corrections[:, : len(CURVE)] @ estimate.mean[: len(CURVE)], 3)
    brief = [change for change in model.changes if change.after - change.before < len(effect) / 3]
    changed = any(abs(effect[change.after] - effect[change.before]) > NOTABLE_EFFECT / 2 for change in brief)
    creeps_up = not changed and effect[-1] < effect[0] and np.ptp(hours.log_load) < 2 * LOAD_CHANGE
    return bool(creeps_up or np.ptp(effect) < NOTABLE_EFFECT)


def _tied_to_rated(model: Model, fitted: FloatArray, routine: Routine) -> Model:
    hours, conditions = model.hours, model.corrections[:, len(LOAD) :] @ fitted[len(LOAD) :]
    normal = model.log_v - model.load_terms @ fitted[: len(LOAD)] - conditions[hours.number]
    # Where one load has lost more than the others, each return to them passes for a recovery.
    starts = routine.logged if hours.load_swings else routine.starts
    ties = ties_to_rated(hours, normal, starts, routine.recoveries())
    return replace(model, log_v=model.log_v - ties)
