"""Plain cells take a quick way and odd ones a slow way. Mixed in a column, both give the written value."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pemlife.logs.values.dates import date_order, stamp_hours
from pemlife.logs.values.numbers import numbers

WAYS = ["{:.2f}", "{:,.2f}", " {:.2f} ", "{:.2f} V", "#N/A"]


@settings(max_examples=40)
@given(st.lists(st.tuples(st.integers(-(10**8), 10**8), st.sampled_from(WAYS)), min_size=1), st.booleans())
def test_numbers_written_in_several_ways(cells, with_comma):
    swap = str.maketrans(".,", ",." if with_comma else ".,")
    texts = [way.format(cents / 100).translate(swap) for cents, way in cells]
    expected = [np.nan if way == "#N/A" else cents / 100 for cents, way in cells]
    np.testing.assert_array_equal(numbers(pl.Series(texts), "," if with_comma else ".", "V"), expected)


def test_a_point_sets_off_thousands_where_the_mark_is_a_comma():
    assert numbers(pl.Series(["999,5", "3.317", "1e3"]), ",", "").tolist() == [999.5, 3317, 1000]


def test_times_written_in_several_ways():
    hours = {
        "0:30:00": 0.5,
        "102:15:36.0": 102.26,
        "1.02:00:00": 26,
        "2 days, 1:00:00": 49,
        "1:30:00 PM": 13.5,
    }
    cells = pl.Series([*hours, "1:2:3:4", "1:00:inf", "Mean", None])
    assert stamp_hours(cells, "0:30:00", "") == pytest.approx([*hours.values(), *[np.nan] * 4], nan_ok=True)


def test_the_last_row_of_a_long_table_can_prove_the_order_of_dates():
    dates = ["03/12/2025 10:00"] * 20_001 + ["03/13/2025 00:00", None]
    assert date_order(dates[0], [pl.LazyFrame({"date": dates})]) == "month-first"
