"""What a stack does by itself from day to day: it ages, and after each start a recovery fades."""

from dataclasses import dataclass, replace

import numpy as np

from pemlife.core import FloatArray
from pemlife.health.recoveries import SAME_STOP_H
from pemlife.health.robust import DAY

FADING_H = (3, 10, 30, 90)  # a recovery is a sum of exponentials with these time constants
BETTER_FIT = 0.8  # of the misfit, for a stop that only the fading shows


def fading_terms(age_h: FloatArray, starts_h: FloatArray) -> FloatArray:
    """exp(−hours since the last start / τ), a column for each τ."""
    since_h = age_h - starts_h[np.searchsorted(starts_h, age_h, "right") - 1]
    return np.exp(-since_h[:, None] / FADING_H)


@dataclass(frozen=True)
class Routine:
    """The usual rate of ln V, and the `gains` of the usual recovery, at each hour of `age_h`.

    `starts` are the places at which runs begin, and `logged` those of them that the clock shows.
    """

    age_h: FloatArray
    rate_per_h: float
    gains: FloatArray
    starts: np.ndarray
    logged: np.ndarray

    def recoveries(self, part: slice = slice(None)) -> FloatArray:
        return fading_terms(self.age_h[part], self.age_h[self.starts]) @ self.gains

    def left_of(self, log_v: FloatArray, part: slice = slice(None)) -> FloatArray:
        """What the routine leaves of hourly ln V, or of a part of it."""
        return log_v[part] - self.rate_per_h * self.age_h[part] - self.recoveries(part)

    def only(self, kept: np.ndarray) -> "Routine":
        """The routine of some of the hours. A start moves to the next hour that is kept."""
        places = np.flatnonzero(kept)
        starts, logged = (np.unique(np.searchsorted(places, each)) for each in (self.starts, self.logged))
        return replace(self, age_h=self.age_h[kept], starts=starts[starts < len(places)], logged=logged)

    def judged_at(
        self, at: int, log_v: FloatArray, settled: int = 0, better_fit: float = BETTER_FIT
    ) -> "Routine":
        """The same with a start at this place only if the voltage fades from there as it does after a stop.

        A step hides a recovery's rise or passes for one, but leaves its fading as it is. That is looked for
        only from the place where a ramp has `settled`.
        """
        if np.any(np.abs(self.logged - at) <= SAME_STOP_H):
            return self
        without = replace(self, starts=self.starts[np.abs(self.starts - at) > 1])
        with_it = replace(self, starts=np.union1d(without.starts, [at]))
        after = slice(max(at + 1, settled), max(at, settled) + 2 * DAY)
        if self.gains.sum() < 0:  # this stack does not recover
            return without
        if len(log_v[after]) < DAY // 2:
            return self
        misfit, misfit_without = (np.std(each.left_of(log_v, after)) for each in (with_it, without))
        return with_it if misfit < misfit_without * better_fit else without
