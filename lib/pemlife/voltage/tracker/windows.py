"""Screening of channels, and the sliding windows of Eq. 38 (Liu et al. 2025, sections 3.2 and 3.3)."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pemlife.core import FloatArray

WINDOW = 10
THRESHOLD = 0.3
Rows = NDArray[np.intp]


def correlations(log: pd.DataFrame) -> pd.DataFrame:
    """Pearson's and Spearman's coefficient of each candidate with the voltage, and whether either passes 0.3.

    Time is no candidate. Nor are power and other voltages, which contain the answer.
    """
    names = [name for name in log.select_dtypes("number") if not name.endswith(("_h", "_w", "_v"))]
    voltage_rank, found = log.voltage_v.rank(), {}
    for name in names:  # one at a time, to keep the ranks of a long log small
        if log[name].count() > len(log) / 2 and log[name].min() < log[name].max() and voltage_rank.std() > 0:
            found[name] = (log[name].corr(log.voltage_v), log[name].rank().corr(voltage_rank))
    table = pd.DataFrame.from_dict(found, orient="index", columns=["pearson", "spearman"], dtype=float)
    return table.assign(kept=table.abs().max(axis=1) > THRESHOLD)


def longest_step_h(time_h: FloatArray) -> float:
    """Two samples further apart than this have a gap between them. It allows for a logger's jitter."""
    return 1.5 * float(np.quantile(np.diff(time_h), 0.9))


def run_starts(time_h: FloatArray, step_h: float) -> Rows:
    """For each row, the first row of its unbroken run."""
    return np.maximum.accumulate(np.arange(len(time_h)) * (np.diff(time_h, prepend=time_h[0]) > step_h))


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
        return np.concatenate(
            [self.measured.take(rows[:, :-1], 0), self.planned.take(rows[:, 1:], 0)], axis=2
        )
