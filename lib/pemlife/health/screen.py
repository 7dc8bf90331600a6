"""Step 1, the screen: leave out what the stack did not do."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pemlife.core import Finding
from pemlife.health.cells import screen_cells
from pemlife.health.faults import (
    SMALLEST_CODE_A,
    current_codes,
    episodes,
    is_code,
    is_lasting,
    load_bands,
    reported,
    rough_curve,
)
from pemlife.health.frozen import (
    FROZEN_CHANCE,
    clipped_readings,
    drawn_readings,
    frozen_readings,
    rows_to_freeze,
)
from pemlife.health.parted import PARTED
from pemlife.health.readings import (
    CLIPPED,
    DRAWN,
    FROZEN,
    IDLE,
    OFF_CURVE,
    PASSING,
    SENTINEL,
    Readings,
    idling,
    usual_load_a,
)
from pemlife.health.robust import DAY, FEW, SEVERAL, numbered, stretches
from pemlife.health.strays import without_flat_hours, without_pulses, without_strays
from pemlife.health.tally import IDLE_SHARE, NO_VOLTAGE_V
from pemlife.logs.scan import FLIPPED, load_sign

# Shares of the voltage.
TOO_HIGH = 0.10  # over the stack's best at that load: open circuit, or a sentinel
TOO_LOW = 0.9  # under its usual: a dead channel, since so little could not drive the current
SPIKE_SIZE = 0.03  # from the rest of the hour, for a row or two
COLLAPSE_SIZE = 0.08  # the same, for a larger part of the hour

OVER_OPEN_CIRCUIT = 1.3  # times that voltage is a sentinel
IDLE_LOAD, OVERLOAD = 0.01, 3  # times a stack's top current

RARE_LOAD, PASSING_SHARE = 0.02, 0.25  # of the log's rows, and of the hour's
SWEEP_BANDS = 3  # times as many loads as the usual hour has

RAN_ON = "Check the sensor. Those rows are left out, and count as running."
FAULTS = {
    SENTINEL: ("sentinel", "the voltage or the current reads a value that no running stack gives", RAN_ON),
    FROZEN: ("frozen", "the voltage repeats one value, which this sensor does not do while it works", RAN_ON),
    CLIPPED: ("clipped", "the voltage lies at the top of its sensor's range", RAN_ON),
    OFF_CURVE: (
        "off_curve",
        "the voltage does not fit the current, as at open circuit or with a faulty sensor",
        RAN_ON,
    ),
    DRAWN: (
        "filled_gap",
        "the current and the voltage follow straight lines without noise, as where an export fills a gap",
        "That is taken as a gap. Check whether the stack ran.",
    ),
}


def screen(
    readings: Readings,
    *,
    idle_share: float = IDLE_SHARE,
    parted: float = PARTED,
    frozen_chance: float = FROZEN_CHANCE,
    too_high: float = TOO_HIGH,
    too_low: float = TOO_LOW,
    spike: float = SPIKE_SIZE,
    collapse: float = COLLAPSE_SIZE,
) -> Readings:
    """Mark the readings that do not show the stack under load, each with its reason, and report the faults.

    A current under `idle_share` of the usual load is idling. A stack voltage `parted` from its cells' gives
    way to theirs. Equal values are frozen once their chance is under `frozen_chance`. The other thresholds
    are shares of the voltage: over the stack's best, under its usual, and from the rest of the hour.
    """
    readings = _under_load(readings, idle_share)
    readings = screen_cells(readings, parted)
    readings = readings.without(~(readings.table["voltage_v"].to_numpy() > 0), SENTINEL)
    readings = _without_codes(without_pulses(readings), too_low)
    readings = _without_frozen(readings, frozen_chance, too_high)
    readings = without_strays(without_flat_hours(readings), too_high, spike, collapse)
    readings = _without_sweeps(readings)
    return readings.saying(*_findings(readings))


def _under_load(readings: Readings, idle_share: float) -> Readings:
    """Settle the current's sign, and leave out its codes and idling."""
    current_a, voltage_v, rows = readings.in_use("current_a", "voltage_v", "rows")
    same_code = (voltage_v <= -1) & np.isclose(current_a, voltage_v)  # as −1 or −99 in every column
    code = current_codes(current_a) | same_code
    votes = rows * (~code & (voltage_v > 0))
    if load_sign(current_a, votes) < 0:
        current_a = -current_a
        readings = replace(readings, table=readings.table.assign(current_a=current_a)).saying(FLIPPED)
    dead, usual_a = np.abs(voltage_v) < NO_VOLTAGE_V, usual_load_a(current_a, votes)
    # While the current's sensor fails, a stop still shows in a voltage that dies or goes to open circuit.
    sound_v = voltage_v[(votes > 0) & ~idling(current_a, usual_a, idle_share)]
    unloaded = dead | ((voltage_v > (1 + 2 * TOO_HIGH) * sound_v.max(initial=0)) & ~is_code(voltage_v))
    idle = np.where(code, unloaded, idling(current_a, usual_a, idle_share))
    # A small current is also idle if its zero has drifted, in whole hours without a voltage; or if it is
    # noise, which the same hour's negative currents show.
    hour, opens = numbered(readings.table["hour"].to_numpy())
    small = current_a < 3 * idle_share * usual_a
    noise_a = -np.minimum.reduceat(np.where(code, 0, current_a), opens)[hour]
    idle |= np.logical_and.reduceat(dead & small, opens)[hour] | (small & ~code & (current_a < 2 * noise_a))
    unread = _current_unread(readings.table, idle, ~idle & ~code)
    return readings.without(idle & ~unread, IDLE).without(code | unread, SENTINEL)


