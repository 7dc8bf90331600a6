"""The answer on one stack in words, for the terminal, the notebook and the page."""

from dataclasses import dataclass

import numpy as np

from pemlife.arguments import argument
from pemlife.forecast.life import RemainingLife
from pemlife.forecast.outlook import Outlook
from pemlife.report import planning, trust
from pemlife.report.blocks import counted
from pemlife.report.findings import finding_sentences, routine_sentences, when

FIRST_FINDINGS = 2  # more would push the figure off a phone's second screen
FURTHER = "Further findings"
NOTABLE_PERCENT, NOTABLE_SHARE = 0.05, 0.03  # a smaller part of the loss is the fit's error, and is not named
FEW_PAUSES_H = 160  # operating hours a week
CLEARLY = 1.5  # times the mean rate, or that much below it


@dataclass(frozen=True)
class Answer:
    """The `opening` is all that a reader in a hurry needs: a few leads, each with the sentences that follow.

    The `details` lie behind it, under headings. `routine` names the corrections that need no action.
    """

    opening: dict[str, list[str]]
    details: dict[str, list[str]]
    routine: list[str]

    def sentences(self) -> list[str]:
        first = [" ".join([lead, *said]) for lead, said in self.opening.items()]
        return [*first, *(sentence for said in self.details.values() for sentence in said), *self.routine]


def sentences(result: Outlook) -> list[str]:
    """The whole answer in words, as `pemlife forecast` prints it.

    Parameters
    ----------
    result : Outlook
        From `outlook`.

    Returns
    -------
    list of str
        A paragraph each on the loss, the life, the worst findings, trust and what to do; then the details.
    """
    return answer_to(result).sentences()


def answer_to(result: Outlook) -> Answer:
    found = finding_sentences(result)
    details = {
        FURTHER: found[FIRST_FINDINGS:],
        "Remaining life": [life_sentence(life, result) for life in result.lives],
        **planning.changes(result),
        "Rates, with their 90 % ranges": _rate_sentences(result),
        "What the forecast assumes": trust.assumptions(result),
    }
    details = {title: said for title, said in details.items() if said}
    return Answer(_opening(result, found), details, routine_sentences(result))


def _opening(result: Outlook, found: list[str]) -> dict[str, list[str]]:
    loss = result.ageing.loss_percent
    verb = "lost" if round(loss, 2) >= 0 else "gained"
    since = " since its log began" if trust.misses_early_loss(result) else ""
    said = {f"The stack has {verb} {abs(loss):.2f} % of its power{since}.": _loss_sentences(result)}
    past = [life for life in result.lives if trust.is_past(life, result)]
    for life in (max(past, key=lambda life: life.loss_percent, default=None), trust.next_life(result)):
        if life is not None:
            lead, *rest = _life_sentences(life, result)
            said[lead] = rest
    said |= _target(result)
    for number, finding in enumerate(found[:FIRST_FINDINGS], 1):
        said[f"Finding {number} of {len(found)}:" if len(found) > 1 else "Finding:"] = [finding]
    return said | trust.verdict(result, len(found)) | {"What to do:": trust.advice(result, len(found))}


def load_of(result: Outlook) -> str:
    """Where the loss is measured."""
    return (
        f"at {result.health.rated_current_a:.4g} A" if result.health.loss_at == "rated" else "over its duty"
    )


def _loss_sentences(result: Outlook) -> list[str]:
    """The loss as a sum. Its rounded parts add up, and so do the rate and the hours."""
    state, history, clock = result.ageing, result.history, result.timeline
    begins_late = history.time_h[0] > trust.NEW_H
    age = f"{float(clock.operating_h(result.loss_known_at_h)):,.0f} operating hours"
    if state.past_stops_h:
        age += f" and {counted(len(state.past_stops_h), 'stop')}{' in the log' if begins_late else ''}"
    if date := clock.date(result.loss_known_at_h):
        age += f", on {date}"
    said = [f"That is {load_of(result)}, after {age}."]

    irreversible = round(state.irreversible_percent, 2)
    reversible = round(state.loss_percent, 2) - irreversible
    if state.reversible_mv is None:
        rest = "No stop has shown how much would come back, so all of it counts as irreversible"
    else:
        said.append(f"A stop would {'give back' if state.loss_percent > 0 else 'add'} {reversible:z.2f} %.")
        rest = f"That leaves {irreversible:z.2f} % as irreversible{' (a gain)' if irreversible < 0 else ''}"
    rate = f"{state.mean_rate_percent_per_kh.median:z.2f} % in 1,000 h"
    if per_cell := state.mean_rate_uv_per_h_per_cell:
        rate += f" ({per_cell.median:z.1f} µV/h per cell)"
    if begins_late or history.span_h < history.time_h[-1] - 1:
        rate += f" over the last {history.span_h:,.0f} h"

    parts, early = [rate], state.early_percent
    notable = max(NOTABLE_PERCENT, NOTABLE_SHARE * abs(irreversible))
    late = irreversible - early - state.mean_rate_percent_per_kh.median * history.span_h / 1000
    if early >= notable:
        parts.append(f"plus {early:.2f} % lost {'before that' if begins_late else 'in its first hours'}")
    elif early <= -notable:
        parts.append(
            f"less {-early:.2f} % gained in the log's first hours"
            if begins_late
            else f"less an early gain of {-early:.2f} %"
        )
    if late >= notable:
        parts.append(f"plus {late:.2f} % {'in a dip that may heal' if state.in_dip else 'in its last hours'}")
    elif late <= -notable:
        parts.append(f"less {-late:.2f} % by which its last hours lie above the trend")
    said.append(f"{rest}: {', '.join(parts)}.")
    return said + _pace_sentences(result)


