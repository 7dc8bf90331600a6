"""What only the fitted model can find: a lasting fall, and earlier stacks or a plan that do not fit."""

import numpy as np

from pemlife.core import Finding
from pemlife.forecast.ageing import DIP_SPREADS
from pemlife.forecast.models.recovery import RecoveryModel
from pemlife.forecast.models.recovery.trend import SAG, STEP
from pemlife.forecast.timeline import Timeline

SAG_H = 400  # a fall that took longer to level off is ageing that slowed
FASTER, SURE = 2.0, 0.8  # a rate this many times the usual one is a finding, if so many paths are faster


def fall_findings(model: RecoveryModel, timeline: Timeline) -> list[Finding]:
    """A finding if the stack now clearly ages faster than it used to, or has dropped for good."""
    trends, ends_h = model.trends, model.history.time_h[-1] - np.array([0.25, 0])
    usual, rates = trends.usual_rate_per_h, -np.diff(trends.at(ends_h)) / np.diff(ends_h)
    rate = np.median(rates)
    is_sudden = (trends.fall_kind == STEP) | (trends.fall_kind == SAG) & (trends.onset_h > ends_h[1] - SAG_H)
    dropped = is_sudden & ~trends.heals & (trends.fall < -DIP_SPREADS * trends.noise)
    if rate > FASTER * usual and np.mean(rates > usual) > SURE:
        slower = np.flatnonzero(trends.past_rates_per_h <= (1 + FASTER) / 2 * usual)
        kind, age_h = "faster_ageing", trends.stretches.time_h[slower[-1] + 1]
        text = (
            f"the loss has sped up, from {1e5 * usual:.2f} to {1e5 * rate:.2f} % in 1,000 operating "
            "hours. It does not look like a dip that heals, so the forecast goes on from the new rate."
        )
    elif dropped.mean() > 0.5:
        kind, age_h = "lasting_drop", np.median(trends.onset_h[dropped])
        text = (
            f"the power has been {-100 * np.median(trends.fall[dropped]):.1f} % below its trend. That has "
            "lasted too long for a dip, so it counts as lost."
        )
    else:
        return []
    time_h = float(timeline.log_h(age_h))
    advice = "Check the cells' voltages, the gas supply and for leaks."
    return [Finding(kind, time_h, f"Since about {time_h:,.0f} h, {text} {advice}")]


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
