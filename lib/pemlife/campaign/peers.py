"""Each stack of a fleet beside the others: which of them it learns from, and whether it ages like them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pemlife.campaign.units import Record
from pemlife.core import Finding
from pemlife.forecast.knowledge import Earlier, EarlierStack
from pemlife.health.robust import spread
from pemlife.health.rplr import Indicator

MOST_EARLIER = 8  # stacks to learn from: more add little, and each stack's cost would grow with the fleet
FROM_NEW_H = 200  # a record that begins at a greater age has missed the break-in
FEWEST_PEERS = 3
UNLIKE = 3.5  # standard deviations from the peers
LEAST_SCATTER, LEAST_LOSS = 0.15, 0.002  # that standard deviation is at least this share, and this loss
LEAST_USED, OTHER_SIZE = 0.02, 0.12  # of the voltage: new stacks differ by less, and sizes by more
SAME_CURRENT = 0.03


def _loss(stack: EarlierStack, from_h: float, to_h: float) -> float:
    return -float(np.diff(np.interp([from_h, to_h], stack.ages_h, stack.trend))[0])


def _others(record: Record, records: Sequence[Record]) -> list[Earlier]:
    trends = [other.trend for other in records if other.trend and other is not record]
    return [trend for trend in trends if trend.stacks[0].ages_h[0] < FROM_NEW_H]


def earlier_for(record: Record, records: Sequence[Record]) -> Earlier | None:
    """The stacks that have run for longer, and went into service first. The oldest would be the slowest."""
    by_start = _others(record, sorted(records, key=lambda other: other.span_h[0]))
    chosen = [trend for trend in by_start if trend.seen_to_h > record.age_h][:MOST_EARLIER]
    if not chosen:
        return None
    return Earlier(
        tuple(each.stacks[0] for each in chosen), float(np.median([each.fade_h for each in chosen]))
    )


def unlike_finding(record: Record, records: Sequence[Record], age_h: float) -> Finding | None:
    """A finding if, over the second half of the shared ages, it lost far more or less than the rest."""
    others = sorted(_others(record, records), key=lambda trend: -trend.seen_to_h)
    if record.trend is None or len(others) < FEWEST_PEERS:
        return None
    (own,) = record.trend.stacks
    to_h = min(age_h, others[FEWEST_PEERS - 1].seen_to_h)
    from_h = (own.ages_h[0] + to_h) / 2
    ours = _loss(own, from_h, to_h)
    theirs = np.array([_loss(each.stacks[0], from_h, to_h) for each in others if each.seen_to_h >= to_h])
    usual = float(np.median(theirs))
    deviation = max(spread(theirs), LEAST_SCATTER * usual, LEAST_LOSS)
    if from_h >= to_h or abs(ours - usual) < UNLIKE * deviation:
        return None
    text = (
        f"It ages {'faster' if ours > usual else 'more slowly'} than the rest: between the ages of "
        f"{from_h:,.0f} and {to_h:,.0f} h it lost {100 * ours:z.1f} %, and they {100 * usual:z.1f} %. "
        "Check its duty and its sensors. Its life rests on its own history."
    )
    return Finding("unlike_fleet", float(record.to_h), text)


def with_loss_before_its_log(record: Record, records: Sequence[Record]) -> Record:
    """Count the loss of a stack that began far below the others from their level: it was probably used."""
    if (health := record.health) is None:
        return record
    others = [other.health for other in records if other.health and other is not record]
    new_v = [
        other.reference_voltage_v
        for other in others
        if abs(other.rated_current_a / health.rated_current_a - 1) < SAME_CURRENT
    ]
    if len(new_v) < FEWEST_PEERS:
        return record
    usual_v = float(np.median(new_v))
    lost, scatter = 1 - health.reference_voltage_v / usual_v, spread(np.array(new_v) / usual_v)
    is_of_their_size = lost < OTHER_SIZE or record.swap is not None  # a unit takes one size
    if lost < max(LEAST_USED, UNLIKE * scatter) or not is_of_their_size:
        return record
    text = (
        f"Its log begins {100 * lost:.1f} % below the fleet's new stacks, so it is taken for a used one and "
        "that counts as lost. If it was new, check its voltmeter."
    )
    finding = Finding("used_stack", float(record.from_h), text)

    def lowered(each: Indicator) -> Indicator:
        rplr = (1 + each.hourly.rplr) * each.reference_voltage_v / usual_v - 1
        findings = (*each.findings, finding)
        return replace(
            each, hourly=each.hourly.assign(rplr=rplr), reference_voltage_v=usual_v, findings=findings
        )

    week_ago = lowered(record.week_ago) if record.week_ago else None
    return replace(record, health=lowered(health), week_ago=week_ago, trend=None, age_known=False)
