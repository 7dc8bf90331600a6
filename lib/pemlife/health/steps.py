"""Lasting steps in an hourly series, told apart from recoveries and dips, which fade.

A step is measured at several scales, from hours to a week. A lasting one has the same size at each, and
stands far out from what the same measurement gives at other times in the same log.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from pemlife.core import FloatArray
from pemlife.health.first_stop import step_beside_recovery
from pemlife.health.robust import LEAST_NOISE, median, running_median, spread, steady_slope

SMALLEST_STEP = 0.003  # of the voltage
SCALES_H = (3, 24, 72, 150)
FEWEST_VALUES = 3  # on each side, at any scale
SHARP_SPREADS = 6.0  # a step's jump, against the usual move over a few hours
LASTING_SPREADS = 4.0  # its size, against the same measurement elsewhere
LOGGED_SPREADS = 3.0  # the same, where a sensor has changed too
SAME_SIZE = 0.3  # the share by which the scales may disagree
ABRUPT = 0.6  # of its size comes at once
FALL_HELD_H, RISE_HELD_H = 36, 72  # a younger step may yet prove a dip or a recovery
PLAIN_SPREADS, PLAIN_HELD_H = 20.0, 12  # a step that stands out so far needs less time
COINCIDENCE = 3.0  # the log of the odds against a recovery hidden in a step, or for one that is due
ON_TIME = 0.1  # of the usual run
FEW_CHANGES, MOST_CANDIDATES = 3, 24
DAY = 24
ELSEWHERE, REACH = 400, 4  # other times that are measured, within so many of the longest scale
NEAREST_RECOVERIES = 8
RECOVERIES_DIFFER, ONE_RECOVERY_DIFFERS = 0.1, 0.25  # the least share by which the next one may differ

LEAST_LOSS_TO_RENEW = 0.006  # lost after the first third of the time, and given back by a leap to new
SURE_RENEWAL = 0.04  # a leap of this size need not wait to prove lasting
NEAR_NEW, ABOVE_NEW = 0.3, 0.01  # of the loss may be left; and a new stack may be this much better


@dataclass(frozen=True)
class Step:
    """A step of `size` in ln V, give or take `doubt`. `shape` rises from 0 to 1 at the value `at`."""

    at: int
    size: float
    doubt: float
    shape: FloatArray
    logged: bool = False
    renews: bool = False


def jumps(values: FloatArray) -> FloatArray:
    """At each value, the level just after it less the level just before. The two nearest may hold both."""
    level = running_median(values, 3)
    padded = np.pad(level, 3, mode="edge")
    return padded[5:-1] - padded[:-6]


def _steepest(values: FloatArray, near: np.ndarray, direction: FloatArray) -> np.ndarray:
    """The first value after the largest move in this direction, close to each place."""
    around = (near[:, None] + np.arange(-3, 4)).clip(1, len(values) - 1)
    moves = (values[around] - values[around - 1]) * direction[:, None]
    return around[np.arange(len(near)), moves.argmax(axis=1)]


def _sharp_jumps(values: FloatArray, jump: FloatArray) -> np.ndarray:
    """The first value after each jump that stands out, largest first."""
    size = np.abs(jump - np.median(jump))
    peak = size == sliding_window_view(np.pad(size, 4), 9).max(axis=1)
    near = np.flatnonzero(peak & (size > SHARP_SPREADS * max(spread(jump), LEAST_NOISE)))
    near = near[np.argsort(-size[near], kind="stable")]
    return pd.unique(_steepest(values, near, np.sign(jump[near])))


def level_changes(values: FloatArray, notable: float) -> np.ndarray:
    """Where a sensor or a load moves to another level: by whole days, so that a daily swing is no move."""
    if len(values) < 4 * FEWEST_VALUES or not np.ptp(values) > notable:
        return np.array([], int)
    at = np.arange(2, len(values) - 1)
    by_hours, by_day, by_days = _sizes(
        running_median(values, 3), at, np.array([FEWEST_VALUES, DAY, 3 * DAY])
    ).T
    size = np.abs(by_day)
    peak = size == sliding_window_view(np.pad(size, DAY // 2), DAY + 1).max(axis=1)
    # Near the ends, less than a day is compared, and a swing does not cancel.
    near_an_end = (at < DAY) | (at > len(values) - DAY)
    limit = np.maximum(notable, SHARP_SPREADS * np.where(near_an_end, spread(by_hours), spread(by_day)))
    found = np.flatnonzero(
        peak & (size > limit) & (by_days * np.sign(by_day) > np.maximum(size / 2, notable))
    )
    found = found[np.argsort(-size[found])[:MOST_CANDIDATES]]
    return np.unique(_steepest(values, at[found], np.sign(by_day[found])))


def find_steps(
    log_v: FloatArray,
    age_h: FloatArray,
    starts: np.ndarray,
    logged: dict[int, float],
    smallest: float = SMALLEST_STEP,
) -> list[Step]:
    """The lasting steps of hourly ln V, in time order.

    `starts` are the first values after stops. `logged` has the first after each change of load or conditions,
    with the largest step that it could cause. Such a step need only stand out from the noise.
    """
    if len(log_v) < 4 * FEWEST_VALUES:
        return []
    level = log_v - steady_slope(age_h, log_v) * age_h
    jump = jumps(level)
    sharp = _sharp_jumps(level, jump)
    sharp = sharp[~np.isin(sharp, np.array(list(logged))[:, None] + np.arange(-3, 4))]
    recoveries = starts if len(starts) > 2 else np.union1d(starts, sharp[jump[sharp] > 0])
    unexplained = sharp[np.abs(jump[sharp]) > smallest][:MOST_CANDIDATES]
    proof = 1 if len(logged) <= FEW_CHANGES else LOGGED_SPREADS  # many small errors would add up

    steps: list[Step] = []
    values = log_v.copy()
    tried: dict[int, int] = {}  # each place, with the number of steps known at the time
    for at in [*logged, *unexplained.tolist(), *unexplained.tolist()]:  # one step may have hidden another
        settled = tried.get(at) == len(steps) or any(step.at == at for step in steps)
        if settled or not FEWEST_VALUES <= at <= len(values) - FEWEST_VALUES:
            continue
        tried[at] = len(steps)
        others = np.setdiff1d(recoveries, [step.at for step in steps])
        at_start = bool(np.any(np.abs(starts - at) <= 1))
        measured = _measure(values, age_h, at, others[np.abs(others - at) > 3], at_start)
        if at in logged and at_start and measured.beyond_recovery is None:
            size, doubt = step_beside_recovery(values, age_h, at)
            measured = replace(measured, step=replace(measured.step, size=size, doubt=doubt))
        size, doubt = abs(measured.step.size), measured.step.doubt
        if size < logged.get(at, 0):
            step = replace(measured.step, logged=True) if size > proof * doubt else None
        else:
            step = _if_lasting(measured, log_v, age_h, smallest)
        if step:
            steps.append(step)
            values -= step.size * step.shape

    return sorted(steps, key=lambda step: step.at)


def _sizes(level: FloatArray, at: np.ndarray, counts: np.ndarray) -> FloatArray:
    """For each place, the mean of so many values after it less that of as many before: a column a scale."""
    total, at = np.r_[0, np.cumsum(level)], at[:, None]
    begin, end = (at - 1 - counts).clip(min=0), (at + 1 + counts).clip(max=len(level))
    return (total[end] - total[at + 1]) / (end - at - 1) - (total[at - 1] - total[begin]) / (at - 1 - begin)


@dataclass(frozen=True)
class Measured:
    """A possible step: its size at each scale, their largest doubt, and whether it outdoes a recovery."""

    step: Step
    sizes: FloatArray
    largest_doubt: float
    beyond_recovery: bool | None  # None where the log has no recoveries to compare with
    stops_could_give: bool


def _measure(
    log_v: FloatArray, age_h: FloatArray, at: int, recoveries: np.ndarray, at_start: bool
) -> Measured:
    """Measure a step as standing alone or, if that fits better, with a recovery like the log's others."""
    spacing_h = max(median(np.diff(age_h)), 1)
    counts = np.maximum(np.round(np.array(SCALES_H) / spacing_h), FEWEST_VALUES).astype(int)
    reach = max(REACH * counts[-1], 10 * FEWEST_VALUES)
    first, last = max(at - reach, 0), min(at + reach, len(log_v))
    slope = _common_slope(log_v, age_h, [slice(first, at - 1), slice(at + 1, last)])
    level = log_v - slope * (age_h - age_h[at])
    raw = _sizes(level, np.array([at]), counts)[0]
    without_it = level - raw[-1] * (np.arange(len(level)) >= at)

    elsewhere = _sizes(without_it, np.unique(np.linspace(first + 2, last - 2, ELSEWHERE).astype(int)), counts)
    doubts = np.maximum([spread(column) for column in elsewhere.T], LEAST_NOISE)
    sizes, beyond_recovery = raw - np.median(elsewhere, axis=0), None
    size, doubt, misfit = _agreed(sizes, doubts)

    recoveries = recoveries[(recoveries >= 2) & (recoveries <= len(level) - 2)]
    if len(recoveries):
        several = len(recoveries) > 1
        theirs = _sizes(
            without_it, recoveries[np.argsort(np.abs(recoveries - at))[:NEAREST_RECOVERIES]], counts
        )
        typical = np.median(theirs, axis=0)
        least_scatter = np.abs(typical) * (RECOVERIES_DIFFER if several else ONE_RECOVERY_DIFFERS)
        scatter = np.maximum([spread(column) for column in theirs.T], least_scatter)
        rest, rest_doubts = raw - typical, np.hypot(scatter, doubts / 2)
        # A rise that does not fade need only outlast the recoveries. One that does must also outdo them.
        telling = (np.array(SCALES_H) > DAY) | _fades(log_v, at, size)
        beyond_recovery = bool(np.all(rest[telling] > LOGGED_SPREADS * rest_doubts[telling]))
        rest_size, rest_doubt, rest_misfit = _agreed(rest, rest_doubts)
        if at_start or _recovery_is_due(age_h[np.r_[0, recoveries]], age_h[at]):
            fits_better = rest_misfit - COINCIDENCE < misfit
        else:
            fits_better = several and rest_misfit + COINCIDENCE < misfit
        if fits_better:
            sizes, size, doubt = rest, rest_size, rest_doubt
    step = Step(at, size, doubt, _shape(level, at, doubts[0]))
    within_reach = bool(len(recoveries) or at_start) and _stops_could_give(level, at, recoveries, raw[-1])
    return Measured(step, sizes, doubts.max(), beyond_recovery, within_reach)


