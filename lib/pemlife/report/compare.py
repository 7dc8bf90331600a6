"""A comparison in words, for the terminal, the notebook and the page."""

from collections.abc import Iterable, Mapping, Sequence

import pandas as pd

from pemlife.arguments import argument
from pemlife.campaign.comparison import SAME_AGE, Comparison
from pemlife.campaign.groups import ASSUMED_SCATTER, MOST_STACKS, Difference
from pemlife.campaign.stacks import FAILING_CELL, USUAL_CELL_V, Stack
from pemlife.core import Finding
from pemlife.forecast.ageing import Interval
from pemlife.forecast.history import MAX_HORIZON_H
from pemlife.forecast.timeline import Timeline
from pemlife.plots.campaign import plot_comparison
from pemlife.report.blocks import (
    Block,
    Picture,
    Section,
    box,
    bullets,
    counted,
    heading,
    listed,
    table,
)
from pemlife.report.findings import dated

SAME_CURRENT = 1.05  # rated currents that differ by more than this factor get a word
SAME_CELL_VOLTAGE = 1.25
OBSTACLES = {
    "reversed": "At equal age it was the other way round, so run the shorter tests further.",
    "early_failure": "A stack that failed in its first hours is not counted in that: see below.",
    "late_start": "A log begins in mid-life, and misses some loss. Add its first hours, or an hour meter.",
    "dip": "A stack ends in a fall that may yet heal, so run it further.",
}
METHOD = (
    "A rate counts every lasting loss at the rated current, steps and collapses too, per operating hour.",
    "A life is a forecast, unless the stack has ended, and assumes that its duty stays as it was.",
    "Each range should hold the truth nine times in ten, and a difference is settled if its range leaves out "
    "zero. That range rests on how much the stacks of a group differ from each other.",
    "No test shows a failure that begins after it ends.",
)


def comparison_report(result: Comparison) -> Section:
    """The answer, the figure, the stacks, the cautions and the findings."""
    alt = "Each stack's loss of power over time, and its age at the end of life with its range."
    parts: list[Block | Picture] = [
        box(answer_sentences(result)),
        Picture(plot_comparison(result), alt),
        table(stack_table(result), "Each stack over its whole test, with 90 % ranges"),
    ]
    findings = [
        f"{stack.name}: {text}"
        for stack in result.stacks
        for text in finding_texts(stack.timeline, stack.findings, stack.failing_cells)
    ]
    return Section([*parts, *lists({"Take care": caution_sentences(result), "Findings": findings})])


def lists(sentences: Mapping[str, Sequence[str]]) -> list[Block]:
    """A headed list for each title that has sentences."""
    return [heading(title) + bullets(said) for title, said in sentences.items() if said]


def hours(value_h: float) -> str:
    """Three digits, which is more than a forecast can bear."""
    return f"over {MAX_HORIZON_H:,}" if value_h >= MAX_HORIZON_H else f"{float(f'{value_h:.3g}'):z,.0f}"


def hours_with_range(interval: Interval) -> str:
    median, low, high = map(hours, interval)
    return median if low == high else f"{median} ({low} to {high})"


def answer_sentences(result: Comparison) -> dict[str, list[str]]:
    """Under its label, the verdict on each pair of groups; without any, the first and last stack to end."""
    loss = f"a loss of {result.stacks[0].life.loss_percent:g} %"
    answer = {}
    for pair in result.differences:
        said = [*life_sentences(pair, loss), difference_sentence(pair), *_basis(pair, result.stacks)]
        answer[f"{pair.groups[0]} against {pair.groups[1]}."] = said
    if answer:
        return answer
    first, *others = sorted(result.stacks, key=lambda stack: stack.end_h.median)
    said = [f"{first.name} reaches {loss} at an age of {hours_with_range(first.end_h)} operating hours."]
    if others:
        said.append(
            f"That is the earliest; {others[-1].name} is last, at {hours_with_range(others[-1].end_h)}."
        )
    if others and not result.groups:
        said.append(f"Give {argument('groups')} to learn which design lasts longer.")
    return {"Life.": said}


def life_sentences(pair: Difference, loss: str) -> list[str]:
    """Which group lasts longer, by how much, and how many more stacks would settle it."""
    if (life := pair.life) is None:
        return []
    if min(life.lives_operating_h) >= MAX_HORIZON_H:
        return [f"Neither group shows enough ageing to tell when it reaches {loss}."]
    shorter_h, longer_h = sorted(life.lives_operating_h)
    second_wins = life.operating_h.median >= 0
    loser, winner = pair.groups if second_wins else reversed(pair.groups)
    size, low, high = map(hours, life.operating_h if second_wins else -life.operating_h)
    amount = (
        f"about {size} operating hours longer than {loser} (90 % range {low} to {high}): "
        f"{hours(longer_h)} h against {hours(shorter_h)} h to {loss}."
    )
    if life.settled:
        return [f"{winner} lasts {amount}", "That is settled."]
    advice = OBSTACLES[life.obstacle] if life.obstacle else _more(pair, life.stacks_needed)
    return [f"It is not settled which lasts longer. {winner} may last {amount}", advice]


