"""Earlier stacks in place of the usual shapes.

    trend(t) = level + depth·M(t) + early·M(min(t, t_early)) + bends + fall

M is their mean trend under this stack's duty, or that of one of them. `depth` is as near 1 as their own
depths are to each other, and `early` is how a stack's first hours may differ from the rest of its life.
"""

import numpy as np

from pemlife.core import FloatArray
from pemlife.forecast.knowledge import Earlier
from pemlife.forecast.models.recovery.reversible import TINY
from pemlife.forecast.models.recovery.trend import Shapes, Trends
from pemlife.forecast.models.recovery.wear import SCATTER_PRIOR, Wear

EARLY_SHARE, EARLY_SCATTER = 0.1, 0.2  # t_early over the length of their records, and the scatter of `early`
UNLIKE = 3.0  # standard deviations from the earlier stacks, at which they lose their say


def earlier_trends(earlier: Earlier, wear: Wear, time_h: FloatArray) -> FloatArray:
    """Each one's change since new under this stack's duty. Past its end it keeps its last quarter's rate."""
    rows = []
    for stack in earlier.stacks:
        other_duty = stack.exposure - np.outer(stack.ages_h - stack.ages_h[0], wear.mean_rates)
        trend, end_h = stack.trend - stack.trend[0] + other_duty @ wear.costs.mean(axis=0), stack.ages_h[-1]
        quarter_h = np.ptp(stack.ages_h) / 4
        rate = min(trend[-1] - np.interp(end_h - quarter_h, stack.ages_h, trend), 0) / quarter_h
        rows.append(np.interp(time_h, stack.ages_h, trend) + rate * np.maximum(time_h - end_h, 0))
    return np.array(rows)


def is_like(earlier: Earlier, wear: Wear, own: Trends) -> bool:
    """Whether the stack lost about as much as they did, over the second half of its history."""
    ends_h = np.linspace(own.stretches.from_h[0], own.stretches.to_h[-1], 3)[1:]
    ours, theirs = np.diff(own.at(ends_h)), np.diff(earlier_trends(earlier, wear, ends_h))
    usual_scatter = SCATTER_PRIOR * max(abs(ours.mean()), abs(theirs.mean()), own.stretches.range / 2)
    deviation = np.sqrt(ours.var() + theirs.var() * (1 + 2 / len(theirs)) + usual_scatter**2)
    return bool(abs(ours.mean() - theirs.mean()) < UNLIKE * deviation)


def earlier_shapes(earlier: Earlier, wear: Wear) -> Shapes:
    """Their mean, and each of them scaled to the mean's depth. The mean counts as much as all of those."""
    count, seen_to_h = len(earlier.stacks), earlier.seen_to_h
    whole = np.minimum(earlier_trends(earlier, wear, np.array([seen_to_h])), -TINY)
    depths = whole / whole.mean()
    scatter = np.sqrt((np.sum((depths - 1) ** 2) + SCATTER_PRIOR**2) / count * (1 + 2 / count))
    their_rates = np.mean([stack.exposure[-1] / np.ptp(stack.ages_h) for stack in earlier.stacks], axis=0)
    duty_error = np.std(wear.costs @ (wear.mean_rates - their_rates)) * seen_to_h / whole.mean()

    def shapes(time_h: FloatArray) -> FloatArray:
        trends = earlier_trends(earlier, wear, time_h)
        return np.vstack([trends.mean(axis=0), trends / np.clip(depths, 0.5, 2)])

    return Shapes(
        columns=lambda time_h: np.dstack(
            [shapes(time_h), shapes(np.minimum(time_h, EARLY_SHARE * seen_to_h))]
        ),
        mean=np.array([1.0, 0.0]),
        deviation=np.array([min(np.hypot(scatter, duty_error), 1), EARLY_SCATTER]),
        chance=np.array([count, *np.ones(count)]),
    )
