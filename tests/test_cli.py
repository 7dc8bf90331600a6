"""The command line as a shell: what it passes on, refuses and imports."""

import os
import subprocess
import sys
from datetime import datetime
from importlib import import_module
from pathlib import Path
from unittest.mock import create_autospec

import pytest
from typer.testing import CliRunner

from pemlife.cli import COMMANDS, app
from pemlife.commands import forecast

FORECAST = "forecast bench.csv --horizon 50"
FIT = "fit sweep.csv --cell cell.toml"
CURVES = "curves sweeps --cell sweeps.toml --impedance spectra"
TRACK = "track drive.csv --cell cell.toml --train-until 100"


def pemlife(line, *more):
    return CliRunner().invoke(app, [*line.split(), *more])


def imports_of(line):
    command = [sys.executable, "-X", "importtime", "-m", "pemlife", *line.split()]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    modules = {line.rpartition("|")[2].strip() for line in report.splitlines()}
    return modules | {module.partition(".")[0] for module in modules}


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_has_examples(command):
    result = pemlife(f"{command} --help")
    assert result.exit_code == 0
    examples = result.stdout.partition("Examples:\n")[2]
    assert f"  pemlife {command}" in examples
    assert "'" not in examples  # cmd.exe does not take single quotes for quotes


def test_help_imports_nothing_heavy():
    imported = imports_of("--help")
    assert "typer" in imported
    assert not imported & {"torch", "numpy", "pandas", "matplotlib"}


def test_the_default_forecast_loads_only_what_it_needs(desk):
    imported = imports_of(f"{FORECAST} --out results")
    assert "pandas" in imported
    assert not imported & {"torch", "seaborn", "scipy", "numba"}


def test_the_default_tracker_loads_only_what_it_needs(desk):
    imported = imports_of(f"{TRACK} --out results")
    assert "torch" in imported
    assert not imported & {"torch._dynamo", "scipy.signal", "seaborn", "onnx"}


def test_options_arrive_typed_and_only_when_given(monkeypatch, tmp_path):
    monkeypatch.setattr(forecast, "run", create_autospec(forecast.run, return_value="[b]x[/b]"))
    result = pemlife("forecast a b --loss 3.5,5 --stops 0 --hold 0 --column voltage=U=1 --out", str(tmp_path))
    assert result.stdout == "[b]x[/b]\n"
    forecast.run.assert_called_once_with(
        logs=[Path("a"), Path("b")],
        out=tmp_path,
        loss=[3.5, 5],
        stops=[0],
        hold=0,
        columns={"voltage": "U=1"},
    )


def test_times_may_be_hours_or_dates(monkeypatch):
    monkeypatch.setattr(forecast, "run", create_autospec(forecast.run))
    pemlife("forecast a --out results --until", "2026-05-01 14:30", "--stops", "48, 2026-06-01")
    given = forecast.run.call_args.kwargs
    assert (given["until"], given["stops"]) == (datetime(2026, 5, 1, 14, 30), [48, datetime(2026, 6, 1)])


def test_output_sent_to_a_file_keeps_its_signs_under_a_windows_code_page(tmp_path):
    command = [sys.executable, "-m", "pemlife", "forecast", "Ω.csv", "--out", tmp_path]
    done = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert done.returncode == 2
    assert "Ω.csv" in done.stderr.decode()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("forecast [bold]absent.csv --out results", "[bold]absent.csv"),
        (f"{FORECAST} --out results --loss 5,ten", "--loss must be a number, not 'ten'"),
        (f"{FORECAST} --out results --until nan", "--until must be a number"),
        (f"{FORECAST} --out results --stops 03/04/2026", "a date such as 2026-05-01"),
        ("compare a.csv b.csv --out results --group A", "NAME=GLOB"),
        (f"{FORECAST} --out results --model oracle", "oracle"),
        (f"{FORECAST} --out results --column voltage", "ROLE=NAME"),
        (f"{FORECAST} --out results --seed -1", "--seed"),
        (f"{FORECAST} --out results --profile fast", "--profile"),
        (f"{FORECAST} --out cell.toml", "cell.toml is a file"),
        (f"{FIT} --out cell.toml/results", "cell.toml is a file"),
        (f"{FIT} --out {'x' * 300}", "too long"),
        ("forecast exports --out exports", "is an input"),
        ("fit sweep.csv --cell bench.csv --out results", "bench.csv"),
        ("track sweep.csv --cell cell.toml --train-until 1 --out results", "time"),
        ("run 99", "no notebook '99'"),
        ("run 9 -p lgo bench.csv", "no parameter 'lgo'"),
        ("fetch nothing", "phm2014"),
    ],
)
def test_a_refusal_is_status_2_and_a_message(desk, line, message):
    result = pemlife(line)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert not list(desk.glob("results/*"))


def test_an_unwritable_folder_is_refused_before_the_work(desk, monkeypatch):
    monkeypatch.setattr(os, "access", lambda path, mode: not mode & os.W_OK)  # root may write anywhere
    result = pemlife(f"{FIT} --out results")
    assert result.exit_code == 2
    assert "cannot be written" in result.stderr


def test_an_input_is_never_replaced_by_a_result(desk):
    sweep = Path("sweep.csv").rename("curve.csv").read_bytes()
    result = pemlife("fit curve.csv --cell cell.toml --out exports/..")
    assert result.exit_code == 2
    assert "curve.csv is an input" in result.stderr
    assert Path("curve.csv").read_bytes() == sweep


def test_an_input_that_a_pattern_names_is_never_replaced_either(desk):
    Path("sweep.csv").rename("power.csv")
    result = pemlife("curves pow*.csv --cell cell.toml --out .")
    assert result.exit_code == 2 and "power.csv is an input" in result.stderr


@pytest.mark.parametrize("line", [FORECAST, "compare young.csv", FIT, CURVES, TRACK])
def test_the_guard_on_inputs_knows_every_table_that_a_command_writes(desk, line):
    result = pemlife(f"{line} --out results")
    assert result.exit_code == 0, result.output
    tables = {path.name for path in Path("results").iterdir() if path.suffix in (".csv", ".json")}
    assert set() < tables <= set(import_module(f"pemlife.commands.{line.split()[0]}").WRITTEN)


@pytest.mark.parametrize(
    "error", [MemoryError(), RuntimeError("can't start new thread"), ImportError("failed to map segment")]
)
def test_lack_of_memory_is_a_message_and_other_faults_are_not_taken_for_it(desk, monkeypatch, error):
    monkeypatch.setattr(
        forecast, "run", create_autospec(forecast.run, side_effect=[error, RuntimeError("a fault of ours")])
    )
    result = pemlife(f"{FORECAST} --out results")
    assert result.exit_code == 2 and "not enough memory" in result.stderr
    assert str(pemlife(f"{FORECAST} --out results").exception) == "a fault of ours"
