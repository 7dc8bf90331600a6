import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.signal import lfilter

from pemlife.core import InputError
from pemlife.logs.read import read_log
from pemlife.logs.simulate_fcdlc import simulate_fcdlc, steady_voltage_v
from pemlife.metrics import rmse
from pemlife.voltage.cell import Cell
from pemlife.voltage.free_run import free_run, horizon_errors_v
from pemlife.voltage.scores import errors_v, predictions, split
from pemlife.voltage.store import load_tracker, save_tracker
from pemlife.voltage.tracker import DEFAULT, MODELS, Design, baselines, fit_tracker, predict, residual
from pemlife.voltage.tracker.training import Schedule

CELL, STACK = Cell(1, 25, 85), Cell(300, 300, 75)
BRIEF = Schedule(epochs=2, batch=256, epoch_windows=512)
LIFE = simulate_fcdlc(range(0, 3076, 100))
TRAINING = split(LIFE.log, 250)[0]
FORMAT_1 = Path(__file__).with_name("format_1")  # written by pemlife 0.1.0, on a simulated log


@pytest.fixture(scope="module")
def default():
    return fit_tracker(TRAINING, CELL)


def scored(log, cell, until_h, **options):
    tracker = fit_tracker(split(log, until_h)[0], cell, **options)
    return errors_v(predictions(tracker, log, until_h)).rmse


@pytest.mark.parametrize("seed", range(3))
def test_the_default_reaches_a_millivolt_on_the_real_excerpt(real, seed):
    errors = 1000 * scored(read_log(real("fcdlc/excerpt.csv")).frame, CELL, 1770.5 / 3600, seed=seed)
    assert errors[DEFAULT] <= 1.0
    assert errors["last voltage"] == pytest.approx(19.3, abs=0.05)
    assert errors["last voltage + model step"] == pytest.approx(2.3, abs=0.15)


def test_the_default_beats_the_baselines_at_a_real_constant_load(real):
    errors = scored(read_log(real("phm2014/raw/FC1_Ageing_part3.csv")).frame, Cell(5, 100, 55), 1060)
    assert errors[DEFAULT] < 0.9 * errors.drop(DEFAULT).min()


def test_the_default_stays_near_the_noise_floor_as_the_cell_ages(default):
    errors = errors_v(predictions(default, LIFE.log, 250))
    assert 1 < errors.rmse[DEFAULT] / rmse(LIFE.noise_v, 0) < 2.2
    assert (errors.loc[DEFAULT] < errors.drop(DEFAULT).min()).all()


