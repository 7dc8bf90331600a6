"""`pemlife track`: each next voltage under a changing load."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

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
from pemlife.voltage.cell import read_cell
from pemlife.voltage.scores import HEADINGS, errors_v, sound_predictions, split
from pemlife.voltage.store import save_tracker
from pemlife.voltage.tracker import DEFAULT, Design, fit_tracker
from pemlife.voltage.tracker.faults import sampling_findings, sound_rows

EXAMPLES = ("track drive.csv --cell cell.toml --train-until 100 --out results",)
WRITTEN = ("voltage.csv", "summary.json")


def run(
    logs: LogsOption,
    cell: CellOption,
    train_until: Annotated[
        float,
        Option("H", "Train on the log up to this hour, and predict the rest.", library_name="train_until_h"),
    ],
    out: OutOption,
    polarization: CurveOption = None,
    model: Annotated[str, Option("NAME", "Another model, such as hybrid-lstm.")] = DEFAULT,
    profile: ProfileOption = "quick",
    seed: SeedOption = 0,
    columns: ColumnsOption = None,
    device: Annotated[str, Option("NAME", "Where to train, such as cuda. Default: cpu.")] = "cpu",
) -> str:
    """Write voltage.csv, summary.json, voltage.png and tracker.npz into `out`, and return the scores."""
    check_profile(profile)
    working_device(device)  # before a long log is read
    design, stack = Design(model), read_cell(cell)
    log = read_log(logs, columns, stack.area_cm2, sensors=model != DEFAULT)  # the default reads none
    curve = read_curve(polarization, columns, stack.area_cm2).frame if polarization else None
    training, _ = split(log.frame, train_until)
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
    )
    sound, faults = sound_rows(log.frame, train_until)
    table = sound_predictions(tracker, sound, train_until)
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
        "findings": [asdict(finding) for finding in findings],
        "notes": log.notes,
    }
    voltages = table[["time_h", "measured_v", model]].rename(columns={model: "predicted_v"})
    with staged(out) as folder:
        write_json(folder / "summary.json", summary)
        write_numbers(folder / "voltage.csv", voltages)
        (folder / "voltage.png").write_bytes(png(plot_tracking(table, "One step ahead"), dpi=130))
        save_tracker(tracker, folder / "tracker.npz")
    if checkpoints:
        shutil.rmtree(checkpoints)
    return "\n".join(
        [
            *log.notes,
            *(finding.text for finding in findings),
            f"Errors in mV of stack voltage, over the {len(table):,} samples after {train_until:g} h:",
            (1000 * errors).rename(columns=HEADINGS).to_string(float_format="{:.2f}".format, na_rep="none"),
            f"Wrote voltage.csv, summary.json, voltage.png and tracker.npz to {out}.",
        ]
    )
