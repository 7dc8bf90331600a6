import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pemlife.health.rplr import indicator
from pemlife.logs.simulate_bench import Bench, simulate_bench, with_fault


def stack(**options):
    return simulate_bench(Bench(**{"hours": 500, "logs_cells": True, "step_h": 0.5} | options))


def kinds(found):
    return [finding.kind for finding in found.findings]


def worst_error(found, record):
    return np.abs(found.hourly["rplr"] - record.truth["rplr"]).max()


@settings(max_examples=12)
@given(st.sampled_from([5, 40]), st.sampled_from([None, 1, 4]), st.sampled_from(["current", "cycle"]))
def test_a_falling_cell_is_failing_and_a_low_but_steady_one_is_not(cells, failing, duty):
    found = indicator(
        stack(cells=cells, failing_cell=failing, duty=duty, step_h=0.2, change_h=250, gentler=True).log
    )
    assert (found.failing_cells, found.cells, found.findings) == ((failing,) if failing else (), cells, ())


def test_the_worst_cell_comes_first_and_a_collapse_that_the_stack_shows_is_no_fault():
    log = stack(failing_cell=4).log
    fall_v = 3e-3 * (log["time_h"] - 420).clip(lower=0)
    found = indicator(log.assign(cell_7_v=log["cell_7_v"] - fall_v, voltage_v=log["voltage_v"] - fall_v))
    assert (found.failing_cells, found.findings) == ((7, 4), ())


@pytest.mark.parametrize("reads", [0.0, -999.0, np.nan, 5.0])
def test_unused_channels_are_no_cells(reads):
    found = indicator(stack(failing_cell=4).log.assign(cell_11_v=reads, cell_12_v=reads))
    assert (found.cells, found.failing_cells) == (10, (4,))
    assert "cell_11_v" not in found.channels


def test_a_dead_channel_still_counts_as_a_cell_and_a_few_channels_count_nothing():
    log = stack().log
    assert indicator(log.assign(cell_3_v=0.0)).cells == 10
    few = indicator(log.drop(columns=[f"cell_{number}_v" for number in range(4, 11)]))
    assert (few.cells, few.findings) == (None, ())


@pytest.mark.parametrize("reads", [-999, 0, 0.3, 65.535])
@pytest.mark.parametrize("from_h", [0, 200, 470])
def test_a_faulty_channel_is_no_failing_cell(reads, from_h):
    record = stack(failing_cell=4)
    log = record.log.copy()
    log.loc[log["time_h"].between(from_h, from_h + 30), "cell_7_v"] = reads
    found = indicator(log)
    assert (found.failing_cells, kinds(found)) == ((4,), ["cell_channel"])
    assert worst_error(found, record) < 0.003


@pytest.mark.parametrize("duty", ["current", "cycle"])
@pytest.mark.parametrize(
    "error_v",
    [lambda t: 0.8 * (t > 300), lambda t: -0.3 * (t > 50), lambda t: 0.8 * (t < 100), lambda t: t / 1000],
    ids=["up", "down", "at first", "drifting"],
)
def test_cells_overrule_a_stack_column_that_parts_from_them(duty, error_v):
    record = stack(duty=duty, step_h=0.1)
    found = indicator(record.log.assign(voltage_v=record.log["voltage_v"] + error_v(record.log["time_h"])))
    assert kinds(found) == ["stack_voltage"]
    assert found.hourly["rplr"][-20:].mean() == pytest.approx(-0.0147, abs=0.0025)


def test_cells_fill_in_for_a_sentinel_but_do_not_overrule_a_sound_stack():
    record = stack()
    filled = indicator(with_fault(record.log, "65535 mV", 400, 500))
    cells = record.log.filter(like="cell_").columns
    scaled = record.log.copy()
    scaled.loc[scaled["time_h"] > 300, cells] *= 0.9
    for found in filled, indicator(scaled):
        assert len(found.hourly) == 500 and worst_error(found, record) < 0.003
