from dataclasses import replace

import numpy as np
import pytest

from pemlife.core import InputError
from pemlife.forecast.history import History
from pemlife.forecast.models import MODELS, fit, minimum_hours
from pemlife.logs.simulate import simulate_life

LIFE = simulate_life(3, life_h=800, shape="linear")
RECORD = History(LIFE.time_h, LIFE.rplr, 1200)


@pytest.mark.parametrize("name", ["recovery", "drift", "esn"])
def test_a_forecast_leaves_no_state_and_a_shorter_one_is_its_start(name):
    model = fit(name, RECORD.until(300))
    short, long, again = model.forecast(50), model.forecast(700), model.forecast(50)
    assert np.array_equal(short.paths, again.paths)
    assert short.paths == pytest.approx(long.paths[:, :50])
    assert short.rplr == pytest.approx(long.rplr[:50])
    assert not np.array_equal(short.paths, fit(name, RECORD.until(300), seed=1).forecast(50).paths)


@pytest.mark.parametrize("name", MODELS)
def test_every_model_works_from_its_stated_minimum_and_names_it(name):
    least = minimum_hours(name)
    with pytest.raises(InputError, match=f"minimum is {least}"):
        fit(name, RECORD.until(least - 1))
    forecast = fit(name, RECORD.until(least)).forecast(10)
    assert forecast.time_h.tolist() == [least + hour + 0.5 for hour in range(10)]
    assert (forecast.band[0] < forecast.band[1]).all()


def test_drift_runs_on_across_a_gap_before_the_origin():
    line = History(np.arange(100) + 0.5, -1e-4 * np.arange(100), 130)
    assert fit("drift", line).predict(2) == pytest.approx([-0.0130, -0.0131])
    assert fit("last-value", line).predict(2) == pytest.approx([-0.0099, -0.0099])


def test_a_band_from_trial_errors_holds_what_the_curve_misses():
    forecast, later = fit("last-value", RECORD.until(400)).forecast(400), LIFE.rplr[400:800]
    assert later[-1] < forecast.rplr[-1] - 0.03
    assert np.mean((forecast.band[0] < later) & (later < forecast.band[1])) > 0.8


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: fit("arima", RECORD), "no forecast model 'arima'"),
        (lambda: fit("drift", RECORD, "slow"), "profile"),
        (lambda: fit("drift", RECORD).forecast(0), "horizon"),
        (lambda: fit("recovery", RECORD).forecast(1e9), "horizon"),
        (lambda: replace(RECORD, rplr=np.where(LIFE.time_h == 7.5, np.nan, LIFE.rplr)), "finite"),
        (lambda: replace(RECORD, origin_h=100), "origin"),
        (lambda: replace(RECORD, stops_h=(np.nan,)), "Stops"),
    ],
)
def test_refusals_name_their_cause(call, cause):
    with pytest.raises(InputError, match=cause):
        call()


def test_the_least_squares_baselines_find_what_they_fit():
    time_h = np.arange(400) + 0.5
    bent = History(time_h, -1e-5 * time_h - 2e-5 * np.maximum(time_h - 200, 0), 400)
    for name, rate_per_h in {"line": -2e-5, "line-half": -3e-5, "line-quarter": -3e-5}.items():
        assert np.diff(fit(name, bent).predict(2)) == pytest.approx(rate_per_h, rel=1e-3)
    rplr = -1e-3 * np.sqrt(time_h) + 0.01 * np.exp(-(time_h % 100) / 25)
    past = History(time_h, rplr, 400, (0, 100, 200, 300)).until(250)
    assert fit("root-regression", past).predict(150) == pytest.approx(rplr[250:])
