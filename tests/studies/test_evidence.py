"""The claims about the default forecaster, on simulated lives and on the real stacks."""

import numpy as np
import pandas as pd
import pytest

from pemlife.forecast.scores import model_scores
from pemlife.logs.simulate import constant_load_log, simulate_life
from pemlife.studies import calibration, scorecard
from pemlife.studies.recorded import recorded


def test_bands_and_intervals_are_calibrated_on_200_lives_and_the_record_is_current():
    scores = calibration.study(range(200))
    ours, drift = (calibration.summary(scores).loc[model] for model in ("recovery", "drift"))
    assert 0.85 <= ours.coverage <= 0.95
    assert 0.85 <= ours.life_coverage <= 0.95
    assert ours.crps < 0.8 * drift.crps
    assert ours.life_error < 0.85 * drift.life_error
    kept = recorded(calibration.RECORDED_FILE).query("seed < 200")
    assert kept.rmse.to_numpy() == pytest.approx(scores.rmse.to_numpy(), rel=0.02)


@pytest.mark.parametrize(
    ("stack", "last_value", "drift", "target"),
    [("FC1", 0.00500, 0.00406, 0.0027), ("FC2", 0.01077, 0.00667, 0.0057)],
)
def test_real_stacks_with_stops(real, stack, last_value, drift, target):
    real("phm2014/thinned")
    by_origin = scorecard.protocol_scores(["recovery", "last-value", "drift"], workers=1)
    scores = model_scores(by_origin[by_origin["stack"] == stack])
    assert scores.rmse[["last-value", "drift"]].tolist() == pytest.approx([last_value, drift], abs=1e-5)
    assert scores.rmse["recovery"] <= target
    assert scores.coverage["recovery"] >= 0.8


def test_without_stops_fc1_beats_every_general_forecaster(real):
    real("phm2014/thinned")
    ours = scorecard.protocol_scores(["recovery"], with_stops=False, workers=1)
    errors = (
        pd.concat([ours, recorded(scorecard.PEERS_FILE)]).query("stack == 'FC1'").groupby("model").rmse.mean()
    )
    assert len(errors) > 3
    assert errors.idxmin() == "recovery"


def test_the_challenge_counts_only_crossings_after_550_h():
    log = constant_load_log(simulate_life(0, life_h=700))
    time_h = log.time_h.to_numpy()
    log["voltage_v"] = 232.68 / 70 * (1 - 5e-5 * time_h - 0.06 * (np.abs(time_h - 100) < 10))
    table = scorecard.challenge(log).set_index("model")
    assert table.true_h["drift"].tolist() == [150.5, 250.5, 350.5, 450.5, np.inf]
    assert table.score["drift"].tolist()[:4] == pytest.approx([1] * 4)
    assert np.isnan(table.score["drift"].iloc[4])  # the record ends before this loss
    assert table.score["last-value"].tolist()[:4] == [0] * 4
