"""The answer agrees with itself and with its figure, and bad news comes first. All stacks are simulated."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pemlife
from pemlife.core import Finding
from pemlife.logs.simulate_bench import Bench, simulate_bench, with_fault

N = r"(-?[\d,]*\.?\d+)"
START = pd.Timestamp("2026-05-01")


def numbers(pattern, text):
    """The numbers at each # of the pattern, or None."""
    found = re.search(pattern.replace("#", N), text)
    return found and [float(each.replace(",", "")) for each in found.groups()]


def with_dates(log):
    return log.assign(Timestamp=START + pd.to_timedelta(log.time_h, "h")).drop(columns="time_h")


def answer_on(log, **options):
    return pemlife.sentences(pemlife.outlook(pemlife.indicator(log, cells=10), **options))


@st.composite
def stacks(draw):
    """A log with or without stops, dates, an early gain and a fall, and a loss near or far from its own."""
    bench = Bench(
        hours=draw(st.integers(150, 900)),
        step_h=0.5,
        loss_per_kh=draw(st.floats(0, 0.08)),
        reversible=draw(st.sampled_from([0, 0.004, 0.012])),
        run_h=draw(st.sampled_from([np.inf, 8, 70, 150])),
        stop_h=draw(st.sampled_from([0, 16])),
    )
    log = simulate_bench(bench, draw(st.integers(0, 99))).log.iloc[:, :3]
    gain = draw(st.sampled_from([0, 0.008])) * -np.expm1(-log.time_h / 15)
    fallen = log.time_h > draw(st.floats(0.3, 0.99)) * log.time_h.max()
    log = log.assign(voltage_v=log.voltage_v * (1 + gain - draw(st.sampled_from([0, 0.02])) * fallen))
    health = pemlife.indicator(with_dates(log) if draw(st.booleans()) else log, cells=10)
    loss = max(-100 * health.hourly.rplr.tail(3).median() + draw(st.sampled_from([-0.1, 0.5, 3])), 0.5)
    return health, round(loss, 1), round(bench.hours * draw(st.floats(1.05, 3)))


def check_the_loss(first, result):
    """Returns the loss, which must be the sum of its parts, as the irreversible part must be of its own."""
    (loss,) = numbers("has lost # %", first) or [-numbers("has gained # %", first)[0]]
    (back,), (irreversible,) = (
        numbers("(?:back|add) # %", first) or [0],
        numbers("leaves # %", first) or [loss],
    )
    assert back >= 0 and back + irreversible == pytest.approx(loss)
    rate, uv_per_h = numbers(r"# % in 1,000 h \(# µV/h", first)
    (hours,) = numbers("over the last # h", first) or numbers("after # operating hours", first)
    parts = [float(each) for each in re.findall(rf"plus {N} %", first)]
    parts += [-float(each) for each in re.findall(rf"less (?:an early gain of )?{N} %", first)]
    unnamed = (2 - len(parts)) * max(0.05, 0.03 * abs(irreversible))
    assert rate * hours / 1000 + sum(parts) == pytest.approx(irreversible, abs=unnamed + 0.04)
    assert uv_per_h == pytest.approx(rate * result.health.reference_voltage_v, abs=0.1)
    assert result.loads.rate_uv_per_h_per_cell.item() == pytest.approx(uv_per_h, abs=0.051)
    assert len(result.runs) == (numbers("and # stop", first) or [0])[0] + 1
    for table_loss in (result.runs.last_loss_percent.iloc[-1], result.hydrogen.loss_percent[1]):
        assert table_loss == pytest.approx(loss, abs=0.0051)
    return loss


