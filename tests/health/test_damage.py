"""Each rule that leaves out or corrects data, beside the real damage that looks like its fault."""

import numpy as np
import pandas as pd
import pytest

from pemlife.core import InputError
from pemlife.health.causes import causes_among
from pemlife.health.rplr import indicator
from pemlife.logs.simulate_bench import Bench, simulate_bench, with_fault


def stack(columns=3, **options):
    """Five simulated cells at 70 A, which lose 3 % in 1,500 h."""
    log = simulate_bench(
        Bench(**{"hours": 1500, "step_h": 0.5, "cells": 5, "loss_per_kh": 0.02} | options)
    ).log
    return log.iloc[:, :columns].copy()


def loss(found):
    return -100 * found.hourly["rplr"].tail(10).mean()


def kinds(found):
    return sorted(finding.kind for finding in found.findings)


def damaged(log, share, where=None):
    where = log["time_h"] >= 1000 if where is None else where
    return log.assign(voltage_v=log["voltage_v"] * (1 - share * where))


def sensor(log, level, moves=0.0, noise=0.1):
    return level + moves + np.random.default_rng(1).normal(0, noise, len(log))


@pytest.mark.parametrize("by_k", [4, -4])
@pytest.mark.parametrize("name", ["ToutH2 (C)", "Cathode outlet (°C)", "Ambient temperature (C)"])
def test_a_sensor_that_is_no_cause_explains_nothing(name, by_k):
    log = damaged(stack(4), 0.04)
    found = indicator(log.assign(**{name: sensor(log, 20, by_k * (log["time_h"] >= 1000))}))
    assert (loss(found), kinds(found)) == (pytest.approx(6.9, abs=0.15), ["step"])


@pytest.mark.parametrize("share", [0.015, 0.04])
def test_damage_in_a_frost_is_not_the_weathers_doing(share):
    log = stack(run_h=1000, stop_h=200)
    after = log["time_h"] >= 1100
    found = indicator(damaged(log, share, after).assign(ambient_c=sensor(log, 15, -10 * after, 0.3)))
    assert loss(found) == pytest.approx(3 + 97 * share, abs=0.15)


def test_overheating_that_leaves_damage_is_no_fault_of_the_sensor():
    log = damaged(stack(4), 0.04)
    log["coolant_inlet_c"] += 25 * log["time_h"].between(1000, 1048, inclusive="left")
    found = indicator(log)
    assert loss(found) == pytest.approx(6.9, abs=0.15) and "sensor" not in kinds(found)


@pytest.mark.parametrize("gain", [0.7, 1.4])
@pytest.mark.parametrize("until_h", [1003, 1100, 1500])
def test_a_pressure_that_leaps_while_the_voltage_stays_is_a_fault(gain, until_h):
    log = stack(6)
    log.loc[log["time_h"].between(1000, until_h, inclusive="left"), "air_inlet_kpa"] *= gain
    found = indicator(log)
    assert (loss(found), set(kinds(found))) == (pytest.approx(3, abs=0.1), {"sensor"})


@pytest.mark.parametrize(("share", "expected"), [(0, 3), (0.1, 12.7)])
def test_less_load_never_costs_voltage(share, expected):
    found = indicator(damaged(stack(change_h=1000, load_change=-0.2), share))
    assert loss(found) == pytest.approx(expected, abs=2 if share else 0.2)
    assert ("does not explain" in " ".join(each.text for each in found.findings)) == bool(share)


def test_a_gentler_duty_gives_a_warmer_coolant_no_more_to_explain():
    log = stack(6, duty="cycle", step_h=0.1, change_h=1000, gentler=True, warmer_k=5)
    assert loss(indicator(damaged(log, 0.05))) == pytest.approx(7.85, abs=0.3)


def test_a_curve_shows_damage_that_a_cut_of_the_load_could_hide():
    record = simulate_bench(Bench(hours=1500, step_h=0.5, loss_per_kh=0.02, change_h=1000, load_change=-0.2))
    log = damaged(record.log.iloc[:, :3], 0.015)
    assert loss(indicator(log, polarization=record.curve)) == pytest.approx(4.5, abs=0.4)


@pytest.mark.parametrize("proportional", [0, 0.5, 1])
def test_loss_at_a_lighter_load_is_scaled_to_the_rated_one(proportional):
    log = stack(loss_per_kh=0, change_h=600, load_change=-0.4)
    found = indicator(damaged(log, 3e-5 * log["time_h"], 1 - proportional * (1 - log["current_a"] / 70)))
    assert loss(found) == pytest.approx(4.5, abs=0.35)


