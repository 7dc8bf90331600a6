"""One training loop for every voltage network: Adam, a stepped rate, and checkpoints without pickle."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import joblib
import numpy as np
import torch
from torch import Tensor, nn

from pemlife.core import FloatArray
from pemlife.parallel import progress
from pemlife.voltage.tracker.windows import Rows, Windows

CPU_CHUNK = (
    256  # windows at a time; so few keep a recurrent layer's work in the cache, with the same gradient
)
GPU_CHUNK = 4096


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


@dataclass(frozen=True)
class Task:
    """What a network learns: an answer for each row of the windows, and a loss that is a mean over them."""

    windows: Windows
    answers: FloatArray
    loss: Callable[[Tensor, Tensor], Tensor]


def _device_and_chunk(network: nn.Module) -> tuple[torch.device, int]:
    device = next(network.parameters()).device
    return device, CPU_CHUNK if device.type == "cpu" else GPU_CHUNK


def checkpoint_in(folder: Path | None, *run: object) -> Path | None:
    """A file named for all that decides a run, so that no other resumes from it. None without a folder."""
    if folder is None:
        return None
    folder.mkdir(parents=True, exist_ok=True)
    return folder / f"{joblib.hash(run)}.npz"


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


def _save(network: nn.Module, adam: torch.optim.AdamW, epochs: int, checkpoint: Path) -> None:
    unfinished = checkpoint.with_suffix(".part.npz")
    np.savez(unfinished, *(tensor.cpu().numpy() for tensor in _state(network, adam)), epochs=epochs)
    unfinished.replace(checkpoint)


def train(
    network: nn.Module, task: Task, schedule: Schedule, seed: int, checkpoint: Path | None = None
) -> None:
    """Train in place, on the network's own device. A run resumed from `checkpoint` ends the same."""
    network.train()
    device, chunk = _device_and_chunk(network)
    adam = torch.optim.AdamW(network.parameters(), weight_decay=schedule.weight_decay, fused=True)
    targets = task.windows.targets
    done = _resume(network, adam, checkpoint) if checkpoint and checkpoint.exists() else 0
    for epoch in progress(range(done, schedule.epochs), "training"):
        rng = np.random.default_rng([seed, epoch])
        torch.manual_seed(rng.integers(2**32))
        drawn = schedule.epoch_windows
        order = rng.choice(targets, drawn) if drawn else rng.permutation(targets)
        adam.param_groups[0]["lr"] = schedule.rate * schedule.drop_factor ** (epoch // schedule.drop_every)
        for first in range(0, len(order), schedule.batch):
            batch = order[first : first + schedule.batch]
            windows = torch.as_tensor(task.windows[batch], dtype=torch.float32, device=device)
            answers = torch.as_tensor(task.answers[batch], dtype=torch.float32, device=device)
            adam.zero_grad()
            for x, y in zip(windows.split(chunk), answers.split(chunk), strict=True):
                (task.loss(network(x), y) * (len(y) / len(batch))).backward()
            adam.step()
        if checkpoint:
            _save(network, adam, epoch + 1, checkpoint)


@torch.no_grad()
def outputs(network: nn.Module, windows: Windows, targets: Rows) -> FloatArray:
    """The network's output for each target row."""
    network.eval()
    device, chunk = _device_and_chunk(network)
    result, size = np.empty(len(targets)), 4 * chunk  # without gradients, more fit in the cache
    for first in progress(range(0, len(targets), size), "predicting"):
        rows = slice(first, first + size)
        batch = torch.as_tensor(windows[targets[rows]], dtype=torch.float32, device=device)
        result[rows] = network(batch).cpu().numpy()
    return result
