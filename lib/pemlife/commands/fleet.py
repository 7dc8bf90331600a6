"""`pemlife fleet`: which stack to replace next, how many spares to hold, and what has changed."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from pemlife.campaign.fleet import fleet
from pemlife.commands.compare import publish, stack_summary
from pemlife.commands.options import (
    CacheOption,
    CellsOption,
    ColumnsOption,
    GapsOption,
    HoldOption,
    Option,
    OutOption,
    RatedCurrentOption,
    SeedOption,
    numbers,
)
from pemlife.forecast.life import HOLD_H
from pemlife.report.blocks import counted
from pemlife.report.fleet import METHOD, change_text, fleet_report

EXAMPLES = (
    "fleet buses --out results --cache cache",
    "fleet buses --within 180 --until 2025-04-01 --out results",
)
WRITTEN = ("fleet.csv", "summary.json")


def run(
    logs: Annotated[
        Sequence[Path],
        Option("LOG", "One unit each: a file, or a folder of parts. Or one folder of units.", list[Path]),
    ],
    out: OutOption,
    within: Annotated[float, Option("DAYS", "The period of the spares and the chances. Default: 365.")] = 365,
    until: Annotated[
        str | None, Option("DATE", "Answer as on this date. Default: the end of the logs.")
    ] = None,
    loss: Annotated[
        Sequence[float] | None, Option("P", "The power loss in % that ends life. Default: 10.", str, numbers)
    ] = None,
    hold: HoldOption = HOLD_H,
    cells: CellsOption = None,
    rated_current: RatedCurrentOption = None,
    gaps: GapsOption = "stopped",
    seed: SeedOption = 0,
    columns: ColumnsOption = None,
    cache: CacheOption = None,
) -> str:
    """Write fleet.csv, summary.json, fleet.png and fleet.html, and return the answer in words."""
    result = fleet(
        logs,
        within_days=within,
        until_h=until,
        loss_percent=loss,
        hold_h=hold,
        cells=cells,
        rated_current_a=rated_current,
        gaps=gaps,
        columns=columns,
        cache=cache,
        seed=seed,
    )
    summary = {
        "spares": result.spares,
        "b10_operating_h": result.b10_operating_h,
        "changes": [
            asdict(change) | {"text": change_text(unit, change)}
            for unit in result.units
            for change in unit.changes
        ],
        "today": result.today.isoformat(timespec="seconds") if result.today else None,
        "within_days": within,
        "findings": {unit.name: [asdict(finding) for finding in unit.findings] for unit in result.units},
        "unreadable": [{"unit": name, "why": why} for name, why in result.unreadable.items()],
        "copies": result.copies,
        "stacks": [stack_summary(stack) for stack in result.stacks],
        "hold_h": hold,
        "seed": seed,
    }
    title = f"A fleet of {counted(len(result.units), 'unit')}"
    return publish(out, "fleet", title, fleet_report(result), METHOD, {"fleet.csv": result.table()}, summary)
