"""A fitted recovery model: what it says of the history, and its forecast."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pemlife.core import FloatArray
from pemlife.forecast.history import Forecast, History, mirrored
from pemlife.forecast.models.recovery.future import between, future_noise, future_rates_per_h, future_trends
from pemlife.forecast.models.recovery.reversible import TINY, Recoveries, recovery_columns, robust_weights
from pemlife.forecast.models.recovery.trend import Settings, Trends
from pemlife.forecast.models.recovery.wear import Wear
from pemlife.forecast.stops import draw_schedules_h

STOPS_FOR_GROWTH, GROWTH_ERROR = 3, 0.1  # its standard error over the history, as a share of the gain
PRESENT_VALUES = 3  # their median is the present level
STEEP_START = 0.02  # of the history, left out of its rate: a low power of age overshoots there


@dataclass(frozen=True, repr=False)
class RecoveryModel:
    """The trends that the history allows, and what was taken out to see them.

    `healed` marks the values in dips that are over. Future stops come after runs like `runs_h`.
    """

    history: History
    recoveries: Recoveries
    healed: np.ndarray
    wear: Wear
    trends: Trends
    runs_h: FloatArray
    follows_earlier: bool
    settings: Settings
    seed: int

    def __repr__(self) -> str:
        return f"Recovery model of {self.history.span_h:,.0f} h and {len(self.past_stops_h)} stops"

    @property
    def past_stops_h(self) -> FloatArray:
        stops_h = self.recoveries.starts_h[1:]
        return stops_h[stops_h < self.history.time_h[-1]]

    @property
    def gain_is_known(self) -> bool:
        """Whether a stop of this stack, or of those like it, has shown what comes back."""
        earlier = self.history.earlier.stacks if self.history.earlier and self.follows_earlier else ()
        return len(self.past_stops_h) > 0 or any(len(stack.runs_h) for stack in earlier)

    @cached_property
    def fitted(self) -> FloatArray:
        """The mean fit at the history's times, with any fall that has not healed."""
        time_h, stretches = self.history.time_h, self.trends.stretches
        # A step lies between one stretch's end and the next one's beginning.
        knots_h = np.unique([stretches.from_h + 0.5, stretches.to_h - 0.5])
        trend = np.interp(time_h, knots_h, self.trends.at(knots_h, with_dips=True).mean(axis=0))
        return trend + self.wear.at(time_h) + self.recoveries.at(time_h)

    @cached_property
    def residuals(self) -> FloatArray:
        return self.history.rplr - self.fitted

    def irreversible(self, time_h: FloatArray, with_dips: bool = False) -> FloatArray:
        """The RPLR that a stop would restore, on each path (rows). Times lie in the history."""
        trends = self.trends.at(time_h, with_dips) + self.wear.at(time_h)
        if not self.gain_is_known:
            return trends
        from_middle = (time_h - self.history.time_h[0]) / self.history.span_h - 0.5
        return trends + self.recoveries.sizes[0] + self.gain_growth * from_middle

    @cached_property
    def gain_growth(self) -> float:
        """How much more a stop gives back at the history's end than at its start, beyond the trend's fit.

        The trend takes a growing reversible loss for ageing. That forecasts well, but overstates the rate.
        """
        if len(self.past_stops_h) < STOPS_FOR_GROWTH:
            return 0.0
        time_h, gain = self.history.time_h, max(self.recoveries.sizes[0], TINY)
        age, fading = (time_h - time_h[0]) / self.history.span_h - 0.5, self.recoveries.at(time_h) / gain
        root_weights = np.sqrt(robust_weights(self.residuals))
        columns = np.column_stack([age, age * fading, np.ones_like(age), fading]) * root_weights[:, None]
        tilt, growth, *_ = np.linalg.lstsq(columns, self.residuals * root_weights)[0]
        # Recoveries scatter from stop to stop, so a small growth is mostly chance.
        measured = tilt + growth
        return float(measured * measured**2 / (measured**2 + (GROWTH_ERROR * gain) ** 2))

    def _rate_per_h(self, from_h: float) -> FloatArray:
        history = self.history
        before, now = self.irreversible(np.array([from_h, history.time_h[-1]])).T
        growth_error = GROWTH_ERROR * self.recoveries.sizes[0] * (len(self.past_stops_h) > 0)
        uncertainty = np.hypot(growth_error / history.span_h, history.rate_uncertainty_per_h)
        errors = uncertainty * mirrored(np.random.default_rng([self.seed, 2]))
        return (before - now) / (history.time_h[-1] - from_h) + errors

    def rate_per_h(self) -> FloatArray:
        """Draws of the present rate of irreversible loss. A step is no rate."""
        return self._rate_per_h(self.history.time_h[-1] - 0.25)

    def mean_rate_per_h(self) -> FloatArray:
        """Draws of the rate of irreversible loss over the whole history."""
        return self._rate_per_h(self.history.time_h[0] + STEEP_START * self.history.span_h)

    def predict(self, horizon_h: float) -> FloatArray:
        return self.curve_at(self.history.future_h(horizon_h))

    def forecast(self, horizon_h: float) -> Forecast:
        return self.forecast_at(self.history.future_h(horizon_h))

    @cached_property
    def _future(self) -> FloatArray:
        history, rng = self.history, np.random.default_rng([self.seed, 4])
        present = self.fitted[-1] - self.recoveries.at(history.time_h[-1:]).item()
        present += np.median(self.residuals[-PRESENT_VALUES:])
        rates = future_rates_per_h(history, self.trends, self.settings, self.follows_earlier, rng)
        return future_trends(history, self.trends, self.wear, rates, present, rng)

    def _future_recoveries(self, time_h: FloatArray) -> FloatArray:
        """What the last stop and the coming ones give back: a row for each of a few schedules of stops."""
        past, rng = self.recoveries, np.random.default_rng([self.seed, 1])
        schedules_h = draw_schedules_h(past.starts_h, self.runs_h, self.history.origin_h, time_h[-1], rng)
        return np.array([recovery_columns(time_h, each, past.fade_h) @ past.sizes for each in schedules_h])

    def trend_at(self, time_h: FloatArray) -> FloatArray:
        """The forecast's curve at rising times, without the recoveries."""
        return between(np.median(self._future, axis=0), time_h - self.history.time_h[-1])

    def curve_at(self, time_h: FloatArray) -> FloatArray:
        return np.maximum(self.trend_at(time_h) + self._future_recoveries(time_h).mean(axis=0), -1)

    def forecast_at(self, time_h: FloatArray) -> Forecast:
        """Trend, recoveries and noise at rising times. Each has its own stream: more times only add."""
        ahead_h, recoveries = time_h - self.history.time_h[-1], self._future_recoveries(time_h)
        memory_h, rng = float(np.median(self.trends.memory_h)), np.random.default_rng([self.seed, 5])
        smooth = between(self._future, ahead_h)
        paths = smooth + future_noise(self.residuals, memory_h, ahead_h, self.history.step_h, rng)
        for number, recovery in enumerate(recoveries):
            paths[number :: len(recoveries)] += recovery
        smooth += recoveries.mean(axis=0)
        curve = self.trend_at(time_h) + recoveries.mean(axis=0)
        return Forecast(time_h, *(np.maximum(each, -1, out=each) for each in (curve, paths, smooth)))
