"""The one reader of logs, duties and polarization curves, and of the plain numbers in any table."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from pemlife.arguments import column_setting
from pemlife.core import FloatArray, InputError
from pemlife.logs.channels import Rows, choose, converted, describe
from pemlife.logs.clock.joins import ERROR_CODES_A
from pemlife.logs.clock.names import naming_of
from pemlife.logs.formats import open_tables
from pemlife.logs.formats.tables import Table
from pemlife.logs.formats.workbooks import WORKBOOKS, open_workbook
from pemlife.logs.headers import Column, Options, asked_for, listed
from pemlife.logs.headers.roles import has_roles
from pemlife.logs.headers.settings import Settings, settings_of
from pemlife.logs.parts import File, Source, blaming, list_parts
from pemlife.logs.scan import (
    FLIPPED,
    LOG_ROLES,
    Scan,
    check_rows,
    left_out_notes,
    load_sign,
    scan_log,
    usable,
)
from pemlife.logs.values.numbers import numbers

CURVE_ROLES = ("current", "voltage")
BOOKKEEPING = ("first_h", "last_h", "hour", "row", "rows", "spell", "step_h", "run", "repeated", "serial")
SHORTEST_GAP_H = 0.25
CELLS_AGREE = 0.005  # of the stack's voltage


@dataclass(frozen=True)
class Log:
    """A frame with units in its column names, and sentences that say what was read."""

    frame: pd.DataFrame
    notes: tuple[str, ...]


def read_log(
    source: Source, columns: Options | None = None, area_cm2: float | None = None, sensors: bool = True
) -> Log:
    """Read every row of a log, in time order and with a positive current under load.

    Parameters
    ----------
    source
        A file, a folder, a list of parts or a DataFrame.
    columns
        What the headers leave open, as in {"voltage": "Ustack [mV]", "date": "day-first"}.
    area_cm2
        The cell's area, which turns a current density into a current.
    sensors
        False leaves out temperatures, pressures and flows.

    Returns
    -------
    Log
        Its `frame` has `time_h`, `current_a` and `voltage_v`, and any `operating_h`, cells and sensors.
        Spikes and idle rows stay in. Its `notes` say what was read and what was left out.
    """
    rows, scan = _scan_rows(source, settings_of(columns, LOG_ROLES, area_cm2, sensors))
    return _log(rows, [*scan.notes, _gaps(rows["time_h"])])


def _scan_rows(source: Source, settings: Settings) -> tuple[Rows, Scan]:
    """Every complete row, on the log's clock."""

    def each_alone(rows: pl.LazyFrame) -> pl.LazyFrame:
        return rows.with_columns(last_h="time_h", rows=1, spell="row").rename({"time_h": "first_h"})

    rows, scan = scan_log(source, replace(settings, whole=True), each_alone)
    return {"time_h": rows["first_h"]} | {name: rows[name] for name in rows if name not in BOOKKEEPING}, scan


def read_duty(source: Source, columns: Options | None = None) -> Log:
    """Read a planned or logged duty into `time_h` and `current_a`. It needs no voltage."""
    rows, scan = _scan_rows(source, settings_of(columns, ("time", "current"), sensors=False))
    return _log({name: rows[name] for name in ("time_h", "current_a")}, scan.notes)


def read_curve(source: Source, columns: Options | None = None, area_cm2: float | None = None) -> Log:
    """Read a polarization curve, in the order measured.

    Parameters
    ----------
    source
        A file, a list of its parts or a DataFrame.
    columns
        As for `read_log`. One mapping serves a log and its curve: names that the curve lacks are passed
        over, and "curve-current", "curve-voltage" and "curve-sheet" name the curve's own.
    area_cm2
        The cell's area, which turns a current density into a current.

    Returns
    -------
    Log
        Its `frame` has `current_a` and `voltage_v`, and any cells and sensors.
    """
    settings, files, scan = settings_of(columns, CURVE_ROLES, area_cm2), list_parts(source), Scan()
    if len(files) > 1 and files[0].found:
        raise InputError(
            f"The folder holds several files: {listed([f.name for f in files])}. Name the curve."
        )
    chunks = []
    for n in naming_of([file.name for file in files]).order:
        with blaming(files[n].name):
            chunks += _curve_chunks(files[n], settings, scan.notes)
    table = pl.concat(chunks, how="diagonal").with_columns(rows=1)
    rows = usable({column.name: column.to_numpy() for column in table}, scan)
    scan.rows = len(rows.pop("rows"))
    check_rows(scan, [file.name for file in files])
    notes = [*dict.fromkeys(scan.notes), f"Read {scan.rows:,} rows of the curve."]
    return _log(rows, notes + left_out_notes(scan.left_out))


