"""What nbval cannot see in the committed notebooks, and that it does see a wrong number."""

import re
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook, new_output

from pemlife.commands.run import parameter_kinds

ROOT = Path(__file__).parents[1]
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
LOCAL_PATH = re.compile(r"(?<![\w.:/])/(home|Users|root|tmp|work|opt|var|mnt)/|site-packages|\b[A-Z]:\\\\")
SCALAR = r"int|float|str|float \| str"
SETTABLE = re.compile(rf"(bool|{SCALAR}|list\[({SCALAR})\]|dict\[str, str\])( \| None)?")


def faults(path):
    notebook = nbformat.read(path, 4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    outputs = [output for cell in code for output in cell.outputs]
    pictureless = re.sub(r'"image/png": "[^"]*"', "", path.read_text(encoding="utf-8"))
    kinds = parameter_kinds(notebook).values()  # refuses anything but literals
    checks = {
        "not executed from top to bottom": [cell.execution_count for cell in code]
        != list(range(1, len(code) + 1)),
        "no output": not outputs,
        "1 MB or more": path.stat().st_size >= 1e6,
        "not one parameters cell": sum("parameters" in cell.metadata.get("tags", []) for cell in code) != 1,
        "a parameter that -p cannot set": not all(map(SETTABLE.fullmatch, kinds)),
        "an error": any(output.output_type == "error" for output in outputs),
        "a warning or a progress bar": any(output.get("name") == "stderr" for output in outputs),
        "a local path": LOCAL_PATH.search(pictureless),
        "another kernel": notebook.metadata.get("kernelspec", {}).get("name") != "python3",
    }
    return [fault for fault, found in checks.items() if found]


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_committed_notebook_is_executed_and_clean(path):
    assert faults(path) == []


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_links_between_notebooks_lead_somewhere(path):
    prose = "\n".join(cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "markdown")
    links = re.findall(r"\]\((?!https?:)([^)#]+\.(?:ipynb|md))", prose)
    assert links
    assert [link for link in links if not (path.parent / link).exists()] == []


def write(path, stored, count=1):
    """A notebook that prints 42 and has `stored` as its output."""
    source = "import sys; print(6 * 7); print(id(sys), file=sys.stderr)"
    outputs = [new_output("stream", text=stored)] if stored else []
    nbformat.write(new_notebook(cells=[new_code_cell(source, outputs=outputs, execution_count=count)]), path)
    return path


def test_a_cleared_notebook_is_a_fault(tmp_path):
    """nbval itself passes one."""
    assert "not executed from top to bottom" in faults(write(tmp_path / "cleared.ipynb", None, count=None))


def test_a_stored_path_is_a_fault(tmp_path):
    assert "a local path" in faults(write(tmp_path / "path.ipynb", "read /home/someone/log.csv"))


def test_nbval_as_configured_fails_a_changed_number_and_ignores_progress_bars(tmp_path):
    for name in ("pyproject.toml", "conftest.py"):
        (tmp_path / name).write_bytes((ROOT / name).read_bytes())
    write(tmp_path / "right.ipynb", "42\n")
    write(tmp_path / "wrong.ipynb", "43\n")
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "."], cwd=tmp_path, capture_output=True, text=True
    )
    assert "1 failed, 1 passed" in result.stdout
    assert "FAILED wrong.ipynb" in result.stdout
