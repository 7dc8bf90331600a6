"""The voltage at the rated current, from readings at any load.

    ln V = ln V0(I) + loss at the rated current + (1 − I / I_rated) · what a lighter load is spared of it

The second term is free in every hour. The others are fitted only to differences between loads within an
hour, or from one hour to the next, in which ageing has no time to act. So they cannot absorb it.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pemlife.arguments import argument
from pemlife.core import FloatArray, InputError
from pemlife.health.robust import numbered, quantile, robust_fit, spread, steady_slope
from pemlife.health.tally import LOAD_CHANGE

SAME_LOAD = 0.005  # closer currents say nothing of the curve: the sensor's noise and drift are as large
CURVE_REACH = 0.02  # beyond its ends, a curve is extended by this share of the current
RATED_REACH = 0.1  # and without a curve, the log's own loads by this
# Before the log speaks: standard deviations of the terms of ln V0(I), and of the loss's change with load.
# The last two are shares of the loss itself.
SLOPE_DOUBT, BEND_DOUBT, CURVE_DOUBT, AGEING_DOUBT, KNOT_DOUBT = 0.15, 0.5, 0.005, 0.4, 0.15
USUAL_LOSS, LEAST_LOSS = 0.05, 0.01
KNOT_EVERY_H, MOST_KNOTS = 100, 8  # how often the loss's change with load may alter its pace
ACROSS_A_STOP = 0.01  # the weight of a difference that holds a recovery
MOST_CONTRASTS = 20_000
SLOW_HOURS = 200  # what changes faster is recovery, dips and steps
STEEPEST_RECOVERY = 0.8  # the share of a recovery at the rated current that may vanish at no load
DRIFT = 0.003  # of the current, from which a test at constant voltage or power needs a curve
HELD_VOLTAGE = 0.05  # of the current's move: no polarization curve is so flat
HELD_POWER = 0.15  # of the voltage's move
PARTS, OFTEN = 10, 0.05
CURVE_TERMS = 5


@dataclass(frozen=True)
class Contrasts:
    """Differences between loads: `readings` against their hour's mean, and `hours` against the one before.

    `number` is each reading's hour, `opens` each hour's first reading, and `share` a reading's weight in it.
    """

    number: np.ndarray
    opens: np.ndarray
    share: FloatArray
    readings: np.ndarray
    hours: np.ndarray

    def hourly(self, values: FloatArray) -> FloatArray:
        return np.add.reduceat((values.T * self.share).T, self.opens)

    def of(self, values: FloatArray, hourly: FloatArray) -> FloatArray:
        within = values[self.readings] - hourly[self.number[self.readings]]
        return np.concatenate([within, hourly[self.hours] - hourly[self.hours - 1]])


@dataclass(frozen=True)
class LoadFit:
    """For each reading: ln V at the rated current, and its `weight`. For each hour: its `doubt`."""

    log_v: FloatArray
    weight: FloatArray
    doubt: FloatArray
    contrasts: Contrasts
    hourly_terms: FloatArray
    solver: FloatArray

    def hourly_at_rated(self, values: np.ndarray) -> FloatArray:
        """Hourly means of a sensor or a cell, less what follows from the load alone. NaN is passed over."""
        known = np.isfinite(values)
        if not known.any():
            return np.full(len(self.doubt), np.nan)
        if known.all():
            means = self.contrasts.hourly(values)
        else:
            with np.errstate(invalid="ignore"):
                means = self.contrasts.hourly(np.where(known, values, 0)) / self.contrasts.hourly(known)
        return means - self.hourly_terms @ (self.solver @ np.nan_to_num(self.contrasts.of(values, means)))


def curve_v(curve: pd.DataFrame, current_a: FloatArray) -> FloatArray:
    """A polarization curve's voltage at these currents; NaN beyond its ends."""
    from scipy.interpolate import PchipInterpolator  # slow to import, and only a curve needs it

    curve = curve[(curve["current_a"] > 0.002 * curve["current_a"].quantile(0.9)) & (curve["voltage_v"] > 0)]
    points = curve[["current_a", "voltage_v"]].groupby(np.log(curve["current_a"]) // CURVE_REACH).median()
    if len(points) < 3:
        raise InputError(f"The polarization curve needs at least 3 different loads, but has {len(points)}.")
    if points["voltage_v"].iloc[-1] >= points["voltage_v"].iloc[0]:
        raise InputError(
            "The polarization curve's voltage does not fall as its current rises. Check its columns."
        )
    known, wanted = np.log(points["current_a"].to_numpy()), np.log(current_a)
    inside = (wanted >= known[0] - CURVE_REACH) & (wanted <= known[-1] + CURVE_REACH)
    return np.where(inside, PchipInterpolator(known, points["voltage_v"])(wanted), np.nan)


def check_without_curve(used: pd.DataFrame, rated_a: float) -> None:
    """Refuse what only a curve can tell: the voltage at a load that the log lacks, or under a held output."""
    advice = f"Give a beginning-of-life curve with {argument('polarization')}."
    current_a, voltage_v, rows = (used[name].to_numpy() for name in ("current_a", "voltage_v", "rows"))
    if not current_a.min() / (1 + RATED_REACH) <= rated_a <= current_a.max() * (1 + RATED_REACH):
        raise InputError(
            f"{argument('rated_current_a', rated_a)} lies outside the log's loads, "
            f"{current_a.min():.3g} to {current_a.max():.3g} A. {advice}"
        )
    changes_load = np.abs(np.diff(np.log(current_a))) > LOAD_CHANGE
    if len(used) < 2 * PARTS or changes_load.mean() > OFTEN:  # then the log shows its own curve
        return
    parts = np.array_split(np.arange(len(used)), PARTS)
    log_a, log_v = (
        np.log([quantile(values[part], rows[part]) for part in parts]) for values in (current_a, voltage_v)
    )
    if np.ptp(log_a) < DRIFT:
        return
    if np.ptp(log_v) < HELD_VOLTAGE * np.ptp(log_a) and log_a[-1] < log_a[0] - DRIFT:
        held = "voltage"
    elif np.ptp(log_a + log_v) < HELD_POWER * np.ptp(log_v):
        held = "power"
    else:
        return
    drift = np.expm1(log_a[-1] - log_a[0])
    raise InputError(
        f"The test holds its {held} while the current moves by {100 * drift:+.1f} %, "
        f"so the loss at one current depends on the stack's polarization curve. {advice}"
    )


def _terms(load: FloatArray, age: FloatArray, knots: int) -> FloatArray:
    """Columns that are zero at the rated current: five for the new stack's curve, then those that age."""
    off = load - 1
    square = off * off
    curve = [np.log(load), off, square, square * off, square * square]
    ageing = [age * off, age * square, age * square * off]
    paces = [(age - knot / (knots + 1)).clip(min=0) * off for knot in range(1, knots + 1)]
    return np.array([*curve, *ageing, *paces]).T


def _doubts(knots: int, with_curve: bool, loss: float) -> FloatArray:
    curve = [CURVE_DOUBT] * CURVE_TERMS if with_curve else [SLOPE_DOUBT] * 2 + [BEND_DOUBT] * 3
    return np.r_[curve, loss * AGEING_DOUBT, np.full(knots + 2, loss * KNOT_DOUBT)]


def fit_loads(
    used: pd.DataFrame,
    log_v: FloatArray,
    hours: pd.DataFrame,
    rated_a: float,
    with_curve: bool,
    same_load: float = SAME_LOAD,
    *,
    at_rated: bool = True,
) -> LoadFit:
    """Bring ln V, from which a given curve is already taken out, to the rated current.

    `hours` has each hour's `operating_h` and its `run`, the number of starts so far. Without `at_rated`, each
    reading keeps the loss of its own load, and all rows weigh alike.
    """
    age_h, run = hours["operating_h"].to_numpy(), hours["run"].to_numpy()
    load, rows = used["current_a"].to_numpy() / rated_a, used["rows"].to_numpy()
    number, opens = numbered(used["hour"].to_numpy())
    # Heavy loads say most about the rated one. Tenths of it keep the plain mean at a steady load.
    weight = rows * (np.round(load, 1).clip(min=0.05) if at_rated else 1.0)
    share = weight / np.bincount(number, weight)[number]

    log_a = np.log(load)
    hourly_log_a = np.bincount(number, share * log_a)
    differs = np.flatnonzero(np.abs(log_a - hourly_log_a[number]) > same_load)
    changed = np.flatnonzero(np.abs(np.diff(hourly_log_a)) > same_load) + 1
    differs = differs[number[differs] % (len(differs) // MOST_CONTRASTS + 1) == 0]
    contrasts = Contrasts(number, opens, share, differs, changed)

    span_h = max(age_h[-1] - age_h[0], 1)
    knots = int(min(span_h // KNOT_EVERY_H, MOST_KNOTS))
    terms = _terms(load, ((age_h - age_h[0]) / span_h)[number], knots)
    hourly_terms, hourly_v = contrasts.hourly(terms), contrasts.hourly(log_v)
    design, observed = contrasts.of(terms, hourly_terms), contrasts.of(log_v, hourly_v)
    calm = np.delete(np.diff(hourly_v) / np.diff(age_h), changed - 1)  # hours at an unchanged load
    if len(calm):
        observed[len(differs) :] -= np.median(calm) * np.diff(age_h)[changed - 1]
    trust = np.r_[np.minimum(rows[differs], 4) / 4, np.where(np.diff(run)[changed - 1] > 0, ACROSS_A_STOP, 1)]
    least_noise = (
        spread(np.delete(np.diff(hourly_v), changed - 1)) if len(observed) < 10 * design.shape[1] else 0
    )
    loss = USUAL_LOSS
    for _ in range(2):  # the first fit shows how much was lost
        fit = robust_fit(design, observed, trust, _doubts(knots, with_curve, loss), least_noise)
        loss = max(abs(steady_slope(age_h, hourly_v - hourly_terms @ fit.coefficients)) * span_h, LEAST_LOSS)

    if at_rated:
        log_v = _with_recovery_at_rated(log_v - terms @ fit.coefficients, load, contrasts)
    elif not with_curve:
        log_v = log_v - terms[:, :CURVE_TERMS] @ fit.coefficients[:CURVE_TERMS]
    since_first = hourly_terms - hourly_terms[0]
    doubt = np.sqrt(np.sum(since_first @ fit.covariance * since_first, axis=1).clip(min=0))
    solver = fit.solver(design, _doubts(knots, with_curve=False, loss=USUAL_LOSS))
    return LoadFit(log_v, weight, doubt, contrasts, hourly_terms, solver)


def _with_recovery_at_rated(log_v: FloatArray, load: FloatArray, contrasts: Contrasts) -> FloatArray:
    """Scale up what comes and goes within days, where the log shows that light loads see less of it."""
    at, number = contrasts.readings, contrasts.number
    if len(at) < SLOW_HOURS:
        return log_v
    hourly = contrasts.hourly(log_v)
    hour = np.arange(len(hourly))
    line = np.polyval(np.polyfit(hour, hourly, 1), hour)
    slow = line + pd.Series(hourly - line).rolling(SLOW_HOURS, center=True, min_periods=1).mean().to_numpy()
    around = pd.Series(hourly - slow).rolling(3, center=True, min_periods=1).median().to_numpy()
    hourly_load = contrasts.hourly(load)
    lever = (load - hourly_load[number])[at] * around[number[at]]
    fit = robust_fit(lever[:, None], (log_v - hourly[number])[at], np.ones(len(at)), np.array([0.3]))
    slope = max(fit.coefficients[0], 0)  # against the size at the usual load
    growth = min(slope / (1 + slope * max(1 - hourly_load.mean(), 0)), STEEPEST_RECOVERY)
    return log_v + ((hourly - slow) * (1 / (1 + growth * (hourly_load - 1)) - 1))[number]
