"""The screen of the cells' channels: those that are unused or faulty, and how many cells they cover."""

from dataclasses import replace

import numpy as np
import pandas as pd

from pemlife.core import Finding, FloatArray
from pemlife.health.faults import episodes, hours, reported
from pemlife.health.parted import CABLE_DROP, FIRST_HOURS, ONSET_READINGS, PARTED, with_cells_for_stack
from pemlife.health.readings import Readings
from pemlife.health.robust import running_median, widened
from pemlife.logs.read import cell_voltages

NOTABLE_DIFFERENCE = 0.005  # between the stack and the sum of its cells
IN_USE_SHARE = 0.1  # of the readings: a channel with fewer possible values is not wired
CELL_DROPOUT_V = 0.1  # a cell that leaves the others by more, while the stack shows nothing, is misread


def cell_number(name: object) -> int:
    """4 for `cell_4_v`."""
    return int(str(name).split("_")[1])


def ranked_cell_v(cells_v: np.ndarray, share: float = 0.5) -> FloatArray:
    """In each row, the voltage that this share of the cells lie below; NaN for a row that has none."""
    ordered, count = np.sort(cells_v, axis=1), np.isfinite(cells_v).sum(axis=1)  # NaN sorts last
    rank = np.round(share * (count - 1).clip(min=0)).astype(int)
    return ordered[np.arange(len(cells_v)), rank].astype(float)


def screen_cells(readings: Readings, parted: float = PARTED) -> Readings:
    """Drop unused channels, blank misread ones, count the cells, and let them check the stack's column."""
    loaded = np.flatnonzero(readings.used)
    logged = cell_voltages(readings.channels)
    if logged.shape[1] == 0 or len(loaded) == 0:
        return readings
    table = readings.table.iloc[loaded]
    first_h, last_h, stack_v = (table[name].to_numpy() for name in ("first_h", "last_h", "sampled_v"))
    cells_v = logged.to_numpy()[loaded]
    possible = np.isfinite(cells_v).sum(axis=0)
    wired = possible > IN_USE_SHARE * possible.max()
    readings = replace(readings, channels=readings.channels.drop(columns=logged.columns[~wired]))
    if not wired.all():
        readings = readings.saying(_unused(logged.columns[~wired], first_h[0]))
    if not wired.any():
        return readings
    names, cells_v = logged.columns[wired], cells_v[:, wired]

    middle_v = ranked_cell_v(cells_v, 0.75)  # faulty channels read low, and may be most of a few
    offsets_v = cells_v - middle_v[:, None].astype(np.float32)
    usual_offsets_v = pd.DataFrame(offsets_v[:: max(len(loaded) // 2000, 1)]).median().fillna(0).to_numpy()
    departures_v = offsets_v - usual_offsets_v.astype(np.float32)
    alike_v = len(names) * middle_v + usual_offsets_v.sum()  # the sum if each cell kept its usual place
    adds_up = np.abs(stack_v / alike_v - 1) < CABLE_DROP
    complete = adds_up.mean() > IN_USE_SHARE

    misread = np.isnan(cells_v) & np.isfinite(middle_v)[:, None]
    if complete:
        misread |= _dropouts(departures_v, stack_v - alike_v, adds_up)
    for column in np.flatnonzero(misread.any(axis=0)):
        spans_h = [(first_h[at[0]], last_h[at].max()) for at in episodes(first_h, last_h, misread[:, column])]
        what = f"the channel of cell {cell_number(names[column])} is faulty"
        readings = readings.saying(
            *reported("cell_channel", what, "Its values there are not used.", spans_h, most=2)
        )
        readings.channels.loc[loaded[misread[:, column]], names[column]] = np.nan

    # A channel may be on its way out just before and after it is seen to be faulty.
    suspect = widened(misread.any(axis=1), ONSET_READINGS)
    sum_v = alike_v + np.where(suspect, 0, departures_v.sum(axis=1))
    readings = replace(readings, cells=_count(stack_v, sum_v, len(names), len(wired)))
    if complete:
        readings = readings.saying(
            *_difference_note((sum_v - stack_v)[adds_up], stack_v[adds_up], first_h[adds_up])
        )
    return with_cells_for_stack(readings, sum_v, complete, parted)


def _difference_note(excess_v: FloatArray, stack_v: FloatArray, time_h: FloatArray) -> list[str]:
    """A sentence if the cells do not quite add up, throughout or from some time on."""
    differs = np.abs(running_median(excess_v, FIRST_HOURS + 1)) > NOTABLE_DIFFERENCE * stack_v
    if differs.mean() < IN_USE_SHARE:
        return []
    excess = np.median(excess_v[differs])
    return [
        f"From {hours(time_h[differs][0])} h, the stack voltage is {1e3 * abs(excess):,.0f} mV "
        f"{'below' if excess > 0 else 'above'} the sum of the cell voltages."
    ]


def _unused(names: pd.Index, time_h: float) -> Finding:
    numbers = [str(cell_number(name)) for name in names]
    shown = (
        ", ".join(numbers) if len(numbers) <= 6 else f"{numbers[0]} to {numbers[-1]} ({len(numbers)} in all)"
    )
    text = f"These cell channels read no cell's voltage, and are taken as unused: {shown}."
    return Finding("unused_channels", float(time_h), text)


def _dropouts(departures_v: np.ndarray, stack_departure_v: FloatArray, adds_up: np.ndarray) -> np.ndarray:
    """Cells that leave their usual place by far, in readings whose stack voltage does not move with them."""
    far = np.abs(departures_v) > CELL_DROPOUT_V
    cells_say_v = np.where(far, departures_v, 0).sum(axis=1)
    stack_says_v = stack_departure_v - np.median(stack_departure_v[adds_up])
    confirmed = np.abs(stack_says_v - cells_say_v) < np.abs(cells_say_v) / 2
    return far & ~confirmed[:, None]


def _count(stack_v: FloatArray, sum_v: FloatArray, wired: int, channels: int) -> int | None:
    """How many cells the stack has, if its channels cover it. A dead channel may still stand for a cell."""
    cells = wired * stack_v / sum_v
    fitting = cells[(cells > wired * (1 - CABLE_DROP)) & (cells < channels * (1 + CABLE_DROP / 2))]
    if len(fitting) < IN_USE_SHARE * len(cells):
        return None
    return int(np.clip(np.round(np.median(fitting)), wired, channels))
