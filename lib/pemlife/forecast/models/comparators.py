"""The LSTM and the Transformer that the CV-TriESN paper compares itself with.

The paper gives no settings for them. Ours are small, and get what the plain ESN gets: the same filter,
the same increments and a closed loop.
"""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from pemlife.core import FloatArray, InputError, check_profile
from pemlife.decompose.series import checked_series
from pemlife.device import own_threads, working_device
from pemlife.forecast.history import NETWORK_HOURS
from pemlife.forecast.models.triesn.scaling import Trend, trend
from pemlife.health.lms import lms_filter
from pemlife.parallel import progress

WINDOW_H = 24
WIDTH = 16
BATCH = 32
FIRST_RATE = 0.003  # it falls to zero over the updates
UPDATES = {"quick": 150, "paper": 600}


class Lstm(nn.Module):
    """One LSTM layer; its last state gives the next value."""

    def __init__(self) -> None:
        super().__init__()
        self.layer, self.head = nn.LSTM(1, WIDTH, batch_first=True), nn.Linear(WIDTH, 1)

    def forward(self, windows: Tensor) -> Tensor:
        states, _ = self.layer(windows[..., None])
        return self.head(states[:, -1]).squeeze(1)


class Transformer(nn.Module):
    """One encoder layer with two heads and learnt positions; its last token gives the next value."""

    def __init__(self) -> None:
        super().__init__()
        self.embed, self.positions = nn.Linear(1, WIDTH), nn.Parameter(torch.zeros(WINDOW_H, WIDTH))
        self.layer = nn.TransformerEncoderLayer(WIDTH, 2, 2 * WIDTH, dropout=0, batch_first=True)
        self.head = nn.Linear(WIDTH, 1)

    def forward(self, windows: Tensor) -> Tensor:
        tokens = self.layer(self.embed(windows[..., None]) + self.positions)
        return self.head(tokens[:, -1]).squeeze(1)


KINDS = {"lstm": Lstm, "transformer": Transformer}


def _next_values(network: nn.Module, windows: Tensor) -> Tensor:
    """A flat window gives zero, as in the ESN. In closed loop any bias would add up to a wrong slope."""
    flat = windows.new_zeros(1, WINDOW_H)
    outputs, bias = network(torch.cat([windows, flat])).split([len(windows), 1])
    return outputs - bias


@dataclass(frozen=True)
class Comparator:
    """A trained network and the history that it goes on from."""

    network: nn.Module
    seen: Trend

    @own_threads()
    @torch.inference_mode()
    def predict(self, steps: int) -> FloatArray:
        """The next `steps` hourly values, in closed loop."""
        signal = torch.tensor(np.r_[self.seen.signal[-WINDOW_H:], np.zeros(steps)], dtype=torch.float32)
        for step in progress(range(steps), "Closed loop"):
            signal[step + WINDOW_H] = _next_values(self.network, signal[None, step : step + WINDOW_H])[0]
        return self.seen.restore(signal[WINDOW_H:].double().numpy())


@own_threads()
def fit_comparator(
    values: ArrayLike, kind: str = "lstm", profile: str = "quick", seed: int = 0, device: str = "cpu"
) -> Comparator:
    """Train a network with Adam to predict unfiltered hourly RPLR a step ahead, on torch's `device`."""
    check_profile(profile)
    if kind not in KINDS:
        raise InputError(f"The comparator must be one of {', '.join(KINDS)}, not {kind!r}.")
    chosen = working_device(device)
    seen = trend(lms_filter(checked_series(values, NETWORK_HOURS, kind)))
    generator, network = torch.Generator().manual_seed(seed), KINDS[kind]()
    for name, weights in network.named_parameters():  # drawn again, so that no global seed matters
        if weights.dim() > 1:
            nn.init.xavier_uniform_(weights, generator=generator)
        elif "bias" in name:
            nn.init.zeros_(weights)
    windows = torch.tensor(seen.signal, dtype=torch.float32, device=chosen).unfold(0, WINDOW_H + 1, 1)
    optimiser = torch.optim.Adam(network.to(chosen).parameters(), lr=FIRST_RATE)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, UPDATES[profile])
    for rows in progress(torch.randint(len(windows), (UPDATES[profile], BATCH), generator=generator), kind):
        optimiser.zero_grad()
        nn.functional.mse_loss(_next_values(network, windows[rows, :-1]), windows[rows, -1]).backward()
        optimiser.step()
        schedule.step()
    return Comparator(network.cpu().eval(), seen)  # one window at a time is quicker on the processor
