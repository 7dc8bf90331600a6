"""A comparison in plain sentences and tables, for the terminal and the page alike."""

import pandas as pd

from pemlife.arguments import argument
from pemlife.campaign.comparison import USUAL_CELL_V, Comparison
from pemlife.campaign.groups import ASSUMED_SCATTER, MOST_STACKS, Difference
from pemlife.forecast.life import RemainingLife
from pemlife.report.blocks import counted, listed

SAME_CURRENT = 1.05  # rated currents, and lengths of test, that differ by more than these factors get a word
SAME_LENGTH = 2.0
SAME_CELL_VOLTAGE = 1.25


def difference_sentence(pair: Difference) -> str:
    """Which group ages faster, whether that is sure, and how many more stacks would make it so."""
    (first, second), rate = pair.groups, pair.rate_uv_per_h_per_cell
    way, (size, low, high) = ("faster", rate) if rate.median >= 0 else ("slower", -rate)
    amount = f"{size:.1f} µV/h per cell {way} than {first} (90 % interval {low:z.1f} to {high:z.1f})"
    if pair.settled:
        text = f"{second} ages {amount}."
    else:
        text = f"It is not settled whether {first} and {second} differ: {second} aged {amount}. {_more(pair)}"
    if pair.scatter_assumed:
        text += (
            f" One stack a group shows no scatter, so {100 * ASSUMED_SCATTER:.0f} % of the rate is assumed."
        )
    return text


def _more(pair: Difference) -> str:
    if pair.stacks_needed is None:
        return f"A difference that small would take more than {MOST_STACKS} stacks a group to settle."
    more = [
        f"{pair.stacks_needed - count} more of {group}"
        for group, count in zip(pair.groups, pair.stacks, strict=True)
        if count < pair.stacks_needed
    ]
    return f"{pair.stacks_needed} stacks a group should settle a difference of that size: {listed(more)}."


def answer_sentences(result: Comparison) -> list[str]:
    """The differences between groups, and the range of the stacks' rates."""
    said = [difference_sentence(pair) for pair in result.differences]
    for group in result.groups:
        rates = [stack.rate_uv_per_h_per_cell.median for stack in result.stacks if stack.group == group]
        if rates:
            mean = sum(rates) / len(rates)
            said.append(
                f"{group} has {counted(len(rates), 'stack')}, at a mean of {mean:z.1f} µV/h per cell."
            )
        else:
            said.append(f"{group} has no stack whose log can be used, so it is not compared.")
    rate_of = {stack.name: stack.rate_uv_per_h_per_cell.median for stack in result.stacks}
    slowest, *others = sorted(rate_of, key=rate_of.__getitem__)
    if others:
        said.append(
            f"{others[-1]} aged fastest, at {rate_of[others[-1]]:z.1f} µV/h per cell, "
            f"and {slowest} slowest, at {rate_of[slowest]:z.1f}."
        )
    if others and not result.groups:
        said.append(f"Give {argument('groups')} to compare kinds of stack.")
    return said


def caution_sentences(result: Comparison) -> list[str]:
    """The logs that were left out, and what makes the stacks hard to compare."""
    stacks = result.stacks
    said = [f"{name} is left out: {why}" for name, why in result.unreadable.items()]
    if result.groups and (alone := [stack.name for stack in stacks if stack.group is None]):
        said.append(f"No group has {listed(alone)}.")
    if unknown := [stack.name for stack in stacks if stack.cells is None]:
        whose = "" if len(unknown) == len(stacks) else f" for {listed(unknown)}"
        said.append(
            f"The number of cells is unknown{whose}, so the rates take a new cell to give {USUAL_CELL_V} V. "
            f"Give {argument('cells')} for exact ones."
        )
    cell_v = [stack.stack_voltage_v / stack.cells for stack in stacks if stack.cells]
    if cell_v and max(cell_v) > SAME_CELL_VOLTAGE * min(cell_v):
        said.append(
            f"A new cell comes out at {min(cell_v):.2f} to {max(cell_v):.2f} V. If the stacks differ in "
            f"their number of cells, the rates per cell are wrong: leave out {argument('cells')}."
        )
    currents_a = [stack.rated_current_a for stack in stacks]
    if max(currents_a) > SAME_CURRENT * min(currents_a):
        said.append(
            f"Loss is measured at different currents, from {min(currents_a):g} to {max(currents_a):g} A, "
            f"and it grows with current. If the stacks are of one size, give {argument('rated_current_a')}."
        )
    lengths_h = [stack.measured.span_h for stack in stacks]
    if max(lengths_h) > SAME_LENGTH * min(lengths_h):
        said.append(
            f"The tests ran for {min(lengths_h):,.0f} to {max(lengths_h):,.0f} operating hours. "
            "Break-in weighs more in the rate of a short one."
        )
    return said


def finding_sentences(result: Comparison) -> list[str]:
    """Each stack's failing cells, faults, steps and corrections."""
    said = []
    for stack in result.stacks:
        if stack.failing_cells:
            cells = listed(f"cell {cell}" for cell in stack.failing_cells)
            said.append(f"{stack.name}: falling faster than the rest: {cells}.")
        said += [f"{stack.name}: {finding.text}" for finding in stack.findings]
    return said


def stack_table(result: Comparison) -> pd.DataFrame:
    """A row of text for each stack, with 90 % intervals in brackets."""
    table = pd.DataFrame(
        {
            "stack": stack.name,
            "group": stack.group or "",
            "operating hours": f"{stack.operating_h:,.0f}",
            "lost (%)": f"{stack.ageing.loss_percent:z.2f}",
            "rate (µV/h per cell)": f"{stack.rate_uv_per_h_per_cell:.1f}",
            **{f"hours left to {life.loss_percent:g} %": _hours_left(life) for life in stack.lives},
        }
        for stack in result.stacks
    )
    return table if result.groups else table.drop(columns="group")


def _hours_left(life: RemainingLife) -> str:
    if life.status != "forecast":
        return life.status.replace("_", " ")
    high = "no end in sight" if life.high_operating_h is None else f"{life.high_operating_h:,.0f}"
    return f"{life.median_operating_h:,.0f} ({life.low_operating_h:,.0f} to {high})"
