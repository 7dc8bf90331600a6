"""The whole time of each command and notebook, as a user waits for it, beside what a user would write."""

import sys
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
from harness import PEMLIFE, ROOT, Row, best_run, python_of, run_process

from pemlife.logs.registry import data_folder
from pemlife.logs.simulate import constant_load_log, simulate_life

FC1 = "phm2014/thinned/FC1_Without_Ripples_Excel.csv"
STACKS = 50
COMMANDS = {
    "--help": "",
    "forecast bench.csv --out results": "600 h, 6,000 rows",
    "compare stacks --out results": "4 stacks",
    "fit sweep.csv --cell cell.toml --out results": "24 points",
    "curves sweeps --cell sweeps.toml --out results": "4 curves",
    "track drive.csv --cell cell.toml --train-until 100 --out results": "4,720 rows",
    "run 09_your_stack -p log bench.csv": "600 h, 6,000 rows",
}

# What a user would write instead of `pemlife forecast`: for one file, and for a folder of them.
FORECAST_AND_PLOT = """
rplr = hourly / hourly.iloc[0] - 1
forecast = pd.DataFrame(Model().forecast(rplr.to_numpy(), 2 * len(rplr), level=[90]))
forecast.index += len(rplr)
forecast.to_csv("peer.csv")
forecast.plot(ax=rplr.plot())
plt.savefig("peer.png")
"""
WITH_PANDAS = f"""
import sys
import matplotlib.pyplot as plt
import pandas as pd
from statsforecast.models import AutoARIMA as Model

log = pd.read_csv(sys.argv[1])
hourly = log[sys.argv[2]].groupby(log.iloc[:, 0] // 1).mean()
{FORECAST_AND_PLOT}"""
WITH_POLARS = f"""
import sys
import matplotlib.pyplot as plt
import pandas as pd
import polars as pl
from statsforecast.models import AutoTheta as Model

log = pl.scan_csv(sys.argv[1] + "/*.csv")
means = log.group_by(pl.col("time_h").floor()).agg(pl.col(sys.argv[2]).mean()).sort("time_h")
hourly = pd.Series(means.collect(engine="streaming")[sys.argv[2]].to_numpy())
{FORECAST_AND_PLOT}"""


def hourly_log(path, hours, seed=500):
    constant_load_log(simulate_life(seed, hours, loss=0.04, span=1)).to_csv(path, index=False)
    return path


def daily_files(folder, days=365, step_s=10):
    life, rng = simulate_life(500, 24 * days, loss=0.04, span=1), np.random.default_rng(0)
    folder.mkdir()
    for day in range(days):
        time_h = 24 * day + np.arange(0, 86_400, step_s) / 3600
        voltage_v = 63 * (1 + np.interp(time_h, life.time_h, life.rplr)) + rng.normal(0, 0.02, len(time_h))
        log = pd.DataFrame(
            {"time_h": time_h, "current_a": rng.normal(240, 0.2, len(time_h)), "voltage_v": voltage_v}
        )
        log.round(5).to_csv(folder / f"day{day + 1:03}.csv", index=False)
    return folder


def forecast_rows():
    by_pandas, by_polars = "pandas, AutoARIMA and a plot", "polars, AutoTheta and a plot"
    cases = [
        (
            "11,540 h, simulated",
            hourly_log(Path("long.csv"), 11_540),
            "voltage_v",
            by_pandas,
            WITH_PANDAS,
            2.5,
        ),
        ("365 daily files, simulated", daily_files(Path("days")), "voltage_v", by_polars, WITH_POLARS, 1.5),
    ]
    if (data_folder() / FC1).exists():
        cases.insert(0, ("FC1", data_folder() / FC1, "Utot (V)", by_pandas, WITH_PANDAS, 2.5))
    else:
        print("No row for FC1: run `pemlife fetch phm2014`.", file=sys.stderr)
    job = "`pemlife forecast`, whole process"
    for size, log, column, peer, script, target in cases:
        ours = best_run([PEMLIFE, "forecast", log, "--out", "results"])
        theirs = best_run([python_of("peers"), "-c", script, log, column])
        yield Row(job, size, ours, peer, theirs, target, "ours includes its checks and its backtest")
    longest = hourly_log(Path("longest.csv"), 50_000)
    yield Row(job, "50,000 h, simulated", best_run([PEMLIFE, "forecast", longest, "--out", "results"], 1))


def compare_row():
    Path("campaign").mkdir()
    logs = [hourly_log(Path(f"campaign/{seed}.csv"), 1000, seed) for seed in range(STACKS)]
    ours = best_run([PEMLIFE, "compare", *logs, "--out", "results"], 1)
    calls = [run_process([PEMLIFE, "forecast", log, "--out", "results"]) for log in logs]
    size, peer = f"{STACKS} stacks of 1,000 h, simulated", f"{STACKS} calls of `pemlife forecast`"
    return Row("`pemlife compare`", size, ours, peer, in_all(calls), 10)


def in_all(costs):
    seconds, peak_mb = sum(cost["seconds"] for cost in costs), max(cost["peak_mb"] for cost in costs)
    return {"seconds": seconds, "peak_mb": peak_mb}


def rows(scratch):
    run_process([sys.executable, ROOT / "tests/example_files.py", scratch])
    with chdir(scratch):
        yield from forecast_rows()
        yield compare_row()
        for line, size in COMMANDS.items():
            yield Row(f"`pemlife {line.split(' --')[0]}`", size, best_run([PEMLIFE, *line.split()], 1))
        costs = []
        for path in sorted(ROOT.glob("notebooks/*.ipynb")):
            costs.append(run_process([PEMLIFE, "run", path.stem]))
            yield Row(f"notebook {path.stem}", "quick", costs[-1])
    yield Row("all notebooks", "quick", in_all(costs), note="the aim is about 300 s on two cores")
