"""Remaining life: when the indicator goes past a loss and stays there."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from pemlife.core import FloatArray, InputError
from pemlife.forecast.history import MAX_HOLD_H, Forecast, History

HOLD_H = 24.0


@dataclass(frozen=True)
class RemainingLife:
    """Hours from the origin to a loss: the median and a 90 % interval, each None beyond the horizon.

    `probability` is the share of paths that end within the horizon. `earlier_h` is when the history
    first met the rule, if it did; a stack that has recovered since still gets a forecast.
    """

    loss_percent: float
    status: Literal["forecast", "not_reached", "already_reached"]
    median_h: float | None
    low_h: float | None
    high_h: float | None
    probability: float
    further_than_history: bool
    earlier_h: float | None


def check_rule(losses_percent: Sequence[float], hold_h: float) -> None:
    """Refuse a loss or a hold that defines no end of life."""
    for loss in losses_percent:
        if not 0 < loss < 100:
            raise InputError(f"A loss is a percentage between 0 and 100, such as 5, not {loss:g}.")
    if not 0 <= hold_h <= MAX_HOLD_H:
        raise InputError(f"The hold must be between 0 and {MAX_HOLD_H:,} h, not {hold_h:g}.")


def _values_to_hold(time_h: FloatArray, hold_h: float) -> int:
    """Values are counted, not hours, so that a shutdown between two low values is not time spent low."""
    return max(1, int(np.ceil(hold_h / (np.median(np.diff(time_h)) if len(time_h) > 1 else 1))))


def end_of_life_h(time_h: FloatArray, rplr: FloatArray, loss_percent: float, hold_h: float) -> FloatArray:
    """For each row of `rplr`, the first time that it is past the loss and stays for the hold, or infinity."""
    check_rule([loss_percent], hold_h)
    count = _values_to_hold(time_h, hold_h)
    past = np.atleast_2d(rplr) <= -loss_percent / 100
    if past.shape[1] < count:
        return np.full(len(past), np.inf)
    total = np.pad(np.cumsum(past, axis=1, dtype=np.int32), ((0, 0), (1, 0)))
    held = total[:, count:] - total[:, :-count] == count
    return np.where(held.any(axis=1), time_h[held.argmax(axis=1)], np.inf)


def _hours_past(history: History, loss_percent: float) -> int:
    """How many of the latest values, without a break, are past the loss."""
    return int(np.cumprod(history.rplr[::-1] <= -loss_percent / 100).sum())


def already_reached(history: History, loss_percent: float, hold_h: float = HOLD_H) -> bool:
    """Whether the indicator is past the loss at the origin, and has been for the hold."""
    return _hours_past(history, loss_percent) >= _values_to_hold(history.time_h, hold_h)


def life_samples_h(
    history: History, time_h: FloatArray, paths: FloatArray, loss_percent: float, hold_h: float = HOLD_H
) -> FloatArray:
    """Remaining life on each path. A path that never ends stays in the sample, as infinity."""
    if already_reached(history, loss_percent, hold_h):
        return np.zeros(len(paths))
    # A spell past the loss that began before the origin counts towards the hold.
    begun = len(history.rplr) - _hours_past(history, loss_percent)
    if begun < len(history.rplr):
        time_h = np.concatenate([history.time_h[begun:], time_h])
        paths = np.hstack([np.tile(history.rplr[begun:], (len(paths), 1)), paths])
    return np.maximum(end_of_life_h(time_h, paths, loss_percent, hold_h) - history.origin_h, 0)


def remaining_life(
    history: History,
    forecast: Forecast,
    loss_percent: float,
    hold_h: float = HOLD_H,
    horizon_h: float = np.inf,
) -> RemainingLife:
    """Sum up the life on each path. Give a forecast `hold_h` longer than `horizon_h` to judge its end."""
    samples_h = life_samples_h(history, forecast.time_h, forecast.paths, loss_percent, hold_h)
    samples_h[samples_h > horizon_h] = np.inf
    low_h, median_h, high_h = np.quantile(samples_h, [0.05, 0.5, 0.95], method="inverted_cdf")
    reached = already_reached(history, loss_percent, hold_h)
    return RemainingLife(
        loss_percent=float(loss_percent),
        status="already_reached" if reached else "forecast" if np.isfinite(median_h) else "not_reached",
        median_h=_finite(median_h),
        low_h=_finite(low_h),
        high_h=_finite(high_h),
        probability=float(np.isfinite(samples_h).mean()),
        further_than_history=bool(history.span_h < median_h < np.inf),
        earlier_h=_finite(end_of_life_h(history.time_h, history.rplr, loss_percent, hold_h)[0]),
    )


def _finite(hours: float) -> float | None:
    return round(float(hours), 3) if np.isfinite(hours) else None
