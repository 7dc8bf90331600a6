"""The naive forecasts that every score stands beside."""

from dataclasses import dataclass

import numpy as np

from pemlife.core import FloatArray


@dataclass(frozen=True)
class Line:
    """A straight line on from the last value."""

    last: float
    slope_per_h: float

    def predict(self, steps: int) -> FloatArray:
        return self.last + self.slope_per_h * np.arange(1, steps + 1)


def fit_last_value(values: FloatArray) -> Line:
    """Nothing changes."""
    return Line(values[-1], 0.0)


def fit_drift(values: FloatArray) -> Line:
    """The line through the first and the last hourly value goes on."""
    return Line(values[-1], (values[-1] - values[0]) / (len(values) - 1))
