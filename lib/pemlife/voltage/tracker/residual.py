"""Our tracker, `hybrid-residual`: the last voltage, plus the static model's step, plus two corrections.

A small network gives the first. The second is four gains that go on adapting to past errors. Both work in
units of the voltage's noise, so that one set of constants serves a single cell and a large stack.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from pemlife.core import FloatArray
from pemlife.voltage.cell import Cell
from pemlife.voltage.tracker.static import StaticModel
from pemlife.voltage.tracker.training import Schedule, Task, outputs
from pemlife.voltage.tracker.windows import WINDOW, Inputs, Windows, scaled_windows

SPIKE_SHARE = 0.05  # of the model's voltage
MIN_CELL_NOISE_V = 1e-4
DEVIATION_PER_MEAN_SIZE = 1.25  # √(π/2), for Gaussian noise
LOAD_STEP_NOISES = 10  # planned features are scaled as if a load step were this many times the noise
TYPICAL_OHM_CM2 = 0.15  # only puts a change of current on the scale of a change of voltage
HUBER_NOISES = 2.0  # an error beyond this counts by its size, not its square
LIMIT_MARGIN = 1.5  # the network's output stays within this many times the largest answer in training

MEMORY = 2000  # samples over which the gains forget
PRIOR_NOISES = 15.0  # a regressor this large earns half its gain at its first showing
BLOCK = 2**12  # rows whose sums are in memory at once


class Features(NamedTuple):
    """In the order of a window's columns. The first is measured, and the others are planned."""

    error_v: FloatArray
    model_v: FloatArray
    current_a: FloatArray
    root_current: FloatArray
    load: FloatArray  # the root of the current again, to be scaled as a level and not as a change


class ResidualNetwork(nn.Module):
    """What last voltage plus the model's step leaves over: a linear filter plus a small dense network.

    It reads changes in the model's error, the model's voltage and the current, and of levels only the load.
    So age, which moves every voltage, hardly reaches it. Its output is held within ±`limit`.
    """

    limit: Tensor
    # These bring the dense part's inputs and outputs to about unit size. Saved weights depend on them.
    ERROR_IN, LOAD_IN, SHIFT_OUT, GAIN_OUT = 0.3, 3, 2, 0.2

    def __init__(self, units: int) -> None:
        super().__init__()
        changes = WINDOW - 1
        self.linear = nn.Linear(3 * changes, 1, bias=False)
        self.dense = nn.Sequential(
            nn.Linear(2 * changes + 2, units),
            nn.SiLU(),
            nn.Linear(units, units),
            nn.SiLU(),
            nn.Linear(units, 2),
        )
        for weight in (self.linear.weight, *self.dense[-1].parameters()):
            nn.init.zeros_(weight)  # training starts from the baseline
        self.register_buffer("limit", torch.tensor(torch.inf))

    def forward(self, windows: Tensor) -> Tensor:
        error, model, current, _root_current, load = windows.unbind(2)
        error_steps, model_steps, current_steps = error.diff(), model.diff(), current.diff()
        linear = self.linear(torch.cat([error_steps, model_steps, current_steps], dim=1)).squeeze(1)

        last_two_loads = load[:, -2:].clamp(max=1)  # never beyond the highest load of training
        seen = [self.ERROR_IN * error_steps.asinh(), model_steps.asinh(), self.LOAD_IN * last_two_loads]
        shift, gain = self.dense(torch.cat(seen, dim=1)).unbind(1)
        correction = linear + self.SHIFT_OUT * shift + self.GAIN_OUT * gain * error_steps[:, -1]
        return correction.clamp(-self.limit, self.limit)


def without_spikes(voltage_v: FloatArray, model_v: FloatArray) -> FloatArray:
    """The model's error, held for one sample where the voltage leaps and the load does not explain it."""
    error_v = voltage_v - model_v
    before_v = np.r_[error_v[0], error_v[:-1]]
    model_step_v = np.abs(np.diff(model_v, prepend=model_v[0]))
    leaps = np.abs(error_v) - np.abs(before_v) > SPIKE_SHARE * model_v + 2 * model_step_v
    follows_a_leap = np.r_[False, leaps[:-1]]
    return np.where(leaps & ~follows_a_leap, before_v, error_v)


def _features(log: pd.DataFrame, static: StaticModel) -> Features:
    current_a = log.current_a.to_numpy(float)
    model_v = static(current_a)
    # A current at which the model has no voltage left is a sensor's fault, so the last one is held.
    last_believed = np.maximum.accumulate(np.where(model_v > 0, np.arange(len(log)), 0))
    current_a, model_v = current_a[last_believed], model_v[last_believed]
    error_v = without_spikes(log.voltage_v.to_numpy(float), model_v)
    root_current = np.sqrt(current_a.clip(0))
    return Features(error_v, model_v, current_a, root_current, load=root_current)


