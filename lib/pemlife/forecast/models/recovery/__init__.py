"""The default forecaster: irreversible loss, a recovery after each stop, and dips that heal.

`terms` states the model. Each course of loss gets a robust fit. Real stacks mostly age ever more slowly,
and a bend in a short record is more often noise than a knee. So the forecast is the plain mean of four
usual courses, unless the history clearly rules them out; then the courses count by how well they fit.
"""

from dataclasses import dataclass

import numpy as np

from pemlife.core import FloatArray
from pemlife.forecast.history import History
from pemlife.forecast.models.recovery import wear
from pemlife.forecast.models.recovery.like import EarlierCourse, fit_like
from pemlife.forecast.models.recovery.model import RecoveryModel
from pemlife.forecast.models.recovery.regression import ANY_SIZE, STRETCHES, TINY, Fits, joined, robust_fits
from pemlife.forecast.models.recovery.terms import (
    COURSES,
    DEPTH,
    SETTINGS,
    Course,
    Settings,
    recovery_columns,
)
from pemlife.forecast.stops import RECENT_RUNS, recent_runs_h, restarts_h, usual_run_h
from pemlife.health.robust import spread

MOST_VALUES = 3000  # a longer history is fitted on a sample
NO_STOP_RUN = 0.25  # of the history: the usual run before any stop has been seen
NOISE_ALLOWANCE, RUN_ALLOWANCE = 0.3, 3.0  # of the hourly noise and of the swing: see `_allowed_misfit`
SHARPNESS = 1.5  # a course's weight falls with this power of its misfit
STOP_PRIOR, NO_STOP_PRIOR = (9, 1, 1), (1, 0.3, 0.3)  # of the three recovery terms, in swings


@dataclass(frozen=True)
class Sample:
    """The values that are fitted, with the columns for the level and the recoveries, which all courses share.

    `swing` is the size of all that is not trend: recoveries, dips and noise.
    """

    time_h: FloatArray
    age: FloatArray
    rplr: FloatArray
    shared: FloatArray
    swing: float
    runs: int

    def fit(self, course_columns: list[FloatArray], rplr: FloatArray, settings: Settings = SETTINGS) -> Fits:
        """A robust fit for each course. A recovery keeps its usual shape unless the data insist."""
        columns = np.array([np.hstack([course, self.shared]) for course in course_columns])
        free = np.full(course_columns[0].shape[1] + 1, ANY_SIZE)
        # Without a stop, the only recovery is the log's beginning, where it would pass for a bend.
        in_swings = STOP_PRIOR if self.runs > 1 else NO_STOP_PRIOR
        prior_deviation = np.array([*free, *(self.swing * np.array(in_swings))])
        return robust_fits(columns, rplr, prior_deviation, dip_spreads=settings.dip_spreads)


def sample_of(history: History, starts_h: FloatArray, fade_h: float) -> Sample:
    rows = np.sort(np.random.default_rng(0).permutation(len(history.rplr))[:MOST_VALUES])
    time_h, rplr = history.time_h[rows], history.rplr[rows]
    age = (time_h - starts_h[0]) / history.span_h
    shared = np.column_stack([np.ones_like(age), recovery_columns(time_h, starts_h, fade_h)])
    # A parabola through the medians of some stretches follows the trend, and no dip pulls it down.
    ages, levels = ([np.median(part) for part in np.array_split(each, 6)] for each in (age, rplr))
    swing = max(spread(rplr - np.polyval(np.polyfit(ages, levels, 2), age)), TINY)
    return Sample(time_h, age, rplr, shared, swing, runs=int((starts_h < history.time_h[-1]).sum()))


def fade_time_h(history: History, starts_h: FloatArray, settings: Settings = SETTINGS) -> float:
    """The time constant of a recovery."""
    if (starts_h[1:] < history.time_h[-1]).any():
        return settings.fade_share * usual_run_h(starts_h, history.time_h[-1] + 0.5)
    return settings.fade_share * NO_STOP_RUN * history.span_h


