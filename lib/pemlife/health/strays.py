"""Voltages that do not fit their current. A stack cannot outdo its best, but it can fall to any depth."""

import numpy as np
import pandas as pd

from pemlife.core import Finding, FloatArray
from pemlife.health.curve import FLAT
from pemlife.health.faults import hours, load_bands, rough_curve
from pemlife.health.readings import OFF_CURVE, PULSE, SPIKE, Readings
from pemlife.health.robust import (
    DAY,
    FEW,
    LEAST_NOISE,
    SEVERAL,
    median_by,
    numbered,
    quantile,
    running_median,
    spread,
    steady_slope,
    stretches,
    white_noise,
)
from pemlife.health.tally import LOAD_CHANGE

BRIEF_SHARE = 0.02  # of an hour's rows
SPREADS = 6  # of the usual distances from an hour's median widen the limits for spikes and collapses
DISORDER_SHARE = 0.1  # of impossible rows, for hours: the current and the voltage are out of step
RECURRING_LOSS = 0.004  # of the voltage: strays that cost a load so much over two days are the stack's


def _new_curve_v(current_a: FloatArray, voltage_v: FloatArray, rows: np.ndarray) -> FloatArray:
    """The voltage that each reading's load gave in its first days of use."""
    band = load_bands(current_a)
    order, in_band = np.argsort(band, kind="stable"), np.bincount(band)
    rank = np.arange(len(band)) - np.repeat(np.cumsum(in_band) - in_band, in_band)
    early = order[rank < np.maximum(in_band / 10, 2 * DAY)[band[order]]]
    return rough_curve(current_a[early], voltage_v[early], rows[early])(current_a)


def without_pulses(readings: Readings) -> Readings:
    """Leave out short circuits: moments at a high current that has always halved the voltage."""
    hour, current_a, voltage_v, rows = readings.in_use("hour", "current_a", "voltage_v", "rows")
    if not np.any(voltage_v < np.median(voltage_v) / 2):
        return readings
    number, new_v = numbered(hour)[0], _new_curve_v(current_a, voltage_v, rows)
    around_v = running_median(median_by(number, voltage_v, rows), FEW)[number]
    pulse = (current_a > 1.2 * quantile(current_a, rows)) & (np.maximum(voltage_v, new_v) < around_v / 2)
    return readings.without(readings.among_used(pulse), PULSE)


def without_flat_hours(readings: Readings) -> Readings:
    """Leave out hours in which the voltage ignores wide swings of the load, as open circuit does."""
    hour, current_a, voltage_v, rows = readings.in_use("hour", "current_a", "voltage_v", "rows")
    number = numbered(hour)[0]
    share = rows / np.bincount(number, rows)[number]
    swing_a, swing_v = (
        np.bincount(number, share * np.abs(logs - np.bincount(number, share * logs)[number]))
        for logs in (np.log(current_a), np.log(voltage_v))
    )
    flat = (swing_a > 2 * LOAD_CHANGE) & (swing_v < FLAT / 5 * swing_a)
    return readings.without(readings.among_used(flat[number]), OFF_CURVE)


