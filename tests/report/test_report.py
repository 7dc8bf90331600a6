"""The report on a user's stack, as a browser would parse it."""

import hashlib
import re
import shlex
from dataclasses import replace
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

import pemlife
from pemlife.commands.run import run
from pemlife.core import shipped
from pemlife.report.answer import life_sentence
from pemlife.report.provenance import MOST_FILES, provenance
from pemlife.report.slider import origin_slider

FILE = "U & I (rig 2) __b__ [a](b) $x^^2$ {{c}} 'd' &amp;.csv"
COLUMN = "<script>U<script> _a_ `b` $a^b^c$"
SENSOR = "T <coolant> out $1$ (°C)"


def page_of(*parameters, columns=None):
    run(["09_your_stack"], parameters=parameters, columns=columns)
    return BeautifulSoup(Path("results/09_your_stack.html").read_text(encoding="utf-8"), "html.parser")


def text_of(source, **options):
    report = pemlife.stack_report(pemlife.outlook(pemlife.indicator(source), **options), "it")
    sections = (report.answer, report.forecast, report.test, report.cells, report.conditions, report.data)
    return "\n".join(map(repr, sections))


@pytest.fixture(scope="module")
def line():
    """The health of a stack that has lost 3 % in 1,000 h along a line, for 800 h."""
    time_h = np.arange(8000) / 10
    noise_v = np.random.default_rng(0).normal(0, 0.003, len(time_h))
    log = pd.DataFrame({"time_h": time_h, "current_a": 70.0, "voltage_v": 7 * (1 - 3e-5 * time_h) + noise_v})
    return pemlife.indicator(log)


def test_the_page_opens_with_the_answer_shows_names_as_text_and_stands_alone(desk):
    log = pd.read_csv("bench.csv").rename(columns={"Voltage (V)": COLUMN, "temp_coolant_outlet_c": SENSOR})
    hours = log["Time (h)"]
    log.loc[hours > 400, SENSOR] -= 6
    fall_v = 3e-4 * (hours - 400).clip(lower=0)
    log[["cell_3_v", COLUMN]] = log[["cell_3_v", COLUMN]].sub(fall_v, axis=0)
    log.to_csv(FILE, index=False)
    given = {"log": FILE, "cell": "cell.toml", "polarization": "sweep.csv", "loss_percent": "2.5,12"}
    page = page_of(*given.items(), ("stops_h", "0,77"), columns={"voltage": f"{COLUMN} [V]"})

    assert page.h1.text == page.title.text == f"Ageing and remaining life of {FILE}"
    assert re.fullmatch(r"\d{4}-\d\d-\d\d", page.time.text)
    assert re.search(r"Tested \d+ operating hours ahead", page.aside.text) and "Cell 3" in page.aside.text
    opening, _, rest = page.body.get_text().partition("Tables for a durability report")
    for words in ("has lost", "µV/h per cell", "a loss of 2.5 %", "a loss of 12 %", "at 77 h", "stops"):
        assert words in opening
    assert not re.search(r"RMSE|origin|drift|RPLR", opening)
    for words in (repr(COLUMN), SENSOR, "the rest: cell 3", "g/kWh", "at each load"):
        assert words in rest
    for name in (FILE, "cell.toml", "sweep.csv"):
        row = page.find("td", string=name).parent
        assert hashlib.sha256(Path(name).read_bytes()).hexdigest() in row.text

    assert not page.find_all(["script", "link", "iframe", "object", "embed", "code", "a"])
    assert len(page.find_all("img")) == 3 and all(len(image["alt"]) > 30 for image in page.find_all("img"))
    assert all(table.caption.text for table in page.find_all("table"))
    assert all(tag["src"].startswith("data:image/png") for tag in page.find_all(src=True))
    assert not any(junk in page.text.lower() for junk in ("simulated", "jupyterlab", "<figure>", "import "))
    assert ".html()" not in nbformat.read("results/09_your_stack.ipynb", 4).cells[-1].source


def test_the_notebook_takes_dates_earlier_stacks_and_a_duty_as_the_library_does(desk):
    log = pd.read_csv("young.csv")
    hours = log.pop("Time (h)")
    log.insert(0, "Time", pd.Timestamp("2026-01-05") + pd.to_timedelta(hours, "h").dt.round("s"))
    log.to_csv("dated.csv", index=False)
    like = ["stacks/A1.csv", "stacks/A2.csv"]
    given = {
        "log": "dated.csv",
        "until_h": "2026-01-10",
        "stops_h": "2026-01-12,300",
        "gaps": "running",
        "like": ",".join(like),
        "duty": "planned.csv",
    }
    page = page_of(*given.items())
    command = shlex.split(page.pre.text)
    assert dict(zip(command[4::3], command[5::3], strict=True)).items() >= given.items()
    assert all(page.find("td", string=name) for name in ("dated.csv", "A1.csv", "A2.csv", "planned.csv"))
    assert "Under the planned duty" in page.aside.text

    health = pemlife.indicator("dated.csv", until_h="2026-01-10", gaps="running")
    earlier = pemlife.earlier_stacks(like, health, gaps="running")
    plan = pemlife.plan_of("planned.csv", health.rated_current_a, gaps="running")
    result = pemlife.outlook(health, stops_h=["2026-01-12", 300], like=earlier, duty=plan)
    for life in result.lives:
        assert life_sentence(life, result) in page.text


