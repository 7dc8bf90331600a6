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
def test_a_file_that_streams_has_the_same_readings(tmp_path, monkeypatch, until_h, restarts):
    written_h = LOG["time_h"] - 3 * restarts * (LOG["time_h"] > 3 - 1e-9)
    LOG.assign(time_h=written_h).to_csv(tmp_path / "log.csv", index=False)
    held = gather(tmp_path, until_h=until_h)
    monkeypatch.setattr(text, "BLOCK_BYTES", 20_000)
    streamed = gather(tmp_path, until_h=until_h)
    pd.testing.assert_frame_equal(streamed.table, held.table, check_exact=True)
    pd.testing.assert_frame_equal(streamed.channels, held.channels, check_exact=True)
    np.testing.assert_allclose(hourly_sums(streamed.table), hourly_sums(gather(LOG, until_h=until_h).table))


ODDITIES = {
    "no time in its first rows": lambda part: part.assign(
        time_h=part["time_h"].mask(part.index < part.index[3])
    ),
    "a lone quote": lambda part: part.assign(
        current_a=part["current_a"].astype(object).mask(part.index == part.index[-1], '"')
    ),
    "no current at first": lambda part: part.assign(
        current_a=part["current_a"].mask(part.index < part.index[2]) / 7
    ),
    "newest first": lambda part: part[::-1],
    "no rows": lambda part: part[:0],
    "no current": lambda part: part.assign(current_a=part["current_a"].mask(part.index > part.index[0])),
}


@pytest.mark.parametrize("oddity", ODDITIES)
def test_files_that_are_parsed_together_have_the_readings_that_each_has_alone(tmp_path, oddity):
    parts = [part for _, part in LOG.iloc[:, :3].groupby(LOG["time_h"] // 1.3)]
    parts[2] = ODDITIES[oddity](parts[2])
    tables = []
    for folder, alike in ("together", True), ("alone", False):
        (tmp_path / folder).mkdir()
        for n, part in enumerate(parts):
            title = "" if alike else "Stack 7\n" * n
            content = part.to_csv(index=False).replace('""""', '"').removesuffix("\n")
            (tmp_path / folder / f"log{n}.csv").write_text(title + content)
        tables.append(gather(tmp_path / folder).table)
    pd.testing.assert_frame_equal(*tables, check_exact=True)


def test_a_garbled_time_after_the_origin_brings_no_row_before_it():
    log = simulate_bench(Bench(hours=40, step_h=1 / 60)).log
    log = log[~log["time_h"].between(1.2, 1.8)]
    garbled = log.assign(time_h=log["time_h"].mask(log.index == 2100, 1.5))
    pd.testing.assert_frame_equal(*(gather(each, until_h=3.4).table for each in (garbled, log)))


@pytest.mark.parametrize("idle_a", [0, 0.02, 0.2])
def test_no_reading_under_load_spans_a_pause_within_its_hour(idle_a):
    minute = np.arange(720) / 12
    running = (minute % 30 >= 10) & (minute % 30 < 22)
    current_a = 70 * running + np.random.default_rng(0).normal(0, idle_a, 720)
    table = gather(pd.DataFrame({"time_h": minute / 60, "current_a": current_a, "voltage_v": 3.3})).table
    loaded = table[table["current_a"] > 60]
    assert sorted(set((60 * loaded["first_h"]) // 30)) == [0, 1]
    assert (60 * (loaded["last_h"] - loaded["first_h"]) < 12).all()


@pytest.mark.parametrize("step_s", [0.5, 5])
def test_a_ramp_counts_as_a_change_of_load_and_ripple_does_not(step_s):
    time_s = np.arange(0, 3600, step_s)
    ripple_a = np.random.default_rng(0).normal(0, 0.1, len(time_s))
    for swing_a, moved_a in (0, 0), (30, 6 * 4 * 30):
        current_a = 40 + swing_a * np.sin(2 * np.pi * time_s / 600) + ripple_a
        table = gather(
            pd.DataFrame({"time_h": time_s / 3600, "current_a": current_a, "voltage_v": 3.3})
        ).table
        assert table["swing_a"].sum() == pytest.approx(moved_a, rel=0.1)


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
