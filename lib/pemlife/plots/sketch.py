"""What the figure of an outlook shows, as plain arrays that need neither pandas nor matplotlib."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from pemlife.core import FloatArray

if TYPE_CHECKING:
    from pemlife.forecast.history import History
    from pemlife.forecast.outlook import Outlook

POWER = "change in power, RPLR (%)"
MOST_POINTS = 2000  # of a forecast; more cannot be seen
PAST_THE_LAST_LIFE = 1.25  # a whole long horizon would squeeze the history into a corner

Curve = tuple[FloatArray, FloatArray]  # operating hours, and the change in power in %


@dataclass(frozen=True)
class Sketch:
    """`lives` has the low end, median and high end of the age at each loss in %, where that is forecast."""

    model: str
    now_h: float
    history: Curve
    later: Curve | None
    forecast: Curve
    at_present_duty: Curve | None
    band: FloatArray
    line: Curve
    lives: dict[float, FloatArray | None]


def sketch_of(result: "Outlook", record: "History | None" = None) -> Sketch:
    """An outlook up to some way past its last median life. `record` adds what came after."""
    from pemlife.forecast.models.baselines import line  # the process that only draws needs no models

    history, forecast = result.history, result.forecast
    longest_life_h = max((life.median_operating_h or 0 for life in result.lives), default=0)
    end_h = history.origin_h + max(2 * history.span_h, PAST_THE_LAST_LIFE * longest_life_h)
    count = max(int(np.searchsorted(forecast.time_h, end_h, side="right")), 1)
    shown = slice(0, count, count // MOST_POINTS + 1)
    time_h = forecast.time_h[shown]

    later = at_present_duty = None
    if result.at_present_duty is not None:
        other = result.at_present_duty.forecast
        both_h = time_h[time_h <= other.time_h[-1]]
        at_present_duty = both_h, 100 * np.interp(both_h, other.time_h, other.rplr)
    if record is not None:
        after = (record.time_h > history.origin_h) & (record.time_h <= time_h[-1])
        later = record.time_h[after], 100 * record.rplr[after]
    lives: dict[float, FloatArray | None] = {}
    for life in result.lives:
        ahead_h = (life.low_operating_h, life.median_operating_h, life.high_operating_h)
        ages_h = history.origin_h + np.array([np.inf if hours is None else hours for hours in ahead_h])
        lives[life.loss_percent] = ages_h if life.status == "forecast" else None
    return Sketch(
        model=result.model,
        now_h=history.origin_h,
        history=(result.measured.time_h, 100 * result.measured.rplr),
        later=later,
        forecast=(time_h, 100 * forecast.rplr[shown]),
        at_present_duty=at_present_duty,
        band=100 * forecast.band[:, shown],
        line=(time_h[[0, -1]], 100 * line(history, time_h[[0, -1]])),
        lives=lives,
    )
