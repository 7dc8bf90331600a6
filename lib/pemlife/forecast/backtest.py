"""The one rolling-origin backtest. It returns one long table, from which `scores` computes everything."""

from collections.abc import Sequence
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from pemlife.core import InputError, Profile
from pemlife.forecast.history import History
from pemlife.forecast.life import HOLD_H, life_samples_h, remaining_life
from pemlife.forecast.models import check_model, fit
from pemlife.metrics import crps
from pemlife.parallel import parallel_map


def backtest(
    record: History,
    models: Sequence[str],
    origins_h: Sequence[float],
    horizon_h: float,
    *,
    loss_percent: Sequence[float] = (),
    hold_h: float = HOLD_H,
    profile: Profile = "quick",
    seed: int = 0,
    workers: int = -1,
) -> pd.DataFrame:
    """Fit each model at each origin, and set what it forecast beside what the record then did.

    Each row has `model`, `origin_h`, `measured`, `predicted` and a 90 % interval, `low` to `high`.
    Rows whose `quantity` is "rplr" stand for one measured hour, `time_h`, and have its `crps`. Rows whose
    `quantity` is "life_h" stand for the remaining life to `loss_percent`; infinity means not reached.
    """
    for name in models:
        check_model(name)
    if not len(models) or not len(origins_h) or max(origins_h) >= record.time_h[-1]:
        raise InputError(
            f"A backtest needs a model and origins before the record ends at {record.time_h[-1]:g} h."
        )
    work = partial(_trial, record, horizon_h, tuple(loss_percent), hold_h, profile, seed)
    return pd.concat(
        parallel_map(work, list(product(models, origins_h)), "backtest", workers), ignore_index=True
    )


def _trial(
    record: History,
    horizon_h: float,
    losses_percent: tuple[float, ...],
    hold_h: float,
    profile: Profile,
    seed: int,
    case: tuple[str, float],
) -> pd.DataFrame:
    name, origin_h = case
    past = record.until(origin_h)
    whole = fit(name, past, profile, seed).forecast(horizon_h + (hold_h if losses_percent else 0))
    forecast = whole.first(round(horizon_h))
    _, at, known = np.intersect1d(np.floor(forecast.time_h), np.floor(record.time_h), return_indices=True)
    rows = {
        "quantity": "rplr",
        "time_h": forecast.time_h[at],
        "measured": record.rplr[known],
        "predicted": forecast.rplr[at],
        "low": forecast.band[0, at],
        "high": forecast.band[1, at],
        "crps": crps(record.rplr[known], forecast.paths[:, at]),
    }
    tables, later = [pd.DataFrame(rows)], record.time_h > origin_h
    for loss in losses_percent:
        life = remaining_life(past, whole, loss, hold_h, horizon_h)
        hours = np.nan_to_num(np.array([life.median_h, life.low_h, life.high_h], dtype=float), nan=np.inf)
        true_h = life_samples_h(past, record.time_h[later], record.rplr[None, later], loss, hold_h)
        row = dict(zip(("predicted", "low", "high"), hours, strict=True))
        tables.append(pd.DataFrame({"quantity": "life_h", "loss_percent": loss, "measured": true_h, **row}))
    table = pd.concat(tables, ignore_index=True)
    return table.assign(model=name, origin_h=float(origin_h))[["model", "origin_h", *table.columns]]
