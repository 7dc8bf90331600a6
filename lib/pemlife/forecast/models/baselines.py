"""The simple forecasts that every score stands beside. Each has the form that a user's own model takes."""

import numpy as np

from pemlife.core import FloatArray
from pemlife.forecast.history import History
from pemlife.forecast.stops import restarts_h


def last_value(past: History, time_h: FloatArray) -> FloatArray:
    """Nothing changes."""
    return np.full(len(time_h), past.rplr[-1])


def drift(past: History, time_h: FloatArray) -> FloatArray:
    """The mean change from the first value to the last goes on."""
    slope_per_h = (past.rplr[-1] - past.rplr[0]) / (past.time_h[-1] - past.time_h[0])
    return past.rplr[-1] + slope_per_h * (time_h - past.time_h[-1])


def line(past: History, time_h: FloatArray, share: float = 1.0) -> FloatArray:
    """The least-squares line through the last `share` of the values."""
    count = max(round(share * len(past.rplr)), 2)
    slope_per_h, level = np.polyfit(past.time_h[-count:], past.rplr[-count:], 1)
    return level + slope_per_h * time_h


def root_regression(past: History, time_h: FloatArray) -> FloatArray:
    """Least squares on a constant, the root of age and exp(−hours since the last start / τ).

    τ is a quarter of the median run. Without a past stop there is no recovery term.
    """
    starts_h = restarts_h(past)
    has_stopped = (starts_h[1:] < past.time_h[-1]).any()

    def columns(at_h: FloatArray) -> FloatArray:
        terms = [np.ones_like(at_h), np.sqrt(np.maximum(at_h, 0))]
        if has_stopped:
            since_h = at_h - starts_h[np.searchsorted(starts_h, at_h, side="right") - 1]
            terms.append(np.exp(-since_h / (np.median(np.diff(starts_h)) / 4)))
        return np.column_stack(terms)

    return columns(time_h) @ np.linalg.lstsq(columns(past.time_h), past.rplr)[0]
