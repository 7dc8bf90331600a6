import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pemlife.core import InputError
from pemlife.forecast.history import Forecast, History
from pemlife.forecast.life import end_of_life_h, remaining_life

TIME_H = np.arange(200) + 0.5


def low_between(*spells):
    return -0.06 * sum((start < TIME_H) & (end > TIME_H) for start, end in spells)


def life_at_100(*paths, hold_h=24, **options):
    history = History(TIME_H, paths[0], 200).until(100)
    future = np.array(paths)[:, 100:]
    return remaining_life(
        history, Forecast(TIME_H[100:], np.median(future, axis=0), future, future), 5, hold_h, **options
    )


def test_a_brief_dip_ends_life_only_without_a_hold():
    rplr = low_between((110, 133), (150, 174))
    assert life_at_100(rplr).median_h == 50.5
    assert life_at_100(rplr, hold_h=0).median_h == 10.5


@given(st.lists(st.booleans(), min_size=2, max_size=60), st.integers(0, 8))
def test_the_rule_agrees_with_a_text_search(past, hold_h):
    found = "".join("x" if each else "." for each in past).find("x" * max(hold_h, 1))
    end_h = end_of_life_h(TIME_H[: len(past)], -0.06 * np.array(past), 5, hold_h)
    assert end_h == (np.inf if found < 0 else found + 0.5)


def test_already_reached_needs_the_hold_at_the_origin():
    assert life_at_100(low_between((76, 100))).status == "already_reached"
    begun = life_at_100(low_between((90, 120)))
    assert (begun.status, begun.median_h) == ("forecast", 0)
    assert life_at_100(low_between((90, 105))).status == "not_reached"


def test_a_stack_that_recovered_gets_a_forecast_and_its_earlier_end():
    life = life_at_100(low_between((20, 60), (140, 200)))
    assert (life.status, life.median_h, life.earlier_h) == ("forecast", 40.5, 20.5)


def test_paths_that_never_cross_stay_in_the_distribution():
    crossing, never = low_between((120, 200)), 0 * TIME_H
    few, most = life_at_100(*[crossing] * 3, *[never] * 7), life_at_100(*[crossing] * 7, *[never] * 3)
    assert (few.status, few.low_h, few.median_h, few.probability) == ("not_reached", 20.5, None, 0.3)
    assert (most.status, most.median_h, most.high_h) == ("forecast", 20.5, None)


def test_an_end_beyond_the_horizon_is_not_reached():
    assert life_at_100(low_between((160, 200)), horizon_h=50).status == "not_reached"


def test_a_shutdown_between_two_low_hours_is_not_time_spent_low():
    running = (TIME_H < 50) | (TIME_H > 98)
    assert end_of_life_h(TIME_H[running], low_between((49, 99))[running], 5, 24) == np.inf


@pytest.mark.parametrize(("loss", "hold_h", "cause"), [(0, 24, "loss"), (100, 24, "loss"), (5, -1, "hold")])
def test_a_rule_without_meaning_is_refused(loss, hold_h, cause):
    with pytest.raises(InputError, match=cause):
        end_of_life_h(TIME_H, TIME_H, loss, hold_h)


def test_life_is_where_the_curve_meets_the_loss_whatever_dips_the_paths_have():
    history, curve = History(TIME_H, 0 * TIME_H, 200).until(100), low_between((160, 200))[100:]
    dipping = np.tile(curve + low_between((110, 140))[100:], (10, 1))
    life = remaining_life(history, Forecast(TIME_H[100:], curve, dipping, np.tile(curve, (10, 1))), 5)
    assert (life.low_h, life.median_h, life.high_h) == (60.5, 60.5, 60.5)
