"""What a unit's last week has changed, and where its log says nothing of that week."""

from dataclasses import dataclass

from pemlife.campaign.stacks import FAILING_CELL, Stack
from pemlife.campaign.units import Record
from pemlife.core import Finding
from pemlife.forecast.timeline import WEEK_H

# The findings that make a unit's figures stale, each with a place for its days.
STALE = {
    "no_data": "Its log stopped {:,.0f} days ago. It is taken to run on; check its logger.",
    "not_running": "It has not run for {:,.0f} days. Is it parked, or dead? Its date assumes it runs.",
    "no_usable_data": "No row of the last {:,.0f} days is usable, so its loss is that old. Check it.",
    "clock_ahead": "Its log ends {:,.0f} days after all others. Check its clock.",
}


@dataclass(frozen=True)
class Change:
    """News of a unit's last week: a new finding, under its `kind`, or a `life` that moved."""

    unit: str
    serial: str
    kind: str
    text: str

    @classmethod
    def of(cls, record: Record, kind: str, text: str) -> "Change":
        return cls(record.unit, record.serial, kind, text)


def changes_between(record: Record, then: Stack, now: Stack) -> list[Change]:
    """Findings of a new kind or of the last week, and an end that left the range forecast a week ago."""
    known = {finding.kind for finding in then.findings if not finding.routine}
    changes = [
        Change.of(record, finding.kind, finding.text)
        for finding in now.findings
        if not finding.routine and (finding.kind not in known or finding.time_h > then.timeline.origin_h)
    ]
    for cell in sorted(set(now.failing_cells) - set(then.failing_cells)):
        changes.append(Change.of(record, "failing_cell", FAILING_CELL.format(cell)))
    if now.ended and not then.ended:
        changes.append(Change.of(record, "life", f"It has reached a loss of {now.life.loss_percent:g} %."))
    elif not now.ended and not then.end_h.low - WEEK_H <= now.end_h.median <= then.end_h.high + WEEK_H:
        ages = f"from {then.end_h.median:,.0f} to {now.end_h.median:,.0f} operating hours"
        changes.append(Change.of(record, "life", f"Its expected age at the end has moved {ages}."))
    return changes


def recent_swap(record: Record, earlier: Stack | None, now_h: float) -> list[Change]:
    """A swap in the week before `now_h`, with the state of the unit's `earlier` stack."""
    if record.swap is None or record.swap.time_h < now_h - WEEK_H:
        return []
    text = f"Stack {record.serial} went in."
    if earlier:
        lost = earlier.ageing.loss_percent
        text += f" The one before it had lost {lost:z.1f} % in {earlier.operating_h:,.0f} h."
    return [Change.of(record, record.swap.kind, text)]


def stale_finding(record: Record, now_h: float) -> Finding | None:
    """Why a unit's figures are over a week from today, which is `now_h` on its clock."""
    if record.to_h > now_h + WEEK_H:
        return Finding("clock_ahead", record.to_h, STALE["clock_ahead"].format((record.to_h - now_h) / 24))
    last_h = {"no_data": record.to_h}
    if health := record.health:
        last_h["not_running"] = health.duty.time_h[health.duty.running_h > 0].max()
        last_h["no_usable_data"] = health.hourly.time_h.max()
    for kind, since_h in last_h.items():
        if now_h - since_h > WEEK_H:
            return Finding(kind, float(since_h), STALE[kind].format((now_h - since_h) / 24))
    return None
