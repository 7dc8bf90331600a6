"""The sections of the report on one stack. No term of statistics comes before its explanation."""

from typing import Any

import pandas as pd

from pemlife.forecast.life import life_table
from pemlife.forecast.outlook import Outlook
from pemlife.forecast.words import (
    ageing_sentences,
    finding_sentences,
    life_sentence,
    listed,
    period_table,
    trust_sentences,
)
from pemlife.health.conditions import shifts, weakest_cell
from pemlife.health.rplr import Indicator
from pemlife.plots.forecast import plot_backtest, plot_life
from pemlife.plots.logs import plot_cells, plot_channels
from pemlife.plots.outlook import plot_outlook
from pemlife.report.blocks import Block, Picture, Section, bullets, heading, paragraph, table
from pemlife.report.verdict import verdict

MOST_CELLS = 5
MOST_CHANNELS = 12
MOST_PANELS = 4
MOST_PERIODS = 26  # half a year of weeks, which still fits on one sheet
BASELINES_IN_WORDS = {
    "line": "a least-squares line (line)",
    "drift": "the mean change so far (drift)",
    "last-value": "no change (last-value)",
}
LOAD_CHANNELS = {"current_a": "current (A)", "current_spread_a": "spread of the current within an hour (A)"}


def answer(result: Outlook) -> Block:
    """The verdict on trust, the loss so far, the rates, the remaining life and the findings."""
    findings = finding_sentences(result)
    return (
        verdict(result)
        + heading("Ageing", 3)
        + bullets(ageing_sentences(result))
        + heading("Remaining life", 3)
        + bullets(life_sentence(life, result) for life in result.lives)
        + heading("Findings", 3)
        + (bullets(findings) if findings else paragraph("None: no fault, step or failing cell was found."))
        + heading("How it was tested, and what it assumes", 3)
        + bullets(trust_sentences(result))
    )


def forecast(result: Outlook, name: str) -> Section:
    """The history and the forecast, and the remaining life to each loss."""
    explained = paragraph(
        f"The figure shows the change in power at {result.health.rated_current_a:.4g} A since the stack's "
        "reference, also called RPLR: −5 % is a loss of 5 %. Its clock pauses while the stack is off.",
        "The shaded band should hold nine in ten of the hours to come.",
        "The dashed line is the least-squares line through the history.",
        "A horizontal bar is the 90 % interval for the end of life; an arrow means that it runs on.",
    )
    course = Picture(
        plot_outlook(result, f"Power of {name}"),
        f"The change in power, {-result.ageing.loss_percent:+z.1f} % by now, and its forecast with a band.",
    )
    if not result.lives:
        return Section([heading("The forecast"), explained, course])
    horizon = f"{result.horizon_operating_h:,.0f} operating hours"
    chances = [100 * life.probability for life in result.lives]
    lives = life_table(result.lives).assign(**{"chance within the horizon (%)": chances})
    reached = listed(f"{life.probability:.0%} for a loss of {life.loss_percent:g} %" for life in result.lives)
    return Section(
        [
            heading("The forecast"),
            explained,
            course,
            table(lives, f"Remaining life from now, looking up to {horizon} ahead (the horizon)", digits=0),
            Picture(
                plot_life(result, f"When {name} reaches each loss"),
                f"The chance of having reached each loss, rising to {reached} after {horizon}.",
            ),
        ]
    )


def review(result: Outlook) -> Block:
    """The figures of a weekly review, and the history run by run or week by week."""
    health = result.health
    use = {
        "operating hours": f"{health.operating_h:,.0f}",
        "starts after a stop": f"{len(health.starts_h):,}",
        "rated current (A)": f"{health.rated_current_a:.4g}",
    }
    figures = {**use, **result.ageing.table().squeeze(axis="columns")}
    periods, caption = period_table(result), "The loss of power in each period"
    if len(periods) > MOST_PERIODS:
        caption = f"The loss of power in the last {MOST_PERIODS} of {len(periods):,} periods"
    return (
        heading("The stack so far")
        + table(
            pd.DataFrame(figures.items(), columns=["figure", "value"]),
            "Age, loss and rates. Rates are per operating hour, with their 90 % intervals",
        )
        + table(periods.tail(MOST_PERIODS), caption)
    )


def test(result: Outlook, name: str) -> Section:
    """The model beside the naive forecasts, on the stack's own history."""
    title = heading("The test on this stack's own past")
    if result.trials is None or result.scores is None:
        return Section([title, paragraph("This history is too short for a test.")])
    explained = paragraph(
        "What would the model have said earlier? Each trial starts at an earlier hour, its origin, sees only "
        f"the hours before it, and looks {result.tested_ahead_h:,} operating hours ahead.",
        "The typical error is the root of the mean squared error, RMSE.",
        "A model earns trust if its error is below those of the two simple rules, and its band holds about "
        "90 % of the hours.",
    )
    percent = 100 * result.scores.rename(index=BASELINES_IN_WORDS).rename_axis("forecast")
    scores = pd.DataFrame(
        {
            "typical error (% of power)": percent.rmse,
            "hours inside the band (%)": percent.coverage.round().astype(int),
            "width of the band (% of power)": percent.width,
        }
    )
    trials = Picture(
        plot_backtest(result.history, result.trials, f"Earlier forecasts for {name}"),
        "Forecasts from earlier hours over what was then measured, and how each model's error grows ahead.",
    )
    return Section([title, explained, table(scores, "Each forecast's mean over the trials"), trials])


