"""The experiments of Liu et al. 2025. `python -m pemlife.studies.networks NAME [PROFILE]` records one."""

import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from pemlife.core import InputError, Profile, check_profile, shipped
from pemlife.logs.read import read_log
from pemlife.logs.registry import data_folder
from pemlife.logs.simulate_fcdlc import CYCLE_A, CYCLES, simulate_fcdlc
from pemlife.parallel import parallel_map
from pemlife.studies.recorded import record
from pemlife.voltage.cell import read_cell
from pemlife.voltage.scores import errors_v, predictions, split
from pemlife.voltage.tracker import DEFAULT, MODELS, SCHEDULES, Design, fit_tracker
from pemlife.voltage.tracker.training import Schedule

EXCERPT_UNTIL_H = 1770.5 / 3600  # the first 1,770 samples
SEEDS = (0, 1, 2)
TABLE_6 = [Design(model, units) for model in MODELS[1:] for units in (32, 48, 64)]


@dataclass(frozen=True)
class Study:
    """Networks, each with its hours of training, on every n-th simulated cycle or else the real excerpt."""

    runs: list[tuple[Design, float]]
    schedule: Schedule
    every_nth_cycle: int | None
    by_age: bool = False


def plan(name: str, profile: Profile = "quick") -> Study:
    """What a study trains. `paper` means every cycle and all of Table 5: hours for each network."""
    check_profile(profile)
    quick, pair = profile == "quick", [Design(), Design("hybrid-lstm")]
    less_data = [(design, until_h) for design in (*TABLE_6[:3], Design("lstm")) for until_h in (50.0, 150.0)]
    studies = {
        "table-6": Study(
            [(design, 250.0) for design in TABLE_6] + less_data, SCHEDULES[profile], 10 if quick else 1
        ),
        "life": Study(
            [(design, 250.0) for design in pair],
            Schedule(150 if quick else 500),
            8 if quick else 1,
            by_age=True,
        ),
        "excerpt": Study([(design, EXCERPT_UNTIL_H) for design in (Design(), *TABLE_6)], Schedule(), None),
        "excerpt-small-batches": Study([(pair[1], EXCERPT_UNTIL_H)], SCHEDULES["quick"], None),
    }
    if name not in studies:
        raise InputError(f"The study must be one of {', '.join(studies)}, not {name!r}.")
    return studies[name]


def _run(study: Study, checkpoints: Path | None, job: tuple[Design, float, int]) -> pd.DataFrame:
    design, until_h, seed = job
    if study.every_nth_cycle:
        test = simulate_fcdlc(range(0, CYCLES, study.every_nth_cycle))
        log, curve, test_from_h = (
            test.log,
            test.first_curve,
            250.0,
        )  # one test span, however short the training
    else:
        log, curve, test_from_h = read_log(data_folder() / "fcdlc/excerpt.csv").frame, None, until_h
    training, cell = split(log, until_h)[0], read_cell(shipped("data") / "cells/fcdlc.toml")
    schedule = None if design.model == DEFAULT else study.schedule
    tracker = fit_tracker(
        training, cell, design, curve=curve, schedule=schedule, seed=seed, checkpoints=checkpoints
    )
    table = predictions(tracker, log, test_from_h)
    if design.model == DEFAULT:
        table[f"{DEFAULT}, not adapting"] = predictions(tracker, log, test_from_h, adapt=False)[DEFAULT]
    spans = {"test": table}
    if study.every_nth_cycle:
        table["noise floor"] = log.voltage_v - test.noise_v
    if study.by_age:  # one cycle each, as in the paper's Figures 3 and 8
        spans["start"] = predictions(tracker, log.iloc[: len(CYCLE_A)], log.time_h[0])
        spans["836 h"] = table[table.time_h > 836].iloc[: len(CYCLE_A)]
    spans = {name: errors_v(rows) for name, rows in spans.items()}
    scores = pd.concat(spans, names=["span", "model"]).add_suffix("_v").reset_index()
    return scores.assign(units=design.units, train_h=round(until_h, 3), train_rows=len(training), seed=seed)


def run_study(name: str, profile: Profile = "quick", checkpoints: Path | None = None) -> pd.DataFrame:
    """One row for each span, model, size, training length and seed. With `checkpoints` it resumes."""
    study = plan(name, profile)
    jobs = [(design, until_h, seed) for design, until_h in study.runs for seed in SEEDS]
    table = pd.concat(parallel_map(partial(_run, study, checkpoints), jobs, name), ignore_index=True)
    untrained = ~table.model.str.startswith(MODELS)
    table.loc[untrained, "units"] = 0
    return table.drop_duplicates(["span", "model", "units", "train_h", "seed"], ignore_index=True)


def record_study(name: str, profile: Any = "quick") -> None:
    """Run a study and replace its table under data/. The `paper` profile resumes from ./checkpoints."""
    study = plan(name, profile)
    source = (
        f"simulated FC-DLC test, one cycle in {study.every_nth_cycle}"
        if study.every_nth_cycle
        else "excerpt of the Tongji test (Zuo et al. 2021, doi:10.1016/j.dib.2021.106775)"
    )
    table = run_study(name, profile, Path("checkpoints") if profile == "paper" else None)
    about = f"Errors one step ahead on the {source}. The paper's networks: {study.schedule}."
    command = f"python -m pemlife.studies.networks {name} {profile}"
    record(shipped("data"), f"hybrid-rnn-{name}.csv", table, about, command)


if __name__ == "__main__":
    record_study(*sys.argv[1:])
