"""The examples in the README and the docs run, on the simulated files of `example_files.py`."""

import re
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

from pemlife.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# These need the network, the real data or many minutes. Their options are still checked.
NOT_RUN = re.compile(r"^pemlife fetch|--profile paper|PEMLIFE_DATA|^pemlife run(?! (0?9|your_stack))")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    return [shlex.join(shlex.split(line, comments=True)) for line in lines if line.startswith("pemlife ")]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_python_examples_run(desk, page):
    names = {}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), names)


@pytest.mark.parametrize("line", sorted({line for page in PAGES for line in commands(page)}))
def test_command_examples_run(desk, line):
    arguments = shlex.split(line)[1:] + (["--help"] if NOT_RUN.search(line) else [])
    result = CliRunner().invoke(app, arguments)
    assert result.exit_code == 0, result.output


def test_the_readmes_report_is_among_the_examples_that_run():
    assert [line for line in commands(ROOT / "README.md") if "run 09" in line and not NOT_RUN.search(line)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
