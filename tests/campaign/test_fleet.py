import json
from datetime import date

import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client

import pemlife
from pemlife.campaign.spares import b10_h, count_spares, draw_designs, draw_ends_h
from pemlife.commands.fleet import run
from pemlife.core import InputError

START, METER = pd.Timestamp("2026-01-05"), "Operating hours (h)"


def stay(serial, from_h, to_h, life_h, age_h=0, seed=0):
    """A stack that runs without a pause, and loses 10 % by the age `life_h`."""
    rng, hours = np.random.default_rng([seed, from_h, life_h]), np.arange(from_h, to_h) + 0.5
    ages_h = hours - from_h + age_h
    return pd.DataFrame(
        {
            "Time": START + pd.to_timedelta(hours, unit="h"),
            "Current (A)": 240.0,
            "Voltage (V)": 65 * (1 - 0.1 * ages_h / life_h) + rng.normal(0, 0.02, len(hours)),
            METER: ages_h,
            "Serial": serial,
        }
    )


def unit(*stays):
    return pd.concat(stays, ignore_index=True)


@pytest.fixture(scope="module")
def logs():
    """Five units after 1,200 h. One stack has ended and was swapped, and one ages three times as fast."""
    return {
        "a": stay("001", 0, 1200, 1500),
        "b": unit(stay("002", 0, 1100, 1050), stay("003", 1100, 1200, 1300)),
        "c": stay("004", 0, 1200, 1380),
        "d": stay("005", 800, 1200, 450),
        "e": stay("006", 200, 1200, 1400),
    }


@pytest.fixture(scope="module")
def result(logs):
    return pemlife.fleet(logs, within_days=30, workers=1)


def test_units_are_ranked_by_their_present_stacks(result):
    table = result.table()
    assert table.unit.tolist() == ["d", "c", "a", "e", "b"]
    assert table.serial.tolist() == ["005", "004", "001", "006", "003"]
    assert table.operating_h.tolist() == pytest.approx([400, 1200, 1200, 1000, 100], abs=1)
    assert table.life_operating_h.tolist() == pytest.approx([50, 180, 300, 400, 1200], rel=0.2)
    days = (pd.to_datetime(table.date) - result.today).dt.days
    assert days.tolist() == pytest.approx((table.life_operating_h / 24).tolist(), abs=1.1)
    assert (table.chance_within[:4] > 0.9).all() and table.chance_within[4] < 0.1


def test_the_odd_stack_is_named_and_the_swap_is_news(result):
    assert [each.name for each in result.units if "unlike_fleet" in {f.kind for f in each.findings}] == ["d"]
    assert [(change.unit, change.kind) for change in result.changes] == [("b", "stack_replaced")]
    assert result.spares.low <= 4 <= result.spares.high


def test_until_gives_the_answer_of_that_day(logs):
    cut = {name: log[log.Time < "2026-02-01"] for name, log in logs.items() if name != "d"}
    then = pemlife.fleet(logs, until_h=date(2026, 2, 1), workers=1)
    pd.testing.assert_frame_equal(then.table(), pemlife.fleet(cut, until_h="2026-02-01", workers=1).table())
    assert list(then.unreadable) == ["d"] and "002" in then.table().serial.tolist()


def test_a_fall_and_a_silent_logger_are_news(logs):
    fallen = logs["a"].copy()
    fallen.loc[1110:, "Voltage (V)"] -= np.linspace(0, 1.1, 90)
    changes = pemlife.fleet({"a": fallen, "c": logs["c"][:1000], "e": logs["e"]}, workers=1).changes
    assert {("a", "life"), ("c", "no_data")} <= {(change.unit, change.kind) for change in changes}
    assert "e" not in {change.unit for change in changes}


def test_a_dead_unit_and_a_wrong_clock_are_named_and_move_no_date():
    logs = {name: stay(name, 0, 500, 2000 + ord(name)).drop(columns=METER) for name in "abc"}
    logs["b"].loc[250:, ["Current (A)", "Voltage (V)"]] = 0, 0.3
    logs["c"].loc[480:, "Time"] += pd.Timedelta(days=120)
    result = pemlife.fleet(logs, with_changes=False, workers=1)
    assert result.today.date() == date(2026, 1, 25)
    assert {(each.unit, each.kind) for each in result.changes} == {("b", "not_running"), ("c", "clock_ahead")}


@pytest.mark.parametrize("meter", ["the stack's", "the unit's", "none"])
def test_a_stack_that_moves_keeps_its_age_and_its_loss(meter):
    logs = {
        "a": unit(stay("S1", 0, 500, 2000), stay("S3", 500, 900, 2100)),
        "b": unit(stay("S2", 48, 600, 1900), stay("S1", 600, 900, 2000, age_h=500)),
    }
    for name, log in logs.items():
        if meter == "the unit's":
            log[METER] = np.arange(len(log)) + 0.5
        logs[name] = log.drop(columns=METER) if meter == "none" else log
    result = pemlife.fleet(logs, workers=1)
    table = result.table().set_index("serial")
    assert len(result.stacks) == 3
    assert table.operating_h.to_dict() == pytest.approx({"S1": 800, "S3": 400}, abs=2)
    assert table.loss_percent["S1"] == pytest.approx(4, abs=0.2)


