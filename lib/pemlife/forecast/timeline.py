"""The log's own clock beside the clock of ageing, which pauses while the stack is off."""

import math
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
from numpy.typing import ArrayLike

from pemlife.arguments import argument
from pemlife.core import FloatArray, InputError
from pemlife.logs.values.dates import hours_since

WEEK_H = 168
RECENT_WEEKS = 4  # the pattern of use is their mean
WEEKEND_H = 72
NEARBY_H = 2 * WEEK_H
NEARBY_LENGTHS = 6  # a long pause is compared with those within this many times its length
LAST_YEAR = 9000  # Python has no dates far beyond it

Moment = float | str | datetime


@dataclass(frozen=True, repr=False)
class Timeline:
    """Turns times on the log's clock into operating hours and back, in the past and in the future.

    After the origin the stack follows `week`, the share of each hour of the week in which it has lately run.
    """

    past_log_h: FloatArray
    past_operating_h: FloatArray
    week: FloatArray
    started_at: datetime | None = None

    def __repr__(self) -> str:
        return f"Timeline(to {self.origin_h:,.0f} h, then {self.weekly_h:.0f} operating hours a week)"

    @property
    def origin_h(self) -> float:
        """The origin on the log's clock."""
        return float(self.past_log_h[-1])

    @property
    def weekly_h(self) -> float:
        """Operating hours in a week of the recent pattern."""
        return float(self.week.sum())

    def operating_h(self, log_h: ArrayLike) -> FloatArray:
        """The operating hours at each time on the log's clock."""
        log_h = np.asarray(log_h, dtype=float)
        behind_h = np.interp(log_h, self.past_log_h, self.past_log_h - self.past_operating_h)
        ahead_h = self._pattern_h(log_h) - self._pattern_h(self.origin_h)
        return np.where(log_h <= self.origin_h, log_h - behind_h, self.past_operating_h[-1] + ahead_h).round(
            6
        )

    def log_h(self, operating_h: ArrayLike) -> FloatArray:
        """The time on the log's clock at each age. An age at which the stack paused gives the restart."""
        operating_h = np.asarray(operating_h, dtype=float)
        ahead_h = operating_h - self.past_operating_h[-1]
        weeks, rest_h = np.divmod(self._pattern_h(self.origin_h) + ahead_h, self.weekly_h)
        future_h = WEEK_H * weeks + np.interp(rest_h, self._week_so_far_h(), np.arange(WEEK_H + 1))
        past_h = np.interp(operating_h, self.past_operating_h, self.past_log_h)
        return np.where(ahead_h <= 0, past_h, future_h).round(6)

    def date(self, log_h: float) -> str | None:
        """The day of a time on the log's clock, or None for a log without time stamps."""
        if self.started_at is None or self.started_at.year + log_h / (24 * 365) > LAST_YEAR:
            return None
        return (self.started_at + timedelta(hours=log_h)).date().isoformat()

    def stop_h(self, stop: Moment) -> float:
        """A stop, given in hours or as a date, on the log's clock."""
        if not isinstance(stop, str | datetime):
            return float(stop)
        if isinstance(stop, str):
            return self.stop_h(moment(argument("stops_h"), stop))
        if self.started_at is None:
            raise InputError(
                f"{argument('stops_h')} has the date {stop:%Y-%m-%d}, but the log has no time stamps. "
                "Give hours on its own clock."
            )
        return hours_since(self.started_at, stop)

    def _week_so_far_h(self) -> FloatArray:
        return np.concatenate([[0], np.cumsum(self.week)])

    def _pattern_h(self, log_h: ArrayLike) -> FloatArray:
        """The hours that the pattern would have run since hour 0."""
        weeks, hour = np.divmod(log_h, WEEK_H)
        return weeks * self.weekly_h + np.interp(hour, np.arange(WEEK_H + 1), self._week_so_far_h())


def moment(name: str, text: str) -> float | datetime:
    """Hours on the log's clock, or a date. The year comes first, since 03/04 is ambiguous."""
    with suppress(ValueError):
        if math.isfinite(float(text)):
            return float(text)
    try:
        return datetime.fromisoformat(text.strip())
    except ValueError:
        raise InputError(
            f"{name} must be a number of hours, or a date such as 2026-05-01 or 2026-05-01T14:30, "
            f"not {text!r}."
        ) from None


def timeline(
    time_h: FloatArray,
    running_h: FloatArray,
    origin_h: float,
    operating_h: float,
    started_at: datetime | None = None,
) -> Timeline:
    """The timeline of a stack that ran for `running_h` of each hour whose middle is `time_h`.

    `operating_h` is its age at the origin.
    """
    first_hour = int(np.floor(time_h[0]))
    hours = np.arange(first_hour, max(np.ceil(origin_h), first_hour + 1))
    share = np.zeros(len(hours))
    begun = time_h - 0.5 <= hours[-1]
    share[np.floor(time_h[begun]).astype(int) - first_hour] = running_h[begun]
    log_h = np.append(hours, origin_h)
    share = np.minimum(share / np.diff(log_h), 1).round(6)  # the origin may cut the last hour short
    paused_h = np.concatenate([[0], np.cumsum((1 - share) * np.diff(log_h))])
    age_h = operating_h - (origin_h - log_h) + (paused_h[-1] - paused_h)
    share[0] = 1  # what comes before the log's first row is no pause
    return Timeline(log_h, age_h.round(6), _usual_week(hours, share), started_at)


def _usual_week(hours: np.ndarray, share: FloatArray) -> FloatArray:
    """The mean share of running at each hour of the week, lately and without the one-off pauses."""
    ordinary = np.ones(len(hours), dtype=bool)
    for first, end in _one_off_pauses(share == 0):
        ordinary[max(first - 1, 0) : end + 1] = False  # with the hours in which it stopped and started
    if not share[ordinary].any():
        return np.ones(WEEK_H)
    recent = np.flatnonzero(ordinary)[-RECENT_WEEKS * WEEK_H :]
    if share[recent].sum() == 0:  # the usual pause is longer than those weeks
        return np.full(WEEK_H, share[ordinary].mean())
    hour_of_week = (hours[recent] % WEEK_H).astype(int)
    seen = np.bincount(hour_of_week, minlength=WEEK_H)
    total = np.bincount(hour_of_week, share[recent], WEEK_H)
    return np.where(seen > 0, total / np.maximum(seen, 1), share[recent].mean())


def _one_off_pauses(off: np.ndarray) -> list[tuple[int, int]]:
    """The pauses that are no part of the pattern, such as a holiday or a spell in storage.

    A night or a weekend belongs to the pattern if any other pause is near it. A longer one needs two
    others near it that are at least half as long.
    """
    firsts, ends = np.flatnonzero(np.diff(off, prepend=False, append=False)).reshape(-1, 2).T
    lengths = ends - firsts
    one_off = []
    for first, end, length in zip(firsts, ends, lengths, strict=True):
        reach = NEARBY_H + NEARBY_LENGTHS * length
        nearby = lengths[np.searchsorted(ends, first - reach) : np.searchsorted(firsts, end + reach)]
        repeats = len(nearby) >= 2 if length <= WEEKEND_H else np.sum(nearby >= length / 2) >= 3
        if not repeats:
            one_off.append((first, end))
    return one_off
