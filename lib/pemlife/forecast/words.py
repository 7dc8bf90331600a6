"""An outlook in plain sentences, for the terminal and the report alike."""

import numpy as np
import pandas as pd

from pemlife.arguments import argument
from pemlife.forecast.life import RemainingLife
from pemlife.forecast.models import DEFAULT
from pemlife.forecast.models.recovery.trend import EARLY_H
from pemlife.forecast.outlook import Outlook, trial_origins_h
from pemlife.forecast.planning_words import duty_sentences, like_sentences
from pemlife.report.blocks import counted, listed

SAME_RATE = 1.15  # two rates within this factor need no remark
NEW_H = 100  # a log that begins later has missed some of the stack's life
SHOWN_PERCENT = 0.005  # a smaller loss prints as 0.00


def ageing_sentences(result: Outlook) -> list[str]:
    """The stack's age, its loss so far, how much of that would come back, and the rate of the rest."""
    state, health = result.ageing, result.health
    time_h, age_h = health.origin_h, health.operating_h
    if result.loss_known_at_h < time_h:
        time_h, age_h = result.loss_known_at_h, result.history.time_h[-1]
    date = result.timeline.date(time_h)
    now = f"{time_h:,.0f} h ({date})" if date else f"{time_h:,.0f} h"
    age = f"{age_h:,.0f} operating hours"
    if len(health.starts_h):
        age += f" and {counted(len(health.starts_h), 'start')}"
    verb = "lost" if state.loss_percent >= 0 else "gained"
    change = f"{verb} {abs(state.loss_percent):.2f} % of its power at {health.rated_current_a:.4g} A"
    if (first_h := result.history.time_h[0]) > NEW_H:
        change += f". The log begins at an age of {first_h:,.0f} h"
    return [
        f"By {now}, after {age}, the stack has {change}.",
        *_reversible_sentences(result),
        *_rate_sentences(result),
    ]


def _reversible_sentences(result: Outlook) -> list[str]:
    state = result.ageing
    if state.reversible_mv is None:
        return []
    irreversible = round(state.irreversible_percent, 2)
    reversible = round(state.loss_percent, 2) - irreversible  # of the rounded ones, so that they add up
    if reversible < SHOWN_PERCENT:
        return ["A stop would give nothing back."]
    size = f"{state.reversible_mv:,.0f} mV"
    if state.reversible_mv_per_cell is not None and result.health.cells != 1:
        size += f", or {state.reversible_mv_per_cell:.1f} mV per cell"
    if state.recoverable_share is None:
        return [f"A stop would add another {reversible:.2f} % ({size})."]
    return [
        f"Of that loss, {irreversible:.2f} % is irreversible, and a stop would give back the other "
        f"{reversible:.2f} % ({size})."
    ]


def _rate_sentences(result: Outlook) -> list[str]:
    state = result.ageing
    median, low, high = state.rate_percent_per_kh
    now = f"{median:z.2f} % in 1,000 operating hours (90 % interval {low:z.2f} to {high:z.2f})"
    whole = f"{state.mean_rate_percent_per_kh:.2f} % in 1,000 h"
    if state.rate_uv_per_h_per_cell and state.mean_rate_uv_per_h_per_cell:
        now += f", or {state.rate_uv_per_h_per_cell:.1f} µV/h per cell"
        whole += f", or {state.mean_rate_uv_per_h_per_cell:.1f} µV/h per cell"
    else:
        whole += f". For µV/h per cell, give the number of cells ({argument('cells')})"
    opening = (
        "Irreversible loss now grows by"
        if median > 0
        else "No irreversible loss shows at present; its rate is"
    )
    return [f"{opening} {now}.", f"Over the whole test the rate was {whole}."]


def life_sentence(life: RemainingLife, result: Outlook) -> str:
    """The remaining life to one loss, how the loss so far and the rate lead to it, and a plan's effect."""
    present = result.at_present_duty
    if present is None or life.status == "already_reached":
        return _life(f"A loss of {life.loss_percent:g} %", life, result)
    planned = _life(f"Under the planned duty, a loss of {life.loss_percent:g} %", life, result)
    same = next(other for other in present.lives if other.loss_percent == life.loss_percent)
    if same.median_operating_h is None:
        horizon = f"{present.horizon_operating_h:,.0f} operating hours"
        return f"{planned} Under the present duty it lies beyond {horizon}."
    return f"{planned} Under the present duty it is {_away(same, present)}."


