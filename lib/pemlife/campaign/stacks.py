"""What a comparison and a fleet share: a name for each log, and what is kept of each stack's forecast."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeAlias, TypeVar

import numpy as np

from pemlife.arguments import flags_in_use, spelled_as
from pemlife.core import Finding, FloatArray, InputError
from pemlife.forecast.ageing import Ageing, Interval
from pemlife.forecast.history import MAX_HORIZON_H, History
from pemlife.forecast.knowledge import Earlier
from pemlife.forecast.life import RemainingLife, check_rule, end_of_life_h, life_samples_h
from pemlife.forecast.models import DEFAULT, minimum_hours
from pemlife.forecast.outlook import losses_of, outlook
from pemlife.forecast.timeline import Timeline
from pemlife.health.rplr import Indicator
from pemlife.logs.parts import Source, holds_results
from pemlife.logs.scan import Cache
from pemlife.parallel import parallel_map

Logs: TypeAlias = str | Path | Sequence[str | Path] | Mapping[str, Source]
Key = TypeVar("Key")
Result = TypeVar("Result")

USUAL_CELL_V = 0.65  # at the rated current; it stands in where the number of cells is unknown
HEALED = 0.75  # of the loss that ends life: a stack that came back to this had only been in a dip
FIRST_VALUES, FEWEST_SHARED = 200, 24  # hourly values, in the search for copies
SAME_VOLTAGE = 1e-5  # as a share: no two stacks agree so closely
FAILED_EARLY = "It failed too early for a forecast"
FAILING_CELL = "Cell {} is falling faster than the rest; inspect it."


@dataclass(frozen=True, repr=False)
class Stack:
    """What is kept of one stack's outlook. Without `cells`, a cell is taken to give 0.65 V.

    `end_h` is its age at the largest loss asked for, and `ends_h` are equally likely ones, in rising order.
    An end beyond the longest horizon counts as at it.
    """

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
    end_h: Interval
    ends_h: FloatArray
    findings: tuple[Finding, ...]
    failing_cells: tuple[int, ...]
    notes: tuple[str, ...]
    measured: History
    timeline: Timeline

    @property
    def life(self) -> RemainingLife:
        """The life to the largest loss."""
        return max(self.lives, key=lambda life: life.loss_percent)

    @property
    def ended(self) -> bool:
        return self.life.status == "already_reached"

    def __repr__(self) -> str:
        return f"{self.name}: {self.rate_uv_per_h_per_cell:.1f} µV/h per cell over {self.operating_h:,.0f} h"


def checked_losses(loss_percent: float | Sequence[float] | None, hold_h: float) -> list[float]:
    """The losses that end life, checked before any log is read. Stacks cannot be ranked without one."""
    losses = losses_of(loss_percent) or losses_of(None)
    check_rule(losses, hold_h)
    return losses


def forecast_stack(
    name: str,
    health: Indicator,
    like: Earlier | None = None,
    *,
    losses: list[float],
    hold_h: float,
    seed: int,
) -> Stack:
    """The figures of a stack's outlook. Where the usual horizon shows no end, it looks as far as it can."""
    lost = -100 * health.hourly.rplr.tail(3).median()
    if len(health.hourly) < minimum_hours(DEFAULT) and lost >= max(losses):
        raise InputError(f"{FAILED_EARLY}: it had lost {lost:.0f} % after {health.operating_h:,.0f} h.")
    for horizon_h in (None, MAX_HORIZON_H):
        result = outlook(
            health,
            horizon_h=horizon_h,
            loss_percent=losses,
            hold_h=hold_h,
            seed=seed,
            with_backtest=False,
            like=like,
        )
        life = result.lives[int(np.argmax(losses))]
        if life.high_operating_h is not None:
            break
    state, measured, forecast = result.ageing, result.measured, result.forecast
    left_h = life_samples_h(measured, forecast.time_h, forecast.smooth, life.loss_percent, hold_h)
    ends_h = health.operating_h + np.sort(left_h).clip(max=result.horizon_operating_h)
    interval_h = (life.median_operating_h, life.low_operating_h, life.high_operating_h)
    end_h = Interval(*(health.operating_h + (MAX_HORIZON_H if h is None else h) for h in interval_h))
    if life.status == "already_reached":
        ends_h[:] = _ended_at_h(measured, life.loss_percent, hold_h)
        end_h = Interval.of(ends_h)
    assumed_rate = state.mean_rate_percent_per_kh.times(10 * USUAL_CELL_V)  # 1 % in 1,000 h is 10 µV/h a volt
    return Stack(
        name=name,
        group=None,
        operating_h=health.operating_h,
        starts=len(health.starts_h),
        rated_current_a=health.rated_current_a,
        cells=health.cells,
        stack_voltage_v=health.reference_voltage_v,
        rate_uv_per_h_per_cell=state.mean_rate_uv_per_h_per_cell or assumed_rate,
        ageing=state,
        lives=result.lives,
        end_h=end_h,
        ends_h=ends_h,
        findings=result.findings,
        failing_cells=health.failing_cells,
        notes=health.notes,
        measured=measured,
        timeline=result.timeline,
    )


