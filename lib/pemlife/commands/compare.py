"""`pemlife compare`: the rates and lives of many stacks, and the differences between groups of them."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from pemlife.campaign import words
from pemlife.campaign.comparison import Comparison, compare
from pemlife.commands.options import (
    CellsOption,
    ColumnsOption,
    GapsOption,
    HoldOption,
    LossOption,
    Option,
    OutOption,
    RatedCurrentOption,
    SeedOption,
    pairs,
)
from pemlife.forecast.life import HOLD_H
from pemlife.output import staged, write_json
from pemlife.plots.campaign import plot_comparison
from pemlife.report.blocks import Block, Picture, bullets, heading, paragraph, table
from pemlife.report.page import page

FORMULA_SIGNS = ("=", "+", "-", "@", "\t", "\r")
METHOD = (
    "A rate is the irreversible loss at the rated current, per operating hour, over a stack's whole test.",
    "Each interval should hold the truth nine times in ten.",
    "That of a difference rests on how much the stacks of a group differ from each other, so more stacks "
    "narrow it more than longer tests do.",
    "Lives assume that each stack's duty stays as it was.",
)
EXAMPLES = (
    "compare A1.csv A2.csv B1.csv B2.csv --out results",
    'compare stacks/*.csv --group "old=A*" --group "new=B*" --out results',
)
WRITTEN = ("stacks.csv", "summary.json")


def run(
    logs: Annotated[
        Sequence[Path],
        Option("LOG", "One stack each: a file, or a folder of parts.", list[Path], positional=True),
    ],
    out: OutOption,
    groups: Annotated[
        Mapping[str, str] | None,
        Option(
            "NAME=GLOB",
            "A group, and the stacks' names in it. Repeatable.",
            list[str],
            partial(pairs, form='NAME=GLOB, such as "old=A*"'),
            flag="--group",
        ),
    ] = None,
    loss: LossOption = None,
    hold: HoldOption = HOLD_H,
    cells: CellsOption = None,
    rated_current: RatedCurrentOption = None,
    gaps: GapsOption = "stopped",
    seed: SeedOption = 0,
    columns: ColumnsOption = None,
) -> str:
    """Write stacks.csv, summary.json, compare.png and compare.html, and return the answer in words."""
    result = compare(
        logs,
        groups,
        loss_percent=loss,
        hold_h=hold,
        cells=cells,
        rated_current_a=rated_current,
        gaps=gaps,
        columns=columns,
        seed=seed,
    )
    answer, stacks, cautions = _blocks(result)
    alt = "Each stack's loss of power over time, its rate of ageing and its life, with intervals."
    picture = Picture(plot_comparison(result), alt)
    parts: list[Block | Picture] = [answer, picture, stacks, *cautions]
    parts += [heading("How to read this"), paragraph(*METHOD)]
    with staged(out) as folder:
        names_as_text = result.table().map(_as_text)
        names_as_text.to_csv(folder / "stacks.csv", index=False)
        write_json(folder / "summary.json", _summary(result, hold, seed))
        title = f"A comparison of {len(result.stacks)} stacks"
        (folder / "compare.html").write_text(page(title, parts), encoding="utf-8")
        (folder / "compare.png").write_bytes(picture.png)
    return "\n\n".join(
        [*(block.text for block in (stacks, answer, *cautions)), f"The page is {Path(out) / 'compare.html'}."]
    )


def _as_text(value: Any) -> Any:
    """Keep a spreadsheet from taking a name for a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(FORMULA_SIGNS) else value


def _blocks(result: Comparison) -> tuple[Block, Block, list[Block]]:
    stacks = table(words.stack_table(result), "Each stack over its whole test, with 90 % intervals")
    lists = {"Take care": words.caution_sentences(result), "Findings": words.finding_sentences(result)}
    cautions = [heading(title) + bullets(sentences) for title, sentences in lists.items() if sentences]
    return bullets(words.answer_sentences(result)), stacks, cautions


def _summary(result: Comparison, hold_h: float, seed: int) -> dict[str, Any]:
    stacks = [
        {
            "stack": stack.name,
            "group": stack.group,
            "operating_h": stack.operating_h,
            "starts": stack.starts,
            "rated_current_a": stack.rated_current_a,
            "cells": stack.cells,
            "rate_uv_per_h_per_cell": stack.rate_uv_per_h_per_cell,
            "rul": [asdict(life) for life in stack.lives],
            "ageing": asdict(stack.ageing),
            "findings": [asdict(finding) for finding in stack.findings],
            "failing_cells": stack.failing_cells,
            "notes": stack.notes,
        }
        for stack in result.stacks
    ]
    return {
        "differences": [asdict(pair) for pair in result.differences],
        "unreadable": [{"stack": name, "why": why} for name, why in result.unreadable.items()],
        "stacks": stacks,
        "hold_h": hold_h,
        "seed": seed,
        "notes": words.caution_sentences(result),
    }
