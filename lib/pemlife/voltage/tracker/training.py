"""One training loop for every voltage network: Adam, a stepped rate, and checkpoints without pickle."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from pemlife.core import FloatArray
from pemlife.parallel import progress
from pemlife.voltage.tracker.windows import Rows, Windows

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
# On a CPU, a chunk this small keeps a recurrent layer's work in the cache; the gradient is the same.
CHUNK = 256 if DEVICE.type == "cpu" else 4096


@dataclass(frozen=True)
class Schedule:
    """The defaults are Table 5. With `epoch_windows`, an epoch draws that many windows instead of all."""

    epochs: int = 500
    batch: int = 4096
    rate: float = 0.005
    drop_factor: float = 0.2
    drop_every: int = 50
    epoch_windows: int | None = None
    weight_decay: float = 0.0


def _tensor(values: np.ndarray) -> Tensor:
    return torch.as_tensor(values, dtype=torch.float32, device=DEVICE)


def _state(network: nn.Module, adam: torch.optim.AdamW) -> list[Tensor]:
    """Every tensor that training changes."""
    return [each for weight in network.parameters() for each in (weight.data, *adam.state[weight].values())]


def _resume(network: nn.Module, adam: torch.optim.AdamW, checkpoint: Path) -> int:
    for weight in network.parameters():
        weight.grad = torch.zeros_like(weight)
    adam.step()  # Adam makes its state at the first step
    with np.load(checkpoint) as stored:
        for number, tensor in enumerate(_state(network, adam)):
            tensor.copy_(torch.from_numpy(stored[f"arr_{number}"]))
        return int(stored["epochs"])


def train(
    network: nn.Module,
    windows: Windows,
    answers: FloatArray,
    loss: Callable[[Tensor, Tensor], Tensor],
    schedule: Schedule,
    seed: int,
    checkpoint: Path | None = None,
) -> None:
    """Train in place. `loss` gives a mean over windows. A run resumed from `checkpoint` ends the same."""
    network.to(DEVICE).train()
    adam = torch.optim.AdamW(network.parameters(), weight_decay=schedule.weight_decay, fused=True)
    targets = windows.targets
    done = _resume(network, adam, checkpoint) if checkpoint and checkpoint.exists() else 0
    for epoch in progress(range(done, schedule.epochs), "training"):
        rng = np.random.default_rng([seed, epoch])
        torch.manual_seed(rng.integers(2**32))
        order = (
            rng.choice(targets, schedule.epoch_windows)
            if schedule.epoch_windows
            else rng.permutation(targets)
        )
        adam.param_groups[0]["lr"] = schedule.rate * schedule.drop_factor ** (epoch // schedule.drop_every)
        for first in range(0, len(order), schedule.batch):
            batch = order[first : first + schedule.batch]
            adam.zero_grad()
            for x, y in zip(
                _tensor(windows[batch]).split(CHUNK), _tensor(answers[batch]).split(CHUNK), strict=True
            ):
                (loss(network(x), y) * (len(y) / len(batch))).backward()
            adam.step()
        if checkpoint:
            unfinished = checkpoint.with_suffix(".part.npz")
            np.savez(unfinished, *(each.cpu().numpy() for each in _state(network, adam)), epochs=epoch + 1)
            unfinished.replace(checkpoint)


@torch.no_grad()
def outputs(network: nn.Module, windows: Windows, targets: Rows) -> FloatArray:
    """The network's output for each target row."""
    network.to(DEVICE).eval()
    result, size = np.empty(len(targets)), 4 * CHUNK
    for first in progress(range(0, len(targets), size), "predicting"):
        result[first : first + size] = network(_tensor(windows[targets[first : first + size]])).cpu().numpy()
    return result
