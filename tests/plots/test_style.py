"""Users' names in figures."""

import warnings

import pytest
from matplotlib import font_manager

from pemlife.plots import style
from pemlife.plots.style import page_panels, png


def named(name):
    figure, axes = page_panels()
    axes.barh([name], [1], label=name)
    axes.set_title(name)
    figure.suptitle(name)
    figure.legend(loc="outside lower center")
    return figure


def test_a_name_in_chinese_draws_without_a_warning(tmp_path):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        png(named("电堆七号"))
        named("电堆七号").savefig(tmp_path / "figure.pdf", bbox_inches="tight")


def test_a_letter_that_the_usual_font_lacks_comes_from_an_installed_one(monkeypatch):
    """Matplotlib ships no East Asian font, so one of its own stands in, with a letter that only it has."""
    letter = "ℊ"
    assert not font_manager.get_font(font_manager.findfont("DejaVu Sans")).get_char_index(ord(letter))
    monkeypatch.setattr(style, "EAST_ASIAN_FONTS", ("No Such Font",))
    as_a_box = png(named(letter))
    monkeypatch.setattr(style, "EAST_ASIAN_FONTS", ("No Such Font", "STIXGeneral"))
    assert png(named(letter)) != as_a_box


@pytest.mark.parametrize(
    "title", ["Ageing of a stack with a long name, " * 3, "pruefstand_7_" * 8, "电堆" * 30]
)
def test_a_long_title_stays_inside_a_pages_figure(title):
    figure, axes = page_panels()
    axes.set_ylabel("loss (%)")
    texts = [axes.set_title(title), figure.suptitle(title)]
    figure.draw_without_rendering()
    for text in texts:
        assert 0 <= text.get_window_extent().x0 < text.get_window_extent().x1 <= figure.bbox.width
