"""A small function for each file format. Each gives raw tables: one, or one for each sheet or group."""

import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import pandas as pd
import polars as pl

from pemlife.core import InputError
from pemlife.logs.formats.recordings import RAW_CAN, read_matlab, read_mdf, read_tdms
from pemlife.logs.formats.tables import (
    EXPORT,
    Table,
    frame_table,
    one_column_each,
    signals_table,
    typed_table,
)
from pemlife.logs.formats.text import read_text
from pemlife.logs.formats.workbooks import WORKBOOKS, read_workbook
from pemlife.logs.headers import NotALog, listed
from pemlife.logs.headers.settings import Settings

MAX_FILE_GB, MAX_WORKBOOK_GB = 100.0, 0.3
TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".gz", ".dta", ".mpt", ".lvm", ".fcd", ".log", ".asc", ".z")
OTHER_FORMATS = {
    ".zip .7z .rar .tar": "an archive. Unpack it, and name the folder of one stack.",
    ".mpr": "an EC-Lab raw file. Export it as text (.mpt).",
    ".blf .trc": RAW_CAN,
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
    most_gb = MAX_WORKBOOK_GB if suffix in WORKBOOKS else MAX_FILE_GB
    if item.stat().st_size > most_gb * 1e9:
        raise InputError(f"the file is over the limit of {most_gb:g} GB. Split it into parts.")
    for suffixes, what in OTHER_FORMATS.items():
        if suffix in suffixes.split():
            raise NotALog(f"there is {what}")
    tables = READERS.get(suffix, read_text)(item, settings)
    if settings.sheet and (sheets := [table.sheet for table in tables if table.sheet]):
        if settings.sheet not in sheets:
            raise InputError(f"there is no sheet {settings.sheet!r} among {listed(sheets)}.")
        tables = [table for table in tables if table.sheet == settings.sheet]
    if not tables:
        raise NotALog("there is no table.")
    return [one_column_each(table, settings) for table in tables]


def _parquet(path: Path, settings: Settings) -> list[Table]:
    return [replace(typed_table(pl.scan_parquet(path, glob=False), settings), is_long=True)]


def _json(path: Path, settings: Settings) -> list[Table]:
    content = json.loads(path.read_bytes())
    if isinstance(content, dict):
        return [signals_table([item for item in content.items() if isinstance(item[1], list)], settings)]
    return [frame_table(pd.DataFrame(content if isinstance(content, list) else []), settings)]


READERS: dict[str, Callable[[Path, Settings], list[Table]]] = {
    **dict.fromkeys(WORKBOOKS, read_workbook),
    ".parquet": _parquet,
    ".json": _json,
    ".tdms": read_tdms,
    **dict.fromkeys((".mf4", ".mdf"), read_mdf),
    ".mat": read_matlab,
}
