"""Age is the hours run, whatever the pauses and however the logger saw them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pemlife.core import InputError
from pemlife.health.duty import planned_duty
from pemlife.health.rplr import indicator
from pemlife.logs.read import read_log
from pemlife.logs.simulate_bench import Bench, simulate_bench


@settings(max_examples=25)
@given(
    st.builds(
        Bench,
        hours=st.just(240),
        step_h=st.sampled_from([1 / 30, 0.25, 1]),
        run_h=st.sampled_from([6, 8, 70]),
        stop_h=st.sampled_from([5, 16, 64]),
        logs_when_off=st.booleans(),
    )
)
def test_stops_do_not_count_as_age(bench):
    record = simulate_bench(bench)
    found = indicator(record.log)
    assert found.starts_h == pytest.approx(record.stops_h)
    assert found.hourly["operating_h"].to_numpy() == pytest.approx(np.arange(240) + 0.5, abs=0.01)
    assert found.duty["running_h"].sum() == pytest.approx(found.operating_h)
    assert (found.duty["idle_h"].sum(), found.findings) == (0, ())


def test_storage_put_into_a_real_record(real):
    log = read_log(real("phm2014/thinned/FC1_Without_Ripples_Excel.csv")).frame
    stored = indicator(log.assign(time_h=log["time_h"] + 336 * (log["time_h"] >= 700)))
    names = ["operating_h", "rplr"]
    pd.testing.assert_frame_equal(stored.hourly[names], indicator(log).hourly[names])
    assert stored.starts_h == (1036,)


def test_an_origin_inside_a_stop_is_at_the_age_of_the_stop():
    log = simulate_bench(Bench(hours=100, run_h=50, stop_h=100)).log
    found = indicator(log, until_h=120)
    assert (found.operating_h, found.starts_h, found.origin_h) == (50, (), 120)


@pytest.mark.parametrize(("logs_when_off", "age_h"), [(False, 200), (True, 100)])
def test_gaps_may_be_only_the_loggers_but_rows_without_load_are_a_stop(logs_when_off, age_h):
    log = simulate_bench(Bench(hours=100, run_h=50, stop_h=100, logs_when_off=logs_when_off)).log
    assert indicator(log, gaps="running").operating_h == pytest.approx(age_h, abs=0.5)


@pytest.mark.parametrize(
    "kept",
    [
        lambda t: np.random.default_rng(0).random(len(t)) < 0.05,
        lambda t: (t < 100) | (t % 2 < 0.01),
        lambda t: (t > 100) | (t % 2 < 0.01),
        lambda t: t % 2 < 0.2,
    ],
    ids=["at random", "slower later", "faster later", "in bursts"],
)
def test_uneven_steps_are_no_stops(kept):
    log = simulate_bench(Bench(hours=300, step_h=1 / 16)).log
    found = indicator(log[kept(log["time_h"])])
    assert found.operating_h == pytest.approx(found.origin_h, rel=0.03)


@pytest.mark.parametrize(("step_h", "digit_h"), [(0.25, 1e-6), (0.25, 1), (0.05, 0.1)])
def test_an_hour_counter_is_the_truth(step_h, digit_h):
    log = simulate_bench(Bench(hours=200, step_h=step_h, run_h=50, stop_h=20)).log
    log["Operating hours (h)"] = (1000 + log.index * step_h + 1e-9) // digit_h * digit_h
    found = indicator(log[~log["time_h"].between(80, 100)])  # the logger alone was off
    assert found.starts_h == pytest.approx([70, 140, 210])
    assert found.operating_h == pytest.approx(1200, abs=1.5)


def test_a_daily_row_with_a_counter():
    days = np.arange(100)
    log = simulate_bench(Bench(step_h=8)).log.assign(
        time_h=24.0 * days, **{"Operating hours (h)": 8.0 * days}
    )
    hourly = indicator(log).hourly
    assert np.polyfit(hourly["operating_h"], hourly["rplr"], 1)[0] == pytest.approx(-3e-5, rel=0.03)


def test_the_duty_of_a_plan_worked_by_hand():
    minute = np.arange(48 * 60)
    current_a = np.where(minute % 1440 < 600, np.array([5, 5, 50, 100])[minute % 20 // 5], 0)
    plan = pd.DataFrame({"time_h": minute / 60, "current_a": current_a})
    duty, timing = planned_duty(plan, rated_current_a=100)
    # Each of three cycles an hour rises by 95 A and falls by as much.
    assert duty.iloc[3, 1:].tolist() == pytest.approx([1, 3 * 0.95, 0.5, 0.25])
    assert (len(duty), timing.starts_h.tolist()) == (20, [24])
    logged = indicator(plan.assign(voltage_v=np.where(current_a > 0, 8 - current_a / 50, 0)))
    pd.testing.assert_frame_equal(logged.duty, duty)


def test_short_trips_are_not_a_loggers_bursts():
    found = indicator(simulate_bench(Bench(hours=20, step_h=1 / 60, run_h=0.4, stop_h=1.6)).log)
    assert (len(found.starts_h), found.operating_h) == (49, pytest.approx(20, abs=0.1))


@pytest.mark.parametrize("noise_v", [5e-4, 0], ids=["live", "no noise anywhere"])
def test_a_line_drawn_through_a_standstill_is_a_gap(noise_v):
    log = simulate_bench(Bench(hours=700, run_h=400, stop_h=500, noise_v=noise_v)).log.iloc[:, :3]
    every_h = np.arange(0, 1200, 0.25)
    filled = pd.DataFrame({name: np.interp(every_h, log["time_h"], log[name]) for name in log})
    found = indicator(filled.round(5) if noise_v else filled.assign(current_a=70))
    expected = (700, ["filled_gap"]) if noise_v else (1200, [])
    assert (found.operating_h, [each.kind for each in found.findings]) == (
        pytest.approx(expected[0], abs=1),
        expected[1],
    )


@pytest.mark.parametrize("stop_h", [0, 100])
def test_a_row_on_each_change_and_at_least_every_six_hours(stop_h):
    log = simulate_bench(Bench(hours=600, step_h=1 / 30, run_h=300, stop_h=stop_h, noise_v=2e-4)).log
    kept = [0]
    for row, (time_h, voltage_v) in enumerate(log[["time_h", "voltage_v"]].to_numpy()):
        if time_h - log["time_h"][kept[-1]] > 5.99 or abs(voltage_v - log["voltage_v"][kept[-1]]) > 0.008:
            kept.append(row)
    found = indicator(log.iloc[kept])
    assert (len(found.starts_h), found.operating_h) == (bool(stop_h), pytest.approx(600, abs=12))


def test_two_rows_a_day_cannot_show_the_nights():
    log = simulate_bench(Bench(hours=2400, step_h=1)).log
    twice = log[(log["time_h"] % 24).isin([8, 16])]
    with pytest.raises(InputError, match=r"two rows a day.*operating hours"):
        indicator(twice)
    assert indicator(twice, gaps="running").operating_h == pytest.approx(2400, abs=10)


def test_a_stop_shows_in_the_voltage_while_the_current_is_unread():
    log = simulate_bench(Bench(hours=300)).log
    log.loc[log["time_h"].between(100, 200, inclusive="left"), "current_a"] = -999
    log.loc[log["time_h"].between(120, 170, inclusive="left"), "voltage_v"] *= 1.45
    found = indicator(log)
    assert (found.starts_h, found.operating_h) == ((170,), pytest.approx(250, abs=0.5))


def test_smooth_means_of_live_rows_are_no_filled_gap():
    time_h = np.arange(200 * 60) / 60
    noise_v = np.tile(np.random.default_rng(0).normal(0, 2e-3, 60), 200)  # the same in every hour
    rough_v = 2e-3 * (time_h > 100) * (time_h // 1 % 2)
    voltage_v = 3.3 - 2e-5 * time_h + noise_v + rough_v
    found = indicator(pd.DataFrame({"time_h": time_h, "current_a": 70, "voltage_v": voltage_v}))
    assert (len(found.hourly), found.findings) == (200, ())


def shifts_with_rest(rest_a, noise_a):
    """Eight hours a day at 100 A for five days, and the rest near open circuit."""
    time_h, rng = np.arange(0, 120, 1 / 360), np.random.default_rng(0)
    running = time_h % 24 < 8
    current_a = np.where(running, 100, rest_a) + rng.normal(0, noise_a, len(time_h))
    voltage_v = np.where(running, 6.3, 9.5 - 0.15 * rest_a) + rng.normal(0, 0.002, len(time_h))
    return pd.DataFrame({"time_h": time_h, "current_a": current_a, "voltage_v": voltage_v})


@pytest.mark.parametrize("noise_a", [1, 1.5, 2])
def test_a_noisy_current_at_open_circuit_is_no_running(noise_a):
    found = indicator(shifts_with_rest(0, noise_a))
    assert (found.operating_h, len(found.starts_h)) == (pytest.approx(40, abs=0.1), 4)


def test_a_light_load_is_running_though_it_is_noisy():
    assert indicator(shifts_with_rest(6, 1)).operating_h == pytest.approx(120, abs=0.1)


def test_a_collapse_stays_beside_a_noisy_current_at_open_circuit():
    log = shifts_with_rest(0, 2)
    log.loc[log["time_h"].between(100, 104, "left"), "voltage_v"] *= 0.6
    assert indicator(log).hourly["rplr"].iloc[-1] == pytest.approx(-0.4, abs=0.01)


def test_short_stops_are_no_idling():
    bench = Bench(hours=30, step_h=1 / 720, run_h=0.43, stop_h=0.15, logs_when_off=True)
    log = simulate_bench(bench).log
    duty = indicator(log.assign(voltage_v=log["voltage_v"] * (log["current_a"] > 1))).duty
    assert duty["idle_h"].sum() < 0.05 and duty["high_load_h"].sum() == pytest.approx(30, abs=0.2)


def test_open_circuit_between_loads_is_idling():
    row, rng = np.arange(30 * 720), np.random.default_rng(0)
    idles = np.isin(row % 120, range(48, 60))  # one minute in ten
    voltage_v = np.where(idles, 9.5, 6.3) + rng.normal(0, 0.002, len(row))
    found = indicator(
        pd.DataFrame({"time_h": row / 720, "current_a": 100.0 * ~idles, "voltage_v": voltage_v})
    )
    assert found.duty["idle_h"].sum() == pytest.approx(3, abs=0.05)


def test_a_new_stack_with_one_row_is_refused():
    log = shifts_with_rest(0, 0.1)[:2800]
    with pytest.raises(InputError, match="less than half an hour"):
        indicator(log.assign(Serial=np.where(log.index == log.index[-1], "B", "A")))