def _current_unread(table: pd.DataFrame, idle: np.ndarray, loaded: np.ndarray) -> np.ndarray:
    """Hours in which the current reads nothing, while the voltage goes on as under load."""
    first_h, last_h, voltage_v = (table[name].to_numpy() for name in ("first_h", "last_h", "voltage_v"))
    unread = np.zeros(len(table), bool)
    sound = loaded & (voltage_v > NO_VOLTAGE_V)
    if not idle.any() or not sound.any():
        return unread
    low_v, high_v = np.quantile(voltage_v[sound], [0.1, 0.9])
    as_loaded = (voltage_v > low_v * (1 - SPIKE_SIZE)) & (voltage_v < high_v * (1 + SPIKE_SIZE))
    hour, opens = numbered(table["hour"].to_numpy())
    whole_hour = np.logical_and.reduceat(idle, opens) & (np.bincount(hour, as_loaded) > np.bincount(hour) / 2)
    for part in stretches(whole_hour[hour]):
        moving = len(np.unique(voltage_v[part])) > 2  # a logger that holds its last value shows nothing
        unread[part] = moving and last_h[part].max() - first_h[part][0] > SEVERAL
    return unread


def _without_codes(readings: Readings, too_low: float) -> Readings:
    """Leave out dead voltages, and codes, even where they outnumber the sound rows."""
    voltage_v, low_v, high_v = readings.in_use("voltage_v", "low_v", "high_v")
    code = is_code(low_v) & (low_v == high_v)
    if code.all():
        return readings
    alive = voltage_v[~code] > NO_VOLTAGE_V
    sound_v = voltage_v[~code][alive] if alive.any() else voltage_v[~code]
    lowest_v, usual_v, highest_v = np.quantile(sound_v, [0.002, 0.5, 0.998])
    beyond = (voltage_v < lowest_v * (1 - SPIKE_SIZE)) | (voltage_v > highest_v * (1 + SPIKE_SIZE))
    dead = voltage_v < (1 - too_low) * max(usual_v, sound_v[:DAY].min())
    return readings.without(readings.among_used((code & beyond) | dead), SENTINEL)


def _without_frozen(readings: Readings, chance: float, too_high: float) -> Readings:
    readings = readings.without(readings.among_used(drawn_readings(readings.table[readings.used])), DRAWN)
    hour, current_a, low_v, high_v, rows = readings.in_use("hour", "current_a", "low_v", "high_v", "rows")
    still = frozen_readings(hour, current_a, low_v, high_v, rows, chance)
    open_circuit = still & (low_v > (1 + too_high) * np.nanmax(high_v[~still], initial=0))  # its better name
    marks = [
        readings.among_used(each) for each in (open_circuit, clipped_readings(hour, high_v, still), still)
    ]
    for marked, reason in zip(marks, (OFF_CURVE, CLIPPED, FROZEN), strict=True):
        readings = readings.without(marked, reason)
    return readings


def _without_sweeps(readings: Readings) -> Readings:
    """Leave out loads that the log rarely has and only passes through, and hours that mostly hold such."""
    hour, current_a, rows = readings.in_use("hour", "current_a", "rows")
    number, band = numbered(hour)[0], load_bands(current_a)
    rare = np.bincount(band, rows) < RARE_LOAD * rows.sum()
    in_hour, readings_in_hour = np.bincount(number, rows), np.bincount(number)
    usual = np.median(readings_in_hour)
    busy = readings_in_hour >= (SWEEP_BANDS * usual if usual > 2 else 0)  # at a steady load, any hour
    passing = rare[band] & busy[number] & (rows < PASSING_SHARE * in_hour[number])
    swept = np.bincount(number, rows * passing) > in_hour / 2
    return readings.without(readings.among_used(passing | swept[number]), PASSING)


def _findings(readings: Readings) -> list[Finding]:
    first_h, last_h, rows = (readings.table[name].to_numpy() for name in ("first_h", "last_h", "rows"))
    current_a, voltage_v = readings.table["current_a"].to_numpy(), readings.table["voltage_v"].to_numpy()
    findings = []
    for reason, (kind, what, outcome) in FAULTS.items():
        spans_h = []
        for at in episodes(first_h, last_h, readings.left_out_as(reason)):
            lasting = is_lasting(rows[at], readings.scan.step_h)
            if lasting or is_code(np.r_[current_a[at], voltage_v[at]]).any():
                spans_h.append((first_h[at[0]], last_h[at].max()))
        findings += reported(kind, what, outcome, spans_h)
    return findings


