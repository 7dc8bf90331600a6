"""Everything that one forecast answers: how the stack ages, how long it lasts, and how far to trust that."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from html import escape

import numpy as np
import pandas as pd

from pemlife.arguments import argument
from pemlife.core import Finding, FloatArray, InputError, Profile
from pemlife.forecast import review
from pemlife.forecast.ageing import Ageing, ageing
from pemlife.forecast.backtest import backtest
from pemlife.forecast.findings import fall_findings, planning_findings
from pemlife.forecast.history import MAX_HORIZON_H, PATHS, Forecast, History, check_horizon, mirrored
from pemlife.forecast.knowledge import Earlier, Plan
from pemlife.forecast.life import (
    HOLD_H,
    RemainingLife,
    check_rule,
    life_table,
    on_the_logs_clock,
    remaining_life,
)
from pemlife.forecast.models import BASELINES, DEFAULT, SIMPLE, fit, minimum_hours
from pemlife.forecast.models.baselines import line
from pemlife.forecast.models.recovery import RecoveryModel, fit_recovery
from pemlife.forecast.models.recovery.trend import DIP_H, STEP, fall_chances
from pemlife.forecast.scores import model_scores, origin_scores
from pemlife.forecast.timeline import WEEK_H, Moment, Timeline, timeline
from pemlife.health.rplr import Indicator

LOSSES_PERCENT = (5.0, 10.0)
FEWEST_HISTORIES, MOST_HISTORIES = 2, 10  # the default horizon lies between these multiples of the history
EVERY_HOUR_H = 2_000  # beyond this, a default horizon is forecast in stretches
EVERY_HOUR_IF_ASKED_H = 10_000
REGULAR_LOAD, SAME_LOAD = 0.98, 1.05  # a quantile of the hours, and a factor
RECENT_STEP_H, MOST_HEALED = 200, 0.4  # a step so young may heal, on up to this share of the paths
SHALLOWEST_DIP, DEEPEST_DIP = 0.001, 0.2  # of RPLR
LONG_SILENCE_H = 24
SCORED_HOURS = 300  # of each trial in the backtest


@dataclass(frozen=True, repr=False)
class Outlook:
    """A forecast and what goes with it.

    The times of `history`, `measured`, `forecast` and `trials` are operating hours, which `timeline` turns
    into the log's own clock. `measured` keeps the lasting steps that `history` is rid of. `trials` is the
    backtest on the history, if that is long enough. `fitted` is the default model.
    With a planned duty, all is under that duty. `variant` forecasts again without a plan or earlier stacks.
    """

    model: str
    history: History
    forecast: Forecast
    hold_h: float
    lives: tuple[RemainingLife, ...]
    ageing: Ageing
    trials: pd.DataFrame | None
    health: Indicator
    measured: History
    timeline: Timeline
    horizon_operating_h: float
    fitted: RecoveryModel
    findings: tuple[Finding, ...]
    target: pd.DataFrame
    variant: Callable[..., "Outlook"]

    @cached_property
    def at_present_duty(self) -> "Outlook | None":
        """With a planned duty, the outlook if nothing changes."""
        return self.variant(like=self.history.earlier) if self.history.plan else None

    @cached_property
    def without_earlier(self) -> "Outlook | None":
        """With earlier stacks, the outlook from this log alone, at the present duty."""
        return self.variant() if self.history.earlier else None

    @property
    def horizon_h(self) -> float:
        """How far the forecast goes on the log's clock."""
        end_h = self.timeline.log_h(self.history.origin_h + self.horizon_operating_h)
        return float(end_h) - self.timeline.origin_h

    @property
    def loss_known_at_h(self) -> float:
        """The origin or, if the stack has run for over a day since its last usable hour, that hour."""
        history = self.history
        if history.origin_h - history.time_h[-1] > max(LONG_SILENCE_H, history.step_h):
            return float(self.health.hourly.time_h.iloc[-1])
        return self.health.origin_h

    @cached_property
    def scores(self) -> pd.DataFrame | None:
        """Each model's mean scores in the backtest."""
        return None if self.trials is None else model_scores(origin_scores(self.trials))

    @property
    def tested_ahead_h(self) -> int | None:
        """How many operating hours ahead the backtest looked."""
        return None if self.trials is None else _trial_horizon_h(self.history)

    @property
    def periods(self) -> pd.DataFrame:
        """The loss run by run, or week by week."""
        return review.periods(self.measured, self.fitted.past_stops_h, self.timeline)

    @property
    def runs(self) -> pd.DataFrame:
        """For each run between stops, what its stop gave back, and its reversible and irreversible rates."""
        return review.runs(self.measured, self.ageing, self.timeline, self.health)

    @cached_property
    def loads(self) -> pd.DataFrame:
        """The whole test's rate at each load in regular use."""
        return review.load_rates(self.fitted, self.ageing, self.timeline, self.health)

    @property
    def hydrogen(self) -> pd.DataFrame:
        """The hydrogen that a kWh takes at the rated current: new, now, and at each end of life."""
        return review.hydrogen(self.ageing.loss_percent, self.lives, self.health)

    @property
    def stops_not_shown_h(self) -> tuple[float, ...]:
        """The given past stops at which the log neither pauses nor recovers, on its own clock."""
        return tuple(self.timeline.log_h(review.stops_not_shown_h(self.history)).tolist())

    def straight_line(self, time_h: FloatArray) -> FloatArray:
        """The simple baseline: the least-squares line through the history, at these operating hours."""
        return line(self.history, time_h)

    def forecast_table(self) -> pd.DataFrame:
        """The forecast and its 90 % band at each hour of the log's clock. It stands still during pauses."""
        first_h = np.floor(max(self.timeline.origin_h, self.health.hourly.time_h.iloc[-1]) + 0.5) + 0.5
        hours = max(round(self.horizon_h), 1)
        time_h = first_h + np.arange(0, hours, np.ceil(hours / MAX_HORIZON_H))
        age_h, (low, high) = self.timeline.operating_h(time_h), self.forecast.band
        curves = {"rplr": self.forecast.rplr, "rplr_low": low, "rplr_high": high}
        values = {name: np.interp(age_h, self.forecast.time_h, curve) for name, curve in curves.items()}
        return pd.DataFrame({"time_h": time_h, **values})

    def __repr__(self) -> str:
        lines = [
            f"Outlook of the {self.model} model after {self.health.operating_h:,.0f} operating hours",
            f"Lost so far: {self.ageing.loss_percent:z.2f} %",
            f"Whole test's rate: {self.ageing.mean_rate_percent_per_kh:.2f} % in 1,000 operating hours",
            *map(repr, self.lives),
            *self._warnings(),
        ]
        return "\n  ".join(lines)

    def _repr_html_(self) -> str:
        tables = self.ageing._repr_html_() + life_table(self.lives).to_html(index=False, border=0)
        return tables + "".join(f"<p>{escape(text)}</p>" for text in self._warnings())

    def _warnings(self) -> list[str]:
        said = [f"Cell {cell} is falling faster than the rest." for cell in self.health.failing_cells[:1]]
        said += [finding.text for finding in reversed(self.findings) if not finding.routine]
        return said if len(said) <= 3 else [*said[:2], f"And {len(said) - 2} more findings: see `sentences`."]


