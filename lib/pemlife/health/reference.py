"""V0 of Eq. 1: the voltage that the stack gave at each current when its log began."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pemlife.core import FloatArray, InputError
from pemlife.health.loads import SAME_LOAD, SPIKE, median_by, median_of_five, quantile

WIDEST_STEP = 1.3  # between first-hour loads closer than this, a line is good to about 0.2 %
START_UP_H = 3
RARE = 0.002  # a load with a smaller share of the rows is not in regular use


@dataclass(frozen=True)
class Reference:
    """V0 for each group of rows (NaN outside the reference), and which groups are at a set point."""

    voltage_v: FloatArray
    held: np.ndarray
    note: str


def starting_up(loads: pd.DataFrame) -> np.ndarray:
    """Ramps, low holds and sweeps in the first hours, told by the loads of the two days that follow."""
    hour = loads["hour"] - loads["hour"].iloc[0]
    later = loads[hour.between(min(START_UP_H, hour.iloc[-1]), START_UP_H + 48)]
    if later.empty:
        return np.zeros(len(loads), bool)
    low = loads["current_a"] < (1 - SAME_LOAD) * quantile(later["current_a"], later["rows"], 0.05)
    early = hour <= hour[~low].iloc[0]
    shares = [np.average(low[at], weights=loads["rows"][at]) for at in (loads.index[early], later.index)]
    starting = low & early & (shares[0] > 3 * shares[1])  # a drive has such loads all along
    for _, one in loads[hour < min(START_UP_H, hour.iloc[-1])].groupby("hour"):
        steady = quantile(one["current_a"], one["rows"], 0.75) < 1.1 * quantile(
            one["current_a"], one["rows"], 0.25
        )
        regular = (
            _rows_near(later, np.log(one["current_a"].to_numpy()), SAME_LOAD) > RARE * later["rows"].sum()
        )
        if steady or np.average(regular, weights=one["rows"]) > 0.25:
            break
        starting[one.index] = True
    return starting.to_numpy()


def _rows_near(loads: pd.DataFrame, log_a: FloatArray, within: float) -> FloatArray:
    """How many rows have a current within this share of each of some currents, given as logarithms."""
    every = np.log(loads["current_a"].to_numpy())
    counts, edges = np.histogram(every, 4000, (every.min() - 0.1, every.max() + 0.1), weights=loads["rows"])
    low, high = np.interp([log_a - within, log_a + within], edges[1:], np.cumsum(counts))
    return high - low


def first_hour(loads: pd.DataFrame) -> np.ndarray:
    """The first hour under load, together with the second if the first is only part of an hour."""
    rows = loads.iloc[:20_000].groupby("hour")["rows"].sum().iloc[:10]
    short = rows.iloc[0] < 0.5 * rows.median() and rows.index[1] == rows.index[0] + 1
    return (loads["hour"] <= rows.index[0] + short).to_numpy()


def _load_numbers(first: pd.DataFrame) -> np.ndarray:
    """Number the distinct loads: the busiest current and all within 2 % of it, then the next, and so on."""
    current_a, numbers = first["current_a"].to_numpy(), np.full(len(first), -1)
    for at in np.argsort(-first["rows"].to_numpy(), kind="stable"):
        if numbers[at] < 0:
            numbers[(numbers < 0) & (np.abs(current_a / current_a[at] - 1) <= SAME_LOAD)] = at
    return numbers


def unsettled(first: pd.DataFrame) -> np.ndarray:
    """First-hour rows over 3 % from the others at their load, as when cold, or from those at loads beside."""
    voltage_v, rows = first["voltage_v"].to_numpy(), first["rows"].to_numpy()
    usual_v = median_by(_load_numbers(first), voltage_v, rows)
    order = np.argsort(first["current_a"].to_numpy())
    beside_v = usual_v.copy()
    beside_v[order[1:-1]] = median_of_five(usual_v[order])[1:-1]
    return np.abs(voltage_v / np.where(rows > 2, usual_v, beside_v) - 1) > SPIKE


def _curve_v(curve: pd.DataFrame, current_a: FloatArray) -> FloatArray:
    """The curve's voltage at these currents; NaN more than 2 % beyond its ends."""
    from scipy.interpolate import PchipInterpolator  # slow to import, and only a curve needs it

    curve = curve[(curve["current_a"] > 0.002 * curve["current_a"].quantile(0.9)) & (curve["voltage_v"] > 0)]
    points = curve[["current_a", "voltage_v"]].groupby(np.log(curve["current_a"]) // SAME_LOAD).median()
    if len(points) < 3:
        raise InputError(f"The polarization curve needs at least 3 different loads, but has {len(points)}.")
    if points["voltage_v"].iloc[-1] >= points["voltage_v"].iloc[0]:
        raise InputError(
            "The polarization curve's voltage does not fall as its current rises. Check its columns."
        )
    known, wanted = np.log(points["current_a"].to_numpy()), np.log(current_a)
    inside = (wanted >= known[0] - SAME_LOAD) & (wanted <= known[-1] + SAME_LOAD)
    return np.where(inside, PchipInterpolator(known, points["voltage_v"])(wanted), np.nan)


def reference(loads: pd.DataFrame, in_first: np.ndarray, curve: pd.DataFrame | None) -> Reference:
    """The first hour sets V0's level. Its shape across loads comes from the curve, or from that hour too."""
    first = loads[in_first]
    sums = first[["current_a", "voltage_v"]].mul(first["rows"], axis=0).assign(rows=first["rows"])
    sums = sums.groupby(_load_numbers(first)).sum()
    points = sums.div(sums["rows"], axis=0).sort_values("current_a")
    known, wanted = np.log(points["current_a"].to_numpy()), np.log(loads["current_a"].to_numpy())
    nearest = np.searchsorted((known[1:] + known[:-1]) / 2, wanted)
    close = np.abs(wanted - known[nearest]) <= SAME_LOAD

    # A load is a set point if the log has few rows just beside it. Its drift is then not a change of load.
    rivals = np.maximum(0.8 * _rows_near(loads, known, 3 * SAME_LOAD), RARE * loads["rows"].sum())
    set_point = _rows_near(loads, known, SAME_LOAD) > rivals
    held = close & set_point[nearest]
    wanted = np.where(held, known[nearest], wanted)

    span = (
        f"{points['current_a'].iloc[0]:.3g} to " * (len(points) > 1) + f"{points['current_a'].iloc[-1]:.3g} A"
    )
    note = f"The reference is the first hour under load, from {first['hour'].iloc[0]} h, at {span}."
    if curve is None:
        bridged = np.r_[False, np.diff(known) < np.log(WIDEST_STEP), False][np.searchsorted(known, wanted)]
        return Reference(
            np.where(close | bridged, np.interp(wanted, known, points["voltage_v"]), np.nan), held, note
        )
    shape_v = _curve_v(curve, np.exp(wanted))
    levels = first["voltage_v"] / shape_v[in_first]
    if np.average(held, weights=loads["rows"]) > 0.5:  # the tail of a sweep must not set the level
        levels = levels[held[in_first]]
    levels = levels.dropna()
    if levels.empty:
        raise InputError(
            f"The polarization curve ends at {curve['current_a'].max():.3g} A and does not cover "
            f"the first hour's load, {span}. Check the units of current in both."
        )
    level = np.average(levels, weights=first["rows"][levels.index])
    offset = (
        f"reads {abs(1 / level - 1):.1%} {'above' if level < 1 else 'below'}"
        if level < 1.5
        else f"is 1/{level:.3g} of"
    )
    return Reference(
        level * shape_v, held, f"{note} The curve gives only the shape across loads; it {offset} that hour."
    )
