"""The terms of the recovery model, and what is believed about them before the data.

    RPLR(t) = level + depth·shape(a) + Σ bend_j·max(a − a_j, 0)       irreversible loss
              + Σ (gain_τ + growth_τ·(a_k − ½)) · exp(−(t − t_k)/τ)   what the last stop, at t_k, gave back
              + that run's own offset + warm-up + daily swing + noise

a is age as a share of the history. Every size is relative to the history's own loss or recoveries, so no
constant here carries a voltage or a length of life.
"""

from itertools import product

import numpy as np

from pemlife.core import FloatArray

FADE_H = np.array([10.0, 35.0, 120.0])  # a recovery fades partly in hours and partly in days
KNOTS = np.arange(1, 12) / 12
OWN_RUNS = 30  # only the first run and the latest get an offset of their own, which keeps the cost linear
WARM_UP_H = 3.0

# Where each group of coefficients sits. The runs' own offsets come last because their number varies.
LEVEL, WARM_UP, DAILY, BENDS = 0, 1, slice(2, 4), slice(4, 4 + len(KNOTS))
RECOVERY = slice(BENDS.stop, BENDS.stop + 2 * len(FADE_H))
OWN = slice(RECOVERY.stop, None)


def _shapes() -> FloatArray:
    """Candidate courses of irreversible loss, as rows of (share, power, knee, step, prior probability)."""
    knees = np.arange(2, 10) / 10
    families: dict[str, tuple[float, list[tuple]]] = {
        "steady": (0.1, [(0, 1, 0, 0)]),
        "slowing": (0.45, [(1, power, 0, 0) for power in (0.4, 0.5, 0.6, 0.7, 0.8, 0.9)]),
        "accelerating": (
            0.38,
            [(*pair, 0, 0) for pair in product((0.15, 0.3, 0.5, 0.75, 1), (1.5, 2, 2.5, 3))],
        ),
        "knee": (0.05, [(0, 1, *pair) for pair in product(knees, (-0.6, -0.35, 0.6, 1.5, 3, 6))]),
        "break-in": (0.02, [(0, 1, *pair) for pair in product(knees / 2, (-1.1, -1.3, -2))]),
    }
    return np.array(
        [(*shape, chance / len(shapes)) for chance, shapes in families.values() for shape in shapes]
    )


SHAPES = _shapes()


def shape_columns(age: FloatArray) -> FloatArray:
    """Each candidate, which travels a distance of 1 in the history: a line mixed with a power, or kneed."""
    share, power, knee, step, _ = SHAPES.T
    age = age[:, None]
    course = (1 - share) * age + share * age**power + step * np.maximum(age - knee, 0)
    return course / (knee + np.abs(1 + step) * (1 - knee))


def bend_columns(age: FloatArray) -> FloatArray:
    """Changes of rate that no shape foresees."""
    return np.maximum(age[:, None] - KNOTS, 0)


def recovery_columns(since_h: FloatArray, stop_age: FloatArray) -> FloatArray:
    """The gain from a stop as it fades, and the same again for a gain that grows with age."""
    fading = np.exp(-since_h[:, None] / FADE_H)
    # Growth is carried only a little past the ages at which it was seen.
    return np.hstack([fading, fading * (np.minimum(stop_age, 1.5)[:, None] - 0.5)])


def run_terms(
    time_h: FloatArray, restarts_h: FloatArray, span_h: float
) -> tuple[np.ndarray, FloatArray, FloatArray]:
    """For each time: the number of its run, its recovery columns, and the course of its run's own offset."""
    run = np.searchsorted(restarts_h, time_h, side="right") - 1
    recovery = recovery_columns(time_h - restarts_h[run], (restarts_h[run] - restarts_h[0]) / span_h)
    # Runs differ most in the level at which they settle. The first differs in how it starts.
    fading = recovery[:, : len(FADE_H)].mean(axis=1)
    return run, recovery, np.where(run == 0, fading, 1 - fading / 2)


def columns(time_h: FloatArray, restarts_h: FloatArray, span_h: float) -> FloatArray:
    """Every term of the model except the shape, at the history's times."""
    run, recovery, left = run_terms(time_h, restarts_h, span_h)
    elapsed_h = time_h - restarts_h[0]
    owners = np.unique([0, *range(max(run[-1] - OWN_RUNS, 0), run[-1] + 1)])
    return np.column_stack(
        [
            np.ones_like(time_h),
            np.exp(-elapsed_h / WARM_UP_H),
            np.sin(2 * np.pi * time_h / 24),
            np.cos(2 * np.pi * time_h / 24),
            bend_columns(elapsed_h / span_h),
            recovery,
            (run[:, None] == owners) * left[:, None],
        ]
    )


def prior(
    count: int, loss: float, gain: float, wander: float, scatter: float
) -> tuple[FloatArray, FloatArray]:
    """Means and standard deviations of the coefficients of `columns`.

    `loss` is the history's loss and `gain` its usual recovery. `wander` is how far the rate drifts in the
    length of the history, as a share of its average. `scatter` is how far one run between stops lies from
    the others, as a share of the gain.
    """
    mean, deviation = np.zeros(count), np.zeros(count)
    deviation[LEVEL], deviation[WARM_UP], deviation[DAILY] = 10 * (loss + gain), 2 * gain, 0.3 * gain
    deviation[BENDS] = wander * loss / np.sqrt(len(KNOTS))
    mean[RECOVERY] = gain * np.repeat([0.5, 0.35], len(FADE_H))  # older stacks have more to give back
    deviation[RECOVERY] = gain * np.repeat([0.5, 0.3], len(FADE_H))
    deviation[OWN] = scatter * gain
    deviation[OWN.start] = gain  # the start of a log need not follow a stop
    return mean, deviation