def _timeline_of(indicator: Indicator) -> Timeline:
    time_h, running_h = indicator.duty.time_h.to_numpy(), indicator.duty.running_h.to_numpy()
    return timeline(time_h, running_h, indicator.origin_h, indicator.operating_h, indicator.started_at)


def history_of(indicator: Indicator, stops_h: Sequence[Moment] | None = None) -> History:
    """An indicator as forecasters take it: a value for each operating hour, and no lasting steps.

    The hours before a step are moved to the present level, so that the step does not pass for ageing.

    Parameters
    ----------
    indicator : Indicator
        From `indicator`.
    stops_h : sequence of float, str or datetime, optional
        Past and planned stops, as hours on the log's clock or as dates.

    Returns
    -------
    History
        For `backtest`, `benchmark` or one model's `fit`. Its times are operating hours.
    """
    return _histories(indicator, _timeline_of(indicator), stops_h)[0]


def _histories(
    indicator: Indicator, clock: Timeline, stops_h: Sequence[Moment] | None
) -> tuple[History, History]:
    """The history without its lasting steps, and as measured."""
    hourly, duty = indicator.hourly, indicator.duty
    hours, row_hour = np.unique(np.floor(hourly.operating_h), return_inverse=True)
    # Parts of two hours on the log's clock may make up one operating hour.
    weights = np.interp(hourly.time_h, duty.time_h, duty.running_h)
    shares = weights / np.bincount(row_hour, weights)[row_hour]
    rplr, step, uncertainty = (
        np.bincount(row_hour, shares * hourly[name]).astype(float) for name in ("rplr", "step", "doubt")
    )
    given_h = None
    if stops_h is not None:
        given_h = tuple(clock.operating_h([clock.stop_h(stop) for stop in stops_h]).tolist())
    measured = History(
        time_h=hours + 0.5,
        rplr=rplr,
        origin_h=indicator.operating_h,
        stops_h=given_h,
        starts_h=tuple(clock.operating_h(indicator.starts_h).tolist()),
        rate_uncertainty_per_h=abs(float(np.polyfit(hours, uncertainty, 1)[0])) if len(hours) > 1 else 0.0,
        duty=duty.assign(time_h=clock.operating_h(duty.time_h)),
    )
    return replace(measured, rplr=rplr + (step[-1] - step)), measured


