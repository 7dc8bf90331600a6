"""A text file of any size: its encoding and its header from the first lines, and its rows in blocks."""

import csv
import gzip
import re
from codecs import BOM_UTF8
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from charset_normalizer import from_bytes

from pemlife.logs.formats.tables import EXPORT, SUMMARY, Table, mark_of
from pemlife.logs.headers import NotALog
from pemlife.logs.headers.layout import HEAD_ROWS, Header, find_header
from pemlife.logs.headers.settings import Settings
from pemlife.logs.values.numbers import are_plain

Blocks = Callable[
    [int, bytes], Iterator[bytes]
]  # whole lines in UTF-8 from a line on, each block under a header

HEAD_BYTES, TAIL_BYTES, BLOCK_BYTES = 2**17, 2**12, 2**24
ENCODINGS = ["utf_8", "utf_16", "cp1252", "gb18030"]
MOST_NULS = 0.1  # as a share of the first characters; a logger may leave a few in a comment
DELIMITERS = "\t;|,"  # a comma last, since it may be the decimal mark
# Each is indented below a line such as "CURVE TABLE 600". OCVCURVE is the rest before a test.
GAMRY_TABLE = re.compile(r"(?m)^(?!OCVCURVE)\w+\tTABLE.*\n((?:\t.*\n?)+)")


@dataclass(frozen=True)
class Dialect:
    """How the `rows` under a header are written. They begin at `data_line`, and these are the first."""

    header: Header
    rows: list[list[str]]
    data_line: int
    delimiter: str
    mark: str


