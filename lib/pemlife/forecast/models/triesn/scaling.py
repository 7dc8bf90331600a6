"""What the reservoirs and the comparators learn from a series, and the way back to its units."""

from dataclasses import dataclass

import numpy as np

from pemlife.core import FloatArray


@dataclass(frozen=True)
class Oscillation:
    """A series that swings about zero, learnt as it is. `signal` has unit spread."""

    signal: FloatArray
    scale: float

    def restore(self, forecast: FloatArray) -> FloatArray:
        return self.scale * forecast


@dataclass(frozen=True)
class Trend:
    """A series that goes somewhere. A tanh network cannot reach new levels, so it learns the increments.

    `signal` is each increment's departure from `mean_step`, with unit spread. `room` is the range over
    which the series has strayed from its mean rate.
    """

    signal: FloatArray
    scale: float
    last: float
    mean_step: float
    room: float

    def restore(self, forecast: FloatArray) -> FloatArray:
        # A closed loop can settle on any increment, and the sum would then run away. So a forecast may
        # stray from the mean rate only as far as the history did.
        strayed = self.room * np.tanh(self.scale / (self.room or 1) * forecast.cumsum())
        return self.last + self.mean_step * np.arange(1, len(forecast) + 1) + strayed


def oscillation(values: FloatArray) -> Oscillation:
    scale = values.std()
    return Oscillation(values / (scale or 1), scale)


def trend(values: FloatArray) -> Trend:
    increments = np.diff(values)
    departures = oscillation(increments - increments.mean())
    room = np.ptp(values - np.linspace(values[0], values[-1], len(values)))
    return Trend(departures.signal, departures.scale, values[-1], increments.mean(), room)
