"""The one reader of logs and polarization curves."""

from dataclasses import dataclass

import pandas as pd

NAMES = {
    "time": "time_h",
    "time_h": "time_h",
    "i": "current_a",
    "current": "current_a",
    "utot": "voltage_v",
    "ustack": "voltage_v",
    "voltage": "voltage_v",
}


@dataclass(frozen=True)
class Log:
    frame: pd.DataFrame
    notes: tuple[str, ...]


def read_log(source, columns=None):
    if isinstance(source, list | tuple):
        source = source[0]
    if isinstance(source, pd.DataFrame):
        frame = source
    elif str(source).endswith("xlsx"):
        frame = pd.read_excel(source, engine="calamine")
    else:
        frame = pd.read_csv(source, encoding_errors="replace")
    tongji = "temp_anode_endplate" in frame
    frame = frame.rename(columns=lambda name: NAMES.get(name.split(" ")[0].lower(), name))
    if tongji:
        frame["time_h"] /= 3600
        frame = frame.rename(
            columns=lambda n: n + {"pres": "_kpa", "temp": "_c", "tota": "_nlpm", "powe": "_w"}.get(n[:4], "")
        )
        frame[[n for n in frame if n.endswith("_kpa")]] += 101.325
    return Log(frame, ())


read_curve = read_log
