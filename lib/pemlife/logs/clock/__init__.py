"""A log's one clock.

Each part is cut into `runs`. `timeline` orders the parts by their `names`, finds the `laps` between
restarts, and checks the `joins`.
"""

import numpy as np

from pemlife.core import FloatArray

TICK_H = 1e-8  # times closer than this are one time: it absorbs the rounding of seconds to hours
CALENDAR_H = 250_000  # later times count from 1900 or 1970, not from the start of a test
NO_TIME_H = -1e12  # stands for the time of the rows before a part's first readable one
MAX_SPAN_H = 200_000
JUMP_H = 4400  # half a year: a run ends where the clock jumps further, since it may just have been set


def hour_of(time_h: FloatArray) -> FloatArray:
    """The start of the whole hour that each time falls in."""
    return np.floor(time_h + TICK_H)
