"""A fleet: which stack to replace next, how many spares to hold, and what has changed."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd

from pemlife.arguments import argument
from pemlife.campaign.changes import Change, changes_between, recent_swap, stale_finding
from pemlife.campaign.peers import earlier_for, unlike_finding, with_loss_before_its_log
from pemlife.campaign.spares import b10_h, count_spares, draw_designs, draw_ends_h
from pemlife.campaign.stacks import (
    Logs,
    Stack,
    checked_losses,
    forecast_stack,
    named_logs,
    no_usable_log,
    try_each,
)
from pemlife.campaign.units import Reader, Record, read_units
from pemlife.core import Finding, FloatArray, InputError
from pemlife.forecast.ageing import Interval
from pemlife.forecast.history import MAX_HORIZON_H
from pemlife.forecast.knowledge import Earlier
from pemlife.forecast.life import HOLD_H
from pemlife.forecast.timeline import RECENT_WEEKS, WEEK_H, Timeline, moment
from pemlife.health.clock import Gaps
from pemlife.health.readings import gather
from pemlife.health.rplr import indicator
from pemlife.logs.headers import Options
from pemlife.logs.scan import Cache
from pemlife.logs.values.dates import hours_since

LONGEST_PERIOD_DAYS = 3650


@dataclass(frozen=True, repr=False)
class Unit:
    """A unit's present stack: its operating hours `left_h`, and the same as days from today and as a date.

    `stack` is None if it is too new for a forecast of its own, and then it has the fleet's life.
    """

    name: str
    serial: str
    stack: Stack | None
    operating_h: float
    left_h: Interval
    days_left: Interval
    date: str | None
    chance_within: float
    findings: tuple[Finding, ...]
    changes: tuple[Change, ...]
    timeline: Timeline


@dataclass(frozen=True, repr=False)
class Fleet:
    """The units, most urgent first; all `stacks`, past and present; and the spares for `within_days`.

    `today` is `until_h`, or the end of the latest log. `unreadable` and `copies` name what was left out.
    """

    units: tuple[Unit, ...]
    stacks: tuple[Stack, ...]
    spares: Interval
    b10_operating_h: Interval
    within_days: float
    today: datetime | None
    unreadable: Mapping[str, str]
    copies: Mapping[str, str]

    @property
    def changes(self) -> tuple[Change, ...]:
        return tuple(change for unit in self.units for change in unit.changes)

    def table(self) -> pd.DataFrame:
        """A row for each unit. Its life is the operating hours left, and is empty beyond the horizon."""
        rows = pd.DataFrame(
            {
                "unit": unit.name,
                "serial": unit.serial,
                "operating_h": unit.operating_h,
                "loss_percent": unit.stack.ageing.loss_percent if unit.stack else np.nan,
                **dict(zip(("life_operating_h", "life_low", "life_high"), unit.left_h, strict=True)),
                "date": unit.date,
                "chance_within": unit.chance_within,
                "findings": " ".join(
                    dict.fromkeys(finding.kind for finding in unit.findings if not finding.routine)
                ),
            }
            for unit in self.units
        )
        lives = rows.loc[:, "life_operating_h":"life_high"]
        return rows.assign(**lives.where(lives < MAX_HORIZON_H))

    def __repr__(self) -> str:
        return (
            f"Fleet of {len(self.units)} units; next: {self.units[0].name}; spares for {self.within_days:g} "
            f"days: {self.spares:.0f}; B10: {self.b10_operating_h:,.0f} operating hours"
        )


def fleet(
    logs: Logs,
    *,
    within_days: float = 365,
    until_h: date | str | float | None = None,
    loss_percent: float | Sequence[float] | None = None,
    hold_h: float = HOLD_H,
    cells: int | None = None,
    rated_current_a: float | None = None,
    gaps: Gaps = "stopped",
    columns: Options | None = None,
    cache: Cache = None,
    with_changes: bool = True,
    seed: int = 0,
    workers: int = -1,
) -> Fleet:
    """Rank a fleet's present stacks by when they will end, and count the spares. All are of one design.

    Parameters
    ----------
    logs
        A file or a folder for each unit, one folder of those, or a mapping from names to logs.
    within_days
        The period, from today, of the spares and of each stack's chance of ending.
    until_h
        Answer as on this date. Logs without time stamps take an hour on their own clock.
    loss_percent, hold_h, seed
        As for `outlook`. Life ends at the largest loss, by default 10 %.
    cells, rated_current_a, gaps, columns, cache
        As for `indicator`, for all units.
    with_changes
        False spares the forecasts of a week ago, and so the changes of findings and lives.
    workers
        The number of processes; -1 is every core.

    Returns
    -------
    Fleet
        A unit that cannot be used, or that repeats another, is named in it and left out.
    """
    losses = checked_losses(loss_percent, hold_h)
    if not 0 < within_days <= LONGEST_PERIOD_DAYS:
        raise InputError(f"{argument('within_days')} must be above 0 and at most {LONGEST_PERIOD_DAYS} days.")
    reader = Reader(
        partial(gather, columns=columns, cache=cache, swaps=True),
        partial(indicator, cells=cells, rated_current_a=rated_current_a, gaps=gaps),
        _moment(until_h),
        with_changes,
    )
    forecast = partial(forecast_stack, losses=[max(losses)], hold_h=hold_h, seed=seed)
    records, unreadable, copies = read_units(named_logs(logs, cache), reader, workers)
    records = [with_loss_before_its_log(record, records) for record in records]
    stacks, changes, refused = _forecast_together(records, forecast, workers)
    if not stacks:
        raise no_usable_log(unreadable | {record.name: why for record, why in refused.items()})

    rng = np.random.default_rng(seed)
    finished = sum(stack.ended for stack in stacks.values())
    futures_h = draw_ends_h([stack.ends_h for stack in stacks.values()], finished, rng)
    design = draw_designs(futures_h[:, [record.age_known for record in stacks]], rng)
    own_ends_h = dict(zip(stacks, futures_h.T, strict=True))

    today = reader.until if isinstance(reader.until, datetime) else _last_seen(records)
    replaced = {new: stacks.get(old) for old, new in pairwise(records) if old.unit == new.unit}
    units, left_h, to_run_h = [], [], []
    for record in records:
        stack = stacks.get(record)
        clock = _pattern_of_use(record, stack, replaced.get(record)) if record.present else None
        if clock is None:
            if record in refused:
                unreadable[record.name] = refused[record]
            continue
        ends_h = own_ends_h[record] if stack else rng.lognormal(*design)
        left_h.append((ends_h - record.age_h).clip(min=0))
        now_h = hours_since(record.started_at, today) if today and record.started_at else record.to_h
        period_end_h = max(now_h, record.to_h) + 24 * within_days
        to_run_h.append(float(clock.operating_h(period_end_h) - clock.operating_h(record.to_h)))
        news = changes.get(record, []) + recent_swap(record, replaced.get(record), now_h)
        units.append(_unit(record, stack, news, clock, now_h, left_h[-1], to_run_h[-1]))
    if not units:
        raise no_usable_log(unreadable)

    spares = count_spares(np.column_stack(left_h), np.array(to_run_h), *design, rng)
    return Fleet(
        units=tuple(sorted(units, key=lambda unit: (unit.days_left.median, unit.days_left.low))),
        stacks=tuple(stacks.values()),
        spares=Interval(*np.quantile(spares, [0.5, 0.05, 0.95], method="inverted_cdf").astype(int).tolist()),
        b10_operating_h=Interval.of(b10_h(*design)),
        within_days=within_days,
        today=today,
        unreadable=unreadable,
        copies=copies,
    )


def _moment(until: date | str | float | None) -> float | datetime | None:
    if isinstance(until, date) and not isinstance(until, datetime):
        return datetime.combine(until, time())
    return moment(argument("until_h"), until) if isinstance(until, str) else until


def _last_seen(records: Sequence[Record]) -> datetime | None:
    """The end of the latest log, unless it alone lies far ahead of the others: its clock may be wrong."""
    ends = [
        each.started_at + timedelta(hours=each.to_h) for each in records if each.started_at and each.present
    ]
    ends.sort(key=lambda end: end.replace(tzinfo=None))
    if len(ends) > 2 and hours_since(ends[-2], ends[-1]) > WEEK_H:
        ends.pop()
    return ends[-1] if ends else None


def _forecast_together(
    records: Sequence[Record], forecast: Callable[..., Stack], workers: int
) -> tuple[dict[Record, Stack], dict[Record, list[Change]], dict[Record, str]]:
    """Each stack's forecast, from the others too unless it is unlike them; its changes; and each refusal."""
    unlike = {record: unlike_finding(record, records, record.age_h) for record in records}
    usual = [record for record in records if not unlike[record]]
    jobs = {
        record: partial(_forecast, forecast, record, None if unlike[record] else earlier_for(record, usual))
        for record in records
    }
    found, refused = try_each(jobs, "stacks", workers)
    stacks = {record: stack for record, (stack, _) in found.items()}
    changes = {record: own for record, (_, own) in found.items()}
    for record, stack in stacks.items():
        if finding := unlike[record]:
            stacks[record] = replace(stack, findings=(*stack.findings, finding))
            if record.week_ago and not unlike_finding(record, records, record.week_ago.operating_h):
                changes[record].append(Change.of(record, finding.kind, finding.text))
    return stacks, changes, refused


