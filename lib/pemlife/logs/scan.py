"""One pass over a log of any length: its rows sorted, checked and counted, a block of hours at a time."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pemlife.core import Finding, FloatArray, InputError
from pemlife.logs.clock import CALENDAR_H, LEAP_H, TICK_H, Clock, hour_of, runs, set_span_h, usual_step_h
from pemlife.logs.headers import NotALog, Options, layout_of, listed
from pemlife.logs.parts import (
    PHM_OTHERS,
    Source,
    blaming,
    checked_options,
    chunks,
    describe,
    list_parts,
    open_log,
)
from pemlife.logs.values import date_order
from pemlife.parallel import progress

MAX_SPAN_H, MAX_VALUES, MAX_CURRENT_A, MAX_VOLTAGE_V = 200_000, 400_000_000, 5000, 2000
BLOCK_VALUES = 400_000
EMPTY = "with an empty or unreadable cell"
IMPOSSIBLE = f"with over {MAX_CURRENT_A:,} A or {MAX_VOLTAGE_V:,} V"
UNSET = "stamped by a clock that was never set"
FLIPPED = "The current is negative under load, so its sign was changed."


@dataclass
class Scan:
    """A log reduced block by block, with the facts of the reading. Only `log_end_h` looks past `until_h`."""

    pieces: list[Any] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)
    gaps_h: list[tuple[float, float]] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)
    rows: int = 0
    start_h: float = np.nan
    end_h: float = np.nan
    log_end_h: float = np.nan
    step_h: float = 0.0
    cells: int | None = None
    started_at: datetime | None = None
    until_h: float | None = None
    findings: list[Finding] = field(default_factory=list)


class _Leap(Exception):
    """A calendar clock leapt by months."""


class _OutOfOrder(Exception):
    """Rows arrived for hours that were already reduced."""


def scan_log(
    source: Source,
    reduce: Callable[[pd.DataFrame], Any],
    columns: Options | None = None,
    until_h: float | str | datetime | None = None,
    sensors: bool = True,
    in_memory: bool = False,
    roles: tuple[str, ...] = ("time", "current", "voltage"),
    span_h: tuple[float, float] | None = None,
) -> Scan:
    """`reduce` each block of whole hours up to `until_h`, in time order, holding a few blocks at a time.

    A log whose rows are out of order by more than a block is read again as one block, `in_memory`.
    """
    if isinstance(until_h, str | datetime):
        started_at = scan_log(source, len, columns, None, False).started_at
        if started_at is None:
            raise InputError("The log has no time stamps, so give the origin in hours.")
        until_h = (pd.Timestamp(until_h) - started_at) / pd.Timedelta(hours=1)
    if until_h is not None and not np.isfinite(until_h):
        raise InputError(f"--until must be a time in hours, not {until_h}.")
    scan, parts, zero_h = Scan(until_h=until_h), list_parts(source), None
    # A row at a whole hour opens the next hour, so it lies after an origin there.
    limit_h = np.inf if until_h is None else until_h + (TICK_H if until_h % 1 else -TICK_H)
    placed = _placed(parts, checked_options(columns, None), sensors, limit_h, scan, roles, span_h)
    try:
        for block in _blocks(placed, np.inf if in_memory else BLOCK_VALUES):
            if zero_h is None:
                zero_h = first_h if (first_h := block["time_h"].iloc[0]) > CALENDAR_H else 0.0
            block = block.assign(time_h=block["time_h"] - zero_h) if zero_h else block
            scan.log_end_h = block["time_h"].iloc[-1]
            block = usable(block.iloc[: block["time_h"].searchsorted(limit_h, "right")], scan)
            if len(block):
                scan.pieces.append(reduce(_counted(block, scan)))
    except _OutOfOrder:
        return scan_log(source, reduce, columns, until_h, sensors, True, roles, span_h)
    except _Leap:
        everything = _placed(
            parts, checked_options(columns, None), False, np.inf, Scan(), roles, (-np.inf, np.inf), False
        )
        span_h = set_span_h(np.concatenate([frame["time_h"] for frame in everything]))
        return scan_log(source, reduce, columns, until_h, sensors, in_memory, roles, span_h)
    if zero_h:
        scan.started_at = pd.Timestamp(round(zero_h * 3600), unit="s").to_pydatetime()
    if unset := scan.left_out[UNSET]:
        scan.findings.append(Finding("clock_unset", 0.0, f"Left out {unset:,} rows {UNSET}."))
    if until_h is not None and not scan.rows and scan.log_end_h > until_h:
        raise InputError(
            f"The log has no usable row up to --until {until_h:g} h. Its clock ends at {scan.log_end_h:g} h."
        )
    check_rows(scan, [part[0] for part in parts])
    lengths_h = [end - start for start, end in scan.gaps_h]
    scan.notes = [
        *dict.fromkeys(scan.notes),
        *["Hours count from the first time stamp."] * bool(zero_h),
        f"Read {scan.rows:,} rows from {scan.start_h:.6g} to {scan.end_h:.6g} h, "
        f"usually {scan.step_h * 3600:.6g} s apart.",
        f"Gaps: {len(lengths_h):,}, {sum(lengths_h):,.1f} h in all; the longest is {max(lengths_h):,.1f} h, "
        f"from {scan.gaps_h[np.argmax(lengths_h)][0]:,.1f} h."
        if lengths_h
        else "There are no gaps.",
        *left_out_notes(scan.left_out),
    ]
    return scan


def _placed(
    parts: list[Any],
    options: Options,
    sensors: bool,
    limit_h: float,
    scan: Scan,
    roles: tuple[str, ...],
    span_h: tuple[float, float] | None,
    place: bool = True,
) -> Iterator[pd.DataFrame]:
    """Chunks of every part on one clock, in the order written."""

    def written_dates() -> Iterator[pd.Series]:
        for _, item, _ in parts:
            with suppress(NotALog):
                part = open_log(item, options, False, roles)
                column = part.date or part.channels["time_h"]
                yield from (cells[column.position] for cells in part.table.chunks([column]))

    seen_h: list[float] = []

    def when_set(frames: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        for frame in frames:
            time_h = np.r_[seen_h[-1:], frame["time_h"]]
            seen_h.append(time_h[-1])
            if span_h is None and time_h.max() > CALENDAR_H and (np.abs(np.diff(time_h)) > LEAP_H).any():
                raise _Leap
            if span_h is not None:
                inside = frame["time_h"].between(*span_h)
                scan.left_out[UNSET] += int((~inside).sum())
                frame = frame[inside]
            if len(frame):
                yield frame

    order = cache(lambda: options.get("date") or date_order(written_dates()))
    clock, read, skipped = Clock(options.get("clock", "")), [], {}
    for name, item, in_folder in progress(parts, "Files") if len(parts) > 1 else parts:
        try:
            with blaming(name):
                part = open_log(item, options, sensors, roles)
        except NotALog as error:
            if not in_folder and not PHM_OTHERS.match(name):
                raise
            skipped[name] = error
            continue
        scan.files += [item] * isinstance(item, Path)
        if layout_of(part.table.columns) == "Tongji" and name.endswith("_h.csv"):
            clock.rule = clock.rule or "restarts"
        with blaming(name):
            for n, (run, fresh) in enumerate(
                runs(when_set(_timed(progress(_ahead(chunks(part, order)), "Reading"), scan)))
            ):
                run = clock.place(run, fresh) if place else run
                if n == 0 and not limit_h < run["time_h"].min() < CALENDAR_H:
                    read.append(name)
                    scan.notes += describe(part)
                    compare_cells(run[~run["time_h"].between(limit_h, CALENDAR_H)], repr(name), scan)
                yield run
    if len(skipped) == len(parts):
        raise next(iter(skipped.values()))
    scan.notes += [f"Joined {len(read)} parts: {listed(read)}."] * (len(read) > 1)
    scan.notes += [f"Passed over files that are not logs: {listed(list(skipped), 6)}."] * bool(skipped)
    if clock.restarts:
        scan.notes.append(
            f"Restarts of the clock: {clock.restarts}. Each run follows straight on from the one before."
        )


def _ahead(frames: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """The same frames, each parsed on another thread while the one before is being checked and reduced."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, frames, None)
        while (frame := coming.result()) is not None:
            coming = pool.submit(next, frames, None)
            yield frame


