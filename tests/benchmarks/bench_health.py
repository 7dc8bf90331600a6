"""The four steps where they have most to do: a load that never rests, and a very long history."""

from bench_logs import ours, with_polars
from harness import Row, measure


def write_drive(path):
    """1,000 h at 1 Hz of a current that wanders over its whole range within minutes."""
    import numpy as np
    import polars as pl
    from scipy.signal import lfilter

    rng, time_s = np.random.default_rng(0), np.arange(3_600_000)
    current_a = 40 + 30 * np.tanh(lfilter([0.22], [1, -0.975], rng.normal(size=len(time_s))))
    voltage_v = (4 - 0.01 * current_a) * (1 - 0.05 * time_s / time_s[-1]) + rng.normal(0, 0.002, len(time_s))
    columns = {"Time (s)": time_s, "Current (A)": current_a, "Voltage (V)": voltage_v}
    pl.DataFrame(columns).write_csv(path, float_precision=4)


def write_long_history(path):
    from pemlife.logs.simulate_bench import Bench, simulate_bench

    bench = Bench(hours=50_000, step_h=1, loss_per_kh=0.002, reversible=0.005, run_h=120, stop_h=48)
    simulate_bench(bench).log.to_csv(path, index=False, float_format="%.4f")


def rows(scratch):
    path = scratch / "log.csv"
    write_drive(path)
    mine, theirs = measure(ours, path, 3), measure(with_polars, path, 3)
    assert abs(mine["rplr"][-1] + 0.05) < 1e-3
    note = "only ours takes the load out of the voltage"
    yield Row(
        "drive log to hourly loss", "3.6 million rows, 3 columns", mine, "polars group_by", theirs, None, note
    )
    write_long_history(path)
    yield Row("long history to hourly loss", "50,000 h, 416 stops", measure(ours, path, 3, True))
