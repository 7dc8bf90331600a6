from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pemlife.forecast.history import History
from pemlife.forecast.life import remaining_life
from pemlife.forecast.models.recovery import fit_recovery
from pemlife.forecast.models.recovery.regression import noise_covariance
from pemlife.forecast.models.recovery.trend import stretches_of
from pemlife.logs.simulate import coloured_noise
from pemlife.metrics import rmse
from pemlife.studies.scorecard import stack_record

from ...rough_life import simulate_rough_life

TIME_H = np.arange(1200) + 0.5
NOISE = 3e-4 * np.random.default_rng(0).normal(size=len(TIME_H))
STOPS_H = tuple(range(0, 1200, 150))
SAW = 0.008 * np.expm1(-(TIME_H % 150) / 30)


def first_600(rplr, stops_h=None):
    return History(TIME_H, rplr, 1200, stops_h).until(600)


def test_the_noise_of_stretches_is_that_of_their_hours():
    stretches, hours = stretches_of(TIME_H, NOISE, np.ones(1200)), np.abs(TIME_H[:, None] - TIME_H)
    inside = (stretches.from_h[:, None] < TIME_H) & (stretches.to_h[:, None] > TIME_H)
    means = inside / stretches.count[:, None]
    by_hours = means @ (0.7 * np.exp(-hours / 60) + 0.3 * (hours == 0)) @ means.T
    assert noise_covariance(stretches, 60, 0.3) == pytest.approx(by_hours, abs=0.002)


@pytest.mark.parametrize("power", [0.5, 0.7, 1, 1.5, 2])
def test_slowing_steady_and_accelerating_loss_go_on(power):
    rplr = -0.1 * (TIME_H / 1200) ** power + SAW + NOISE
    forecast = fit_recovery(first_600(rplr, STOPS_H)).forecast(600)
    assert rmse(rplr[600:], forecast.rplr) < 0.004
    assert forecast.band[0, -1] < rplr[-1] < forecast.band[1, -1]


@pytest.mark.parametrize("stride", [1, 10, 25])
def test_a_clean_line_goes_on_as_a_line(stride):
    history = History(TIME_H[::stride], (-3e-5 * TIME_H + NOISE)[::stride], 1200)
    forecast = fit_recovery(history).forecast(3000)
    assert forecast.rplr[-1] == pytest.approx(-3e-5 * 4200, rel=0.05)


def test_a_knee_is_caught():
    rplr = -2e-5 * TIME_H - 6e-5 * np.maximum(TIME_H - 380, 0) + SAW + NOISE
    assert np.median(fit_recovery(first_600(rplr, STOPS_H)).rate_per_h()) == pytest.approx(8e-5, rel=0.15)


@pytest.mark.parametrize("run_h", [8, 18, 150])
def test_recoveries_scale_with_the_run_and_leave_the_rates_alone(run_h):
    rplr = -4e-5 * TIME_H + 0.008 * np.expm1(-(TIME_H % run_h) / (0.3 * run_h)) + NOISE
    model = fit_recovery(first_600(rplr, tuple(range(0, 1200, run_h))))
    assert rmse(rplr[600:840], model.predict(240)) < 7e-4
    assert np.median(model.mean_rate_per_h()) == pytest.approx(4e-5, rel=0.05)
    assert model.irreversible(np.array([599.5])).mean() == pytest.approx(-0.024, abs=0.001)


def test_a_reversible_loss_that_grows_is_not_counted_in_the_rate():
    model = fit_recovery(History(TIME_H, -2e-5 * TIME_H + SAW * (1 + TIME_H / 1000) + NOISE, 1200, STOPS_H))
    assert np.median(model.mean_rate_per_h()) == pytest.approx(2e-5, rel=0.07)


def test_a_dip_is_neither_ageing_nor_a_stop():
    model = fit_recovery(first_600(-4e-5 * TIME_H + NOISE - 0.03 * np.exp(-0.5 * ((TIME_H - 540) / 6) ** 2)))
    assert model.healed[535:545].all()
    assert len(model.past_stops_h) == 0
    assert np.median(model.rate_per_h()) == pytest.approx(4e-5, rel=0.15)


