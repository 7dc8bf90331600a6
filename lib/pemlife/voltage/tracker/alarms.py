"""Alarms: each voltage beside the one that a sound stack would give under the same load.

    expected = static model + level(load) + undershoot(recent loads) + offset(load)

A Kalman filter estimates the last three. The level follows ageing, over hours. The offset follows within a
minute, which keeps a fault out of the level; it counts towards the expected voltage only while it is a gain,
as after a stop, or a warm-up. Nothing is learnt from a low sample or during an alarm. An idle stack may be
shutting down, so it is not judged.

Voltages are per cell, and a load is a share of the static model's highest current. The functions of one
sample keep to the rules of `portable`.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numba.extending import register_jitable
from scipy.linalg import block_diag

from pemlife.compiled import compiled
from pemlife.core import FloatArray
from pemlife.health.screen import IDLE_LOAD
from pemlife.voltage.tracker.portable import at_least, at_most, exp, joined, plus, plus_outer, scaled, where
from pemlife.voltage.tracker.static import StaticModel
from pemlife.voltage.tracker.windows import LONG_AGO_H, Inputs, rows_of

SUDDEN, CREEPING = 1.0, 2.0
LOW_SAMPLES, AMONG = 3, 10  # so many low samples among so many raise an alarm; fewer are spikes
MIN_THRESHOLD_V = 0.008  # a sound stack wanders so far over days, which a short training span cannot show
TRAINING_THRESHOLD_V = 0.05  # a larger fall in the training span is not learnt
TRAINING_PARTS = 5
QUIET_H, TAIL_POWER = 300, 0.1  # the threshold should last so long; noise peaks grow as this power of time
STANDARD_ERRORS = 2.5  # of the expected voltage widen the threshold, as at a load that is new
CLEAR_H, CLEAR_AT_OTHER_LOADS_H = 30 / 3600, 0.5  # of sound running end an alarm
CLEARED = 0.9999  # short of 1, so that rounding does not decide the sample at which an alarm ends
SAME_LOAD = 0.1  # in the root of the load
JUMP_AT_LOAD_STEP = 2.5  # thresholds; a smaller fall may have crept at a load that was not in use
TOP_LOAD = 2.0  # a higher one counts as this

STOP_H = 0.1  # without load, after which a warm-up may follow
COLD_V, WARM_UP_H = 0.2, 0.5  # the most that a cold stack lacks, and the time constant of that allowance
WARM_H = 0.02  # its time constant at full load, once the stack lacks nothing
COLD_MARGIN = 1.5  # a warm-up only gains, so it never lacks over this many times what it did before
COLD_ERROR = 0.1  # the standard error of what it lacks, as a share

NODES = 8  # the level and the offset are broken lines over the root of the load
LAGS_S, POWERS = (1.5, 5, 20, 80, 300), (1, 0.5, 0.25)  # undershoot follows lags of these powers of the load
NOISE_V, NOISE_H = 0.002, 10 / 3600  # the model's error, and how long it stays alike
OUTLIER_V, OPEN_CIRCUIT_V = 0.01, 0.15  # a larger surprise teaches no more; a larger gain teaches nothing
OFFSET_V, OFFSET_H = 0.003, 0.5  # the offset's standard deviation and time constant
PRIOR_V = 0.05  # the standard deviation of the other weights before training
LEVEL_DRIFT_V, UNDERSHOOT_DRIFT_V = 0.0007, 0.0003  # their random walks in an hour
LONGEST_DRIFT_H = 4.0  # a longer gap counts as this, so that damage in a stop is not taken for ageing


class Rules(NamedTuple):
    """What stays fixed after training. Here and below, a field is a number or an array, or else a tensor."""

    cells: Any
    threshold_v: Any
    top_a: Any
    step_h: Any  # the longest step that is no gap
    nodes: Any
    lags_h: Any
    powers: Any
    is_offset: Any  # 1 for each weight that is the offset's
    offset_correlation: Any
    drift_covariance: Any  # that an hour adds


class Estimate(NamedTuple):
    """The filter's state after a sample, and what it made of that sample."""

    weights: Any  # the level's, the offset's and the undershoot's
    covariance: Any
    lagged: Any
    warmest_v: Any  # the most that a cold stack may lack at each node, from the least that it has lacked
    cold_v: Any = 0.0  # the same at any load, from the time since its start
    time_h: Any = LONG_AGO_H
    loaded_h: Any = LONG_AGO_H  # the time of the last sample under load
    risen_v: Any = 0.0  # a recent jump upwards
    shortfall_v: Any = 0.0  # expected less measured
    variance: Any = 0.0  # of the expected voltage
    limit_v: Any = 0.0  # a larger shortfall is low


