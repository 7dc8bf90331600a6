"""Voltage one step ahead: fit a network on a training span, then predict each sample from those before it.

`paper` holds the networks of Liu et al. 2025, and `residual` holds ours, which is the default.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import nn

from pemlife.core import FloatArray, InputError, Profile, check_profile
from pemlife.device import working_device
from pemlife.voltage.cell import Cell
from pemlife.voltage.tracker import paper, residual
from pemlife.voltage.tracker.faults import sound_rows
from pemlife.voltage.tracker.static import StaticModel, fit_static
from pemlife.voltage.tracker.training import Schedule, checkpoint_in, train
from pemlife.voltage.tracker.windows import Inputs, Windows, longest_step_h

DEFAULT = "hybrid-residual"
MODELS = (DEFAULT, "hybrid-lstm", "hybrid-gru", "lstm", "gru")
MINIMUM_WINDOWS = 50


@dataclass(frozen=True)
class Design:
    """Which network, and its size."""

    model: str = DEFAULT
    units: int = 64
    bidirectional: bool = False

    def __post_init__(self) -> None:
        if self.model not in MODELS:
            raise InputError(f"The model must be one of {', '.join(MODELS)}, not {self.model!r}.")
        if self.units < 1:
            raise InputError(f"A network needs at least one unit, not {self.units}.")
        if self.bidirectional and self.model == DEFAULT:
            raise InputError("Only an LSTM or a GRU can be bidirectional.")

    @property
    def hybrid(self) -> bool:
        """Whether the network sees the static model's voltage."""
        return self.model.startswith("hybrid")

    def build(self, features: int) -> nn.Module:
        if self.model == DEFAULT:
            return residual.ResidualNetwork(self.units)
        return paper.PaperNetwork(self.model.endswith("gru"), features, self.units, self.bidirectional)


@dataclass(frozen=True)
class Tracker:
    """A trained network, with all that turns a log into its inputs."""

    design: Design
    inputs: Inputs
    network: nn.Module

    def __repr__(self) -> str:
        channels = ", ".join(("voltage_v", "current_a", *self.inputs.channels))
        return f"Tracker: {self.design.model} of {self.design.units} units, which reads {channels}"


def check_log(log: pd.DataFrame, channels: tuple[str, ...] = ()) -> None:
    """Refuse a frame that `read_log` would not have given, or that lacks a channel."""
    if missing := [name for name in ("time_h", "current_a", "voltage_v", *channels) if name not in log]:
        raise InputError(f"The log has no column {', '.join(missing)}.")
    if log.empty or not np.isfinite(log.time_h + log.current_a + log.voltage_v).all():
        raise InputError("The log must have rows, each with a time, a current and a voltage. Use read_log.")
    if not log.time_h.is_monotonic_increasing:
        raise InputError("The log's rows must be in order of time. Use read_log.")


def windows_of(log: pd.DataFrame, design: Design, inputs: Inputs) -> Windows:
    """The scaled windows that a network of this design reads."""
    check_log(log, inputs.channels)
    if design.model == DEFAULT:
        return residual.windows_of(log, inputs)
    return paper.windows_of(log, inputs, design.hybrid)


def _fit_inputs(
    log: pd.DataFrame, cell: Cell, design: Design, curve: pd.DataFrame | None, seed: int
) -> Inputs:
    time_h = log.time_h.to_numpy(float)
    step_h = longest_step_h(time_h) if len(log) > 1 else 0.0
    if (count := np.count_nonzero(np.diff(time_h) <= step_h)) < MINIMUM_WINDOWS:
        raise InputError(
            f"The training span is too short: {count} of its samples follow another without a gap, and "
            f"training needs at least {MINIMUM_WINDOWS}."
        )
    static = fit_static(log, cell, curve, seed)
    if design.model == DEFAULT:
        return residual.fit_inputs(log, static, step_h, cell)
    return paper.fit_inputs(log, static, step_h, design.hybrid)


def fit_tracker(
    log: pd.DataFrame,
    cell: Cell,
    design: Design = Design(),  # noqa: B008, RUF100 (it is frozen)
    *,
    curve: pd.DataFrame | None = None,
    profile: Profile = "quick",
    schedule: Schedule | None = None,
    seed: int = 0,
    checkpoints: Path | None = None,
    device: str = "cpu",
) -> Tracker:
    """Fit to the rows of `log` that hold no sensor's fault.

    The profile sets the budget of the paper's networks, unless `schedule` does. With a folder of
    `checkpoints`, the same call carries on from the last finished epoch. The tracker trains and
    predicts on `device`, as torch names it.
    """
    check_profile(profile)
    check_log(log)
    chosen = working_device(device)
    log, _ = sound_rows(log)
    inputs = _fit_inputs(log, cell, design, curve, seed)
    windows = windows_of(log, design, inputs)
    with torch.random.fork_rng(devices=[]):  # the caller's random stream stays put, and no GPU is woken
        torch.manual_seed(seed)
        network = design.build(len(inputs.scale)).to(chosen)
        if isinstance(network, residual.ResidualNetwork):
            task, schedule = residual.task(network, windows), schedule or residual.schedule(windows)
        else:
            task, schedule = paper.task(windows), schedule or paper.SCHEDULES[profile]
        train(network, task, schedule, seed, checkpoint_in(checkpoints, design, schedule, seed, windows))
    return Tracker(design, inputs, network)


def baselines(log: pd.DataFrame, static: StaticModel) -> dict[str, FloatArray]:
    """Three predictions that need no training. The first row has no past, so it gets the model's voltage."""
    model_v = static(log.current_a.to_numpy(float))
    last_v = np.r_[model_v[0], log.voltage_v.to_numpy(float)[:-1]]
    step_v = np.diff(model_v, prepend=model_v[0])
    return {"last voltage": last_v, "static model": model_v, "last voltage + model step": last_v + step_v}


def predict(tracker: Tracker, log: pd.DataFrame, adapt: bool = True) -> FloatArray:
    """Each row's voltage, from its current and the rows before it (Eq. 38).

    The first row after a gap has no window, and gets last voltage plus the model's step. With `adapt` off,
    the default too sees nothing but its window.
    """
    network, inputs = tracker.network, tracker.inputs
    windows = windows_of(log, tracker.design, inputs)
    predicted_v = baselines(log, inputs.static)["last voltage + model step"]
    if tracker.design.model == DEFAULT:
        measured_v = log.voltage_v.to_numpy(float)
        predicted_v[windows.targets] = residual.predict_v(network, windows, inputs, measured_v, adapt)
    else:
        predicted_v[windows.targets] = paper.predict_v(network, windows, inputs)
    return predicted_v
