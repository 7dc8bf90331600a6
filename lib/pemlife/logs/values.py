"""Cells to numbers: decimal marks, thousands separators, dates and times of day."""

import re
from collections.abc import Callable, Iterable
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from pemlife.core import FloatArray, InputError

NUMBER = re.compile(r"[-+−]?[.,]?\d[\d.,'’ ]*([eE][-+]?\d+)? ?(m?[AV]|s|min|h)?")
DATE = r"^(\d{1,2})([./-])(\d{1,2})[./-](\d{4}|\d{2})\b"
MONTH = r"\d[ -][A-Za-z]{3,9}[ ,-]+\d\d|[A-Za-z]{3,9} \d+,? \d{4}"
STAMP = re.compile(
    rf"{DATE}|\d{{4}}[./-]\d\d?[./-]\d|(\d+ days?,? )?\d+:\d\d|(\w+,? )?\d?({MONTH})|\d{{8}}T\d"
)
COULD_BE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


def is_number(cell: Any) -> bool:
    return NUMBER.fullmatch(normalize("NFKC", str(cell)[:100]).strip()) is not None


def is_stamp(cell: Any) -> bool:
    """Whether a cell is a date, a time of day, both, or a duration such as 102:15:00."""
    return STAMP.match(str(cell)[:100].strip()) is not None


def decimal_mark(cells: Iterable[Any]) -> str:
    """The decimal mark that these cells prove, or "": 0,5 and 1.234,5 prove a comma; 1,234 proves nothing."""
    votes = {"": 0.5, ".": 0.0, ",": 0.0}
    for text in (cell.strip() for cell in cells if isinstance(cell, str)):
        marks = re.findall("[.,]", text)
        if (
            marks
            and is_number(text)
            and not is_stamp(text)
            and not COULD_BE_THOUSANDS.fullmatch(text.rstrip(" AVmsinh"))
        ):
            votes[marks[-1] if marks.count(marks[-1]) == 1 else ".,".replace(marks[-1], "")] += 1
    return max(votes, key=votes.__getitem__)


