"""A part's rows, cut into runs: stretches in which the clock goes forward.

No run is placed on the log's clock until all are known. Meanwhile their rows wait in a `Store`.
"""

import pickle
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import IO

import numpy as np

from pemlife.core import FloatArray
from pemlife.logs.parts import File
from pemlife.logs.rows.channels import Channels, Rows, on_shared_rows, taken

HELD_BYTES = 2**28
SEGMENT_ROWS = 2**17  # at most, so that the work on them fits the processor's cache
SAMPLE_ROWS = 300
CALENDAR_H = 250_000  # later times count from 1900 or 1970, not from the start of a test
LEAP_H = 4400  # half a year: a run ends where the clock leaps further, since it may just have been set
STRAY_H = 24
CONFIRMING_ROWS = 4  # a clock has gone back only if it stays there; one stray time is no restart


@dataclass
class Store:
    """Holds rows in memory up to `HELD_BYTES`, and the rest in a temporary file."""

    file: IO[bytes]
    held_bytes: int = 0

    def keep(self, rows: Rows) -> Callable[[], Rows]:
        """A function that gives the rows back."""
        self.held_bytes += sum(values.nbytes for values in rows.values())
        if self.held_bytes <= HELD_BYTES:
            return lambda: rows
        place = self.file.tell()
        pickle.dump(rows, self.file, protocol=5)

        def fetch() -> Rows:
            self.file.seek(place)
            return dict(pickle.load(self.file))

        return fetch


@dataclass(frozen=True)
class Segment:
    """Rows that were read together. `sample` has the time, current and voltage of a few, evenly spread."""

    rows: Callable[[], Rows]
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
    shuffled: bool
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


def add_rows(part: Part, rows: Rows, store: Store) -> None:
    """Cut a chunk where its clock goes back or leaps, and add it to the part's runs."""
    rows = on_shared_rows(rows)
    steps_h = np.diff(rows["time_h"])
    if len(steps_h) and 0 <= steps_h.min() <= steps_h.max() <= LEAP_H:  # as nearly every chunk is
        _extend(_run_for(rows["time_h"], part, shuffled=False), rows, store)
        return
    rows = _timed(_without_strays(rows), part)
    if not len(time_h := rows["time_h"]):
        return
    steps_h = np.diff(time_h)
    shuffled = bool(np.count_nonzero(steps_h < 0) > max(len(steps_h) / 4, 1))
    if shuffled:
        rows = taken(rows, np.argsort(time_h, kind="stable"))
        time_h, steps_h = rows["time_h"], np.diff(rows["time_h"])
    (jumps,) = ((steps_h < 0) | (steps_h > LEAP_H)).nonzero()
    cuts = [at for at in jumps + 1 if _breaks(time_h[:at], time_h[at:])]
    for start, end in pairwise([0, *cuts, len(time_h)]):
        run = _run_for(time_h[start:end], part, shuffled, after_cut=bool(start))
        _extend(run, taken(rows, slice(start, end)), store)


def _run_for(time_h: FloatArray, part: Part, shuffled: bool, after_cut: bool = False) -> Run:
    """The part's last run if these times carry it on, and else a new one."""
    if after_cut or not part.runs or not _carries_on(part.runs[-1], time_h, shuffled):
        part.runs.append(Run(part, time_h[0], time_h, shuffled))
    return part.runs[-1]


def _breaks(before_h: FloatArray, after_h: FloatArray) -> bool:
    """Whether the clock leaps between these rows, or goes back and stays there."""
    stays_back = after_h[:CONFIRMING_ROWS][-1] < before_h[-1]
    was_ahead = after_h[0] < before_h[-CONFIRMING_ROWS:][0]
    return bool((stays_back and was_ahead) or abs(after_h[0] - before_h[-1]) > LEAP_H)


def _carries_on(run: Run, time_h: FloatArray, shuffled: bool) -> bool:
    if shuffled or run.shuffled:
        return bool(abs(time_h[0] - run.first_h) < LEAP_H)
    return not _breaks(run.closing_h, time_h)


def _extend(run: Run, rows: Rows, store: Store) -> None:
    for start in range(0, len(rows["time_h"]), SEGMENT_ROWS):
        segment = _segment(taken(rows, slice(start, start + SEGMENT_ROWS)), store)
        run.segments.append(segment)
        run.written_span_h = min(run.first_h, segment.first_h), max(run.last_h, segment.last_h)
    run.closing_h = rows["time_h"][-CONFIRMING_ROWS:].copy()


def _segment(rows: Rows, store: Store) -> Segment:
    time_h = rows["time_h"]
    stride = len(time_h) // SAMPLE_ROWS + 1
    sample: Rows = {
        name: rows[name][::stride].copy() for name in ("time_h", "current_a", "voltage_v") if name in rows
    }
    return Segment(store.keep(rows), len(time_h), float(time_h.min()), float(time_h.max()), sample)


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
