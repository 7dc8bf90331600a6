"""How a text file is written: its encoding, its delimiter, its decimal mark and where its rows begin."""

import csv
import re
from collections.abc import Iterable
from dataclasses import dataclass

from charset_normalizer import from_bytes

from pemlife.logs.formats.tables import mark_of
from pemlife.logs.headers import NotALog
from pemlife.logs.headers.layout import HEAD_ROWS, Header, find_header
from pemlife.logs.headers.settings import Settings

ENCODINGS = ["utf_8", "utf_16", "cp1252", "gb18030"]
DELIMITERS = "\t;|,"  # a comma last, since it may be the decimal mark


@dataclass(frozen=True)
class Dialect:
    """The header begins at `header_line` and the rows under it at `data_line`. These are the first `rows`."""

    header: Header
    rows: list[list[str]]
    header_line: int
    data_line: int
    delimiter: str
    mark: str


def encoding_of(top: bytes) -> str:
    """The encoding of a file's first bytes, in which a lone "°C" or "Ω" may be all that is not ASCII."""
    lines = b"\n".join([line for line in top.splitlines() if not line.isascii()][:HEAD_ROWS])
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


def split(lines: Iterable[str], delimiter: str) -> tuple[list[list[str]], list[int]]:
    """The cells of each row, and the line on which it starts: a quoted cell may span several."""
    reader = csv.reader((f"{line}\n" for line in lines), delimiter=delimiter, skipinitialspace=True)
    rows, starts = [], [0]
    for row in reader:
        rows.append(row)
        starts.append(reader.line_num)
    return rows, starts


def dialect_of(head: str, settings: Settings) -> Dialect:
    """By the delimiter that gives the best header. EC-Lab says how many lines come before its own."""
    ec_lab = re.search(r"Nb header lines *: *(\d+)", head[:200])
    skipped = int(ec_lab[1]) - 1 if ec_lab else 0
    lines = head.removesuffix("\n").split("\n", skipped + HEAD_ROWS)[skipped : skipped + HEAD_ROWS]
    uses = {d: sum(d in line for line in lines[-20:]) for d in DELIMITERS}
    tried = {d: split(lines, d) for d in DELIMITERS if uses[d] >= max(uses.values()) / 2}
    headers = {d: find_header(rows, settings) for d, (rows, _) in tried.items()}
    delimiter = max(headers, key=lambda d: headers[d].fit)
    header, (rows, line_of_row) = headers[delimiter], tried[delimiter]
    rows = rows[header.data_row :]
    mark = mark_of(rows, settings) or ("." if delimiter == "," else "")
    header_line, data_line = skipped + line_of_row[header.top], skipped + line_of_row[header.data_row]
    return Dialect(header, rows, header_line, data_line, delimiter, mark)
