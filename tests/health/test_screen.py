"""A fault at any time, in a simulated stack or a real one, leaves the answer that of the untouched stack."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from pemlife.health.rplr import indicator
from pemlife.health.screen import faulty_rows
from pemlife.logs.read import read_log
from pemlife.logs.simulate_bench import FAULTS, Bench, simulate_bench, with_fault

faults = st.sampled_from(list(FAULTS))
places = st.sampled_from([0, 1]) | st.floats(0, 1)  # the first and the last hours too
benches = st.builds(
    Bench,
    hours=st.just(300),
    step_h=st.sampled_from([0.05, 0.25]),
    cells=st.sampled_from([1, 5, 100]),
    rated_a=st.sampled_from([20, 240]),
    duty=st.sampled_from(["current", "cycle"]),
    reversible=st.sampled_from([0, 0.01]),
    run_h=st.just(70),
)


def struck(log, fault, place, length_h):
    from_h = place * (log["time_h"].iloc[-1] + 0.01 - length_h)
    return with_fault(log, fault, from_h, from_h + length_h), from_h


def worst_difference(found, untouched):
    """Between the hours that both have, each against the first of them."""
    both = found.hourly.merge(untouched.hourly, on="time_h")
    one, other = ((1 + both[name]) / (1 + both[name][0]) for name in ("rplr_x", "rplr_y"))
    return (one - other).abs().max()


@given(benches, faults, places, st.sampled_from([3, 20, 100]))
@example(Bench(hours=300, step_h=0.05, duty="cycle", run_h=70), "open circuit", 0.02, 100)
@example(Bench(hours=300, cells=1, rated_a=20, duty="cycle", run_h=70), "open circuit", 0, 20)
def test_a_fault_in_a_simulated_stack(bench, fault, place, length_h):
    log = simulate_bench(bench).log
    faulty, from_h = struck(log, fault, place, length_h)
    found, untouched = indicator(faulty), indicator(log)
    assert untouched.findings == ()
    assert worst_difference(found, untouched) < 0.004
    assert len(found.hourly) >= len(untouched.hourly) - length_h - 3
    assert found.operating_h == pytest.approx(untouched.operating_h, abs=0.5)
    if "°C" not in fault:
        assert [finding.time_h for finding in found.findings] == pytest.approx([from_h], abs=1.5)


@pytest.fixture(scope="module")
def fc1(real):
    log = read_log(real("phm2014/thinned/FC1_Without_Ripples_Excel.csv")).frame.filter(regex="^(?!cell)")
    return log, indicator(log)


@settings(max_examples=25)
@given(faults, places, st.sampled_from([24, 200]))
def test_a_fault_in_a_real_stack(fc1, fault, place, length_h):
    log, untouched = fc1
    found = indicator(struck(log, fault, place, length_h)[0])
    assert worst_difference(found, untouched) < 0.003  # an hour that is left with one of its two rows
    assert len(found.hourly) >= len(untouched.hourly) - length_h - 3
    assert (found.operating_h, found.starts_h) == (untouched.operating_h, ())


@pytest.mark.parametrize("step_h", [1 / 120, 0.25, 1])
@pytest.mark.parametrize("digit_v", [0.002, 0.005, 0.01, 0.02, 0.1])
def test_a_coarsely_rounded_reading_is_not_frozen(digit_v, step_h):
    log = simulate_bench(Bench(hours=400, step_h=step_h, noise_v=2e-4)).log.iloc[:, :3]
    found = indicator(log.assign(voltage_v=(log["voltage_v"] / digit_v).round() * digit_v))
    assert (len(found.hourly), found.findings) == (400, ())


def test_a_sensor_that_updates_slowly_is_frozen_only_when_it_stops():
    log = simulate_bench(Bench(hours=600)).log
    log["voltage_v"] = log["voltage_v"].groupby(log["time_h"] // 4).transform("first")
    assert indicator(log).findings == ()
    assert [finding.kind for finding in indicator(with_fault(log, "frozen voltage", 500, 600)).findings] == [
        "frozen"
    ]


def test_codes_may_outnumber_the_sound_rows():
    record = simulate_bench(Bench())
    found = indicator(with_fault(record.log, "9999 mV", 100, 700))
    assert (len(found.hourly), found.hourly["rplr"].iloc[-1]) == (200, pytest.approx(-0.024, abs=0.002))


@pytest.mark.parametrize("duty", ["current", "cycle"])
def test_a_current_that_sticks_or_drops_out_is_no_stop(duty):
    record = simulate_bench(Bench(hours=300, step_h=0.05, duty=duty))
    log = record.log.copy()
    log.loc[log["time_h"].between(100, 150), "current_a"] = 0 if duty == "current" else 42
    found = indicator(log)
    assert (found.starts_h, len(found.findings)) == ((), 1)
    assert (
        found.hourly.set_index("time_h")["rplr"] - record.truth.set_index("time_h")["rplr"]
    ).abs().max() < 0.004


@pytest.mark.parametrize("fault", [name for name in FAULTS if "°C" not in name])
def test_rows_are_judged_by_their_past_alone(fault):
    log = simulate_bench(Bench(hours=2, step_h=1 / 3600)).log
    faulty = with_fault(log, fault, 1.5, 1.6)
    marked, findings = faulty_rows(faulty, learn_until_h=1)
    inside = log["time_h"].between(1.5, 1.6, inclusive="left").to_numpy()
    assert not marked[~inside].any() and marked[inside].mean() > 0.95
    assert [finding.time_h for finding in findings] == pytest.approx([1.5], abs=0.005)
    np.testing.assert_array_equal(faulty_rows(faulty[:5500], learn_until_h=1)[0], marked[:5500])


def test_real_transients_are_no_faults(real):
    log = read_log(real("fcdlc/excerpt.csv")).frame
    assert not faulty_rows(log, learn_until_h=log["time_h"].median())[0].any()
    assert indicator(log).findings == ()


def test_a_coarse_reading_is_frozen_once_ageing_should_have_moved_it():
    log = simulate_bench(Bench(cells=100)).log
    found = indicator(with_fault(log.assign(voltage_v=log["voltage_v"].round(1)), "frozen voltage", 600, 800))
    assert [(finding.kind, round(finding.time_h, -1)) for finding in found.findings] == [("frozen", 600)]


@pytest.mark.parametrize(("from_h", "until_h"), [(0, 500), (350, 800)])
def test_open_circuit_may_outlast_the_sound_rows(from_h, until_h):
    found = indicator(with_fault(simulate_bench(Bench()).log, "open circuit", from_h, until_h))
    assert not found.hourly["time_h"].between(from_h, until_h).any()
    assert len(found.hourly) == 800 - (until_h - from_h)


@pytest.mark.parametrize(("value_v", "from_h", "hours"), [(np.nan, 300, 100), (7.0, 799, 1), (6.0, 0, 1)])
def test_any_value_in_place_of_the_voltage_is_left_out_while_the_stack_ages(value_v, from_h, hours):
    log = simulate_bench(Bench()).log
    log.loc[log["time_h"].between(from_h, from_h + hours, inclusive="left"), "voltage_v"] = value_v
    found = indicator(log)
    assert (len(found.hourly), found.operating_h) == (800 - hours, 799.75)


@pytest.mark.parametrize("duty", ["current", "cycle"])
def test_a_few_stuck_rows_do_not_set_the_reference(duty):
    log = simulate_bench(Bench(hours=200, duty=duty)).log
    log.loc[log["time_h"] < 1, "voltage_v"] = 6.78
    assert indicator(log).hourly["rplr"][-10:].mean() == pytest.approx(-0.006, abs=0.002)


@pytest.mark.parametrize("code", [-1, -99])
def test_one_code_in_every_column_is_no_stop(code):
    log = simulate_bench(Bench(hours=300)).log
    log.loc[log["time_h"].between(100, 180), ["current_a", "voltage_v"]] = code
    found = indicator(log)
    assert [(finding.kind, finding.time_h) for finding in found.findings] == [("sentinel", 100)]
    assert found.operating_h == pytest.approx(300, abs=0.5)


def test_a_fault_of_one_row_is_named_where_that_row_stands_for_an_hour():
    log = with_fault(simulate_bench(Bench(hours=300, step_h=1)).log, "open circuit", 100, 101)
    assert [(finding.kind, finding.time_h) for finding in indicator(log).findings] == [("off_curve", 100)]


def test_the_loss_during_a_long_fault_at_the_start_counts():
    record = simulate_bench(Bench(hours=500))
    found = indicator(with_fault(record.log, "65535 mV", 0, 150))
    assert found.hourly["rplr"][-10:].mean() == pytest.approx(record.truth["rplr"][-10:].mean(), abs=0.001)


def test_a_small_but_sudden_parting_from_the_cells_is_no_step():
    record = simulate_bench(Bench(hours=300, logs_cells=True))
    record.log.loc[record.log["time_h"] >= 200, "voltage_v"] *= 1.012
    found = indicator(record.log)
    assert [(finding.kind, finding.time_h) for finding in found.findings] == [("stack_voltage", 200)]
    assert found.hourly["rplr"][-10:].mean() == pytest.approx(record.truth["rplr"][-10:].mean(), abs=0.001)


def test_a_quiet_reading_that_settles_after_each_cold_start_is_not_frozen():
    bench = Bench(hours=200, step_h=1 / 12, cells=3, run_h=6, stop_h=18, cold_starts=True, noise_v=2e-5)
    found = indicator(simulate_bench(bench).log.round({"voltage_v": 3}))
    assert [finding.kind for finding in found.findings] == ["warm_up"]


@pytest.mark.parametrize("value", [9999, 65535, float("nan")])
def test_hours_with_an_impossible_or_empty_current_are_no_stop(value):
    log = simulate_bench(Bench(hours=300)).log
    log.loc[log["time_h"].between(100, 180, inclusive="left"), "current_a"] = value
    found = indicator(log)
    assert [(finding.kind, finding.time_h) for finding in found.findings] == [("sentinel", 100)]
    assert found.operating_h == pytest.approx(300, abs=0.5)