def test_a_dip_at_the_origin_is_no_knee_and_leaves_both_outcomes_in_the_interval():
    line = -3e-5 * TIME_H + NOISE
    history = first_600(line - 0.02 * (TIME_H > 580))
    forecast = fit_recovery(history).forecast(3000)
    assert forecast.rplr[0] < line[600] - 0.015
    assert forecast.rplr[599] == pytest.approx(line[-1], abs=0.003)
    life = remaining_life(history, forecast, 5)
    assert life.low_h < 1.1 * (0.03 / 3e-5 - 600) and life.high_h > 0.05 / 3e-5 - 600


def life_h(history, loss=10):
    return remaining_life(
        history, fit_recovery(history).forecast_at(history.stretches_h(60_000, 24, 500)), loss
    )


@pytest.mark.parametrize(("from_h", "hours", "depth"), [(600, 48, 0.08), (1050, 100, 0.03), (300, 300, 0.02)])
def test_a_dip_that_healed_leaves_the_life_alone(from_h, hours, depth):
    dip = depth * ((from_h < TIME_H) & (from_h + hours > TIME_H))
    life = life_h(History(TIME_H, -2e-5 * TIME_H + NOISE - dip, 1200))
    assert life.median_h == pytest.approx(3800, rel=0.15)


@pytest.mark.parametrize("seed", range(3))
def test_a_steady_stack_gets_its_life_week_after_week(seed):
    time_h, rng = np.arange(4000) + 0.5, np.random.default_rng(seed)
    rplr = -6e-6 * time_h + 0.007 * np.expm1(-(time_h % 168) / 40) + 0.0015 * coloured_noise(rng, 4000, 60)
    record = History(time_h, rplr, 4000)
    ends_h = np.array([at_h + life_h(record.until(at_h)).median_h for at_h in range(2500, 4000, 168)])
    assert np.abs(np.diff(np.log(ends_h))).max() < np.log(1.5)
    assert np.median(ends_h) == pytest.approx(0.093 / 6e-6, rel=0.2)


def test_only_a_young_stack_is_expected_to_slow():
    rplr = -2e-5 * TIME_H[:500] + 0.002 * coloured_noise(np.random.default_rng(1), 500, 30)
    young, old = (fit_recovery(History(TIME_H[:500] + age_h, rplr, 500 + age_h)) for age_h in (0, 3000))
    assert np.ptp(young.predict(1000)) < 0.85 * np.ptp(old.predict(1000))


def test_a_bad_run_on_a_quiet_stack_is_no_acceleration():
    time_h, starts_h = TIME_H[:560:5], np.array([0, 130, 240, 420, 560, 700, 840])
    run = np.searchsorted(starts_h, time_h) - 1
    reversible = np.array([0.005, 0.004, 0.006, 0.008])[run] * np.expm1((starts_h[run] - time_h) / 80)
    history = History(time_h, -1e-5 * time_h + reversible + NOISE[:112] / 3, 560, tuple(starts_h))
    assert fit_recovery(history).predict(400)[-1] == pytest.approx(-1e-5 * 960 - 0.005, abs=0.005)


def test_a_stop_that_gives_nothing_back_does_not_explain_a_break_in():
    model = fit_recovery(History(TIME_H, -0.05 * np.sqrt(TIME_H / 1200) + NOISE / 10, 1200, (0, 1100)))
    assert abs(model.recoveries.sizes[0]) < 0.001


too_low = pytest.mark.xfail(strict=True, reason="from inside the dip, the error is 0.0122 and 0.0149")


@pytest.mark.parametrize(
    "origin_h", [pytest.param(400, marks=too_low), pytest.param(420, marks=too_low), 480]
)
def test_fc2s_long_dip_spells_no_doom(real, origin_h):
    real("phm2014/thinned/FC2_Ageing_part2.csv")
    record = stack_record("FC2")
    forecast = fit_recovery(record.until(origin_h)).forecast_at(record.time_h[550:])
    assert rmse(record.rplr[550:], forecast.rplr) < 0.012


@pytest.mark.parametrize("origin_h", [400, 420, 480])
def test_fc2s_long_dip_moves_the_forecast_by_a_third_of_its_depth_at_most(real, origin_h):
    real("phm2014/thinned/FC2_Ageing_part2.csv")
    record = stack_record("FC2")
    before, within = (
        fit_recovery(record.until(at_h)).forecast_at(record.time_h[550:]) for at_h in (385, origin_h)
    )
    assert rmse(before.rplr, within.rplr) < 0.007


