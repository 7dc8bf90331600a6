"""A stack voltage that parts from the sum of its cells: which of the two is wrong, and what to use."""

from dataclasses import replace

import numpy as np
import pandas as pd

from pemlife.core import Finding, FloatArray
from pemlife.health.faults import episodes, is_code, is_lasting, reported, rough_curve
from pemlife.health.readings import Readings
from pemlife.health.robust import numbered, spread, stretches

PARTED = 0.02  # of the stack's voltage, beyond the usual difference from its cells
LEAP_SHARE = 0.25  # of that is enough for a sudden and lasting difference
CABLE_DROP = 0.05  # the most by which a stack's voltage differs from the sum of all its cells
FIRST_HOURS = 24
ONSET_READINGS = 5
LOADS_VARY = 0.1  # of the usual load
LONG_SHARE = 0.1  # of the rows


def with_cells_for_stack(readings: Readings, sum_v: FloatArray, complete: bool, parted: float) -> Readings:
    """Where the stack's column is the one at fault, take the voltage from its cells.

    `sum_v` is their sum for each reading in use, and `complete` says that they cover the whole stack.
    """
    loaded = np.flatnonzero(readings.used)
    table = readings.table.iloc[loaded]
    current_a, stack_v, rows = (table[name].to_numpy() for name in ("current_a", "sampled_v", "rows"))
    scaled = _scaled_to_the_stack(table, sum_v, complete)
    if scaled is None:
        return readings
    cells_v, noise, unknown_drop = scaled
    gap = np.nan_to_num(np.abs(stack_v / cells_v - 1), nan=np.inf) - unknown_drop
    gap[np.isnan(sum_v)] = 0
    sound = (gap <= parted) & (stack_v > 0)
    if gap.max() <= LEAP_SHARE * parted or not sound.any():
        return readings

    usual_v = rough_curve(current_a[sound], stack_v[sound], rows[sound])(current_a)
    stack_level, cells_level, hour = stack_v / usual_v, cells_v / usual_v, table["hour"].to_numpy()
    stack_wrong, cells_wrong = np.zeros(len(gap), bool), np.zeros(len(gap), bool)
    for part in stretches(gap > np.clip(4 * noise, parted / 20, parted)):  # back to where it began
        if gap[part].max() > parted or _leapt_for_good(gap[part], hour[part], LEAP_SHARE * parted):
            cells_frozen = len(sum_v[part]) > ONSET_READINGS and np.ptp(sum_v[part]) == 0
            blame_stack = not cells_frozen and _stack_is_wrong(
                stack_level, cells_level, part, complete, min(parted, gap[part].max())
            )
            (stack_wrong if blame_stack else cells_wrong)[part] = True

    # A column that was wrong for long may have been drifting before, so the cells then speak throughout.
    throughout = complete and np.average(stack_wrong, weights=rows) > LONG_SHARE
    from_cells = np.isfinite(sum_v) & ~cells_wrong if throughout else stack_wrong
    mended = readings.table.copy()
    mended.loc[loaded[from_cells], "voltage_v"] = cells_v[from_cells]
    mended.loc[loaded[from_cells], ["low_v", "high_v"]] = np.nan  # those were the stack's
    return replace(readings, table=mended).saying(
        *_findings(table, stack_wrong, readings.scan.step_h, "The cells' voltages are used."),
        *_findings(table, cells_wrong, readings.scan.step_h, "The stack's is used."),
    )


def _leapt_for_good(gap: FloatArray, hour: FloatArray, least: float) -> bool:
    """Whether a gap opened at once, and stayed open for over a day."""
    lasts = hour[-1] - hour[0] > FIRST_HOURS
    return bool(lasts and min(np.median(gap[:ONSET_READINGS]), np.median(gap)) > least)


def _scaled_to_the_stack(
    table: pd.DataFrame, sum_v: FloatArray, complete: bool
) -> tuple[FloatArray, float, FloatArray] | None:
    """The cells' sum on the stack's scale of the first day on which they agree; None if they never do.

    With it come the noise of that ratio, and how far it is unknown at loads that the day lacked.
    """
    current_a, stack_v = table["current_a"].to_numpy(), table["sampled_v"].to_numpy()
    ratio = stack_v / sum_v
    normal = 1.0 if complete else pd.Series(ratio[~is_code(stack_v)]).median()
    near = np.flatnonzero(np.abs(ratio - normal) < CABLE_DROP * normal)
    if len(near) == 0:
        return None
    early = near[numbered(table["hour"].to_numpy()[near])[0] < FIRST_HOURS]
    # Cables drop a voltage in proportion to the current.
    load = current_a / np.median(current_a[early])
    seen = load.clip(load[early].min(), load[early].max())
    slope = np.polyfit(load[early], ratio[early], 1)[0] if np.std(load[early]) > LOADS_VARY else 0.0
    at_no_load = ratio[early] - slope * load[early]
    scale = np.median(at_no_load) + slope * seen
    return sum_v * scale, spread(at_no_load) / normal, CABLE_DROP * np.abs(load - seen)


def _stack_is_wrong(stack: FloatArray, cells: FloatArray, part: slice, complete: bool, parted: float) -> bool:
    """Of two levels that part, the one that leapt is wrong. If neither did, the cells outvote the stack."""
    if np.isnan(stack[part]).any():
        return True
    if part.start > 0:
        inside = slice(part.start, min(part.start + ONSET_READINGS, part.stop))
        outside = slice(max(part.start - ONSET_READINGS, 0), part.start)
    else:
        inside = slice(max(part.stop - ONSET_READINGS, 0), part.stop)
        outside = slice(part.stop, part.stop + ONSET_READINGS)
    agreed = np.median(stack[outside]) if len(stack[outside]) else 1.0
    stack_leap, cells_leap = (abs(np.median(level[inside]) - agreed) for level in (stack, cells))
    if max(stack_leap, cells_leap) > parted / 2:
        return bool(stack_leap > cells_leap)
    return complete


def _findings(table: pd.DataFrame, wrong: np.ndarray, step_h: float, outcome: str) -> list[Finding]:
    first_h, last_h, rows = (table[name].to_numpy() for name in ("first_h", "last_h", "rows"))
    spans_h = []
    for at in episodes(first_h, last_h, wrong):
        unbroken = rows[at].sum() > rows[at[0] : at[-1] + 1].sum() / 2  # as scattered spikes are not
        if unbroken and is_lasting(rows[at], step_h):
            spans_h.append((first_h[at[0]], last_h[at].max()))
    what = "the stack's voltage parts from its cells'"
    return reported("stack_voltage", what, outcome, spans_h)
