"""Writes the simulated files that the documentation's examples name: `python tests/example_files.py DIR`."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from pemlife.logs.simulate import constant_load_log, simulate_life
from pemlife.logs.simulate_bench import AREA_CM2, CELLS, operate
from pemlife.logs.simulate_fcdlc import simulate_fcdlc
from pemlife.logs.simulate_fleet import simulate_fleet
from pemlife.logs.simulate_sweeps import simulate_sweeps

HEADERS = {"time_h": "Time (h)", "current_a": "Current (A)", "voltage_v": "Voltage (V)"}


def write(frame, path):
    frame.rename(columns=HEADERS).to_csv(path, index=False, float_format="%.6f")


def write_sweeps(folder):
    """Another stack's polarization curves and spectra at four ages."""
    measured = simulate_sweeps(ages_h=[0, 200, 350, 500], rows=600)
    (folder / "sweeps").mkdir(exist_ok=True)
    (folder / "spectra").mkdir(exist_ok=True)
    for age_h, curve in measured.curves.items():
        measured.spectra[age_h].to_csv(folder / f"spectra/eis_{age_h:g}h.csv", index=False)
        curve.to_csv(folder / f"sweeps/pola_{age_h:g}h.csv", index=False)
    (folder / "sweeps.toml").write_text("cells = 5\narea_cm2 = 100\ntemperature_c = 65\n")


def write_campaign(folder):
    """Two stacks each of kinds A and B, a young one of kind A, and a week of planned shifts."""
    (folder / "stacks").mkdir(exist_ok=True)
    for seed, (name, life_h) in enumerate({"A1": 1500, "A2": 1650, "B1": 1000, "B2": 1100}.items()):
        life = simulate_life(seed, life_h, shape="linear", span=1)
        write(constant_load_log(life), folder / f"stacks/{name}.csv")
    write(constant_load_log(simulate_life(4, 1600, shape="linear"))[:160], folder / "young.csv")
    time_h = np.arange(0, 168, 0.5)
    at_work = (time_h % 24 < 8) & (time_h < 120)
    write(pd.DataFrame({"time_h": time_h, "current_a": 0.4 * AREA_CM2 * at_work}), folder / "planned.csv")


def write_fleet(folder):
    """Three buses, each with its log in one file."""
    (folder / "buses").mkdir(exist_ok=True)
    for name, log in simulate_fleet(0, units=3, days=120).logs.items():
        write(log, folder / f"buses/{name}.csv")


def write_stack(folder):
    """One stack: 600 h at a constant load, whole and in parts; its first sweep; four drive cycles."""
    time_h = np.arange(0, 600, 0.1)
    record = operate(simulate_life(0, 1800), time_h, np.full(len(time_h), 0.4), np.random.default_rng(0))
    write(record.log, folder / "bench.csv")
    (folder / "exports").mkdir(exist_ok=True)
    for number, part in record.log.groupby(record.log.time_h // 200):
        write(part, folder / f"exports/part{number + 1:.0f}.csv")
    write(record.curve, folder / "sweep.csv")
    (folder / "cell.toml").write_text(f"cells = {CELLS}\narea_cm2 = {AREA_CM2}\ntemperature_c = 80\n")
    drive = simulate_fcdlc([0, 1, 2, 306]).log[list(HEADERS)]  # the last cycle starts just after 100 h
    write(drive * [1, AREA_CM2 / 25, CELLS], folder / "drive.csv")


if __name__ == "__main__":
    for write_files in (write_stack, write_campaign, write_fleet, write_sweeps):
        write_files(Path(sys.argv[1]))
