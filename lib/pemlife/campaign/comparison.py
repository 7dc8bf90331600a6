"""Several stacks side by side: each one's rate and life, and the differences between groups of them."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from itertools import combinations
from pathlib import Path

import pandas as pd

from pemlife.arguments import argument, flags_in_use, spelled_as
from pemlife.campaign.groups import Difference, difference
from pemlife.core import Finding, InputError
from pemlife.forecast.ageing import Ageing, Interval
from pemlife.forecast.history import History
from pemlife.forecast.life import HOLD_H, RemainingLife, check_rule
from pemlife.forecast.outlook import Outlook, losses_of, outlook
from pemlife.health.clock import Gaps
from pemlife.health.rplr import Indicator, indicator
from pemlife.logs.headers import Options
from pemlife.logs.parts import Source
from pemlife.parallel import parallel_map

USUAL_CELL_V = 0.65  # at the rated current; it stands in where the number of cells is unknown


@dataclass(frozen=True, repr=False)
class Stack:
    """What a comparison keeps of one stack's outlook. Without `cells`, a cell is taken to give 0.65 V."""

    name: str
    group: str | None
    operating_h: float
    starts: int
    rated_current_a: float
    cells: int | None
    stack_voltage_v: float
    rate_uv_per_h_per_cell: Interval
    ageing: Ageing
    lives: tuple[RemainingLife, ...]
    findings: tuple[Finding, ...]
    failing_cells: tuple[int, ...]
    notes: tuple[str, ...]
    measured: History

    def __repr__(self) -> str:
        return f"{self.name}: {self.rate_uv_per_h_per_cell:.1f} µV/h per cell over {self.operating_h:,.0f} h"


@dataclass(frozen=True, repr=False)
class Comparison:
    """The stacks in the order given, a difference for each pair of groups, and why any log was left out."""

    stacks: tuple[Stack, ...]
    groups: tuple[str, ...]
    differences: tuple[Difference, ...]
    unreadable: Mapping[str, str]

    def table(self) -> pd.DataFrame:
        """A row for each stack: the whole test's rate, and the operating hours left to each loss."""
        return pd.DataFrame(_row(stack) for stack in self.stacks)

    def __repr__(self) -> str:
        lines = [
            f"Comparison of {len(self.stacks)} stacks; unreadable logs: {len(self.unreadable) or 'none'}"
        ]
        for pair in self.differences:
            first, second = pair.groups
            lines.append(f"{second} minus {first}: {pair.rate_uv_per_h_per_cell:.1f} µV/h per cell")
        return "\n  ".join(lines)

    def _repr_html_(self) -> str:
        shown = self.table().loc[:, :"rate_high"].fillna({"group": ""})
        return shown.to_html(index=False, border=0, float_format="{:,.1f}".format)


def _row(stack: Stack) -> dict[str, str | float | None]:
    rate = stack.rate_uv_per_h_per_cell
    row: dict[str, str | float | None] = {
        "stack": stack.name,
        "group": stack.group,
        "operating_h": stack.operating_h,
        "rate_uv_per_h_per_cell": rate.median,
        "rate_low": rate.low,
        "rate_high": rate.high,
        "rate_percent_per_kh": stack.ageing.mean_rate_percent_per_kh.median,
        "loss_percent": stack.ageing.loss_percent,
        "starts": stack.starts,
        "rated_current_a": stack.rated_current_a,
        "cells": stack.cells,
    }
    for life in stack.lives:
        name = f"life_to_{life.loss_percent:g}_percent"
        row[f"{name}_operating_h"] = life.median_operating_h
        row[f"{name}_low"] = life.low_operating_h
        row[f"{name}_high"] = life.high_operating_h
    return row


