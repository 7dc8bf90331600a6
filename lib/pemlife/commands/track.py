"""`pemlife track`: each next voltage under a changing load, and alarms where it falls."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import pandas as pd

from pemlife.commands.options import (
    CellOption,
    ColumnsOption,
    CurveOption,
    LogsOption,
    Option,
    OutOption,
    ProfileOption,
    SeedOption,
)
from pemlife.core import check_profile
from pemlife.device import working_device
from pemlife.logs.read import read_curve, read_log
from pemlife.output import staged, write_json, write_numbers
from pemlife.plots.style import png
from pemlife.plots.voltage import plot_tracking
from pemlife.report.blocks import listed
from pemlife.report.tracking import alarm_text, watch_text
from pemlife.voltage.cell import read_cell
from pemlife.voltage.scores import HEADINGS, beside_baselines, errors_v, split
from pemlife.voltage.store import save_tracker
from pemlife.voltage.tracker import DEFAULT, Design, fit_tracker
from pemlife.voltage.tracker.export import check_exporter, export_onnx
from pemlife.voltage.tracker.faults import sampling_findings, sound_rows
from pemlife.voltage.tracker.monitor import Monitor

EXAMPLES = ("track drive.csv --cell cell.toml --train-until 100 --out results",)
MOST_PRINTED = 20  # of the alarms; summary.json has them all
WRITTEN = ("voltage.csv", "summary.json")


def run(
    logs: LogsOption,
    cell: CellOption,
    train_until: Annotated[
        float,
        Option("H", "Train on the log up to this hour, and predict the rest."),
    ],
    out: OutOption,
    polarization: CurveOption = None,
    model: Annotated[str, Option("NAME", "Another model, such as hybrid-lstm.")] = DEFAULT,
    profile: ProfileOption = "quick",
    seed: SeedOption = 0,
    columns: ColumnsOption = None,
    device: Annotated[str, Option("NAME", "Where to train, such as cuda. Default: cpu.")] = "cpu",
    onnx: Annotated[bool, Option(None, "Also write tracker.onnx, a step that a controller can run.")] = False,
) -> str:
    """Write voltage.csv, summary.json, voltage.png and tracker.npz into `out`, and return the words."""
    check_profile(profile)
    working_device(device)  # before a long log is read
    if onnx:
        check_exporter()
    design, stack = Design(model), read_cell(cell)
    log = read_log(logs, columns, stack.area_cm2, sensors=model != DEFAULT)  # the default reads none
    curve = read_curve(polarization, columns, stack.area_cm2).frame if polarization else None
    sound, faults = sound_rows(log.frame, train_until)
    training, later = split(sound, train_until)
    checkpoints = Path(out) / ".checkpoints" if profile == "paper" else None
    tracker = fit_tracker(
        training,
        stack,
        design,
        curve=curve,
        profile=profile,
        seed=seed,
        checkpoints=checkpoints,
        device=device,
        screened=True,
    )
    monitor = Monitor(tracker)
    sound = pd.concat([training, monitor.run(later).dropna(subset="predicted_v")])
    _, watched = split(sound, train_until)
    table = beside_baselines(tracker, sound, watched.predicted_v.to_numpy())
    alarms = [asdict(alarm) | {"text": alarm_text(alarm, watched, monitor)} for alarm in monitor.alarms]
    findings = [*faults, *sampling_findings(sound.time_h.to_numpy(), train_until)]

    errors = errors_v(table)
    scores = json.loads(errors.add_suffix("_v").to_json(orient="index", double_precision=15))  # NaN to null
    summary = {
        "model": model,
        **scores.pop(model),
        "baselines": scores,
        "train_until_h": train_until,
        "training_samples": len(training),
        "samples": len(table),
        "load_steps": int(table.load_step.sum()),
        "channels": tracker.inputs.channels,
        "static_model_from": "training span" if curve is None else "polarization curve",
        "assumed": {name: getattr(stack, name) for name in stack.assumed},
        "profile": profile,
        "seed": seed,
        "device": device,
        "alarms": alarms,
        "threshold_mv_per_cell": monitor.threshold_mv_per_cell,
        "findings": [asdict(finding) for finding in findings],
        "notes": log.notes,
    }
    voltages = table[["time_h", "measured_v"]].join(watched[["predicted_v", "expected_v"]])
    figure = plot_tracking(table, "One step ahead", watched=watched, alarms=monitor.alarms)
    with staged(out) as folder:
        write_json(folder / "summary.json", summary)
        write_numbers(folder / "voltage.csv", voltages)
        (folder / "voltage.png").write_bytes(png(figure, dpi=130))
        save_tracker(tracker, folder / "tracker.npz")
        if onnx:
            export_onnx(tracker, folder / "tracker.onnx")
        written = listed(sorted(file.name for file in folder.iterdir()))
    if checkpoints:
        shutil.rmtree(checkpoints)
    return "\n".join(
        [
            *log.notes,
            *(finding.text for finding in findings),
            f"Errors in mV of stack voltage, over the {len(table):,} samples after {train_until:g} h:",
            (1000 * errors).rename(columns=HEADINGS).to_string(float_format="{:.2f}".format, na_rep="none"),
            watch_text(monitor, left_out=(log.frame.time_h > train_until).sum() - len(watched)),
            *(alarm["text"] for alarm in alarms[:MOST_PRINTED]),
            f"Wrote {written} to {out}.",
        ]
    )
