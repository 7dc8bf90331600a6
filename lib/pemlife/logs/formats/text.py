"""Delimited text of any size, parsed by polars a block of lines at a time."""

import codecs
import csv
import gzip
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from io import BufferedIOBase
from itertools import chain, islice
from pathlib import Path
from statistics import mode

import numpy as np
import polars as pl
from charset_normalizer import from_bytes

from pemlife.logs.ahead import ahead
from pemlife.logs.formats.tables import EXPORT, SUMMARY, Cells, Table, mark_of
from pemlife.logs.headers import Column, NotALog
from pemlife.logs.headers.layout import HEAD_ROWS, find_header
from pemlife.logs.headers.settings import Settings
from pemlife.logs.values.dates import is_stamp

HEAD_BYTES, BLOCK_BYTES, MAX_LINE_BYTES = 2**18, 2**24, 2**28
ENCODINGS = ["utf_8", "utf_16", "cp1252", "gb18030"]
DELIMITERS = "\t;|,"  # a comma last, since it may be the decimal mark
SPACES = re.compile(rb"(?<=\S) +(?=[^ (\[])")  # they set columns apart, except before a unit in brackets
# Each is indented below a line such as "CURVE TABLE 600". OCVCURVE is the rest before a test.
GAMRY_TABLE = re.compile(rb"(?m)^(?!OCVCURVE)\w+\tTABLE.*\n((?:\t.*\n?)+)")


def encoding_of(path: Path) -> str:
    """The library's verdict on the first lines, in which a lone "°C" or "Ω" may be all that is not ASCII.

    It tells Chinese from Windows-1252 by eight letters or more, so it gets eight copies. Blanks keep one
    sign from counting as noise in a tiny file, and complete the last pair of bytes in UTF-16.
    """
    head = next(_raw_blocks(path))
    sample = (head + b" " * (2000 + len(head) % 2)) * 8
    match = from_bytes(
        sample, chunk_size=len(sample), cp_isolation=ENCODINGS, threshold=1, language_threshold=1
    ).best()
    if match is None:
        raise NotALog(
            "the file is not text in UTF-8, Windows-1252, GB18030, or UTF-16 with a byte-order mark."
        )
    return match.encoding


def _raw_blocks(path: Path) -> Iterator[bytes]:
    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
        yield file.read(HEAD_BYTES) + file.readline(MAX_LINE_BYTES)
        while block := _whole_lines(file, BLOCK_BYTES):
            yield block


def _whole_lines(file: BufferedIOBase, size: int) -> bytes:
    if isinstance(file, gzip.GzipFile):  # which cannot go back
        return file.read(size) + file.readline(MAX_LINE_BYTES)
    start = file.tell()  # to find the line's end first saves copying the block
    file.seek(start + size)
    size += len(file.readline(MAX_LINE_BYTES))
    file.seek(start)
    return file.read(size)


def _blocks(path: Path, encoding: str) -> Iterator[bytes]:
    """Blocks of whole lines as polars takes them: in UTF-8, with line feeds."""
    blocks = _raw_blocks(path)
    if encoding != "utf_8":
        blocks = (text.encode() for text in codecs.iterdecode(blocks, encoding, "replace"))
    for block in blocks:
        yield (block if b"\n" in block else block.replace(b"\r", b"\n")).removeprefix(codecs.BOM_UTF8)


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
    """`encoding` is set if the table is all that its file holds, so that other files may be like it."""

    dialect: Dialect
    encoding: str = ""


def read_text(path: Path, settings: Settings) -> list[Table]:
    """The table in a text file, or those in a Gamry file."""
    encoding = encoding_of(path)
    blocks = partial(_blocks, path, encoding)
    head = next(blocks(), b"")
    if b"\0" in head[:200]:
        raise NotALog(f"there is neither text nor a binary format that can be read. {EXPORT}")
    if head.startswith(b"EXPLAIN"):
        return [table_in(body, settings) for body in GAMRY_TABLE.findall(b"".join(blocks()))]
    if not re.search(rb"[\t;|,]", head[-500:]):
        return [_table(lambda: (SPACES.sub(b"\t", block) for block in blocks()), settings)]
    ec_lab = re.search(rb"Nb header lines *: *(\d+)", head[:200])
    table = _table(blocks, settings, first_line=int(ec_lab[1]) - 1 if ec_lab else 0)
    return [replace(table, encoding=encoding)]


def table_in(text: bytes, settings: Settings) -> Table:
    return _table(lambda: iter([text]), settings)


def _table(blocks: Callable[[], Iterator[bytes]], settings: Settings, first_line: int = 0) -> TextTable:
    """The table in some text, whose header is at `first_line` or after it."""
    head = next(blocks(), b"").splitlines(keepends=True)
    columns, dialect, data_line = _layout(head[first_line : first_line + HEAD_ROWS], settings)

    def chunks(wanted: Sequence[Column]) -> Iterator[Cells]:
        body = chain([b"".join(head[first_line + data_line :])], islice(blocks(), 1, None))
        return ahead(lambda block: parse(block, wanted, dialect), body)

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
    if _ends_untidily(block[-2000:], dialect) or max(kinds) >= dialect.width:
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


def _ends_untidily(tail: bytes, dialect: Dialect) -> bool:
    """Whether there is what polars would take for a plain number: a row of means, or 3.317 for thousands."""
    labels = [line.partition(dialect.delimiter.encode())[0] for line in tail.splitlines()[-8:]]
    has_summary = any(re.match(SUMMARY.encode(), label) for label in labels)
    return has_summary or (dialect.mark == "," and bool(re.search(rb"[;\t|\n]-?\d+\.\d{3}[;\t|\r\n]", tail)))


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


def body_if_alike(path: Path, table: TextTable) -> bytes | None:
    """The rows of a small file that has the table's header and writes its values the same way."""
    if not table.encoding or not table.dialect.header or path.stat().st_size > BLOCK_BYTES:
        return None
    content = path.read_bytes()
    if table.encoding != "utf_8":
        content = content.decode(table.encoding, "replace").encode()
    above, _, body = content.partition(table.dialect.header)
    starts_a_line = above in (b"", codecs.BOM_UTF8) or above.endswith(b"\n")
    has_other_signs = bool(body[:200].translate(None, table.dialect.alphabet))
    if not body or not starts_a_line or has_other_signs:
        return None
    return body if body.endswith(b"\n") else body + b"\n"
