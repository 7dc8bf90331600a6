"""The parts of a log, in order, each as chunks in our names and units."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from pemlife.core import InputError
from pemlife.logs.headers import (
    ROLES,
    Column,
    NotALog,
    Options,
    choose,
    layout_of,
    listed,
    option,
    other_channels,
)
from pemlife.logs.tables import HEAD_ROWS, SUFFIXES, UNREADABLE, Table, open_table
from pemlife.logs.units import KPA, spelling
from pemlife.logs.values import is_stamp, numbers, stamp_hours

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame | Sequence[str | os.PathLike[str] | pd.DataFrame]
MAX_PARTS = 20_000
PHM_OTHERS = re.compile(r"FC\d_(Pola|EIS)")  # beside the parts in PHM 2014's archive, and slow to open
OUR_NAMES = {
    "time": "time_h",
    "current": "current_a",
    "voltage": "voltage_v",
    "temperature": "temperature_c",
    "pressure": "pressure_kpa",
}
CHOICES = {
    "date": ("day-first", "month-first", "year-first"),
    "decimal": ("comma", "point"),
    "clock": ("restarts", "continues"),
}


@dataclass(frozen=True)
class Part:
    """An open table, and the column behind each of our names. `date` goes with a time of day."""

    table: Table
    channels: dict[str, Column]
    date: Column | None
    area_cm2: float


def checked_options(columns: Options | None, area_cm2: float | None) -> dict[str, str]:
    """The `columns` mapping with its keys and choices checked."""
    known = [*ROLES, "curve-current", "curve-voltage", "curve-sheet", "area", "sheet", *CHOICES]
    if not hasattr(columns or {}, "items"):
        raise InputError(f"The columns must be a mapping such as {{'time': 'Time [s]'}}, not {columns!r}.")
    options = {str(role).strip().lower(): str(value).strip() for role, value in (columns or {}).items()}
    for role, value in options.items():
        if role not in known:
            raise InputError(f"--column has no role {role!r}. The roles are {', '.join(known)}.")
        if value not in CHOICES.get(role, [value]):
            raise InputError(f"--column {role} must be {' or '.join(CHOICES[role])}, not {value!r}.")
    if area_cm2 is not None:
        options.setdefault("area", str(area_cm2))
    if not 0 < pd.to_numeric(options.get("area", "1"), errors="coerce") < 1e5:
        raise InputError(f"The area must be a positive number of cm², not {options['area']!r}.")
    return options


def _natural(path: Path) -> list[int | str]:
    return [
        int(piece) if n % 2 else piece
        for n, piece in enumerate(re.split(r"([0-9]+)", str(path.with_suffix("")).lower()))
    ]


def list_parts(source: Source) -> list[tuple[str, Path | pd.DataFrame, bool]]:
    """Each part's name, the part, and whether it was merely found in a folder.

    Numbered files go in natural order (50_h before 100_h), however the shell listed them.
    """
    given = [source] if isinstance(source, str | os.PathLike | pd.DataFrame) else list(source)
    items = [item if isinstance(item, pd.DataFrame) else Path(item).expanduser() for item in given]
    paths = [item for item in items if isinstance(item, Path)]
    if len(paths) == len(items) and len({tuple(_natural(path)[::2]) for path in paths}) == 1:
        items = sorted(paths, key=_natural)
    parts: list[tuple[str, Path | pd.DataFrame, bool]] = []
    for n, item in enumerate(items):
        if isinstance(item, pd.DataFrame):
            parts.append((f"table {n + 1}" if len(items) > 1 else "table", item, False))
            continue
        with blaming(str(item)):
            if not item.is_dir():
                item.stat()
                parts.append((item.name, item, False))
                continue
            inside = sorted(
                (p for p in item.iterdir() if not p.name.startswith((".", "~$"))),
                key=lambda p: (_natural(p), p),
            )
            files = [p for p in inside if p.suffix.lower() in SUFFIXES and p.is_file()]
            if not files:
                folders = [p.name for p in inside if p.is_dir()]
                raise InputError(
                    "the folder holds no CSV, TSV, xlsx or Parquet file."
                    + f" Name one of its folders: {listed(folders)}." * bool(folders)
                )
            parts += [(p.name, p, True) for p in files]
    if not 0 < len(parts) <= MAX_PARTS:
        raise InputError(f"A log needs from 1 to {MAX_PARTS:,} files, not {len(parts):,}.")
    return parts


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Put the file's name before whatever goes wrong with it."""
    try:
        yield
    except InputError as error:
        if not str(error)[0].islower():  # a whole sentence already
            raise
        raise type(error)(f"In {name!r}, {error}") from error
    except UNREADABLE as error:
        raise InputError(f"Cannot read {name!r}: {getattr(error, 'strerror', None) or error}.") from error


