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


def is_number(cell: Any) -> bool:
    return NUMBER.fullmatch(normalize("NFKC", str(cell)[:100]).strip()) is not None


def decimal_mark(cells: Iterable[Any]) -> str:
    """The decimal mark that these cells prove, or "": 0,5 and 1.234,5 prove a comma; 1,234 proves nothing."""
    votes: Counter[str] = Counter()
    for text in (cell.strip() for cell in cells if isinstance(cell, str) and is_number(cell)):
        marks = re.findall("[.,]", text)
        if marks and not is_stamp(text) and not re.match(COULD_BE_THOUSANDS, text.rstrip(" AVmsinh")):
            last, other = marks[-1], "." if marks[-1] == "," else ","
            votes[last if marks.count(last) == 1 else other] += 1  # a decimal mark comes only once
    return max(votes, key=votes.__getitem__, default="")


def numbers(cells: pl.Series, mark: str, unit: str, often_thousands: bool = False) -> FloatArray:
    """Numbers, with NaN for anything else. `mark` is the table's decimal mark, for columns that prove none.

    Without a mark, 3,317 is 3.317 unless the unit is one in which both readings are plausible.
    """
    if cells.dtype.is_numeric():
        return cells.cast(pl.Float64).to_numpy()
    text = cells.cast(pl.String).str.strip_chars()
    if text.str.len_bytes().sum() > text.str.len_chars().sum():
        text = text.str.normalize("NFKC").str.replace("−", "-")
    text = text.str.strip_suffix(unit).str.strip_chars_end()
    proven = decimal_mark(text.gather_every(len(text) // 100 + 1))
    mark = proven or mark or _likely_mark(text, often_thousands)
    separator = "[.'’ ]" if mark == "," else "[,'’ ]"
    if text.str.contains(separator).any():
        grouped = text.str.contains(rf"^[-+]?[1-9]\d{{0,2}}({separator}\d{{3}})+([{mark}]\d*)?$")
        text = text.str.replace_all(separator, "").zip_with(grouped.fill_null(False), text)
    return text.str.replace(mark, ".", literal=True).cast(pl.Float64, strict=False).to_numpy()


def _likely_mark(text: pl.Series, often_thousands: bool) -> str:
    marked = text.filter(text.str.contains("[.,]"))
    unclear = marked.filter(marked.str.contains(COULD_BE_THOUSANDS))
    if (proven := decimal_mark(marked.gather_every(len(marked) // 300 + 1))) or unclear.is_empty():
        return proven or "."
    if often_thousands:
        raise InputError(
            f"the mark in {unclear[0]!r} could set off decimals or thousands. Say which mark is the decimal "
            f"one with {column_setting('decimal', 'comma')} or {column_setting('decimal', 'point')}."
        )
    return str(unclear[0][-4])
