"""Relative power-loss rate."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pemlife.logs.read import read_curve, read_log


@dataclass(frozen=True)
class Indicator:
    hourly: pd.DataFrame
    origin_h: float
    reference_voltage_v: float
    cells: int | None
    notes: tuple[str, ...]


def indicator(source, *, until_h=None, polarization=None, reference_power_w=None, cells=None, columns=None):
    log = read_log(source, columns).frame
    origin_h = float(log.time_h.max() if until_h is None else until_h)
    log = log[(log.time_h <= origin_h) & (log.current_a > 0.02 * log.current_a.max())]
    ratio = log.voltage_v
    if polarization is not None:
        curve = read_curve(polarization).frame.sort_values("current_a")
        ratio = ratio / np.interp(log.current_a, curve.current_a, curve.voltage_v)
    ratio = ratio[(ratio / ratio.rolling(5, center=True, min_periods=1).median() - 1).abs() < 0.1]
    hourly = ratio.groupby(np.floor(log.time_h) + 0.5).mean()
    frame = (hourly / hourly.iloc[0] - 1).rename_axis("time_h").reset_index(name="rplr")
    return Indicator(frame, origin_h, float(log.voltage_v.iloc[:2].mean()), cells, ())
