"""From the logs of a fleet's units to a record of each stack, wherever it has run."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from itertools import pairwise

from pemlife.campaign.earlier import learn_from
from pemlife.campaign.stacks import copies_among, try_each
from pemlife.core import Finding, InputError
from pemlife.forecast.knowledge import Earlier
from pemlife.forecast.outlook import history_of
from pemlife.forecast.timeline import WEEK_H
from pemlife.health.readings import EndsEarlier, Readings
from pemlife.health.rplr import Indicator
from pemlife.health.serials import before, joined, spells_of, swap_finding
from pemlife.logs.parts import Source
from pemlife.logs.serials import serial_key
from pemlife.logs.values.dates import hours_since


@dataclass(frozen=True)
class Reader:
    """How every log is read: `gather` and `indicator` with the user's options, and up to when."""

    gather: Callable[..., Readings]
    indicator: Callable[[Readings], Indicator]
    until: float | datetime | None
    with_week_ago: bool


@dataclass(frozen=True, eq=False)
class Record:
    """A stack, in the unit that had it from `from_h` to `to_h` on its clock, whose hour 0 is `started_at`.

    `health` is None, and `why` says why, where it has no indicator. `trend` is what the others learn from.
    The present stack also has its indicator of a `week_ago`, and the finding of its `swap`.
    """

    unit: str
    serial: str
    present: bool
    started_at: datetime | None
    from_h: float
    to_h: float
    health: Indicator | None = None
    why: str = ""
    trend: Earlier | None = None
    week_ago: Indicator | None = None
    swap: Finding | None = None
    age_known: bool = True

    @property
    def name(self) -> str:
        return f"{self.unit} ({self.serial})" if self.serial else self.unit

    @property
    def age_h(self) -> float:
        return self.health.operating_h if self.health else 0.0

    @property
    def span_h(self) -> tuple[float, float]:
        """Its stay on a clock that all units share."""
        zero_h = (
            hours_since(datetime(2000, 1, 1), self.started_at.replace(tzinfo=None)) if self.started_at else 0
        )
        return zero_h + self.from_h, zero_h + self.to_h


def read_units(
    logs: Mapping[str, Source], reader: Reader, workers: int
) -> tuple[list[Record], dict[str, str], dict[str, str]]:
    """Every stack's record; the cause for each unit that cannot be read; and the original of each copy."""
    reading = {name: partial(_unit, reader, name, source) for name, source in logs.items()}
    units, unreadable = try_each(reading, "units", workers)
    firsts = {name: records[0].health for name, records in units.items()}
    copies = copies_among(
        {name: (history_of(each), each.reference_voltage_v) for name, each in firsts.items() if each}
    )
    records = [record for name in units if name not in copies for record in units[name]]

    stays = defaultdict(list)
    for record in sorted(records, key=lambda record: record.span_h):
        stays[serial_key(record.serial)].append(record)
    jobs = {}
    for serial, own in stays.items():
        # A serial that is in two units at once, such as a "1" in each, names different stacks.
        in_turn = all(earlier.span_h[1] <= later.span_h[0] + 1 for earlier, later in pairwise(own))
        if serial and len(own) > 1 and in_turn:
            sources = [logs[unit] for unit in dict.fromkeys(record.unit for record in own)]
            jobs[serial] = partial(_moved, reader, own[-1], sources)
    moved, _ = try_each(jobs, "stacks that moved", workers)
    for serial, whole in moved.items():
        *left, last = stays[serial]
        records[records.index(last)] = whole
        for record in left:
            records.remove(record)
            if record.present:
                why = f"Its stack {last.serial} has moved to {last.unit}, and it shows no other."
                unreadable[record.unit] = why
    return records, unreadable, copies


def _spells(reader: Reader, source: Source) -> list[tuple[str, Readings]]:
    try:
        return spells_of(reader.gather(source, until_h=reader.until))
    except EndsEarlier:  # the unit may be parked, or its logger off
        return spells_of(reader.gather(source))


def _unit(reader: Reader, unit: str, source: Source) -> list[Record]:
    """A record for each stack's stay in a unit, in order."""
    spells, records = _spells(reader, source), []
    for number, (serial, spell) in enumerate(spells):
        present = number == len(spells) - 1
        swap = swap_finding(spells[number - 1][0], serial, spell) if number and present else None
        stay = [_record(reader, unit, serial, spell, present, swap)]
        # Where no serial says so, the indicator finds the last swap by the voltage, and answers from there.
        while swaps_h := _swaps_h(stay[0]):
            stay[0] = replace(stay[0], from_h=swaps_h[-1])
            stay.insert(0, _record(reader, unit, "", before(spell, swaps_h[-1])))
        records += stay
    if not any(record.health for record in records):
        raise InputError(records[-1].why)
    return records


def _swaps_h(record: Record) -> list[float]:
    findings: Sequence[Finding] = record.health.findings if record.health else ()
    return [finding.time_h for finding in findings if finding.kind == "stack_replaced"]


def _moved(reader: Reader, last: Record, sources: list[Source]) -> Record:
    """One record of all the stays of a stack. Each unit is read again, so that no worker holds the fleet."""
    stays = [
        spell
        for source in sources
        for serial, spell in _spells(reader, source)
        if serial_key(serial) == serial_key(last.serial)
    ]
    stays.sort(key=lambda spell: _bare(last.unit, last.serial, spell, False).span_h)
    whole = _record(reader, last.unit, last.serial, joined(stays), last.present, last.swap)
    return replace(whole, from_h=last.from_h)


def _bare(unit: str, serial: str, spell: Readings, present: bool) -> Record:
    return Record(unit, serial, present, spell.scan.started_at, spell.table["first_h"].min(), spell.origin_h)


def _record(
    reader: Reader,
    unit: str,
    serial: str,
    spell: Readings,
    present: bool = False,
    swap: Finding | None = None,
) -> Record:
    record = replace(_bare(unit, serial, spell, present), swap=swap)
    try:
        health = reader.indicator(spell)
    except InputError as refusal:
        return replace(record, why=str(refusal))
    trend = week_ago = None
    with suppress(InputError):  # too young to learn from
        trend = learn_from([history_of(health)])
    if present and reader.with_week_ago and len((earlier := before(spell, spell.origin_h - WEEK_H)).table):
        with suppress(InputError):  # it had not yet run
            week_ago = reader.indicator(earlier)
    return replace(record, health=health, trend=trend, week_ago=week_ago)
