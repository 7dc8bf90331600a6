"""Rows cut into runs: stretches in which their clock goes forward."""

from itertools import pairwise

import numpy as np
import polars as pl

from pemlife.core import FloatArray
from pemlife.logs.clock import CALENDAR_H, JUMP_H, TICK_H

STRAY_H = 24
CONFIRMING_ROWS = 4  # a clock has gone back only if it stays there; one stray time is no restart


def are_shuffled(rows: pl.DataFrame) -> bool:
    return bool(np.count_nonzero(np.diff(rows["time_h"].to_numpy()) < 0) > max(len(rows) / 4, 1))


def runs_in(rows: pl.DataFrame) -> list[pl.DataFrame]:
    """Cut rows where their clock jumps or goes back. They gain `step_h` and `repeated`."""
    steps_h = np.diff(rows["time_h"].to_numpy())
    if len(steps_h) and 0 <= steps_h.min() <= steps_h.max() <= JUMP_H:  # as in nearly every block
        return [_with_steps(rows)]
    if are_shuffled(rows):
        rows = rows.sort("time_h", nulls_last=True, maintain_order=True)
    time_h = _without_strays(rows["time_h"].to_numpy())
    if not (timed := np.isfinite(time_h)).any():
        return []
    # A row without a time borrows its neighbour's and loses its values, so that it is counted in place.
    time_h = time_h[np.maximum.accumulate(np.where(timed, np.arange(len(timed)), timed.argmax()))]
    rows = rows.with_columns(
        pl.col("^(current_a|voltage_v)$") * np.where(timed, 1, np.nan), time_h=time_h, timed=timed
    )
    jumps = np.flatnonzero((np.diff(time_h) < 0) | (np.diff(time_h) > JUMP_H)) + 1
    cuts = [at for at in jumps if _breaks(time_h[:at], time_h[at:])]
    runs = (rows[start:end] for start, end in pairwise([0, *cuts, len(rows)]))
    return [
        _with_steps(run.sort("time_h", ~pl.col("timed"), maintain_order=True).drop("timed")) for run in runs
    ]


def _with_steps(run: pl.DataFrame) -> pl.DataFrame:
    step_h = np.diff(run["time_h"].to_numpy(), prepend=np.nan)
    follows_an_empty_row = np.isnan(np.roll(run["current_a"].to_numpy(), 1))
    return run.with_columns(
        step_h=pl.Series(step_h, nan_to_null=True), repeated=(step_h < TICK_H) & ~follows_an_empty_row
    )


def _breaks(before_h: FloatArray, after_h: FloatArray) -> bool:
    """Whether the clock jumps between these rows, or goes back and stays there."""
    stays_back = after_h[:CONFIRMING_ROWS][-1] < before_h[-1]
    was_ahead = after_h[0] < before_h[-CONFIRMING_ROWS:][0]
    return bool((stays_back and was_ahead) or abs(after_h[0] - before_h[-1]) > JUMP_H)


def _without_strays(time_h: FloatArray) -> FloatArray:
    """A lone time that lies days from its neighbours is a garbled cell, unless it is a date years away."""
    before_h, own_h, after_h = time_h[:-2], time_h[1:-1], time_h[2:]
    away_h = np.abs(own_h - before_h)
    stray = (before_h < after_h) & (away_h > STRAY_H + after_h - before_h)
    stray &= (before_h < CALENDAR_H) | (away_h < JUMP_H)
    return np.where(np.r_[False, stray, False][: len(time_h)], np.nan, time_h)
