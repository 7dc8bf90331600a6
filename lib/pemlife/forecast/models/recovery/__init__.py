"""The default forecaster: irreversible loss, recovery after stops, and dips that heal.

`terms` states the model. It is solved exactly for each combination of a shape of loss, a wander of the
rate, a scatter between runs and a memory of the noise. Each path then takes a combination by its evidence.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from pemlife.core import FloatArray
from pemlife.forecast.history import PATHS, Forecast, History, replay
from pemlife.forecast.models.recovery import terms
from pemlife.forecast.models.recovery.posterior import regress, whiten
from pemlife.forecast.stops import DIP_H, draw_schedules_h, jumps, restarts_h, spread

WANDERS = (0.05, 0.35)
SCATTERS = (0.04, 0.2)
MEMORIES_H = (6.0, 18.0, 54.0, 400.0)
BLOCK_H = 4  # hourly values are averaged in blocks, so that white noise does not hide the noise's memory
DIP_SPREADS = 5.0
SURPRISE = 0.2  # how far the logarithm of the rate may move, unforeseen, in the length of the history
STEPS = 24  # of the future trend, in the length of the history
TINY = 1e-5  # of RPLR: below any bench's resolution, and keeps a flawless line solvable


@dataclass(frozen=True)
class RecoveryModel:
    """Draws from the posterior, one for each path, and what the fit found in the history."""

    history: History
    restarts_h: FloatArray
    fitted: FloatArray
    in_dip: np.ndarray
    shape: np.ndarray
    depth: FloatArray
    coefficients: FloatArray
    wander: FloatArray
    scatter: FloatArray
    memory_h: FloatArray
    last_offset: FloatArray  # of the last block that is not in a dip, from the draw's own curve
    last_block_h: float
    seed: int

    @property
    def past_stops_h(self) -> FloatArray:
        return self.restarts_h[1:][self.restarts_h[1:] < self.history.time_h[-1]]

    def trend(self, age: FloatArray) -> FloatArray:
        """RPLR long after any stop, for each draw (rows) at each share of the history (columns)."""
        course = (terms.shape_columns(age)[:, self.shape] * self.depth).T
        bends = self.coefficients[:, terms.BENDS] @ terms.bend_columns(age).T
        return self.coefficients[:, [terms.LEVEL]] + course + bends

    def irreversible(self, age: FloatArray) -> FloatArray:
        """The RPLR that a stop would restore, laid out like `trend`. Before any, no gain is counted."""
        gains = self.coefficients[:, terms.RECOVERY] @ terms.recovery_columns(np.zeros_like(age), age).T
        return self.trend(age) + gains * (len(self.past_stops_h) > 0)

    def rate_per_h(self) -> FloatArray:
        """The rate of irreversible loss over the last tenth of the history, on each draw."""
        before, now = self.irreversible(np.array([0.9, 1.0])).T
        return (before - now) / (0.1 * self.history.span_h)

    def predict(self, horizon_h: float) -> FloatArray:
        return self.forecast(horizon_h).rplr

    def forecast(self, horizon_h: float) -> Forecast:
        """Paths of trend, recoveries and noise. Each part has its own stream, so a longer one only adds."""
        time_h = self.history.future_h(horizon_h)
        trend_rng, stop_rng, dip_rng, noise_rng = np.random.default_rng([self.seed, 1]).spawn(4)
        median, paths = _future_trend(self, time_h, trend_rng)
        extra = _future_recoveries(self, time_h, stop_rng)
        memories_h, which = np.unique(self.memory_h, return_inverse=True)
        kept = np.exp(-(time_h - self.last_block_h) / memories_h[:, None])
        extra += kept[which] * self.last_offset[:, None]
        residuals = self.history.rplr - self.fitted
        if self.in_dip[-1]:
            # A dip under way mostly heals within days, but it may be a lasting step down.
            healing_h = np.where(dip_rng.random(PATHS) < 0.2, np.inf, dip_rng.lognormal(np.log(12), 1, PATHS))
            extra += residuals[-1] * np.exp(-(time_h - self.history.time_h[-1]) / healing_h[:, None])
        fresh = np.sqrt(1 - kept**2)[which]
        paths += extra + fresh * replay(residuals, len(time_h), noise_rng)
        best = median + extra.mean(axis=0) + fresh.mean(axis=0) * residuals.mean()
        return Forecast(time_h, np.maximum(best, -1), np.maximum(paths, -1, out=paths))


def fit_recovery(history: History, seed: int = 0) -> RecoveryModel:
    """Fit the model to a history, and draw the parameters of each path."""
    time_h, rplr, starts_h = history.time_h, history.rplr, restarts_h(history)
    age = (time_h - starts_h[0]) / history.span_h
    loss, gain = max(abs(np.polyfit(age, rplr, 1)[0]), rplr.std(), TINY), _usual_gain(history, starts_h)
    columns = terms.columns(time_h, starts_h, history.span_h)
    mean, deviation = terms.prior(columns.shape[1], loss, gain, wander=0.3, scatter=0.15)
    mean[terms.LEVEL] = rplr.mean()
    target = rplr - columns @ mean
    loose = np.column_stack([columns * deviation, 2 * loss * age, loss * np.sqrt(age), loss * age**3])
    in_dip, noise = _find_dips(time_h, target, loose)

    table = np.column_stack([time_h, target, noise, columns])
    blocks = _block_means(table[~in_dip], starts_h, min(BLOCK_H, max(len(rplr) // 24, 1)))
    block_h = blocks[:, 0]
    shapes = terms.shape_columns((block_h - starts_h[0]) / history.span_h)
    cases, posteriors, log_weights = list(product(MEMORIES_H, WANDERS, SCATTERS)), [], []
    for memory_h, wander, scatter in cases:
        white, log_jacobian = whiten(block_h, np.hstack([blocks[:, 1:], shapes]), memory_h)
        size = max(np.sqrt(np.mean(white[:, 1] ** 2)), TINY, 1e-3 * loss)
        white_target, _, white_columns, white_shapes = np.hsplit(white / size, [1, 2, -shapes.shape[1]])
        deviation = terms.prior(len(mean), loss, gain, wander, scatter)[1]
        posteriors.append(regress(white_target[:, 0], white_columns, white_shapes, deviation, 2 * loss))
        log_weights.append(posteriors[-1].log_evidence + log_jacobian - len(blocks) * np.log(size))

    rng = np.random.default_rng([seed, 0])
    case, shape = _allot(np.array(log_weights) + np.log(terms.SHAPES[:, -1]), rng)
    depth, offsets = np.zeros(PATHS), np.zeros((PATHS, len(mean)))
    for number, posterior in enumerate(posteriors):
        depth[case == number], offsets[case == number] = posterior.draw(shape[case == number], rng)
    coefficients = mean + offsets
    coefficients[:, terms.DAILY] = 0  # a clock that pauses at stops loses the phase, so it stays as noise
    memories_h, wanders, scatters = np.array(cases)[case].T
    return RecoveryModel(
        history=history,
        restarts_h=starts_h,
        fitted=columns @ coefficients.mean(axis=0)
        + terms.shape_columns(age) @ np.bincount(shape, depth / PATHS, len(terms.SHAPES)),
        in_dip=in_dip,
        shape=shape,
        depth=depth,
        coefficients=coefficients,
        wander=wanders * loss,
        scatter=scatters * gain,
        memory_h=memories_h,
        last_offset=blocks[-1, 1] - offsets @ blocks[-1, 3:] - depth * shapes[-1, shape],
        last_block_h=block_h[-1],
        seed=seed,
    )


def _usual_gain(history: History, starts_h: FloatArray) -> float:
    """The median rise after a stop. Before any stop, the scale is that of a rise that noise could hide."""
    jump = jumps(history.rplr)
    noise = max(spread(jump), TINY)
    stops = np.searchsorted(history.time_h, starts_h[1:][starts_h[1:] < history.time_h[-1]])
    return max(np.median([jump[at - 1 : at + 3].max() for at in stops]), noise) if len(stops) else 3 * noise


def _find_dips(time_h: FloatArray, target: FloatArray, columns: FloatArray) -> tuple[np.ndarray, FloatArray]:
    """Which values lie in a brief, deep spell below a ridge fit to the others, and that fit's residuals."""
    in_dip, size = np.zeros(len(target), dtype=bool), max(0.2 * target.std(), TINY)
    for _ in range(4):
        clean = columns[~in_dip]
        ridge = 24 * size**2 * np.eye(columns.shape[1])  # a day of hourly values counts as one
        residuals = target - columns @ np.linalg.solve(clean.T @ clean + ridge, clean.T @ target[~in_dip])
        size = max(spread(residuals), TINY)
        below = (np.median(residuals) - residuals) / size
        low = below > 0.5
        spell = np.cumsum(~low)
        spell_h = np.bincount(spell, low) * np.median(np.diff(time_h))
        in_dip = low & ((np.bincount(spell, below > DIP_SPREADS) > 0) & (spell_h < DIP_H))[spell]
    return in_dip, residuals


