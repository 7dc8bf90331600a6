"""Every row of a log's files, read once, as parts."""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate, chain, islice, pairwise
from pathlib import Path
from threading import Lock

import numpy as np
import polars as pl

from pemlife.arguments import column_setting
from pemlife.core import InputError
from pemlife.logs.ahead import ahead
from pemlife.logs.clock.names import shared_letters
from pemlife.logs.formats import delimited, open_tables, text
from pemlife.logs.formats.tables import Cells, Table
from pemlife.logs.headers import Column, NotALog, Unrecognised, listed
from pemlife.logs.headers.roles import STACK_COLUMN, has_roles, roles_found
from pemlife.logs.headers.settings import Settings
from pemlife.logs.parts import File, blaming
from pemlife.logs.rows.channels import Channels, Rows, choose, converted, taken
from pemlife.logs.rows.runs import Part, Store, add_rows
from pemlife.logs.values.dates import date_order, is_stamp, stamp_hours
from pemlife.parallel import progress

Bodies = list[tuple[File, memoryview]]  # files, with their text below the header

PHM_OTHERS = re.compile(r"FC\d_(Pola|EIS)")  # beside the parts in PHM 2014's archive, and slow to open
MOST_STACKS = 100  # more values than this are a measurement


@dataclass
class Reading:
    """The parts read so far, and what was passed over, with the reason.

    `zeros_h` has the dates at which the elapsed time was 0, as stamps in another column give them.
    `compact` is as in `converted`.
    """

    files: list[File]
    settings: Settings
    store: Store
    compact: bool = False
    parts: list[Part] = field(default_factory=list)
    passed_over: dict[str, InputError] = field(default_factory=dict)
    zeros_h: list[float] | None = field(default_factory=list)
    last_header: list[Column] = field(default_factory=list)
    proven_order: str = ""
    proving: Lock = field(default_factory=Lock)

    def read(self) -> None:
        for _ in progress(self._read_all(deque(self.files)), "Reading"):
            pass
        if not self.parts:
            raise next(iter(self.passed_over.values()))
        for name, error in self.passed_over.items():
            if isinstance(error, Unrecognised) and shared_letters(name) == shared_letters(self.parts[0].name):
                raise error  # its name makes it one of the parts

    def _read_all(self, waiting: deque[File]) -> Iterator[None]:
        """Yields after each chunk, for the progress bar."""
        while waiting:
            for part, table in self._parts_of(waiting.popleft()):
                self.parts.append(part)
                with blaming(part.name):
                    if not self.settings.clock:
                        _check_stack_column(table, part.channels)
                    for rows in self._chunks(table, part.channels):
                        add_rows(part, rows, self.store)
                        yield
                if isinstance(table, text.TextTable) and not part.channels.clocks:
                    yield from self._read_alike(waiting, table, part.channels)

    def _chunks(self, table: Table, channels: Channels) -> Iterator[Rows]:
        """Signals with clocks or rows of their own can lie far apart in the file, so they come at once."""
        if not channels.clocks:
            chunks = self._all_converted(table.chunks(channels.wanted), channels)
            first = list(islice(chunks, 1))
            if not any(map(_shares_no_row, first)):
                return chain(first, chunks)
        return iter([self._converted(table.whole(channels.wanted), channels)])

    def _parts_of(self, file: File) -> list[tuple[Part, Table]]:
        """The file's tables that hold a log. A file that the user named must have one."""
        is_phm_other = PHM_OTHERS.match(Path(file.name).name)
        try:
            with blaming(file.name):
                if is_phm_other:
                    raise NotALog("there is a polarization curve or a spectrum, not a log.")
                tables = [self._continued(table) for table in open_tables(file.item, self.settings)]
                logs = [table for table in tables if has_roles(table.columns, self.settings)]
                if not logs:  # the table that comes nearest gives the most useful refusal
                    logs = [max(tables, key=lambda table: roles_found(table.columns, self.settings))]
                parts = [Part(file.name, file, choose(table, self.settings), table.sheet) for table in logs]
        except NotALog as error:
            if not file.found and not is_phm_other:
                raise
            self.passed_over[file.name] = error
            return []
        for table in tables:
            if table not in logs and any(column.examples for column in table.columns):
                self.passed_over[f"{file.name}: {table.sheet}"] = NotALog()
        if len(parts) > 1:
            parts = [replace(part, name=f"{file.name}: {part.sheet or n}") for n, part in enumerate(parts, 1)]
        return list(zip(parts, logs, strict=True))

    def _continued(self, table: Table) -> Table:
        """A table without a header takes that of the log before it, if their columns look alike."""

        def kinds(columns: list[Column]) -> list[bool]:
            return [is_stamp(column.example) for column in columns if column.examples]

        headless = not any(column.name for column in table.columns)
        if has_roles(table.columns, self.settings):
            self.last_header = table.columns
        elif headless and kinds(table.columns) == kinds(self.last_header):
            return replace(table, columns=self.last_header)
        return table

    def _read_alike(self, waiting: deque[File], table: text.TextTable, channels: Channels) -> Iterator[None]:
        """Read the next small files, as far as they repeat a table's header."""
        parse = partial(_parse_together, wanted=channels.wanted, dialect=table.dialect)
        for alike, cells, edges in ahead(parse, iter(partial(_alike, waiting, table), [])):
            with blaming(alike[0][0].name):
                together = self._converted(cells, channels) if cells else {}
            for (file, body), (start, end) in zip(alike, pairwise(edges), strict=True):
                self.parts.append(Part(file.name, file, channels))
                if together and len(together["time_h"]) == edges[-1]:
                    rows = taken(together, slice(start, end))
                else:
                    with blaming(file.name):
                        own_cells = delimited.parse(bytes(body), channels.wanted, table.dialect)
                        rows = self._converted(own_cells, channels)
                add_rows(self.parts[-1], rows, self.store)
            yield

    def _all_converted(self, chunks: Iterator[Cells], channels: Channels) -> Iterator[Rows]:
        def with_rows(cells: Cells) -> tuple[Cells, Rows]:
            return cells, converted(cells, channels, self._date_order, self.compact)

        for cells, rows in ahead(with_rows, chunks):
            self._note_zeros(cells, rows, channels)
            yield rows

    def _converted(self, cells: Cells, channels: Channels) -> Rows:
        rows = converted(cells, channels, self._date_order, self.compact)
        self._note_zeros(cells, rows, channels)
        return rows

    def _note_zeros(self, cells: Cells, rows: Rows, channels: Channels) -> None:
        if channels.stamps and len(rows["time_h"]) and self.zeros_h is not None:
            stamps = cells[channels.stamps.position].gather([0, -1])
            try:
                stamps_h = stamp_hours(stamps, channels.stamps.example, self._date_order)
                self.zeros_h += list(stamps_h - rows["time_h"][[0, -1]])
            except InputError:  # stamps that are unclear only leave the log without a date
                self.zeros_h = None

    def _date_order(self) -> str:
        with self.proving:  # chunks are converted on several threads, and one search is enough
            given = self.settings.date_order
            self.proven_order = given or self.proven_order or date_order(self._written_dates())
        return self.proven_order

    def _written_dates(self) -> Iterator[pl.Series]:
        scout = Reading(self.files, self.settings, self.store)
        for file in self.files:
            for part, table in scout._parts_of(file):
                column = part.channels.date or part.channels.stamps or part.channels.columns["time_h"]
                yield from (cells[column.position] for cells in table.chunks([column]))


