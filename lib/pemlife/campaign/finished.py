"""The logs of finished stacks, read as a young stack's log was."""

from collections.abc import Sequence
from pathlib import Path

from pemlife.arguments import argument
from pemlife.campaign.earlier import learn_from
from pemlife.core import InputError
from pemlife.forecast.knowledge import Earlier
from pemlife.forecast.outlook import history_of
from pemlife.health.clock import Gaps
from pemlife.health.rplr import Indicator, indicator
from pemlife.logs.headers import Options
from pemlife.logs.parts import Source


def earlier_stacks(
    logs: Sequence[Source], young: Indicator, *, columns: Options | None = None, gaps: Gaps = "stopped"
) -> Earlier:
    """What these stacks, one to a log, teach the `young` one. Their loss is measured at its rated current."""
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
