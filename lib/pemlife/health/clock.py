"""Step 2, the clock: a stack's age is the hours that it has run."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pemlife.arguments import argument
from pemlife.core import FloatArray, InputError
from pemlife.health.readings import DRAWN, IDLE, Readings
from pemlife.health.robust import DAY, spread
from pemlife.health.tally import PAUSE_H
from pemlife.logs.clock import hour_of

Gaps = Literal["stopped", "running"]

SHORTEST_STOP_H = 0.5  # of a pause in which nothing shows that the stack was off
STEPS_IN_A_STOP = 3.5  # so two lost rows are no stop
UNEVEN_STEPS = 10  # where steps vary, a stop is this many of their spreads longer than the usual one
NEIGHBOURS = 21  # the steps on each side of a gap that say what is usual there
BURSTS_WITHIN_H = 3.0  # a logger that wakes this often, for less time than it sleeps, leaves no gaps
BURST_H, BURST_ROWS, REGULAR = 0.25, 10, 0.1
DEAD_SHARE = 0.2  # of the running voltage: below it the stack is off, not idling
COUNTER_SLACK_H = 0.15  # an hour counter that falls behind the clock by more has seen a stop


@dataclass(frozen=True)
class Clock:
    """Age against the log's clock, as the corners of a line that is flat while the stack stands.

    `starts_h` are the times, on the log's clock, of each start after a stop. `resets_h` are those at which
    its hour meter began again; None without a meter.
    """

    time_h: FloatArray
    operating_h: FloatArray
    starts_h: FloatArray
    note: str
    resets_h: FloatArray | None = None

    def age_h(self, time_h: ArrayLike) -> FloatArray:
        """Operating hours at these times on the log's clock."""
        return np.interp(np.asarray(time_h, float), self.time_h, self.operating_h)

    def since(self, time_h: float) -> "Clock":
        """The clock of a stack that was new at this time."""
        corners_h = np.r_[time_h, self.time_h[self.time_h > time_h]]
        age_h = self.age_h(corners_h) - self.age_h(time_h)
        return replace(
            self, time_h=corners_h, operating_h=age_h, starts_h=self.starts_h[self.starts_h >= time_h + 1]
        )


def clock(
    readings: Readings,
    *,
    gaps: Gaps = "stopped",
    shortest_stop_h: float = SHORTEST_STOP_H,
    steps_in_a_stop: float = STEPS_IN_A_STOP,
) -> Clock:
    """Find the stops of screened readings, and count the hours between them.

    The log's own hour counter is the truth. Without one, a stop is a time without load that lasts
    `shortest_stop_h` and `steps_in_a_stop` of the usual time steps, or in which the voltage dies.
    `gaps="running"` says that where rows are missing, only the logger was off.
    """
    if gaps not in ("stopped", "running"):
        raise InputError(f"{argument('gaps')} must be 'stopped' or 'running', not {gaps!r}.")
    idle = readings.left_out_as(IDLE)
    # A stack runs on while its sensors fail.
    spells = _spells(readings.table[~idle & ~readings.left_out_as(DRAWN)])
    first_h, last_h = spells["first_h"].to_numpy(), spells["last_h"].to_numpy()

    # The pause after each spell. The last one ends at the origin.
    pause_h = np.r_[first_h[1:], max(readings.origin_h, last_h[-1])] - last_h
    step_h, longest_step_h = _usual_steps_h(spells, pause_h, steps_in_a_stop)
    idle_h, dead = _idle_rows(readings, idle, last_h, step_h)
    stopped = pause_h > np.maximum(longest_step_h, shortest_stop_h)
    if gaps == "running":
        stopped &= idle_h > np.minimum(pause_h / 2, np.maximum(longest_step_h, shortest_stop_h))
    elif _logged_in_bursts(spells, stopped & (idle_h == 0)):
        stopped &= (idle_h > 0) | (pause_h > steps_in_a_stop * np.median(pause_h[stopped]))
    stopped &= (idle_h > 0) | ~_within_heartbeat(spells, pause_h)
    stopped |= dead & (pause_h > PAUSE_H + step_h)
    stood_h = np.where(stopped, np.maximum(pause_h - step_h, 0), 0)  # the last row stands for one more step

    # The hours before a log begins were hours of running, so without stops the two clocks agree.
    log_opens_h, stack_opens_h = hour_of(np.array([readings.scan.start_h, first_h[0]]))
    begins_h = log_opens_h if stack_opens_h == log_opens_h else first_h[0]
    first_age_h = max(log_opens_h, 0)
    counted = "first_counter_h" in spells and bool((spells["first_counter_h"] >= 0).any())
    resets_h = None
    if not counted and gaps == "stopped":
        _check_rows_in_a_shift(spells, pause_h, stopped)
    if counted:
        begins_h = first_h[0]
        resets_h = first_h[1:][np.diff(spells["first_counter_h"]) < -DAY]
        first_age_h, stood_h, stopped = _by_the_counter(spells, pause_h, step_h, stood_h, stopped)

    time_h, lost_h = _corners(begins_h, last_h + pause_h, stood_h, ends_running=not stopped[-1])
    age_h = first_age_h + time_h - begins_h - lost_h
    starts_h = first_h[1:][stopped[:-1]]
    note = _note(stood_h[stopped], last_h[stopped], counted)
    if not counted and np.median(step_h) > BURSTS_WITHIN_H:
        note += f" Its rows lie {np.median(step_h):.3g} h apart, and the stack is taken to run between them."
    return Clock(time_h, age_h, starts_h, note, resets_h)


