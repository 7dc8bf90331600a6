import pandas as pd
import pytest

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
