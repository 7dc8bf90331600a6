import numpy as np
import pytest

from pemlife.forecast.models import BASELINES
from pemlife.studies.experiments import CASE, paper_scores, ranking, recorded_scores, score_case, side_by_side


@pytest.mark.parametrize(
    ("table", "training_h", "rmse_gain", "mape_gain"),
    [(1, 200, 4.31, 11.25), (1, 350, 11.82, 21.10), (2, 250, 72.63, 81.39), (3, 225, 37.05, 48.99)],
)
def test_the_tables_give_the_gains_that_the_paper_states(table, training_h, rmse_gain, mape_gain):
    scores = paper_scores().set_index(["table", "training_h", "model"]).sort_index().loc[table, training_h]
    gains = 100 * (1 - scores.loc["cv-triesn"] / scores.loc["esn"])
    np.testing.assert_allclose(gains[["rmse", "mape"]], [rmse_gain, mape_gain], atol=0.006)


def test_cv_triesn_wins_ten_of_the_papers_twelve_cases():
    winners = paper_scores().query("table < 4").pivot_table("rmse", CASE, "model").idxmin(axis=1)
    assert winners.value_counts().to_dict() == {"cv-triesn": 10, "transformer": 1, "esn": 1}


@pytest.mark.parametrize("table", [1, 2, 3, 4])
def test_every_entry_of_a_table_was_run_with_three_seeds_beside_the_baselines(table):
    recorded = recorded_scores()
    assert (recorded.groupby([*CASE, "model"])["seed"].nunique() == 3).all()
    ours = side_by_side(table, recorded).filter(like="ours")
    assert ours.shape == (6, 4)
    assert ours.gt(0).all(axis=None)


@pytest.mark.parametrize(
    ("experiment", "training_h", "models", "rtol"),
    [(1, 250, BASELINES, 0.005), (2, 250, BASELINES, 0.005), (3, 175, ("lstm", *BASELINES), 0.03)],
)
def test_recorded_cases_come_out_the_same_again(experiment, training_h, models, rtol):
    """The swarms are checked on the real records: here the indicator's fifth decimal would redirect them."""
    fresh = score_case(experiment, training_h, list(models), "paper")
    both = fresh.merge(recorded_scores(), on=[*CASE, "model", "seed"])
    assert len(both) == len(models)
    np.testing.assert_allclose(both[["rmse_x", "mape_x"]], both[["rmse_y", "mape_y"]], rtol=rtol)


def test_the_docs_show_the_record(assert_in_docs):
    for others in (["transformer", "lstm", "esn"], ["c-triesn", "v-triesn", "triesn"]):
        assert_in_docs("methods.md", ranking(recorded_scores(), ["cv-triesn", *others]))
