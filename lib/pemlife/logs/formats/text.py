"""Delimited text of any size, parsed by polars a block of lines at a time."""

import codecs
import csv
import gzip
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from io import BufferedIOBase
from os import fstat
from pathlib import Path
from statistics import mode

import numpy as np
import polars as pl
from charset_normalizer import from_bytes

from pemlife.logs.ahead import ahead
from pemlife.logs.formats.tables import SUMMARY, Cells, Table, mark_of
from pemlife.logs.headers import Column, NotALog
from pemlife.logs.headers.layout import HEAD_ROWS, find_header
from pemlife.logs.headers.settings import Settings
from pemlife.logs.values.dates import is_stamp

HEAD_BYTES, CHUNK_BYTES, MAX_LINE_BYTES = 2**18, 2**24, 2**28
# Most particular first: nearly any bytes are valid Windows-1252, and its "°C" is a letter in GB18030.
ENCODINGS = ["utf_8", "utf_16", "gb2312", "cp1252", "gb18030"]
NOT_ASCII = re.compile(rb"[^\x01-\x7f]")
DELIMITERS = "\t;|,"  # a comma last, since it may be the decimal mark


@dataclass(frozen=True)
class Dialect:
    """How the rows under a `header` are written.

    `width` is their usual count of cells, `named` the count of names, and `alphabet` the bytes that they use.
    """

    delimiter: str
    mark: str
    width: int
    named: int
    header: bytes
    alphabet: bytes


@dataclass(frozen=True, kw_only=True)
class TextTable(Table):
    dialect: Dialect


def utf8_blocks(path: Path) -> Iterator[bytes]:
    """A file as UTF-8 in blocks of whole lines: first its head, and then the rest."""
    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
        head = _whole_lines(file, HEAD_BYTES)
        sample = head.ljust(len(head) + len(head) % 2)  # UTF-16 comes in pairs of bytes
        matches = from_bytes(sample, cp_isolation=ENCODINGS, threshold=1)
        fitting = [name for match in matches for name in match.could_be_from_charset if name in ENCODINGS]
        if not fitting:
            raise NotALog("the file is not text in UTF-8, UTF-16, Windows-1252 or GB18030.")
        decode = codecs.getincrementaldecoder(min(fitting, key=ENCODINGS.index))("replace").decode
        yield _unix_lines(decode(head).lstrip("\ufeff").encode())
        while block := _whole_lines(file, CHUNK_BYTES):
            is_ascii = not NOT_ASCII.search(block, 0, 2000)  # then it is UTF-8 already, and costs nothing
            yield _unix_lines(block if is_ascii else decode(block).encode())


def _whole_lines(file: BufferedIOBase, size: int) -> bytes:
    if isinstance(file, gzip.GzipFile):  # which cannot go back
        return file.read(size) + file.readline(MAX_LINE_BYTES)
    start = file.tell()  # to find the line's end first saves copying the block
    file.seek(start + size)
    size += len(file.readline(MAX_LINE_BYTES))
    file.seek(start)
    return file.read(size)


def _unix_lines(block: bytes) -> bytes:
    return block if b"\n" in block else block.replace(b"\r", b"\n")


def text_table(blocks: Callable[[], Iterator[bytes]], settings: Settings, first_line: int = 0) -> TextTable:
    """The table in some text, whose header is at `first_line` or after it."""
    head = next(blocks(), b"").splitlines(keepends=True)
    columns, dialect, data_line = _layout(head[first_line : first_line + HEAD_ROWS], settings)
    data_byte = sum(map(len, head[: first_line + data_line]))

    def body() -> Iterator[bytes]:
        rest = blocks()
        yield next(rest, b"")[data_byte:]
        yield from rest

    def chunks(wanted: Sequence[Column]) -> Iterator[Cells]:
        return ahead(lambda block: parse(block, wanted, dialect), body())

    return TextTable(columns, dialect.mark, chunks, dialect=dialect)


def _layout(lines: list[bytes], settings: Settings) -> tuple[list[Column], Dialect, int]:
    """The columns, the dialect and the first line of data, by the delimiter that gives the best header."""
    uses = {d: sum(d.encode() in line for line in lines[-20:]) for d in DELIMITERS}
    tried = {d: _split(lines, d) for d in DELIMITERS if uses[d] >= max(uses.values()) / 2}
    headers = {d: find_header(rows, settings) for d, (rows, _) in tried.items()}
    delimiter = max(headers, key=lambda d: headers[d].fit)
    header, (rows, line_of_row) = headers[delimiter], tried[delimiter]
    rows, data_line, named = rows[header.data_row :], line_of_row[header.data_row], len(header.columns)
    dialect = Dialect(
        delimiter,
        mark=mark_of(rows, settings) or ("." if delimiter == "," else ""),
        width=mode([len(row) for row in rows if not "".join(row[named:]).strip()] or [named]),
        named=named,
        header=b"".join(lines[line_of_row[header.top] : data_line]),
        alphabet=bytes({*b"".join(lines[data_line : data_line + 20]), *b"0123456789-"}),
    )
    return header.columns, dialect, data_line


