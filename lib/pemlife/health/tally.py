"""Rows grouped into readings: small enough to hold for any log, fine enough to screen.

A reading is the mean of the rows that share an hour, a spell of running, a narrow band of current and a
narrow band of voltage. So a spike or a sentinel never mixes with sound rows: it is a reading of its own.
"""

import numpy as np
import polars as pl

from pemlife.logs.clock import TICK_H

IDLE_SHARE = 0.03  # of the load: a smaller current is open circuit
PAUSE_H = 0.05  # three minutes without load end a spell of running
JITTER_H = 10 / 3600  # rows that are out of order by less stay in their spell
LOAD_CHANGE = 0.05  # of the current: a smaller move is noise or ripple
CURRENT_BAND, VOLTAGE_BAND = 0.09, 0.022  # their width, as a share of the value
BANDS = 1000  # more than any current or voltage takes
NO_CURRENT_A, NO_VOLTAGE_V = 0.005, 0.2  # all that is smaller is one band
LARGEST = 10_000  # and so is all that is larger
# What a working channel can read, by the end of its name. Loose ones read 0 V, −999 or 65535.
POSSIBLE = {"v": (0.05, 2.7), "c": (-60, 200), "kpa": (-100, 900), "percent": (-5, 120)}
ANY_SENSOR = (-900, 9000)
NO_CHANNELS = (
    *("part", "row", "time_h", "step_h", "repeated"),
    *("current_a", "voltage_v", "operating_h", "serial", "stamp"),
)


def tally(rows: pl.LazyFrame) -> pl.LazyFrame:
    """Each part's readings, by the hours of its own clock, with the mean of each cell and sensor."""
    channels = [name for name in rows.collect_schema() if name not in NO_CHANNELS]
    counter_h = pl.col("^operating_h$")  # as a pattern, it selects nothing in a log that has none
    rows = rows.with_columns(
        *map(_possible, channels),
        current_band=_band(pl.col("current_a"), CURRENT_BAND, NO_CURRENT_A),
        voltage_band=_band(pl.col("voltage_v"), VOLTAGE_BAND, NO_VOLTAGE_V),
    )
    # One number groups twice as fast as five columns.
    reading = pl.col("spell").cast(pl.Int64)
    for band in "current_band", "voltage_band":
        reading = reading * BANDS + pl.col(band).fill_null(BANDS // 2 - 1)
    reading = 4 * reading + 2 * pl.col("loaded") + pl.col("repeated")
    return (
        _with_spells_and_swings(rows)
        .group_by(reading.alias("reading"), "^serial$")
        .agg(
            pl.first("part", "row", "spell", "repeated", "^stamp$"),
            pl.min("time_h").alias("first_h"),
            pl.max("time_h").alias("last_h"),
            pl.last("step_h"),
            pl.len().cast(pl.Int32).alias("rows"),
            _mean(pl.col("current_a", "voltage_v")),
            *map(pl.mean, channels),
            pl.sum("swing_a"),
            pl.min("voltage_v").alias("low_v"),
            pl.max("voltage_v").alias("high_v"),
            counter_h.first().alias("first_counter_h"),
            counter_h.last().alias("last_counter_h"),
        )
        .drop("reading")
        .sort("part", "row")
    )


def _band(values: pl.Expr, width: float, least: float) -> pl.Expr:
    """Steps on a logarithmic scale, outwards from `least` with the value's sign."""
    values = values.cast(pl.Float32)
    steps = ((values.abs().clip(least, LARGEST) / least).log() / width).ceil()
    return (steps * values.sign()).cast(pl.Int16, strict=False)


def _rounded(values: pl.Expr) -> pl.Expr:
    """Values of seven digits add up exactly, so a sum does not depend on how threads shared out the rows."""
    return values.cast(pl.Float32).cast(pl.Float64)


def _mean(values: pl.Expr) -> pl.Expr:
    return _rounded(values).mean().clip(values.min(), values.max())


def _with_spells_and_swings(rows: pl.LazyFrame) -> pl.LazyFrame:
    """Each row's spell of running, whether it is under load, and the change of load that leads into it.

    A spell opens with each hour, and when the load is back from a pause. An hour knows nothing of the last.
    """
    time_h, step_h, current_a = pl.col("time_h"), pl.col("step_h"), pl.col("current_a")
    hour, band = (time_h + TICK_H).floor(), pl.col("current_band")
    opens_hour = (hour > time_h - step_h + TICK_H) | (step_h < -JITTER_H)
    rows = rows.with_columns(opens_hour=opens_hour.fill_null(True))

    # With the hours counted into them, running maxima start afresh in each hour.
    hours = pl.col("opens_hour").cum_sum().cast(pl.Int64)
    entered_a = pl.when(pl.col("opens_hour") | band.ne_missing(band.shift())).then(current_a).forward_fill()
    rows = rows.with_columns(hours=hours, entered_a=entered_a)
    size, move_a = pl.col("hours") * BANDS + band.abs(), pl.col("entered_a").diff().abs()
    is_change = ~pl.col("opens_hour") & (move_a > LOAD_CHANGE * current_a.abs())
    rows = rows.with_columns(
        loaded=(size > size.cum_max() + np.log(IDLE_SHARE) / CURRENT_BAND).fill_null(False),
        swing_a=pl.when(is_change).then(_rounded(move_a)).otherwise(0),
    )
    last_loaded_h = (2 * pl.col("hours") + (time_h - hour) * pl.col("loaded")).cum_max()
    return rows.with_columns(spell=(last_loaded_h.diff() > PAUSE_H).fill_null(True).cum_sum())


def _possible(name: str) -> pl.Expr:
    """The values that a working channel of this name could read."""
    low, high = POSSIBLE.get(name.rsplit("_", 1)[-1], ANY_SENSOR)
    return pl.when(pl.col(name).is_between(low, high, closed="none")).then(pl.col(name).cast(pl.Float32))
