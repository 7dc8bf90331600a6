import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from pemlife.logs.registry import data_folder, is_fetched

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real():
    """`real("phm2014/raw/...")` is the path of a real data file; the test is skipped without it."""

    def find(name):
        path = data_folder() / name
        data_set = name.split("/")[0]
        if not (path.is_file() or (path.is_dir() and is_fetched(data_set))):
            pytest.skip(f"real data is absent: run `pemlife fetch {data_set}`")
        return path

    return find


@pytest.fixture(scope="session")
def example_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    subprocess.run([sys.executable, Path(__file__).with_name("example_files.py"), folder], check=True)
    return folder


@pytest.fixture
def desk(example_files, tmp_path, monkeypatch):
    """The working folder, holding the files that the examples name: bench.csv, sweep.csv and so on."""
    folder = shutil.copytree(example_files, tmp_path / "desk")
    monkeypatch.chdir(folder)
    return folder