@settings(max_examples=25)
@given(stacks())
def test_the_numbers_agree_with_each_other_and_with_the_figure(stack):
    health, limit, target_h = stack
    result = pemlife.outlook(health, loss_percent=limit, target_h=target_h)
    report = pemlife.stack_report(result, "it")
    box, picture, *_ = report.answer.parts
    text, lines = " ".join(box.text.split()), picture.figure.axes[0].lines
    history, curve = (
        next(each for each in lines if each.get_label() == name) for name in ("history", "forecast")
    )

    loss = check_the_loss(pemlife.sentences(result)[0], result)
    (age_h,) = numbers("after # operating hours", text)
    assert history.get_xdata()[-1] == pytest.approx(age_h, abs=1.5)
    assert min(history.get_ydata()[-5:]) - 0.01 < -loss < max(history.get_ydata()[-5:]) + 0.01
    if (numbers("band held # %", text) or [0])[0] < 70:
        assert "Plan on" not in text
    (chance,) = result.target.chance
    if "life is over" in text or "just passed" in text:
        assert loss > limit - 0.1 and (chance == 0 or "just passed" in text) and "hours left" not in text
        return
    assert ("It is past" in text) == (result.ageing.loss_percent >= limit)
    if not (left := numbers("has about # operating hours? left", text)):
        (chance_of_less,) = numbers("chance of less is #", text) or [5]
        assert "probably has more than" in text and chance >= 0.99 - chance_of_less / 100
        return

    low_h, high_h = numbers("range is # to (?:more than )?#", text)
    assert low_h <= left[0] <= high_h
    assert numbers("Plan on #", text) in (None, [low_h])
    assert numbers("has about # operating hours? left", repr(report.forecast)) == left
    assert chance >= 0.95 or target_h > age_h + low_h - 1
    assert chance <= 0.05 or target_h < age_h + high_h + 1 or "to more than" in text
    (bar,) = (each for each in lines if each.get_marker() == "o")
    assert bar.get_xdata()[:2] - age_h == pytest.approx([low_h, left[0]], abs=1.5)
    assert np.interp(age_h + left[0] + 1, *curve.get_data()) < -limit + 0.15
    if way := numbers("To the # % that is irreversible, add # % at a mean # %", repr(report.forecast)):
        (reversible,) = numbers("and # % that a stop", repr(report.forecast)) or [0]
        assert way[0] + way[1] + reversible == pytest.approx(limit, abs=0.011)
        assert way[2] * left[0] / 1000 == pytest.approx(way[1], abs=0.02 + way[2] / 500)
    if days := re.search(r"around (\S+) \((\S+) to (\S+)\)", text):
        assert health.started_at.date().isoformat() < days[2] <= days[1] <= days[3]


def test_a_stack_that_is_past_a_loss_and_has_life_left_says_why():
    log = simulate_bench(Bench(500, loss_per_kh=0.05, reversible=0.012, run_h=10, stop_h=14)).log
    loss, life, *_ = answer_on(log, loss_percent=3.2)
    assert numbers("lost # %", loss)[0] > 3.2 and numbers("has about # operating hours", life)[0] > 50
    assert "It is past 3.2 % now, but a stop should lift it back" in life


def test_a_dead_stack_is_called_dead_and_nothing_softens_it():
    log = simulate_bench(Bench(600)).log
    log.loc[log.time_h >= 500, "voltage_v"] *= 0.6
    loss, life, finding, action, *_ = answer_on(with_dates(log))
    assert numbers("lost # %", loss)[0] > 40 and "lower" not in loss
    assert life.startswith("Its life is over: it is past a loss of 10 %.")
    assert "At 500 operating hours (2026-05-21)" in finding and "Replace" in action


def test_a_collapse_in_progress_gives_its_last_hour_and_is_not_yet_called_final():
    log = simulate_bench(Bench(600)).log
    log["voltage_v"] *= 1 - 0.03 * (log.time_h - 594).clip(lower=0)
    loss, life, *rest = answer_on(log, loss_percent=10)
    assert numbers("lost # %", loss) == pytest.approx([17.6], abs=0.3)
    assert re.match("It has just passed a loss of 10 %|It is past 10 % now. Only if that fall heals", life)
    assert re.search("Have a replacement ready|Be ready for a loss of 10 % at any time", " ".join(rest))


