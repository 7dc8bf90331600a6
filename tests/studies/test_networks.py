import pytest

from pemlife.core import InputError
from pemlife.studies import networks as study
from pemlife.studies.claims import UNTESTABLE, claims, gain_percent, recorded_mv
from pemlife.voltage.tracker import Design
from pemlife.voltage.tracker.training import Schedule


def test_the_papers_table_gives_the_gains_that_it_prints():
    gains = [
        gain_percent("paper", f"full and hybrid and {net}", f"full and not hybrid and {net}").item()
        for net in (f"units == {units} and {kind}" for units in (32, 48, 64) for kind in ("gru", "not gru"))
    ]
    assert (sum(gains) / 6, max(gains)) == pytest.approx((2.56, 3.01), abs=0.01)


@pytest.mark.parametrize("name", ["life", "excerpt"])
def test_the_recorded_default_has_under_half_the_error_of_the_papers_network(name):
    mean_mv = recorded_mv(name)["mean"].xs(64, level="units").droplevel("train_h")
    assert mean_mv["hybrid-residual"] < 0.5 * mean_mv["hybrid-lstm"]


def test_no_claim_gets_a_verdict_from_simulated_data_alone():
    table = claims()
    assert ((table["real excerpt"] == "") == (table.verdict == UNTESTABLE)).all()
    assert (table.simulated != "").all()


def test_a_study_scores_each_run_beside_the_baselines(monkeypatch):
    runs = [(Design("gru", 4), 250.0), (Design("lstm", 4), 250.0)]
    monkeypatch.setattr(study, "plan", lambda *_: study.Study(runs, Schedule(1), 640, by_age=True))
    monkeypatch.setattr(study, "SEEDS", (0,))
    monkeypatch.setattr(study, "parallel_map", lambda work, jobs, _: [work(job) for job in jobs])
    table = study.run_study("small")
    errors = table[table.span == "test"].set_index("model").rmse_v
    assert (len(errors), errors.idxmin()) == (6, "noise floor")
    assert set(table.span) == {"test", "start", "836 h"}


def test_the_paper_profile_plans_the_papers_budget():
    full = study.plan("table-6", "paper")
    assert (full.schedule, full.every_nth_cycle) == (Schedule(500, 4096, 0.005, 0.2, 50), 1)
    with pytest.raises(InputError, match="table-6"):
        study.plan("table-7")
