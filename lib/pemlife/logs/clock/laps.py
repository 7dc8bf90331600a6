"""What a log's clock did where it went back: it restarted, passed midnight, or its rows overlap."""

from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from itertools import pairwise

import numpy as np
import polars as pl

from pemlife.arguments import column_setting
from pemlife.core import InputError
from pemlife.logs.clock import CALENDAR_H
from pemlife.logs.parts import File
from pemlife.logs.rows import Part
from pemlife.logs.signals import usual_step_h
from pemlife.logs.values.dates import is_date, is_stamp

EPOCH = datetime(1970, 1, 1)
OVERLAP_H = 1.5  # a clock that goes back by less has repeated some rows, or left daylight saving
SAME_VALUE = 2e-5  # as a share of the value: two exports can round differently
NEAR_START = 0.05  # a clock has restarted if it goes back into this share of its lap
SEVERAL_STACKS = "Several stacks go to `pemlife compare`."


@dataclass(eq=False)
class Run:
    """The reduced rows of a stretch in which a part's clock goes forward. `offset_h` puts it on the log's."""

    part: Part
    file: File
    table: pl.DataFrame
    offset_h: float = 0.0
    written_h: tuple[float, float] = field(init=False)

    def __post_init__(self) -> None:
        self.written_h = self.table["first_h"].to_numpy().min(), self.table["last_h"].to_numpy().max()

    @property
    def first_h(self) -> float:
        return self.written_h[0] + self.offset_h

    @property
    def last_h(self) -> float:
        return self.written_h[1] + self.offset_h

    @property
    def step_h(self) -> float:
        return usual_step_h(self.table["step_h"].to_numpy()[:100])

    @property
    def rows(self) -> int:
        return int(self.table["rows"].sum())


Lap = list[Run]  # the runs between two restarts of the clock


def span_h(runs: list[Run]) -> tuple[float, float]:
    return min(run.first_h for run in runs), max(run.last_h for run in runs)


def on_calendar(run: Run) -> bool:
    return run.first_h > CALENDAR_H or is_date(run.part.first_time)


def count_days(runs: list[Run], days: dict[str, date]) -> bool:
    """If the clock is a time of day, add the days: those in the parts' names, and one at each midnight."""
    for run in runs:
        if not is_stamp(run.part.first_time) or on_calendar(run) or run.last_h > 24:
            return False
    goes_back = [run for before, run in pairwise(runs) if run.first_h <= before.last_h]
    is_stopwatch = not goes_back or all(run.first_h <= run.step_h for run in [runs[0], *goes_back])
    if is_stopwatch and not days:
        return False
    for before, run in zip([None, *runs], runs, strict=False):
        if days and (before is None or days[before.part.name] != days[run.part.name]):
            run.offset_h = (days[run.part.name] - EPOCH.date()) / timedelta(hours=1)
        elif before:
            past_midnight = before.written_h[1] - run.written_h[0] > OVERLAP_H
            run.offset_h = before.offset_h + 24 if past_midnight else before.offset_h
    return True


def laps_of(runs: list[Run], rule: str) -> list[Lap]:
    """The runs, grouped wherever the clock starts again. `rule` is "restarts", "continues" or empty."""
    laps, reached_h = [runs[:1]], runs[0].last_h
    for run in runs[1:]:
        goes_back = run.first_h <= reached_h
        if goes_back and (rule == "restarts" if rule else _restarts(run, laps[-1])):
            laps.append([])
            reached_h = run.last_h
        laps[-1].append(run)
        reached_h = max(reached_h, run.last_h)
    if not rule:
        for lap in laps:
            _check_fit(lap)
    return laps


def _restarts(run: Run, lap: Lap) -> bool:
    """Whether a run that goes back belongs after the lap, as against among its rows."""
    shared_h = {old: min(old.last_h, run.last_h) - max(old.first_h, run.first_h) for old in lap}
    old = max(lap, key=shared_h.__getitem__)
    if shared_h[old] <= 0:
        return False
    (first_h, last_h), repeats = span_h(lap), _repeats(run, old)
    back_at_start = run.first_h <= first_h + NEAR_START * (last_h - first_h) + 2 * old.step_h
    if back_at_start and run.first_h < CALENDAR_H:
        return not repeats or _is_frozen(run)
    shorter_h = min(run.last_h - run.first_h, old.last_h - old.first_h)
    if not repeats and old.part is not run.part and shared_h[old] > max(OVERLAP_H, shorter_h / 2):
        raise InputError(
            f"{old.part.name!r} and {run.part.name!r} hold different values for the same hours. "
            f"{SEVERAL_STACKS} If this is one stack, leave one out, or merge them with "
            f"{column_setting('clock', 'continues')}."
        )
    return False


def _repeats(run: Run, old: Run) -> bool:
    """Whether the same times hold the same values, as in a second export of the same hours."""

    def timed(run: Run) -> pl.DataFrame:
        table = run.table.filter(~pl.col("repeated"))
        moments = ((pl.col("first_h", "last_h") + run.offset_h) * 1e5).round()
        return table.select(moments, "rows", pl.col("^(current_a|voltage_v)$").fill_nan(None))

    both = timed(run).join(timed(old), on=["first_h", "last_h", "rows"]).drop_nulls()
    if both.is_empty():
        return False
    tolerance = SAME_VALUE / np.sqrt(both["rows"].to_numpy())  # rounding averages out, as noise does
    for name in {"voltage_v", "current_a"} & set(both.columns):
        new, seen = both[name].to_numpy(), both[f"{name}_right"].to_numpy()
        if np.mean(np.abs(new - seen) <= tolerance * np.abs(new)) <= 0.9:
            return False
    return True


def _is_frozen(run: Run) -> bool:
    """Whether its values never change, so that their being the same as another run's proves nothing."""
    values = run.table.select("^(current_a|voltage_v)$")
    return len(values) > 1 and values.n_unique() == 1


def _check_fit(lap: Lap) -> None:
    """Rows out of order fit in among the others. If they end long before, the clock may have restarted."""
    opener = lap[0]
    earlier = [run for run in lap if run.first_h < opener.first_h]
    if not earlier or on_calendar(opener):
        return
    if opener.first_h - span_h(earlier)[1] > max(opener.last_h - opener.first_h, 2 * opener.step_h):
        raise InputError(
            f"In {earlier[0].part.name!r}, the time goes back to {earlier[0].first_h:g} h after rows from "
            f"{opener.first_h:g} to {opener.last_h:g} h. If this is one stack, say whether its clock started "
            f"again, with {column_setting('clock', 'restarts')}, or the rows are out of order, with "
            f"{column_setting('clock', 'continues')}."
        )


def follow_on(laps: list[Lap]) -> None:
    """Shift each lap so that it starts one time step after the one before."""
    for before, lap in pairwise(laps):
        shift(lap, span_h(before)[1] + before[0].step_h - span_h(lap)[0])


def shift(runs: list[Run], by_h: float) -> None:
    for run in runs:
        run.offset_h += by_h
