"""Step 4, aggregate: hourly means of the normalised voltage, against that of the new stack."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd

from pemlife.arguments import argument
from pemlife.core import Finding, FloatArray, InputError
from pemlife.health.duty import hourly_duty
from pemlife.health.failing import FAILING_MV, failing_cells
from pemlife.health.normalise import LossAt, Normalised
from pemlife.health.readings import REASONS, USED, Readings
from pemlife.health.reference import SHORT_HOUR, Reference, reference_of
from pemlife.health.robust import DAY, numbered
from pemlife.logs.scan import left_out_notes

CELL_RANGE_V = (0.25, 1.25)


@dataclass(frozen=True)
class Indicator:
    """A stack's health, hour by hour, up to `origin_h` on the log's clock, when its age is `operating_h`.

    `hourly` has a row for each hour with a usable reading: its middle `time_h`; the unfiltered `rplr`, where
    −0.05 is a loss of 5 %; its age `operating_h`; the lasting unexplained `step` that `rplr` holds; and
    `doubt`, one standard deviation of its corrections. `reference_voltage_v` is the stack's at an `rplr` of
    zero and the rated current. `channels` has the hourly load, cells and sensors, and `duty` the hours run.
    `cell_offsets_v` has each cell's voltage above the median cell's, row for row with `hourly`, and `loads`
    the hourly `voltage_v` at each `load_a` in regular use.
    """

    hourly: pd.DataFrame
    origin_h: float
    reference_voltage_v: float
    cells: int | None
    notes: tuple[str, ...]
    channels: pd.DataFrame = field(default_factory=pd.DataFrame)
    quality: dict[str, float] = field(default_factory=dict)
    files: tuple[Path, ...] = ()
    operating_h: float = 0.0
    starts_h: tuple[float, ...] = ()
    started_at: datetime | None = None
    rated_current_a: float = 0.0
    findings: tuple[Finding, ...] = ()
    failing_cells: tuple[int, ...] = ()
    duty: pd.DataFrame = field(default_factory=pd.DataFrame)
    channel_names: dict[str, str] = field(default_factory=dict)  # the log's own header of each channel
    cell_offsets_v: pd.DataFrame = field(default_factory=pd.DataFrame)
    loads: pd.DataFrame = field(default_factory=pd.DataFrame)
    loss_at: LossAt = "rated"


def aggregate(
    normalised: Normalised,
    *,
    reference_voltage_v: float | None = None,
    cells: int | None = None,
    short_hour: float = SHORT_HOUR,
    failing_mv: float = FAILING_MV,
) -> Indicator:
    """Average each hour, and divide by `reference_voltage_v` or else by the new stack's voltage.

    A first hour with under `short_hour` of the usual rows is joined by the second. A failing cell has fallen
    at least `failing_mv` further than the median cell.
    """
    readings, clock, rated_a = normalised.readings, normalised.clock, normalised.rated_current_a
    used = readings.table[readings.used]
    number, weight = numbered(used["hour"].to_numpy())[0], used["weight"].to_numpy()
    voltage_v = np.bincount(number, weight * used["normal_v"]) / np.bincount(number, weight)
    done = normalised.hourly
    if reference_voltage_v is None:
        reference = reference_of(normalised, voltage_v, np.bincount(number, used["rows"]), short_hour)
    else:
        reference = Reference(reference_voltage_v)
    readings, reference_voltage_v = readings.saying(clock.note, *reference.said), reference.voltage_v
    notes = list(readings.notes)

    ratio, age_h = voltage_v / reference_voltage_v, float(clock.age_h(readings.origin_h))
    hourly = pd.DataFrame(
        {
            "time_h": done["time_h"],
            "rplr": ratio - 1,
            "operating_h": np.minimum(done["operating_h"], age_h),
            "step": ratio * -np.expm1(-done["step"]),
            "doubt": np.hypot(done["uncertainty"], reference.error),
        }
    )
    ended = (hourly["time_h"] <= readings.origin_h).to_numpy()
    duty = hourly_duty(readings, clock, rated_a)
    if not ended.any() or duty.empty:
        raise InputError(
            f"The log has less than half an hour under load up to {readings.origin_h:g} h; RPLR needs more."
        )
    hourly = hourly[ended]

    rows_by_reason = np.bincount(readings.table["left_out"].cat.codes, readings.table["rows"])
    left_out = Counter({why: int(rows) for why, rows in zip(REASONS, rows_by_reason, strict=False) if rows})
    rows_used = left_out.pop(USED)
    notes += left_out_notes(left_out)
    if age_h - hourly["operating_h"].iloc[-1] > max(DAY, 2 * readings.scan.step_h):
        notes.append(
            f"No row after {hourly['time_h'].iloc[-1]:,.1f} h could be used, "
            "so the indicator ends well before the origin."
        )
    quality = {
        "Rows used": rows_used,
        **{f"Rows left out {why}": count for why, count in (readings.scan.left_out + left_out).items()},
        "Hours with a value": len(hourly),
        "Hours of running without one": max(len(duty) - len(hourly), 0),
        "Usual time step (s)": round(readings.scan.step_h * 3600, 3),
        "Starts after a stop": len(clock.starts_h),
    }
    return Indicator(
        hourly=hourly,
        origin_h=readings.origin_h,
        reference_voltage_v=reference_voltage_v,
        cells=_cells(cells, readings.cells, reference_voltage_v),
        notes=tuple(notes),
        channels=_channels(readings, number, done["time_h"].to_numpy())[ended],
        quality=quality,
        files=tuple(readings.scan.files),
        operating_h=age_h,
        starts_h=tuple(clock.starts_h.tolist()),
        started_at=readings.scan.started_at,
        rated_current_a=rated_a,
        findings=tuple(sorted(readings.findings, key=lambda finding: finding.time_h)),
        failing_cells=failing_cells(normalised.cell_offsets_v[ended], failing_mv=failing_mv),
        duty=duty,
        channel_names=dict(readings.scan.names),
        cell_offsets_v=normalised.cell_offsets_v[ended],
        loads=normalised.loads[normalised.loads["time_h"].isin(hourly["time_h"])],
        loss_at=normalised.loss_at,
    )


def _channels(readings: Readings, number: np.ndarray, time_h: FloatArray) -> pd.DataFrame:
    """Hourly means of the load, and of the cells and sensors weighted by charge."""
    used = readings.used
    current_a, rows = readings.table["current_a"].to_numpy()[used], readings.table["rows"].to_numpy()[used]

    def mean(values: FloatArray, weight: FloatArray) -> FloatArray:
        known = np.isfinite(values)
        with np.errstate(invalid="ignore"):
            return np.bincount(number, np.where(known, weight * values, 0)) / np.bincount(
                number, weight * known
            )

    mean_a = mean(current_a, rows)
    spread_a = np.sqrt(mean((current_a - mean_a[number]) ** 2, rows))
    others = {
        name: mean(values.to_numpy()[used], rows * current_a) for name, values in readings.channels.items()
    }
    return pd.DataFrame({"time_h": time_h, "current_a": mean_a, "current_spread_a": spread_a, **others})


def _cells(given: int | None, counted: int | None, stack_v: float) -> int | None:
    if given is None:
        return counted or (1 if stack_v < 1 else None)
    if given < 1 or not CELL_RANGE_V[0] < stack_v / given < CELL_RANGE_V[1]:
        raise InputError(
            f"{argument('cells', given)} does not fit a stack voltage of {stack_v:.3g} V under load. "
            "Check both, and that this is no electrolyser."
        )
    return given
