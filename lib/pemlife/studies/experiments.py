"""The CV-TriESN paper's experiments (its Tables 1 to 4), run again on the simulated micro-CHP records."""

from functools import partial
from itertools import product

import pandas as pd

from pemlife.core import Profile
from pemlife.forecast.history import History
from pemlife.forecast.models import BASELINES, fit
from pemlife.forecast.outlook import history_of
from pemlife.health.rplr import indicator
from pemlife.logs.simulate_chp import EXPERIMENTS, simulate_chp
from pemlife.metrics import mape, rmse
from pemlife.parallel import parallel_map
from pemlife.studies.recorded import Recording, recorded

PAPER_FILE, RECORDED_FILE = "cv-triesn-paper.csv", "cv-triesn-simulated.csv"
CASE = ["experiment", "training_h"]


def paper_scores() -> pd.DataFrame:
    """The paper's Tables 1 to 4, with a row for each table, training length and model."""
    return recorded(PAPER_FILE)


def recorded_scores() -> pd.DataFrame:
    """The result of `run_experiments` at the paper's budget, as it was recorded."""
    return recorded(RECORDED_FILE)


def simulated_history(experiment: int, until_h: float | None = None) -> History:
    """Hourly RPLR of a simulated record, from its log up to `until_h` or to its end."""
    stack = simulate_chp(experiment)
    return history_of(indicator(stack.log, polarization=stack.curve, until_h=until_h, loss_at="duty"))


def forecast_rest(
    experiment: int, training_h: int, models: list[str], profile: Profile = "quick", seed: int = 0
) -> pd.DataFrame:
    """What was measured after the training span (NaN in a gap) and each model's forecast, by `time_h`."""
    history, whole = simulated_history(experiment, training_h), simulated_history(experiment)
    horizon_h = EXPERIMENTS[experiment][0] - training_h
    forecasts = {model: fit(model, history, profile, seed).predict(horizon_h) for model in models}
    columns = {"measured": pd.Series(whole.rplr, whole.time_h), **forecasts}
    return pd.DataFrame(columns, pd.Index(history.future_h(horizon_h), name="time_h"))


def _score_case(case: tuple[tuple[int, int], int], profile: Profile) -> list[tuple]:
    # One job holds every model of a case, so that C-TriESN and CV-TriESN share their CEEMD.
    (experiment, training_h), seed = case
    models = [*paper_scores().query(f"experiment == {experiment}")["model"].unique(), *BASELINES]
    rest = forecast_rest(experiment, training_h, models, profile, seed).dropna(subset="measured")
    return [
        (
            experiment,
            training_h,
            model,
            seed,
            *(score(rest["measured"], rest[model]) for score in (rmse, mape)),
        )
        for model in models
    ]


def run_experiments(profile: Profile = "paper", seeds: tuple[int, ...] = (0, 1, 2)) -> pd.DataFrame:
    """RMSE and MAPE to each record's end, for the paper's cases and models and for the baselines.

    A seed draws the noise, the weights and the swarm. The three records stay the same.
    """
    cases = list(product(paper_scores().groupby(CASE).groups, seeds))
    results = parallel_map(partial(_score_case, profile=profile), cases, "The paper's experiments")
    rows = [row for result in results for row in result]
    return pd.DataFrame(rows, columns=[*CASE, "model", "seed", "rmse", "mape"])


def side_by_side(table: int, ours: pd.DataFrame, score: str = "rmse") -> pd.DataFrame:
    """One of the paper's tables beside our mean over the seeds, with a row for each model and baseline."""
    paper = paper_scores().query(f"table == {table}")
    models = [*paper["model"].unique(), *BASELINES]
    same = ours[ours["experiment"].isin(paper["experiment"])]
    halves = {"paper, measured": paper, "ours, simulated": same}
    pivots = {name: half.pivot_table(score, "model", "training_h") for name, half in halves.items()}
    return pd.concat(pivots, axis=1).loc[models]


def ranking(scores: pd.DataFrame, models: list[str]) -> pd.DataFrame:
    """Each model's mean rank by RMSE, and the cases that it wins, over the cases that all of them ran."""
    ranks = scores.pivot_table("rmse", CASE, "model")[models].dropna().rank(axis=1)
    return pd.DataFrame({"mean_rank": ranks.mean(), "wins": (ranks == 1).sum()})


RECORDINGS = (
    Recording("cv-triesn-simulated", "Scores on simulated records, at the paper's budget.", run_experiments),
)