def _timed(frames: Iterable[pd.DataFrame], scan: Scan) -> Iterator[pd.DataFrame]:
    """Rows without a time borrow a neighbour's and lose their voltage, so that they are counted in place."""
    for frame in frames:
        timed = np.isfinite(frame["time_h"])
        if timed.all():
            yield frame
        elif timed.any():
            yield frame.assign(
                time_h=frame["time_h"].where(timed).ffill().bfill(), voltage_v=frame["voltage_v"].where(timed)
            )
        else:
            scan.left_out[EMPTY] += len(frame)


def _blocks(frames: Iterator[pd.DataFrame], block_values: float) -> Iterator[pd.DataFrame]:
    """Sorted blocks that end on whole hours. The newest rows wait, in case earlier ones follow."""
    waiting, values, done_h, first_h = [], 0, -np.inf, np.inf
    for frame in frames:
        start_h = frame["time_h"].min()
        if start_h < done_h:
            raise _OutOfOrder
        first_h, values = min(first_h, start_h), values + frame.size
        if frame["time_h"].max() - first_h > MAX_SPAN_H:
            raise InputError(
                f"The log spans over the limit of {MAX_SPAN_H:,} h. "
                "Check the time's unit, and look for a stray time."
            )
        if values > MAX_VALUES:
            raise InputError(
                f"The log is over the limit of {MAX_VALUES:,} values in memory. "
                "Keep fewer columns or rows, in time order."
            )
        waiting.append(frame)
        if values > 2 * block_values:
            rows = _sorted(waiting)
            zero_h = first_h if first_h > CALENDAR_H else 0.0
            waits_from_h = rows["time_h"].iloc[-int(block_values / 2 / rows.shape[1]) - 1]
            edge_h = float(hour_of(waits_from_h - zero_h)) + zero_h - TICK_H
            if cut := rows["time_h"].searchsorted(edge_h):
                yield rows.iloc[:cut]
                done_h = edge_h
            waiting, values = [rows.iloc[cut:]], rows.iloc[cut:].size
    if waiting:
        yield _sorted(waiting)


