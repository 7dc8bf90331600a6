"""One file's rows, reduced to a small table that owes nothing to the other files.

A reduction takes one run of rows from `runs_in`. Each row of its result stands for some `rows` from `first_h`
to `last_h` of one `spell`, with their `step_h`, and says whether they are `repeated`.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice, pairwise
from pathlib import Path

import numpy as np
import polars as pl

from pemlife.core import FloatArray, InputError
from pemlife.logs.channels import Channels, choose, converted, describe
from pemlife.logs.clock import CALENDAR_H, LEAP_H, TICK_H
from pemlife.logs.formats import open_tables
from pemlife.logs.formats.tables import Table
from pemlife.logs.headers import NotALog
from pemlife.logs.headers.roles import has_roles, roles_found
from pemlife.logs.headers.settings import Settings
from pemlife.logs.parts import File, blaming
from pemlife.logs.signals import on_one_clock, on_shared_rows
from pemlife.logs.values.dates import date_order, ends_with_year, stamp_hours

Block = Callable[[], pl.DataFrame]  # so that the thread which reduces rows also parses them
Reduce = Callable[[pl.DataFrame], pl.DataFrame]

PHM_OTHERS = re.compile(r"FC\d_(Pola|EIS)")  # beside the parts in PHM 2014's archive, and slow to open
STRAY_H = 24
CONFIRMING_ROWS = 4  # a clock has gone back only if it stays there; one stray time is no restart
UNTIMED_ROWS = 10  # a part may hold this many rows and not one time; with more, its clock is misread
MOST_INCOMPLETE = 0.1  # of the rows; more may be signals on rows of their own
THREADS = 2  # polars spreads each block over the cores too
MAX_VALUES = 400_000_000
UNCLEAR = "unclear"  # as the order of day and month


@dataclass(frozen=True, eq=False)
class Part:
    """A file, a frame or one of their sheets, as far as the log's clock needs to know it.

    `names` has its own header for each of our columns. `first_time` and `first_date` are cells as written.
    `zeros_h` has the dates at which the elapsed time was 0, as stamps in another column give them.
    """

    name: str
    sheet: str
    names: dict[str, str]
    notes: list[str]
    layout: str
    first_time: str
    first_date: str
    time_is_age: bool
    zeros_h: list[float]
    untimed_rows: int


@dataclass(frozen=True)
class Content:
    """A file's parts, a table for each with its `block` and `run`, and the names of its other sheets."""

    parts: list[Part]
    tables: list[pl.DataFrame]
    others: list[str]


@dataclass(frozen=True)
class Reduced:
    """What is left of one block."""

    runs: list[pl.DataFrame]
    zeros_h: list[float]
    untimed_rows: int


def read_file(file: File, settings: Settings, reduce: Reduce) -> Content:
    logs, others = _logs_in(file, settings)
    parts, tables = [], []
    with blaming(file.name):
        settings = _with_date_order(settings, logs)
    for n, (table, channels) in enumerate(logs, 1):
        name = f"{file.name}: {table.sheet or n}" if len(logs) > 1 else file.name
        with blaming(name):
            results = _on_threads(
                partial(_reduced, reduce, channels, settings), _blocks(table, channels, settings)
            )
            runs = [run.with_columns(block=n) for n, result in enumerate(results) for run in result.runs]
            untimed_rows = sum(result.untimed_rows for result in results)
            if untimed_rows > UNTIMED_ROWS and not runs:
                raise InputError(f"no cell under {channels.time.header!r} can be read as a time.")
        part = Part(
            name=name,
            sheet=table.sheet,
            names={ours: column.header for ours, column in channels.columns.items()},
            notes=list(describe(channels)),
            layout=channels.layout,
            first_time=str((channels.date or channels.time).example),
            first_date=str((channels.stamps or channels.time).example),
            time_is_age=channels.time_is_age,
            zeros_h=[zero_h for result in results for zero_h in result.zeros_h],
            untimed_rows=untimed_rows,
        )
        parts.append(part)
        tables.append(pl.concat(runs or [pl.DataFrame(schema=["block", "run"])]))
    return Content(parts, tables, others)


def rows_again(file: File, settings: Settings, part: int, block: int, run: int) -> pl.DataFrame:
    """The rows of one run, as `read_file` reduced them."""
    logs, _ = _logs_in(file, settings)
    rows = next(islice(_blocks(*logs[part], _with_date_order(settings, logs)), block, None))()
    return runs_in(rows.drop("stamp", strict=False))[run]


def _blocks(table: Table, channels: Channels, settings: Settings) -> Iterator[Block]:
    """Rows that must be paired or sorted can lie far apart in the file, so they come as one block."""
    blocks = (
        partial(converted, cells, channels, settings.date_order) for cells in table.cells(channels.numeric)
    )
    if (opening := next(blocks, None)) is None:
        return
    first = opening()
    lacking = np.isnan(first.select("^(current_a|voltage_v)$").to_numpy()).any(axis=1).sum()
    if settings.whole or channels.clocks or _shuffled(first) or lacking > MOST_INCOMPLETE * len(first):
        yield partial(_held, chain([first], (block() for block in blocks)))
    else:
        yield from chain([lambda: first], blocks)


