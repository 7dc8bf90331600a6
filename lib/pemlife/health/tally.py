"""Rows grouped into readings: small enough to hold for any log, fine enough to screen.

A reading is the mean of the rows that share an hour, a spell of running, a narrow band of current and a
narrow band of voltage. So a spike or a sentinel never mixes with sound rows: it is a reading of its own.
"""

from math import log, nan

import polars as pl

from pemlife.logs.clock import TICK_H

IDLE_SHARE = 0.03  # of the load: a smaller current is open circuit
PAUSE_H = 0.05  # three minutes without load end a spell of running
JITTER_H = 10 / 3600  # rows that are out of order by less stay in their spell
LOAD_CHANGE = 0.05  # of the current: a smaller move is noise or ripple
CURRENT_BAND, VOLTAGE_BAND = 0.09, 0.022  # their width, as a share of the value
IDLE_BANDS = round(-log(IDLE_SHARE) / CURRENT_BAND)  # below the top load
BANDS = 10_000  # more than any current or voltage takes
NO_CURRENT_A, NO_VOLTAGE_V = 0.005, 0.2  # all that is smaller is one band
# What a working channel can read, by the end of its name. Loose ones read 0 V, −999 or 65535.
POSSIBLE = {"v": (0.05, 2.7), "c": (-60, 200), "kpa": (-100, 900), "percent": (-5, 120)}
ANY_SENSOR = (-900, 9000)
BOOKKEEPING = ("part", "row", "time_h", "step_h", "repeated")
NO_CHANNELS = (*BOOKKEEPING, "current_a", "voltage_v", "operating_h", "serial", "stamp")


def tally(rows: pl.LazyFrame) -> pl.LazyFrame:
    """Each part's readings, by the hours of its own clock, with the mean of each cell and sensor."""
    channels = [name for name in rows.collect_schema() if name not in NO_CHANNELS]
    counter_h = pl.col("^operating_h$")  # as a pattern, it selects nothing in a log that has none
    rows = rows.with_columns(
        *map(_possible, channels),
        current_band=_band(pl.col("current_a"), CURRENT_BAND, NO_CURRENT_A),
        voltage_band=_band(pl.col("voltage_v"), VOLTAGE_BAND, NO_VOLTAGE_V),
        opens_hour=_opens_hour(pl.col("time_h"), pl.col("step_h")),
    )
    # One number groups twice as fast as five columns.
    reading = pl.col("spell").cast(pl.Int64)
    for band in "current_band", "voltage_band":
        reading = reading * BANDS + pl.col(band).fill_null(BANDS // 2 - 1)
    reading = 4 * reading + 2 * pl.col("loaded") + pl.col("repeated")
    return (
        _with_spells(_with_swings(rows))
        .group_by(reading.alias("reading"), "^serial$")
        .agg(
            pl.first("part", "row", "spell", "repeated", "^stamp$"),
            pl.min("time_h").alias("first_h"),
            pl.max("time_h").alias("last_h"),
            _usual(pl.col("step_h")),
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
    steps = (pl.max_horizontal(values.abs() / least, 1).log() / width).ceil()
    return (steps * values.sign()).cast(pl.Int16, strict=False)


def _rounded(values: pl.Expr) -> pl.Expr:
    """Values of seven digits add up exactly, so a sum does not depend on how threads shared out the rows."""
    return values.cast(pl.Float32).cast(pl.Float64)


def _mean(values: pl.Expr) -> pl.Expr:
    return _rounded(values).mean().clip(values.min(), values.max())


def _usual(step_h: pl.Expr) -> pl.Expr:
    """The mean of the steps that are no pause, since a median does not stream. In a sparse log, the last."""
    return pl.when(step_h.is_between(TICK_H, PAUSE_H)).then(_rounded(step_h)).mean().fill_null(step_h.last())


def _opens_hour(time_h: pl.Expr, step_h: pl.Expr) -> pl.Expr:
    """An hour knows nothing of the rows before it. One also opens with a part, or at a step back."""
    before_h = time_h - step_h
    return (((time_h + TICK_H).floor() > before_h + TICK_H) | (step_h < -JITTER_H)).fill_null(True)


def _with_swings(rows: pl.LazyFrame) -> pl.LazyFrame:
    """The change of load that leads into each row.

    It counts from where the current entered its last band, so that a ramp adds up and ripple does not.
    """
    band, current_a, move_a = pl.col("current_band"), pl.col("current_a"), pl.col("move_a")
    enters_band = (pl.col("opens_hour") | band.ne_missing(band.shift())) & band.is_not_null()
    entered_a = pl.when(enters_band).then(current_a).when("opens_hour").then(nan).forward_fill()
    is_change = ~pl.col("opens_hour") & move_a.is_finite() & (move_a > LOAD_CHANGE * current_a.abs())
    return rows.with_columns(move_a=entered_a.diff().abs()).with_columns(
        swing_a=pl.when(is_change).then(_rounded(move_a))
    )


def _with_spells(rows: pl.LazyFrame) -> pl.LazyFrame:
    """Whether each row is `loaded`, and its `spell`, which opens with an hour or after a pause."""
    opens_hour, size = pl.col("opens_hour"), pl.col("size")
    # With the hours counted into the band, its running maximum is the top load of this hour so far.
    rows = rows.with_columns(size=opens_hour.cum_sum().cast(pl.Int64) * BANDS + pl.col("current_band").abs())
    rows = rows.with_columns(loaded=(size.cum_max() - size < IDLE_BANDS).fill_null(False))
    last_loaded_h = pl.when(pl.col("loaded") | opens_hour).then("time_h").forward_fill()
    return rows.with_columns(spell=(opens_hour | (last_loaded_h.diff() > PAUSE_H)).cum_sum())


def _possible(name: str) -> pl.Expr:
    """The values that a working channel of this name could read."""
    low, high = POSSIBLE.get(name.rsplit("_", 1)[-1], ANY_SENSOR)
    return pl.when(pl.col(name).is_between(low, high, closed="none")).then(pl.col(name).cast(pl.Float32))
