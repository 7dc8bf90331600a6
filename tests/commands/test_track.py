import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from pemlife.cli import app
from pemlife.commands import track
from pemlife.core import InputError, shipped
from pemlife.logs.simulate_fcdlc import simulate_fcdlc
from pemlife.metrics import rmse
from pemlife.voltage.tracker.paper import SCHEDULES
from pemlife.voltage.tracker.training import Schedule

CELL = shipped("data") / "cells/fcdlc.toml"
TEST = simulate_fcdlc([0, 300, 600, 900, 1200])


@pytest.fixture(autouse=True)
def brief_training(monkeypatch):
    for profile in SCHEDULES:
        monkeypatch.setitem(SCHEDULES, profile, Schedule(epochs=2, epoch_windows=512))


def test_every_sample_after_training_gets_a_row_beside_the_baselines(tmp_path):
    plain = {"time_h": "Time (h)", "current_a": "Current (A)", "voltage_v": "Voltage (V)"}
    TEST.log[list(plain)].rename(columns=plain).to_csv(tmp_path / "log.csv", index=False)
    TEST.first_curve.rename(columns=plain).to_csv(tmp_path / "curve.csv", index=False)
    track.run([tmp_path / "log.csv"], CELL, 200, tmp_path / "out", polarization=tmp_path / "curve.csv")
    rows, summary = (
        pd.read_csv(tmp_path / "out/voltage.csv"),
        json.loads((tmp_path / "out/summary.json").read_text()),
    )
    assert list(rows) == ["time_h", "measured_v", "predicted_v", "expected_v"]
    assert rows.iloc[:, :2].to_numpy() == pytest.approx(
        TEST.log.query("time_h > 200").iloc[:, [0, 2]].to_numpy()
    )
    assert summary["rmse_v"] == pytest.approx(rmse(rows.measured_v, rows.predicted_v))
    assert len(summary["baselines"]) == 3
    assert summary["rmse_v"] < 0.5 * min(each["rmse_v"] for each in summary["baselines"].values())
    assert (tmp_path / "out/voltage.png").stat().st_size > 10_000


@pytest.mark.parametrize(("model", "profile"), [("hybrid-residual", "quick"), ("hybrid-lstm", "paper")])
def test_a_later_collapse_reaches_no_scaler_screening_or_weight(tmp_path, model, profile):
    collapsed, late = TEST.log.copy(), TEST.log.time_h > 200
    collapsed.loc[late, ["current_a", "voltage_v"]] *= 0.4
    collapsed.loc[late, "temp_anode_outlet_c"] += 40  # over the whole log, this would pass the screening
    for name, log in {"a": TEST.log, "b": collapsed}.items():
        log.to_parquet(tmp_path / f"{name}.parquet")
        track.run([tmp_path / f"{name}.parquet"], CELL, 200, tmp_path / name, model=model, profile=profile)
    with np.load(tmp_path / "a/tracker.npz") as a, np.load(tmp_path / "b/tracker.npz") as b:
        assert {"channels", "scale", "voltage_v"} < set(a)
        assert all(np.array_equal(a[name], b[name]) for name in a)
    assert len(list((tmp_path / "a").iterdir())) == 4  # no checkpoints are left


def test_a_constant_load_has_no_error_at_steps_and_a_refusal_keeps_earlier_results(tmp_path):
    flat = pd.DataFrame({"time_h": np.arange(200) / 10, "current_a": 10.0, "voltage_v": 0.75})
    flat.to_csv(tmp_path / "log.csv", index=False)
    for model in ("hybrid-lstm", "hybrid-residual"):
        track.run([tmp_path / "log.csv"], CELL, 10, tmp_path / "out", model=model)
    with pytest.raises(InputError, match=r"runs from 0 to 19\.9 h"):
        track.run([tmp_path / "log.csv"], CELL, 1770, tmp_path / "out")
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert (summary["at_steps_v"], summary["samples"]) == (None, 99)
    assert summary["rmse_v"] < 1e-5


def tracked(log, folder, train_until_h):
    """What `track` prints and its summary, for a frame saved as a file."""
    log.to_parquet(folder / "log.parquet")
    words = track.run([folder / "log.parquet"], CELL, train_until_h, folder / "out")
    return words, json.loads((folder / "out/summary.json").read_text())


def best_baseline_v(summary):
    return min(each["rmse_v"] for each in summary["baselines"].values())


@pytest.mark.parametrize(("before_s", "after_s"), [(1, 2), (1, 10), (3, 1)])
def test_a_new_sampling_rate_is_named_and_still_beats_the_baselines(tmp_path, before_s, after_s):
    log = simulate_fcdlc(range(12)).log
    log = pd.concat([log[:5400:before_s], log[5400::after_s]])
    words, summary = tracked(log, tmp_path, 1)
    (finding,) = summary["findings"]
    assert (finding["kind"], finding["time_h"]) == ("sampling_changed", pytest.approx(1.5, abs=0.01))
    assert f"every {after_s} s, where the training span has one every {before_s} s" in words
    assert summary["rmse_v"] < 0.9 * best_baseline_v(summary)


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    _, summary = tracked(simulate_fcdlc(range(4)).log, tmp_path_factory.mktemp("clean"), 1)
    return summary


def test_a_sound_log_has_no_findings(clean):
    assert clean["findings"] == clean["alarms"] == []


def test_lost_rows_are_counted_where_many_predictions_are_the_baseline(tmp_path):
    log = simulate_fcdlc(range(4)).log
    words, summary = tracked(log.drop(range(3700, 4700, 10)), tmp_path, 1)
    assert [finding["kind"] for finding in summary["findings"]] == ["many_gaps"]
    assert "100 of the 1,020 predicted samples" in words


def test_a_device_that_does_not_work_is_refused_by_its_flag_before_any_reading(desk):
    options = "--cell cell.toml --train-until 1 --out out --device cuda:99"
    result = CliRunner().invoke(app, ["track", "absent.csv", *options.split()])
    assert result.exit_code == 2
    assert "--device cuda:99 does not work here" in result.output


@pytest.mark.parametrize(
    ("column", "code", "rows"),
    [
        ("voltage_v", 999.9, [4000]),
        ("voltage_v", -999, [1000, 4000, 4001]),
        ("voltage_v", 65.535, range(4000, 4200)),
        ("current_a", -999, [4000]),
    ],
)
def test_a_sentinel_is_named_and_neither_learnt_nor_scored(tmp_path, clean, column, code, rows):
    log = simulate_fcdlc(range(4)).log
    log.loc[list(rows), column] = code
    words, summary = tracked(log, tmp_path, 1)
    assert summary["samples"] == clean["samples"] - sum(log.time_h[list(rows)] > 1)
    assert summary["findings"][0]["time_h"] == pytest.approx(log.time_h[rows[0]])
    assert summary["findings"][0]["text"] in words
    assert summary["rmse_v"] == pytest.approx(clean["rmse_v"], rel=0.25)
    assert best_baseline_v(summary) == pytest.approx(best_baseline_v(clean), rel=0.25)
    assert pd.read_csv(tmp_path / "out/voltage.csv").measured_v.between(0.4, 1).all()
