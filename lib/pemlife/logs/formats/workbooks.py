"""Excel and OpenDocument workbooks: a raw table for each sheet."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from itertools import pairwise
from pathlib import Path
from typing import Any

from pemlife.logs.formats.tables import Table, reading_as, rows_table
from pemlife.logs.formats.text import table_in
from pemlife.logs.headers.settings import Settings

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


@contextmanager
def open_workbook(path: Path) -> Iterator[Any]:
    from python_calamine import CalamineWorkbook

    with reading_as("a workbook"), CalamineWorkbook.from_path(path) as book:
        yield book


def read_workbook(path: Path, settings: Settings) -> list[Table]:
    with open_workbook(path) as book:
        names = [name for name in book.sheet_names if name.strip() == settings.sheet] or book.sheet_names
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
        rows = {name: sheet.to_python(skip_empty_area=False) for name, sheet in sheets.items()}
    return [_sheet(name.strip(), rows[name], settings) for name in names if rows[name]]


def _sheet(name: str, rows: list[list[Any]], settings: Settings) -> Table:
    if len(rows[0]) == 1:  # delimited text that Excel opened into one column
        text = "\n".join(str(cell) for (cell,) in rows)
        return replace(table_in(text, settings), sheet=name)
    rows = [[_excel_time(cell) if isinstance(cell, date | time) else cell for cell in row] for row in rows]
    for above, row in pairwise(rows):  # Excel's 29 February 1900, its day 60, arrives as a second day 59
        for n, cell in enumerate(row):
            if type(cell) is type(above[n]) is timedelta and cell.days == 59 and cell <= above[n]:
                row[n] += timedelta(days=1)
    return rows_table(rows, settings, name)


def _excel_time(cell: date | time) -> date | time | timedelta:
    """Excel stores a duration as days since its day 0, so one of 24 h or more looks like a date in 1900."""
    if isinstance(cell, time):
        return cell
    moment = cell if isinstance(cell, datetime) else datetime.combine(cell, time())
    if moment.year >= 1910:
        return moment
    if moment.year >= 1904:  # older Macs count from 1904
        return moment - datetime(1904, 1, 1)
    return moment - datetime(1899, 12, 31 if moment < datetime(1900, 3, 1) else 30)  # it has a 29 February
