import numpy as np
import pandas as pd
import pytest

from pemlife.core import InputError
from pemlife.logs.read import read_log
from pemlife.logs.simulate_fcdlc import CYCLE_A, CYCLE_H, CYCLES, simulate_fcdlc
from pemlife.voltage.tracker.paper import correlations


def test_the_test_lasts_1008_hours_at_1_hz():
    assert (len(CYCLE_A), round(CYCLES * CYCLE_H)) == (1180, 1008)
    log = simulate_fcdlc([303, 304]).log  # a rest lies between these, and leaves no gap
    assert log.shape == (2360, 17)
    assert np.diff(log.time_h) * 3600 == pytest.approx(1)
    assert log.voltage_v[1180:].mean() - log.voltage_v[:1180].mean() > 0.005
    pd.testing.assert_frame_equal(read_log(log).frame, log)


def test_a_cycle_depends_on_the_seed_and_not_on_the_other_cycles():
    alone = simulate_fcdlc([900]).log
    assert np.array_equal(simulate_fcdlc([3, 900]).log[1180:], alone)
    assert not np.array_equal(simulate_fcdlc([900], seed=1).log.voltage_v, alone.voltage_v)


@pytest.mark.parametrize("cycles", [[], [-1], [CYCLES]])
def test_cycles_that_do_not_exist_are_refused(cycles):
    with pytest.raises(InputError, match="from 0 to 3075"):
        simulate_fcdlc(cycles)


def test_ageing_and_recovery_have_the_size_of_the_measured_test():
    curves = (
        simulate_fcdlc([0]).curves.set_index(["time_h", "after_rest", "current_a"]).voltage_v.sort_index()
    )
    first, last = curves[0.0][True], curves[curves.index[-1][0]]
    for rested, measured_mv in {False: [60, 117, 126], True: [36, 67, 93]}.items():
        assert 1000 * (first - last[rested])[[5, 25, 45]].to_numpy() == pytest.approx(measured_mv, rel=0.12)


def test_without_its_noise_a_cycle_repeats_smoothly():
    test = simulate_fcdlc([10, 11])
    change_v = [
        np.diff(v[1180:] - v[:1180])
        for v in (test.log.voltage_v.to_numpy() - k * test.noise_v for k in (0, 1))
    ]
    assert change_v[1].std() < 0.1 * change_v[0].std()


def test_channels_correlate_with_voltage_as_in_the_measured_test():
    found = correlations(simulate_fcdlc(range(0, 760, 19)).log).pearson
    measured = {
        "current_a": -0.97,
        "total_cathode_stack_flow_nlpm": -0.92,
        "temp_cathode_inlet_c": -0.74,
        "pressure_cathode_inlet_kpa": -0.67,
        "temp_anode_endplate_c": -0.40,
        "pressure_cathode_outlet_kpa": 0.30,
    }
    assert found[list(measured)].to_dict() == pytest.approx(measured, abs=0.12)


def test_columns_load_and_undershoot_are_like_the_real_excerpt(real):
    excerpt, log = read_log(real("fcdlc/excerpt.csv")).frame[:1180], simulate_fcdlc([400]).log
    assert list(log) == list(excerpt)
    assert (log.current_a - excerpt.current_a).abs().median() < 0.05
    assert log.iloc[:, 1:].mean().to_numpy() == pytest.approx(excerpt.iloc[:, 1:].mean(), rel=0.06)
    steps = np.array([61, 338, 841, 1066])
    ours, theirs = (
        v[steps + 15] - v[steps] for v in (log.voltage_v.to_numpy(), excerpt.voltage_v.to_numpy())
    )
    assert ours == pytest.approx(theirs, rel=0.4)
