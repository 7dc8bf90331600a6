"""A small function for each file format. Each gives raw tables: one, or one for each sheet or group."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from pemlife.core import InputError
from pemlife.logs.formats.tables import (
    Table,
    frame_table,
    one_column_each,
    rows_table,
    signals_table,
    typed_table,
)
from pemlife.logs.formats.text import text_table, utf8_blocks
from pemlife.logs.headers import NotALog, listed
from pemlife.logs.headers.settings import Settings

Signal = tuple[str, Any]  # a header, and an array
MAX_FILE_GB, MAX_WORKBOOK_GB = 100.0, 0.3
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".gz", ".dta", ".mpt", ".lvm", ".fcd", ".log", ".asc")
NAME_FIELDS = ("name", "label", "names", "labels", "header", "headers", "columns")  # in a MATLAB struct
VALUE_FIELDS = ("data", "value", "values", "y")
EXPORT = "Export its time, current and voltage as CSV."
OTHER_FORMATS = {
    ".zip .7z .rar .tar": "an archive. Unpack it, and name the folder of one stack.",
    ".mpr": "an EC-Lab raw file. Export it as text (.mpt).",
    ".blf .trc": "a raw CAN trace. Decode it with its DBC file, and export MDF4 or CSV.",
    ".h5 .hdf5 .hdf .nc": f"an HDF5 or NetCDF file. {EXPORT}",
    ".dxd .d7d .dmd": f"a Dewesoft or Dewetron recording. {EXPORT}",
    ".nda .ndax .res .nox .ism .isw .idf": f"a cycler's or potentiostat's own file. {EXPORT}",
    ".db .sqlite .sqlite3 .mdb .accdb": f"a database. {EXPORT}",
    ".tdm .tdx": f"a DIAdem file. {EXPORT}",
    ".opj .opju": f"an Origin project. {EXPORT}",
    ".npy .npz .pkl .pickle .feather": f"a file of Python's. {EXPORT}",
    ".pdf .doc .docx .png .jpg": f"a document or a picture. {EXPORT}",
}


def open_tables(item: Path | pd.DataFrame, settings: Settings) -> list[Table]:
    """The tables in a frame or a file; only the sheet that the settings name, if it has sheets."""
    if isinstance(item, pd.DataFrame):
        return [one_column_each(frame_table(item, settings), settings)]
    suffix = item.suffix.lower()
    reader = READERS.get(suffix, _text)
    if item.stat().st_size > (most_gb := MAX_WORKBOOK_GB if reader is _workbook else MAX_FILE_GB) * 1e9:
        raise InputError(f"the file is over the limit of {most_gb:g} GB. Split it into parts.")
    for suffixes, what in OTHER_FORMATS.items():
        if suffix in suffixes.split():
            raise NotALog(f"there is {what}")
    tables = reader(item, settings)
    if settings.sheet and (sheets := [table.sheet for table in tables if table.sheet]):
        if settings.sheet not in sheets:
            raise InputError(f"there is no sheet {settings.sheet!r} among {listed(sheets)}.")
        tables = [table for table in tables if table.sheet == settings.sheet]
    if not tables:
        raise NotALog("there is no table.")
    return [one_column_each(table, settings) for table in tables]


def _text(path: Path, settings: Settings) -> list[Table]:
    head = next(utf8_blocks(path))
    if b"\0" in head[:200]:
        raise NotALog(f"there is neither text nor a binary format that can be read. {EXPORT}")
    if head.startswith(b"EXPLAIN"):
        return _gamry(b"".join(utf8_blocks(path)), settings)
    if ec_lab := re.search(rb"Nb header lines *: *(\d+)", head[:200]):
        return [text_table(lambda: utf8_blocks(path), settings, first_line=int(ec_lab[1]) - 1)]
    if not re.search(rb"[\t;|,]", head[-500:]):
        return [text_table(lambda: map(_spaces_to_tabs, utf8_blocks(path)), settings)]
    return [text_table(lambda: utf8_blocks(path), settings)]


def _spaces_to_tabs(block: bytes) -> bytes:
    """Spaces set columns apart, except before a unit in brackets."""
    return re.sub(rb"(?<=\S) +(?=[^ (\[])", b"\t", block)


def _table_in(text: bytes, settings: Settings) -> Table:
    return text_table(lambda: iter([text]), settings)


def _gamry(content: bytes, settings: Settings) -> list[Table]:
    """Each table is indented below a line such as "CURVE TABLE 600". OCVCURVE is the rest before a test."""
    bodies = re.findall(rb"(?m)^(?!OCVCURVE)\w+\tTABLE.*\n((?:\t.*\n?)+)", content)
    return [_table_in(body, settings) for body in bodies]


@contextmanager
def open_workbook(path: Path) -> Iterator[Any]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as book:
            yield book
    except CalamineError as error:
        raise InputError(f"the file is not a workbook that can be read ({error}).") from error


def _workbook(path: Path, settings: Settings) -> list[Table]:
    with open_workbook(path) as book:
        names = [settings.sheet] if settings.sheet in book.sheet_names else book.sheet_names
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
        rows = {name: sheet.to_python(skip_empty_area=False) for name, sheet in sheets.items()}
    return [_sheet(name, rows[name], settings) for name in names if rows[name]]


def _sheet(name: str, rows: list[list[Any]], settings: Settings) -> Table:
    if len(rows[0]) == 1:  # delimited text that Excel opened into one column
        text = "\n".join(str(cell) for (cell,) in rows).encode()
        return replace(_table_in(text, settings), sheet=name)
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


def _parquet(path: Path, settings: Settings) -> list[Table]:
    return [typed_table(pl.scan_parquet(path, glob=False), settings)]


def _json(path: Path, settings: Settings) -> list[Table]:
    content = json.loads(path.read_bytes())
    if isinstance(content, dict):
        return [signals_table([item for item in content.items() if isinstance(item[1], list)], settings)]
    return [frame_table(pd.DataFrame(content if isinstance(content, list) else []), settings)]


def _tdms(path: Path, settings: Settings) -> list[Table]:
    groups: dict[str, list[Signal]] = {}
    for group in _extra("nptdms").TdmsFile.read(path).groups():
        signals, last_timing = groups.setdefault(group.name, []), None
        for channel in group.channels():
            about = channel.properties
            timing = about.get("wf_increment"), about.get("wf_start_offset", 0), about.get("wf_start_time")
            if timing[0] and timing != last_timing:
                signals.append(_clock(timing[1] + timing[0] * np.arange(len(channel)), timing[2]))
            unit = about.get("unit_string") or about.get("NI_UnitDescription") or about.get("unit", "")
            signals.append((_with_unit(channel.name, unit), channel[:]))
            last_timing = timing
    return _grouped(groups, settings)


def _mdf(path: Path, settings: Settings) -> list[Table]:
    groups: dict[str, list[Signal]] = {}
    with _extra("asammdf").MDF(path) as file:
        for signal in file.iter_channels():
            if signal.samples.ndim == 1 and signal.samples.dtype.kind in "fiu":
                clock = _clock(signal.timestamps, file.start_time)
                values = signal.samples.astype(float)
                if signal.invalidation_bits is not None:
                    values[np.asarray(signal.invalidation_bits, bool)] = np.nan
                group = groups.setdefault(f"group {signal.group_index + 1}", [clock])
                group.append((_with_unit(signal.name, signal.unit), values))
    return _grouped(groups, settings)


def _matlab(path: Path, settings: Settings) -> list[Table]:
    from scipy.io import loadmat

    try:
        variables = loadmat(path, simplify_cells=True)
    except NotImplementedError as error:
        raise InputError("there is a MATLAB 7.3 file. Save it with -v7, or export it as CSV.") from error
    if not (signals := list(_matlab_signals("", variables))):
        raise NotALog("there is no array of numbers. Export a MATLAB table or timetable with writetable.")
    return [signals_table(signals, settings)]


def _matlab_signals(name: Any, value: Any, unit: Any = "") -> Iterator[Signal]:
    """The vectors in a variable. For a matrix, `name` and `unit` may be lists."""
    if isinstance(value, dict):
        yield from _struct_signals(name, value)
    elif isinstance(value, list):
        is_struct_per_row = all(
            isinstance(item, dict) and all(map(np.isscalar, item.values())) for item in value
        )
        if is_struct_per_row:
            yield from ((str(key), column) for key, column in pd.DataFrame(value).items())
        else:
            yield from (signal for item in value for signal in _matlab_signals(name, item))
    elif isinstance(value, np.ndarray) and value.dtype.kind in "fiu" and value.ndim <= 2 and value.size > 1:
        vectors = np.atleast_2d(value if len(value) < value.shape[-1] else value.T)
        names, units = (np.resize(np.asarray(texts, str), len(vectors)) for texts in (name, unit))
        yield from zip(map(_with_unit, names, units), vectors, strict=True)


def _struct_signals(name: Any, struct: dict[str, Any]) -> Iterator[Signal]:
    """A struct is one signal, with values, name and unit; or several, perhaps with a struct of units."""
    filled = {
        key.lower(): field for key, field in struct.items() if not isinstance(field, np.ndarray) or field.size
    }
    label = next((filled[key] for key in NAME_FIELDS if key in filled), name)
    units = filled.get("unit", filled.get("units", ""))
    for key, field in struct.items():
        if key.lower() in VALUE_FIELDS:
            yield from _matlab_signals(label, field, units)
        else:
            yield from _matlab_signals(key, field, units.get(key, "") if isinstance(units, dict) else "")


def _with_unit(name: str, unit: str) -> str:
    return f"{name} [{unit}]" if unit else str(name)


def _clock(seconds: Any, start: Any) -> Signal:
    """Time stamps if the recording knows when it started. Writers that do not know put 1904 or 1970."""
    if start is None or (start := pd.Timestamp(start)).year <= 1970:
        return "Time [s]", seconds
    return "Time", start + pd.to_timedelta(seconds, unit="s")


def _grouped(groups: dict[str, list[Signal]], settings: Settings) -> list[Table]:
    """Groups that repeat the same channels follow each other, like sheets. Others stand side by side."""
    channels = [tuple(name for name, _ in signals) for signals in groups.values() if signals]
    if len(set(channels)) < len(channels):
        return [signals_table(signals, settings, name) for name, signals in groups.items() if signals]
    return [signals_table([signal for signals in groups.values() for signal in signals], settings)]


def _extra(module: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f'the format needs {module}. Install it with: pip install "pemlife[binary]"'
        ) from error


def _guarded(reader: Callable[[Path, Settings], list[Table]], kind: str) -> Callable[..., list[Table]]:
    """The libraries for binary formats meet a damaged file with errors of every class."""

    def read(path: Path, settings: Settings) -> list[Table]:
        try:
            return reader(path, settings)
        except InputError:
            raise
        except Exception as error:
            raise InputError(f"the file is not {kind} that can be read ({error}).") from error

    return read


READERS: dict[str, Callable[[Path, Settings], list[Table]]] = {
    **dict.fromkeys(WORKBOOKS, _workbook),
    ".parquet": _parquet,
    ".json": _json,
    ".tdms": _guarded(_tdms, "a TDMS file"),
    **dict.fromkeys((".mf4", ".mdf"), _guarded(_mdf, "an MDF file")),
    ".mat": _guarded(_matlab, "a MATLAB file"),
}
