"""The screen of the cells' channels: those that are unused or faulty, and how many cells they cover."""

from dataclasses import replace

import numpy as np
import pandas as pd

from pemlife.core import Finding, FloatArray, InputError
from pemlife.health.faults import episodes, hours, reported
from pemlife.health.parted import CABLE_DROP, PARTED, with_cells_for_stack
from pemlife.health.readings import Readings
from pemlife.health.robust import DAY, FEW, running_median, widened
from pemlife.logs.read import cell_voltages

NOTABLE_DIFFERENCE = 0.005  # between the stack and the sum of its cells
IN_USE_SHARE = 0.1  # of the readings: a channel with fewer possible values is not wired
HIGHEST_CELL_V = 1.3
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
    first_h, last_h, stack_v = (table[name].to_numpy() for name in ("first_h", "last_h", "voltage_v"))
    cells_v = logged.to_numpy()[loaded]
    _refuse_an_electrolyser(cells_v, stack_v)
    cells_v[cells_v > HIGHEST_CELL_V] = np.nan
    possible = np.isfinite(cells_v)
    wired = (possible.sum(axis=0) > IN_USE_SHARE * possible.sum(axis=0).max()) | possible[:FEW].all(axis=0)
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
    excess_v = stack_v - alike_v - np.nansum(departures_v, axis=1)
    misread = np.isnan(cells_v) & np.isfinite(middle_v)[:, None]
    # Only channels that cover the whole stack can speak for it. Its cables may cost it a little.
    all_read = ~misread.any(axis=1)
    adds_up = all_read & (excess_v > -CABLE_DROP * stack_v) & (excess_v < middle_v / 2)
    complete = 2 * adds_up.sum() > all_read.sum() or adds_up[:DAY].mean() > 1 / 2
    if complete:
        misread, departures_v = _checked_by_the_stack(departures_v, excess_v - np.median(excess_v[adds_up]))
        misread &= np.isfinite(middle_v)[:, None]
        for column in np.flatnonzero(np.any(np.isnan(cells_v) & ~misread, axis=0)):
            implied_v = middle_v + usual_offsets_v[column] + departures_v[:, column]
            readings.channels.loc[loaded, names[column]] = implied_v.astype(np.float32)
    for column in np.flatnonzero(misread.any(axis=0)):
        spans_h = [(first_h[at[0]], last_h[at].max()) for at in episodes(first_h, last_h, misread[:, column])]
        what = f"the channel of cell {cell_number(names[column])} is faulty"
        readings = readings.saying(
            *reported("cell_channel", what, "Check its wiring. Those values are not used.", spans_h, most=2)
        )
        readings.channels.loc[loaded[misread[:, column]], names[column]] = np.nan

    # A channel may be on its way out just before and after it is seen to be faulty.
    for column in np.flatnonzero(misread.any(axis=0)):
        departures_v[widened(misread[:, column], FEW), column] = 0
    sum_v = alike_v + departures_v.sum(axis=1)
    readings = replace(readings, cells=_count(stack_v, sum_v, len(names), len(wired)))
    if not complete:
        return readings
    notes = _difference_note((sum_v - stack_v)[adds_up], stack_v[adds_up], first_h[adds_up])
    return with_cells_for_stack(readings.saying(*notes), sum_v, parted)


def _refuse_an_electrolyser(cells_v: np.ndarray, stack_v: FloatArray) -> None:
    """A channel that spans several fuel cells reads as high, but does not rise with age."""
    first_v, last_v = np.median(stack_v[:DAY]), np.median(stack_v[-DAY:])
    cell_v = np.median(np.nan_to_num(ranked_cell_v(cells_v[:DAY], 0.5)))
    if cell_v > HIGHEST_CELL_V and last_v >= first_v:
        raise InputError(
            f"The cells read {cell_v:.2g} V under load, and rise with age, as an electrolyser's do. "
            "pemlife is for fuel cells, which give under 1.3 V."
        )


def _difference_note(excess_v: FloatArray, stack_v: FloatArray, time_h: FloatArray) -> list[str]:
    """A sentence if the cells do not quite add up, throughout or from some time on."""
    differs = np.abs(running_median(excess_v, DAY + 1)) > NOTABLE_DIFFERENCE * stack_v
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
    return Finding("unused_channels", float(time_h), text, routine=True)


def _checked_by_the_stack(departures_v: np.ndarray, excess_v: FloatArray) -> tuple[np.ndarray, np.ndarray]:
    """Which cells are misread, and each one's departure from its usual place.

    A cell that leaves that place by far is misread if the stack, by its `excess_v` over the cells, has not
    moved with it. One that falls out of its channel's range with the stack is dying, by as much as the stack.
    """
    blank, far = np.isnan(departures_v), np.abs(departures_v) > CELL_DROPOUT_V
    denied = -excess_v[:, None] / np.where(far, departures_v, np.inf)  # the share that the stack lacks
    alone = np.abs(denied - 1) < 1 / 4
    misread = np.where(alone.any(axis=1, keepdims=True), alone, denied > 1 / 2)
    implied_v = (excess_v / blank.sum(axis=1).clip(min=1))[:, None]
    dying = blank & (implied_v < -3 * CELL_DROPOUT_V) & (implied_v > -2 * HIGHEST_CELL_V)
    return misread | (blank & ~dying), np.where(dying, implied_v, departures_v)


def _count(stack_v: FloatArray, sum_v: FloatArray, wired: int, channels: int) -> int | None:
    """How many cells the stack has, if its channels cover it. A dead channel may still stand for a cell."""
    cells = wired * stack_v / sum_v
    fitting = cells[(cells > wired * (1 - CABLE_DROP)) & (cells < channels * (1 + CABLE_DROP / 2))]
    if len(fitting) < IN_USE_SHARE * len(cells):
        return None
    return int(np.clip(np.round(np.median(fitting)), wired, channels))
