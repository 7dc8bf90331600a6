"""The three parts of the recovery model's forecast: trend, recoveries and noise."""

from typing import TYPE_CHECKING

import numpy as np

from pemlife.core import FloatArray
from pemlife.forecast.history import PATHS, Forecast, replay
from pemlife.forecast.models.recovery.regression import TINY
from pemlife.forecast.models.recovery.terms import RECOVERY, recovery_columns
from pemlife.forecast.stops import draw_schedules_h

if TYPE_CHECKING:
    from pemlife.forecast.models.recovery.model import RecoveryModel

STEP = 0.04  # the future trend is built in steps of this share of the age
SURPRISE = 0.42  # how far the logarithm of the rate may move, unforeseen, while the age grows e-fold
WANDER = 4.5  # how far the level may move, unforeseen, in the history's length, in units of the misfit
GAIN_FADE = 0.25  # of the history: a stack that is improving does not go on for ever
LASTING_SHARE, LASTING_SPAN = 0.5, 0.05  # of the mean residual over this share of the history, that stays
PRESENT_SPAN = 0.4  # of the recovery's time constant: the values that give the present residual
WARM_UP_SHARE = 0.03  # of the history: how a log begins does not come again
HEALING = np.exp(np.linspace(-1.8, 1.8, 10))  # how long the present residual lasts, in that time constant


