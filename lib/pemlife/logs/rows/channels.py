"""A raw table's cells in our names and units, with every signal on the voltage's clock."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from pemlife.arguments import column_setting
from pemlife.core import FloatArray, InputError
from pemlife.logs.formats.tables import Cells, Table
from pemlife.logs.headers import Column, NotALog, listed
from pemlife.logs.headers.layout import HEAD_ROWS, layout_of
from pemlife.logs.headers.roles import (
    ROLES,
    candidates,
    date_and_time,
    is_day,
    only,
    other_channels,
    own_clocks,
    require,
)
from pemlife.logs.headers.settings import Settings
from pemlife.logs.headers.units import KPA, spelling
from pemlife.logs.values.dates import is_date, is_stamp, stamp_hours
from pemlife.logs.values.numbers import numbers

Rows = dict[str, FloatArray]  # by our names, with NaN where a cell holds no number
MAIN = ("time_h", "current_a", "voltage_v", "operating_h")  # the rest are cells and sensors
CUT_SHORT = 0.01  # of its samples, a signal may lack this share: a recording seldom ends on a whole row
HELD_STEPS = 10  # a signal keeps its last value for this many of its own time steps


@dataclass(frozen=True)
class Channels:
    """The column behind each of our names, and the `clocks` of those that have a time column of their own.

    `date` goes with a time of day. `stamps` are dates beside an elapsed time.
    """

    columns: dict[str, Column]
    clocks: dict[str, Column]
    date: Column | None
    stamps: Column | None
    mark: str
    area_cm2: float | None
    layout: str

    @property
    def wanted(self) -> list[Column]:
        return [*self.columns.values(), *self.clocks.values(), *filter(None, [self.date, self.stamps])]

    @property
    def dated(self) -> bool:
        return self.date is not None or is_date(self.columns["time_h"].example)

    @property
    def time_is_age(self) -> bool:
        """Whether the only clock is one of operating hours."""
        counter = self.columns.get("operating_h")
        return counter is not None and counter.position == self.columns["time_h"].position


def choose(table: Table, settings: Settings) -> Channels:
    """The columns to take from a table."""
    if all(column.example is None for column in table.columns):
        raise NotALog(
            f"there is no row with two numbers or more in the first {HEAD_ROWS} lines. "
            f"The columns needed are {', '.join(settings.roles)}."
        )
    require(table.columns, settings)
    sensors = [role for role in ("temperature", "pressure") if role in settings.headers]
    signals = [role for role in (*settings.roles, *sensors) if role != "time"]
    chosen = {ROLES[role].ours: only(candidates(table.columns, role, settings), role) for role in signals}
    clock_of: dict[int, Column] = {}
    date = stamps = None
    if "time" in settings.roles:
        times = candidates(table.columns, "time", settings)
        if clock_of := own_clocks(table.columns, times):
            times = [clock_of[chosen.get("voltage_v", chosen["current_a"]).position]]
        elif apart := date_and_time(table.columns, times):
            date, times = apart[0], [apart[1]]
        elif not is_date(times[0].example):
            stamps = next((c for c in table.columns if is_date(c.example) and not is_day(c)), None)
        chosen = {"time_h": only(times, "time"), **chosen}
    _check(chosen, settings)
    others = other_channels(table.columns, {column.position for column in chosen.values()}, settings)
    columns = chosen | {name: column for name, column in others.items() if name not in chosen}
    axis = chosen.get("time_h", chosen["current_a"])
    for name, column in list(columns.items()):
        along = clock_of.get(column.position, axis)
        if abs(column.length - along.length) > max(1, CUT_SHORT * along.length):
            if name in chosen:
                raise InputError(
                    f"the signal {column.header!r} has {column.length:,} samples and {along.header!r} has "
                    f"{along.length:,}, so they cannot be paired. Save each signal after a time of its own."
                )
            del columns[name]
    clocks = {
        name: only([clock], "time")
        for name, column in columns.items()
        if (clock := clock_of.get(column.position)) and clock != chosen["time_h"]
    }
    return Channels(columns, clocks, date, stamps, table.mark, settings.area_cm2, layout_of(table.columns))


def _check(chosen: dict[str, Column], settings: Settings) -> None:
    if len({column.position for column in chosen.values()}) < len(chosen):
        raise InputError("one column is named for two roles.")
    if chosen["current_a"].conversion.suffix == "a_cm2" and settings.area_cm2 is None:
        raise InputError(
            f"the column {chosen['current_a'].header!r} is a current density. "
            f"Give the cell's area in cm², as in {column_setting('area', '25')}."
        )


def converted(cells: Cells, channels: Channels, date_order: Callable[[], str], compact: bool = False) -> Rows:
    """A chunk in our names and units. With `compact`, cells and sensors keep only seven digits."""

    def values(column: Column, name: str) -> FloatArray:
        written = cells[column.position]
        if channels.date and column == channels.columns["time_h"]:
            days = cells[channels.date.position].cast(pl.String)
            if days.str.contains(":", literal=True).any():
                days = days.str.replace(r" 00:00:00[.0]*$", "")
            return stamp_hours(days + " " + written.cast(pl.String), channels.date.example, date_order)
        if name.endswith("_h") and is_stamp(column.example):
            return stamp_hours(written, column.example, date_order)
        suffix, scale, offset = column.conversion
        kind = pl.Float32 if compact and name not in MAIN else pl.Float64
        as_written = numbers(written, channels.mark, column.unit, often_thousands=scale < 1, kind=kind)
        if suffix == "a_cm2" and channels.area_cm2:
            scale *= channels.area_cm2
        scaled = as_written if scale == 1 else as_written * scale
        return scaled if offset == 0 else scaled + offset

    rows = {name: values(column, name) for name, column in channels.columns.items()}
    for name, clock in channels.clocks.items():
        own_h = values(clock, "time_h")
        logged = np.flatnonzero(~np.isnan(own_h + rows[name]))
        logged = logged[np.argsort(own_h[logged], kind="stable")]
        following = np.searchsorted(own_h[logged], rows["time_h"])
        rows[name] = _sampled(rows["time_h"], own_h[logged], rows[name][logged], following)
    return taken(rows, ~np.isnan(rows["time_h"])) if channels.clocks else rows


def on_shared_rows(rows: Rows) -> Rows:
    """Where a logger gives each signal rows of its own, the voltage's rows gain the other signals."""
    gappy = [name for name in rows if name != "time_h" and np.isnan(rows[name][:2000].sum())]
    if not gappy or "voltage_v" not in rows:
        return rows
    has_voltage = ~np.isnan(rows["voltage_v"])
    apart = [name for name in gappy if np.isnan(rows[name][has_voltage]).sum() > has_voltage.sum() / 2]
    anchors = np.flatnonzero(has_voltage | ("current_a" not in apart))
    shared = taken(rows, anchors)
    for name in apart:
        logged = np.flatnonzero(~np.isnan(rows[name]))
        own_h = rows["time_h"][logged]
        restarts = (np.diff(own_h) < 0).any()  # then only the order of the rows tells what belongs together
        following = np.searchsorted(logged, anchors) if restarts else np.searchsorted(own_h, shared["time_h"])
        shared[name] = _sampled(shared["time_h"], own_h, rows[name][logged], following)
    return shared


