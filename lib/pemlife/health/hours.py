"""Readings by the hour, and what an hour's loads together say about the rated one."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from pemlife.core import FloatArray
from pemlife.health.changes import swings
from pemlife.health.clock import Clock
from pemlife.health.curve import HELD_POWER, curve_terms
from pemlife.health.recoveries import usual_step_h
from pemlife.health.robust import DAY, numbered
from pemlife.health.tally import LOAD_CHANGE

NOTABLE_EFFECT = 0.002  # of the voltage: a smaller correction is not made
REGULAR_ROWS = 0.005  # a load in regular use has at least this share of the rows
LAGS_H = (1, 5, DAY, 4 * DAY)  # between the hours that are compared
MOST_CONTRASTS = 8_000  # of one kind; more are sampled


@dataclass(frozen=True)
class Hours:
    """For each reading: the `number` of its hour, its `load` over the rated one, its `rows` and `weight`.

    For each hour: its middle, its first row's time, its age and its `run`, the number of starts so far.
    If the test `holds_power`, the current answers the voltage, and its swings say nothing of the curve.
    """

    number: np.ndarray
    load: FloatArray
    rows: np.ndarray
    weight: FloatArray
    time_h: FloatArray
    first_h: FloatArray
    age_h: FloatArray
    run: np.ndarray
    holds_power: bool

    @cached_property
    def _shares(self) -> tuple[np.ndarray, FloatArray]:
        return numbered(self.number)[1], self.weight / np.bincount(self.number, self.weight)[self.number]

    def mean(self, values: FloatArray) -> FloatArray:
        """The weighted hourly mean of one value, or of one row of values, for each reading."""
        opens, share = self._shares
        return np.add.reduceat((values.T * share).T, opens)

    @cached_property
    def log_load(self) -> FloatArray:
        return self.mean(np.log(self.load))

    @cached_property
    def at_other_loads(self) -> np.ndarray:
        """The readings whose load differs from their hour's."""
        at = np.flatnonzero(np.abs(np.log(self.load) - self.log_load[self.number]) > LOAD_CHANGE / 2)
        return at[self.number[at] % (len(at) // MOST_CONTRASTS + 1) == 0]

    @cached_property
    def day(self) -> int:
        """A day, in values."""
        return max(round(DAY / usual_step_h(self.age_h)), 1)

    @cached_property
    def lags(self) -> list[int]:
        """`LAGS_H` in values."""
        lags = {max(round(lag_h / usual_step_h(self.age_h)), 1) for lag_h in LAGS_H}
        return sorted(lag for lag in lags if 2 * lag < len(self.age_h))

    @cached_property
    def load_swings(self) -> bool:
        """Whether the log shows its own curve again and again."""
        mixed = len(self.at_other_loads) > len(self.age_h) / 4
        often = mixed or swings(self.log_load, self.lags, LOAD_CHANGE / 2, noisy=False)
        return often and not self.holds_power

    @cached_property
    def _rated_hours(self) -> tuple[np.ndarray, int]:
        """The hours at the rated load, and an absence of it that would be unusually long."""
        seen = np.unique(self.number[np.abs(self.load - 1) < LOAD_CHANGE])
        return seen, 2 * max(np.diff(seen).max(initial=0), self.day)

    @property
    def uprated_at(self) -> int | None:
        """The first hour at the rated load, if the log began long without it."""
        seen, long = self._rated_hours
        return int(seen[0]) if len(seen) and seen[0] > long else None

    @property
    def derated_after(self) -> int | None:
        """The last hour at the rated load, if it has long been absent since."""
        seen, long = self._rated_hours
        return int(seen[-1]) if len(seen) and self.number[-1] - seen[-1] > long else None

    @property
    def logged_starts(self) -> np.ndarray:
        """The hours that open a run by the clock."""
        return numbered(self.run)[1]

    @cached_property
    def curve_terms(self) -> FloatArray:
        return np.column_stack(list(curve_terms(self.load).values()))

    def _contrasts(self, values: FloatArray, means: FloatArray) -> FloatArray:
        within, moved = self.at_other_loads, np.abs(np.diff(self.log_load)) > LOAD_CHANGE
        return np.concatenate([values[within] - means[self.number[within]], np.diff(means, axis=0)[moved]])

    @cached_property
    def _load_solver(self) -> tuple[FloatArray, np.ndarray]:
        hourly = self.mean(self.curve_terms)
        design = self._contrasts(self.curve_terms, hourly)
        return hourly, np.linalg.solve(design.T @ design + 1e-4 * np.eye(design.shape[1]), design.T)

    def at_rated(self, values: FloatArray, follows_load: bool = True) -> FloatArray:
        """Hourly means of a sensor or a cell, less what follows from the load alone. NaN is passed over."""
        known = np.isfinite(values)
        with np.errstate(invalid="ignore"):
            means = self.mean(np.where(known, values, 0)) / self.mean(known)
        if not follows_load:
            return means
        hourly_terms, solver = self._load_solver
        return means - hourly_terms @ (solver @ np.nan_to_num(self._contrasts(values, means)))


def hours_of(used: pd.DataFrame, clock: Clock, rated_a: float, favour_rated: bool = True) -> Hours:
    """Group readings by the hour. Loads near the rated one say most about it, and weigh most."""
    number, opens = numbered(used["hour"].to_numpy())
    hour, first_h = used["hour"].to_numpy()[opens], used["first_h"].to_numpy()[opens]
    last_h = np.maximum.reduceat(used["last_h"].to_numpy(), opens)
    load, rows = used["current_a"].to_numpy() / rated_a, used["rows"].to_numpy()
    tenths = np.round(load, 1).clip(min=0.1)  # so that a steady load keeps its plain mean
    log_v = np.log(used["voltage_v"].to_numpy())
    holds_power = bool(np.std(np.log(load) + log_v) < HELD_POWER * np.std(log_v))
    nearness = np.minimum(tenths, 1 / tenths) ** 6 if favour_rated and not holds_power else 1.0
    age_h = (clock.age_h(hour) + clock.age_h(hour + 1)) / 2
    run = np.searchsorted(clock.starts_h, (first_h + last_h) / 2, "right")
    return Hours(number, load, rows, rows * nearness, hour + 0.5, first_h, age_h, run, holds_power)