def read_text(path: Path, settings: Settings) -> list[Table]:
    """The table in a text file, or those in a Gamry file."""
    with _opened(path, "rb") as file:
        top = file.read(HEAD_BYTES) + file.readline(HEAD_BYTES)
    encoding = encoding_of(top)
    head = top.decode(encoding, "replace").removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    # Most files need no decoding: they have line feeds, and all that is not ASCII is in their header.
    in_utf_8 = encoding == "utf_8" or (encoding != "utf_16" and top[len(top) // 2 :].isascii())
    blocks = partial(_blocks, path, None if in_utf_8 and top.count(b"\r") <= top.count(b"\n") else encoding)
    if head[:2000].count("\0") > MOST_NULS * len(head[:2000]):
        raise NotALog(f"there is neither text nor a binary format that can be read. {EXPORT}")
    if head.startswith("EXPLAIN"):
        return [
            table_in(body, settings)
            for body in GAMRY_TABLE.findall(b"".join(_blocks(path, encoding, 0, b"")).decode())
        ]
    if not re.search(r"[\t;|,]", head[-500:]):
        return [
            _table(_tabbed(head.encode()).decode(), lambda *place: map(_tabbed, blocks(*place)), settings)
        ]
    return [_table(head, blocks, settings)]


def table_in(text: str, settings: Settings) -> Table:
    return _table(text, lambda line, header: iter([header + text.split("\n", line)[-1].encode()]), settings)


def encoding_of(top: bytes) -> str:
    """The encoding of a file's first bytes, in which a lone "°C" or "Ω" may be all that is not ASCII."""
    return _encoding(b"\n".join([line for line in top.splitlines() if not line.isascii()][:HEAD_ROWS]))


@lru_cache(maxsize=8)  # the parts of a log share their header
def _encoding(lines: bytes) -> str:
    # The library tells Chinese from Windows-1252 by eight letters or more. Blanks keep one sign from
    # counting as noise, and complete the last pair of bytes in UTF-16.
    sample = 8 * (lines + b" " * (2000 + len(lines) % 2))
    match = from_bytes(
        sample, chunk_size=len(sample), cp_isolation=ENCODINGS, threshold=1, language_threshold=1
    ).best()
    if match is None:
        raise NotALog(
            "the file is not text in UTF-8, Windows-1252, GB18030, or UTF-16 with a byte-order mark."
        )
    return match.encoding


def _opened(path: Path, mode: str, **options: Any) -> Any:
    return gzip.open(path, mode, **options) if path.suffix.lower() == ".gz" else path.open(mode, **options)


def _blocks(path: Path, encoding: str | None, first_line: int, header: bytes) -> Iterator[bytes]:
    with (
        _opened(path, "rt", encoding=encoding, errors="replace") if encoding else _opened(path, "rb") as file
    ):
        for _ in range(first_line):
            file.readline()
        while block := file.read(BLOCK_BYTES):
            pieces = [piece.encode() if encoding else piece for piece in (block, file.readline(BLOCK_BYTES))]
            yield b"".join([header, pieces[0].removeprefix(BOM_UTF8), pieces[1]])


def _tabbed(block: bytes) -> bytes:
    """Spaces set columns apart, except at the start of a line and before a unit in brackets."""
    codes = np.frombuffer(block, np.uint8)
    is_space = codes == ord(" ")
    codes = codes[~(is_space & np.r_[is_space[1:], False])]  # the last space of each run stands for it
    before, own, after = codes[:-2], codes[1:-1], codes[2:]
    own[(own == ord(" ")) & (before > ord(" ")) & (after != ord("(")) & (after != ord("["))] = ord("\t")
    return codes.tobytes()


def _split(lines: Iterable[str], delimiter: str) -> tuple[list[list[str]], list[int]]:
    """The cells of each row, and the line on which it starts: a quoted cell may span several."""
    reader = csv.reader((f"{line}\n" for line in lines), delimiter=delimiter, skipinitialspace=True)
    rows, starts = [], [0]
    for row in reader:
        rows.append(row)
        starts.append(reader.line_num)
    return rows, starts


def _dialect(head: str, settings: Settings) -> Dialect:
    """By the delimiter that gives the best header. EC-Lab says how many lines come before its own."""
    ec_lab = re.search(r"Nb header lines *: *(\d+)", head[:200])
    skipped = int(ec_lab[1]) - 1 if ec_lab else 0
    lines = head.removesuffix("\n").split("\n", skipped + HEAD_ROWS)[skipped : skipped + HEAD_ROWS]
    uses = {d: sum(d in line for line in lines[-20:]) for d in DELIMITERS}
    tried = {d: _split(lines, d) for d in DELIMITERS if uses[d] >= max(uses.values()) / 2}
    headers = {d: find_header(rows, settings) for d, (rows, _) in tried.items()}
    delimiter = max(headers, key=lambda d: headers[d].fit)
    header, (rows, line_of_row) = headers[delimiter], tried[delimiter]
    rows = rows[header.data_row :]
    mark = mark_of(rows, settings) or ("." if delimiter == "," else "")
    return Dialect(header, rows, skipped + line_of_row[header.data_row], delimiter, mark)


def _table(head: str, blocks: Blocks, settings: Settings) -> Table:
    dialect = _dialect(head, settings)

    def cells(numeric: Collection[int]) -> Iterator[pl.LazyFrame]:
        # polars does not count the cells that it skips, so our header has one name to spare.
        names = [str(n) for n in range(len(dialect.header.columns) + 1)]
        header = f"{dialect.delimiter.join(names)}\n".encode()
        return (_scanned(block, dialect, numeric) for block in blocks(dialect.data_line, header))

    return Table(dialect.header.columns, dialect.mark, cells)


def _scanned(block: bytes, dialect: Dialect, numeric: Collection[int]) -> pl.LazyFrame:
    """polars parses those `numeric` columns whose first and last cells are plain numbers. The rest is text.

    A row of means is not `sound`, nor is one with a cell too many, whose values may have slipped.
    """
    width = len(dialect.header.columns)
    if quoted := b'"' in block:
        block = _without_lone_quotes(block, dialect.delimiter.encode(), width)
    last_rows, _ = _split(
        block[-TAIL_BYTES:].decode(errors="replace").splitlines()[1:][-10:], dialect.delimiter
    )
    rows = dialect.rows[::20] + last_rows
    schema: dict[str, Any] = dict.fromkeys(map(str, range(width + 1)), pl.String)
    for n in numeric if dialect.mark not in ("", dialect.delimiter) else ():
        if are_plain([row[n] for row in rows if n < len(row)], dialect.mark):
            schema[str(n)] = pl.Float64
    sound = pl.nth(width).str.strip_chars().fill_null("") == ""
    if 0 not in numeric and any(re.match(SUMMARY, row[0]) for row in last_rows if row):
        sound &= ~pl.nth(0).str.contains(SUMMARY).fill_null(False)
    cells = pl.scan_csv(
        block,
        separator=dialect.delimiter,
        decimal_comma=dialect.mark == "," != dialect.delimiter,
        quote_char='"' if quoted else None,
        encoding="utf8-lossy",
        schema=schema,
        truncate_ragged_lines=True,
        ignore_errors=True,
    )
    return cells.with_columns(sound=sound)


def _without_lone_quotes(block: bytes, delimiter: bytes, width: int) -> bytes:
    """A ditto mark, or a line cut short, would open a cell that swallows all rows up to the next quote.

    Two lines with an odd count of quotes enclose one cell only if they hold less than two rows between them.
    """
    block = block.replace(delimiter + b' "', delimiter + b'"')
    codes = np.frombuffer(block, np.uint8)
    edges = np.r_[0, np.flatnonzero(codes == ord("\n")) + 1, len(block)]
    quotes_in_line = np.diff(np.searchsorted(np.flatnonzero(codes == ord('"')), edges))
    odd = [(edges[line], edges[line + 1]) for line in np.flatnonzero(quotes_in_line % 2)][::-1]
    pieces, done = [], 0
    while odd:
        start, end = odd.pop()
        if odd and block.count(delimiter, start, odd[-1][1]) < 2 * (width - 1):
            odd.pop()
        else:
            pieces += [block[done:start], block[start:end].replace(b'"', b"")]
            done = end
    return b"".join([*pieces, block[done:]])
