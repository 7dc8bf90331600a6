"""The one rolling-origin backtest. It returns one long table, from which `scores` computes everything."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import pandas as pd

from pemlife.core import FloatArray, InputError, Profile
from pemlife.forecast.history import Forecast, History
from pemlife.forecast.life import HOLD_H, life_samples_h, remaining_life
from pemlife.forecast.models import Models, fit, named_models
from pemlife.metrics import crps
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

    Parameters
    ----------
    record : History
        The whole record, from `history_of`.
    models : list or dict
        Each is a model's name, or a `function(past, time_h)` that gives RPLR at those times, or rows of
        paths. A dict gives them your own names.
    origins_h, horizon_h
        The operating hours from which to forecast, and how far ahead.
    loss_percent, hold_h
        Also score the remaining life to these losses, each of which must last for the hold.
    profile, seed
        The budget of the first paper's models, "quick" or "paper", and the seed of every random draw.
    workers : int
        Processes; -1 is one for each core.
    most_hours : int, optional
        Score no more than this many evenly spread hours of each forecast.

    Returns
    -------
    DataFrame
        `model`, `origin_h`, `measured`, `predicted` and a 90 % interval, `low` to `high`. Where `quantity`
        is "rplr", a row is one measured hour, `time_h`, and has its `crps`. Where it is "life_h", a row is
        the remaining life to `loss_percent`, and infinity means not reached.
    """
    named = named_models(models)
    if not named or not len(origins_h) or max(origins_h) >= record.time_h[-1]:
        raise InputError(
            f"A backtest needs a model and origins before the record ends at {record.time_h[-1]:g} h."
        )

    def trial(case: tuple[str, float]) -> list[pd.DataFrame]:
        name, origin_h = case
        past = record.until(origin_h)
        model, later = fit(named[name], past, profile, seed), record.time_h > origin_h
        scored = np.flatnonzero(later & (record.time_h < past.future_h(horizon_h)[-1] + 0.5))
        if most_hours and len(scored) > most_hours:
            scored = scored[np.linspace(0, len(scored) - 1, most_hours).astype(int)]
        found = []
        if len(scored):
            found.append(_scored_hours(model.forecast_at(record.time_h[scored]), record.rplr[scored]))
        if len(loss_percent):
            whole = model.forecast(horizon_h + hold_h)
            found += [_scored_life(record, past, whole, loss, hold_h, horizon_h) for loss in loss_percent]
        return [pd.DataFrame({"model": name, "origin_h": float(origin_h), **columns}) for columns in found]

    trials = parallel_map(trial, list(product(named, origins_h)), "backtest", workers)
    if not (tables := [table for each in trials for table in each]):
        raise InputError(f"The record has no value within {horizon_h:g} h after any origin.")
    return pd.concat(tables, ignore_index=True)


def _scored_hours(forecast: Forecast, measured: FloatArray) -> dict:
    return {
        "quantity": "rplr",
        "time_h": forecast.time_h,
        "measured": measured,
        "predicted": forecast.rplr,
        "low": forecast.band[0],
        "high": forecast.band[1],
        "crps": crps(measured, forecast.paths),
    }


def _scored_life(
    record: History, past: History, forecast: Forecast, loss_percent: float, hold_h: float, horizon_h: float
) -> dict:
    life = remaining_life(past, forecast, loss_percent, hold_h, horizon_h)
    later = record.time_h > past.origin_h
    true_h = life_samples_h(past, record.time_h[later], record.rplr[None, later], loss_percent, hold_h)
    ends_h = {"predicted": life.median_h, "low": life.low_h, "high": life.high_h}
    row = {name: np.inf if hours is None else hours for name, hours in ends_h.items()}
    return {"quantity": "life_h", "loss_percent": loss_percent, "measured": true_h, **row}
