"""Scores, each computed from a backtest's long table."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pemlife.core import FloatArray, InputError
from pemlife.forecast.ageing import Interval
from pemlife.forecast.models import BASELINES


def covered(rows: pd.DataFrame) -> pd.Series:
    """Whether each measurement lies in its 90 % interval."""
    return (rows.low <= rows.measured) & (rows.measured <= rows.high)


def origin_scores(table: pd.DataFrame) -> pd.DataFrame:
    """RMSE, MAPE, and the band's CRPS, coverage and width, for each model and origin, up to `end_h`."""
    rows = table[table.quantity == "rplr"].reset_index(drop=True)
    error = rows.predicted - rows.measured
    each_hour = {
        "rmse": error**2,
        "mape": (error / rows.measured.where(rows.measured != 0)).abs(),
        "crps": rows.crps,
        "coverage": covered(rows),
        "width": rows.high - rows.low,
    }
    means = pd.DataFrame(each_hour).groupby([rows.model, rows.origin_h], sort=False).mean()
    end_h = rows.groupby(["model", "origin_h"]).time_h.max() + 0.5
    return means.assign(rmse=np.sqrt(means.rmse), end_h=end_h).reset_index()


def model_scores(by_origin: pd.DataFrame) -> pd.DataFrame:
    """Means of `origin_scores` for each model. Skill is 1 − RMSE / a baseline's RMSE: above 0 is better."""
    scores = (
        by_origin.drop(columns=["origin_h", "end_h"]).groupby("model", sort=False).mean(numeric_only=True)
    )
    for baseline in scores.index.intersection(BASELINES):
        scores[f"skill_vs_{baseline.replace('-', '_')}"] = 1 - scores.rmse / scores.rmse[baseline]
    return scores


def error_ratio(by_origin: pd.DataFrame, first: str, second: str) -> Interval:
    """The first model's mean RMSE over the second's, from `origin_scores`, with its 90 % interval.

    Two origins count as one as far as they forecast the same hours. With a `stack` column, it is the
    geometric mean over the stacks.
    """
    if unknown := {first, second} - set(by_origin.model):
        raise InputError(f"There are no scores of {unknown.pop()!r}.")
    scores = by_origin.assign(stack=by_origin.get("stack", ""))
    errors = scores.pivot_table("rmse", ["stack", "origin_h", "end_h"], "model")
    means = errors.groupby("stack").transform("mean")
    # Each origin's part in the logarithm of its stack's ratio, to first order.
    shares = errors / means
    parts = np.log(means[first] / means[second]) + shares[first] - shares[second]
    stack, from_h, to_h = (errors.index.get_level_values(level).to_numpy() for level in range(3))
    shared_h = np.maximum(np.minimum.outer(to_h, to_h) - np.maximum.outer(from_h, from_h), 0)
    overlap = shared_h / np.sqrt(np.outer(to_h - from_h, to_h - from_h))
    return ratio_interval(parts.to_numpy(), overlap * (stack[:, None] == stack))


def ratio_interval(logs: FloatArray, correlation: np.ndarray) -> Interval:
    """The geometric mean of correlated ratios, from their logarithms, with Student's 90 % interval.

    Correlation hides scatter and lowers the degrees of freedom (Satterthwaite 1946).
    """
    from scipy.special import stdtrit  # slow to import, and a plain forecast compares no models

    about_mean = correlation - correlation.mean(axis=0)
    independent = np.trace(about_mean)
    if np.isclose(independent, 0):  # all are one case, which shows no scatter
        return Interval(float(np.exp(logs.mean())), 0.0, np.inf)
    variance = np.sum((logs - logs.mean()) ** 2) / independent * correlation.mean()
    freedom = independent**2 / np.sum(about_mean * about_mean.T)
    margin = stdtrit(freedom, 0.95) * np.sqrt(variance)
    return Interval(*np.exp(logs.mean() + np.array([0, -margin, margin])).tolist())


def phm_score(true_h: ArrayLike, predicted_h: ArrayLike) -> FloatArray:
    """The PHM 2014 challenge's score of each life. It halves for 5 % late or 20 % early; never scores 0."""
    early_percent = 100 * np.subtract(true_h, predicted_h) / true_h
    return 0.5 ** np.where(early_percent <= 0, -early_percent / 5, early_percent / 20)


def judged_lives(table: pd.DataFrame) -> pd.DataFrame:
    """The rows of remaining life whose true end lies after the origin and inside the record."""
    return table[(table.quantity == "life_h") & (table.measured > 0) & np.isfinite(table.measured)]


def life_scores(table: pd.DataFrame, alpha: float = 0.2, at: float = 0.5) -> pd.DataFrame:
    """Prognostic scores for each model and loss, after Saxena et al. (2010), on the median life.

    `alpha_lambda` says whether the error is within `alpha` of the true remaining life at the share `at`
    (λ) of the way from the first origin to the end of life, and `in_cone` how often it is over all origins.
    `prognostic_horizon_h` is the remaining life from which the error stays within `alpha` of the whole life.
    """
    scores = {}
    for key, rows in (
        judged_lives(table).sort_values("origin_h").groupby(["model", "loss_percent"], sort=False)
    ):
        error_h = (rows.predicted - rows.measured).abs()
        in_cone = error_h <= alpha * rows.measured
        stays_close = (error_h <= alpha * (rows.origin_h + rows.measured))[::-1].cummin()[::-1]
        scores[key] = {
            "median_error_h": error_h.median(),
            "coverage": covered(rows).mean(),
            "alpha_lambda": in_cone[(rows.measured - (1 - at) * rows.measured.iloc[0]).abs().idxmin()],
            "in_cone": in_cone.mean(),
            "prognostic_horizon_h": max(rows.measured[stays_close], default=0.0),
            "phm_score": phm_score(rows.measured, rows.predicted).mean(),
        }
    index = pd.MultiIndex.from_tuples(list(scores), names=["model", "loss_percent"])
    return pd.DataFrame(list(scores.values()), index=index)
