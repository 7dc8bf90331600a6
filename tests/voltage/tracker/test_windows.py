import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import pearsonr

from pemlife.voltage.tracker.paper import correlations
from pemlife.voltage.tracker.windows import Windows, longest_step_h, run_starts


def test_screening_agrees_with_scipy_and_never_offers_the_answer():
    voltage_v, noise = np.random.default_rng(0).normal(size=(2, 500))
    log = pd.DataFrame(
        {"time_h": voltage_v, "voltage_v": voltage_v, "power_w": voltage_v, "cell_1_v": voltage_v}
    )
    log = log.assign(echo_c=noise - voltage_v, noise_c=noise, stuck_c=1.0, empty_c=np.nan)
    found = correlations(log)
    assert found.kept.to_dict() == {"echo_c": True, "noise_c": False}
    assert found.pearson.noise_c == pytest.approx(pearsonr(voltage_v, noise)[0])


def test_a_window_is_ten_past_samples_each_beside_the_next_plan():
    rows = np.arange(30.0)[:, None]
    window = Windows(rows, 100 + rows, np.zeros(30, int))[np.array([20])][0]
    assert window.tolist() == [[n, 101 + n] for n in range(10, 20)]


@given(st.lists(st.integers(2, 15), min_size=1, max_size=8))
def test_no_window_crosses_a_gap_or_holds_its_own_answer(run_lengths):
    steps = [step for length in run_lengths for step in (9, *[1] * length)]
    time_h = np.cumsum([0, *steps], dtype=float)
    run = np.cumsum([0, *(np.array(steps) > 1)])
    windows = Windows(np.c_[time_h, run], np.c_[run], run_starts(time_h, 1.5))
    targets = windows.targets
    assert len(targets) == steps.count(1)
    assert (windows[targets][..., 1:] == run[targets, None, None]).all()
    assert (windows[targets][..., 0] < time_h[targets, None]).all()


def test_jitter_is_no_gap_and_a_lost_sample_is_one():
    time_h = np.delete(np.arange(200) + np.random.default_rng(0).uniform(0, 0.2, 200), 150)
    assert set(run_starts(time_h, longest_step_h(time_h))) == {0, 150}


def test_a_logger_that_has_slowed_makes_no_more_gaps_but_a_pause_still_does():
    time_h = np.cumsum([0, *[1] * 20, *[4] * 20, 30, *[4] * 20], dtype=float)
    assert set(run_starts(time_h, 1.5)) == {0, 21, 22, 23, 41}
