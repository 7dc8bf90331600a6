"""An outlook's findings as its reader needs them: the worst first, dated, and the routine ones in a line."""

import re

from pemlife.forecast import review
from pemlife.forecast.outlook import Outlook
from pemlife.forecast.timeline import Timeline
from pemlife.report.blocks import listed

# Harm to the stack comes first, then its cells, and then whatever else needs a check.
HARM = ("stack_replaced", "faster_ageing", "lasting_drop", "step", "uneven")
MINOR = ("cell_channel", "clock_unset")  # they leave the loss as it is, and come last
ROUTINE = {"conditions": "changes of conditions", "load_change": "changes of load", "warm_up": "warm-ups"}
NUMBER = r"(-?\d[\d,]*(?:\.\d+)?)"
LOG_TIME = re.compile(rf"\b(at|from|since about) {NUMBER}(?: to {NUMBER})? h\b", re.IGNORECASE)


def when(clock: Timeline, *log_h: float) -> str:
    """A time on the log's clock, or a span, as an age. The date or the log's own time helps to find it."""

    def span(values: list[str]) -> str:
        return " to ".join(dict.fromkeys(values))

    ages = span([f"{max(age_h, 0):z,.0f}" for age_h in clock.operating_h(log_h)])
    logged = span([f"{time_h:z,.0f}" for time_h in log_h])
    if dates := span([clock.date(time_h) or "" for time_h in log_h]):
        return f"{ages} operating hours ({dates})"
    return f"{ages} operating hours" + (f" ({logged} h in the log)" if logged != ages else "")


def dated(clock: Timeline, text: str) -> str:
    """A finding's text, with each time on the log's clock put as `when` puts it."""

    def put(found: re.Match[str]) -> str:
        word, *times = filter(None, found.groups())
        return f"{word} {when(clock, *(float(time.replace(',', '')) for time in times))}"

    return LOG_TIME.sub(put, text)


def finding_sentences(result: Outlook) -> list[str]:
    """Each finding that calls for a check, and each failing cell. Of one kind, the latest comes first."""
    found = [each for each in result.findings if not each.routine]
    found.sort(key=lambda each: (each.kind in MINOR, -each.time_h))
    harm = [dated(result.timeline, each.text) for kind in HARM for each in found if each.kind == kind]
    others = [dated(result.timeline, each.text) for each in found if each.kind not in HARM]
    return harm + _failing_cells(result) + others


def _failing_cells(result: Outlook) -> list[str]:
    if not result.health.failing_cells:
        return []
    return [
        f"Cell {cell.cell} is {abs(cell.below_median_mv):.0f} mV "
        f"{'below' if cell.below_median_mv > 0 else 'above'} the median cell at "
        f"{result.health.rated_current_a:.4g} A, and has been falling {cell.fall_uv_per_h:,.0f} µV/h faster "
        f"since {when(result.timeline, cell.since_h)}. Inspect it."
        for cell in review.cells(result.health).query("failing").itertuples()
    ]


def routine_sentences(result: Outlook) -> list[str]:
    """One line for the corrections that need no action, if there are any."""
    kinds = dict.fromkeys(each.kind for each in result.findings if each.routine)
    names = [ROUTINE.get(kind, kind.replace("_", " ")) for kind in kinds]
    return [f"Routine corrections, which need no action: {listed(names)}."] if names else []
