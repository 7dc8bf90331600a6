"""A polarization fit against mealpy's GWO: the same points, model, bounds, wolves and iterations."""

import sys
from dataclasses import asdict, astuple

import numpy as np
from harness import ROOT, Row, best_of, measure

WOLVES, ITERATIONS, SEEDS = 50, 300, 3


def ours(path):
    from pemlife.core import shipped
    from pemlife.voltage.cell import read_cell
    from pemlife.voltage.fit import fit_curve
    from pemlife.voltage.fit.problem import DECADES

    cell, sweep = read_cell(shipped("data") / "cells/phm2014.toml"), np.load(path)
    search = {"wolves": WOLVES, "iterations": ITERATIONS, "patience": ITERATIONS}  # no early stop
    runs = [best_of(9, lambda seed=seed: fit_curve(*sweep, cell, seed, **search)) for seed in range(SEEDS)]
    seconds, fits = zip(*runs, strict=True)
    assert all(len(fit.gwo_rmse_v) == ITERATIONS + 1 for fit in fits)
    return {
        "seconds": np.median(seconds),
        "rmse_v": [fit.rmse_v for fit in fits],
        "gwo_rmse_v": [fit.gwo_rmse_v[-1] for fit in fits],
        "problem": {
            "cell": asdict(cell),
            "points": [fits[0].points.current_a_cm2.tolist(), fits[0].points.voltage_v.tolist()],
            "space": [astuple(fits[0].problem.low), astuple(fits[0].problem.high), DECADES.tolist()],
        },
    }


def theirs(problem):
    """mealpy gets the averaged points for free, and our model and search scales as its objective."""
    from mealpy import GWO, FloatVar

    sys.path.append(str(ROOT / "lib"))
    from pemlife.voltage.cell import Cell
    from pemlife.voltage.model import Parameters, unchecked_voltage_v

    cell = Cell(**problem["cell"])
    (density, measured_v), (low, high, decades) = np.array(problem["points"]), np.array(problem["space"])
    rate = decades * np.log(10) / 2
    scale = (high - low) / np.expm1(2 * rate)

    def rmse_v(position):
        parameters = Parameters(*(low + scale * np.expm1(rate * (position + 1))).tolist())
        error_v = unchecked_voltage_v(density, cell, parameters) - measured_v
        return (error_v @ error_v / len(error_v)) ** 0.5

    task = {"obj_func": rmse_v, "bounds": FloatVar([-1] * 11, [1] * 11), "minmax": "min", "log_to": None}
    runs = [
        best_of(2, lambda seed=seed: GWO.OriginalGWO(ITERATIONS, WOLVES).solve(task, seed=seed))
        for seed in range(SEEDS)
    ]
    seconds, best = zip(*runs, strict=True)
    return {"seconds": np.median(seconds), "rmse_v": [wolf.target.fitness for wolf in best]}


def rows(scratch):
    from pemlife.logs.read import read_curve
    from pemlife.logs.registry import data_folder
    from pemlife.logs.simulate_sweeps import simulate_sweeps

    real = data_folder() / "phm2014/polarization/FC1_Pola_T000.xlsx"

    def simulated(count):
        return "simulated sweep", simulate_sweeps([0], rows=count).curves[0]

    usual = ("real sweep (FC1, 0 h)", read_curve(real).frame) if real.exists() else simulated(5000)
    for source, frame in (usual, simulated(50_000)):
        np.save(scratch / "sweep.npy", frame[["current_a", "voltage_v"]].to_numpy().T)
        mine = measure(ours, scratch / "sweep.npy")
        peer = measure(theirs, mine["problem"], environment="mealpy")
        assert max(mine["rmse_v"]) <= min(peer["rmse_v"])
        polished, alone, other = 1000 * np.median(
            [mine["rmse_v"], mine["gwo_rmse_v"], peer["rmse_v"]], axis=1
        )
        note = (
            f"{WOLVES} wolves, {ITERATIONS} iterations, median of {SEEDS} seeds; our time includes averaging "
            f"and polish. RMSE {polished:.2f} mV ({alone:.2f} before the polish), mealpy {other:.2f}"
        )
        yield Row("polarization fit", f"{source}, {len(frame):,} rows", mine, "mealpy GWO", peer, 20, note)
