"""What the duty costs: irreversible loss by starts, load changes, idling and high load (Pei et al. 2008).

    loss = trend(age) + Σ cost_j · (exposure_j − its mean rate · age)

The trend holds what the history's mean duty costs, so only a change of duty moves the forecast. The costs
are drawn from a broad prior and weighed by any change of duty that the history or earlier stacks show.
"""

from dataclasses import dataclass

import numpy as np

from pemlife.core import FloatArray
from pemlife.forecast.history import PATHS, History
from pemlife.forecast.knowledge import Earlier
from pemlife.forecast.models.recovery.reversible import TINY, Recoveries, recovery_columns
from pemlife.health.robust import spread

TERMS = ("starts", "load_changes", "idle_h", "high_load_h")
# Chen et al. 2015, as others quote them, in µV per cell; as RPLR of a cell at 0.65 V.
TYPICAL_COST = np.array([13.79, 0.42, 8.7, 10.0]) * 1e-6 / 0.65
PRIOR_SPREAD = 2.0  # of a cost's logarithm: 90 % of the prior lies within a factor of 27
CANDIDATES, FEWEST_KEPT = 20_000, 40
VARIES_BY_SHARE, VARIES_BY_COUNT = 0.05, 2  # an exposure teaches its cost once it leaves its line this far
RIVAL_POWERS, RIVAL_CHANCES = (1.0, 0.7, 0.5), (0.6, 0.2, 0.2)  # slowing could pass for a gentler duty
STRETCHES, FREE_STRETCHES = 12, 6  # the free ones are left after the fit and what neighbours share
SCATTER_PRIOR = 0.12  # between the rates of stacks of one kind, worth one stack
RECENT_SHARE = 0.25  # of the history: the present duty


@dataclass(frozen=True)
class Wear:
    """The cost of each term in RPLR (a row for each path), and the duty that it applies to.

    `past` is how far the history's changes of duty moved RPLR at `time_h`. The rates are per operating hour.
    """

    costs: FloatArray
    time_h: FloatArray
    past: FloatArray
    mean_rates: FloatArray
    future_rates: FloatArray
    planned_starts_h: FloatArray
    evidence: FloatArray | None

    def at(self, time_h: FloatArray) -> FloatArray:
        return np.interp(time_h, self.time_h, self.past)

    def exposure_ahead(self, time_h: FloatArray) -> FloatArray:
        """Each term's total from the history's end to each time."""
        ahead_h = time_h - self.time_h[-1]
        exposure = np.outer(ahead_h, self.future_rates)
        known_h = np.concatenate([self.time_h[-1:], self.planned_starts_h])
        after_the_plan = self.future_rates[TERMS.index("starts")] * np.maximum(time_h - known_h[-1], 0)
        exposure[:, TERMS.index("starts")] = (
            np.interp(time_h, known_h, np.arange(len(known_h))) + after_the_plan
        )
        return exposure

    def ahead(self, time_h: FloatArray) -> FloatArray:
        """The loss that the future duty adds to the mean one's, on each path; negative if gentler."""
        at_mean_duty = np.outer(time_h - self.time_h[-1], self.mean_rates)
        return self.costs @ (self.exposure_ahead(time_h) - at_mean_duty).T


def exposure_at(history: History, restarts_h: FloatArray, time_h: FloatArray) -> FloatArray:
    """Each term's total up to each time. A start is spread over the run before it."""
    past_h = restarts_h[restarts_h < history.time_h[-1]]
    expected_h = past_h[-1:] + np.diff(past_h)[-1:] if len(past_h) > 1 else []
    starts_h = np.concatenate([past_h, expected_h])
    totals = {"starts": np.interp(time_h, starts_h, np.arange(len(starts_h)))}
    for term in TERMS[1:]:
        if history.duty is None or history.duty.empty:
            totals[term] = np.zeros_like(time_h)
        else:
            totals[term] = np.interp(time_h, history.duty["time_h"], history.duty[term].cumsum())
    return np.column_stack([totals[term] for term in TERMS])


def _evidence(
    history: History, recoveries: Recoveries, weights: FloatArray, excess: FloatArray
) -> FloatArray:
    """For each rival trend, a matrix G such that the misfit at given costs is [1, costs]·G·[1, costs].

    The misfit is that of the means of a few stretches, out of which the hourly noise averages.
    """
    age = (history.time_h - recoveries.starts_h[0]) / history.span_h
    recovery = recovery_columns(history.time_h, recoveries.starts_h, recoveries.fade_h)
    series, root_weights, matrices = np.column_stack([history.rplr, excess]), np.sqrt(weights)[:, None], []
    firsts = np.arange(STRETCHES) * len(age) // STRETCHES
    totals = np.add.reduceat(weights, firsts)
    for power in RIVAL_POWERS:
        columns = np.column_stack([age**power, np.ones_like(age), recovery])
        left = series - columns @ np.linalg.lstsq(columns * root_weights, series * root_weights)[0]
        means = np.add.reduceat(weights * left.T, firsts, axis=1) / totals
        matrices.append(means * totals / totals.sum() @ means.T)
    return np.array(matrices)