def _corners(
    begins_h: float, resumes_h: FloatArray, stood_h: FloatArray, ends_running: bool
) -> tuple[FloatArray, FloatArray]:
    """The times at which the age stops and goes on, and the hours stood by each."""
    stands, stood_by_h = stood_h > 0, np.cumsum(stood_h)
    time_h = np.column_stack([resumes_h - stood_h, resumes_h])[stands].ravel()
    lost_h = np.column_stack([stood_by_h - stood_h, stood_by_h])[stands].ravel()
    end_h = np.floor(resumes_h[-1]) + 1 if ends_running else resumes_h[-1]  # a running stack ends its hour
    return np.r_[begins_h, time_h, end_h], np.r_[0, lost_h, stood_by_h[-1]]


def _spells(running: pd.DataFrame) -> pd.DataFrame:
    """Readings whose times overlap, joined."""
    first_h, latest_h = running["first_h"].to_numpy(), np.maximum.accumulate(running["last_h"].to_numpy())
    opens = np.flatnonzero(np.r_[True, first_h[1:] > latest_h[:-1]])
    spells = {
        "first_h": first_h[opens],
        "last_h": np.maximum.reduceat(latest_h, opens),
        "rows": np.add.reduceat(running["rows"].to_numpy(), opens),
    }
    if "first_counter_h" in running:
        spells["first_counter_h"] = running["first_counter_h"].to_numpy()[opens]
        spells["last_counter_h"] = np.maximum.reduceat(running["last_counter_h"].to_numpy(), opens)
    return pd.DataFrame(spells)


