"""The figures and tables of the report on one stack, each with the words that it needs."""

from collections.abc import Mapping

import pandas as pd

from pemlife.forecast.outlook import Outlook
from pemlife.forecast.review import voltage_unit
from pemlife.health.conditions import shifts
from pemlife.plots.logs import plot_cells, plot_channels
from pemlife.plots.outlook import plot_outlook
from pemlife.report.blocks import Block, Picture, Section, bullets, heading, listed, paragraph, table
from pemlife.report.findings import dated, routine_sentences, when
from pemlife.report.trust import BASELINES, chances

MOST_CELLS = 5
MOST_CHANNELS, MOST_PANELS = 12, 4
MOST_ROWS = 26  # half a year of weeks, which still fits on one sheet
LOAD_CHANNELS = {"current_a": "current (A)", "current_spread_a": "spread of the current within an hour (A)"}


def _table(frame: pd.DataFrame, caption: str, columns: Mapping[str, tuple[str, int]]) -> Block:
    """The last rows of those `columns` that hold anything, each under its heading and with its decimals."""
    if len(frame) > MOST_ROWS:
        caption += f": the last {MOST_ROWS} of {len(frame):,}"
    shown = frame[list(columns)].tail(MOST_ROWS).dropna(axis="columns", how="all")
    return table(shown.rename(columns=lambda name: columns[name][0]), caption, dict(columns.values()))


def figure(result: Outlook, name: str) -> Picture:
    """The history and the forecast."""
    alt = f"The change in power, {-result.ageing.loss_percent:+z.1f} % by now, and its forecast with a band."
    return Picture(plot_outlook(result, f"Power of {name} at {result.health.rated_current_a:.4g} A"), alt)


def review(result: Outlook) -> Block:
    """The tables of a durability report."""
    per = voltage_unit(result.health)[1]
    block = heading("Tables for a durability report") + _table(
        result.loads,
        "Irreversible loss over the whole test, at each load in regular use",
        {
            "current_a": ("current (A)", 1),
            f"rate_uv_per_h_per_{per}": (f"rate (µV/h per {per})", 1),
            "rate_low": ("90 % range, from", 1),
            "rate_high": ("to", 1),
        },
    )
    when_and_how_long = {"date": ("from", 0), "operating_h": ("operating hours", 0)}
    if result.ageing.past_stops_h:
        block += _table(
            result.runs,
            f"The runs between stops, per {per}",
            {
                "run": ("run", 0),
                **when_and_how_long,
                "last_loss_percent": ("loss at its end (%)", 2),
                f"recovered_mv_per_{per}": ("recovered by the stop (mV)", 1),
                f"reversible_uv_per_h_per_{per}": ("reversible (µV/h)", 1),
                f"irreversible_uv_per_h_per_{per}": ("irreversible (µV/h)", 1),
            },
        ) + paragraph(
            "A run's irreversible loss is from its start to the next run's, so the last run has none yet.",
            "Single runs scatter. A negative rate means that the next run started higher.",
        )
    if (periods := result.periods).period.str.startswith("week").all():
        columns = {"period": ("week", 0), **when_and_how_long, "mean_loss_percent": ("mean loss (%)", 2)}
        block += _table(periods, "The loss week by week", columns)
    block += _table(
        result.hydrogen,
        "Hydrogen for a kWh at the rated current, without purge or auxiliaries. “New” is a loss of zero",
        {
            "state": ("stack", 0),
            "voltage_v_per_cell": ("cell voltage (V)", 3),
            "hydrogen_g_per_kwh": ("g/kWh", 1),
            "more_than_new_percent": ("more than new (%)", 1),
        },
    )
    if len(target := result.target):
        block += _table(
            target.assign(chance=chances(result)),
            f"The chance of lasting to an age of {target.target_h.iloc[0]:,.0f} operating hours",
            {"loss_percent": ("if life ends at a loss of (%)", 1), "chance": ("chance", 0)},
        )
    return block


