"""Whether parts belong together. Their voltage can get them refused, and never puts them in order."""

from collections import defaultdict
from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl

from pemlife.arguments import column_setting
from pemlife.core import InputError
from pemlife.logs.channels import MAX_CURRENT_A, MAX_VOLTAGE_V
from pemlife.logs.clock.laps import SEVERAL_STACKS, Lap, Run, span_h
from pemlife.logs.clock.names import Naming
from pemlife.logs.headers import listed

CLEAR_CHANGE = 0.003  # of the voltage; a smaller change proves nothing
TEST_H = 48  # a shorter part is no ageing test of its own
SAME_LOAD, MOST_CHANGE = 0.02, 0.3
ERROR_CODES_A = (99.9, 99.99, 999, 999.9, 999.99, 1000)
SAMPLES, LASTING_SAMPLES = 2000, 15  # of a run, at most


def _samples(groups: list[list[Run]]) -> pd.DataFrame:
    """The sampled rows that were under load, with the number of their group."""
    samples = [
        run.table.gather_every(len(run.table) // SAMPLES + 1).select(
            "^(current_a|voltage_v)$", time_h=pl.col("first_h") + run.offset_h, group=n
        )
        for n, group in enumerate(groups)
        for run in group
    ]
    rows = pd.DataFrame({column.name: column.to_numpy() for column in pl.concat(samples)})
    size_a = rows["current_a"].abs()
    sound = (size_a < MAX_CURRENT_A) & ~size_a.isin(ERROR_CODES_A)
    if "voltage_v" in rows:
        sound &= rows["voltage_v"].between(0.05, MAX_VOLTAGE_V)
    return rows[sound & (size_a > 0.05 * size_a[sound].quantile(0.9))]


def _start_afresh(laps: list[Lap]) -> bool:
    """Whether the voltage jumps between laps by over half of what they lose, while their starts fall by less.

    A lap's start and end are its first and last tenth, over the whole log's voltage at the same load.
    That hides the ageing between loads which come at different ages, so starts are compared load by load.
    """
    rows = _samples(laps)
    voltage_v = rows.get("voltage_v", rows["time_h"] * np.nan)
    load = np.log(rows["current_a"].abs()) // SAME_LOAD
    ratio = voltage_v / voltage_v.groupby(load).transform("median")
    rows = rows[(ratio - 1).abs() < MOST_CHANGE]  # the others are a sensor's error codes
    ratio = ratio[rows.index]
    time_h = rows["time_h"].groupby(rows["group"])
    first_h, last_h = time_h.transform("min"), time_h.transform("max")
    share = (rows["time_h"] - first_h) / (last_h - first_h)
    starts, ends = (
        ratio[tenth].groupby(rows["group"][tenth]).median().reindex(range(len(laps))).to_numpy()
        for tenth in (share <= 0.1, share >= 0.9)
    )
    loss, jump = np.median(starts - ends), np.median(np.abs(starts[1:] - ends[:-1]))
    first, last = (
        ratio[(share <= 0.1) & (rows["group"] == n)].groupby(load).median() for n in (0, len(laps) - 1)
    )
    return bool(loss > CLEAR_CHANGE and jump > loss / 2 > (first - last).dropna().median())


def check_order(laps: list[Lap], naming: Naming) -> None:
    """Refuse parts that each restart the clock, if nothing orders them or they look like several stacks."""
    if len(laps) == 1 or any(before[-1].part is lap[0].part for before, lap in pairwise(laps)):
        return
    if not naming.series and not _arranged([lap[0] for lap in laps]):
        raise _refusal(laps, "each start their clock again, and their names give no order", "restarts")
    may_be_stacks = len(set(naming.stacks.values())) > 1
    if (may_be_stacks or _are_long(laps)) and _start_afresh(laps):
        raise _refusal(laps, "each start their clock again, and their voltage too", "restarts")


def _arranged(runs: list[Run]) -> bool:
    """Whether someone chose this order of like tables. A folder or a shell's *.csv is only alphabetical."""
    if len({frozenset(run.part.names) for run in runs}) > 1:
        return False
    names = list(dict.fromkeys(run.file.name for run in runs))
    alphabetical = names in (sorted(names), sorted(names, key=str.casefold))
    return len(names) == 1 or not (alphabetical or any(run.file.found for run in runs))


def check_one_stack(runs: list[Run], naming: Naming, restarts: bool) -> None:
    """Refuse runs, already on one clock, whose names and voltage show one stack after another."""
    by_name = defaultdict(list)
    for run in runs:
        by_name[naming.stacks[run.part.name]].append(run)
    stacks = list({span_h(stack): stack for stack in by_name.values()}.values())  # a copy counts once
    stacks.sort(key=span_h)
    if len(stacks) < 2 or not _are_long(stacks):
        return
    if naming.count_stacks and restarts:  # a weaker stack can start where a better one ended
        raise _refusal(stacks, "each start their clock again, and are named as stacks", "restarts")
    if _start_afresh(stacks):
        raise _refusal(
            stacks, "each start at the voltage of a new stack", "restarts" if restarts else "continues"
        )


def _are_long(laps: list[Lap]) -> bool:
    return bool(np.median([np.ptp(span_h(lap)) for lap in laps]) >= TEST_H)


def _refusal(laps: list[Lap], why: str, rule: str) -> InputError:
    parts = [lap[0].part for lap in laps]
    message = (
        f"{listed([part.name for part in parts], 6)} {why}. {SEVERAL_STACKS} If this is one stack, move out "
        f"what is not its log, number its parts in order and join them with {column_setting('clock', rule)}."
    )
    if sheet := parts[0].sheet:
        message += f" To read one sheet, use {column_setting('sheet', sheet)}."
    return InputError(message)


def runs_to_rectify(runs: list[Run]) -> set[Run]:
    """Where the load is logged with both signs for long, the runs in which it is negative."""
    if len({sign for run in runs for sign in np.unique(run.table["current_a"].to_numpy() < 0)}) < 2:
        return set()
    rows = _samples([[run] for run in runs])
    negative, run_number = rows["current_a"] < 0, rows["group"]
    spell = (negative.ne(negative.shift()) | run_number.diff().ne(0)).cumsum()
    spell_rows, run_rows = (negative.groupby(by).transform("size") for by in (spell, run_number))
    lasting = spell_rows >= np.minimum(LASTING_SAMPLES, run_rows)
    if negative[lasting].nunique() < 2:
        return set()
    return {runs[n] for n in run_number[lasting & negative].unique()}
