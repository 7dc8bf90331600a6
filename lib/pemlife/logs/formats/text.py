"""Text files as lazy frames.

polars streams a long file from where it lies. Text that it would misread is mended on the way into a copy.
"""

import gzip
import re
import zlib
from codecs import BOM_UTF8
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np
import polars as pl

from pemlife.core import InputError
from pemlife.logs.formats.dialect import Dialect, dialect_of, encoding_of, split
from pemlife.logs.formats.tables import EXPORT, SUMMARY, Cells, Table
from pemlife.logs.headers import NotALog
from pemlife.logs.headers.layout import SAVE_APART
from pemlife.logs.headers.settings import Settings
from pemlife.logs.values.dates import zone_of
from pemlife.logs.values.numbers import are_plain, is_number

Blocks = Callable[[Path, int], Iterator[bytes]]  # of a file from a line on: whole lines, in UTF-8

HEAD_BYTES, TAIL_BYTES, BLOCK_BYTES = 2**17, 2**12, 2**25
LAST_ROWS = 10  # of each file or block, which show how its later rows are written
FEWEST_LOGGED_ROWS = 50  # fewer may have been typed, with any number of decimals
MOST_NULS = 0.1  # as a share of the first characters; a logger may leave a few in a comment
OPENS_PART = "\x1e"  # ASCII's record separator, in the spare cell of a line before each file
# Each is indented below a line such as "CURVE TABLE 600". OCVCURVE is the rest before a test.
GAMRY_TABLE = re.compile(r"(?m)^(?!OCVCURVE)\w+\tTABLE.*\n((?:\t.*\n?)+)")


