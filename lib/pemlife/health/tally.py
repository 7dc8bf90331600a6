"""Rows grouped into readings: small enough to hold for any log, fine enough to screen.

A reading is the mean of the rows that share an hour, a spell of running, a narrow band of current and a
narrow band of voltage. So a spike or a sentinel never mixes with sound rows: it is a reading of its own.
"""

import numpy as np
import polars as pl

from pemlife.core import FloatArray
from pemlife.logs.clock import TICK_H, hour_of

IDLE_SHARE = 0.03  # of the load: a smaller current is open circuit
PAUSE_H = 0.05  # three minutes without load end a spell of running
LOAD_CHANGE = 0.05  # of the current: a smaller move is noise or ripple
CURRENT_BAND, VOLTAGE_BAND = 0.09, 0.022  # their width, as a share of the value
BANDS = 1000  # more than any current or voltage takes
NO_CURRENT_A, NO_VOLTAGE_V = 0.005, 0.2  # all that is smaller is one band
# What a working channel can read, by the end of its name. Loose ones read 0 V, −999 or 65535.
POSSIBLE = {"v": (0.05, 2.7), "c": (-60, 200), "kpa": (-100, 900), "percent": (-5, 120)}
ANY_SENSOR = (-900, 9000)
NO_CHANNELS = ("time_h", "step_h", "current_a", "voltage_v", "operating_h", "repeated", "serial")


def tally(rows: pl.DataFrame) -> pl.DataFrame:
    """The readings of one run, by the hours of its own clock, with the mean of each cell and sensor."""
    time_h, current_a, voltage_v = (rows[name].to_numpy() for name in ("time_h", "current_a", "voltage_v"))
    current_band = _band(current_a, CURRENT_BAND, NO_CURRENT_A)
    spell, swing_a = _spells_and_swings(time_h, current_a, current_band)
    bands = current_band * BANDS + _band(voltage_v, VOLTAGE_BAND, NO_VOLTAGE_V)
    reading = 2 * (spell * BANDS**2 + bands) + rows["repeated"].to_numpy()  # one key groups faster than four
    counter_h = pl.col("^operating_h$")  # as a pattern, it selects nothing in a log that has none
    channels = [name for name in rows.columns if name not in NO_CHANNELS]
    return (
        rows.lazy()
        .with_columns(*map(_possible, channels), reading=reading, spell=spell, swing_a=swing_a)
        .group_by("reading", "^serial$", maintain_order=True)
        .agg(
            pl.first("time_h").alias("first_h"),
            pl.last("time_h").alias("last_h"),
            pl.first("spell", "repeated"),
            pl.col("step_h").head(100).median(),
            pl.len().cast(pl.Int32).alias("rows"),
            pl.mean("current_a", "voltage_v", *channels),
            pl.sum("swing_a"),
            pl.min("voltage_v").alias("low_v"),
            pl.max("voltage_v").alias("high_v"),
            counter_h.first().alias("first_counter_h"),
            counter_h.last().alias("last_counter_h"),
        )
        .select(pl.exclude("reading"), hour=(pl.col("first_h") + TICK_H).floor())
        .collect(engine="in-memory")  # it adds up rows in their order, so each run gives the same last digits
    )


def _band(values: FloatArray, width: float, least: float) -> np.ndarray:
    """Steps on a logarithmic scale, outwards from `least` with the value's sign. NaN has the last band."""
    size = np.abs(values, dtype=np.float32).clip(least, 1e9) / np.float32(least)
    steps = np.copysign(np.ceil(np.log(size) / width), values, dtype=np.float32)
    return np.fmin(steps, BANDS // 2 - 1).astype(np.int32)


def _spells_and_swings(
    time_h: FloatArray, current_a: FloatArray, band: np.ndarray
) -> tuple[np.ndarray, FloatArray]:
    """Each row's spell of running, and the change of load that leads into it.

    Both come from stretches of rows at one load. A spell opens with each hour, and when the load is back
    from a pause. An hour knows nothing of the one before.
    """
    hour = hour_of(time_h)
    opens_stretch = (np.diff(time_h) > PAUSE_H) | (hour[1:] != hour[:-1]) | (band[1:] != band[:-1])
    first = np.flatnonzero(np.r_[True, opens_stretch])
    rows = np.diff(first, append=len(time_h))
    mean_a = np.add.reduceat(current_a, first) / rows
    opens_hour = np.diff(hour[first], prepend=-np.inf) > 0
    swing_a = np.zeros(len(time_h))
    swing_a[first] = np.where(opens_hour, 0, load_change_a(np.roll(mean_a, 1), mean_a))

    size_a = np.abs(mean_a)
    top_a = np.fmax.reduceat(size_a, np.flatnonzero(opens_hour))[opens_hour.cumsum() - 1]
    loaded = np.flatnonzero(size_a > IDLE_SHARE * top_a)
    first_h, last_h = time_h[first[loaded]], time_h[(first + rows - 1)[loaded]]
    paused_since_h = np.maximum(np.r_[-np.inf, last_h][:-1], hour[first[loaded]])
    opens_spell = opens_hour.copy()
    opens_spell[loaded] |= first_h - paused_since_h > PAUSE_H
    return np.repeat(opens_spell.cumsum(), rows), swing_a


def _possible(name: str) -> pl.Expr:
    """The values that a working channel of this name could read."""
    low, high = POSSIBLE.get(name.rsplit("_", 1)[-1], ANY_SENSOR)
    return pl.when(pl.col(name).is_between(low, high, closed="none")).then(pl.col(name).cast(pl.Float32))


def load_change_a(before_a: FloatArray, after_a: FloatArray) -> FloatArray:
    """The size of each move of the current, or zero where it is no change of load."""
    move_a = np.abs(after_a - before_a)
    return np.where(move_a > LOAD_CHANGE * np.abs(after_a), move_a, 0)
