"""The indicator as a whole: the paper's RPLR, its reference, its refusals and the real records."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pemlife.core import InputError
from pemlife.health.aggregate import aggregate
from pemlife.health.clock import clock
from pemlife.health.normalise import normalise
from pemlife.health.readings import gather
from pemlife.health.rplr import indicator
from pemlife.health.screen import screen
from pemlife.logs.simulate import constant_load_log, simulate_life
from pemlife.logs.simulate_bench import Bench, simulate_bench, simulate_chp, simulate_drive

FC1, FC2 = "phm2014/thinned/FC1_Without_Ripples_Excel.csv", "phm2014/thinned/FC2_Ageing_part{}.csv"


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


def worst_error(found):
    time_h = found.hourly["time_h"]
    return (found.hourly["rplr"] + 5e-4 * (time_h - time_h.iloc[0])).abs().max()


def plain(log):
    hourly_v = log.iloc[:, 1].groupby(log.iloc[:, 0] // 1).mean()
    return (hourly_v / hourly_v.iloc[0] - 1).to_numpy()


@pytest.mark.parametrize("experiment", [1, 2, 3])
@pytest.mark.parametrize(("with_curve", "within"), [(True, 1e-3), (False, 6e-3)])
def test_the_papers_rplr_of_a_micro_chp_record_is_its_true_loss(experiment, with_curve, within):
    record = simulate_chp(experiment)
    found = indicator(record.log, polarization=record.curve if with_curve else None, loss_at="duty")
    pd.testing.assert_frame_equal(found.hourly[["time_h", "rplr"]], record.truth, atol=within)
    assert (found.cells, found.findings) == (8, ())


@pytest.mark.parametrize("with_curve", [False, True])
def test_the_papers_rplr_under_a_load_that_never_repeats(with_curve):
    drive = simulate_drive(100, seed=1)
    found = indicator(drive.log, polarization=drive.curve if with_curve else None, loss_at="duty")
    pd.testing.assert_frame_equal(found.hourly[["time_h", "rplr"]], drive.truth, atol=1.5e-3)


@pytest.mark.parametrize("until_h", [60, 360, 430, 830, None])
@pytest.mark.parametrize("stack", ["FC1", "FC2"])
def test_real_recoveries_and_dips_are_left_as_measured(real, stack, until_h):
    paths = [real(FC1)] if stack == "FC1" else [real(FC2.format(part)) for part in (1, 2)]
    rows = pd.concat(pd.read_csv(path, usecols=[0, 6 if stack == "FC1" else 9]) for path in paths)
    found = indicator(paths, until_h=until_h)
    assert len(found.hourly) == (until_h or {"FC1": 1155, "FC2": 1020}[stack])
    # FC1 settles upwards in its first hours, so its reference lies above the first one.
    over_first_hour = 1 / (1 + found.hourly["rplr"][0])
    assert over_first_hour == (pytest.approx(1.007, abs=0.002) if stack == "FC1" else 1)
    as_measured = (1 + found.hourly["rplr"]) * over_first_hour - 1
    np.testing.assert_allclose(as_measured, plain(rows)[: len(found.hourly)], atol=1e-9)
    assert found.findings == ()


def test_a_real_curve_gives_only_the_shape(real):
    found = indicator(real(FC1), polarization=real("phm2014/polarization/FC1_Pola_T000.xlsx"))
    assert "2.7% above" in " ".join(found.notes)
    np.testing.assert_allclose(found.hourly["rplr"], indicator(real(FC1)).hourly["rplr"], atol=1.5e-3)


def test_a_real_load_cycle_with_an_hour_counter(real):
    path = real("zsw/bz1508.csv")
    found, rows = indicator(path), pd.read_csv(path)
    stops = ((rows["CalHrs [h]"] - rows["OpHrs [h]"]).diff() > 0.5).sum()
    assert (found.failing_cells, found.cells, found.findings) == ((20,), 23, ())
    assert (len(found.starts_h), found.rated_current_a) == (stops, 504)
    assert found.operating_h == pytest.approx(rows["OpHrs [h]"].max(), abs=0.01)
    rated = rows[rows["I.S [A]"] > 490]
    rated_v = rated["U.S [V]"].groupby(rated["CalHrs [h]"] // 1 + 0.5).mean()
    assert (found.hourly.set_index("time_h")["rplr"] - rated_v / rated_v.iloc[0]).std() < 1e-3
    uncounted = indicator(rows[["CalHrs [h]", "I.S [A]", "U.S [V]"]])
    assert abs(len(uncounted.starts_h) - stops) <= 1


def test_a_real_damaged_export_is_read_from_its_cells(real):
    found = indicator(real("exports/msaednet_FC2.csv"))
    assert found.hourly["rplr"].tail(24).mean() == pytest.approx(-0.05, abs=0.005)
    (parted,) = [finding for finding in found.findings if finding.kind == "stack_voltage"]
    assert parted.time_h == pytest.approx(505, abs=2)


def test_the_four_steps_give_the_indicator_and_take_thresholds():
    log = simulate_bench(Bench(hours=100, run_h=8, stop_h=16)).log
    log.loc[200, "voltage_v"] *= 0.98
    readings = screen(gather(log))
    found = aggregate(normalise(readings, clock(readings)))
    pd.testing.assert_frame_equal(found.hourly, indicator(log).hourly)
    assert (readings.used.sum(), screen(gather(log), spike=0.01).used.sum()) == (400, 399)
    assert (len(found.starts_h), len(clock(readings, shortest_stop_h=20).starts_h)) == (12, 0)


@pytest.mark.parametrize("curve", [None, CURVE])
@pytest.mark.parametrize(("start_h", "ramp_h"), [(0, 0.3), (0.7, 0.5), (5, 2)])
def test_a_ramp_from_cold_does_not_set_the_reference(curve, start_h, ramp_h):
    log = steady(lambda t: 70 * np.clip((t - start_h) / ramp_h, 0, 1))
    log.loc[log["time_h"] < start_h + ramp_h + 0.05, "voltage_v"] *= 0.93
    log.loc[log["time_h"] <= start_h / 2, "voltage_v"] = 0
    found = indicator(log, polarization=curve)
    assert len(found.hourly) >= 53 and worst_error(found) < 3e-4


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
    assert worst_error(indicator(log, polarization=curve)) < 3e-4


@pytest.mark.parametrize("curve", [None, CURVE])
def test_spikes_among_loads_that_change_at_every_row(curve):
    log = steady(lambda t: 55 + 40 * np.sin(997 * t))
    log.loc[7::50, "voltage_v"] *= 0.92
    assert worst_error(indicator(log, polarization=curve)) < 5e-4


def test_real_dips_stay_in():
    log = steady()
    log.loc[log["time_h"].between(10.2, 10.4), "voltage_v"] *= 0.95
    log.loc[log["time_h"].between(30, 32.999), "voltage_v"] *= 0.8
    found = indicator(log)
    np.testing.assert_allclose(found.hourly["rplr"], plain(log[["time_h", "voltage_v"]]), atol=1e-6)
    assert found.findings == ()


@pytest.mark.parametrize("curve", [None, CURVE])
@pytest.mark.parametrize(
    "current", [lambda t: 70 + 7 * np.sin(997 * t), lambda t: np.where(t < 56.5, 70, 40)]
)
def test_ripple_and_a_late_load(curve, current):
    found = indicator(steady(current), polarization=curve)
    assert len(found.hourly) == 60 and worst_error(found) < 5e-4


@pytest.mark.parametrize("every_h", [1, 24])
def test_coarse_logs_keep_every_row_but_a_spike(every_h):
    log = constant_load_log(simulate_life(3, 1000))[::every_h].reset_index(drop=True)
    log["time_h"] += 1046.5
    expected = np.delete(log["voltage_v"] / log["voltage_v"][0] - 1, 30)
    log.loc[30, "voltage_v"] *= 1.1
    found = indicator(log).hourly
    np.testing.assert_allclose(found["rplr"], expected, atol=1e-12)
    np.testing.assert_allclose(found["operating_h"], found["time_h"])


@pytest.mark.parametrize("until_h", [210, 250.25])
def test_nothing_after_the_origin_has_any_effect(until_h):
    bench = Bench(
        hours=400, duty="cycle", step_h=0.1, run_h=50, stop_h=10, change_h=100, warmer_k=5, logs_cells=True
    )
    log = simulate_bench(bench).log
    other = log.copy()
    other.loc[other["time_h"] > until_h, other.columns[1:]] *= np.linspace(-9, 0.3, log.shape[1] - 1)
    one, two = (indicator(each, until_h=until_h) for each in (log, other))
    for name in "hourly", "duty", "channels":
        pd.testing.assert_frame_equal(getattr(one, name), getattr(two, name), check_exact=True)
    for name in "notes", "findings", "starts_h", "operating_h", "quality", "cells", "reference_voltage_v":
        assert getattr(one, name) == getattr(two, name)
    assert (one.origin_h, one.hourly["time_h"].max()) == (until_h, until_h // 1 - 0.5)


def test_a_curve_keeps_the_baseline_when_the_oldest_files_are_gone():
    record = simulate_bench(Bench())
    late = record.log[record.log["time_h"] >= 500]
    found = indicator(late, polarization=record.curve, baseline="curve")
    np.testing.assert_allclose(found.hourly["rplr"], record.truth["rplr"][500:], atol=1.5e-3)
    assert found.operating_h == pytest.approx(800, abs=1)
    assert indicator(late, polarization=record.curve).hourly["rplr"].iloc[0] == 0


def test_reference_power():
    log = steady(lambda t: 70 + t / 100)
    expected = (log["current_a"] * log["voltage_v"]).groupby(log["time_h"] // 1).mean() / 240 - 1
    np.testing.assert_allclose(indicator(log, reference_power_w=240).hourly["rplr"], expected, atol=1e-7)


@pytest.mark.parametrize(
    ("log", "options", "message"),
    [
        (steady(lambda t: 0 * t).assign(current_a=0), {}, "no row with both a current"),
        (steady().assign(voltage_v=-3), {}, "positive voltage"),
        (steady()[:9], {}, "half an hour"),
        (steady(), {"until_h": -5}, "no usable row"),
        (steady(), {"until_h": 100}, "beyond the end"),
        (steady(), {"cells": 50}, "cells=50"),
        (steady(), {"gaps": "on"}, "'stopped' or 'running'"),
        (steady(), {"loss_at": "peak"}, "'rated' or 'duty'"),
        (steady(), {"rated_current_a": -1}, "positive number of amperes"),
        (steady(), {"rated_current_a": 100}, "outside the log's loads"),
        (steady(), {"baseline": "curve"}, "needs the new stack's curve"),
        (steady(), {"baseline": "curve", "polarization": CURVE * [1, 0.2]}, "cannot be the baseline"),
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


@pytest.mark.filterwarnings("error")
@given(
    st.lists(
        st.tuples(
            st.floats(0, 30),
            st.sampled_from([0, -70, 1, 40, 70, -999]),
            st.sampled_from([0, -1, 0.5, 3, 3.3, 9.999]),
            st.sampled_from([0, 1.1, np.nan]),
            st.sampled_from([20, 70, np.nan]),
        ),
        min_size=1,
        max_size=30,
    )
)
def test_any_few_rows_give_a_finite_indicator_or_a_refusal(rows):
    log = pd.DataFrame(rows, columns=["time_h", "current_a", "voltage_v", "cell_1_v", "coolant_c"])
    with suppress(InputError):
        found = indicator(log.sort_values("time_h"))
        assert np.isfinite(found.hourly).all(axis=None) and np.isfinite(found.duty).all(axis=None)
        assert (found.hourly["operating_h"].diff().dropna() > 0).all()
