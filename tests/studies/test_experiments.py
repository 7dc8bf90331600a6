import numpy as np
import pytest
from joblib import parallel_config

from pemlife.forecast.models import BASELINES
from pemlife.studies import experiments
from pemlife.studies.experiments import CASE, paper_scores, ranking, recorded_scores, side_by_side


@pytest.mark.parametrize(
    ("table", "training_h", "rmse_gain", "mape_gain"),
    [(1, 200, 4.31, 11.25), (1, 350, 11.82, 21.10), (2, 250, 72.63, 81.39), (3, 225, 37.05, 48.99)],
)
def test_the_tables_give_the_gains_that_the_paper_states(table, training_h, rmse_gain, mape_gain):
    scores = paper_scores().set_index(["table", "training_h", "model"]).sort_index().loc[table, training_h]
    gains = 100 * (1 - scores.loc["cv-triesn"] / scores.loc["esn"])
    np.testing.assert_allclose(gains[["rmse", "mape"]], [rmse_gain, mape_gain], atol=0.006)


def test_cv_triesn_wins_ten_of_the_papers_twelve_cases():
    wins = ranking(paper_scores(), ["cv-triesn", "transformer", "lstm", "esn"])["wins"]
    assert wins.tolist() == [10, 1, 0, 1]


@pytest.mark.parametrize("table", [1, 2, 3, 4])
def test_every_entry_of_a_table_was_run_with_three_seeds_beside_the_baselines(table):
    recorded = recorded_scores()
    assert (recorded.groupby([*CASE, "model"])["seed"].nunique() == 3).all()
    ours = side_by_side(table, recorded)["ours, simulated"]
    assert ours.shape == (6, 4)
    assert ours.gt(0).all(axis=None)


def test_the_record_was_made_from_todays_simulator_and_indicator(monkeypatch):
    cases = paper_scores().query("training_h == 250").assign(model="drift")
    monkeypatch.setattr(experiments, "paper_scores", lambda: cases)
    with parallel_config(backend="sequential"):
        fresh = experiments.run_experiments("quick", seeds=(0,))
    both = fresh.merge(recorded_scores(), on=[*CASE, "model", "seed"])
    assert set(both["model"]) == set(BASELINES)
    np.testing.assert_allclose(both[["rmse_x", "mape_x"]], both[["rmse_y", "mape_y"]], rtol=1e-3)
