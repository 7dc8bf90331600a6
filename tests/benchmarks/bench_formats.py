"""One simulated log in the ways that users save it, beside polars told exactly how each file is written."""

import gzip
import os

import numpy as np
import polars as pl
from bench_logs import ours
from harness import Row, best_of, measure

ROWS = 1_800_000
ISO, GERMAN, AMERICAN = "%Y-%m-%d %H:%M:%S", "%d.%m.%Y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p"


def two_loads(rows, step_s=1, cells=0):
    """Time, current, voltage and eight temperatures, or as many `cells`."""
    rng, row = np.random.default_rng(1), np.arange(rows)
    current_a = np.where(row * step_s // 1800 % 4 == 0, 40, 120) + rng.normal(0, 0.05, rows)
    voltage_v = (96 - 0.16 * current_a) * (1 - 0.04 * row / rows) + rng.normal(0, 0.02, rows)
    others = {f"Cell {n + 1} (V)": voltage_v / cells + rng.normal(0, 0.001, rows) for n in range(cells)}
    others = others or {f"T{n + 1} (°C)": rng.normal(70, 0.2, rows) for n in range(8)}
    return pl.DataFrame(
        {"Time (s)": row * step_s, "Current (A)": current_a, "Voltage (V)": voltage_v, **others}
    )


def stamped(log, layout):
    stamps = pl.from_epoch(pl.col("Time (s)") + 1_740_787_200).dt.strftime(layout)
    return log.select(stamps.alias("Timestamp"), pl.exclude("Time (s)"))


def as_text(log, encoding="utf-8", **options):
    return log.write_csv(float_precision=4, **options).encode(encoding)


def kinds():
    """For each kind of file: its name, its bytes, and what polars must be told."""
    log, row = two_loads(ROWS), pl.int_range(ROWS)
    german = {"separator": ";", "decimal_comma": True}
    holed = log.with_columns(pl.when(row % 5003 != 7).then("Voltage (V)"))
    noted = log.with_columns(Note=pl.when(row % 50_003 == 777).then(pl.lit("purged, then on")))
    yield "ISO time stamps", "log.csv", as_text(stamped(log, ISO)), {"layout": ISO}
    yield "American time stamps", "log.csv", as_text(stamped(log, AMERICAN)), {"layout": AMERICAN}
    yield "decimal commas", "log.csv", as_text(stamped(log, GERMAN), **german), {"layout": GERMAN, **german}
    yield "Windows-1252", "log.csv", as_text(log, "cp1252"), {"encoding": "utf8-lossy"}
    yield "a few quoted notes", "log.csv", as_text(noted), {}
    yield "a few cells of #N/A", "log.csv", as_text(holed, null_value="#N/A"), {"null_values": "#N/A"}
    yield "gzip", "log.csv.gz", gzip.compress(as_text(log), 1), {}
    yield "120 cells", "log.csv", as_text(two_loads(ROWS // 5, step_s=5, cells=120)), {}


def with_polars(path, options):
    layout = options.pop("layout", None)
    hour = pl.nth(0).str.to_datetime(layout).dt.truncate("1h") if layout else pl.nth(0) // 3600

    def work():
        return (
            pl.scan_csv(path, **options)
            .group_by(hour)
            .agg(pl.col(pl.Float64).mean())
            .collect(engine="streaming")
        )

    seconds, result = best_of(3, work)
    return {"seconds": seconds, "hours": len(result)}


def rows(scratch):
    for kind, name, content, options in kinds():
        (scratch / name).write_bytes(content)
        os.sync()  # or the disk's work would be timed too
        mine, theirs = measure(ours, scratch / name, 3, True), measure(with_polars, scratch / name, options)
        assert len(mine["rplr"]) == theirs["hours"] and abs(mine["rplr"][-1] + 0.04) < 1e-3
        yield Row(f"hourly values: {kind}", f"{len(content) / 1e6:.0f} MB", mine, "polars group_by", theirs)
