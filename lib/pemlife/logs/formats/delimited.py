"""A block of delimited lines to cells. polars parses the file's own bytes, so numbers are never decoded."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import polars as pl

from pemlife.logs.formats.tables import SUMMARY, Cells
from pemlife.logs.headers import Column
from pemlife.logs.values.dates import is_stamp

QUOTE = b'"'
CACHED_BYTES = 2**18  # a slice of this size fits the processor's cache


@dataclass(frozen=True)
class Dialect:
    """How the rows under a `header` are written.

    `width` is their usual count of cells, `named` the count of names, and `alphabet` the bytes that they use.
    With `has_words`, some column holds neither numbers nor times.
    """

    encoding: str
    delimiter: str
    mark: str
    width: int
    named: int
    header: bytes
    alphabet: bytes
    has_words: bool


def split(lines: Iterable[bytes], delimiter: str, encoding: str) -> tuple[list[list[str]], list[int]]:
    """The cells of each row, and the line on which it starts: a quoted cell may span several."""
    texts = (line.decode(encoding, "replace") for line in lines)
    reader, rows, starts = csv.reader(texts, delimiter=delimiter, skipinitialspace=True), [], [0]
    for row in reader:
        rows.append(row)
        starts.append(reader.line_num)
    return rows, starts


def count(block: bytes | memoryview, character: str) -> int:
    """Several times faster than `bytes.count`."""
    codes = np.frombuffer(block, np.uint8)
    slices = (codes[start : start + CACHED_BYTES] for start in range(0, len(codes), CACHED_BYTES))
    return sum(int(np.count_nonzero(some == ord(character))) for some in slices)


def parse(block: bytes, wanted: Sequence[Column], dialect: Dialect) -> Cells:
    """The cells of a block of lines: as numbers at once if all its rows are alike, and else as text."""
    return tidy_cells(block, wanted, dialect) or _untidy_cells(block, wanted, dialect)


def tidy_cells(block: bytes, wanted: Sequence[Column], dialect: Dialect) -> Cells | None:
    """None unless each line is a row without a cell too many, and no text stands where a number is wanted."""
    if _ends_untidily(block[-2000:], dialect):
        return None
    texts = {column.position for column in wanted if is_stamp(column.example) or not dialect.mark}
    positions = sorted({column.position for column in wanted})
    quoted = QUOTE in dialect.alphabet or (dialect.has_words and QUOTE in block)
    try:
        *cells, spare = _read(block, positions, texts, dialect, quoted)
    except pl.exceptions.PolarsError:
        return None
    joins_lines = quoted and len(spare) <= count(memoryview(block)[:-1], "\n")
    if joins_lines or spare.null_count() < len(spare) or _has_blank_row(cells):
        return None
    return dict(zip(positions, cells, strict=True))


def _has_blank_row(cells: list[pl.Series]) -> bool:
    if not all(column.has_nulls() for column in cells):
        return False
    return bool(pl.select(pl.all_horizontal(column.is_null() for column in cells).any()).item())


def _read(
    block: bytes,
    positions: list[int],
    texts: set[int],
    dialect: Dialect,
    quoted: bool,
    encoding: str = "utf8",
) -> pl.DataFrame:
    """These columns, and a spare one after the last name: polars does not count the cells that it skips."""
    schema = {str(n): pl.String if n in texts else pl.Float64 for n in range(dialect.named + 1)}
    header = dialect.delimiter.join(schema).encode()  # without one, polars counts the first row's cells
    return pl.read_csv(
        b"\n".join([header, block]),
        separator=dialect.delimiter,
        decimal_comma=dialect.mark == ",",
        quote_char=QUOTE.decode() if quoted else None,
        encoding=encoding,
        schema=schema,
        columns=[*positions, dialect.named],
        truncate_ragged_lines=True,
    )


def _ends_untidily(tail: bytes, dialect: Dialect) -> bool:
    """Whether there is what polars would take for a plain number: a row of means, or 3.317 for thousands."""
    labels = [line.partition(dialect.delimiter.encode())[0] for line in tail.splitlines()[-8:]]
    has_summary = any(re.match(SUMMARY.encode(), label) for label in labels)
    return has_summary or (dialect.mark == "," and bool(re.search(rb"[;\t|\n]-?\d+\.\d{3}[;\t|\r\n]", tail)))


def _untidy_cells(block: bytes, wanted: Sequence[Column], dialect: Dialect) -> Cells:
    """Summaries come out empty, and so do rows with too many cells, whose values may have slipped."""
    positions = sorted({column.position for column in wanted})
    frame = _texts(block, sorted({0, *positions}), dialect)
    if frame["0"].has_nulls() or (frame["0"] == "").any():
        frame = frame.filter(pl.any_horizontal(pl.all() != ""))
    unfit = frame["0"].str.contains(SUMMARY) | (frame[str(dialect.named)].str.strip_chars() != "")
    frame = frame.select(map(str, positions))
    if unfit.any():
        frame = frame.select(pl.when(~unfit.fill_null(False)).then(pl.all()))
    return dict(zip(positions, frame, strict=True))


def _texts(block: bytes, positions: list[int], dialect: Dialect) -> pl.DataFrame:
    """The standard library forgives quotes inside a cell and a blank before one, but is far slower."""
    quoted, with_spare = QUOTE in block, [*positions, dialect.named]
    if quoted:
        block = _without_lone_quotes(block, dialect)
    if not quoted or dialect.delimiter.encode() + b" " + QUOTE not in block:
        with suppress(pl.exceptions.PolarsError):
            lossy = dialect.encoding.replace("_", "") + "-lossy"
            return _read(block, positions, set(with_spare), dialect, quoted, lossy)
    rows, _ = split(block.splitlines(keepends=True), dialect.delimiter, dialect.encoding)
    columns = {str(n): [row[n] if n < len(row) else None for row in rows] for n in with_spare}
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
