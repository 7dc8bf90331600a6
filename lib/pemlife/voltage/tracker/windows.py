"""The sliding windows of Eq. 38 (Liu et al. 2025, section 3.3), and the gaps that no window may cross."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pemlife.core import FloatArray
from pemlife.voltage.tracker.static import StaticModel

WINDOW = 10
JITTER = 1.5  # a step up to this many times the usual one is no gap
RECENT_STEPS = 5  # their median is the present sampling interval
Rows = NDArray[np.intp]


@dataclass(frozen=True)
class Inputs:
    """All that turns a log into a network's windows. It comes from the training span alone."""

    static: StaticModel
    step_h: float
    channels: tuple[str, ...]
    centre: FloatArray
    scale: FloatArray


def longest_step_h(time_h: FloatArray) -> float:
    """The longest step between samples that this log's own sampling explains."""
    return JITTER * float(np.quantile(np.diff(time_h), 0.9))


def run_starts(time_h: FloatArray, step_h: float) -> Rows:
    """For each row, the first row of its unbroken run.

    A step over `step_h` is a gap, unless the steps just before it were as long: then the logger has slowed.
    """
    steps_h = np.diff(time_h, prepend=time_h[0])
    long = np.flatnonzero(steps_h > step_h)
    just_before = np.maximum(long[:, None] - np.arange(1, RECENT_STEPS + 1), 0)
    gaps = long[steps_h[long] > JITTER * np.median(steps_h[just_before], axis=1)]
    starts = np.zeros(len(time_h), np.intp)
    starts[gaps] = gaps
    return np.maximum.accumulate(starts)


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

    def spans(self, targets: Rows) -> Rows:
        """Rows n − 10 to n for each target n. After a gap, the run's first row stands in for older ones."""
        return np.maximum(targets[:, None] + np.arange(-WINDOW, 1), self.starts[targets, None])

    def __getitem__(self, targets: Rows) -> NDArray[np.floating]:
        """Eq. 38, as (targets, 10, features): a past sample's measurements beside the next one's plan."""
        rows = self.spans(targets)
        past, following = rows[:, :-1], rows[:, 1:]
        return np.concatenate([self.measured.take(past, 0), self.planned.take(following, 0)], axis=2)


def scaled_windows(
    time_h: FloatArray, measured: list[FloatArray], planned: list[FloatArray], inputs: Inputs
) -> Windows:
    """Windows over the features, scaled as in training. A missing value becomes its feature's centre."""
    table = np.empty((len(time_h), len(inputs.scale)), np.float32)
    for column, values in enumerate(measured + planned):
        scaled = (values - inputs.centre[column]) / inputs.scale[column]
        table[:, column] = np.nan_to_num(scaled, posinf=0, neginf=0)
    scaled_measured, scaled_planned = np.hsplit(table, [len(measured)])
    return Windows(scaled_measured.copy(), scaled_planned.copy(), run_starts(time_h, inputs.step_h))
