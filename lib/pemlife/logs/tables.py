"""Files and frames as tables: a header, and the cells below it a chunk at a time."""

import csv
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import mode
from typing import Any, cast
from zipfile import BadZipFile

import pandas as pd
import pyarrow as pa
from charset_normalizer import from_bytes
from pyarrow import csv as arrow_csv

from pemlife.core import InputError
from pemlife.logs.headers import Column, NotALog, Options, Row, find_header, listed, option
from pemlife.logs.values import decimal_mark, is_stamp

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".gz", ".parquet", *WORKBOOKS)
HEAD_BYTES, HEAD_ROWS, CHUNK_BYTES, CHUNK_ROWS = 2**20, 300, 2**24, 2**16
MAX_FILE_GB, MAX_WORKBOOK_GB, MAX_COLUMNS = 100.0, 0.3, 5000
SUMMARY = re.compile(r"(?i:totals?|sum|mean|average|avg|median|min|minimum|max|maximum|std|stdev|count)\W*$")
MARKS = {"comma": ",", "point": "."}
UNREADABLE = (OSError, pa.ArrowException, csv.Error, UnicodeError, BadZipFile, json.JSONDecodeError)


@dataclass(frozen=True)
class Table:
    """`chunks(columns)` yields those columns, labelled by position. `mark` is the decimal mark, if known."""

    columns: list[Column]
    mark: str
    chunks: Callable[[Sequence[Column]], Iterator[pd.DataFrame]]


def open_table(part: Path | pd.DataFrame, options: Options) -> Table:
    """Find the header of a frame or a file."""
    if isinstance(part, pd.DataFrame):
        return _frame_table(part, options)
    suffix = part.suffix.lower()
    if part.stat().st_size > (most_gb := MAX_WORKBOOK_GB if suffix in WORKBOOKS else MAX_FILE_GB) * 1e9:
        raise InputError(f"the file is over the limit of {most_gb:g} GB. Split it into parts.")
    if suffix == ".zip":
        raise InputError("this is an archive. Unpack it, and name the folder of one stack.")
    if suffix == ".json":
        content = json.loads(part.read_bytes())
        lists = (
            {k: pd.Series(v) for k, v in content.items() if isinstance(v, list)}
            if isinstance(content, dict)
            else content
        )
        return _frame_table(pd.DataFrame(lists), options)
    return {".parquet": _parquet_table, **dict.fromkeys(WORKBOOKS, _workbook_table)}.get(suffix, _text_table)(
        part, options
    )


def _header(rows: Sequence[Row], options: Options) -> tuple[int, list[Column], int]:
    if max(map(len, rows), default=0) > MAX_COLUMNS:
        raise InputError(f"the table is over the limit of {MAX_COLUMNS:,} columns.")
    return find_header(rows, options)


def _mark(rows: Sequence[Row], options: Options) -> str:
    return MARKS.get(options.get("decimal", "")) or decimal_mark(
        cell for row in rows[::10] for cell in row[:50]
    )


def _cells(rows: Iterable[Row], columns: Sequence[Column], width: int) -> pd.DataFrame:
    """Summaries come out empty, and so do rows with too many cells, whose values may have slipped."""
    cells = []
    for row in rows:
        label = next((cell for cell in row if cell != ""), None)
        if label is not None:
            unfit = SUMMARY.match(str(label)) or any(str(cell).strip() for cell in row[width:])
            cells.append([None if unfit or c.position >= len(row) else row[c.position] for c in columns])
    return pd.DataFrame(cells, columns=[c.position for c in columns], dtype=object)


def _typed_table(
    head: pd.DataFrame, batches: Callable[[list[int]], Iterable[pd.DataFrame]], options: Options
) -> Table:
    names = [" ".join(map(str, name)) if isinstance(name, tuple) else name for name in head.columns]
    # The "#" keeps names that are numbers from passing for data; headers lose it again.
    rows = [
        [f"#{name}" for name in names],
        *head.astype(object).where(head.notna(), None).to_numpy().tolist(),
    ]
    _, columns, start = _header(rows, options)

    def chunks(wanted: Sequence[Column]) -> Iterator[pd.DataFrame]:
        positions = [c.position for c in wanted]
        for n, batch in enumerate(batches(positions)):
            yield (
                batch.set_axis(positions, axis=1).iloc[0 if n else max(start - 1, 0) :].reset_index(drop=True)
            )

    return Table(columns, _mark(rows[start:], options), chunks)


def _frame_table(frame: pd.DataFrame, options: Options) -> Table:
    if frame.index.dtype.kind in "mM" or frame.index.name not in (None, *frame.columns):
        frame = frame.reset_index(drop=frame.index.name in frame.columns, allow_duplicates=True)
    starts = range(0, len(frame), CHUNK_ROWS)
    return _typed_table(
        frame.head(20), lambda at: (frame.iloc[n : n + CHUNK_ROWS, at] for n in starts), options
    )


def _parquet_table(path: Path, options: Options) -> Table:
    from pyarrow.parquet import ParquetFile

    def batches(positions: Iterable[int], rows: int = CHUNK_ROWS) -> Iterator[pd.DataFrame]:
        with ParquetFile(path, pre_buffer=False) as file:
            names = [name for n in positions for name in file.schema_arrow.names[n : n + 1]]
            for batch in file.iter_batches(rows, columns=names):
                yield batch.to_pandas(ignore_metadata=True)[names]

    return _typed_table(next(batches(range(MAX_COLUMNS + 1), 20), pd.DataFrame()), batches, options)


