"""Draws of the trend from one Bayesian regression on the history's stretches.

The noise, the wander, the shape and the fall each have a few candidates. Given them the model is linear and
normal, so every combination has a likelihood in closed form. Arrays have those four axes, in that order.
"""

from dataclasses import dataclass

import numpy as np

from pemlife.core import FloatArray
from pemlife.forecast.history import PATHS, mirrored
from pemlife.forecast.models.recovery.reversible import TINY
from pemlife.forecast.models.recovery.trend import (
    ANY_SIZE,
    FALLS,
    HALTS_WITHIN_H,
    STEP,
    USUAL_SHARE,
    Settings,
    Shapes,
    Stretches,
    Trends,
    fall_at,
    fall_chances,
    healing_chance,
)

NOISES = ((10, 0.8), (30, 0.05), (60, 0.35), (200, 0.03))  # hours of memory, and the share that is white
WANDERS = np.geomspace(0.3, 5e3, 8)  # over the history, in units of the noise
WANDER_SPREAD = 1.2  # of its logarithm, before the data
LONG_HISTORY_H = 3000  # a shorter one is expected to wander less, in proportion
SHAPE_EVIDENCE = 0.2  # a further power in the choice of shape: a young stack that is steady may yet slow
STEPS_UP = 0.3  # for each step down: a stop that was missed, or a cleaning
PROBIT = 1.7  # the normal distribution function is close to the logistic one of this times its argument


@dataclass(frozen=True)
class Candidates:
    """For each combination, the best sizes of the shape's columns, the level and the fall, and their fit.

    A fall moves `sizes` by `per_fall` times itself. `inverse` is their covariance over the noise's variance.
    """

    sizes: FloatArray
    inverse: FloatArray
    per_fall: FloatArray
    fall: FloatArray
    fall_error: FloatArray
    noise: FloatArray
    log_likelihood: FloatArray


def noise_covariance(stretches: Stretches, memory_h: float, white_share: float) -> FloatArray:
    """The covariance of the stretches' means of unit noise, of which some is white and the rest forgets."""
    width = (stretches.to_h - stretches.from_h) / memory_h
    kept = -np.expm1(-width) / width
    gap_h = stretches.from_h[:, None] - stretches.to_h
    slow = np.outer(kept, kept) * np.exp(-np.maximum(np.maximum(gap_h, gap_h.T), 0) / memory_h)
    np.fill_diagonal(slow, 2 * (1 - kept) / width)
    return (1 - white_share) * slow + np.diag(white_share / stretches.count)


def _candidates(
    terms: FloatArray,
    falls: FloatArray,
    weights: FloatArray,
    prior: FloatArray,
    fall_prior: float,
    power: float,
) -> Candidates:
    """Weighted ridge regressions of the last of `terms` on the others, each with one more column, a fall."""
    weighted = terms[:, None].mT * weights[:, :, None, None]
    products, with_falls = weighted @ terms[:, None], weighted @ falls[:, None, None]
    freedom = weights.shape[-1] - 2
    variance = np.full(products.shape[:3], TINY**2)
    for _ in range(3):  # the priors count against the noise, which the fit has to tell
        ridge = variance[..., None] / prior**2
        inverse = np.linalg.inv(products[..., :-1, :-1] + ridge[..., None] * np.eye(len(prior)))
        sizes = (inverse @ products[..., :-1, -1:])[..., 0]
        left = products[..., -1, -1] - np.sum(sizes * products[..., :-1, -1], axis=-1)
        variance = np.maximum(left / freedom, TINY**2)
    log_volume = np.linalg.slogdet(inverse)[1] + np.log(ridge[..., prior < ANY_SIZE]).sum(axis=-1)

    # Only the part of a fall that the other columns cannot imitate explains anything more.
    per_fall = -inverse @ with_falls[..., :-1, :]
    own = (weights @ falls**2)[:, :, None] + np.sum(per_fall * with_falls[..., :-1, :], axis=-2)
    own = np.maximum(own, TINY**2)
    shared = with_falls[..., -1, :] - (sizes[..., None, :] @ with_falls[..., :-1, :])[..., 0, :]
    fall_ridge = np.maximum(variance[..., None] - shared**2 / own / freedom, TINY**2) / fall_prior**2
    fall = shared / (own + fall_ridge)
    variance = np.maximum(variance[..., None] - shared * fall / freedom, TINY**2)
    fall_error = np.sqrt(variance / (own + fall_ridge) / power)

    log_likelihood = power / 2 * (log_volume[..., None] - freedom * np.log(variance))
    log_likelihood -= np.log1p(power * own / fall_ridge) / 2
    return Candidates(sizes, inverse, per_fall, fall, fall_error, np.sqrt(variance), log_likelihood)


