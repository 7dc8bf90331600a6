"""The claims of Liu et al. 2025 beside the recorded studies."""

import pandas as pd

from pemlife.studies.recorded import recorded

CLOSE_PERCENT = 3.0  # the paper's best gain; a smaller difference is a match
UNTESTABLE = "not testable with public data"
# claim: (networks said to be better or as good, those that they are compared with, test of the gain in %)
COMPARISONS = {
    "the model voltage lowers the error": (
        "full and hybrid",
        "full and not hybrid",
        lambda gain, doubt: gain > doubt,
    ),
    "48 hybrid units do as well as 64 plain": (
        "full and hybrid and units == 48",
        "full and not hybrid and units == 64",
        lambda gain, _: gain > -CLOSE_PERCENT,
    ),
    **{
        f"LSTM equals GRU, {label} the model voltage": (
            f"full and {kind} and not gru",
            f"full and {kind} and gru",
            lambda gain, _: abs(gain) < CLOSE_PERCENT,
        )
        for label, kind in (("with", "hybrid"), ("without", "not hybrid"))
    },
    "the hybrid needs 35 % less data (150 h against 250 h)": (
        "train_h == 150 and model == 'hybrid-lstm' and units == 64",
        "full and model == 'lstm' and units == 64",
        lambda gain, _: gain > -CLOSE_PERCENT,
    ),
}


def recorded_mv(study: str) -> pd.DataFrame:
    """RMSE in mV of each model, size and training length: its mean and standard deviation over seeds."""
    rows = recorded(f"hybrid-rnn-{study}.csv")
    return 1000 * rows[rows.span == "test"].groupby(["model", "units", "train_h"]).rmse_v.agg(["mean", "std"])


def gain_percent(study: str, better: str, worse: str) -> pd.Series:
    """For each seed, how far the mean error of the paper's networks in one query lies below another's."""
    rows = recorded(f"hybrid-rnn-{study}.csv").query("span == 'test' and model.str.contains('lstm|gru')")
    rows = rows.assign(
        hybrid=rows.model.str.contains("hybrid"),
        gru=rows.model.str.contains("gru"),
        full=rows.train_h == rows.train_h.max(),
        seed=rows.get("seed", 0),
    )
    one, other = (rows.query(query).groupby("seed").rmse_v.mean() for query in (better, worse))
    return (100 * (1 - one / other)).dropna()


def claims() -> pd.DataFrame:
    """Each claim: the paper's figure, ours on simulated and on real data, and a verdict from the real data.

    The real excerpt has no ageing, so it cannot test a claim about age or long training spans. Table 5 gives
    it only 500 optimiser steps, so its verdicts partly show which network learns faster.
    """
    paper, life = (recorded(f"hybrid-rnn-{study}.csv") for study in ("paper", "life"))
    table = {}
    for claim, (model, column) in {
        "the static model's error grows with age": ("static model", "rmse_v"),
        "the hybrid's error stays small, from the start to 836 h": ("hybrid-lstm", "rmse_v"),
        "so does its worst error": ("hybrid-lstm", "worst_v"),
    }.items():
        by_age = [
            1000
            * rows[(rows.model == model) & (rows.span != "test")].groupby("span", sort=False)[column].mean()
            for rows in (paper, life)
        ]
        table[claim] = [*("{:.1f} to {:.1f} mV".format(*each) for each in by_age), "", UNTESTABLE]
    for claim, (better, worse, holds) in COMPARISONS.items():
        figures, verdict = [f"{gain_percent('paper', better, worse).mean():+z.1f} %"], UNTESTABLE
        for study in ("table-6", "excerpt"):
            gain = gain_percent(study, better, worse)
            found = "held" if holds(gain.mean(), 2 * gain.sem()) else "not held"
            figures.append(f"{gain.mean():+.1f} ± {gain.sem():.1f} %, {found}" if len(gain) else "")
        table[claim] = [*figures, found if len(gain) else verdict]
    columns = ["paper", "simulated", "real excerpt", "verdict"]
    return pd.DataFrame.from_dict(table, orient="index", columns=columns).rename_axis("claim")
