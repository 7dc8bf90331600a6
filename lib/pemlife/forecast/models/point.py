"""Any function as a forecaster. One that gives a single curve gets a band from its errors in the history."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from pemlife.core import FloatArray, InputError
from pemlife.forecast.history import PATHS, Forecast, History, replay
from pemlife.parallel import progress

TRIAL_SHARES = (0.5, 0.65, 0.8)  # of the history, at which the model is fitted again to see it err

Function = Callable[[History, FloatArray], ArrayLike]


def _rows(function: Function, past: History, time_h: FloatArray) -> FloatArray:
    """What a function forecasts, as rows. It gets copies: a view would let it change or see the record."""
    own = replace(past, time_h=past.time_h.copy(), rplr=past.rplr.copy())
    rows = np.atleast_2d(np.asarray(function(own, time_h.copy()), dtype=float))
    if rows.shape[1:] != time_h.shape or not len(rows):
        raise InputError(
            f"A model must give RPLR at each of the {len(time_h):,} times, or rows of that length, "
            f"but from {past.origin_h:g} h it gave the shape {np.squeeze(rows).shape}."
        )
    if not np.isfinite(rows).all():
        raise InputError(f"From {past.origin_h:g} h, a model gave values that are not finite.")
    return rows


@dataclass(frozen=True)
class FunctionModel:
    """A `function(past, time_h)` on a history. `for_trials` is the same, or a cheaper one, for the band."""

    history: History
    function: Function
    for_trials: Function
    seed: int

    def predict(self, horizon_h: float) -> FloatArray:
        return self.curve_at(self.history.future_h(horizon_h))

    def curve_at(self, time_h: FloatArray) -> FloatArray:
        """The curve alone, which spares the trial fits."""
        return np.median(_rows(self.function, self.history, time_h), axis=0)

    @cached_property
    def trial_errors(self) -> tuple[FloatArray, FloatArray]:
        """The errors of the trial fits as lines (one row of offset and slope each), and what those leave."""
        history, lines, leftovers = self.history, [], []
        for share in progress(TRIAL_SHARES, "trial fits for the band"):
            cut = round(share * len(history.rplr))
            past, later_h = history.until(history.time_h[cut - 1] + 0.5), history.time_h[cut:]
            error = history.rplr[cut:] - _rows(self.for_trials, past, later_h)[0]
            ahead_h = later_h - past.time_h[-1]
            slope, offset = np.polyfit(ahead_h, error, 1)
            lines.append((offset, slope))
            leftovers.append(error - offset - slope * ahead_h)
        return np.array(lines), np.concatenate(leftovers)

    def forecast(self, horizon_h: float) -> Forecast:
        return self.forecast_at(self.history.future_h(horizon_h))

    def forecast_at(self, time_h: FloatArray) -> Forecast:
        """The function's own paths and their median, or its curve with paths that err as the trials did."""
        rows = _rows(self.function, self.history, time_h)
        if len(rows) > 1:
            return Forecast(time_h, np.median(rows, axis=0), rows, rows)
        lines, leftovers = self.trial_errors
        rng, ahead_h = np.random.default_rng(self.seed), time_h - self.history.time_h[-1]
        # Student's t allows for how few the trials are. Mirrored pairs keep the curve the median.
        drawn = rng.standard_t(len(lines), (PATHS // 2, 2)) * np.sqrt(np.mean(lines**2, axis=0))
        drawn = np.vstack([drawn, -drawn])
        smooth = rows + drawn[:, :1] + drawn[:, 1:] * ahead_h
        noise = replay(leftovers, ahead_h / self.history.step_h, rng)
        return Forecast(time_h, rows[0], smooth + noise, smooth)
