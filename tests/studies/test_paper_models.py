"""The first paper's models on the real stacks: the benchmark, and one step ahead."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

from pemlife.forecast.models import BASELINES, fit
from pemlife.health.lms import lms_filter
from pemlife.studies import one_step, paper_models, scorecard
from pemlife.studies.one_step import PAST, WHOLE
from pemlife.studies.recorded import recorded


@pytest.mark.parametrize(
    ("stack", "models"),
    [("FC1", ["cv-triesn", "lstm"]), ("FC2", ["esn", "v-triesn"]), ("BZ1508", ["transformer"])],
)
def test_a_recorded_origin_comes_out_the_same_again(real, stack, models):
    real(scorecard.FILES[stack][-1])
    curves = {name: scorecard.curve_only(partial(fit, name, seed=1)) for name in models}
    fresh = scorecard.benchmark(curves, {stack: scorecard.stack_record(stack)}, every=25)
    keys = ["stack", "model", "seed", "origin_h", "horizon"]
    both = fresh.assign(seed=1).merge(paper_models.recorded_scores(), on=keys)
    assert len(both) == 2 * len(models)
    np.testing.assert_allclose(both.rmse_x, both.rmse_y, rtol=0.02)


def test_scoring_without_a_band_gives_the_benchmarks_errors(real):
    real("zsw/bz1508.csv")
    models = {"band": "recovery", "none": scorecard.curve_only(partial(fit, "recovery"))}
    scores = scorecard.benchmark(models, {"BZ1508": scorecard.stack_record("BZ1508")}, every=25)
    np.testing.assert_allclose(*(rows.rmse for _, rows in scores.groupby("model")))


def test_every_model_has_every_seed_at_every_origin():
    counts = paper_models.recorded_scores().groupby(["stack", "horizon", "model", "seed"]).origin_h.nunique()
    assert (len(counts), set(counts)) == (3 * 2 * 7 * 3, {25})


def test_only_bands_cut_from_the_whole_record_know_the_future():
    walk = lms_filter(np.random.default_rng(0).normal(size=200).cumsum())
    changed = np.r_[walk[:151], walk[151:] - 5]
    one, other = (one_step.one_step_errors(values, range(150, 151)).iloc[0] for values in (walk, changed))
    assert (one[:, PAST] == other[:, PAST]).all()
    assert (one[:, WHOLE] != other[:, WHOLE]).all()


def test_the_recorded_single_steps_come_out_the_same_again(real):
    real(scorecard.FILES["FC2"][-1])
    fresh = one_step.score_stack("FC2", seed=0, models=["v-triesn"])
    both = fresh.merge(recorded("one-step-ahead.csv"), on=["stack", "model", "sees", "seed"])
    assert len(both) == 4
    np.testing.assert_allclose(both.rmse_x, both.rmse_y, rtol=0.01)


def test_the_papers_ranking_needs_bands_from_the_whole_record():
    errors = one_step.recorded_percent()
    order = ["cv-triesn, whole record", "esn, past only", "last-value, past only", "cv-triesn, past only"]
    assert all(errors.loc[order, stack].is_monotonic_increasing for stack in errors)


def test_the_docs_show_the_single_steps(assert_in_docs):
    assert_in_docs("methods.md", one_step.recorded_percent(), digits=3)


def test_the_docs_show_the_verdicts(real, assert_in_docs):
    for files in scorecard.FILES.values():
        real(files[-1])
    scores = pd.concat([paper_models.recorded_scores(), scorecard.benchmark(BASELINES)])
    assert_in_docs("methods.md", paper_models.verdicts(scores))
