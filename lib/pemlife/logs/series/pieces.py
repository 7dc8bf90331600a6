"""Files, folders, sheets and long tables, cut into pieces that each hold a measurement at one age."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pemlife.arguments import column_setting
from pemlife.core import FloatArray, InputError
from pemlife.logs import headers
from pemlife.logs.headers import Column
from pemlife.logs.headers.roles import SERIAL
from pemlife.logs.read import read_numbers, read_texts, sheet_names, table_files
from pemlife.logs.series.ages import Age, AgeUnit, age_in

Numbers = dict[Column, FloatArray]

# Roles in `columns` that only a series of curves or spectra has. The reader of tables is not told of them.
OWN_ROLES = ("age", "resistance", "frequency", "real", "imaginary")
AGE_COLUMN = re.compile(
    r"(stack|test|cell|total)?((age|ageing|aging|operating|operation)(time|hours|hrs|cycles)?"
    r"|(op|run)(hours|hrs|time))"
)
MAYBE_AGE = re.compile(r"cycle|hour|hrs|stunden|time|duration|^[th]$")
LOAD = re.compile(r"(\d+(?:[.,]\d+)?)[ _(\[]*(m?A(?:[/ _]?cm\^?-?2)?)(?![a-z])")
UNNAMED_SHEET = re.compile(r"(sheet|tabelle|feuil|feuille|hoja|foglio|blad) ?\d+", re.I)
FEWEST_ROWS = 4  # at each age of a long table
SESSION_H = 24  # in a file that is named for its age, a shorter time is the instrument's own
SAME_AGE_H = 0.5  # an hour meter that ticks on during a sweep moves less than this from row to row


@dataclass(frozen=True)
class Piece:
    """The columns of one measurement, and its age if that is written anywhere."""

    name: str
    numbers: Numbers
    age: Age | None
    folder: Path | None = None


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Start any refusal with the name of the piece that it is about."""
    try:
        yield
    except InputError as error:
        cause = str(error).removeprefix("In 'table', ")  # as the reader calls a frame
        raise InputError(f"In {name}: {cause}") from error


def reader_options(columns: Mapping[str, str]) -> dict[str, str]:
    return {role: value for role, value in columns.items() if role not in OWN_ROLES}


def asked_for(numbers: Numbers, role: str, columns: Mapping[str, str]) -> Column | None:
    """The column that the user named for a role, with the unit that they gave it."""
    if role not in columns:
        return None
    if found := headers.asked_for(list(numbers), columns[role]):
        return found[0]
    among = headers.listed([column.header for column in numbers])
    raise InputError(f"There is no {role} column named {columns[role]!r} among {among}.")


def values_of(numbers: Numbers, column: Column) -> FloatArray:
    """The values at a column's position, whatever unit it has been given since."""
    return next(values for own, values in numbers.items() if own.position == column.position)


def read_pieces(sources: Any, columns: Mapping[str, str]) -> tuple[list[Piece], list[str]]:
    """The pieces of a file, a folder, a frame, a list of them, or a mapping from age to one; and notes."""
    if isinstance(sources, Mapping):
        return [_keyed_piece(age, source, columns) for age, source in sources.items()], []
    single = isinstance(sources, str | os.PathLike | pd.DataFrame)
    pieces, notes = [], []
    for number, source in enumerate([sources] if single else sources, 1):
        if isinstance(source, pd.DataFrame):
            pieces += _table_pieces(f"table {number}", source, None, columns)
            continue
        for path in table_files(source):
            try:
                pieces += [
                    replace(piece, folder=path.resolve().parent) for piece in _file_pieces(path, columns)
                ]
            except InputError as error:
                # A folder's notes and lists are passed over. A file that claims an age must be read.
                if path == Path(source).expanduser() or age_in(path.stem):
                    raise
                notes.append(f"Passed over {path.name}. {error}")
    return pieces, notes


def _keyed_piece(age: float, source: Any, columns: Mapping[str, str]) -> Piece:
    name = f"table {age:g}" if isinstance(source, pd.DataFrame) else Path(source).name
    return Piece(name, read_numbers(source, reader_options(columns)), Age(float(age)))


def _file_pieces(path: Path, columns: Mapping[str, str]) -> list[Piece]:
    sheets = [] if "sheet" in columns else sheet_names(path)
    ages = {sheet: age for sheet in sheets if not UNNAMED_SHEET.fullmatch(sheet) and (age := age_in(sheet))}
    if len(ages) < 2:
        return _table_pieces(path.name, path, age_in(path.stem), columns)
    pieces = []
    for sheet, age in ages.items():
        pieces += _table_pieces(f"{path.name}, sheet {sheet}", path, age, {**columns, "sheet": sheet})
    return pieces


