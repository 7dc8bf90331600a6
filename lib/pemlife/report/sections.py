"""The figures and tables of the report on one stack, each with the words that it needs."""

import pandas as pd

from pemlife.forecast import review
from pemlife.forecast.outlook import Outlook
from pemlife.health.conditions import shifts
from pemlife.plots.logs import plot_cells, plot_channels
from pemlife.plots.outlook import plot_outlook
from pemlife.report.answer import load_of
from pemlife.report.blocks import Block, Picture, Section, bullets, heading, listed, paragraph, table
from pemlife.report.findings import dated, routine_sentences, when
from pemlife.report.trust import BASELINES, chances

MOST_CELLS = 5
MOST_CHANNELS, MOST_PANELS = 12, 4
MOST_ROWS = 26  # half a year of weeks, which still fits on one sheet
LOAD_CHANNELS = {"current_a": "current (A)", "current_spread_a": "spread of the current within an hour (A)"}
HEADINGS = {  # and decimals
    "current_a": ("current (A)", 1),
    "rate_uv_per_h": ("rate (µV/h)", 1),
    "rate_low": ("90 % range, from", 1),
    "rate_high": ("to", 1),
    "date": ("from", 0),
    "operating_h": ("operating hours", 0),
    "last_loss_percent": ("loss at its end (%)", 2),
    "mean_loss_percent": ("mean loss (%)", 2),
    "recovered_mv": ("recovered by the stop (mV)", 1),
    "reversible_uv_per_h": ("reversible (µV/h)", 1),
    "irreversible_uv_per_h": ("irreversible (µV/h)", 1),
    "voltage_v": ("cell voltage (V)", 3),
    "hydrogen_g_per_kwh": ("g/kWh", 1),
    "more_than_new_percent": ("more than new (%)", 1),
    "loss_percent": ("if life ends at a loss of (%)", 1),
    "rmse": ("typical error (% of power)", 2),
    "coverage": ("hours in its 90 % band (%)", 0),
    "below_median_mv": ("below it on the last day (mV)", 1),
    "fall_uv_per_h": ("falling faster by (µV/h)", 1),
}


def _table(frame: pd.DataFrame, columns: str, caption: str) -> Block:
    """The last rows of those `columns` that hold anything. The caption says if they are per cell."""
    if len(frame) > MOST_ROWS:
        caption += f": the last {MOST_ROWS} of {len(frame):,}"
    frame = frame.rename(columns=lambda name: name.removesuffix("_per_cell").removesuffix("_per_stack"))
    shown = frame[columns.split()].tail(MOST_ROWS).dropna(axis="columns", how="all")
    headings = {name: HEADINGS.get(name, (name.replace("_", " "), 1)) for name in shown}
    return table(shown.rename(columns=lambda name: headings[name][0]), caption, dict(headings.values()))


def figure(result: Outlook, name: str) -> Picture:
    """The history and the forecast."""
    alt = f"The change in power, {-result.ageing.loss_percent:+z.1f} % by now, and its forecast with a band."
    return Picture(plot_outlook(result, f"Power of {name} {load_of(result)}"), alt)


def tables(result: Outlook) -> Block:
    """The tables of a durability report."""
    per = "per cell" if result.health.cells else "for the whole stack"
    caption = f"Irreversible loss at each load in regular use, from its first hour to its last, {per}"
    block = heading("Tables for a durability report")
    block += _table(result.loads, "current_a operating_h rate_uv_per_h rate_low rate_high", caption)
    if result.ageing.past_stops_h:
        rates = "recovered_mv reversible_uv_per_h irreversible_uv_per_h"
        block += _table(result.runs, f"run date operating_h last_loss_percent {rates}", f"The runs, {per}")
        block += paragraph(
            "A run's irreversible loss is from its start to the next run's, so the last run has none yet.",
            "Single runs scatter. A negative rate means that the next run started higher.",
        )
    if (periods := result.periods).period.str.startswith("week").all():
        block += _table(periods, "period date operating_h mean_loss_percent", "The loss week by week")
    caption = "Hydrogen for a kWh at the rated current, without purge or auxiliaries. “New” is a loss of zero"
    block += _table(result.hydrogen, "state voltage_v hydrogen_g_per_kwh more_than_new_percent", caption)
    if len(target := result.target):
        caption = f"The chance of lasting to an age of {target.target_h.iloc[0]:,.0f} operating hours"
        block += _table(target.assign(chance=chances(result)), "loss_percent chance", caption)
    return block