def read_text(path: Path, settings: Settings) -> list[Table]:
    """The table in a text file, or those in a Gamry file."""
    with _opened(path, "rb") as file:
        top = file.read(HEAD_BYTES) + file.readline(HEAD_BYTES)
    encoding = encoding_of(top)
    head = top.decode(encoding, "replace").removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if head[:2000].count("\0") > MOST_NULS * len(head[:2000]):
        raise NotALog(f"there is neither text nor a binary format that can be read. {EXPORT}")
    if head.startswith("EXPLAIN"):
        whole = b"".join(_blocks(path, 0, encoding)).decode()
        return [table_in(body, settings) for body in GAMRY_TABLE.findall(whole)]

    # Most files need no decoding: they have line feeds, and all that is not ASCII is in their header.
    in_utf_8 = encoding == "utf_8" or (encoding != "utf_16" and top[len(top) // 2 :].isascii())
    needs_decoding = not in_utf_8 or top.count(b"\r") > top.count(b"\n")
    spaced = not re.search(r"[\t;|,]", head[-500:])
    blocks = partial(_blocks, encoding=encoding if needs_decoding else None, spaced=spaced)
    dialect = dialect_of(_tabbed(head.encode()).decode() if spaced else head, settings)
    as_it_lies = not (needs_decoding or spaced or path.suffix.lower() == ".gz")
    is_short = path.stat().st_size <= BLOCK_BYTES

    def cells(numeric: Collection[int]) -> pl.LazyFrame:
        if is_short:
            return _in_memory([b"".join(blocks(path, dialect.data_line))], dialect, numeric)
        tails = _tails_unless_quoted(path, dialect.data_line) if as_it_lies else []
        if tails and _without_cut_number(tails[-1], dialect) == tails[-1]:
            return _scanned(path, dialect.data_line, tails, dialect, numeric)
        return _copied(blocks(path, dialect.data_line), dialect, numeric)

    with_like = partial(_with_like, path, dialect, blocks) if is_short else None
    return [Table(dialect.header.columns, dialect.mark, cells, is_long=not is_short, with_like=with_like)]


def table_in(text: str, settings: Settings) -> Table:
    dialect = dialect_of(text, settings)
    body = text.split("\n", dialect.data_line)[-1].encode()
    return Table(dialect.header.columns, dialect.mark, partial(_in_memory, [body], dialect))


def _opened(path: Path, mode: str, **options: Any) -> Any:
    return gzip.open(path, mode, **options) if path.suffix.lower() == ".gz" else path.open(mode, **options)


def _blocks(path: Path, first_line: int, encoding: str | None, spaced: bool = False) -> Iterator[bytes]:
    with (
        _opened(path, "rt", encoding=encoding, errors="replace") if encoding else _opened(path, "rb") as file
    ):
        for _ in range(first_line):
            file.readline()
        quote = '"' if encoding else b'"'
        while block := file.read(BLOCK_BYTES) + file.readline(BLOCK_BYTES):
            if quote in block[-TAIL_BYTES:] and block.count(quote) % 2:  # it may end inside a quoted cell
                block += file.readline(BLOCK_BYTES)
            block = (block.encode() if encoding else block).removeprefix(BOM_UTF8)
            yield _tabbed(block) if spaced else block


def _tails_unless_quoted(path: Path, first_line: int) -> list[bytes]:
    """The end of each block of a file, or none if its rows hold a quote."""
    tails = []
    with path.open("rb") as file:
        for _ in range(first_line):
            file.readline()
        while block := file.read(BLOCK_BYTES // 8):
            tails.append(block[-TAIL_BYTES:] + file.readline(BLOCK_BYTES))
            if b'"' in block or b'"' in tails[-1]:
                return []
    return tails


def _with_like(first: Path, dialect: Dialect, blocks: Blocks, later: Iterable[object]) -> tuple[int, Cells]:
    """The count and the cells of a short file and of the next ones that are written like it."""

    def style_and_body(path: Path) -> tuple[object, bytes]:
        text = b"".join(blocks(path, dialect.header_line))
        *header, body = text.split(b"\n", dialect.data_line - dialect.header_line)
        opening = body[:TAIL_BYTES].decode(errors="replace")
        first_row = opening.partition("\n")[0].split(dialect.delimiter)
        marks = [mark in opening for mark in ".,:/"]
        zones = [zone_of(cell.strip('"\r')) for cell in first_row if ":" in cell]
        widths = [len(row) for row in (first_row, *_last_rows(body[-TAIL_BYTES:], dialect)[:1])]
        return (header, widths, any(map(is_number, first_row)), marks, zones), body

    style, body = style_and_body(first)
    bodies, size = [body], len(body)
    with suppress(OSError, EOFError, zlib.error, UnicodeError):  # then it is read, or refused, by itself
        for path in later:
            if not isinstance(path, Path) or path.suffix != first.suffix:
                break
            if size + path.stat().st_size > BLOCK_BYTES:
                break
            its_style, body = style_and_body(path)
            if its_style != style:
                break
            bodies.append(body)
            size += len(body)
    return len(bodies), partial(_in_memory, bodies, dialect)


def _in_memory(bodies: list[bytes], dialect: Dialect, numeric: Collection[int]) -> pl.LazyFrame:
    """Short texts are parsed as one, since a query costs as much as some ten thousand rows."""
    opener = f"{dialect.delimiter * len(dialect.header.columns)}{OPENS_PART}\n".encode()
    pieces, tails = [], []
    for body in bodies:
        pieces += [opener, mended := _mended(body, dialect)]
        tails.append(mended[-TAIL_BYTES:])
        if body and not body.endswith(b"\n"):
            pieces.append(b"\n")
    cells = _scanned(b"".join(pieces), 0, tails, dialect, numeric)
    return cells.with_columns(part=pl.col("opens_part").cum_sum() - 1).remove("opens_part")


def _copied(blocks: Iterable[bytes], dialect: Dialect, numeric: Collection[int]) -> pl.LazyFrame:
    """The copy has no name on disk, and lasts as long as the frame."""
    tails = []
    with TemporaryFile() as copy:
        for block in blocks:
            copy.write(mended := _mended(block, dialect))
            tails.append(mended[-TAIL_BYTES:])
        copy.seek(0)
        return _scanned(copy, 0, tails, dialect, numeric)


def _scanned(
    source: Any, first_line: int, tails: list[bytes], dialect: Dialect, numeric: Collection[int]
) -> pl.LazyFrame:
    """polars parses those `numeric` columns that hold plain numbers in the first rows and in all `tails`.

    A row of means comes out empty. So does one with a cell too many, whose values may have slipped.
    """
    ends, width = [_last_rows(tail, dialect) for tail in tails], len(dialect.header.columns)
    if any(len(end) == LAST_ROWS and all(_is_too_wide(row, width) for row in end) for end in ends):
        raise InputError(f"later rows have more cells than the header, as under a later header. {SAVE_APART}")
    last_rows = [row for end in ends for row in end]
    rows = dialect.rows[::20] + last_rows
    widest = max([width, *map(len, rows)])
    schema: dict[str, Any] = dict.fromkeys(map(str, range(widest + 1)), pl.String)
    for n in numeric if dialect.mark not in ("", dialect.delimiter) else ():
        if are_plain([row[n] for row in rows if n < len(row)], dialect.mark):
            schema[str(n)] = pl.Float64
    sound = ~pl.nth(width).str.contains(r"\S").fill_null(False)
    if 0 not in numeric and any(re.match(SUMMARY, row[0]) for row in last_rows if row):
        sound &= ~pl.nth(0).str.contains(SUMMARY).fill_null(False)
    cells = pl.scan_csv(
        source,
        glob=False,
        skip_lines=first_line,
        has_header=False,
        schema=schema,
        missing_columns="insert",
        separator=dialect.delimiter,
        decimal_comma=dialect.mark == "," != dialect.delimiter,
        quote_char=None if isinstance(source, Path) else '"',
        encoding="utf8-lossy",
        truncate_ragged_lines=True,
        ignore_errors=True,
    )
    opens_part = pl.nth(width).eq_missing(OPENS_PART)
    return cells.with_columns(sound=sound).select(
        pl.when("sound").then(pl.nth(range(width))), opens_part=opens_part
    )


def _last_rows(tail: bytes, dialect: Dialect) -> list[list[str]]:
    return split(tail.decode(errors="replace").splitlines()[1:][-LAST_ROWS:], dialect.delimiter)[0]


def _is_too_wide(row: list[str], width: int) -> bool:
    """Whether a row of values, and not of a footer's words, has a cell beyond the header."""
    return bool("".join(row[width:]).strip()) and sum(map(is_number, row)) > width / 2


def _tabbed(block: bytes) -> bytes:
    """Spaces set columns apart, except at the start of a line and before a unit in brackets."""
    codes = np.frombuffer(block, np.uint8)
    is_space = codes == ord(" ")
    codes = codes[~(is_space & np.r_[is_space[1:], False])]  # the last space of each run stands for it
    before, own, after = codes[:-2], codes[1:-1], codes[2:]
    own[(own == ord(" ")) & (before > ord(" ")) & (after != ord("(")) & (after != ord("["))] = ord("\t")
    return codes.tobytes()


def _mended(block: bytes, dialect: Dialect) -> bytes:
    return _without_cut_number(_without_lone_quotes(block, dialect), dialect)


def _without_cut_number(block: bytes, dialect: Dialect) -> bytes:
    """A file that is read while its logger writes may end in "67." for 67.801.

    Such a number has no line ending, and fewer decimals than any of its column in the first and last rows.
    """
    if block.endswith(b"\n") or len(dialect.rows) < FEWEST_LOGGED_ROWS or not dialect.mark:
        return block
    *before, last_row = _last_rows(block[-TAIL_BYTES:], dialect) or [[]]
    if not last_row or not is_number(last_row[-1]):
        return block

    def decimals(number: str) -> int:
        return len(number.strip().partition(dialect.mark)[2])

    column = len(last_row) - 1
    earlier = [row[column] for row in dialect.rows[:-1] + before if column < len(row)]
    fewest = min(map(decimals, filter(is_number, earlier)), default=0)
    return block.removesuffix(last_row[-1].encode()) if decimals(last_row[-1]) < fewest else block


def _without_lone_quotes(block: bytes, dialect: Dialect) -> bytes:
    """A ditto mark, or a line cut short, would open a cell that swallows all rows up to the next quote.

    Two lines with an odd count of quotes enclose one cell only if they hold less than two rows between them.
    """
    if b'"' not in block:
        return block
    delimiter, width = dialect.delimiter.encode(), len(dialect.header.columns)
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