def _split(lines: Iterable[bytes], delimiter: str) -> tuple[list[list[str]], list[int]]:
    """The cells of each row, and the line on which it starts: a quoted cell may span several."""
    texts = (line.decode(errors="replace") for line in lines)
    reader, rows, starts = csv.reader(texts, delimiter=delimiter, skipinitialspace=True), [], [0]
    for row in reader:
        rows.append(row)
        starts.append(reader.line_num)
    return rows, starts


def parse(block: bytes, wanted: Sequence[Column], dialect: Dialect) -> Cells:
    """The cells of a block of lines: as numbers at once if all its rows are alike, and else as text."""
    return tidy_cells(block, wanted, dialect) or _untidy_cells(block, wanted, dialect)


def count(block: bytes, character: str) -> int:
    """Several times faster than `bytes.count`, in slices that fit the processor's cache."""
    codes, size = np.frombuffer(block, np.uint8), 2**18
    return sum(
        int(np.count_nonzero(codes[n : n + size] == ord(character))) for n in range(0, len(codes), size)
    )


def tidy_cells(block: bytes, wanted: Sequence[Column], dialect: Dialect) -> Cells | None:
    """None unless every row has the usual count of cells, and a number or nothing where one is wanted."""
    kinds = {c.position: pl.String if is_stamp(c.example) or not dialect.mark else pl.Float64 for c in wanted}
    labels = [line.partition(dialect.delimiter)[0] for line in block[-2000:].decode("latin-1").splitlines()]
    has_summary = any(re.match(SUMMARY, label) for label in labels[-8:])
    has_thousands = dialect.mark == "," and re.search(rb"[;\t|\n]-?\d+\.\d{3}[;\t|\r\n]", block[-2000:])
    if has_summary or has_thousands or max(kinds) >= dialect.width:
        return None
    with suppress(pl.exceptions.PolarsError):
        frame = pl.read_csv(
            block,
            has_header=False,
            separator=dialect.delimiter,
            decimal_comma=dialect.mark == ",",
            quote_char='"' if b'"' in dialect.alphabet else None,
            schema={str(n): kinds.get(n, pl.String) for n in range(dialect.width)},
            columns=sorted(kinds),
        )
        # polars does not count the cells that it skips.
        if len(kinds) == dialect.width or count(block, dialect.delimiter) == len(frame) * (dialect.width - 1):
            return {int(cells.name): cells for cells in frame}
    return None


def _untidy_cells(block: bytes, wanted: Sequence[Column], dialect: Dialect) -> Cells:
    """Summaries come out empty, and so do rows with too many cells, whose values may have slipped."""
    positions, spare = sorted({column.position for column in wanted}), str(dialect.named)
    schema = dict.fromkeys(map(str, range(dialect.named + 1)), pl.String)
    if b'"' in block:  # the standard library forgives stray quotes, and polars does not
        rows, _ = _split(block.splitlines(keepends=True), dialect.delimiter)
        frame = pl.DataFrame(
            [(row + [None] * len(schema))[: len(schema)] for row in rows], schema, orient="row"
        )
    else:
        frame = pl.read_csv(
            block,
            has_header=False,
            separator=dialect.delimiter,
            schema=schema,
            columns=sorted({0, *positions, dialect.named}),
            encoding="utf8-lossy",
            truncate_ragged_lines=True,
            missing_columns="insert",
            extra_columns="ignore",
        )
    frame = frame.filter(pl.any_horizontal(pl.all() != ""))
    unfit = pl.col("0").str.contains(SUMMARY) | (pl.col(spare).str.strip_chars() != "")
    frame = frame.select(pl.when(~unfit.fill_null(False)).then(pl.col(map(str, positions))))
    return dict(zip(positions, frame, strict=True))


def body_if_alike(path: Path, dialect: Dialect) -> bytes | None:
    """The rows of a small file that has the same header and writes its values the same way."""
    if not dialect.header:
        return None
    with path.open("rb", buffering=0) as file:
        content = file.read() if fstat(file.fileno()).st_size < CHUNK_BYTES else b""
    for header in dialect.header, dialect.header.decode(errors="replace").encode("cp1252", "replace"):
        above, found, body = content.partition(header)
        if found and above[-1:] in (b"", b"\n", b"\xbf"):  # the end of a BOM
            alike = body and not body[:200].translate(None, dialect.alphabet)
            return (body if body.endswith(b"\n") else body + b"\n") if alike else None
    return None
