"""A tracker on a running stack: each sample's prediction and alarm, one at a time or a log at once."""

import warnings
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from pemlife.core import FloatArray, InputError
from pemlife.voltage.store import load_tracker, save_tracker
from pemlife.voltage.tracker import State, Tracker, check_log, no_past, predict_rows
from pemlife.voltage.tracker.alarms import SUDDEN, watch_rows
from pemlife.voltage.tracker.windows import rows_of

NO_ALARMS = (
    "This tracker predicts, but cannot raise alarms, be resumed or be exported: it has no model of a sound "
    "stack, like all that pemlife 0.2 saved. Fit it again with fit_tracker or `pemlife track`."
)


@dataclass(frozen=True)
class Alarm:
    """A "sudden" or "creeping" fall: when it was raised, its last low sample so far, and its largest size."""

    kind: str
    time_h: float
    until_h: float
    size_mv_per_cell: float


@dataclass(frozen=True)
class Step:
    """The stack's voltage as predicted from the samples before, a sound stack's, and the alarm that is on."""

    predicted_v: float
    expected_v: float
    alarm: Alarm | None
    left_out: bool  # as a sentinel or NaN, so the stack was not watched


class Monitor:
    """Watch a stack, from where its tracker's training span ended.

    Parameters
    ----------
    tracker : Tracker
        From `fit_tracker` or `load_tracker`. One that pemlife 0.2 saved only predicts, and warns of that.

    Attributes
    ----------
    alarms : list of Alarm
        All that have been on since this monitor was made or loaded.
    alarm : Alarm or None
        The one that is on now.
    threshold_mv_per_cell : float
        The least fall that raises one.
    """

    def __init__(self, tracker: Tracker) -> None:
        self.tracker = tracker
        self.alarms: list[Alarm] = []
        self.alarm: Alarm | None = None
        self.threshold_mv_per_cell = 1000 * tracker.rules.threshold_v if tracker.rules else np.inf
        self._past = tracker.state.past if tracker.state else no_past(tracker.inputs)
        self._time_h = -np.inf
        if tracker.state is None:
            warnings.warn(NO_ALARMS, stacklevel=2)
        else:
            self._note(np.array([tracker.state.latch[:4]]))

    def step(self, time_h: float, current_a: float, voltage_v: float, **channels: float) -> Step:
        """Take one sample. A sentinel or a NaN changes nothing, and gets NaN for both voltages.

        Parameters
        ----------
        time_h, current_a, voltage_v : float
            The sample's time, which must not go back, and the stack's current and voltage.
        **channels : float
            For the paper's networks, each of `tracker.inputs.channels`.

        Returns
        -------
        Step
            `predicted_v`, `expected_v`, `alarm` and `left_out`.
        """
        names = self.tracker.inputs.channels
        if missing := [name for name in names if name not in channels]:
            raise InputError(f"This tracker also needs {', '.join(missing)}.")
        try:
            row = np.array([[time_h, current_a, voltage_v, *(channels[name] for name in names)]], float)
        except (TypeError, ValueError) as error:
            raise InputError("Each value of a sample must be one number.") from error
        predicted_v, expected_v = (each.item() for each in self._advance(row))
        return Step(predicted_v, expected_v, self.alarm, left_out=bool(np.isnan(predicted_v)))

    def run(self, log: pd.DataFrame) -> pd.DataFrame:
        """`step` through a `read_log` frame, quickly: its rows, with `predicted_v` and `expected_v`."""
        check_log(log.fillna({"current_a": 0, "voltage_v": 0}), self.tracker.inputs.channels)
        predicted_v, expected_v = self._advance(rows_of(log, self.tracker.inputs.channels).numpy())
        return log.assign(predicted_v=predicted_v, expected_v=expected_v)

    def save(self, path: str | Path) -> None:
        """Write the tracker with its present state, for `Monitor.load`."""
        if self.tracker.state is None:
            raise InputError(NO_ALARMS)
        save_tracker(self.tracker, path)

    @classmethod
    def load(cls, path: str | Path) -> "Monitor":
        """Carry on from a file that `save`, `save_tracker` or `pemlife track` wrote."""
        return cls(load_tracker(path))

    def _advance(self, rows: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Each row's predicted and expected voltage."""
        time_h, current_a, voltage_v, *_channels = rows.T
        if not (np.isfinite(time_h[0]) and time_h[0] >= self._time_h):
            raise InputError(f"A sample's time must be a number that does not go back, not {time_h[0]:g} h.")
        self._time_h = time_h[-1]
        tracker, static = self.tracker, self.tracker.inputs.static
        predicted_v, expected_v = np.full((2, len(rows)), np.nan)
        sound = static.limits.allow(current_a, voltage_v)
        self._past, predicted_v[sound] = predict_rows(tracker, self._past, torch.from_numpy(rows[sound]))
        if tracker.rules and tracker.state and sound.any():
            _, estimate, latch = tracker.state
            estimate, latch, table = watch_rows(tracker.rules, estimate, latch, rows[sound], static)
            self.tracker = replace(tracker, state=State(self._past, estimate, latch))
            expected_v[sound] = voltage_v[sound] + tracker.rules.cells * table[:, 0]
            self._note(table[:, 2:])
        return predicted_v, expected_v

    def _note(self, latches: FloatArray) -> None:
        """Bring the alarms up to date, from the latch's first fields after each of some samples."""
        is_on = latches[:, 0] > 0
        is_last_on = is_on & ~np.append(is_on[1:], False)
        for kind, raised_h, until_h, size_v in latches[is_last_on].tolist():
            if self.alarms and self.alarms[-1].time_h == raised_h:  # it was on already
                self.alarms.pop()
            name = "sudden" if kind == SUDDEN else "creeping"
            self.alarms.append(Alarm(name, raised_h, until_h, 1000 * size_v))
        self.alarm = self.alarms[-1] if is_on[-1] else None
