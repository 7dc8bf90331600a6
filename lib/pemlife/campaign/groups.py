"""The difference between two groups of stacks, where the scatter between stacks counts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import stdtrit as students_t

from pemlife.forecast.ageing import Interval

UPPER_END = 0.95  # of a 90 % interval
POWER = 0.8  # a campaign is large enough if it would show the difference this often
MOST_STACKS = 100
ASSUMED_SCATTER = 0.25  # of a rate or a life, where no group has two stacks to show it
# Most of a stack's own uncertainty is shared by stacks tested alike, and cancels in a difference.
UNSHARED = 1 / 3

Obstacle = Literal["reversed", "early_failure", "late_start", "dip"]


@dataclass(frozen=True)
class LifeDifference:
    """How much longer the second group lasts than the first, and each group's typical age at its end.

    An `obstacle` leaves it open whatever its range: the whole tests have `reversed` what the groups showed at
    equal age, a stack had an `early_failure` before it could be forecast, a log with a `late_start` misses
    some loss, or a stack ends in a `dip`.
    """

    operating_h: Interval
    lives_operating_h: tuple[float, float]
    settled: bool
    stacks_needed: int | None
    obstacle: Obstacle | None


@dataclass(frozen=True)
class Difference:
    """The second group's mean rate minus the first's, and the same for `life`, at the age `equal_age_h`.

    `stacks_needed` is how many a group would settle a difference of this size. It is None where the
    difference is settled, or too small for `MOST_STACKS`.
    """

    groups: tuple[str, str]
    rate_uv_per_h_per_cell: Interval
    stacks: tuple[int, int]
    mean_rates_uv_per_h_per_cell: tuple[float, float]
    settled: bool
    stacks_needed: int | None
    scatter_assumed: bool
    life: LifeDifference | None = None
    equal_age_h: float | None = None


def difference(names: tuple[str, str], first: Sequence[Interval], second: Sequence[Interval]) -> Difference:
    """The difference of the groups' mean rates."""
    means = tuple(float(np.mean([rate.median for rate in group])) for group in (first, second))
    rate, needed = _contrast(np.array(first), np.array(second), ASSUMED_SCATTER * np.abs(means).mean())
    return Difference(
        groups=names,
        rate_uv_per_h_per_cell=rate,
        stacks=(len(first), len(second)),
        mean_rates_uv_per_h_per_cell=(means[0], means[1]),
        settled=not holds_zero(rate),
        stacks_needed=needed,
        scatter_assumed=len(first) == len(second) == 1,
    )


def life_difference(
    whole_tests: Sequence[Sequence[Interval]],
    at_equal_age: Sequence[Sequence[Interval]],
    obstacle: Obstacle | None = None,
) -> LifeDifference:
    """The difference of two groups' lives, from each stack's age at its end.

    Lives scatter by a share, so the groups are compared by their ratio. Its range takes in that of the whole
    tests, which see a late collapse, and that at equal age, which is fair to a short test.
    """
    whole, needed = _contrast(np.log(whole_tests[0]), np.log(whole_tests[1]), ASSUMED_SCATTER)
    equal, also_needed = _contrast(np.log(at_equal_age[0]), np.log(at_equal_age[1]), ASSUMED_SCATTER)
    ratio = np.exp([whole.median, min(whole.low, equal.low), max(whole.high, equal.high)])
    first, second = (np.exp(np.log(group).mean(axis=0)) for group in whole_tests)
    median_h, low_h, high_h = np.sqrt(first[0] * second[0]) * (np.sqrt(ratio) - 1 / np.sqrt(ratio))
    # A ratio may be sharp where the lives are not, and the hours are as uncertain as the longer life.
    longer = second if median_h > 0 else first
    ends_h = np.outer([low_h, high_h], longer[1:] / longer[0])
    hours = Interval(float(median_h), float(ends_h.min()), float(ends_h.max()))
    if whole.median * equal.median < 0 and not (holds_zero(whole) and holds_zero(equal)):
        obstacle = obstacle or "reversed"
    return LifeDifference(
        operating_h=hours,
        lives_operating_h=(float(first[0]), float(second[0])),
        settled=not (obstacle or holds_zero(hours)),
        stacks_needed=needed if holds_zero(whole) else also_needed,
        obstacle=obstacle,
    )


def holds_zero(interval: Interval) -> bool:
    return interval.low <= 0 <= interval.high


def _contrast(first: np.ndarray, second: np.ndarray, assumed_scatter: float) -> tuple[Interval, int | None]:
    """Student's interval, mean₂ − mean₁ ± t · s · √(1/n₁ + 1/n₂), and the stacks needed if it holds zero.

    Each row is a stack's median, low and high. s is the scatter of the medians about their groups' means,
    which holds each stack's own error too.
    """
    medians, counts = (first[:, 0], second[:, 0]), np.array([len(first), len(second)])
    freedom = counts.sum() - 2
    if freedom:
        scatter = np.sqrt(sum(np.sum((group - group.mean()) ** 2) for group in medians) / freedom)
    else:
        scatter, freedom = assumed_scatter, np.inf
    # A few stacks can agree by chance far more closely than any of them was measured.
    own_half_width = np.diff(np.vstack([first, second])[:, 1:]).mean() / 2
    student = students_t(freedom, UPPER_END)
    scatter = max(scatter, UNSHARED * own_half_width / student)
    half_width = float(student * scatter * np.sqrt(np.sum(1 / counts)))
    size = float(medians[1].mean() - medians[0].mean())
    needed = None if abs(size) > half_width else stacks_needed(size, scatter, counts.min() + 1)
    return Interval(size, size - half_width, size + half_width), needed


def stacks_needed(size: float, scatter: float, fewest: int = 2) -> int | None:
    """The fewest stacks a group whose interval would leave out zero four times in five."""
    counts = np.arange(fewest, MOST_STACKS + 1)
    freedom = 2 * counts - 2
    shown = (students_t(freedom, UPPER_END) + students_t(freedom, POWER)) * scatter * np.sqrt(2 / counts)
    enough = counts[shown < abs(size)]
    return int(enough[0]) if len(enough) else None
