"""Single cells: faulty channels, the count, their check on the stack's voltage, and which ones fail."""

from dataclasses import replace

import numpy as np
import pandas as pd

from pemlife.core import Finding, FloatArray
from pemlife.health.faults import episodes, hours, is_code, is_lasting, reported, rough_curve
from pemlife.health.readings import Readings
from pemlife.health.robust import numbered, running_median, spread, stretches, widened
from pemlife.logs.read import cell_voltages

PARTED = 0.02  # of the stack's voltage, beyond the usual difference from its cells
CABLE_DROP = 0.05  # the most by which a stack's voltage differs from the sum of all its cells
NOTABLE_DIFFERENCE = 0.005
IN_USE_SHARE = 0.1  # of the readings: a channel with fewer possible values is not wired
CELL_DROPOUT_V = 0.1  # a cell that leaves the others by more, while the stack shows nothing, is misread
FIRST_HOURS = 24
ONSET_READINGS = 5

FAILING_MV = 8.0  # the least by which a failing cell has fallen further than the median cell
FAILING_SPREADS = 3.5  # and the least, in standard deviations of all cells' falls
AHEAD_OF_THE_NEXT = 2.0  # or, where all cells scatter widely, as a multiple of the next one's
LATEST_SHARES = (1, 1 / 2, 1 / 4, 1 / 8)  # of the test: a cell may have begun to fail late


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
    return _with_cells_for_stack(readings, loaded, sum_v, complete, parted)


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


def _with_cells_for_stack(
    readings: Readings, loaded: np.ndarray, sum_v: FloatArray, complete: bool, parted: float
) -> Readings:
    """Where the stack's column parts from its cells and is the one at fault, take the voltage from them."""
    table = readings.table.iloc[loaded]
    current_a, stack_v = table["current_a"].to_numpy(), table["sampled_v"].to_numpy()
    ratio = stack_v / sum_v
    normal = 1.0 if complete else pd.Series(ratio[~is_code(stack_v)]).median()
    near = np.flatnonzero(np.abs(ratio - normal) < CABLE_DROP * normal)
    if len(near) == 0:
        return readings
    early = near[numbered(table["hour"].to_numpy()[near])[0] < FIRST_HOURS]

    # Cables drop a voltage in proportion to the current, which only the loads of the first hours can tell.
    load = current_a / np.median(current_a[early])
    seen = load.clip(load[early].min(), load[early].max())
    slope = np.polyfit(load[early], ratio[early], 1)[0] if np.std(load[early]) > 0.1 else 0.0
    cells_say_v = sum_v * (np.median(ratio[early] - slope * load[early]) + slope * seen)
    gap = np.nan_to_num(np.abs(stack_v / cells_say_v - 1), nan=np.inf)
    gap[np.isnan(sum_v)] = 0
    unknown_drop = CABLE_DROP * np.abs(load - seen)
    apart = gap > parted + unknown_drop
    sound = ~apart & (stack_v > 0)
    if not apart.any() or not sound.any():
        return readings

    usual_v = rough_curve(current_a[sound], stack_v[sound], table["rows"].to_numpy()[sound])(current_a)
    stack_wrong, cells_wrong = np.zeros(len(gap), bool), np.zeros(len(gap), bool)
    noise = 4 * spread(ratio[early] - slope * load[early]) / normal
    for part in stretches(gap > np.clip(noise, parted / 20, parted) + unknown_drop):  # back to where it began
        if apart[part].any():
            blame_stack = _stack_is_wrong(
                stack_v / usual_v, cells_say_v / usual_v, sum_v, part, complete, parted
            )
            (stack_wrong if blame_stack else cells_wrong)[part] = True

    # A column that was wrong for long may have been drifting before, so the cells then speak throughout.
    throughout = complete and np.average(stack_wrong, weights=table["rows"]) > IN_USE_SHARE
    from_cells = np.isfinite(sum_v) & ~cells_wrong if throughout else stack_wrong
    mended = readings.table.copy()
    mended.loc[loaded[from_cells], "voltage_v"] = cells_say_v[from_cells]
    mended.loc[loaded[from_cells], ["low_v", "high_v"]] = np.nan  # those were the stack's
    first_h, last_h, rows = (table[name].to_numpy() for name in ("first_h", "last_h", "rows"))
    what = f"the stack's voltage parts from its cells' by over {100 * parted:g} %"
    for wrong, outcome in (
        (stack_wrong, "The cells' voltages are used."),
        (cells_wrong, "The stack's is used."),
    ):
        spans_h = [
            (first_h[at[0]], last_h[at].max())
            for at in episodes(first_h, last_h, wrong)
            if is_lasting(rows[at], readings.scan.step_h) and _unbroken(at, rows)
        ]
        readings = readings.saying(*reported("stack_voltage", what, outcome, spans_h))
    return replace(readings, table=mended)


def _unbroken(at: np.ndarray, rows: np.ndarray) -> bool:
    """Whether these readings are most of the rows from the first to the last, as scattered spikes are not."""
    return bool(rows[at].sum() > rows[at[0] : at[-1] + 1].sum() / 2)


def _stack_is_wrong(
    stack: FloatArray, cells: FloatArray, sum_v: FloatArray, part: slice, complete: bool, parted: float
) -> bool:
    """Of two levels that part, the one that leapt is wrong. If neither did, the cells outvote the stack."""
    if np.isnan(stack[part]).any():
        return True
    if part.stop - part.start > ONSET_READINGS and np.ptp(sum_v[part]) == 0:
        return False  # the cells are frozen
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


def failing_cells(
    offsets_v: pd.DataFrame, *, failing_mv: float = FAILING_MV, spreads: float = FAILING_SPREADS
) -> tuple[int, ...]:
    """The cells that fall faster than the rest, fastest first, from hourly voltages above the median cell's.

    A cell fails if over the whole test, or its last half, quarter or eighth, it has fallen further than the
    median cell by `failing_mv`, and stands out: by `spreads` standard deviations of all the cells' falls, or
    by twice the next cell's.
    """
    count = len(offsets_v)
    if offsets_v.shape[1] < 3 or count < 6:
        return ()
    pace = pd.Series(0.0, offsets_v.columns)
    for share in LATEST_SHARES:
        latest = offsets_v.iloc[-max(round(share * count), 6) :]
        end = max(len(latest) // 8, 3)
        fall_mv = 1e3 * (latest.iloc[:end].median() - latest.iloc[-end:].median()).dropna()
        fall_mv = (fall_mv - fall_mv.median()).sort_values(ascending=False)
        outlying = fall_mv > spreads * spread(fall_mv)
        ahead = fall_mv > AHEAD_OF_THE_NEXT * fall_mv.shift(-1)
        notable = fall_mv > failing_mv
        failing = fall_mv[notable & (outlying | (ahead & notable)[::-1].cummax()[::-1])]
        pace[failing.index] = np.maximum(pace[failing.index], failing / len(latest))
    return tuple(cell_number(name) for name in pace[pace > 0].sort_values(ascending=False).index)
