"""The default forecaster: irreversible loss, a recovery after each stop, and dips that heal.

`terms` states the model. Each course of loss gets a robust fit. Real stacks mostly age ever more slowly,
and a bend in a short record is more often noise than a knee. So the forecast is the plain mean of four
usual courses, unless the history clearly rules them out; then the courses count by how well they fit.
"""

from dataclasses import dataclass

import numpy as np

from pemlife.core import FloatArray
from pemlife.forecast.history import PATHS, Forecast, History
from pemlife.forecast.models.recovery.future import future_recoveries, future_residuals, future_trend
from pemlife.forecast.models.recovery.regression import TINY, Fits, robust_fits
from pemlife.forecast.models.recovery.terms import (
    COURSE,
    COURSES,
    FADE_SHARE,
    GAIN,
    LEVEL,
    RECOVERY,
    Course,
    recovery_columns,
)
from pemlife.forecast.stops import recent_runs_h, restarts_h, spread, usual_run_h

MOST_VALUES = 3000  # a longer history is fitted on a sample
NO_STOP_RUN = 0.25  # of the history: the usual run before any stop has been seen
# The usual courses stand up to the first excess of misfit, and have no special place from the second.
UNCLEAR, CLEAR = 1.5, 2.5
NOISE_ALLOWANCE, RUN_ALLOWANCE = 0.3, 2.5
SHARPNESS = 1.5  # a course's weight falls with this power of its misfit
COEFFICIENT_DOUBT = 1.5  # noise outlasts a stretch, so a fit is less sure than its own covariance says
RATE_DOUBT, GAIN_GROWTH = 2.5, 0.2  # over the history: in units of the misfit, and of the gain
DIP_SPREADS = 4


