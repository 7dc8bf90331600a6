"""One training loop for every voltage network: Adam, a stepped rate, and checkpoints without pickle."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from threading import Event
from typing import Any

import joblib
import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from pemlife.core import FloatArray
from pemlife.device import own_threads
from pemlife.parallel import progress
from pemlife.voltage.tracker.windows import Rows, Windows

ADAM_DEFAULTS: dict[str, Any] = {
    "beta1": 0.9,
    "beta2": 0.999,
    "eps": 1e-8,
    "amsgrad": False,
    "maximize": False,
}
# Windows at a time. So few keep a recurrent layer's work in the cache, with the same gradient.
CPU_CHUNK = 512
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


class Adam:
    """torch's AdamW step with its state. torch's own class would load the compiler, which takes a second."""

    def __init__(self, network: nn.Module, weight_decay: float) -> None:
        self.weights, self.weight_decay = list(network.parameters()), weight_decay
        self.steps = [weight.new_zeros(()) for weight in self.weights]
        self.means = [torch.zeros_like(weight) for weight in self.weights]
        self.squares = [torch.zeros_like(weight) for weight in self.weights]

    @torch.no_grad()
    def step(self, gradients: list[Tensor], rate: float) -> None:
        adamw(
            [*self.weights], gradients, self.means, self.squares, [], self.steps,
            fused=True, lr=rate, weight_decay=self.weight_decay, **ADAM_DEFAULTS,
        )  # fmt: skip

    def tensors(self) -> list[Tensor]:
        """All that training changes."""
        kinds = zip(self.weights, self.steps, self.means, self.squares, strict=True)
        return [tensor.data for of_one_weight in kinds for tensor in of_one_weight]


def _resume(adam: Adam, checkpoint: Path) -> int:
    with np.load(checkpoint) as stored:
        for number, tensor in enumerate(adam.tensors()):
            tensor.copy_(torch.from_numpy(stored[f"arr_{number}"]))
        return int(stored["epochs"])


def _save(adam: Adam, epochs: int, checkpoint: Path) -> None:
    unfinished = checkpoint.with_suffix(".part.npz")
    np.savez(unfinished, *(tensor.cpu().numpy() for tensor in adam.tensors()), epochs=epochs)
    unfinished.replace(checkpoint)


def train(
    network: nn.Module, task: Task, schedule: Schedule, seed: int, checkpoint: Path | None = None
) -> None:
    """Train in place, on the network's own device. A run resumed from `checkpoint` ends the same."""
    network.train()
    device, chunk = _device_and_chunk(network)
    adam = Adam(network, schedule.weight_decay)
    targets = task.windows.targets
    done = _resume(adam, checkpoint) if checkpoint and checkpoint.exists() else 0
    with own_threads(several=device.type == "cpu" and schedule.batch > chunk) as spread:
        for epoch in progress(range(done, schedule.epochs), "training"):
            rng = np.random.default_rng([seed, epoch])
            torch.manual_seed(rng.integers(2**32))
            drawn = schedule.epoch_windows
            order = rng.choice(targets, drawn) if drawn else rng.permutation(targets)
            rate = schedule.rate * schedule.drop_factor ** (epoch // schedule.drop_every)
            for first in range(0, len(order), schedule.batch):
                adam.step(_gradients(network, task, order[first : first + schedule.batch], spread), rate)
            if checkpoint:
                _save(adam, epoch + 1, checkpoint)


def _gradients(network: nn.Module, task: Task, batch: Rows, spread: Callable[..., Any]) -> list[Tensor]:
    """The gradient of the batch's loss, summed over its chunks in their order."""
    device, size = _device_and_chunk(network)
    chunks = np.split(batch, range(size, len(batch), size))
    turns = [Event() for _ in range(len(chunks) + 1)]
    turns[0].set()

    def of_chunk(number: int, rows: Rows) -> tuple[Tensor, ...]:
        turns[number].wait()  # forward passes take turns, so that dropout is drawn in one order
        try:
            windows = torch.as_tensor(task.windows[rows], dtype=torch.float32, device=device)
            answers = torch.as_tensor(task.answers[rows], dtype=torch.float32, device=device)
            loss = task.loss(network(windows), answers) * (len(rows) / len(batch))
        finally:
            turns[number + 1].set()
        return torch.autograd.grad(loss, list(network.parameters()))

    of_chunks = spread(of_chunk, range(len(chunks)), chunks)
    return [reduce(torch.add, parts) for parts in zip(*of_chunks, strict=True)]
