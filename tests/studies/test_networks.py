import numpy as np
import pytest

from pemlife.core import InputError, shipped
from pemlife.studies import claims, networks
from pemlife.studies.claims import UNTESTABLE, Comparison, Networks
from pemlife.voltage.tracker import DEFAULT, Design
from pemlife.voltage.tracker.training import Schedule

RECORDED = networks.study_tables()
KEYS = ["span", "model", "units", "train_h", "train_rows", "seed"]


def assert_recorded(name, fresh, rtol):
    both = fresh.merge(RECORDED[name], on=KEYS)
    assert len(both) == len(fresh) > 0
    np.testing.assert_allclose(both.rmse_v_x, both.rmse_v_y, rtol=rtol)


def test_the_papers_table_gives_the_gains_that_it_prints():
    gains = [
        Comparison(Networks((f"hybrid-{kind}",), (units,)), Networks((kind,), (units,)), claims.LOWER)
        .gain_in(claims.printed())
        .mean
        for units in networks.UNITS
        for kind in ("gru", "lstm")
    ]
    assert (np.mean(gains), max(gains)) == pytest.approx((2.56, 3.01), abs=0.01)


@pytest.mark.parametrize("name", networks.STUDIES)
def test_a_record_has_todays_schedule_and_baselines(name, real):
    """The networks take minutes, so here one trains for no time and only its baselines are compared."""
    study = networks.plan(name)
    if not study.every_nth_cycle:
        real("fcdlc/excerpt.csv")
    assert str(study.schedule) in (shipped("data") / f"hybrid-rnn-{name}.csv").read_text(encoding="utf-8")
    untrained = networks.Study([], Schedule(epochs=0), study.every_nth_cycle, study.spans)
    _, train_h = study.runs[-1]
    fresh = networks.score_run(untrained, (Design("gru", 1), train_h, 0))
    assert set(fresh.span) == set(RECORDED[name].span)
    assert_recorded(name, fresh[fresh.units == 0], rtol=0.01)


@pytest.mark.parametrize(
    ("name", "design"), [("life", Design()), ("excerpt", Design()), ("excerpt", Design("lstm", 32))]
)
def test_a_recorded_network_trains_to_the_same_error_again(name, design, real):
    study = networks.plan(name)
    if not study.every_nth_cycle:
        real("fcdlc/excerpt.csv")
    fresh = networks.score_run(study, (design, dict(study.runs)[design], 0))
    assert_recorded(name, fresh[fresh.span == "test"], rtol=0.05)


def test_the_two_studies_that_train_the_same_networks_agree():
    assert_recorded("table-6", RECORDED["training-span"].query("span == 'test'"), rtol=0.01)


def test_the_recorded_default_has_under_half_the_error_of_the_papers_network():
    errors_mv = claims.contest(RECORDED)[["real excerpt", "simulated life"]]
    assert (
        errors_mv.loc[DEFAULT] < 0.5 * errors_mv.loc[["hybrid-lstm", "hybrid-lstm, small batches"]].min()
    ).all()


def test_no_claim_gets_a_verdict_from_simulated_data_alone():
    table = claims.claims(RECORDED)
    assert ((table["real excerpt"] == "") == (table.verdict == UNTESTABLE)).all()


def test_with_the_paper_profile_the_verdicts_come_from_the_new_run(monkeypatch):
    def new_run(name, profile, checkpoints):
        study = RECORDED[name]
        return study.assign(rmse_v=study.rmse_v.where(~study.model.isin(claims.HYBRID), 1.0))

    monkeypatch.setattr(networks, "run_study", new_run)
    claim = "the model voltage lowers the error"
    assert claims.claims(networks.study_tables("quick")).verdict[claim] == "held"
    assert claims.claims(networks.study_tables("paper")).verdict[claim] == "not held"


def test_a_study_scores_each_run_and_each_baseline_once(monkeypatch):
    runs = [(Design("gru", 4), 250.0), (Design("lstm", 4), 250.0)]
    monkeypatch.setitem(networks.STUDIES, "small", networks.Study(runs, Schedule(1), 640))
    monkeypatch.setattr(networks, "SEEDS", (0,))
    monkeypatch.setattr(networks, "parallel_map", lambda work, jobs, _: [work(job) for job in jobs])
    errors = networks.run_study("small").set_index("model").rmse_v
    assert (len(errors), errors.idxmin()) == (6, "noise floor")


def test_the_paper_profile_plans_the_papers_budget():
    full = networks.plan("table-6", "paper")
    assert (full.schedule, full.every_nth_cycle) == (Schedule(500, 4096, 0.005, 0.2, 50), 1)
    with pytest.raises(InputError, match="table-6"):
        networks.plan("table-7")


def test_the_docs_show_the_records(assert_in_docs):
    assert_in_docs("tracking.md", claims.contest(RECORDED))
    assert_in_docs("methods.md", claims.table_6(RECORDED))
    assert_in_docs("methods.md", claims.claims(RECORDED))
