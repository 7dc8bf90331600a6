"""The claims about the default forecaster. Part of each record is computed again, and the docs show them."""

import numpy as np
import pandas as pd
import pytest

from pemlife.forecast.models import BASELINES
from pemlife.forecast.models.recovery.terms import SETTINGS
from pemlife.logs.simulate import constant_load_log, simulate_life
from pemlife.report.scores import band_table, study_table
from pemlife.studies import calibration, challenge, left_out, paper_models, planning, scorecard
from pemlife.studies.recorded import recorded


@pytest.fixture(scope="module")
def ours(real):
    real("phm2014/thinned/FC2_Ageing_part2.csv"), real("zsw/bz1508.csv")
    return scorecard.benchmark(["recovery", *BASELINES])


@pytest.fixture(scope="module")
def errors(ours):
    no_stops = scorecard.benchmark(["recovery"], with_stops=False).assign(model="recovery, no stops")
    chosen_blind = left_out.left_out_scores(recorded("benchmark-settings.csv"))
    tables = [ours, chosen_blind, no_stops, recorded(scorecard.PEERS_FILE), paper_models.recorded_scores()]
    return scorecard.mean_errors(pd.concat(tables))


def test_no_real_stack_or_horizon_is_worse_than_the_anchor(errors, assert_in_docs):
    for model in ("recovery", "recovery, record left out"):
        assert (errors.loc[model] < errors.loc[scorecard.ANCHOR]).all()
    near, far = scorecard.over_anchor(errors).loc["recovery", ["near", "far"]]
    assert near <= 0.90 and far <= 0.82
    assert_in_docs("results.md", scorecard.error_table(errors))
    headline = ["recovery", "recovery, no stops", scorecard.ANCHOR, "AutoTheta", "cv-triesn", "last-value"]
    assert_in_docs("../README.md", scorecard.error_table(errors).loc[headline].filter(like="far"))


def test_the_protocol_gives_the_last_values_error_worked_by_hand(ours):
    record = scorecard.stack_record("FC1")
    by_hand = [
        np.std(record.rplr[at:]) ** 2 + (record.rplr[at:].mean() - record.rplr[at - 1]) ** 2
        for at in (231, 924)
    ]
    rows = ours.query("stack == 'FC1' and model == 'last-value' and horizon == 'far'")
    assert rows.rmse.iloc[[0, -1]].to_numpy() == pytest.approx(np.sqrt(by_hand))


def test_the_band_holds_on_each_real_stack(ours, assert_in_docs):
    coverage = ours.query("model == 'recovery'").groupby(["stack", "horizon"]).coverage.mean()
    assert coverage.min() >= 0.8
    assert 0.85 <= coverage.mean() <= 0.95
    bands = band_table(scorecard.band_scores(pd.concat([ours, recorded(scorecard.PEERS_FILE)])))
    assert_in_docs("results.md", bands.drop(columns="RMSE (%)"))


def test_the_peers_were_scored_from_our_origins(ours):
    peers = recorded(scorecard.PEERS_FILE)
    for _, rows in peers.groupby("model"):
        assert set(zip(rows["stack"], rows.origin_h, strict=True)) == set(
            zip(ours["stack"], ours.origin_h, strict=True)
        )


def test_the_record_of_other_constants_has_todays_score_for_todays_constants(errors):
    kept = recorded("benchmark-settings.csv").set_index(["settings", "stack", "horizon"]).rmse
    assert kept[left_out.name_of(SETTINGS)].to_dict() == pytest.approx(
        errors.loc["recovery"].to_dict(), rel=1e-3
    )


@pytest.mark.parametrize(
    ("name", "simulate", "of_drifts"),
    [
        ("simulated-lives", calibration.simulate_rough_life, 0.7),
        ("simulated-tame-lives", calibration.tame_life, 0.75),
    ],
)
def test_intervals_hold_on_simulated_lives_and_their_record_is_current(
    name, simulate, of_drifts, assert_in_docs
):
    kept, again = recorded(f"{name}.csv"), calibration.study(range(15), simulate)
    for score in ("rmse", "width"):
        assert kept.query("seed < 15")[score].to_numpy() == pytest.approx(again[score].to_numpy(), rel=0.02)
    scores = calibration.summary(kept)
    assert 0.85 <= scores.coverage["recovery"] <= 0.95
    assert 0.85 <= scores.life_coverage["recovery"] <= 0.95
    assert scores.life_error["recovery"] <= of_drifts * scores.life_error["drift"]
    assert_in_docs("results.md", study_table(scores))


def test_the_docs_show_the_errors_by_course(assert_in_docs):
    assert_in_docs("results.md", calibration.by_course(recorded("simulated-lives.csv")), digits=0)


def test_four_earlier_stacks_halve_a_young_ones_error_and_interval(assert_in_docs):
    kept = recorded("simulated-like.csv")
    assert kept.query("seed < 4").width.to_numpy() == pytest.approx(
        planning.like_study(range(4)).width, abs=0.02
    )
    scores = planning.summary(kept)
    assert (
        scores.loc["with 4 earlier", ["error", "width"]] < scores.loc["alone", ["error", "width"]] / 2
    ).all()
    assert 0.85 <= scores.held["with 4 earlier"] <= 0.95
    assert_in_docs("results.md", planning.in_percent(scores), digits=0)


def test_life_under_a_duty_that_the_history_has_seen(assert_in_docs):
    kept = recorded("simulated-duty.csv")
    assert kept.query("seed < 4").width.to_numpy() == pytest.approx(
        planning.duty_study(range(4)).width, abs=0.02
    )
    scores = planning.summary(kept, ["seen", "forecast"])
    assert scores.error["both duties", "recovery"] <= 0.25
    assert scores.width["only the other duty", "recovery"] > scores.width["both duties", "recovery"]
    assert_in_docs("results.md", planning.in_percent(scores), digits=0)


def test_the_docs_show_what_one_real_stack_does_for_the_other(real, assert_in_docs):
    real("phm2014/thinned/FC2_Ageing_part2.csv")
    assert_in_docs("results.md", planning.one_real_stack_for_the_other(), digits=1)


def test_the_docs_show_the_challenge(real, assert_in_docs):
    real("phm2014/thinned/FC2_Ageing_part2.csv")
    assert_in_docs("results.md", challenge.answer_table(challenge.challenge(scorecard.log_paths("FC2"))))


def test_the_challenge_counts_only_crossings_after_550_h():
    log = constant_load_log(simulate_life(0, life_h=700))
    time_h = log.time_h.to_numpy()
    log["voltage_v"] = 232.68 / 70 * (1 - 5e-5 * time_h - 0.06 * (np.abs(time_h - 100) < 10))
    table = challenge.challenge(log).set_index("model")
    assert table.true_h["drift"].tolist() == [150.5, 250.5, 350.5, 450.5, np.inf]
    assert table.score["drift"].tolist()[:4] == pytest.approx([1] * 4)
    assert np.isnan(table.score["drift"].iloc[4])  # the record ends before this loss
    assert table.score["last-value"].tolist()[:4] == [0] * 4
