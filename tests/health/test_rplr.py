from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pemlife.core import InputError
from pemlife.health.loads import median_by, median_of_five
from pemlife.health.rplr import indicator
from pemlife.logs.simulate import constant_load_log, simulate_life
from pemlife.logs.simulate_chp import simulate_chp
from pemlife.logs.simulate_drive import simulate_drive


def new_v(current_a):
    return 5 * (0.98 - 0.04 * np.log1p(np.maximum(current_a, 0) / 0.3) - 0.0014 * current_a)


CURVE = pd.DataFrame({"current_a": np.r_[0, 1, 2, 5:101:5]}).assign(
    voltage_v=lambda c: 1.03 * new_v(c["current_a"])
)


def steady(current=lambda t: 70 + 0 * t, hours=60, step_s=30):
    """A stack that loses 0.05 % an hour at every load."""
    time_h = np.arange(0, hours * 3600, step_s) / 3600
    noise = np.random.default_rng(0).normal(0, 1e-3, (2, len(time_h)))
    voltage_v = new_v(current(time_h)) * (1 - 5e-4 * np.floor(time_h))
    return pd.DataFrame(
        {"time_h": time_h, "current_a": current(time_h) + 9 * noise[0], "voltage_v": voltage_v + noise[1]}
    )


def worst_error(found, first_h=0):
    return (found.hourly["rplr"] + 5e-4 * (found.hourly["time_h"] - 0.5 - first_h)).abs().max()