def _sampled(time_h: FloatArray, own_h: FloatArray, values: FloatArray, following: np.ndarray) -> FloatArray:
    """A signal at other times: its last value, or the `following` one if that comes just afterwards."""
    if not len(own_h):
        return np.full(len(time_h), np.nan)
    step_h, own_step_h = usual_step_h(time_h), usual_step_h(own_h)
    before, after = np.maximum(following - 1, 0), np.minimum(following, len(own_h) - 1)
    age_h, wait_h = np.abs(time_h - own_h[before]), np.abs(own_h[after] - time_h)
    use_after = (wait_h < age_h) & (wait_h <= step_h)
    recent = use_after | (age_h <= HELD_STEPS * max(step_h, own_step_h))
    return np.where(recent, values[np.where(use_after, after, before)], np.nan)


def usual_step_h(time_h: FloatArray) -> float:
    steps_h = np.abs(np.diff(time_h[:2000]))
    steps_h = np.sort(steps_h[steps_h > 0])
    return float(steps_h[(len(steps_h) - 1) // 2]) if len(steps_h) else 0.0


def taken(rows: Rows, which: np.ndarray | slice) -> Rows:
    return {name: values[which] for name, values in rows.items()}


def joined(chunks: list[Rows]) -> Rows:
    """One after the other. A column that a chunk lacks is empty there."""
    if len(chunks) == 1:
        return chunks[0]

    def column(chunk: Rows, name: str) -> FloatArray:
        return chunk[name] if name in chunk else np.full(len(chunk["current_a"]), np.nan)

    names = dict.fromkeys(name for chunk in chunks for name in chunk)
    return {name: np.concatenate([column(chunk, name) for chunk in chunks]) for name in names}


def describe(channels: Channels) -> Iterator[str]:
    """Sentences on the columns and units taken."""
    main, others = [], {}
    for name, column in channels.columns.items():
        if name in ("time_h", "current_a", "voltage_v"):
            unit = column.unit.upper() if column.unit in ("a", "v") else column.unit
            if is_stamp(column.example):
                unit = "time stamps"
            elif column.conversion.suffix == "a_cm2":
                unit += f" on {channels.area_cm2:g} cm²"
            main.append(f"{name[:-2]} from {column.header!r} ({unit})")
        else:
            others[name] = column
    yield f"Took {', '.join(main)}" + (f", in the {channels.layout} layout." if channels.layout else ".")
    if others:
        yield f"Also took {listed([c.header for c in others.values()], 6)}."
    if channels.clocks:
        yield "Signals with a time column of their own were taken at the voltage's times."
    if vague := [c.header for name, c in others.items() if spelling(c.unit) in KPA and c.header != name]:
        yield (
            f"Pressure in {listed(vague, 3)} may be gauge or absolute, so no atmosphere was added. "
            f"To settle it, use {column_setting('pressure', f'{vague[0]} [kPag]')} with the right unit."
        )
