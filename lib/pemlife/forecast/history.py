"""What every forecaster is given, and what it gives back."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from pemlife.core import FloatArray, InputError
from pemlife.forecast.knowledge import Earlier, Plan
from pemlife.health.recoveries import usual_step_h

PATHS = 500
MAX_HORIZON_H = 100_000  # 11 years
MAX_HOLD_H = 2_000
MAX_HISTORY_H = 200_000
NETWORK_HOURS = 48  # the fewest values that a reservoir or a network is trained on
STRETCH_SPACING = 1.02  # each stretch lies this many times as far ahead as the one before
SHORTEST_STRETCH_H = 24


def check_horizon(horizon_h: float, longest_h: int = MAX_HORIZON_H) -> None:
    """Refuse a horizon that holds no hour, or that no stack will see."""
    if not 1 <= horizon_h <= longest_h:
        raise InputError(f"The horizon must be between 1 and {longest_h:,} h, not {horizon_h:g}.")


@dataclass(frozen=True)
class History:
    """Hourly RPLR up to an origin, on a clock that pauses while the stack is off. Hours may be absent.

    `stops_h` are the past and planned shutdowns that the user gave, or None. Planned ones are the only
    knowledge from after the origin that a forecaster gets. `starts_h` are the starts that the log itself
    shows. `rate_uncertainty_per_h` is one standard deviation of the slope that corrections may have left.
    `duty` has each hour's `load_changes`, `idle_h` and `high_load_h`, and `plan` the same from the origin on.
    `earlier` are finished stacks of the same kind.
    """

    time_h: FloatArray
    rplr: FloatArray
    origin_h: float
    stops_h: tuple[float, ...] | None = None
    starts_h: tuple[float, ...] = ()
    rate_uncertainty_per_h: float = 0.0
    duty: pd.DataFrame | None = None
    plan: Plan | None = None
    earlier: Earlier | None = None

    def __post_init__(self) -> None:
        if len(self.time_h) == 0 or len(self.time_h) != len(self.rplr):
            raise InputError(f"The history needs one RPLR for each time before {self.origin_h:g} h.")
        if not np.isfinite([self.time_h, self.rplr]).all() or (np.diff(self.time_h) <= 0).any():
            raise InputError("The history needs finite values at rising times; leave missing hours out.")
        if not self.time_h[-1] - 0.5 <= self.origin_h <= self.time_h[0] + MAX_HISTORY_H:
            raise InputError(
                f"The origin, {self.origin_h:g} h, must lie after the history's last value and within "
                f"{MAX_HISTORY_H:,} h of its first."
            )
        if not np.isfinite(self.stops_h or ()).all():
            raise InputError("Stops must be finite times in hours.")

    @property
    def span_h(self) -> float:
        """From the start of the first hour to the end of the last."""
        return float(self.time_h[-1] - self.time_h[0] + 1)

    @cached_property
    def step_h(self) -> float:
        """The usual time from one value to the next."""
        return usual_step_h(self.time_h)

    def until(self, origin_h: float) -> "History":
        """The hours that had ended by an earlier origin."""
        ended = self.time_h + 0.5 <= origin_h
        return replace(
            self,
            time_h=self.time_h[ended],
            rplr=self.rplr[ended],
            origin_h=float(origin_h),
            starts_h=tuple(start_h for start_h in self.starts_h if start_h < origin_h),
            duty=None if self.duty is None else self.duty[self.duty["time_h"] + 0.5 <= origin_h],
        )

    def regular(self) -> FloatArray:
        """RPLR at every hour from the first to the last, with straight lines across the gaps."""
        return np.interp(self.time_h[0] + np.arange(round(self.span_h)), self.time_h, self.rplr)

    def require(self, count: int, model: str) -> None:
        """Refuse a history that is too short for a model."""
        if len(self.rplr) < count:
            raise InputError(
                f"The history is too short for the {model} model: it has {len(self.rplr)} hourly values "
                f"up to {self.origin_h:g} h, and the minimum is {count}."
            )

    def future_h(self, horizon_h: float) -> FloatArray:
        """The middle of each hour in the horizon after the origin."""
        check_horizon(horizon_h, MAX_HORIZON_H + MAX_HOLD_H)  # judging a hold looks past the horizon
        first_h = np.floor(max(self.origin_h, self.time_h[-1]) + 0.5) + 0.5
        return first_h + np.arange(round(horizon_h))

    def stretches_h(self, horizon_h: float, hold_h: float, every_hour_h: int) -> FloatArray:
        """Every future hour at first, then stretches as long as the hold, and one at the horizon's end."""
        time_h = self.future_h(horizon_h + hold_h)
        wanted = np.zeros(len(time_h), dtype=bool)
        wanted[:every_hour_h] = wanted[round(horizon_h) - 1 :] = True
        first = float(every_hour_h)
        while first < horizon_h:
            wanted[round(first) : round(first + max(hold_h, SHORTEST_STRETCH_H))] = True
            first *= STRETCH_SPACING
        return time_h[wanted]


@dataclass(frozen=True)
class Forecast:
    """A best estimate of RPLR for each future hour, and equally likely paths (one a row) around it.

    `smooth` has the same paths without their noise and dips, which end no life.
    """

    time_h: FloatArray
    rplr: FloatArray
    paths: FloatArray
    smooth: FloatArray

    @cached_property
    def band(self) -> FloatArray:
        """The lower and the upper edge of the 90 % band, as two rows."""
        return np.sort(self.paths, axis=0)[[round(share * (len(self.paths) - 1)) for share in (0.05, 0.95)]]

    def first(self, hours: int) -> "Forecast":
        """The same forecast, cut short."""
        return Forecast(self.time_h[:hours], self.rplr[:hours], self.paths[:, :hours], self.smooth[:, :hours])


def mirrored(rng: np.random.Generator, *shape: int) -> FloatArray:
    """Normal draws with a row for each path. They come in opposite pairs, which steadies the median."""
    half = rng.normal(size=(PATHS // 2, *shape))
    return np.concatenate([half, -half])


def replay(residuals: FloatArray, steps: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Noise for each path, some `steps` ahead: past residuals from a random start, run forwards and back."""
    loop = np.concatenate([residuals, residuals[::-1]])
    starts = rng.integers(len(loop), size=(PATHS, 1))
    return np.tile(loop, 2)[starts + np.round(steps).astype(int) % len(loop)]
