"""A fitted recovery model: what it says of the history, and its forecast."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pemlife.core import FloatArray
from pemlife.forecast.history import PATHS, Forecast, History
from pemlife.forecast.models.recovery.future import future_recoveries, future_residuals, future_trend
from pemlife.forecast.models.recovery.like import EarlierCourse
from pemlife.forecast.models.recovery.regression import TINY, Fits
from pemlife.forecast.models.recovery.terms import COURSE, GAIN, LEVEL, RECOVERY, Course, recovery_columns
from pemlife.forecast.models.recovery.wear import Wear
from pemlife.health.robust import spread

RATE_DOUBT, GROWTH_DOUBT = 2.5, 0.15  # over the history: in units of the misfit, and of the gain
STOPS_FOR_GROWTH = 3
STEEP_START = 0.02  # of the history, left out of its rate: a low power of age overshoots there
DIP_SPREADS = 4


@dataclass(frozen=True, repr=False)
class RecoveryModel:
    """The fit of each course of loss, and its weight.

    `weights` make the forecast, and `fit_weights`, which go by fit alone, describe the past. `clearness`
    runs from 0, where the usual courses stand, to 1, where the two sets of weights are the same.
    `likeness` is the share of both that earlier stacks have. Future stops come after runs like `runs_h`.
    """

    history: History
    restarts_h: FloatArray
    runs_h: FloatArray
    fade_h: float
    wear: Wear
    courses: tuple[Course | EarlierCourse, ...]
    fits: Fits
    weights: FloatArray
    fit_weights: FloatArray
    clearness: float
    likeness: float
    seed: int

    def __repr__(self) -> str:
        chosen = [
            f"{course} {weight:.0%}"
            for course, weight in zip(self.courses, self.weights, strict=True)
            if weight > 0.05
        ]
        seen = f"{self.history.span_h:,.0f} h and {len(self.past_stops_h)} stops"
        return f"Recovery model of {seen}: {', '.join(chosen)}"

    @property
    def past_stops_h(self) -> FloatArray:
        return self.restarts_h[1:][self.restarts_h[1:] < self.history.time_h[-1]]

    @property
    def follows_earlier(self) -> bool:
        """Whether earlier stacks have at least half of the say."""
        return self.likeness >= 0.5

    @property
    def gain_is_known(self) -> bool:
        """Whether a stop of this stack, or of those like it, has shown what comes back."""
        return len(self.past_stops_h) > 0 or self.follows_earlier

    @property
    def coefficients(self) -> FloatArray:
        return self.weights @ self.fits.coefficients

    def age(self, time_h: FloatArray) -> FloatArray:
        """Hours since the history began, as a share of its length."""
        return np.maximum(time_h - self.restarts_h[0], 0) / self.history.span_h

    def trends(self, time_h: FloatArray, course: np.ndarray, coefficients: FloatArray) -> FloatArray:
        """RPLR long after any stop (columns are times), for each row of coefficients on its course."""
        age, trends = self.age(time_h), np.empty((len(course), len(time_h)))
        for number in np.unique(course):
            columns = self.courses[number].columns(age)
            trends[course == number] = coefficients[course == number, COURSE] @ columns.T
        return trends + coefficients[:, [LEVEL]] + self.wear.at(time_h)

    def fitted_trends(self, time_h: FloatArray) -> FloatArray:
        """Each course's own best trend, as a row."""
        return self.trends(time_h, np.arange(len(self.courses)), self.fits.coefficients)

    def fitted_courses(self, time_h: FloatArray) -> FloatArray:
        """Each course's whole fit, recoveries included, as a row."""
        trends = self.fitted_trends(time_h)
        recovery = recovery_columns(time_h, self.restarts_h, self.fade_h)
        return trends + self.fits.coefficients[:, RECOVERY] @ recovery.T

    @property
    def fitted(self) -> FloatArray:
        """The fit at the history's times."""
        return self.weights @ self.fitted_courses(self.history.time_h)

    @property
    def in_dip(self) -> np.ndarray:
        """Which values of the history lie far below the best fit."""
        residuals = self.history.rplr - self.fit_weights @ self.fitted_courses(self.history.time_h)
        return residuals < -DIP_SPREADS * max(spread(residuals), TINY)

    def draw(self, weights: FloatArray) -> tuple[np.ndarray, FloatArray]:
        """A course for each path, in proportion to the weights, and coefficients around that course's fit."""
        rng = np.random.default_rng([self.seed, 0])
        # Paths come in mirrored pairs, which steadies the median.
        pairs = np.searchsorted(np.cumsum(weights), (np.arange(PATHS // 2) + 0.5) / (PATHS // 2))
        pairs = rng.permutation(pairs)
        root = np.linalg.cholesky(self.fits.covariance)[pairs]
        errors = (root @ rng.normal(size=(*root.shape[:2], 1)))[..., 0]
        course = np.tile(pairs, 2)
        return course, self.fits.coefficients[course] + np.vstack([errors, -errors])

    def irreversible(self, time_h: FloatArray) -> FloatArray:
        """The RPLR that a stop would restore, on each draw (rows). Times lie in the history."""
        course, coefficients = self.draw(self.fit_weights)
        trends = self.trends(time_h, course, coefficients)
        if not self.gain_is_known:
            return trends
        return trends + coefficients[:, [GAIN]] + self.gain_growth * (self.age(time_h) - 0.5)

    @cached_property
    def gain_growth(self) -> float:
        """How much more a stop gives back at the history's end than at its start, beyond the trend's fit.

        The trend takes a growing reversible loss for ageing. That forecasts well, but overstates the rate.
        """
        if len(self.past_stops_h) < STOPS_FOR_GROWTH:
            return 0.0
        time_h = self.wear.time_h  # of the fitted values
        age, shape = self.age(time_h) - 0.5, self.coefficients[RECOVERY]
        fading = recovery_columns(time_h, self.restarts_h, self.fade_h) @ shape / max(shape[0], TINY)
        root_weights = np.sqrt(self.fit_weights @ self.fits.weights)
        columns = np.column_stack([age, age * fading, np.ones_like(age), fading]) * root_weights[:, None]
        tilt, growth, *_ = np.linalg.lstsq(columns, self.fit_weights @ self.fits.residuals * root_weights)[0]
        # Recoveries scatter from stop to stop, so a small growth is mostly chance.
        measured, by_chance = tilt + growth, GROWTH_DOUBT * max(shape[0], TINY)
        return float(measured * measured**2 / (measured**2 + by_chance**2))

    def _rate_per_h(self, from_share: float) -> FloatArray:
        time_h = np.interp([from_share, 1], [0, 1], self.history.time_h[[0, -1]])
        before, now = self.irreversible(time_h).T
        # No course follows the slow noise, and the growth of recoveries is rough: both add doubt.
        unmodelled = (1 - self.likeness) * np.hypot(
            RATE_DOUBT * np.sqrt(self.fits.misfit.min()), GROWTH_DOUBT * self.coefficients[GAIN]
        )
        doubt_per_h = np.hypot(
            unmodelled / self.history.span_h / np.sqrt(1 - from_share), self.history.rate_doubt_per_h
        )
        errors = doubt_per_h * np.random.default_rng([self.seed, 2]).normal(size=PATHS // 2)
        return (before - now) / (time_h[1] - time_h[0]) + np.concatenate([errors, -errors])

    def rate_per_h(self) -> FloatArray:
        """Draws of the rate of irreversible loss over the last tenth of the history."""
        return self._rate_per_h(0.9)

    def mean_rate_per_h(self) -> FloatArray:
        """Draws of the rate of irreversible loss over the whole history."""
        return self._rate_per_h(STEEP_START)

    def predict(self, horizon_h: float) -> FloatArray:
        return self.forecast(horizon_h).rplr

    def forecast(self, horizon_h: float) -> Forecast:
        return self.forecast_at(self.history.future_h(horizon_h))

    def forecast_at(self, time_h: FloatArray) -> Forecast:
        """The sum of `parts`."""
        trend, *others = self.parts(time_h).values()
        best, paths = trend.rplr, trend.paths
        for part in others:
            best += part.rplr
            paths += part.paths
        return Forecast(time_h, np.maximum(best, -1), np.maximum(paths, -1, out=paths))

    def parts(self, time_h: FloatArray) -> dict[str, Forecast]:
        """Trend, recoveries and noise at rising times. Each has its own stream: more times only add."""
        trend_rng, stop_rng, noise_rng = np.random.default_rng([self.seed, 1]).spawn(3)
        course, coefficients = self.draw(self.weights)
        return {
            "trend": future_trend(self, course, coefficients, time_h, trend_rng),
            "recoveries": future_recoveries(self, coefficients, time_h, stop_rng),
            "noise": future_residuals(self, course, coefficients, time_h, noise_rng),
        }
