"""The voltage against the load: a given curve, the terms of a fitted one, and when only a curve can tell."""

import numpy as np
import pandas as pd

from pemlife.arguments import argument
from pemlife.core import FloatArray, InputError
from pemlife.health.faults import hours
from pemlife.health.robust import DAY, quantile
from pemlife.health.tally import LOAD_CHANGE

CURVE_REACH = 0.02  # beyond its ends, a curve is extended by this share of the current
RATED_REACH = 0.1  # and without a curve, the log's own loads by this
DRIFT = 0.003  # of the current, from which a test at constant voltage or power needs a curve
FLAT = 0.05  # of the current's move: no polarization curve is so flat
HELD_POWER = 0.15  # of the voltage's move
PARTS = 10


def curve_terms(load: FloatArray) -> dict[str, FloatArray]:
    """The terms of ln V0 against the current over the rated one. All are zero at the rated current."""
    off = load - 1
    square = off * off
    return {
        "activation": np.log(load),
        "resistance": off,
        "bend 2": square,
        "bend 3": square * off,
        "bend 4": square * square,
    }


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


def needs_curve(cause: str) -> InputError:
    return InputError(f"{cause} Give a beginning-of-life curve with {argument('polarization')}.")


def check_without_curve(used: pd.DataFrame, rated_a: float) -> None:
    """Refuse what only a curve can tell: the voltage at a load that the log lacks, or under a held output."""
    current_a, voltage_v, rows = (used[name].to_numpy() for name in ("current_a", "voltage_v", "rows"))
    if not current_a.min() / (1 + RATED_REACH) <= rated_a <= current_a.max() * (1 + RATED_REACH):
        raise needs_curve(
            f"{argument('rated_current_a', rated_a)} lies outside the log's loads, "
            f"{current_a.min():.3g} to {current_a.max():.3g} A."
        )
    if len(used) < 2 * PARTS:
        return
    parts = np.array_split(np.arange(len(used)), PARTS)
    log_a, log_v = (
        np.log([quantile(values[part], rows[part]) for part in parts]) for values in (current_a, voltage_v)
    )
    for at in np.flatnonzero(np.abs(np.diff(log_a)) > np.log(5)):
        if abs(log_v[at + 1] - log_v[at]) < FLAT / 2 * abs(log_a[at + 1] - log_a[at]):
            around = np.r_[parts[at], parts[at + 1]]
            jump = around[1 + np.abs(np.diff(np.log(current_a[around]))).argmax()]
            raise InputError(
                f"Near {hours(used['first_h'].iloc[jump])} h the current begins to read "
                f"{np.exp(log_a[at + 1] - log_a[at]):.2g} times as much, while the voltage stays. "
                "Its sensor's scale or its unit has changed: convert those rows, or read the parts apart."
            )
    rises_a_day = DAY * np.sum(np.diff(np.log(current_a)) > 2 * LOAD_CHANGE) / used["hour"].nunique()
    if np.ptp(log_a) < DRIFT or rises_a_day > 1 / 2:  # then the log shows its own curve
        return
    if np.ptp(log_v) < min(FLAT * np.ptp(log_a), DRIFT) and log_a[-1] < log_a[0] - DRIFT:
        held = "voltage"
    elif np.ptp(log_a + log_v) < min(HELD_POWER * np.ptp(log_v), 2 * DRIFT):
        held = "power"
    else:
        return
    drift = np.expm1(log_a[-1] - log_a[0])
    raise needs_curve(
        f"The test holds its {held} while the current moves by {100 * drift:+.1f} %, "
        "so the loss at one current depends on the stack's polarization curve."
    )
