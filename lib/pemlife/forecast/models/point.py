"""Gives a model that forecasts a single curve a band, from its own errors inside the history."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from pemlife.core import FloatArray
from pemlife.forecast.history import PATHS, Forecast, History, replay
from pemlife.parallel import progress

TRIAL_SHARES = (0.5, 0.65, 0.8)  # of the history, at which the model is fitted again to see it err


class Predictor(Protocol):
    def predict(self, steps: int) -> FloatArray: ...


Fitter = Callable[[FloatArray], Predictor]


@dataclass(frozen=True)
class PointModel:
    """A fitted predictor of a regular hourly series, and the way to fit it again on less history."""

    history: History
    predictor: Predictor
    refit: Fitter
    seed: int

    def predict(self, horizon_h: float) -> FloatArray:
        """The curve alone, which spares the trial fits."""
        return _predict_at(self.predictor, self.history, self.history.future_h(horizon_h))

    @cached_property
    def trial_errors(self) -> tuple[FloatArray, FloatArray]:
        """The errors of the trial fits as lines (one row of offset and slope each), and what those leave."""
        lines, leftovers = [], []
        for share in progress(TRIAL_SHARES, "trial fits for the band"):
            cut = round(share * len(self.history.rplr))
            time_h, rplr = self.history.time_h[:cut], self.history.rplr[:cut]
            past = History(time_h, rplr, origin_h=time_h[-1] + 0.5)
            ahead_h = self.history.time_h[cut:] - past.time_h[-1]
            predicted = _predict_at(self.refit(past.regular()), past, self.history.time_h[cut:])
            error = self.history.rplr[cut:] - predicted
            slope, offset = np.polyfit(ahead_h, error, 1)
            lines.append((offset, slope))
            leftovers.append(error - offset - slope * ahead_h)
        return np.array(lines), np.concatenate(leftovers)

    def forecast(self, horizon_h: float) -> Forecast:
        return self.forecast_at(self.history.future_h(horizon_h))

    def forecast_at(self, time_h: FloatArray) -> Forecast:
        """The curve, with paths that err as the trials did. Student's t allows for how few they are."""
        curve, ahead_h = _predict_at(self.predictor, self.history, time_h), time_h - self.history.time_h[-1]
        lines, leftovers = self.trial_errors
        rng = np.random.default_rng(self.seed)
        drawn = rng.standard_t(len(lines), (PATHS, 2)) * np.sqrt(np.mean(lines**2, axis=0))
        errors = drawn[:, :1] + drawn[:, 1:] * ahead_h
        return Forecast(time_h, curve, curve + errors + replay(leftovers, ahead_h / self.history.step_h, rng))


def _predict_at(predictor: Predictor, history: History, time_h: FloatArray) -> FloatArray:
    """Steps count from the last value, which a gap may separate from the origin."""
    steps = np.maximum(np.round(time_h - history.time_h[-1]).astype(int), 1)
    return predictor.predict(int(steps[-1]))[steps - 1]
