"""The report on one stack, for a notebook or as one page."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pemlife.forecast.outlook import Outlook
from pemlife.output import staged
from pemlife.report import sections
from pemlife.report.answer import FURTHER, answer_to
from pemlife.report.blocks import Block, Section, box, bullets, heading, paragraph
from pemlife.report.page import page
from pemlife.report.provenance import provenance


@dataclass(frozen=True, repr=False)
class Report:
    """A title and the sections, in the page's order. Each section shows itself in a notebook."""

    title: str
    answer: Section
    forecast: Section
    review: Block
    test: Block
    cells: Section
    conditions: Section
    data: Block

    def html(self) -> str:
        """One page that loads nothing from anywhere."""
        parts = (self.answer, self.forecast, self.review, self.test, self.cells, self.conditions, self.data)
        return page(self.title, parts)

    def save(self, path: str | Path) -> None:
        """Write the page."""
        with staged(Path(path).parent) as folder:
            (folder / Path(path).name).write_text(self.html(), encoding="utf-8")

    def __repr__(self) -> str:
        return f"{self.title}\n\n{self.answer!r}"

    def _ipython_display_(self) -> None:
        Section([heading(self.title), *self.answer.parts])._ipython_display_()


def stack_report(result: Outlook, name: str, parameters: Mapping[str, Any] | None = None) -> Report:
    """The report on one stack: the answer, its figure, the tables of a durability report, and the data.

    Parameters
    ----------
    result : Outlook
        From `outlook`.
    name : str
        The stack's name, for the title and the figures.
    parameters : mapping, optional
        Those of notebook 09, for the command that makes the report again.

    Returns
    -------
    Report
        A notebook shows its answer, and `save(path)` writes the whole as one HTML page.
    """
    legend = paragraph(
        "The band should hold nine in ten of the hours to come.",
        "A dot on the line of a loss is the end of life, and its bar the 90 % range; an arrow runs on.",
    )
    answer = answer_to(result)
    first = (box(answer.opening), sections.figure(result, name), legend)
    details = {title: heading(title) + bullets(said) for title, said in answer.details.items()}
    further = [details.pop(FURTHER)] if FURTHER in details else []
    return Report(
        title=f"Ageing and remaining life of {name}",
        answer=Section([*first, *further]),
        forecast=Section(list(details.values())),
        review=sections.tables(result),
        test=sections.test(result),
        cells=sections.cells(result, name),
        conditions=sections.conditions(result, name),
        data=sections.data(result) + provenance(result.health.files, parameters or {}),
    )
