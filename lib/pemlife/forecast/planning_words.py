"""What the default model made of a duty and of earlier stacks, in plain sentences."""

import numpy as np

from pemlife.core import Finding
from pemlife.forecast.models.recovery import RecoveryModel
from pemlife.forecast.models.recovery.wear import TERMS

NAMES = {
    "starts": ("start", "starts"),
    "load_changes": ("full swing of the load", "full swings of the load"),
    "idle_h": ("hour of idling", "hours of idling"),
    "high_load_h": ("hour at high load", "hours at high load"),
}
KNOWN_WITHIN = 4  # a cost is known once the ends of its interval are within this factor
MATTERS = 0.25  # of the rate: a doubt worth saying


def duty_sentences(model: RecoveryModel, cell_voltage_v: float | None = None) -> list[str]:
    """The costs that the data show, and the planned changes whose cost they do not."""
    wear, span_h, said = model.wear, model.history.span_h, []
    planned_rates = wear.exposure_ahead(wear.time_h[-1:] + span_h)[0] / span_h
    is_planned = model.history.plan is not None or len(wear.planned_starts_h) > 0
    loss_per_h = abs(np.median(model.mean_rate_per_h()))
    scale, unit = (
        (1e6 * cell_voltage_v, "µV per cell") if cell_voltage_v else (1e6, "millionths of the power")
    )
    for term, costs, so_far, planned in zip(TERMS, wear.costs.T, wear.mean_rates, planned_rates, strict=True):
        (one, several), (low, median, high) = NAMES[term], np.quantile(costs, [0.05, 0.5, 0.95])
        if high < KNOWN_WITHIN * low:
            low, median, high = (
                np.format_float_positional(scale * each, 3, fractional=False, trim="-")
                for each in (low, median, high)
            )
            said.append(
                f"As far as changes of duty show, each {one} costs about {median} {unit} for good "
                f"({low} to {high})."
            )
        elif is_planned and (high - low) * abs(planned - so_far) > MATTERS * loss_per_h:
            said.append(
                f"The plan has {1000 * planned:,.0f} {several} in 1,000 h, where the stack had "
                f"{1000 * so_far:z,.0f}. The data cannot tell what each one costs, so a broad guess "
                "widens the interval."
            )
    return said


def like_sentences(model: RecoveryModel) -> list[str]:
    """What earlier stacks added, if they count."""
    earlier = model.history.earlier
    if earlier is None or not model.follows_earlier:
        return []
    count = len(earlier.stacks)
    stacks = "one earlier stack" if count == 1 else f"{count} earlier stacks"
    return [
        f"The forecast follows the trend of {stacks}, seen to about {earlier.seen_to_h:,.0f} operating "
        "hours, scaled to what this one has shown so far."
    ]


def planning_findings(model: RecoveryModel, time_h: float) -> list[Finding]:
    """Findings, dated `time_h`, if the stack is unlike the earlier ones or the plan exceeds its loads."""
    history, found = model.history, []
    if history.earlier is not None and not model.follows_earlier:
        text = (
            "This stack ages plainly unlike the earlier ones, so the forecast rests on its own data. "
            "Check that they are of the same kind, and ran at the same conditions."
        )
        found.append(Finding("unlike_earlier", time_h, text))
    if history.plan is not None and history.plan.overload > 1 and history.plan.loads_a:
        text = (
            f"The plan runs at up to {max(history.plan.loads_a):.3g} A, beyond the loads in this log. The "
            "data cannot tell what that costs, so the shorter life under it is a broad guess."
        )
        found.append(Finding("load_not_seen", time_h, text))
    return found
