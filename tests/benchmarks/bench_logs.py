"""A log to the hourly indicator, beside polars' streaming `group_by`; and a log in parts, beside one file."""

import os
from itertools import islice

from harness import Row, best_of, measure

SENSORS = ",".join(f"Sensor {n} (°C)" for n in range(1, 14))
PEER = "polars scan_csv, streaming group_by"
CHECKS = "only ours checks the clock, screens and normalises"


def write_log(path, hours):
    """A 1 Hz log of 17 columns, with numbers as long as a test station's. Sensors repeat each hour."""
    import numpy as np

    rng = np.random.default_rng(0)
    current_a, noise_v = 70 + rng.normal(0, 0.02, 3600), rng.normal(0, 0.002, 3600)
    sensors = [",".join(f"{value:.6f}" for value in row) for row in rng.uniform(30, 99, (3600, 13))]
    text = "".join(
        f"00000000,{i:.4f},0.0000,{3.3 * i:.2f},{s}\n" for i, s in zip(current_a, sensors, strict=True)
    )
    block = np.frombuffer(text.encode(), np.uint8).reshape(3600, -1).copy()

    def digits(values, count):
        return values[:, None] // 10 ** np.arange(count)[::-1] % 10 + ord("0")

    with path.open("wb") as file:
        file.write(f"Time (s),Current (A),Voltage (V),Power (W),{SENSORS}\n".encode())
        for hour in range(hours):
            block[:, :8] = digits(3600 * hour + np.arange(3600), 8)
            block[:, [17, 19, 20, 21, 22]] = digits(
                (1e4 * (3.3 - 0.2 * hour / hours + noise_v)).astype(int), 5
            )
            file.write(block.tobytes())
    os.sync()  # or the disk's work would be timed too


def split_log(path, folder, rows_each):
    folder.mkdir()
    with path.open("rb") as file:
        header = file.readline()
        for n, rows in enumerate(iter(lambda: b"".join(islice(file, rows_each)), b"")):
            (folder / f"log_{n}.csv").write_bytes(header + rows)
    os.sync()
    return folder


def ours(path, repeats, sensors=False):
    from pemlife.health.rplr import indicator

    seconds, result = best_of(repeats, lambda: indicator(path, sensors=sensors))
    return {"seconds": seconds, "rplr": result.hourly["rplr"].tolist()}


def year_of_days(folder):
    from bench_formats import ISO, stamped, two_loads

    folder.mkdir()
    for n, day in enumerate(stamped(two_loads(365 * 8640, step_s=10), ISO).iter_slices(8640)):
        day.write_csv(folder / f"day_{n:03}.csv", float_precision=4)
    os.sync()
    return folder


def one_more_day(folder, cache):
    """The whole command, with its figures and page, in a process that has done its imports."""
    from pathlib import Path

    from pemlife.commands.forecast import run

    days, out = sorted(Path(folder).iterdir()), Path(cache).with_name("results")
    run(days[:20], out=out)
    first_seconds, _ = best_of(1, lambda: run(days[:-1], out=out, cache=cache))
    seconds, _ = best_of(1, lambda: run(days, out=out, cache=cache))
    return {"seconds": seconds, "first_seconds": first_seconds}


def with_polars(path, repeats, sensors=False):
    import polars as pl

    def work():
        values = pl.exclude("Time (s)") if sensors else pl.col("Current (A)", "Voltage (V)")
        hours = pl.scan_csv(path).group_by(pl.col("Time (s)") // 3600).agg(values.mean()).sort("Time (s)")
        hourly_v = hours.collect(engine="streaming")["Voltage (V)"]
        return hourly_v / hourly_v[0] - 1

    seconds, result = best_of(repeats, work)
    return {"seconds": seconds, "rplr": result.to_list()}


def side_by_side(mine, theirs):
    assert max(abs(a - b) for a, b in zip(mine["rplr"], theirs["rplr"], strict=True)) < 1e-4
    return mine, theirs


def rows(scratch):
    path, size = scratch / "log.csv", "3.6 million rows, 17 columns"
    write_log(path, 1000)
    one_file, theirs = side_by_side(measure(ours, path, 5), measure(with_polars, path, 5))
    yield Row("log to hourly values", size, one_file, PEER, theirs, 1 / 1.6, CHECKS)
    mine, theirs = side_by_side(measure(ours, path, 5, True), measure(with_polars, path, 5, True))
    yield Row("the same, with 14 more channels", size, mine, PEER, theirs, 1 / 1.6, CHECKS)
    for parts, rows_each in (365, 9864), (2000, 1800):
        folder = split_log(path, scratch / f"{parts}_parts", rows_each)
        mine, theirs = side_by_side(measure(ours, folder, 5), one_file)
        yield Row("a log in parts", f"{parts:,} files", mine, "the same rows in one file", theirs, 1 / 2)
    cached = measure(one_more_day, year_of_days(scratch / "year"), scratch / "cache")
    first = {"seconds": cached["first_seconds"], "peak_mb": cached["peak_mb"]}
    yield Row("one more day, with a cache", "365 files at 10 s", cached, "the first forecast", first, 5)
    write_log(path, 10_000)
    mine, theirs = side_by_side(measure(ours, path, 2), measure(with_polars, path, 2))
    note = f"{path.stat().st_size / 1e9:.1f} GB of CSV; the aim is under 1 GB of memory"
    yield Row("log to hourly values", "36 million rows, 17 columns", mine, PEER, theirs, 1 / 1.6, note)
