"""A simulated vehicle drive whose load never repeats, with known loss."""

import numpy as np
from scipy.signal import lfilter
from scipy.special import expit

from pemlife.logs.simulate import simulate_life
from pemlife.logs.simulate_chp import Record, operate


def simulate_drive(hours: int = 200, seed: int = 0, step_s: float = 5.0) -> Record:
    """The 8-cell stack under a demand that wanders from 0.03 to 0.9 A/cm² within minutes.

    Roads change over hours, so no two hours have the same mix of loads, and the vehicle often stands.
    """
    rng = np.random.default_rng([seed, 4])
    time_h = np.arange(round(hours * 3600 / step_s)) * step_s / 3600

    def wander(memory_s: float) -> np.ndarray:
        keep = np.exp(-step_s / memory_s)
        return lfilter([np.sqrt(1 - keep**2)], [1, -keep], rng.normal(size=len(time_h)))

    density_a_cm2 = 0.03 + 0.87 * expit(1.3 * wander(40) + 0.3 * wander(7200) - 0.5)
    density_a_cm2[wander(120) > 1.3] = 0
    return operate(simulate_life(seed, hours, 0.04, span=1), time_h, density_a_cm2, rng)