def plain(log):
    hourly_v = log.iloc[:, 1].groupby(log.iloc[:, 0] // 1).mean()
    return (hourly_v / hourly_v.iloc[0] - 1).to_numpy()


@pytest.mark.parametrize("experiment", [1, 2, 3])
def test_the_true_loss_of_a_micro_chp_record_is_recovered(experiment):
    record = simulate_chp(experiment)
    found = indicator(record.log, polarization=record.curve)
    pd.testing.assert_frame_equal(found.hourly[["time_h", "rplr"]], record.truth, atol=1e-3)
    assert found.cells == 8
    with pytest.raises(InputError, match=r"no reference power.*--polarization"):
        indicator(record.log)


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("with_curve", [False, True])
def test_a_load_that_never_repeats(seed, with_curve):
    drive = simulate_drive(100, seed)
    found = indicator(drive.log, polarization=drive.curve if with_curve else None)
    pd.testing.assert_frame_equal(found.hourly[["time_h", "rplr"]], drive.truth, atol=1.5e-3)


@pytest.mark.parametrize(
    ("name", "columns"), [("FC1_Without_Ripples_Excel", [0, 6]), ("FC2_Ageing_part1", [0, 9])]
)
def test_real_constant_loads_give_the_plain_voltage_ratio(real, name, columns):
    path = real(f"phm2014/thinned/{name}.csv")
    curve = real(f"phm2014/polarization/{name[:3]}_Pola_T000.xlsx")
    for found in indicator(path), indicator(path, polarization=curve):
        np.testing.assert_allclose(found.hourly["rplr"], plain(pd.read_csv(path, usecols=columns)), atol=1e-9)
    assert name[:3] == "FC2" or "2.7% above" in " ".join(found.notes)


@pytest.mark.parametrize("curve", [None, CURVE])
@pytest.mark.parametrize(("start_h", "ramp_h"), [(0, 0.3), (0.7, 0.5), (5, 2)])
def test_a_cold_start_does_not_set_the_reference(curve, start_h, ramp_h):
    log = steady(lambda t: 70 * np.clip((t - start_h) / ramp_h, 0, 1))
    log["voltage_v"] *= np.where(log["time_h"] < start_h + ramp_h + 0.05, 0.93, 1) * (
        log["time_h"] > start_h / 2
    )
    found = indicator(log, polarization=curve)
    assert len(found.hourly) >= 53 and worst_error(found, int(start_h + ramp_h)) < 3e-4


@pytest.mark.parametrize("curve", [None, CURVE])
def test_stops_sweeps_and_spikes_do_not_become_ageing(curve):
    log = steady(
        lambda t: np.interp(
            t, [20, 20.01, 22, 40.2, 40.21, 40.5, 40.8, 43, 43.1], [70, 100, 0, 0, 70, 70, 0, 0, 70]
        )
    )
    log.loc[log["time_h"].between(20, 22), "voltage_v"] *= 1.03  # a sweep reads high
    log.loc[log["time_h"].between(40.55, 43), "voltage_v"] *= 0.5  # gases off before the load
    log.loc[[0, 7, 300, 301, 900, len(log) - 1], "voltage_v"] *= [1.5, 0.95, 1.2, 1.2, -1, 0.9]
    log.loc[1000:1020, "voltage_v"] = 0
    log.loc[1200:1210, "voltage_v"] *= 1.3
    log.loc[[3, 1500], "current_a"] = [999, 95]
    found = indicator(log, polarization=curve)
    assert worst_error(found) < 3e-4
    assert not found.hourly["time_h"].between(21, 40).any()
    assert sum(n for name, n in found.quality.items() if name.startswith("Rows")) == len(log)


@pytest.mark.parametrize("curve", [None, CURVE])
def test_an_opening_sweep_does_not_set_the_reference(curve):
    log = steady(lambda t: np.where(t < 1.4, 100 - 70 * t, 70))
    log.loc[log["time_h"] < 1.4, "voltage_v"] *= 1.027
    assert worst_error(indicator(log, polarization=curve), first_h=1) < 3e-4


@pytest.mark.parametrize("curve", [None, CURVE])
def test_spikes_among_loads_that_change_at_every_row(curve):
    log = steady(lambda t: 55 + 40 * np.sin(997 * t))
    log.loc[7::50, "voltage_v"] *= 0.92
    assert worst_error(indicator(log, polarization=curve)) < 5e-4


def test_real_dips_stay_in():
    log = steady()
    log.loc[log["time_h"].between(10.2, 10.4), "voltage_v"] *= 0.95
    log.loc[log["time_h"].between(30, 32.999), "voltage_v"] *= 0.8
    np.testing.assert_allclose(indicator(log).hourly["rplr"], plain(log[["time_h", "voltage_v"]]), atol=1e-9)


@pytest.mark.parametrize("curve", [None, CURVE])
def test_ripple(curve):
    assert worst_error(indicator(steady(lambda t: 70 + 7 * np.sin(997 * t)), polarization=curve)) < 3e-4


def test_a_later_load_is_left_out_without_a_curve_and_used_with_one():
    log = steady(lambda t: np.where(t < 56.5, 70.0, 40.0))
    without, with_curve = indicator(log), indicator(log, polarization=CURVE)
    assert (len(without.hourly), len(with_curve.hourly)) == (57, 60)
    assert max(worst_error(without), worst_error(with_curve)) < 3e-4
    assert "420 rows at loads outside the reference" in " ".join(without.notes)


@pytest.mark.parametrize("every_h", [1, 24])
def test_coarse_logs_keep_every_row_but_a_spike(every_h):
    log = constant_load_log(simulate_life(3, 1000))[::every_h].reset_index(drop=True)
    log["time_h"] += 1046.5
    expected = np.delete(log["voltage_v"] / 3.3 - 1, 30)
    log.loc[30, "voltage_v"] *= 1.1
    np.testing.assert_allclose(indicator(log).hourly["rplr"], expected, atol=1e-12)


def test_nothing_after_the_origin_has_any_effect():
    log = steady()
    other = log.copy()
    other.loc[other["time_h"] >= 20, ["current_a", "voltage_v"]] *= [-9, 0.3]
    other.loc[5000, "voltage_v"] = np.nan
    one, two = (indicator(each, until_h=20) for each in (log, other))
    pd.testing.assert_frame_equal(one.hourly, two.hourly, check_exact=True)
    assert (one.notes, one.origin_h, one.hourly["time_h"].max()) == (two.notes, 20, 19.5)


def test_reference_power():
    log = steady(lambda t: 70 + t / 100)
    expected = (log["current_a"] * log["voltage_v"]).groupby(log["time_h"] // 1).mean() / 240 - 1
    np.testing.assert_allclose(indicator(log, reference_power_w=240).hourly["rplr"], expected, atol=1e-7)


@pytest.mark.parametrize(
    ("log", "options", "message"),
    [
        (steady(lambda t: 0 * t).assign(current_a=0), {}, "no reference power"),
        (steady().assign(voltage_v=-3), {}, "positive voltage"),
        (steady()[:9], {}, "half an hour"),
        (steady(), {"until_h": -5}, "no usable row"),
        (steady(), {"until_h": 100}, "beyond the end"),
        (steady(), {"cells": 50}, "--cells 50"),
        (steady(), {"reference_power_w": 0.23}, "starts at 232"),
        (steady(lambda t: np.where(t % 1 < 0.5, 70.0, 40.0)), {"reference_power_w": 230}, "constant load"),
        (steady(lambda t: np.where(t < 40, 70.0, 40.0)), {"reference_power_w": 230}, "constant load"),
        (steady(), {"polarization": CURVE[:8]}, "does not cover"),
        (steady(), {"polarization": CURVE[-2:]}, "at least 3"),
    ],
)
def test_refusals(log, options, message):
    with pytest.raises(InputError, match=message):
        indicator(log, **options)


@given(st.lists(st.tuples(st.integers(0, 3), st.floats(-9, 9), st.integers(1, 4)), min_size=5, max_size=30))
def test_medians_agree_with_numpy(rows):
    group, values, counts = map(np.array, zip(*rows, strict=True))
    np.testing.assert_array_equal(median_of_five(values)[2:-2], pd.Series(values).rolling(5).median()[4:])
    expected = [
        np.quantile(values[group == g].repeat(counts[group == g]), 0.5, method="higher") for g in group
    ]
    np.testing.assert_array_equal(median_by(group, values, counts), expected)


@given(
    st.lists(
        st.tuples(
            st.floats(0, 5), st.sampled_from([0, -70, 1, 40, 70]), st.sampled_from([0, -1, 0.5, 3, 3.3, 9])
        ),
        min_size=1,
        max_size=12,
    )
)
def test_any_few_rows_give_a_finite_indicator_or_a_refusal(rows):
    with suppress(InputError):
        assert np.isfinite(
            indicator(pd.DataFrame(rows, columns=["time_h", "current_a", "voltage_v"])).hourly
        ).all(axis=None)
