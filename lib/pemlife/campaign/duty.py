"""A sample of planned current as a duty that repeats."""

from contextlib import suppress

import numpy as np
import pandas as pd

from pemlife.arguments import argument
from pemlife.core import InputError
from pemlife.forecast.knowledge import Plan
from pemlife.health.clock import SHORTEST_STOP_H, Gaps
from pemlife.health.duty import planned_duty
from pemlife.logs.headers import Options
from pemlife.logs.parts import Source
from pemlife.logs.read import read_duty

STOPPED = 0.02  # of the rated current


def plan_of(
    source: Source, rated_current_a: float, *, columns: Options | None = None, gaps: Gaps = "stopped"
) -> Plan:
    """Read a sample of planned current as a duty that repeats.

    Parameters
    ----------
    source
        A log with time and current. If it holds a stop, so does the join between its repeats.
    rated_current_a
        The stack's, which sets what counts as idling and as high load.
    columns, gaps
        As for `indicator`.

    Returns
    -------
    Plan
        Its starts, load changes, idling and high load, for `outlook(duty=...)`.
    """
    sample = _sample(source, columns)
    duty, timing = planned_duty(sample, rated_current_a, gaps=gaps)
    running_h = duty["running_h"].sum()
    rates = {term: float(duty[term].sum() / running_h) for term in ("load_changes", "idle_h", "high_load_h")}
    running_a = sample["current_a"][sample["current_a"] > STOPPED * rated_current_a]
    loads_a = tuple(running_a.quantile(np.linspace(0.005, 0.995, 100)).dropna())

    time_h = sample["time_h"].to_numpy()
    length_h = np.ptp(time_h) + (np.median(np.diff(time_h)) if len(time_h) > 1 else 1)
    if length_h - running_h < SHORTEST_STOP_H and not len(timing.starts_h):
        return Plan(**rates, runs_h=(), running_share=None, unbroken_h=float(running_h), loads_a=loads_a)

    ages_h = timing.age_h(timing.starts_h) - timing.age_h(timing.time_h[0])
    runs_h = np.diff([0, *ages_h, running_h])
    stood_h = np.diff(timing.starts_h - ages_h, prepend=timing.time_h[0])
    if length_h - running_h - stood_h.sum() < SHORTEST_STOP_H and len(stood_h):  # no rest at either end
        length_h += np.median(stood_h)
    share = float(running_h / length_h)
    return Plan(**rates, runs_h=tuple(runs_h[runs_h > 0].tolist()), running_share=share, loads_a=loads_a)


def _sample(source: Source, columns: Options | None) -> pd.DataFrame:
    """The sample may be laid out like the stack's log, or have plain headers of its own."""
    if columns:
        with suppress(InputError):
            return read_duty(source, columns).frame
    try:
        return read_duty(source).frame
    except InputError as refusal:
        raise InputError(f"{argument('duty')}: {refusal}") from None
