"""A fleet's answer in words, for the terminal, the notebook and the page."""

import pandas as pd

from pemlife.campaign.changes import STALE, Change
from pemlife.campaign.fleet import Fleet, Unit
from pemlife.plots.campaign import plot_fleet
from pemlife.report.blocks import Picture, Section, box, counted, heading, listed, table
from pemlife.report.compare import (
    current_sentences,
    finding_texts,
    hours_with_range,
    left_out_sentences,
    lists,
)
from pemlife.report.findings import dated

FEW_ENDED = 3  # with fewer, spares and B10 rest on forecasts
METHOD = (
    "Each stack is forecast from its own history and from the older ones, taken to be of its design.",
    "Dates assume that each unit goes on running as in its last four weeks.",
    "Each range should hold the truth nine times in ten.",
    "The spares count every stack that ends in the period, has ended already, or goes in and ends too.",
    "Only ageing is counted: a stack that fails without warning needs a spare besides.",
    "This has been tested on simulated fleets and on battery cells, and on no real fleet.",
)


def fleet_report(result: Fleet) -> Section:
    """The answer, the week's changes, the figure, the ranking, the findings and the cautions."""
    alt = "The days until each unit's stack ends, with ranges, and each stack's loss of power over its age."
    news = [f"{unit.name}: {change_text(unit, change)}" for unit in result.units for change in unit.changes]
    findings = [
        f"{unit.name}: {text}"
        for unit in result.units
        for text in finding_texts(
            unit.timeline, unit.findings, unit.stack.failing_cells if unit.stack else ()
        )
    ]
    cautions = left_out_sentences(result.unreadable, result.copies) + current_sentences(result.stacks)
    return Section(
        [
            box(answer_sentences(result)),
            *lists({"What changed in the last week": news or ["Nothing."]}),
            heading("The ranking"),
            Picture(plot_fleet(result), alt),
            table(unit_table(result), "Each unit's present stack, the most urgent first, with 90 % ranges"),
            *lists({"Findings": findings, "Take care": cautions}),
        ]
    )


def change_text(unit: Unit, change: Change) -> str:
    return dated(unit.timeline, change.text)


def answer_sentences(result: Fleet) -> dict[str, list[str]]:
    """The next stack, the spares and B10, each under its label."""
    first, *others = result.units
    loss = f"a loss of {result.stacks[0].life.loss_percent:g} %"
    if first.stack and first.stack.ended:
        next_up = [f"{first.name}: its stack is already past {loss}."]
    else:
        day = f", about {first.date}" if first.date else ""
        next_up = [f"{first.name} reaches {loss} in {hours_with_range(first.left_h)} operating hours{day}."]
    if others:
        next_up.append(f"Then: {listed(unit.name for unit in others[:2])}.")
    if stale := [unit.name for unit in result.units if any(each.kind in STALE for each in unit.findings)]:
        next_up.append(f"Check {listed(stale)} too, whose figures are not of this week: see the findings.")
    median, low, high = result.spares
    since = f" from {result.today:%Y-%m-%d}" if result.today else ""
    spares = [
        f"Expect to need {median:,} in the {result.within_days:g} days{since} ({low:,} to {high:,}).",
        f"Holding {high:,} covers 19 cases in 20.",
    ]
    if result.unreadable:
        spares.append(f"This leaves out {listed(result.unreadable)}: see below.")
    ended = sum(stack.ended for stack in result.stacks)
    b10 = [
        f"A tenth of such stacks end by {hours_with_range(result.b10_operating_h)} operating hours.",
        f"Of {counted(len(result.stacks), 'stack')} seen, {ended} reached the loss.",
    ]
    if ended < FEW_ENDED:
        b10.append(
            "So this and the spares rest on forecasts, and no log shows a failure that is yet to begin."
        )
    return {"Replace next:": next_up, "Spares:": spares, "B10:": b10}


def _chance(unit: Unit) -> str:
    """No forecast is certain."""
    if unit.stack and unit.stack.ended:
        return "has ended"
    percent = round(100 * unit.chance_within)
    return {0: "under 1 %", 100: "over 99 %"}.get(percent, f"{percent} %")


def unit_table(result: Fleet) -> pd.DataFrame:
    """A row of text for each unit. A column that is empty for all is left out."""
    rows = pd.DataFrame(
        {
            "unit": unit.name,
            "serial": unit.serial,
            "age (h)": f"{unit.operating_h:,.0f}",
            "lost (%)": f"{unit.stack.ageing.loss_percent:z.1f}" if unit.stack else "new",
            "hours left": hours_with_range(unit.left_h),
            "end": unit.date or "",
            f"ends within {result.within_days:g} days": _chance(unit),
        }
        for unit in result.units
    )
    return rows.loc[:, rows.ne("").any()]
