"""The tracker of Liu et al. 2025: a recurrent network that predicts the whole voltage (Eq. 38, Table 4).

Its features are the voltage, the screened channels, the current and, in a hybrid, the model's voltage.
"""

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from pemlife.voltage.tracker.static import StaticModel
from pemlife.voltage.tracker.training import Schedule, Task
from pemlife.voltage.tracker.windows import Inputs, Windows, rows_of, scaled_windows

DROPOUT = 0.5
MIN_CORRELATION = 0.3
NO_SPREAD = 1e-9  # a feature that varies less than this is constant, and is not scaled
SCHEDULES = {
    "paper": Schedule(),
    "quick": Schedule(epochs=80, batch=256, drop_every=20, epoch_windows=16_384),
}


class PaperNetwork(nn.Module):
    """Table 4: an LSTM or GRU, dropout of 0.5, a dense layer as wide, one output."""

    def __init__(self, gru: bool, features: int, units: int, bidirectional: bool) -> None:
        super().__init__()
        layer = nn.GRU if gru else nn.LSTM
        directions = 2 if bidirectional else 1
        self.recurrent = layer(features, units, batch_first=True, bidirectional=bidirectional)
        self.head = nn.Sequential(
            nn.Dropout(DROPOUT), nn.Linear(directions * units, units), nn.Linear(units, 1)
        )

    def forward(self, windows: Tensor) -> Tensor:
        _, final = self.recurrent(windows)
        hidden = final[0] if isinstance(final, tuple) else final  # an LSTM also returns its cell state
        return self.head(torch.cat(hidden.unbind(), dim=1)).squeeze(1)


def correlations(log: pd.DataFrame) -> pd.DataFrame:
    """Pearson's coefficient of each candidate with the voltage, and whether it passes 0.3 (section 3.2).

    Time is no candidate. Nor are power and other voltages, which contain the answer.
    """
    found = {}
    for name in log.select_dtypes("number"):
        is_candidate = not name.endswith(("_h", "_w", "_v"))
        is_mostly_filled = log[name].count() > len(log) / 2
        both_vary = log[name].min() < log[name].max() and log.voltage_v.min() < log.voltage_v.max()
        if is_candidate and is_mostly_filled and both_vary:
            found[name] = log[name].corr(log.voltage_v)
    pearson = pd.Series(found, dtype=float)
    return pd.DataFrame({"pearson": pearson, "kept": pearson.abs() > MIN_CORRELATION})


def features(rows: Tensor, static: StaticModel, hybrid: bool) -> list[Tensor]:
    """The measured features and then the planned ones."""
    _time_h, current_a, *measured = rows.unbind(1)
    return [*measured, current_a, static.of_tensor(current_a)] if hybrid else [*measured, current_a]


def fit_inputs(log: pd.DataFrame, static: StaticModel, step_h: float, hybrid: bool) -> Inputs:
    """Screen the channels, and scale each feature by its mean and standard deviation."""
    channels = tuple(correlations(log).query("kept").index.drop("current_a", errors="ignore"))
    table = torch.stack(features(rows_of(log, channels), static, hybrid)).numpy()
    centre, spread = np.nanmean(table, 1), np.nanstd(table, 1)
    return Inputs(static, step_h, channels, centre, np.where(spread > NO_SPREAD, spread, 1))


def windows_of(log: pd.DataFrame, inputs: Inputs, hybrid: bool) -> Windows:
    rows = rows_of(log, inputs.channels)
    return scaled_windows(rows, features(rows, inputs.static, hybrid), inputs)


def task(windows: Windows) -> Task:
    """The network learns the scaled voltage, by squared error."""
    voltage, *_channels = windows.measured.T
    return Task(windows, voltage.astype(float), nn.functional.mse_loss)
