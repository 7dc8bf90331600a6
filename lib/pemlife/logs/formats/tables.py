"""The raw table that every format gives: its columns, and their cells as a lazy frame."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from pemlife.core import InputError
from pemlife.logs.headers import Column
from pemlife.logs.headers.layout import HEAD_ROWS, Header, Row, find_header
from pemlife.logs.headers.settings import Settings
from pemlife.logs.values.numbers import decimal_mark, is_number

Cells = Callable[[Collection[int]], pl.LazyFrame]

EXPORT = "Export its time, current and voltage as CSV."
SUMMARY = r"(?i)^\W*(totals?|sum|mean|average|avg|median|min|minimum|max|maximum|std|stdev|count)\W*$"


@dataclass(frozen=True)
class Table:
    """`cells(numeric)` has the columns in order. Those at the `numeric` positions may come as numbers.

    `mark` is the decimal mark, if it is known. A table that `is_long` may not fit in memory. A short text
    file's `with_like` takes the files after it, and gives the count and the cells of all that are written
    like it, each row with the number of its file as `part`.
    """

    columns: list[Column]
    mark: str
    cells: Cells
    sheet: str = ""
    is_long: bool = False
    with_like: Callable[[Iterable[object]], tuple[int, Cells]] | None = None

    def whole(self) -> pl.DataFrame:
        return self.cells(()).select(pl.nth(range(len(self.columns)))).collect()


@contextmanager
def reading_as(kind: str) -> Iterator[None]:
    """The libraries for binary formats meet a damaged file with errors of every class."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"the file is not {kind} that can be read ({error}).") from error


def mark_of(rows: Sequence[Row], settings: Settings) -> str:
    return settings.decimal_mark or decimal_mark(cell for row in rows[:HEAD_ROWS:7] for cell in row[:50])


def series_of(cells: Iterable[Any], mark: str) -> pl.Series:
    """Numbers if the cells hold nothing else. Otherwise text, in which numbers take the table's mark."""
    values = [None if cell is None or cell == "" else cell for cell in cells]
    if all(value is None or isinstance(value, float | int) for value in values):
        return pl.Series(values, dtype=pl.Float64, strict=False)
    marked = (str(v).replace(".", mark or ".") if isinstance(v, float) else v for v in values)
    return pl.Series([None if value is None else str(value) for value in marked], dtype=pl.String)


def rows_table(rows: Sequence[Row], settings: Settings, sheet: str = "") -> Table:
    """A table from rows of cells, with its header somewhere among the first."""
    header = find_header(rows[:HEAD_ROWS], settings)
    data = [row for row in rows[header.data_row :] if _holds_values(row)]
    mark = mark_of(data, settings)

    def cells(_: Collection[int]) -> pl.LazyFrame:
        return pl.LazyFrame(
            {str(n): series_of((row[n] for row in data), mark) for n in range(len(header.columns))}
        )

    return Table(header.columns, mark, cells, sheet)


def _holds_values(row: Row) -> bool:
    label = next((cell for cell in row if cell != ""), None)
    return label is not None and not (isinstance(label, str) and re.match(SUMMARY, label))


def _header_of(names: Iterable[Any], first_rows: list[Row], settings: Settings) -> Header:
    """Names that are numbers, as in a frame without a header, must not pass for data."""
    header = find_header([[f"#{name}" if is_number(name) else name for name in names], *first_rows], settings)
    return replace(header, data_row=max(header.data_row - 1, 0))


def typed_table(frame: pl.LazyFrame, settings: Settings, names: Sequence[str] = (), sheet: str = "") -> Table:
    """A table from typed columns. `names` may repeat, which those of a frame may not."""
    head = frame.head(100).collect().fill_nan(None)
    header = _header_of(names or head.columns, [*head.rows()], settings)
    cells = frame.rename({name: str(n) for n, name in enumerate(head.columns)}).slice(header.data_row)
    return Table(header.columns, mark_of(head.rows(), settings), lambda _: cells, sheet)


def signals_table(signals: Sequence[tuple[str, Any]], settings: Settings, sheet: str = "") -> Table:
    """A table from named arrays. Shorter ones end in empty cells."""
    arrays = [pl.Series(str(n), _typed(values)) for n, (_, values) in enumerate(signals)]
    rows = max(map(len, arrays), default=0)
    frame = pl.DataFrame([array.extend_constant(None, rows - len(array)) for array in arrays])
    table = typed_table(frame.lazy(), settings, [name for name, _ in signals], sheet)
    columns = []
    for column, (_, values) in zip(table.columns, signals, strict=False):
        if isinstance(getattr(values, "dtype", None), pd.DatetimeTZDtype):  # the cells are in UTC
            column = replace(column, examples=tuple(values.dropna()[:100]))
        columns.append(replace(column, length=len(values)))
    return replace(table, columns=columns)


def _typed(values: Any) -> pl.Series:
    series = pd.Series(values, copy=False)
    if series.dtype.kind in "mM":
        in_utc = series.dt.tz_convert(None) if isinstance(series.dtype, pd.DatetimeTZDtype) else series
        return pl.Series(in_utc.dt.as_unit("us").to_numpy())
    if pd.api.types.is_numeric_dtype(series) and series.dtype.kind != "c":
        return pl.Series(series.to_numpy(float, na_value=np.nan))
    cells = series.astype(object).where(series.notna(), None).tolist()
    return series_of(cells, decimal_mark(cells[:HEAD_ROWS]))


def frame_table(frame: pd.DataFrame, settings: Settings) -> Table:
    """A pandas frame, whose index counts as a column if it has a name or holds times."""
    if frame.index.dtype.kind in "mM" or frame.index.name not in (None, *frame.columns):
        frame = frame.reset_index(drop=frame.index.name in frame.columns, allow_duplicates=True)
    names = [" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in frame.columns]
    return signals_table([(name, frame.iloc[:, n]) for n, name in enumerate(names)], settings)


def one_column_each(table: Table, settings: Settings) -> Table:
    """A logger's list of time, signal and value, with a column for each signal. Other tables stay."""

    def column(keys: str) -> Column | None:
        return next((c for c in table.columns if c.key in keys.split()), None)

    label = column("signal signalname channel channelname name tag tagname variable parameter sensor kanal")
    value, unit = column("value physicalvalue reading wert"), column("unit units einheit")
    if label is None or value is None or is_number(label.example):
        return table
    cells = table.whole().get_columns()
    labels = cells[label.position].cast(pl.String)
    if unit:
        labels = labels + " [" + cells[unit.position].cast(pl.String).fill_null("") + "]"
    signals = {
        name.removesuffix(" []"): cells[value.position].set(labels.ne_missing(name), None)
        for name in labels.drop_nulls().unique(maintain_order=True).head(HEAD_ROWS)
    }
    others = [c for c in table.columns if c not in (label, value, unit)]
    names = [f"{c.name} [{c.unit}]" if c.unit else c.header for c in others] + list(signals)
    arrays = [cells[c.position] for c in others] + list(signals.values())
    frame = pl.LazyFrame({str(n): array for n, array in enumerate(arrays)})
    return typed_table(frame, settings, names, table.sheet)
