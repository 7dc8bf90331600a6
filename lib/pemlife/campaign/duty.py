"""A sample of planned current as a duty that repeats."""

import numpy as np

from pemlife.forecast.knowledge import Plan
from pemlife.health.clock import Gaps
from pemlife.health.duty import planned_duty
from pemlife.logs.headers import Options
from pemlife.logs.parts import Source


def plan_of(
    source: Source, rated_current_a: float, *, columns: Options | None = None, gaps: Gaps = "stopped"
) -> Plan:
    """The plan of a log with time and current. If it holds a stop, so does the join between its repeats."""
    duty, timing = planned_duty(source, rated_current_a, columns=columns, gaps=gaps)
    running_h = duty["running_h"].sum()
    starts_h = timing.age_h(np.array(timing.starts_h, dtype=float)) - timing.age_h(timing.time_h[:1])
    runs_h = np.diff([0, *starts_h, running_h]) if len(starts_h) else np.array([])
    return Plan(
        load_changes=float(duty["load_changes"].sum() / running_h),
        idle_h=float(duty["idle_h"].sum() / running_h),
        high_load_h=float(duty["high_load_h"].sum() / running_h),
        runs_h=tuple(runs_h[runs_h > 0].tolist()),
    )
