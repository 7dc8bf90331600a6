"""Each part's rows as a lazy frame, reduced to a small table that owes nothing to the other parts.

A reduction takes the rows that `with_steps` gives. Each row of its result stands for some `rows` of one
`spell` of one `part`, from `first_h` to `last_h`. It has their first `row` and `stamp`, their `step_h`, and
whether they are `repeated`.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl

from pemlife.core import InputError
from pemlife.logs.channels import (
    MAX_CURRENT_A,
    MAX_VOLTAGE_V,
    Channels,
    choose,
    converted,
    describe,
    later_change,
)
from pemlife.logs.clock import NO_TIME_H
from pemlife.logs.clock.runs import are_shuffled, with_steps
from pemlife.logs.formats import open_tables
from pemlife.logs.formats.tables import Cells, Table
from pemlife.logs.headers import NotALog
from pemlife.logs.headers.roles import has_roles, roles_found
from pemlife.logs.headers.settings import Settings
from pemlife.logs.parts import File, blaming
from pemlife.logs.signals import FIRST_ROWS, on_one_clock, on_shared_rows
from pemlife.logs.values.dates import date_order, ends_with_year, stamp_hours

Reduce = Callable[[pl.LazyFrame], pl.LazyFrame]

PHM_OTHERS = re.compile(r"FC\d_(Pola|EIS)")  # beside the parts in PHM 2014's archive, and slow to open
UNTIMED_ROWS = 10  # a part may hold this many rows and not one time; with more, its clock is misread
MOST_INCOMPLETE = 0.1  # of the first rows; more may be signals on rows of their own
MAX_VALUES = 400_000_000
UNCLEAR = "unclear"  # as the order of day and month


@dataclass(frozen=True, eq=False)
class Part:
    """A file, a frame or one of their sheets, as far as the log's clock needs to know it.

    `names` has which of its `headers` gave each of our columns. `first_time` and `first_date` are as written.
    `zeros_h` has the dates at which the elapsed time was 0, as stamps in another column give them.
    """

    name: str
    number: int  # among those of its file
    sheet: str
    names: dict[str, str]
    headers: list[str]
    notes: list[str]
    layout: str
    first_time: str
    first_date: str
    time_is_age: bool
    zeros_h: list[float]


@dataclass(frozen=True)
class Content:
    """A file's parts, the reduced rows of each, and the names of its other sheets."""

    parts: list[Part]
    readings: list[pl.DataFrame]
    others: list[str]


def read_files(files: list[File], settings: Settings, reduce: Reduce) -> list[Content]:
    """The first file's content, and that of the next ones for as long as they are written like it."""
    logs, others = _logs_in(files[0], settings)
    with blaming(files[0].name):
        settings = _with_date_order(settings, logs)
    contents = defaultdict[int, Content](lambda: Content([], [], others))
    for number, (table, channels) in enumerate(logs):
        sheet = f": {table.sheet or number + 1}" if len(logs) > 1 else ""
        with blaming(files[0].name + sheet):
            count, cells = 1, table.cells
            if table.with_like:
                count, cells = table.with_like(file.item for file in files[1:])
            readings = _reduced(_rows(cells, table.is_long, channels, settings), reduce, channels, settings)
        if _may_be_misread(readings) and (found := later_change(cells(()), table, channels)):
            place, change = found
            raise InputError(f"In {files[place].name + sheet!r}, {change}")
        part, by_file = _part(table, number, channels), readings.partition_by("part", as_dict=True)
        for n, file in enumerate(files[:count]):
            own = by_file.get((n,), readings.clear())
            contents[n].parts.append(_named(part, file.name + sheet, own))
            contents[n].readings.append(own.drop("part", "zero_h", strict=False))
    return list(contents.values())


def _may_be_misread(readings: pl.DataFrame) -> bool:
    """A later header leaves an empty row. Another decimal mark does too, or passes for one of thousands."""
    has_current = (readings["current_a"].abs() <= MAX_CURRENT_A).fill_null(False)
    voltage_v = readings.get_column("voltage_v", default=pl.Series([0.0])).fill_nan(None)
    return not has_current.all() or (voltage_v.abs() > MAX_VOLTAGE_V).any()


def read_again(file: File, part: Part, settings: Settings, reduce: Reduce, kept: pl.Expr) -> pl.DataFrame:
    """Some of a part's rows, reduced as `read_files` did."""
    logs, _ = _logs_in(file, settings)
    (table, channels), settings = logs[part.number], _with_date_order(settings, logs)
    rows = _rows(table.cells, table.is_long, channels, settings).filter(kept)
    return _reduced(rows, reduce, channels, settings).drop("part", "zero_h", strict=False)


def _rows(cells: Cells, is_long: bool, channels: Channels, settings: Settings) -> pl.LazyFrame:
    """A long table streams, unless rows that lie far apart in it must be paired or sorted."""
    rows = converted(cells(channels.numeric), channels, settings.date_order)
    if "part" not in rows.collect_schema():
        rows = rows.with_columns(part=0)
    if is_long and not settings.whole:
        opening = rows.head(FIRST_ROWS).collect()
        if not (channels.clocks or _are_apart(opening) or are_shuffled(opening["time_h"].to_numpy())):
            return with_steps(rows.with_row_index("row"))

    most_rows = MAX_VALUES // len(channels.columns)
    held = rows.head(most_rows + 1).collect(engine="in-memory")
    if len(held) > most_rows:
        raise InputError(f"there are over {MAX_VALUES:,} values to hold. Keep fewer columns or rows.")
    parts = []
    for part in held.partition_by("part") or [held]:
        if settings.whole or channels.clocks or _are_apart(part):
            part = on_shared_rows(on_one_clock(part))
        if are_shuffled(part["time_h"].to_numpy()):
            part = part.sort("time_h", nulls_last=True, maintain_order=True)
        parts.append(part.with_row_index("row"))
    return with_steps(pl.concat(parts, rechunk=True).lazy())


