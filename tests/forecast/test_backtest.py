from dataclasses import replace

import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client

from pemlife.core import InputError
from pemlife.forecast.backtest import backtest
from pemlife.forecast.history import History
from pemlife.forecast.scores import error_ratio, life_scores, model_scores, origin_scores, phm_score
from pemlife.logs.simulate import simulate_life

LIFE = simulate_life(3, life_h=800)
RECORD = History(LIFE.time_h, LIFE.rplr, 1200, LIFE.stops_h)
CASES = (["recovery", "drift", "esn"], [200, 300], 100)


def test_scores_of_a_line_worked_by_hand():
    time_h = np.delete(np.arange(300) + 0.5, [101])
    table = backtest(History(time_h, -1e-3 * time_h, 300), ["last-value", "drift"], [100], 3, workers=1)
    assert table.time_h.tolist() == [100.5, 102.5] * 2  # the missing hour is never scored
    scores = model_scores(origin_scores(table))
    assert scores.rmse.tolist() == pytest.approx([1e-3 * np.sqrt((1 + 9) / 2), 0])
    assert scores.skill_vs_last_value["drift"] == pytest.approx(1)


def test_a_collapse_after_the_origin_changes_only_what_was_measured():
    collapsed = replace(RECORD, rplr=np.where(LIFE.time_h > 300, -0.5, LIFE.rplr))
    sound, broken = (backtest(each, *CASES, loss_percent=[5], workers=1) for each in (RECORD, collapsed))
    assert not sound.measured.equals(broken.measured)
    pd.testing.assert_frame_equal(sound[["predicted", "low", "high"]], broken[["predicted", "low", "high"]])


def test_workers_and_a_dask_cluster_give_the_local_result():
    local = backtest(RECORD, *CASES, workers=1)
    pd.testing.assert_frame_equal(backtest(RECORD, *CASES, workers=2), local)
    cluster = Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, joblib.parallel_config(backend="dask"):
        remote = backtest(RECORD, *CASES)
        assert sum(cluster.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 0
    pd.testing.assert_frame_equal(remote, local)


def test_phm_score_halves_at_5_percent_late_and_20_percent_early():
    assert phm_score(100.0, np.array([100, 105, 80, 110, np.inf])) == pytest.approx([1, 0.5, 0.5, 0.25, 0])


def test_prognostic_scores_worked_by_hand():
    # Life ends at 1,000 h. The errors are 100, 300, 50, 150 and 10 h; the strip allows 200 h.
    true_h = np.array([900.0, 700, 450, 300, 100])
    predicted_h = true_h + np.array([100, 300, 50, 150, 10])
    rows = {"origin_h": 1000 - true_h, "measured": true_h, "predicted": predicted_h}
    table = pd.DataFrame(rows).assign(
        model="m", quantity="life_h", loss_percent=5.0, low=predicted_h - 120, high=np.inf
    )
    assert life_scores(table).loc["m", 5.0].drop("phm_score").to_dict() == {
        "median_error_h": 100,
        "coverage": 0.6,
        "alpha_lambda": True,
        "in_cone": 0.6,
        "prognostic_horizon_h": 450,
    }


def test_a_users_function_is_scored_like_a_named_model_and_can_neither_see_nor_change_the_record():
    def mine(past, time_h):
        assert past.time_h[-1] < past.origin_h < time_h[0] and past.rplr.base is None
        last = past.rplr[-1]
        past.rplr[:] = 1
        return np.full(len(time_h), last)

    table = backtest(
        RECORD, {"mine": mine, "theirs": "last-value"}, [200, 300], 100, loss_percent=[5], workers=1
    )
    ours, theirs = (rows.drop(columns="model").reset_index(drop=True) for _, rows in table.groupby("model"))
    pd.testing.assert_frame_equal(ours, theirs)


def test_rows_of_paths_give_the_band():
    paths = np.linspace(-1, 1, 101)[:, None]
    table = backtest(RECORD, [lambda past, time_h: paths + 0 * time_h], [200], 3, workers=2)
    assert table[["low", "predicted", "high"]].to_numpy() == pytest.approx(np.tile([-0.9, 0, 0.9], (3, 1)))


@pytest.mark.parametrize(
    ("models", "cause"),
    [
        ([lambda past, time_h: time_h[1:]], "shape"),
        ([lambda past, time_h: time_h * np.nan], "not finite"),
        ([lambda past, time_h: time_h, lambda past, time_h: -time_h], "same name"),
    ],
)
def test_a_function_that_gives_no_forecast_is_refused(models, cause):
    with pytest.raises(InputError, match=cause):
        backtest(RECORD, models, [200], 10, workers=1)


@pytest.mark.parametrize("horizon_h", [10, 100])
def test_the_interval_of_a_difference_holds_however_far_the_origins_overlap(horizon_h):
    rng, origins_h, held = np.random.default_rng(0), np.arange(0, 400, 10), []
    for _ in range(200):  # two equally good models, whose errors differ from hour to hour
        errors = np.lib.stride_tricks.sliding_window_view(rng.exponential(size=(2, 500)), horizon_h, axis=1)
        rmse = np.sqrt(errors.mean(axis=2))[:, origins_h]
        rows = pd.DataFrame({"model": np.repeat(["a", "b"], 40), "origin_h": np.tile(origins_h, 2)})
        ratio = error_ratio(rows.assign(rmse=rmse.ravel(), end_h=rows.origin_h + horizon_h), "a", "b")
        held.append(ratio.low < 1 < ratio.high)
    assert 0.85 <= np.mean(held) <= 0.96