def _check_stack_column(table: Table, channels: Channels) -> None:
    """Refuse a table in which a column tells several stacks apart."""
    taken_at = {column.position for column in channels.wanted}
    for column in table.columns:
        if STACK_COLUMN.fullmatch(column.key) and not column.unit and column.position not in taken_at:
            labels = {label for cells in table.chunks([column]) for label in cells[column.position].unique()}
            stacks = sorted(
                {str(label).strip().removesuffix(".0") for label in labels if label} - {column.header}
            )
            if 1 < len(stacks) <= MOST_STACKS:
                raise InputError(
                    f"the column {column.header!r} names several stacks: {listed(stacks, 6)}. "
                    "Save a file for each, for `pemlife compare`, or read them as one with "
                    f"{column_setting('clock', 'restarts')}."
                )


def _shares_no_row(rows: Rows) -> bool:
    """Whether no row has both a current and a voltage."""
    return bool(np.isnan(rows["current_a"] + rows.get("voltage_v", 0)).all())


def _alike(waiting: deque[File], table: text.TextTable) -> Bodies:
    """Take the next small files, with their rows, as far as they repeat a header."""
    alike, size = [], 0
    while waiting and size < text.BLOCK_BYTES and isinstance(path := waiting[0].item, Path):
        if not (body := text.body_if_alike(path, table)):
            break
        alike.append((waiting.popleft(), body))
        size += len(body)
    return alike


def _parse_together(
    alike: Bodies, wanted: list[Column], dialect: delimited.Dialect
) -> tuple[Bodies, Cells | None, list[int]]:
    """The files, their cells and each one's first row. A call to polars costs more than a small file."""
    edges = [0, *accumulate(delimited.count(body, "\n") for _, body in alike)]
    return alike, delimited.tidy_cells(b"".join(body for _, body in alike), wanted, dialect), edges
