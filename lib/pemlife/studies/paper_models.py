"""The CV-TriESN paper's forecasters on the real benchmark, each with several seeds."""

from functools import partial

import pandas as pd

from pemlife.core import Profile
from pemlife.forecast.models import NETWORKS, RESERVOIRS, fit
from pemlife.studies import scorecard
from pemlife.studies.recorded import Recording, recorded
from pemlife.studies.verdicts import SEEDS, gain

RECORD = "benchmark-paper-models"
MODELS = (*RESERVOIRS, *NETWORKS)


def run_benchmark(profile: Profile = "quick") -> pd.DataFrame:
    """A row for each stack, model, seed, origin and horizon. The `paper` profile takes hours."""
    scores = []
    for seed in SEEDS:
        models = {
            name: scorecard.curve_only(partial(fit, name, profile=profile, seed=seed)) for name in MODELS
        }
        scores.append(scorecard.benchmark(models, workers=-1).assign(seed=seed))
    return pd.concat(scores, ignore_index=True)[["model", "seed", "origin_h", "horizon", "rmse", "stack"]]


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
