"""Voltage one step ahead: fit a network on a training span, then predict each sample from those before it."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import torch
from torch import nn

from pemlife.core import FloatArray, InputError, Profile, check_profile
from pemlife.voltage.cell import Cell
from pemlife.voltage.tracker.feedback import adaptation, without_spikes
from pemlife.voltage.tracker.networks import PaperNetwork, ResidualNetwork
from pemlife.voltage.tracker.static import StaticModel, fit_static
from pemlife.voltage.tracker.training import Schedule, outputs, train
from pemlife.voltage.tracker.windows import Windows, correlations, longest_step_h, run_starts

DEFAULT = "hybrid-residual"
MODELS = (DEFAULT, "hybrid-lstm", "hybrid-gru", "lstm", "gru")
SCHEDULES = {
    "paper": Schedule(),
    "quick": Schedule(epochs=80, batch=256, drop_every=20, epoch_windows=16_384),
}
MINIMUM_WINDOWS = 50
STEP = 10  # the default scales its planned features as if a load step were this many times the noise
TYPICAL_OHM_CM2 = 0.15  # only puts a change of current on the scale of a change of voltage


@dataclass(frozen=True)
class Design:
    """Which network. A model without "hybrid" in its name does not see the static model's voltage."""

    model: str = DEFAULT
    units: int = 64
    bidirectional: bool = False

    def __post_init__(self) -> None:
        if self.model not in MODELS:
            raise InputError(f"The model must be one of {', '.join(MODELS)}, not {self.model!r}.")
        if self.units < 1 or (self.bidirectional and self.model == DEFAULT):
            raise InputError(
                "A network needs at least one unit, and only an LSTM or GRU can be bidirectional."
            )

    def build(self, features: int) -> nn.Module:
        if self.model == DEFAULT:
            return ResidualNetwork(self.units)
        return PaperNetwork(self.model.endswith("gru"), features, self.units, self.bidirectional)


@dataclass(frozen=True)
class Inputs:
    """All that turns a log into a network's windows. It comes from the training span alone."""

    static: StaticModel
    step_h: float
    channels: tuple[str, ...]
    centre: FloatArray
    scale: FloatArray


@dataclass(frozen=True)
class Tracker:
    design: Design
    inputs: Inputs
    network: nn.Module


def check_log(log: pd.DataFrame, channels: tuple[str, ...] = ()) -> None:
    """Refuse a frame that `read_log` would not have given, or that lacks a channel."""
    if missing := [name for name in ("time_h", "current_a", "voltage_v", *channels) if name not in log]:
        raise InputError(f"The log has no column {', '.join(missing)}.")
    if log.empty or not np.isfinite(log.time_h + log.current_a + log.voltage_v).all():
        raise InputError("The log must have rows, each with a time, a current and a voltage. Use read_log.")
    if not log.time_h.is_monotonic_increasing:
        raise InputError("The log's rows must be in order of time. Use read_log.")


def _features(
    log: pd.DataFrame, model: str, static: StaticModel, channels: tuple[str, ...]
) -> list[FloatArray]:
    """The measured features, voltage first, and then the planned ones."""
    current_a, voltage_v = log.current_a.to_numpy(float), log.voltage_v.to_numpy(float)
    model_v = static(current_a)
    if model == DEFAULT:
        # A current at which the model has no voltage left is a sensor's fault, so the last one is held.
        believed = np.maximum.accumulate(np.arange(len(log)) * (model_v > 0))
        current_a, model_v, root = (
            current_a[believed],
            model_v[believed],
            np.sqrt(current_a[believed].clip(0)),
        )
        return [without_spikes(voltage_v, model_v), model_v, current_a, root, root]
    sensors = [log[name].ffill().to_numpy(float) for name in channels]
    return [voltage_v, *sensors, current_a, *([model_v] if model.startswith("hybrid") else [])]


