"""What earlier stacks and a planned duty changed in a forecast, and why."""

import numpy as np

from pemlife.core import FloatArray
from pemlife.forecast.ageing import Interval
from pemlife.forecast.knowledge import Earlier
from pemlife.forecast.life import RemainingLife
from pemlife.forecast.models import DEFAULT
from pemlife.forecast.models.recovery import RecoveryModel
from pemlife.forecast.models.recovery.wear import TERMS
from pemlife.forecast.outlook import Outlook
from pemlife.report.blocks import counted, listed
from pemlife.report.trust import hours_left, hours_range, is_past, next_life

NAMES = {
    "starts": ("start", "starts"),
    "load_changes": ("full swing of the load", "full swings of the load"),
    "idle_h": ("hour of idling", "hours of idling"),
    "high_load_h": ("hour at high load", "hours at high load"),
}
KNOWN_WITHIN = 4  # a cost is known once the ends of its interval are within this factor
MATTERS = 0.25  # of the rate: an uncertainty worth saying
SAME_DUTY = 0.1


def way_to(life: RemainingLife, result: Outlook) -> str:
    """What takes the stack from its irreversible loss to the end of life, where that is a plain sum."""
    left = life.loss_percent - round(result.ageing.irreversible_percent, 2)
    if (
        result.model != DEFAULT
        or not life.median_operating_h
        or is_past(life, result)
        or left <= 0
        or result.ageing.in_dip
    ):
        return ""
    ends_h = np.array([result.history.time_h[-1], result.history.origin_h + life.median_operating_h])
    to_come = round(float(np.clip(-100 * np.diff(result.fitted.trend_at(ends_h))[0], 0, left)), 2)
    if result.ageing.reversible_mv is None:
        to_come = left
    way = f"{to_come:.2f} % at a mean {1000 * to_come / np.ptp(ends_h):.2f} % in 1,000 h"
    if left - to_come > 0.005:
        way += f", and {left - to_come:.2f} % that a stop would give back"
    return way


def other_lives(life: RemainingLife, result: Outlook) -> list[str]:
    """The same life without the plan, and without the earlier stacks."""
    number, others = result.lives.index(life), {"At the present duty": result.at_present_duty}
    if result.fitted.follows_earlier:
        alone = "At that duty, from this log alone" if result.at_present_duty else "From this log alone"
        others[alone] = result.without_earlier
    return [f"{name}: {_left(other.lives[number], other)}." for name, other in others.items() if other]


def _left(life: RemainingLife, result: Outlook) -> str:
    ranged = f" ({hours_range(life, result)})" if life.median_operating_h else ""
    return "none" if life.median_operating_h == 0 else hours_left(life, result) + ranged


def changes(result: Outlook) -> dict[str, list[str]]:
    """Why the earlier stacks and the plan moved the life."""
    said, present, health = {}, result.at_present_duty or result, result.health
    earlier, alone = present.history.earlier, result.without_earlier
    if earlier and alone and present.fitted.follows_earlier:
        said["What the earlier stacks change"] = _like(earlier, present, alone)
    cell_v = health.reference_voltage_v / health.cells if health.cells else None
    costs = duty_sentences(result.fitted, cell_v) if result.model == DEFAULT else []
    if result.at_present_duty is None:
        return said | {"What the duty costs": costs}
    return said | {"What the planned duty changes": _duty_changes(present, result) + costs}


def _like(earlier: Earlier, result: Outlook, alone: Outlook) -> list[str]:
    """How they aged from this age on, beside what this log alone suggests."""
    ends_h = np.array([result.history.time_h[-1], earlier.seen_to_h])
    stacks = counted(len(earlier.stacks), "earlier stack")
    said = [f"The forecast follows the trend of {stacks}, scaled to what this one has shown so far."]
    if not result.ageing.past_stops_h and any(len(stack.runs_h) for stack in earlier.stacks):
        said.append("It has had no stop, so theirs show what comes back, and how often.")
    if ends_h[1] < 1.1 * ends_h[0]:
        return [*said, f"Their logs end at about {ends_h[1]:,.0f} operating hours, so they add little."]

    def rate(rplr: FloatArray) -> str:
        return f"{-1e5 * np.diff(rplr)[0] / np.ptp(ends_h):z.2f}"

    theirs = np.mean([np.interp(ends_h, stack.ages_h, stack.trend) for stack in earlier.stacks], axis=0)
    return [
        *said,
        f"From this age to {ends_h[1]:,.0f} operating hours, they lost {rate(theirs)} % in 1,000 h. This log "
        f"alone suggests {rate(alone.fitted.trend_at(ends_h))}, and the forecast takes "
        f"{rate(result.fitted.trend_at(ends_h))}.",
    ]


def _per_kh_ahead(model: RecoveryModel) -> FloatArray:
    span_h = model.history.span_h
    return 1000 * model.wear.exposure_ahead(model.wear.time_h[-1:] + span_h)[0] / span_h


def _duty_changes(present: Outlook, planned: Outlook) -> list[str]:
    """How the plan differs, and how that moves the way to the next loss."""
    old_rates, new_rates = _per_kh_ahead(present.fitted), _per_kh_ahead(planned.fitted)
    differences = []
    for term, old, new in zip(TERMS, old_rates, new_rates, strict=True):
        if abs(new - old) > SAME_DUTY * max(old, new) + 1:
            one, several = NAMES[term]
            differences.append(f"{new:,.0f} {one if round(new) == 1 else several} in place of {old:z,.0f}")
    said = [f"In 1,000 h, the plan has {listed(differences or ['much the same starts and loads'])}."]
    old_h, new_h = present.timeline.weekly_h, planned.timeline.weekly_h
    if abs(new_h - old_h) > SAME_DUTY * old_h:
        said.append(f"It runs {new_h:.3g} hours a week in place of {old_h:.3g}, which moves the dates.")
    if life := next_life(planned):
        old, new = way_to(present.lives[planned.lives.index(life)], present), way_to(life, planned)
        if old and new:
            said.append(f"Still to come before a loss of {life.loss_percent:g} % was {old}. It is now {new}.")
    return said


def duty_sentences(model: RecoveryModel, cell_voltage_v: float | None = None) -> list[str]:
    """The costs that the data show, and the planned changes whose cost they do not."""
    wear, said = model.wear, []
    loss_per_h = abs(np.median(model.mean_rate_per_h()))
    is_planned = model.history.plan is not None or len(wear.planned_starts_h) > 0
    changes_per_h = np.abs(_per_kh_ahead(model) / 1000 - wear.mean_rates)
    scale, unit = (1e6 * cell_voltage_v, "µV per cell") if cell_voltage_v else (100, "% of the power")
    for term, costs, change_per_h in zip(TERMS, wear.costs.T, changes_per_h, strict=True):
        one, several = NAMES[term]
        cost = Interval.of(costs)
        if cost.high < KNOWN_WITHIN * cost.low:
            best, least, most = (
                np.format_float_positional(each, 3, fractional=False, trim="-") for each in cost.times(scale)
            )
            said.append(f"By the data, each {one} costs about {best} {unit} for good ({least} to {most}).")
        elif is_planned and (cost.high - cost.low) * change_per_h > MATTERS * loss_per_h:
            said.append(f"The data cannot tell what {several} cost, so a broad guess widens the range.")
    return said
