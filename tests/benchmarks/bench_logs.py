"""A log to hourly RPLR, beside pandas `read_csv` with `usecols` and `groupby`."""

from harness import Row, best_of, measure

SENSORS = ",".join(f"Sensor {n} (°C)" for n in range(1, 14))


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


def ours(path, repeats):
    from pemlife.health.rplr import indicator

    seconds, result = best_of(repeats, lambda: indicator(path))
    return {"seconds": seconds, "rplr": result.hourly["rplr"].tolist()}


def with_pandas(path, repeats):
    import pandas as pd

    def work():
        log = pd.read_csv(path, usecols=["Time (s)", "Current (A)", "Voltage (V)"])
        hourly_v = log.groupby(log["Time (s)"] // 3600)["Voltage (V)"].mean()
        return hourly_v / hourly_v.iloc[0] - 1

    seconds, result = best_of(repeats, work)
    return {"seconds": seconds, "rplr": result.tolist()}


def rows(scratch):
    for hours, repeats in (1000, 2), (10_000, 1):
        path = scratch / "log.csv"
        write_log(path, hours)
        mine, theirs = measure(ours, path, repeats), measure(with_pandas, path, repeats)
        assert max(abs(a - b) for a, b in zip(mine["rplr"], theirs["rplr"], strict=True)) < 1e-9
        size = f"{hours * 3600 / 1e6:g} million rows, 17 columns"
        note = f"{path.stat().st_size / 1e9:.1f} GB of CSV; only ours checks the clock, spikes and loads"
        yield Row("log to hourly RPLR", size, mine, "pandas read_csv, groupby", theirs, 1 / 1.5, note)
