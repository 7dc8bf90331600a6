"""A voltage without live noise: frozen, clipped or drawn by an export, and not just coarsely rounded."""

import numpy as np
import pandas as pd

from pemlife.core import FloatArray
from pemlife.health.faults import load_bands
from pemlife.health.robust import DAY, FEW, LEAST_NOISE, numbered, steady_slope, stretches
from pemlife.health.tally import LOAD_CHANGE

FROZEN_CHANCE = 1e-9
FEWEST_ROWS = 6
ROWS_OF_EVIDENCE = 8  # the most that one hour counts for, since a logger may repeat each value for a while
LIVELY_DIGITS = 1.5  # a reading that moves by fewer of its last digits is coarsely rounded
OUTLASTS = 4  # times as long as the log's other stretches of one value
DIGITS_MISSED = 3  # that ageing should have moved a coarse reading by
LOAD_RANGE = 1.5  # the highest current over the lowest, that no voltage can ignore


def rows_to_freeze(current_a: FloatArray, low_v: FloatArray, high_v: FloatArray, chance: float) -> float:
    """How many equal values in a row a working sensor gives only with so small a chance.

    Each entry is a row or a reading, with its lowest and highest voltage. A coarse one may stand for ever.
    """
    by_load = np.argsort(load_bands(current_a), kind="stable")
    by_load = by_load[np.isfinite(low_v[by_load])]
    log_a, low_v, high_v = np.log(current_a[by_load]), low_v[by_load], high_v[by_load]
    values = np.unique(np.r_[low_v, high_v])
    if len(values) < 3:
        return np.inf
    moves_v = np.maximum(high_v[1:], high_v[:-1]) - np.minimum(low_v[1:], low_v[:-1])
    stretch, _ = numbered(moves_v == 0)
    in_question = (moves_v == 0) & (np.bincount(stretch)[stretch] >= FEWEST_ROWS - 1)
    digit_v = np.diff(values).min()
    digits = moves_v[(np.abs(np.diff(log_a)) < LOAD_CHANGE) & ~in_question] / digit_v
    # A reading that often creeps to a standstill, a digit at a time, is coarse however it jumps elsewhere.
    last_digits = moves_v[:-1][~in_question[:-1] & in_question[1:]] / digit_v
    creeps = len(last_digits) >= FEW and np.median(last_digits) < LIVELY_DIGITS
    if len(digits) == 0 or creeps:
        return np.inf
    usual_digits = np.mean(np.minimum(digits, np.quantile(digits, 0.9)))  # recoveries and spikes aside
    return (
        np.inf if usual_digits < LIVELY_DIGITS else max(np.log(chance) / -np.log(usual_digits), FEWEST_ROWS)
    )


def frozen_readings(
    hour: FloatArray,
    current_a: FloatArray,
    low_v: FloatArray,
    high_v: FloatArray,
    rows: np.ndarray,
    chance: float,
) -> np.ndarray:
    """Which readings lie in hours that hold one voltage, against its noise, its load or its ageing."""
    number, opens = numbered(hour)
    lowest_v, highest_v = np.minimum.reduceat(low_v, opens), np.maximum.reduceat(high_v, opens)
    value_v = np.where(lowest_v == highest_v, lowest_v, np.nan)  # NaN equals nothing
    stretch, begins = numbered(value_v)
    evidence = np.bincount(stretch, np.minimum(np.bincount(number, rows), ROWS_OF_EVIDENCE))
    evidence[np.isnan(value_v[begins])] = 0
    if evidence.max() < FEWEST_ROWS / 2:
        return np.zeros(len(hour), bool)

    hours = np.bincount(stretch)
    rhythm = np.median(hours)  # of a sensor that updates less often than hourly
    needed = np.full(len(evidence), rows_to_freeze(current_a, low_v, high_v, chance))
    needed[0] /= 2  # the first hour would set the reference, and costs little to lose
    against_noise = evidence >= needed
    if rhythm > 1:
        against_noise &= hours >= OUTLASTS * rhythm
    highest_a, lowest_a = (extreme.reduceat(current_a, opens[begins]) for extreme in (np.maximum, np.minimum))
    against_load = (highest_a > LOAD_RANGE * lowest_a) & (evidence >= FEWEST_ROWS / 2)
    against_ageing = _stands_against_ageing(hour[opens], (lowest_v + highest_v) / 2, stretch, evidence > 0)
    frozen = (against_noise | against_load | against_ageing)[stretch]

    # The freeze began and ended inside the hours on either side, which hold the same value.
    frozen_v, marked = np.where(frozen, value_v, np.nan), frozen[number]
    for neighbour_v in np.r_[frozen_v[1:], np.nan][number], np.r_[np.nan, frozen_v[:-1]][number]:
        marked |= (low_v <= neighbour_v) & (neighbour_v <= high_v)
    return marked


