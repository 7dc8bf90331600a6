"""The history as an engineer reviews it: by run or by week, and against the stops that were given."""

import numpy as np
import pandas as pd

from pemlife.core import FloatArray
from pemlife.forecast.history import History
from pemlife.forecast.timeline import WEEK_H, Timeline
from pemlife.health.recoveries import SAME_STOP_H, recovers_at

SHORTEST_RUN_H = 48  # where runs are usually shorter, the table goes by week
SAME_MOMENT_H = 1e-3
END_VALUES = 3  # the loss at either end of a period is their median


def periods(measured: History, stops_h: FloatArray, timeline: Timeline) -> pd.DataFrame:
    """A row for each run between stops, or for each week where stops are frequent or absent.

    `from_h` and `to_h` are on the log's clock. A period without a usable hour has no row.
    """
    first_h = measured.time_h[0] - 0.5
    runs_h = np.diff([first_h, *stops_h, measured.origin_h])
    if len(stops_h) and np.median(runs_h) >= SHORTEST_RUN_H:
        kind, edges_h = "run", timeline.log_h([first_h, *stops_h])
    else:
        kind, edges_h = "week", np.arange(float(timeline.log_h(first_h)), timeline.origin_h, WEEK_H)
    edges_h = np.append(edges_h, timeline.origin_h)
    age_h = timeline.operating_h(edges_h)
    starts = np.diff(np.searchsorted(measured.starts_h, age_h - SAME_MOMENT_H))
    losses = np.split(-100 * measured.rplr, np.searchsorted(measured.time_h, age_h[1:-1]))
    return pd.DataFrame(
        {
            "period": f"{kind} {number + 1}",
            "from_h": edges_h[number],
            "to_h": edges_h[number + 1],
            "date": timeline.date(edges_h[number]),
            "operating_h": round(age_h[number + 1] - age_h[number], 3),
            "starts": starts[number],
            "first_loss_percent": np.median(loss[:END_VALUES]),
            "last_loss_percent": np.median(loss[-END_VALUES:]),
            "mean_loss_percent": loss.mean(),
        }
        for number, loss in enumerate(losses)
        if len(loss)
    )


def shows_a_stop(history: History, stop_h: FloatArray) -> np.ndarray:
    """For each past time, whether the log pauses there or its voltage rises as it does after a stop."""
    pauses = np.abs(np.subtract.outer(stop_h, history.starts_h)) <= SAME_STOP_H
    return pauses.any(axis=1) | recovers_at(history.time_h, history.rplr, stop_h)