def _stops_could_give(level: FloatArray, at: int, recoveries: np.ndarray, size: float) -> bool:
    """Whether a rise ends near the level of the last fresh start, where frequent stops would keep a stack."""
    fresh = recoveries[recoveries < at].max(initial=0)
    return bool(level[at : at + 2].mean() - level[fresh : fresh + 2].mean() < size / 2)


def _common_slope(log_v: FloatArray, age_h: FloatArray, sides: list[slice]) -> float:
    """One slope fitted to both sides of a step, each at its own level."""
    centred_h = np.concatenate([age_h[side] - age_h[side].mean() for side in sides])
    return float(centred_h @ np.concatenate([log_v[side] for side in sides]) / (centred_h @ centred_h))


def _shape(level: FloatArray, at: int, noise: float) -> FloatArray:
    """Zero before a step and one after it. An hour in which it happened has a part of it."""
    before, after = median(level[max(at - 4, 0) : at - 1]), median(level[at + 1 : at + 4])
    shape = (np.arange(len(level)) >= at).astype(float)
    if abs(after - before) > SHARP_SPREADS * noise:
        shape[at - 1 : at + 1] = ((level[at - 1 : at + 1] - before) / (after - before)).clip(0, 1)
    return shape


def _recovery_is_due(others_h: FloatArray, age_h: float) -> bool:
    """Whether this age fills a hole in the rhythm of the other recoveries."""
    run_h = np.median(np.diff(others_h))
    beside_h = np.r_[others_h[others_h < age_h][-1:], others_h[others_h > age_h][:1]]
    return bool(np.all(np.abs(np.abs(beside_h - age_h) / run_h - 1) < ON_TIME))