def _stands_against_ageing(
    hour: FloatArray, voltage_v: FloatArray, stretch: np.ndarray, one_value: np.ndarray
) -> np.ndarray:
    """The stretch, if any, that outlasts all others while the rest of the log falls by several digits."""
    hours = np.bincount(stretch) * one_value
    longest = int(hours.argmax())
    rest = (stretch != longest) & np.isfinite(voltage_v)
    digits_v = np.diff(np.unique(voltage_v[rest]))
    stands = np.zeros(len(hours), bool)
    if len(digits_v) > DIGITS_MISSED and hours[longest] > max(
        OUTLASTS * np.delete(hours, longest).max(), DAY
    ):
        missed_v = abs(steady_slope(hour[rest], voltage_v[rest])) * hours[longest]
        stands[longest] = missed_v > DIGITS_MISSED * 2 * digits_v.min()  # mid-ranges come in half digits
    return stands


def clipped_readings(hour: FloatArray, high_v: FloatArray, frozen: np.ndarray) -> np.ndarray:
    """The hours in which the voltage stands at the log's highest value, or keeps touching it from below."""
    at_top = high_v == np.nanmax(high_v, initial=0)
    if not np.any(at_top & frozen) or np.sum(at_top & ~frozen) < FEWEST_ROWS:
        return np.zeros(len(hour), bool)
    touched = np.r_[-np.inf, hour[at_top], np.inf]
    return (
        touched[np.searchsorted(touched, hour)] - touched[np.searchsorted(touched, hour, "right") - 1]
        < 3 * DAY
    )


def drawn_readings(used: pd.DataFrame) -> np.ndarray:
    """Half a day or more in which the current and the voltage follow lines without noise, and one slopes."""
    time_h, drawn = (used["first_h"] + used["last_h"]).to_numpy() / 2, np.zeros(len(used), bool)
    if len(used) < DAY:
        return drawn
    values = used[["voltage_v", "current_a"]].to_numpy()
    share = (time_h[1:-1] - time_h[:-2]) / np.maximum(time_h[2:] - time_h[:-2], 1e-9)
    off_line = np.abs(values[:-2] + share[:, None] * (values[2:] - values[:-2]) - values[1:-1]) / values[1:-1]
    usual = np.quantile(off_line[:: len(used) // 10_000 + 1], 0.75, axis=0)
    if usual[0] < 5 * LEAST_NOISE:  # a log without noise anywhere is simulated, or smoothed
        return drawn
    limit = np.minimum(usual / 5, 10 * LEAST_NOISE) + 1e-12
    # The means of many live rows are smooth too, but their own range is far wider than the line's.
    range_v = (used["high_v"] - used["low_v"]).to_numpy()[1:-1]
    quiet = range_v <= np.abs(values[2:, 0] - values[:-2, 0]) + 2 * limit[0] * values[1:-1, 0]
    drawn[1:-1] = np.all(off_line <= limit, axis=1) & quiet
    for part in stretches(drawn):
        drawn[part] = part.stop - part.start >= DAY / 2 and _is_a_slope(time_h[part], values[part], limit)
    return drawn


def _is_a_slope(time_h: FloatArray, values: FloatArray, limit: FloatArray) -> bool:
    line = values[0] + np.outer((time_h - time_h[0]) / (time_h[-1] - time_h[0]), values[-1] - values[0])
    return bool(np.all(np.abs(line / values - 1) <= limit)) and len(np.unique(values, axis=0)) > FEWEST_ROWS
