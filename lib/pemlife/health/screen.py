"""Step 1, the screen: leave out what the stack did not do."""

from dataclasses import replace

import numpy as np
import pandas as pd

from pemlife.core import Finding, FloatArray, InputError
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
from pemlife.health.frozen import FROZEN_CHANCE, frozen_readings, rows_to_freeze
from pemlife.health.parted import PARTED
from pemlife.health.readings import (
    FROZEN,
    IDLE,
    OFF_CURVE,
    PASSING,
    SENTINEL,
    SPIKE,
    Readings,
    idling,
    usual_load_a,
)
from pemlife.health.robust import median_by, numbered, quantile, running_median, steady_slope, stretches
from pemlife.health.tally import IDLE_SHARE, NO_VOLTAGE_V
from pemlife.logs.scan import FLIPPED, load_sign

# Shares of the voltage.
TOO_HIGH = 0.10  # over the stack's best at that load: open circuit, or a sentinel
TOO_LOW = 0.4  # under its usual: no stack runs there
SPIKE_SIZE = 0.03  # from the rest of the hour, for a row or two
COLLAPSE_SIZE = 0.08  # the same, for a larger part of the hour
EARLY_COLLAPSE = 0.3  # the most that a stack may have lost at once after its first day

LONG_STRETCH = 0.1  # of the hours
DAY = 24
BRIEF_SHARE = 0.02  # of an hour's rows
SPREADS = 6  # of the usual distances from an hour's median widen the limits for spikes and collapses
ROWS_FOR_A_MEDIAN, ENOUGH_READINGS = 5, 10_000
DISORDER_SHARE, DISORDER_HOURS = 0.4, 3  # of stray rows, and for so long: current and voltage are out of step
FIRST_HOURS = 4  # one of them sets the reference, so they are held to the limit for spikes
RARE_LOAD, PASSING_SHARE = 0.02, 0.25  # of the log's rows, and of the hour's
SWEEP_BANDS = 3  # times as many loads as the usual hour has