def _usual_steps_h(
    spells: pd.DataFrame, pause_h: FloatArray, steps_in_a_stop: float
) -> tuple[FloatArray, FloatArray]:
    """Around each pause: the usual time step, and the longest that is still no gap.

    Both sides of a pause are asked, since a logger's step may change.
    """
    inner = spells["rows"].to_numpy() - 1
    inner_step_h = (spells["last_h"] - spells["first_h"]).to_numpy() / np.maximum(inner, 1)
    counts = np.column_stack([np.minimum(inner, NEIGHBOURS // 3), np.ones_like(inner)]).ravel()
    steps_h = np.repeat(np.column_stack([inner_step_h, pause_h]).ravel(), counts)[:-1]
    if len(steps_h) == 0:
        return np.ones(1), np.full(1, steps_in_a_stop)
    width = min(NEIGHBOURS, len(steps_h))
    windows = np.lib.stride_tricks.sliding_window_view(steps_h, width)
    step_h, longest_h = pause_h.copy(), np.full(len(pause_h), np.inf)
    asked = pause_h > PAUSE_H
    place = (np.cumsum(counts)[1::2] - 1)[asked]
    before, after = (
        np.sort(windows[at.clip(0, len(windows) - 1)], axis=1) for at in (place - width, place + 1)
    )
    short, usual, long = (round(share * (width - 1)) for share in (0.3, 0.5, 0.6))
    step_h[asked] = before[:, usual]
    longest_h[asked] = np.max(
        [
            np.maximum(
                steps_in_a_stop * side[:, usual],
                side[:, long] + UNEVEN_STEPS * (side[:, long] - side[:, short]),
            )
            for side in (before, after)
        ],
        axis=0,
    )
    return step_h, longest_h


def _idle_rows(
    readings: Readings, idle: np.ndarray, last_h: FloatArray, step_h: FloatArray
) -> tuple[FloatArray, np.ndarray]:
    """For each pause: the hours that its idle rows stand for, and whether the voltage died in it."""
    rests = readings.table[idle]
    pause = np.searchsorted(last_h, rests["first_h"]) - 1
    pause_after = np.searchsorted(last_h, rests["last_h"]) - 1
    inside = (pause >= 0) & (pause == pause_after)
    running_v = np.median(readings.table["voltage_v"].to_numpy()[readings.used])
    died = rests["voltage_v"].abs().to_numpy() < DEAD_SHARE * running_v
    rows = np.bincount(pause[inside], rests["rows"][inside], len(last_h))
    return rows * step_h, np.bincount(pause[inside], died[inside], len(last_h)) > 0


def _logged_in_bursts(spells: pd.DataFrame, gap: np.ndarray) -> bool:
    """Whether the gaps are the logger's rhythm: short, regular, and with a moment or a few rows between."""
    before = np.flatnonzero(gap[:-1])
    if len(before) < NEIGHBOURS:
        return False
    first_h, last_h = spells["first_h"].to_numpy(), spells["last_h"].to_numpy()
    asleep_h = first_h[before + 1] - last_h[before]
    awake_h = np.median(last_h[before[1:]] - first_h[before[:-1] + 1])
    rows = np.median(np.diff(spells["rows"].cumsum().to_numpy()[before]))
    regular = spread(asleep_h) < REGULAR * np.median(asleep_h)
    brief = awake_h < BURST_H or rows <= BURST_ROWS
    return bool(regular and brief and awake_h < np.median(asleep_h) < BURSTS_WITHIN_H)


def _within_heartbeat(spells: pd.DataFrame, pause_h: FloatArray) -> np.ndarray:
    """The pauses of a logger that writes on each change, and otherwise at a fixed step.

    That step shows as two like pauses around a lone row, for which no stack is started.
    """
    lone = (spells["rows"].to_numpy()[1:] == 1) & (np.abs(np.diff(pause_h)) < REGULAR / 5 * pause_h[1:])
    beats = np.flatnonzero(lone & (pause_h[1:] > SHORTEST_STOP_H))
    if len(beats) < BURST_ROWS:
        return np.zeros(len(spells), bool)
    place = np.arange(len(spells))
    in_force = (place > beats[0] - NEIGHBOURS * 5) & (place < beats[-1] + NEIGHBOURS * 5)
    # Between the beats of a logger that only changed its step, there are no quicker rows.
    on_change = np.mean(pause_h[beats[0] : beats[-1]] < 0.9 * np.median(pause_h[beats])) > REGULAR
    return in_force & on_change & (pause_h < (1 + REGULAR) * np.median(pause_h[beats]))


def _check_rows_in_a_shift(spells: pd.DataFrame, pause_h: FloatArray, stopped: np.ndarray) -> None:
    """Refuse two rows a day at uneven steps: they may open and close a shift, or sample a steady run."""
    inner_h = pause_h[:-1]
    if len(inner_h) < NEIGHBOURS or spells["rows"].median() > 1 or stopped.mean() > 1 / 4:
        return
    daily = np.abs(inner_h[1:] + inner_h[:-1] - DAY) < 1
    if np.mean(daily & (np.abs(np.diff(inner_h)) > DAY / 4)) > 1 / 2:
        raise InputError(
            "The log has two rows a day, which cannot show whether the stack stood overnight. "
            f"Add a column of operating hours or, if it ran on, give {argument('gaps', 'running')}."
        )


def _by_the_counter(
    spells: pd.DataFrame, pause_h: FloatArray, step_h: FloatArray, stood_h: FloatArray, stopped: np.ndarray
) -> tuple[float, FloatArray, np.ndarray]:
    """The first age, the hours stood in each pause and the stops, wherever the log's counter is sound."""
    first, last = spells["first_counter_h"].to_numpy(), spells["last_counter_h"].to_numpy()
    ran_h = np.r_[first[1:] - last[:-1], np.nan]
    whole_hours = bool(np.nanmax(first % 1) == 0)
    slack_h = 1.0 if whole_hours else COUNTER_SLACK_H
    sound = (ran_h >= 0) & (ran_h <= pause_h + slack_h)  # not missing, reset or wild
    if whole_hours:  # too coarse to judge a short pause, or to better the usual step
        sound &= pause_h > slack_h
        ran_h = np.where(np.abs(ran_h - step_h) < slack_h, step_h, ran_h)
    behind_h = pause_h - ran_h
    stopped = np.where(sound, behind_h > slack_h, stopped)
    # Each row was logged while the stack ran, so the age never quite stands still from one to the next.
    behind_h = np.minimum(behind_h, pause_h - np.minimum(pause_h, PAUSE_H) / 100)
    stood_h = np.where(sound, np.where(stopped, behind_h, 0), stood_h)
    known = int(np.argmax(first >= 0))
    first_age_h = first[known] - (spells["first_h"][known] - spells["first_h"][0] - stood_h[:known].sum())
    return max(float(first_age_h), 0), stood_h, stopped


def _note(stood_h: FloatArray, from_h: FloatArray, counted: bool) -> str:
    source = "Age is read from the log's operating hours. " if counted else ""
    if len(stood_h) == 0:
        return f"{source}The log's clock shows no pause."
    return (
        f"{source}Pauses: {len(stood_h):,}, {stood_h.sum():,.1f} h in all, which do not count as age; "
        f"the longest is {stood_h.max():,.1f} h, from {from_h[stood_h.argmax()]:,.1f} h."
    )
