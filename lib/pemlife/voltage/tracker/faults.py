"""What in a log would spoil a tracker or its score without a word: faulty rows, a new sampling rate, gaps."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pemlife.core import Finding, FloatArray
from pemlife.health.screen import Limits, faulty_rows
from pemlife.voltage.tracker.windows import JITTER, longest_step_h, run_starts

LASTING_STEPS = 20  # a sampling rate has changed once most of this many steps show it
MANY_GAPS = 0.01  # share of the predicted samples


def sound_rows(
    log: pd.DataFrame, train_until_h: float = np.inf, limits: Limits | None = None
) -> tuple[pd.DataFrame, tuple[Finding, ...]]:
    """The log without its `faulty_rows`, and findings that name them."""
    faulty, findings = faulty_rows(log, train_until_h, limits=limits)
    return (log[~faulty] if faulty.any() else log), findings


def _first_lasting(is_odd: NDArray[np.bool_]) -> int | None:
    """The first odd step of the first stretch in which most are odd."""
    odd_ahead = np.convolve(is_odd, np.ones(LASTING_STEPS))[LASTING_STEPS - 1 :]
    found = np.flatnonzero(is_odd & (odd_ahead > LASTING_STEPS / 2))
    return int(found[0]) if len(found) else None


def sampling_findings(time_h: FloatArray, train_until_h: float) -> tuple[Finding, ...]:
    """Say where the sampling after the training span is not what a tracker was trained on."""
    trained = int(np.searchsorted(time_h, train_until_h, side="right"))
    trained_steps_h, later_steps_h = np.split(np.diff(time_h), [trained - 1])
    later_h, step_h = time_h[trained:], longest_step_h(time_h[:trained])
    is_slower = later_steps_h > step_h
    is_faster = later_steps_h < np.quantile(trained_steps_h, 0.1) / JITTER

    findings = []
    for is_odd in (is_slower, is_faster):
        if (first := _first_lasting(is_odd)) is not None:
            new_s, old_s = 3600 * np.median(later_steps_h[is_odd]), 3600 * np.median(trained_steps_h)
            text = (
                f"From {later_h[first]:.6g} h the log has a row every {new_s:.3g} s, where the training span "
                f"has one every {old_s:.3g} s. The tracker goes on predicting, but it learnt the stack's "
                "response at the old rate. A training span that includes the new rate may do better."
            )
            findings.append(Finding("sampling_changed", float(later_h[first]), text))

    follows_gap = (run_starts(time_h, step_h) == np.arange(len(time_h)))[trained:]
    if follows_gap.mean() > MANY_GAPS:
        text = (
            f"{follows_gap.sum():,} of the {len(later_h):,} predicted samples follow a gap. They have no "
            "past for the network to read, so their prediction is the baseline, last voltage + model step."
        )
        findings.append(Finding("many_gaps", float(later_h[follows_gap][0]), text))
    return tuple(findings)
