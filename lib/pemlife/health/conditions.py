"""What else a log says about a stack: its weakest cell, and how far its load and conditions moved.

Both work on `indicator(...).channels`, which has one row for each hour of the indicator.
"""

import numpy as np
import pandas as pd

from pemlife.health.cells import cell_number
from pemlife.health.robust import DAY
from pemlife.logs.read import cell_voltages

# By the end of a channel's name: its unit, and a change that moves a cell's voltage by a few millivolts.
NOTABLE = {"c": ("°C", 2.0), "kpa": ("kPa", 5.0), "percent": ("%", 5.0)}
RELATIVE = {"a": ("A", 0.03), "nlpm": ("NLPM", 0.1), "slpm": ("SLPM", 0.1), "lpm": ("l/min", 0.1)}


def _windows(channels: pd.DataFrame) -> pd.DataFrame:
    """Means over a moving day of running, or over a third of a shorter log, indexed by their middles."""
    count = min(DAY, max(len(channels) // 3, 1))
    means = channels.set_index("time_h").rolling(count, min_periods=1).mean().iloc[count - 1 :]
    return means.set_axis(channels["time_h"].rolling(count).median().dropna())


def weakest_cell(channels: pd.DataFrame) -> pd.DataFrame | None:
    """Each cell on the first and the last day, lowest last day first; None without two cell voltages."""
    cells = cell_voltages(_windows(channels)).dropna(axis=1, how="all")
    if cells.shape[1] < 2:
        return None
    first_v, last_v = cells.bfill().iloc[0], cells.ffill().iloc[-1]
    table = pd.DataFrame(
        {
            "cell": [cell_number(name) for name in cells],
            "first_day_v": first_v,
            "last_day_v": last_v,
            "change_mv": 1e3 * (last_v - first_v),
            "below_median_mv": 1e3 * (last_v.median() - last_v),
        }
    )
    return table.sort_values("last_day_v", ignore_index=True)


def shifts(channels: pd.DataFrame) -> pd.DataFrame:
    """How far the load and each sensor moved from the first day's mean, notable shifts first.

    `notable` marks a day that differs by more than 2 °C, 5 kPa, 5 points of humidity, 10 % of a flow or
    3 % of the load. `from_h` is the middle of the first such day, and `lasting` says that the last is one.
    """
    windows, rows = _windows(channels).dropna(axis=1, how="all"), []
    for name, values in windows.items():
        suffix, means = str(name).rsplit("_", 1)[-1], values.dropna()
        if suffix in NOTABLE:
            unit, limit = NOTABLE[suffix]
        elif suffix in RELATIVE:
            unit, share = RELATIVE[suffix]
            limit = share * abs(windows["current_a"].iloc[0] if suffix == "a" else means.iloc[0])
        else:
            continue
        change = means - means.iloc[0]
        over = change.abs() > limit
        rows.append(
            {
                "channel": name,
                "unit": unit,
                "first_day": means.iloc[0],
                "last_day": means.iloc[-1],
                "largest_shift": change.iloc[change.abs().argmax()],
                "notable": over.any(),
                "from_h": over.idxmax() if over.any() else np.nan,
                "lasting": over.iloc[-1],
            }
        )
    return pd.DataFrame(rows).sort_values("notable", ascending=False, kind="stable", ignore_index=True)