class Latch(NamedTuple):
    """The alarm's state after a sample."""

    kind: Any = 0.0  # SUDDEN, CREEPING, or 0 without an alarm
    raised_h: Any = 0.0
    until_h: Any = 0.0
    size_v: Any = 0.0
    low_samples: Any = 0.0
    low_v: Any = 0.0  # the last one's shortfall
    before_v: Any = 0.0  # the last sound sample's shortfall
    before_root: Any = 0.0  # and the root of its load
    low_root: Any = 0.0  # the root of the load at which the voltage was last low
    cleared: Any = 0.0  # the share of the sound running that ends the alarm


@register_jitable
def _features(rules: Rules, lagged: Any, step_h: Any, load: Any) -> tuple[Any, Any, Any]:
    """What each weight multiplies, each node's share of this load, and the lags after the step."""
    signals = load**rules.powers
    trails = (signals - lagged) * exp(-step_h / rules.lags_h)
    distance = (load**0.5 - rules.nodes) / rules.nodes[1]
    shares = at_least(at_most(1 - distance, 1 + distance), 0.0)
    return joined((shares, shares, trails, load * trails[: len(LAGS_S)])), shares, signals - trails


@register_jitable
def _estimated(rules: Rules, old: Estimate, no_alarm: Any, time_h: Any, load: Any, error_v: Any) -> Estimate:
    """One step of the filter on the static model's error."""
    step_h, loaded = abs(time_h - old.time_h), load > IDLE_LOAD
    features, shares, lagged = _features(rules, old.lagged, step_h, load)

    # Predict. The offset fades, at once in an alarm.
    fading = exp(-step_h / OFFSET_H) * no_alarm
    kept = 1 + (fading - 1) * rules.is_offset
    weights = kept * old.weights
    surprise_v = error_v - weights @ features

    # A deficit in the offset is a fault, except for what a cold stack may lack.
    deficit_v = at_least(-((weights * rules.is_offset) @ features), 0.0)
    stop_h = abs(time_h - old.loaded_h)
    starts = loaded & (stop_h > STOP_H + rules.step_h)
    cooled_v = starts * COLD_V * (1 - exp(-stop_h / WARM_UP_H))
    warming_per_h = 1 / WARM_UP_H + where(deficit_v < MIN_THRESHOLD_V / 2, load / WARM_H, 0.0)
    cold_v = at_least(old.cold_v * exp(-step_h * warming_per_h), cooled_v) * no_alarm
    warmest_v = at_least(old.warmest_v, cooled_v)
    lacking_v = at_most(deficit_v, at_most(cold_v, shares @ warmest_v))
    shortfall_v = deficit_v - lacking_v - surprise_v

    # All grows less certain. In a warm-up or after a jump the offset most, to keep them out of the level.
    rise_v = at_most(surprise_v, -old.shortfall_v) * (surprise_v < OPEN_CIRCUIT_V) - OUTLIER_V
    risen_v = at_least(fading * old.risen_v, loaded * rise_v)
    offset_variance = (OFFSET_V**2 + lacking_v**2 + risen_v**2) * (1 - fading**2)
    start_variance = (no_alarm * cooled_v / 3) ** 2
    drift_h = where(no_alarm, at_most(step_h, LONGEST_DRIFT_H + rules.step_h), 0.0)
    covariance = scaled(old.covariance, kept)
    covariance = plus(covariance, offset_variance + start_variance, rules.offset_correlation)
    covariance = plus(covariance, drift_h, rules.drift_covariance)
    spread = covariance @ features
    variance = spread @ features
    margin_v = STANDARD_ERRORS * variance**0.5
    widened = variance + (COLD_ERROR * lacking_v) ** 2
    limit_v = (rules.threshold_v**2 + STANDARD_ERRORS**2 * widened) ** 0.5

    # Update, from a sound sample only.
    is_sound = loaded & no_alarm & (shortfall_v <= limit_v) & (surprise_v < OPEN_CIRCUIT_V)
    noise_variance = NOISE_V**2 * at_least(NOISE_H / at_least(step_h, 1e-9), 1.0)
    gain = spread * where(is_sound, 1 / (variance + noise_variance), 0.0)
    outlier_v = OUTLIER_V + margin_v
    weights = weights + gain * at_most(at_least(surprise_v, -outlier_v), outlier_v)
    covariance = plus_outer(covariance, -gain, spread)

    # What the stack lacks now bounds what it may lack later. A higher load may lack more in proportion.
    by_load = at_least(rules.nodes**2 / (load + IDLE_LOAD), 1.0)
    spare_v = at_least(warmest_v - by_load * (COLD_MARGIN * deficit_v + margin_v), 0.0)
    warmest_v = warmest_v - is_sound * at_most(step_h / CLEAR_H, 1.0) * shares * spare_v
    loaded_h = where(loaded, time_h, old.loaded_h)
    return Estimate(
        weights,
        covariance,
        lagged,
        warmest_v,
        cold_v,
        time_h,
        loaded_h,
        risen_v,
        shortfall_v,
        widened,
        limit_v,
    )


