"""`pemlife compare`: the rates and lives of many stacks, and the differences between groups of them."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import pandas as pd

from pemlife.campaign.comparison import compare
from pemlife.campaign.stacks import Stack
from pemlife.commands.options import (
    CacheOption,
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
from pemlife.report.blocks import Block, Picture, Section, counted, heading, paragraph
from pemlife.report.compare import METHOD, caution_sentences, comparison_report
from pemlife.report.page import page

FORMULA_SIGNS = ("=", "+", "-", "@", "\t", "\r")
EXAMPLES = (
    "compare A1.csv A2.csv B1.csv B2.csv --out results",
    'compare stacks/*.csv --group "old=A*" --group "new=B*" --out results',
)
WRITTEN = ("stacks.csv", "summary.json")


def run(
    logs: Annotated[
        Sequence[Path], Option("LOG", "One stack each: a file, or a folder of parts.", list[Path])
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
    cache: CacheOption = None,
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
        cache=cache,
        seed=seed,
    )
    title = f"A comparison of {counted(len(result.stacks), 'stack')}"
    summary = {
        "differences": [asdict(pair) for pair in result.differences],
        "unreadable": [{"stack": name, "why": why} for name, why in result.unreadable.items()],
        "copies": result.copies,
        "stacks": [stack_summary(stack) for stack in result.stacks],
        "hold_h": hold,
        "seed": seed,
        "notes": caution_sentences(result),
    }
    report = comparison_report(result)
    return publish(out, "compare", title, report, METHOD, {"stacks.csv": result.table()}, summary)


def publish(
    out: str | Path,
    name: str,
    title: str,
    report: Section,
    method: Sequence[str],
    tables: Mapping[str, pd.DataFrame],
    summary: dict[str, Any],
) -> str:
    """Write the tables, summary.json, NAME.png and NAME.html, and return the report's words."""
    (picture,) = (part for part in report.parts if isinstance(part, Picture))
    html = page(title, [report, heading("How to read this") + paragraph(*method)])
    with staged(out) as folder:
        for file, table in tables.items():
            table.map(_as_text).to_csv(folder / file, index=False)
        write_json(folder / "summary.json", summary)
        (folder / f"{name}.html").write_text(html, encoding="utf-8")
        (folder / f"{name}.png").write_bytes(picture.png)
    words = [part.text for part in report.parts if isinstance(part, Block)]
    return "\n\n".join([*words, f"The page is {Path(out) / name}.html."])


def _as_text(value: Any) -> Any:
    """Keep a spreadsheet from taking a name for a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(FORMULA_SIGNS) else value


def stack_summary(stack: Stack) -> dict[str, Any]:
    return {
        "stack": stack.name,
        "group": stack.group,
        "operating_h": stack.operating_h,
        "starts": stack.starts,
        "rated_current_a": stack.rated_current_a,
        "cells": stack.cells,
        "rate_uv_per_h_per_cell": stack.rate_uv_per_h_per_cell,
        "age_at_end_h": stack.end_h,
        "rul": [asdict(life) for life in stack.lives],
        "ageing": asdict(stack.ageing),
        "findings": [asdict(finding) for finding in stack.findings],
        "failing_cells": stack.failing_cells,
        "notes": stack.notes,
    }