def cells(health: Indicator, name: str) -> Section:
    """The cells that fall faster than the rest, worst first, and then the lowest."""
    title, ranked = heading("The cells"), weakest_cell(health.channels)
    if ranked is None:
        return Section([title, paragraph("The log has no voltages of single cells to compare.")])
    by_cell, failing = ranked.set_index("cell"), list(health.failing_cells)
    if failing:
        found = f"Falling faster than the rest, worst first: {listed(f'cell {cell}' for cell in failing)}."
    else:
        found = f"None of the {len(ranked)} cells is falling faster than the rest."
    lowest = (
        f"Cell {by_cell.index[0]} is the lowest, {by_cell.below_median_mv.iloc[0]:.1f} mV below the median "
        "cell as a mean over the last day."
    )
    if by_cell.index[0] not in failing:
        lowest += " A low but steady cell is common, above all at a stack's end."
    explained = paragraph(
        found, lowest, "The forecast is for the whole stack, whose voltage hardly shows one failing cell."
    )
    order = list(dict.fromkeys([*failing, *by_cell.index]))[:MOST_CELLS]
    worst = by_cell.reindex(order)
    shown = pd.DataFrame(
        {
            "first day (mV)": 1000 * worst.first_day_v,
            "last day (mV)": 1000 * worst.last_day_v,
            "change (mV)": worst.change_mv,
            "below the median (mV)": worst.below_median_mv,
        }
    )
    caption = "Daily means of the failing and the lowest cells. A change of load moves them all"
    voltages = Picture(
        plot_cells(health.channels, f"The cells of {name}", marked=failing),
        f"Each cell's hourly voltage against the median cell's. {found}",
    )
    return Section([title, explained, table(shown, caption, digits=1), voltages])


def conditions(health: Indicator, name: str) -> Section:
    """Shifts in the load or in a sensor, under the log's own names."""
    title = heading("Load and conditions")
    if health.channels.empty:
        return Section([title, paragraph("The sensors were not read.")])
    found = shifts(health.channels)
    names = health.channel_names | LOAD_CHANNELS
    found["name"] = [names.get(channel, channel) for channel in found.channel]
    notable = found[found.notable]
    explained = paragraph(
        "A stack that runs cooler, at a lower pressure or at another load gives another voltage without "
        "having aged. Where the log shows such an effect, it has been taken out and is among the findings.",
        "The figures here are means over a day of running, so a brief peak looks smaller than it was.",
    )
    said = [_lasting_shift(shift) for shift in notable[notable.lasting].head(MOST_CHANNELS).itertuples()]
    if came_back := [f"“{channel}”" for channel in notable[~notable.lasting].name]:
        said.append(f"Shifted for a while, and came back: {listed(came_back)}.")
    if notable.empty:
        said.append("Nothing that the log records has shifted enough to pass for ageing.")
    for unit, quantity in (("°C", "temperature"), ("kPa", "pressure")):
        if unit not in set(found.unit):
            said.append(f"No {quantity} was read from the log, so a shift in it would go unseen.")

    caption = "Daily means of each channel"
    if len(found) > MOST_CHANNELS:
        caption = f"Daily means of {MOST_CHANNELS} of the {len(found)} channels, any that shifted first"
    headings = {
        "name": "channel",
        "unit": "unit",
        "first_day": "first day",
        "last_day": "last day",
        "largest_shift": "largest shift",
    }
    means = table(found[list(headings)].rename(columns=headings).head(MOST_CHANNELS), caption, digits=1)

    drawn = list(dict.fromkeys(["current_a", *notable.channel]))[:MOST_PANELS]
    titles = {channel: names.get(channel, channel) for channel in drawn}
    figure = plot_channels(health.channels, titles)
    figure.suptitle(f"Hourly means for {name}")
    alt = f"Hourly means over time of {listed(titles.values())}."
    return Section([title, explained, bullets(said), means, Picture(figure, alt)])


def _lasting_shift(shift: Any) -> str:
    return (
        f"“{shift.name}” shifted within a day of {shift.from_h:,.0f} h and has not come back. Its last day's "
        f"mean is {shift.last_day - shift.first_day:+.3g} {shift.unit} from the first day's."
    )


def data(health: Indicator) -> Block:
    """What was read, and what was left out."""
    facts = pd.DataFrame({"count": {fact: f"{value:,.12g}" for fact, value in health.quality.items()}})
    return heading("The data") + bullets(health.notes) + table(facts, "The log's rows and hours")
