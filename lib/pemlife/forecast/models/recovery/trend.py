"""The terms of the trend, which is the RPLR long after any stop.

    trend(t) = level + depth·shape(t) + Σ bend_i·(t − t_i)₊ + fall·form((t − onset) / (now − onset))

The shape slows early in life and is then straight. Small bends at every t_i let the rate wander as a random
walk. One fall may begin at any time: a step, a sag that levels off, a knee, or a collapse that steepens
steadily or exponentially. It may be a dip that heals. Only a step may also go up.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pemlife.core import FloatArray
from pemlife.forecast.models.recovery.reversible import TINY
from pemlife.health.robust import median, quantile, spread

EARLY_H = 1500  # ageing may slow until this operating age, and a lasting fall is rarer before it
STRETCHES, CROWDING = 40, 1.4
CLOSER = np.linspace(0.1, 1.5, 15)  # times as long ago as a clear fall began: more edges
STEP_SPREADS = 8  # of the change from one value to the next: a step
POWERS = (0.3, 0.5, 0.7, 1.0)  # of age, early in life
BREAK_IN_H, BREAK_IN_CHANCE = 200, 0.2  # a line may also begin with a loss or a gain that settles
ANY_SIZE = 10.0  # of RPLR: a prior that holds nothing back
USUAL_SHARE = 0.5  # of the history's range: the prior size of a break-in or a fall
STEEPENS_UNTIL = 3  # times as long as it has lasted; from there a collapse goes on straight

STEP, SAG, KNEE, COLLAPSE, RUNAWAY = FALLS = (0, 1, 2, 3, 4)
RUNAWAY_GROWTH = 4  # e-folds of its rate so far
CLEAR_FALL = 3  # times the noise
SAG_SHARE = 0.5  # of its time so far, a sag took to fall
LASTING_EVERY_H, DIP_EVERY_H = (30_000, 30_000, 12_000, 12_000, 50_000), 1500  # for each kind of fall
DIP_H = (50, 50, 30, 30, 10)  # how long each kind usually lasts, if it is a dip
FEWEST_STOPS, LONGEST_DIP_H = 2, 100
DIP_DEPTH = 0.04  # of RPLR: twice the deepest on the real stacks
OUTLASTS_A_STOP = 0.25  # the chance that a dip does
HALTS_WITHIN_H = 40  # a fall that began so lately may well stop where it is, even if it does not heal
MOST_HEALING = 0.88  # so that a 90 % interval has both outcomes of any dip


@dataclass(frozen=True)
class Settings:
    """The constants that decide most. `studies.left_out` chooses them again without each source of data."""

    evidence: float = 0.9  # the power of the likelihood, since real noise is not normal
    wander: float = 0.25  # the usual change of rate within a long history, as a share of its mean rate
    momentum: float = 2.0  # a clear speeding up goes on for about this many times the history
    knee_rate: float = 0.2  # knees to come while the age grows e-fold


@dataclass(frozen=True)
class Stretches:
    """The history as a few means, each of `count` values between `from_h` and `to_h`."""

    from_h: FloatArray
    to_h: FloatArray
    time_h: FloatArray
    count: np.ndarray
    rplr: FloatArray

    @cached_property
    def onsets_h(self) -> FloatArray:
        """Where the trend may bend or fall: before each stretch."""
        return np.append(self.from_h[0], (self.to_h[:-1] + self.from_h[1:]) / 2)

    @property
    def range(self) -> float:
        return max(float(np.ptp(self.rplr)), TINY)


def stretches_of(time_h: FloatArray, rplr: FloatArray, weights: FloatArray, fall_h: float = 0.0) -> Stretches:
    """Weighted means of stretches that get shorter towards the end, where a change matters most.

    `fall_h` is how long a clear fall has lasted, if that is known. Its stretches are shorter still.
    """
    firsts = np.arange(len(rplr))
    if len(rplr) > STRETCHES:
        from_the_end = np.linspace(1, 0, STRETCHES, endpoint=False) ** CROWDING
        firsts, changes = np.unique((len(rplr) * (1 - from_the_end)).astype(int)), np.diff(rplr)
        if np.abs(changes).max() > STEP_SPREADS * spread(changes):  # it must not pass for a slope
            firsts = np.union1d(firsts, [np.abs(changes).argmax() + 1])
        if fall_h:
            firsts = np.union1d(firsts, np.searchsorted(time_h, time_h[-1] - fall_h * CLOSER))
    ends, totals = np.append(firsts[1:], len(rplr)), np.add.reduceat(weights, firsts)
    middles_h, means = (np.add.reduceat(weights * each, firsts) / totals for each in (time_h, rplr))
    return Stretches(time_h[firsts] - 0.5, time_h[ends - 1] + 0.5, middles_h, ends - firsts, means)


@dataclass(frozen=True)
class Shapes:
    """Rival shapes. `columns(time_h)` is shapes × times × 2, and each column's size has a normal prior."""

    columns: Callable[[FloatArray], FloatArray]
    mean: FloatArray
    deviation: FloatArray
    chance: FloatArray


