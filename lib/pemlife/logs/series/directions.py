"""A stack reads higher on the way down from full load, so curves are compared in the same direction."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from pemlife.core import FloatArray
from pemlife.logs.headers import listed
from pemlife.logs.series.sweeps import Curve

END = 0.2  # a leg runs from this share of the range of current to as near its other end
SAME_LOAD = 0.003  # as a share of that range
FEWEST_LOADS = 4  # in a leg; fewer are a jump to where the sweep starts


def in_one_direction(curves: Sequence[Curve]) -> tuple[list[Curve], list[str]]:
    """The curves in the directions that all of them have, and a note if they differ."""
    legs = [_legs(curve.frame.current_a.to_numpy()) for curve in curves]
    shared = [way for way in ("rising", "falling") if all(way in own for own in legs if own)]
    if not shared:
        falling = listed([curve.name for curve, own in zip(curves, legs, strict=True) if "falling" in own])
        return list(curves), [
            f"The current falls in {falling} and rises in the other curves. If they were swept so, the "
            "hysteresis between the two directions counts as ageing here."
        ]
    alike, notes = list(curves), []
    for n, (curve, own) in enumerate(zip(curves, legs, strict=True)):
        if len(own) > len(shared):
            alike[n] = replace(curve, frame=curve.frame.iloc[own[shared[0]]])
            notes.append(f"{curve.name}: Took only the {shared[0]} current, which all curves have.")
    return alike, notes


def _legs(current_a: FloatArray) -> dict[str, list[int]]:
    """The rows in which the current is "rising" and those in which it is "falling", if it ever is."""
    load_a = pd.Series(current_a).clip(0).rolling(3, center=True, min_periods=1).median()  # without spikes
    share = (load_a - load_a.min()) / (np.ptp(load_a) or 1)
    last_end = share.round().where((share < END) | (share > 1 - END)).ffill().bfill()
    turns = []
    for _, visit in share.groupby(last_end.ne(last_end.shift()).cumsum()):
        from_end = (visit - last_end[visit.index]).abs()
        hold = visit.index[from_end <= from_end.min() + SAME_LOAD]
        turns.append(float(np.median(hold)))  # each leg gets half of a hold between them
    legs: dict[str, list[int]] = {}
    for start, end in pairwise([0, *turns[1:-1], len(share) - 1]):
        leg = share.loc[np.ceil(start) : np.floor(end)]
        if leg.round(1).nunique() >= FEWEST_LOADS:
            way = "rising" if last_end[leg.index[-1]] else "falling"
            legs.setdefault(way, []).extend(leg.index)
    return legs
