"""`pemlife fleet`: a first run, a night's run from the cache, and a fleet ten times as large.

The full size writes 7,300 files, 2 GB in all. For less: `python bench_fleet.py UNITS DAYS`.
"""

import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from harness import PEMLIFE, Row, python_of, run_process

from pemlife.logs.simulate import simulate_life
from pemlife.logs.simulate_fleet import simulate_fleet

# What an operator would write instead.
WITH_POLARS = """
import sys
from pathlib import Path
import matplotlib.pyplot as plt
import polars as pl
from statsforecast.models import AutoTheta

rows = []
for unit in sorted(Path(sys.argv[1]).iterdir()):
    log = pl.scan_csv(unit / "*.csv", try_parse_dates=True)
    means = log.group_by(pl.col("time").dt.truncate("1h")).agg(pl.col("voltage_v").mean()).sort("time")
    hourly = means.collect(engine="streaming")["voltage_v"].to_numpy()
    rplr = hourly / hourly[0] - 1
    forecast = AutoTheta().forecast(rplr, 2 * len(rplr), level=[90])["mean"]
    rows.append({"unit": unit.name, "life_h": int((forecast > -0.1).sum())})
    plt.plot(rplr)
pl.DataFrame(rows).sort("life_h").write_csv("peer.csv")
plt.savefig("peer.png")
"""


def write_days(units, days, span):
    for unit in range(units):
        life, folder = simulate_life(unit, 24 * (days + 1), loss=0.04, span=1), Path(f"units/bus{unit:02}")
        folder.mkdir(parents=True, exist_ok=True)
        for day in span:
            rng, time_s = np.random.default_rng([unit, day]), 86_400 * day + np.arange(0, 86_400, 10)
            rplr = np.interp(time_s / 3600, life.time_h, life.rplr)
            log = {
                "time": np.datetime64("2026-01-01", "ms") + 1000 * time_s,
                "current_a": rng.normal(240, 0.2, len(time_s)),
                "voltage_v": 63 * (1 + rplr) + rng.normal(0, 0.02, len(time_s)),
            }
            path = folder / f"{np.datetime64('2026-01-01') + day}.csv"
            pl.DataFrame(log).write_csv(path, float_precision=3, datetime_format="%Y-%m-%d %H:%M:%S")


def hourly_fleet(units, days):
    folder = Path(f"hourly{units}")
    folder.mkdir()
    for name, log in simulate_fleet(0, units, days).logs.items():
        log.to_csv(folder / f"{name}.csv", index=False)
    return run_process([PEMLIFE, "fleet", folder, "--out", "results"])


def rows(scratch, units=20, days=365):
    command = [PEMLIFE, "fleet", "units", "--out", "results", "--cache", "cache"]
    size = f"{units} units, {days} daily files at 10 s, simulated"
    with chdir(scratch):
        few, many = hourly_fleet(units, days), hourly_fleet(10 * units, days)
        in_proportion = {**few, "seconds": 10 * few["seconds"]}
        yield Row(
            "`pemlife fleet`",
            f"{10 * units} units of hourly rows",
            many,
            f"ten times {units} units",
            in_proportion,
            1,
        )
        write_days(units, days, range(days))
        first = run_process(command)
        run_process(
            [python_of("peers"), "-c", "import statsforecast.models, matplotlib.pyplot"]
        )  # compiles them
        script = run_process([python_of("peers"), "-c", WITH_POLARS, "units"])
        yield Row("`pemlife fleet`, first run", size, first, "polars, AutoTheta and a plot", script, 2)
        write_days(units, days, [days])
        yield Row("`pemlife fleet`, one more day", size, run_process(command), "the first run", first, 5)


if __name__ == "__main__":
    from run import line

    with TemporaryDirectory() as scratch:
        for row in rows(Path(scratch), *map(int, sys.argv[1:])):
            print(line(row), flush=True)
