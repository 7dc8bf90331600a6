"""A log of any length: its parts put on one clock, and its rows handed on a block of hours at a time."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import date, datetime
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np
import pandas as pd

from pemlife.arguments import argument, column_setting
from pemlife.core import Finding, FloatArray, InputError
from pemlife.logs.ahead import ahead
from pemlife.logs.clock import TICK_H
from pemlife.logs.clock.joins import MAX_CURRENT_A, MAX_VOLTAGE_V
from pemlife.logs.clock.laps import span_h
from pemlife.logs.clock.timeline import UNSET, Timeline, timeline_of
from pemlife.logs.headers import Options, listed
from pemlife.logs.headers.settings import Settings, settings_of
from pemlife.logs.parts import Source, list_parts
from pemlife.logs.rows.channels import Rows, describe, joined, taken, usual_step_h
from pemlife.logs.rows.reading import Reading
from pemlife.logs.rows.runs import Part, Run, Segment, Store
from pemlife.logs.values.dates import hours_since

Until = float | str | date | None

LOG_ROLES = ("time", "current", "voltage")
BLOCK_VALUES, MAX_VALUES = 400_000, 400_000_000
STRAY_ROWS = 10  # a part may hold this many rows and not one time; with more, its clock is misread
EMPTY = "with an empty or unreadable cell"
IMPOSSIBLE = f"with over {MAX_CURRENT_A:,} A or {MAX_VOLTAGE_V:,} V"
UNREAD_A = -9999.0  # a code that the screen knows
REPEATED = "that repeat an earlier time"

FLIPPED = "The current is negative under load, so its sign was changed."


@dataclass
class Scan:
    """A log reduced block by block, with the facts of the reading. Only `log_end_h` looks past `until_h`.

    `started_at` is the time stamp of hour 0. `names` has the file's own header for each of our columns.
    """

    pieces: list[Any] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)
    files: list[Path] = field(default_factory=list)
    names: dict[str, str] = field(default_factory=dict)
    rows: int = 0
    impossible_rows: int = 0
    start_h: float = np.nan
    end_h: float = np.nan
    log_end_h: float = np.nan
    step_h: float = 0.0
    started_at: datetime | None = None
    until_h: float | None = None


def scan_log(
    source: Source,
    reduce: Callable[[Rows], Any],
    columns: Options | None = None,
    until_h: Until = None,
    sensors: bool = True,
) -> Scan:
    """`reduce` each block of whole hours up to `until_h`, which may be a date. The results are in time order.

    A row that has a current but no usable voltage stays, with NaN: it still shows that the stack ran.
    So does a row whose current's sensor has failed, with `UNREAD_A`.
    """
    return scan_with(settings_of(columns, LOG_ROLES, sensors=sensors), source, reduce, until_h, False)


def scan_with(
    settings: Settings, source: Source, reduce: Callable[[Rows], Any], until: Until, whole: bool
) -> Scan:
    """`scan_log` for checked settings. With `whole`, there is one block, and only of complete rows."""
    others: list[str] = []
    with TemporaryFile() as overflow:
        reading = Reading(list_parts(source, others), settings, Store(overflow), compact=not whole)
        reading.read()
        _check_times(reading.parts)
        timeline = timeline_of(reading)
        until_h = _hours(until, timeline.started_at)
        scan = Scan(started_at=timeline.started_at, until_h=until_h, log_end_h=span_h(timeline.runs)[1])
        scan.left_out.update({EMPTY: sum(part.untimed_rows for part in reading.parts)})
        # A row at a whole hour opens the next hour, so it lies after an origin there.
        limit_h = np.inf if until_h is None else until_h + (TICK_H if until_h % 1 else -TICK_H)
        blocks = _blocks(timeline.runs, limit_h, np.inf if whole else BLOCK_VALUES)
        scan.pieces = list(ahead(reduce, _counted(blocks, scan, whole)))
    if not scan.rows and scan.log_end_h > limit_h:
        raise InputError(
            f"The log has no usable row up to {argument('until_h', until_h)} h. "
            f"Its clock ends at {scan.log_end_h:g} h."
        )
    check_rows(scan, [part.name for part in reading.parts])
    scan.files = list(dict.fromkeys(p.file.item for p in reading.parts if isinstance(p.file.item, Path)))
    _describe(scan, timeline, limit_h, [*reading.passed_over, *others])
    return scan


def _check_times(parts: list[Part]) -> None:
    for part in parts:
        if part.untimed_rows > STRAY_ROWS and not part.runs:
            header = part.channels.columns["time_h"].header
            raise InputError(f"In {part.name!r}, no cell under {header!r} can be read as a time.")
    if not any(part.runs for part in parts):
        check_rows(Scan(), [part.name for part in parts])


def _hours(until: Until, started_at: datetime | None) -> float | None:
    if until is None:
        return None
    if isinstance(until, str | date):
        moment = pd.to_datetime(until, format="ISO8601", errors="coerce")
        if started_at is None and not pd.isna(moment):
            raise InputError(f"The log has no time stamps, so give {argument('until_h')} in hours.")
        until_h = hours_since(started_at, moment) if started_at and not pd.isna(moment) else np.nan
    else:
        until_h = float(until)
    if not np.isfinite(until_h):
        raise InputError(
            f"{argument('until_h')} must be a time in hours or a date such as 2025-03-31, not {until}."
        )
    return until_h


def _placed(run: Run, segment: Segment) -> Rows:
    rows = dict(segment.rows())
    if run.offset_h:
        rows["time_h"] = rows["time_h"] + run.offset_h
    if run.rectified:
        rows["current_a"] = np.abs(rows["current_a"])
    if run.part.channels.time_is_age:
        rows["operating_h"] = rows["time_h"]
    return rows


def _blocks(runs: list[Run], limit_h: float, block_values: float) -> Iterator[Rows]:
    """The rows up to `limit_h`, sorted, in blocks that end on whole hours."""
    queue = [(segment.first_h + run.offset_h, run, segment) for run in runs for segment in run.segments]
    queue = sorted((entry for entry in queue if entry[0] <= limit_h), key=itemgetter(0))
    next_starts_h = [start_h for start_h, _, _ in queue[1:]] + [np.inf]
    waiting, values, new_values = [], 0, 0
    for (_, run, segment), next_h in zip(queue, next_starts_h, strict=False):
        waiting.append(_placed(run, segment))
        new_values += segment.count * len(waiting[-1])
        if values + new_values > MAX_VALUES:
            raise InputError(
                f"The log is over the limit of {MAX_VALUES:,} values in memory. "
                "Keep fewer columns or rows, in time order."
            )
        if new_values > max(block_values, values) or next_h == np.inf:
            rows = joined(waiting)
            if (rows["time_h"][1:] < rows["time_h"][:-1]).any():
                rows = taken(rows, np.argsort(rows["time_h"], kind="stable"))
            complete_h = np.floor(next_h + TICK_H) - TICK_H  # no later segment reaches back before this
            end = np.searchsorted(rows["time_h"], min(float(complete_h), limit_h), "right")
            yield taken(rows, slice(end))
            waiting = [taken(rows, slice(end, None))]
            values, new_values = len(waiting[0]["time_h"]) * len(rows), 0


def _counted(blocks: Iterator[Rows], scan: Scan, complete: bool) -> Iterator[Rows]:
    for block in blocks:
        block = _without_repeats(usable(block, scan, complete), scan)
        if len(time_h := block["time_h"]):
            if not scan.rows:
                scan.start_h, scan.step_h = float(time_h[0]), usual_step_h(time_h)
            scan.rows, scan.end_h = scan.rows + len(time_h), float(time_h[-1])
            yield block


def usable(rows: Rows, scan: Scan, complete: bool = True) -> Rows:
    """Leave out rows without a possible current and voltage or, unless they must be `complete`, mark them."""
    for name, limit in ("current_a", MAX_CURRENT_A), ("voltage_v", MAX_VOLTAGE_V):
        values = rows.get(name, np.empty(0))
        if not len(values) or -limit <= values.min() <= values.max() <= limit:
            continue
        possible, empty = np.abs(values) <= limit, np.isnan(values)
        impossible = np.flatnonzero(~possible & ~empty)
        if len(impossible) and not scan.impossible_rows and "time_h" in rows:
            scan.notes.append(f"The first row {IMPOSSIBLE} is at {rows['time_h'][impossible[0]]:.6g} h.")
        scan.impossible_rows += len(impossible)
        if complete:
            scan.left_out.update({EMPTY: int(empty.sum()), IMPOSSIBLE: len(impossible)})
            rows = taken(rows, possible)
        elif name == "current_a":
            rows = _with_unread_currents(rows, possible, empty, scan)
        else:
            rows = rows | {name: np.where(possible, values, np.nan)}
    return rows


def _with_unread_currents(rows: Rows, possible: np.ndarray, empty: np.ndarray, scan: Scan) -> Rows:
    """Keep rows whose current is impossible, or empty for a whole hour: their gap would pass for a stop."""
    hour, voltage_v = np.floor(rows["time_h"]), rows["voltage_v"]
    dropped = empty & (np.isin(hour, hour[~empty]) | np.isnan(voltage_v))
    scan.left_out[EMPTY] += int(dropped.sum())
    both_impossible = ~possible & (np.abs(voltage_v) > MAX_VOLTAGE_V)  # such a row counts once
    marked = {
        "current_a": np.where(possible, rows["current_a"], UNREAD_A),
        "voltage_v": np.where(both_impossible, np.nan, voltage_v),
    }
    return taken(rows | marked, ~dropped)


def _without_repeats(rows: Rows, scan: Scan) -> Rows:
    if not len(steps_h := np.diff(rows["time_h"])):
        return rows
    # Two exports of one row can round its time differently, by up to a millionth of an hour.
    least_h = np.clip(steps_h[:1000].mean() / 10, TICK_H, 1e-6)
    if steps_h.min() >= least_h:
        return rows
    scan.left_out[REPEATED] += int((steps_h < least_h).sum())
    return taken(rows, np.r_[True, steps_h >= least_h])


def check_rows(scan: Scan, names: list[str]) -> None:
    """Refuse a reading that left no rows, or mostly impossible ones."""
    if scan.impossible_rows > (scan.rows + scan.left_out[IMPOSSIBLE]) / 2:
        raise InputError(
            f"In {listed(names, 3)}, most rows come {IMPOSSIBLE}. "
            f"If the unit is mA or mV, say so, as in {column_setting('voltage', 'HEADER [mV]')}."
        )
    if not scan.rows:
        raise InputError(
            f"In {listed(names, 3)}, no row under the header has a number in every column needed. "
            "Check that rows have as many cells as the header."
        )


def _describe(scan: Scan, timeline: Timeline, limit_h: float, passed_over: list[str]) -> None:
    scan.findings = [finding for finding in timeline.findings if finding.time_h <= limit_h]
    if scan.findings:
        scan.left_out[UNSET] = timeline.unset_rows
    parts = list(dict.fromkeys(run.part for run in timeline.runs if run.first_h <= limit_h))
    kinds = {id(part.channels): part.channels for part in parts}.values()
    scan.names = {name: column.header for channels in kinds for name, column in channels.columns.items()}
    notes = [note for channels in kinds for note in describe(channels)]
    if len(parts) > 1:
        notes.append(f"Joined {len(parts):,} parts: {listed([part.name for part in parts])}.")
    if passed_over:
        notes.append(f"Passed over files or sheets that are not logs: {listed(passed_over, 6)}.")
    span = f"Read {scan.rows:,} rows from {scan.start_h:.6g} to {scan.end_h:.6g} h"
    scan.notes = [
        *dict.fromkeys([*notes, *timeline.notes]),
        f"{span}, usually {scan.step_h * 3600:.6g} s apart.",
        *left_out_notes(scan.left_out),
        *scan.notes,
    ]


def load_sign(current_a: FloatArray, rows: FloatArray | float = 1.0) -> float:
    """−1 if the load is logged as negative. The root keeps both spikes and long idle spells from deciding."""
    return -1.0 if np.sum(rows * np.sign(current_a) * np.sqrt(np.abs(current_a))) < 0 else 1.0


def left_out_notes(counts: Counter[str]) -> list[str]:
    return [f"Left out {n:,} {'rows' if n > 1 else 'row'} {why}." for why, n in counts.items() if n]
