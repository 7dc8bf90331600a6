"""The report on a user's stack, as a browser would parse it."""

import hashlib
import shlex
from pathlib import Path

import pandas as pd
import pytest
from bs4 import BeautifulSoup

from pemlife.commands.run import run
from pemlife.forecast.outlook import outlook
from pemlife.health.rplr import indicator
from pemlife.report import sections
from pemlife.report.slider import origin_slider

FILE = "<img src=x onerror=alert(1)> **b** [a](b) $x^2$ {{c}} 'd\" &amp;.csv"
COLUMN = "<script>U<script> _a_ `b` $a^b^c$"


def report(*parameters, columns=None):
    run(["09_your_stack"], parameters=parameters, columns=columns)
    return BeautifulSoup(Path("results/09_your_stack.html").read_text(encoding="utf-8"), "html.parser")


def test_the_page_opens_with_the_answer_shows_names_as_text_and_stands_alone(desk):
    log = pd.read_csv("bench.csv").rename(columns={"Voltage (V)": COLUMN})
    log.loc[log["Time (h)"] > 400, "temp_coolant_outlet_c"] -= 6
    log["cell_3_v"] -= 0.05
    log.to_csv(FILE, index=False)
    given = {
        "log": FILE,
        "cell": "cell.toml",
        "polarization": "sweep.csv",
        "loss_percent": "2.5,7",
        "seed": "3",
    }
    page = report(*given.items(), ("stops_h", "0,150"), columns={"voltage": f"{COLUMN} [V]"})

    opening, _, rest = page.body.get_text().strip().partition("The forecast¶")
    assert opening.startswith(f"Ageing and remaining life of {FILE}")
    for words in (
        "has lost",
        "µV/h per cell",
        "A loss of 2.5 %",
        "A loss of 7 %",
        "drift",
        "temp coolant outlet",
    ):
        assert words in opening
    assert repr(COLUMN) in rest
    assert "Cell 3 is the weakest of 8" in rest
    for name in (FILE, "cell.toml", "sweep.csv"):
        row = page.find("td", string=name).parent
        assert hashlib.sha256(Path(name).read_bytes()).hexdigest() in row.text
    command = shlex.split(page.pre.text)
    assert dict(zip(command[4::3], command[5::3], strict=True)).items() >= {"log": FILE, "seed": "3"}.items()

    assert not page.find_all(["script", "link", "iframe", "object", "embed", "code"])
    assert page.find_all("pre") == [page.pre]
    assert len(page.find_all("img")) == 5
    assert all(tag["src"].startswith("data:image/png") for tag in page.find_all(src=True))
    assert all(tag["href"].startswith("#") for tag in page.find_all(href=True))
    assert not any(junk in page.text.lower() for junk in ("simulated", "jupyterlab", "<figure>", "import "))


def test_a_short_plain_log_gets_a_report_that_says_what_it_lacks(desk):
    pd.read_csv("bench.csv").iloc[:300, :3].to_csv("short.csv", index=False)
    text = report(("log", "short.csv")).text
    for words in ("too short for a backtest", "no voltages of single cells", "No temperature was read"):
        assert words in text


def test_a_real_log_is_reported(real):
    health = indicator(real("phm2014/raw/FC1_Ageing_part3.csv"), sensors=True)
    assert "weakest of 5" in sections.cells(health).text
    assert "No temperature" not in sections.conditions(health).text
    assert "µV/h per cell" in sections.answer(outlook(health), health).text


def test_the_slider_forecasts_from_the_hours_before_it(desk):
    health, results = indicator("bench.csv"), []

    def forecast(*arguments, **options):
        results.append(outlook(*arguments, **options))
        return results[-1]

    result = outlook(health, with_backtest=False)
    slider, picture = origin_slider(health, result, forecast, "").children
    pictures = {bytes(picture.value)}
    for origin_h in (slider.min, slider.max, 300):
        slider.value = origin_h
        pictures.add(bytes(picture.value))
    assert len(results) == 3 and len(pictures) >= 3
    fresh = outlook(
        indicator("bench.csv", until_h=300), horizon_h=len(results[-1].forecast.time_h), with_backtest=False
    )
    assert results[-1].forecast.rplr == pytest.approx(fresh.forecast.rplr)