@pytest.mark.parametrize("from_h", [10, 300, 1400, 1497])
@pytest.mark.parametrize("share", [0.12, 0.45, 0.8])
def test_a_low_voltage_with_live_noise_is_the_stacks(share, from_h):
    log = stack()
    found = indicator(damaged(log, share, log["time_h"] >= from_h))
    assert -found.hourly["rplr"].iloc[-1] == pytest.approx(1 - 0.97 * (1 - share), abs=0.003)
    assert kinds(found) == ["step"]


@pytest.mark.parametrize("run_h", [100, np.inf])
def test_the_hours_before_a_collapse_are_not_open_circuit(run_h):
    log = stack(run_h=run_h, reversible=0.008)
    found = indicator(damaged(log, 0.3 + 1e-4 * (log["time_h"] - 200), log["time_h"] >= 200))
    assert (loss(found), len(found.hourly)) == (pytest.approx(45, abs=1), 1500)


@pytest.mark.parametrize("suddenly", [False, True])
@pytest.mark.parametrize("hold_h", [0.2, 3, 8, 150])
def test_loss_at_the_top_load_alone_counts_in_full(hold_h, suddenly):
    log = stack(step_h=0.2, loss_per_kh=0)
    load = np.array([1, 0.15, 0.35, 0.55, 0.75] if hold_h < 8 else [1, 0.5])
    load = np.resize(load, 10_000)[(log["time_h"] / hold_h + 1e-6).astype(int)]
    done = (log["time_h"] >= 700) * (1 if suddenly else ((log["time_h"] - 700) / 600).clip(upper=1))
    log = log.assign(current_a=log["current_a"] * load, voltage_v=log["voltage_v"] * (1.2 - 0.2 * load))
    found = indicator(damaged(log, 0.12, done * (load == 1)))
    assert loss(found) == pytest.approx(12, rel=0.05)
    assert found.hourly["rplr"][:685].abs().max() < 0.005  # the other loads are tied by the day
    assert found.findings or hold_h > 1


@pytest.mark.parametrize(("depth", "part"), [(0.12, 0.4), (0.12, 0.8), (0.3, 0.1), (0.5, 0.03)])
def test_loss_for_part_of_each_hour_is_loss(depth, part):
    log = stack(step_h=0.01, hours=500)
    found = indicator(damaged(log, depth, (log["time_h"] >= 300) & ((log["time_h"] + 1e-6) % 1 < part)))
    assert loss(found) == pytest.approx(1 + 99 * depth * part, abs=0.1)
    assert "uneven" in kinds(found)


@pytest.mark.parametrize("cold_starts", [False, True])
def test_loss_for_part_of_each_short_trip_is_loss(cold_starts):
    log = stack(hours=100, step_h=1 / 60, run_h=0.4, stop_h=5.6, cold_starts=cold_starts)
    sound = indicator(log)
    found = indicator(damaged(log, 0.15, (log["time_h"] > 800) & (log.index % 5 < 2)))
    assert loss(found) - loss(sound) == pytest.approx(6, abs=0.3)
    assert "step" in kinds(found) and "uneven" not in kinds(sound)


def test_flooding_under_a_logged_set_point_is_no_stuck_current():
    log = stack(step_h=0.05, hours=500).assign(current_a=70.0)
    depth = 0.06 * (log.index % 4) * (log["time_h"] >= 300)
    assert loss(indicator(damaged(log, 1, depth))) == pytest.approx(9.9, abs=0.1)


def test_a_leak_that_flattens_the_curve_is_no_open_circuit():
    log = stack(step_h=0.1, hours=500, duty="cycle")
    found = indicator(damaged(log, 0.05 + 0.1 * (1 - log["current_a"] / 70), log["time_h"] >= 300))
    assert (loss(found), len(found.hourly)) == (pytest.approx(5.95, abs=0.2), 500)


@pytest.mark.parametrize("from_h", [0, 300])
def test_short_circuit_pulses_are_no_load_in_regular_use(from_h):
    log = stack(hours=600, step_h=0.05)
    pulse = (log.index % 20 == 7) & (log["time_h"] >= from_h)
    log.loc[pulse, ["current_a", "voltage_v"]] *= [2.6, 0.15]
    found = indicator(log)
    assert (loss(found), found.rated_current_a, kinds(found)) == (pytest.approx(1.2, abs=0.1), 70, [])


