"""Voltage one step ahead: fit a network on a training span, then predict each sample from those before it.

`paper` holds the networks of Liu et al. 2025, and `residual` holds ours, which is the default.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from pemlife.core import FloatArray, InputError, Profile, check_profile
from pemlife.device import own_threads, working_device
from pemlife.voltage.cell import Cell
from pemlife.voltage.tracker import paper, residual
from pemlife.voltage.tracker.alarms import Estimate, Latch, Rules, fit_alarms
from pemlife.voltage.tracker.faults import sound_rows
from pemlife.voltage.tracker.static import StaticModel, fit_static
from pemlife.voltage.tracker.training import Schedule, checkpoint_in, train
from pemlife.voltage.tracker.windows import (
    COLUMNS,
    HISTORY,
    LONG_AGO_H,
    WINDOW,
    Inputs,
    cut,
    follows_gap,
    longest_step_h,
    rows_of,
    scaled_windows,
)

DEFAULT = "hybrid-residual"
MODELS = (DEFAULT, "hybrid-lstm", "hybrid-gru", "lstm", "gru")
MINIMUM_WINDOWS = 50
LEAD_IN = 2 * WINDOW  # rows before the first predicted one, so that its window is full
BLOCK = 2048  # rows that are predicted at a time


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

    def features(self, rows: Tensor, static: StaticModel) -> list[Tensor]:
        if self.model == DEFAULT:
            return residual.features(rows, static)
        return paper.features(rows, static, self.hybrid)

    def build(self, features: int) -> nn.Module:
        if self.model == DEFAULT:
            return residual.ResidualNetwork(self.units)
        return paper.PaperNetwork(self.model.endswith("gru"), features, self.units, self.bidirectional)


class Past(NamedTuple):
    """What a prediction knows of earlier samples: the last rows, and the sums of the adapting gains."""

    rows: Tensor
    sums: Tensor


class State(NamedTuple):
    """All that passes from one sample to the next."""

    past: Past
    estimate: Estimate
    latch: Latch


@dataclass(frozen=True)
class Tracker:
    """A trained network, with all that turns a log into its inputs.

    `fit_tracker` adds the `rules` of its alarms and its `state` at the end of the training span.
    """

    design: Design
    inputs: Inputs
    network: nn.Module
    rules: Rules | None = None
    state: State | None = None

    def __repr__(self) -> str:
        channels = ", ".join(("voltage_v", "current_a", *self.inputs.channels))
        return f"Tracker: {self.design.model} of {self.design.units} units, which reads {channels}"


def check_log(log: pd.DataFrame, channels: tuple[str, ...] = ()) -> None:
    """Refuse a frame that `read_log` would not have given, or that lacks a channel."""
    if missing := [name for name in (*COLUMNS, *channels) if name not in log]:
        raise InputError(f"The log has no column {', '.join(missing)}.")
    if log.empty or not np.isfinite(log.time_h + log.current_a + log.voltage_v).all():
        raise InputError("The log must have rows, each with a time, a current and a voltage. Use read_log.")
    if not log.time_h.is_monotonic_increasing:
        raise InputError("The log's rows must be in order of time. Use read_log.")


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
    screened: bool = False,
) -> Tracker:
    """Fit a tracker, which predicts each next voltage and sets the threshold of its alarms.

    Parameters
    ----------
    log : DataFrame
        The training span, in which the stack is sound, as `read_log` gives it. Faulty rows are left out.
    cell : Cell
        The stack's description.
    design : Design
        Which network, and its size. The default is `hybrid-residual`.
    curve : DataFrame, optional
        A polarization curve for the static model, which is otherwise fitted to the loads of the log.
    profile : {"quick", "paper"}
        The training budget of the paper's networks.
    schedule : Schedule, optional
        A budget in place of the profile's.
    seed : int
        Decides the first weights and the order of training.
    checkpoints : Path, optional
        A folder from which the same call carries on after the last finished epoch.
    device : str
        Where the network trains and predicts, as torch names it.
    screened : bool
        Says that the log is from `sound_rows` already.

    Returns
    -------
    Tracker
        For `Monitor`, `predictions`, `free_run` and `save_tracker`.
    """
    check_profile(profile)
    check_log(log)
    chosen = working_device(device)
    if not screened:
        log, _ = sound_rows(log)
    inputs = _fit_inputs(log, cell, design, curve, seed)
    rows = rows_of(log, inputs.channels)
    windows = scaled_windows(rows, design.features(rows, inputs.static), inputs)
    with torch.random.fork_rng(devices=[]):  # the caller's random stream stays put, and no GPU is woken
        torch.manual_seed(seed)
        network = design.build(len(inputs.scale)).to(chosen)
        if isinstance(network, residual.ResidualNetwork):
            task, schedule = residual.task(network, windows), schedule or residual.schedule(windows)
        else:
            task, schedule = paper.task(windows), schedule or paper.SCHEDULES[profile]
        train(network, task, schedule, seed, checkpoint_in(checkpoints, design, schedule, seed, windows))
    tracker = Tracker(design, inputs, network)
    past, _ = predict_rows(tracker, no_past(inputs), rows_of(log[-LEAD_IN:], inputs.channels))
    rules, estimate = fit_alarms(log, inputs, cell.cells)
    return replace(tracker, rules=rules, state=State(past, estimate, Latch()))


def baselines(log: pd.DataFrame, static: StaticModel) -> dict[str, FloatArray]:
    """Three predictions that need no training. The first row has no past, so it gets the model's voltage."""
    model_v = static(log.current_a.to_numpy(float))
    last_v = np.r_[model_v[0], log.voltage_v.to_numpy(float)[:-1]]
    step_v = np.diff(model_v, prepend=model_v[0])
    return {"last voltage": last_v, "static model": model_v, "last voltage + model step": last_v + step_v}


