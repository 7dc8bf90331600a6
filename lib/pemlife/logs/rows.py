"""One file's rows, reduced to a small table that owes nothing to the other files.

A reduction takes one run of rows from `runs_in`. Each row of its result stands for some `rows` from `first_h`
to `last_h` of one `spell`, with their `step_h`, and says whether they are `repeated`.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from pathlib import Path

import numpy as np
import polars as pl

from pemlife.core import FloatArray, InputError
from pemlife.logs.channels import Channels, choose, converted, describe
from pemlife.logs.clock.runs import are_shuffled, runs_in
from pemlife.logs.formats import open_tables
from pemlife.logs.formats.tables import Table
from pemlife.logs.headers import NotALog
from pemlife.logs.headers.roles import has_roles, roles_found
from pemlife.logs.headers.settings import Settings
from pemlife.logs.parts import File, blaming
from pemlife.logs.signals import FIRST_ROWS, on_one_clock, on_shared_rows
from pemlife.logs.values.dates import date_order, ends_with_year, stamp_hours
from pemlife.parallel import progress

Block = Callable[[], pl.DataFrame]  # so that the thread which reduces rows also parses them
Reduced = tuple[list[pl.DataFrame], int, FloatArray]  # a block's runs, its count of rows and its `zeros_h`
Place = tuple[int, int, int]  # of a run in its file: the numbers of its part, its block and itself
Reduce = Callable[[pl.DataFrame], pl.DataFrame]

PHM_OTHERS = re.compile(r"FC\d_(Pola|EIS)")  # beside the parts in PHM 2014's archive, and slow to open
UNTIMED_ROWS = 10  # a part may hold this many rows and not one time; with more, its clock is misread
MOST_INCOMPLETE = 0.1  # of the first rows; more may be signals on rows of their own
THREADS = 2  # polars spreads each block over the cores too
MAX_VALUES = 400_000_000
UNCLEAR = "unclear"  # as the order of day and month


@dataclass(frozen=True, eq=False)
class Part:
    """A file, a frame or one of their sheets, as far as the log's clock needs to know it.

    `names` has which of its `headers` gave each of our columns. `first_time` and `first_date` are as written.
    `zeros_h` has the dates at which the elapsed time was 0, as stamps in another column give them.
    """

    name: str
    sheet: str
    names: dict[str, str]
    headers: list[str]
    notes: list[str]
    layout: str
    first_time: str
    first_date: str
    time_is_age: bool
    zeros_h: list[float]
    untimed_rows: int


@dataclass(frozen=True)
class Content:
    """A file's parts, the reduced rows of their runs, and the names of its other sheets."""

    parts: list[Part]
    runs: dict[Place, pl.DataFrame]
    others: list[str]


def read_file(file: File, settings: Settings, reduce: Reduce) -> Content:
    logs, others = _logs_in(file, settings)
    with blaming(file.name):
        settings = _with_date_order(settings, logs)
    parts = []
    runs: dict[Place, pl.DataFrame] = {}
    for n, (table, channels) in enumerate(logs):
        name = f"{file.name}: {table.sheet or n + 1}" if len(logs) > 1 else file.name
        with blaming(name):
            work = partial(_reduced, reduce, channels, settings.date_order)
            blocks = _on_threads(work, _blocks(table, channels, settings))
            own = {
                (n, b, r): run for b, (its_runs, _, _) in enumerate(blocks) for r, run in enumerate(its_runs)
            }
            untimed_rows = sum(rows for its_runs, rows, _ in blocks if not its_runs)
            if untimed_rows > UNTIMED_ROWS and not own:
                raise InputError(f"no cell under {channels.time.header!r} can be read as a time.")
        part = Part(
            name=name,
            sheet=table.sheet,
            names={ours: column.header for ours, column in channels.columns.items()},
            headers=[column.header for column in table.columns],
            notes=list(describe(channels)),
            layout=channels.layout,
            first_time=str((channels.date or channels.time).example),
            first_date=str((channels.stamps or channels.time).example),
            time_is_age=channels.time_is_age,
            zeros_h=[float(zero_h) for _, _, zeros_h in blocks for zero_h in zeros_h if np.isfinite(zero_h)],
            untimed_rows=untimed_rows,
        )
        parts.append(part)
        runs |= own
    return Content(parts, runs, others)


def rows_again(file: File, settings: Settings, place: Place) -> pl.DataFrame:
    """The rows of one run, as `read_file` reduced them."""
    (part, block, run), (logs, _) = place, _logs_in(file, settings)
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
    lacking = sum(
        np.isnan(first[name][:FIRST_ROWS].to_numpy())
        for name in {"current_a", "voltage_v"} & {*first.columns}
    )
    if settings.whole or channels.clocks or are_shuffled(first) or np.mean(lacking) > MOST_INCOMPLETE:
        yield partial(_held, chain([first], (block() for block in blocks)))
    else:
        yield from chain([lambda: first], blocks)


def _on_threads(work: Callable[[Block], Reduced], blocks: Iterator[Block]) -> list[Reduced]:
    if len(first := list(islice(blocks, 2))) < 2:
        return [work(block) for block in first]
    from joblib import Parallel, delayed  # slow to import, and most logs are one block

    threads = Parallel(THREADS, "threading", batch_size=1, return_as="generator")
    return list(progress(threads(map(delayed(work), chain(first, blocks))), "Reading"))


def _reduced(reduce: Reduce, channels: Channels, date_order: str, block: Block) -> Reduced:
    rows, zeros_h = block(), np.empty(0)
    if channels.stamps and date_order != UNCLEAR:
        ends = pl.concat([rows.head(1), rows.tail(1)])
        zeros_h = stamp_hours(ends["stamp"], channels.stamps.example, date_order) - ends["time_h"].to_numpy()
    return list(map(reduce, runs_in(rows.drop("stamp", strict=False)))), len(rows), zeros_h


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


def _held(blocks: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """All rows in memory, with the signals paired."""
    held, values = [], 0
    for block in blocks:
        held.append(block)
        if (values := values + block.height * block.width) > MAX_VALUES:
            raise InputError(f"there are over {MAX_VALUES:,} values to hold. Keep fewer columns or rows.")
    return on_shared_rows(on_one_clock(pl.concat(held, rechunk=True)))