def test_a_top_load_that_collapses_is_no_pulse():
    log = stack(hours=600, step_h=0.05, duty="cycle")
    found = indicator(damaged(log, 0.7, (log["time_h"] >= 200) & (log["current_a"] > 65)))
    assert loss(found) == pytest.approx(70.4, abs=1)


@pytest.mark.parametrize("share", [0, 0.03])
@pytest.mark.parametrize(
    ("name", "moved", "effect"), [("air_inlet_kpa", 45, 0.018), ("coolant_inlet_c", -8, -0.012)]
)
def test_a_slow_ramp_gets_its_typical_effect_and_no_more(name, moved, effect, share):
    log = stack(6)
    done = log["time_h"] / 1500
    log[name] += moved * done
    found = indicator(damaged(log, share - effect, done))
    assert (loss(found), kinds(found)) == (pytest.approx(3 + 97 * share, abs=0.3), ["conditions"])
    assert found.hourly["doubt"].iloc[-1] > 0.005 and "typical" in found.findings[0].text


def test_a_swing_that_is_the_same_in_every_shift_is_taken_out():
    record = simulate_bench(Bench(run_h=8, stop_h=16, reversible=0.005, daily_swing_k=4))
    error = indicator(record.log).hourly["rplr"] - record.truth["rplr"]
    assert error.abs().mean() < 0.002  # as measured, 0.004


@pytest.mark.parametrize("share", [0, 0.04])
def test_the_weathers_swings_take_out_the_seasons(share):
    log = stack(hours=8400, step_h=2, loss_per_kh=0.007)
    fronts = pd.Series(np.random.default_rng(2).normal(0, 20, len(log))).ewm(halflife=20).mean()
    weather = -10 * np.cos(2 * np.pi * log["time_h"] / 8760) + fronts
    log = damaged(damaged(log, -5e-4, weather), share, log["time_h"] >= 7000)
    hourly = indicator(log.assign(ambient_c=12 + weather)).hourly.query("time_h > 4400")
    rate = np.polyfit(hourly["time_h"], hourly["rplr"] - hourly["step"], 1)[0]
    assert (-1e5 * rate, -hourly["step"].iloc[-1]) == (
        pytest.approx(0.7, rel=0.05),
        pytest.approx(share, abs=0.004),
    )


def test_a_load_that_follows_the_season_needs_a_curve():
    record = simulate_bench(Bench(hours=4000, step_h=1, loss_per_kh=0.005))
    current_a = 50 + 20 * np.cos(np.pi * record.log["time_h"] / 4000)
    new_v = np.interp([70, *current_a], *record.curve.T.to_numpy())
    log = record.log.iloc[:, :3].assign(
        current_a=current_a, voltage_v=record.log["voltage_v"] * new_v[1:] / new_v[0]
    )
    with pytest.raises(InputError, match=r"too slowly.*curve"):
        indicator(log)
    # How much of the loss a light load is spared is barely seen here, and the error says so.
    found = indicator(log, polarization=record.curve)
    assert abs(loss(found) - 2) < min(100 * found.hourly["doubt"].iloc[-1], 0.5)


def test_a_current_that_sinks_slowly_is_taken_as_real():
    log = stack()
    found = indicator(log.assign(current_a=log["current_a"] * (1 - 0.05 * log["time_h"] / 1500)))
    assert (loss(found), kinds(found)) == (pytest.approx(4, abs=0.2), ["current_drift"])


def test_damage_at_a_held_power_is_not_the_loads_doing():
    record = simulate_bench(Bench(hours=400, step_h=0.1))
    log = damaged(record.log, 0.1, (record.log["time_h"] >= 100) & (record.log.index % 10 < 5))
    found = indicator(
        log.assign(current_a=465 / log["voltage_v"]), polarization=record.curve, rated_current_a=70
    )
    assert loss(found) > 1.2 + 0.8 * (5 - 2)  # the curve gives 2 of those 5 points


def test_a_new_scale_of_the_current_is_named():
    log = stack()
    log.loc[log["time_h"] >= 600, "current_a"] /= 10
    with pytest.raises(InputError, match=r"Near 600 h the current begins to read 0\.1 times"):
        indicator(log)


@pytest.mark.parametrize("loss_per_kh", [0.003, 0.012])
def test_a_cleaning_makes_no_new_stack(loss_per_kh):
    log = stack(loss_per_kh=loss_per_kh)
    found = indicator(damaged(log, 0.03 * (log["time_h"] - 600) / 400, log["time_h"].between(600, 999.9)))
    assert (found.operating_h, loss(found)) == (
        pytest.approx(1500, abs=1),
        pytest.approx(150 * loss_per_kh, abs=0.1),
    )