def _log_likelihood(matrices: FloatArray, costs: FloatArray) -> FloatArray:
    rows = np.column_stack([np.ones(len(costs)), costs])
    misfit = np.maximum(((rows @ matrices) * rows).sum(axis=2), TINY**2)
    return np.log(np.array(RIVAL_CHANCES) @ (misfit / misfit.min()) ** (-FREE_STRETCHES / 2))


def _log_within_total(
    costs: FloatArray, rates: FloatArray, loss_per_h: float, error_per_h: float
) -> FloatArray:
    """The terms together cannot cost more than the stack has lost."""
    over_per_h = np.maximum(costs @ rates - max(loss_per_h, 0), 0)
    return -0.5 * (over_per_h / np.hypot(error_per_h, 0.1 * loss_per_h)) ** 2


def _log_from_earlier(earlier: Earlier, costs: FloatArray) -> FloatArray:
    """What changed within each earlier stack, and whether those worked harder aged faster."""
    stacks = earlier.stacks
    rates = np.array([stack.exposure[-1] / np.ptp(stack.ages_h) for stack in stacks])
    losses_per_h = np.array([(stack.trend[0] - stack.trend[-1]) / np.ptp(stack.ages_h) for stack in stacks])
    usual_scatter = SCATTER_PRIOR * abs(losses_per_h.mean()) + TINY / stacks[0].ages_h[-1]
    unexplained = losses_per_h - costs @ rates.T
    total = -len(stacks) / 2 * np.log(len(stacks) * unexplained.var(axis=1) + usual_scatter**2)
    total += _log_within_total(costs, rates.mean(axis=0), losses_per_h.mean(), usual_scatter)
    for stack in stacks:
        if stack.wear_evidence is not None:
            total += _log_likelihood(stack.wear_evidence, costs)
    return total


def _kept(costs: FloatArray, log_weights: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Costs for each path: draws from the prior, kept as often as they explain what is known."""
    weights = np.exp(log_weights - log_weights.max())
    while weights.sum() ** 2 / (weights**2).sum() < FEWEST_KEPT:  # a handful of draws would look too sure
        log_weights *= 0.7
        weights = np.exp(log_weights - log_weights.max())
    kept = np.searchsorted(np.cumsum(weights) / weights.sum(), (np.arange(PATHS) + 0.5) / PATHS)
    return costs[rng.permutation(kept)]


def _future_rates(history: History, restarts_h: FloatArray, runs_h: FloatArray) -> FloatArray:
    """Each term per operating hour: as planned, or else as in the last quarter of the history."""
    recent_h = history.time_h[-1] - np.array([RECENT_SHARE * history.span_h, 0])
    present = np.diff(exposure_at(history, restarts_h, recent_h), axis=0)[0] / np.diff(recent_h)
    rates = dict(zip(TERMS, present, strict=True))
    if history.plan is not None:
        rates |= {term: getattr(history.plan, term) for term in TERMS[1:]}
    rates["starts"] = 1 / runs_h.mean() if len(runs_h) else 0
    return np.array([rates[term] for term in TERMS])


def fit_wear(
    history: History,
    recoveries: Recoveries,
    weights: FloatArray,
    runs_h: FloatArray,
    rng: np.random.Generator,
) -> Wear:
    """Weigh the costs by the history's changes of duty, its loss, and any earlier stacks."""
    time_h, starts_h = history.time_h, recoveries.starts_h
    since_h, exposure = time_h - time_h[0], exposure_at(history, starts_h, time_h)
    mean_rates, offsets = np.polyfit(since_h, exposure, 1)
    excess = exposure - np.outer(since_h, mean_rates) - offsets
    excess *= np.abs(excess).max(axis=0) > VARIES_BY_SHARE * exposure[-1] + VARIES_BY_COUNT
    evidence = _evidence(history, recoveries, weights, excess) if excess.any() else None

    level = history.rplr - recoveries.at(time_h)
    line = np.polyfit(since_h, level, 1, w=np.sqrt(weights))
    error_per_h = (spread(level - np.polyval(line, since_h)) + TINY) / history.span_h
    count = CANDIDATES if evidence is not None or history.earlier else CANDIDATES // 10  # little to weigh
    costs = TYPICAL_COST * np.exp(PRIOR_SPREAD * rng.normal(size=(count, len(TERMS))))
    log_weights = _log_within_total(costs, mean_rates, -line[0], error_per_h)
    if evidence is not None:
        log_weights += _log_likelihood(evidence, costs)
    if history.earlier is not None:
        log_weights += _log_from_earlier(history.earlier, costs)
    costs = _kept(costs, log_weights, rng)
    past, future_rates = -excess @ costs.mean(axis=0), _future_rates(history, starts_h, runs_h)
    return Wear(costs, time_h, past, mean_rates, future_rates, starts_h[starts_h > time_h[-1]], evidence)
