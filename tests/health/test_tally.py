import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pemlife.core import InputError
from pemlife.health.readings import gather
from pemlife.health.robust import median_by
from pemlife.logs.formats import text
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


def stamped(log, start):
    when = pd.Timestamp(start) + pd.to_timedelta((3600 * log["time_h"]).round(), unit="s")
    return log.drop(columns="time_h").assign(When=when)


@pytest.mark.parametrize("start", ["2025-03-01 21:17", "2025-03-01 21:30", "2025-03-01 21:52"])
def test_a_log_that_starts_inside_an_hour_reads_the_same_in_daily_files(start):
    log = stamped(LOG, start)
    table = gather([day for _, day in log.groupby(log["When"].dt.date)]).table
    pd.testing.assert_frame_equal(table, gather(log).table, check_exact=True)
    assert table["first_h"].iloc[0] == 0 and table["hour"].is_monotonic_increasing
    assert (table["first_h"] >= table["hour"] - 0.5001).all() and (
        table["last_h"] < table["hour"] + 1.5
    ).all()


@pytest.mark.parametrize("start", ["2025-03-01 21:00", "2025-03-01 21:17"])
@pytest.mark.parametrize("until_h", [3, 3.4005])
def test_rows_after_the_origin_reach_no_reading(start, until_h):
    later = LOG["time_h"] > until_h - 1e-9
    spoilt = LOG.assign(current_a=LOG["current_a"].mask(later, -4000), voltage_v=LOG["voltage_v"].mask(later))
    cut, ended = (gather(stamped(log, start), until_h=until_h) for log in (spoilt, LOG[~later]))
    pd.testing.assert_frame_equal(cut.table, ended.table, check_exact=True)
    assert cut.notes == ended.notes


def hourly_sums(table):
    return table[["current_a", "voltage_v"]].mul(table["rows"], axis=0).groupby(table["hour"]).sum()


@pytest.mark.parametrize("until_h", [None, 4.5005])
@pytest.mark.parametrize("restarts", [False, True])
def test_a_file_in_small_blocks_has_the_same_hourly_sums(tmp_path, monkeypatch, until_h, restarts):
    monkeypatch.setattr(text, "BLOCK_BYTES", 20_000)
    written_h = LOG["time_h"] - 3 * restarts * (LOG["time_h"] > 3 - 1e-9)
    LOG.assign(time_h=written_h).to_csv(tmp_path / "log.csv", index=False)
    in_blocks, whole = (gather(source, until_h=until_h).table for source in (tmp_path, LOG))
    assert len(in_blocks) > len(whole)
    np.testing.assert_allclose(hourly_sums(in_blocks), hourly_sums(whole))


def test_hours_that_two_parts_share_count_once():
    readings = gather([LOG[LOG["time_h"] < 3.4], LOG[LOG["time_h"] > 1.6]])
    np.testing.assert_allclose(hourly_sums(readings.table), hourly_sums(gather(LOG).table))
    assert "that repeat an earlier time" in " ".join(readings.notes)


def test_serial_numbers_stay_text_and_never_share_a_reading(tmp_path):
    log = LOG.assign(**{"Stack S/N": np.where(LOG["time_h"] < 2.5, "000123", "000124")})
    log.to_csv(tmp_path / "log.csv", index=False)
    rows = gather(tmp_path, swaps=True).table.groupby("serial")["rows"].sum()
    assert rows.to_dict() == log["Stack S/N"].value_counts().to_dict()
    assert set(gather(tmp_path, until_h=2).table["serial"]) == {"000123"}
    with pytest.raises(InputError, match="several stacks: '000123', '000124'"):
        gather(tmp_path)
    with pytest.raises(InputError, match="several stacks"):  # side by side, and not swapped
        gather(LOG.assign(Stack=np.resize(["A", "B"], len(LOG))), swaps=True)


@given(st.lists(st.tuples(st.integers(0, 3), st.floats(-9, 9), st.integers(1, 4)), min_size=5, max_size=30))
def test_weighted_medians_agree_with_numpy(rows):
    labels, values, counts = map(np.array, zip(*rows, strict=True))
    group = np.unique(labels, return_inverse=True)[1]
    expected = [
        np.quantile(values[group == g].repeat(counts[group == g]), 0.5, method="higher")
        for g in np.unique(group)
    ]
    np.testing.assert_array_equal(median_by(group, values, counts), expected)