def _ended_at_h(measured: History, loss_percent: float, hold_h: float) -> float:
    """The age at which a stack that is past the loss reached it. A dip that healed ends no life."""
    first = np.flatnonzero(measured.rplr > -HEALED * loss_percent / 100).max(initial=0)
    (age_h,) = end_of_life_h(measured.time_h[first:], measured.rplr[first:], loss_percent, hold_h)
    return float(min(age_h, measured.origin_h))


def named_logs(logs: Logs, cache: Cache = None) -> dict[str, Source]:
    """Each log under its file's or folder's name. A lone folder holds a log in each entry."""
    if isinstance(logs, Mapping):
        return dict(logs)
    paths = [Path(log).expanduser() for log in ([logs] if isinstance(logs, str | Path) else logs)]
    if len(paths) == 1 and not paths[0].exists():
        raise InputError(f"There is no file or folder at {paths[0].absolute()}.")
    if len(paths) == 1 and paths[0].is_dir():
        folder = paths[0]
        entries = sorted(path for path in folder.iterdir() if not path.name.startswith((".", "~$")))
        paths = [
            path
            for path in entries
            if not holds_results(path) and not (cache and path.resolve() == Path(cache).resolve())
        ]
        if not paths:
            raise InputError(f"The folder {folder.absolute()} holds no log.")
    places = Counter(path.resolve() for path in paths)
    if twice := [path for path in paths if places[path.resolve()] > 1]:
        raise InputError(f"{twice[0]} is given twice, and would count as two stacks.")
    # Where short names collide, as with a log.csv in each stack's folder, more of the path tells them apart.
    short = [path.resolve().name if path.is_dir() else path.stem for path in paths]
    with_folder = [f"{path.absolute().parent.name}/{name}" for path, name in zip(paths, short, strict=True)]
    names = next(names for names in (short, with_folder, paths) if len(set(names)) == len(paths))
    return {str(name): path for name, path in zip(names, paths, strict=True)}


def try_each(
    jobs: Mapping[Key, Callable[[], Result]], label: str, workers: int
) -> tuple[dict[Key, Result], dict[Key, str]]:
    """Do the jobs in parallel. Give the results, and for each job that was refused its cause."""
    attempt = partial(_attempt, flags_in_use())
    outcomes = parallel_map(attempt, list(jobs.values()), label, workers, try_first=workers == -1)
    pairs = list(zip(jobs, outcomes, strict=True))
    results = {key: outcome for key, outcome in pairs if not isinstance(outcome, str)}
    return results, {key: outcome for key, outcome in pairs if isinstance(outcome, str)}


def _attempt(flags: Mapping[str, str], job: Callable[[], Result]) -> Result | str:
    try:
        with spelled_as(flags):
            return job()
    except (InputError, OSError) as refusal:
        return str(refusal)


def no_usable_log(unreadable: Mapping[str, str]) -> InputError:
    causes = [f"{name}: {why}" for name, why in unreadable.items()]
    return InputError("\n".join(["There is no log that can be used.", *causes]))


def copies_among(records: Mapping[str, tuple[History, float]]) -> dict[str, str]:
    """The original of each record, a history and its voltage at no loss, that repeats another or a part."""
    voltages = {name: (each.time_h, new_v * (1 + each.rplr)) for name, (each, new_v) in records.items()}
    originals: list[str] = []
    copies = {}
    for name in sorted(voltages, key=lambda name: (-len(voltages[name][0]), len(name))):
        for original in originals:
            pair = voltages[name], voltages[original]
            if _repeats(*pair, FIRST_VALUES) and _repeats(*pair, None):  # the beginning rules out most pairs
                copies[name] = original
                break
        else:
            originals.append(name)
    return copies


def _repeats(
    one: tuple[FloatArray, FloatArray], other: tuple[FloatArray, FloatArray], most: int | None
) -> bool:
    """Whether two hourly voltages have the same noise and the same level throughout, also if one is rounded.

    Stacks on one bench may share their noise, but differ in level. Like stacks differ in their noise.
    """
    _, ours, theirs = np.intersect1d(one[0][:most], other[0][:most], assume_unique=True, return_indices=True)
    if len(ours) < FEWEST_SHARED:
        return False
    ours_v, theirs_v = one[1][ours[:-1]], other[1][theirs[:-1]]  # an earlier export ends inside an hour
    apart_v = ours_v - theirs_v
    same_noise = np.diff(apart_v).var() <= np.diff(ours_v).var()  # independent noise would give twice that
    chance_v = 4 * apart_v.std() / np.sqrt(len(apart_v) / 4) + SAME_VOLTAGE * ours_v[0]
    return bool(same_noise and all(abs(part.mean()) < chance_v for part in np.array_split(apart_v, 4)))
