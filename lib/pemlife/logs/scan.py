"""A log of any length: each file reduced by itself, and the small tables joined on one clock."""

import os
from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from pemlife.arguments import argument, column_setting
from pemlife.core import Finding, FloatArray, InputError
from pemlife.logs.cache import Entry
from pemlife.logs.channels import MAX_CURRENT_A, MAX_VOLTAGE_V, Rows, kept
from pemlife.logs.clock import TICK_H, hour_of
from pemlife.logs.clock.joins import runs_to_rectify
from pemlife.logs.clock.laps import Run, span_h
from pemlife.logs.clock.names import shared_letters
from pemlife.logs.clock.runs import runs_in
from pemlife.logs.clock.timeline import UNSET, Timeline, timeline_of
from pemlife.logs.headers import NotALog, Unrecognised, listed
from pemlife.logs.headers.settings import Settings
from pemlife.logs.parts import File, Source, list_parts
from pemlife.logs.rows import PHM_OTHERS, Content, Part, Reduce, read_again, read_files, shared_settings
from pemlife.logs.serials import first_spellings, take_turns
from pemlife.logs.signals import FIRST_ROWS, usual_step_h
from pemlife.logs.values.dates import hours_since
from pemlife.parallel import progress

Until = float | str | date | None
Cache = str | os.PathLike[str] | None

LOG_ROLES = ("time", "current", "voltage")
EMPTY = "with an empty or unreadable cell"
IMPOSSIBLE = f"with over {MAX_CURRENT_A:,} A or {MAX_VOLTAGE_V:,} V"
REPEATED = "that repeat an earlier time"
UNREAD_A = -9999.0  # a code that the screen knows
FLIPPED = "The current is negative under load, so its sign was changed."


@dataclass
class Scan:
    """The facts of a log's reading. Only `log_end_h` looks past `until_h`.

    `started_at` is the time stamp of hour 0. `names` has the file's own header for each of our columns.
    """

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
    settings: Settings,
    reduce: Reduce,
    until: Until = None,
    cache: Cache = None,
    swaps: bool = False,
) -> tuple[Rows, Scan]:
    """The reduced rows up to `until`, which may be a date, in time order on the log's clock.

    Unless the settings ask for `whole` rows, one that has a current but no usable voltage stays, with NaN:
    it still shows that the stack ran. So does one whose current's sensor has failed, with `UNREAD_A`.
    With `swaps`, a column of serial numbers may name one stack after another.
    """
    others: list[str] = []
    files = list_parts(source, others)
    settings = shared_settings(files, settings)
    contents, passed_over = _read_files(files, settings, reduce, cache)
    parts = [part for _, content in contents for part in content.parts]
    runs = [
        Run(part, file, table)
        for file, content in contents
        for part, readings in zip(content.parts, content.readings, strict=True)
        for table in runs_in(readings)
    ]
    if not runs:
        check_rows(Scan(), [part.name for part in parts])
    timeline = timeline_of(runs, settings.clock)
    until_h = _hours(until, timeline.started_at)
    scan = Scan(started_at=timeline.started_at, until_h=until_h, log_end_h=span_h(timeline.runs)[1])
    scan.files = list(dict.fromkeys(file.item for file, _ in contents if isinstance(file.item, Path)))
    if until_h is not None:
        timeline = _up_to(until_h, timeline, settings, reduce)

    _check_same_columns([run.part for run in timeline.runs])
    rows = usable(_joined(timeline), scan, settings.whole)
    stacks = sorted(set(rows.get("serial", ())) - {""})
    if len(stacks) > 1 and (not swaps or take_turns(rows["serial"])):
        if not settings.clock:
            header = next(part.names["serial"] for part in parts if "serial" in part.names)
            raise InputError(
                f"The column {header!r} names several stacks: {listed(stacks, 6)}. Save a file for each, for "
                f"`pemlife compare`, or read them as one with {column_setting('clock', 'restarts')}."
            )
        del rows["serial"]
    rows = _without_repeats(rows, timeline.runs, scan)
    scan.rows = int(rows["rows"].sum())
    check_rows(scan, [part.name for part in parts])
    _describe(scan, rows, timeline, [*passed_over, *others])
    return rows, scan