def test(result: Outlook) -> Block:
    """The model beside the simple rules, on the stack's own history."""
    title = heading("The test on this log's own past")
    if result.scores is None:
        return title + paragraph("There was none. A test needs about 50 hourly values.")
    names = {**BASELINES, result.model: f"this forecast ({result.model})"}
    scores = (100 * result.scores).rename(index=names).reset_index(names="forecast")
    caption = f"Forecasts of {result.tested_ahead_h:,} operating hours, each made from an earlier hour"
    return title + _table(scores, "forecast rmse coverage", caption)


def cells(result: Outlook, name: str) -> Section:
    """The cells that fall faster than the rest, worst first, and then the lowest."""
    title, ranked, health = heading("The cells"), review.cells(result.health), result.health
    if len(ranked) < 2:
        return Section([title, paragraph("The log has no voltages of single cells to compare.")])
    found = f"None of the {len(ranked)} cells is falling clearly faster than the rest."
    if health.failing_cells:
        found = f"Falling faster than the rest: {listed(f'cell {cell}' for cell in health.failing_cells)}."
    caption = f"Failing and lowest cells beside the median cell, at {health.rated_current_a:.4g} A"
    lowest = _table(ranked.head(MOST_CELLS), "cell below_median_mv fall_uv_per_h", caption)
    offsets_v = health.cell_offsets_v.assign(time_h=health.hourly.operating_h.to_numpy())
    drawn = plot_cells(offsets_v, f"The cells of {name}", marked=health.failing_cells)
    drawn.axes[0].set_xlabel("operating hours")
    explained = paragraph(found, "A low but steady cell is common, above all at a stack's end.")
    return Section([title, explained, lowest, Picture(drawn, f"Each cell against the median cell. {found}")])


def conditions(result: Outlook, name: str) -> Section:
    """Shifts in the load or in a sensor, under the log's own names."""
    title, health = heading("Load and conditions"), result.health
    found = shifts(health.channels)
    found["name"] = found.channel.replace(health.channel_names | LOAD_CHANNELS)
    notable = found[found.notable].sort_values("lasting", ascending=False, kind="stable")
    said = [
        f"“{shift.name}” shifted near {when(result.timeline, shift.from_h)}. "
        f"Its last day's mean is {shift.last_day - shift.first_day:+.3g} {shift.unit} from the first day's."
        for shift in notable[notable.lasting].head(MOST_CHANNELS).itertuples()
    ]
    if came_back := [f"“{channel}”" for channel in notable[~notable.lasting].name]:
        said.append(f"Shifted for a while, and came back: {listed(came_back)}.")
    if notable.empty:
        said.append("Nothing that the log records has shifted enough to pass for ageing.")
    for unit, quantity in (("°C", "temperature"), ("kPa", "pressure")):
        if unit not in set(found.unit):
            said.append(f"No {quantity} was read from the log, so a shift in it would go unseen.")
    caption = f"Daily means of up to {MOST_CHANNELS} channels, any that shifted first"
    block = title + bullets(said) + _table(found.head(MOST_CHANNELS), "name unit first_day last_day", caption)
    if notable.empty:
        return Section([block])

    titles = dict(notable[["channel", "name"]].head(MOST_PANELS).to_numpy())
    drawn = plot_channels(health.channels.assign(operating_h=health.hourly.operating_h.to_numpy()), titles)
    drawn.suptitle(f"Hourly means for {name}")
    return Section([block, Picture(drawn, f"Hourly means over time of {listed(titles.values())}.")])


def data(result: Outlook) -> Block:
    """What was read, what was left out, and what was corrected as a matter of routine."""
    health = result.health
    facts = pd.DataFrame({"count": {fact: f"{value:,.12g}" for fact, value in health.quality.items()}})
    block = heading("What was read, in the log's own hours") + bullets(health.notes)
    block += table(
        facts.rename({"Starts after a stop": "Pauses on the log's clock"}), "The log's rows and hours"
    )
    if routine := [dated(result.timeline, each.text) for each in result.findings if each.routine]:
        block += paragraph(*routine_sentences(result)) + bullets(routine)
    return block
