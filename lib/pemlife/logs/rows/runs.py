"""A part's rows, cut into runs: stretches in which the clock goes forward.

No run is placed on the log's clock until all are known. Meanwhile their rows wait as lazy frames.
"""

from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl

from pemlife.core import FloatArray
from pemlife.logs.parts import File
from pemlife.logs.rows.channels import MAIN, Channels, Rows, on_shared_rows, taken, usual_step_h

HELD_BYTES = 2**27
SAMPLE_ROWS = 300
CALENDAR_H = 250_000  # later times count from 1900 or 1970, not from the start of a test
LEAP_H = 4400  # half a year: a run ends where the clock leaps further, since it may just have been set
STRAY_H = 24
CONFIRMING_ROWS = 4  # a clock has gone back only if it stays there; one stray time is no restart


@dataclass
class Store:
    """Holds rows while it has room, and then writes them to `folder`. Without one, it holds all as read."""

    folder: Path | None
    held_bytes: int = 0

    def keep(self, rows: Rows) -> pl.LazyFrame:
        if self.folder is None:
            return pl.LazyFrame(rows)
        sensors = {name: values.astype(np.float32) for name, values in rows.items() if name not in MAIN}
        frame = pl.DataFrame(rows | sensors)
        self.held_bytes += int(frame.estimated_size())
        if self.held_bytes <= HELD_BYTES:
            return frame.lazy()
        frame.write_ipc(path := self.folder / f"{self.held_bytes}.arrow")
        return pl.scan_ipc(path)


@dataclass(frozen=True)
class Segment:
    """Rows that were read together. `sample` has the time, current and voltage of a few, evenly spread."""

    rows: pl.LazyFrame
    count: int
    first_h: float
    last_h: float
    sample: Rows


@dataclass(eq=False)
class Run:
    """`offset_h` puts the run on the log's clock. Its current loses its sign if it is `rectified`.

    `opening_h` is the time of its first row and `closing_h` that of its last few, as written.
    """

    part: "Part"
    opening_h: float
    closing_h: FloatArray
    step_h: float
    segments: list[Segment] = field(default_factory=list)
    written_span_h: tuple[float, float] = (np.inf, -np.inf)
    offset_h: float = 0.0
    rectified: bool = False

    @property
    def count(self) -> int:
        return sum(segment.count for segment in self.segments)

    @property
    def first_h(self) -> float:
        return self.written_span_h[0] + self.offset_h

    @property
    def last_h(self) -> float:
        return self.written_span_h[1] + self.offset_h


@dataclass(eq=False)
class Part:
    """A file, a sheet or a frame."""

    name: str
    file: File
    channels: Channels
    sheet: str = ""
    runs: list[Run] = field(default_factory=list)
    untimed_rows: int = 0


def is_shuffled(rows: Rows) -> bool:
    time_h = rows["time_h"]
    return bool(np.count_nonzero(time_h[1:] < time_h[:-1]) > max(len(time_h) / 4, 1))


def add_rows(part: Part, rows: Rows, store: Store) -> None:
    """Cut a chunk where its clock goes back or leaps, and add it to the part's runs."""
    rows = _timed(_without_strays(on_shared_rows(rows)), part)
    if is_shuffled(rows):
        rows = taken(rows, np.argsort(rows["time_h"], kind="stable"))
    if not len(time_h := rows["time_h"]):
        return
    steps_h = np.diff(time_h)
    jumps = np.flatnonzero((steps_h < 0) | (steps_h > LEAP_H)) + 1
    cuts = [at for at in jumps if _breaks(time_h[:at], time_h[at:])]
    for start, end in pairwise([0, *cuts, len(time_h)]):
        own_h = time_h[start:end]
        if start or not part.runs or _breaks(part.runs[-1].closing_h, own_h):
            part.runs.append(Run(part, own_h[0], own_h, usual_step_h(own_h[:100])))
        _extend(part.runs[-1], taken(rows, slice(start, end)), store)


def _breaks(before_h: FloatArray, after_h: FloatArray) -> bool:
    """Whether the clock leaps between these rows, or goes back and stays there."""
    stays_back = after_h[:CONFIRMING_ROWS][-1] < before_h[-1]
    was_ahead = after_h[0] < before_h[-CONFIRMING_ROWS:][0]
    return bool((stays_back and was_ahead) or abs(after_h[0] - before_h[-1]) > LEAP_H)


def _extend(run: Run, rows: Rows, store: Store) -> None:
    time_h = rows["time_h"]
    stride = len(time_h) // SAMPLE_ROWS + 1
    sample: Rows = {name: rows[name][::stride].copy() for name in MAIN[:3] if name in rows}
    segment = Segment(store.keep(rows), len(time_h), float(time_h.min()), float(time_h.max()), sample)
    run.segments.append(segment)
    run.written_span_h = min(run.first_h, segment.first_h), max(run.last_h, segment.last_h)
    run.closing_h = time_h[-CONFIRMING_ROWS:].copy()


def _without_strays(rows: Rows) -> Rows:
    """A lone time that lies days from its neighbours is a garbled cell, unless it is a date years away."""
    time_h = rows["time_h"]
    (back,) = (time_h[1:] < time_h[:-1]).nonzero()
    if not 0 < len(back) < len(time_h) / 20:  # more mean shuffled rows
        return rows
    before_h, own_h, after_h = time_h[:-2], time_h[1:-1], time_h[2:]
    away_h = np.abs(own_h - before_h)
    stray = (before_h < after_h) & (away_h > STRAY_H + after_h - before_h)
    stray &= (before_h < CALENDAR_H) | (away_h < LEAP_H)
    return rows | {"time_h": np.where(np.pad(stray, 1), np.nan, time_h)}


def _timed(rows: Rows, part: Part) -> Rows:
    """Rows without a time borrow a neighbour's and lose their current, so that they are counted in place."""
    timed = np.isfinite(rows["time_h"])
    if timed.all():
        return rows
    if not timed.any():
        part.untimed_rows += len(timed)
        return taken(rows, timed)
    neighbour = np.maximum.accumulate(np.where(timed, np.arange(len(timed)), timed.argmax()))
    current_a = np.where(timed, rows["current_a"], np.nan)
    return rows | {"time_h": rows["time_h"][neighbour], "current_a": current_a}