def _mirrored(rng: np.random.Generator, steps: int, count: int) -> FloatArray:
    """`count` tables of normal draws, paths × steps, whose first steps do not depend on the later ones."""
    half = rng.normal(size=(steps, PATHS // 2, count)).T
    return np.concatenate([half, -half], axis=1)


def _steps(trend: FloatArray, age: FloatArray, extra_loss: FloatArray, usual_loss: FloatArray) -> FloatArray:
    """The trend's steps. Gains fade, a harsher duty adds its loss, and a gentler one slows the course."""
    steps = np.diff(trend)
    steps = np.where(steps > 0, steps * np.exp((1 - age[1:]) / GAIN_FADE), steps)
    slowed = np.clip(1 + extra_loss / usual_loss, 0, 1)
    return steps * slowed - np.maximum(extra_loss, 0)


def future_trend(
    model: "RecoveryModel",
    course: np.ndarray,
    coefficients: FloatArray,
    time_h: FloatArray,
    rng: np.random.Generator,
) -> Forecast:
    """Each path's course goes on, while its rate and its level wander."""
    history = model.history
    age = np.exp(STEP * np.arange(int(np.log(model.age(time_h)[-1]) / STEP) + 2))
    nodes_h = model.restarts_h[0] + age * history.span_h
    fitted = model.fitted_trends(nodes_h)
    extra_loss = np.diff(model.wear.ahead(nodes_h))
    at_first = model.fitted_trends(history.time_h[:1])
    usual_loss = max(model.fit_weights @ (at_first[:, 0] - fitted[:, 0]), TINY) * np.diff(age)
    best_steps = model.weights @ _steps(fitted, age, np.median(extra_loss, axis=0), usual_loss)
    best = model.weights @ fitted[:, 0] + np.cumsum([0, *best_steps])

    drawn = model.trends(nodes_h, course, coefficients)
    for_rate, for_level, for_doubt = _mirrored(rng, len(age) - 1, 3)
    surprise = np.array([each.surprise(age[1:]) for each in model.courses])[course]
    for_rate, for_level = surprise * for_rate, surprise * for_level
    steps = _steps(drawn, age, extra_loss, usual_loss)
    steps *= np.exp(SURPRISE * np.sqrt(STEP) * for_rate.cumsum(axis=1))
    steps += WANDER * np.sqrt(model.weights @ model.fits.misfit * np.diff(age)) * for_level
    steps += history.rate_doubt_per_h * for_doubt[:, :1] * np.diff(nodes_h)
    levels = np.cumsum(np.hstack([drawn[:, :1], steps]), axis=1)

    position = np.interp(time_h, nodes_h, np.arange(len(age)))
    step = np.minimum(position.astype(int), len(age) - 2)
    times_in_step = np.bincount(step, minlength=len(age) - 1)  # repeating is faster than indexing
    paths = np.repeat(steps, times_in_step, axis=1)
    paths *= position - step
    paths += np.repeat(levels[:, :-1], times_in_step, axis=1)
    return Forecast(time_h, np.interp(time_h, nodes_h, best), paths)


def future_recoveries(
    model: "RecoveryModel",
    coefficients: FloatArray,
    time_h: FloatArray,
    rng: np.random.Generator,
) -> Forecast:
    """What the last stop and the coming ones give back. Paths share a few schedules of stops."""
    schedules_h = draw_schedules_h(model.restarts_h, model.runs_h, model.history.origin_h, time_h[-1], rng)
    best, paths = np.zeros(len(time_h)), np.empty((PATHS, len(time_h)))
    for number, schedule_h in enumerate(schedules_h):
        columns = recovery_columns(time_h, schedule_h, model.fade_h)
        best += columns @ model.coefficients[RECOVERY] / len(schedules_h)
        rows = slice(number, None, len(schedules_h))
        paths[rows] = coefficients[rows, RECOVERY] @ columns.T
    return Forecast(time_h, best, paths)


def _lasting_residual(model: "RecoveryModel") -> FloatArray:
    """For each course, the part of its recent residual that is taken to stay. Dips hardly count."""
    fits = model.fits
    recency = np.exp(np.linspace(-1, 0, fits.weights.shape[1]) / LASTING_SPAN)
    share = np.interp(model.clearness, [0, 1], [LASTING_SHARE, 1])  # in a clear history it is seldom noise
    return share * np.average(fits.residuals, axis=1, weights=fits.weights * recency)


def _past_noise(model: "RecoveryModel", residuals: FloatArray) -> tuple[FloatArray, float]:
    """The noise to replay, and the share of its variance that lasts from one value to the next."""
    noise = (model.fit_weights @ residuals)[int(WARM_UP_SHARE * residuals.shape[1]) :]
    white_share = np.var(np.diff(noise)) / (2 * np.var(noise) + TINY**2)
    return noise - noise.mean(), max(1 - float(white_share), 0)


def future_residuals(
    model: "RecoveryModel",
    course: np.ndarray,
    coefficients: FloatArray,
    time_h: FloatArray,
    rng: np.random.Generator,
) -> Forecast:
    """The present residual fades, and stretches of the past ones, dips and all, take its place."""
    history, now_h = model.history, model.history.time_h[-1:]
    residuals, lasting = history.rplr - model.fitted_courses(history.time_h), _lasting_residual(model)
    latest = history.time_h >= now_h - PRESENT_SPAN * model.fade_h
    present = model.weights @ (np.median(residuals[:, latest], axis=1) - lasting)

    # Whatever its own fit, each path sets out from the present level.
    drawn_now = model.trends(now_h, course, coefficients)[:, 0] + lasting[course]
    drawn_now += coefficients[:, RECOVERY] @ recovery_columns(now_h, model.restarts_h, model.fade_h)[0]
    fading = present + drawn_now.mean() - drawn_now

    noise, slow_share = _past_noise(model, residuals)
    kept = np.exp((now_h - time_h) / (model.fade_h * HEALING[:, None]))
    fresh = np.sqrt(1 - slow_share * kept**2)
    paths = replay(noise, (time_h - now_h) / history.step_h, rng)
    for pace, rows in enumerate(np.array_split(rng.permutation(PATHS), len(HEALING))):
        soon = slice(np.count_nonzero(kept[pace] > TINY))
        paths[rows, soon] = paths[rows, soon] * fresh[pace, soon] + np.outer(fading[rows], kept[pace, soon])
    paths += lasting[course, None]
    return Forecast(time_h, model.weights @ lasting + present * kept.mean(axis=0), paths)