def no_past(inputs: Inputs) -> Past:
    """The past of a first sample: long ago, the stack stood at open circuit."""
    row = [LONG_AGO_H, 0, inputs.static.voltage_v[0], *inputs.centre[1 : 1 + len(inputs.channels)]]
    sums = np.zeros((residual.GAINS, residual.GAINS + 1))
    return Past(torch.from_numpy(np.tile(row, (HISTORY, 1))), torch.from_numpy(sums))


def predict_block(tracker: Tracker, past: Past, new: Tensor, adapt: bool = True) -> tuple[Past, Tensor]:
    """The past after these rows, and each one's predicted voltage. In a graph, a block is one row."""
    inputs, design, sums = tracker.inputs, tracker.design, past.sums
    rows = torch.cat([past.rows, new.where(~new.isnan(), past.rows[-1])])
    time_h, current_a, voltage_v, *_channels = rows.unbind(1)
    table = inputs.scaled(design.features(rows, inputs.static))

    targets, after_gap = torch.arange(HISTORY, len(rows)), follows_gap(time_h, inputs.step_h)
    spans = targets[:, None] + torch.arange(1 - WINDOW, 1)
    starts = (spans * after_gap[spans]).amax(1)  # each window's last row that follows a gap, or 0
    measured = 1 + len(inputs.channels)
    windows = cut(table[:, :measured], table[:, measured:], targets, starts)
    weight = next(tracker.network.parameters())
    predicted = tracker.network(windows.to(weight)).to(windows)

    centre_v, scale_v = inputs.centre[0].item(), inputs.scale[0].item()  # the first feature is a voltage
    has_window = ~after_gap[HISTORY:]
    if design.model == DEFAULT:
        answers = voltage_v[HISTORY:] / scale_v
        sums, predicted, added = residual.corrected(sums, windows, predicted, answers, has_window)
        predicted = predicted + added if adapt else predicted
    baseline_v = voltage_v[HISTORY - 1 : -1] + inputs.static.of_tensor(current_a)[HISTORY - 1 :].diff()
    return Past(rows[-HISTORY:], sums), torch.where(has_window, centre_v + scale_v * predicted, baseline_v)


def predict_rows(tracker: Tracker, past: Past, rows: Tensor, adapt: bool = True) -> tuple[Past, FloatArray]:
    """`predict_block` for any number of rows."""
    tracker.network.eval()
    predicted_v = np.empty(len(rows))
    with torch.no_grad(), own_threads():
        for first in range(0, len(rows), BLOCK):
            block = slice(first, first + BLOCK)
            past, block_v = predict_block(tracker, past, rows[block], adapt)
            predicted_v[block] = block_v.numpy()
    return past, predicted_v


def predict(tracker: Tracker, log: pd.DataFrame, adapt: bool = True) -> FloatArray:
    """Each row's voltage, from its current and the rows before it (Eq. 38).

    The first row after a gap has no window, and gets last voltage plus the model's step. With `adapt` off,
    the default too sees nothing but its window.
    """
    check_log(log, tracker.inputs.channels)
    return predict_rows(tracker, no_past(tracker.inputs), rows_of(log, tracker.inputs.channels), adapt)[1]
