"""How far a forecast can be trusted, what to do about it, and what it assumes."""

from pemlife.arguments import argument
from pemlife.forecast.life import RemainingLife
from pemlife.forecast.models import DEFAULT
from pemlife.forecast.models.recovery.trend import EARLY_H
from pemlife.forecast.outlook import Outlook
from pemlife.report.blocks import counted, listed
from pemlife.report.findings import when

LEAST_COVERAGE = 0.7  # of the hours, inside a band that should hold 90 %
MOST_ERROR_OVER_SIMPLE = 1.25
SAME_ERROR = 5e-4  # of the power: errors so close make no difference to a life
NEW_H, NO_LOSS = 100, 0.002  # a log that begins later, and with less loss, has missed some
WIDEST_RANGE = 4  # the far end of a life's interval over its near end
BASELINES = {"line": "a least-squares line", "drift": "the mean change so far", "last-value": "no change"}


def is_stale(result: Outlook) -> bool:
    """Whether the stack has run on since the last hour that could be used."""
    return result.loss_known_at_h < result.health.origin_h


def is_past(life: RemainingLife, result: Outlook) -> bool:
    """Whether the log is past the loss, or the forecast says that it passed while no hour could be used."""
    hours = life.median_operating_h
    return hours == 0 or (hours is not None and hours < 1 and is_stale(result))


def next_life(result: Outlook) -> RemainingLife | None:
    """The nearest loss that is still to come."""
    ahead = [life for life in result.lives if not is_past(life, result)]
    return min(ahead, key=lambda life: life.loss_percent, default=None)


def misses_early_loss(result: Outlook) -> bool:
    """Whether the log begins in mid-life, and its loss counts only from there."""
    return bool(result.measured.time_h[0] > NEW_H and result.measured.rplr[:3].max() > -NO_LOSS)


def hours_left(life: RemainingLife, result: Outlook) -> str:
    if life.median_operating_h is None:
        return f"more than {result.horizon_operating_h:,.0f} operating hours"
    return f"about {counted(max(round(life.median_operating_h), 1), 'operating hour')}"


def hours_range(life: RemainingLife, result: Outlook) -> str:
    high_h = life.high_operating_h
    high = f"more than {result.horizon_operating_h:,.0f}" if high_h is None else f"{high_h:,.0f}"
    return f"{life.low_operating_h:,.0f} to {high}"


def chances(result: Outlook) -> list[str]:
    """The chance of reaching the target before each loss. A forecast is tested only as far as 5 and 95 %."""
    said = []
    for target, life in zip(result.target.itertuples(), result.lives, strict=False):
        is_settled = life.status == "already_reached" or target.target_h <= result.history.time_h[-1]
        if is_settled or 0.05 <= target.chance <= 0.95:
            said.append(f"{100 * target.chance:.0f} %")
        else:
            said.append("under 5 %" if target.chance < 0.05 else "over 95 %")
    return said


def verdict(result: Outlook, finding_count: int) -> dict[str, list[str]]:
    """A grade for the life to the next loss, and its reasons. An end of life that was measured needs none."""
    life = next_life(result)
    if life is None and result.lives:
        return {}
    failures, cautions, tested_h = _failures(result), _cautions(result), result.tested_ahead_h
    if tested_h is None:
        return {
            "Do not plan on this forecast yet.": ["It has not been tested on this log.", *failures, *cautions]
        }
    limits = _limits(life, result) if life else []
    times = life.median_operating_h / tested_h if life and life.median_operating_h else 0
    further = [f"The life lies {times:.1f} times as far ahead as that test looked."] if times > 1.05 else []
    if failures:
        grade = "Treat this forecast with caution."
    elif limits or life is None or is_stale(result):
        grade = "Take this forecast as a rough guide."
    elif further or cautions or life.earlier_h is not None or finding_count:
        grade = "This forecast is fair."
    else:
        grade = "This forecast is well supported."
    return {grade: [*_test_sentences(result), *failures, *(limits or further), *cautions]}


def _test_sentences(result: Outlook) -> list[str]:
    if (scores := result.scores) is None:
        return []
    error = 100 * scores.rmse
    best = min(BASELINES, key=lambda name: error[name])
    return [
        f"Tested {result.tested_ahead_h:,} operating hours ahead on this log's own past, it was off by "
        f"{error[result.model]:.2f} % of power, beside {error[best]:.2f} % for {BASELINES[best]}, "
        f"and its 90 % band held {100 * scores.coverage[result.model]:.0f} % of the hours."
    ]


