"""Whether a claim that one model beats another stands out from the luck of their seeds."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

SEEDS = (0, 1, 2)
LOWER = (0.0, np.inf)  # the gains at which "the first has the lower error" holds


@dataclass(frozen=True)
class Gain:
    """How far one error lies below another, in %: for the means over seeds, and at the seeds' extremes."""

    mean: float
    least: float
    most: float

    def verdict(self, claimed: tuple[float, float] = LOWER) -> str:
        """The claim is "held" or "not held" only if every pairing of seeds says so."""
        low, high = claimed
        if low < self.least and self.most < high:
            return "held"
        if self.most <= low or self.least >= high:
            return "not held"
        return "inconclusive"

    def __str__(self) -> str:
        spread = f" ({self.least:+z.0f} to {self.most:+z.0f})" if self.least < self.most else ""
        return f"{self.mean:+z.1f} %{spread}"


def gain(errors: ArrayLike, other_errors: ArrayLike) -> Gain:
    """The gain of a model over another, from each one's error under each of its seeds."""
    one, other = np.asarray(errors, float), np.asarray(other_errors, float)
    pairings = 100 * (1 - np.divide.outer(one, other))
    return Gain(100 * (1 - one.mean() / other.mean()), pairings.min(), pairings.max())