def _pace_sentences(result: Outlook) -> list[str]:
    """Whether the mean rate would mislead a reader who carried it on."""
    now, mean = result.ageing.rate_percent_per_kh, result.ageing.mean_rate_percent_per_kh
    if now.low > max(mean.high, 0) and now.median > CLEARLY * mean.median:
        return [f"It now ages faster: {now.median:.2f} % in 1,000 h."]
    if trust.next_life(result) and mean.low > 0 and max(now.high, CLEARLY * now.median) < mean.median:
        return ["Its present rate is lower than that mean."]
    return []


def _target(result: Outlook) -> dict[str, list[str]]:
    if result.target.empty:
        return {}
    target_h = result.target.target_h.iloc[0]
    chances = zip(trust.chances(result), result.target.loss_percent, strict=True)
    said = [", and ".join(f"{one} if life ends at a loss of {loss:g} %" for one, loss in chances) + "."]
    if trust.misses_early_loss(result):
        said.append("Those losses count from the log's start, not from new.")
    if trust.is_beyond_experience(target_h - result.history.origin_h, result) and trust.next_life(result):
        said.append("That age lies further ahead than the log is long, so the chance is uncertain.")
    return {f"The chance of lasting to an age of {target_h:,.0f} operating hours:": said}


def life_sentence(life: RemainingLife, result: Outlook) -> str:
    """The remaining life to one loss, and how the loss so far and the rate to come lead to it."""
    said = _life_sentences(life, result)
    if way := planning.way_to(life, result):
        said.append(f"To the {result.ageing.irreversible_percent:z.2f} % that is irreversible, add {way}.")
    return " ".join(said)


def _life_sentences(life: RemainingLife, result: Outlook) -> list[str]:
    loss, clock = f"a loss of {life.loss_percent:g} %", result.timeline
    if trust.misses_early_loss(result):
        loss += " from the log's start"
    if not trust.is_past(life, result):
        it = "Under the planned duty it" if result.at_present_duty else "It"
        if result.ageing.irreversible_percent >= life.loss_percent:
            it = f"It is past {life.loss_percent:g} % now. Only if that fall heals, {it.lower()}"
        has = "has" if life.median_operating_h else "probably has"
        lead = f"{it} {has} {trust.hours_left(life, result)} left, to {loss}."
        return [lead, *_range_sentences(life, result), *planning.other_lives(life, result)]
    if life.median_operating_h:
        return [f"It has probably passed {loss}.", "That would have been while no hour could be used."]
    if life.status != "already_reached":
        return [f"It has just passed {loss}.", f"That ends its life if it holds for {result.hold_h:g} h."]

    is_over = all(each.status == "already_reached" for each in result.lives)
    said = [f"Its life is over: it is past {loss}." if is_over else f"It is already past {loss}."]
    short_of_it_h = clock.log_h(result.measured.time_h[result.measured.rplr > -life.loss_percent / 100] + 0.5)
    since = when(clock, short_of_it_h[-1]) if len(short_of_it_h) else "the log began"
    said.append(f"It has stayed there since {since}.")
    if result.ageing.irreversible_percent < life.loss_percent:
        said.append("A stop would bring it back for a while.")
    return said


def _range_sentences(life: RemainingLife, result: Outlook) -> list[str]:
    """The interval, the dates, and why a stack that is past the loss now has life left."""
    clock, said = result.timeline, []
    if life.median_operating_h is not None:
        said.append(f"The 90 % range is {trust.hours_range(life, result)}.")
    elif life.low_operating_h is not None:
        chance = f"The chance of less is {100 * life.probability:.0f} %"
        said.append(f"{chance}, and the 90 % range begins at {life.low_operating_h:,.0f}.")

    if life.median_h is not None:
        pauses = clock.weekly_h < FEW_PAUSES_H
        use = f"At {clock.weekly_h:.3g} operating hours a week" if pauses else "Running day and night"
        if life.date:
            ends = [np.inf if hours is None else hours for hours in (life.low_h, life.high_h)]
            first, last = (clock.date(clock.origin_h + hours) or "later" for hours in ends)
            said.append(f"{use}, that is around {life.date} ({first} to {last}).")
        elif pauses:
            said.append(f"{use}, that is {life.median_h / 24:,.0f} days.")
    if result.ageing.irreversible_percent < life.loss_percent <= result.ageing.loss_percent:
        said.append(
            f"It is past {life.loss_percent:g} % now, but a stop should lift it back: "
            f"life ends only once the loss holds for {result.hold_h:g} h."
        )
    if life.earlier_h is not None:
        said.append(
            f"It has been past that loss before, first at {when(clock, life.earlier_h)}, and recovered."
        )
    return said


def _rate_sentences(result: Outlook) -> list[str]:
    state, said = result.ageing, []
    rates = {
        "Over the whole test": (state.mean_rate_percent_per_kh, state.mean_rate_uv_per_h_per_cell),
        "At present": (state.rate_percent_per_kh, state.rate_uv_per_h_per_cell),
    }
    for name, (percent, per_cell) in rates.items():
        also = f", or {per_cell:.1f} µV/h per cell" if per_cell else ""
        said.append(f"{name}: {percent:.2f} % of irreversible loss in 1,000 operating hours{also}.")
    if state.reversible_mv:
        also = f", or {state.reversible_mv_per_cell:.1f} mV per cell" if result.health.cells else ""
        said.append(f"A stop now would give back {state.reversible_mv:,.0f} mV{also}.")
    if not result.health.cells:
        said.append(f"For figures per cell, give their number with {argument('cells')}.")
    return said