def _failures(result: Outlook) -> list[str]:
    """Why not even the range can be planned on."""
    said = []
    if misses_early_loss(result):
        said.append(
            f"What the stack lost in its first {result.measured.time_h[0] - 0.5:,.0f} h is unknown, so "
            "counted from new its life is probably shorter, and may be over."
        )
    if (scores := result.scores) is None:
        return said
    if scores.coverage[result.model] < LEAST_COVERAGE:
        said.append("Its band held too few, so its ranges may be too narrow.")
    best = scores.rmse.min()
    if scores.rmse[result.model] > max(MOST_ERROR_OVER_SIMPLE * best, best + SAME_ERROR):
        said.append("The simple rule did clearly better.")
    return said


def is_beyond_experience(ahead_h: float, result: Outlook) -> bool:
    """Whether this is longer than the log, and than those of any earlier stacks that the forecast follows."""
    earlier = result.history.earlier if result.fitted.follows_earlier else None
    return ahead_h > max(result.history.span_h, earlier.seen_to_h if earlier else 0)


def _limits(life: RemainingLife, result: Outlook) -> list[str]:
    """Why a life is no more than a rough guide, if it is."""
    if is_beyond_experience(life.median_operating_h or 0, result):
        return ["The life lies further ahead than the log is long."]
    if life.high_operating_h is None or life.high_operating_h > WIDEST_RANGE * (life.low_operating_h or 0):
        return ["The log leaves a wide range for the life."]
    return []


def _cautions(result: Outlook) -> list[str]:
    said = []
    if result.health.failing_cells:
        said.append("It is for the whole stack: a failing cell can end the life much sooner.")
    if result.ageing.in_dip:
        said.append("The log ends in a dip, which may heal or may last. The range allows for both.")
    if is_stale(result):
        said.append(
            f"No hour after {when(result.timeline, result.loss_known_at_h)} could be used. Life counts from "
            f"{result.health.operating_h:,.0f}, as if the stack had aged as before until then."
        )
    return said


def advice(result: Outlook, finding_count: int) -> list[str]:
    """The next step. A range that failed its test, or had none, is nothing to plan on."""
    life, said = next_life(result), []
    if finding_count:
        findings = "finding" if finding_count == 1 else f"{finding_count} findings"
        said.append(f"Follow up the {findings} first.")
    if misses_early_loss(result):
        curve = f"{argument('polarization')} and {argument('baseline', 'curve')}"
        said.append(f"Give the new stack's curve ({curve}), to count the loss from new.")
    if life is None and any(each.status != "already_reached" for each in result.lives):
        return [*said, "Have a replacement ready, and forecast again after a day of sound readings."]
    if life is None:
        return [*said, "Replace or overhaul the stack." if result.lives else "Keep logging."]
    low_h = life.low_operating_h
    if low_h is not None and low_h < result.hold_h + 1:
        return [*said, f"Be ready for a loss of {life.loss_percent:g} % at any time, and forecast daily."]
    if result.scores is None or _failures(result):
        margin = f"Do not count even on {low_h:,.0f} operating hours. " if low_h else ""
        return [*said, f"{margin}Keep logging, and forecast again in a few days."]
    if low_h is None:
        return [*said, f"Keep logging, and forecast again in {result.tested_ahead_h:,} operating hours."]
    return [*said, f"Plan on {low_h:,.0f} operating hours, the low end, and forecast again before then."]


def assumptions(result: Outlook) -> list[str]:
    """What the forecast takes for granted about stops, the duty and a young stack."""
    history, fitted = result.history, result.fitted
    duty = "the planned duty repeats" if history.plan else "the duty stays as it has lately been"
    said = [f"Life ends when a loss holds for {result.hold_h:g} operating hours, and {duty}."]
    if history.stops_h is None and (unlogged := len(fitted.past_stops_h) - len(history.starts_h)) > 0:
        said.append(
            f"A sharp recovery without a pause in the log is taken for a stop; the log has {unlogged:,}."
        )
    if not_shown_h := result.stops_not_shown_h:
        times = listed(f"{stop_h:,.6g}" for stop_h in not_shown_h)
        said.append(f"Of the stops that were given, the log shows no pause and no recovery at {times} h.")
    if result.model != DEFAULT:
        return [
            *said,
            f"The forecast is the {result.model} model's, the rates the {DEFAULT} model's.",
        ]

    stops = "No stops are"
    if len(fitted.runs_h):
        stops = f"About one stop in {fitted.runs_h.mean():,.0f} operating hours is"
    planned = sum(stop_h > history.time_h[-1] for stop_h in history.stops_h or ())
    said.append(f"{stops} to come" + (f" after the {counted(planned, 'planned stop')}." if planned else "."))
    if result.ageing.rate_percent_per_kh.median <= 0:
        said.append("The stack loses nothing at present. That ageing sets in again is assumed, not seen.")
    is_faster = any(finding.kind == "faster_ageing" for finding in result.findings)
    if history.origin_h < EARLY_H and not (fitted.follows_earlier or is_faster):
        said.append(f"Ageing may slow in the first {EARLY_H:,} h, unless the log rules that out.")
    return said