def test_a_short_plain_log_gets_a_report_that_says_what_it_lacks(desk):
    text = text_of(pd.read_csv("bench.csv").iloc[:300, :3])
    assert "Do not plan on this forecast yet." in text and "Plan on" not in text
    for words in ("A test needs", "no voltages of single cells", "No temperature was read"):
        assert words in text


def test_a_real_log_is_reported(real):
    text = text_of(real("phm2014/raw/FC1_Ageing_part3.csv"))
    assert "µV/h per cell" in text and "TinWAT" in text and "No temperature" not in text


@pytest.mark.parametrize(
    ("loss_percent", "grade"),
    [(2.7, "well supported"), (4, "fair"), (6, "rough"), (90, "rough")],
)
def test_the_verdict_falls_as_the_answer_lies_further_ahead(line, loss_percent, grade):
    result = pemlife.outlook(line, loss_percent=[loss_percent])
    _, life, trust, *_ = pemlife.sentences(result)
    assert grade in trust and "Tested 200 operating hours ahead" in trust
    assert f"{result.lives[0].median_operating_h or 8000:,.0f} operating hours left" in life


def test_a_model_that_failed_its_test_is_not_trusted(line):
    result = pemlife.outlook(line, loss_percent=[2.7])
    trials = result.trials.copy()
    trials.loc[trials.model == result.model, "predicted"] += 0.01
    text = pemlife.sentences(replace(result, trials=trials))[2]
    assert text.startswith("Treat this forecast with caution.") and "simple rule did clearly better" in text


def test_a_band_that_failed_its_test_is_nothing_to_plan_on(line):
    result = pemlife.outlook(line, loss_percent=[2.7])
    trials = result.trials.assign(low=result.trials.predicted, high=result.trials.predicted + 1e-4)
    failed = " ".join(pemlife.sentences(replace(result, trials=trials)))
    assert "Plan on" in " ".join(pemlife.sentences(result))
    assert "may be too narrow" in failed and "Do not count even on" in failed and "Plan on" not in failed


def test_many_inputs_fit_one_table_that_a_change_in_any_would_alter(tmp_path):
    files = [tmp_path / f"{day}.csv" for day in range(2 * MOST_FILES)]
    for path in files:
        path.write_text(path.name)
    before = provenance(files, {})
    files[-1].write_text("changed")
    assert before.html.count("<tr>") == 1 + MOST_FILES and provenance(files, {}).text != before.text


def test_an_old_slider_keeps_its_own_stack_when_the_notebook_runs_again(desk):
    cells = [cell.source for cell in nbformat.read(shipped("notebooks") / "09_your_stack.ipynb", 4).cells]
    parameters, imports, making, sliding = (
        next(source for source in cells if words in source)
        for words in ('log = ""', "import pemlife", "= NO_RESULT", "origin_slider(")
    )
    names = {}
    for source in (parameters, imports, making, sliding.replace("origin_slider(", "old = origin_slider(")):
        exec(source, names)
    exec(f'log = "bench.csv"\n{making}', names)
    slider, _, numbers = names["old"].children
    slider.value = 300
    assert names["result"].health.rated_current_a != 70 and "at 70 A" in numbers.value


def test_the_slider_gives_the_numbers_of_an_earlier_hour_or_says_why_not(desk):
    def forecast_from(hour):
        if hour == 100:
            raise pemlife.InputError("Not from <here>.")
        return pemlife.outlook(pemlife.indicator("bench.csv", until_h=hour), with_backtest=False)

    slider, picture, numbers = origin_slider(forecast_from(None), forecast_from, "").children
    pictures = {bytes(picture.value)}
    for hour in (slider.min, 300):
        slider.value = hour
        pictures.add(bytes(picture.value))
        age_h = pemlife.indicator("bench.csv", until_h=hour).operating_h
        assert f"after {age_h:.0f} operating hours" in numbers.value and "a loss of 5 %" in numbers.value
    assert len(pictures) == 3
    slider.value = 100
    assert "Not from &lt;here&gt;." in numbers.value and picture.layout.visibility == "hidden"