def _read_files(
    files: list[File], settings: Settings, reduce: Reduce, cache: Cache
) -> tuple[list[tuple[File, Content]], list[str]]:
    """The files that hold a log, and what was passed over. A file that the user named must hold one."""
    entries = {
        n: Entry(Path(cache).expanduser(), file.item, file.name, settings)
        for n, file in enumerate(files)
        if cache is not None and isinstance(file.item, Path)
    }
    read = {n: content for n, entry in entries.items() if (content := entry.load())}
    unread, refusals = [n for n in range(len(files)) if n not in read], {}
    for place, first in enumerate(progress(unread, "Reading")):
        if first in read:  # with one before it
            continue
        try:
            new = read_files([files[n] for n in unread[place:]], settings, reduce)
        except NotALog as refusal:
            if not files[first].found and not PHM_OTHERS.match(Path(files[first].name).name):
                raise
            refusals[files[first].name], new = refusal, []
        for n, content in zip(unread[place:], new, strict=False):
            read[n] = content
            if n in entries:
                entries[n].store(content)
    contents = [(files[n], read[n]) for n in sorted(read)]
    if not contents:
        raise next(iter(refusals.values()))
    for name, why in refusals.items():
        if isinstance(why, Unrecognised) and shared_letters(name) == shared_letters(contents[0][0].name):
            raise why  # its name makes it one of the parts
    return contents, [*refusals, *(name for _, content in contents for name in content.others)]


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


def _up_to(until_h: float, timeline: Timeline, settings: Settings, reduce: Reduce) -> Timeline:
    """A run that the origin cuts inside one of its hours is read again, without the later rows."""
    limit_h = until_h + (TICK_H if until_h % 1 else -TICK_H)  # a row at a whole hour opens the next one
    runs = []
    for run in timeline.runs:
        own_limit_h = limit_h - run.offset_h
        if run.last_h <= limit_h:
            runs.append(run)
        elif run.first_h <= limit_h and -own_limit_h % 1 < 2 * TICK_H:
            runs.append(replace(run, table=run.table.filter(pl.col("first_h") <= own_limit_h)))
        elif run.first_h <= limit_h:
            last_spell = run.table.filter(pl.col("first_h") <= own_limit_h)["spell"][-1]
            first_row, rows = (
                run.table["row"][0],
                run.table.filter(pl.col("spell") <= last_spell)["rows"].sum(),
            )
            in_run = pl.col("row").is_between(first_row, first_row + rows, "left")
            kept_rows = in_run & (pl.col("time_h") <= own_limit_h)
            readings = read_again(run.file, run.part, settings, reduce, kept_rows)
            runs += [replace(run, table=table) for table in runs_in(readings)]
    if not runs:
        raise InputError(
            f"The log has no usable row up to {argument('until_h', until_h)} h. "
            f"Its clock ends at {span_h(timeline.runs)[1]:g} h."
        )
    findings = [finding for finding in timeline.findings if finding.time_h <= limit_h]
    return replace(timeline, runs=runs, findings=findings)


def _check_same_columns(parts: list[Part]) -> None:
    """Refuse a part in which a new column has taken the place of one that is still there."""
    for role, name in ("current", "current_a"), ("voltage", "voltage_v"):
        taken = {part.names.get(name) for part in parts}
        for part in parts if len(taken) > 1 else ():
            if others := [header for header in part.headers if header in taken - {part.names[name]}]:
                raise InputError(
                    f"In {part.name!r}, the {role} could be {part.names[name]!r}, or {others[0]!r} as in "
                    f"other parts. Choose one, as in {column_setting(role, others[0])}."
                )


def _joined(timeline: Timeline) -> Rows:
    """All runs on the log's clock and with one sign, in time order."""
    runs, rectified = timeline.runs, runs_to_rectify(timeline.runs)
    if names := list(dict.fromkeys(run.part.name for run in runs if run in rectified)):
        timeline.notes.append(
            f"The load has both signs, so the current in {listed(names, 6)} was made positive."
        )
    table = pl.concat([run.table for run in runs], how="diagonal_relaxed")
    if "serial" in table:
        table = table.with_columns(pl.col("serial").fill_null(""))
        rows_of = dict(table.group_by("serial", maintain_order=True).agg(pl.sum("rows")).iter_rows())
        table = table.with_columns(pl.col("serial").replace(first_spellings(rows_of)))
    rows = {column.name: column.to_numpy() for column in table}
    rows["hour"] = hour_of(rows["first_h"])  # of the part's own clock
    rows["run"] = run = np.repeat(np.arange(len(runs)), [len(run.table) for run in runs])
    ages = ("operating_h", "first_counter_h", "last_counter_h") if runs[0].part.time_is_age else ()
    for name in {"first_h", "last_h", "hour", *ages} & set(rows):
        rows[name] = rows[name] + np.array([each.offset_h for each in runs])[run]
    loses_sign = np.array([each in rectified for each in runs])[run]
    rows["current_a"] = np.where(loses_sign, np.abs(rows["current_a"]), rows["current_a"])
    if (np.diff(rows["first_h"]) >= 0).all():
        return rows
    order = np.argsort(rows["first_h"], kind="stable")
    return {name: rows.pop(name)[order] for name in list(rows)}