def _workbook_table(path: Path, options: Options) -> Table:
    from python_calamine import CalamineError

    try:
        with pd.ExcelFile(path, engine="calamine") as book:
            names = [name for name in book.sheet_names if options.get("sheet", name) == name]
            if not names:
                raise InputError(f"there is no sheet {options['sheet']!r} among {listed(book.sheet_names)}.")
            sheets = {
                name: pd.read_excel(book, name, header=None, dtype=object, na_filter=False)
                .to_numpy()
                .tolist()
                for name in names
            }
    except CalamineError as error:
        raise InputError(f"the file is not a workbook that can be read ({error}).") from error
    headers = {name: _header(rows[:HEAD_ROWS], options) for name, rows in sheets.items()}
    name = max(headers, key=lambda name: headers[name][0])
    rivals = [other for other in names if headers[other][0] // 20 == headers[name][0] // 20 >= 2]
    if len(rivals) > 1:
        raise InputError(
            f"the data could be on sheet {listed(rivals)}. Choose one, as in {option('sheet', name)}."
        )
    _, columns, start = headers[name]
    rows = sheets[name][start:]
    return Table(
        columns, _mark(rows[:HEAD_ROWS], options), lambda wanted: iter([_cells(rows, wanted, len(columns))])
    )


def _text_table(path: Path, options: Options) -> Table:
    with pa.input_stream(path) as file:
        sample = file.read(2**14)
    # Whole lines only, and an even count of bytes, so that no character is cut in two.
    sample = sample[: (sample.rfind(b"\n") + 2) // 2 * 2 or None]
    match = from_bytes(sample, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    if match is None:
        raise NotALog("the file is not text in UTF-8, UTF-16 or Windows-1252.")
    wide = match.encoding == "utf_16"
    encoding = "utf_8" if wide else match.encoding

    def stream() -> Any:
        file = pa.input_stream(path)
        return pa.transcoding_input_stream(file, "utf-16", "utf-8") if wide else file

    def parse(lines: Iterable[bytes], delimiter: str) -> Any:
        text = (line.decode(encoding, "replace").lstrip("\ufeff") for line in lines)
        return csv.reader(text, delimiter=delimiter, skipinitialspace=True)

    with stream() as file:
        lines = file.read(HEAD_BYTES).splitlines(keepends=True)[:HEAD_ROWS]
    # The delimiter that splits the most lines; a comma last, since it may be the decimal mark.
    shares = {d: sum(d.encode() in line for line in lines[-20:]) for d in "\t;|,"}
    tables = {d: list(parse(lines, d)) for d in shares if shares[d] >= max(shares.values()) / 2}
    headers = {d: _header(rows, options) for d, rows in tables.items()}
    delimiter = max(headers, key=lambda d: headers[d][0])
    _, columns, start = headers[delimiter]
    rows, above = tables[delimiter][start:], parse(lines, delimiter)
    list(islice(above, start))
    mark = _mark(rows, options) or ("." if delimiter == "," else "")
    width = mode([len(row) for row in rows if not "".join(row[len(columns) :]).strip()] or [len(columns)])

    def chunks(wanted: Sequence[Column]) -> Iterator[pd.DataFrame]:
        with stream() as file:
            file.read(sum(map(len, lines[: above.line_num])))
            for block in _whole_lines(file):
                cells = _tidy_cells(block, wanted, width, delimiter, mark)
                if cells is None:
                    cells = _cells(
                        parse(bytes(block).splitlines(keepends=True), delimiter), wanted, len(columns)
                    )
                yield cells

    return Table(columns, mark, chunks)


def _whole_lines(file: Any) -> Iterator[memoryview]:
    """Blocks that end where a line does. Each is valid only until the next, since they share one buffer."""
    buffer, kept = bytearray(CHUNK_BYTES), 0
    while count := file.readinto(memoryview(buffer)[kept:]):
        count += kept
        end = (buffer.rfind(b"\n", 0, count) + 1) or (buffer.rfind(b"\r", 0, count) + 1)
        if (kept := count - end) > HEAD_BYTES:
            raise InputError("a line is over the limit of 1 MB.")
        yield memoryview(buffer)[:end]
        buffer[:kept] = buffer[end:count]
    yield memoryview(buffer)[:kept]


def _tidy_cells(
    block: memoryview, wanted: Sequence[Column], width: int, delimiter: str, mark: str
) -> pd.DataFrame | None:
    """The fast way through a block whose rows are all alike. None if some need a closer look."""
    last_lines = bytes(block[-2000:]).decode("latin-1").splitlines()[1:]
    if any(SUMMARY.match(line.partition(delimiter)[0].strip('"')) for line in last_lines):
        return None
    quoted = b'"' in cast(bytearray, block.obj)  # parsing is a tenth faster without quotes
    for kind in [pa.float64()] * bool(mark) + [pa.string()]:
        types = {str(c.position): pa.string() if is_stamp(c.example) else kind for c in wanted}
        with suppress(pa.ArrowInvalid, pa.ArrowKeyError):
            table = arrow_csv.read_csv(
                pa.py_buffer(block),
                arrow_csv.ReadOptions(column_names=list(map(str, range(width)))),
                arrow_csv.ParseOptions(delimiter=delimiter, quote_char=quoted and '"'),
                arrow_csv.ConvertOptions(
                    column_types=types, include_columns=list(types), decimal_point=mark or "."
                ),
            )
            return pd.DataFrame(
                {
                    int(name): table[name].to_numpy()
                    if types[name] == pa.float64()
                    else table[name].to_pandas()
                    for name in types
                },
                copy=False,
            )
    return None
