"""A stack voltage that disagrees with the sum of its cells: which of the two is wrong, and what to use."""

from dataclasses import replace

import numpy as np

from pemlife.core import FloatArray
from pemlife.health.faults import episodes, is_lasting, reported, rough_curve
from pemlife.health.readings import Readings
from pemlife.health.robust import DAY, FEW, numbered, quantile, spread, stretches

PARTED = 0.02  # of the stack's voltage, beyond the usual difference from its cells
CABLE_DROP = 0.05  # the most by which a stack's voltage differs from the sum of all its cells


def with_cells_for_stack(readings: Readings, sum_v: FloatArray, parted: float) -> Readings:
    """Where the two differ by `parted`, or by a quarter of it for a day, use the one that did not jump.

    `sum_v` is the sum of all the cells, for each reading in use.
    """
    hour, first_h, last_h, current_a, stack_v, rows = readings.in_use(
        "hour", "first_h", "last_h", "current_a", "voltage_v", "rows"
    )
    agree = np.flatnonzero(np.abs(stack_v / sum_v - 1) < CABLE_DROP)
    if len(agree) == 0:
        return readings
    # Cables drop a voltage in proportion to the current, as on the first day on which the two agree.
    early = agree[numbered(hour[agree])[0] < DAY]
    cells_v = sum_v - current_a * quantile(((sum_v - stack_v) / current_a)[early], current_a[early] ** 2)
    noise = spread((stack_v / cells_v)[early])
    gap = np.where(np.isnan(sum_v), 0, np.nan_to_num(np.abs(stack_v / cells_v - 1), nan=np.inf))
    sound = (gap <= parted) & (stack_v > 0)
    if gap.max() <= parted / 4 or not sound.any():
        return readings

    usual_v = rough_curve(current_a[sound], stack_v[sound], rows[sound])(current_a)
    stack_level, cells_level = stack_v / usual_v, cells_v / usual_v
    stack_wrong, cells_wrong = np.zeros(len(gap), bool), np.zeros(len(gap), bool)
    for part in stretches(gap > np.clip(4 * noise, parted / 20, parted)):  # back to where it began
        lasting = np.ptp(hour[part]) > DAY and np.median(gap[part]) > parted / 4
        if gap[part].max() > parted or (lasting and np.median(gap[part][:FEW]) > parted / 4):
            stack_froze, cells_froze = (
                len(each[part]) > FEW and np.ptp(each[part]) == 0 for each in (stack_v, sum_v)
            )
            jumped = not stack_froze and _cells_jumped(stack_level, cells_level, part)
            (cells_wrong if cells_froze or jumped else stack_wrong)[part] = True

    mended, from_cells = readings.table.copy(), readings.among_used(stack_wrong)
    mended.loc[from_cells, "voltage_v"] = cells_v[stack_wrong]
    mended.loc[from_cells, ["low_v", "high_v"]] = np.nan  # those were the stack's
    readings = replace(readings, table=mended)
    for wrong, outcome in (
        (stack_wrong, "Check the stack's voltmeter. The cells' voltages are used."),
        (cells_wrong, "Check the cell monitor. The stack's voltage is used."),
    ):
        spans_h = [
            (first_h[at[0]], last_h[at].max())
            for at in episodes(first_h, last_h, wrong)
            if is_lasting(rows[at], readings.scan.step_h) and rows[at].sum() > rows[at[0] : at[-1]].sum() / 2
        ]
        what = "the stack's voltage disagrees with the sum of its cells"
        readings = readings.saying(*reported("stack_voltage", what, outcome, spans_h))
    return readings


def _cells_jumped(stack: FloatArray, cells: FloatArray, part: slice) -> bool:
    """Whether the cells' level jumped where the two part, or meet, and the stack's did not."""
    if part.start > 0:
        inside = slice(part.start, min(part.start + FEW, part.stop))
        outside = slice(max(part.start - FEW, 0), part.start)
    else:
        inside, outside = slice(max(part.stop - FEW, 0), part.stop), slice(part.stop, part.stop + FEW)
    stack_jump, cells_jump = (
        abs(np.median(level[inside]) - (np.median(level[outside]) if len(level[outside]) else 1))
        for level in (stack, cells)
    )
    return bool(cells_jump > max(2 * stack_jump, PARTED / 4))
