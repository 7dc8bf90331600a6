"""The cells that fall faster than the rest."""

import numpy as np
import pandas as pd

from pemlife.health.cells import cell_number
from pemlife.health.robust import DAY, SEVERAL, spread

FAILING_MV = 8.0  # the least by which a failing cell has fallen further than the median cell
FAILING_SPREADS = 3.5  # and the least, in standard deviations of all cells' falls
AHEAD_OF_THE_NEXT = 2.0  # or, where all cells scatter widely, as a multiple of the next one's
LATEST_SHARES = (1, 1 / 2, 1 / 4, 1 / 8)  # of the test: a cell may have begun to fail late
END_SHARE = 1 / 8  # a fall is measured between the two ends of such a span


def failing_cells(
    offsets_v: pd.DataFrame, *, failing_mv: float = FAILING_MV, spreads: float = FAILING_SPREADS
) -> tuple[int, ...]:
    """The cells that fall faster than the rest, fastest first, from hourly voltages above the median cell's.

    A cell fails if over the whole test, or its last half, quarter or eighth, it has fallen further than the
    median cell by `failing_mv`, and stands out: by `spreads` standard deviations of all the cells' falls, or
    by twice the next cell's.
    """
    count = len(offsets_v)
    if offsets_v.shape[1] < 3 or count < 2 * SEVERAL:
        return ()
    pace = pd.Series(0.0, offsets_v.columns)
    for share in LATEST_SHARES:
        latest = offsets_v.iloc[-max(round(share * count), 2 * SEVERAL) :]
        end = max(round(END_SHARE * len(latest)), SEVERAL)
        fall_mv = 1e3 * (latest.iloc[: min(end, DAY)].median() - latest.iloc[-end:].median()).dropna()
        fall_mv = (fall_mv - fall_mv.median()).sort_values(ascending=False)
        outlying = fall_mv > spreads * spread(fall_mv)
        ahead = fall_mv > AHEAD_OF_THE_NEXT * fall_mv.shift(-1)
        notable = fall_mv > failing_mv
        ahead_of_the_pack = (ahead & notable)[::-1].cummax()[::-1]  # with all that have fallen further
        failing = fall_mv[notable & (outlying | ahead_of_the_pack)]
        pace[failing.index] = np.maximum(pace[failing.index], failing / len(latest))
    return tuple(cell_number(name) for name in pace[pace > 0].sort_values(ascending=False).index)
