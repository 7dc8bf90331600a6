"""A fleet: which stack to replace next, how many spares to hold, and what has changed."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from functools import partial

import numpy as np
import pandas as pd

from pemlife.arguments import argument
from pemlife.campaign.news import Change, news_between, stale_finding, swap_news
from pemlife.campaign.peers import from_the_fleets_new, teachers_of, unlike_finding
from pemlife.campaign.spares import b10_h, count_spares, draw_designs, draw_ends_h
from pemlife.campaign.stacks import Logs, Stack, forecast_stack, named_logs, no_usable_log, try_each
from pemlife.campaign.units import Reader, Record, read_units
from pemlife.core import Finding, FloatArray, InputError
from pemlife.forecast.ageing import Interval
from pemlife.forecast.history import MAX_HORIZON_H
from pemlife.forecast.knowledge import Earlier
from pemlife.forecast.life import HOLD_H, check_rule
from pemlife.forecast.outlook import losses_of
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
    losses = losses_of(loss_percent) or losses_of(None)
    check_rule(losses, hold_h)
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

    records = [from_the_fleets_new(record, records) for record in records]
    unlike = [unlike_finding(record, records, _age_h(record)) for record in records]
    unlike_then = [
        unlike_finding(each, records, each.week_ago.operating_h if each.week_ago else 0) for each in records
    ]
    usual = [record for record, finding in zip(records, unlike, strict=True) if finding is None]
    jobs = {
        number: (
            record,
            None if unlike[number] else teachers_of(record, usual),
            unlike[number],
            unlike_then[number],
        )
        for number, record in enumerate(records)
    }
    found, refused = try_each(partial(_forecast, forecast), jobs, "stacks", workers)
    stacks = {number: stack for number, (stack, _) in found.items()}
    if not stacks:
        raise no_usable_log(unreadable | {records[number].name: why for number, why in refused.items()})

    rng = np.random.default_rng(seed)
    finished = sum(stack.ended for stack in stacks.values())
    futures_h = draw_ends_h([stack.ends_h for stack in stacks.values()], finished, rng)
    design = draw_designs(futures_h[:, [records[number].age_known for number in stacks]], rng)
    today = reader.until if isinstance(reader.until, datetime) else _last_seen(records)
    units, left_h, to_run_h = [], [], []
    for number, record in enumerate(records):
        clock = _pattern_of_use(number, records, stacks) if record.present else None
        if clock is None:
            if number in refused:
                unreadable[record.name] = refused[number]
            continue
        stack, changes = found.get(number, (None, ()))
        ends_h = futures_h[:, list(stacks).index(number)] if stack else rng.lognormal(*design)
        now_h = hours_since(record.started_at, today) if today and record.started_at else record.to_h
        changes += swap_news(record, stacks.get(number - 1), now_h)
        left_h.append((ends_h - _age_h(record)).clip(min=0))
        to_run_h.append(
            np.diff(clock.operating_h([record.to_h, max(now_h, record.to_h) + 24 * within_days]))[0]
        )
        units.append(_unit(record, stack, changes, clock, now_h, left_h[-1], to_run_h[-1]))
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


def _age_h(record: Record) -> float:
    return record.health.operating_h if record.health else 0.0


def _forecast(
    forecast: Callable[..., Stack], job: tuple[Record, Earlier | None, Finding | None, Finding | None]
) -> tuple[Stack, tuple[Change, ...]]:
    """A stack as the fleet's others help to forecast it, and what its last week has changed."""
    record, like, unlike, unlike_then = job
    if record.health is None:
        raise InputError(record.why)
    stack = forecast(record.name, record.health, like)
    news: list[tuple[str, str]] = []
    if record.week_ago:
        with suppress(InputError):  # it was too young for a forecast
            news = news_between(forecast(record.name, record.week_ago, like), stack)
    if unlike and record.week_ago and not unlike_then:
        news.append((unlike.kind, unlike.text))
    findings = (*stack.findings, unlike) if unlike else stack.findings
    changes = tuple(Change(record.unit, record.serial, kind, text) for kind, text in news)
    return replace(stack, findings=findings), changes


def _pattern_of_use(number: int, records: Sequence[Record], stacks: Mapping[int, Stack]) -> Timeline | None:
    """When a unit runs. A stack that went in lately has not shown that, and its predecessor has."""
    record = records[number]
    is_new = record.to_h - record.from_h < RECENT_WEEKS * WEEK_H
    if is_new and number - 1 in stacks and records[number - 1].unit == record.unit:
        return stacks[number - 1].timeline
    if number not in stacks:
        return None
    clock = stacks[number].timeline
    if record.to_h - record.from_h < WEEK_H:  # its one or two nights would pass for one-off pauses
        share = np.ptp(clock.past_operating_h) / np.ptp(clock.past_log_h)
        return replace(clock, week=np.full(WEEK_H, share))
    return clock


def _unit(
    record: Record,
    stack: Stack | None,
    changes: tuple[Change, ...],
    clock: Timeline,
    now_h: float,
    draws_left_h: FloatArray,
    to_run_h: float,
) -> Unit:
    """A unit's row, where `now_h` is today on its clock. A silent unit is taken to run on."""
    age_h, findings = _age_h(record), list(stack.findings if stack else ())
    end_h = np.array(stack.end_h if stack else Interval.of(age_h + draws_left_h))
    when_h = clock.log_h(clock.operating_h(record.to_h) + end_h - age_h)
    if record.swap:
        findings.append(replace(record.swap, routine=True))
    if stale := stale_finding(record, now_h):
        findings.append(stale)
        if now_h - stale.time_h > 2 * WEEK_H:  # that is old news, and there can be no other
            changes = ()
        else:
            changes = (*changes, Change(record.unit, record.serial, stale.kind, stale.text))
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
        changes=changes,
        timeline=stack.timeline if stack else clock,
    )
