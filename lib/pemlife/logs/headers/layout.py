"""Which row of a table holds the names, and which the units."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice, pairwise
from typing import Any

from pemlife.core import InputError
from pemlife.logs.headers import Column, text_of
from pemlife.logs.headers.roles import candidates, is_known
from pemlife.logs.headers.settings import Settings
from pemlife.logs.headers.units import spelling, split_header
from pemlife.logs.values.dates import is_stamp
from pemlife.logs.values.numbers import TO_ONES, is_number

Row = Sequence[Any]

HEAD_ROWS, MAX_COLUMNS = 300, 5000
SET_POINT_ROWS = 10  # a table of so few rows above the log may be the test's programme
SAVE_APART = "Save the rows under each header as a file of their own."
LETTER = re.compile("[a-zA-Z]")
LOAD_OR_AGE = re.compile(
    r"\s*(curr|strom|courant|volt|age|cycle|freq|hours|time|[ij](_|\s*/|$)|.*[(\[]m?A(/cm.*)?[)\]])",
    re.I,
)
# Public layouts that print no units: the names that identify each, and its units by the start of a name.
LAYOUTS = {
    "PHM 2014": (
        {"utot", "i", "tinh2"},
        {"time": "h", "u": "V", "i$": "A", "t": "°C", "p": "mbara", "d": "l/min", "hr": "%"},
    ),
    "Tongji": (
        {"totalanodestackflow", "tempanodeendplate", "tempanodedewpointwater"},
        {"(elapsed)?time$": "s", "current$": "A", "voltage$": "V", "power$": "W", "pressure": "kPag"}
        | {"temp": "°C", "total": "NLPM"},
    ),
    "stack table": ({"iexp", "vexp"}, {"iexp": "A", "vexp": "V"}),
}


@dataclass(frozen=True)
class Header:
    """The columns, and the rows from `top` up to `data_row` that name them. The best has most `fit`."""

    columns: list[Column]
    top: int = 0
    data_row: int = 0
    fit: tuple[int, ...] = ()


def find_header(rows: Sequence[Row], settings: Settings) -> Header:
    """The row of words that names most of the roles. A table without one gets the names #1, #2 and so on."""
    if max(map(len, rows), default=0) > MAX_COLUMNS:
        raise InputError(f"the table is over the limit of {MAX_COLUMNS:,} columns.")
    rows = [_unquoted(row, below) for row, below in pairwise([*rows, []])]
    data = [n for n, row in enumerate(rows) if _is_data(row) and not _names_columns(row, rows[n + 1 : n + 5])]
    texts = {n: "".join(map(text_of, rows[n])) for n in sorted(set(range(len(rows))) - set(data))}
    worded = [n for n, text in texts.items() if text and not is_number(text) and not is_stamp(text)]
    naming = [n for n in worded if not data or sum(bool(text_of(cell)) for cell in rows[n]) > 1]
    headers = [_header_at(n, rows, worded, data, settings) for n in naming]
    if data and not any(n < data[-1] for n in naming):
        numbered = [_column(n, "", "") for n in range(len(rows[data[0]]))]
        headers.append(Header(numbered, top=data[0], data_row=data[0], fit=(0,)))
    best = max(headers, key=lambda header: header.fit, default=Header([]))
    if any(_begins_the_table(header, best, data) for header in headers):
        raise InputError(f"a later header, in row {best.top + 1}, adds to the first. {SAVE_APART}")
    return replace(best, columns=_with_examples(best.columns, rows[best.data_row :], 100))


def _begins_the_table(earlier: Header, later: Header, data: list[int]) -> bool:
    """Whether an earlier header has rows of its own, and no column that the later one lacks."""
    names, later_names = ({column.header for column in header.columns} for header in (earlier, later))
    return names <= later_names and sum(earlier.data_row <= n < later.top for n in data) > SET_POINT_ROWS


