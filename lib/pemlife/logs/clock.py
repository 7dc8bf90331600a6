"""One clock for a log whose time continues, restarts or overlaps, between its parts or inside one."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from pemlife.core import FloatArray, InputError

TICK_H = 1e-8  # times closer than this are one time: it absorbs the rounding of seconds to hours
CALENDAR_H = 250_000  # later times count from 1900 or 1970, not from the start of a test
LEAP_H = 4400
OPENING_ROWS = 200_000


def hour_of(time_h: FloatArray) -> FloatArray:
    """The start of the whole hour that each time falls in."""
    return np.floor(time_h + TICK_H)


def usual_step_h(time_h: FloatArray) -> float:
    steps = np.diff(np.unique(time_h[:5000]))
    return float(np.median(steps)) if len(steps) else 0.0


def set_span_h(time_h: FloatArray) -> tuple[float, float]:
    """The span in which a calendar clock was set: the rest lies years away, or starts on New Year's Day."""
    days = np.sort(time_h[np.isfinite(time_h)])
    eras = np.split(days, np.flatnonzero(np.diff(days) > LEAP_H) + 1)
    main = max(eras, key=lambda era: (era[0] > CALENDAR_H, len(era)))

    def is_set(era: FloatArray) -> bool:
        new_year = pd.Timestamp(era[0] + 24, unit="h").dayofyear <= 2
        return era is main or not (new_year or abs(era[0] - main[0]) > 5 * 8766)

    kept = [era for era in eras if is_set(era)]
    return kept[0][0], kept[-1][-1]


def runs(chunks: Iterable[pd.DataFrame]) -> Iterator[tuple[pd.DataFrame, bool]]:
    """A part's chunks, cut where an orderly clock jumps back and runs on; True marks each new run."""
    held, fresh = None, True
    for chunk in chunks:
        frame = pd.concat([held, chunk], ignore_index=True)
        time_h = frame["time_h"].to_numpy()
        back = np.flatnonzero(time_h[1:] < time_h[:-1]) + 1
        start = 0
        for at in back if len(back) < 1 + len(frame) / 20 else ():  # more jumps mean shuffled rows
            around = time_h[max(at - 4, 0) : at + 4]
            if len(around) == 8 and (np.diff(around) < 0).sum() == 1 and around[-1] < around[3]:
                yield frame.iloc[start:at], fresh
                start, fresh = int(at), True
        if len(frame) - start > 20:  # the last rows wait, since a jump shows only with rows after it
            yield frame.iloc[start:-7], fresh
            start, fresh = len(frame) - 7, False
        held = frame.iloc[start:]
    if held is not None:
        yield held, fresh


@dataclass
class Clock:
    """What has been seen since the clock last started. `rule` is "restarts", "continues" or empty."""

    rule: str
    offset_h: float = 0.0
    restarts: int = 0
    spans_h: list[tuple[float, float]] = field(default_factory=list)
    opening: pd.DataFrame | None = None

    def place(self, run: pd.DataFrame, fresh: bool) -> pd.DataFrame:
        """The run on the log's clock. After a restart it follows one time step after the rows before it."""
        start_h, end_h = run["time_h"].min(), run["time_h"].max()
        if self.opening is not None:
            first_h, last_h = self.spans_h[0][0], max(end for _, end in self.spans_h)
            if (start_h > CALENDAR_H) != (first_h > CALENDAR_H) and fresh:
                raise InputError(
                    "the time is a date in some rows and elapsed in others. Use one kind throughout."
                )
            if fresh and start_h <= last_h < CALENDAR_H and self._restarted(run, self.opening):
                self.offset_h += last_h + usual_step_h(self.opening["time_h"].to_numpy()) - start_h
                self.restarts, self.spans_h, self.opening = self.restarts + 1, [], None
        self.spans_h.append((start_h, end_h))
        if self.opening is None or len(self.opening) < OPENING_ROWS:
            self.opening = pd.concat([self.opening, run.iloc[:OPENING_ROWS]])
        return run.assign(time_h=run["time_h"] + self.offset_h) if self.offset_h else run

    def _restarted(self, run: pd.DataFrame, opening: pd.DataFrame) -> bool:
        if self.rule:
            return self.rule == "restarts"
        start_h, end_h = run["time_h"].min(), run["time_h"].max()
        starts_h, ends_h = np.transpose(self.spans_h)
        first_h, length_h = starts_h.min(), ends_h.max() - starts_h.min()
        near_h = 0.05 * length_h + 2 * usual_step_h(opening["time_h"].to_numpy())
        shared_h = (np.minimum(ends_h, end_h) - np.maximum(starts_h, start_h)).clip(0).sum()
        if start_h > first_h + near_h or _repeats(run, opening):
            return False
        if shared_h == 0 and end_h > first_h - near_h:  # rows out of order that fit in
            return False
        if start_h > first_h - near_h and set(run.columns) == set(opening.columns) and shared_h > 0:
            return True
        raise InputError(
            f"the time goes back to {start_h:g} h after rows from {first_h:g} to {ends_h.max():g} h. "
            "If this is one stack, say whether its clock started again, with --column clock=restarts, "
            "or the rows are out of order, with --column clock=continues."
        )


def _repeats(run: pd.DataFrame, earlier: pd.DataFrame) -> bool:
    """Whether rows at the same times hold the same values, as in a second export of the same hours."""
    old = earlier.dropna(subset=["current_a", "voltage_v"]).sort_values("time_h")
    new = run[run["time_h"].between(old["time_h"].min(), old["time_h"].max())].dropna(subset="voltage_v")
    if new.empty:
        return False
    return (
        np.abs(np.interp(new["time_h"], old["time_h"], old["voltage_v"]) - new["voltage_v"]) < 1e-5
    ).mean() > 0.9
