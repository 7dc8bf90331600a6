import re
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest

from pemlife.campaign.duty import plan_of
from pemlife.forecast.life import remaining_life
from pemlife.forecast.outlook import history_of, outlook
from pemlife.health.rplr import indicator
from pemlife.report.answer import life_sentence, sentences

RATE_PER_H = 3e-5


def log_of(time_h, age_h, reversible=0.0):
    noise = np.random.default_rng(0).normal(0, 3e-4, len(time_h))
    voltage_v = 7 * (1 - RATE_PER_H * age_h - reversible + noise)
    return pd.DataFrame({"time_h": time_h, "current_a": 70.0, "voltage_v": voltage_v})


def steady(hours=800, stops_each_h=None):
    time_h = np.arange(0, hours, 0.25)
    reversible = 0.005 * (1 - np.exp(-(time_h % stops_each_h) / 40)) if stops_each_h else 0
    return log_of(time_h, time_h, reversible)


def shifts(weeks_off=()):
    """Eight hours a day, five days a week, until Friday 23 May 2025. Shifts begin at half past the hour."""
    time_h = np.arange(0, 168 * 20, 0.25)
    time_h = time_h[(time_h % 24 < 8) & (time_h % 168 < 120) & ~np.isin(time_h // 168, weeks_off)]
    log = log_of(time_h, np.arange(len(time_h)) / 4)
    stamps = pd.Timestamp("2025-01-06 06:30") + pd.to_timedelta(log.pop("time_h"), unit="h")
    return log.assign(Timestamp=stamps)


@pytest.fixture(scope="module")
def bench():
    return indicator(steady(), cells=10)


def test_a_log_that_never_pauses_keeps_its_hours(bench):
    history = history_of(bench, [100, 900])
    assert history.time_h.tolist() == bench.hourly.time_h.tolist()
    assert history.rplr.tolist() == bench.hourly.rplr.tolist()
    assert (history.origin_h, history.stops_h, history.starts_h) == (bench.origin_h, (100, 900), ())


@pytest.mark.parametrize("weeks_off", [(), (16, 17)])
def test_life_on_shifts_in_operating_hours_on_the_logs_clock_and_as_a_date(weeks_off):
    result = outlook(indicator(shifts(weeks_off), cells=10), loss_percent=5, with_backtest=False)
    (life,), age_h = result.lives, 800 - 40 * len(weeks_off)
    left_h = 0.05 / RATE_PER_H - age_h
    assert result.ageing.mean_rate_uv_per_h_per_cell.median == pytest.approx(21, rel=0.05)
    assert life.median_operating_h == pytest.approx(left_h, rel=0.1)
    assert life.median_h == pytest.approx(life.median_operating_h * 168 / 40, abs=72)
    assert (date.fromisoformat(life.date) - date(2025, 5, 23)).days == pytest.approx(
        life.median_h / 24, abs=1
    )
    assert life.date in life_sentence(life, result)
    assert result.periods.operating_h.round().tolist() == [40] * (20 - len(weeks_off))


def test_the_horizon_and_the_stops_are_on_the_logs_clock():
    health = indicator(shifts())
    result = outlook(health, horizon_h=168 * 2, stops_h=["2025-05-28 10:30"], with_backtest=False)
    table = result.forecast_table()
    assert result.horizon_operating_h == pytest.approx(80, abs=0.5)
    assert result.history.stops_h == pytest.approx([800 + 20], abs=0.5)
    assert len(table) == 168 * 2
    assert table.rplr[2:60].nunique() == 1  # the weekend


def test_a_lasting_step_counts_in_the_whole_tests_rate_and_not_in_the_present_one(bench):
    step = np.where(bench.hourly.time_h > 700, -0.01, 0)
    stepped = replace(bench, hourly=bench.hourly.assign(rplr=bench.hourly.rplr + step, step=step))
    result = outlook(stepped, loss_percent=5, with_backtest=False)
    assert result.ageing.rate_percent_per_kh.median == pytest.approx(3, rel=0.05)
    assert result.ageing.mean_rate_percent_per_kh.median == pytest.approx(3.4 / 0.8, rel=0.05)
    assert result.ageing.loss_percent == pytest.approx(3.4, abs=0.05)
    assert result.lives[0].median_h == pytest.approx(0.016 / RATE_PER_H, rel=0.1)


def test_the_doubt_of_corrections_widens_the_intervals(bench):
    unsure = replace(bench, hourly=bench.hourly.assign(doubt=np.where(bench.hourly.time_h > 400, 0.005, 0)))
    sure, unsure = (outlook(health, loss_percent=3, with_backtest=False) for health in (bench, unsure))
    assert unsure.ageing.rate_percent_per_kh.low < sure.ageing.rate_percent_per_kh.low - 0.5
    assert unsure.lives[0].low_h < sure.lives[0].low_h - 100


def test_the_default_horizon_reaches_the_largest_loss_within_ten_histories(bench):
    near, far, never = (outlook(bench, loss_percent=loss, with_backtest=False) for loss in (3, [5, 12], 90))
    assert near.horizon_h == 1600
    assert far.lives[1].median_h == pytest.approx(3200, rel=0.1)
    assert far.lives[1].high_h < far.horizon_h < 8000
    assert (never.horizon_h, never.lives[0].status) == (8000, "not_reached")


def test_stretches_far_ahead_give_the_life_that_every_hour_gives():
    result = outlook(indicator(steady(stops_each_h=150)), loss_percent=15, with_backtest=False)
    hourly = remaining_life(result.history, result.fitted.forecast(8000), 15)
    assert len(result.forecast.time_h) < 0.7 * result.horizon_h
    assert result.lives[0].median_h == pytest.approx(hourly.median_h, rel=0.03)


def test_a_loss_is_dated_where_it_was_last_known(bench):
    result = outlook(replace(bench, hourly=bench.hourly[:700]), loss_percent=5, with_backtest=False)
    assert re.match(r"The stack has lost 2\.\d\d %.* after 700 operating hours", sentences(result)[0])
    assert result.lives[0].median_h == pytest.approx(0.05 / RATE_PER_H - 800, rel=0.05)


def test_a_sparse_log_gives_its_latest_loss():
    time_h = np.arange(0, 1500, 50.0)
    result = outlook(indicator(log_of(time_h, time_h)), with_backtest=False)
    assert result.ageing.loss_percent == pytest.approx(4.35, abs=0.1)


def test_the_review_of_a_stack_with_stops():
    health = indicator(steady(stops_each_h=150), cells=10)
    result = outlook(health, loss_percent=5, stops_h=[0, 150, 300, 380, 450, 600, 750, 900])
    text = " ".join(sentences(result))
    assert result.stops_not_shown_h == (380,)
    assert result.periods.from_h.tolist() == [0, 150, 300, 380, 450, 600, 750]
    assert "no pause and no recovery at 380 h" in text
    assert "1 planned stop" in text
    assert "Tested 200 operating hours ahead" in text
    assert not any(word in text for word in ("RMSE", "origin", "drift"))


def test_the_loss_at_the_end_of_life_adds_up():
    result = outlook(indicator(steady(740, stops_each_h=150), cells=10), loss_percent=5, with_backtest=False)
    state, (life,) = result.ageing, result.lives
    assert state.reversible_mv == pytest.approx(7000 * 0.005, rel=0.25)
    words = life_sentence(life, result).partition("To the")[2].split()
    so_far, to_come, rate, *rest = (float(words[at - 1]) for at, word in enumerate(words) if word == "%")
    assert so_far + to_come + sum(rest) == pytest.approx(5)
    assert so_far == round(state.irreversible_percent, 2)
    assert to_come == pytest.approx(rate * life.median_h / 1000, abs=0.01)


def test_results_print_in_a_few_lines_and_display_as_tables(bench):
    result = outlook(bench, with_backtest=False)
    for part in (result, result.ageing, result.lives[0]):
        assert len(repr(part).splitlines()) <= 8
        assert "<table" in part._repr_html_()
    rate = result.ageing.rate_percent_per_kh
    assert tuple(rate) == (rate.median, rate.low, rate.high)


def with_fall(health, fall, **more):
    return replace(health, hourly=health.hourly.assign(rplr=health.hourly.rplr - fall, **more))


def test_a_collapse_is_no_dip(bench):
    since_h = np.maximum(bench.hourly.time_h - 600, 0)
    result = outlook(with_fall(bench, 0.05 * (since_h / 200) ** 2), loss_percent=10, with_backtest=False)
    (finding,) = result.findings
    assert (finding.kind, result.ageing.in_dip) == ("faster_ageing", False)
    assert finding.text in repr(result) and "the loss has sped up" in result._repr_html_()
    assert finding.time_h == pytest.approx(600, abs=40)
    assert result.ageing.rate_percent_per_kh.median == pytest.approx(53, rel=0.1)
    assert result.ageing.mean_rate_percent_per_kh.median == pytest.approx(7.4 / 0.8, rel=0.05)
    assert result.lives[0].median_h == pytest.approx(45, rel=0.15)


@pytest.mark.parametrize(("stops_each_h", "kinds"), [(None, []), (8, ["lasting_drop"])])
def test_a_fall_is_a_dip_until_it_has_outlasted_several_stops(bench, stops_each_h, kinds):
    stops_h = stops_each_h and list(range(0, 800, stops_each_h))
    fallen = with_fall(bench, 0.02 * (bench.hourly.time_h > 760))
    result = outlook(fallen, loss_percent=6, stops_h=stops_h, with_backtest=False)
    assert [finding.kind for finding in result.findings] == kinds
    assert result.ageing.in_dip == (not kinds)
    assert result.lives[0].median_h == pytest.approx(533 if kinds else 1200, rel=0.2)


def test_the_drawn_curve_meets_the_loss_where_the_text_says():
    result = outlook(indicator(steady(stops_each_h=150)), loss_percent=5, hold_h=0, with_backtest=False)
    table = result.forecast_table()
    assert table.time_h[table.rplr <= -0.05].iloc[0] == pytest.approx(800 + result.lives[0].median_h, abs=1)


def test_the_doubt_of_a_loss_before_the_log_began_reaches_the_life(bench):
    sure, unsure = (
        outlook(with_fall(bench, 0.06, doubt=doubt), loss_percent=10, with_backtest=False).lives[0]
        for doubt in (0.0, 0.01)
    )
    assert unsure.median_h == pytest.approx(sure.median_h, rel=0.01)
    assert unsure.low_h < 100 < 400 < sure.low_h and unsure.high_h > 1000


@pytest.mark.parametrize(("current_a", "shorter"), [(70, False), (71, False), (105, True)])
def test_a_plan_beyond_the_loads_seen_shortens_life_and_says_that_it_is_a_guess(bench, current_a, shorter):
    plan = plan_of(pd.DataFrame({"time_h": np.arange(0, 10, 0.1), "current_a": current_a}), 70)
    result = outlook(bench, loss_percent=10, duty=plan, with_backtest=False)
    ratio = result.lives[0].median_h / result.at_present_duty.lives[0].median_h
    assert ratio < 0.7 if shorter else ratio == pytest.approx(1, abs=0.02)
    assert [finding.kind for finding in result.findings] == ["load_not_seen"] * shorter


@pytest.mark.parametrize(("from_h", "may_heal"), [(776, True), (500, False)])
def test_a_step_of_yesterday_may_yet_heal_and_an_old_one_stays(bench, from_h, may_heal):
    step = -0.03 * (bench.hourly.time_h > from_h)
    result = outlook(with_fall(bench, -step, step=step), loss_percent=7, with_backtest=False)
    assert result.lives[0].median_h == pytest.approx(0.016 / RATE_PER_H, rel=0.1)
    assert (result.lives[0].high_h > 0.046 / RATE_PER_H, result.ageing.in_dip) == (may_heal, may_heal)


def test_an_old_step_up_is_no_dip(bench):
    step = 0.03 * (1 + bench.hourly.rplr) * (bench.hourly.time_h > 400)  # it shrinks as the stack ages
    assert not outlook(with_fall(bench, -step, step=step), with_backtest=False).ageing.in_dip


def test_ageing_that_levels_off_is_no_drop_and_may_stay_level(bench):
    level = with_fall(bench, -RATE_PER_H * np.maximum(bench.hourly.time_h - 500, 0))
    result = outlook(level, loss_percent=5, with_backtest=False)
    assert (result.findings, result.lives[0].high_h) == ((), None)
