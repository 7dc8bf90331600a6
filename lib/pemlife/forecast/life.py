"""Remaining life: when the indicator goes past a loss and stays there."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from pemlife.core import FloatArray, InputError
from pemlife.forecast.history import MAX_HOLD_H, Forecast, History
from pemlife.forecast.timeline import Timeline
from pemlife.health.recoveries import usual_step_h

HOLD_H = 24.0


@dataclass(frozen=True, repr=False)
class RemainingLife:
    """Hours from the origin to a loss: the median and a 90 % interval, each None beyond the horizon.

    `median_h`, `low_h` and `high_h` are on the log's clock, and `date` is the median's day where the log has
    time stamps. `probability` is the share of paths that end within the horizon. `earlier_h` is when the
    history first met the rule, if it did; a stack that has recovered since still gets a forecast.
    """

    loss_percent: float
    status: Literal["forecast", "not_reached", "already_reached"]
    median_h: float | None
    low_h: float | None
    high_h: float | None
    probability: float
    further_than_history: bool
    earlier_h: float | None
    median_operating_h: float | None
    low_operating_h: float | None
    high_operating_h: float | None
    date: str | None = None

    def __repr__(self) -> str:
        name = f"Life to a loss of {self.loss_percent:g} %"
        if self.status != "forecast":
            return f"{name}: {self.status.replace('_', ' ')}"
        high = "beyond the horizon" if self.high_operating_h is None else f"{self.high_operating_h:,.0f}"
        text = (
            f"{name}: {self.median_operating_h:,.0f} operating hours ({self.low_operating_h:,.0f} to {high})"
        )
        return f"{text}, about {self.date}" if self.date else text

    def _repr_html_(self) -> str:
        return life_table([self]).to_html(index=False, border=0)


def life_table(lives: Sequence[RemainingLife]) -> pd.DataFrame:
    """A row of text for each life. The log's clock and the date have a column only where they add to it."""

    def hours(value: float | None) -> str:
        return "beyond the horizon" if value is None else f"{value:,.0f}"

    columns = {
        "loss (%)": [f"{life.loss_percent:g}" for life in lives],
        "operating hours left": [hours(life.median_operating_h) for life in lives],
        "90 % interval, from": [hours(life.low_operating_h) for life in lives],
        "to": [hours(life.high_operating_h) for life in lives],
    }
    if any(life.median_h != life.median_operating_h for life in lives):
        columns["hours on the log's clock"] = [hours(life.median_h) for life in lives]
    if any(life.date for life in lives):
        columns["date"] = [life.date or "" for life in lives]
    return pd.DataFrame(columns)


def check_rule(losses_percent: Sequence[float], hold_h: float) -> None:
    """Refuse a loss or a hold that defines no end of life."""
    for loss in losses_percent:
        if not 0 < loss < 100:
            raise InputError(f"A loss is a percentage between 0 and 100, such as 5, not {loss:g}.")
    if not 0 <= hold_h <= MAX_HOLD_H:
        raise InputError(f"The hold must be between 0 and {MAX_HOLD_H:,} h, not {hold_h:g}.")


def _values_to_hold(time_h: FloatArray, hold_h: float) -> int:
    """Values are counted, not hours, so that a shutdown between two low values is not time spent low."""
    return max(1, int(np.ceil(hold_h / usual_step_h(time_h))))


def end_of_life_h(time_h: FloatArray, rplr: FloatArray, loss_percent: float, hold_h: float) -> FloatArray:
    """For each row of `rplr`, the first time that it is past the loss and stays for the hold, or infinity."""
    check_rule([loss_percent], hold_h)
    count = _values_to_hold(time_h, hold_h)
    held = np.atleast_2d(rplr) <= -loss_percent / 100
    if held.shape[1] < count:
        return np.full(len(held), np.inf)
    # `held` says whether `spell` values in a row are past the loss. Each round doubles that spell.
    spell = 1
    while spell < count:
        more = min(spell, count - spell)
        held = held[:, :-more] & held[:, more:]
        spell += more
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
    """When the forecast's curve reaches a loss, in the history's hours, as if the stack never paused again.

    The interval comes from the smooth paths. To judge the horizon's end, forecast `hold_h` further.
    """
    samples_h = life_samples_h(history, forecast.time_h, forecast.smooth, loss_percent, hold_h)
    samples_h[samples_h > horizon_h] = np.inf
    (median_h,) = life_samples_h(history, forecast.time_h, forecast.rplr[None], loss_percent, hold_h)
    if median_h > horizon_h:
        median_h = np.inf
    low_h, high_h = np.quantile(samples_h, [0.05, 0.95], method="inverted_cdf")
    low_h, high_h = min(low_h, median_h), max(high_h, median_h)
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
        median_operating_h=_finite(median_h),
        low_operating_h=_finite(low_h),
        high_operating_h=_finite(high_h),
    )


def on_the_logs_clock(life: RemainingLife, timeline: Timeline) -> RemainingLife:
    """The same life with the pauses of the recent pattern of use counted in, and with its date."""
    now_h = timeline.operating_h(timeline.origin_h)

    def ahead_h(operating_h: float | None) -> float | None:
        if not operating_h:
            return operating_h
        return round(float(timeline.log_h(now_h + operating_h)) - timeline.origin_h, 3)

    median_h = ahead_h(life.median_operating_h)
    return replace(
        life,
        median_h=median_h,
        low_h=ahead_h(life.low_operating_h),
        high_h=ahead_h(life.high_operating_h),
        earlier_h=None if life.earlier_h is None else float(timeline.log_h(life.earlier_h)),
        date=None if median_h is None else timeline.date(timeline.origin_h + median_h),
    )


def _finite(hours: float) -> float | None:
    return round(float(hours), 3) if np.isfinite(hours) else None
