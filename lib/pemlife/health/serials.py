"""A log's stacks, told apart by its column of serial numbers."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pandas as pd

from pemlife.core import Finding
from pemlife.health.readings import Readings

COUNTER = ("first_counter_h", "last_counter_h")
TIMES = ("hour", "first_h", "last_h")
METER_SLACK_H = 1.0  # a meter may count whole hours


def spells_of(readings: Readings) -> list[tuple[str, Readings]]:
    """The serial and the readings of each stack's stay, in order. Without serials there is one, named "".

    A blank serial is the last one given.
    """
    table = readings.table
    if "serial" not in table:
        return [("", readings)]
    serial = table["serial"].where(table["serial"] != "").ffill().bfill().fillna("")
    number = serial.ne(serial.shift()).cumsum().to_numpy()
    spells = []
    for each in np.unique(number):
        spell = _rows(readings, number == each)
        if each > 1 and _meter_runs_on(table[number == each - 1], spell.table):
            spell = _meter_from(spell, 0)
        spells.append((serial[number == each].iloc[0], spell))
    return spells


def present_stack(readings: Readings) -> Readings:
    """The readings of the last serial alone, with a finding if another stack came before it."""
    *earlier, (serial, last) = spells_of(readings)
    if not earlier:
        return readings
    stays = [spell for other, spell in earlier if other == serial]
    return joined([*stays, last]).saying(swap_finding(earlier[-1][0], serial, last))


def swap_finding(earlier: str, serial: str, spell: Readings) -> Finding:
    time_h = float(spell.table["first_h"].min())
    text = f"At {time_h:,.0f} h, stack {serial} replaced {earlier}. The answer is for {serial} alone."
    return Finding("stack_replaced", time_h, text)


def before(readings: Readings, time_h: float) -> Readings:
    """The whole hours before a time on the log's clock. There may be none."""
    return _rows(readings, (readings.table["hour"] < np.floor(time_h)).to_numpy())


def joined(spells: Sequence[Readings]) -> Readings:
    """One stack's stays, in one unit or several, on the clock of the last. Its age goes on across them."""
    last = spells[-1]
    parts: list[pd.DataFrame] = []
    if len(spells) == 1:
        return last
    for spell in spells:
        if parts and COUNTER[0] in parts[-1] and COUNTER[0] in spell.table:
            age_h = max(parts[-1][COUNTER[1]].max(), spell.table[COUNTER[0]].min())
            spell = _meter_from(spell, age_h)
        ours, theirs = spell.scan.started_at, last.scan.started_at
        shift_h = round((ours - theirs) / timedelta(hours=1)) if ours and theirs else 0
        parts.append(spell.table.assign(**{name: spell.table[name] + shift_h for name in TIMES}))
    table = pd.concat(parts, ignore_index=True)
    return replace(
        last,
        table=table,
        channels=pd.concat([spell.channels for spell in spells], join="inner", ignore_index=True),
        scan=replace(last.scan, start_h=min(last.scan.start_h, table["first_h"].min())),
    )


def _rows(readings: Readings, kept: np.ndarray) -> Readings:
    """Some readings, with the reader's findings of their time. They end where the last of them does."""
    table = readings.table[kept].reset_index(drop=True)
    from_h = -np.inf if kept[0] else table["first_h"].min()
    to_h = readings.origin_h if kept[-1] else table["hour"].max() + 1.0
    return replace(
        readings,
        table=table,
        channels=readings.channels[kept].reset_index(drop=True),
        origin_h=to_h,
        findings=tuple(each for each in readings.findings if from_h <= each.time_h <= to_h),
    )


def _meter_runs_on(earlier: pd.DataFrame, later: pd.DataFrame) -> bool:
    """Whether the hour meter is the unit's: a stack's own would restart, or jump to its age."""
    if COUNTER[0] not in later:
        return False
    counted_h = later[COUNTER[0]].min() - earlier[COUNTER[1]].max()
    return bool(
        -METER_SLACK_H <= counted_h <= later["first_h"].min() - earlier["last_h"].max() + METER_SLACK_H
    )


def _meter_from(spell: Readings, age_h: float) -> Readings:
    shift_h = age_h - spell.table[COUNTER[0]].min()
    return replace(spell, table=spell.table.assign(**{name: spell.table[name] + shift_h for name in COUNTER}))
