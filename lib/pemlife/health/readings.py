"""A log of any length as one small table, on which the four steps work."""

from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

import numpy as np
import pandas as pd

from pemlife.arguments import argument
from pemlife.core import Finding, FloatArray, InputError
from pemlife.health.robust import quantile
from pemlife.health.tally import IDLE_SHARE, tally
from pemlife.logs.channels import Rows
from pemlife.logs.clock import hour_of
from pemlife.logs.headers import Options
from pemlife.logs.headers.settings import settings_of
from pemlife.logs.parts import Source
from pemlife.logs.scan import LOG_ROLES, Cache, Scan, scan_log

# Why a reading is left out. Each completes "Left out 12 rows ...".
USED = ""
IDLE = "at open circuit, near zero current or shut down"
SENTINEL = "with a value that no stack gives"
FROZEN = "with a frozen voltage"
CLIPPED = "at the top of the voltmeter's range"
DRAWN = "on a straight line through a gap"
PULSE = "from short-circuit pulses"
OFF_CURVE = "whose voltage does not fit their current"
SPIKE = "with a spike or a brief collapse"
PASSING = "from ramps and sweeps"
WARM_UP = "from a warm-up"
OTHER_LOAD = "at loads outside the reference"
EARLIER_STACK = "from before the jump back to new"
REASONS = (
    USED,
    IDLE,
    SENTINEL,
    FROZEN,
    CLIPPED,
    DRAWN,
    PULSE,
    OFF_CURVE,
    SPIKE,
    PASSING,
    WARM_UP,
    OTHER_LOAD,
    EARLIER_STACK,
)

TALLIED = (
    "hour",
    "first_h",
    "last_h",
    "rows",
    "current_a",
    "voltage_v",
    "swing_a",
    "low_v",
    "high_v",
    "first_counter_h",
    "last_counter_h",
    "serial",
)
BOOKKEEPING = ("row", "run", "repeated", "spell", "step_h")


class EndsEarlier(InputError):
    """The log ends before the origin that was asked for."""


@dataclass(frozen=True)
class Readings:
    """A log up to its origin. Each reading is the mean of the rows of one hour at one current and voltage.

    `table` has `hour`, `first_h`, `last_h`, `rows`, `current_a`, `voltage_v` and `left_out`, which is
    empty for a reading in use and else says why not. `channels` has its cells and sensors, row for row.
    """

    table: pd.DataFrame
    channels: pd.DataFrame
    origin_h: float
    scan: Scan
    notes: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()
    cells: int | None = None

    @cached_property
    def _codes(self) -> np.ndarray:
        return self.table["left_out"].array.codes

    @property
    def used(self) -> np.ndarray:
        """Which readings are still in use."""
        return self.left_out_as(USED)

    def left_out_as(self, reason: str) -> np.ndarray:
        return self._codes == REASONS.index(reason)

    def in_use(self, *names: str) -> list[np.ndarray]:
        """These columns of the readings in use."""
        used = self.used
        if not used.any():
            raise InputError(
                "The log has no row with both a current and a positive voltage that a stack could give."
            )
        return [self.table[name].to_numpy()[used] for name in names]

    def among_used(self, marked: np.ndarray) -> np.ndarray:
        """A mask over the readings in use, as one over all."""
        mask = self.used
        mask[mask] = marked
        return mask

    def without(self, unwanted: np.ndarray, reason: str) -> "Readings":
        """Leave out these readings too. One that is out already keeps its first reason."""
        newly = unwanted & self.used
        if not newly.any():
            return self
        codes = np.where(newly, REASONS.index(reason), self._codes)
        return replace(self, table=self.table.assign(left_out=pd.Categorical.from_codes(codes, REASONS)))

    def saying(self, *said: str | Finding) -> "Readings":
        """Add notes and findings."""
        return replace(
            self,
            notes=(*self.notes, *(each for each in said if isinstance(each, str))),
            findings=(*self.findings, *(each for each in said if isinstance(each, Finding))),
        )


def gather(
    source: Source,
    *,
    until_h: float | datetime | str | None = None,
    columns: Options | None = None,
    sensors: bool = True,
    cache: Cache = None,
    swaps: bool = False,
) -> Readings:
    """Read a log in one pass, keeping only its readings. Nothing after `until_h` has any effect.

    The folder `cache` keeps each file's readings for later runs. With `swaps`, a column of serial numbers may
    name one stack after another; the table then tells them apart by its `serial`.
    """
    rows, scan = scan_log(
        source, settings_of(columns, LOG_ROLES, sensors=sensors), tally, until_h, cache, swaps
    )
    rows["hour"] = _on_the_logs_hours(rows)
    table = pd.DataFrame({name: rows.pop(name) for name in TALLIED if name in rows})
    table["left_out"] = pd.Categorical.from_codes(np.zeros(len(table), np.int8), REASONS)
    channels = pd.DataFrame({name: rows[name] for name in rows if name not in BOOKKEEPING}, table.index)
    return Readings(table, channels, _origin_h(scan), scan, tuple(scan.notes), tuple(scan.findings))


def _on_the_logs_hours(rows: Rows) -> FloatArray:
    """A part has the hours of its own clock. Each counts as the log's nearest hour that it has rows in."""
    own = pd.DataFrame({name: rows[name] for name in ("hour", "first_h", "last_h")}).groupby("hour")
    earliest, latest = hour_of(own["first_h"].transform("min")), hour_of(own["last_h"].transform("max"))
    return np.maximum.accumulate(hour_of(rows["hour"] + 0.5).clip(earliest, latest))


def _origin_h(scan: Scan) -> float:
    if scan.until_h is None:  # in a log of one row an hour or fewer, the last row stands for its whole hour
        return max(scan.end_h, np.floor(scan.end_h + 1e-8) + 0.5) if scan.step_h > 0.99 else scan.end_h
    if scan.until_h > scan.log_end_h + scan.step_h + 1:
        raise EndsEarlier(
            f"{argument('until_h', scan.until_h)} lies beyond the end of the log, at {scan.log_end_h:g} h."
        )
    return float(scan.until_h)


def usual_load_a(current_a: FloatArray, rows: np.ndarray) -> float:
    """The current that half of the charge was drawn below, so time spent idle does not count."""
    charge = rows * current_a.clip(min=0)
    return quantile(current_a, charge) if charge.sum() > 0 else np.inf


def idling(current_a: FloatArray, usual_a: float, idle_share: float = IDLE_SHARE) -> np.ndarray:
    """Which currents are next to nothing."""
    return current_a < idle_share * usual_a