def _if_lasting(measured: Measured, log_v: FloatArray, age_h: FloatArray, smallest: float) -> Step | None:
    """The step, if it lasts or brings the stack back to new."""
    step, sizes = measured.step, measured.sizes
    before_h, after_h = age_h[step.at] - age_h[0], age_h[-1] - age_h[step.at]
    plain = abs(step.size) > PLAIN_SPREADS * measured.largest_doubt  # in a log that has no dips or recoveries
    needed_h = PLAIN_HELD_H if plain else FALL_HELD_H if step.size < 0 else RISE_HELD_H
    held = min(before_h, after_h) >= needed_h
    stands_out = abs(step.size) > max(smallest, LASTING_SPREADS * measured.largest_doubt)
    same_size = np.all(np.abs(sizes - step.size) < SAME_SIZE * abs(step.size))
    lasts = stands_out and same_size and (plain or _is_abrupt(log_v, step))
    if step.size < 0:
        return step if lasts and held else None

    # A rise may always be a recovery, so it needs more proof.
    if measured.beyond_recovery is False:
        return None
    proven = held and sizes[-1] > sizes[0] / 2
    if (proven or step.size > SURE_RENEWAL) and _back_to_new(log_v, step.at):
        return replace(step, renews=True)
    fades = _fades(log_v, step.at, step.size)
    if measured.beyond_recovery is None and fades:
        return None
    kept = not fades or sizes[-1] > (1 - SAME_SIZE) * sizes[0]
    return step if lasts and proven and kept and not measured.stops_could_give else None


