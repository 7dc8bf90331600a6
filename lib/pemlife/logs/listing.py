"""The files of a folder, the sheets of a workbook, and the labels in a column."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from pemlife.logs.headers import Column


def table_files(source: Any) -> list[Path]:
    from pemlife.logs.parts import list_parts

    return [item for _, item, _ in list_parts(source) if isinstance(item, Path)]


def sheet_names(path: Path) -> list[str]:
    if path.suffix.lower() not in (".xlsx", ".xlsm", ".xls", ".ods"):
        return []
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        return CalamineWorkbook.from_path(path).sheet_names
    except CalamineError:
        return []


def read_texts(source: Any, column: Column, columns: Mapping[str, str]) -> list[str]:
    from pemlife.logs.tables import open_table

    table = open_table(source, columns)
    cells = pd.concat(table.chunks(table.columns), ignore_index=True)[column.position]
    return ["" if pd.isna(cell) else str(cell) for cell in cells]
