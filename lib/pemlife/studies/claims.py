"""The results and claims of Liu et al. 2025 beside ours. `studies` is what `networks.study_tables` gives."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pemlife.studies.networks import TRAIN_H, UNITS
from pemlife.studies.recorded import recorded
from pemlife.studies.verdicts import LOWER, Gain, gain

Tables = Mapping[str, pd.DataFrame]

CLOSE_PERCENT = 3.0  # the paper's best gain; a smaller difference is a match
NO_WORSE, EQUAL = (-CLOSE_PERCENT, np.inf), (-CLOSE_PERCENT, CLOSE_PERCENT)
UNTESTABLE = "not testable with public data"
HYBRID, PLAIN = ("hybrid-lstm", "hybrid-gru"), ("lstm", "gru")


@dataclass(frozen=True)
class Networks:
    """Some of the paper's networks. Without `train_h`, those trained on a study's longest span."""

    models: tuple[str, ...]
    units: tuple[int, ...] = UNITS
    train_h: float | None = None

    def errors_v(self, study: pd.DataFrame) -> pd.Series:
        """Their mean test RMSE under each seed."""
        is_chosen = study.model.isin(self.models) & study.units.isin(self.units)
        is_trained_so = study.train_h == (self.train_h or study.train_h.max())
        return study[is_chosen & is_trained_so & (study.span == "test")].groupby("seed").rmse_v.mean()


@dataclass(frozen=True)
class Comparison:
    """A claim that the gain of the first networks over the second, in %, lies within `claimed`."""

    first: Networks
    second: Networks
    claimed: tuple[float, float]

    def gain_in(self, study: pd.DataFrame) -> Gain | None:
        first_v, second_v = self.first.errors_v(study), self.second.errors_v(study)
        return None if first_v.empty or second_v.empty else gain(first_v, second_v)


# claim: the predictor, and its score on one cycle when new and one at 836 h
BY_AGE = {
    "the static model's error grows with age": ("static model", "rmse_v"),
    "the hybrid's error stays small, from the start to 836 h": ("hybrid-lstm", "rmse_v"),
    "so does its worst error": ("hybrid-lstm", "worst_v"),
}
COMPARISONS = {
    "the model voltage lowers the error": Comparison(Networks(HYBRID), Networks(PLAIN), LOWER),
    "48 hybrid units do as well as 64 plain": Comparison(
        Networks(HYBRID, (48,)), Networks(PLAIN, (64,)), NO_WORSE
    ),
    "LSTM equals GRU, with the model voltage": Comparison(
        Networks(("hybrid-lstm",)), Networks(("hybrid-gru",)), EQUAL
    ),
    "LSTM equals GRU, without it": Comparison(Networks(("lstm",)), Networks(("gru",)), EQUAL),
    "the hybrid needs 35 % less data (150 h against 250 h)": Comparison(
        Networks(("hybrid-lstm",), (64,), train_h=150), Networks(("lstm",), (64,)), NO_WORSE
    ),
}


def printed() -> pd.DataFrame:
    """The paper's own figures, laid out like a study with one seed."""
    return recorded("hybrid-rnn-paper.csv").assign(seed=0)


def _new_to_aged(study: pd.DataFrame, model: str, score: str) -> str:
    by_span_mv = 1000 * study[study.model == model].groupby("span")[score].mean()
    aged = "836 h" if "836 h" in by_span_mv else "late"  # the paper gives no age for its static model
    return f"{by_span_mv['start']:.1f} to {by_span_mv[aged]:.1f} mV"


def claims(studies: Tables) -> pd.DataFrame:
    """Each claim: the paper's figure, ours on simulated and on real data, and a verdict from the real data.

    The real excerpt has no ageing, so it cannot test a claim about age or long training spans. Table 5 gives
    it only 500 optimiser steps, so its verdicts partly show which network learns faster.
    """
    paper, rows = printed(), {}
    for claim, (model, score) in BY_AGE.items():
        theirs, simulated = (_new_to_aged(study, model, score) for study in (paper, studies["life"]))
        rows[claim] = [theirs, simulated, "", UNTESTABLE]
    for claim, comparison in COMPARISONS.items():
        real = comparison.gain_in(studies["excerpt"])
        rows[claim] = [
            str(comparison.gain_in(paper)),
            str(comparison.gain_in(studies["table-6"])),
            str(real) if real else "",
            real.verdict(comparison.claimed) if real else UNTESTABLE,
        ]
    columns = ["paper", "simulated", "real excerpt", "verdict"]
    return pd.DataFrame.from_dict(rows, orient="index", columns=columns).rename_axis("claim")


def _mean_mv(study: pd.DataFrame) -> pd.DataFrame:
    largest_or_baseline = study[(study.span == "test") & study.units.isin([0, max(UNITS)])]
    return 1000 * largest_or_baseline.groupby("model")[["rmse_v", "at_steps_v", "between_steps_v"]].mean()


def contest(studies: Tables) -> pd.DataFrame:
    """RMSE in mV of the baselines, the paper's best network and ours, as means over the seeds."""
    real, life = _mean_mv(studies["excerpt"]), _mean_mv(studies["life"])
    real.loc["hybrid-lstm, small batches"] = _mean_mv(studies["excerpt-small-batches"]).loc["hybrid-lstm"]
    table = pd.concat(
        [
            real.set_axis(["real excerpt", "its load steps", "between them"], axis=1),
            life.set_axis(["simulated life", "its load steps", "between them"], axis=1),
        ],
        axis=1,
    )
    baselines = ["last voltage", "static model", "last voltage + model step"]
    papers = ["hybrid-lstm", "hybrid-lstm, small batches"]
    ours = ["hybrid-residual", "hybrid-residual, not adapting"]
    return table.loc[[*baselines, *papers, *ours, "noise floor"]].rename_axis("predictor")


def table_6(studies: Tables) -> pd.DataFrame:
    """Test RMSE in mV by size: the paper's Table 6 and its shorter training spans, then our means."""
    halves = []
    for source, study in {"paper": printed(), "ours": studies["table-6"]}.items():
        tested = study[(study.span == "test") & (study.units > 0)]
        half = tested[tested.train_h == TRAIN_H].pivot_table("rmse_v", "units", "model")[[*HYBRID, *PLAIN]]
        for train_h, runs in tested[tested.model == "hybrid-lstm"].groupby("train_h"):
            if train_h != TRAIN_H:
                half[f"hybrid-lstm, {train_h:g} h"] = runs.groupby("units").rmse_v.mean()
        halves.append(1000 * half.set_axis([f"{units:g}, {source}" for units in half.index]))
    return pd.concat(halves).rename_axis(index="units", columns=None)
