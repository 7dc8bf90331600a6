"""Cells to numbers: decimal marks, thousands separators and units written after the number."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any
from unicodedata import normalize

import polars as pl

from pemlife.arguments import column_setting
from pemlife.core import FloatArray, InputError
from pemlife.logs.values.dates import is_stamp

NUMBER = re.compile(r"[-+−]?[.,]?\d[\d.,'’ ]*([eE][-+]?\d+)? ?(m?[AV]|s|min|h)?")
COULD_BE_THOUSANDS = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
TO_ONES = str.maketrans("23456789", "1" * 8)  # many numbers have one shape, which is judged once


def is_number(cell: Any) -> bool:
    return NUMBER.fullmatch(normalize("NFKC", str(cell)[:100]).strip()) is not None


def decimal_mark(cells: Iterable[Any]) -> str:
    """The decimal mark that these cells prove, or "": 0,5 and 1.234,5 prove a comma; 1,234 proves nothing."""
    votes: Counter[str] = Counter()
    shapes = Counter(cell.strip().translate(TO_ONES) for cell in cells if isinstance(cell, str))
    for shape, count in shapes.items():
        marks = re.findall("[.,]", shape)
        is_marked_number = marks and is_number(shape) and not is_stamp(shape)
        if is_marked_number and not re.match(COULD_BE_THOUSANDS, shape.rstrip(" AVmsinh")):
            last, other = marks[-1], "." if marks[-1] == "," else ","
            votes[last if marks.count(last) == 1 else other] += count  # a decimal mark comes only once
    return max(votes, key=votes.__getitem__, default="")


def are_plain(cells: Iterable[str], mark: str) -> bool:
    """Whether no number among these cells has a unit, a separator or another sign that polars cannot read."""
    shapes = {cell.translate(TO_ONES) for cell in cells}
    plain = rf" *[-+]?[01]*([{mark}][01]*)?([eE][-+]?[01]+)?"
    return all(re.fullmatch(plain, shape) or not re.search(r"\d", shape) for shape in shapes)


def numbers(cells: pl.Series, mark: str, unit: str, often_thousands: bool = False) -> FloatArray:
    """Numbers, with NaN for anything else. `mark` is the table's decimal mark, for columns that prove none.

    Without a mark, 3,317 is 3.317 unless the unit is one in which both readings are plausible.
    """
    if cells.dtype.is_numeric():
        return cells.cast(pl.Float64).to_numpy()
    text = cells.cast(pl.String)
    if text.str.len_bytes().sum() > text.str.len_chars().sum():  # typographic signs
        text = text.str.normalize("NFKC").str.replace("−", "-")
    text = text.str.strip_chars().str.strip_suffix(unit).str.strip_chars_end()
    marked = text.filter(text.str.contains("[.,]"))
    mark = (
        decimal_mark(marked.gather_every(len(marked) // 300 + 1))
        or mark
        or _likely_mark(marked, often_thousands)
    )
    separator = "[.'’ ]" if mark == "," else "[,'’ ]"
    grouped = text.str.contains(rf"^[-+]?[1-9]\d{{0,2}}({separator}\d{{3}})+([{mark}]\d*)?$").fill_null(False)
    text = text.str.replace_all(separator, "").zip_with(grouped, text)
    return text.str.replace(mark, ".", literal=True).cast(pl.Float64, strict=False).to_numpy()


def _likely_mark(marked: pl.Series, often_thousands: bool) -> str:
    if (unclear := marked.filter(marked.str.contains(COULD_BE_THOUSANDS))).is_empty():
        return "."
    if often_thousands:
        raise InputError(
            f"the mark in {unclear[0]!r} could set off decimals or thousands. Say which mark is the decimal "
            f"one with {column_setting('decimal', 'comma')} or {column_setting('decimal', 'point')}."
        )
    return str(unclear[0][-4])
