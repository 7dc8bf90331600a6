"""Cells to hours: dates, times of day and durations."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta, tzinfo
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from pemlife.arguments import column_setting
from pemlife.core import FloatArray, InputError

# In English, German, French, Spanish, Italian, Portuguese and Dutch. Three letters or more stand for a name.
MONTHS = (
    "january januar jänner janvier enero gennaio janeiro januari",
    "february februar février fevrier febrero febbraio fevereiro februari",
    "march märz maerz marz mrz mars marzo março marco maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august août aout agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember décembre decembre diciembre dicembre dezembro",
)
MONTH_NUMBERS = {
    name[:length]: number
    for number, names in enumerate(MONTHS, 1)
    for name in names.split()
    for length in range(3, len(name) + 1)
}
WORD = r"[^\W\d_]{3,}"
YEAR_FIRST = r"^\d{4}([./年-])\d\d?([./月-])\d\d?"
YEAR_LAST = r"^(\d\d?)([./-])(\d\d?)[./-](\d{4}|\d\d)"
WORDED = rf"^(\w+,? )?(\d\d?[ .-]*(?!days?\b){WORD}[ .,-]*\d\d|{WORD}\.? +\d\d?,? \d)"
TIME_FIRST = r"^(\d\d?:\d\d\S*(?: [AP]M)?) +(\d\S+)$"  # as LabVIEW writes stamps
# A zone's name after its offset, as in +0100 CET or +01:00[Europe/Berlin].
ZONE_NAME = r"(:\d\d[^-+]*[-+]\d\d:?\d\d) ?[(\[]?[A-Z].*$"
FRACTION = r"(:\d\d:\d\d)[,:](\d)"  # of a second, set off by another sign than a point
DATE = rf"{YEAR_FIRST}|{YEAR_LAST}(\b|_)|{WORDED}|^\d{{8}}[T _]\d|^20\d\d[01]\d{{9}}$"
DURATION = r"^(?:(\d+)(?: ?days?,? |d |\.))?(\d+):(\d\d):(\d\d(?:\.\d+)?) ?([AaPp])?[Mm]?$"
TWO_FIELDS = r"^\s*\d+:\d\d([.,]\d+)?\s*$"  # only the whole column shows whether that is h:mm or m:ss
# What becomes which strptime code, in this order.
FIELD_CODES = (
    (r"(?i)(:\d\d(?:\.\d+)? ?)[ap]m\b", r"\1%p"),  # 10:15 PM
    (r"(:\d\d(?:\.\d+)? ?(?:%p ?)?(?:UTC|GMT)?)[-+]\d\d(:?\d\d)?$", r"\1%#z"),  # 22:15+01:00
    (r"\d\d?:\d\d:\d\d", "%H:%M:%S"),
    (r"\d\d?:\d\d", "%H:%M"),
    (r"(?<=\d[ _T])\d\d?([.-])\d\d\1\d\d", r"%H\1%M\1%S"),  # 22.15.00, after the date
    (r"^\d{8}([T _]?)\d{6}", r"%Y%m%d\1%H%M%S"),
    (r"^\d{8}", "%Y%m%d"),
    (r"%S\.\d+", "%S%.f"),
    (YEAR_FIRST, r"%Y\1%m\2%d"),
)
MOST_FORMATS = 40  # in one chunk: each month's name counts as a format


def is_date(cell: Any) -> bool:
    return re.match(DATE, re.sub(TIME_FIRST, r"\2", str(cell)[:100].strip())) is not None


def is_stamp(cell: Any) -> bool:
    """Whether a cell is a date, a time of day, both, or a duration such as 102:15:00."""
    return is_date(cell) or re.match(r"\s*(\d+( ?days?,? |d |\.))?\d+:\d\d", str(cell)[:100]) is not None


def zone_of(cell: Any) -> tzinfo | None:
    """The offset from UTC that a time stamp states, unless that is zero."""
    offset = re.search(r":\d\d[^-+]*([-+][01]\d(:?[0-5]\d)?)\s*$", re.sub(ZONE_NAME, r"\1", str(cell)))
    zone = datetime.fromisoformat(f"2000-01-01T00:00{offset[1]}").tzinfo if offset else None
    return None if zone == UTC else zone


def hours_since(started_at: datetime, moment: datetime) -> float:
    """A moment that states no offset from UTC is on the log's own clock. A log that states none is in UTC."""
    zone = started_at.tzinfo or UTC
    return (moment.replace(tzinfo=moment.tzinfo or zone) - started_at.replace(tzinfo=zone)) / timedelta(
        hours=1
    )


def ends_with_year(cell: Any) -> bool:
    """Whether a date may have either its day or its month first."""
    return re.match(YEAR_LAST, re.sub(TIME_FIRST, r"\2", str(cell).strip())) is not None