def _away(life: RemainingLife, result: Outlook) -> str:
    high_h = life.high_operating_h
    high = f"beyond {result.horizon_operating_h:,.0f}" if high_h is None else f"{high_h:,.0f}"
    return (
        f"about {life.median_operating_h:,.0f} operating hours away "
        f"(90 % interval {life.low_operating_h:,.0f} to {high})"
    )


def _life(name: str, life: RemainingLife, result: Outlook) -> str:
    horizon = f"{result.horizon_operating_h:,.0f}"
    if life.status == "already_reached":
        return f"{name} is already reached."
    if life.status == "not_reached":
        text = f"{name} is not reached within the horizon of {horizon} operating hours."
        if life.low_operating_h is not None:
            text = (
                f"{name} is probably not reached within the horizon of {horizon} operating hours: "
                f"the chance is {100 * life.probability:.0f} %, and it is unlikely "
                f"before {life.low_operating_h:,.0f}."
            )
    elif life.median_operating_h == 0:
        text = f"{name} has just been passed, and will probably hold: no life is left to count on."
    else:
        text = f"{name} is {_away(life, result)}.{_when(life, result)}{_sum(life, result)}"
    if life.further_than_history and not like_sentences(result.fitted):
        text += " That is further ahead than the history is long, so take it as a rough guide."
    if life.earlier_h is not None:
        text += f" The stack was past this loss once before, from {life.earlier_h:,.0f} h, and recovered."
    return text


def _when(life: RemainingLife, result: Outlook) -> str:
    if life.median_h == life.median_operating_h:
        return f" Without a pause, that is around {life.date}." if life.date else ""
    plan = result.history.plan
    pattern = "planned" if plan and plan.running_share is not None else "recent"
    text = (
        f" At the {pattern} {result.timeline.weekly_h:.3g} operating hours a week, that is "
        f"{life.median_h:,.0f} h on the log's clock"
    )
    return f"{text}, around {life.date}." if life.date else f"{text}."


def _sum(life: RemainingLife, result: Outlook) -> str:
    """The loss at the end of life as a sum: what is lost for good, what will be, and what is reversible."""
    so_far, hours = round(result.ageing.irreversible_percent, 2), life.median_operating_h
    if result.model != DEFAULT or not hours or so_far >= life.loss_percent or result.ageing.in_dip:
        return ""
    ends_h = np.array([result.history.time_h[-1], result.history.origin_h + hours])
    hours = float(np.ptp(ends_h))
    now, then = result.fitted.trend_at(ends_h)
    to_come = round(float(np.clip(100 * (now - then), 0, life.loss_percent - so_far)), 2)
    parts = [
        f"the {so_far:z.2f} % lost for good so far",
        f"{to_come:.2f} % more at a mean rate of {1000 * to_come / hours:.2f} % in 1,000 h",
    ]
    if (rest := life.loss_percent - so_far - to_come) > SHOWN_PERCENT:
        parts.append(f"{rest:.2f} % of reversible loss")
    text = f" It is made up of {listed(parts)}."
    present_rate = result.ageing.rate_percent_per_kh.median
    if present_rate > 0 and not 1 / SAME_RATE < 1000 * to_come / hours / present_rate < SAME_RATE:
        text += f" At the present rate that would take {1000 * to_come / present_rate:,.0f} operating hours."
    return text


def finding_sentences(result: Outlook) -> list[str]:
    """The cells that fall faster than the rest, and each fault, step or correction."""
    said = [finding.text for finding in result.findings]
    cells = [str(cell) for cell in result.health.failing_cells]
    if len(cells) == 1:
        said.insert(0, f"Cell {cells[0]} is falling faster than the rest.")
    elif cells:
        said.insert(0, f"Cells {listed(cells)} are falling faster than the rest, the worst first.")
    return said


def trust_sentences(result: Outlook) -> list[str]:
    """How the model did on this history, and what the forecast assumes."""
    said = [*_test_sentences(result), *_stop_sentences(result)]
    if from_earlier := like_sentences(result.fitted):
        said += from_earlier
    elif result.model == DEFAULT and result.history.origin_h < EARLY_H:
        said.append(
            f"Real stacks often age ever more slowly in their first {EARLY_H:,} operating hours. "
            "The forecast allows for that, as far as this log does not rule it out."
        )
    if result.ageing.in_dip:
        said.append("The log ends in a dip, which may heal or may last. The interval allows for both.")
    if result.loss_known_at_h < result.health.origin_h:
        said.append(
            f"No hour after {result.loss_known_at_h:,.0f} h could be used. Life counts from "
            f"{result.health.origin_h:,.0f} h, and the stack is taken to have aged until then."
        )
    return [
        *said,
        f"Life ends when a loss holds for {result.hold_h:g} operating hours.",
        *_duty_sentences(result),
    ]


