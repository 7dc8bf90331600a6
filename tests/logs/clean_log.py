"""One small log, for the tests of the reader to save in every way."""

import numpy as np
import pandas as pd

from pemlife.health.readings import gather

ROWS = 400
RNG = np.random.default_rng(0)
CLEAN = pd.DataFrame(
    {
        "time_h": np.arange(ROWS) / 4,
        "current_a": RNG.normal(70, 0.05, ROWS).round(3),
        "voltage_v": (np.linspace(3.3, 3.2, ROWS) + RNG.normal(0, 0.002, ROWS)).round(4),
    }
)
HEADER = "Time (h),Current (A),Voltage (V)"
PLAIN = CLEAN.set_axis(HEADER.split(","), axis=1)
LINES = PLAIN.to_csv(index=False).splitlines()[1:]
TEXT = "\n".join([HEADER, *LINES]) + "\n"
STAMPS = pd.Timestamp("2024-03-10 22:00") + pd.to_timedelta(CLEAN["time_h"], unit="h")


def saved(folder, content, name="log.csv", encoding="utf-8"):
    text = content if isinstance(content, str) else content.to_csv(index=False)
    (folder / name).write_bytes(text.encode(encoding))
    return folder / name


def assert_clean(log, expected=CLEAN):
    np.testing.assert_allclose(log.frame[list(expected)], expected, atol=1e-7)


def assert_readings(readings, expected=CLEAN):
    """Rows a quarter of an hour apart are a reading each."""
    np.testing.assert_allclose(readings.table[["first_h", "current_a", "voltage_v"]], expected, atol=1e-7)


def scan_of(source, until_h=None):
    return gather(source, until_h=until_h).scan
