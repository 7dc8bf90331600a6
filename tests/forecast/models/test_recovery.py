from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multivariate_normal

from pemlife.forecast.history import History
from pemlife.forecast.life import remaining_life
from pemlife.forecast.models.recovery import fit_recovery
from pemlife.forecast.models.recovery.posterior import regress, whiten
from pemlife.forecast.outlook import ageing
from pemlife.forecast.stops import draw_schedules_h, find_stops_h, restarts_h
from pemlife.logs.simulate import simulate_life
from pemlife.metrics import rmse

TIME_H = np.arange(1200) + 0.5
NOISE = 3e-4 * np.random.default_rng(0).normal(size=len(TIME_H))
STOPS_H = tuple(range(0, 1200, 150))
SAW = 0.008 * np.expm1(-(TIME_H % 150) / 30)


def first_600(rplr, stops_h=None):
    return History(TIME_H, rplr, 1200, stops_h).until(600)


def test_evidence_and_mean_agree_with_a_dense_gaussian():
    rng = np.random.default_rng(1)
    time_h, deviation = np.cumsum(rng.uniform(1, 9, 30)), np.array([1.0, 0.3, 2.0])
    table = rng.normal(size=(30, 6))
    white, log_jacobian = whiten(time_h, table, 7.0)
    posterior = regress(white[:, 0], white[:, 1:4], white[:, 4:], deviation, 1.5)
    noise = np.exp(-np.abs(time_h[:, None] - time_h) / 7.0)
    for number, shape in enumerate(table[:, 4:].T):
        scaled = table[:, 1:4] * deviation
        covariance = noise + scaled @ scaled.T + 1.5**2 * np.outer(shape, shape)
        constant = np.log(1.5) + 15 * np.log(2 * np.pi)
        expected = multivariate_normal(cov=covariance).logpdf(table[:, 0])
        assert posterior.log_evidence[number] + log_jacobian - constant == pytest.approx(expected)
        assert posterior.depth[number] == pytest.approx(
            1.5**2 * shape @ np.linalg.solve(covariance, table[:, 0])
        )


@pytest.mark.parametrize("power", [0.6, 1, 1.5, 2])
def test_slowing_steady_and_accelerating_loss_go_on(power):
    rplr = -0.1 * (TIME_H / 1200) ** power + SAW + NOISE
    forecast = fit_recovery(first_600(rplr, STOPS_H)).forecast(600)
    assert rmse(rplr[600:], forecast.rplr) < 0.004
    assert forecast.band[0, -1] < rplr[-1] < forecast.band[1, -1]


def test_rate_and_recoverable_share_match_the_truth():
    state = ageing(fit_recovery(first_600(-4e-5 * TIME_H + SAW + NOISE, STOPS_H)), cell_voltage_v=0.65)
    assert state.rate_uv_per_h_per_cell[0] == pytest.approx(26, rel=0.1)
    assert state.recoverable_share == pytest.approx(0.008 / 0.032, abs=0.04)


def test_the_loss_so_far_does_not_reach_back_past_a_stop():
    history = History(TIME_H, -4e-5 * TIME_H + SAW, 1200, STOPS_H).until(602)
    assert ageing(fit_recovery(history)).loss_percent == pytest.approx(2.43, abs=0.01)


def test_without_a_stop_the_rate_is_the_slope_and_nothing_is_called_recoverable():
    state = ageing(fit_recovery(first_600(-4e-5 * TIME_H + NOISE)))
    assert state.rate_percent_per_kh[0] == pytest.approx(4, rel=0.08)
    assert state.recoverable_share is None


def test_a_dip_is_neither_ageing_nor_a_stop():
    line = -4e-5 * TIME_H + NOISE
    model = fit_recovery(first_600(line - 0.03 * np.exp(-0.5 * ((TIME_H - 540) / 6) ** 2)))
    assert model.in_dip[535:545].all()
    assert len(model.past_stops_h) == 0
    assert np.median(model.rate_per_h()) == pytest.approx(4e-5, rel=0.15)


def test_a_drop_at_the_origin_may_heal_or_last():
    low, high = fit_recovery(first_600(-3e-5 * TIME_H - 0.02 * (TIME_H > 580) + NOISE)).forecast(100).band
    assert low[-1] < -3e-5 * 700 - 0.019
    assert high[-1] > -3e-5 * 700 - 0.002


def test_stops_are_found_without_being_given():
    assert find_stops_h(first_600(-4e-5 * TIME_H + SAW + NOISE)).tolist() == [150, 300, 450]


def test_a_stop_takes_effect_once_and_when_the_log_resumes():
    running = (TIME_H < 150) | (TIME_H > 190)
    history = History(TIME_H[running], NOISE[running], 1200, (-5.0, 150.0, 1300.0, 1300.0001))
    assert restarts_h(history).tolist() == [0, 190, 1300]


def test_future_stops_keep_the_rhythm_unless_it_has_lapsed():
    known_h, rng = np.array([0.0, 100, 200]), np.random.default_rng(0)
    drawn_h = draw_schedules_h(known_h, 310, 1000, rng)
    assert (drawn_h[:, 3] > 310).all()
    assert (drawn_h[:, -1] > 1000).all()
    assert np.diff(drawn_h[:, 3:]).mean() == pytest.approx(100, rel=0.05)
    assert draw_schedules_h(known_h, 900, 2000, rng).tolist() == [[0, 100, 200]]


@pytest.mark.parametrize("rplr", [NOISE, 0 * NOISE, 2e-5 * TIME_H + NOISE], ids=["flat", "zero", "rising"])
def test_a_stack_that_does_not_age_never_reaches_a_loss(rplr):
    history = first_600(rplr)
    life = remaining_life(history, fit_recovery(history).forecast(3000), 5)
    assert (life.status, life.median_h, life.low_h) == ("not_reached", None, None)


def test_the_clock_and_the_size_of_the_loss_do_not_matter():
    history = first_600(-4e-5 * TIME_H + SAW + NOISE)
    moved = replace(history, time_h=history.time_h + 4800, origin_h=5400, rplr=3 * history.rplr)
    assert fit_recovery(moved).predict(300) == pytest.approx(3 * fit_recovery(history).predict(300), abs=1e-4)


@given(
    seed=st.integers(0, 10_000), count=st.integers(24, 300), stride=st.integers(1, 30), known=st.booleans()
)
def test_any_sparse_history_gives_finite_ordered_paths(seed, count, stride, known):
    life = simulate_life(seed)
    time_h, rplr = life.time_h[::stride][:count], life.rplr[::stride][:count]
    forecast = fit_recovery(
        History(time_h, rplr, time_h[-1] + 0.5, life.stops_h if known else None)
    ).forecast(200)
    assert np.isfinite(forecast.paths).all()
    assert (forecast.band[0] < forecast.band[1]).all()
    assert abs(forecast.rplr[0] - rplr[-1]) < 0.03
