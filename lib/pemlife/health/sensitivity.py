"""What temperature and pressure do to the voltage, as the log itself shows it.

Only changes within a few hours count as evidence: steps, daily swings and cold starts. Ageing is too slow to
show in them, so a sensor that drifts along with it cannot take its place.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pemlife.core import FloatArray
from pemlife.health.robust import median_by, numbered, robust_fit, running_median, spread, steady_slope
from pemlife.health.steps import jumps, level_changes


@dataclass(frozen=True)
class Quantity:
    """A unit, the least change that is worth correcting, and the usual effect of one unit on ln V."""

    unit: str
    notable: float
    usual_effect: float


QUANTITIES = {"c": Quantity("K", 1.5, 0.002), "kpa": Quantity("kPa", 3.0, 0.0005)}
MOST_USUAL_EFFECTS = 3  # a larger effect is the sensor answering the voltage, not the other way round
BEYOND_A_RECOVERY = 0.03  # of the voltage
LAG_HOURS, FIRST_DAY = 3, 24
ACROSS_A_STOP = 0.05  # the weight of a change that holds a recovery
ROUTINE_RUNS = 10
OFTEN = 0.05  # of the hours
SIGNIFICANT = 3.0  # standard deviations
UNANSWERED = 0.25  # of the expected effect: the sensor leapt, not the stack's condition

# Words in a channel's name. Headers such as TinWAT, T.Si.CL and "Coolant inlet" all occur.
COOLANT = re.compile(r"cool|wat|(^|_)cl(_|$)|stack|cell|plate")
ELSEWHERE = re.compile(
    r"air|h2|gas|anod|cathod|dew|hum|amb|room|lab|htr|heat|chi|tank|supply|(^|_)(hu|dt|pd|a|c)_"
)
INLET = re.compile(r"inlet|(^|_)[tp]?(in|si)(_|wat|air|h2)")
OUTLET = re.compile(r"outlet|exit|return|(^|_)[tp]?(out|so)(_|wat|air|h2)")


@dataclass(frozen=True)
class Sensitivities:
    """The effect on ln V of one unit of each sensor that has one. For each hour, their sum and its doubt."""

    per_unit: dict[str, float]
    effect: FloatArray
    doubt: FloatArray


def quantity_of(name: str) -> Quantity:
    return QUANTITIES[name.rsplit("_", 1)[-1]]


def conditions_among(names: Iterable[object]) -> list[str]:
    """The one temperature that best stands for the stack's, and the pressures of its gases."""
    channels = list(map(str, names))

    def unlikeness(name: str) -> tuple[bool, ...]:
        stem = name.removesuffix("c")
        return (
            bool(ELSEWHERE.search(stem)),
            not COOLANT.search(stem),
            bool(OUTLET.search(stem)),
            not INLET.search(stem),
        )

    temperatures = sorted((name for name in channels if name.endswith("_c")), key=unlikeness)
    pressures = [
        name for name in channels if name.endswith("_kpa") and not re.search(r"lab|tank|supply", name)
    ]
    gases = [name for name in pressures if not re.search(r"cool|wat|_cl_", name)]
    return temperatures[:1] + gases


def _warming_with_age(name: str, values: FloatArray, age_h: FloatArray) -> float:
    """Kelvin an hour that may be ageing's doing: it turns more fuel into heat, and warms all but inlets."""
    return max(steady_slope(age_h, values), 0) if name.endswith("_c") and not INLET.search(name) else 0.0


def unanswered_leaps(name: str, values: FloatArray, log_v: FloatArray) -> np.ndarray:
    """Where a sensor leaps by more than any stack could ignore, while the voltage stays."""
    quantity = quantity_of(name)
    leaps = level_changes(values, BEYOND_A_RECOVERY / quantity.usual_effect)
    if len(leaps) == 0:
        return leaps
    expected = quantity.usual_effect * np.abs(jumps(values)[leaps])
    return leaps[np.abs(jumps(log_v)[leaps]) < UNANSWERED / 2 * expected]


def own_changes(name: str, values: FloatArray, log_v: FloatArray, age_h: FloatArray) -> np.ndarray:
    """Where a sensor moves to another level, other than by following the stack's loss."""
    notable, ageing = quantity_of(name).notable, steady_slope(age_h, log_v)
    changes = level_changes(values, notable)
    changes = np.setdiff1d(changes, unanswered_leaps(name, values, log_v))
    if len(changes) == 0 or ageing >= 0:
        return changes
    beyond_the_loss = values - _warming_with_age(name, values, age_h) / ageing * log_v
    return changes[np.abs(jumps(beyond_the_loss)[changes]) > np.abs(jumps(values)[changes]) / 2]


