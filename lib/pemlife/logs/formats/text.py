"""A text file of any size: its encoding, its header, and its rows a block of lines at a time."""

import codecs
import gzip
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice, repeat
from pathlib import Path
from statistics import mode

import numpy as np
from charset_normalizer import from_bytes

from pemlife.logs.ahead import ahead
from pemlife.logs.formats.delimited import Dialect, parse, split
from pemlife.logs.formats.tables import EXPORT, Cells, Table, mark_of
from pemlife.logs.headers import Column, NotALog
from pemlife.logs.headers.layout import HEAD_ROWS, find_header
from pemlife.logs.headers.settings import Settings
from pemlife.logs.values.dates import is_stamp
from pemlife.logs.values.numbers import is_number

Block = Callable[[], bytes]  # it gives some whole lines, so that the thread which parses them also reads them
Blocks = Callable[[], Iterator[Block]]  # each call starts at the top

TOP_BYTES, HEAD_BYTES, BLOCK_BYTES, MAX_LINE_BYTES = 2**14, 2**18, 2**24, 2**28
ENCODINGS = ["utf_8", "utf_16", "cp1252", "gb18030"]
MOST_NULS = 0.1  # as a share of the first bytes; a logger may leave a few in a comment
DELIMITERS = "\t;|,"  # a comma last, since it may be the decimal mark
# Each is indented below a line such as "CURVE TABLE 600". OCVCURVE is the rest before a test.
GAMRY_TABLE = re.compile(rb"(?m)^(?!OCVCURVE)\w+\tTABLE.*\n((?:\t.*\n?)+)")


def encoding_of(path: Path) -> str:
    """The library's verdict on the first lines, in which a lone "°C" or "Ω" may be all that is not ASCII.

    It tells Chinese from Windows-1252 by eight letters or more, so it sees the top eight times. Blanks keep
    one sign from counting as noise in a tiny file, and complete the last pair of bytes in UTF-16.
    """
    head = next(_raw_blocks(path))()
    top = head[: head.find(b"\n", TOP_BYTES) + 1] or head
    sample = b"".join(lines + b" " * (2000 + len(lines) % 2) for lines in [head, *[top] * 7])
    match = from_bytes(
        sample, chunk_size=len(sample), cp_isolation=ENCODINGS, threshold=1, language_threshold=1
    ).best()
    if match is None:
        raise NotALog(
            "the file is not text in UTF-8, Windows-1252, GB18030, or UTF-16 with a byte-order mark."
        )
    return match.encoding


def _raw_blocks(path: Path) -> Iterator[Block]:
    """The head, and then longer blocks."""
    sizes = chain([HEAD_BYTES], repeat(BLOCK_BYTES))
    if path.suffix.lower() == ".gz":
        with gzip.open(path) as packed:
            for size in sizes:
                yield partial(bytes, packed.read(size) + packed.readline(MAX_LINE_BYTES))
                if not packed.peek(1):
                    return
    with path.open("rb") as file:
        for size in sizes:
            start = file.tell()
            file.seek(start + size)
            file.readline(MAX_LINE_BYTES)
            yield partial(_read_span, path, start, file.tell())
            if not file.peek(1):
                return


def _read_span(path: Path, start: int, end: int) -> bytes:
    with path.open("rb") as file:
        file.seek(start)
        return file.read(end - start)


def _blocks(path: Path, encoding: str) -> Iterator[Block]:
    """Blocks as polars takes them: with line feeds, and one byte to a digit."""
    blocks = _raw_blocks(path)
    if encoding == "utf_16":
        texts = codecs.iterdecode((block() for block in blocks), encoding, "replace")
        blocks = (text.encode for text in texts)
    return (partial(_with_line_feeds, block) for block in blocks)


def _with_line_feeds(block: Block) -> bytes:
    """Excel on a Mac ends lines with a carriage return, and has line feeds only inside cells."""
    lines = block().removeprefix(codecs.BOM_UTF8)
    returns, feeds = (lines.count(sign, 0, TOP_BYTES) for sign in (b"\r", b"\n"))
    return lines.replace(b"\r", b"\n") if returns > 2 * feeds or b"\n" not in lines else lines


def _tabbed(blocks: Blocks) -> Iterator[Block]:
    return (partial(_spaces_to_tabs, block) for block in blocks())


def _spaces_to_tabs(block: Block) -> bytes:
    """Spaces set columns apart, except at the start of a line and before a unit in brackets."""
    codes = np.frombuffer(block(), np.uint8)
    is_space = codes == ord(" ")
    codes = codes[~(is_space & np.r_[is_space[1:], False])]  # the last space of each run stands for it
    before, own, after = codes[:-2], codes[1:-1], codes[2:]
    divides = (own == ord(" ")) & (before > ord(" ")) & (after != ord("(")) & (after != ord("["))
    own -= divides * np.uint8(ord(" ") - ord("\t"))
    return codes.tobytes()


