"""The wheel works in a new environment, outside the checkout."""

import json
import os
import site
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook

ROOT = Path(__file__).parents[1]


def output(*command, env=os.environ, **options):
    environment = {name: value for name, value in env.items() if name != "PYTHONPATH"}
    result = subprocess.run(command, capture_output=True, text=True, env=environment, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The programs' folder of a new environment and the package in it. It borrows this one's dependencies."""
    folder = tmp_path_factory.mktemp("wheel")
    output(sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder, cwd=ROOT)
    venv.create(folder / "env", symlinks=os.name == "posix")
    places = sysconfig.get_paths("venv", {"base": folder / "env", "platbase": folder / "env"})
    programs, packages = Path(places["scripts"]), Path(places["purelib"])
    pip = (sys.executable, "-m", "pip", "--python", folder / "env")
    output(*pip, "install", "--no-deps", "--no-index", "--no-compile", *folder.glob("*.whl"))
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    return programs, packages / "pemlife"


def test_every_notebook_and_data_file_ships(installed, desk):
    programs, package = installed
    code = "from pemlife.core import shipped; print(shipped('data')); print(shipped('notebooks'))"
    found = output(programs / "python", "-c", code).splitlines()
    assert list(map(Path, found)) == [package / "data", package / "notebooks"]
    ours = [path.relative_to(ROOT) for path in [*ROOT.glob("data/**/*.*"), *ROOT.glob("notebooks/*.ipynb")]]
    assert ours and [path for path in ours if not (package / path).exists()] == []


def test_forecast_and_run_agree_from_the_wheel(installed, desk):
    pemlife = installed[0] / "pemlife"
    output(pemlife, "forecast", "bench.csv", "--loss", "6", "--out", "results")
    (life,) = json.loads(Path("results/summary.json").read_text())["rul"]
    output(pemlife, "run", "09_your_stack", "-p", "log", "bench.csv", "-p", "loss_percent", "6")
    page = Path("results/09_your_stack.html").read_text(encoding="utf-8")
    assert f"{life['median_operating_h']:,.0f} operating hours" in page


@pytest.mark.parametrize("caller", [".", "exports", ".."])
def test_a_notebook_runs_in_the_new_environment_from_any_folder(installed, desk, caller):
    programs, package = installed
    cells = [
        new_code_cell('cell = ""', metadata={"tags": ["parameters"]}),
        new_code_cell("import pemlife; print(pemlife.__path__[0], open(cell).readline(), end='')"),
    ]
    nbformat.write(new_notebook(cells=cells), "mine.ipynb")
    notebook, cell, out = (os.path.relpath(name, caller) for name in ("mine.ipynb", "cell.toml", "results"))
    output(programs / "pemlife", "run", notebook, "-p", "cell", cell, "--out", out, cwd=caller)
    assert nbformat.read("results/mine.ipynb", 4).cells[-1].outputs[0].text == f"{package} cells = 8\n"


@pytest.mark.skipif(os.name != "posix", reason="on Windows, the cache does not follow HOME")
def test_kernels_are_cached_when_the_package_cannot_be_written(installed, desk):
    programs, package = installed
    (package / "decompose/__pycache__").touch()  # blocks the folder even for root, as permissions would not
    code = "import numpy; from pemlife.decompose.vmd import vmd; vmd(numpy.sin(numpy.arange(99.0)), 2)"
    settings = os.environ | {"HOME": str(desk), "XDG_CACHE_HOME": str(desk), "NUMBA_DEBUG_CACHE": "1"}
    settings.pop("NUMBA_CACHE_DIR", None)
    first, second = (output(programs / "python", "-c", code, env=settings) for _ in range(2))
    assert f"data saved to '{desk}" in first
    assert f"data loaded from '{desk}" in second and "saved" not in second
