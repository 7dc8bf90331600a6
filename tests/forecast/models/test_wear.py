"""What the duty costs, on simulated stacks with known costs."""

from dataclasses import replace

import numpy as np
import pytest

from pemlife.forecast.history import History
from pemlife.forecast.knowledge import Plan
from pemlife.forecast.life import end_of_life_h, remaining_life
from pemlife.forecast.models.recovery import fit_recovery
from pemlife.logs.simulate import coloured_noise, simulate_changing_duty
from pemlife.report.planning import duty_sentences
from pemlife.studies.planning import history_of_life

CELL_V = 0.7
RARE_THEN_OFTEN = (*range(0, 500, 125), *range(500, 1100, 10))


def stopping(stops_h, cost_uv=120, hours=7000):
    """12 µV/h, a cost for each start, and a recovery that fades in 30 h."""
    time_h, stops_h = np.arange(hours) + 0.5, np.array(stops_h, dtype=float)
    run = np.searchsorted(stops_h, time_h) - 1
    rplr = -1e-6 * (12 * time_h + cost_uv * run) / CELL_V + 0.008 * np.expm1((stops_h[run] - time_h) / 30)
    rplr += 6e-4 * coloured_noise(np.random.default_rng(1), hours, 8)
    return History(time_h, rplr, hours, tuple(stops_h))


def lives_h(record):
    """The forecast life from 1,100 h, its model, and the truth."""
    model = fit_recovery(record.until(1100))
    true_h = end_of_life_h(record.time_h, record.rplr, 10, 24)[0] - 1100
    return remaining_life(model.history, model.forecast(15_000), 10), model, true_h


@pytest.mark.parametrize("run_h", [10, 168])
def test_life_follows_the_planned_stops_where_the_history_shows_their_cost(run_h):
    life, model, true_h = lives_h(stopping([*RARE_THEN_OFTEN, *range(1100, 7000, run_h)]))
    assert life.median_h == pytest.approx(true_h, rel=0.2)
    assert np.median(model.wear.costs[:, 0]) * CELL_V == pytest.approx(120e-6, rel=0.25)
    assert "each start costs about 1" in duty_sentences(model, CELL_V)[0]


def test_harmless_starts_are_not_blamed():
    life, model, true_h = lives_h(stopping([*RARE_THEN_OFTEN, *range(1100, 7000, 168)], cost_uv=0))
    assert life.median_h == pytest.approx(true_h, rel=0.25)
    assert np.quantile(model.wear.costs[:, 0], 0.95) * CELL_V < 40e-6


def test_a_cost_that_the_history_cannot_tell_widens_the_interval_and_is_said():
    same, steady, _ = lives_h(stopping(range(0, 7000, 125)))
    life, model, true_h = lives_h(stopping([*range(0, 1100, 125), *range(1100, 7000, 10)]))
    assert life.low_h < true_h < life.high_h
    assert life.high_h / life.low_h > 1.3 * same.high_h / same.low_h
    assert "cannot tell" in duty_sentences(model)[0]
    assert duty_sentences(steady) == []


@pytest.mark.parametrize("term", ["load_changes", "idle_h", "high_load_h"])
def test_a_harsher_plan_shortens_life_and_nothing_after_the_origin_counts(term):
    lives = {}
    for planned in ("gentle", "harsh"):
        stack = simulate_changing_duty(3, term, planned)
        record = replace(history_of_life(stack.life), duty=stack.duty)
        past, plan = record.until(stack.origin_h), Plan(**stack.duty.drop(columns="time_h").iloc[-1])
        assert past.duty.time_h.max() < stack.origin_h
        lives[planned] = remaining_life(past, fit_recovery(replace(past, plan=plan)).forecast(20_000), 10)
    assert lives["harsh"].median_h < 0.75 * lives["gentle"].median_h


@pytest.mark.parametrize(("unbroken_h", "run_h"), [(1, 10), (168, 168)])
def test_a_plan_without_a_stop_changes_the_rhythm_only_if_it_outlasts_it(unbroken_h, run_h):
    past = stopping(RARE_THEN_OFTEN).until(1100)
    assert fit_recovery(replace(past, plan=Plan(0, 0, 0, unbroken_h=unbroken_h))).runs_h == pytest.approx(
        run_h
    )
