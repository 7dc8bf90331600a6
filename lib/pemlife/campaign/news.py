"""What a unit's last week has changed, and where its log says nothing of that week."""

from dataclasses import dataclass

from pemlife.campaign.stacks import Stack
from pemlife.campaign.units import Record
from pemlife.core import Finding
from pemlife.forecast.timeline import WEEK_H

STALE = ("no_data", "not_running", "no_usable_data", "clock_ahead")


@dataclass(frozen=True)
class Change:
    """News of a unit's last week: a new finding, under its `kind`, or a `life` that moved."""

    unit: str
    serial: str
    kind: str
    text: str


def news_between(then: Stack, now: Stack) -> list[tuple[str, str]]:
    """Findings of a new kind or of the last week, and an end that left the range forecast a week ago."""
    known = {finding.kind for finding in then.findings if not finding.routine}
    news = [
        (finding.kind, finding.text)
        for finding in now.findings
        if not finding.routine and (finding.kind not in known or finding.time_h > then.timeline.origin_h)
    ]
    for cell in sorted(set(now.failing_cells) - set(then.failing_cells)):
        news.append(("failing_cell", f"Cell {cell} is falling faster than the rest; inspect it."))
    if now.ended and not then.ended:
        news.append(("life", f"It has reached a loss of {now.life.loss_percent:g} %."))
    elif not now.ended and not then.end_h.low - WEEK_H <= now.end_h.median <= then.end_h.high + WEEK_H:
        ages = f"from {then.end_h.median:,.0f} to {now.end_h.median:,.0f} operating hours"
        news.append(("life", f"Its expected age at the end has moved {ages}."))
    return news


def swap_news(record: Record, earlier: Stack | None, now_h: float) -> tuple[Change, ...]:
    """A swap in the week before `now_h`, with the state of the `earlier` stack."""
    if record.swap is None or record.swap.time_h < now_h - WEEK_H:
        return ()
    text = f"Stack {record.serial} went in."
    if earlier and earlier.name.startswith(record.unit):
        lost = earlier.ageing.loss_percent
        text += f" The one before it had lost {lost:z.1f} % in {earlier.operating_h:,.0f} h."
    return (Change(record.unit, record.serial, record.swap.kind, text),)


def stale_finding(record: Record, now_h: float) -> Finding | None:
    """Why a unit's figures are over a week from today, which is `now_h` on its clock."""
    if record.to_h > now_h + WEEK_H:
        text = f"Its log ends {(record.to_h - now_h) / 24:,.0f} days after all others. Check its clock."
        return Finding("clock_ahead", record.to_h, text)
    ran_h = usable_h = record.to_h
    if health := record.health:
        ran_h, usable_h = health.duty.time_h[health.duty.running_h > 0].max(), health.hourly.time_h.max()
    causes = (
        ("no_data", record.to_h, "Its log stopped {} days ago. It is taken to run on; check its logger."),
        (
            "not_running",
            ran_h,
            "It has not run for {} days. Is it parked, or dead? Its date assumes it runs.",
        ),
        (
            "no_usable_data",
            usable_h,
            "No row of the last {} days is usable, so its loss is that old. Check it.",
        ),
    )
    for kind, since_h, text in causes:
        if now_h - since_h > WEEK_H:
            return Finding(kind, float(since_h), text.format(f"{(now_h - since_h) / 24:,.0f}"))
    return None
