"""The paper's recurrent network, and ours. Both read windows of shape (batch, 10, features)."""

import torch
from torch import Tensor, nn

from pemlife.voltage.tracker.windows import WINDOW


class PaperNetwork(nn.Module):
    """Table 4 of Liu et al. 2025: an LSTM or GRU, dropout of 0.5, a dense layer as wide, one output."""

    def __init__(self, gru: bool, features: int, units: int, bidirectional: bool) -> None:
        super().__init__()
        self.recurrent = (nn.GRU if gru else nn.LSTM)(
            features, units, batch_first=True, bidirectional=bidirectional
        )
        self.head = nn.Sequential(
            nn.Dropout(0.5), nn.Linear((1 + bidirectional) * units, units), nn.Linear(units, 1)
        )

    def forward(self, windows: Tensor) -> Tensor:
        final = self.recurrent(windows)[1]
        hidden = final[0] if isinstance(final, tuple) else final  # an LSTM also returns its cell state
        return self.head(torch.cat(hidden.unbind(), dim=1))[:, 0]


class ResidualNetwork(nn.Module):
    """What last voltage plus the model's step leaves over: a linear filter plus a small dense network.

    It reads changes in the model's error, the model's voltage and the current, and of levels only the load.
    So age, which moves every voltage, hardly reaches it. Its output is held within ±`limit`.
    """

    limit: Tensor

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
        error, model, current = windows[..., :3].diff(dim=1).unbind(2)
        load = windows[:, -2:, -1].clamp(max=1)
        shift, gain = self.dense(torch.cat([0.3 * error.asinh(), model.asinh(), 3 * load], dim=1)).unbind(1)
        linear = self.linear(torch.cat([error, model, current], dim=1))[:, 0]
        return (linear + 2 * shift + 0.2 * gain * error[:, -1]).clamp(-self.limit, self.limit)
