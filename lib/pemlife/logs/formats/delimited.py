"""A block of delimited lines to cells. polars parses the file's own bytes, so numbers are never decoded."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from pemlife.logs.formats.tables import SUMMARY, Cells
from pemlife.logs.headers import Column
from pemlife.logs.values.dates import is_stamp

QUOTE = b'"'
POINT_FOR_THOUSANDS = rb"[;\t|\n]-?\d+\.\d{3}[;\t|\r\n]"  # polars takes it for a decimal mark


@dataclass(frozen=True)
class Dialect:
    """How the rows under a `header` are written.

    `width` is their usual count of cells, `named` the count of names, and `alphabet` the bytes that they use.
    """

    encoding: str
    delimiter: str
    mark: str
    width: int
    named: int
    header: bytes
    alphabet: bytes


def split(lines: Iterable[bytes], delimiter: str, encoding: str) -> tuple[list[list[str]], list[int]]:
    """The cells of each row, and the line on which it starts: a quoted cell may span several."""
    texts = (line.decode(encoding, "replace") for line in lines)
    reader, rows, starts = csv.reader(texts, delimiter=delimiter, skipinitialspace=True), [], [0]
    for row in reader:
        rows.append(row)
        starts.append(reader.line_num)
    return rows, starts


def parse(block: bytes, wanted: Sequence[Column], dialect: Dialect) -> Cells:
    """The cells of a block of lines.

    Summaries come out empty, and so do rows with too many cells, whose values may have slipped. polars does
    not count the cells that it skips, so a spare column after the last name shows those rows.
    """
    positions = sorted({column.position for column in wanted})
    numbers = {column.position for column in wanted if not is_stamp(column.example)}
    if not dialect.mark or (dialect.mark == "," and re.search(POINT_FOR_THOUSANDS, block[-2000:])):
        numbers = set()
    frame = _read(block, sorted({0, *positions, dialect.named}), numbers, dialect)
    if frame["0"].has_nulls():
        frame = frame.filter(pl.any_horizontal(pl.all().is_not_null()))
    label, spare = frame["0"], frame[str(dialect.named)]
    unfit = spare.str.strip_chars() != "" if spare.dtype == pl.String else spare.is_not_null()
    if label.dtype == pl.String:
        unfit |= label.str.contains(SUMMARY)
    if unfit.any():
        frame = frame.select(pl.when(~unfit.fill_null(False)).then(pl.all()))
    return {position: frame[str(position)] for position in positions}


def _read(block: bytes, positions: list[int], numbers: set[int], dialect: Dialect) -> pl.DataFrame:
    """These columns. They all stay text if one of the `numbers` holds anything else."""
    if quoted := QUOTE in block:
        block = _without_lone_quotes(block, dialect)
    names = [str(n) for n in range(dialect.named + 1)]
    read = partial(
        pl.read_csv,
        b"\n".join([dialect.delimiter.join(names).encode(), block]),  # or it counts the first row's cells
        separator=dialect.delimiter,
        decimal_comma=dialect.mark == ",",
        quote_char='"' if quoted else None,
        columns=positions,
        truncate_ragged_lines=True,
    )
    texts = dict.fromkeys(names, pl.String)
    if not quoted or dialect.delimiter.encode() + b" " + QUOTE not in block:
        with suppress(pl.exceptions.PolarsError):
            return read(schema=texts | {str(n): pl.Float64 for n in (*numbers, dialect.named)})
        with suppress(pl.exceptions.PolarsError):
            return read(schema=texts, encoding=dialect.encoding.replace("_", "") + "-lossy")
    # The standard library forgives quotes inside a cell and a blank before one, but is far slower.
    rows, _ = split(block.splitlines(keepends=True), dialect.delimiter, dialect.encoding)
    columns = {str(n): [row[n] or None if n < len(row) else None for row in rows] for n in positions}
    return pl.DataFrame(columns, dict.fromkeys(columns, pl.String))


def _without_lone_quotes(block: bytes, dialect: Dialect) -> bytes:
    """A ditto mark, or a line cut short, would open a cell that swallows all rows up to the next quote.

    Two lines with an odd count of quotes enclose one cell only if they hold less than two rows between them.
    """
    codes = np.frombuffer(block, np.uint8)
    edges = np.r_[0, np.flatnonzero(codes == ord("\n")) + 1, len(block)]
    quotes_in_line = np.diff(np.searchsorted(np.flatnonzero(codes == ord(QUOTE)), edges))
    odd = deque((edges[line], edges[line + 1]) for line in np.flatnonzero(quotes_in_line % 2))
    pieces, done = [], 0
    while odd:
        start, end = odd.popleft()
        if odd and block.count(dialect.delimiter.encode(), start, odd[0][1]) < 2 * (dialect.width - 1):
            odd.popleft()
        else:
            pieces += [block[done:start], block[start:end].replace(QUOTE, b"")]
            done = end
    return b"".join([*pieces, block[done:]])
