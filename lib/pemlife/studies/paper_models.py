"""The CV-TriESN paper's forecasters on the real benchmark, each with several seeds."""

from collections.abc import Sequence
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from pemlife.core import Profile
from pemlife.forecast.history import History
from pemlife.forecast.models import NETWORKS, RESERVOIRS, fit
from pemlife.parallel import parallel_map
from pemlife.studies import scorecard
from pemlife.studies.recorded import Recording, recorded
from pemlife.studies.verdicts import gain

RECORD = "benchmark-paper-models"
MODELS = (*RESERVOIRS, *NETWORKS)
SEEDS = (0, 1, 2)


def score_origin(
    record: History, models: Sequence[str], origin_h: float, seed: int, profile: Profile = "quick"
) -> pd.DataFrame:
    """Each model's RMSE from one origin, near and far.

    A backtest would give the same, but it fits each model three more times for its band.
    """
    past, later = record.until(origin_h), record.time_h > origin_h
    time_h, measured = record.time_h[later], record.rplr[later]
    horizon_h = np.ceil(time_h[-1] - origin_h)
    tables = []
    for model in models:
        curve = fit(model, past, profile, seed).predict(horizon_h)
        predicted = np.interp(time_h, past.future_h(horizon_h), curve)
        table = pd.DataFrame({"time_h": time_h, "measured": measured, "predicted": predicted})
        no_band = {"low": np.nan, "high": np.nan, "crps": np.nan}
        tables.append(table.assign(model=model, origin_h=origin_h, quantity="rplr", **no_band))
    scores = scorecard.near_and_far(pd.concat(tables, ignore_index=True), record)
    return scores.assign(seed=seed)[["model", "seed", "origin_h", "horizon", "rmse"]]


def _score_job(record: History, profile: Profile, job: tuple[float, int]) -> pd.DataFrame:
    # One job holds every model, so that C-TriESN and CV-TriESN share their CEEMD.
    origin_h, seed = job
    return score_origin(record, MODELS, origin_h, seed, profile)


def run_benchmark(profile: Profile = "quick") -> pd.DataFrame:
    """A row for each stack, model, seed, origin and horizon. The `paper` profile takes hours."""
    scores = []
    for stack in scorecard.FILES:
        record = scorecard.stack_record(stack)
        jobs = list(product(scorecard.origins_h(record), SEEDS))
        scores.append(
            pd.concat(parallel_map(partial(_score_job, record, profile), jobs, stack)).assign(stack=stack)
        )
    return pd.concat(scores, ignore_index=True)


def recorded_scores() -> pd.DataFrame:
    """The result of `run_benchmark`. `scorecard.mean_errors` turns it into means over seeds and origins."""
    return recorded(f"{RECORD}.csv")


def verdicts(scores: pd.DataFrame, model: str = "cv-triesn") -> pd.DataFrame:
    """Whether `model` has a lower RMSE than each rival, on each stack and horizon.

    `scores` holds rows of `run_benchmark` and of `scorecard.benchmark`; a model without a seed ran once.
    A claim is "inconclusive" unless every pairing of seeds agrees.
    """
    by_seed = scores.fillna({"seed": 0}).pivot_table(
        "rmse", ["model", "seed"], ["stack", "horizon"], sort=False
    )
    rivals = by_seed.index.unique("model").drop(model)
    rows = {
        rival: {case: gain(by_seed.loc[model, case], by_seed.loc[rival, case]).verdict() for case in by_seed}
        for rival in rivals
    }
    table = pd.DataFrame(rows).T.rename_axis(f"{model} beats")
    return table.set_axis([f"{stack}, {horizon}" for stack, horizon in table], axis=1)


RECORDINGS = (
    Recording(RECORD, f"The quick profile, three seeds, all origins. {scorecard.CREDIT}", run_benchmark),
)
