"""Lasting steps in an hourly series, told apart from recoveries and dips, which fade.

A step is measured at several scales, from hours to a week, in what the stack's routine leaves. A lasting one
has the same size at each, and stands far out from what that measurement gives at other times in the log.
"""

from dataclasses import dataclass

import numpy as np

from pemlife.core import FloatArray
from pemlife.health.recoveries import DIP_H, SHARP_SPREADS, peaks, rises, usual_step_h
from pemlife.health.robust import (
    DAY,
    LEAST_NOISE,
    SEVERAL,
    median,
    spread,
    steady_slope,
    white_noise,
    window_shifts,
)
from pemlife.health.routine import Routine

SMALLEST_STEP = 0.003  # of the voltage
SCALES_H = (3, 24, 72, 150)
LASTING_SPREADS = 4.0  # a step's size, against the same measurement elsewhere
PLAIN_SPREADS = 20.0  # one that stands out so far needs only half a day to prove itself
SAME_SIZE = 0.3  # the share by which the scales may disagree
MOST_CANDIDATES = 24
LEAST_LOSS_TO_RENEW = 0.006  # of the early, steady ageing, that a jump to new gives back
ABOVE_NEW = 0.2  # of the jump: how much better than the old one a new stack may be


@dataclass(frozen=True, eq=False)
class Step:
    """A step of `size` in ln V, whose `shape` rises from 0 to 1 at the value `at`.

    One that is not `proven` is a fall at the log's end, which may yet heal.
    """

    at: int
    size: float
    shape: FloatArray
    proven: bool = True


def find_steps(log_v: FloatArray, routine: Routine, smallest: float = SMALLEST_STEP) -> list[Step]:
    """The lasting steps of hourly ln V, in time order."""
    if len(log_v) < 4 * SEVERAL:
        return []
    steps, log_v = list[Step](), log_v.copy()
    for at in _sharp_jumps(log_v, routine, smallest):
        judged = routine.judged_at(at, log_v)
        if step := _if_lasting(log_v, judged, at, smallest, steps):
            steps.append(step)
            log_v -= step.size * step.shape
            routine = judged
    return sorted(steps, key=lambda step: step.at)


def _sharp_jumps(log_v: FloatArray, routine: Routine, smallest: float) -> list[int]:
    """The first value after each jump that stands out, largest first."""
    level = routine.left_of(log_v)
    rise = rises(level, usual_step_h(routine.age_h))
    size = np.abs(rise)
    near = np.flatnonzero(peaks(size, 2) & (size > max(SHARP_SPREADS * spread(rise), smallest / 2)))
    near = near[near >= SEVERAL]
    near = near[np.argsort(-size[near], kind="stable")][:MOST_CANDIDATES]
    around = (near[:, None] + [0, -1, 1]).clip(1, len(level) - 1)
    moves = (level[around] - level[around - 1]) * np.sign(rise[near])[:, None]
    return around[np.arange(len(near)), moves.argmax(axis=1)].tolist()


def _sizes(log_v: FloatArray, routine: Routine, at: int, counts: np.ndarray) -> tuple[FloatArray, FloatArray]:
    """A step's size over so many values on each side, and the noise of that measurement nearby."""
    near = slice(max(at - 4 * counts[-1], 0), at + 4 * counts[-1])
    level, age_h, at = routine.left_of(log_v, near), routine.age_h[near], at - near.start
    rough = median(level[at:][: SEVERAL + 1]) - median(level[:at][-SEVERAL - 1 :])
    rest = level - rough * (np.arange(len(level)) >= at)
    trend = steady_slope(age_h, rest) * age_h
    # The values on either side of a step may hold a part of it, so they are passed over.
    before, after = (level - trend)[: at - 1], (level - trend)[min(at + 1, len(level) - 1) :]
    sizes = [median(after[:count]) - median(before[-count:]) for count in counts]
    places = np.arange(len(rest) - 3)
    noises = [spread(window_shifts(rest - trend, places, places + 3, count)) for count in counts]
    return np.array(sizes), np.maximum(noises, LEAST_NOISE)


