"""The health indicator: hourly relative power-loss rate, RPLR = (P − P0) / P0 (CV-TriESN paper, Eq. 1).

P0 is the initial power at the same current, so RPLR = V / V0(I) − 1.
"""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from pemlife.core import Finding, InputError
from pemlife.health import readings as tallied
from pemlife.health.clock import Gaps, clock
from pemlife.health.duty import highest_regular_load_a, hourly_duty
from pemlife.health.loads import (
    NEAR_ZERO,
    SAME_LOAD,
    SPIKE,
    channel_means,
    median_by,
    quantile,
    tally,
    usual_load_a,
)
from pemlife.health.reference import first_hour, reference, starting_up, unsettled
from pemlife.health.tally import tally as tally_readings
from pemlife.logs.headers import Options
from pemlife.logs.parts import Source
from pemlife.logs.read import read_curve
from pemlife.logs.scan import FLIPPED, Scan, left_out_notes, load_sign, scan_log

IDLE = "at open circuit, near zero current or shut down"
START_UP = "from the start-up"
FAULT = "with a spike or a brief collapse"
OUTSIDE = "at loads outside the reference"


@dataclass(frozen=True)
class Indicator:
    """Unfiltered hourly RPLR (`time_h`, `rplr`), stamped mid-hour. Hours with no usable row are absent.

    `reference_voltage_v` is the stack voltage that RPLR 0 stands for at the usual load. `channels` has
    the hourly load, its spread and, if asked for, cells and sensors. `quality` has the facts of the notes.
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


def indicator(
    source: Source,
    *,
    until_h: float | datetime | str | None = None,
    rated_current_a: float | None = None,
    gaps: Gaps = "stopped",
    baseline: Literal["log", "curve"] = "log",
    loss_at: Literal["rated", "duty"] = "rated",
    polarization: Source | None = None,
    reference_power_w: float | None = None,
    cells: int | None = None,
    columns: Options | None = None,
    sensors: bool = False,
) -> Indicator:
    """Reduce a log of any length to hourly RPLR. Nothing after `until_h` has any effect.

    A load that first appears after the first hour needs a beginning-of-life curve, `polarization`.
    `reference_power_w` makes the indicator P / W − 1, for a constant load. `sensors` fills `channels`.
    """
    if reference_power_w is not None and polarization is not None:
        raise InputError("Give --reference-power or --polarization, not both: each sets the reference.")
    if reference_power_w is not None and not 0 < reference_power_w < np.inf:
        raise InputError(f"--reference-power must be a positive number of watts, not {reference_power_w}.")
    curve = None if polarization is None else read_curve(polarization, columns)
    scan = scan_log(
        source,
        lambda block: (
            tally(block),
            channel_means(block) if sensors else pd.DataFrame(),
            tally_readings(block),
        ),
        columns,
        until_h,
        sensors,
    )
    origin_h = _origin_h(scan, scan.until_h)
    loads = pd.concat([piece[0] for piece in scan.pieces], ignore_index=True)
    means = pd.concat([piece[1] for piece in scan.pieces])
    scan.pieces = [piece[2] for piece in scan.pieces]
    readings = tallied.readings_of(scan)
    notes = [*scan.notes, *(f"Curve: {note}" for note in curve.notes)] if curve else scan.notes
    if load_sign(loads["current_a"].to_numpy(), loads["rows"].to_numpy()) < 0:
        loads["current_a"] *= -1
        readings.table["current_a"] *= -1
        notes.append(FLIPPED)

    left_out: Counter[str] = Counter()
    loads = _under_load(loads, left_out)
    if reference_power_w is not None:
        loads = _at_constant_load(loads, left_out)
    loads, note = _against_reference(loads, curve.frame if curve else None, left_out)
    usual_a = quantile(loads["current_a"], loads["rows"])
    usual = loads.iloc[np.argmin(np.abs(loads["current_a"] - usual_a))]
    reference_v = float(usual["voltage_v"] / usual["ratio"])
    if reference_power_w is not None:
        loads = loads.assign(ratio=loads["current_a"] * loads["voltage_v"] / reference_power_w)
        if not 0.5 < (first_w := reference_v * usual_a) / reference_power_w < 1.5:
            raise InputError(
                f"--reference-power is {reference_power_w:g} W, but the log starts at {first_w:.4g} W."
            )
        reference_v, note = (
            reference_power_w / usual_a,
            f"The reference is the given {reference_power_w:g} W.",
        )
    hourly = (_hourly_mean(loads, "ratio") - 1).rename_axis("time_h").reset_index(name="rplr")
    hourly = hourly[hourly["time_h"] <= origin_h]
    if hourly.empty:
        raise InputError(
            f"The log has less than half an hour under load up to {origin_h:g} h; RPLR needs more."
        )
    notes += [note, *left_out_notes(left_out)]
    if origin_h - (last_h := hourly["time_h"].iloc[-1]) > max(24, 2 * scan.step_h):
        notes.append(
            f"No row after {last_h:,.1f} h could be used, so the indicator ends well before the origin."
        )
    channels = _duty(loads).join(means).loc[hourly["time_h"]].rename_axis("time_h").reset_index()
    cells = _cells(cells, scan.cells, reference_v)
    readings = readings.without(tallied.idling(readings.table["current_a"].to_numpy(), usual_a), IDLE)
    timing = clock(readings, gaps=gaps)
    rated_a = rated_current_a or highest_regular_load_a(readings.table[readings.used])
    age_h = float(timing.age_h(origin_h))
    middle_h = (timing.age_h(hourly["time_h"] - 0.5) + timing.age_h(hourly["time_h"] + 0.5)) / 2
    return Indicator(
        hourly.assign(operating_h=np.minimum(middle_h, age_h), step=0.0, doubt=0.0),
        origin_h,
        reference_v,
        cells,
        tuple(notes),
        channels,
        _quality(scan, left_out, hourly),
        tuple(scan.files),
        age_h,
        tuple(timing.starts_h.tolist()),
        scan.started_at,
        rated_a,
        tuple(scan.findings),
        (),
        hourly_duty(readings, timing, rated_a),
    )


def _origin_h(scan: Scan, until_h: float | None) -> float:
    if until_h is None:  # in a log of one row an hour or fewer, the last row stands for its whole hour
        return max(scan.end_h, np.floor(scan.end_h + 1e-8) + 0.5) if scan.step_h > 0.99 else scan.end_h
    if until_h > scan.log_end_h + scan.step_h + 1:
        raise InputError(f"--until {until_h:g} h lies beyond the end of the log, at {scan.log_end_h:g} h.")
    return float(until_h)


def _without(
    loads: pd.DataFrame, unwanted: np.ndarray | pd.Series, why: str, left_out: Counter[str]
) -> pd.DataFrame:
    left_out[why] += int(loads["rows"][unwanted].sum())
    return loads[~unwanted] if unwanted.any() else loads


def _under_load(loads: pd.DataFrame, left_out: Counter[str]) -> pd.DataFrame:
    """Leave out everything but normal running, as far as that shows without a reference."""
    sound = loads["rows"] * (~loads["spike"] & (loads["voltage_v"] > 0))
    usual_a = usual_load_a(loads["current_a"], sound)
    loads = _without(loads, loads["current_a"] < NEAR_ZERO * usual_a, IDLE, left_out)
    loads = _without(loads, loads["spike"], FAULT, left_out)
    if loads.empty:
        raise InputError(
            "The log has no row with both a current and a positive voltage, so there is no reference power."
        )
    dead = loads["voltage_v"] <= max(0.2 * quantile(loads["voltage_v"], loads["rows"], 0.9), 0)
    loads = _without(loads, dead, IDLE, left_out)
    loads = _without(loads, starting_up(loads), START_UP, left_out)
    cold = first_hour(loads).copy()
    cold[cold] = unsettled(loads[cold])
    return _without(loads, cold, START_UP, left_out)


def _against_reference(
    loads: pd.DataFrame, curve: pd.DataFrame | None, left_out: Counter[str]
) -> tuple[pd.DataFrame, str]:
    """Add `ratio`, V / V0, and leave out the rows where it would not mean ageing."""
    found = reference(loads, first_hour(loads), curve)
    loads = loads.assign(ratio=loads["voltage_v"] / found.voltage_v, held=found.held)
    rows, known = loads["rows"], loads["ratio"].notna()
    if rows[~known].sum() > rows.sum() / 2:
        low_a, high_a = (quantile(loads["current_a"][~known], rows[~known], share) for share in (0.05, 0.95))
        raise InputError(
            f"There is no reference power for {rows[~known].sum() / rows.sum():.0%} of the rows under load, "
            f"at {low_a:.3g} to {high_a:.3g} A: "
            + ("the first hour" if curve is None else "the curve")
            + " does not cover them. Give a beginning-of-life curve that does, with --polarization."
        )
    in_hour = rows.groupby(loads["hour"]).transform("sum")
    if rows[found.held].sum() > 0.9 * rows.sum():  # among set points, other brief loads are ramps and sweeps
        alike = rows.groupby([loads["hour"], np.log(loads["current_a"]) // SAME_LOAD]).transform("sum")
        known &= found.held | (alike > in_hour / 4)
    known &= (rows * known).groupby(loads["hour"]).transform("sum") > in_hour / 10  # a sweep passing through
    loads = _without(loads, ~known, OUTSIDE, left_out)
    ratio = loads["ratio"].to_numpy()
    typical = median_by(loads["hour"].to_numpy(), ratio, loads["rows"].to_numpy())
    # A spike can hide among changes of load until the load is taken out. Loss itself varies with load.
    limit = np.where((loads["rows"] <= 2) & ~loads["held"], SPIKE, 0.08)
    stray = (np.abs(ratio - typical) > limit + np.abs(typical - 1)) | (np.abs(ratio - 1) > 0.6)
    return _without(loads, stray, FAULT, left_out), found.note


def _hourly_mean(loads: pd.DataFrame, name: str) -> pd.Series:
    middle_h = loads["hour"] + 0.5
    return (loads[name] * loads["rows"]).groupby(middle_h).sum() / loads["rows"].groupby(middle_h).sum()


def _duty(loads: pd.DataFrame) -> pd.DataFrame:
    mean_a = _hourly_mean(loads, "current_a")
    variance = _hourly_mean(loads.assign(square=loads["current_a"] ** 2), "square") - mean_a**2
    return pd.DataFrame({"current_a": mean_a, "current_spread_a": np.sqrt(variance.clip(lower=0))})


def _quality(scan: Scan, left_out: Counter[str], hourly: pd.DataFrame) -> dict[str, float]:
    return {
        "Rows used": scan.rows - left_out.total(),
        **{f"Rows left out {why}": count for why, count in (scan.left_out + left_out).items()},
        "Hours with a value": len(hourly),
        "Hours without one": round(np.ptp(hourly["time_h"])) + 1 - len(hourly),
        "Usual time step (s)": round(scan.step_h * 3600, 3),
    }


def _at_constant_load(loads: pd.DataFrame, left_out: Counter[str]) -> pd.DataFrame:
    """The hours at the usual load, which may have a ripple."""
    usual_a, mean_a = quantile(loads["current_a"], loads["rows"]), _hourly_mean(loads, "current_a")
    other = (loads["hour"] + 0.5).map((mean_a / mean_a.median() - 1).abs() > SAME_LOAD)
    swing = quantile((loads["current_a"] / usual_a - 1).abs(), loads["rows"], 0.75)
    if swing > 0.15 or np.average(other, weights=loads["rows"]) > 0.25:
        raise InputError(
            "--reference-power is for a constant load, but this load changes. "
            "Leave it out, or give --polarization instead."
        )
    return _without(loads, other, OUTSIDE, left_out)


def _cells(given: int | None, counted: int | None, stack_v: float) -> int | None:
    if given is None:
        return counted or (1 if stack_v < 1 else None)
    if given < 1 or not 0.25 < stack_v / given < 1.25:
        raise InputError(
            f"--cells {given} does not fit a stack voltage of {stack_v:.3g} V under load. Check both."
        )
    return given
