"""The default forecaster on lives from a second simulator, with other formulas for everything."""

import numpy as np
from scipy.signal import lfilter

from pemlife.logs.simulate import Life
from pemlife.studies import calibration


def other_life(seed):
    """Power laws, exponentials and sharp knees; recoveries that add up; sudden dips; heavy-tailed noise."""
    rng = np.random.default_rng(seed)
    life_h = rng.uniform(800, 3000)
    time_h = np.arange(int(4 * life_h)) + 0.5
    age, bend, knee, step = time_h / life_h, *rng.uniform([0.7, 0.2, 0.5], [2, 0.8, 2])
    courses = {
        "linear": age,
        "slowing": age ** rng.uniform(0.5, 0.9),
        "accelerating": age ** rng.uniform(1.2, 2) if seed % 2 else np.expm1(bend * age) / np.expm1(bend),
        "knee": (age + step * np.maximum(age - knee, 0)) / (1 + step * (1 - knee)),
        "wandering": np.exp(rng.normal(0, 0.4 / np.sqrt(life_h), len(age)).cumsum()).cumsum() / life_h,
    }
    shape = list(courses)[seed % 5]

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
    rplr = -0.1 * courses[shape] + gains - dips + noise
    return Life(time_h, rplr - rplr[0], -0.1 * courses[shape], gains, tuple(stops_h), shape)


def test_intervals_hold_and_life_beats_drift_on_other_lives():
    scores = calibration.summary(calibration.study(range(100), other_life))
    assert 0.85 <= scores.coverage["recovery"] <= 0.95
    assert 0.85 <= scores.life_coverage["recovery"] <= 0.95
    assert scores.life_error["recovery"] <= 0.6 * scores.life_error["drift"]
