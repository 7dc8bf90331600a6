"""A block of rows boiled down to readings: small enough to hold for any log, fine enough to screen.

A reading is the mean of the rows that share an hour, a spell of running, a narrow band of current and a
narrow band of voltage. So a spike or a sentinel never mixes with sound rows: it is a reading of its own.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from pemlife.core import FloatArray
from pemlife.logs.clock import TICK_H, hour_of
from pemlife.logs.rows.channels import MAIN

Columns = dict[str, np.ndarray]

IDLE_SHARE = 0.03  # of the load: a smaller current is open circuit
PAUSE_H = 0.05  # three minutes without load end a spell of running
LOAD_CHANGE = 0.05  # of the current: a smaller move is noise or ripple
SAMPLES_PER_HOUR = 60  # rows that are enough for the mean of a cell or a sensor
# Bits of a number's mantissa that make its band: 6 to 12 % of current, and 1.6 to 3 % of voltage.
CURRENT_BITS, VOLTAGE_BITS = 3, 5
NO_CURRENT_A, NO_VOLTAGE_V = 0.005, 0.2  # all that is smaller is one band
# What a working channel can read, by the end of its name. Loose ones read 0 V, −999 or 65535.
POSSIBLE = {"v": (0.05, 2.7), "c": (-60, 200), "kpa": (-100, 900), "percent": (-5, 120)}
ANY_SENSOR = (-900, 9000)


def tally(block: Mapping[str, FloatArray] | pd.DataFrame) -> Columns:
    """The readings of some whole hours of rows, in time order, as the columns of `Readings.table`."""
    time_h, current_a, voltage_v = (np.asarray(block[name], float) for name in MAIN[:3])
    hour_starts = _hour_starts(time_h)

    # Rows mostly repeat their neighbour's bands, so they are first summed in unbroken stretches.
    begins = np.empty(len(time_h), bool)
    begins[1:] = (
        (np.diff(time_h) > PAUSE_H) | _moves(current_a, CURRENT_BITS) | _moves(voltage_v, VOLTAGE_BITS)
    )
    begins[hour_starts] = True
    first = np.flatnonzero(begins)
    rows = np.diff(first, append=len(time_h))
    last = first + rows - 1
    sum_a, sum_v = np.add.reduceat(current_a, first), np.add.reduceat(voltage_v, first)
    mean_a = sum_a / rows
    opens_hour = np.searchsorted(first, hour_starts)

    spell = _spells(time_h[first], time_h[last], np.abs(mean_a), opens_hour)
    current_band = _band(np.where(np.abs(mean_a) < NO_CURRENT_A, 0, mean_a), CURRENT_BITS)
    voltage_band = _band(np.where(np.abs(sum_v) < NO_VOLTAGE_V * rows, 0, sum_v / rows), VOLTAGE_BITS)
    reading, keys = pd.factorize(spell << 32 | current_band << 16 | voltage_band)

    first_row, last_row = np.full(len(keys), len(time_h)), np.zeros(len(keys), int)
    np.minimum.at(first_row, reading, first)
    np.maximum.at(last_row, reading, last)
    count = np.bincount(reading, rows)
    table = {
        "hour": hour_of(time_h[first_row]),
        "first_h": time_h[first_row],
        "last_h": time_h[last_row],
        "rows": count.astype(np.int32),
        "current_a": np.bincount(reading, sum_a) / count,
        "voltage_v": np.bincount(reading, sum_v) / count,
        "swing_a": np.bincount(reading, _swings_a(mean_a, opens_hour)),
    }
    if "operating_h" in block:
        counter_h = np.asarray(block["operating_h"], float)
        table |= {"first_counter_h": counter_h[first_row], "last_counter_h": counter_h[last_row]}

    sampled = _sampled_rows(hour_starts, first_row, len(time_h))
    sampled_reading = reading[np.searchsorted(first, sampled, "right") - 1]
    return table | _from_sample(block, sampled, sampled_reading, len(keys))


def _hour_starts(time_h: FloatArray) -> np.ndarray:
    """The first row of each hour that has one."""
    first, last = hour_of(time_h[[0, -1]])
    hours = np.arange(first, last + 1)
    return np.unique(np.searchsorted(time_h, hours - TICK_H).clip(max=len(time_h) - 1))


def _band(values: FloatArray, bits: int) -> np.ndarray:
    """A float's sign, exponent and leading bits: a logarithmic scale that costs next to nothing."""
    off_round_numbers = np.multiply(values, 1.0137, dtype=np.float32)  # so 64 A or 7 V lies inside a band
    return off_round_numbers.view(np.uint32) >> (23 - bits)