def difference_sentence(pair: Difference) -> str:
    """Which group ages faster, and whether that is settled."""
    (first, second), rate = pair.groups, pair.rate_uv_per_h_per_cell
    way, (size, low, high) = ("faster", rate) if rate.median >= 0 else ("slower", -rate)
    amount = f"{size:.1f} µV/h per cell {way} than {first} (90 % range {low:z.1f} to {high:z.1f})"
    if pair.settled and pair.life and pair.life.operating_h.median * rate.median > 0:
        why = "A life follows the late trend, and this rate counts the early one too."
        return f"Yet so far {second} has aged {amount}. {why}"
    if pair.settled:
        return f"{second} ages {amount}."
    return f"The rates so far are not clearly apart: {second} aged {amount}."


def _more(pair: Difference, needed: int | None) -> str:
    if needed is None:
        return f"A difference that small would take more than {MOST_STACKS} stacks a group to settle."
    more = [
        f"{needed - count} more of {group}"
        for group, count in zip(pair.groups, pair.stacks, strict=True)
        if count < needed
    ]
    return f"{needed} stacks a group should settle it: test {listed(more)}. Longer tests help too."


def _basis(pair: Difference, stacks: Iterable[Stack]) -> list[str]:
    sizes = [f"{counted(n, 'stack')} of {group}" for group, n in zip(pair.groups, pair.stacks, strict=True)]
    said = [f"This rests on {listed(sizes)}."]
    stacks = [stack for stack in stacks if stack.group in pair.groups]
    if ended := [stack.name for stack in stacks if stack.ended]:
        said.append(f"Already past the loss: {listed(ended)}.")
    if current_sentences(stacks):
        said.append("It holds only for the currents of these tests, which differ: see below.")
    oldest_h = max(stack.operating_h for stack in stacks)
    if pair.equal_age_h and oldest_h > SAME_AGE * pair.equal_age_h:
        said.append(
            f"The tests differ in length, so the rates are those of the first "
            f"{pair.equal_age_h:,.0f} operating hours, and a verdict on life must hold at that age too."
        )
    if pair.scatter_assumed:
        said.append(f"One stack a group shows no scatter, so {100 * ASSUMED_SCATTER:.0f} % is assumed.")
    return said


def caution_sentences(result: Comparison) -> list[str]:
    """The logs that were left out, and what makes the stacks hard to compare."""
    stacks = result.stacks
    said = left_out_sentences(result.unreadable, result.copies)
    for group in result.groups:
        if all(stack.group != group for stack in stacks):
            said.append(f"{group} has no stack of its own that can be used, so it is not compared.")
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
    return said + current_sentences(stacks)


def left_out_sentences(unreadable: Mapping[str, str], copies: Mapping[str, str]) -> list[str]:
    said = [f"{name} is left out: {why}" for name, why in unreadable.items()]
    return said + [f"{name} is a copy of {other}, which counts once." for name, other in copies.items()]


def current_sentences(stacks: Iterable[Stack]) -> list[str]:
    currents_a = [stack.rated_current_a for stack in stacks]
    if max(currents_a) <= SAME_CURRENT * min(currents_a):
        return []
    return [
        f"Loss is measured at different currents, from {min(currents_a):g} to {max(currents_a):g} A, "
        f"and it grows with current. If the stacks are of one size, give {argument('rated_current_a')}."
    ]


def finding_texts(clock: Timeline, findings: Iterable[Finding], failing_cells: Iterable[int]) -> list[str]:
    """A stack's failing cells, and the findings that call for a check."""
    cells = [FAILING_CELL.format(cell) for cell in failing_cells]
    return cells + [dated(clock, finding.text) for finding in findings if not finding.routine]


def stack_table(result: Comparison) -> pd.DataFrame:
    """A row of text for each stack, with 90 % ranges in brackets."""
    rows = pd.DataFrame(
        {
            "stack": stack.name,
            "group": stack.group or "",
            "operating hours": f"{stack.operating_h:,.0f}",
            "lost (%)": f"{stack.ageing.loss_percent:z.2f}",
            "rate (µV/h per cell)": f"{stack.rate_uv_per_h_per_cell:.1f}",
            f"age at {stack.life.loss_percent:g} % (h)": hours_with_range(stack.end_h),
        }
        for stack in result.stacks
    )
    return rows if result.groups else rows.drop(columns="group")
