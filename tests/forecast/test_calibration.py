"""Whether the default forecaster's bands and intervals hold nine times in ten, on simulated lives."""

import numpy as np
import pytest
from scipy.signal import lfilter

from pemlife.forecast.backtest import backtest
from pemlife.forecast.history import PATHS, Forecast, History
from pemlife.forecast.life import end_of_life_h, remaining_life
from pemlife.forecast.scores import covered
from pemlife.logs.simulate import Life

from ..rough_life import simulate_rough_life


def other_life(seed):
    """Power laws, exponentials and sharp knees; recoveries that add up; sudden dips; heavy-tailed noise."""
    rng = np.random.default_rng(seed)
    life_h = rng.uniform(800, 3000)
    time_h = np.arange(int(4 * life_h)) + 0.5
    age, bend, knee, step = time_h / life_h, *rng.uniform([0.7, 0.2, 0.5], [2, 0.8, 2])
    trends = {
        "linear": age,
        "slowing": age ** rng.uniform(0.5, 0.9),
        "accelerating": age ** rng.uniform(1.2, 2) if seed % 2 else np.expm1(bend * age) / np.expm1(bend),
        "knee": (age + step * np.maximum(age - knee, 0)) / (1 + step * (1 - knee)),
        "wandering": np.exp(rng.normal(0, 0.4 / np.sqrt(life_h), len(age)).cumsum()).cumsum() / life_h,
    }
    shape = list(trends)[seed % 5]

    def pulses(starts_h, sizes, fade_h):
        kicks = np.bincount(starts_h.astype(int), sizes, len(time_h))
        return lfilter([1], [1, -np.exp(-1 / fade_h)], kicks)

    stops_h = rng.uniform(100, 220, 120).cumsum().round()
    stops_h, dips_h = stops_h[stops_h < time_h[-1]], rng.uniform(0, time_h[-1], len(time_h) // 400)
    gains = pulses(
        stops_h, rng.uniform(0.003, 0.015) * rng.uniform(0.6, 1.4, len(stops_h)), rng.uniform(15, 80)
    )
    dips = pulses(dips_h, rng.uniform(0.003, 0.015, len(dips_h)), rng.uniform(3, 15))
    noise = lfilter([rng.uniform(1e-4, 4e-4)], [1, -rng.uniform(0.5, 0.95)], rng.standard_t(4, len(age)))
    rplr = -0.1 * trends[shape] + gains - dips + noise
    return Life(time_h, rplr - rplr[0], -0.1 * trends[shape], gains, tuple(stops_h), shape)


@pytest.mark.parametrize("simulate", [simulate_rough_life, other_life])
def test_bands_and_intervals_hold_nine_times_in_ten_from_half_life(simulate):
    hours, lives, errors = [], [], {"recovery": [], "line-half": []}
    for seed in range(100):
        life = simulate(seed)
        whole = History(life.time_h, life.rplr, life.time_h[-1] + 0.5, life.stops_h)
        origin_h = end_of_life_h(life.time_h, life.rplr, 10, 24)[0] // 2
        table = backtest(
            whole, list(errors), [origin_h], 3 * origin_h, loss_percent=[10], workers=1, most_hours=90
        )
        ours = table[table.model == "recovery"]
        hours.append(covered(ours[ours.time_h < 2 * origin_h]).mean())
        lives.append(covered(ours[ours.quantity == "life_h"]).item())
        for row in table[table.quantity == "life_h"].itertuples():
            errors[row.model].append(abs(row.predicted / row.measured - 1))
    assert 0.85 <= np.mean(hours) <= 0.95
    assert 0.85 <= np.mean(lives) <= 0.95
    assert np.median(errors["recovery"]) < np.median(errors["line-half"])


def test_the_band_and_the_interval_leave_out_one_path_in_twenty_on_either_side():
    history, time_h = History(np.array([0.5]), np.zeros(1), 1), np.arange(1.5, 1200)
    lives_h = np.linspace(100, 1100, PATHS)
    paths = -0.1 * (time_h - 1) / lives_h[:, None]
    forecast = Forecast(time_h, np.median(paths, axis=0), paths, paths)
    assert np.mean(paths < forecast.band[0]) == pytest.approx(0.05, abs=0.003)
    assert np.mean(paths > forecast.band[1]) == pytest.approx(0.05, abs=0.003)
    life = remaining_life(history, forecast, 10)
    assert (life.low_h, life.median_h, life.high_h) == pytest.approx((150, 600, 1050), abs=3)
