"""How each trend goes on, and the noise on top of it."""

import numpy as np

from pemlife.core import FloatArray
from pemlife.forecast.history import PATHS, History, mirrored, replay
from pemlife.forecast.models.recovery.reversible import TINY
from pemlife.forecast.models.recovery.trend import EARLY_H, Settings, Trends
from pemlife.forecast.models.recovery.wear import Wear

AHEAD_H = np.append(0, np.geomspace(1, 400_000, 60))  # the future trend is straight between these
RECENT_SHARE = 0.25  # of the history: the bends that tell whether ageing is speeding up
GAIN_FADE = 0.25  # of the history: a stack that is improving does not go on for ever
CLEAR_RISE = 0.55  # standard errors, at which half of a rise of the rate counts
SURPRISE = 0.2  # how far the logarithm of any rate moves while the history's length grows e-fold
LEAST_RATE = 0.65  # in the long run, as a share of the usual rate or of a clearly lower present one
SIZE_SPREAD = 0.7  # of the logarithm of a knee's size, or a further rise's
OVERLOAD_POWER, OVERLOAD_SPREAD = 1.5, 0.6  # a guess: wear grows with this power of a load beyond those seen
FADING = 0.3  # the present level's distance from the trend fades in this share of the noise's memory
HEALING_H = 15  # and a dip in no less than this
WARM_UP_SHARE = 0.03  # of the history: how a log begins does not come again


def _walk(span_h: float, rng: np.random.Generator) -> FloatArray:
    """Steps of a random walk that moves by about 1 while the history's length grows e-fold."""
    return np.sqrt(np.diff(np.log1p(AHEAD_H / span_h))) * mirrored(rng, len(AHEAD_H) - 1)


def _speeding_up(trends: Trends, now_h: float, span_h: float) -> float:
    """How much the rate has lately been rising in a history's length, as far as that is clear of noise."""
    recency = np.exp((trends.stretches.onsets_h - now_h) / (RECENT_SHARE * span_h)) / RECENT_SHARE
    rises = -trends.bends @ recency
    rise = max(rises.mean(), 0) * min(now_h / EARLY_H, 1) ** 2
    return rise * rise**2 / (rise**2 + CLEAR_RISE**2 * rises.var() + TINY**4)


def future_rates_per_h(
    history: History, trends: Trends, settings: Settings, follows_earlier: bool, rng: np.random.Generator
) -> FloatArray:
    """Each path's rate of loss between the times `AHEAD_H`."""
    time_h, span_h, usual = history.time_h[-1] + AHEAD_H, history.span_h, trends.usual_rate_per_h
    ahead, unforeseen = AHEAD_H[1:] / span_h, np.ones(len(AHEAD_H) - 1)
    if history.earlier and follows_earlier:  # less is unforeseen at ages that those have seen
        unforeseen[time_h[1:] < history.earlier.seen_to_h] = 1 / len(history.earlier.stacks)

    # The rate goes on as it has: it wanders, and if it has been rising it rises for a while yet.
    rates = -np.diff(trends.at(time_h)) / np.diff(time_h)
    least: float | FloatArray = LEAST_RATE * min(usual, abs(np.quantile(rates[:, -1], 0.95)))
    new_rate = np.maximum(rates - 2 * usual, 0)  # which is less sure
    rates += new_rate * np.expm1(SURPRISE * mirrored(rng, 1))
    rates += trends.wander[:, None] / span_h * np.cumsum(_walk(span_h, rng), axis=1)
    rising = unforeseen * settings.momentum * -np.expm1(-ahead / settings.momentum)
    rates += _speeding_up(trends, time_h[0], span_h) * rising * np.exp(SIZE_SPREAD * mirrored(rng, 1))

    # What no history shows: any rate may change, gains fade, and a grown stack never stops ageing.
    surprise = np.exp(SURPRISE * np.cumsum(np.sqrt(unforeseen) * _walk(span_h, rng), axis=1))
    rates *= surprise
    rates = np.where(rates < 0, rates * np.exp(-ahead / GAIN_FADE), rates)
    grown_h = max(time_h[0], EARLY_H)
    settled = unforeseen * (1 - (grown_h / np.maximum(time_h[1:], grown_h)) ** 2)
    if np.median(rates[:, 0]) < 0:  # most paths then run at the least rate, which is no surer than another
        least = least * surprise
    rates += settled * np.maximum(least - rates, 0)

    # A knee to come about doubles the rate. One path in eight meets one while a grown stack's age doubles.
    knee_h = grown_h * rng.permutation(np.linspace(1, 0.01, PATHS)) ** (-1 / settings.knee_rate)
    past_the_knee = np.clip((time_h[1:] - knee_h[:, None]) / np.diff(time_h), 0, 1)
    added = np.maximum(rates, usual) * np.exp(SIZE_SPREAD * mirrored(rng, 1))
    return rates + unforeseen * past_the_knee * added


def future_trends(
    history: History, trends: Trends, wear: Wear, rates: FloatArray, present: float, rng: np.random.Generator
) -> FloatArray:
    """Each path at the times `AHEAD_H`, from its `rates` and the future duty. It sets out from `present`."""
    time_h = history.time_h[-1] + AHEAD_H
    # A harsher duty adds its loss, and a gentler one slows the trend in proportion.
    extra = np.diff(wear.ahead(time_h)) / np.diff(time_h)
    rates = rates * np.clip(1 + extra / (trends.usual_rate_per_h + TINY**2), 0, 1) + np.maximum(extra, 0)
    rates += history.rate_uncertainty_per_h * mirrored(rng, 1)
    overload = history.plan.overload if history.plan else 1.0
    faster = overload ** (OVERLOAD_POWER * np.exp(OVERLOAD_SPREAD * mirrored(rng, 1)))
    rates += (faster - 1) * np.maximum(rates, trends.usual_rate_per_h)
    # The fit took the slowest noise for trend, so the level also drifts by about the noise's size.
    steps = trends.noise[:, None] * _walk(history.span_h, rng) - rates * np.diff(time_h)

    now = trends.at(time_h[:1]) + wear.past[-1]
    fades_h = np.maximum(FADING * trends.memory_h, HEALING_H * trends.heals)
    fading = (present - now) * np.exp(-AHEAD_H / fades_h[:, None])
    return np.cumsum(np.hstack([now, steps]), axis=1) + fading


def between(levels: FloatArray, ahead_h: FloatArray) -> FloatArray:
    """Rows of values at `AHEAD_H`, joined by straight lines and read at rising times."""
    position = np.interp(ahead_h, AHEAD_H, np.arange(len(AHEAD_H)))
    piece = np.minimum(position.astype(int), len(AHEAD_H) - 2)
    return levels.take(piece, axis=-1) + np.diff(levels).take(piece, axis=-1) * (position - piece)


def future_noise(
    residuals: FloatArray, memory_h: float, ahead_h: FloatArray, step_h: float, rng: np.random.Generator
) -> FloatArray:
    """Stretches of the history's own noise, dips and all. Its slow part takes a while to build up."""
    noise = residuals[int(WARM_UP_SHARE * len(residuals)) :]
    slow_share = max(1 - np.var(np.diff(noise)) / (2 * np.var(noise) + TINY**2), 0)
    kept = np.exp(-ahead_h / (FADING * memory_h))
    return replay(noise - np.median(noise), ahead_h / step_h, rng) * np.sqrt(1 - slow_share * kept**2)