def usable(rows: Rows, scan: Scan, complete: bool = True) -> Rows:
    """Leave out rows without a possible current and voltage or, unless they must be `complete`, mark them."""
    current_a = rows["current_a"]
    voltage_v, count = rows.get("voltage_v", np.ones(len(current_a))), rows["rows"]
    wild_a, wild_v = np.abs(current_a) > MAX_CURRENT_A, np.abs(voltage_v) > MAX_VOLTAGE_V
    impossible, empty = wild_a | wild_v, np.isnan(current_a)
    scan.impossible_rows = int(count[impossible].sum())
    if impossible.any() and "first_h" in rows:
        at_h = rows["first_h"][impossible][0]
        scan.notes.append(f"The first row {IMPOSSIBLE} is at {at_h:.6g} h. Did the unit change to mA or mV?")
    if complete:
        empty = (empty | np.isnan(voltage_v)) & ~impossible
        scan.left_out.update({EMPTY: int(count[empty].sum()), IMPOSSIBLE: scan.impossible_rows})
        return kept(rows, ~empty & ~impossible)
    # A whole hour without a current stays, or its gap would pass for a stop.
    dropped = empty & (np.isin(rows["hour"], rows["hour"][~empty]) | np.isnan(voltage_v))
    scan.left_out[EMPTY] += int(count[dropped].sum())
    marked = {name: np.where(wild_v, np.nan, rows[name]) for name in ("voltage_v", "low_v", "high_v")}
    return kept(rows | marked | {"current_a": np.where(empty | wild_a, UNREAD_A, current_a)}, ~dropped)


def _without_repeats(rows: Rows, runs: list[Run], scan: Scan) -> Rows:
    """Leave out rows that repeat the time before them, and spells that lie within others."""
    # Two exports of one row can round its time differently, by up to a millionth of an hour.
    slack_h, repeated = np.clip(usual_step_h(rows["step_h"]) / 10, TICK_H, 1e-6), rows["repeated"]
    spans_h = sorted((run.first_h, run.last_h) for run in runs)
    runs_overlap = any(later[0] < earlier[1] + slack_h for earlier, later in pairwise(spans_h))
    if runs_overlap or (rows["step_h"] < 0).any():
        table = pd.DataFrame({name: rows[name] for name in ("run", "spell", "first_h", "last_h")})
        grouped = table.groupby(["run", "spell"], sort=False)
        first_h, last_h = grouped["first_h"].min().to_numpy(), grouped["last_h"].max().to_numpy()
        moment = np.cumsum(np.diff(first_h, prepend=0) > slack_h)
        order = np.lexsort([grouped["run"].first(), -np.round(last_h / slack_h), moment])  # the longest first
        covered = order[1:][last_h[order[1:]] < np.maximum.accumulate(last_h[order[:-1]]) + slack_h]
        repeated = repeated | np.isin(grouped.ngroup(), covered)
    scan.left_out[REPEATED] += int(rows["rows"][repeated].sum())
    return kept(rows, ~repeated)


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


def _describe(scan: Scan, rows: Rows, timeline: Timeline, passed_over: list[str]) -> None:
    parts = list(dict.fromkeys(run.part for run in timeline.runs))
    scan.start_h, scan.end_h = float(rows["first_h"][0]), float(rows["last_h"].max())
    scan.step_h, scan.findings = (
        usual_step_h(rows["step_h"][:500].repeat(rows["rows"][:500].clip(max=FIRST_ROWS))),
        timeline.findings,
    )
    scan.names = {name: header for part in parts for name, header in part.names.items()}
    if scan.findings:
        scan.left_out[UNSET] = timeline.unset_rows
    notes = [note for part in parts for note in part.notes]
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


def load_sign(current_a: FloatArray, rows: np.ndarray) -> float:
    """−1 if the load is logged as negative. The root keeps both spikes and long idle spells from deciding."""
    return -1.0 if np.sum(rows * np.sign(current_a) * np.sqrt(np.abs(current_a))) < 0 else 1.0


def left_out_notes(counts: Counter[str]) -> list[str]:
    return [f"Left out {n:,} {'rows' if n > 1 else 'row'} {why}." for why, n in counts.items() if n]