def _fit_inputs(log: pd.DataFrame, model: str, cell: Cell, static: StaticModel, step_h: float) -> Inputs:
    if model != DEFAULT:
        channels = tuple(correlations(log).query("kept").index.drop("current_a", errors="ignore"))
        features = _features(log, model, static, channels)
        centre, spread = np.array([(np.nanmean(each), np.nanstd(each)) for each in features]).T
        return Inputs(static, step_h, channels, centre, np.where(spread > 1e-9, spread, 1))
    error_v, *_, root = _features(log, model, static, ())
    change_v = np.abs(np.diff(error_v))
    noise_v = max(1.25 * change_v.clip(max=np.quantile(change_v, 0.999)).mean(), 1e-4 * cell.cells)
    noise_a = noise_v / cell.cells / TYPICAL_OHM_CM2 * cell.area_cm2
    middle = root.max() / 2  # the last feature runs from −1 to 1 over the training loads
    scale = [noise_v, STEP * noise_v, STEP * noise_a, STEP * noise_a / np.sqrt(cell.area_cm2), middle]
    return Inputs(static, step_h, (), np.array([0, 0, 0, 0, middle]), np.array(scale))


def windows_of(log: pd.DataFrame, model: str, inputs: Inputs) -> Windows:
    """Scaled windows over a log. An empty cell holds its channel's last value, or else its training mean."""
    check_log(log, inputs.channels)
    table = np.empty((len(log), len(inputs.scale)), np.float32)
    for column, values in enumerate(_features(log, model, inputs.static, inputs.channels)):
        table[:, column] = np.nan_to_num(
            (values - inputs.centre[column]) / inputs.scale[column], posinf=0, neginf=0
        )
    measured, planned = np.hsplit(table, [1 + len(inputs.channels)])
    return Windows(measured.copy(), planned.copy(), run_starts(log.time_h.to_numpy(float), inputs.step_h))


def fit_tracker(
    log: pd.DataFrame,
    cell: Cell,
    design: Design = Design(),
    *,
    curve: pd.DataFrame | None = None,
    profile: Profile = "quick",
    schedule: Schedule | None = None,
    seed: int = 0,
    checkpoints: Path | None = None,
) -> Tracker:
    """Fit to every row of `log`. The profile sets the budget of the paper's networks, unless `schedule` does.

    With a folder of `checkpoints`, the same call carries on from the last finished epoch.
    """
    check_profile(profile)
    check_log(log)
    time_h = log.time_h.to_numpy(float)
    step_h = longest_step_h(time_h) if len(log) > 1 else 0.0
    if (count := int(np.sum(np.diff(time_h) <= step_h))) < MINIMUM_WINDOWS:
        raise InputError(
            f"The training span is too short: {count} of its samples follow another without a gap, and "
            f"training needs at least {MINIMUM_WINDOWS}."
        )
    inputs = _fit_inputs(log, design.model, cell, fit_static(log, cell, curve, seed), step_h)
    windows = windows_of(log, design.model, inputs)
    answers, loss = windows.measured[:, 0].astype(float), partial(nn.functional.mse_loss)
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        network = design.build(len(inputs.scale))
        if isinstance(network, ResidualNetwork):
            answers, loss = np.diff(answers, prepend=0), partial(nn.functional.huber_loss, delta=2.0)
            network.limit.fill_(1.5 * np.abs(answers[windows.targets]).max())
            schedule = schedule or Schedule(60, 256, 0.01, 0.3, 20, min(4 * count, 4096), weight_decay=0.3)
        schedule, checkpoint = schedule or SCHEDULES[profile], None
        if checkpoints:
            checkpoints.mkdir(parents=True, exist_ok=True)
            checkpoint = checkpoints / f"{joblib.hash((design, schedule, seed, windows))}.npz"
        train(network, windows, answers, loss, schedule, seed, checkpoint)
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
    inputs = tracker.inputs
    windows = windows_of(log, tracker.design.model, inputs)
    rows = windows.targets
    predicted_v = baselines(log, inputs.static)["last voltage + model step"]
    scaled = outputs(tracker.network, windows, rows)
    if tracker.design.model == DEFAULT:
        regressors = np.c_[scaled, STEP * (windows.planned[rows, :3] - windows.planned[rows - 1, :3])]
        scaled = scaled + windows.measured[rows - 1, 0] + STEP * windows.planned[rows, 0].astype(float)
        if adapt:
            scaled += adaptation(log.voltage_v.to_numpy(float)[rows] / inputs.scale[0] - scaled, regressors)
    predicted_v[rows] = inputs.centre[0] + inputs.scale[0] * scaled
    return predicted_v
