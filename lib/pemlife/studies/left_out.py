"""How much of the benchmark's score comes from having seen its data: constants chosen without each source."""

from dataclasses import astuple
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from pemlife.forecast.models.recovery import Settings, fit_recovery
from pemlife.parallel import parallel_map
from pemlife.studies import lives, scorecard
from pemlife.studies.benchmark import RUNS, TRENDS, benchmark
from pemlife.studies.recorded import Recording

GRID = [Settings(*choice) for choice in product([0.5, 0.9], [0.25, 0.6], [0.01, 0.5, 2.0], [0.02, 0.2, 0.5])]


def name_of(settings: Settings) -> str:
    return " ".join(map(str, astuple(settings)))


def errors_with(settings: Settings) -> pd.DataFrame:
    """The logarithm of each score on each source, and the share of its set that the source makes up."""
    found = benchmark({"ours": scorecard.curve_only(partial(fit_recovery, settings=settings))}, rivals=())
    assert found.stacks is not None
    errors = scorecard.mean_errors(found.stacks)
    ratios = (errors.loc["ours"] / errors.loc[found.anchor]).items()
    rows = [(f"real stacks, {horizon}", stack, np.log(ratio), 1) for (stack, horizon), ratio in ratios]
    sources = {TRENDS: found.lives[TRENDS].record.str.split(", ").str[1], RUNS: found.lives[RUNS].group}
    for name, source in sources.items():
        error = np.log(found.lives[name]["median"]).abs().groupby(source)
        rows += [(name, each, values.mean(), len(values)) for each, values in error]
    return pd.DataFrame(rows, columns=["set", "source", "error", "cases"]).assign(settings=name_of(settings))


def study() -> pd.DataFrame:
    return pd.concat(parallel_map(errors_with, GRID, "settings"))


def scores_of(errors: pd.DataFrame) -> pd.Series:
    """The benchmark's score on each set, from one row of `study` for each set and source."""
    totals = errors.assign(error=errors.error * errors.cases).groupby("set", sort=False)[["error", "cases"]]
    return np.exp(totals.sum().error / totals.sum().cases)


def left_out_scores(errors: pd.DataFrame) -> pd.Series:
    """The scores if each source, a stack or a laboratory's cells, gets the best constants of the others."""
    chosen = []
    for source in errors.source.unique():
        others = errors[errors.source != source].groupby("settings")
        best = pd.Series({settings: np.log(scores_of(rows)).mean() for settings, rows in others}).idxmin()
        chosen.append(errors[(errors.source == source) & (errors.settings == best)])
    return scores_of(pd.concat(chosen))


ABOUT = f"The default model with other constants. {scorecard.CREDIT} {lives.CREDIT}"
RECORDINGS = (Recording("benchmark-settings", ABOUT, study),)