@dataclass(frozen=True)
class RecoveryModel:
    """The fit of each course, its weight, and the course and coefficients drawn for each path.

    `weights` make the forecast, and `fit_weights`, which go by fit alone, describe the past. `clearness`
    runs from 0, where the usual courses stand, to 1, where the two sets of weights are the same.
    """

    history: History
    restarts_h: FloatArray
    fade_h: float
    courses: tuple[Course, ...]
    fits: Fits
    weights: FloatArray
    fit_weights: FloatArray
    clearness: float
    seed: int

    @property
    def past_stops_h(self) -> FloatArray:
        return self.restarts_h[1:][self.restarts_h[1:] < self.history.time_h[-1]]

    @property
    def coefficients(self) -> FloatArray:
        return self.weights @ self.fits.coefficients

    def age(self, time_h: FloatArray) -> FloatArray:
        """Hours since the history began, as a share of its length."""
        return np.maximum(time_h - self.restarts_h[0], 0) / self.history.span_h

    def trends(self, time_h: FloatArray, course: np.ndarray, coefficients: FloatArray) -> FloatArray:
        """RPLR long after any stop (columns are times), for each row of coefficients on its course."""
        columns = np.array([each.columns(self.age(time_h)) for each in self.courses])
        trends = np.empty((len(course), len(time_h)))
        for number in np.unique(course):
            trends[course == number] = coefficients[course == number, COURSE] @ columns[number].T
        return trends + coefficients[:, [LEVEL]]

    def fitted_courses(self, time_h: FloatArray) -> FloatArray:
        """Each course's whole fit, recoveries included, as a row."""
        trends = self.trends(time_h, np.arange(len(self.courses)), self.fits.coefficients)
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
        return residuals < -DIP_SPREADS * max(float(spread(residuals)), TINY)

    def draw(self, weights: FloatArray) -> tuple[np.ndarray, FloatArray]:
        """A course for each path, in proportion to the weights, and coefficients around that course's fit."""
        rng = np.random.default_rng([self.seed, 0])
        # Paths come in mirrored pairs, which steadies the median.
        pairs = np.searchsorted(np.cumsum(weights), (np.arange(PATHS // 2) + 0.5) / (PATHS // 2))
        pairs = rng.permutation(pairs)
        root = np.linalg.cholesky(self.fits.covariance)[pairs]
        errors = COEFFICIENT_DOUBT * (root @ rng.normal(size=(*root.shape[:2], 1)))[..., 0]
        course = np.tile(pairs, 2)
        return course, self.fits.coefficients[course] + np.vstack([errors, -errors])

    def irreversible(self, time_h: FloatArray) -> FloatArray:
        """The RPLR that a stop would restore, on each draw (rows). Before any stop, no gain is counted."""
        course, coefficients = self.draw(self.fit_weights)
        trends = self.trends(time_h, course, coefficients)
        return trends + coefficients[:, [GAIN]] if len(self.past_stops_h) else trends

    def _rate_per_h(self, from_share: float) -> FloatArray:
        time_h = np.interp([from_share, 1], [0, 1], self.history.time_h[[0, -1]])
        before, now = self.irreversible(time_h).T
        # No course follows the slow noise, or a recovery that grows with age, so they add to the doubt.
        unmodelled = np.hypot(
            RATE_DOUBT * np.sqrt(self.fits.misfit.min()), GAIN_GROWTH * self.coefficients[GAIN]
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
        return self._rate_per_h(0.0)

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
        history = self.history
        trend_rng, stop_rng, noise_rng = np.random.default_rng([self.seed, 1]).spawn(3)
        course, coefficients = self.draw(self.weights)
        runs_h = recent_runs_h(self.restarts_h, history.origin_h)
        return {
            "trend": future_trend(self, course, coefficients, time_h, trend_rng),
            "recoveries": future_recoveries(self, coefficients, runs_h, time_h, stop_rng),
            "noise": future_residuals(self, course, coefficients, time_h, noise_rng),
        }


def fit_recovery(history: History, seed: int = 0) -> RecoveryModel:
    """Fit every course to a history, and weigh them."""
    starts_h, end_h = restarts_h(history), history.time_h[-1] + 0.5
    runs = int((starts_h < history.time_h[-1]).sum())
    fade_h = FADE_SHARE * (usual_run_h(starts_h, end_h) if runs > 1 else NO_STOP_RUN * history.span_h)

    sample = np.sort(np.random.default_rng(0).permutation(len(history.rplr))[:MOST_VALUES])
    time_h, rplr = history.time_h[sample], history.rplr[sample]
    age = (time_h - starts_h[0]) / history.span_h
    shared = np.column_stack([np.ones_like(age), recovery_columns(time_h, starts_h, fade_h)])
    columns = np.array([np.hstack([course.columns(age), shared]) for course in COURSES])
    swing = max(np.std(rplr - np.polyval(np.polyfit(age, rplr, 2), age)), TINY)
    fits = robust_fits(columns, rplr, np.array([10, 10, 10, 9 * swing, swing, swing]))

    fit_weights = (
        np.array([course.chance for course in COURSES]) * (fits.misfit / fits.misfit.min()) ** -SHARPNESS
    )
    fit_weights /= fit_weights.sum()
    usual = np.array([course.usual for course in COURSES])
    clearness = _clearness(fits, usual, swing, runs)
    weights = clearness * fit_weights + (1 - clearness) * usual / usual.sum()
    return RecoveryModel(history, starts_h, fade_h, COURSES, fits, weights, fit_weights, clearness, seed)


def _clearness(fits: Fits, usual: np.ndarray, swing: float, runs: int) -> float:
    """How clearly the history rules out the usual courses, from 0 to 1.

    Their excess of misfit over the best course's is set against what noise alone would leave. While runs
    are few, recoveries and the trend can stand in for each other, so more is allowed.
    """
    best = fits.misfit.min()
    from_noise = NOISE_ALLOWANCE * spread(fits.residuals).min()
    from_runs = RUN_ALLOWANCE * swing / max(runs, 2) ** 2
    excess = (fits.misfit[usual].mean() - best) / (best + from_noise**2 + from_runs**2)
    return float(np.interp(excess, [UNCLEAR, CLEAR], [0, 1]))
