"""The runs of all parts on one clock."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from itertools import groupby

import numpy as np

from pemlife.core import Finding, InputError
from pemlife.logs.clock import CALENDAR_H, JUMP_H, MAX_SPAN_H, joins
from pemlife.logs.clock.laps import (
    EPOCH,
    OVERLAP_H,
    Run,
    count_days,
    follow_on,
    laps_of,
    on_calendar,
    shift,
    span_h,
)
from pemlife.logs.clock.names import naming_of
from pemlife.logs.values.dates import zone_of

YEAR_H = 8766
WORTH_KEEPING_H = 24  # this much of a log is placed, not left out, if its clock was never set
UNSET = "stamped by a clock that was never set"


@dataclass
class Timeline:
    """The runs worth keeping, placed, and what that took. `started_at` is the time stamp of hour 0."""

    runs: list[Run] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    unset_rows: int = 0
    started_at: datetime | None = None


def timeline_of(read: list[Run], rule: str) -> Timeline:
    """`rule` is the user's word on a clock that goes back: "restarts", "continues" or empty."""
    parts, timeline = list(dict.fromkeys(run.part for run in read)), Timeline()
    naming = naming_of([part.name for part in parts])
    place = {parts[n]: place for place, n in enumerate(naming.order)}
    written = sorted(read, key=lambda run: place[run.part])
    unset = _never_set(written)
    runs = [run for run in written if run not in unset]
    in_tongji_blocks = parts[0].layout == "Tongji" and parts[0].name.endswith("_h.csv")
    rule = rule or ("restarts" if in_tongji_blocks else "")
    if is_time_of_day := not rule and count_days(runs, naming.days):
        timeline.notes.append("The clock is a time of day, so each midnight adds a day.")
    laps = laps_of(runs, rule)
    if not rule and not naming.certain:
        joins.check_order(laps, naming)
    follow_on(laps)
    if restarts := len(laps) - 1:
        timeline.notes.append(f"Restarts of the clock: {restarts}. Each follows straight on from the last.")
    timeline.runs = [run for lap in laps for run in lap]
    if not rule and (restarts or on_calendar(runs[0])):
        joins.check_one_stack(timeline.runs, naming, restarts > 0)
    _mend_unset(written, unset, timeline)
    if is_time_of_day or on_calendar(runs[0]):
        _count_from_first_stamp(timeline)
    elif not restarts and (zeros_h := [zero_h for part in parts for zero_h in part.zeros_h]):
        timeline.started_at = _moment(zeros_h[0], runs) if np.ptp(zeros_h) < OVERLAP_H else None
    if np.ptp(span_h(timeline.runs)) > MAX_SPAN_H:
        raise InputError(
            f"The log spans over the limit of {MAX_SPAN_H:,} h. "
            "Check the time's unit, and look for a stray time."
        )
    return timeline


def _never_set(runs: list[Run]) -> set[Run]:
    """Runs stamped by a clock that still showed its factory date.

    They lie years from the rest, or else at least half a year and are few: brief, or from New Year's Day.
    """
    if not (dated := {run.part for run in runs if on_calendar(run)}):
        return set()
    if elapsed := [run.part.name for run in runs if run.part not in dated]:
        raise InputError(f"In {elapsed[0]!r}, the time is elapsed, and elsewhere a date. Use one kind only.")
    eras: list[list[Run]] = []
    reached_h = -np.inf
    for run in sorted(runs, key=lambda run: run.first_h):
        if run.first_h > reached_h + JUMP_H:
            eras.append([])
        eras[-1].append(run)
        reached_h = max(reached_h, run.last_h)
    rows = np.array([sum(run.rows for run in era) for era in eras])
    few = rows < rows.sum() / 10
    main = eras[max(np.flatnonzero(~few), default=rows.argmax())]
    main_first_h, main_last_h = span_h(main)
    unset: set[Run] = set()
    for era, is_few in zip(eras, few, strict=True):
        first_h, last_h = span_h(era)
        years_away = max(main_first_h - last_h, first_h - main_last_h) > 5 * YEAR_H
        from_new_year = (first_h + 36) % YEAR_H < 72  # give or take a time zone and a leap day
        brief = last_h - first_h < WORTH_KEEPING_H
        if era is not main and (years_away or (is_few and (from_new_year or brief))):
            unset.update(era)
    return unset


def _mend_unset(written: list[Run], unset: set[Run], timeline: Timeline) -> None:
    """Leave out each stretch of an unset clock or, if it is long and fits, place it beside its neighbour."""
    groups = [list(group) for _, group in groupby(written, key=unset.__contains__)]
    for before, stretch, after in zip([[], *groups], groups, [*groups[1:], []], strict=False):
        if stretch[0] not in unset:
            continue
        follow_on([[run] for run in stretch])
        (first_h, last_h), gap_h = span_h(stretch), stretch[0].step_h
        from_h, to_h = before[-1].last_h if before else -np.inf, after[0].first_h if after else np.inf
        rows = sum(run.rows for run in stretch)
        if WORTH_KEEPING_H <= last_h - first_h < to_h - from_h - gap_h:
            shift(stretch, from_h + gap_h - first_h if before else to_h - gap_h - last_h)
            timeline.runs += stretch
            at_h, outcome = stretch[0].first_h, "placed next to the rows around them"
        else:
            timeline.unset_rows += rows
            at_h, outcome = from_h if before else to_h, "left out"
        timeline.findings.append(Finding("clock_unset", at_h, f"Rows {UNSET} were {outcome}: {rows:,}."))


def _count_from_first_stamp(timeline: Timeline) -> None:
    zero_h = span_h(timeline.runs)[0]
    shift(timeline.runs, -zero_h)
    timeline.findings = [replace(f, time_h=max(f.time_h - zero_h, 0.0)) for f in timeline.findings]
    timeline.started_at = _moment(zero_h, timeline.runs)
    timeline.notes.append("Hours count from the first time stamp.")


def _moment(since_1970_h: float, runs: list[Run]) -> datetime | None:
    """In the zone of the first stamp. None for a clock that was never set, or counts from 1900 or 1904."""
    if not CALENDAR_H < since_1970_h < 100 * YEAR_H:
        return None
    moment = EPOCH + timedelta(seconds=round(since_1970_h * 3600, 3))
    zone = zone_of(min(runs, key=lambda run: run.first_h).part.first_date)
    return moment.replace(tzinfo=UTC).astimezone(zone) if zone else moment