def _table_pieces(name: str, source: Any, age: Age | None, columns: Mapping[str, str]) -> list[Piece]:
    """The table whole, or cut by its column of ages."""
    numbers = read_numbers(source, reader_options(columns))
    if not any(np.isfinite(values).sum() >= 2 for values in numbers.values()):
        raise InputError(f"{name} holds no table of numbers.")
    with naming(name):
        for column in numbers:
            if SERIAL.fullmatch(column.key) and not column.unit:
                stacks = set(read_texts(source, column, reader_options(columns))) - {""}
                if 1 < len(stacks) < len(numbers[column]) / FEWEST_ROWS:
                    raise InputError(f"The column {column.header!r} names several stacks. Give one stack.")
        chosen = asked_for(numbers, "age", columns)
        for column in [chosen] if chosen else _age_candidates(numbers):
            values = values_of(numbers, column)
            texts = read_texts(source, column, reader_options(columns)) if np.isnan(values).any() else []
            ages, unit = _row_ages(column, values, texts)
            stated = chosen is not None or AGE_COLUMN.fullmatch(column.key) is not None
            if stated and np.isinf(ages).any() and np.isfinite(ages).any():
                raise InputError(f"The column {column.header!r} holds a label that is no age. Use a number.")
            if stated and column.unit and not unit:
                raise InputError(
                    f"The unit of {column.header!r} is not one of age. Give hours, days, weeks or cycles."
                )
            known = ages[np.isfinite(ages)]
            # One age for the whole table goes before a bare number in its name, but not before "500 h".
            gives_one_age = stated and len(np.unique(known)) == 1
            constant = np.nanmin(values, initial=np.inf) == np.nanmax(values, initial=-np.inf)
            if gives_one_age and (age is None or chosen or (constant and not age.certain)):
                return _cut(name, numbers, column, ages, unit)
            is_own_clock = age and not stated and unit == "hours" and known.size and np.ptp(known) < SESSION_H
            if not is_own_clock and _parts_the_table(ages, numbers, stated):
                return _cut(name, numbers, column, ages, unit)
            if chosen:
                raise InputError(
                    f"{column_setting('age', column.header)} does not part the table into whole measurements."
                )
    return [Piece(name, numbers, age)]


def _age_candidates(numbers: Numbers) -> list[Column]:
    """Columns that are called an age, then those that count time or cycles, then one of labels."""
    timed = [column for column in numbers if column.conversion.suffix in ("h", "")]
    called = [column for column in timed if AGE_COLUMN.fullmatch(column.key)]
    counting = [column for column in timed if column.conversion.suffix or MAYBE_AGE.search(column.key)]
    labels = [column for column in timed if column.example and np.isnan(numbers[column]).all()]
    return list(dict.fromkeys([*called, *counting, *(c for c in labels if _label_age(str(c.example)))]))


def _label_age(label: str) -> Age | None:
    """The age in a cell such as "BOL" or "500 h". A time of day, or "EOL", gives none."""
    age = None if ":" in label else age_in(label)
    return age if age and age.certain and not np.isnan(age.value) else None


def _row_ages(column: Column, values: FloatArray, texts: Sequence[str]) -> tuple[FloatArray, AgeUnit | None]:
    """Each row's age. An empty cell has that of the row above, and a label that is no age has infinity."""
    unit: AgeUnit | None = None
    if "cyc" in f"{column.header} {column.unit}".lower():
        unit = "cycles"
    elif column.conversion.suffix == "h" or re.search("hour|hrs", column.key):
        unit = "hours"
    ages = values * (1000 if column.unit.lower().startswith("kcyc") else column.conversion.scale)
    labels = np.array([text.strip() for text in texts])
    for label in set(labels[np.isnan(values)] if texts else []) - {""}:
        age = _label_age(label)
        ages[labels == label] = age.value if age else np.inf
        unit = unit or (age.unit if age else None)
    filled = pd.Series(ages).ffill()
    measurement = (~(filled.diff().abs() < SAME_AGE_H)).cumsum()
    return filled.groupby(measurement).transform("first").to_numpy(), unit


def _parts_the_table(ages: FloatArray, numbers: Numbers, stated: bool) -> bool:
    """Whether these are ages of whole measurements, and not a sweep's own clock or its count of repeats."""
    distinct, counts = np.unique(ages[np.isfinite(ages)], return_counts=True)
    if len(distinct) < 2 or np.isinf(ages).any():
        return False
    if not stated and np.all(np.diff(distinct) <= 1):
        return False
    return bool(loads_in_headers(numbers)) or bool(np.median(counts) >= FEWEST_ROWS)


def loads_in_headers(numbers: Numbers) -> dict[Column, tuple[float, str]]:
    """Each current and its unit, if a table has a curve in each row, under headers like "V at 0.8 A/cm²"."""
    found = {column: match for column in numbers if (match := LOAD.search(column.header))}
    loads = {column: (float(match[1].replace(",", ".")), match[2]) for column, match in found.items()}
    return loads if len(loads) >= FEWEST_ROWS else {}


def _cut(name: str, numbers: Numbers, column: Column, ages: FloatArray, unit: AgeUnit | None) -> list[Piece]:
    kept = {own: values for own, values in numbers.items() if own.position != column.position}
    distinct = pd.unique(ages[np.isfinite(ages)])
    return [
        Piece(
            name if len(distinct) == 1 else f"{name}, {column.header} = {age:g}",
            {own: values[ages == age] for own, values in kept.items()},
            Age(float(age), unit),
        )
        for age in distinct
    ]
