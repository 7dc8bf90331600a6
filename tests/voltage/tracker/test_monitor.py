"""Alarms, the monitor and its graph, on a simulated stack of 100 cells that no constant was chosen for."""

import json
from dataclasses import astuple
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

from pemlife import Cell, InputError, Monitor, fit_tracker, read_log
from pemlife.commands import track
from pemlife.logs.simulate_fcdlc import simulate_fcdlc
from pemlife.report.tracking import alarm_text, watch_text
from pemlife.studies import alarms as study
from pemlife.studies.recorded import recorded
from pemlife.voltage.scores import predictions, split
from pemlife.voltage.store import load_tracker
from pemlife.voltage.tracker import DEFAULT, Design, export
from pemlife.voltage.tracker.faults import sound_rows
from pemlife.voltage.tracker.training import Schedule

STACK, BRIEF, STEP_H = Cell(100, 300, 70), Schedule(epochs=2, batch=256, epoch_windows=512), 2 / 3600
FORMAT_1 = Path(__file__).with_name("format_1")


def drive(hours, seed):
    rng, time_h = np.random.default_rng(seed), np.arange(0, hours, STEP_H)
    visits = rng.choice([0.06, 0.2, 0.45, 0.7, 1.0], len(time_h) // 10)
    density = np.repeat(visits, rng.integers(10, 50, len(visits)))[: len(time_h)]
    undershoot_v = 0.03 * lfilter([0.8, -0.8], [1, -0.8], density - density[0])
    cell_v = 0.96 - 0.032 * np.log1p(density / 0.004) - 0.16 * density - undershoot_v
    cell_v += rng.normal(0, 0.001, len(time_h))
    return pd.DataFrame({"time_h": time_h, "current_a": 300 * density, "voltage_v": 100 * cell_v})


TRAINING, LATER = split(drive(14, seed=7), 2)
SINCE_H = (LATER.time_h - 3).clip(lower=0)  # every event is at 3 h
AFTER, LOAD = SINCE_H > 0, LATER.current_a / 300
LOW_LOAD_H = SINCE_H[AFTER & (LOAD < 0.5)].min()


@pytest.fixture(scope="module")
def tracker():
    return fit_tracker(TRAINING, STACK, schedule=BRIEF)


def lowered(fall_v, stop_h=0):
    return LATER.assign(
        time_h=LATER.time_h + stop_h * AFTER, voltage_v=LATER.voltage_v - 100 * fall_v * AFTER
    )


def alarms_of(tracker, log):
    monitor = Monitor(tracker)
    monitor.run(log)
    return monitor.alarms


@settings(max_examples=15)
@given(st.integers(10, 2000), st.floats(0.03, 0.65), st.integers(3, 200))
def test_a_sudden_fall_has_its_start_end_and_size(tracker, first, size_v, count):
    log = LATER[:3500].copy()
    log.iloc[first : first + count, 2] -= 100 * size_v
    (alarm,) = alarms_of(tracker, log)
    assert astuple(alarm)[:3] == ("sudden", log.time_h.iloc[first + 2], log.time_h.iloc[first + count - 1])
    assert alarm.size_mv_per_cell == pytest.approx(1000 * size_v, abs=5)


@pytest.mark.parametrize("hours", [0.1, 1, 6])
def test_a_creeping_fall_is_caught_before_half_its_size_and_never_learnt(tracker, hours):
    *_, alarm = alarms = alarms_of(tracker, lowered(0.03 * (SINCE_H / hours).clip(upper=1)))
    assert {each.kind for each in alarms} == {"creeping"}
    assert 3 < alarms[0].time_h <= alarm.time_h < 3 + hours / 2
    assert alarm.until_h == LATER.time_h.max()


def test_a_creep_that_first_shows_at_a_load_step_is_not_called_sudden(tracker):
    (alarm,) = alarms_of(tracker, lowered((0.015 + 0.02 * SINCE_H) * (LOAD > 0.9) * (SINCE_H > LOW_LOAD_H)))
    assert alarm.kind == "creeping"


def test_a_lasting_fault_stays_out_of_the_expected_voltage_through_a_month_and_its_stops(tracker):
    monitor, log = Monitor(tracker), lowered(0.03)
    monitor.run(log)
    for day in range(1, 31):
        watched = monitor.run(log[-500:].assign(time_h=log.time_h + 24 * day))
    assert monitor.alarms == [monitor.alarm]
    assert (watched.expected_v - LATER.voltage_v).mean() == pytest.approx(0, abs=0.2)


SOUND = {
    "nothing": (0, 0),
    "fast ageing": (3e-4 * SINCE_H * (0.5 + LOAD), 0),
    "a recovery that fades": (-0.03 * np.exp(-SINCE_H / 2), 8),
    "a recovery without a gap": (-0.03 * np.exp(-SINCE_H / 0.5) * (0.5 + LOAD / 2), 0),
    "a quick warm-up": (0.08 * np.exp(-SINCE_H / 0.1) * (0.3 + LOAD), 8),
    "a slow warm-up": (0.025 * np.exp(-SINCE_H), 60),
    "spikes": (0.3 * (np.arange(len(LATER)) % 200 < 2), 0),
}


@pytest.mark.parametrize("event", SOUND)
def test_what_a_sound_stack_does_raises_no_alarm_and_hides_no_sudden_fall(tracker, event):
    fall_v, stop_h = SOUND[event]
    assert alarms_of(tracker, lowered(fall_v, stop_h)) == []
    (alarm,) = alarms_of(tracker, lowered(fall_v + 0.04 * SINCE_H.between(0.3, 0.31), stop_h))
    assert alarm.time_h == pytest.approx(3.3 + stop_h, abs=4 * STEP_H)


@pytest.mark.parametrize("stop_h", [0.5, 200])
def test_damage_in_a_stop_is_no_warm_up(tracker, stop_h):
    (alarm,) = alarms_of(tracker, lowered(0.03, stop_h))
    assert alarm.time_h < 3 + stop_h + 1.5
    assert (alarm.size_mv_per_cell, alarm.until_h) == pytest.approx((30, 14 + stop_h), abs=4)


def test_a_short_gap_in_the_log_hides_no_fault(tracker):
    (alarm,) = alarms_of(tracker, lowered(0.08, stop_h=0.12))
    assert alarm.time_h == pytest.approx(3.12, abs=4 * STEP_H)


@pytest.mark.parametrize("cold_v", [0, 0.04])
def test_a_fall_that_grows_after_a_start_is_no_warm_up(tracker, cold_v):
    fall_v = cold_v * np.exp(-SINCE_H / 0.15) + 0.1 * ((SINCE_H - 0.05) / 0.2).clip(0, 1) * (SINCE_H < 0.5)
    (alarm,) = alarms_of(tracker, lowered(fall_v, stop_h=8))
    assert 11.05 < alarm.time_h < 11.3


def test_dips_that_keep_coming_are_one_alarm(tracker):
    (alarm,) = alarms_of(tracker, lowered(0.15 * (np.arange(len(LATER)) % 6 < 2)))
    assert (alarm.time_h, alarm.until_h) == pytest.approx((3, 14), abs=0.01)
    assert alarm.size_mv_per_cell == pytest.approx(150, abs=6)


def test_the_end_of_a_short_rise_leaves_no_alarm_on(tracker):
    assert all(each.until_h < 3.51 for each in alarms_of(tracker, lowered(-0.04 * (SINCE_H < 0.5))))


def test_a_shutdown_raises_no_alarm(tracker):
    log, off = lowered(0.05 * np.exp(-abs(SINCE_H - 1) / 0.1)), SINCE_H.between(1e-6, 1)
    log.loc[off, "current_a"], log.loc[off, "voltage_v"] = 0, 95 * np.exp(-20 * SINCE_H[off])
    assert alarms_of(tracker, log) == []


def test_the_threshold_clears_what_recurs_in_training_and_ignores_one_fault(tracker):
    log = pd.concat([TRAINING, LATER])
    purged = log.assign(voltage_v=log.voltage_v - 1.5 * (log.index % 150 < 10))
    training, later = split(purged, 2)
    used_to_it = fit_tracker(training, STACK, schedule=BRIEF)
    assert alarms_of(used_to_it, later) == [] != alarms_of(tracker, later)
    assert "check that the stack was sound" in watch_text(Monitor(used_to_it), left_out=0)
    once = TRAINING.assign(voltage_v=TRAINING.voltage_v - 4 * TRAINING.time_h.between(1, 1.1))
    assert Monitor(fit_tracker(once, STACK, schedule=BRIEF)).threshold_mv_per_cell < 10


@pytest.mark.parametrize(
    ("fall_v", "words"),
    [
        (0.04 * LATER.voltage_v / 100, "the same share at every load, about 4 %, as from a sensor."),
        (0.04 * (LOAD > 0.6), "only at high load."),
        (0.04 * (LOAD < 0.3), "only at low load."),
        (0.025 + 0.04 * LOAD, "larger at high load."),
        (0.04, "It shows at every load."),
        (0.04 * (SINCE_H < 0.003), "last low at 3.0028 h."),  # too short to compare loads
    ],
)
def test_the_words_say_what_the_log_shows(tracker, fall_v, words):
    monitor = Monitor(tracker)
    watched = monitor.run(lowered(fall_v)[:4000])
    (alarm,) = monitor.alarms
    assert alarm_text(alarm, watched, monitor).endswith(words)


@pytest.mark.parametrize(
    ("name", "cell", "until_h"),
    [
        ("fcdlc/excerpt.csv", Cell(1, 25, 85), 0.49),
        ("phm2014/raw/FC1_Ageing_part3.csv", Cell(5, 100, 55), 1050),
    ],
)
def test_real_logs_raise_no_alarm(real, name, cell, until_h):
    training, later = split(read_log(real(name)).frame, until_h)
    assert alarms_of(fit_tracker(training, cell, schedule=BRIEF), later) == []


def test_the_recorded_scores_are_todays_on_another_seed(real):
    fresh = study.score_log(read_log(real("fcdlc/excerpt.csv")).frame, Cell(1, 25, 85), 0.49, 5, faults=20)
    record = recorded("alarms.csv").query("log == 'real excerpt'")
    assert set(fresh.detector) == set(record.detector)
    for detector in ("pemlife", "fixed limit, 3 in a row"):
        shares = [table[table.detector == detector].in_time.mean() for table in (fresh, record)]
        assert shares[0] == pytest.approx(shares[1], abs=0.15)


def eventful(rows):
    """A creeping and a sudden fall, lost rows, a stop, sentinels and missing values."""
    fall_v = 0.3 * SINCE_H * (SINCE_H < 0.1) + 0.2 * SINCE_H.between(0.4, 0.41)
    log = lowered(fall_v)[1200 : 1200 + rows].copy()
    log.iloc[1400:, 0] += 5
    log.iloc[[50, 51, 1450], 2] = 9999, np.nan, 0
    log.iloc[[60, 61], 1] = -9999, np.nan
    return log.drop(log.index[[20, 400, 401]])


def voltages(steps):
    return np.array([(step.predicted_v, step.expected_v) for step in steps])


def test_steps_with_a_save_between_them_give_the_numbers_of_the_whole_log(tracker, tmp_path):
    log, whole, first = eventful(1500), Monitor(tracker), Monitor(tracker)
    table = whole.run(log)
    steps = [first.step(*row) for row in log.to_numpy()[:750]]
    first.save(tmp_path / "monitor.npz")
    second = Monitor.load(tmp_path / "monitor.npz")
    assert second.alarm == first.alarm is not None
    steps += [second.step(*row) for row in log.to_numpy()[750:]]
    np.testing.assert_allclose(voltages(steps), table[["predicted_v", "expected_v"]], atol=1e-5)
    assert second.alarms == whole.alarms and [each.kind for each in whole.alarms] == ["creeping", "sudden"]
    assert sum(step.left_out for step in steps) == 5
    scored = predictions(tracker, pd.concat([TRAINING, log.dropna()]), 2)[DEFAULT]
    np.testing.assert_allclose(scored, table.predicted_v.dropna(), atol=1e-5)


def test_a_frozen_voltage_is_not_scored_in_python(tracker):
    log = pd.concat([TRAINING, LATER[:1000]])
    log.iloc[4000:4200, 2] = log.voltage_v.iloc[4000]
    assert 800 <= len(predictions(tracker, log, 2)) < 815


def through_graph(path, log):
    session = onnxruntime.InferenceSession(path)
    *names, _ = (each.name for each in session.get_inputs())
    state, results = np.zeros(session.get_inputs()[-1].shape), []
    for row in log[names].to_numpy():
        feed = {name: np.array([value]) for name, value in zip(names, row, strict=True)}
        *outputs, state = session.run(None, feed | {"state": state})
        results.append(np.concatenate(outputs))
    return np.array(results)


def test_the_command_reports_alarms_and_its_graph_agrees_over_10_000_steps(tmp_path):
    log = eventful(10_003)
    pd.concat([TRAINING, log]).dropna().to_parquet(tmp_path / "log.parquet")
    (tmp_path / "cell.toml").write_text("cells = 100\narea_cm2 = 300\ntemperature_c = 70\n")
    words = track.run([tmp_path / "log.parquet"], tmp_path / "cell.toml", 2, tmp_path / "out", onnx=True)
    alarms = json.loads((tmp_path / "out/summary.json").read_text())["alarms"]
    assert [list(each) for each in alarms] == 2 * [["kind", "time_h", "until_h", "size_mv_per_cell", "text"]]
    assert all(each["text"] in words for each in alarms)

    graph, written = (
        through_graph(tmp_path / "out/tracker.onnx", log),
        pd.read_csv(tmp_path / "out/voltage.csv"),
    )
    graph = graph[~np.isnan(graph[:, 0])]
    assert len(graph) == 10_000 - 5
    np.testing.assert_allclose(graph[:, :2], written[["predicted_v", "expected_v"]], rtol=0, atol=100 * 1e-5)
    raised = np.diff(graph[:, 2], prepend=0) > 0
    assert graph[raised, 2].tolist() == [2, 1]
    assert written.time_h[raised].tolist() == pytest.approx([each["time_h"] for each in alarms])


def test_the_papers_network_steps_and_exports_with_its_channels(tmp_path):
    training, later = split(simulate_fcdlc(range(2)).log, 0.6)
    theirs = fit_tracker(training, Cell(1, 25, 85), Design("hybrid-lstm", 8), schedule=BRIEF)
    later = later.copy()
    later.loc[later.index[::7], theirs.inputs.channels[0]] = np.nan
    export.export_onnx(theirs, tmp_path / "lstm.onnx")
    monitor, whole = Monitor(theirs), Monitor(theirs).run(later)[["predicted_v", "expected_v"]]
    np.testing.assert_allclose(through_graph(tmp_path / "lstm.onnx", later)[:, :2], whole, rtol=0, atol=1e-5)
    np.testing.assert_allclose(
        voltages(monitor.step(**row) for row in later.to_dict("records")), whole, atol=1e-6
    )
    with pytest.raises(InputError, match=theirs.inputs.channels[0]):
        monitor.step(1, 10, 0.7)


def test_starvation_to_almost_nothing_is_an_alarm_and_a_dead_channel_a_finding(tmp_path):
    log = pd.concat([TRAINING, LATER[:500]])
    log.iloc[3700:3720, 2] = np.random.default_rng(0).normal(2, 0.1, 20)
    log.iloc[4000:4020, 2] = 0
    log.to_parquet(tmp_path / "log.parquet")
    (tmp_path / "cell.toml").write_text("cells = 100\narea_cm2 = 300\ntemperature_c = 70\n")
    words = track.run([tmp_path / "log.parquet"], tmp_path / "cell.toml", 2, tmp_path / "out")
    assert "not watched in 20 rows" in words
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert [each["time_h"] for each in summary["alarms"]] == [log.time_h.iloc[3702]]
    assert [each["time_h"] for each in summary["findings"]] == [log.time_h.iloc[4000]]


@pytest.mark.parametrize(
    ("column", "value", "noise", "is_damage"),
    [
        ("voltage_v", 30, 0.1, True),  # flooding
        ("voltage_v", 2, 0.1, True),  # air starvation
        ("voltage_v", -20, 0.1, True),  # reversal, without hydrogen
        ("voltage_v", 0, 0, False),
        ("voltage_v", -99, 0, False),
        ("voltage_v", 500, 0.1, False),
        ("current_a", 4000, 0.1, False),
        ("current_a", -4000, 0.1, False),
    ],
)
def test_training_scoring_and_a_monitor_leave_out_the_same_rows(tracker, column, value, noise, is_damage):
    log, struck = pd.concat([TRAINING, LATER[:200]]), [3700, 3701, 3702]
    log.loc[struck, column] = np.random.default_rng(0).normal(value, noise, 3)
    monitor, left_out = Monitor(tracker), set() if is_damage else set(struck)
    later = monitor.run(split(log, 2)[1])
    for kept in sound_rows(log)[0], sound_rows(log, 2)[0], predictions(tracker, log, 2), later.dropna():
        assert set(later.index) - set(kept.index) == left_out
    assert len(monitor.alarms) == is_damage


def test_a_load_far_above_the_training_spans_is_no_sentinel():
    log = pd.concat([TRAINING[TRAINING.current_a < 70], LATER])
    assert sound_rows(log, 2)[1] == ()


@pytest.mark.parametrize("sample", [(2.9, 100, 70), (np.nan, 100, 70), (4, "high", 70), (4, [1, 2], 70)])
def test_a_bad_sample_is_refused_and_changes_nothing(tracker, sample):
    monitor, untouched = Monitor(tracker), Monitor(tracker)
    assert monitor.step(3, 100, 70) == untouched.step(3, 100, 70)
    with pytest.raises(InputError, match="sample"):
        monitor.step(*sample)
    assert monitor.step(3.0005, 100, 70) == untouched.step(3.0005, 100, 70)


@pytest.mark.parametrize("model", ["hybrid-residual", "hybrid-lstm"])
def test_a_released_tracker_predicts_and_says_what_it_cannot_do(model, tmp_path):
    log, old = (
        pd.read_csv(FORMAT_1 / "simulated-log-and-predictions.csv"),
        load_tracker(FORMAT_1 / f"{model}.npz"),
    )
    with pytest.warns(UserWarning, match="cannot raise alarms"):
        monitor = Monitor(old)
    steps = voltages(monitor.step(**row) for row in log.to_dict("records"))
    assert steps[:, 0] == pytest.approx(log[model], abs=1e-6) and np.isnan(steps[:, 1]).all()
    for write in (monitor.save, lambda path: export.export_onnx(old, path)):
        with pytest.raises(InputError, match="Fit it again"):
            write(tmp_path / "file")


def test_without_the_extra_the_command_says_so_before_it_reads_anything(monkeypatch, tmp_path):
    monkeypatch.setattr(export, "find_spec", lambda _: None)
    with pytest.raises(InputError, match=r"\.\[onnx\]"):
        track.run(["absent.csv"], "absent.toml", 1, tmp_path, onnx=True)
