"""With a cache, only what is new is read, and the readings are those of a first run."""

import os
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

from pemlife.core import InputError
from pemlife.health.readings import gather
from pemlife.logs import cache, scan
from pemlife.logs.simulate_bench import Bench, simulate_bench

ROWS = simulate_bench(Bench(hours=72, step_h=1 / 60, duty="cycle")).log
WHEN = pd.Timestamp("2025-03-10 08:17") + pd.to_timedelta((60 * ROWS["time_h"]).round(), unit="min")
LOG = ROWS.drop(columns="time_h").assign(When=WHEN, Serial="007")
DAYS = [day for _, day in LOG.groupby(WHEN.dt.date)]


@pytest.fixture
def logs(tmp_path):
    (tmp_path / "logs").mkdir()
    for n, day in enumerate(DAYS[:3]):
        day.to_csv(tmp_path / "logs" / f"day{n}.csv", index=False)
    return tmp_path / "logs"


@pytest.fixture
def files_read(logs, monkeypatch):
    """Runs with the cache, checks the result against a run without, and names the files that it read."""
    names, read_files = [], scan.read_files

    def noting(files, *rest):
        contents = read_files(files, *rest)
        names.extend(file.name for file in files[: len(contents)])
        return contents

    def run(folder=logs.parent / "cache", **options):
        expected = gather(logs, **options)
        names.clear()
        found = gather(logs, cache=folder, **options)
        pd.testing.assert_frame_equal(found.table, expected.table, check_exact=True)
        pd.testing.assert_frame_equal(found.channels, expected.channels, check_exact=True)
        assert found.scan == expected.scan
        return list(names)

    monkeypatch.setattr(scan, "read_files", noting)
    assert len(run()) == 3
    return run


def test_only_new_and_grown_files_are_read(logs, files_read):
    assert files_read() == []
    DAYS[3][:100].to_csv(logs / "day3.csv", index=False)
    assert files_read() == ["day3.csv"]
    DAYS[3][100:].to_csv(logs / "day3.csv", index=False, header=False, mode="a")
    assert files_read() == ["day3.csv"]


def test_a_file_that_has_no_timed_row_yet(logs, files_read):
    DAYS[3][:2].assign(When=["2025-03-13 25:00"] * 2).to_csv(logs / "day3.csv", index=False)
    assert files_read() == ["day3.csv"] and files_read() == []


def test_without_its_first_file_the_log_has_another_clock_and_the_same_cache(logs, files_read):
    (logs / "day0.csv").unlink()
    assert files_read() == []


@pytest.mark.skipif(os.name == "nt", reason="Windows keeps no time of the last change")
def test_a_change_that_keeps_the_size_and_the_date_is_noticed(logs, files_read):
    path = logs / "day1.csv"
    before = path.stat()
    path.write_text(path.read_text().replace("5", "6", 1))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert files_read() == ["day1.csv"]


def test_other_options_and_versions_are_noticed(files_read, monkeypatch):
    assert len(files_read(sensors=False)) == len(files_read(columns={"current": "current_a [mA]"})) == 3
    assert files_read() == []
    monkeypatch.setattr(cache, "FORMAT_VERSION", cache.FORMAT_VERSION + 1)
    assert len(files_read()) == 3
    monkeypatch.setattr(cache, "_versions", lambda: ("99", "99"))
    assert len(files_read()) == 3


DAMAGE = {
    "cut short": lambda content: content[: len(content) // 2],
    "empty": lambda content: b"",
    "a changed digit": lambda content: content.replace(b"0", b"1", 1),
    "something else": lambda content: b"[1]",
    "deleted": None,
}


@pytest.mark.parametrize("suffix", ["parquet", "json"])
def test_a_damaged_or_half_written_entry_is_made_again(logs, files_read, suffix):
    path = min((logs.parent / "cache").glob(f"*.{suffix}"))
    for damage in DAMAGE.values():
        path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
        assert len(files_read()) == 1
    assert files_read() == []


def test_an_origin_neither_spoils_the_cache_nor_sees_past_itself(files_read):
    for until_h in 30.4, "2025-03-12", None:
        assert files_read(until_h=until_h) == []


def test_a_later_date_that_settles_the_order_of_day_and_month(logs, files_read):
    for path in logs.iterdir():
        path.unlink()
    for n in 0, 3:  # 03/10 alone passes for October, until there is a 03/13
        DAYS[n].to_csv(logs / f"day{n}.csv", index=False, date_format="%m/%d/%Y %H:%M")
        assert "day0.csv" in files_read()
    assert gather(logs, cache=logs.parent / "cache").scan.started_at == WHEN[0]


def test_a_cache_among_the_logs_is_no_log(logs, files_read):
    assert len(files_read(logs / "cache")) == 3 and files_read(logs / "cache") == []


def test_runs_may_share_a_cache_at_the_same_time(logs, tmp_path):
    with ThreadPoolExecutor(4) as pool:
        tables = list(pool.map(lambda _: gather(logs, cache=tmp_path / "shared").table, range(8)))
    assert all(table.equals(gather(logs).table) for table in tables)


def test_a_cache_that_cannot_be_written_is_refused(logs):
    with pytest.raises(InputError, match="cache cannot be written"):
        gather(logs, cache=logs / "day0.csv")
