"""What comes back: the recovery after each stop, and dips that have healed."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pemlife.core import FloatArray
from pemlife.forecast.history import History
from pemlife.forecast.stops import usual_run_h
from pemlife.health.robust import Estimate, cauchy_weights, median, robust_fit, spread

TINY = 1e-6  # of RPLR: below any bench's resolution, and keeps a flawless line solvable
MOST_VALUES = 3000  # the recoveries of a longer history are fitted on a sample
FADE_SHARE = 0.25  # a recovery's time constant, as a share of the usual run
LONGEST_FADE_H, FADE_VALUES = 70, 5  # however rare the stops, unless the values are too sparse to show it
NO_STOP_RUN = 0.25  # of the history: the usual run before any stop has been seen
PIECES, ROUNDS = 6, 4  # of the broken line that stands in for the trend, and of reweighting
BELOW_SPREADS, ABOVE_SPREADS = 1.2, 3.0  # a value this far from the fit counts half: stacks dip, seldom jump
INDEPENDENT_VALUES = 20  # what a history is worth against the prior, however many hours it has
# Prior sizes, in units of the history's scatter. Without a stop, a recovery could pass for a bend.
STOP_PRIOR, NO_STOP_PRIOR, TREND_PRIOR = (9, 1, 1), (1, 0.3, 0.3), (1e4, 1e4, *[9] * PIECES, 3, 1, 1)
RECOVERY_SCATTER = 0.25  # of the gain, between stacks of one kind
DIP_SPREADS = 5


@dataclass(frozen=True)
class Recoveries:
    """When each run starts, past and planned, and the sizes of the three `recovery_columns`."""

    starts_h: FloatArray
    fade_h: float
    sizes: FloatArray

    def at(self, time_h: FloatArray) -> FloatArray:
        return recovery_columns(time_h, self.starts_h, self.fade_h) @ self.sizes


def recovery_columns(time_h: FloatArray, starts_h: FloatArray, fade_h: float) -> FloatArray:
    """What is left of the last start's gain, and how that differs if it fades faster, or slower."""
    since_h = time_h - starts_h[np.searchsorted(starts_h, time_h, side="right") - 1]
    slow, usual, fast = (np.exp(-pace / fade_h * since_h) for pace in (1 / 3, 1, 3))
    return np.column_stack([usual, fast - usual, slow - usual])


def fade_time_h(history: History, starts_h: FloatArray) -> float:
    """The time constant of a recovery."""
    has_stopped = (starts_h[1:] < history.time_h[-1]).any()
    run_h = usual_run_h(starts_h, history.time_h[-1] + 0.5) if has_stopped else NO_STOP_RUN * history.span_h
    return min(FADE_SHARE * run_h, max(LONGEST_FADE_H, FADE_VALUES * history.step_h))


def robust_weights(residuals: FloatArray) -> FloatArray:
    """Cauchy's weights, which fall sooner below the fit than above it."""
    half_at = max(spread(residuals), TINY) * np.where(residuals < 0, BELOW_SPREADS, ABOVE_SPREADS)
    return cauchy_weights(residuals, half_at)


def fit_recoveries(
    history: History, starts_h: FloatArray, fade_h: float, used: np.ndarray
) -> tuple[Recoveries, FloatArray]:
    """The recoveries and the residuals of a robust fit, in which a supple line stands in for the trend."""
    age = (history.time_h - starts_h[0]) / history.span_h
    bends = np.maximum(age[:, None] - np.arange(PIECES) / PIECES, 0)
    has_stopped = (starts_h[1:] < history.time_h[-1]).any()
    # The first run's fall may be a break-in, so it gets terms of its own once a stop can show the gain.
    first_run = has_stopped * recovery_columns(history.time_h, starts_h[:1], fade_h)
    line = [np.ones_like(age), bends[:, 0], np.sqrt(age), bends[:, 1:], first_run]
    all_columns = np.column_stack([recovery_columns(history.time_h, starts_h, fade_h), *line])
    rows = np.random.default_rng(0).permutation(np.flatnonzero(used))[:MOST_VALUES]
    columns, rplr = all_columns[rows], history.rplr[rows]

    # A parabola through the medians of some stretches follows the trend, and no dip pulls it down.
    ages, levels = ([median(part) for part in np.array_split(each, PIECES)] for each in (age, history.rplr))
    scatter = max(spread(rplr - np.polyval(np.polyfit(ages, levels, 2), age[rows])), TINY)
    prior = scatter * np.array([*(STOP_PRIOR if has_stopped else NO_STOP_PRIOR), *TREND_PRIOR])
    expected = np.zeros_like(prior)
    if history.earlier:
        theirs = np.array([stack.recovery for stack in history.earlier.stacks])
        expected[:3] = theirs.mean(axis=0)
        prior[:3] = np.hypot(theirs.std(axis=0), RECOVERY_SCATTER * abs(expected[0]) + TINY)

    first = _precision(np.ones(len(rows)), scatter)
    sizes = robust_fit(
        columns,
        rplr,
        Estimate(expected, np.diag(prior**2)),
        lambda residuals: _precision(robust_weights(residuals), max(spread(residuals), TINY)),
        first,
        ROUNDS,
    ).mean
    return Recoveries(starts_h, fade_h, sizes[:3]), history.rplr - all_columns @ sizes


def _precision(weights: FloatArray, noise: float) -> FloatArray:
    return weights / noise**2 / max(weights.sum() / INDEPENDENT_VALUES, 1)


def healed_dips(time_h: FloatArray, level: FloatArray, noise: float) -> np.ndarray:
    """Which values lie well below both an earlier and a later level, as a lasting loss never does.

    That must also hold about the usual slope, or a late rise would make a dip of the steady loss before it.
    """
    smooth = np.median(sliding_window_view(np.pad(level, 2, mode="reflect"), 5), axis=1)
    lag = max(len(level) // 10, 1)
    usual_line = time_h * median((level[lag:] - level[:-lag]) / (time_h[lag:] - time_h[:-lag]))
    both = np.array([smooth, smooth - usual_line])
    best_before, best_after = np.maximum.accumulate(both, 1), np.maximum.accumulate(both[:, ::-1], 1)[:, ::-1]
    depth = (np.minimum(best_before, best_after) - both).min(axis=0) + smooth - level
    return depth > DIP_SPREADS * max(noise, TINY)
