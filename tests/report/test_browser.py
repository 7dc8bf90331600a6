"""Pages in a real browser: at a phone's width, and in print."""

import base64
import io
import os
import re
import shutil

import pandas as pd
import pytest
from PIL import Image

import pemlife
from pemlife.plots.style import PAGE_WIDTH_IN
from pemlife.report.blocks import heading, table
from pemlife.report.page import page

PHONE_PX = 390
SMALLEST_TEXT_PT = 8.33  # matplotlib's "small", as in our legends
LONG_NAME = "Pruefstand_7_Dauerlauf_Stack_B17_2026-05-01_Kuehlmittel_Austritt_korrigiert.csv"
BROWSERS = ("chromium", "chromium-browser", "google-chrome")
OVERFLOWING = """() => [...document.body.querySelectorAll('*')]
    .filter(e => e.getBoundingClientRect().right > innerWidth
                 || (e.clientWidth && e.scrollWidth > e.clientWidth + 1))
    .map(e => e.outerHTML.slice(0, 80))"""
# Lays the page out in columns as high as a sheet of A4. They break by the same rules as sheets do.
AS_SHEETS = """() => document.body.style.cssText =
    'height: 277mm; width: 190mm; max-width: none; columns: 1; column-fill: auto'"""
PIECES = "() => [...document.querySelectorAll('table, img')].map(e => e.getClientRects().length)"


@pytest.fixture(scope="module")
def tab():
    from playwright.sync_api import sync_playwright

    program = os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, BROWSERS)), None)
    if program is None:
        pytest.skip("no chromium on PATH: install it, or name it in CHROMIUM")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])
        yield browser.new_page(viewport={"width": PHONE_PX, "height": 844}, offline=True)
        browser.close()


@pytest.fixture(scope="module")
def report(example_files, tmp_path_factory):
    """The report on a dated log with a long name, and a sensor with a long name that shifts."""
    log = pd.read_csv(example_files / "bench.csv")
    hours = log.pop("Time (h)")
    log.insert(0, "Time", pd.Timestamp("2026-01-05") + pd.to_timedelta(hours, "h").dt.round("s"))
    log["Kuehlmittel_Austritt_Temperatur_Mittelwert_korrigiert (°C)"] = 70 - 6 * (hours > 400)
    path = tmp_path_factory.mktemp("browser") / LONG_NAME
    log[hours % 168 < 150].to_csv(path, index=False)
    result = pemlife.outlook(pemlife.indicator(path))
    return pemlife.stack_report(result, LONG_NAME, {"log": str(path)}).html()


def test_on_a_phone_nothing_is_cut_off_and_the_page_does_not_pan(tab, report):
    tab.emulate_media(media="screen")
    tab.set_content(report)
    assert tab.evaluate("document.documentElement.scrollWidth") == PHONE_PX
    assert tab.evaluate(OVERFLOWING) == []


def test_on_a_phone_the_figures_text_can_be_read(tab, report):
    tab.emulate_media(media="screen")
    tab.set_content(report)
    shown = tab.evaluate("[...document.images].map(image => [image.currentSrc, image.width])")
    assert len(shown) == 3
    for address, width_px in shown:
        image = Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2])))
        width_in = image.width / image.info["dpi"][0]
        assert width_in == pytest.approx(PAGE_WIDTH_IN, abs=0.01)
        assert SMALLEST_TEXT_PT / 72 * width_px / width_in > 9.5


def test_on_a_phone_the_whole_figure_is_on_the_first_two_screens(tab, report):
    tab.emulate_media(media="screen")
    tab.set_content(report)
    assert tab.evaluate("document.images[0].getBoundingClientRect().bottom + scrollY") < 2 * 844


def test_in_print_no_table_or_figure_splits(tab, report):
    many_tables = page("Tables", [heading("A stack") + table(pd.DataFrame({"cell": range(15)}), "Cells")] * 9)
    tab.emulate_media(media="print")
    for html in (report, many_tables):
        tab.set_content(html)
        assert len(re.findall(rb"/Type /Page\b", tab.pdf(format="A4"))) > 2
        tab.evaluate(AS_SHEETS)
        assert set(tab.evaluate(PIECES)) == {1}
    tab.evaluate("document.querySelectorAll('table').forEach(e => e.style.breakInside = 'auto')")
    assert max(tab.evaluate(PIECES)) == 2  # so the check can fail