def without_strays(readings: Readings, too_high: float, spike: float, collapse: float) -> Readings:
    """Leave out voltages over the stack's best at their current, and rare ones that stray from their hour."""
    hour, current_a, voltage_v, rows, first_h = readings.in_use(
        "hour", "current_a", "voltage_v", "rows", "first_h"
    )
    ratio, (number, opens) = voltage_v / _new_curve_v(current_a, voltage_v, rows), numbered(hour)
    level, in_hour = median_by(number, ratio, rows), np.bincount(number, rows)
    best, own_from, began_low = _best_level(level, too_high)
    impossible = (ratio > best * (1 + too_high)) | (began_low & (number < own_from))
    disorder = running_median(np.bincount(number, rows * impossible) / in_hour, FEW) > DISORDER_SHARE
    disorder |= _current_stuck(current_a, opens)
    for part in stretches(disorder):
        disorder[part] = part.stop - part.start >= SEVERAL
    unfit = impossible | disorder[number]

    sound_level = np.where(np.bincount(number, rows * unfit) > DISORDER_SHARE * in_hour, np.nan, level)
    by_neighbours = (in_hour < FEW) | np.isnan(sound_level)
    away = ratio / np.where(by_neighbours, running_median(sound_level, FEW), level)[number] - 1
    away = np.where(unfit, 0, np.nan_to_num(away))
    # One of the first hours sets the reference, so they are held to the limit for spikes.
    brief = (rows <= 2) | (rows < BRIEF_SHARE * in_hour[number]) | (number < FEW - 1)
    # Loss grows with load, so an hour's loads may differ by more as the stack ages.
    some = slice(None, None, len(away) // 10_000 + 1)
    limit = np.where(brief, spike, collapse) + SPREADS * quantile(np.abs(away[some]), rows[some])
    stray = np.abs(away) > limit
    own = _recurring(stray, away, load_bands(current_a), number, rows)
    unfit, stray = readings.among_used(unfit), readings.among_used(stray & ~own)
    readings = readings.without(unfit, OFF_CURVE).without(stray, SPIKE)

    # What has recurred since the first day, as cold starts do, stays in but is no news.
    cost = np.bincount(number, rows * own * np.abs(away)) / in_hour
    daily_cost = pd.Series(cost).rolling(2 * DAY, center=True, min_periods=1).mean().to_numpy()
    new = own & (daily_cost > 2 * cost[:DAY].mean())[number]
    if len(np.unique(number[new])) < DAY / 2:
        return readings
    from_h, load_a = float(first_h[new][0]), quantile(current_a[new], rows[new])
    text = (
        f"From {hours(from_h)} h on, the voltage at {load_a:.3g} A often lies "
        f"{100 * np.median(np.abs(away[new])):.0f} % from the rest of its hour. That counts as loss. "
        "Check the stack for flooding or starvation, and the voltmeter's wiring."
    )
    return readings.saying(Finding("uneven", from_h, text))


def _recurring(
    stray: np.ndarray, away: FloatArray, band: np.ndarray, number: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """The strays that come again and again in two days' use of their load, and low ones that never end."""
    recurring = np.zeros(len(stray), bool)
    for each in np.unique(band[stray]):
        at = np.flatnonzero(band == each)
        use = numbered(number[at])[0]
        lost = np.bincount(use, rows[at] * stray[at] * np.abs(away[at]))
        all_rows, all_lost, times = (
            np.convolve(hourly, np.ones(2 * DAY + 1))[DAY:-DAY]
            for hourly in (np.bincount(use, rows[at]), lost, lost > 0)
        )
        recurring[at] = ((all_lost > RECURRING_LOSS * all_rows) & (times >= SEVERAL))[use]
        to_the_end = at[np.logical_and.accumulate((stray[at] & (away[at] < 0))[::-1])[::-1]]
        recurring[to_the_end] |= SEVERAL <= rows[to_the_end].sum() < rows[at].sum() / 2
    return stray & recurring


def _current_stuck(current_a: FloatArray, opens: np.ndarray) -> np.ndarray:
    """The hours in which the voltage moves widely at one current, if that is otherwise live."""
    moves_a = np.maximum.reduceat(current_a, opens) - np.minimum.reduceat(current_a, opens)
    several = np.diff(opens, append=len(current_a)) > 2
    stuck = several & (moves_a < 1e-9 * current_a[opens])
    return stuck & (stuck.sum() < several.sum() / 2) & (len(np.unique(current_a[:1000])) > 2 * DAY)


def _best_level(level: FloatArray, jump: float) -> tuple[float, int, bool]:
    """The stack's best hourly level, its own first hour, and whether all before that read far lower.

    Jumps part the log, and the first long part is the stack's, whatever falls follow. It gives way only to a
    later part that ages: a longer one far above it, or any far below if it is as still as open circuit.
    """
    level = np.log(level)
    smooth = running_median(level, FEW)  # a cold hour is no jump
    edges = np.r_[0, np.flatnonzero(np.abs(np.diff(smooth)) > jump) + 1, len(level)]
    parts = list(map(slice, edges[:-1], edges[1:]))
    longest = parts[np.diff(edges).argmax()]
    own, *later = [part for part in parts if part.stop - part.start > 1.5 * DAY] or [longest]

    def as_at_open_circuit(part: slice) -> bool:
        return _is_still(level[part]) and 1.5 * jump < np.median(level[part]) - smooth[own].max() < 5 * jump

    first = own
    if later and np.median(level[longest]) > np.median(level[own]) + jump and _ages(level[longest]):
        own = longest
    elif later:
        own = later[0]
        # The later part's ageing must be fast enough to have shown in the first.
        if not (as_at_open_circuit(first) and _ages(level[own], first.stop - first.start)):
            own = first
    earlier = [part for part in parts if part.stop <= own.start and part.stop - part.start > FEW]
    best = max(smooth[part].max() for part in [own, *earlier] if part == own or not as_at_open_circuit(part))
    began_low = own.start > 0 and smooth[: own.start].max() < np.median(level[own]) - 2 * jump
    return float(np.exp(best)), own.start, bool(began_low)


def _is_still(level: FloatArray) -> bool:
    """Whether a level has nothing but noise. A day or so is too short to show more."""
    return len(level) <= 1.5 * DAY or spread(level) < 1.3 * white_noise(level) + LEAST_NOISE


def _ages(level: FloatArray, within: int | None = None) -> bool:
    """Whether a level falls by well over its noise `within` so many values, or else over its whole length."""
    fall = -steady_slope(np.arange(len(level), dtype=float), level) * (within or len(level))
    return fall > SPREADS / 2 * max(white_noise(level), LEAST_NOISE)
