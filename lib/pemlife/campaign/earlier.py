"""What finished stacks teach a young one of the same kind: their trend, and their scatter."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pemlife.arguments import argument
from pemlife.core import InputError
from pemlife.forecast.history import History
from pemlife.forecast.knowledge import Earlier, EarlierStack
from pemlife.forecast.models.recovery import fit_recovery
from pemlife.forecast.models.recovery.reversible import fade_time_h
from pemlife.forecast.models.recovery.wear import exposure_at
from pemlife.forecast.outlook import history_of
from pemlife.forecast.stops import restarts_h
from pemlife.health.clock import Gaps
from pemlife.health.rplr import Indicator, indicator
from pemlife.logs.headers import Options
from pemlife.logs.parts import Source

SHARES = np.linspace(0, 1, 60) ** 2  # of a record, at which its trend is kept: close at first, for a break-in
FEWEST_VALUES = 48


def earlier_stacks(
    logs: Sequence[Source], young: Indicator, *, columns: Options | None = None, gaps: Gaps = "stopped"
) -> Earlier:
    """Learn from finished stacks how a young one of their kind is likely to age.

    Parameters
    ----------
    logs
        A log for each finished stack, from its beginning of life.
    young
        The young stack's indicator. Their loss is measured at its rated current.
    columns, gaps
        As for `indicator`.

    Returns
    -------
    Earlier
        Their trends, for `outlook(like=...)`.
    """
    seen, histories = {path.resolve() for path in young.files}, []
    for number, log in enumerate(logs, 1):
        name = argument("like", str(log)) if isinstance(log, str | Path) else f"Earlier stack {number}"
        try:
            health = indicator(log, rated_current_a=young.rated_current_a, columns=columns, gaps=gaps)
        except InputError as refusal:
            raise InputError(f"{name}: {refusal}") from None
        files = {path.resolve() for path in health.files}
        if files & seen:
            raise InputError(f"{name} is the stack's own log, or is given twice. It would count double.")
        seen |= files
        histories.append(history_of(health))
    return learn_from(histories)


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
    fade_h = float(np.median([fade_time_h(history, restarts_h(history)) for history in histories]))
    return Earlier(tuple(_stack(history, fade_h) for history in histories), fade_h)


def _stack(history: History, fade_h: float) -> EarlierStack:
    """The default model's mean trend, and the duty that went with it."""
    model = fit_recovery(history, fade_h=fade_h)
    ages_h, starts_h = history.time_h[0] + SHARES * np.ptp(history.time_h), model.recoveries.starts_h
    return EarlierStack(
        ages_h=ages_h,
        trend=model.trends.at(ages_h).mean(axis=0) + model.wear.at(ages_h),
        exposure=exposure_at(history, starts_h, ages_h),
        wear_evidence=model.wear.evidence,
        recovery=model.recoveries.sizes,
        runs_h=np.diff(starts_h[starts_h < history.time_h[-1]]),
    )
