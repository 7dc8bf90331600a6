"""The alarms on simulated faults, beside a fixed voltage limit and a CUSUM on the static model."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd

from pemlife.core import FloatArray
from pemlife.health.screen import IDLE_LOAD
from pemlife.logs.read import read_log
from pemlife.logs.registry import data_folder
from pemlife.logs.simulate_bench import AREA_CM2, CELLS, simulate_drive
from pemlife.logs.simulate_fcdlc import simulate_fcdlc
from pemlife.studies.networks import EXCERPT_TRAIN_H, excerpt
from pemlife.studies.recorded import Recording
from pemlife.voltage.cell import Cell
from pemlife.voltage.scores import split
from pemlife.voltage.tracker import fit_tracker
from pemlife.voltage.tracker.alarms import LOW_SAMPLES
from pemlife.voltage.tracker.monitor import Monitor

SEEDS = (301, 302, 303)
SIZES_V, LONGEST_H = (0.03, 0.1), 4.0  # a creep takes from a twentieth of the longest time to all of it
CUSUM_ALLOWANCES_V = (0.002, 0.005, 0.01, 0.02)


def _baselines(voltage_v: FloatArray, model_v: FloatArray, starts: dict[str, float]) -> dict[str, FloatArray]:
    """What each baseline compares with its limit, from the third row on. A CUSUM goes on from `starts`."""
    found, both = {}, pd.DataFrame({"low": -voltage_v, "error": model_v - voltage_v})
    for samples in (1, LOW_SAMPLES):
        low_v, error_v = both.rolling(samples).min().to_numpy()[LOW_SAMPLES - 1 :].T
        found[f"fixed limit, {samples} in a row"] = low_v
        for allowed_v in CUSUM_ALLOWANCES_V:
            name = f"CUSUM, {samples} in a row, over {1000 * allowed_v:g} mV"
            total = starts.get(name, 0) + (error_v - allowed_v).cumsum()
            found[name] = total - np.minimum.accumulate(total.clip(max=0))
    return found


def score_log(log: pd.DataFrame, cell: Cell, train_h: float, seed: int, faults: int = 100) -> pd.DataFrame:
    """Lay one random fault at a time on the log after `train_h`; a row for each fault and detector.

    Each baseline has, in hindsight, the tightest limit that raises no alarm without the faults. A delay
    counts the samples that showed the fault, and is infinite for a miss.
    """
    training, later = split(log[["time_h", "current_a", "voltage_v"]], train_h)
    rng, monitor = np.random.default_rng(seed), Monitor(fit_tracker(training, cell, seed=seed))
    static = monitor.tracker.inputs.static
    time_h, current_a, stack_v = later.to_numpy().T
    voltage_v, model_v = stack_v / cell.cells, static(current_a) / cell.cells
    sound = _baselines(voltage_v, model_v, {})
    limits = {name: values.max() for name, values in sound.items()}
    length = int(min(LONGEST_H / np.median(np.diff(time_h)), len(later) / 2))
    above_a = {"every load": IDLE_LOAD * static.limits.top_a, "high load": current_a.max() / 2}
    cases, scores, done = list(product(["sudden", "creeping"], above_a)), [], 0
    for first in np.sort(rng.choice(len(later) - length - LOW_SAMPLES, faults, replace=False)) + LOW_SAMPLES:
        monitor.run(later[done:first])
        done, rows = first, slice(first, first + length)
        kind, loads = cases[rng.integers(len(cases))]
        ramp = length / 20 ** rng.random() if kind == "creeping" else 1
        grown = (np.arange(1, length + 1) / ramp).clip(max=1)
        fall_v = rng.uniform(*SIZES_V) * grown * (current_a[rows] > above_a[loads])
        if not fall_v.any():
            continue
        ours = Monitor(monitor.tracker)
        ours.run(later[rows].assign(voltage_v=stack_v[rows] - cell.cells * fall_v))
        alarmed = {"pemlife": np.isin(time_h[rows], [alarm.time_h for alarm in ours.alarms])}
        led_in = slice(first - LOW_SAMPLES + 1, rows.stop)
        faulty_v = np.r_[voltage_v[led_in.start : first], voltage_v[rows] - fall_v]
        starts = {name: values[first - LOW_SAMPLES] for name, values in sound.items()}
        for name, values in _baselines(faulty_v, model_v[led_in], starts).items():
            alarmed[name] = values > limits[name]
        for detector, is_on in alarmed.items():
            at = np.flatnonzero(is_on & (fall_v > 0))
            delay = np.count_nonzero(fall_v[: at[0] + 1]) if len(at) else np.inf
            in_time = delay <= LOW_SAMPLES or (delay < np.inf and grown[at[0]] < 0.5)
            scores.append((kind, loads, detector, delay < np.inf, in_time, delay))
    monitor.run(later[done:])
    table = pd.DataFrame(scores, columns=["kind", "loads", "detector", "caught", "in_time", "delay"])
    return table.assign(false_alarms=len(monitor.alarms), hours=np.ptp(time_h))


def _logs(seed: int) -> Iterator[tuple[str, pd.DataFrame, Cell, float]]:
    fc1 = read_log(data_folder() / "phm2014/raw/FC1_Ageing_part3.csv").frame
    yield "real excerpt", excerpt(), Cell(1, 25, 85), EXCERPT_TRAIN_H
    yield "real FC1", fc1, Cell(5, 100, 55), 1060
    drive = simulate_drive(200, seed).log
    yield "simulated short drive", drive[drive.time_h < 12], Cell(CELLS, AREA_CM2, 80), 2
    yield "simulated drive", drive, Cell(CELLS, AREA_CM2, 80), 10
    yield "simulated life", simulate_fcdlc(seed=seed).log, Cell(1, 25, 85), 10


def run_study(seeds: tuple[int, ...] = SEEDS) -> pd.DataFrame:
    """For each log, sort of fault and detector: the shares caught and in time, and the median delay."""
    runs = {}
    for seed in seeds:
        for name, log, cell, train_h in _logs(seed):
            runs[name, seed] = score_log(log, cell, train_h, seed)
    table = pd.concat(runs, names=["log", "seed"])
    groups = table.groupby(["log", "kind", "loads", "detector"])
    scores = groups.agg({"caught": "mean", "in_time": "mean", "delay": "median"}).assign(faults=groups.size())
    sound = table.groupby(["log", "seed"])[["false_alarms", "hours"]].first().groupby("log").sum()
    return scores.reset_index().join(sound, "log")


ABOUT = (
    "Simulated faults, laid on simulated logs and on real ones (Zuo et al. 2021; FCLAB, PHM 2014). "
    "Delays are in samples. The false alarms are pemlife's, in the hours of all seeds; the others have none."
)
RECORDINGS = (Recording("alarms", ABOUT, run_study),)