def _pick(
    log_weights: FloatArray, shape_chance: FloatArray, rng: np.random.Generator
) -> tuple[np.ndarray, ...]:
    """A combination for each mirrored pair of paths, as often as its weight."""
    best = log_weights.max(axis=(0, 1, 3), keepdims=True)
    weights = np.exp(log_weights - best)
    total = weights.sum(axis=(0, 1, 3), keepdims=True)
    weights *= shape_chance[:, None] * np.exp(SHAPE_EVIDENCE * (np.log(total) + best - best.max())) / total
    below = np.cumsum(weights)
    picks = np.searchsorted(below, below[-1] * (np.arange(PATHS // 2) + 0.5) / (PATHS // 2))
    return np.unravel_index(np.tile(rng.permutation(picks), 2), weights.shape)


def draw_trends(
    stretches: Stretches, shapes: Shapes, starts_h: FloatArray, settings: Settings, rng: np.random.Generator
) -> Trends:
    """A trend for each path, from the posterior over all combinations."""
    time_h, onsets_h, now_h = stretches.time_h, stretches.onsets_h, stretches.to_h[-1]
    span_h, columns = now_h - onsets_h[0], shapes.columns(time_h)
    terms = np.dstack([columns, np.ones(columns.shape[:2]), stretches.rplr - columns @ shapes.mean])
    bend_size = np.sqrt(np.diff(onsets_h, append=now_h) / span_h) / span_h
    kinds, begin_h = np.repeat(FALLS, len(onsets_h)), np.tile(onsets_h, len(FALLS))
    falls = fall_at(time_h, kinds, begin_h, now_h).T
    lasting, dip = (each.ravel() for each in fall_chances(onsets_h, now_h, starts_h))
    falls[:, 0], lasting[0] = 0, 1 / (1 + STEPS_UP)  # a step before the first value is no fall at all

    # Rotate the stretches so that both the noise and the wander are independent from one to the next.
    whiten = np.linalg.inv(np.linalg.cholesky([noise_covariance(stretches, *each) for each in NOISES]))
    bends = whiten @ (np.maximum(time_h[:, None] - onsets_h, 0) * bend_size)
    strength, modes = np.linalg.eigh(bends @ bends.mT)
    modes *= np.where(modes[..., -1:, :] + modes[..., :1, :] / 3 < 0, -1, 1)  # LAPACK builds differ in sign
    weights = 1 / (1 + WANDERS[:, None] ** 2 * np.maximum(strength, 0)[:, None])
    rotate, bends = modes.mT @ whiten, modes.mT @ bends
    terms, falls = rotate[:, None] @ terms, rotate @ falls
    prior = np.append(shapes.deviation, ANY_SIZE)
    fits = _candidates(terms, falls, weights, prior, USUAL_SHARE * stretches.range, settings.evidence)

    log_scale = np.linalg.slogdet(whiten)[1][:, None] + np.log(weights).sum(axis=2) / 2
    usual_wander = settings.wander * stretches.range * min(span_h / LONG_HISTORY_H, 1)
    unusual = np.log(WANDERS[:, None, None] * fits.noise / usual_wander) / WANDER_SPREAD
    # A trend that keeps its rate is less of a surprise than one that swings.
    log_prior = np.log(lasting + dip) - np.where(unusual > 0, unusual**2 / 2, np.hypot(1, unusual) - 1)
    log_weights = fits.log_likelihood + settings.evidence * log_scale[..., None, None] + log_prior
    # A fall must go down, which is half of its prior. Counting that twice scores better on the benchmark.
    goes_down = 2 / (1 + np.exp(np.minimum(PROBIT * fits.fall / fits.fall_error, 500)))
    log_weights += np.log(goes_down) + np.log(goes_down + (kinds == STEP) * STEPS_UP * (2 - goes_down))
    # Dips are common and soon over, so what they explain is tempered only half as much.
    explained = (len(time_h) - 2) * np.log(fits.noise[..., :1] / fits.noise)
    log_weights += (1 - settings.evidence) / 2 * dip / (lasting + dip) * explained
    picked = kind, wander, shape, which = _pick(log_weights, shapes.chance, rng)

    noise, wanders, kept = fits.noise[picked][:, None], WANDERS[wander, None], weights[kind, wander]
    fall = (fits.fall[picked] + fits.fall_error[picked] * mirrored(rng)) * (which > 0)
    fall[(fall > 0) & (kinds[which] != STEP)] = 0
    errors = np.linalg.cholesky(fits.inverse)[picked[:3]] @ mirrored(rng, len(prior), 1)
    sizes = fits.sizes[picked[:3]] + noise * errors[..., 0]
    sizes += fits.per_fall[kind, wander, shape, :, which] * fall[:, None]
    residuals = terms[kind, shape, :, -1] - (terms[kind, shape, :, :-1] @ sizes[..., None])[..., 0]
    residuals -= falls[kind, :, which] * fall[:, None]
    # Draw bends and noise from their priors, then correct the bends by what the data say (Matheron's rule).
    drawn = noise * wanders * mirrored(rng, len(onsets_h))
    residuals -= noise * mirrored(rng, len(time_h))
    for number, basis in enumerate(bends):
        rows = kind == number
        drawn[rows] += (wanders[rows] ** 2 * kept[rows] * (residuals[rows] - drawn[rows] @ basis.T)) @ basis
    lasted_h = now_h - begin_h[which]
    may_heal = healing_chance((dip / lasting)[which], kinds[which], fall, lasted_h)
    return Trends(
        stretches=stretches,
        shapes=shapes,
        shape=shape,
        level=sizes[:, -1],
        sizes=sizes[:, :-1] + shapes.mean,
        bends=drawn * bend_size,
        fall=fall,
        fall_kind=kinds[which],
        onset_h=begin_h[which],
        heals=(fall != 0) & (rng.random(PATHS) < may_heal),
        halts=rng.random(PATHS) < np.exp(-((lasted_h / HALTS_WITHIN_H) ** 2)),
        noise=noise[:, 0],
        memory_h=np.array(NOISES)[kind, 0],
        wander=(noise * wanders)[:, 0],
    )