def test_a_loss_may_be_passed_while_the_voltmeter_is_frozen():
    log = with_fault(simulate_bench(Bench(1000)).log, "frozen voltage", 700, 1000)  # 2.5 % is lost at 833 h
    results = [pemlife.outlook(pemlife.indicator(log), loss_percent=2.5, target_h=h) for h in (740, 980)]
    assert [result.target.chance.item() for result in results] == pytest.approx([1, 0], abs=0.05)
    assert pemlife.sentences(results[0])[1].startswith("It has probably passed a loss of 2.5 %")


def test_a_log_from_mid_life_is_not_planned_on_as_if_the_stack_were_new():
    log = simulate_bench(Bench(600)).log
    loss, life, trust, action, *_ = answer_on(log.assign(time_h=log.time_h + 3000))
    assert "since its log began" in loss and "from the log's start" in life
    assert (
        "with caution" in trust and "may be over" in trust and "curve" in action and "Plan on" not in action
    )


def test_a_plan_without_a_rest_fills_the_calendar_only_if_it_is_longer_than_a_run():
    health = pemlife.indicator(simulate_bench(Bench(400, run_h=8, stop_h=16)).log)
    for hours, weekly_h in ((2, 56), (168, 168)):
        plan = pemlife.plan_of(pd.DataFrame({"time_h": np.arange(0, hours, 0.25), "current_a": 70}), 70)
        result = pemlife.outlook(health, duty=plan, with_backtest=False)
        assert result.timeline.weekly_h == pytest.approx(weekly_h, rel=0.05)


def test_findings_come_worst_first_on_the_stacks_clock_and_routine_ones_last():
    bench = Bench(600, run_h=100, stop_h=20, warmer_k=-6, change_h=250, logs_cells=True, failing_cell=4)
    log = with_fault(simulate_bench(bench).log, "9999 mV", 130, 150)
    health = pemlife.indicator(with_dates(log))
    step = Finding("step", 60, "At 60 h, the voltage stepped.")
    said = pemlife.sentences(pemlife.outlook(replace(health, findings=(*health.findings, step))))
    assert said[2] == "Finding 1 of 3: At 60 operating hours (2026-05-03), the voltage stepped."
    below_mv, uv_per_h, since_h = numbers("Cell 4 is # mV below .* falling # µV/h faster since #", said[3])
    assert (below_mv, uv_per_h, since_h) == pytest.approx((18, 60, 300), rel=0.1)
    assert said[6].startswith("From 110 to 130 operating hours (2026-05-06 to 2026-05-07)")
    assert said[-1] == "Routine corrections, which need no action: changes of conditions."
    assert "well supported" not in said[4]


def test_earlier_stacks_and_a_plan_give_the_lives_before_and_after_and_are_drawn():
    def log(seed, hours):
        return simulate_bench(Bench(hours, 1, loss_per_kh=0.04, reversible=0.005, run_h=100), seed).log

    health = pemlife.indicator(log(0, 350), cells=10)
    like = pemlife.earlier_stacks([log(1, 2000), log(2, 2000)], health)
    day_h = np.arange(0, 24, 0.25)
    plan = pemlife.plan_of(pd.DataFrame({"time_h": day_h, "current_a": 70 * (day_h < 8)}), 70)
    results = [pemlife.outlook(health, loss_percent=5, **more) for more in ({}, {"like": like})]
    results.append(pemlife.outlook(health, loss_percent=5, like=like, duty=plan))
    alone, taught, planned = (f"about {each.lives[0].median_operating_h:,.0f} op" for each in results)
    report = pemlife.stack_report(results[-1], "it")
    text = repr(report.forecast)
    assert re.search(f"duty it has {planned}.* present duty: {taught}.* this log alone: {alone}", text)
    assert numbers("they lost # % in 1,000 h", text) == pytest.approx([4], rel=0.1)
    assert numbers("the plan has # starts in place of #", text) == pytest.approx([125, 10], rel=0.05)
    drawn = {each.get_label(): each for each in report.answer.parts[1].figure.axes[0].lines}
    assert {"planned duty", "present duty", "from this log alone"} < drawn.keys()
    assert np.polyfit(*drawn["earlier stacks"].get_data(), 1)[0] == pytest.approx(-0.004, rel=0.15)
