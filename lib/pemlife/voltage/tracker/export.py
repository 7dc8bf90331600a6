"""A monitor's step as an ONNX graph, with its state in and out."""

import logging
import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from pemlife.core import InputError
from pemlife.output import FORMAT_VERSION, staged
from pemlife.voltage.tracker import Past, Tracker, predict_block
from pemlife.voltage.tracker.alarms import Estimate, Latch, Rules, watch_sample
from pemlife.voltage.tracker.monitor import NO_ALARMS
from pemlife.voltage.tracker.windows import COLUMNS

OUTPUTS = ("predicted_v", "expected_v", "alarm", "next_state")


def _tensors(fields: Any) -> list[Tensor]:
    return [torch.as_tensor(each, dtype=torch.float64) for each in fields]


def _vector(fields: Any) -> Tensor:
    return torch.cat([each.double().reshape(-1) for each in fields])


class Graph(nn.Module):
    """`Monitor.step` on tensors. The state is one vector, in which all zeros stand for the tracker's own."""

    def __init__(self, tracker: Tracker) -> None:
        super().__init__()
        if tracker.rules is None or tracker.state is None:
            raise InputError(NO_ALARMS)
        self.tracker, self.network, self.rules = tracker, tracker.network, Rules(*_tensors(tracker.rules))
        fields = _tensors(field for part in tracker.state for field in part)
        self.shapes, self.first_state = [each.shape for each in fields], _vector(fields)

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        *values, state = inputs
        state = state.where(state.abs().sum() > 0, self.first_state)
        pieces = state.split([shape.numel() for shape in self.shapes])
        fields = [piece.reshape(shape) for piece, shape in zip(pieces, self.shapes, strict=True)]
        latch_at = -len(Latch._fields)
        past, last, latch = Past(*fields[:2]), Estimate(*fields[2:latch_at]), Latch(*fields[latch_at:])

        row, static = torch.cat(values), self.tracker.inputs.static
        time_h, current_a, voltage_v, *_channels = row
        sound = static.limits.allow(current_a, voltage_v) & (time_h.abs() < torch.inf)
        row = row.where(sound, past.rows[-1])  # a graph cannot skip a sample, so it works on a harmless one
        time_h, current_a, voltage_v, *_channels = row
        past, predicted_v = predict_block(self.tracker, past, row[None])
        error_v = voltage_v - static.of_tensor(current_a[None])[0]
        now, new_latch = watch_sample(self.rules, last, latch, time_h, current_a, error_v)
        expected_v = (voltage_v + self.rules.cells * now.shortfall_v)[None]
        return (
            predicted_v.where(sound, torch.nan),
            expected_v.where(sound, torch.nan),
            new_latch.kind.double().where(sound, latch.kind)[None],
            _vector([*past, *now, *new_latch]).where(sound, state),
        )


def check_exporter() -> None:
    if not find_spec("onnxscript"):
        raise InputError('Exporting to ONNX needs an extra. In pemlife\'s folder, run: pip install ".[onnx]"')


def export_onnx(tracker: Tracker, path: str | Path) -> None:
    """Write the step as one file, whole or not at all. The graph starts from the tracker's state."""
    check_exporter()
    graph, names = Graph(tracker).eval(), [*COLUMNS, *tracker.inputs.channels]
    example = (*(torch.ones(1).double() for _ in names), torch.zeros_like(graph.first_state))
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it lists the packages that it does not need
    with warnings.catch_warnings(action="ignore"):
        program: Any = torch.onnx.export(
            graph, example, input_names=[*names, "state"], output_names=OUTPUTS, dynamo=True, verbose=False
        )
    program.model.metadata_props["format_version"] = str(FORMAT_VERSION)
    with staged(Path(path).parent) as folder:
        program.save(folder / Path(path).name)