@dataclass(frozen=True)
class Limits:
    """What a stack can read. It needs no earlier sample, so a monitor and its graph apply it too."""

    open_circuit_v: float
    top_a: float
    overload_v: float = 0.0  # the most that is left at an overload, if the stack may never have met its top

    def allow(self, current_a: Any, voltage_v: Any) -> Any:
        """Which values, in arrays or tensors, are no sentinel and no NaN.

        A low voltage is the stack's, unless it is a whole number of zero or less, as loggers write.
        """
        in_range = (abs(voltage_v) < OVER_OPEN_CIRCUIT * self.open_circuit_v) & (current_a > -self.top_a)
        is_carried = (current_a < OVERLOAD * self.top_a) | (abs(voltage_v) < self.overload_v)
        is_stopped = (voltage_v == 0) & (current_a <= IDLE_LOAD * self.top_a)
        is_dead = (voltage_v <= 0) & (voltage_v.round() == voltage_v) & ~is_stopped
        return in_range & is_carried & ~is_dead


def faulty_rows(
    log: pd.DataFrame,
    learn_until_h: float = np.inf,
    *,
    limits: Limits | None = None,
    frozen_chance: float = FROZEN_CHANCE,
    too_high: float = TOO_HIGH,
    too_low: float = TOO_LOW,
) -> tuple[np.ndarray, tuple[Finding, ...]]:
    """Which rows of a `read_log` frame hold a sensor's fault, for a tracker that goes row by row.

    What is normal is learnt up to `learn_until_h`, and so are the `limits`, unless a tracker gives its own.
    Each row is then judged by itself and the rows before it, so a freeze shows only once it has lasted.
    Idling and the transients of load steps are no faults.
    """
    time_h, current_a, voltage_v = log[["time_h", "current_a", "voltage_v"]].to_numpy(float).T
    coded_a, coded_v = is_code(current_a), is_code(voltage_v)
    sound = (time_h <= learn_until_h) & (voltage_v > 0) & ~coded_v & ~(coded_a & (current_a < 0))
    usual_a = usual_load_a(current_a[sound], np.ones(sound.sum()))
    loaded, idle_a = ~idling(current_a, usual_a), IDLE_SHARE * usual_a
    sound &= loaded
    sound_a, sound_v = current_a[sound], voltage_v[sound]
    if not sound.any():
        return _marked_rows(time_h, {SENTINEL: ~limits.allow(current_a, voltage_v)} if limits else {})
    usual_v = rough_curve(sound_a, sound_v, np.ones(len(sound_a)))
    best = np.quantile(sound_v / usual_v(sound_a), 0.75)
    if limits is None:
        top_a = np.quantile(sound_a, 0.99)
        open_circuit_v, overload_v = best * usual_v(np.array([idle_a, OVERLOAD * top_a]))
        limits = Limits(open_circuit_v, top_a, (1 + too_high) * overload_v)

    # The voltage trails a step of the current, so it may fit any of the last few currents.
    recent_a = pd.Series(current_a).rolling(FEW, min_periods=1)
    lightest_a = recent_a.min().to_numpy()
    highest_v = best * (1 + too_high) * usual_v(lightest_a.clip(min=idle_a))
    highest_v[idling(lightest_a, usual_a)] *= 1 + too_high  # open circuit
    lowest_v = (1 - too_low) * usual_v(recent_a.max().to_numpy().clip(min=idle_a))
    stretch, begins = numbered(voltage_v)
    repeats = np.arange(len(log)) - begins[stretch]
    # A low voltage with live noise is the stack's own, as when it is starved of air.
    dead = (coded_v | (repeats > 0)) & (voltage_v < np.where(loaded, lowest_v, -lowest_v))
    unfit = (voltage_v > highest_v) | dead
    absurd_a = coded_a & ((current_a < -usual_a) | (current_a > max(SMALLEST_CODE_A, OVERLOAD * usual_a)))
    sentinel = ~limits.allow(current_a, voltage_v) | absurd_a | (unfit & coded_v)
    frozen = loaded & (repeats + 1 >= rows_to_freeze(sound_a, sound_v, sound_v, frozen_chance))
    return _marked_rows(time_h, {SENTINEL: sentinel, OFF_CURVE: unfit, FROZEN: frozen})


def _marked_rows(time_h: np.ndarray, marks: dict[Any, np.ndarray]) -> tuple[np.ndarray, tuple[Finding, ...]]:
    """The rows with any mark, and findings that name each for its first."""
    faulty, findings = np.zeros(len(time_h), bool), []
    for reason, marked in marks.items():
        spans_h = [(time_h[part.start], time_h[part.stop - 1]) for part in stretches(marked & ~faulty)]
        findings += reported(*FAULTS[reason][:2], "Those rows are left out.", spans_h)
        faulty |= marked
    return faulty, tuple(sorted(findings, key=lambda finding: finding.time_h))
