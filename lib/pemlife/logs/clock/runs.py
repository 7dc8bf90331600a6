"""A part's rows with the steps of their clock, and then in runs: stretches in which it goes forward."""

from itertools import pairwise

import numpy as np
import polars as pl

from pemlife.core import FloatArray
from pemlife.logs.clock import CALENDAR_H, JUMP_H, MAX_SPAN_H, NO_TIME_H, TICK_H

STRAY_H = 24
CONFIRMING_ROWS = 4  # a clock has gone back only if it stays there; one stray time is no restart
VALUES = pl.col("^(current_a|voltage_v)$")


def are_shuffled(time_h: FloatArray) -> bool:
    return bool(np.count_nonzero(np.diff(time_h) < 0) > max(len(time_h) / 4, 1))


def with_steps(rows: pl.LazyFrame) -> pl.LazyFrame:
    """Rows gain `step_h`, and say whether they are `repeated`. `row` counts them from 0 in each part.

    A row without a time borrows the one before and loses its values, so that it is counted in place.
    """
    time_h, opens_part = pl.col("time_h"), pl.col("row") == 0
    borrowed_h = pl.when(time_h.is_finite()).then(time_h).when(opens_part).then(NO_TIME_H).forward_fill()
    rows = rows.with_columns(pl.when(time_h.is_finite()).then(VALUES), time_h=borrowed_h)
    rows = rows.with_columns(step_h=time_h.diff(), repeated=pl.col("current_a").is_finite().shift())
    step_h = pl.when(~opens_part).then("step_h")
    return rows.with_columns(step_h, repeated=(pl.col("repeated") & (step_h.abs() < TICK_H)).fill_null(False))


def runs_in(readings: pl.DataFrame) -> list[pl.DataFrame]:
    """Cut a part's reduced rows where their clock jumps, or goes back and stays there."""
    if readings.is_empty():
        return []
    opens = np.flatnonzero(np.diff(readings["spell"].to_numpy(), prepend=-1))
    first_h = np.minimum.reduceat(readings["first_h"].to_numpy(), opens)
    last_h = np.maximum.reduceat(readings["last_h"].to_numpy(), opens)
    rows, timed = np.add.reduceat(readings["rows"].to_numpy(), opens), first_h > NO_TIME_H
    if not timed.any():
        return []
    timed[timed] = ~_are_strays(first_h[timed], last_h[timed], rows[timed])
    if not timed.all():  # as in `with_steps`
        before = np.maximum.accumulate(np.where(timed, np.arange(len(timed)), -1))
        borrowed_h = np.where(before < 0, first_h[timed.argmax()], last_h[before])
        first_h, last_h = np.where(timed, first_h, borrowed_h), np.where(timed, last_h, borrowed_h)
        in_spell = np.diff(opens, append=len(readings))
        is_timed, its_h = pl.Series(timed.repeat(in_spell)), pl.Series(first_h.repeat(in_spell))
        times_h = pl.when(is_timed).then(pl.col("first_h", "last_h")).otherwise(its_h)
        readings = readings.with_columns(times_h, pl.when(is_timed).then(VALUES))
    cuts = opens[1:][_breaks(first_h, last_h, rows)]
    return [readings[start:end] for start, end in pairwise([0, *cuts, len(readings)])]


def _breaks(first_h: FloatArray, last_h: FloatArray, rows: np.ndarray) -> np.ndarray:
    """Between each spell and the next: whether the clock jumps, or goes back and stays there."""
    rows_so_far = np.cumsum(rows)
    later = np.searchsorted(rows_so_far, rows_so_far[:-1] + CONFIRMING_ROWS).clip(max=len(rows) - 1)
    earlier = np.searchsorted(rows_so_far, rows_so_far[:-1] - CONFIRMING_ROWS, "right")
    step_h = first_h[1:] - last_h[:-1]
    stays_back, was_ahead = first_h[later] < last_h[:-1], first_h[1:] < last_h[earlier]
    restarts = (step_h < 0) & stays_back & was_ahead
    return restarts | (np.abs(step_h) > JUMP_H)


def _are_strays(first_h: FloatArray, last_h: FloatArray, rows: np.ndarray) -> np.ndarray:
    """A lone time that lies days from its neighbours is a garbled cell, unless it is a date years away.

    A part's first and last time are set against all the others: its last line may have been cut short.
    """
    before_h, after_h = np.roll(last_h, 1), np.roll(first_h, -1)
    before_h[[0, -1]] = after_h[[0, -1]] = np.nan
    if len(rows) > 1 and rows.sum() > CONFIRMING_ROWS:
        before_h[0], after_h[0] = first_h[1:].min(), last_h[1:].max()
        before_h[-1], after_h[-1] = first_h[:-1].min(), last_h[:-1].max()
    away_h = np.maximum(before_h - first_h, first_h - after_h)
    stray = (first_h == last_h) & (before_h < after_h) & (away_h > STRAY_H + after_h - before_h)
    return stray & (away_h < np.where(before_h < CALENDAR_H, MAX_SPAN_H, JUMP_H))