@register_jitable
def _latched(old: Latch, time_h: Any, step_h: Any, load: Any, shortfall_v: Any, limit_v: Any) -> Latch:
    """Raise, hold or end the alarm."""
    loaded, root = load > IDLE_LOAD, load**0.5
    low = loaded & (shortfall_v > limit_v)
    forgotten = loaded / (AMONG - LOW_SAMPLES + 1.0)
    one_more = at_most(old.low_samples, LOW_SAMPLES - 1.0) + 1
    low_samples = where(low, one_more, at_least(old.low_samples - forgotten, 0.0))
    lasting = low & (low_samples > LOW_SAMPLES - 1)
    raised = lasting & (old.kind == 0)
    low_v = where(low, shortfall_v, old.low_v)
    before_v = where(loaded & ~low, shortfall_v, old.before_v)
    before_root = where(loaded & ~low, root, old.before_root)

    # A fault may show at one load only, so a sound voltage at other loads ends its alarm slowly.
    low_root = where(lasting, root, old.low_root)
    clear_h = where(abs(root - low_root) < SAME_LOAD, CLEAR_H, CLEAR_AT_OTHER_LOADS_H)
    progress = at_most(step_h / clear_h, 1 / AMONG)
    is_back = loaded & (shortfall_v < limit_v / 2)
    cleared = where(lasting, 0.0, old.cleared + is_back * progress)

    fall_v = at_most(shortfall_v, old.low_v)  # a spike adds nothing
    jump_v = where(abs(root - before_root) < SAME_LOAD, 1.0, JUMP_AT_LOAD_STEP) * limit_v
    new_kind = where(fall_v - before_v > jump_v, SUDDEN, CREEPING)
    kind = where(raised, new_kind, where(cleared < CLEARED, old.kind, 0.0))
    raised_h = where(raised, time_h, old.raised_h)
    until_h = where(lasting, time_h, old.until_h)
    size_v = where(raised | (lasting & (fall_v > old.size_v)), fall_v, old.size_v)
    return Latch(
        kind, raised_h, until_h, size_v, low_samples, low_v, before_v, before_root, low_root, cleared
    )


@register_jitable
def watch_sample(
    rules: Rules, last: Estimate, latch: Latch, time_h: Any, current_a: Any, error_v: Any
) -> tuple[Estimate, Latch]:
    """The states after one sample, whose stack voltage lies `error_v` above the static model's."""
    load = at_most(at_least(current_a / rules.top_a, 0.0), TOP_LOAD)
    now = _estimated(rules, last, latch.kind == 0, time_h, load, error_v / rules.cells)
    return now, _latched(latch, time_h, abs(time_h - last.time_h), load, now.shortfall_v, now.limit_v)


