"""The sliding windows of Eq. 38 (Liu et al. 2025, section 3.3), and the gaps that no window may cross."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

from pemlife.core import FloatArray
from pemlife.voltage.tracker.static import StaticModel

WINDOW = 10
JITTER = 1.5  # a step up to this many times the usual one is no gap
RECENT_STEPS = 5  # most of them show the present sampling interval
HISTORY = WINDOW + RECENT_STEPS + 1  # rows before a sample that decide its window
LONG_AGO_H = -1e9  # the time of a sample before the first
COLUMNS = ("time_h", "current_a", "voltage_v")
Rows = NDArray[np.intp]


@dataclass(frozen=True)
class Inputs:
    """All that turns a log into a network's windows. It comes from the training span alone."""

    static: StaticModel
    step_h: float
    channels: tuple[str, ...]
    centre: FloatArray
    scale: FloatArray

    def scaled(self, features: list[Tensor]) -> Tensor:
        """A column for each feature, scaled as in training. A missing value becomes its feature's centre."""
        table = (torch.stack(features, 1) - torch.from_numpy(self.centre)) / torch.from_numpy(self.scale)
        return table.where(table.abs() < torch.inf, 0)


def rows_of(log: pd.DataFrame, channels: tuple[str, ...] = ()) -> Tensor:
    """Time, current, voltage and the channels. An empty cell holds its channel's last value."""
    return torch.from_numpy(np.hstack([log[list(COLUMNS)], log[list(channels)].ffill()], dtype=float))


def previous(values: Tensor) -> Tensor:
    """For each row the value of the row before; the first has its own."""
    return torch.cat([values[:1], values[:-1]])


def longest_step_h(time_h: FloatArray) -> float:
    """The longest step between samples that this log's own sampling explains."""
    return JITTER * float(np.quantile(np.diff(time_h), 0.9))


def follows_gap(time_h: Tensor, step_h: float) -> Tensor:
    """A step over `step_h` is a gap, unless the steps just before were as long: the logger has slowed."""
    steps_h = time_h - previous(time_h)
    usual_h = torch.cat([steps_h.new_zeros(RECENT_STEPS), JITTER * steps_h[:-1]])
    as_long = (steps_h[:, None] <= usual_h.unfold(0, RECENT_STEPS, 1)).sum(1)
    return (steps_h < 0) | ((steps_h > step_h) & (as_long <= RECENT_STEPS // 2))


def run_starts(time_h: FloatArray, step_h: float) -> Rows:
    """For each row, the first row of its unbroken run."""
    return np.maximum.accumulate(follows_gap(torch.tensor(time_h), step_h).numpy() * np.arange(len(time_h)))


def cut(measured: Tensor, planned: Tensor, targets: Tensor, starts: Tensor) -> Tensor:
    """Eq. 38, as (targets, 10, features): a past sample's measurements beside the next one's plan.

    After a gap, the first row of the target's run, in `starts`, stands in for older ones.
    """
    rows = torch.maximum(targets[:, None] + torch.arange(-WINDOW, 1), starts[:, None])
    return torch.cat([measured[rows[:, :-1]], planned[rows[:, 1:]]], 2)


@dataclass(frozen=True)
class Windows:
    """Windows over a log, cut out only when a batch is asked for.

    `measured` holds what is known of a sample once it has passed, and `planned` what is known beforehand.
    """

    measured: NDArray[np.floating]
    planned: NDArray[np.floating]
    starts: Rows

    @property
    def targets(self) -> Rows:
        """The rows that have a past. The first of each run has none."""
        return np.flatnonzero(self.starts < np.arange(len(self.starts)))

    def __getitem__(self, targets: Rows) -> NDArray[np.floating]:
        arrays = self.measured, self.planned, targets, self.starts[targets]
        return cut(*map(torch.from_numpy, arrays)).numpy()


def scaled_windows(rows: Tensor, features: list[Tensor], inputs: Inputs) -> Windows:
    """Windows over the features of `rows`, of which the voltage's and the channels' are measured."""
    measured, planned = np.hsplit(inputs.scaled(features).float().numpy(), [1 + len(inputs.channels)])
    return Windows(measured, planned, run_starts(rows[:, 0].numpy(), inputs.step_h))