def _are_apart(rows: pl.DataFrame) -> bool:
    """Whether so many of the first rows lack a current or a voltage that these may have rows of their own."""
    signals = [rows[name][:FIRST_ROWS].to_numpy() for name in ("current_a", "voltage_v") if name in rows]
    return np.isnan(signals).sum() > MOST_INCOMPLETE * len(signals[0])


def _reduced(rows: pl.LazyFrame, reduce: Reduce, channels: Channels, settings: Settings) -> pl.DataFrame:
    """`zero_h` is the date at which the elapsed time was 0, by each reading's stamp."""
    readings = reduce(rows).collect(engine="streaming")
    if channels.stamps and settings.date_order != UNCLEAR:
        stamps_h = stamp_hours(readings["stamp"], channels.stamps.example, settings.date_order)
        readings = readings.with_columns(zero_h=pl.Series(stamps_h) - pl.col("first_h"))
    return readings.drop("stamp", strict=False)


def _part(table: Table, number: int, channels: Channels) -> Part:
    return Part(
        name="",
        number=number,
        sheet=table.sheet,
        names={ours: column.header for ours, column in channels.columns.items()},
        headers=[column.header for column in table.columns],
        notes=list(describe(channels)),
        layout=channels.layout,
        first_time=str((channels.date or channels.time).example),
        first_date=str((channels.stamps or channels.time).example),
        time_is_age=channels.time_is_age,
        zeros_h=[],
    )


def _named(part: Part, name: str, readings: pl.DataFrame) -> Part:
    """The part with what is its own, where several files are written alike."""
    timed = readings["first_h"].to_numpy() > NO_TIME_H
    if not timed.any() and readings["rows"].sum() > UNTIMED_ROWS:
        raise InputError(f"In {name!r}, no cell under {part.names['time_h']!r} can be read as a time.")
    zeros_h = readings["zero_h"].to_numpy()[timed] if "zero_h" in readings else np.empty(0)
    zeros_h = zeros_h[np.isfinite(zeros_h)]
    return replace(part, name=name, zeros_h=[*zeros_h[:1].tolist(), *zeros_h[-1:].tolist()])


def shared_settings(files: list[File], settings: Settings) -> Settings:
    """Add what one file may not show: the order of day and month, and a header for those that have none."""

    def logs() -> Iterator[tuple[Table, Channels]]:
        for file in files:
            with suppress(NotALog):
                yield from _logs_in(file, settings)[0]

    if len(files) == 1 or (first := next(found := logs(), None)) is None:
        return settings
    settings = _with_header(settings, first[0])
    with blaming(files[0].name):
        return _with_date_order(settings, chain([first], found))


def _with_header(settings: Settings, table: Table) -> Settings:
    return replace(settings, header=tuple((c.header, c.name, c.unit) for c in table.columns))


def _with_date_order(settings: Settings, logs: Iterable[tuple[Table, Channels]]) -> Settings:
    table, channels = next(logs := iter(logs))
    if settings.date_order or not ends_with_year(channels.dates.example):
        return settings
    cells = (
        its_table.cells(()).select(date=pl.nth(its_channels.dates.position))
        for its_table, its_channels in chain([(table, channels)], logs)
    )
    try:
        return replace(settings, date_order=date_order(channels.dates.example, cells))
    except InputError:
        if channels.stamps is None:
            raise
        return replace(settings, date_order=UNCLEAR)  # beside an elapsed time, the log only lacks its date


def _logs_in(file: File, settings: Settings) -> tuple[list[tuple[Table, Channels]], list[str]]:
    """The file's tables that hold a log, and the names of its other sheets."""
    with blaming(file.name):
        if PHM_OTHERS.match(Path(file.name).name):
            raise NotALog("there is a polarization curve or a spectrum, not a log.")
        tables, logs, others = open_tables(file.item, settings), [], []
        for table in tables:
            table = _continued(table, settings)
            if has_roles(table.columns, settings):
                logs.append(table)
                settings = _with_header(settings, table)
            elif any(column.examples for column in table.columns):
                others.append(f"{file.name}: {table.sheet}")
        if not logs:  # the table that comes nearest gives the most useful refusal
            logs = [max(tables, key=lambda table: roles_found(table.columns, settings))]
        return [(table, choose(table, settings)) for table in logs], others


def _continued(table: Table, settings: Settings) -> Table:
    """A table without a header takes that of an earlier one, if it has as many columns."""
    filled = sum(bool(column.examples) for column in table.columns)
    if any(column.name for column in table.columns) or not filled <= len(settings.header) <= len(
        table.columns
    ):
        return table
    named = zip(table.columns, settings.header, strict=False)
    return replace(table, columns=[replace(c, header=h, name=name, unit=u) for c, (h, name, u) in named])