def date_order(example: Any, tables: Iterable[pl.LazyFrame]) -> str:
    """The order of day and month, from the first `date` that proves it. Dates with dots are day first."""
    text = pl.col("date").cast(pl.String).str.strip_chars()
    if re.match(TIME_FIRST, str(example).strip()):
        text = text.str.replace(TIME_FIRST, "$2")
    unclear: set[str] = set()
    for table in chain([pl.LazyFrame({"date": [str(example)]})], tables):
        for day in table.select(text.str.head(10)).unique().collect(engine="streaming")["date"].sort():
            if not (date := re.match(YEAR_LAST, day or "")):
                continue
            first, mark, second, year = date.groups()
            if mark == "-" and len(year) == 2:
                raise InputError(
                    f"the date {date[0]!r} could start with its day, month or year. Say which, as in "
                    f"{column_setting('date', 'day-first')}, or month-first or year-first."
                )
            if mark == "." or int(first) > 12 or int(second) > 12:
                return "month-first" if int(second) > 12 else "day-first"
            unclear.add(date[0])
    if len(unclear) > 1:
        raise InputError(
            f"the date {max(unclear)!r} could have its day or its month first, and no other date settles it. "
            f"Say which with {column_setting('date', 'day-first')} "
            f"or {column_setting('date', 'month-first')}."
        )
    return "day-first"  # within one day, either order gives the same hours


def stamp_hours(cells: pl.Series, example: Any, order: str) -> FloatArray:
    """Hours since 1970 for dates (in UTC where they state a zone), or plain hours for h:mm:ss."""
    if cells.dtype == pl.Datetime:
        return cells.dt.epoch("us").to_numpy() / 3.6e9
    if cells.dtype == pl.Duration:
        return cells.dt.total_microseconds().to_numpy() / 3.6e9
    text = cells.cast(pl.String).str.strip_chars()
    first = text.head(1000).gather_every(len(text.head(1000)) // 20 + 1).drop_nulls().to_list()
    for written, wanted in (TIME_FIRST, "$2 $1"), (ZONE_NAME, "$1"), (FRACTION, "$1.$2"):
        if any(re.search(written, cell) for cell in first):
            text = text.str.replace(written, wanted)
    return _date_hours(text, order) if is_date(example) else _clock_hours(text)


def _clock_hours(text: pl.Series) -> FloatArray:
    short = text.head(1000).str.contains(TWO_FIELDS).fill_null(False)
    if short.sum() > len(short) / 2:
        first = text.str.extract(r"^(\d+):").cast(pl.Float64, strict=False).to_numpy()
        if np.nanmax(first) < 24 and (np.diff(first) < -20).any():  # only hours start again after 23
            return _clock_hours(text + ":00")
        raise InputError(
            f"the time {text[short.arg_true()[0]]!r} could be hours and minutes, or minutes and seconds. "
            f"Export it as h:mm:ss, or name another column with {column_setting('time', 'HEADER')}."
        )
    *fields, half_day = text.str.extract_groups(DURATION).struct.unnest()
    days, hours, minutes, seconds = (field.cast(pl.Float64, strict=False).to_numpy() for field in fields)
    afternoon = half_day.is_in(["P", "p"]).fill_null(False).to_numpy()
    hours = np.where(half_day.is_null().to_numpy(), hours, hours % 12 + 12 * afternoon)
    return 24 * np.nan_to_num(days) + hours + minutes / 60 + seconds / 3600


def _date_hours(text: pl.Series, order: str) -> FloatArray:
    """Parse with the format of the first date, then with that of the first one left over, and so on."""
    hours, unread = np.full(len(text), np.nan), np.arange(len(text))
    for _ in range(MOST_FORMATS):
        if (example := next(filter(is_date, text), None)) is None:
            break
        worded, (layout, month) = text, _format_of(example, order)
        if month:
            worded = text.str.replace(month, MONTHS[MONTH_NUMBERS[month.lower()] - 1][:3], literal=True)
        parsed = worded.str.to_datetime(layout, time_unit="us", strict=False, cache=False)
        hours[unread] = parsed.dt.epoch("us").to_numpy() / 3.6e9
        left_over = (parsed.is_null() & (text != example)).fill_null(False)
        text, unread = text.filter(left_over), unread[left_over.to_numpy()]
    return hours


def _format_of(example: str, order: str) -> tuple[str, str]:
    """The strptime format of a date, and the name of its month if it has one."""
    layout, month = example.replace("%", "%%"), ""
    for written, code in FIELD_CODES:
        layout = re.sub(written, code, layout)
    if "%p" in layout:
        layout = layout.replace("%H", "%I")
    if date := re.match(YEAR_LAST, layout):
        year = "%Y" if len(date[4]) == 4 else "%y"
        orders = {"month-first": ("%m", "%d", year), "year-first": ("%y", "%m", "%d")}
        layout = date[2].join(orders.get(order, ("%d", "%m", year))) + layout[date.end() :]
    elif months := [word for word in re.findall(WORD, layout) if word.lower() in MONTH_NUMBERS]:
        month = months[-1]
        layout = re.sub(r"^[A-Z][a-z]{2,8}\b", "%A", layout.replace(month, "%b"))  # a weekday
        for written, code in (r"\d{4}", "%Y"), (r"\d\d?", "%d"), (r"\d\d", "%y"):
            layout = re.sub(written, code, layout, count=1)
    return layout, month
