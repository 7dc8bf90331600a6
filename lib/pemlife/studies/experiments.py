"""The CV-TriESN paper's experiments (its Tables 1 to 4), run again on the simulated micro-CHP records.

A change in the fifth decimal of RPLR can move one run as far as another seed does.
"""

from itertools import product
from statistics import geometric_mean

import pandas as pd

from pemlife.core import Profile
from pemlife.forecast.history import History
from pemlife.forecast.models import BASELINES, fit
from pemlife.health.rplr import indicator
from pemlife.logs.simulate_bench import EXPERIMENTS, simulate_chp
from pemlife.metrics import mape, rmse
from pemlife.parallel import parallel_map
from pemlife.studies.recorded import Recording, recorded
from pemlife.studies.verdicts import SEEDS, gain

RECORD = "cv-triesn-simulated"
CASE = ["experiment", "training_h"]


def paper_scores() -> pd.DataFrame:
    """The paper's Tables 1 to 4, with a row for each table, training length and model."""
    return recorded("cv-triesn-paper.csv")


def recorded_scores() -> pd.DataFrame:
    """The result of `run_experiments` at the paper's budget, as it was recorded."""
    return recorded(f"{RECORD}.csv")


def simulated_history(experiment: int, until_h: float | None = None) -> History:
    """The paper's hourly RPLR (Eq. 1) of a simulated record, from its log up to `until_h` or to its end."""
    stack = simulate_chp(experiment)
    health = indicator(stack.log, polarization=stack.curve, until_h=until_h, loss_at="duty")
    # The paper's training lengths are hours of the test, rests included, and not operating hours.
    return History(health.hourly.time_h.to_numpy(), health.hourly.rplr.to_numpy(), health.origin_h)


def forecast_rest(
    experiment: int, training_h: int, models: list[str], profile: Profile = "quick", seed: int = 0
) -> pd.DataFrame:
    """What was measured after the training span (NaN in a gap) and each model's forecast, by `time_h`."""
    history, whole = simulated_history(experiment, training_h), simulated_history(experiment)
    length_h, *_ = EXPERIMENTS[experiment]
    horizon_h = length_h - training_h
    forecasts = {model: fit(model, history, profile, seed).predict(horizon_h) for model in models}
    columns = {"measured": pd.Series(whole.rplr, whole.time_h), **forecasts}
    return pd.DataFrame(columns, pd.Index(history.future_h(horizon_h), name="time_h"))


def score_case(
    experiment: int, training_h: int, models: list[str], profile: Profile = "quick", seed: int = 0
) -> pd.DataFrame:
    """Each model's RMSE and MAPE from the end of the training span to the end of the record."""
    rest = forecast_rest(experiment, training_h, models, profile, seed).dropna(subset="measured")
    errors = {
        score.__name__: [score(rest.measured, rest[model]) for model in models] for score in (rmse, mape)
    }
    return pd.DataFrame(
        {"experiment": experiment, "training_h": training_h, "model": models, "seed": seed} | errors
    )


def run_experiments(profile: Profile = "paper", seeds: tuple[int, ...] = SEEDS) -> pd.DataFrame:
    """RMSE and MAPE to each record's end, for the paper's cases and models and for the baselines.

    A seed draws the noise, the weights and the swarm. The three records stay the same.
    """
    jobs: list[tuple] = [
        (*case, [*rows.model.unique(), *BASELINES], profile, seed)
        for (case, rows), seed in product(paper_scores().groupby(CASE), seeds)
    ]
    return pd.concat(parallel_map(lambda job: score_case(*job), jobs, "Experiments"), ignore_index=True)


def side_by_side(table: int, ours: pd.DataFrame, score: str = "rmse") -> pd.DataFrame:
    """One of the paper's tables beside our mean over the seeds, with a row for each model and baseline."""
    paper = paper_scores().query(f"table == {table}")
    same_experiment = ours[ours.experiment.isin(paper.experiment)]
    halves = [
        scores.pivot_table(score, "model", "training_h").add_prefix(f"{source}, ").add_suffix(" h")
        for source, scores in {"paper": paper, "ours": same_experiment}.items()
    ]
    return pd.concat(halves, axis=1).loc[[*paper.model.unique(), *BASELINES]].rename_axis(columns=None)


def mean_ranks(scores: pd.DataFrame, models: list[str]) -> pd.Series:
    """Each model's mean rank by RMSE, over the cases that all of them ran."""
    return scores.pivot_table("rmse", CASE, "model")[models].dropna().rank(axis=1).mean()


def ranking(ours: pd.DataFrame, models: list[str]) -> pd.DataFrame:
    """The paper's ranking beside ours, and a verdict on whether the first model beats each of the others.

    Our errors are over drift's in the same case, as a geometric mean over the cases that all models ran.
    """
    by_case = ours.pivot_table("rmse", [*CASE, "seed"], "model")[[*models, *BASELINES]].dropna()
    by_seed = by_case.div(by_case["drift"], axis=0).groupby("seed").agg(geometric_mean)
    first, *others = by_seed.columns
    table = {
        "paper's mean rank": mean_ranks(paper_scores(), models),
        "our mean rank": mean_ranks(ours, models),
        "RMSE over drift's": by_seed.mean(),
        "best seed": by_seed.min(),
        "worst seed": by_seed.max(),
        f"{first} beats it": {other: gain(by_seed[first], by_seed[other]).verdict() for other in others},
    }
    return pd.DataFrame(table, index=by_seed.columns)


RECORDINGS = (Recording(RECORD, "Scores on simulated records, at the paper's budget.", run_experiments),)
