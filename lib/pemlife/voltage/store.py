"""Saving and loading a tracker as plain arrays in one .npz file. Nothing is pickled."""

from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import torch

from pemlife.core import InputError
from pemlife.device import working_device
from pemlife.output import staged
from pemlife.voltage.tracker import Design, Past, State, Tracker
from pemlife.voltage.tracker.alarms import Estimate, Latch, Rules
from pemlife.voltage.tracker.static import StaticModel
from pemlife.voltage.tracker.windows import Inputs

FORMAT_VERSION = 1


def save_tracker(tracker: Tracker, path: str | Path) -> None:
    """Write the file whole or not at all."""
    arrays = {"format_version": FORMAT_VERSION, **vars(tracker.design), **vars(tracker.inputs)}
    arrays |= vars(arrays.pop("static"))
    arrays |= {f"network.{name}": each.cpu().numpy() for name, each in tracker.network.state_dict().items()}
    if tracker.rules and tracker.state:
        for part in (tracker.rules, *tracker.state):
            arrays |= {f"{type(part).__name__}.{name}": each for name, each in part._asdict().items()}
    with staged(Path(path).parent) as folder, (folder / Path(path).name).open("wb") as file:
        np.savez(file, **arrays)


def _fields(stored: Any, part: Any) -> list[Any]:
    return [stored[f"{part.__name__}.{name}"][()] for name in part._fields]


def load_tracker(path: str | Path, device: str = "cpu") -> Tracker:
    """The tracker that `save_tracker` wrote, on whichever device it was trained."""
    chosen = working_device(device)
    try:
        with Path(path).open("rb") as file, np.load(file, allow_pickle=False) as stored:
            if (version := stored["format_version"].item()) != FORMAT_VERSION:
                raise ValueError(f"its format is version {version}, and this pemlife reads {FORMAT_VERSION}")
            design = Design(*(stored[name].item() for name in ("model", "units", "bidirectional")))
            static = StaticModel(stored["current_a"], stored["voltage_v"])
            channels = tuple(stored["channels"].tolist())
            inputs = Inputs(static, stored["step_h"].item(), channels, stored["centre"], stored["scale"])
            network = design.build(len(inputs.scale))
            network.load_state_dict(
                {name: torch.from_numpy(stored[f"network.{name}"]) for name in network.state_dict()}
            )
            rules, state = None, None  # as in the files of pemlife 0.2
            if "Rules.cells" in stored:
                rules, past = Rules(*_fields(stored, Rules)), Past(*map(torch.tensor, _fields(stored, Past)))
                state = State(past, Estimate(*_fields(stored, Estimate)), Latch(*_fields(stored, Latch)))
    except (OSError, EOFError, BadZipFile, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"Cannot load a tracker from {path}: {error}") from error
    return Tracker(design, inputs, network.to(chosen), rules, state)