def _unquoted(row: Row, below: Row) -> Row:
    """Autolab and ZPlot put all names in one quoted cell. A title differs in their number, or has no unit."""
    if not row or any(row[1:]) or not all(is_number(cell) or is_stamp(cell) for cell in below):
        return row
    for between in r"\s*[\t;,]\s*", r"\s\s+", r"\s+(?![(\[])":
        names = re.split(between, str(row[0]).strip())
        if len(names) == len(below) > 1 and any(spelling(split_header(name)[1]) for name in names):
            return names
    return row


def _is_data(row: Row) -> bool:
    return _holds_two_values("\0".join(map(str, row)).translate(TO_ONES))


@lru_cache
def _holds_two_values(shapes: str) -> bool:
    values = (shape for shape in shapes.split("\0") if is_number(shape) or is_stamp(shape))
    return len(list(islice(values, 2))) == 2


def _names_columns(row: Row, below: Sequence[Row]) -> bool:
    """Whether a row of numbers is a header, as "Current (A), 0, 500" is: a load or an age heads numbers."""
    if not LETTER.search("".join(map(str, row))):  # as in most rows
        return False
    named = (n for n, cell in enumerate(row) if isinstance(cell, str) and LOAD_OR_AGE.match(cell))
    return any(is_number(other[n]) for n in named for other in below if n < len(other))


def _is_units(row: Row) -> bool:
    filled = [text for cell in row if (text := text_of(cell))]
    return sum(bool(spelling(text)) for text in filled) >= max(2, len(filled) / 4)


def _header_at(
    at: int, rows: Sequence[Row], worded: list[int], data: list[int], settings: Settings
) -> Header:
    start = next((n for n in data if n > at), len(rows))
    beside = (n for n in (at + 1, at - 1, at + 2) if n in worded and n < start)
    units_at = next((n for n in beside if _is_units(rows[n])), at)
    units = dict(enumerate(rows[units_at])) if units_at != at else {}
    columns = [_column(n, name, units.get(n, "")) for n, name in enumerate(rows[at])]
    columns = _with_examples(_with_layout_units(columns), rows[start : start + 5], 1)
    found = {role: some[0] for role in settings.roles if (some := candidates(columns, role, settings))}
    fit = (
        len(found),
        sum(is_known(column, role) for role, column in found.items()),
        start < min(at + 4, len(rows)),  # a title stands further from the numbers than a header
        sum(bool(column.conversion.suffix) for column in columns),
        sum(bool(column.name) for column in columns),
    )
    while start > at + 1 and any(map(is_number, rows[start - 1])):  # first rows that lack a value
        start -= 1
    return Header(columns, min(at, units_at), start, fit)


def _column(position: int, cell: Any, unit_cell: Any) -> Column:
    header = text_of(cell).lstrip("#% ")
    name, unit = split_header(re.sub(r"(?<=[)\]])\.\d+$", "", header))  # pandas numbers a repeated header
    name = re.sub(r"\\\w+: ?\d+$", "", name)  # INCA adds the device, as in Voltage\CAN:1
    unit_below, bracketed = text_of(unit_cell).strip("()[]"), header.endswith((")", "]"))
    if unit_below and not (bracketed and spelling(unit)):  # "Cell V" over a row of units is a name alone
        name, unit = (name if bracketed or unit == unit_below else header), unit_below
    return Column(position, header or f"#{position + 1}", re.sub(r"\W+", "_", name.lower()).strip("_"), unit)


def _with_examples(columns: list[Column], rows: Sequence[Row], most: int) -> list[Column]:
    def values(position: int) -> tuple[Any, ...]:
        cells = (row[position] for row in rows if position < len(row))
        return tuple(islice((cell for cell in cells if cell is not None and str(cell).strip()), most))

    return [replace(column, examples=values(column.position)) for column in columns]


def layout_of(columns: Sequence[Column]) -> str:
    keys = {column.key for column in columns}
    return next((name for name, (marks, _) in LAYOUTS.items() if marks <= keys and len(keys) < 30), "")


def _with_layout_units(columns: list[Column]) -> list[Column]:
    if not (layout := layout_of(columns)):
        return columns
    units = LAYOUTS[layout][1]
    return [
        replace(c, unit=c.unit or next((unit for start, unit in units.items() if re.match(start, c.key)), ""))
        for c in columns
    ]
