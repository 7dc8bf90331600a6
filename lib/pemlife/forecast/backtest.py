"""The one rolling-origin backtest. It returns one long table, from which `scores` computes everything."""

from collections.abc import Sequence
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from pemlife.core import FloatArray, InputError, Profile
from pemlife.forecast.history import Forecast, History, band_of
from pemlife.forecast.life import HOLD_H, life_samples_h, remaining_life
from pemlife.forecast.models import Model, Models, fit, named_models
from pemlife.metrics import sorted_crps
from pemlife.parallel import parallel_map


def backtest(
    record: History,
    models: Models,
    origins_h: Sequence[float],
    horizon_h: float,
    *,
    loss_percent: Sequence[float] = (),
    hold_h: float = HOLD_H,
    profile: Profile = "quick",
    seed: int = 0,
    workers: int = -1,
    most_hours: int | None = None,
) -> pd.DataFrame:
    """Fit each model at each origin, and set what it forecast beside what the record then did.

    A model is a name, or a `function(past, time_h)` that gives RPLR at those times, or rows of paths.
    `models` lists them, or maps your own names to them.
    Each row has `model`, `origin_h`, `measured`, `predicted` and a 90 % interval, `low` to `high`.
    Rows whose `quantity` is "rplr" stand for one measured hour, `time_h`, and have its `crps`. Rows whose
    `quantity` is "life_h" stand for the remaining life to `loss_percent`; infinity means not reached.
    `most_hours` scores no more than that many evenly spread hours of each forecast.
    """
    named = named_models(models)
    if not named or not len(origins_h) or max(origins_h) >= record.time_h[-1]:
        raise InputError(
            f"A backtest needs a model and origins before the record ends at {record.time_h[-1]:g} h."
        )
    work = partial(_trial, record, horizon_h, tuple(loss_percent), hold_h, most_hours, profile, seed)
    trials = parallel_map(work, list(product(named.items(), origins_h)), "backtest", workers)
    if not (tables := [table for trial in trials for table in trial]):
        raise InputError(f"The record has no value within {horizon_h:g} h after any origin.")
    return pd.concat(tables, ignore_index=True)


def _trial(
    record: History,
    horizon_h: float,
    losses_percent: tuple[float, ...],
    hold_h: float,
    most_hours: int | None,
    profile: Profile,
    seed: int,
    case: tuple[tuple[str, Model], float],
) -> list[pd.DataFrame]:
    (name, chosen), origin_h = case
    past = record.until(origin_h)
    model, later = fit(chosen, past, profile, seed), record.time_h > past.origin_h
    scored = np.flatnonzero(later & (record.time_h < past.future_h(horizon_h)[-1] + 0.5))
    if most_hours and len(scored) > most_hours:
        scored = scored[np.linspace(0, len(scored) - 1, most_hours).astype(int)]
    found = []
    if len(scored):
        found.append(_scored_hours(model.forecast_at(record.time_h[scored]), record.rplr[scored]))
    if losses_percent:
        whole = model.forecast(horizon_h + hold_h)
        found += [_scored_life(record, past, whole, loss, hold_h, horizon_h) for loss in losses_percent]
    return [pd.DataFrame({"model": name, "origin_h": float(origin_h), **columns}) for columns in found]


def _scored_hours(forecast: Forecast, measured: FloatArray) -> dict[str, Any]:
    ordered = np.sort(forecast.paths, axis=0)
    low, high = band_of(ordered)
    return {
        "quantity": "rplr",
        "time_h": forecast.time_h,
        "measured": measured,
        "predicted": forecast.rplr,
        "low": low,
        "high": high,
        "crps": sorted_crps(measured, ordered),
    }


def _scored_life(
    record: History, past: History, forecast: Forecast, loss_percent: float, hold_h: float, horizon_h: float
) -> dict[str, Any]:
    life, later = (
        remaining_life(past, forecast, loss_percent, hold_h, horizon_h),
        record.time_h > past.origin_h,
    )
    true_h = life_samples_h(past, record.time_h[later], record.rplr[None, later], loss_percent, hold_h)
    ends_h = {"predicted": life.median_h, "low": life.low_h, "high": life.high_h}
    row = {name: np.inf if hours is None else hours for name, hours in ends_h.items()}
    return {"quantity": "life_h", "loss_percent": loss_percent, "measured": true_h, **row}
