"""Load, conditions, warm-up and steps leave the answer that of the untouched stack."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pemlife.core import InputError
from pemlife.health.causes import COOLANT_INLET, OWN_TEMPERATURE, causes_among
from pemlife.health.rplr import indicator
from pemlife.logs.read import read_log
from pemlife.logs.simulate import constant_load_log, simulate_life
from pemlife.logs.simulate_bench import Bench, simulate_bench

from ..rough_life import simulate_rough_life

PATTERNS = [
    {},
    {"run_h": 100, "reversible": 0.008},
    {"run_h": 8, "stop_h": 16, "reversible": 0.005},
    {"run_h": 8, "stop_h": 16, "reversible": 0.005, "cold_starts": True},
    {"run_h": 130, "stop_h": 40, "reversible": 0.01, "logs_when_off": True},
]
CHANGES = [
    {"warmer_k": -8},
    {"warmer_k": 5, "more_kpa": 40},
    {"daily_swing_k": 4},
    {"load_change": -0.019},
    {"load_change": -0.1},
    {"duty": "cycle", "step_h": 0.1, "gentler": True},
    {"duty": "cycle", "step_h": 0.1, "warmer_k": 5, "more_kpa": 40},
]


def rate(hourly):
    return np.polyfit(hourly["operating_h"], hourly["rplr"] - hourly.get("step", 0), 1)[0]


def kinds(found):
    return [finding.kind for finding in found.findings]


def stepped(log, from_h, size):
    return log.assign(voltage_v=log["voltage_v"] * (1 + size * (log["time_h"] >= from_h)))


@settings(max_examples=40)
@given(
    st.sampled_from(PATTERNS),
    st.sampled_from(CHANGES),
    st.integers(1, 7).map((100).__mul__) | st.floats(50, 790),
    st.integers(0, 9),
)
def test_a_change_of_load_or_conditions_is_not_ageing(pattern, change, change_h, seed):
    record = simulate_bench(Bench(loss_per_kh=0.04, change_h=change_h, **pattern, **change), seed)
    found = indicator(record.log)
    assert rate(found.hourly) == pytest.approx(rate(record.truth), rel=0.1)
    assert found.rated_current_a == pytest.approx(70, abs=0.1)
    assert "step" not in kinds(found)


@pytest.mark.parametrize("swing_k", [0, 3])
@pytest.mark.parametrize("k_per_percent", [0.5, 3])
@pytest.mark.parametrize("name", ["coolant_outlet_c", "temperature_c"])
def test_a_sensor_that_follows_ageing_does_not_absorb_it(name, k_per_percent, swing_k):
    record = simulate_bench(
        Bench(outlet_k_per_percent=k_per_percent, daily_swing_k=swing_k, run_h=150, reversible=0.01)
    )
    log = record.log.iloc[:, :3].assign(**{name: record.log["coolant_outlet_c"]})
    assert rate(indicator(log).hourly) == pytest.approx(rate(record.truth), rel=0.05)


def test_a_correction_has_a_finding_and_a_doubt_that_covers_its_error():
    errors = []
    for seed in range(8):
        record = simulate_bench(Bench(hours=300, change_h=200, warmer_k=-8), seed)
        found = indicator(record.log)
        error = found.hourly["rplr"] - record.truth["rplr"]
        errors.append((error[200:].mean() - error[:200].mean()) / found.hourly["doubt"].iloc[-1])
        assert [(finding.kind, finding.time_h) for finding in found.findings] == [("conditions", 200)]
    assert 0.1 < np.sqrt(np.mean(np.square(errors))) < 2


def test_loss_is_at_the_given_rated_current():
    record = simulate_bench(Bench(duty="cycle", step_h=0.1))
    full, part = indicator(record.log), indicator(record.log, rated_current_a=42)
    in_volts = [rate(each.hourly) * each.reference_voltage_v for each in (full, part)]
    assert in_volts[1] / in_volts[0] == pytest.approx((1 + 0.6) / 2, abs=0.02)
    assert full.reference_voltage_v == pytest.approx(np.interp(70, *record.curve.T.to_numpy()), rel=2e-3)


@pytest.mark.parametrize("held", ["voltage", "power"])
@pytest.mark.parametrize("hours", [150, 800])
def test_a_held_voltage_or_power_needs_a_curve(held, hours):
    record = simulate_bench(Bench(duty=held, hours=hours))
    with pytest.raises(InputError, match=f"holds its {held}.*curve"):
        indicator(record.log)
    assert rate(indicator(record.log, polarization=record.curve).hourly) == pytest.approx(-3e-5, rel=0.05)


def test_a_drifting_current_sensor_is_named_and_not_followed():
    log = simulate_bench(Bench(hours=200, loss_per_kh=0.1)).log
    found = indicator(log.assign(current_a=log["current_a"] * (1 + 2e-4 * log["time_h"])))
    assert (rate(found.hourly), kinds(found)) == (pytest.approx(-1e-4, rel=0.03), ["current_drift"])


@pytest.mark.parametrize(("depth", "time_constant_h"), [(0.02, 1), (0.012, 2), (0.05, 4)])
def test_a_slow_warm_up_does_not_set_the_reference(depth, time_constant_h):
    log = simulate_bench(Bench(noise_v=3e-4)).log
    log["voltage_v"] *= 1 - depth * np.exp(-log["time_h"] / time_constant_h)
    found = indicator(log)
    assert (found.hourly["rplr"][-5:].mean(), kinds(found)) == (pytest.approx(-0.024, abs=0.003), ["warm_up"])


@pytest.mark.parametrize("columns", [3, 6], ids=["no sensor", "sensors"])
def test_cold_starts_are_left_out_up_to_the_last_one(columns):
    bench = Bench(hours=401, run_h=8, stop_h=16, cold_starts=True)
    record = simulate_bench(bench)
    both = indicator(record.log.iloc[:, :columns]).hourly.merge(record.truth, on="time_h")
    assert len(both) > 290 and (both["rplr_x"] - both["rplr_y"]).abs().max() < 0.003


@settings(max_examples=20)
@given(st.sampled_from(PATTERNS[:3]), st.sampled_from([-0.1, -0.015, 0.05]), st.integers(100, 700))
def test_an_unexplained_step_moves_the_level_and_not_the_rate(pattern, size, age_h):
    record = simulate_bench(Bench(**pattern))
    from_h = record.truth["time_h"][age_h] - 0.5
    found = indicator(stepped(record.log, from_h, size))
    assert [(finding.kind, finding.time_h) for finding in found.findings] == [("step", from_h)]
    # A step just after a stop is the hardest to size: at 303 h, the rate is 12 % off.
    assert rate(found.hourly) == pytest.approx(rate(record.truth), rel=0.15)
    assert found.hourly["rplr"].iloc[-1] == pytest.approx(record.truth["rplr"].iloc[-1] + size, abs=0.005)


@pytest.mark.parametrize("pattern", PATTERNS[:3])
def test_a_leap_back_to_new_gives_the_new_stacks_answer(pattern):
    old, new = (
        simulate_bench(replace(Bench(**pattern), **own)) for own in ({}, {"hours": 300, "loss_per_kh": 0.05})
    )
    from_h = np.ceil(old.log["time_h"].iloc[-1]) + pattern.get("stop_h", 0)
    later = new.log.assign(time_h=new.log["time_h"] + from_h)
    found = indicator([old.log, later])
    assert [(finding.kind, finding.time_h) for finding in found.findings] == [("stack_replaced", from_h)]
    np.testing.assert_allclose(found.hourly["rplr"], indicator(new.log).hourly["rplr"], atol=1e-9)
    assert found.operating_h == pytest.approx(300, abs=0.5)


def test_recoveries_and_dips_are_seldom_taken_for_steps():
    lives = [simulate_life(seed, 600) for seed in range(40)]
    assert sum(bool(indicator(constant_load_log(life)).findings) for life in lives) <= 1


@pytest.mark.parametrize("from_h", [100, 400, 700])
@pytest.mark.parametrize("cause", ["temperature", "load", "none"])
def test_a_step_put_into_a_real_record(real, cause, from_h):
    log = read_log(real("phm2014/thinned/FC1_Without_Ripples_Excel.csv")).frame.filter(regex="^(?!cell)")
    changed = stepped(log, from_h, -0.025)
    if cause == "temperature":
        changed.loc[log["time_h"] >= from_h, log.filter(regex="wat_c$").columns] -= 10
    if cause == "load":
        changed.loc[log["time_h"] >= from_h, "current_a"] *= 1.09
    found = indicator(changed)
    assert kinds(found) == [{"temperature": "conditions", "load": "load_change", "none": "step"}[cause]]
    assert rate(found.hourly) == pytest.approx(rate(indicator(log).hourly), rel=0.1)


@pytest.mark.parametrize(
    "names",
    [
        ["tinh2_c", "toutwat_c", "tinair_c", "tinwat_c"],
        ["t_htr_cl_c", "t_si_c_c", "t_so_cl_c", "t_si_cl_c"],
        ["ambient_c", "temp_cathode_inlet_c", "temperature_c"],
    ],
)
def test_the_coolants_inlet_stands_for_the_stack(names):
    assert (
        next(n for n, c in causes_among(names).items() if c in (COOLANT_INLET, OWN_TEMPERATURE)) == names[-1]
    )


@pytest.mark.parametrize("ramp_h", [12, 100])
def test_a_slow_change_of_temperature(ramp_h):
    log = simulate_bench(Bench()).log
    done = ((log["time_h"] - 500) / ramp_h).clip(0, 1)
    cooled = log.assign(
        voltage_v=log["voltage_v"] * (1 - 0.015 * done), coolant_inlet_c=log["coolant_inlet_c"] - 8 * done
    )
    assert rate(indicator(cooled).hourly) == pytest.approx(-3e-5, rel=0.05)


def test_a_slight_change_of_load_at_a_stop_does_not_take_the_recovery_with_it():
    record = simulate_bench(Bench(hours=500, run_h=300, reversible=0.015, change_h=300, load_change=-0.008))
    error = indicator(record.log).hourly["rplr"] - record.truth["rplr"]
    assert abs(error[300:].mean() - error[:300].mean()) < 0.005


@pytest.mark.parametrize("build_up_h", [8, 40])
@pytest.mark.parametrize("warmer_k", [-6, 4])
@pytest.mark.parametrize("hours", [160, 500])
def test_a_change_of_conditions_at_the_only_stop_leaves_its_recovery(hours, warmer_k, build_up_h):
    stop_h = round(0.65 * hours)
    record = simulate_bench(Bench(hours=hours, run_h=stop_h, stop_h=100, change_h=stop_h, warmer_k=warmer_k))
    in_run_h = record.log["time_h"] % (stop_h + 100)
    sound = simulate_bench(Bench(hours=hours, run_h=stop_h, stop_h=100)).log
    changed, untouched = (
        indicator(log.assign(voltage_v=log["voltage_v"] * (1 + 0.008 * np.expm1(-in_run_h / build_up_h))))
        for log in (record.log, sound)
    )
    error = changed.hourly["rplr"] - untouched.hourly["rplr"]
    assert abs(error[stop_h:].mean() - error[:stop_h].mean()) < 0.0015


def test_a_rise_at_the_only_stop_is_a_step_unless_it_fades():
    log = simulate_bench(Bench(run_h=500, stop_h=200)).log
    assert kinds(indicator(stepped(log, 600, 0.006))) == ["step"]
    assert kinds(indicator(simulate_bench(Bench(run_h=500, stop_h=200, reversible=0.006)).log)) == []


def test_a_fall_across_a_gap_asks_whether_the_stack_ran_on():
    log = simulate_bench(Bench()).log
    (finding,) = indicator(log[~log["time_h"].between(250, 500)]).findings
    assert 'gaps="running"' in finding.text


def test_a_long_dip_that_sets_in_slowly_is_no_step():
    log = constant_load_log(simulate_rough_life(284))  # it dips by 3 % from 2,310 h on
    assert kinds(indicator(log, until_h=2377)) == []


@pytest.mark.parametrize("from_h", [270, 430, 760])
def test_a_rise_no_larger_than_two_recoveries_in_a_real_record(real, from_h):
    log = read_log(real("phm2014/thinned/FC1_Without_Ripples_Excel.csv")).frame.filter(regex="^(?!cell)")
    found = indicator(stepped(log, from_h, 0.02))
    assert [(finding.kind, round(finding.time_h)) for finding in found.findings] == [("step", from_h)]
    assert rate(found.hourly) == pytest.approx(rate(indicator(log).hourly), rel=0.1)


def test_a_slow_cold_start_is_left_out_until_it_has_settled():
    log = simulate_bench(Bench(hours=200, run_h=8, stop_h=16)).log
    colder_k = 35 * np.exp(-(log["time_h"] % 24) / 0.6)
    log["coolant_inlet_c"] -= colder_k
    log["voltage_v"] *= 1 - 0.002 * colder_k
    assert indicator(log).hourly["rplr"][-5:].mean() == pytest.approx(-0.006, abs=0.002)


@pytest.mark.parametrize("runs_h", [(150, 12), (12, 150), (300, 8)])
def test_a_new_rhythm_of_stops_is_no_step(runs_h):
    log = simulate_bench(Bench(hours=1200, step_h=1)).log
    in_run_h = log["time_h"] % np.where(log["time_h"] < 600, *runs_h)
    log["voltage_v"] *= 1 + 0.008 * np.expm1(-in_run_h / 40)
    assert kinds(indicator(log)) == []


def test_a_rise_that_is_undone_is_no_new_stack():
    log = stepped(stepped(simulate_bench(Bench()).log, 600, 0.02), 700, -0.02)
    assert kinds(indicator(log)) == ["step", "step"]


def test_findings_call_a_sensor_by_its_header():
    log = simulate_bench(Bench(hours=200, change_h=100, warmer_k=5)).log
    found = indicator(log.rename(columns={"coolant_inlet_c": "T.Si.CL [°C]"}))
    assert "'T.Si.CL [°C]' moved by +" in found.findings[0].text
    assert found.channel_names["t_si_cl_c"] == "T.Si.CL [°C]"


@pytest.mark.parametrize("hours", [40, 200])
def test_a_deep_cut_of_the_load_with_a_change_of_temperature_needs_no_curve(hours):
    record = simulate_bench(Bench(hours=hours, change_h=0.6 * hours, load_change=-0.3, warmer_k=-15))
    assert (indicator(record.log).hourly["rplr"] - record.truth["rplr"]).abs().max() < 0.003


def test_each_load_in_regular_use_has_its_own_rate():
    log = simulate_bench(Bench(hours=400, step_h=0.25, loss_per_kh=0)).log.iloc[:, :3]
    load = np.resize([1, 0.55, 0.55, 0.25], len(log))
    voltage_v = log["voltage_v"] * (1.25 - 0.25 * load) - 5e-4 * load * log["time_h"]
    loads = indicator(log.assign(current_a=log["current_a"] * load, voltage_v=voltage_v)).loads
    rates = {a: np.polyfit(at["time_h"], at["voltage_v"], 1)[0] for a, at in loads.groupby("load_a")}
    assert rates == pytest.approx({17.5: -1.25e-4, 38.5: -2.75e-4, 70: -5e-4}, rel=0.05)


@pytest.mark.parametrize(("period_h", "step_h"), [(24, 1), (500, 0.1)])
def test_a_sensors_noise_does_not_shrink_its_effect(period_h, step_h):
    log = simulate_bench(Bench(hours=1000, step_h=step_h)).log.iloc[:, :3]
    swing_k = 5 * np.sin(2 * np.pi * log["time_h"] / period_h)
    read_c = 70 + swing_k + np.random.default_rng(0).normal(0, 0.3, len(log))
    found = indicator(log.assign(coolant_inlet_c=read_c, voltage_v=log["voltage_v"] * (1 + 0.002 * swing_k)))
    assert np.std(found.hourly["rplr"] - indicator(log).hourly["rplr"]) < 0.0015  # as measured, 0.007