def _block_means(table: FloatArray, starts_h: FloatArray, block_h: int) -> FloatArray:
    """Means of the rows in blocks that count back from the last and break at stops. Time is column 0."""
    time_h = table[:, 0]
    labels = np.searchsorted(starts_h, time_h, side="right") - (time_h[-1] - time_h) // block_h
    _, firsts, counts = np.unique(labels, return_index=True, return_counts=True)
    return np.add.reduceat(table, firsts) / counts[:, None]


def _allot(log_weights: FloatArray, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """A row and a column for each path, in proportion to the weights and with no sampling noise."""
    total = np.cumsum(np.exp(log_weights - log_weights.max()))
    picks = np.searchsorted(total / total[-1], (np.arange(PATHS) + 0.5) / PATHS)
    return np.unravel_index(rng.permutation(picks), log_weights.shape)


def _future_trend(
    model: RecoveryModel, time_h: FloatArray, rng: np.random.Generator
) -> tuple[FloatArray, FloatArray]:
    """The median trend and each path's: its shape goes on, while its rate drifts in size and by addition."""
    position = STEPS * ((time_h - model.restarts_h[0]) / model.history.span_h - 1)
    age = 1 + np.arange(int(position[-1]) + 2) / STEPS
    trend = model.trend(age)
    half = np.cumsum(rng.normal(size=(len(age) - 1, PATHS // 2, 2)), axis=0).T / np.sqrt(STEPS)
    scaling, adding = np.hstack([half, -half])  # mirrored draws steady the median
    steps = np.diff(trend) * np.exp(SURPRISE * scaling) + model.wander[:, None] * adding / STEPS
    steps = np.where(steps > 0, steps * np.exp(1 - age[1:]), steps)  # a stack does not improve for ever
    trend[:, 1:] = trend[:, :1] + np.cumsum(steps, axis=1)
    step = position.astype(int)
    paths = trend[:, step] + steps[:, step] * (position - step)
    # The level trades against the recoveries from draw to draw, so only its mean goes with theirs.
    median = trend[:, 0].mean() + np.median(trend - trend[:, :1], axis=0)
    return np.interp(position, np.arange(len(age)), median), paths


def _future_recoveries(model: RecoveryModel, time_h: FloatArray, rng: np.random.Generator) -> FloatArray:
    """What the last stop and the coming ones give back on each path."""
    schedule_rng, own_rng = rng.spawn(2)
    schedules_h = draw_schedules_h(model.restarts_h, model.history.origin_h, time_h[-1], schedule_rng)
    present = np.searchsorted(model.restarts_h, model.history.time_h[-1], side="right") - 1
    runs = (schedules_h[:, present:] <= time_h[-1]).sum(axis=1).max()
    own = own_rng.normal(0, model.scatter, (runs, PATHS)).T
    own[:, 0] = model.coefficients[:, -1]
    gains = np.empty((PATHS, len(time_h)))
    for number, schedule_h in enumerate(schedules_h):
        run, columns, left = terms.run_terms(time_h, schedule_h, model.history.span_h)
        rows = slice(number, None, len(schedules_h))
        gains[rows] = (
            model.coefficients[rows, terms.RECOVERY] @ columns.T + own[rows][:, run - present] * left
        )
    return gains