def losses_of(loss_percent: float | Sequence[float] | None) -> list[float]:
    """The losses that were asked for, one or several, or else the usual ones."""
    return np.array(LOSSES_PERCENT if loss_percent is None else loss_percent, dtype=float, ndmin=1).tolist()


def outlook(
    indicator: Indicator,
    *,
    horizon_h: float | None = None,
    loss_percent: float | Sequence[float] | None = None,
    stops_h: Sequence[Moment] | None = None,
    hold_h: float = HOLD_H,
    model: str = DEFAULT,
    profile: Profile = "quick",
    seed: int = 0,
    with_backtest: bool = True,
    like: Earlier | None = None,
    duty: Plan | None = None,
    target_h: float | None = None,
) -> Outlook:
    """Forecast from the end of an indicator: the rates of ageing, the loss to come and the remaining life.

    Parameters
    ----------
    indicator : Indicator
        From `indicator`.
    horizon_h : float, optional
        Hours to forecast, on the log's clock. By default far enough for the interval of life to each loss,
        but two to ten times the history.
    loss_percent : float or sequence of float, optional
        The losses of power that end life; 5 and 10 % by default.
    stops_h : sequence of float, str or datetime, optional
        Past and planned stops, as hours on the log's clock or as dates. Past ones are otherwise found.
    hold_h : float
        The operating hours that a loss must last to end life.
    model, profile, seed
        The forecaster's name, its budget ("quick" or "paper"), and the seed of its random paths.
    with_backtest : bool
        Whether to test the model on this history.
    like : Earlier, optional
        Finished stacks of the same kind, from `earlier_stacks`.
    duty : Plan, optional
        The duty from now on, from `plan_of`.
    target_h : float, optional
        An age in operating hours. `target` then has the chance of lasting that long.

    Returns
    -------
    Outlook
        `ageing`, `lives` and `findings`; the tables `runs`, `loads`, `hydrogen` and `target`.
    """
    losses = losses_of(loss_percent)
    check_rule(losses, hold_h)
    if (like or duty) and model != DEFAULT:
        raise InputError(f"Only the {DEFAULT} model can use {argument('like')} or {argument('duty')}.")
    if target_h is not None and not 0 < target_h <= MAX_HORIZON_H:
        raise InputError(f"{argument('target_h')} must be from 1 to {MAX_HORIZON_H:,} h, not {target_h:g}.")
    clock = _timeline_of(indicator)
    if duty is not None:
        duty = replace(duty, overload=_overload(duty, indicator))
        usual_run_h = indicator.duty.running_h.sum() / (len(indicator.starts_h) + 1)
        if duty.running_share is not None or duty.unbroken_h > 2 * usual_run_h:
            clock = replace(clock, week=np.full(WEEK_H, duty.running_share or 1.0))
    history, measured = _histories(indicator, clock, stops_h)
    history = replace(history, earlier=like, plan=duty)
    ahead_h = _furthest_h(history, clock, horizon_h)
    time_h = history.stretches_h(ahead_h, hold_h, EVERY_HOUR_IF_ASKED_H if horizon_h else EVERY_HOUR_H)

    chosen = fit(model, history, profile, seed)
    fitted = chosen if isinstance(chosen, RecoveryModel) else fit_recovery(history, seed)
    steps = measured.rplr - history.rplr

    def forecast_at(time_h: FloatArray) -> tuple[Forecast, bool]:
        return _with_healing_step(
            _with_uncertain_level(chosen.forecast_at(time_h), indicator, seed), steps, fitted
        )

    whole, may_heal = forecast_at(time_h)
    if horizon_h is None:
        ahead_h = _default_horizon_h(history, whole, losses, hold_h, ahead_h)
    lives = [remaining_life(measured, whole, loss, hold_h, ahead_h) for loss in losses]
    state = ageing(fitted, steps[0], indicator, clock)

    rule = partial(outlook, indicator, horizon_h=horizon_h, loss_percent=losses, hold_h=hold_h)
    return Outlook(
        model=model,
        history=history,
        forecast=whole.first(int(np.searchsorted(time_h, time_h[0] + round(ahead_h)))),
        hold_h=hold_h,
        lives=tuple(on_the_logs_clock(life, clock) for life in lives),
        ageing=replace(state, in_dip=state.in_dip or may_heal),
        trials=_trials(history, model, profile, seed) if with_backtest else None,
        health=indicator,
        measured=measured,
        timeline=clock,
        horizon_operating_h=ahead_h,
        fitted=fitted,
        findings=(
            *indicator.findings,
            *fall_findings(fitted, clock),
            *planning_findings(fitted, indicator.origin_h),
        ),
        target=review.target_chances(
            measured, lambda time_h: forecast_at(time_h)[0], losses, hold_h, target_h
        ),
        variant=partial(rule, stops_h=stops_h, seed=seed, with_backtest=False),
    )


