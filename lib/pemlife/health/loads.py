"""A log boiled down to the loads of each hour: small enough to hold, fine enough to give RPLR."""

import numpy as np
import pandas as pd

from pemlife.core import FloatArray
from pemlife.logs.clock import hour_of

SAME_LOAD = 0.02  # currents this close are one load
NEAR_ZERO = 0.05  # a current under this share of the usual load is idling or open circuit
SPIKE = 0.03


def median_of_five(values: FloatArray) -> FloatArray:
    """Running median, as a network of minima and maxima: several times faster than sorting."""
    padded = np.pad(values, 2, mode="reflect")
    low, high = np.minimum(padded[:-1], padded[1:]), np.maximum(padded[:-1], padded[1:])
    one, other = np.maximum(low[:-3], low[3:]), np.minimum(high[:-3], high[3:])
    return np.clip(values, np.minimum(one, other), np.maximum(one, other))


def spikes(current_a: FloatArray, voltage_v: FloatArray) -> np.ndarray:
    """One or two rows in which the voltage or the current leaps, and the other does not answer.

    Voltage falls as current rises, so the medians of five rows lie on one polarization curve.
    """
    current_a = np.abs(current_a)
    usual_a, usual_v = median_of_five(current_a), median_of_five(voltage_v)
    leap_a = (current_a - usual_a) / (np.maximum(current_a, usual_a) + 1e-12)
    leap_v = (voltage_v - usual_v) / (np.abs(usual_v) + 1e-12)
    size_a, size_v = np.abs(leap_a), np.abs(leap_v)
    return (size_v > SPIKE + size_a * (leap_a * leap_v < 0)) | ((size_a > 0.2) & (size_v < 0.01 * size_a))


def _band(values: FloatArray) -> np.ndarray:
    """Bands 2 % wide, numbered from 0 to 2047 for all values that the reader lets through."""
    return (np.log(np.abs(values, dtype=np.float32) + 1e-6) * (1 / SAME_LOAD) + 700).astype(np.int64)


def tally(block: pd.DataFrame) -> pd.DataFrame:
    """Count and mean of the rows that share an hour, a band of current and a band of voltage."""
    time_h, current_a, voltage_v = (block[name].to_numpy() for name in ("time_h", "current_a", "voltage_v"))
    hour = hour_of(time_h).astype(np.int64)
    spike = spikes(current_a.astype(np.float32), voltage_v.astype(np.float32))
    group, keys = pd.factorize(
        hour << 24 | _band(current_a) << 13 | _band(voltage_v) << 2 | (current_a < 0) << 1 | spike
    )
    rows = np.bincount(group)
    return pd.DataFrame(
        {
            "hour": (keys >> 24).astype(np.int32),
            "rows": rows.astype(np.int32),
            "current_a": np.bincount(group, current_a) / rows,
            "voltage_v": np.bincount(group, voltage_v) / rows,
            "spike": (keys & 1).astype(bool),
        }
    )


def quantile(values: pd.Series, weights: pd.Series, share: float = 0.5) -> float:
    """A weighted quantile, always one of the values."""
    return float(np.quantile(values, share, weights=weights, method="inverted_cdf"))


def usual_load_a(current_a: pd.Series, rows: pd.Series | float = 1.0) -> float:
    """The current that half of the charge was drawn below, so time spent idle does not count."""
    charge = rows * current_a.clip(lower=0)
    return quantile(current_a, charge) if charge.sum() > 0 else np.inf


def median_by(group: np.ndarray, values: FloatArray, rows: np.ndarray) -> FloatArray:
    """For each value, the median of its group, with each value counted `rows` times."""
    order = np.lexsort((values, group))
    codes = pd.factorize(group, sort=True)[0]
    totals = np.bincount(codes, rows)
    middle = np.searchsorted(np.cumsum(rows[order]), np.cumsum(totals) - totals / 2 + 0.25)
    return values[order[middle]][codes]


def channel_means(block: pd.DataFrame) -> pd.DataFrame:
    """Hourly means of the cells and sensors, weighted by current so that idle rows do not count."""
    channels, middle_h = (
        block.drop(columns=["time_h", "current_a", "voltage_v"]),
        hour_of(block["time_h"]) + 0.5,
    )
    # A loose sensor reads −9999 or 1e37, which would swamp a mean: keep to the hour's central values.
    by_hour = channels.groupby(middle_h)
    low, high = (by_hour.transform("quantile", share, interpolation="nearest") for share in (0.02, 0.98))
    channels, weight = channels.clip(low, high), block["current_a"].abs()
    sums = channels.mul(weight, axis=0).groupby(middle_h).sum()
    return sums / channels.notna().mul(weight, axis=0).groupby(middle_h).sum()
