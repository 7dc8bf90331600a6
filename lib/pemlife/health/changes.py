"""How the load and the conditions move: in swings both ways, or once, from one level to another."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from pemlife.core import FloatArray
from pemlife.health.robust import DAY, SEVERAL, stretches, white_noise

OFTEN = 0.1  # of the time, each way
CLEAR_OF_NOISE = 4  # standard deviations
BEYOND_SWINGS = 3  # times their size, for a change to be one-off
MOST_CHANGES = 40


@dataclass(frozen=True)
class Change:
    """A one-off change, between the last hour `before` it and the first `after` it, and steepest `at`.

    `moved` is the ln V by which the voltage moved beyond its routine, beside the `typical` effect.
    Its `verdict` says whether the change could have caused that.
    """

    before: int
    at: int
    after: int
    moved: float = 0.0
    typical: float = 0.0
    verdict: Literal["explained", "worse", "better"] = "explained"


def _both_ways(values: FloatArray, lag: int) -> float:
    """The size of move that is often made in each direction."""
    down, up = np.quantile(values[lag:] - values[:-lag], [OFTEN, 1 - OFTEN])
    return float(min(up, -down))


def swings(values: FloatArray, lags: list[int], least: float, noisy: bool = True) -> bool:
    """Whether a series often rises and falls by `least` and, if it is `noisy`, by more than its noise."""
    limit = max(least, CLEAR_OF_NOISE * white_noise(values) if noisy else 0)
    return any(_both_ways(values, lag) > limit for lag in lags)


def find_changes(series: list[tuple[FloatArray, float]], lag: int = DAY) -> list[Change]:
    """The one-off steps and ramps of some series, each with the least move in a day that counts.

    Each value is set against the one a day earlier, so that a daily swing is no change.
    """
    count = len(series[0][0])
    lag = max(min(lag, count // 3), 1)  # a short log has no day to compare with
    changing, pace = np.zeros(count, bool), np.zeros(count)
    for values, least in series if count > SEVERAL else []:
        limit = max(least, BEYOND_SWINGS * _both_ways(values, lag))
        moved = values - np.r_[np.full(lag, np.median(values[:3])), values[:-lag]]
        for part in [*stretches(moved > limit), *stretches(moved < -limit)]:
            # A step shows for a day after it. A briefer stretch is an excursion, or its echo.
            last = max(part.stop - lag, part.start) if part.stop < count else part.start
            around = values[max(part.start - 2, 0) : last + 2]
            if np.ptp(around) > limit / 2 and (part.stop - part.start >= lag / 2 or part.stop == count):
                during = slice(max(part.start - 1, 0), last + 1)
                changing[during] = True
                pace[during] += np.abs(np.diff(values, prepend=values[0]))[during] / limit
    changes = [
        Change(
            max(part.start - 1, 0), max(part.start + int(pace[part].argmax()), 1), min(part.stop, count - 1)
        )
        for part in stretches(changing)
    ]
    largest = sorted(changes, key=lambda change: -pace[change.before : change.after + 1].sum())
    return sorted(largest[:MOST_CHANGES], key=lambda change: change.at)
