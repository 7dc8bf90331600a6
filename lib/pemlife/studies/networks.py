"""The experiments of Liu et al. 2025, on the simulated FC-DLC test and on a measured excerpt."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pandas as pd

from pemlife.core import InputError, Profile, check_profile, shipped
from pemlife.logs.read import read_log
from pemlife.logs.registry import data_folder
from pemlife.logs.simulate_fcdlc import CYCLE_A, CYCLES, simulate_fcdlc
from pemlife.parallel import parallel_map
from pemlife.studies.recorded import Recording, recorded
from pemlife.voltage.cell import read_cell
from pemlife.voltage.scores import errors_v, predictions, split
from pemlife.voltage.tracker import DEFAULT, MODELS, Design, fit_tracker
from pemlife.voltage.tracker.paper import SCHEDULES
from pemlife.voltage.tracker.training import Schedule

SEEDS = (0, 1, 2)
UNITS = (32, 48, 64)
TRAIN_H, SHORTER_H = 250.0, (50.0, 150.0)  # 25 % of the test, and 5 and 15 %
LATE_H = 836  # the aged cycle of the paper's Figure 8
EXCERPT_TRAIN_H = 1770.5 / 3600  # the first 1,770 samples


@dataclass(frozen=True)
class Study:
    """Networks, each with its hours of training, on every n-th simulated cycle or else the real excerpt.

    `spans` are what is scored: "test", "training", and the single cycles "start" and "836 h".
    """

    runs: list[tuple[Design, float]]
    schedule: Schedule
    every_nth_cycle: int | None
    spans: tuple[str, ...] = ("test",)


def _quick_studies() -> dict[str, Study]:
    ours, hybrid = Design(), Design("hybrid-lstm")
    table_6 = [Design(model, units) for model in MODELS if model != DEFAULT for units in UNITS]
    shortened = [*(Design("hybrid-lstm", units) for units in UNITS), Design("lstm")]
    table_6_runs = [(design, TRAIN_H) for design in table_6]
    table_6_runs += [(design, hours) for design in shortened for hours in SHORTER_H]
    by_length = [(hybrid, hours) for hours in (*SHORTER_H, TRAIN_H)]
    return {
        "excerpt": Study([(design, EXCERPT_TRAIN_H) for design in (ours, *table_6)], Schedule(), None),
        "excerpt-small-batches": Study([(hybrid, EXCERPT_TRAIN_H)], SCHEDULES["quick"], None),
        "life": Study([(ours, TRAIN_H), (hybrid, TRAIN_H)], Schedule(150), 8, ("test", "start", "836 h")),
        "table-6": Study(table_6_runs, SCHEDULES["quick"], 10),
        "training-span": Study(by_length, SCHEDULES["quick"], 10, ("test", "training")),
    }


STUDIES = _quick_studies()


def plan(name: str, profile: Profile = "quick") -> Study:
    """What a study trains. `paper` means every simulated cycle and all of Table 5: hours for each network."""
    check_profile(profile)
    if name not in STUDIES:
        raise InputError(f"The study must be one of {', '.join(STUDIES)}, not {name!r}.")
    if profile == "paper" and STUDIES[name].every_nth_cycle:
        return replace(STUDIES[name], schedule=SCHEDULES["paper"], every_nth_cycle=1)
    return STUDIES[name]


def excerpt() -> pd.DataFrame:
    """2,735 s of the measured Tongji test."""
    path = data_folder() / "fcdlc" / "excerpt.csv"
    if not path.exists():
        raise InputError("The measured excerpt is absent. Run `pemlife fetch fcdlc`.")
    return read_log(path).frame


def score_run(study: Study, run: tuple[Design, float, int], checkpoints: Path | None = None) -> pd.DataFrame:
    """Train one design for some hours with one seed, and score it and the baselines on each span."""
    design, train_h, seed = run
    test = simulate_fcdlc(range(0, CYCLES, study.every_nth_cycle)) if study.every_nth_cycle else None
    log, curve = (test.log, test.first_curve) if test else (excerpt(), None)
    test_from_h = TRAIN_H if test else train_h  # one test span, however short the training
    training, _ = split(log, train_h)
    cell = read_cell(shipped("data") / "cells/fcdlc.toml")
    schedule = None if design.model == DEFAULT else study.schedule
    tracker = fit_tracker(
        training, cell, design, curve=curve, schedule=schedule, seed=seed, checkpoints=checkpoints
    )

    table = predictions(tracker, log, test_from_h)
    if design.model == DEFAULT:
        table[f"{DEFAULT}, not adapting"] = predictions(tracker, log, test_from_h, adapt=False)[DEFAULT]
    if test:
        table["noise floor"] = log.voltage_v - test.noise_v
    tables = {"test": table}
    if "training" in study.spans:
        tables["training"] = predictions(tracker, training, log.time_h.iloc[0])
    if "start" in study.spans:
        tables["start"] = predictions(tracker, log.iloc[: len(CYCLE_A)], log.time_h.iloc[0])
    if "836 h" in study.spans:
        tables["836 h"] = table[table.time_h > LATE_H].iloc[: len(CYCLE_A)]

    scores = pd.concat({span: errors_v(rows) for span, rows in tables.items()}, names=["span", "model"])
    scores = scores.add_suffix("_v").reset_index()
    scores["units"] = design.units
    scores.loc[~scores.model.str.startswith(design.model), "units"] = 0  # a baseline has none
    return scores.assign(train_h=round(train_h, 3), train_rows=len(training), seed=seed)


def run_study(name: str, profile: Profile = "quick", checkpoints: Path | None = None) -> pd.DataFrame:
    """One row for each span, model, size, training length and seed. With `checkpoints` it resumes."""
    study = plan(name, profile)
    runs = [(design, train_h, seed) for design, train_h in study.runs for seed in SEEDS]
    table = pd.concat(parallel_map(partial(score_run, study, checkpoints=checkpoints), runs, name))
    return table.drop_duplicates(["span", "model", "units", "train_h", "seed"], ignore_index=True)


def study_tables(profile: Profile = "quick", checkpoints: Path | None = None) -> dict[str, pd.DataFrame]:
    """Every study's table by its name: as recorded for `quick`, and from a new run for `paper`."""
    check_profile(profile)
    if profile == "quick":
        return {name: recorded(f"hybrid-rnn-{name}.csv") for name in STUDIES}
    return {name: run_study(name, profile, checkpoints) for name in STUDIES}


def _about(study: Study) -> str:
    source = "excerpt of the Tongji test (Zuo et al. 2021, doi:10.1016/j.dib.2021.106775)"
    if study.every_nth_cycle:
        source = f"simulated FC-DLC test, one cycle in {study.every_nth_cycle}"
    return f"Errors one step ahead on the {source}. The paper's networks: {study.schedule}."


RECORDINGS = tuple(
    Recording(f"hybrid-rnn-{name}", _about(study), partial(run_study, name))
    for name, study in STUDIES.items()
)