def _duty_sentences(result: Outlook) -> list[str]:
    health = result.health
    assumed = "the planned duty repeats" if result.history.plan else "the duty stays as it has lately been"
    said = [f"The forecast assumes that {assumed}."]
    if result.model == DEFAULT:
        said += duty_sentences(
            result.fitted, health.reference_voltage_v / health.cells if health.cells else None
        )
    return said


def _test_sentences(result: Outlook) -> list[str]:
    if result.trials is None or result.scores is None:
        too_short = not len(trial_origins_h(result.history, result.model)[0])
        return [f"The model has not been tested on this history{': that needs more hours' * too_short}."]
    error = 100 * result.scores.rmse
    said = [
        f"As a test, the {result.model} model forecast {result.tested_ahead_h:,} operating hours ahead from "
        f"{result.trials.origin_h.nunique()} earlier points in this log. It was typically off by "
        f"{error[result.model]:.2f} % of power, beside {error['line']:.2f} % for a least-squares line and "
        f"{error['last-value']:.2f} % for no change. Its 90 % band held "
        f"{100 * result.scores.coverage[result.model]:.0f} % of the hours."
    ]
    if round(error[result.model], 2) > round(error.min(), 2):
        said.append("A naive forecast did better here, so rely on the band more than on the curve.")
    tested_h = result.tested_ahead_h or 1
    times = {life.loss_percent: (life.median_operating_h or 0) / tested_h for life in result.lives}
    if further := [f"{ratio:.1f} times for {loss:g} %" for loss, ratio in times.items() if ratio > 1.05]:
        said.append(f"The answer lies further ahead than that test looked: {listed(further)}.")
    return said


def _stop_sentences(result: Outlook) -> list[str]:
    history, past_h = result.history, result.fitted.past_stops_h
    planned = sum(stop_h > history.time_h[-1] for stop_h in history.stops_h or ())
    said = []
    if history.stops_h is None and not history.starts_h:
        shown = (
            f"{len(past_h)} sharp {'rise' if len(past_h) == 1 else 'rises'}"
            if len(past_h)
            else "no sharp rise"
        )
        said.append(f"No stops were given. The log shows {shown} of the kind that follows one.")
    if not_shown_h := result.stops_not_shown_h:
        times = listed(f"{stop_h:,.6g}" for stop_h in not_shown_h)
        said.append(f"Of the stops that were given, the log shows no pause and no recovery at {times} h.")
    runs_h = result.fitted.runs_h
    rhythm = f"about one in {runs_h.mean():,.0f} operating hours" if len(runs_h) else ""
    if result.model != DEFAULT:
        said.append(f"The {result.model} model takes no account of future stops.")
    elif planned:
        later = f"then on {rhythm}" if rhythm else "on none after that"
        said.append(f"The forecast counts on {counted(planned, 'planned stop')}, and {later}.")
    elif rhythm:
        said.append(f"The forecast assumes that stops keep coming, {rhythm}.")
    else:
        said.append("The forecast assumes no further stops.")
    return said


def period_table(result: Outlook) -> pd.DataFrame:
    """`result.periods` with headings in words."""
    periods = result.periods
    began = (
        {"from": periods.date}
        if result.timeline.started_at
        else {"from (h)": periods.from_h.round().astype(int)}
    )
    table = pd.DataFrame(
        {
            "period": periods.period,
            **began,
            "operating hours": periods.operating_h.round().astype(int),
            "starts": periods.starts,
            "loss at first (%)": periods.first_loss_percent,
            "at last (%)": periods.last_loss_percent,
            "mean (%)": periods.mean_loss_percent,
        }
    )
    return table if result.history.starts_h else table.drop(columns="starts")


def sentences(result: Outlook) -> list[str]:
    """The whole answer."""
    lives = [life_sentence(life, result) for life in result.lives]
    return [*ageing_sentences(result), *lives, *finding_sentences(result), *trust_sentences(result)]