def _is_abrupt(log_v: FloatArray, step: Step) -> bool:
    """Whether most of a step comes within two values. A long dip sets in more slowly."""
    around = log_v[step.at - 2 : step.at + 2] * np.sign(step.size)
    return bool(np.max(around[2:] - around[:-2]) > ABRUPT * abs(step.size))


def _fades(log_v: FloatArray, at: int, size: float) -> bool:
    """Whether the voltage falls faster just after a rise than just before, as it does after a recovery."""
    count = min(FALL_HELD_H, at - 1, len(log_v) - at - 1)
    before, after = log_v[at - 1 - count : at - 1], log_v[at + 1 : at + 1 + count]
    fall_before, fall_after = (-count * np.polyfit(np.arange(count), side, 1)[0] for side in (before, after))
    return bool(fall_after - fall_before > SAME_SIZE / 2 * size)


def _back_to_new(log_v: FloatArray, at: int) -> bool:
    """Whether a leap gives back what was lost slowly.

    A recovery gives back what a run lost in its first days, and the end of a dip what the dip took.
    """
    earlier = log_v[: at - 1]
    new, after = np.median(earlier[:FEWEST_VALUES]), np.median(log_v[at + 1 : at + 1 + FEWEST_VALUES])
    last_days = np.quantile(earlier[-min(RISE_HELD_H, max(len(earlier) // 4, 1)) :], 0.75)
    before_any_collapse = earlier[-1] - jumps(earlier).min()
    before = max(last_days, before_any_collapse)
    run_in = np.median(earlier[: max(len(earlier) * 2 // 3, 1)])
    slowly_lost = run_in - before > LEAST_LOSS_TO_RENEW
    undone = -jumps(log_v[at + 1 :]).min() > (1 - SAME_SIZE) * (after - before)
    return bool(slowly_lost and not undone and -ABOVE_NEW < new - after < NEAR_NEW * (new - before))


def _agreed(sizes: FloatArray, doubts: FloatArray) -> tuple[float, float, float]:
    """The size that the scales agree on, its doubt, and minus the log of the likelihood that they agree."""
    size = float(np.average(sizes, weights=doubts**-2.0))
    misfit = np.sum(2 * np.log1p(((sizes - size) / doubts) ** 2 / 3) + np.log(doubts)) - np.log(doubts.min())
    return size, float(doubts.min()), float(misfit)
