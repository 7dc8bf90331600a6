"""The notebook runner, on small notebooks of its own."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import psutil
import pytest
from nbformat.v4 import new_code_cell, new_notebook

from pemlife.commands import run as runner
from pemlife.core import InputError

PARAMETERS = """\
profile = "quick"
smooth = True
hours = [100, 150]
step = 0.05
seed = 0
log = ""
until_h: float | None = None
stops_h: list[float | str] | None = None
columns: dict[str, str] = {}
"""
TRANSPORT = "import ipykernel; print(ipykernel.get_connection_info(unpack=True)['transport'])"


def notebook(path, *sources, parameters=PARAMETERS):
    cells = [new_code_cell(parameters, metadata={"tags": ["parameters"]}), *map(new_code_cell, sources)]
    kernel = {"name": "the-authors-own", "display_name": "Mine", "language": "python"}
    nbformat.write(new_notebook(cells=cells, metadata={"kernelspec": kernel}), path)
    return str(path)


def pemlife(*arguments, **options):
    return subprocess.run(
        [sys.executable, "-m", "pemlife", *map(str, arguments)], capture_output=True, text=True, **options
    )


def printed(path):
    return nbformat.read(path, 4).cells[-1].outputs[0].text


def test_parameters_arrive_typed_in_this_environment_and_the_callers_folder(tmp_path):
    impostor = tmp_path / "jupyter/kernels/python3"
    impostor.mkdir(parents=True)
    (impostor / "kernel.json").write_text(
        json.dumps({"argv": ["false"], "display_name": "", "language": "python"})
    )
    name = "a \"b\" '{c}' $d\\n é.txt" if os.name == "posix" else "a '{c}' $d é.txt"
    caller = tmp_path / "{caller}"
    caller.mkdir()
    (caller / name).write_text("found")
    notebook(
        tmp_path / "mine.ipynb",
        "import sys; print('a bar', file=sys.stderr)",
        "print([profile, smooth, hours, step, seed, until_h, columns, open(log).read(), sys.prefix])",
    )
    given = {"smooth": "false", "hours": "[200,250]", "step": "1e-3", "log": name, "until_h": "550"}
    result = pemlife(
        *("run", "../mine.ipynb", "--profile", "paper", "--column", "voltage=U = 1 [mV]"),
        *(word for pair in given.items() for word in ("-p", *pair)),
        cwd=caller,
        env=os.environ | {"JUPYTER_PATH": str(tmp_path / "jupyter")},
    )
    assert result.returncode == 0, result.stderr
    assert str((caller / "results").resolve()) in result.stdout
    expected = ["paper", False, [200, 250], 0.001, 0, 550.0, {"voltage": "U = 1 [mV]"}, "found", sys.prefix]
    assert printed(caller / "results/mine.ipynb") == f"{expected}\n"
    executed = nbformat.read(caller / "results/mine.ipynb", 4)
    assert executed.metadata.kernelspec.name == "python3"
    assert "unknown parameter" not in result.stderr
    assert "a bar" in result.stderr and executed.cells[-2].outputs == []


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("sead", "1", "no parameter 'sead'.*seed"),
        ("seed", "1.5", "seed must be a whole number"),
        ("smooth", "maybe", "true or false"),
        ("hours", "200,x", "hours must be a whole number, not 'x'"),
        ("step", "nan", "step must be a number"),
        ("step", "none", "step must be a number"),
        ("stops_h", "48,1/5/2026", "stops_h must be a number of hours, or a date"),
        ("columns", "voltage", "columns must be a mapping"),
    ],
)
def test_a_wrong_parameter_is_refused_before_anything_runs(tmp_path, name, text, message):
    with pytest.raises(InputError, match=message):
        runner.run([notebook(tmp_path / "mine.ipynb")], parameters=[(name, text)], out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("cell", ["a = 1\nb = 2 * a", "a = 1\nb: int = a", "import os", "a ="])
def test_a_derived_parameter_is_refused(tmp_path, cell):
    with pytest.raises(InputError, match="only `name = literal`"):
        runner.run([notebook(tmp_path / "mine.ipynb", parameters=cell)], out=tmp_path / "out")


def test_notebooks_are_found_by_number_or_name():
    names = ["9", "09", "your_stack", "09_your_stack", "09_your_stack.ipynb"]
    assert {runner.find(name).name for name in names} == {"09_your_stack.ipynb"}
    with pytest.raises(InputError, match=r"no notebook '99'.*09_your_stack"):
        runner.find("99")


@pytest.mark.parametrize("content", [b"text", b"[]", b"{}", b"\xff\xfe"])
def test_a_file_that_is_no_notebook_is_refused(tmp_path, content):
    (tmp_path / "mine.ipynb").write_bytes(content)
    with pytest.raises(InputError, match="is not a notebook"):
        runner.run([str(tmp_path / "mine.ipynb")], out=tmp_path / "out")


def test_a_notebook_is_never_replaced_by_its_own_result(tmp_path):
    with pytest.raises(InputError, match="is an input"):
        runner.run([notebook(tmp_path / "mine.ipynb")], out=tmp_path)


@pytest.fixture
def out(tmp_path):
    """A results folder whose earlier result must come through the test unchanged and alone."""
    folder = tmp_path / "out"
    folder.mkdir()
    (folder / "mine.ipynb").write_text("earlier")
    yield folder
    assert {path.name: path.read_text() for path in folder.iterdir()} == {"mine.ipynb": "earlier"}


def test_a_refusal_inside_a_notebook_names_its_parameters_as_they_are_set(tmp_path, out):
    path = notebook(
        tmp_path / "mine.ipynb",
        "from pemlife.arguments import argument, column_setting\nfrom pemlife.core import InputError",
        "raise InputError(f\"my--until.csv: {argument('until_h', 5)}, {column_setting('time', 't')}\")",
    )
    with pytest.raises(InputError, match=r'^my--until\.csv: -p until_h 5, --column "time=t"$'):
        runner.run([path], out=out)


def test_any_other_failure_shows_where_it_happened(tmp_path, out):
    with pytest.raises(SystemExit, match=r"(?s)ZeroDivisionError.*mine failed in cell \[2\]"):
        runner.run([notebook(tmp_path / "mine.ipynb", "1 / 0")], out=out)


def test_a_failed_notebook_does_not_stop_the_rest(tmp_path):
    killed = notebook(tmp_path / "killed.ipynb", "import os; os._exit(9)")
    sound = notebook(tmp_path / "sound.ipynb", "print(6 * 7)")
    with pytest.raises(SystemExit, match=r"(?s)sound\.ipynb.*killed has no new result.*lost its kernel"):
        runner.run([killed, sound], out=tmp_path / "out")
    assert printed(tmp_path / "out/sound.ipynb") == "42\n"
    assert not (tmp_path / "out/killed.ipynb").exists()


@pytest.mark.skipif(os.name != "posix", reason="Windows has only ports")
def test_a_kernel_needs_no_port_that_another_could_take(tmp_path):
    runner.run([notebook(tmp_path / "mine.ipynb", TRANSPORT)], out=tmp_path / "out")
    assert printed(tmp_path / "out/mine.ipynb") == "ipc\n"


def test_a_kernel_starts_on_ports_where_zmq_cannot_encrypt(tmp_path, monkeypatch):
    monkeypatch.setattr("pemlife.commands.kernel.LONGEST_SOCKET_PATH", 0)
    monkeypatch.setattr("zmq.has", lambda capability: False)
    runner.run([notebook(tmp_path / "mine.ipynb", TRANSPORT)], out=tmp_path / "out")
    assert printed(tmp_path / "out/mine.ipynb") == "tcp\n"


@pytest.mark.skipif(os.name != "posix", reason="Windows cannot send Ctrl-C to one process")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_no_kernel_no_traceback_and_no_temporary_file(tmp_path, out, number):
    started, scratch = tmp_path / "started", tmp_path / "scratch"
    scratch.mkdir()
    path = notebook(tmp_path / "mine.ipynb", "import time; open('started', 'w').close(); time.sleep(600)")
    with subprocess.Popen(
        [sys.executable, "-m", "pemlife", "run", Path(path).name, "--out", out],
        cwd=tmp_path,
        env=os.environ | {"TMPDIR": str(scratch)},
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    ) as process:
        while not started.exists() and process.poll() is None:
            time.sleep(0.05)
        kernels = psutil.Process(process.pid).children()
        process.send_signal(number)
        _, errors = process.communicate(timeout=120)
    assert process.returncode == 128 + number
    assert ("interrupted" in errors) == (number == signal.SIGINT) and "Traceback" not in errors
    assert not list(scratch.iterdir())
    assert kernels and psutil.wait_procs(kernels, timeout=30)[1] == []


def test_a_folder_that_is_named_like_the_profile_is_no_input(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("paper").mkdir()
    mine = nbformat.v4.new_notebook()
    mine.cells = [
        nbformat.v4.new_code_cell('profile = "quick"', metadata={"tags": ["parameters"]}),
        nbformat.v4.new_code_cell("print(profile)"),
    ]
    nbformat.write(mine, "mine.ipynb")
    runner.run(["mine.ipynb"], profile="paper", out="paper")
    assert printed(Path("paper/mine.ipynb")) == "paper\n"
