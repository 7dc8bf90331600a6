import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from pemlife.health.readings import gather
from pemlife.health.robust import median_by
from pemlife.logs.simulate_bench import Bench, simulate_bench

LOG = simulate_bench(
    Bench(hours=6, step_h=1 / 600, duty="cycle", run_h=1.7, stop_h=0.2, logs_when_off=True)
).log


def test_readings_keep_each_hours_rows_and_means():
    table = gather(LOG).table
    sums = table[["current_a", "voltage_v"]].mul(table["rows"], axis=0).groupby(table["hour"]).sum()
    np.testing.assert_allclose(
        sums, LOG[["current_a", "voltage_v"]].groupby((LOG["time_h"] + 1e-9) // 1).sum()
    )
    assert table["rows"].sum() == len(LOG) > 5 * len(table)


def test_readings_do_not_depend_on_the_hour_at_which_the_parts_are_cut():
    early = LOG["time_h"] < 3 - 1e-9
    parts, whole = gather([LOG[early], LOG[~early]]), gather(LOG)
    pd.testing.assert_frame_equal(parts.table, whole.table, check_exact=True)
    pd.testing.assert_frame_equal(parts.channels, whole.channels, check_exact=True)


@given(st.lists(st.tuples(st.integers(0, 3), st.floats(-9, 9), st.integers(1, 4)), min_size=5, max_size=30))
def test_weighted_medians_agree_with_numpy(rows):
    labels, values, counts = map(np.array, zip(*rows, strict=True))
    group = np.unique(labels, return_inverse=True)[1]
    expected = [
        np.quantile(values[group == g].repeat(counts[group == g]), 0.5, method="higher")
        for g in np.unique(group)
    ]
    np.testing.assert_array_equal(median_by(group, values, counts), expected)
