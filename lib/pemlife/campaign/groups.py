"""The difference between two groups of stacks, where the scatter between stacks counts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from pemlife.forecast.ageing import Interval

UPPER_END = 0.95  # of a 90 % interval
POWER = 0.8  # a campaign is large enough if it would show the difference this often
MOST_STACKS = 100
ASSUMED_SCATTER = 0.25  # of the rate, where no group has two stacks to show it
# Most of the doubt of a stack's own rate is shared by stacks tested alike, and cancels in a difference.
UNSHARED_DOUBT = 1 / 3


@dataclass(frozen=True)
class Difference:
    """The second group's mean rate minus the first's, and the groups' sizes and mean rates.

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


def difference(names: tuple[str, str], first: Sequence[Interval], second: Sequence[Interval]) -> Difference:
    """Student's interval on the stacks' rates: d = mean₂ − mean₁ ± t · s · √(1/n₁ + 1/n₂).

    s is the scatter of the rates about their groups' means, which holds each stack's own error too.
    """
    rates = [np.array([rate.median for rate in group]) for group in (first, second)]
    counts, means = np.array([len(first), len(second)]), np.array([group.mean() for group in rates])
    freedom = counts.sum() - 2
    if freedom:
        scatter = np.sqrt(sum(np.sum((group - group.mean()) ** 2) for group in rates) / freedom)
    else:
        scatter, freedom = ASSUMED_SCATTER * np.abs(means).mean(), np.inf
    # A few stacks can agree by chance far more closely than any of them was measured.
    own_half_width = np.mean([(rate.high - rate.low) / 2 for rate in (*first, *second)])
    student = _students_t(freedom, UPPER_END)
    scatter = max(scatter, UNSHARED_DOUBT * own_half_width / student)
    half_width = float(student * scatter * np.sqrt(np.sum(1 / counts)))
    size = float(means[1] - means[0])
    settled = abs(size) > half_width
    return Difference(
        groups=names,
        rate_uv_per_h_per_cell=Interval(size, size - half_width, size + half_width),
        stacks=(len(first), len(second)),
        mean_rates_uv_per_h_per_cell=(float(means[0]), float(means[1])),
        settled=settled,
        stacks_needed=None if settled else stacks_needed(size, scatter, counts.min() + 1),
        scatter_assumed=bool(counts.max() == 1),
    )


def stacks_needed(size: float, scatter: float, fewest: int = 2) -> int | None:
    """The fewest stacks a group whose interval would leave out zero four times in five."""
    counts = np.arange(fewest, MOST_STACKS + 1)
    freedom = 2 * counts - 2
    shown = (_students_t(freedom, UPPER_END) + _students_t(freedom, POWER)) * scatter * np.sqrt(2 / counts)
    enough = counts[shown < abs(size)]
    return int(enough[0]) if len(enough) else None


def _students_t(freedom: ArrayLike, share: float) -> np.ndarray:
    from scipy.special import stdtrit  # the workers that forecast each stack never need it

    return stdtrit(freedom, share)