def fit_inputs(log: pd.DataFrame, static: StaticModel, step_h: float, cell: Cell) -> Inputs:
    """Scale the changes by the voltage's noise, and the load from −1 to 1 over the training loads."""
    features = _features(log, static)
    change_v = np.abs(np.diff(features.error_v))
    usual_change_v = change_v.clip(max=np.quantile(change_v, 0.999)).mean()
    noise_v = max(DEVIATION_PER_MEAN_SIZE * usual_change_v, MIN_CELL_NOISE_V * cell.cells)
    noise_a = noise_v / cell.cells / TYPICAL_OHM_CM2 * cell.area_cm2
    load_step_v, load_step_a = LOAD_STEP_NOISES * noise_v, LOAD_STEP_NOISES * noise_a
    middle_load = features.load.max() / 2
    centre = [0, 0, 0, 0, middle_load]
    scale = [noise_v, load_step_v, load_step_a, load_step_a / np.sqrt(cell.area_cm2), middle_load]
    return Inputs(static, step_h, (), np.array(centre), np.array(scale))


def windows_of(log: pd.DataFrame, inputs: Inputs) -> Windows:
    error_v, *planned = _features(log, inputs.static)
    return scaled_windows(log.time_h.to_numpy(float), [error_v], planned, inputs)


def task(network: ResidualNetwork, windows: Windows) -> Task:
    """The network learns each change of the model's error. This also sets the limit of its output."""
    (error,) = windows.measured.T
    answers = np.diff(error.astype(float), prepend=0)
    network.limit.fill_(LIMIT_MARGIN * np.abs(answers[windows.targets]).max())
    return Task(windows, answers, partial(nn.functional.huber_loss, delta=HUBER_NOISES))


def schedule(windows: Windows) -> Schedule:
    """About a second of training, whatever the length of the log."""
    drawn = min(4 * len(windows.targets), 4096)
    return Schedule(
        epochs=60, batch=256, rate=0.01, drop_factor=0.3, drop_every=20, epoch_windows=drawn, weight_decay=0.3
    )


def adaptation(errors: FloatArray, regressors: FloatArray) -> FloatArray:
    """Each error, predicted from its regressors by ridge regression on the rows before it, fading with age.

    With the network's output and the model's step among the regressors, this follows a curve that steepens
    with age, and falls back to a baseline where the network does harm.
    """
    count = regressors.shape[1]
    predicted, carried = np.empty(len(errors)), np.zeros((count, count + 1))
    faded = (1 - 1 / MEMORY) ** np.arange(BLOCK + 1)[:, None, None]  # what is left after so many rows
    for first in range(0, len(errors), BLOCK):
        rows = slice(first, first + BLOCK)
        x = regressors[rows]
        reach = np.abs(x).sum(axis=1)  # no sensible gain explains more, so a spike cannot set the gains
        y = errors[rows].clip(-reach, reach)
        products = x[:, :, None] * np.c_[x, y][:, None]
        # sum[n + 1] = faded[1]·sum[n] + products[n], as one running total.
        left = faded[: len(x) + 1]
        sums = left * np.concatenate([[carried], products / left[1:]]).cumsum(axis=0)
        past_sums, carried = sums[:-1], sums[-1]
        xx, xy = np.split(past_sums, [count], axis=2)
        gains = np.linalg.solve(xx + PRIOR_NOISES**2 * np.eye(count), xy).squeeze(2)
        predicted[rows] = (gains * x).sum(axis=1)
    return predicted


def predict_v(
    network: nn.Module, windows: Windows, inputs: Inputs, measured_v: FloatArray, adapt: bool
) -> FloatArray:
    """The voltage of each of the windows' targets. Only earlier rows of `measured_v` reach a prediction."""
    rows, noise_v = windows.targets, inputs.scale[0]  # the model's error is the first feature
    (error,) = windows.measured.T
    model, current, root_current, _load = windows.planned.T
    correction = outputs(network, windows, rows)
    predicted = correction + error[rows - 1] + LOAD_STEP_NOISES * model[rows].astype(float)
    if adapt:
        steps = [LOAD_STEP_NOISES * (each[rows] - each[rows - 1]) for each in (model, current, root_current)]
        predicted += adaptation(measured_v[rows] / noise_v - predicted, np.column_stack([correction, *steps]))
    return noise_v * predicted
