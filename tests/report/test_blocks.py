"""Tables, pictures and the page around them."""

from datetime import date

import numpy as np
import pandas as pd
from bs4 import BeautifulSoup

from pemlife.forecast.models import MODELS
from pemlife.plots.style import BLUE, GREY, model_colour, panels
from pemlife.report.blocks import Picture, bullets, heading, paragraph, table
from pemlife.report.page import page

NAME = '<b onclick="x">A$^^$ & "B"</b>'


def cells(block):
    rows = BeautifulSoup(block.html, "html.parser").find_all("tr")
    return [[cell.text for cell in row.find_all(["th", "td"])] for row in rows]


def test_a_table_rounds_by_column_and_leaves_gaps_empty():
    frame = pd.DataFrame({"life (h)": [1234.5678, np.nan], "loss (%)": [-0.001, 2.0], "starts": [3, 4]})
    shown = table(frame.iloc[::-1], "Lives", digits={"life (h)": 0})
    assert cells(shown) == [["life (h)", "loss (%)", "starts"], ["", "2.00", "4"], ["1,235", "0.00", "3"]]
    assert shown.text.startswith("Lives\n") and "1,235" in shown.text


def test_a_table_shows_an_index_that_means_something():
    frame = pd.DataFrame({"stack": ["A", "B"], "cell": [1, 2], "loss": [1.0, 2.0]})
    assert cells(table(frame.set_index("cell"), "")) == cells(table(frame[["cell", "stack", "loss"]], ""))
    assert cells(table(frame.set_index(["stack", "cell"]), "")) == cells(table(frame, ""))
    assert cells(table(frame.groupby("stack").agg({"loss": ["min"]}), ""))[0] == ["stack", "loss, min"]


def test_a_page_shows_whatever_it_is_given_as_text():
    figure, axes = panels()
    axes.plot([1, 2], label=NAME)
    axes.set_title(NAME)
    figure.legend()
    frame = pd.DataFrame({NAME: [NAME]})
    blocks = [heading(NAME) + paragraph(NAME), bullets([NAME]), table(frame, NAME), Picture(figure, NAME)]
    parsed = BeautifulSoup(page(NAME, blocks, date(2026, 5, 1)), "html.parser")
    assert parsed.find("b") is None
    for tag in ("title", "h1", "h2", "li", "caption", "th", "td"):
        assert parsed.find(tag).text == NAME
    assert parsed.img["alt"] == parsed.td["data-label"] == NAME
    assert parsed.time.text == "2026-05-01"


def test_each_forecaster_has_a_colour_of_its_own():
    assert len({model_colour(name) for name in MODELS} - {GREY}) == len(MODELS)
    assert model_colour("recovery, no stops") == BLUE
