import os
import subprocess
import sys
from pathlib import Path

import pytest

from pemlife.core import InputError
from pemlife.output import staged

EARLIER = {"b.csv": "first", "c.csv": "first", "mine.txt": "kept"}
NAMES = ("a.csv", "b.csv", "c.csv")
MOVES = 6  # each name is moved aside, and then in
# Writes new results, and dies without a chance to tidy up before its n-th move, or while writing if n is 0.
KILLED = f"""
import itertools, os, sys
from pemlife.output import staged
count, replace, fatal = itertools.count(1), os.replace, int(sys.argv[2])
os.replace = lambda *paths: os._exit(9) if next(count) == fatal else replace(*paths)
with staged(sys.argv[1]) as folder:
    for name in {NAMES}:
        (folder / name).write_text("second")
    if not fatal:
        os._exit(9)
"""


@pytest.fixture
def out(tmp_path):
    folder = tmp_path / "out"
    folder.mkdir()
    for name, text in EARLIER.items():
        (folder / name).write_text(text)
    return folder


def content(folder):
    return {path.name: path.is_file() and path.read_text() for path in folder.iterdir()}


def write(out, names=NAMES):
    with staged(out) as folder:
        for name in names:
            (folder / name).write_text("second")


def kill(out, move):
    scratch = {"TMPDIR": str(out.parent)}
    run = subprocess.run([sys.executable, "-c", KILLED, out, str(move)], env=os.environ | scratch)
    assert run.returncode == 9


def test_results_replace_their_namesakes_only(out):
    write(out)
    assert content(out) == EARLIER | dict.fromkeys(NAMES, "second")


def test_an_interrupted_run_leaves_earlier_results_whole(out):
    with pytest.raises(KeyboardInterrupt), staged(out) as folder:
        (folder / "b.csv").write_text("second")
        raise KeyboardInterrupt
    assert content(out) == EARLIER


@pytest.mark.parametrize("move", range(1, MOVES + 1))
def test_ctrl_c_at_any_move_replaces_nothing(out, monkeypatch, move):
    replace, moves = os.replace, []

    def interrupted(*paths):
        moves.append(paths)
        if len(moves) == move:
            raise KeyboardInterrupt
        replace(*paths)

    monkeypatch.setattr(os, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        write(out)
    assert content(out) == EARLIER


def test_a_result_that_is_open_elsewhere_stops_them_all(out, monkeypatch):
    """Windows refuses to move or replace a file that Excel has open."""
    replace = os.replace

    def as_on_windows(*paths):
        if out / "c.csv" in map(Path, paths):
            raise PermissionError(13, "The process cannot access the file")
        replace(*paths)

    monkeypatch.setattr(os, "replace", as_on_windows)
    with pytest.raises(InputError, match=r"c\.csv cannot be replaced.*Excel"):
        write(out)
    assert content(out) == EARLIER


def test_a_folder_in_a_results_place_is_kept(out):
    (out / "d.png").mkdir()
    with pytest.raises(InputError, match="is a folder"):
        write(out, [*NAMES, "d.png"])
    assert content(out) == EARLIER | {"d.png": False}


def test_a_run_killed_while_it_writes_leaves_nothing(out):
    kill(out, 0)
    assert content(out) == EARLIER


@pytest.mark.parametrize("move", [3, MOVES])
def test_a_run_killed_among_the_moves_mixes_no_results_and_loses_none(out, move):
    kill(out, move)
    assert len({file.read_text() for file in out.glob("*.csv")}) == 1
    assert sorted(file.name for file in out.rglob("*.csv") if file.read_text() == "first") == [
        "b.csv",
        "c.csv",
    ]


def test_results_have_ordinary_permissions(out):
    with staged(out) as folder:
        (folder / "a.csv").touch(mode=0o600)
    assert (out / "a.csv").stat().st_mode == (out / "mine.txt").stat().st_mode
