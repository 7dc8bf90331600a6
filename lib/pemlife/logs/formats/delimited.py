"""A block of delimited lines to cells. polars parses the file's own bytes, so numbers are never decoded."""

import csv
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import polars as pl

from pemlife.logs.formats.tables import SUMMARY, Cells
from pemlife.logs.headers import Column
from pemlife.logs.values.dates import is_stamp

QUOTE = '"'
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
    """None if a row is blank or has a cell too many, or if text stands where a number is wanted."""
    if _ends_untidily(block[-2000:], dialect):
        return None
    texts = {column.position for column in wanted if is_stamp(column.example) or not dialect.mark}
    positions = sorted({column.position for column in wanted})
    with suppress(pl.exceptions.PolarsError):
        *cells, spare = _read(block, positions, texts, dialect, _has_quoted_cells(block, dialect))
        has_blank_row = (
            all(column.has_nulls() for column in cells)
            and pl.select(pl.all_horizontal(column.is_null() for column in cells).any()).item()
        )
        if spare.null_count() == len(spare) and not has_blank_row:
            return dict(zip(positions, cells, strict=True))
    return None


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
    return pl.read_csv(
        block,
        has_header=False,
        separator=dialect.delimiter,
        decimal_comma=dialect.mark == ",",
        quote_char=QUOTE if quoted else None,
        encoding=encoding,
        schema=schema,
        columns=[*positions, dialect.named],
        truncate_ragged_lines=True,
        missing_columns="insert",
        extra_columns="ignore",
    )


def _has_quoted_cells(block: bytes, dialect: Dialect) -> bool:
    """A quote that the first rows lacked is an inch or a ditto mark, unless it hides a delimiter."""
    if QUOTE.encode() in dialect.alphabet:
        return True
    if not dialect.has_words or QUOTE.encode() not in block:
        return False
    lines = count(block, "\n") + (not block.endswith(b"\n"))
    return count(block, dialect.delimiter) != lines * (dialect.width - 1)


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
    """The standard library forgives stray quotes and a blank before a quote, but is ten times slower."""
    quoted, with_spare = QUOTE.encode() in block, [*positions, dialect.named]
    if not quoted or f"{dialect.delimiter} {QUOTE}".encode() not in block:
        with suppress(pl.exceptions.PolarsError):
            lossy = dialect.encoding.replace("_", "") + "-lossy"
            return _read(block, positions, set(with_spare), dialect, quoted, lossy)
    rows, _ = split(block.splitlines(keepends=True), dialect.delimiter, dialect.encoding)
    columns = {str(n): [row[n] if n < len(row) else None for row in rows] for n in with_spare}
    return pl.DataFrame(columns, dict.fromkeys(columns, pl.String))
