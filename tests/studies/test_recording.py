import re

import nbformat
import pandas as pd
import pytest
from jupyter_client import KernelManager
from nbclient import NotebookClient

from pemlife.commands.kernel import private_connection
from pemlife.core import InputError, shipped
from pemlife.studies import __main__ as command
from pemlife.studies.recorded import Recording


@pytest.mark.parametrize("name", command.RECORDINGS)
def test_each_record_names_the_command_that_makes_it(name):
    text = (shipped("data") / f"{name}.csv").read_text(encoding="utf-8")
    assert f"# Made by: python -m pemlife.studies {name}\n" in text


def test_a_study_is_written_and_a_refused_one_keeps_its_table(tmp_path, monkeypatch, capsys):
    def refuse():
        raise InputError("The log is absent.")

    table = pd.DataFrame({"model": ["drift"], "rmse": [0.25]})
    monkeypatch.setitem(command.RECORDINGS, "small", Recording("small", "A test.", lambda: table))
    command.main(["small", "--out", str(tmp_path)])
    monkeypatch.setitem(command.RECORDINGS, "small", Recording("small", "A test.", refuse))
    with pytest.raises(SystemExit, match="2"):
        command.main(["small", "--out", str(tmp_path)])
    assert "The log is absent." in capsys.readouterr().err
    assert pd.read_csv(tmp_path / "small.csv", comment="#").equals(table)


def test_without_data_notebook_08_shows_every_result_and_says_so_once(tmp_path, monkeypatch):
    monkeypatch.setenv("PEMLIFE_DATA", str(tmp_path))
    stored, fresh = (nbformat.read(shipped("notebooks") / "08_real_data.ipynb", 4) for _ in range(2))
    with private_connection() as connection:
        NotebookClient(fresh, KernelManager(kernel_name="python3", **connection)).execute(cleanup_kc=True)

    def shown(notebook, kind):
        outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
        return [output.data[kind] for output in outputs if kind in output.get("data", {})]

    assert len(shown(fresh, "image/png")) == len(shown(stored, "image/png")) > 0
    captions = [
        re.findall("<caption.*?</caption>", "".join(shown(each, "text/html"))) for each in (fresh, stored)
    ]
    assert captions[0] == captions[1]
    assert str([cell.get("outputs") for cell in fresh.cells]).count("The real data is absent") == 1
