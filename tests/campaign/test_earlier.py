from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from pemlife.campaign.duty import plan_of
from pemlife.campaign.earlier import learn_from
from pemlife.core import InputError
from pemlife.forecast.findings import planning_findings
from pemlife.forecast.history import History
from pemlife.forecast.models.recovery import fit_recovery
from pemlife.logs.simulate import coloured_noise


def stack(seed, rate_per_h=3e-5, run_h=160, start_cost=0.0, hours=3000):
    """A break-in of 1 %, then a line, with a recovery after each stop."""
    time_h = np.arange(hours) + 0.5
    rplr = 0.01 * np.expm1(-time_h / 80) - (rate_per_h + start_cost / run_h) * time_h
    rplr += 0.008 * np.expm1(-(time_h % run_h) / 30) + 7e-4 * coloured_noise(
        np.random.default_rng(seed), hours, 10
    )
    return History(time_h, rplr, hours, tuple(range(0, hours, run_h)))


EARLIER = learn_from([stack(seed, rate) for seed, rate in enumerate([2.8e-5, 3e-5, 3.1e-5, 3.2e-5])])


def test_a_young_stack_borrows_the_break_in_and_the_stops_that_it_has_not_had():
    whole = stack(9)
    young = replace(whole.until(150), stops_h=None)
    alone, taught = fit_recovery(young), fit_recovery(replace(young, earlier=EARLIER))
    errors = [np.mean(model.predict(2850)[-320:] - whole.rplr[-320:]) for model in (alone, taught)]
    assert abs(errors[1]) < 0.006 < abs(errors[0])
    assert taught.runs_h == pytest.approx(160)
    assert taught.follows_earlier
    assert planning_findings(taught, 150) == []


@pytest.mark.parametrize("rate_per_h", [0.8e-5, 8e-5])
def test_an_unlike_stack_is_named_and_its_own_data_win(rate_per_h):
    model = fit_recovery(replace(stack(9, rate_per_h).until(1500), earlier=EARLIER))
    assert [finding.kind for finding in planning_findings(model, 1500)] == ["unlike_earlier"]
    assert not model.follows_earlier
    assert np.median(model.rate_per_h()) == pytest.approx(rate_per_h, rel=0.3)


@pytest.mark.parametrize("rate_per_h", [2.2e-5, 4e-5])
def test_by_half_life_a_faster_or_slower_stack_goes_on_at_its_own_rate(rate_per_h):
    whole = stack(9, rate_per_h)
    model = fit_recovery(replace(whole.until(1200), earlier=EARLIER))
    assert model.follows_earlier
    assert -np.diff(model.trend_at(np.array([1400, 2400.0]))) / 1000 == pytest.approx(rate_per_h, rel=0.1)


def test_earlier_stacks_that_never_stopped_say_nothing_of_what_a_stop_gives_back():
    young = stack(9).until(150)
    assert fit_recovery(replace(young, earlier=EARLIER)).gain_is_known
    model = fit_recovery(replace(young, earlier=learn_from([stack(0, run_h=5000)])))
    assert model.follows_earlier and not model.gain_is_known


def test_earlier_stacks_at_two_duties_teach_what_a_start_costs():
    runs_h = (160, 160, 12, 12, 12, 160)
    earlier = learn_from([stack(seed, run_h=run_h, start_cost=3e-4) for seed, run_h in enumerate(runs_h)])
    model = fit_recovery(replace(stack(9, start_cost=3e-4).until(400), earlier=earlier))
    assert np.median(model.wear.costs[:, 0]) == pytest.approx(3e-4, rel=0.3)


def test_earlier_stacks_must_be_there_and_long_enough():
    with pytest.raises(InputError, match="at least one"):
        learn_from([])
    with pytest.raises(InputError, match="stack 2 has 30 hourly values"):
        learn_from([stack(0), stack(1).until(30)])


def test_a_sample_of_current_becomes_a_plan():
    time_h = np.arange(0, 32, 1 / 60)
    time_h = time_h[time_h % 24 < 8]  # two shifts
    current_a = np.where(np.round(60 * time_h) % 20 < 5, 200, 100)
    plan = plan_of(pd.DataFrame({"time_h": time_h, "current_a": current_a}), rated_current_a=200)
    assert plan.runs_h == pytest.approx((8, 8), abs=0.1)
    assert (plan.high_load_h, plan.idle_h) == pytest.approx((0.25, 0), abs=0.01)
    assert plan.load_changes == pytest.approx(1.5, rel=0.1)  # three half swings an hour
    assert plan.running_share == pytest.approx(1 / 3, rel=0.02)


@pytest.mark.parametrize(
    ("on_from_h", "on_h", "runs_h", "share"), [(0, 8, (8,), 1 / 3), (6, 8, (8,), 1 / 3), (0, 24, (), None)]
)
def test_a_rest_at_either_end_of_the_sample_is_a_stop(on_from_h, on_h, runs_h, share):
    time_h = np.arange(24 * 60) / 60
    current_a = 150 * ((time_h >= on_from_h) & (time_h < on_from_h + on_h))
    plan = plan_of(pd.DataFrame({"time_h": time_h, "current_a": current_a}), rated_current_a=200)
    assert plan.runs_h == pytest.approx(runs_h, abs=0.1)
    assert plan.running_share == pytest.approx(share, abs=0.01)