def _on_threads(work: Callable[[Block], Reduced], blocks: Iterator[Block]) -> list[Reduced]:
    if len(first := list(islice(blocks, 2))) < 2:
        return [work(block) for block in first]
    from joblib import Parallel, delayed  # slow to import, and most logs are one block

    return list(Parallel(THREADS, "threading", batch_size=1)(map(delayed(work), chain(first, blocks))))


def _reduced(reduce: Reduce, channels: Channels, settings: Settings, block: Block) -> Reduced:
    rows, zeros_h = block(), np.empty(0)
    if channels.stamps and len(rows) and settings.date_order != UNCLEAR:
        ends = rows[[0, -1]]
        zeros_h = (
            stamp_hours(ends["stamp"], channels.stamps.example, settings.date_order)
            - ends["time_h"].to_numpy()
        )
    runs = [
        reduce(run).with_columns(run=n) for n, run in enumerate(runs_in(rows.drop("stamp", strict=False)))
    ]
    return Reduced(runs, zeros_h[np.isfinite(zeros_h)].tolist(), 0 if runs else len(rows))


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
        block.select(date=pl.nth(its_channels.dates.position))
        for its_table, its_channels in chain([(table, channels)], logs)
        for block in its_table.cells(())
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


def _shuffled(rows: pl.DataFrame) -> bool:
    return bool(np.count_nonzero(np.diff(rows["time_h"].to_numpy()) < 0) > max(len(rows) / 4, 1))


def _held(blocks: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """All rows in memory, with the signals paired, and sorted if they were shuffled."""
    held, values = [], 0
    for block in blocks:
        held.append(block)
        if (values := values + block.height * block.width) > MAX_VALUES:
            raise InputError(f"there are over {MAX_VALUES:,} values to hold. Keep fewer columns or rows.")
    rows = on_shared_rows(on_one_clock(pl.concat(held)))
    return rows.sort("time_h", nulls_last=True, maintain_order=True) if _shuffled(rows) else rows


def runs_in(rows: pl.DataFrame) -> list[pl.DataFrame]:
    """Cut rows where their clock leaps or goes back. They gain `step_h` and `repeated`."""
    steps_h = np.diff(rows["time_h"].to_numpy())
    if len(steps_h) and 0 <= steps_h.min() <= steps_h.max() <= LEAP_H:  # as in nearly every block
        return [_with_steps(rows)]
    time_h = _without_strays(rows["time_h"].to_numpy())
    if not (timed := np.isfinite(time_h)).any():
        return []
    # A row without a time borrows its neighbour's and loses its values, so that it is counted in place.
    time_h = time_h[np.maximum.accumulate(np.where(timed, np.arange(len(timed)), timed.argmax()))]
    rows = rows.with_columns(
        pl.col("^(current_a|voltage_v)$") * np.where(timed, 1, np.nan), time_h=time_h, timed=timed
    )
    jumps = np.flatnonzero((np.diff(time_h) < 0) | (np.diff(time_h) > LEAP_H)) + 1
    cuts = [at for at in jumps if _breaks(time_h[:at], time_h[at:])]
    runs = (rows[start:end] for start, end in pairwise([0, *cuts, len(rows)]))
    return [
        _with_steps(run.sort("time_h", ~pl.col("timed"), maintain_order=True).drop("timed")) for run in runs
    ]


def _with_steps(run: pl.DataFrame) -> pl.DataFrame:
    step_h = np.diff(run["time_h"].to_numpy(), prepend=np.nan)
    return run.with_columns(step_h=step_h, repeated=step_h < TICK_H)


def _breaks(before_h: FloatArray, after_h: FloatArray) -> bool:
    """Whether the clock leaps between these rows, or goes back and stays there."""
    stays_back = after_h[:CONFIRMING_ROWS][-1] < before_h[-1]
    was_ahead = after_h[0] < before_h[-CONFIRMING_ROWS:][0]
    return bool((stays_back and was_ahead) or abs(after_h[0] - before_h[-1]) > LEAP_H)


def _without_strays(time_h: FloatArray) -> FloatArray:
    """A lone time that lies days from its neighbours is a garbled cell, unless it is a date years away."""
    before_h, own_h, after_h = time_h[:-2], time_h[1:-1], time_h[2:]
    away_h = np.abs(own_h - before_h)
    stray = (before_h < after_h) & (away_h > STRAY_H + after_h - before_h)
    stray &= (before_h < CALENDAR_H) | (away_h < LEAP_H)
    return np.where(np.r_[False, stray, False][: len(time_h)], np.nan, time_h)
