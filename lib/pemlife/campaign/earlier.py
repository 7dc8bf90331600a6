"""What finished stacks teach a young one of the same kind: their course of ageing, and their scatter."""

from collections.abc import Sequence

import numpy as np

from pemlife.arguments import argument
from pemlife.core import FloatArray, InputError
from pemlife.forecast.history import History
from pemlife.forecast.knowledge import Earlier, EarlierStack
from pemlife.forecast.models.recovery import fade_time_h, sample_of, wear
from pemlife.forecast.stops import restarts_h

# Shares of a record at which its course may bend. They are close at first, to follow a break-in.
KNOTS = np.array([0, 0.03, 0.08, 0.18, 0.35, 0.55, 0.78, 1])
FEWEST_VALUES = 48


def learn_from(histories: Sequence[History]) -> Earlier:
    """Sum up whole records, each from its stack's beginning of life, for `History.earlier`."""
    if not histories:
        raise InputError(f"{argument('like')} needs at least one earlier stack.")
    for number, history in enumerate(histories, 1):
        if len(history.rplr) < FEWEST_VALUES:
            raise InputError(
                f"Earlier stack {number} has {len(history.rplr)} hourly values, and {argument('like')} "
                f"needs {FEWEST_VALUES} from each."
            )
    starts_h = [restarts_h(history) for history in histories]
    fade_h = float(np.median([fade_time_h(*pair) for pair in zip(histories, starts_h, strict=True)]))
    return Earlier(tuple(_stack(*pair, fade_h) for pair in zip(histories, starts_h, strict=True)), fade_h)


def _stack(history: History, starts_h: FloatArray, fade_h: float) -> EarlierStack:
    """A broken line through the knots, fitted together with the recoveries."""
    sample = sample_of(history, starts_h, fade_h)
    knots = np.unique(np.quantile(sample.age, KNOTS))
    segments = np.clip(sample.age[:, None] - knots[:-1], 0, np.diff(knots))
    fit = sample.fit([segments], sample.rplr)
    rates, level, recovery = np.split(fit.coefficients[0], [len(knots) - 1, len(knots)])
    ages_h = (knots - knots[0]) * history.span_h
    _, excess = wear.changes_of_duty(sample.time_h, wear.exposure_at(history, starts_h, sample.time_h))
    return EarlierStack(
        ages_h=ages_h,
        trend=level + np.cumsum([0, *(rates * np.diff(knots))]),
        exposure=wear.exposure_at(history, starts_h, sample.time_h[0] + ages_h),
        wear_evidence=wear.evidence(sample.age, sample.shared, sample.rplr, excess, fit.weights[0]),
        recovery=recovery,
        residuals=fit.residuals[0],
        step_h=history.span_h / len(sample.rplr),
        runs_h=np.diff(starts_h[starts_h < history.time_h[-1]]),
    )