def _sorted(frames: list[pd.DataFrame]) -> pd.DataFrame:
    rows = pd.concat(frames, ignore_index=True)
    time_h = rows["time_h"].to_numpy()
    return rows if (time_h[1:] >= time_h[:-1]).all() else rows.sort_values("time_h", kind="stable")


def usable(rows: pd.DataFrame, scan: Scan) -> pd.DataFrame:
    """Leave out rows that lack a value, hold an impossible one, or repeat a time."""
    current_a, voltage_v = np.abs(rows["current_a"].to_numpy()), np.abs(rows["voltage_v"].to_numpy())
    possible = (current_a <= MAX_CURRENT_A) & (voltage_v <= MAX_VOLTAGE_V)
    if not possible.all():
        empty = int(np.isnan(current_a + voltage_v).sum())
        scan.left_out.update({EMPTY: empty, IMPOSSIBLE: int((~possible).sum()) - empty})
        rows = rows[possible]
    if "time_h" not in rows:
        return rows
    steps_h = np.diff(rows["time_h"].to_numpy(), prepend=-np.inf)
    # Two exports of one row can round its time differently, by up to a millionth of an hour.
    repeated = steps_h < np.clip(np.mean(steps_h[1:1000]) / 10 if len(rows) > 1 else 0, TICK_H, 1e-6)
    scan.left_out["that repeat an earlier time"] += int(repeated.sum())
    return rows[~repeated] if repeated.any() else rows


def _counted(block: pd.DataFrame, scan: Scan) -> pd.DataFrame:
    """Add the block to the span and the gaps."""
    time_h = block["time_h"].to_numpy()
    if not scan.rows:
        scan.start_h, scan.step_h = float(time_h[0]), usual_step_h(time_h)
    edges_h = np.r_[scan.end_h, time_h]
    gaps = np.flatnonzero(np.diff(edges_h) > max(2.5 * scan.step_h, 0.25))
    scan.gaps_h += zip(edges_h[gaps].tolist(), time_h[gaps].tolist(), strict=True)
    scan.rows, scan.end_h = scan.rows + len(block), float(time_h[-1])
    return block


def check_rows(scan: Scan, names: list[str]) -> None:
    """Refuse a reading that left no rows, or mostly impossible ones."""
    if scan.left_out[IMPOSSIBLE] > scan.rows:
        raise InputError(
            f"In {listed(names, 3)}, most rows come {IMPOSSIBLE}. "
            "If the unit is mA or mV, say so, as in --column 'voltage=HEADER [mV]'."
        )
    if not scan.rows:
        raise InputError(
            f"In {listed(names, 3)}, no row under the header has a number in every column needed. "
            "Check that rows have as many cells as the header."
        )


def compare_cells(rows: pd.DataFrame, where: str, scan: Scan) -> None:
    """Count the cells if their voltages add up to the stack's, and say so if they do not."""
    cells = cell_voltages(rows)
    working = rows["voltage_v"] > rows["voltage_v"].clip(0, MAX_VOLTAGE_V).quantile(0.9) / 2
    excess_v = (cells.sum(axis=1, skipna=False) - rows["voltage_v"])[working].dropna()
    if cells.empty or excess_v.empty:
        return
    excess, stack_v = excess_v.median(), rows["voltage_v"][working].median()
    if abs(excess) < min(0.3, 0.1 * stack_v) + 0.02 * stack_v:
        scan.cells = cells.shape[1]
    if abs(excess) > 0.005 * stack_v:
        scan.notes.append(
            f"In {where}, the stack voltage is {abs(excess) * 1e3:,.0f} mV "
            f"{'below' if excess > 0 else 'above'} the sum of the cell voltages ({cells.shape[1]} logged). "
            "The stack's was used."
        )


def cell_voltages(frame: pd.DataFrame) -> pd.DataFrame:
    """The columns `cell_1_v`, `cell_2_v` and so on."""
    return frame.filter(regex=r"^cell_\d+_v$")


def load_sign(current_a: FloatArray, rows: FloatArray | float = 1.0) -> float:
    """−1 if the load is logged as negative. The root keeps both spikes and long idle spells from deciding."""
    return -1.0 if np.sum(rows * np.sign(current_a) * np.sqrt(np.abs(current_a))) < 0 else 1.0


def left_out_notes(counts: Counter[str]) -> list[str]:
    return [f"Left out {count:,} row{'s' * (count > 1)} {why}." for why, count in counts.items() if count]