def awkward_log(kind):
    """A stack of 300 cells at 10 Hz with only time, current and voltage. Training ends at row 1,800."""
    rng, count = np.random.default_rng(1), 6000
    load_a, time_h = np.repeat(rng.uniform(2, 35, count // 40), 40), np.arange(count) / 36_000
    if kind == "never the same load":
        load_a = (15 + lfilter([2.0], [1, -0.95], rng.normal(size=count))).clip(0, 40)
    elif kind == "higher loads later":
        load_a[:1800] /= 3
    elif kind == "one load in training":
        load_a[:1900] = 15
    trail_a = lfilter([0.9, -0.9], [1, -0.9], load_a - load_a[0])
    cell_v = (
        steady_voltage_v(load_a, 1000 * time_h, 50) - 1e-4 * load_a * trail_a + rng.normal(0, 7e-4, count)
    )
    log = pd.DataFrame({"time_h": time_h, "current_a": 12 * load_a, "voltage_v": 300 * cell_v})
    if kind == "voltage spikes":
        log.loc[rng.choice(count, 10), "voltage_v"] = -3.0
    elif kind == "current spikes":
        log.loc[rng.choice(count, 10), "current_a"] = 4000.0
    elif kind == "voltage logged late":
        log["voltage_v"] = log.voltage_v.shift().bfill()
    elif kind == "shutdowns":
        off = np.arange(count) % 1500 > 1200
        log.loc[off, ["current_a", "voltage_v"]] = np.c_[
            np.zeros(count), 285 * 0.97 ** (np.arange(count) % 300)
        ][off]
    return log


@pytest.mark.parametrize(
    ("kind", "share"),
    [
        ("never the same load", 0.6),
        ("higher loads later", 0.7),
        ("one load in training", 1.15),
        ("voltage spikes", 1.0),
        ("current spikes", 0.5),
        ("voltage logged late", 0.3),
        ("shutdowns", 1.1),
    ],
)
def test_the_default_holds_up_on_awkward_logs(kind, share):
    errors = scored(awkward_log(kind), STACK, 0.05)
    assert errors[DEFAULT] < share * errors.drop(DEFAULT).min()


@pytest.mark.parametrize("model", MODELS)
def test_a_prediction_uses_only_its_own_current_and_earlier_rows(model):
    tracker = fit_tracker(TRAINING, CELL, Design(model, 8), schedule=BRIEF)
    log = LIFE.log[-2400:].reset_index(drop=True)
    for row in (1220, 1221, 1281):  # first after a gap, second, and a load step
        changed = log.copy()
        changed.iloc[row:, 2:] *= 0.5
        changed.iloc[row + 1 :, 1] *= 0.5
        before, after = predict(tracker, log), predict(tracker, changed)
        assert np.array_equal(before[: row + 1], after[: row + 1])
        assert before[row + 1] != after[row + 1]


def test_the_first_row_after_a_gap_gets_the_baseline(default):
    expected = baselines(LIFE.log, default.inputs.static)["last voltage + model step"]
    same = predict(default, LIFE.log) == expected
    assert np.flatnonzero(same).tolist() == list(range(0, len(LIFE.log), 1180))


def test_the_papers_network_learns_despite_empty_cells():
    log = simulate_fcdlc(range(4)).log
    log.iloc[::7, 4:] = np.nan
    errors = scored(log, CELL, 1, design=Design("hybrid-lstm", 32), schedule=Schedule(20, 128, drop_every=15))
    assert errors["hybrid-lstm"] < 0.6 * errors["last voltage"]


def test_only_hybrids_see_the_model_voltage():
    hybrid, plain = (fit_tracker(TRAINING, CELL, Design(m, 4), schedule=BRIEF) for m in ("hybrid-gru", "gru"))
    assert len(hybrid.inputs.scale) == len(plain.inputs.scale) + 1
    assert "total_anode_stack_flow_nlpm" in plain.inputs.channels
    with pytest.raises(InputError, match="total_anode_stack_flow_nlpm"):
        predict(plain, TRAINING.drop(columns="total_anode_stack_flow_nlpm"))


def test_the_seed_alone_decides_a_fit():
    first, again, other = (
        predict(fit_tracker(TRAINING, CELL, schedule=BRIEF, seed=s), TRAINING) for s in (0, 0, 1)
    )
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_a_checkpoint_of_other_data_is_not_resumed(tmp_path):
    for log in (TRAINING, TRAINING, TRAINING[:3000]):
        fit_tracker(log, CELL, schedule=BRIEF, checkpoints=tmp_path)
    assert len(list(tmp_path.iterdir())) == 2


def test_adaptation_is_weighted_ridge_regression_across_blocks():
    x = np.random.default_rng(0).uniform(1, 9, (200, 2))
    errors, weights = x @ [0.3, -0.2], (1 - 1 / residual.MEMORY) ** (np.arange(199)[::-1] / 2)
    system = np.vstack([x[:199] * weights[:, None], residual.PRIOR_NOISES * np.eye(2)])
    gains = np.linalg.lstsq(system, np.r_[errors[:199] * weights, 0, 0])[0]
    sums = torch.zeros(2, 3).double()
    for rows in (slice(0, 64), slice(64, 65), slice(65, 200)):
        block = (torch.tensor(each[rows]) for each in (errors, x, np.ones(200, bool)))
        sums, predicted = residual.adaptation(sums, *block)
    assert predicted[-1].item() == pytest.approx(x[199] @ gains)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: fit_tracker(TRAINING[:30], CELL), "at least 50"),
        (lambda: fit_tracker(TRAINING, Cell(10, 25, 85)), "cells"),
        (lambda: fit_tracker(TRAINING, Cell(1, 0.25, 85)), "area_cm2"),
        (lambda: fit_tracker(TRAINING.drop(columns="time_h"), CELL), "time_h"),
        (lambda: fit_tracker(TRAINING[::-1], CELL), "order of time"),
        (lambda: fit_tracker(TRAINING.assign(voltage_v=np.nan), CELL), "a voltage"),
        (lambda: fit_tracker(TRAINING, CELL, device="gpu"), 'device="gpu" does not work'),
        (lambda: fit_tracker(TRAINING, CELL, device="cuda:99"), 'Use device="cpu"'),
        (lambda: load_tracker(FORMAT_1 / "hybrid-lstm.npz", device="meta"), "does not work"),
        (lambda: Design("transformer"), "hybrid-lstm"),
        (lambda: split(TRAINING, 5000), "nothing to predict"),
        (lambda: split(TRAINING, -1), "nothing to train on"),
    ],
)
def test_bad_input_is_refused_with_its_cause(call, cause):
    with pytest.raises(InputError, match=cause):
        call()