def test(result: Outlook) -> Block:
    """The model beside the simple rules, on the stack's own history."""
    title = heading("The test on this log's own past")
    if result.scores is None:
        return title + paragraph("There was none. A test needs about 50 hourly values.")
    names = {**BASELINES, result.model: f"this forecast ({result.model})"}
    return title + _table(
        (100 * result.scores).rename(index=names).reset_index(names="forecast"),
        f"Forecasts of {result.tested_ahead_h:,} operating hours, each made from an earlier hour",
        {
            "forecast": ("forecast", 0),
            "rmse": ("typical error (% of power)", 2),
            "coverage": ("hours in its 90 % band (%)", 0),
            "width": ("the band's width (% of power)", 2),
        },
    )


def cells(result: Outlook, name: str) -> Section:
    """The cells that fall faster than the rest, worst first, and then the lowest."""
    title, ranked, health = heading("The cells"), result.cells, result.health
    if len(ranked) < 2:
        return Section([title, paragraph("The log has no voltages of single cells to compare.")])
    found = f"None of the {len(ranked)} cells is falling clearly faster than the rest."
    if health.failing_cells:
        found = f"Falling faster than the rest: {listed(f'cell {cell}' for cell in health.failing_cells)}."
    lowest = _table(
        ranked.head(MOST_CELLS),
        f"Failing and lowest cells beside the median cell, at {health.rated_current_a:.4g} A",
        {
            "cell": ("cell", 0),
            "below_median_mv": ("below it on the last day (mV)", 1),
            "fall_uv_per_h": ("falling faster by (µV/h)", 1),
        },
    )
    offsets_v = health.cell_offsets_v.assign(time_h=health.hourly.operating_h.to_numpy())
    drawn = plot_cells(offsets_v, f"The cells of {name}", marked=health.failing_cells)
    drawn.axes[0].set_xlabel("operating hours")
    explained = paragraph(found, "A low but steady cell is common, above all at a stack's end.")
    return Section([title, explained, lowest, Picture(drawn, f"Each cell against the median cell. {found}")])


def conditions(result: Outlook, name: str) -> Section:
    """Shifts in the load or in a sensor, under the log's own names."""
    title, health = heading("Load and conditions"), result.health
    found, names = shifts(health.channels), health.channel_names | LOAD_CHANNELS
    notable = found[found.notable].sort_values("lasting", ascending=False, kind="stable")
    said = [
        f"“{names.get(shift.channel, shift.channel)}” shifted near {when(result.timeline, shift.from_h)}. "
        f"Its last day's mean is {shift.last_day - shift.first_day:+.3g} {shift.unit} from the first day's."
        for shift in notable[notable.lasting].head(MOST_CHANNELS).itertuples()
    ]
    if came_back := [f"“{names.get(channel, channel)}”" for channel in notable[~notable.lasting].channel]:
        said.append(f"Shifted for a while, and came back: {listed(came_back)}.")
    if notable.empty:
        said.append("Nothing that the log records has shifted enough to pass for ageing.")
    for unit, quantity in (("°C", "temperature"), ("kPa", "pressure")):
        if unit not in set(found.unit):
            said.append(f"No {quantity} was read from the log, so a shift in it would go unseen.")
    means = _table(
        found.head(MOST_CHANNELS).replace({"channel": names}),
        f"Daily means of up to {MOST_CHANNELS} channels, any that shifted first",
        {name: (name.replace("_", " "), 1) for name in ("channel", "unit", "first_day", "last_day")},
    )
    if notable.empty:
        return Section([title, bullets(said), means])

    titles = {channel: names.get(channel, channel) for channel in notable.channel.head(MOST_PANELS)}
    drawn = plot_channels(health.channels.assign(time_h=health.hourly.operating_h.to_numpy()), titles)
    drawn.suptitle(f"Hourly means for {name}")
    drawn.axes[-1].set_xlabel("operating hours")
    return Section(
        [title, bullets(said), means, Picture(drawn, f"Hourly means over time of {listed(titles.values())}.")]
    )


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
