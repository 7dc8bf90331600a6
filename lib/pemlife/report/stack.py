"""The report on one stack, for a notebook section by section, or as one page."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pemlife.forecast.outlook import Outlook
from pemlife.output import staged
from pemlife.report import sections
from pemlife.report.blocks import Block, Section, heading
from pemlife.report.page import page
from pemlife.report.provenance import provenance


@dataclass(frozen=True, repr=False)
class Report:
    """A title and the sections, in their order. Each section shows itself in a notebook."""

    title: str
    answer: Block
    forecast: Section
    review: Block
    test: Section
    cells: Section
    conditions: Section
    data: Block

    def html(self) -> str:
        """One page that loads nothing from anywhere."""
        parts = (self.answer, self.forecast, self.review, self.test, self.cells, self.conditions, self.data)
        return page(self.title, parts)

    def save(self, path: str | Path) -> None:
        with staged(Path(path).parent) as folder:
            (folder / Path(path).name).write_text(self.html(), encoding="utf-8")

    def __repr__(self) -> str:
        return f"{self.title}\n\n{self.answer!r}"

    def _repr_html_(self) -> str:
        return (heading(self.title) + self.answer)._repr_html_()


def stack_report(result: Outlook, name: str, parameters: Mapping[str, Any] | None = None) -> Report:
    """The report on the stack called `name`.

    `parameters` are those of notebook 09, for the command that makes the report again.
    """
    health = result.health
    return Report(
        title=f"Ageing and remaining life of {name}",
        answer=sections.answer(result),
        forecast=sections.forecast(result, name),
        review=sections.review(result),
        test=sections.test(result, name),
        cells=sections.cells(health, name),
        conditions=sections.conditions(health, name),
        data=sections.data(health) + provenance(health.files, parameters or {}),
    )