FAULTS = {
    SENTINEL: ("sentinel", "the voltage or the current reads a value that no running stack gives"),
    FROZEN: ("frozen", "the voltage repeats one value, which this sensor does not do while it works"),
    OFF_CURVE: (
        "off_curve",
        "the voltage does not fit the current, as at open circuit or with a faulty sensor",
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
    readings = _without_codes(readings, too_low)
    readings = _without_frozen(readings, frozen_chance, too_high)
    readings = _without_strays(readings, too_high, too_low, spike, collapse)
    readings = _without_sweeps(readings)
    return readings.saying(*_findings(readings))


def _in_use(readings: Readings, *names: str) -> list[np.ndarray]:
    used = readings.used
    if not used.any():
        raise InputError(
            "The log has no row with both a current and a positive voltage that a stack could give."
        )
    return [readings.table[name].to_numpy()[used] for name in names]


def _among_used(readings: Readings, marked: np.ndarray) -> np.ndarray:
    """A mask over the readings in use, as one over all."""
    mask = readings.used
    mask[mask] = marked
    return mask


def _under_load(readings: Readings, idle_share: float) -> Readings:
    """Settle the current's sign, and leave out its codes and idling."""
    current_a, voltage_v, rows = _in_use(readings, "current_a", "voltage_v", "rows")
    same_code = (voltage_v <= -1) & np.isclose(current_a, voltage_v)  # as −1 or −99 in every column
    code = current_codes(current_a) | same_code
    votes = rows * (~code & (voltage_v > 0))
    if load_sign(current_a, votes) < 0:
        current_a = -current_a
        readings = replace(readings, table=readings.table.assign(current_a=current_a)).saying(FLIPPED)
    dead = np.abs(voltage_v) < NO_VOLTAGE_V
    idle = np.where(code, dead, idling(current_a, usual_load_a(current_a, votes), idle_share))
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
        unread[part] = moving and last_h[part].max() - first_h[part][0] > DISORDER_HOURS
    return unread


def _without_codes(readings: Readings, too_low: float) -> Readings:
    """Leave out voltages that are missing or dead, and codes, even where they outnumber the sound rows."""
    readings = readings.without(~(readings.table["voltage_v"].to_numpy() > 0), SENTINEL)
    voltage_v, low_v, high_v = _in_use(readings, "voltage_v", "low_v", "high_v")
    code = is_code(low_v) & (low_v == high_v)
    if code.all():
        return readings
    alive = voltage_v[~code] > NO_VOLTAGE_V
    sound_v = voltage_v[~code][alive] if alive.any() else voltage_v[~code]
    lowest_v, usual_v, highest_v = np.quantile(sound_v, [0.002, 0.5, 0.998])
    beyond = (voltage_v < lowest_v * (1 - SPIKE_SIZE)) | (voltage_v > highest_v * (1 + SPIKE_SIZE))
    dead = voltage_v < min(NO_VOLTAGE_V, (1 - too_low) * usual_v)
    return readings.without(_among_used(readings, (code & beyond) | dead), SENTINEL)


def _without_frozen(readings: Readings, chance: float, too_high: float) -> Readings:
    hour, current_a, low_v, high_v, rows = _in_use(readings, "hour", "current_a", "low_v", "high_v", "rows")
    still = frozen_readings(hour, current_a, low_v, high_v, rows, chance)
    open_circuit = still & (low_v > (1 + too_high) * np.nanmax(high_v[~still], initial=0))  # its better name
    still, open_circuit = _among_used(readings, still), _among_used(readings, open_circuit)
    return readings.without(open_circuit, OFF_CURVE).without(still, FROZEN)


def _without_strays(
    readings: Readings, too_high: float, too_low: float, spike: float, collapse: float
) -> Readings:
    """Leave out voltages that the stack cannot give at their current, or that stray from their hour."""
    hour, current_a, voltage_v, rows = _in_use(readings, "hour", "current_a", "voltage_v", "rows")
    ratio = voltage_v / rough_curve(current_a, voltage_v, rows)(current_a)
    number = numbered(hour)[0]
    level = median_by(number, ratio, rows)
    best, usual = _best_and_usual(level, too_high)
    impossible = (ratio > best * (1 + too_high)) | (ratio < usual * (1 - too_low))

    in_hour = np.bincount(number, rows)[number]
    few_rows = in_hour < ROWS_FOR_A_MEDIAN  # then the hours around say what is usual
    sound_level = np.where((level > best * (1 + too_high)) | (level < usual * (1 - too_low)), np.nan, level)
    local = np.where(few_rows, running_median(sound_level, ROWS_FOR_A_MEDIAN)[number], level[number])
    away = ratio / local - 1
    brief = (rows <= 2) | (rows < BRIEF_SHARE * in_hour) | (number < FIRST_HOURS)
    # Loss grows with load, so an hour's loads may differ by more as the stack ages.
    some = slice(None, None, len(away) // ENOUGH_READINGS + 1)
    usual_away = quantile(np.nan_to_num(np.abs(away[some])), rows[some])
    stray = np.abs(away) > np.where(brief, spike, collapse) + SPREADS * usual_away

    astray = np.bincount(number, rows * (stray | impossible)) / np.bincount(number, rows)
    disorder = running_median(astray, ROWS_FOR_A_MEDIAN) > DISORDER_SHARE
    for part in stretches(disorder):
        disorder[part] = part.stop - part.start >= DISORDER_HOURS
    unfit, stray = _among_used(readings, impossible | disorder[number]), _among_used(readings, stray)
    return readings.without(unfit, OFF_CURVE).without(stray, SPIKE)


def _best_and_usual(level: FloatArray, leap: float) -> tuple[float, float]:
    """The highest and the usual hourly level of the stack itself, between whose leaps the faults lie.

    The longest stretch without a leap is the stack's, unless it stands still far above a long one that ages,
    as open circuit does. An earlier day or more is the stack's too, as before a collapse.
    """
    level = running_median(level, ROWS_FOR_A_MEDIAN)  # a cold hour is no leap
    parts = np.split(level, np.flatnonzero(np.abs(np.diff(np.log(level))) > leap) + 1)
    own, *others = np.argsort([-len(part) for part in parts], kind="stable")
    if others and len(parts[others[0]]) > max(LONG_STRETCH * len(level), DAY):
        high, low = parts[own], parts[others[0]]
        fall_high, fall_low = (
            -steady_slope(np.arange(len(part), dtype=float), np.log(part)) for part in (high, low)
        )
        if np.median(high) > np.median(low) * (1 + 2 * leap) and fall_high < fall_low / 3:
            own = others[0]
    best, usual = parts[own].max(), np.median(parts[own])
    earlier = [part.max() for part in parts[:own] if len(part) >= DAY]
    return max([best, *(top for top in earlier if top < best * (1 + EARLY_COLLAPSE))]), float(usual)


def _without_sweeps(readings: Readings) -> Readings:
    """Leave out loads that the log rarely has and only passes through, and hours that mostly hold such."""
    hour, current_a, rows = _in_use(readings, "hour", "current_a", "rows")
    number, band = numbered(hour)[0], load_bands(current_a)
    rare = np.bincount(band, rows) < RARE_LOAD * rows.sum()
    in_hour, readings_in_hour = np.bincount(number, rows), np.bincount(number)
    usual = np.median(readings_in_hour)
    busy = readings_in_hour >= (SWEEP_BANDS * usual if usual > 2 else 0)  # at a steady load, any hour
    passing = rare[band] & busy[number] & (rows < PASSING_SHARE * in_hour[number])
    swept = np.bincount(number, rows * passing) > in_hour / 2
    return readings.without(_among_used(readings, passing | swept[number]), PASSING)


def _findings(readings: Readings) -> list[Finding]:
    first_h, last_h, rows = (readings.table[name].to_numpy() for name in ("first_h", "last_h", "rows"))
    current_a, voltage_v = readings.table["current_a"].to_numpy(), readings.table["voltage_v"].to_numpy()
    findings = []
    for reason, (kind, what) in FAULTS.items():
        spans_h = []
        for at in episodes(first_h, last_h, readings.left_out_as(reason)):
            lasting = is_lasting(rows[at], readings.scan.step_h)
            if lasting or is_code(np.r_[current_a[at], voltage_v[at]]).any():
                spans_h.append((first_h[at[0]], last_h[at].max()))
        findings += reported(kind, what, "Those rows are left out, and count as running.", spans_h)
    return findings


def faulty_rows(
    log: pd.DataFrame,
    learn_until_h: float = np.inf,
    *,
    frozen_chance: float = FROZEN_CHANCE,
    too_high: float = TOO_HIGH,
    too_low: float = TOO_LOW,
) -> tuple[np.ndarray, tuple[Finding, ...]]:
    """Which rows of a `read_log` frame hold a sensor's fault, for a tracker that goes row by row.

    What is normal is learnt up to `learn_until_h`. Each row is then judged by itself and the rows before it,
    so a freeze shows only once it has lasted. Idling and the transients of load steps are no faults.
    """
    time_h, current_a, voltage_v = (
        log[name].to_numpy(float) for name in ("time_h", "current_a", "voltage_v")
    )
    known = time_h <= learn_until_h
    coded_a, coded_v = is_code(current_a), is_code(voltage_v)
    sound = known & (voltage_v > 0) & ~coded_v & ~(coded_a & (current_a < 0))
    usual_a = usual_load_a(current_a[sound], np.ones(sound.sum()))
    loaded = ~idling(current_a, usual_a)
    sound &= loaded
    if not sound.any():
        return np.zeros(len(log), bool), ()
    usual_v = rough_curve(current_a[sound], voltage_v[sound], np.ones(sound.sum()))
    best = np.quantile(voltage_v[sound] / usual_v(current_a[sound]), 0.75)

    # The voltage trails a step of the current, so it may fit any of the last few currents.
    recent_a = pd.Series(current_a).rolling(ROWS_FOR_A_MEDIAN, min_periods=1)
    lightest_a = recent_a.min().to_numpy()
    highest_v = best * (1 + too_high) * usual_v(lightest_a.clip(min=IDLE_SHARE * usual_a))
    highest_v[idling(lightest_a, usual_a)] *= 1 + too_high  # open circuit
    lowest_v = (1 - too_low) * usual_v(recent_a.max().to_numpy().clip(min=IDLE_SHARE * usual_a))
    unfit = (voltage_v > highest_v) | np.where(loaded, voltage_v < lowest_v, voltage_v < -lowest_v)
    absurd_a = coded_a & ((current_a < -usual_a) | (current_a > max(SMALLEST_CODE_A, 3 * usual_a)))
    sentinel = absurd_a | (unfit & coded_v)

    needed = rows_to_freeze(current_a[sound], voltage_v[sound], voltage_v[sound], frozen_chance)
    stretch, begins = numbered(voltage_v)
    frozen = loaded & (np.arange(len(log)) - begins[stretch] + 1 >= needed)

    faulty, findings = np.zeros(len(log), bool), []
    for reason, marked in (SENTINEL, sentinel), (OFF_CURVE, unfit), (FROZEN, frozen):
        spans_h = [(time_h[part.start], time_h[part.stop - 1]) for part in stretches(marked & ~faulty)]
        findings += reported(*FAULTS[reason], "Those rows are left out.", spans_h)
        faulty |= marked
    return faulty, tuple(sorted(findings, key=lambda finding: finding.time_h))