def _if_lasting(
    log_v: FloatArray, routine: Routine, at: int, smallest: float, known: list[Step]
) -> Step | None:
    age_h, recovery = routine.age_h, routine.gains.sum()
    counts = np.maximum(np.round(np.array(SCALES_H) / usual_step_h(age_h)), SEVERAL).astype(int)
    sizes, noises = _sizes(log_v, routine, at, counts)
    # A recovery at the same time may be larger or smaller than usual, which blurs the short scales most.
    blur = (at in routine.starts) * recovery * DAY / 2 / (counts + DAY)
    size = float(np.average(sizes, weights=1 / (noises**2 + blur**2)))
    same_size = np.abs(sizes - size) < SAME_SIZE * abs(size)
    undoes_a_fall = has_opposite(size, [each for each in known if each.at < at])
    stands_out = abs(size) > max(smallest, LASTING_SPREADS * noises.max())
    as_by_frequent_stops = 0 < size < 1.5 * recovery
    lasts = stands_out and same_size.all() and not as_by_frequent_stops
    if not lasts and not (undoes_a_fall and same_size[0]):
        return None

    plain = abs(size) > PLAIN_SPREADS * noises.max()
    needed_h = DAY / 2 if plain else DIP_H / 2 if size < 0 else DIP_H  # it may yet prove a dip or a recovery
    held = age_h[-1] - age_h[at] >= needed_h and (size < 0 or age_h[at] - age_h[0] >= needed_h)
    if held or undoes_a_fall or (plain and size < 0):
        return Step(at, size, _shape(log_v, at, noises[0]), proven=held or undoes_a_fall)
    return None


def _shape(log_v: FloatArray, at: int, noise: float) -> FloatArray:
    """Zero before a step and one after it. An hour in which it happened has a part of it."""
    before, after = median(log_v[: at - 1][-SEVERAL:]), median(log_v[min(at + 1, len(log_v) - 1) :][:SEVERAL])
    shape = (np.arange(len(log_v)) >= at).astype(float)
    if abs(after - before) > SHARP_SPREADS * noise:
        shape[at - 1 : at + 1] = ((log_v[at - 1 : at + 1] - before) / (after - before)).clip(0, 1)
    return shape


def has_opposite(rise: float, steps: list[Step]) -> bool:
    """Whether a rise makes up an earlier fall, or a later fall takes it back."""
    return any(abs(each.size + rise) < SAME_SIZE * rise for each in steps)


def is_back_to_new(log_v: FloatArray, age_h: FloatArray, step: Step, others: list[Step]) -> bool:
    """Whether a rise gives back, for good, even what the stack lost at its early, steady rate.

    A cleaning or the end of a dip gives back only what was lost beyond that.
    """
    if not SEVERAL < step.at < len(log_v) - SEVERAL:
        return False
    earlier, early = log_v[: step.at - 1], slice(max(step.at // 3, SEVERAL))
    new, after = median(earlier[:SEVERAL]), median(log_v[step.at + 1 : step.at + 1 + SEVERAL])
    steady_loss = -steady_slope(age_h[early], earlier[early]) * (age_h[step.at] - age_h[0])
    near_new = -ABOVE_NEW * step.size < new - after < max(SMALLEST_STEP, 3 * white_noise(earlier))
    gives_back = min(steady_loss, step.size) - max(new - after, 0) > LEAST_LOSS_TO_RENEW
    undone = has_opposite(step.size, [each for each in others if each.at > step.at])
    rise = rises(log_v, usual_step_h(age_h))
    stepped = np.array([each.at for each in others])[:, None] + np.arange(-2, 3)
    largest_recovery = np.delete(rise, stepped.clip(0, len(rise) - 1)).max(initial=0)
    outdoes_recoveries = after - median(earlier[-SEVERAL:]) > 2 * largest_recovery
    return bool(near_new and gives_back and outdoes_recoveries and not undone)


def false_rises(steps: list[Step], correction: FloatArray) -> list[Step]:
    """The lasting rises that the hourly `correction` made, and the measured voltage does not show."""
    at = np.array([step.at for step in steps], int)
    made = window_shifts(correction, at - 1, at, DIP_H)
    return [
        step
        for step, size in zip(steps, made, strict=True)
        if 0 < step.size < size / (1 - SAME_SIZE) and not has_opposite(step.size, steps)
    ]
