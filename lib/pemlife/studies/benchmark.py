"""The whole benchmark in one call: real stacks, known trends and real runs to failure."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pemlife.core import FloatArray
from pemlife.forecast.history import History
from pemlife.forecast.models import DEFAULT, LINES, SIMPLE, Models, named_models
from pemlife.forecast.scores import error_ratio, ratio_interval
from pemlife.studies import lives, scorecard
from pemlife.studies.recorded import recorded

RIVALS = (DEFAULT, *LINES, "root-regression")
TRENDS, RUNS = "known trends", "runs to failure"


@dataclass(frozen=True, repr=False)
class Benchmark:
    """`stacks` has the scores of each origin on the real stacks, and `lives` the `life_ratios` of each set.

    Errors on the stacks are shown over the `anchor`'s.
    """

    stacks: pd.DataFrame | None
    lives: Mapping[str, pd.DataFrame]
    anchor: str

    def table(self) -> pd.DataFrame:
        """A row for each model and a column for each set. Lower is better."""
        columns = {name: lives.life_summary(ratios).factor for name, ratios in self.lives.items()}
        if self.stacks is not None:
            over_anchor = scorecard.over_anchor(scorecard.mean_errors(self.stacks), self.anchor)
            columns = {f"real stacks, {horizon}": over_anchor[horizon] for horizon in over_anchor} | columns
        models = dict.fromkeys(model for column in columns.values() for model in column.index)
        return pd.DataFrame(columns, index=pd.Index(models, name="model"))

    def difference(self, first: str, second: str = DEFAULT) -> pd.DataFrame:
        """The first model's score over the second's on each set that both ran, with its 90 % interval."""
        rows = {}
        if self.stacks is not None:
            for horizon, scores in self.stacks.groupby("horizon", sort=False):
                rows[f"real stacks, {horizon}"] = error_ratio(scores, first, second)
        for name, ratios in self.lives.items():
            errors = np.log(ratios.pivot_table("median", ["record", "origin_h"], "model")).abs()
            if first in errors and second in errors:
                record = errors.index.get_level_values("record").to_numpy()
                same_end = record[:, None] == record  # a record's origins all look to one end of life
                rows[name] = ratio_interval((errors[first] - errors[second]).to_numpy(), same_end)
        return pd.DataFrame(rows, index=[f"{first} over {second}", "90 % interval, from", "to"]).T

    def over_the_best_baseline(self, model: str = DEFAULT) -> pd.DataFrame:
        """`difference` on each set from the simple forecast that does best on it."""
        table = self.table()
        best = table[table.index.isin(SIMPLE)].idxmin()
        rows = [self.difference(model, rival).loc[name].to_numpy() for name, rival in best.items()]
        ratios = pd.DataFrame(rows, best.index, [f"{model} over it", "90 % interval, from", "to"])
        return best.to_frame("best baseline").join(ratios).rename_axis("set")

    def __repr__(self) -> str:
        return self.table().to_string(float_format="{:.2f}".format, na_rep="")


def benchmark(
    models: Models = (),
    *,
    stacks: Mapping[str, History] | None = None,
    runs: Mapping[str, FloatArray] | None = None,
    rivals: Models = RIVALS,
    seed: int = 0,
    workers: int = 1,
) -> Benchmark:
    """Score models, by name or as `function(past, time_h)`, beside the default and the simple `rivals`.

    With no records given, it takes the public ones. With `stacks` or `runs`, only their sets are scored.

    Parameters
    ----------
    models, rivals : list or dict
        As for `backtest`. On your own stacks, errors are shown over the first rival's.
    stacks : dict of History, optional
        Your own whole records, from `history_of`. They also lend their noise to the known trends.
    runs : dict of array, optional
        Your own runs to failure: 48 or more evenly spaced values of voltage or capacity.
    seed, workers : int
        As for `backtest`.

    Returns
    -------
    Benchmark
        It prints as `table()`. `difference(first, second)` compares two models, with a 90 % interval.
    """
    named, public = named_models(rivals) | named_models(models), stacks is None and runs is None
    scores, anchor, cases = None, scorecard.ANCHOR if public else next(iter(named)), {}
    if public or stacks:
        records = stacks or scorecard.real_stacks()
        scores = scorecard.benchmark(named, records, seed=seed, workers=workers)
        cases[TRENDS] = lives.known_trends(records)
        if public:
            peers = recorded(scorecard.PEERS_FILE).query("model == @anchor")
            windows = scores[["stack", "horizon", "origin_h", "end_h"]].drop_duplicates()
            scores = pd.concat([scores, windows.merge(peers.astype({"origin_h": float}))], ignore_index=True)
    if public or runs:
        cases[RUNS] = lives.runs_to_failure(runs)
    ratios = {name: lives.life_ratios(named, each, seed, workers) for name, each in cases.items()}
    return Benchmark(scores, ratios, anchor)
