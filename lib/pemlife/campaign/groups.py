"""The difference between two groups of stacks, where the scatter between stacks counts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from pemlife.forecast.ageing import Interval

UPPER_END = 0.95  # of a 90 % interval
POWER = 0.8  # a campaign is large enough if it would show the difference this often
MOST_STACKS = 100
ASSUMED_SCATTER = 0.25  # of the rate, where no group has two stacks to show it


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
    """Welch's interval on the stacks' rates, never narrower than their own intervals allow.

    d = mean₂ − mean₁ ± t · √(s₁²/n₁ + s₂²/n₂), where s is the scatter of a group's n rates.
    """
    rates = [np.array([rate.median for rate in group]) for group in (first, second)]
    counts, means = np.array([len(first), len(second)]), np.array([group.mean() for group in rates])
    variances, freedom = _scatter(rates)
    half_width = stdtrit(freedom, UPPER_END) * np.sqrt(np.sum(variances / counts))
    # A few stacks can agree by chance more closely than any of them was measured.
    own = np.array(
        [np.mean([((rate.high - rate.low) / 2) ** 2 for rate in group]) for group in (first, second)]
    )
    half_width = float(max(half_width, np.sqrt(np.sum(own / counts))))
    size = float(means[1] - means[0])
    settled = abs(size) > half_width
    variances = np.maximum(variances, own / ndtri(UPPER_END) ** 2)
    return Difference(
        groups=names,
        rate_uv_per_h_per_cell=Interval(size, size - half_width, size + half_width),
        stacks=(len(first), len(second)),
        mean_rates_uv_per_h_per_cell=(float(means[0]), float(means[1])),
        settled=settled,
        stacks_needed=None if settled else stacks_needed(size, variances.sum(), counts.min() + 1),
        scatter_assumed=bool(counts.max() == 1),
    )


def _scatter(rates: list[np.ndarray]) -> tuple[np.ndarray, float]:
    """The variance between stacks in each group, and the degrees of freedom of the difference."""
    counts = np.array([len(group) for group in rates])
    if counts.max() == 1:
        return (ASSUMED_SCATTER * np.concatenate(rates)) ** 2, np.inf
    if counts.min() == 1:  # a lone stack is taken to scatter as the other group's do
        return np.full(2, max(rates, key=len).var(ddof=1)), counts.max() - 1
    variances = np.array([group.var(ddof=1) for group in rates])
    if variances.sum() == 0:
        return variances, counts.sum() - 2
    shares = variances / counts / np.sum(variances / counts)
    return variances, 1 / np.sum(shares**2 / (counts - 1))  # Welch and Satterthwaite


def stacks_needed(size: float, summed_variance: float, fewest: int = 2) -> int | None:
    """The fewest stacks a group whose interval would leave out zero four times in five."""
    counts = np.arange(fewest, MOST_STACKS + 1)
    freedom = 2 * counts - 2
    shown = (stdtrit(freedom, UPPER_END) + stdtrit(freedom, POWER)) * np.sqrt(summed_variance / counts)
    enough = counts[shown < abs(size)]
    return int(enough[0]) if len(enough) else None