def test_saved_trackers_predict_the_same_in_a_new_process(default, tmp_path):
    trackers = [default, fit_tracker(TRAINING, CELL, Design("hybrid-lstm", 8, True), schedule=BRIEF)]
    for number, tracker in enumerate(trackers):
        save_tracker(tracker, tmp_path / f"{number}.model")
    TRAINING.to_parquet(tmp_path / "log.parquet")
    script = (
        "import numpy, pandas; from pemlife.voltage import store, tracker\n"
        "log = pandas.read_parquet('log.parquet')\n"
        "numpy.save('v', [tracker.predict(store.load_tracker(f'{n}.model'), log) for n in (0, 1)])"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert np.array_equal(np.load(tmp_path / "v.npy"), [predict(each, TRAINING) for each in trackers])


@pytest.mark.parametrize("model", ["hybrid-residual", "hybrid-lstm"])
def test_a_tracker_saved_in_format_1_predicts_as_it_did(model):
    log = pd.read_csv(FORMAT_1 / "simulated-log-and-predictions.csv")
    assert predict(load_tracker(FORMAT_1 / f"{model}.npz"), log) == pytest.approx(log[model], abs=1e-6)


def test_a_card_that_torch_claims_to_have_is_not_used_unasked(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    tracker = fit_tracker(TRAINING, CELL, schedule=BRIEF)
    assert {weight.device.type for weight in tracker.network.parameters()} == {"cpu"}


def test_a_damaged_newer_or_pickled_file_is_refused(default, tmp_path):
    path = tmp_path / "tracker.npz"
    save_tracker(default, path)
    whole = path.read_bytes()
    with np.load(path) as stored:
        arrays = dict(stored)
    for change, cause in [({"format_version": 2}, "version 2"), ({"scale": np.array([{}])}, "allow_pickle")]:
        np.savez(path, **arrays | change)
        with pytest.raises(InputError, match=cause):
            load_tracker(path)
    for content in (whole[:500], b"", b"time,voltage"):
        path.write_bytes(content)
        with pytest.raises(InputError, match="Cannot load"):
            load_tracker(path)


def test_free_running_beats_the_baselines_and_its_error_grows(default):
    errors = horizon_errors_v(default, LIFE.log, 250, horizon=300, origins=25)
    assert errors["free running"].mean() < 0.3 * errors.drop(columns="free running").mean().min()
    assert errors["free running"][:10].mean() < errors["free running"][-100:].mean() < 0.006


def test_sentinels_at_the_end_of_a_history_do_not_set_the_level_of_a_free_run(default):
    history, plan_a = TRAINING.copy(), np.full(50, 20.0)
    history.loc[history.index[-4:], "voltage_v"] = 9999.0
    assert free_run(default, history, plan_a) == pytest.approx(free_run(default, TRAINING, plan_a), abs=0.003)


def test_a_shorter_plan_is_the_start_of_a_longer_one(default):
    plan_a = np.repeat([5.0, 30.0, 0.0], 50)
    voltage_v = free_run(default, TRAINING, plan_a)
    assert free_run(default, TRAINING, plan_a[:70]) == pytest.approx(voltage_v[:70], abs=1e-12)
    assert voltage_v[50] < voltage_v[70] - 0.02  # undershoot


@pytest.mark.parametrize("plan_a", [[], [np.nan], [-5.0], [900.0]])
def test_an_impossible_plan_is_refused(default, plan_a):
    with pytest.raises(InputError, match="planned current"):
        free_run(default, TRAINING, plan_a)
