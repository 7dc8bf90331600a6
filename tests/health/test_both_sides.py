"""On simulated stacks and real ones alike: faults and conditions leave the answer, and damage shows in it."""

from functools import cache

import numpy as np
import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from pemlife.health.rplr import indicator
from pemlife.logs.simulate_bench import FAULTS, with_fault

STACKS = ["steady", "weekly stops", "shifts", "cycle", "FC1", "FC2", "BZ1508"]
CYCLES = ("cycle", "BZ1508")
# For each thing that moves: the largest move, its true effect on ln V, and the range that physics allows.
MOVES = {
    "coolant_inlet_c": (10, 0.0018, (-0.0024, 0.0033)),
    "air_inlet_kpa": (0.25, 0.075, (0.022, 0.165)),
    "current_a": (0.2, -0.2, (-0.43, -0.08)),
    "anode_outlet_c": (8, 0, (0, 0)),
    "ambient_c": (12, 0, (0, 0)),
}
begins = st.floats(0.1, 0.85)
ramps = st.sampled_from([1e-9, 0.02, 0.1])
moves = st.tuples(st.sampled_from(list(MOVES)), st.floats(-1, -0.3) | st.floats(0.3, 1))
on_every_stack = pytest.mark.parametrize("name", STACKS)


@pytest.fixture(scope="module")
def answer(log_of):
    return cache(lambda name: indicator(log_of(name)))


def more_loss(log, untouched):
    """The last day's loss beyond the untouched stack's, and its standard error."""
    found = indicator(log, rated_current_a=untouched.rated_current_a).hourly.set_index("time_h")
    ratio = ((1 + found["rplr"]) / (1 + untouched.hourly.set_index("time_h")["rplr"])).dropna()
    return 1 - ratio.tail(24).mean(), found["doubt"].iloc[-1]


def progress(log, begin, ramp):
    return ((log["time_h"] / log["time_h"].iloc[-1] - begin) / ramp).clip(0, 1)


def moved(log, name, move, done):
    """The log after a move, and the most of a fall beside it that the move could have caused."""
    column, share = move
    largest, effect, allowed = MOVES[column]
    size = largest * share
    if (
        column == "current_a" and name in CYCLES
    ):  # the duty changes: fewer rows at the heavy or the light loads
        rare = (log["current_a"] > log["current_a"].median()) == (share < 0)
        return log[~rare | (np.random.default_rng(0).random(len(log)) > 0.7 * done)], 0
    if column.endswith("_c"):
        values = log.get(column, 30 + np.random.default_rng(0).normal(0, 0.1, len(log))) + size * done
    else:
        values = log[column] * np.exp(size * done)
    log = log.assign(**{column: values, "voltage_v": log["voltage_v"] * np.exp(effect * size * done)})
    return log, effect * size - min(size * each for each in allowed)


@on_every_stack
def test_an_untouched_stack_has_no_finding(answer, name):
    assert [finding.kind for finding in answer(name).findings] == (["warm_up"] if name == "shifts" else [])


@on_every_stack
@settings(max_examples=8)
@given(st.sampled_from(list(FAULTS)), begins, st.sampled_from([0.005, 0.1]))
def test_a_sensors_fault_leaves_the_answer(log_of, answer, name, fault, begin, length):
    end_h = log_of(name)["time_h"].iloc[-1]
    faulty = with_fault(log_of(name), fault, begin * end_h, (begin + length) * end_h)
    assert more_loss(faulty, answer(name))[0] == pytest.approx(0, abs=0.001)


@on_every_stack
@settings(max_examples=12)
@given(moves, begins, ramps)
@example(("coolant_inlet_c", -1.0), 0.121, 1e-9)  # just before a stop that the clock does not show
def test_a_change_of_conditions_leaves_the_answer(log_of, answer, name, move, begin, ramp):
    log, _ = moved(log_of(name), name, move, progress(log_of(name), begin, ramp))
    shown, error = more_loss(log, answer(name))
    # A change in the midst of a real stack's dip is the hardest to size.
    assert abs(shown) < (0.008 if name in ("FC1", "FC2") else 0.003) + error


@on_every_stack
@settings(max_examples=20)
@given(
    st.floats(-4.6, -0.5).map(np.exp),
    st.sampled_from(["with the move", "knee", "part of each hour", "top load"]),
    st.none() | moves,
    begins,
    ramps,
)
def test_four_fifths_of_what_conditions_cannot_explain_shows(
    log_of, answer, name, size, shape, move, begin, ramp
):
    log, untouched = log_of(name), answer(name)
    done, at_rated = progress(log, begin, ramp), log["current_a"] > 0.95 * untouched.rated_current_a
    share = {
        "with the move": done,
        "knee": progress(log, begin, 1 - begin) ** 2,
        "part of each hour": done * (np.random.default_rng(1).random(len(log)) < 0.4),
        "top load": done * at_rated,
    }[shape]
    log, explicable = log.assign(voltage_v=log["voltage_v"] * (1 - size * share)), 0
    last_day = at_rated & (log["time_h"] >= untouched.hourly["time_h"].iloc[-24] - 0.5)
    if move:
        log, explicable = moved(log, name, move, done)
    damage = size * share[last_day & share.index.isin(log.index)].mean()
    assume(damage > explicable)
    assert more_loss(log, untouched)[0] > 0.8 * (damage - explicable)


@pytest.mark.parametrize("name", ["steady", "weekly stops", "FC1", "FC2", "BZ1508"])
def test_the_clock_and_the_sampling_make_no_cliff(log_of, name):
    log = log_of(name)
    versions = [log.assign(time_h=log["time_h"] + shift_h) for shift_h in (0, 0.25, 0.5, 0.75)]
    versions += [log[::2], log[1::2], log[::3], log[log["time_h"] >= 1]]
    losses = np.array([-100 * indicator(each).hourly["rplr"].tail(5).median() for each in versions])
    assert np.abs(losses - losses[0]).max() < 0.3


@pytest.mark.parametrize(("begin", "size"), [(0.28, 0.088), (0.5, 0.127)])
def test_damage_in_the_log_is_not_counted_again_before_it(log_of, answer, begin, size):
    log = log_of("BZ1508")  # its hour meter begins in mid-life
    log = log.assign(voltage_v=log["voltage_v"] * (1 - size * progress(log, begin, 0.1)))
    assert more_loss(log, answer("BZ1508"))[0] == pytest.approx(size, rel=0.2)