def usual_shapes(stretches: Stretches) -> Shapes:
    """Powers of the operating age that go on straight from `EARLY_H`, and a line with a break-in."""
    powers = np.array([*POWERS, 1.0])[:, None]
    settles_h = np.array([*[np.inf] * len(POWERS), BREAK_IN_H])[:, None]
    new_at_h = min(stretches.from_h[0], 0)

    def slowing(time_h: FloatArray) -> FloatArray:
        age = (time_h - new_at_h) / EARLY_H
        return np.minimum(age, 1) ** powers + powers * np.maximum(age - 1, 0)

    def columns(time_h: FloatArray) -> FloatArray:
        first, last = np.split(slowing(np.array([stretches.from_h[0], stretches.to_h[-1]])), 2, axis=1)
        break_in = np.expm1((new_at_h - time_h) / settles_h)
        return np.stack([(slowing(time_h) - first) / (last - first), break_in], axis=2)

    chance = np.append(np.ones(len(POWERS)), BREAK_IN_CHANCE)
    return Shapes(columns, np.zeros(2), np.array([ANY_SIZE, USUAL_SHARE * stretches.range]), chance)


def fall_at(time_h: FloatArray, kind: np.ndarray, onset_h: FloatArray, now_h: float) -> FloatArray:
    """A row for each fall: its depth at each time, as a share of its depth now."""
    progress = np.maximum(time_h - onset_h[:, None], 0) / (now_h - onset_h[:, None])
    steepening = np.minimum(progress[kind == COLLAPSE], STEEPENS_UNTIL)
    progress[kind == COLLAPSE] = steepening * (2 * progress[kind == COLLAPSE] - steepening)
    growth = RUNAWAY_GROWTH * np.minimum(progress[kind == RUNAWAY], STEEPENS_UNTIL)
    progress[kind == RUNAWAY] = np.expm1(growth) / np.expm1(RUNAWAY_GROWTH)
    progress[kind == SAG] = np.minimum(progress[kind == SAG] / SAG_SHARE, 1)
    progress[kind == STEP] = progress[kind == STEP] > 0
    return progress


def fall_chances(onsets_h: FloatArray, now_h: float, starts_h: FloatArray) -> tuple[FloatArray, FloatArray]:
    """For each kind (rows) and onset, the prior chance of a lasting fall, and of a dip that is still open."""
    hours, dip_h = np.diff(onsets_h, append=now_h), np.array(DIP_H, dtype=float)
    if len(starts_h) > FEWEST_STOPS:  # runs are uneven, and the next stop may undo a bad one
        dip_h[:COLLAPSE] = np.clip(np.median(np.diff(starts_h)) / 2, dip_h[:COLLAPSE], LONGEST_DIP_H)
    stops_since = len(starts_h) - np.searchsorted(starts_h, onsets_h, side="right")
    still_open = np.exp((onsets_h - now_h) / dip_h[:, None]) * OUTLASTS_A_STOP**stops_since
    lasting = hours / np.array(LASTING_EVERY_H)[:, None] * np.clip(now_h / EARLY_H, 0.1, 1)
    return lasting, hours / DIP_EVERY_H * still_open


def healing_chance(odds: FloatArray, kind: np.ndarray, fall: FloatArray, lasted_h: FloatArray) -> FloatArray:
    """The chance that each fall heals. A deep dip does not keep going down for long."""
    odds = odds * np.exp(-lasted_h / DIP_H[KNEE] * (kind >= KNEE) * (fall / DIP_DEPTH) ** 2)
    return np.minimum(odds / (1 + odds), MOST_HEALING)


@dataclass(frozen=True)
class Trends:
    """Equally likely trends, one in each row of every array, each with the sizes of its noise and wander."""

    stretches: Stretches
    shapes: Shapes
    shape: np.ndarray
    level: FloatArray
    sizes: FloatArray
    bends: FloatArray
    fall: FloatArray
    fall_kind: np.ndarray
    onset_h: FloatArray
    heals: np.ndarray
    halts: np.ndarray
    noise: FloatArray
    memory_h: FloatArray
    wander: FloatArray

    def at(self, time_h: FloatArray, with_dips: bool = False) -> FloatArray:
        """Each trend at these times, by default without a fall that heals."""
        trends = self.bends @ np.maximum(time_h - self.stretches.onsets_h[:, None], 0) + self.level[:, None]
        for number, columns in enumerate(self.shapes.columns(time_h)):
            trends[self.shape == number] += self.sizes[self.shape == number] @ columns.T
        falls = (self.fall != 0) & (with_dips | ~self.heals)
        depths = fall_at(time_h, self.fall_kind[falls], self.onset_h[falls], self.stretches.to_h[-1])
        depths[self.halts[falls]] = np.minimum(depths[self.halts[falls]], 1)
        trends[falls] += self.fall[falls, None] * depths
        return trends

    @property
    def clear_fall_h(self) -> float:
        """How long a fall has lasted that most trends show well beyond the noise, or else zero."""
        clear = np.abs(self.fall) > CLEAR_FALL * self.noise
        return self.stretches.to_h[-1] - median(self.onset_h[clear]) if clear.mean() > 0.5 else 0.0

    @cached_property
    def past_rates_per_h(self) -> FloatArray:
        """The mean trend's rate of loss from each stretch to the next."""
        return -np.diff(self.at(self.stretches.time_h).mean(axis=0)) / np.diff(self.stretches.time_h)

    @cached_property
    def usual_rate_per_h(self) -> float:
        """The median size of the rate over the history, which a break-in or a late fall leaves alone."""
        return quantile(np.abs(self.past_rates_per_h), np.diff(self.stretches.time_h))