def open_part(table: Table, roles: Sequence[str], options: Options, sensors: bool = True) -> Part:
    """Choose the columns. Without `sensors`, only the cell voltages join time, current and voltage."""
    if all(column.example is None for column in table.columns):
        raise NotALog(
            f"there is no row with two numbers or more in the first {HEAD_ROWS} lines. "
            f"The columns needed are {', '.join(roles)}."
        )
    chosen = choose(
        table.columns, [*roles, *(r for r in ("temperature", "pressure") if r in options)], options
    )
    if len({c.position for c in chosen.values()}) < len(chosen):
        raise InputError("one column is named for two roles.")
    current = chosen["current"]
    if current.conversion.suffix == "a_cm2" and "area" not in options:
        raise InputError(
            f"the column {current.header!r} is a current density. "
            "Give the cell's area in cm², as in --column area=25."
        )
    channels = {OUR_NAMES[role]: column for role, column in chosen.items() if role != "date"}
    for name, column in other_channels(table.columns, chosen).items():
        if sensors or name.endswith(("_v", "_h")):
            channels.setdefault(name, column)
    return Part(table, channels, chosen.get("date"), float(options.get("area", "nan")))


def chunks(part: Part, order: Callable[[], str]) -> Iterator[pd.DataFrame]:
    """The part's rows in our names and units, with NaN where a cell holds no number."""
    for cells in part.table.chunks(list(dict.fromkeys(filter(None, [*part.channels.values(), part.date])))):
        frame = {}
        for name, column in part.channels.items():
            suffix, scale, offset = column.conversion
            written = cells[column.position]
            if name == "time_h" and is_stamp(column.example):
                if part.date:
                    written = (
                        cells[part.date.position].astype("string").str.removesuffix(" 00:00:00")
                        + " "
                        + written.astype("string")
                    )
                frame[name] = stamp_hours(written, order) if len(written) else np.empty(0)
            else:
                values = numbers(written, part.table.mark, column.unit, often_thousands=scale < 1)
                scale *= part.area_cm2 if suffix == "a_cm2" else 1
                frame[name] = values if (scale, offset) == (1, 0) else values * scale + offset
        if "voltage_v" not in frame:
            frame["voltage_v"] = np.zeros(len(cells))
        if len(cells):
            yield pd.DataFrame(frame, copy=False)


def describe(part: Part) -> Iterator[str]:
    """Sentences on the columns and units taken."""
    taken, others = [], {}
    for name, column in part.channels.items():
        if name in ("time_h", "current_a", "voltage_v"):
            unit = "time stamps" if is_stamp(column.example) else column.unit
            unit = unit.upper() if unit in ("a", "v") else unit
            area = f" on {part.area_cm2:g} cm²" * (column.conversion.suffix == "a_cm2")
            taken.append(f"{name[:-2]} from {column.header!r} ({unit}{area})")
        else:
            others[name] = column
    layout = layout_of(part.table.columns)
    yield f"Took {', '.join(taken)}" + f", in the {layout} layout" * bool(layout) + "."
    if others:
        yield f"Also took {listed([c.header for c in others.values()], 6)}."
    if vague := [c.header for name, c in others.items() if spelling(c.unit) in KPA and c.header != name]:
        yield (
            f"Pressure in {listed(vague, 3)} may be gauge or absolute, so no atmosphere was added. "
            f"To settle it, use {option('pressure', f'{vague[0]} [kPag]')} with the right unit."
        )


def open_log(item: Path | pd.DataFrame, options: Options, sensors: bool, roles: Sequence[str]) -> Part:
    """One part of a log."""
    if isinstance(item, Path) and PHM_OTHERS.match(item.name):
        raise NotALog("there is a polarization curve or a spectrum, not a log.")
    return open_part(open_table(item, options), roles, options, sensors)