def test_uncertainty_of_the_corrections_widens_rate_and_band():
    history = first_600(-4e-5 * TIME_H + NOISE)
    sure, unsure = fit_recovery(history), fit_recovery(replace(history, rate_uncertainty_per_h=2e-5))
    assert sure.mean_rate_per_h().std() < 2e-6
    assert unsure.mean_rate_per_h().std() == pytest.approx(2e-5, rel=0.1)
    assert unsure.forecast(600).paths[:, -1].std() > 2 * sure.forecast(600).paths[:, -1].std()


@pytest.mark.parametrize("rplr", [NOISE, 0 * NOISE, 2e-5 * TIME_H + NOISE], ids=["flat", "zero", "rising"])
def test_a_stack_that_does_not_age_never_reaches_a_loss_and_does_not_gain_for_ever(rplr):
    history = first_600(rplr)
    forecast = fit_recovery(history).forecast(3000)
    life = remaining_life(history, forecast, 5)
    assert (life.status, life.median_h, life.low_h) == ("not_reached", None, None)
    assert forecast.rplr[-1] < 0.017


def test_a_gaining_stacks_life_has_room_on_both_sides():
    life = life_h(History(TIME_H, 2e-5 * TIME_H + NOISE, 1200))
    assert 1.3 * life.low_h < life.median_h < life.high_h / 1.3


def test_the_size_of_the_loss_does_not_matter():
    history = first_600(-4e-5 * TIME_H + SAW + NOISE)
    moved = replace(history, rplr=3 * history.rplr)
    assert fit_recovery(moved).predict(300) == pytest.approx(3 * fit_recovery(history).predict(300), abs=1e-4)


def test_a_long_history_is_fitted_on_a_sample_and_still_starts_from_its_last_value():
    time_h = np.arange(20_000) + 0.5
    rplr = -2e-6 * time_h + 0.008 * np.expm1(-(time_h % 8) / 3)
    forecast = fit_recovery(History(time_h, rplr, 20_000, None, tuple(range(8, 20_000, 8)))).forecast(800)
    assert forecast.rplr == pytest.approx(rplr[-800:] - 2e-6 * 800, abs=3e-4)


@given(seed=st.integers(0, 10_000), count=st.integers(24, 300), stride=st.integers(1, 5), known=st.booleans())
def test_any_sparse_history_gives_finite_ordered_paths(seed, count, stride, known):
    life = simulate_rough_life(seed)
    time_h, rplr = life.time_h[::stride][:count], life.rplr[::stride][:count]
    history = History(time_h, rplr, time_h[-1] + 0.5, life.stops_h if known else None)
    forecast = fit_recovery(history).forecast(200)
    assert np.isfinite(forecast.paths).all()
    assert (forecast.band[0] < forecast.band[1]).all()
    assert abs(forecast.rplr[0] - rplr[-1]) < 0.03


def steady_but(loss, hours):
    time_h = np.arange(hours) + 0.5
    return History(time_h, -loss(time_h) + 3e-4 * np.random.default_rng(2).normal(size=hours), hours)


@pytest.mark.parametrize("since_h", [200, 300, 400])
def test_a_recent_knee_in_a_long_history_gets_its_rate(since_h):
    history = steady_but(
        lambda time_h: 3e-6 * time_h + 5e-5 * np.maximum(time_h - 12_000, 0), 12_000 + since_h
    )
    assert life_h(history).median_h == pytest.approx(0.064 / 5.3e-5 - since_h, rel=0.15)


def test_a_loss_that_doubles_again_and_again_goes_on_so():
    history = steady_but(lambda time_h: 1e-5 * time_h + 5e-4 * np.exp((time_h - 2500) / 120), 2900)
    assert life_h(history).median_h == pytest.approx(191, rel=0.2)


@pytest.mark.parametrize(("hours", "rise"), [(3, 0.03), (8, 0.01)])
def test_a_rise_in_the_last_hours_leaves_the_rate_alone(hours, rise):
    model = fit_recovery(steady_but(lambda time_h: 2e-5 * time_h - rise * (time_h > 2000 - hours), 2000))
    assert np.median(model.rate_per_h()) == pytest.approx(2e-5, rel=0.1)
