"""How a stack has aged so far, read from the fitted default model."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from pemlife.core import FloatArray
from pemlife.forecast.models.recovery import RecoveryModel
from pemlife.forecast.timeline import Timeline
from pemlife.health.robust import spread
from pemlife.health.rplr import Indicator

LATEST_H = 5  # the loss so far is the median of these hours, as far as they lie in the present run
FALLING_VALUES = 4
DIP_SPREADS, LEAST_NOISE = 4, 1e-4
SHARPEST_RATE = 0.02  # of itself, either way


class Interval(NamedTuple):
    """A best estimate and the ends of its 90 % interval."""

    median: float
    low: float
    high: float

    @classmethod
    def of(cls, draws: FloatArray) -> "Interval":
        return cls(*np.quantile(draws, [0.5, 0.05, 0.95]).tolist())

    def times(self, factor: float) -> "Interval":
        return Interval(factor * self.median, factor * self.low, factor * self.high)

    def __neg__(self) -> "Interval":
        return Interval(-self.median, -self.high, -self.low)

    def __format__(self, digits: str) -> str:
        """`f"{rate:.1f}"` gives "20.2 (18.9 to 21.4)"."""
        median, low, high = (format(value, f"z{digits or '.3g'}") for value in self)
        return f"{median} ({low} to {high})"

    def __repr__(self) -> str:
        return f"Interval(median={self.median:.4g}, low={self.low:.4g}, high={self.high:.4g})"


@dataclass(frozen=True, repr=False)
class Ageing:
    """The loss so far and the rates of irreversible loss, per operating hour.

    `rate_…` is the present rate, and `mean_rate_…` the whole test's. Figures per cell are None where the
    number of cells is unknown. The reversible loss, which a stop would give back, is None until a stop has
    shown it. So is its share of the loss, also where there is no loss. The irreversible loss is the whole
    test's rate times its hours, plus `early_percent` from before the log or its first hours, plus any dip.
    """

    loss_percent: float
    rate_percent_per_kh: Interval
    rate_uv_per_h_per_cell: Interval | None
    recoverable_share: float | None
    past_stops_h: tuple[float, ...]
    in_dip: bool
    mean_rate_percent_per_kh: Interval
    mean_rate_uv_per_h_per_cell: Interval | None
    irreversible_percent: float
    reversible_mv: float | None
    reversible_mv_per_cell: float | None
    early_percent: float

    def table(self) -> pd.DataFrame:
        """Each figure that is known, in words and with its unit."""
        rows = {
            "loss so far (%)": (self.loss_percent, ".2f"),
            "of which irreversible (%)": (self.irreversible_percent, ".2f"),
            "reversible loss (mV)": (self.reversible_mv, ".1f"),
            "present rate (% in 1,000 h)": (self.rate_percent_per_kh, ".2f"),
            "whole test's rate (% in 1,000 h)": (self.mean_rate_percent_per_kh, ".2f"),
            "present rate (µV/h per cell)": (self.rate_uv_per_h_per_cell, ".1f"),
            "whole test's rate (µV/h per cell)": (self.mean_rate_uv_per_h_per_cell, ".1f"),
        }
        shown = {name: format(value, digits) for name, (value, digits) in rows.items() if value is not None}
        return pd.DataFrame({"value (90 % interval)": shown})

    def __repr__(self) -> str:
        return self.table().to_string()

    def _repr_html_(self) -> str:
        return self.table().to_html(border=0)


def ageing(model: RecoveryModel, step_loss: float, health: Indicator, timeline: Timeline) -> Ageing:
    """Read a fitted model. `step_loss` is what the lasting steps cost that were taken out of its history."""
    history, stops_h, stack_v = model.history, model.past_stops_h, health.reference_voltage_v
    cell_v = stack_v / health.cells if health.cells else None
    latest = history.time_h > max(history.time_h[-1] - LATEST_H, stops_h.max(initial=-np.inf))
    loss, now_h = -float(np.median(history.rplr[latest])), history.time_h[-1:]
    changes = np.diff(history.rplr)
    if (changes[1 - FALLING_VALUES :] < -DIP_SPREADS * max(spread(changes), LEAST_NOISE)).all():
        loss = -float(history.rplr[-1])  # a median would lag behind a collapse
    reversible = None
    if model.gain_is_known:
        reversible = max(float(model.irreversible(now_h, with_dips=True).mean()) + loss, 0)
    rate = _no_sharper(model.rate_per_h())
    mean_rate = _no_sharper(model.mean_rate_per_h() + step_loss / history.span_h)
    return Ageing(
        loss_percent=100 * loss,
        rate_percent_per_kh=rate.times(1e5),
        rate_uv_per_h_per_cell=rate.times(1e6 * cell_v) if cell_v else None,
        recoverable_share=min(reversible / loss, 1) if reversible is not None and loss > 0 else None,
        past_stops_h=tuple(timeline.log_h(stops_h).tolist()),
        in_dip=_ends_in_dip(model),
        mean_rate_percent_per_kh=mean_rate.times(1e5),
        mean_rate_uv_per_h_per_cell=mean_rate.times(1e6 * cell_v) if cell_v else None,
        irreversible_percent=100 * (loss - (reversible or 0)),
        reversible_mv=_in_mv(reversible, stack_v),
        reversible_mv_per_cell=_in_mv(reversible, cell_v),
        early_percent=-100 * float(np.median(model.irreversible(now_h)) + mean_rate.median * history.span_h),
    )


def _ends_in_dip(model: RecoveryModel) -> bool:
    """Whether the last value lies far below the trend on at least a quarter of the paths."""
    now_h, noise = model.history.time_h[-1:], max(spread(model.residuals), LEAST_NOISE)
    depth = model.trends.at(now_h) - model.trends.at(now_h, with_dips=True) - model.residuals[-1]
    return bool(np.quantile(depth, 0.75) > DIP_SPREADS * noise)


def _no_sharper(draws: FloatArray) -> Interval:
    """The interval of a rate, widened to what the bench's sensors and its count of hours can support."""
    median, low, high = Interval.of(draws)
    least = SHARPEST_RATE * abs(median)
    return Interval(median, min(low, median - least), max(high, median + least))


def _in_mv(loss: float | None, voltage_v: float | None) -> float | None:
    return None if loss is None or voltage_v is None else 1000 * loss * voltage_v