@dataclass(frozen=True, kw_only=True)
class TextTable(Table):
    """`encoding` is set if the table is all that its file holds, so that other files may be like it."""

    dialect: Dialect
    encoding: str = ""


def read_text(path: Path, settings: Settings) -> list[Table]:
    """The table in a text file, or those in a Gamry file."""
    saved_as = encoding_of(path)
    blocks = partial(_blocks, path, saved_as)
    head, encoding = _head(blocks), "utf_8" if saved_as == "utf_16" else saved_as
    if head[:2000].count(b"\0") > MOST_NULS * len(head[:2000]):
        raise NotALog(f"there is neither text nor a binary format that can be read. {EXPORT}")
    if head.startswith(b"EXPLAIN"):
        bodies = GAMRY_TABLE.findall(b"".join(block() for block in blocks()))
        return [table_in(body, settings, encoding) for body in bodies]
    if not re.search(rb"[\t;|,]", head[-500:]):
        return [_table(partial(_tabbed, blocks), encoding, settings)]
    ec_lab = re.search(rb"Nb header lines *: *(\d+)", head[:200])
    table = _table(blocks, encoding, settings, first_line=int(ec_lab[1]) - 1 if ec_lab else 0)
    return [replace(table, encoding=saved_as)]


def table_in(text: bytes, settings: Settings, encoding: str = "utf_8") -> Table:
    return _table(lambda: iter([lambda: text]), encoding, settings)


def _head(blocks: Blocks) -> bytes:
    return b"".join(block() for block in islice(blocks(), 1))


def _table(blocks: Blocks, encoding: str, settings: Settings, first_line: int = 0) -> TextTable:
    """The table in some text, whose header is at `first_line` or after it."""
    lines = _head(blocks).splitlines(keepends=True)[first_line:]
    columns, dialect, data_line = _layout(lines[:HEAD_ROWS], encoding, settings)

    def chunks(wanted: Sequence[Column]) -> Iterator[Cells]:
        body = chain([lambda: b"".join(lines[data_line:])], islice(blocks(), 1, None))
        return ahead(lambda block: parse(block(), wanted, dialect), body)

    return TextTable(columns, dialect.mark, chunks, dialect=dialect)


def _layout(lines: list[bytes], encoding: str, settings: Settings) -> tuple[list[Column], Dialect, int]:
    """The columns, the dialect and the first line of data, by the delimiter that gives the best header."""
    uses = {d: sum(d.encode() in line for line in lines[-20:]) for d in DELIMITERS}
    tried = {d: split(lines, d, encoding) for d in DELIMITERS if uses[d] >= max(uses.values()) / 2}
    headers = {d: find_header(rows, settings) for d, (rows, _) in tried.items()}
    delimiter = max(headers, key=lambda d: headers[d].fit)
    header, (rows, line_of_row) = headers[delimiter], tried[delimiter]
    rows, data_line, named = rows[header.data_row :], line_of_row[header.data_row], len(header.columns)
    dialect = Dialect(
        encoding,
        delimiter,
        mark=mark_of(rows, settings) or ("." if delimiter == "," else ""),
        width=mode([len(row) for row in rows if not "".join(row[named:]).strip()] or [named]),
        named=named,
        header=b"".join(lines[line_of_row[header.top] : data_line]),
        alphabet=bytes({*b"".join(lines[data_line : data_line + 20]), *b"0123456789-"}),
        has_words=not all(is_number(column.example) or is_stamp(column.example) for column in header.columns),
    )
    return header.columns, dialect, data_line


def body_if_alike(path: Path, table: TextTable) -> memoryview | None:
    """The rows of a small file that has the table's header and writes its values the same way."""
    header = table.dialect.header
    if not table.encoding or not header or path.stat().st_size > BLOCK_BYTES:
        return None
    content = path.read_bytes()
    if table.encoding == "utf_16":
        content = content.decode(table.encoding, "replace").encode()
    if not content.endswith(b"\n"):
        content += b"\n"
    top = content.find(header)
    body = memoryview(content)[top + len(header) :]
    starts_a_line = top >= 0 and (content[:top] in (b"", codecs.BOM_UTF8) or content[:top].endswith(b"\n"))
    has_other_signs = bool(bytes(body[:200]).translate(None, table.dialect.alphabet))
    return body if body and starts_a_line and not has_other_signs else None
