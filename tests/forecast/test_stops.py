import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pemlife.forecast.history import History
from pemlife.forecast.stops import draw_schedules_h, find_stops_h, recent_runs_h, restarts_h
from pemlife.studies.scorecard import stack_record

TIME_H = np.arange(600) + 0.5
NOISE = 3e-4 * np.random.default_rng(0).normal(size=len(TIME_H))


def sawing(run_h, gain=0.008, **known):
    return History(TIME_H, -4e-5 * TIME_H + gain * np.expm1(-(TIME_H % run_h) / 30) + NOISE, 600, **known)


def test_stops_are_found_without_being_given():
    assert find_stops_h(sawing(150)).tolist() == [150, 300, 450]


def test_faint_stops_on_a_timetable_are_found_though_noise_hides_some():
    found_h = find_stops_h(sawing(12, gain=0.006))
    assert len(found_h) >= 45
    assert np.abs((found_h + 6) % 12 - 6).max() <= 1.5


@given(seed=st.integers(0, 10_000), count=st.integers(24, 3000), step_h=st.sampled_from([1, 10]))
def test_noise_alone_has_no_stop(seed, count, step_h):
    time_h = step_h * np.arange(count) + 0.5
    rplr = -1e-5 * time_h + 1e-3 * np.random.default_rng(seed).normal(size=count)
    assert len(find_stops_h(History(time_h, rplr, time_h[-1] + 0.5))) == 0


@pytest.mark.parametrize(("stack", "fewest"), [("FC1", 6), ("FC2", 5), ("BZ1508", 34)])
def test_what_is_found_on_real_stacks_are_their_stops(real, stack, fewest):
    real("zsw/bz1508.csv"), real("phm2014/thinned/FC2_Ageing_part2.csv")
    record = stack_record(stack)
    found_h = find_stops_h(record)
    assert len(found_h) >= fewest
    assert np.abs(found_h[:, None] - record.stops_h).min(axis=1).max() <= 1.5


def test_a_stop_counts_once_however_it_is_known():
    history = sawing(150, stops_h=(-5.0, 151.0, 300.0, 1300.0, 1300.0001), starts_h=(150.0,))
    assert restarts_h(history).tolist() == [0, 150, 300, 1300]


def test_a_list_of_planned_stops_does_not_hide_the_past_ones():
    assert restarts_h(sawing(150, stops_h=(700.0,))).tolist() == [0, 150, 300, 450, 700]


def test_future_stops_keep_the_rhythm_unless_it_has_lapsed():
    known_h = np.array([0.0, 100, 200])
    drawn_h = draw_schedules_h(known_h, recent_runs_h(known_h, 310, 1), 310, 1000, np.random.default_rng(0))
    assert (drawn_h[:, 3] > 310).all()
    assert (drawn_h[:, -1] > 1000).all()
    assert np.diff(drawn_h[:, 3:]).mean() == pytest.approx(100, rel=0.05)
    assert len(recent_runs_h(known_h, 900, 1)) == 0


def test_the_rhythm_is_the_plans_or_else_the_latest():
    past_h = np.array([0, 150, 300, *range(450, 600, 12)], dtype=float)
    assert recent_runs_h(past_h, 600, 1) == pytest.approx(12)
    assert recent_runs_h(np.array([*past_h, 700, 868]), 600, 1).tolist() == [168]