@pytest.mark.parametrize(("resets", "age_h"), [(True, 500), (False, 1500)])
def test_an_hour_meter_says_whether_a_stack_is_new(resets, age_h):
    log = stack()
    log = damaged(log, -0.02).assign(**{"Operating hours (h)": log["time_h"] % (1000 if resets else 2000)})
    assert indicator(log).operating_h == pytest.approx(age_h, abs=1)


@pytest.mark.parametrize("share", [0, 0.1])
def test_loss_counts_from_new_where_the_hour_meter_begins_late(share):
    record = simulate_bench(Bench(hours=4500, step_h=1, loss_per_kh=0.02))
    log = record.log.iloc[3000:, :3].rename(columns={"time_h": "Operating hours (h)"})
    log = damaged(log, share, (log.index.to_series() - 3800).clip(lower=0) / 700)  # a late knee
    found = indicator(log)
    assert loss(found) == pytest.approx(9 + 91 * share, abs=0.6)
    assert kinds(found) == ["earlier_loss"] and "curve" in found.findings[0].text
    assert 0.01 < found.hourly["doubt"].iloc[-1] < 0.07
    settled = indicator(log, polarization=record.curve, baseline="curve")
    assert (loss(settled), kinds(settled)) == (pytest.approx(9 + 91 * share, abs=0.15), [])


def test_a_voltmeter_at_the_end_of_its_range_hides_no_loss():
    log = stack()
    found = indicator(log.assign(voltage_v=log["voltage_v"].clip(upper=log["voltage_v"][2000])))
    assert (loss(found), kinds(found)) == (pytest.approx(3, abs=0.2), ["clipped"])


def test_an_electrolyser_is_refused_but_channels_over_three_cells_are_not():
    log = stack()
    rising_v = 1.9 * log["voltage_v"][0] / log["voltage_v"]
    cells = {f"cell_{number}_v": rising_v for number in (1, 2, 3)}
    with pytest.raises(InputError, match="electrolyser"):
        indicator(log.assign(voltage_v=3 * rising_v, **cells))
    cycle = stack(duty="cycle", step_h=0.1, hours=100)
    with pytest.raises(InputError, match="electrolyser"):
        indicator(cycle.assign(voltage_v=13 - cycle["voltage_v"]))
    groups = {f"cell_{number}_v": 0.6 * log["voltage_v"] for number in (1, 2)}
    assert loss(indicator(log.assign(voltage_v=1.2 * log["voltage_v"], **groups))) == pytest.approx(
        3, abs=0.1
    )


@pytest.mark.parametrize("cells", [5, 40])
@pytest.mark.parametrize("from_h", [20, 300])
@pytest.mark.parametrize("ends_at_v", [0.3, 0.0, -0.5])
def test_a_dying_cell_is_no_faulty_channel(ends_at_v, from_h, cells):
    log = stack(99, hours=500, logs_cells=True, cells=cells)
    fall_v = (0.665 - ends_at_v) * ((log["time_h"] - from_h) / 20).clip(0, 1)
    found = indicator(log.assign(cell_3_v=log["cell_3_v"] - fall_v, voltage_v=log["voltage_v"] - fall_v))
    assert loss(found) == pytest.approx(1 + 100 * (1 - ends_at_v / 0.665) / cells, abs=0.3)
    assert (found.failing_cells, found.cells) == ((3,), cells)
    assert not {"cell_channel", "stack_voltage", "unused_channels"} & set(kinds(found))


@pytest.mark.parametrize("logged", [3, 39])
def test_cells_that_are_not_logged_may_die_too(logged):
    found = indicator(damaged(stack(6 + logged, logs_cells=True, cells=40), 0.025))
    assert loss(found) == pytest.approx(5.4, abs=0.15)


def test_cells_speak_for_a_frozen_voltmeter():
    log = with_fault(stack(99, logs_cells=True), "frozen voltage", 1000, 1500)
    log.loc[log["time_h"] >= 1000, log.filter(like="cell_").columns] *= 0.9
    assert loss(indicator(log)) == pytest.approx(12.7, abs=0.2)


