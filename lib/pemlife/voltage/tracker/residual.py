"""Our tracker, `hybrid-residual`: the last voltage, plus the static model's step, plus two corrections.

A small network gives the first. The second is four gains that go on adapting to past errors. Both work in
units of the voltage's noise, so that one set of constants serves a single cell and a large stack.
"""

from functools import partial

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from pemlife.voltage.cell import Cell
from pemlife.voltage.tracker.static import StaticModel
from pemlife.voltage.tracker.training import Schedule, Task
from pemlife.voltage.tracker.windows import WINDOW, Inputs, Windows, previous, rows_of

SPIKE_SHARE = 0.05  # of the model's voltage
MIN_CELL_NOISE_V = 1e-4
DEVIATION_PER_MEAN_SIZE = 1.25  # √(π/2), for Gaussian noise
LOAD_STEP_NOISES = 10  # planned features are scaled as if a load step were this many times the noise
TYPICAL_OHM_CM2 = 0.15  # only puts a change of current on the scale of a change of voltage
HUBER_NOISES = 2.0  # an error beyond this counts by its size, not its square
LIMIT_MARGIN = 1.5  # the network's output stays within this many times the largest answer in training

MEMORY = 2000  # samples over which the gains forget
PRIOR_NOISES = 15.0  # a regressor this large earns half its gain at its first showing
GAINS = 4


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


def without_spikes(voltage_v: Tensor, model_v: Tensor) -> Tensor:
    """The model's error, held for one sample where the voltage jumps and the load does not explain it."""
    error_v = voltage_v - model_v
    before_v, model_step_v = previous(error_v), (model_v - previous(model_v)).abs()
    jumps = error_v.abs() - before_v.abs() > SPIKE_SHARE * model_v + 2 * model_step_v
    return torch.where(jumps & ~previous(jumps), before_v, error_v)


def features(rows: Tensor, static: StaticModel) -> list[Tensor]:
    """The model's error, which is measured; then its voltage, the current, and the current's root twice.

    The first root is scaled as a change, and the second as a level: the load.
    """
    _time_h, current_a, voltage_v = rows.unbind(1)
    model_v = static.of_tensor(current_a)
    # A current at which the model has no voltage left is a sensor's fault, so the one before is held.
    current_a, model_v = (each.where(model_v > 0, previous(each)) for each in (current_a, model_v))
    root_current = current_a.clamp(min=0).sqrt()
    return [without_spikes(voltage_v, model_v), model_v, current_a, root_current, root_current]


def fit_inputs(log: pd.DataFrame, static: StaticModel, step_h: float, cell: Cell) -> Inputs:
    """Scale the changes by the voltage's noise, and the load from −1 to 1 over the training loads."""
    error_v, *_, load = (each.numpy() for each in features(rows_of(log), static))
    change_v = np.abs(np.diff(error_v))
    usual_change_v = change_v.clip(max=np.quantile(change_v, 0.999)).mean()
    noise_v = max(DEVIATION_PER_MEAN_SIZE * usual_change_v, MIN_CELL_NOISE_V * cell.cells)
    noise_a = noise_v / cell.cells / TYPICAL_OHM_CM2 * cell.area_cm2
    load_step_v, load_step_a = LOAD_STEP_NOISES * noise_v, LOAD_STEP_NOISES * noise_a
    middle_load = load.max() / 2
    centre = [0, 0, 0, 0, middle_load]
    scale = [noise_v, load_step_v, load_step_a, load_step_a / np.sqrt(cell.area_cm2), middle_load]
    return Inputs(static, step_h, (), np.array(centre), np.array(scale))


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


def adaptation(sums: Tensor, errors: Tensor, x: Tensor, counted: Tensor) -> tuple[Tensor, Tensor]:
    """Each error, predicted from its row of `x` by ridge regression on the `counted` rows before it.

    `sums` holds the products of earlier rows, which fade with age, and is returned with these rows in it.
    With the network's output and the model's step among the regressors, this follows a curve that steepens
    with age, and falls back to a baseline where the network does harm.
    """
    x = x * counted[:, None]
    reach = x.abs().sum(1)  # no sensible gain explains more, so a spike cannot set the gains
    products = x[:, :, None] * torch.cat([x, errors.clamp(-reach, reach)[:, None]], 1)[:, None]
    # sum[n + 1] = (1 − 1 / MEMORY)·sum[n] + products[n], as one running total.
    left = ((1 - 1 / MEMORY) ** counted.double().cumsum(0))[:, None, None]
    later = left * (sums + (products / left).cumsum(0))
    identity = torch.from_numpy(np.eye(*sums.shape))
    system = torch.cat([sums[None], later[:-1]]) + PRIOR_NOISES**2 * identity
    for row in range(len(sums)):  # Gauss-Jordan elimination, since ONNX has no solver
        pivot = slice(row, row + 1)
        unit_row = system[:, pivot] / system[:, pivot, pivot]
        system = system - (system[..., pivot] - identity[:, pivot]) * unit_row
    return later[-1], (system[..., -1] * x).sum(1)


def corrected(
    sums: Tensor, windows: Tensor, correction: Tensor, measured: Tensor, counted: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """The gains' new sums, each window's voltage in noises, and what the gains add to that."""
    last_error, next_model = windows[:, -1, 0], windows[:, -1, 1]
    predicted = correction + last_error + LOAD_STEP_NOISES * next_model
    steps = LOAD_STEP_NOISES * (windows[:, -1, 1:GAINS] - windows[:, -2, 1:GAINS])  # model, current, root
    sums, added = adaptation(sums, measured - predicted, torch.cat([correction[:, None], steps], 1), counted)
    return sums, predicted, added