def _curve_chunks(file: File, settings: Settings, notes: list[str]) -> list[pl.DataFrame]:
    shared = {role: settings.headers[role] for role in CURVE_ROLES if role in settings.headers}
    own = {
        role: settings.headers[key] for role in CURVE_ROLES if (key := f"curve-{role}") in settings.headers
    }
    chunks = []
    sheets: list[str] = []
    tables = open_tables(file.item, replace(settings, headers=shared | own))
    for_table = [
        replace(settings, headers={role: text for role, text in shared.items() if _names(table, text)} | own)
        for table in tables
    ]
    curves = [pair for pair in zip(tables, for_table, strict=True) if has_roles(pair[0].columns, pair[1])]
    for table, its_settings in curves or [(tables[0], for_table[0])]:
        channels = choose(table, its_settings)
        chunks.append(converted(table.whole().lazy(), channels).collect(engine="in-memory"))
        lacking = [text for role, text in shared.items() if role not in its_settings.headers]
        notes += [f"The curve has no column {text!r}, so its own headers were used." for text in lacking]
        notes += describe(channels)
        sheets += filter(None, [table.sheet])
    if len(sheets) > 1:
        raise InputError(
            f"the data could be on sheet {listed(sheets)}. "
            f"Choose one, as in {column_setting('sheet', sheets[0])}."
        )
    return chunks


def _names(table: Table, wanted: str) -> bool:
    """Whether `wanted` names one of the table's columns, without contradicting a unit that it states."""
    for asked in asked_for(table.columns, wanted):
        stated = table.columns[asked.position].conversion
        if not stated.suffix or stated == asked.conversion or wanted.startswith(f"{asked.header} "):
            return True
    return False


def _log(rows: Rows, notes: list[str]) -> Log:
    if load_sign(rows["current_a"], ~np.isin(np.abs(rows["current_a"]), ERROR_CODES_A)) < 0:
        rows, notes = rows | {"current_a": -rows["current_a"]}, [*notes, FLIPPED]
    frame = pd.DataFrame(rows)
    return Log(frame, (*notes, *_against_cells(frame)))


def _gaps(time_h: FloatArray) -> str:
    steps_h = np.diff(time_h, append=time_h[-1])
    longest_step_h = max(3 * np.quantile(steps_h[:100_000], 0.9, method="lower"), SHORTEST_GAP_H)
    if not len(gaps_h := steps_h[steps_h > longest_step_h]):
        return f"There are no gaps of over {longest_step_h:.3g} h."
    return (
        f"Gaps: {len(gaps_h):,}, {gaps_h.sum():,.1f} h in all; "
        f"the longest is {gaps_h.max():,.1f} h, from {time_h[steps_h.argmax()]:,.1f} h."
    )


def cell_voltages(frame: pd.DataFrame) -> pd.DataFrame:
    """The columns `cell_1_v`, `cell_2_v` and so on."""
    return frame.filter(regex=r"^cell_\d+_v$")


def _against_cells(frame: pd.DataFrame) -> list[str]:
    """A sentence, if the cells' voltages do not add up to the stack's."""
    frame = frame.iloc[:: len(frame) // 5000 + 1]
    if (cells := cell_voltages(frame)).empty:
        return []
    working = frame["voltage_v"] > frame["voltage_v"].quantile(0.9) / 2
    excess_v = (cells.sum(axis=1, skipna=False) - frame["voltage_v"])[working].dropna()
    usual_v = excess_v.median()
    if excess_v.empty or abs(usual_v) <= CELLS_AGREE * frame["voltage_v"][working].median():
        return []
    return [
        f"The stack voltage is {abs(usual_v) * 1e3:,.0f} mV {'below' if usual_v > 0 else 'above'} "
        f"the sum of the cell voltages ({cells.shape[1]} logged). The stack's was used."
    ]


def table_files(source: str | Path) -> list[Path]:
    """The file itself, or the readable files that lie directly in a folder."""
    return [file.item for file in list_parts(source) if "/" not in file.name and isinstance(file.item, Path)]


def sheet_names(path: str | Path) -> list[str]:
    """The sheets of a workbook. Other formats have none."""
    if Path(path).suffix.lower() not in WORKBOOKS:
        return []
    with blaming(Path(path).name), open_workbook(Path(path)) as book:
        return list(book.sheet_names)


def read_numbers(source: Source, columns: Options | None = None) -> dict[Column, FloatArray]:
    """Every column of one table as it is written, with NaN where a cell holds no number."""
    with _fullest_table(source, columns) as table:
        cells = table.whole().get_columns()
        return {column: numbers(cells[column.position], table.mark, column.unit) for column in table.columns}


def read_texts(source: Source, column: Column, columns: Options | None = None) -> list[str]:
    """The cells of one column of `read_numbers` as text."""
    with _fullest_table(source, columns) as table:
        return table.whole().get_columns()[column.position].cast(pl.String).fill_null("").to_list()


@contextmanager
def _fullest_table(source: Source, columns: Options | None) -> Iterator[Table]:
    file = list_parts(source)[0]
    with blaming(file.name):
        tables = open_tables(file.item, replace(settings_of(columns, roles=()), headers={}))
        table = max(tables, key=lambda table: sum(len(column.examples) for column in table.columns))
        if not table.columns:
            raise InputError("there is no table.")
        yield table