def test_one_serial_in_two_units_at_once_is_two_stacks_and_a_copied_unit_is_one(logs):
    result = pemlife.fleet({"a": logs["a"], "a2": logs["a"], "c": logs["c"].assign(Serial="001")}, workers=1)
    assert result.table().unit.tolist() == ["c", "a"] and result.copies == {"a2": "a"}


@pytest.mark.parametrize("with_meter", [True, False])
def test_a_used_stack_has_its_loss_since_new_and_a_slightly_weak_new_one_has_none(with_meter):
    logs = {name: stay(name, 0, 400, life_h) for name, life_h in {"a": 2000, "b": 2100, "c": 1900}.items()}
    logs["c"]["Voltage (V)"] *= 0.99
    logs["d"] = unit(stay("d1", 0, 150, 2050), stay("d2", 150, 400, 2000, age_h=1000))
    logs = {name: log if with_meter else log.drop(columns=METER) for name, log in logs.items()}
    table = pemlife.fleet(logs, workers=1).table().set_index("unit")
    assert table.index[0] == "d" and table.loss_percent["d"] == pytest.approx(6.25, abs=0.5)
    assert table.loss_percent["c"] == pytest.approx(2.1, abs=0.2)


def test_a_stack_that_went_in_today_has_the_fleets_life(logs):
    result = pemlife.fleet({"b": logs["b"][:1103], "c": logs["c"][:1103]}, workers=1)
    last = result.table().iloc[-1]
    assert last.serial == "003" and last.life_low < 1200 < last.life_high


def test_a_forecast_is_for_the_last_serial_and_a_blank_or_respelt_one_swaps_nothing(logs):
    used = unit(stay("S1", 0, 300, 3000), stay("S2", 300, 600, 3000, age_h=320)).drop(columns=METER)
    health = pemlife.indicator(used)
    assert health.operating_h == pytest.approx(300, abs=1)
    assert "stack S2 replaced S1" in health.findings[0].text
    blanks = logs["a"][:300].copy()
    blanks.loc[::7, "Serial"], blanks.loc[200:, "Serial"], blanks.loc[280:, "Serial"] = None, "1", "unknown"
    assert pemlife.indicator(blanks).operating_h == pytest.approx(300, abs=1)


def test_the_command_names_an_unreadable_unit_and_keeps_names_as_text(logs, tmp_path):
    (tmp_path / "units").mkdir()
    logs["a"].assign(Serial="=<b>$x^$").to_csv(tmp_path / "units/a.csv", index=False)
    logs["b"].to_csv(tmp_path / "units/b.csv", index=False)
    (tmp_path / "units/broken.csv").write_text("no,log\n")
    text = run([tmp_path / "units"], tmp_path / "out", within=30)
    assert "a reaches a loss of 10 %" in text and "broken is left out" in text
    assert pd.read_csv(tmp_path / "out/fleet.csv", dtype=str).serial.tolist() == ["'=<b>$x^$", "003"]
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert summary["spares"][0] == 1 and summary["changes"][0]["unit"] == "b"
    assert "<b>" not in (tmp_path / "out/fleet.html").read_text(encoding="utf-8")
    first = (tmp_path / "out/summary.json").read_text()
    for _ in range(2):
        run([tmp_path / "units"], tmp_path / "out", within=30, cache=tmp_path / "units/cache")
        assert (tmp_path / "out/summary.json").read_text() == first
    with pytest.raises(InputError, match="within_days must be above 0"):
        pemlife.fleet(logs, within_days=-1)


def test_a_dask_cluster_gives_the_local_result(logs, result):
    no_dashboard = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    cluster = Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", scheduler_kwargs=no_dashboard)
    with cluster, joblib.parallel_config(backend="dask"):
        remote = pemlife.fleet(logs, within_days=30)
        assert sum(cluster.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 0
    pd.testing.assert_frame_equal(remote.table(), result.table())
    assert (remote.spares, remote.b10_operating_h) == (result.spares, result.b10_operating_h)


def test_shared_errors_do_not_average_away():
    rng = np.random.default_rng(0)
    futures_h = draw_ends_h([np.linspace(500, 1500, 500)] * 400, 0, rng)
    assert np.quantile(futures_h[:, 0], [0.05, 0.95]) == pytest.approx([550, 1450], rel=0.03)
    assert np.std(np.mean(futures_h < 1000, axis=1)) > 0.2  # independent errors would give 0.025


def test_b10_of_finished_stacks_holds_the_truth_nine_times_in_ten():
    rng, true_h = np.random.default_rng(0), 5000 * np.exp(-1.2816 * 0.2)
    lives_h = rng.lognormal(np.log(5000), 0.2, (300, 12))
    draws_h = [b10_h(*draw_designs(np.tile(each, (4000, 1)), rng)) for each in lives_h]
    assert np.mean([0.05 < np.mean(each < true_h) < 0.95 for each in draws_h]) == pytest.approx(0.9, abs=0.05)


def test_a_replacement_that_ends_in_the_period_needs_a_spare_too():
    design = np.log([1000.0]), np.array([1e-6])
    left_h, to_run_h = np.array([[0.0, 400, 3000]]), np.array([2500, 2500, 2500])
    assert count_spares(left_h, to_run_h, *design, np.random.default_rng(0)).tolist() == [3 + 3 + 0]
