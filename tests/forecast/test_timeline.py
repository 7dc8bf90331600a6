from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pemlife.core import InputError
from pemlife.forecast.timeline import timeline

MONDAY = datetime(2025, 1, 6, 6)
HOURS = np.arange(168 * 20)
SHIFTS = (HOURS % 24 < 8) & (HOURS % 168 < 120)
ALWAYS = np.ones(len(HOURS), dtype=bool)


def of(running, started_at=None):
    """The timeline of a log that ends with its last hour of running."""
    hours = np.flatnonzero(running)
    return timeline(hours + 0.5, np.ones(len(hours)), hours[-1] + 1.0, len(hours), started_at)


def off(running, first, length):
    return running & ~((first <= HOURS) & (first + length > HOURS))


def test_without_a_pause_the_two_clocks_agree():
    clock = timeline(np.arange(1046, 1154) + 0.5, np.r_[np.ones(107), 0.3], 1153.3, 1153.3)
    times_h = [1046, 1046.5, 1153.3, 1200.25, 90_000]
    assert clock.operating_h(times_h).tolist() == clock.log_h(times_h).tolist() == times_h


def test_shifts_go_on_to_the_day():
    clock = of(SHIFTS, MONDAY)  # it ends on Friday 23 May at 14:00
    assert clock.weekly_h == 40
    assert clock.date(float(clock.log_h(800 + 4))) == "2025-05-26"
    assert clock.date(float(clock.log_h(800 + 40 * 52 - 1))) == "2026-05-22"


@given(st.integers(200, 3000), st.integers(200, 2000), st.sampled_from([(SHIFTS, 40), (ALWAYS, 168)]))
def test_a_holiday_or_a_spell_in_storage_is_not_the_pattern(first, length, use):
    running, weekly_h = use
    assert of(off(running, first, length)).weekly_h == pytest.approx(weekly_h, rel=0.15)


@pytest.mark.parametrize(
    ("running", "weekly_h"),
    [
        (HOURS % 336 < 168, 84),
        (np.where(HOURS < 2500, ALWAYS, SHIFTS), 40),
        (np.where(HOURS < 2500, SHIFTS, ALWAYS), 168),
        (SHIFTS[: 168 + 48], 40),
        (HOURS % 20 > 0, 159.6),
    ],
    ids=["every other week", "shifts lately", "always lately", "one weekend seen", "an hour in twenty"],
)
def test_the_pattern_is_the_recent_one(running, weekly_h):
    assert of(running).weekly_h == pytest.approx(weekly_h, rel=0.02)


@given(st.integers(0, 1000), st.floats(0.1, 0.9))
def test_each_clock_undoes_the_other_and_irregular_use_keeps_its_share(seed, share):
    running = np.repeat(np.random.default_rng(seed).random(len(HOURS) // 4) < share, 4)
    clock, ages_h = of(running), np.linspace(1, 5000, 77)
    assert clock.operating_h(clock.log_h(ages_h)) == pytest.approx(ages_h, abs=1e-4)
    assert clock.weekly_h / 168 == pytest.approx(share, abs=0.13)


def test_a_stop_may_be_a_date_where_the_log_has_stamps():
    stops = [30, "30", "2025-01-07T12:00", datetime(2025, 1, 7, 12, tzinfo=UTC), "2025-01-07T13:00+01:00"]
    assert [of(SHIFTS, MONDAY).stop_h(stop) for stop in stops] == [30] * 5
    with pytest.raises(InputError, match="no time stamps"):
        of(SHIFTS).stop_h("2025-01-07")
