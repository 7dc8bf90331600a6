import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from pemlife.commands.forecast import run
from pemlife.core import InputError
from pemlife.forecast.life import end_of_life_h
from pemlife.logs.simulate import constant_load_log, simulate_kind, simulate_life

LIFE = simulate_life(3, life_h=800, shape="linear")
HEADERS = ["Time (h)", "Current (A)", "Voltage (V)"]


def forecast(folder, log=None, **options):
    folder.mkdir(exist_ok=True)
    (constant_load_log(LIFE) if log is None else log).to_csv(folder / "log.csv", header=HEADERS, index=False)
    text = run([folder / "log.csv"], folder / "out", **options)
    return (
        text,
        json.loads((folder / "out/summary.json").read_text()),
        pd.read_csv(folder / "out/forecast.csv"),
    )


def test_files_defaults_and_each_kind_of_answer(tmp_path):
    text, summary, table = forecast(tmp_path, until=400, loss=[1, 10, 90], cells=5)
    assert list(table) == ["time_h", "rplr", "rplr_low", "rplr_high"]
    assert table.time_h.tolist() == np.arange(400.5, 4400).tolist()  # ten histories, for the loss of 90 %
    assert pd.read_csv(tmp_path / "out/indicator.csv").rplr.to_numpy() == pytest.approx(
        LIFE.rplr[:400], abs=1e-6
    )
    assert (summary["origin_h"], summary["model"], summary["format_version"]) == (400, "recovery", 1)
    assert [life["status"] for life in summary["rul"]] == ["already_reached", "forecast", "not_reached"]
    assert summary["rul"][1]["low_h"] < 400 < (summary["rul"][1]["high_h"] or 800)
    assert summary["rul"][1]["median_h"] == pytest.approx(400, rel=0.3)
    assert summary["ageing"]["rate_uv_per_h_per_cell"][0] == pytest.approx(0.1 / 800 * 0.66e6, rel=0.25)
    assert set(summary["backtest"]) == {"recovery", "last-value", "drift", "line"}
    assert text.startswith("The stack has lost") and "% of power, beside" in text
    assert (summary["operating_h"], summary["starts"], summary["rated_current_a"]) == (400, 0, 70)
    assert summary["failing_cells"] == []
    assert summary["rul"][1]["median_operating_h"] == summary["rul"][1]["median_h"]
    assert summary["rul"][1]["date"] is None
    assert (tmp_path / "out/forecast.png").stat().st_size > 10_000


@pytest.mark.parametrize("model", ["recovery", "cv-triesn"])
def test_nothing_after_the_origin_reaches_any_result(tmp_path, model):
    collapsed = constant_load_log(LIFE)
    collapsed.loc[collapsed.time_h > 110, ["current_a", "voltage_v"]] = 140, 1.0
    _, summary, table = forecast(tmp_path / "sound", until=110, model=model)
    _, other_summary, other_table = forecast(tmp_path / "collapsed", collapsed, until=110, model=model)
    assert summary == other_summary
    pd.testing.assert_frame_equal(table, other_table)


def test_an_answer_beyond_the_history_and_an_untested_model_are_said(tmp_path):
    assert "further ahead than the log is long" in forecast(tmp_path, until=300, horizon=3000, loss=[12])[0]
    text, summary, _ = forecast(tmp_path, until=30)
    assert summary["backtest"] is None
    assert "not been tested" in text


def test_the_tables_are_written_and_no_target_outlives_its_run(tmp_path):
    text, summary, _ = forecast(tmp_path, until=400, loss=[10], cells=5, target_h=600)
    loads, runs, hydrogen, target = (
        pd.read_csv(tmp_path / f"out/{name}.csv") for name in ("loads", "runs", "hydrogen", "target")
    )
    state = summary["ageing"]
    assert loads.iloc[0, -3:].tolist() == pytest.approx(state["mean_rate_uv_per_h_per_cell"], rel=1e-5)
    assert len(runs) == len(state["past_stops_h"]) + 1
    assert hydrogen.loss_percent.tolist() == pytest.approx([0, state["loss_percent"], 10], rel=1e-5)
    assert target.to_dict("records") == summary["target"] and target.chance[0] > 0.9
    assert "lasting to an age of 600 operating hours" in text
    forecast(tmp_path, until=400)
    assert pd.read_csv(tmp_path / "out/target.csv").empty


def test_a_refusal_leaves_earlier_results(tmp_path):
    before = forecast(tmp_path, until=100)[1]
    with pytest.raises(InputError, match="minimum is 24"):
        forecast(tmp_path, until=10)
    assert json.loads((tmp_path / "out/summary.json").read_text()) == before


def test_cv_triesn_on_the_real_stack(real, tmp_path):
    log = real("phm2014/thinned/FC1_Without_Ripples_Excel.csv")
    options = ["--until", "550", "--horizon", "600", "--loss", "2.5,3,10", "--model", "cv-triesn"]
    subprocess.run(
        [sys.executable, "-m", "pemlife", "forecast", log, *options, "--out", tmp_path], check=True
    )
    table, summary = (
        pd.read_csv(tmp_path / "forecast.csv"),
        json.loads((tmp_path / "summary.json").read_text()),
    )
    assert len(table) == 600
    assert np.abs(table.rplr + 0.025).max() < 0.05
    assert (table.rplr_low < table.rplr_high).all()
    assert [life["loss_percent"] for life in summary["rul"]] == [2.5, 3, 10]
    assert (tmp_path / "forecast.png").exists()


def test_earlier_stacks_give_a_young_one_its_life(tmp_path):
    young, *finished = simulate_kind(1, count=4)
    like = [tmp_path / f"{number}.csv" for number in range(3)]
    for path, life in zip(like, finished, strict=True):
        constant_load_log(life).to_csv(path, header=HEADERS, index=False)
    true_h = end_of_life_h(young.time_h, young.rplr, 10, 24)[0] - 100
    text, summary, _ = forecast(tmp_path, constant_load_log(young), until=100, loss=[10], like=like)
    (life,) = summary["rul"]
    assert life["low_h"] < true_h < life["high_h"] < 3 * true_h
    (alone,) = summary["rul_without_earlier"]
    assert [alone] == forecast(tmp_path, constant_load_log(young), until=100, loss=[10])[1]["rul"]
    assert "3 earlier stacks" in text and "From this log alone" in text
    with pytest.raises(InputError, match="own log"):
        forecast(tmp_path, until=100, like=[tmp_path / "log.csv"])
    with pytest.raises(InputError, match="Only the recovery model"):
        forecast(tmp_path, until=100, like=like, model="drift")


@pytest.mark.parametrize("first_running_h", [0, 5, 16])
def test_life_under_a_planned_duty_beside_the_present_one(tmp_path, first_running_h):
    time_h = np.arange(0, 24, 0.25)
    running = (time_h >= first_running_h) & (time_h < first_running_h + 8)
    pd.DataFrame({"Time (h)": time_h, "Current (A)": 70 * running}).to_csv(tmp_path / "day.csv", index=False)
    text, summary, _ = forecast(tmp_path, until=400, loss=[10], duty=tmp_path / "day.csv")
    (planned,), present = summary["rul"], summary["rul_at_present_duty"]
    assert present == forecast(tmp_path, until=400, loss=[10])[1]["rul"]
    assert planned["median_h"] == pytest.approx(3 * planned["median_operating_h"], rel=0.01)
    assert "one stop in 8 operating hours" in text and "At the present duty" in text