def _overload(duty: Plan, indicator: Indicator) -> float:
    """The plan's mean load over the highest that the stack has seen. Lower loads count as that one."""
    if not duty.loads_a:
        return duty.overload
    hourly = indicator.channels
    top_a = (hourly.current_a + 2 * hourly.current_spread_a).quantile(REGULAR_LOAD)
    if indicator.duty.high_load_h.sum() > 0:
        top_a = max(top_a, indicator.rated_current_a)
    beyond = np.array(duty.loads_a) / top_a
    return float(np.where(beyond > SAME_LOAD, beyond, 1).mean())


def _furthest_h(history: History, clock: Timeline, horizon_h: float | None) -> float:
    """The horizon in operating hours, or else ten times the longest record, an earlier stack's included."""
    if horizon_h is not None:
        check_horizon(horizon_h)
        return max(round(float(clock.operating_h(clock.origin_h + horizon_h)) - history.origin_h, 3), 1)
    spans_h = [stack.ages_h[-1] for stack in history.earlier.stacks] if history.earlier else []
    return float(min(round(MOST_HISTORIES * max([history.span_h, *spans_h])), MAX_HORIZON_H))


def _with_uncertain_level(forecast: Forecast, indicator: Indicator, seed: int) -> Forecast:
    """Shift each path by a draw of how wrong the corrections for load and conditions may now be."""
    uncertainty = indicator.hourly.doubt.tail(24).median()
    if uncertainty == 0:
        return forecast
    shifts = uncertainty * mirrored(np.random.default_rng([seed, 9]), 1)
    return replace(forecast, paths=forecast.paths + shifts, smooth=forecast.smooth + shifts)


def _with_healing_step(forecast: Forecast, steps: FloatArray, fitted: RecoveryModel) -> tuple[Forecast, bool]:
    """Let a recent step down heal on some paths, as a dip would. The curve keeps it, as the worse outcome."""
    time_h = fitted.history.time_h
    recent = time_h >= time_h[-2] - RECENT_STEP_H
    depth, onset_h = steps[recent][0] - steps[-1], time_h[recent][[np.argmin(np.diff(steps[recent]))]]
    lasting, dip = fall_chances(onset_h, time_h[-1], np.append(time_h[0], fitted.past_stops_h))
    odds = dip[STEP, 0] / lasting[STEP, 0]
    count = int(PATHS * MOST_HEALED * odds / (1 + odds))
    if not SHALLOWEST_DIP < depth < DEEPEST_DIP or count == 0:
        return forecast, False
    heals_h = np.full(PATHS, np.inf)
    heals_h[:count] = time_h[-1] + np.linspace(0, DIP_H[STEP], count)
    healed = depth * (forecast.time_h > heals_h[:, None])
    healing = replace(forecast, paths=forecast.paths + healed, smooth=forecast.smooth + healed)
    return healing, bool(odds > 1)


def _default_horizon_h(
    history: History, forecast: Forecast, losses: Sequence[float], hold_h: float, longest_h: float
) -> float:
    """A little past the far end of the interval of life to the largest loss."""
    needed_h = FEWEST_HISTORIES * history.span_h
    if len(losses):
        high_h = remaining_life(history, forecast, max(losses), hold_h).high_h
        needed_h = longest_h if high_h is None else max(needed_h, 100 * np.ceil(1.05 * high_h / 100))
    return float(min(needed_h, longest_h))


def _trial_horizon_h(history: History) -> int:
    return max(round(history.span_h / 4), 1)


def _trials(history: History, model: str, profile: Profile, seed: int) -> pd.DataFrame | None:
    """The backtest of a model beside the baselines, or None where the history is too short for one."""
    ahead_h, is_quick = _trial_horizon_h(history), model in (DEFAULT, *SIMPLE)
    last = np.searchsorted(history.time_h, history.time_h[-1] - ahead_h, side="right") - 1
    first = max(minimum_hours(model) - 1, round(0.35 * len(history.time_h)))
    if last < first + 12:
        return None
    # Each origin stands just before a measured hour, so that no trial falls wholly in a gap.
    origins_h = history.time_h[np.linspace(first, last, 6 if is_quick else 2).astype(int) + 1] - 0.5
    return backtest(
        replace(history, plan=None),  # the past followed no plan
        list(dict.fromkeys([model, *BASELINES, "line"])),
        list(origins_h),
        ahead_h,
        most_hours=SCORED_HOURS,
        profile=profile,
        seed=seed,
        workers=1 if is_quick else -1,  # starting workers takes longer than those do
    )
