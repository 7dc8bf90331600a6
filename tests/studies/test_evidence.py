"""The claims about the default forecaster. Part of each record is computed again, and the docs show them."""

import numpy as np
import pandas as pd
import pytest

import pemlife
from pemlife.forecast.models import BASELINES, LINES
from pemlife.forecast.models.recovery import SETTINGS
from pemlife.logs.simulate import constant_load_log, simulate_life
from pemlife.report.scores import band_table
from pemlife.studies import challenge, left_out, lives, paper_models, planning, scorecard
from pemlife.studies.benchmark import RUNS, TRENDS
from pemlife.studies.recorded import recorded


@pytest.fixture(scope="module")
def found(real):
    real("phm2014/thinned/FC2_Ageing_part2.csv"), real("zsw/bz1508.csv"), real("batteries/nasa.csv")
    return pemlife.benchmark()


@pytest.fixture(scope="module")
def ours(found):
    return pd.concat([found.stacks[found.stacks.model != found.anchor], scorecard.benchmark(BASELINES)])


def test_the_three_sets_beside_their_baselines(found, assert_in_docs):
    table = found.table()
    assert (table.loc["recovery"] <= [0.93, 0.90, 1.25, 1.45]).all()
    # Another implementation of the protocol gave these for the best line, with other random noise.
    assert table.loc[list(LINES), [TRENDS, RUNS]].min().tolist() == pytest.approx([1.31, 1.78], abs=0.04)
    assert_in_docs("../README.md", table.loc[["recovery", "line-half", "line-quarter", "root-regression"]])
    table.loc["recovery, source left out"] = left_out.left_out_scores(recorded("benchmark-settings.csv"))
    assert_in_docs("results.md", table)
    assert_in_docs("results.md", found.over_the_best_baseline())
    shown_without_data = recorded("measured/three-sets.csv").set_index("model").drop("mine")
    pd.testing.assert_frame_equal(shown_without_data, table, atol=0.005)


def test_the_record_of_other_constants_has_todays_scores_for_todays_constants(found):
    kept = recorded("benchmark-settings.csv")
    scores = left_out.scores_of(kept[kept.settings == left_out.name_of(SETTINGS)])
    assert scores.to_dict() == pytest.approx(found.table().loc["recovery"].to_dict(), abs=0.005)


@pytest.mark.parametrize("name", [TRENDS, RUNS])
def test_the_intervals_of_life_hold(found, name, assert_in_docs):
    ratios = found.lives[name].query("model == 'recovery'")
    table = lives.life_summary(pd.concat([ratios.assign(group="all"), ratios]), "group")
    assert 85 <= table.loc["all", "holds (%)"] <= 95
    assert table.loc["all", "late (%)"] <= 8 and table.span["all"] <= 4.5
    assert name == RUNS or table.bias.between(1 / 1.4, 1.4).all()
    assert_in_docs("results.md", lives.shown(table))


def test_the_docs_show_each_real_stack(ours, assert_in_docs):
    no_stops = scorecard.benchmark(["recovery"], with_stops=False).assign(model="recovery, no stops")
    tables = [ours, no_stops, recorded(scorecard.PEERS_FILE), paper_models.recorded_scores()]
    assert_in_docs("results.md", scorecard.error_table(scorecard.mean_errors(pd.concat(tables))))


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


def test_earlier_cells_of_the_kind_shorten_the_error_and_the_interval(found, assert_in_docs):
    scores = lives.life_summary(planning.cells_of_one_kind())
    assert (scores.loc["with the others", ["factor", "span"]] < scores.loc["alone", ["factor", "span"]]).all()
    assert_in_docs("results.md", lives.shown(scores))


@pytest.mark.parametrize(
    ("name", "study", "better", "worse"),
    [
        ("simulated-like", planning.like_study, "with 4 earlier", "alone"),
        ("simulated-duty", planning.duty_study, "both duties, recovery", "only the other duty, recovery"),
    ],
)
def test_knowing_more_halves_the_error_and_the_interval(name, study, better, worse, assert_in_docs):
    kept = recorded(f"{name}.csv")
    assert kept.query("record < 3")["median"].to_numpy() == pytest.approx(study(range(3))["median"], rel=0.03)
    scores = lives.life_summary(kept)
    assert scores.factor[better] - 1 < (scores.factor[worse] - 1) / 2
    assert scores.span[better] - 1 < (scores.span[worse] - 1) / 2
    assert scores.loc[better, "holds (%)"] >= 85
    assert_in_docs("results.md", lives.shown(scores))


def test_the_docs_show_what_one_real_stack_does_for_the_other(real, assert_in_docs):
    real("phm2014/thinned/FC2_Ageing_part2.csv")
    assert_in_docs("results.md", planning.one_real_stack_for_the_other(), digits=1)


def test_the_docs_show_the_challenge(real, assert_in_docs):
    real("phm2014/thinned/FC2_Ageing_part2.csv")
    table = challenge.answer_table(challenge.challenge(scorecard.log_paths("FC2")))
    assert table.loc["the truth", "5.5 %"] == 396.5
    assert_in_docs("results.md", table.drop(columns="score").map("{:.0f}".format).join(table.score))


def test_the_challenge_counts_only_crossings_after_550_h():
    log = constant_load_log(simulate_life(0, life_h=700))
    time_h = log.time_h.to_numpy()
    log["voltage_v"] = 232.68 / 70 * (1 - 5e-5 * time_h - 0.06 * (np.abs(time_h - 100) < 10))
    table = challenge.challenge(log).set_index("model")
    assert table.true_h["drift"].tolist() == [150.5, 250.5, 350.5, 450.5, np.inf]
    assert table.score["drift"].tolist()[:4] == pytest.approx([1] * 4)
    assert np.isnan(table.score["drift"].iloc[4])  # the record ends before this loss
    assert table.score["last-value"].tolist()[:4] == [0] * 4