def test_falls_that_keep_coming_stay_in_the_rate():
    log = stack()
    found = indicator(damaged(log, 0.01, log["time_h"] // 320))
    assert (kinds(found), found.hourly["step"].abs().max()) == (["step"] * 4, 0)


def test_a_fall_after_a_start_is_no_warm_up():
    log = stack(run_h=100, stop_h=10)
    found = indicator(damaged(log, 0.05, log["time_h"] >= 1540))
    assert (loss(found), len(found.hourly)) == (pytest.approx(7.8, abs=0.15), 1500)


def test_only_causes_are_chosen():
    chosen = causes_among(
        [
            "toutwat_c",
            "tinwat_c",
            "touth2_c",
            "pouth2_kpa",
            "pinh2_kpa",
            "poutair_kpa",
            "p_si_cl_kpa",
            "t_htr_cl_c",
        ]
    )
    assert {name: cause.typical_mv for name, cause in chosen.items()} == {
        "tinwat_c": 1,
        "pinh2_kpa": 10,
        "poutair_kpa": 0,
    }


def home_unit(hours=1000, limit=lambda time_h: 1.0, top_load_loss=lambda time_h: 0.0):
    """A simulated daily round of three loads under a limit. The extra loss goes with load⁴."""
    log = stack(hours=hours, step_h=0.25, loss_per_kh=0.01)
    time_h = log["time_h"]
    load = np.minimum(np.array([0.3, 0.6, 1])[np.searchsorted([6, 16], time_h % 24, "right")], limit(time_h))
    log = log.assign(current_a=log["current_a"] * load, voltage_v=log["voltage_v"] * (1.25 - 0.25 * load))
    return damaged(log, top_load_loss(time_h), load**4)


@pytest.mark.parametrize("share", [0, 0.09])
def test_a_slow_derating_leaves_what_its_top_load_shows(share):
    def done(time_h):
        return ((time_h - 400) / 400).clip(0, 1)

    found = indicator(
        home_unit(1000, lambda time_h: 1 - 0.1 * done(time_h), lambda time_h: share * done(time_h))
    )
    assert 1 + 100 * share * 0.9**4 - 0.3 < loss(found) < 1 + 100 * share + 0.3
    assert "last run at" in " ".join(finding.text for finding in found.findings)


def test_a_long_derating_does_not_lower_the_rated_current():
    log = home_unit(4000, lambda time_h: np.where(time_h < 330, 1, 0.6), lambda time_h: 0.09 * (time_h > 220))
    found = indicator(log)
    assert (found.rated_current_a, loss(found)) == (70, pytest.approx(12.6, abs=1))


def test_a_load_that_is_eased_as_the_stack_fails_gets_its_typical_gain():
    log = stack()
    done = ((log["time_h"] - 600) / 400).clip(0, 1)
    log["current_a"] *= 1 - 0.2 * done
    assert loss(indicator(damaged(damaged(log, -0.043, done), 0.025, done))) == pytest.approx(5.4, abs=0.6)


def test_a_change_that_may_hide_damage_says_so():
    found = indicator(damaged(stack(change_h=1000, load_change=-0.2), 0.032))
    assert "may hide damage" in found.findings[0].text and found.hourly["doubt"].iloc[-1] > 0.005


@pytest.mark.parametrize("outlet_follows", [False, True])
def test_an_inlet_that_its_outlet_contradicts_explains_nothing(outlet_follows):
    log = damaged(stack(5), 0.04)
    log.loc[log["time_h"] >= 1000, log.columns[3 : 4 + outlet_follows]] -= 25
    found = indicator(log)
    expected = (3, ["conditions"]) if outlet_follows else (6.9, ["sensor", "step"])
    assert (loss(found), kinds(found)) == (pytest.approx(expected[0], abs=0.15), expected[1])


def test_a_meter_that_is_reset_at_a_service_makes_no_new_stack():
    log = stack(loss_per_kh=0.06)
    found = indicator(damaged(log, -0.015).assign(**{"Operating hours (h)": log["time_h"] % 1000}))
    assert (found.operating_h, loss(found)) == (pytest.approx(1500, abs=1), pytest.approx(7.6, abs=0.15))


def test_daily_set_points_of_power_show_their_own_curve():
    log = home_unit()
    power_w = log["current_a"] * 3.3 * (1.25 - 0.25 * log["current_a"] / 70)
    assert loss(indicator(log.assign(current_a=power_w / log["voltage_v"]))) == pytest.approx(0.8, abs=0.15)


@pytest.mark.parametrize(("reads_a", "age_h"), [(4, 500), (70, 600)])
def test_no_voltage_is_a_stop_only_at_next_to_no_current(reads_a, age_h):
    log = stack(hours=600)
    log.loc[log["time_h"].between(200, 300, inclusive="left"), ["current_a", "voltage_v"]] = reads_a, 0
    assert indicator(log).operating_h == pytest.approx(age_h, abs=1)


@pytest.mark.parametrize("capped_after_h", [1, 2, 9, 39, 111])
@pytest.mark.parametrize("duty", ["daily", "hourly"])
def test_a_cap_on_the_load_heals_nothing(duty, capped_after_h):
    log = stack(hours=1000, step_h=0.05, loss_per_kh=0.01)
    time_h = log["time_h"]
    load = np.array([0.3, 0.6, 1])[(time_h / (8 if duty == "daily" else 1 / 3) + 1e-6).astype(int) % 3]
    load = np.minimum(load, np.where(time_h < 714 + capped_after_h, 1, 0.7))
    log = log.assign(current_a=log["current_a"] * load, voltage_v=log["voltage_v"] * (1.25 - 0.25 * load))
    assert loss(indicator(log)) == pytest.approx(1, abs=0.2)
    assert loss(indicator(damaged(log, 0.08 * (time_h >= 714), load**6))) == pytest.approx(8.9, abs=1)


@pytest.mark.parametrize(("reads", "gains", "least", "most"), [(1.1, 0, 2.8, 4), (1, 0.012, 1.6, 2.1)])
def test_a_gain_counts_only_if_the_measured_voltage_shows_it(reads, gains, least, most):
    log = stack(duty="cycle", step_h=0.1)
    log.loc[log["time_h"] >= 1000, "current_a"] *= reads
    found = indicator(damaged(log, -gains))
    assert least < loss(found) < most and found.operating_h == pytest.approx(1500, abs=1)
    assert ("step" if gains else "sensor") in kinds(found)


def test_small_cuts_of_the_load_hide_no_knee():
    log = stack()
    cuts = (log["time_h"].to_numpy()[:, None] >= [1300, 1370, 1440]).sum(axis=1)
    log = log.assign(current_a=log["current_a"] * 0.95**cuts, voltage_v=log["voltage_v"] * 1.013**cuts)
    knee = ((log["time_h"] - 1200) / 300).clip(lower=0) ** 2
    assert loss(indicator(damaged(log, 0.1, knee))) == pytest.approx(12.5, abs=0.4)


def test_a_sensor_that_dies_in_a_cold_start_keeps_its_usual_value():
    log = stack(4, hours=600, run_h=20, stop_h=4, daily_swing_k=3)
    log.loc[log["time_h"] == 480, "coolant_inlet_c"] -= 30
    log.loc[log["time_h"] > 480, "coolant_inlet_c"] = np.nan
    assert -100 * indicator(log).hourly["rplr"].tail(40).mean() == pytest.approx(1.16, abs=0.3)


def test_a_rated_load_that_comes_late_says_what_it_may_have_missed():
    found = indicator(home_unit(1000, lambda time_h: np.where(time_h < 600, 0.6, 1)))
    assert (loss(found), kinds(found)) == (pytest.approx(1, abs=0.15), ["load_change"])
    assert "first run at 616 h" in found.findings[0].text


def test_a_step_while_the_rated_load_is_away_is_no_difference_between_loads():
    log = stack(6, duty="cycle", step_h=0.1, change_h=1000, gentler=True, warmer_k=5)
    sound, found = indicator(log), indicator(damaged(log, 0.05))
    more = (sound.hourly["rplr"] - found.hourly["rplr"])[990:1030]
    assert more.to_numpy() == pytest.approx(0.049 * (more.index >= 1000), abs=0.004)


@pytest.mark.parametrize("step_h", [0.1, 0.5])
@pytest.mark.parametrize("at_h", [1000, 1000.5])
def test_damage_shows_though_the_load_is_cut_within_an_hour(at_h, step_h):
    log = stack(step_h=step_h, change_h=at_h, load_change=-0.2)
    found = indicator(damaged(log, 0.07, log["current_a"] < 60))
    assert loss(found) == pytest.approx(9.8, abs=2)


def test_damage_shows_while_a_dead_sensor_keeps_its_usual_value():
    log = damaged(stack(4, daily_swing_k=3), 0.04)
    log.loc[log["time_h"] >= 1000, "coolant_inlet_c"] = np.nan
    assert -100 * indicator(log).hourly["rplr"].tail(48).mean() == pytest.approx(6.85, abs=0.3)
