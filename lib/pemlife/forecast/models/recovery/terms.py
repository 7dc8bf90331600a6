"""The terms of the recovery model.

    RPLR(t) = depth·course(age) + level + gain·exp(−s/τ) + noise

Age is a share of the history, s the hours since the last start, and τ a quarter of the usual run. So no
constant here carries a voltage or a number of hours.
"""

from dataclasses import dataclass

import numpy as np

from pemlife.core import FloatArray

FADE_RANGE = 3.0  # a recovery may also fade this many times faster or slower
BEND_ENDS_AT_AGE = 2.5  # from there a course goes on as a straight line

# Where each coefficient sits. A course has two, so that a knee can have two rates.
COURSE, DEPTH, LEVEL = slice(0, 2), 0, 2
RECOVERY, GAIN = slice(3, 6), 3


@dataclass(frozen=True)
class Settings:
    """The constants that decide most. `studies.left_out` chooses them again without each real record."""

    usual_powers: tuple[float, ...] = (
        0.3,
        0.5,
        0.7,
        1.0,
    )  # assumed until the history clearly shows otherwise
    clear_excess: float = 2.0  # of their misfit, over what noise allows, that half rules them out
    fade_share: float = 0.25  # a recovery's time constant, as a share of the usual run
    dip_spreads: float = 1.2  # a value this many spreads below the fit counts half


SETTINGS = Settings()


@dataclass(frozen=True)
class Course:
    """A course of irreversible loss: share·age^power + (1 − share)·age, or two lines that meet at `knee`.

    `chance` is its weight before the data, where courses count by their fit.
    """

    power: float = 1.0
    share: float = 1.0
    knee: float | None = None
    chance: float = 1.0

    def __str__(self) -> str:
        if self.knee is not None:
            return f"knee at {self.knee:.0%} of the history"
        if self.power == 1:
            return "straight line"
        return f"age^{self.power:g}" if self.share == 1 else f"line with {self.share:.0%} age^{self.power:g}"

    def columns(self, age: FloatArray) -> FloatArray:
        if self.knee is not None:
            return np.column_stack([np.minimum(age, self.knee), np.maximum(age - self.knee, 0)])
        last_slope = self.power * BEND_ENDS_AT_AGE ** (self.power - 1)
        bent = np.minimum(age, BEND_ENDS_AT_AGE) ** self.power + last_slope * np.maximum(
            age - BEND_ENDS_AT_AGE, 0
        )
        return np.column_stack([self.share * bent + (1 - self.share) * age, np.zeros_like(age)])

    def surprise(self, age: FloatArray) -> FloatArray:
        """The share of the usual unforeseen change that the future of this course gets."""
        return np.ones_like(age)


COURSES = (
    *(Course(power) for power in (0.3, 0.5, 0.7, 0.85, 1.0)),
    *(Course(2.0, share) for share in (0.12, 0.25, 0.5, 1.0)),
    *(Course(knee=knee, chance=0.1) for knee in (0.2, 0.35, 0.5, 0.65, 0.8)),
)


def recovery_columns(time_h: FloatArray, restarts_h: FloatArray, fade_h: float) -> FloatArray:
    """What is left of the last start's gain, and how that differs if it fades faster, or slower."""
    since_h = time_h - restarts_h[np.searchsorted(restarts_h, time_h, side="right") - 1]
    usual = np.exp(-since_h / fade_h)
    return np.column_stack([usual, usual**FADE_RANGE - usual, usual ** (1 / FADE_RANGE) - usual])