def watch_rows(
    rules: Rules, now: Estimate, latch: Latch, rows: FloatArray, static: StaticModel
) -> tuple[Estimate, Latch, FloatArray]:
    """The states after these rows, and each row's shortfall, its variance, and the alarm's first fields."""
    time_h, current_a, voltage_v = rows[:, :3].T.copy()
    own = now._replace(covariance=now.covariance.copy())  # the loop overwrites it
    return _watch_rows(rules, own, latch, time_h, current_a, voltage_v - static(current_a))


@compiled
def _watch_rows(
    rules: Rules, now: Estimate, latch: Latch, time_h: FloatArray, current_a: FloatArray, error_v: FloatArray
) -> tuple[Estimate, Latch, FloatArray]:
    table = np.empty((len(time_h), 6))
    for row in range(len(time_h)):
        now, latch = watch_sample(rules, now, latch, time_h[row], current_a[row], error_v[row])
        for column, value in enumerate((now.shortfall_v, now.variance, *latch[:4])):
            table[row, column] = value
    return now, latch, table


def _untrained(inputs: Inputs, cells: int) -> tuple[Rules, Estimate]:
    nodes = np.linspace(0, TOP_LOAD**0.5, NODES)
    # Near loads gain and lose together, though not wholly.
    alike = 0.95 * np.exp(-(np.subtract.outer(nodes, nodes) ** 2)) + 0.05 * np.eye(NODES)
    lags_s, powers = (each.ravel() for each in np.meshgrid(LAGS_S, POWERS))
    undershoot, none = np.eye(len(powers) + len(LAGS_S)), 0 * alike
    offset = block_diag(none, alike, 0 * undershoot)
    rules = Rules(
        cells=float(cells),
        threshold_v=TRAINING_THRESHOLD_V,
        top_a=inputs.static.limits.top_a,
        step_h=inputs.step_h,
        nodes=nodes,
        lags_h=lags_s / 3600,
        powers=powers,
        is_offset=offset.diagonal().round(),
        offset_correlation=offset,
        drift_covariance=block_diag(LEVEL_DRIFT_V**2 * alike, none, UNDERSHOOT_DRIFT_V**2 * undershoot),
    )
    prior = PRIOR_V**2 * block_diag(alike, none, undershoot)
    return rules, Estimate(np.zeros(len(prior)), prior, lagged=0 * powers, warmest_v=0 * nodes)


def fit_alarms(log: pd.DataFrame, inputs: Inputs, cells: int) -> tuple[Rules, Estimate]:
    """Run the filter through the training span, and set the threshold above the shortfalls that it met.

    The median over the span's parts counts a dip that recurs, such as a purge's, and not a single fault.
    """
    rules, estimate = _untrained(inputs, cells)
    estimate, _, table = watch_rows(rules, estimate, Latch(), rows_of(log).numpy(), inputs.static)
    shortfall_v, variance, *_ = table[log.current_a > IDLE_LOAD * rules.top_a].T
    needed_v = np.sqrt((shortfall_v.clip(0) ** 2 - STANDARD_ERRORS**2 * variance).clip(0))
    third_largest = (AMONG - LOW_SAMPLES) / (AMONG - 1)  # of ten samples, as a quantile
    lasting_v = pd.Series(needed_v).rolling(AMONG).quantile(third_largest).dropna().to_numpy()
    usual_v = np.median([part.max(initial=0) for part in np.array_split(lasting_v, TRAINING_PARTS)])
    part_h = (len(lasting_v) + 1) * np.median(np.diff(log.time_h)) / TRAINING_PARTS
    margin = max(QUIET_H / part_h, 1) ** TAIL_POWER
    threshold_v = max(float(margin) * float(usual_v), MIN_THRESHOLD_V)
    return rules._replace(threshold_v=threshold_v), estimate
