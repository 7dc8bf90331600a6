"""Which columns to take from a raw table, and their cells in our names and units."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from pemlife.arguments import column_setting
from pemlife.core import FloatArray, InputError
from pemlife.logs.formats.tables import Table
from pemlife.logs.headers import Column, NotALog, listed, text_of
from pemlife.logs.headers.layout import HEAD_ROWS, SAVE_APART, layout_of
from pemlife.logs.headers.roles import (
    ROLES,
    candidates,
    date_and_time,
    is_day,
    only,
    other_channels,
    own_clocks,
    require,
    serial_column,
)
from pemlife.logs.headers.settings import Settings
from pemlife.logs.headers.units import KPA, spelling, split_header
from pemlife.logs.values.dates import TWO_FIELDS, is_date, is_stamp, stamp_hours
from pemlife.logs.values.numbers import decimal_mark, numbers

Rows = dict[str, np.ndarray]  # by our names, with NaN where a cell holds no number
CLOCK_OF = "clock of "  # before the name of a signal, for the time column that it has to itself
MAIN = ("time_h", "current_a", "voltage_v")
MAX_CURRENT_A, MAX_VOLTAGE_V = 5000, 2000
WORDS = r"^[\s#%<]*\p{L}"  # a cell that begins with a letter
OTHER_MARK = {".": r"^\s*[-+]?\d+,\d+\s*$", ",": r"^\s*[-+]?\d+\.\d+\s*$"}  # a number that has it
GARBLED_ROWS = 10  # so few may have the other mark by chance
MOST_ODD_ROWS = 10_000
CUT_SHORT = 0.01  # of its samples, a signal may lack this share: a recording seldom ends on a whole row


@dataclass(frozen=True)
class Channels:
    """The column behind each of our names, and the `clocks` of those that have a time column of their own.

    `date` goes with a time of day. `stamps` are dates beside an elapsed time.
    """

    columns: dict[str, Column]
    clocks: dict[str, Column]
    date: Column | None
    stamps: Column | None
    mark: str
    area_cm2: float | None
    layout: str

    @property
    def time(self) -> Column:
        return self.columns["time_h"]

    @property
    def numeric(self) -> set[int]:
        """The positions of the columns that hold numbers."""
        signals = [column for name, column in self.columns.items() if name != "serial"]
        return {c.position for c in [*signals, *self.clocks.values()] if not is_stamp(c.example)}

    @property
    def dates(self) -> Column:
        """The column that holds the dates, if any does."""
        return self.date or self.stamps or self.time

    @property
    def time_is_age(self) -> bool:
        """Whether the only clock is one of operating hours."""
        counter = self.columns.get("operating_h")
        return counter is not None and counter.position == self.columns["time_h"].position


def choose(table: Table, settings: Settings) -> Channels:
    """The columns to take from a table."""
    if all(column.example is None for column in table.columns):
        raise NotALog(
            f"there is no row with two numbers or more in the first {HEAD_ROWS} lines. "
            f"The columns needed are {', '.join(settings.roles)}."
        )
    require(table.columns, settings)
    sensors = [role for role in ("temperature", "pressure") if role in settings.headers]
    signals = [role for role in (*settings.roles, *sensors) if role != "time"]
    chosen = {ROLES[role].ours: only(candidates(table.columns, role, settings), role) for role in signals}
    clock_of: dict[int, Column] = {}
    date = stamps = None
    if "time" in settings.roles:
        times = candidates(table.columns, "time", settings)
        if clock_of := own_clocks(table.columns, times):
            times = [clock_of[chosen.get("voltage_v", chosen["current_a"]).position]]
        elif apart := date_and_time(table.columns, times):
            date, times = apart[0], [apart[1]]
        elif not is_date(times[0].example):
            stamps = next((c for c in table.columns if is_date(c.example) and not is_day(c)), None)
        chosen = {"time_h": only(times, "time"), **chosen}
    _check(chosen, settings)
    if "time" in settings.roles and "voltage" in settings.roles:
        free = [
            column for column in table.columns if column.position not in {c.position for c in chosen.values()}
        ]
        if serial := serial_column(free, settings):
            chosen["serial"] = serial
    others = other_channels(table.columns, {column.position for column in chosen.values()}, settings)
    columns = chosen | {name: column for name, column in others.items() if name not in chosen}
    axis = chosen.get("time_h", chosen["current_a"])
    for name, column in list(columns.items()):
        along = clock_of.get(column.position, axis)
        if abs(column.length - along.length) > max(1, CUT_SHORT * along.length):
            if name in chosen:
                raise InputError(
                    f"the signal {column.header!r} has {column.length:,} samples and {along.header!r} has "
                    f"{along.length:,}, so they cannot be paired. Save each signal after a time of its own."
                )
            del columns[name]
    clocks = {
        name: only([clock], "time")
        for name, column in columns.items()
        if (clock := clock_of.get(column.position)) and clock != chosen["time_h"]
    }
    return Channels(columns, clocks, date, stamps, table.mark, settings.area_cm2, layout_of(table.columns))


def _check(chosen: dict[str, Column], settings: Settings) -> None:
    if len({column.position for column in chosen.values()}) < len(chosen):
        raise InputError("one column is named for two roles.")
    if chosen["current_a"].conversion.suffix == "a_cm2" and settings.area_cm2 is None:
        raise InputError(
            f"the column {chosen['current_a'].header!r} is a current density. "
            f"Give the cell's area in cm², as in {column_setting('area', '25')}."
        )


def converted(cells: pl.LazyFrame, channels: Channels, date_order: str = "") -> pl.LazyFrame:
    """Rows in our names and units. `serial` is text, and so is `stamp`, a date beside an elapsed time."""
    types = cells.collect_schema().dtypes()

    def values(name: str, column: Column) -> pl.Expr:
        written = pl.nth(column.position)
        if name == "serial":  # Excel gives 123 as 123.0
            return written.cast(pl.String).str.strip_chars().str.strip_suffix(".0")
        if channels.date and column == channels.time:
            days = pl.nth(channels.date.position).cast(pl.String).str.replace(r" 00:00:00[.0]*$", "")
            written, column = days + " " + written.cast(pl.String), channels.date
        if name.startswith(("time_h", "operating_h", CLOCK_OF)) and is_stamp(column.example):
            parse = partial(stamp_hours, example=column.example, order=date_order)
            return _parsed(written, parse, cell_by_cell=not re.match(TWO_FIELDS, str(column.example)))
        suffix, scale, offset = column.conversion
        if not types[column.position].is_numeric():
            parse = partial(numbers, mark=channels.mark, unit=column.unit, often_thousands=scale < 1)
            written = _parsed(written, parse)
        if suffix == "a_cm2" and channels.area_cm2:
            scale *= channels.area_cm2
        scaled = written.cast(pl.Float64) if scale == 1 else written.cast(pl.Float64) * scale
        return scaled if offset == 0 else scaled + offset

    wanted = channels.columns | {CLOCK_OF + name: clock for name, clock in channels.clocks.items()}
    stamps = {"stamp": pl.nth(channels.stamps.position)} if channels.stamps else {}
    return cells.select("^part$", **{name: values(name, column) for name, column in wanted.items()}, **stamps)


def _parsed(written: pl.Expr, parse: Callable[[pl.Series], FloatArray], cell_by_cell: bool = True) -> pl.Expr:
    return written.map_batches(lambda cells: pl.Series(parse(cells)), pl.Float64, is_elementwise=cell_by_cell)


def later_change(cells: pl.LazyFrame, table: Table, channels: Channels) -> tuple[int, str] | None:
    """The `part` in which later rows are written otherwise than the first, and a sentence on how."""
    taken = {name: column for name, column in channels.columns.items() if name in MAIN}
    as_text = {name: pl.nth(column.position).cast(pl.String) for name, column in taken.items()}
    worded = pl.all_horizontal(pl.col(*taken).str.contains(WORDS))
    other_mark = OTHER_MARK.get(decimal_mark(taken["current_a"].examples))
    marked = pl.col("current_a").str.contains(other_mark) if other_mark else pl.lit(False)
    odd_rows = cells.select("^part$", **as_text).filter(worded | marked).unique(maintain_order=True)
    odd = odd_rows.head(MOST_ODD_ROWS).collect(engine="streaming")
    if len(later := odd.filter(marked)) > GARBLED_ROWS:
        row = later.row(0, named=True)
        return row.get("part", 0), f"the decimal mark changes at {row['current_a']!r}. Use one throughout."

    names = {split_header(column.header)[0] for column in table.columns}
    for row in odd.filter(worded).iter_rows(named=True):
        texts = [text_of(row[name]).lstrip("#% ") for name in taken]
        is_header = any(split_header(text)[0] in names for text in texts)
        if is_header and texts != [column.header for column in taken.values()]:
            change = f"a later header has {listed(texts)} where the first has other columns or units"
            return row.get("part", 0), f"{change}. {SAVE_APART}"
    return None


def kept(rows: Rows, mask: np.ndarray) -> Rows:
    return rows if mask.all() else {name: values[mask] for name, values in rows.items()}


def describe(channels: Channels) -> Iterator[str]:
    """Sentences on the columns and units taken."""
    main, others = [], {}
    for name, column in channels.columns.items():
        if name in MAIN:
            unit = column.unit.upper() if column.unit in ("a", "v") else column.unit
            if is_stamp(column.example):
                unit = "time stamps"
            elif column.conversion.suffix == "a_cm2":
                unit += f" on {channels.area_cm2:g} cm²"
            main.append(f"{name[:-2]} from {column.header!r} ({unit})")
        else:
            others[name] = column
    yield f"Took {', '.join(main)}" + (f", in the {channels.layout} layout." if channels.layout else ".")
    if others:
        yield f"Also took {listed([c.header for c in others.values()], 6)}."
    if channels.clocks:
        yield "Signals with a time column of their own were taken at the voltage's times."
    if vague := [c.header for name, c in others.items() if spelling(c.unit) in KPA and c.header != name]:
        yield (
            f"Pressure in {listed(vague, 3)} may be gauge or absolute, so no atmosphere was added. "
            f"To settle it, use {column_setting('pressure', f'{vague[0]} [kPag]')} with the right unit."
        )