def fit_sensitivities(
    log_v: FloatArray, sensors: pd.DataFrame, age_h: FloatArray, run: np.ndarray
) -> Sensitivities:
    """Fit hourly ln V to hourly sensors. The effect is zero at the conditions of the first day."""
    variance, ageing = np.zeros(len(log_v)), steady_slope(age_h, log_v)
    moves, drifts, doubts = {}, {}, []
    for name in map(str, sensors):
        quantity, values = quantity_of(name), sensors[name].to_numpy()
        if len(values) <= 2 * LAG_HOURS:
            continue
        drift = steady_slope(age_h, values)
        drifts[name] = _warming_with_age(name, values, age_h)
        moved = values - drifts[name] * (age_h - age_h[0])
        if drifts[name] * np.ptp(age_h) > quantity.notable:  # it follows recoveries too: keep only its swings
            moved -= running_median(moved, FIRST_DAY)
        moved -= np.median(moved[:FIRST_DAY])
        if abs(drift) * np.ptp(age_h) > quantity.notable and not OUTLET.search(name):
            variance += (quantity.usual_effect / 2 * drift * (age_h - age_h[0])) ** 2
        lasting = np.ptp(running_median(moved, 3)) > quantity.notable
        if lasting or np.mean(np.abs(moved) > quantity.notable) > OFTEN:
            moves[name] = moved
            doubts.append(quantity.usual_effect)
    nothing = Sensitivities({}, np.zeros(len(log_v)), np.sqrt(variance))
    if not moves:
        return nothing

    def lagged(values: np.ndarray) -> FloatArray:
        return values[LAG_HOURS:] - values[:-LAG_HOURS]

    levels, usual = np.column_stack(list(moves.values())), np.array(doubts)
    changes = np.column_stack([_beyond_routine(lagged(level), run) for level in levels.T])
    answers = _beyond_routine(lagged(log_v - ageing * age_h), run)
    notable = np.array([quantity_of(name).notable for name in moves])
    noise = np.array([spread(np.diff(level, 2)) / np.sqrt(3) for level in levels.T])
    clear = np.abs(changes) > np.maximum(notable / 4, 3 * noise)  # the sensor's own noise shows nothing
    shown = clear.any(axis=1)
    trust = np.where(lagged(run) > 0, ACROSS_A_STOP, 1.0) / LAG_HOURS  # each hour is in several changes
    calm = spread(answers[~shown]) / np.sqrt(LAG_HOURS)
    fit = robust_fit((changes * clear.any(axis=0))[shown], answers[shown], trust[shown], usual, calm)

    per_unit = fit.coefficients
    expected = changes @ per_unit
    real = np.sum((expected * np.sqrt(trust))[shown] ** 2) > (SIGNIFICANT * max(calm, 1e-5)) ** 2
    explains_ageing = per_unit * np.array([drifts[name] for name in moves]) < ageing / 2
    follows = (np.abs(per_unit) > MOST_USUAL_EFFECTS * usual) | (
        explains_ageing & (per_unit < 0) & (ageing < 0)
    )
    kept = clear.any(axis=0) & ~follows & real
    if not kept.any():
        return nothing
    levels = levels * kept
    variance += np.sum(levels @ fit.covariance * levels, axis=1)
    effect = _answered(levels @ per_unit, log_v, run)
    found = {name: float(size) for name, size, keep in zip(moves, per_unit, kept, strict=True) if keep}
    return Sensitivities(found, effect, np.sqrt(variance))


def _beyond_routine(changes: FloatArray, run: np.ndarray) -> FloatArray:
    """Changes less those that every run has at the same hour after its start.

    On shifts, the day warms just as the reversible loss builds up, and one must not pass for the other.
    """
    number, opens = numbered(run)
    since_start = (np.arange(len(run)) - opens[number])[LAG_HOURS:]
    _, place, runs = np.unique(since_start, return_inverse=True, return_counts=True)
    routine = median_by(place, changes, np.ones(len(changes)))
    return changes - np.where(runs >= ROUTINE_RUNS, routine, 0)[place]


def _answered(effect: FloatArray, log_v: FloatArray, run: np.ndarray) -> FloatArray:
    """The effect without a sensor's faults: from a leap that the voltage does not share, until it is back."""
    leap, answer = np.diff(effect), np.diff(log_v)
    clear = np.where(np.diff(run) > 0, BEYOND_A_RECOVERY, 2 * SIGNIFICANT * spread(answer - leap))
    unanswered = (np.abs(leap) > clear) & (np.abs(answer) < UNANSWERED * np.abs(leap))
    mended, sound_from = effect.copy(), 0
    for at in np.flatnonzero(unanswered):
        if at < sound_from:
            continue
        back = np.abs(effect[at + 1 :] - effect[at]) < UNANSWERED * abs(leap[at])
        if back.any():
            sound_from = int(at + 1 + back.argmax())
            mended[at + 1 : sound_from] = mended[at]
        else:
            mended[at + 1 :] -= leap[at]
    return mended - np.median(mended[:FIRST_DAY])