def compare(
    logs: str | Path | Sequence[str | Path] | Mapping[str, Source],
    groups: Mapping[str, str] | None = None,
    *,
    loss_percent: float | Sequence[float] | None = None,
    hold_h: float = HOLD_H,
    cells: int | None = None,
    rated_current_a: float | None = None,
    gaps: Gaps = "stopped",
    columns: Options | None = None,
    seed: int = 0,
    workers: int = -1,
) -> Comparison:
    """Forecast each stack, in parallel, and compare the groups' mean rates over the whole test.

    `logs` has a file or a folder for each stack, or maps names to logs. `groups` maps a group's name to
    a pattern of its stacks' names, such as "A*". A log that cannot be used is named and left out.
    """
    check_rule(losses_of(loss_percent), hold_h)
    named = dict(logs) if isinstance(logs, Mapping) else named_logs(logs)
    group_of = _assign(named, groups or {})
    read = partial(indicator, cells=cells, rated_current_a=rated_current_a, gaps=gaps, columns=columns)
    forecast = partial(outlook, loss_percent=loss_percent, hold_h=hold_h, seed=seed, with_backtest=False)
    jobs = [(name, group_of.get(name), source) for name, source in named.items()]
    one_stack = partial(_one_stack, read, forecast, flags_in_use())
    results = parallel_map(one_stack, jobs, "stacks", workers, try_first=workers == -1)

    stacks = tuple(result for result in results if isinstance(result, Stack))
    unreadable = {name: why for name, why in zip(named, results, strict=True) if isinstance(why, str)}
    if not stacks:
        causes = [f"{name}: {why}" for name, why in unreadable.items()]
        raise InputError("\n".join(["There is no log that can be used.", *causes]))
    rates = {
        group: [stack.rate_uv_per_h_per_cell for stack in stacks if stack.group == group]
        for group in groups or {}
    }
    differences = tuple(
        difference((first, second), rates[first], rates[second])
        for first, second in combinations(rates, 2)
        if rates[first] and rates[second]
    )
    return Comparison(stacks, tuple(rates), differences, unreadable)


def named_logs(logs: str | Path | Sequence[str | Path]) -> dict[str, Source]:
    """Each stack under its file's or folder's name. A lone folder holds a stack in each entry."""
    paths = [Path(logs)] if isinstance(logs, str | Path) else [Path(log) for log in logs]
    if len(paths) == 1 and paths[0].is_dir():
        paths = sorted(path for path in paths[0].iterdir() if not path.name.startswith((".", "~$")))
    places = Counter(path.resolve() for path in paths)
    if twice := [path for path in paths if places[path.resolve()] > 1]:
        raise InputError(f"{twice[0]} is given twice, and would count as two stacks.")
    # Where short names collide, as with a log.csv in each stack's folder, more of the path tells them apart.
    short = [path.resolve().name if path.is_dir() else path.stem for path in paths]
    with_folder = [f"{path.absolute().parent.name}/{name}" for path, name in zip(paths, short, strict=True)]
    names = next(names for names in (short, with_folder, paths) if len(set(names)) == len(paths))
    return {str(name): path for name, path in zip(names, paths, strict=True)}


def _assign(named: Mapping[str, Source], groups: Mapping[str, str]) -> dict[str, str]:
    """The group of each stack that has one. A pattern may match its name, its file's name or its path."""
    group_of: dict[str, str] = {}
    for group, pattern in groups.items():
        members = [name for name, source in named.items() if _matches(pattern, name, source)]
        if not members:
            raise InputError(
                f"In {argument('groups')}, {pattern!r} matches no stack. Their names are {', '.join(named)}."
            )
        for name in members:
            if group_of.setdefault(name, group) != group:
                raise InputError(f"{name} matches both groups {group_of[name]!r} and {group!r}.")
    return group_of


def _matches(pattern: str, name: str, source: Source) -> bool:
    if fnmatchcase(name, pattern):
        return True
    return isinstance(source, Path) and bool(pattern) and source.match(pattern)


def _one_stack(
    read: Callable[[Source], Indicator],
    forecast: Callable[[Indicator], Outlook],
    flags: Mapping[str, str],
    job: tuple[str, str | None, Source],
) -> Stack | str:
    """A stack's figures, or why its log cannot be used."""
    name, group, source = job
    try:
        with spelled_as(flags):
            health = read(source)
            result = forecast(health)
    except (InputError, OSError) as refusal:
        return str(refusal)
    state = result.ageing
    assumed_rate = state.mean_rate_percent_per_kh.times(10 * USUAL_CELL_V)  # 1 % in 1,000 h is 10 µV/h a volt
    return Stack(
        name=name,
        group=group,
        operating_h=health.operating_h,
        starts=len(health.starts_h),
        rated_current_a=health.rated_current_a,
        cells=health.cells,
        stack_voltage_v=health.reference_voltage_v,
        rate_uv_per_h_per_cell=state.mean_rate_uv_per_h_per_cell or assumed_rate,
        ageing=state,
        lives=result.lives,
        findings=result.findings,
        failing_cells=health.failing_cells,
        notes=health.notes,
        measured=result.measured,
    )
