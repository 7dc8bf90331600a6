from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from pemlife.core import InputError
from pemlife.logs.simulate_sweeps import simulate_sweeps
from pemlife.plots.polarization import plot_curve_forecast
from pemlife.voltage.ageing import fit_series, forecast_curve, score_forecast, track_losses
from pemlife.voltage.cell import Cell
from pemlife.voltage.fit.diagnose import losses
from pemlife.voltage.model import nernst_v

CELL = Cell(5, 100, 65)
SHAPES = ["activation_mv", "proportional_mv", "bend_mv"]
LOAD = np.linspace(0.02, 1, 40)


def exact_v(age_h, power=1.0, load=LOAD):
    """A cell that gains 10, 8 and 12 mV of activation, ohmic and transport loss in 500 h."""
    aged = (age_h / 500) ** power * (0.010 + 0.008 * load + 0.012 * load**4)
    return 0.76 - 0.03 * np.log(load) - 0.12 * load - 0.04 * load**4 - aged


def exact_series(power=1.0, ages_h=(0, 100, 200, 300, 400, 500)):
    curves = {
        age: pd.DataFrame({"current_a": 100 * LOAD, "voltage_v": 5 * exact_v(age, power)}) for age in ages_h
    }
    return fit_series(curves, CELL)


@pytest.fixture(scope="module")
def series():
    return exact_series()


@pytest.fixture(scope="module")
def lives():
    simulated = [simulate_sweeps((0, 400, 1000), seed, rows=1000) for seed in range(10)]
    return [(fit_series(sweeps.curves, CELL), sweeps.truth) for sweeps in simulated]


def test_known_losses_are_read_back(series):
    split = losses(series.fits[0])
    expected = [1000 * (nernst_v(1.0, CELL) - 0.76), 120, 40]
    assert split[SHAPES].tolist() == pytest.approx(expected, abs=3)
    assert track_losses(series).loc[500, SHAPES].tolist() == pytest.approx([10, 8, 12], abs=0.1)
    assert track_losses(series, 0.5).loc[500, SHAPES].tolist() == pytest.approx([10, 4, 0.75], abs=0.1)


def test_tracked_losses_hold_the_simulated_truth(lives):
    tables = pd.concat([track_losses(series).iloc[1:] for series, _ in lives])
    truth = pd.concat([truth.iloc[1:] for _, truth in lives])
    misses_mv = np.abs(tables[truth.columns].to_numpy() - truth.to_numpy())
    assert np.mean(misses_mv < tables[truth.columns + "_error"].to_numpy()) > 0.9
    assert np.abs(tables.activation_mv - truth.activation_mv.to_numpy()).mean() < 0.4
    assert tables.activation_mv_error.mean() < 2
    assert tables[truth.columns].sum(axis=1).to_numpy() == pytest.approx(truth.sum(axis=1).to_numpy(), abs=1)


@pytest.mark.parametrize("power", [0.6, 1.0, 1.6])
def test_slowing_steady_and_accelerating_ageing_are_followed(power):
    forecast = forecast_curve(exact_series(power), 750, [10, 55, 100])
    truth_v = 5 * exact_v(750, power, np.array([0.1, 0.55, 1]))
    assert forecast.voltage_v.to_numpy() == pytest.approx(truth_v, abs=5 * 0.002)
    assert np.all((forecast.power_low_w < truth_v * [10, 55, 100]) & (forecast.voltage_high_v > truth_v))


def test_later_curves_do_not_reach_the_forecast():
    curves = simulate_sweeps(rows=1000).curves
    collapsed = {age: frame * ([0.5, 0.9] if age > 500 else 1) for age, frame in curves.items()}
    one, other = (forecast_curve(fit_series(each, CELL).until(500), 900) for each in (curves, collapsed))
    pd.testing.assert_frame_equal(one, other)


def test_the_band_widens_and_power_is_given_from_zero_load(series):
    near, far = (forecast_curve(series, age_h, np.linspace(0, 100, 11)) for age_h in (600, 1500))
    assert np.all(far.voltage_high_v - far.voltage_low_v > near.voltage_high_v - near.voltage_low_v)
    assert near.power_w[0] == 0 and np.all(np.diff(near.voltage_v) < 0)


def test_the_figure_draws_a_forecast_for_each_age(series):
    legend = plot_curve_forecast(series, 300, "exact").axes[0].get_legend()
    assert [text.get_text() for text in legend.texts][1:] == ["forecast for 400 h", "forecast for 500 h"]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda series: forecast_curve(series.until(100), 900), "at least 3 curves"),
        (lambda series: forecast_curve(series, 400), "not 400 h"),
        (lambda series: forecast_curve(series, np.nan), "not nan h"),
        (lambda series: forecast_curve(series, 900, [150]), "no forecast at 150 A"),
        (lambda series: score_forecast(series, 500), "no curve after 500 h"),
        (lambda series: track_losses(series, 70), "A/cm², not 70"),
        (lambda series: exact_series(ages_h=[-5]), "from zero up"),
        (lambda _: fit_series(simulate_sweeps([7]).curves, replace(CELL, cells=1)), "at 7 h.*cells = 1"),
    ],
)
def test_what_cannot_be_answered_is_named(series, call, words):
    with pytest.raises(InputError, match=words):
        call(series)
