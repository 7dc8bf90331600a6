"""Earlier stacks as one more course of loss, with a prior for its depth and for the recoveries.

    trend(t) = depth·M(t) + early·M(min(t, now))

M is the earlier stacks' mean course under this stack's duty. `depth` is near 1, as near as their own depths
are to each other. `early` is how a stack's first hours may differ from the rest of its life.
"""

from dataclasses import dataclass

import numpy as np

from pemlife.core import FloatArray
from pemlife.forecast.history import History
from pemlife.forecast.knowledge import Earlier
from pemlife.forecast.models.recovery.regression import ANY_SIZE, STRETCHES, TINY, Fits, robust_fits
from pemlife.forecast.models.recovery.terms import COURSE
from pemlife.forecast.models.recovery.wear import SCATTER_PRIOR, Wear

EARLY_PRIOR = 0.2  # scatter of the loss so far at a given depth, worth one stack
RECOVERY_SCATTER = 0.25  # of the gain
KNOWN_SURPRISE = 0.28  # of the usual surprise, with one earlier stack, at ages that it has seen
NOISE_WINDOWS = 3  # in the history: noise that outlasts one of them passes for ageing
LIKE, UNLIKE = 2.5, 3.5  # standard deviations from the earlier stacks, over which they lose their say


@dataclass(frozen=True)
class EarlierCourse:
    """The earlier stacks' mean loss at some ages, which are shares of the young stack's history.

    `misfit` is what their noise would leave in a history of that length.
    """

    ages: FloatArray
    trend: FloatArray
    seen_to_age: float
    stacks: int
    misfit: float

    def __str__(self) -> str:
        return "as the earlier stacks"

    def columns(self, age: FloatArray) -> FloatArray:
        return np.column_stack(
            [_carried_on(self.ages, self.trend, each) for each in (age, np.minimum(age, 1))]
        )

    def surprise(self, age: FloatArray) -> FloatArray:
        return np.where(age < self.seen_to_age, KNOWN_SURPRISE / np.sqrt(self.stacks), 1)


def _carried_on(ages: FloatArray, trend: FloatArray, wanted: FloatArray) -> FloatArray:
    """A trend at any age. Past its end it keeps the rate of its second half."""
    rate = (trend[-1] - np.interp(ages[-1] / 2, ages, trend)) / (ages[-1] / 2)
    return np.interp(wanted, ages, trend) + min(rate, 0) * np.maximum(wanted - ages[-1], 0)


def _scatter(deviations: FloatArray, prior: float) -> float:
    """How far a new stack may lie from the mean of a few."""
    count = len(deviations)
    return float(np.sqrt((np.sum(deviations**2) + prior**2) / count * (1 + 2 / count)))


def _slow_noise_variance(earlier: Earlier, history: History) -> float:
    """The variance of white noise that would disturb this history as much as the earlier stacks' noise."""
    window_h, squares = history.span_h / NOISE_WINDOWS, []
    for stack in earlier.stacks:
        # The fit of an earlier stack took up what is slower than a tenth of its record.
        count = int(np.clip(window_h / stack.step_h, 1, max(len(stack.residuals) // 10, 1)))
        means = stack.residuals[: len(stack.residuals) // count * count].reshape(-1, count).mean(axis=1)
        squares.append(np.var(means) * count * stack.step_h)
    return float(np.mean(squares)) / history.step_h + TINY**2


def fit_like(
    earlier: Earlier, history: History, age: FloatArray, shared: FloatArray, rplr: FloatArray, wear: Wear
) -> tuple[EarlierCourse, Fits, float]:
    """The earlier stacks' course, its fit to `rplr`, and how far this stack is like them, from 0 to 1."""
    stacks, costs = earlier.stacks, wear.costs.mean(axis=0)
    ages_h = np.unique(np.concatenate([stack.ages_h for stack in stacks]))
    trends = []
    for stack in stacks:
        other_duty = stack.exposure - np.outer(stack.ages_h, wear.mean_rates)
        trends.append(_carried_on(stack.ages_h, stack.trend - stack.trend[0] + other_duty @ costs, ages_h))
    mean_trend, seen_to_h = np.mean(trends, axis=0), np.median([stack.ages_h[-1] for stack in stacks])
    variance = _slow_noise_variance(earlier, history) * len(rplr) / len(history.rplr)
    misfit = variance * STRETCHES / len(rplr)
    course = EarlierCourse(
        ages_h / history.span_h, mean_trend, seen_to_h / history.span_h, len(stacks), misfit
    )

    whole, so_far = np.transpose(
        [_carried_on(ages_h, each, np.array([seen_to_h, history.span_h])) for each in trends]
    )
    depths = whole / min(whole.mean(), -TINY)
    their_rates = np.mean([stack.exposure[-1] / stack.ages_h[-1] for stack in stacks], axis=0)
    duty_doubt = np.std(wear.costs @ (wear.mean_rates - their_rates)) * seen_to_h / min(whole.mean(), -TINY)
    depth_deviation = np.hypot(_scatter(depths - depths.mean(), SCATTER_PRIOR), duty_doubt)
    usual_so_far = max(np.abs(so_far).mean(), TINY)
    early_deviation = _scatter((so_far - depths * so_far.mean()) / usual_so_far, EARLY_PRIOR)

    recoveries = np.array([stack.recovery for stack in stacks])
    recovery_deviation = np.hypot(
        recoveries.std(axis=0), RECOVERY_SCATTER * abs(recoveries[:, 0].mean()) + TINY
    )
    mean = np.array([1, 0, 0, *recoveries.mean(axis=0)])
    deviation = np.array([depth_deviation, early_deviation, ANY_SIZE, *recovery_deviation])
    columns = np.hstack([course.columns(age), shared])
    fits = robust_fits(columns[None], rplr, deviation, prior_mean=mean, noise_variance=variance)

    distance = np.sqrt(np.sum(((fits.coefficients[0] - mean) / deviation)[COURSE] ** 2))
    return course, fits, float(np.interp(distance, [LIKE, UNLIKE], [1, 0]))