def _forecast(
    forecast: Callable[..., Stack], record: Record, like: Earlier | None
) -> tuple[Stack, list[Change]]:
    if record.health is None:
        raise InputError(record.why)
    stack, changes = forecast(record.name, record.health, like), []
    if record.week_ago:
        with suppress(InputError):  # it was too young for a forecast
            changes = changes_between(record, forecast(record.name, record.week_ago, like), stack)
    return stack, changes


def _pattern_of_use(record: Record, stack: Stack | None, replaced: Stack | None) -> Timeline | None:
    """When a unit runs. A stack that went in lately has not shown that, and the one it `replaced` has."""
    in_unit_h = record.to_h - record.from_h
    if replaced and in_unit_h < RECENT_WEEKS * WEEK_H:
        return replaced.timeline
    if stack is None:
        return None
    clock = stack.timeline
    if in_unit_h < WEEK_H:  # its one or two nights would pass for one-off pauses
        share = np.ptp(clock.past_operating_h) / np.ptp(clock.past_log_h)
        return replace(clock, week=np.full(WEEK_H, share))
    return clock


def _unit(
    record: Record,
    stack: Stack | None,
    changes: list[Change],
    clock: Timeline,
    now_h: float,
    draws_left_h: FloatArray,
    to_run_h: float,
) -> Unit:
    """A unit's row, where `now_h` is today on its clock. A silent unit is taken to run on."""
    age_h, findings = record.age_h, list(stack.findings if stack else ())
    end_h = np.array(stack.end_h if stack else Interval.of(age_h + draws_left_h))
    when_h = clock.log_h(clock.operating_h(record.to_h) + end_h - age_h)
    if record.swap:
        findings.append(replace(record.swap, routine=True))
    if stale := stale_finding(record, now_h):
        findings.append(stale)
        if now_h - stale.time_h > 2 * WEEK_H:  # that is old news, and there can be no other
            changes = []
        else:
            changes = [*changes, Change.of(record, stale.kind, stale.text)]
    return Unit(
        name=record.unit,
        serial=record.serial,
        stack=stack,
        operating_h=age_h,
        left_h=Interval(*(end_h - age_h).clip(min=0).round(3).tolist()),
        days_left=Interval(*((when_h - now_h) / 24).tolist()),
        date=clock.date(when_h[0]) if end_h[0] - age_h < MAX_HORIZON_H else None,
        chance_within=float(np.mean(draws_left_h <= to_run_h)),
        findings=tuple(findings),
        changes=tuple(changes),
        timeline=stack.timeline if stack else clock,
    )
