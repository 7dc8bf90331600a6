"""Everything that one forecast answers: how the stack ages, how long it lasts, and how far to trust that."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pemlife.core import FloatArray, Profile
from pemlife.forecast.backtest import backtest
from pemlife.forecast.history import MAX_HORIZON_H, Forecast, History, check_horizon
from pemlife.forecast.life import HOLD_H, RemainingLife, check_rule, remaining_life
from pemlife.forecast.models import BASELINES, DEFAULT, fit, minimum_hours
from pemlife.forecast.models.recovery import RecoveryModel, fit_recovery
from pemlife.health.rplr import Indicator

LOSSES_PERCENT = (5.0, 10.0)


@dataclass(frozen=True)
class Ageing:
    """How the stack has aged, by the default model. Rates are a median and a 90 % interval.

    The rate per cell is None where the number of cells is unknown. The recoverable share of the loss is
    None where there is no loss, or where no stop has yet shown a recovery.
    """

    loss_percent: float
    rate_percent_per_kh: tuple[float, ...]
    rate_uv_per_h_per_cell: tuple[float, ...] | None
    recoverable_share: float | None
    past_stops_h: tuple[float, ...]
    in_dip: bool


@dataclass(frozen=True)
class Outlook:
    """A forecast and what goes with it. `trials` is the backtest on the history, if that is long enough."""

    model: str
    history: History
    forecast: Forecast
    hold_h: float
    lives: tuple[RemainingLife, ...]
    ageing: Ageing
    trials: pd.DataFrame | None


def history_of(indicator: Indicator, stops_h: Sequence[float] | None = None) -> History:
    """An indicator as forecasters take it."""
    time_h, rplr = indicator.hourly.time_h.to_numpy(float), indicator.hourly.rplr.to_numpy(float)
    return History(time_h, rplr, indicator.origin_h, None if stops_h is None else tuple(map(float, stops_h)))


def ageing(model: RecoveryModel, cell_voltage_v: float | None = None) -> Ageing:
    """Read a fitted model. `cell_voltage_v` is the voltage of one cell at an RPLR of zero."""
    history = model.history
    stops_h, restored = model.past_stops_h, model.irreversible(np.ones(1)).mean()
    now = float(np.median(history.rplr[history.time_h > stops_h.max(initial=-np.inf)][-5:]))
    rate_per_h = np.quantile(model.rate_per_h(), [0.5, 0.05, 0.95])
    recoverable = float(np.clip(1 - restored / now, 0, 1)) if now < 0 and len(stops_h) else None
    return Ageing(
        loss_percent=-100 * now,
        rate_percent_per_kh=tuple((1e5 * rate_per_h).tolist()),
        rate_uv_per_h_per_cell=tuple((1e6 * cell_voltage_v * rate_per_h).tolist())
        if cell_voltage_v
        else None,
        recoverable_share=recoverable,
        past_stops_h=tuple(stops_h.tolist()),
        in_dip=bool(model.in_dip[-1]),
    )


def trial_origins_h(history: History, model: str) -> tuple[FloatArray, int]:
    """Origins and a horizon, a quarter of the history, for a backtest inside it. Slow models get fewer."""
    horizon_h = max(round(history.span_h / 4), 1)
    last = np.searchsorted(history.time_h, history.time_h[-1] - horizon_h, side="right") - 1
    first = max(minimum_hours(model) - 1, round(0.35 * len(history.time_h)))
    if last < first + 12:
        return np.array([]), horizon_h
    ends = np.linspace(first, last, 6 if model in (DEFAULT, *BASELINES) else 2).astype(int)
    # Each origin stands just before a measured hour, so that no trial falls wholly in a gap.
    return history.time_h[ends + 1] - 0.5, horizon_h


def outlook(
    indicator: Indicator,
    *,
    horizon_h: float | None = None,
    loss_percent: Sequence[float] | None = None,
    stops_h: Sequence[float] | None = None,
    hold_h: float = HOLD_H,
    model: str = DEFAULT,
    profile: Profile = "quick",
    seed: int = 0,
    with_backtest: bool = True,
) -> Outlook:
    """Forecast from the end of an indicator, by default for twice its length and to losses of 5 and 10 %."""
    history = history_of(indicator, stops_h)
    if horizon_h is None:
        horizon_h = min(2 * history.span_h, MAX_HORIZON_H)
    check_horizon(horizon_h)
    losses = LOSSES_PERCENT if loss_percent is None else loss_percent
    check_rule(losses, hold_h)
    fitted = fit(model, history, profile, seed)
    whole = fitted.forecast(horizon_h + hold_h)
    physical = fitted if isinstance(fitted, RecoveryModel) else fit_recovery(history, seed)
    origins_h, ahead_h = trial_origins_h(history, model)
    trials = None
    if with_backtest and len(origins_h):
        # Starting workers would take longer than the quick models do.
        workers = 1 if model in (DEFAULT, *BASELINES) else -1
        names = list(dict.fromkeys([model, *BASELINES]))
        trials = backtest(
            history, names, list(origins_h), ahead_h, profile=profile, seed=seed, workers=workers
        )
    return Outlook(
        model=model,
        history=history,
        forecast=whole.first(round(horizon_h)),
        hold_h=hold_h,
        lives=tuple(remaining_life(history, whole, loss, hold_h, horizon_h) for loss in losses),
        ageing=ageing(physical, indicator.reference_voltage_v / indicator.cells if indicator.cells else None),
        trials=trials,
    )
