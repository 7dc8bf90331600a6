"""How the CV-TriESN paper's ranking can arise: decompose a whole record, then score one step ahead.

This shows what that protocol does. It is no evidence of what the paper's authors did.
"""

from collections.abc import Sequence

import pandas as pd

from pemlife.core import FloatArray
from pemlife.decompose.bands import decompose
from pemlife.forecast.models.triesn import DECOMPOSITIONS, PROFILES, Inputs, band_inputs, forecast_part
from pemlife.forecast.models.triesn.reservoir import random_reservoir
from pemlife.forecast.models.triesn.scaling import trend
from pemlife.health.lms import lms_filter
from pemlife.studies import scorecard
from pemlife.studies.recorded import Recording, recorded
from pemlife.studies.verdicts import SEEDS

RECORD = "one-step-ahead"
STACKS = ("FC1", "FC2")
BANDED = tuple(DECOMPOSITIONS)
EVERY_H = 3  # of the record's second half, every third hour is predicted
# No swarm: every reservoir reacts quickly and has the paper's weakest ridge, which suits a single step.
SETTINGS = {"leak": 0.9, "radius": 0.9, "ridge": 0.001, "scaling": 1.0}
WHOLE, PAST = "whole record", "past only"


def one_step_errors(
    filtered: FloatArray, hours: range, seed: int = 0, models: Sequence[str] = BANDED
) -> pd.DataFrame:
    """The error at each of `hours`, in a column for each model and each source of its bands.

    Every readout is trained on the hours before the one that it predicts. Only the bands differ: they are
    cut from a decomposition of the whole record, or from a new one of those earlier hours.
    """
    sizes, pairs = PROFILES["paper"], PROFILES["quick"].pairs
    reservoirs = [random_reservoir(sizes.neurons, sizes.density, (seed, number)) for number in range(3)]

    def next_value(parts: Inputs) -> float:
        each = zip(reservoirs, parts, strict=False)
        return sum(forecast_part(reservoir, part, 1, SETTINGS.values()).item() for reservoir, part in each)

    def bands(values: FloatArray, model: str) -> FloatArray:
        return decompose(values, DECOMPOSITIONS[model], pairs, sizes.modes, seed).bands()

    whole = {model: bands(filtered, model) for model in models}
    rows = []
    for hour in hours:
        past = filtered[:hour]
        row = {("last-value", PAST): past[-1], ("esn", PAST): next_value([trend(past)])}
        for model in models:
            row[model, WHOLE] = next_value(band_inputs(whole[model][:, :hour]))
            row[model, PAST] = next_value(band_inputs(bands(past, model)))
        rows.append(pd.Series(row) - filtered[hour])
    return pd.DataFrame(rows, hours).rename_axis(columns=["model", "sees"])


def score_stack(stack: str, seed: int, models: Sequence[str] = BANDED) -> pd.DataFrame:
    """RMSE one hour ahead, on the LMS-filtered series of a benchmark stack."""
    filtered = lms_filter(scorecard.stack_record(stack).regular())
    errors = one_step_errors(filtered, range(len(filtered) // 2, len(filtered), EVERY_H), seed, models)
    return (errors.pow(2).mean() ** 0.5).rename("rmse").reset_index().assign(stack=stack, seed=seed)


def run_study() -> pd.DataFrame:
    return pd.concat([score_stack(stack, seed) for stack in STACKS for seed in SEEDS], ignore_index=True)


def recorded_percent() -> pd.DataFrame:
    """The recorded RMSE in % of the first hour's voltage, as a mean over the seeds."""
    scores = recorded(f"{RECORD}.csv").sort_values("sees", ascending=False, kind="stable")
    rows = scores.model + ", " + scores.sees
    return 100 * scores.pivot_table("rmse", rows.rename("model, and what it sees"), "stack", sort=False)


RECORDINGS = (
    Recording(RECORD, f"RMSE one hour ahead, on the filtered series. {scorecard.CREDIT}", run_study),
)
