"""Several stacks side by side: each one's rate and life, and the differences between groups of them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import lru_cache, partial
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from pemlife.arguments import argument
from pemlife.campaign.groups import Difference, Obstacle, difference, life_difference
from pemlife.campaign.stacks import (
    FAILED_EARLY,
    Logs,
    Stack,
    checked_losses,
    copies_among,
    forecast_stack,
    named_logs,
    no_usable_log,
    try_each,
)
from pemlife.core import InputError
from pemlife.forecast.life import HOLD_H
from pemlife.health.clock import Gaps
from pemlife.health.rplr import indicator
from pemlife.logs.headers import Options
from pemlife.logs.parts import Source
from pemlife.logs.scan import Cache

SAME_AGE = 1.1  # a test that is no more than this many times as long counts whole
LATE_START = 0.1  # of a stack's age: a log that begins later has missed too much


@dataclass(frozen=True, repr=False)
class Comparison:
    """The stacks in the order given, and a difference for each pair of groups.

    `unreadable` says why a log was left out, and `copies` which other log it repeats.
    """

    stacks: tuple[Stack, ...]
    groups: tuple[str, ...]
    differences: tuple[Difference, ...]
    unreadable: Mapping[str, str]
    copies: Mapping[str, str]

    def table(self) -> pd.DataFrame:
        """A row for each stack: the whole test's rate, and the operating hours left to each loss."""
        return pd.DataFrame(_row(stack) for stack in self.stacks)

    def __repr__(self) -> str:
        lines = [
            f"Comparison of {len(self.stacks)} stacks; unreadable logs: {len(self.unreadable) or 'none'}"
        ]
        for pair in self.differences:
            first, second = pair.groups
            life = f"; life {pair.life.operating_h:,.0f} operating hours" if pair.life else ""
            lines.append(f"{second} minus {first}: {pair.rate_uv_per_h_per_cell:.1f} µV/h per cell{life}")
        return "\n  ".join(lines)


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
    return row | {"age_at_end_h": stack.end_h.median}


def compare(
    logs: Logs,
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
    cache: Cache = None,
) -> Comparison:
    """Forecast each stack, and say which group lasts longer and ages faster, at equal age.

    Parameters
    ----------
    logs
        A file or a folder for each stack, one folder of those, or a mapping from names to logs.
    groups
        Each group's name, and a pattern of its stacks' names, such as "A*".
    loss_percent, hold_h, seed
        As for `outlook`. The groups' lives are compared at the largest loss.
    cells, rated_current_a, gaps, columns, cache
        As for `indicator`, for all stacks.
    workers
        The number of processes; -1 is every core.

    Returns
    -------
    Comparison
        A log that cannot be used, or that repeats another, is named in it and left out.
    """
    losses = checked_losses(loss_percent, hold_h)
    named = named_logs(logs, cache)
    group_of = _assign(named, groups or {})
    read = partial(
        indicator, cells=cells, rated_current_a=rated_current_a, gaps=gaps, columns=columns, cache=cache
    )

    def forecast(name: str, source: Source, until_h: float | None = None) -> Stack:
        return forecast_stack(name, read(source, until_h=until_h), losses=losses, hold_h=hold_h, seed=seed)

    jobs = {name: partial(forecast, name, source) for name, source in named.items()}
    found, unreadable = try_each(jobs, "stacks", workers)
    if not found:
        raise no_usable_log(unreadable)
    copies = copies_among({name: (each.measured, each.stack_voltage_v) for name, each in found.items()})
    stacks = tuple(replace(found[name], group=group_of.get(name)) for name in found if name not in copies)
    members = {group: [stack for stack in stacks if stack.group == group] for group in groups or {}}

    @lru_cache
    def at_age(group: str, age_h: float) -> list[Stack]:
        """A group's stacks as they were at that age. One that cannot be forecast from there counts whole."""
        jobs = {
            stack.name: partial(forecast, stack.name, named[stack.name], float(stack.timeline.log_h(age_h)))
            for stack in members[group]
            if stack.operating_h > SAME_AGE * age_h
        }
        younger, _ = try_each(jobs, "stacks at equal age", workers)
        return [younger.get(stack.name, stack) for stack in members[group]]

    failed_early = {group_of.get(name) for name, why in unreadable.items() if why.startswith(FAILED_EARLY)}
    differences = tuple(
        _between((first, second), (members[first], members[second]), at_age, failed_early)
        for first, second in combinations(members, 2)
        if members[first] and members[second]
    )
    return Comparison(stacks, tuple(members), differences, unreadable, copies)


def _between(
    names: tuple[str, str],
    groups: Sequence[list[Stack]],
    at_age: Callable[[str, float], list[Stack]],
    failed_early: set[str | None],
) -> Difference:
    """Two groups at the age that the one with the shorter tests usually reached.

    A stack ages fastest when young, so a short test would look worse than a long one. A test that stopped
    because its stack had ended is not short: it has told all.
    """
    tested_h = [np.median([np.inf if each.ended else each.operating_h for each in group]) for group in groups]
    age_h = float(min(tested_h))
    young = [at_age(name, age_h) for name in names]
    life = life_difference(
        [[stack.end_h for stack in group] for group in groups],
        [[stack.end_h for stack in group] for group in young],
        "early_failure" if failed_early & set(names) else _obstacle([*groups[0], *groups[1]]),
    )
    rates = difference(names, *([stack.rate_uv_per_h_per_cell for stack in group] for group in young))
    return replace(rates, life=life, equal_age_h=age_h if np.isfinite(age_h) else None)


def _obstacle(stacks: Sequence[Stack]) -> Obstacle | None:
    for stack in stacks:
        is_estimated = any(finding.kind == "earlier_loss" for finding in stack.findings)
        if stack.measured.time_h[0] > LATE_START * stack.operating_h and not is_estimated:
            return "late_start"
    return "dip" if any(stack.ageing.in_dip and not stack.ended for stack in stacks) else None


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
