"""The default forecaster.

    RPLR(t) = trend(age) + gain·exp(−hours since the last start / τ) + dips + noise

`reversible` takes out the recoveries and the dips that healed, and `wear` what changes of duty did. `trend`
states the rest, `regression` draws it from the data, and `future` carries each draw on.
"""

from dataclasses import replace

import numpy as np

from pemlife.core import FloatArray
from pemlife.forecast.history import History
from pemlife.forecast.models.recovery.like import earlier_shapes, is_like
from pemlife.forecast.models.recovery.model import RecoveryModel
from pemlife.forecast.models.recovery.regression import draw_trends
from pemlife.forecast.models.recovery.reversible import (
    TINY,
    fade_time_h,
    fit_recoveries,
    healed_dips,
    robust_weights,
)
from pemlife.forecast.models.recovery.trend import Settings, stretches_of, usual_shapes
from pemlife.forecast.models.recovery.wear import fit_wear
from pemlife.forecast.stops import future_runs_h, restarts_h
from pemlife.health.robust import spread

SETTINGS = Settings()
FEWEST_KEPT = 12  # values; dips that would leave fewer are the stack's usual noise
UNEVEN_RUNS, EVEN_SHARE = 100, 0.03  # runs are even if the slow noise is under this share of the gain
LONG_DIPS = 0.08  # of the values


def fit_recovery(
    history: History, seed: int = 0, settings: Settings = SETTINGS, fade_h: float | None = None
) -> RecoveryModel:
    """Fit the model. `fade_h` is the recovery's time constant, if that is known from other stacks."""
    starts_h, earlier, time_h = restarts_h(history), history.earlier, history.time_h
    fade_h = earlier.fade_h if earlier else fade_h or fade_time_h(history, starts_h)
    healed = np.zeros(len(time_h), dtype=bool)
    for _ in range(3):  # long dips bend the first fit, and so hide their own edges
        recoveries, residuals = fit_recoveries(history, starts_h, fade_h, ~healed)
        level, known = history.rplr - recoveries.at(time_h), healed.sum()
        healed = healed_dips(time_h, level, spread(residuals[~healed]))
        healed &= np.sum(~healed) >= FEWEST_KEPT
        if healed.sum() - known < LONG_DIPS * len(time_h):
            break
    weights = robust_weights(residuals)
    runs_h = future_runs_h(history, starts_h)
    wear = fit_wear(history, recoveries, weights, runs_h, np.random.default_rng([seed, 3]))

    kept = time_h[~healed], (level - wear.at(time_h))[~healed], weights[~healed]
    stretches = stretches_of(*kept)
    past_h, rng = starts_h[starts_h < time_h[-1]], np.random.default_rng([seed, 0])
    if len(past_h) > 1:
        uneven = _unevenness(np.ptp(history.rplr - level), residuals, stretches.range) / len(past_h)
        settings = replace(settings, evidence=settings.evidence / (1 + uneven))
    trends = draw_trends(stretches, usual_shapes(stretches), past_h, settings, rng)
    if trends.clear_fall_h:  # look closer: its form decides the life
        stretches = stretches_of(*kept, trends.clear_fall_h)
        trends = draw_trends(stretches, usual_shapes(stretches), past_h, settings, rng)
    follows_earlier = earlier is not None and is_like(earlier, wear, trends)
    if earlier and follows_earlier:
        trends = draw_trends(stretches, earlier_shapes(earlier, wear), past_h, settings, rng)
    return RecoveryModel(history, recoveries, healed, wear, trends, runs_h, follows_earlier, settings, seed)


def _unevenness(gain: float, residuals: FloatArray, loss: float) -> float:
    """The runs that it takes for the likelihood to count half. Large, uneven recoveries mimic a bend."""
    slow_variance = max(spread(residuals) ** 2 - spread(np.diff(residuals)) ** 2 / 2, TINY**2)
    is_uneven = slow_variance / (slow_variance + (EVEN_SHARE * gain) ** 2)
    return UNEVEN_RUNS * is_uneven * gain**2 / (gain**2 + loss**2)
