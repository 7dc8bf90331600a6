"""What temperature and pressure do to the voltage, as the log itself shows it.

Only changes within hours or a day count as evidence: steps, ramps and daily swings. Ageing is too slow to
show in them, so a sensor that drifts along with it cannot take its place.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pemlife.core import FloatArray
from pemlife.health.robust import (
    LEAST_NOISE,
    Fit,
    median_by,
    numbered,
    robust_fit,
    running_median,
    spread,
    steady_slope,
)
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
LAG_HOURS, DAY = 3, 24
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


def _moves(name: str, values: FloatArray, log_v: FloatArray, age_h: FloatArray) -> FloatArray:
    """A sensor's departure from its first day, less what may be ageing's doing."""
    warming = _warming_with_age(name, values, age_h)
    moved = values - warming * age_h
    if warming * np.ptp(age_h) > quantity_of(name).notable:
        # It follows recoveries and dips too, so only its own steps and its daily swings are kept.
        steps = np.zeros(len(values))
        for at in own_changes(name, values, log_v, age_h):
            steps[at:] += moved[at : at + DAY].mean() - moved[max(at - DAY, 0) : at].mean()
        by_whole_days = pd.Series(moved - steps).rolling(min(DAY, len(moved)), center=True).median()
        moved -= by_whole_days.bfill().ffill().to_numpy()
    return moved - np.median(moved[:DAY])


def _moves_notably(name: str, moved: FloatArray) -> bool:
    notable = quantity_of(name).notable
    return bool(np.ptp(running_median(moved, 3)) > notable or np.mean(np.abs(moved) > notable) > OFTEN)


def fit_sensitivities(
    log_v: FloatArray, sensors: pd.DataFrame, age_h: FloatArray, run: np.ndarray
) -> Sensitivities:
    """Fit hourly ln V to hourly sensors. The effect is zero at the conditions of the first day."""
    effect, variance = np.zeros(len(log_v)), np.zeros(len(log_v))
    if len(log_v) <= 2 * LAG_HOURS:
        return Sensitivities({}, effect, variance)
    values = {str(name): column.to_numpy() for name, column in sensors.items()}
    moves = {name: _moves(name, values[name], log_v, age_h) for name in values}
    moves = {name: moved for name, moved in moves.items() if _moves_notably(name, moved)}
    per_unit: dict[str, float] = {}
    if moves:
        fit, shown = _fit_changes(log_v, moves, age_h, run)
        ageing = steady_slope(age_h, log_v)
        for name, size, evident in zip(moves, fit.coefficients.tolist(), shown, strict=True):
            too_large = abs(size) > MOST_USUAL_EFFECTS * quantity_of(name).usual_effect
            explains_ageing = size * _warming_with_age(name, values[name], age_h) < ageing / 2 < 0
            if evident and not too_large and not explains_ageing:
                per_unit[name] = size
    if per_unit:
        levels = np.column_stack([moved if name in per_unit else 0 * moved for name, moved in moves.items()])
        effect = _answered(levels @ fit.coefficients, log_v, run)
        variance = np.sum(levels @ fit.covariance * levels, axis=1)

    # A slow drift that is not corrected may still have moved the voltage.
    for name in values:
        drift = steady_slope(age_h, values[name]) * (age_h - age_h[0])
        corrected = name in per_unit and _warming_with_age(name, values[name], age_h) == 0
        if abs(drift[-1]) > quantity_of(name).notable and not corrected and not OUTLET.search(name):
            variance += (quantity_of(name).usual_effect / 2 * drift) ** 2
    return Sensitivities(per_unit, effect, np.sqrt(variance))


def _fit_changes(
    log_v: FloatArray, moves: dict[str, FloatArray], age_h: FloatArray, run: np.ndarray
) -> tuple[Fit, np.ndarray]:
    """The fit of the voltage's changes to the sensors', and which sensors show an effect in it.

    Changes are taken over a few hours, or over a day where no sensor moves faster than that.
    """
    notable = np.array([quantity_of(name).notable for name in moves])
    levels = np.column_stack(list(moves.values()))
    least = np.maximum(notable / 4, [np.sqrt(3) * spread(np.diff(moved, 2)) for moved in moves.values()])
    quick = np.any(np.abs(levels[LAG_HOURS:] - levels[:-LAG_HOURS]) > 2 * least)
    lag = LAG_HOURS if quick or len(log_v) <= 2 * DAY else DAY

    changes = np.column_stack([_beyond_routine(moved, run, lag) for moved in moves.values()])
    answers = _beyond_routine(log_v - steady_slope(age_h, log_v) * age_h, run, lag)
    clear = np.abs(changes) > least  # a sensor's own noise shows nothing
    changes, used = changes * clear.any(axis=0), clear.any(axis=1)
    trust = np.where(run[lag:] > run[:-lag], ACROSS_A_STOP, 1.0) / lag  # each hour is in several changes
    calm = spread(answers[~used]) / np.sqrt(lag)
    usual = np.array([quantity_of(name).usual_effect for name in moves])
    fit = robust_fit(changes[used], answers[used], trust[used], usual, calm)
    evidence = np.sqrt(np.sum(((changes @ fit.coefficients) ** 2 * trust)[used]))
    return fit, clear.any(axis=0) & (evidence > SIGNIFICANT * max(calm, LEAST_NOISE))


def _beyond_routine(values: FloatArray, run: np.ndarray, lag: int) -> FloatArray:
    """Changes over `lag` hours, less those that every run has at the same hour after its start.

    On shifts, the day warms just as the reversible loss builds up, and one must not pass for the other.
    """
    number, opens = numbered(run)
    changes, since_start = values[lag:] - values[:-lag], (np.arange(len(run)) - opens[number])[lag:]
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
    return mended - np.median(mended[:DAY])