def _moves(values: FloatArray, bits: int) -> np.ndarray:
    band = _band(values, bits)
    return band[1:] != band[:-1]


def _spells(
    first_h: FloatArray, last_h: FloatArray, size_a: FloatArray, opens_hour: np.ndarray
) -> np.ndarray:
    """Number the stretches by spell. One opens with each hour, and when the load is back from a pause."""
    top_a = np.repeat(np.fmax.reduceat(size_a, opens_hour), np.diff(opens_hour, append=len(size_a)))
    loaded = np.flatnonzero(size_a > IDLE_SHARE * top_a)
    opens = np.zeros(len(size_a), bool)
    opens[loaded[1:]] = first_h[loaded[1:]] - last_h[loaded[:-1]] > PAUSE_H
    opens[opens_hour] = True
    return np.cumsum(opens)


def load_change_a(before_a: FloatArray, after_a: FloatArray) -> FloatArray:
    """The size of each move of the current, or zero where it is no change of load."""
    move_a = np.abs(after_a - before_a)
    return np.where(move_a > LOAD_CHANGE * np.abs(after_a), move_a, 0)


def _swings_a(mean_a: FloatArray, opens_hour: np.ndarray) -> FloatArray:
    """The change of load that leads into each stretch. An hour knows nothing of the one before."""
    swing_a = np.r_[0, load_change_a(mean_a[:-1], mean_a[1:])]
    swing_a[opens_hour] = 0
    return swing_a


def _sampled_rows(hour_starts: np.ndarray, first_row: np.ndarray, length: int) -> np.ndarray:
    """Rows spread evenly over each hour, and at least one of each reading."""
    in_hour = np.diff(hour_starts, append=length)
    taken = np.minimum(in_hour, SAMPLES_PER_HOUR)
    place = np.arange(taken.sum()) - np.repeat(np.cumsum(taken) - taken, taken)
    chosen = np.zeros(length, bool)
    chosen[np.repeat(hour_starts, taken) + place * np.repeat(in_hour, taken) // np.repeat(taken, taken)] = (
        True
    )
    chosen[first_row] = True
    return np.flatnonzero(chosen)


def _from_sample(
    block: Mapping[str, FloatArray] | pd.DataFrame,
    sampled: np.ndarray,
    reading: np.ndarray,
    readings: int,
) -> Columns:
    """Each reading's lowest and highest voltage, and its mean of every cell and sensor."""
    voltage_v = np.asarray(block["voltage_v"], float)[sampled]
    columns = {"low_v": np.full(readings, np.inf), "high_v": np.full(readings, -np.inf)}
    np.fmin.at(columns["low_v"], reading, voltage_v)
    np.fmax.at(columns["high_v"], reading, voltage_v)
    counts = np.bincount(reading)
    columns["sampled_v"] = np.bincount(reading, voltage_v) / counts  # to compare with the cells
    for name in map(str, block):
        if name not in MAIN:
            values = np.asarray(block[name])[sampled]
            columns[name] = _channel_means(name, values, reading, counts).astype(np.float32)
    return columns


def _channel_means(name: str, values: FloatArray, reading: np.ndarray, counts: np.ndarray) -> FloatArray:
    """Each reading's mean of the values that a working channel of this name could read."""
    low, high = POSSIBLE.get(name.rsplit("_", 1)[-1], ANY_SENSOR)
    if low < values.min() and values.max() < high:
        return np.bincount(reading, values) / counts
    valid = (values > low) & (values < high)
    with np.errstate(invalid="ignore"):
        return np.bincount(reading, np.where(valid, values, 0)) / np.bincount(reading, valid)