def numbers(cells: pd.Series, mark: str, unit: str, often_thousands: bool) -> FloatArray:
    """Numbers, with NaN for anything else. `mark` is the table's decimal mark, for columns that prove none.

    Without a mark, 3,317 is 3.317 unless the unit is one in which both readings are plausible.
    """
    if pd.api.types.is_numeric_dtype(cells):
        return cells.to_numpy(float, na_value=np.nan)
    values, written = np.full(len(cells), np.nan), np.ones(len(cells), bool)
    if cells.dtype == object:  # a workbook's column can mix numbers and text
        written = np.array([isinstance(cell, str) for cell in cells], bool)
        values[~written] = pd.to_numeric(cells[~written], errors="coerce").to_numpy(float, na_value=np.nan)
    text = cells[written].astype("string[pyarrow]").str.strip()
    if text.str.contains("[^ -~]").any():
        text = text.str.normalize("NFKC").str.replace("−", "-")
    text = text.str.removesuffix(unit).str.strip() if unit else text
    marked = text[text.str.contains("[.,]")]
    mark = decimal_mark(marked.iloc[:: len(marked) // 300 + 1]) or mark
    if not mark and len(unclear := marked[marked.str.fullmatch(COULD_BE_THOUSANDS.pattern)]):
        if often_thousands:
            raise InputError(
                f"the mark in {unclear.iloc[0]!r} could set off decimals or thousands. "
                "Say which mark is the decimal one with --column decimal=comma or --column decimal=point."
            )
        mark = unclear.iloc[0][-4]
    separator = "[.'’ ]" if mark == "," else "[,'’ ]"
    grouped = text.str.fullmatch(rf"[-+]?[1-9]\d{{0,2}}({separator}\d{{3}})+([{mark or '.'}]\d*)?")
    text = text.mask(grouped, text.str.replace(separator, "", regex=True)).str.replace(mark or ".", ".")
    values[written] = (
        text.where(text.str.fullmatch(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?"))
        .astype("Float64")
        .to_numpy(float, na_value=np.nan)
    )
    return values


def date_order(chunks: Iterable[pd.Series]) -> str:
    """The order of day and month, from the first date that proves it. Dates with dots are day first."""
    days: set[str] = set()
    for cells in chunks:
        dates = cells.astype("string[pyarrow]").str.strip().str.replace(r"[ T,_].*", "", regex=True).dropna()
        for date in filter(None, (re.match(DATE, text) for text in dates.unique())):
            first, mark, second, year = date.groups()
            if mark == "-" and len(year) == 2:
                raise InputError(
                    f"the date {date[0]!r} could start with its day, month or year. "
                    "Say which with --column date=day-first, date=month-first or date=year-first."
                )
            if mark == "." or int(first) > 12 or int(second) > 12:
                return "month-first" if int(second) > 12 else "day-first"
            days.add(date[0])
    if len(days) > 1:
        raise InputError(
            f"the date {max(days)!r} could have its day or its month first, and no other date settles it. "
            "Say which with --column date=day-first or --column date=month-first."
        )
    return "day-first"  # within one day, either order gives the same hours


def stamp_hours(cells: pd.Series, order: Callable[[], str]) -> FloatArray:
    """Hours since 1970 for dates (in UTC where they state a zone), or plain hours for h:mm:ss."""
    if not pd.api.types.is_datetime64_any_dtype(cells):
        text = cells.astype("string[pyarrow]").fillna("").str.strip()
        text = text.str.replace(r"(:\d\d:\d\d)[,:](\d+)", r"\1.\2", regex=True)
        if (short := text.str.fullmatch(r"\d+:\d\d([.,]\d+)?")).mean() > 0.5:
            raise InputError(
                f"the time {text[short].iloc[0]!r} could be hours and minutes, or minutes and seconds. "
                "Export it as h:mm:ss, or name another column with --column time=HEADER."
            )
        if (duration := text.str.fullmatch(r"(\d+ days?,? )?\d+:\d\d:\d\d(\.\d+)?")).mean() > 0.5:
            spans = pd.to_timedelta(text.where(duration).str.replace(",", ""), errors="coerce")
            return (spans / pd.Timedelta(hours=1)).to_numpy(float, na_value=np.nan)
        cells = _dates(text, order)
    since = pd.to_datetime(cells, utc=True) - pd.Timestamp(0, unit="s", tz="UTC")
    return (since / pd.Timedelta(hours=1)).to_numpy(float, na_value=np.nan)


def _dates(text: pd.Series, order: Callable[[], str]) -> pd.Series:
    """Rewrite numeric dates year first, since pandas reads only those both quickly and without guessing."""
    if text.str.contains(DATE.replace("(", "(?:")).any():
        fields = {"day-first": r"\4-\3-\1", "month-first": r"\4-\1-\3", "year-first": r"\1-\3-\4"}[order()]
        text = text.str.replace(DATE, fields, regex=True).str.replace(r"^(\d\d-\d)", r"20\1", regex=True)
    text = text.str.replace(r"^(\d{4}[./-]\d+[./-]\d+)[ ,_]+", r"\1 ", regex=True)
    half_day = text.str.contains(r"(?i)\d ?[ap]m$")
    shift_h = 12 * text.str.contains(r"(?i)\d ?pm$").astype(int) - 12 * (
        half_day & text.str.contains(" 12:")
    ).astype(int)
    text = text.str.replace(r"(?i) ?([ap]m|utc|gmt)$", "", regex=True)
    dates = pd.to_datetime(text.where(text.str.len() >= 8), format="ISO8601", utc=True, errors="coerce")
    if (worded := dates.isna() & text.str.contains(MONTH)).any():
        dates = pd.concat(
            [dates[~worded], pd.to_datetime(text[worded], format="mixed", utc=True, errors="coerce")]
        ).sort_index()
    return dates + shift_h * np.timedelta64(1, "h")
