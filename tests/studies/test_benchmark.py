"""The benchmark on a user's own model and records."""

import numpy as np
import pytest

import pemlife
from pemlife.forecast.history import History
from pemlife.studies import lives

CYCLES = np.arange(200.0)


def twice_as_fast(past, time_h):
    return past.rplr[-1] + 2 * np.polyfit(past.time_h, past.rplr, 1)[0] * (time_h - past.time_h[-1])


def test_a_model_that_halves_every_life_has_a_factor_of_two():
    runs = {"a": 3 - 0.002 * CYCLES, "b": 50 - 0.1 * CYCLES[:150]}
    found = pemlife.benchmark([twice_as_fast], runs=runs, rivals=["line"])
    assert found.table()["runs to failure"].to_dict() == pytest.approx(
        {"line": 1, "twice_as_fast": 2}, rel=0.04
    )
    ratio, low, high = found.difference("twice_as_fast", "line").loc["runs to failure"]
    assert 1 < low < ratio < high
    assert lives.life_summary(found.lives["runs to failure"])["late (%)"]["twice_as_fast"] == 0


def test_ones_own_stack_is_scored_and_lends_its_noise():
    time_h = 3000.5 + np.arange(300)
    rplr = -1e-5 * time_h + 1e-5 * np.random.default_rng(0).normal(size=300)
    found = pemlife.benchmark(["last-value"], stacks={"mine": History(time_h, rplr, 3300)}, rivals=["line"])
    assert found.stacks.origin_h.agg(["min", "max", "nunique"]).tolist() == [3060, 3240, 25]
    assert found.table()["real stacks, far"]["last-value"] > 10
    by_trend = lives.life_summary(found.lives["known trends"].query("model == 'line'"), "group")
    assert by_trend.factor["steady"] < 1.02 and by_trend.bias["slowing"] < 1 < by_trend.bias["knee"]


def test_a_cells_life_ends_where_it_passes_its_end_for_good():
    capacity = 1 - 0.001 * CYCLES - 0.15 * (np.abs(CYCLES - 60) < 10)
    run = lives.scaled_run(capacity)
    assert np.interp(6000, run.time_h, run.rplr) == pytest.approx(-0.1, abs=0.001)


def test_a_cell_is_never_its_own_earlier_stack_and_the_others_keep_their_own_lives():
    runs = {
        "x/kind_1": 1 - 0.001 * CYCLES,
        "x/kind_2": 1 - 0.002 * CYCLES[:100],
        "x/alone_1": 2 - 0.001 * CYCLES,
    }
    cases = lives.runs_to_failure(runs, like=True)
    assert {case.record for case in cases} == {"x/kind_1", "x/kind_2"}
    (other,) = cases[0].past.earlier.stacks
    assert np.interp(3000, other.ages_h, other.trend) == pytest.approx(-0.1, rel=0.03)


@pytest.mark.parametrize(
    "values", [1 + CYCLES, 1 - 0.001 * CYCLES[:12], np.where(CYCLES == 9, np.nan, 300 - CYCLES)]
)
def test_a_run_that_cannot_be_scored_is_refused(values):
    with pytest.raises(pemlife.InputError, match="run to failure"):
        pemlife.benchmark(runs={"bad": values})