def fit_recovery(history: History, seed: int = 0, settings: Settings = SETTINGS) -> RecoveryModel:
    """Take out what changes of duty did, fit every course to the rest, and weigh the courses."""
    starts_h, earlier = restarts_h(history), history.earlier
    fade_h = earlier.fade_h if earlier else fade_time_h(history, starts_h, settings)
    runs_h, sample = _future_runs_h(history, starts_h), sample_of(history, starts_h, fade_h)
    worn = _fit_wear(history, starts_h, runs_h, sample, seed)
    rplr = sample.rplr - worn.past

    courses: tuple[Course | EarlierCourse, ...] = COURSES
    fits = sample.fit([course.columns(sample.age) for course in COURSES], rplr, settings)
    chances = np.array([course.chance for course in COURSES])
    fit_weights = chances * (fits.misfit / fits.misfit.min()) ** -SHARPNESS
    fit_weights /= fit_weights.sum()

    usual = np.array([course in map(Course, settings.usual_powers) for course in COURSES])
    allowed = _allowed_misfit(fits, sample)
    clearness = _ruled_out(fits.misfit[usual].mean() - fits.misfit.min(), allowed, settings)
    weights = clearness * fit_weights + (1 - clearness) * usual / usual.sum()

    likeness = 0.0
    if earlier:
        course, like, likeness = fit_like(earlier, history, sample.age, sample.shared, rplr, worn)
        likeness *= 1 - _ruled_out(like.misfit[0] - fits.misfit.min(), allowed + course.misfit, settings)
        courses, fits = (*courses, course), joined(fits, like)
        weights, fit_weights = (np.append((1 - likeness) * each, likeness) for each in (weights, fit_weights))
    return RecoveryModel(
        history,
        starts_h,
        runs_h,
        fade_h,
        worn,
        courses,
        fits,
        weights,
        fit_weights,
        clearness,
        likeness,
        seed,
    )


def _allowed_misfit(fits: Fits, sample: Sample) -> float:
    """The misfit that noise alone could add to the best course's.

    While runs are few, recoveries and the trend can stand in for each other, so more is allowed.
    """
    residuals = fits.residuals[fits.misfit.argmin()]
    # Noise from one value to the next averages out, as far as a stretch has values to average.
    white = spread(np.diff(residuals)) ** 2 / 2 * max(1 - 2 * STRETCHES / len(residuals), 0)
    from_noise = NOISE_ALLOWANCE**2 * max(spread(residuals) ** 2 - white, 0)
    from_runs = (RUN_ALLOWANCE / max(sample.runs, 2) ** 2) ** 2 * max(sample.swing**2 - white, 0)
    return fits.misfit.min() + from_noise + from_runs


def _ruled_out(excess_misfit: float, allowed: float, settings: Settings) -> float:
    """From 0 to 1, by degrees, so that one more hour of data does not turn the forecast over."""
    return float(np.clip(excess_misfit / allowed - settings.clear_excess + 0.5, 0, 1))


def _future_runs_h(history: History, starts_h: FloatArray) -> FloatArray:
    """The rhythm of stops: the plan's, the stack's own or, before its first stop, the earlier stacks'."""
    if history.plan and history.plan.runs_h:
        return np.tile(history.plan.runs_h, RECENT_RUNS)  # as sure as a rhythm seen that often
    if history.earlier and len(starts_h) == 1:
        runs_h = np.concatenate([stack.runs_h for stack in history.earlier.stacks])
        return runs_h if history.span_h < 2 * runs_h.max(initial=0) else runs_h[:0]
    runs_h = recent_runs_h(starts_h, history.origin_h, history.step_h)
    if history.plan and len(runs_h) and history.plan.unbroken_h > 2 * runs_h.mean():
        return np.array([history.plan.unbroken_h])
    return runs_h


def _fit_wear(
    history: History, starts_h: FloatArray, runs_h: FloatArray, sample: Sample, seed: int
) -> wear.Wear:
    mean_rates, excess = wear.changes_of_duty(
        sample.time_h, wear.exposure_at(history, starts_h, sample.time_h)
    )
    line = sample.fit([Course(1.0).columns(sample.age)], sample.rplr)
    costs = wear.draw_costs(
        wear.evidence(sample.age, sample.shared, sample.rplr, excess, line.weights[0]),
        mean_rates,
        loss_per_h=-line.coefficients[0, DEPTH] / history.span_h,
        doubt_per_h=np.sqrt(line.covariance[0, DEPTH, DEPTH]) / history.span_h,
        earlier=history.earlier,
        rng=np.random.default_rng([seed, 3]),
    )
    return wear.Wear(
        costs=costs,
        time_h=sample.time_h,
        past=-excess @ costs.mean(axis=0),
        mean_rates=mean_rates,
        future_rates=wear.future_rates(history, starts_h, runs_h),
        planned_starts_h=starts_h[starts_h > history.time_h[-1]],
    )
