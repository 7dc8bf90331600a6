"""Writing results so that a failed or interrupted run leaves the earlier ones whole."""

import json
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import polars as pl

from pemlife.core import InputError

if TYPE_CHECKING:  # `pemlife run` writes no table, and need not load pandas
    import pandas as pd

FORMAT_VERSION = 1


@contextmanager
def staged(out: str | Path) -> Iterator[Path]:
    """A scratch folder to write files into. If the block ends without an error, all of them go into `out`.

    If one cannot, as when Excel holds its earlier version open, none does.
    """
    with TemporaryDirectory(prefix="pemlife-") as scratch:
        yield Path(scratch)
        _publish(sorted(Path(scratch).iterdir()), Path(out))


def _publish(files: list[Path], out: Path) -> None:
    """Copy the files next to their places, move the earlier ones aside, and only then move the new in.

    A process that is killed in that moment leaves the earlier results in `out`/.unfinished-*/old.
    """
    # A plain folder and a copy give the files the permissions of `out`; a temporary folder's are private.
    swap = out / f".unfinished-{secrets.token_hex(4)}"
    moved_in = []
    try:
        (swap / "old").mkdir(parents=True)
        for file in files:
            shutil.copyfile(file, swap / file.name)
        for file in files:
            _move_aside(out / file.name, swap / "old")
        for file in files:
            moved_in.append(out / file.name)
            (swap / file.name).replace(out / file.name)
    except BaseException:  # Ctrl-C too
        for result in moved_in:
            result.unlink(missing_ok=True)
        for earlier in list(swap.glob("old/*")):
            earlier.replace(out / earlier.name)
        shutil.rmtree(swap, ignore_errors=True)  # not in a `finally`: it may hold the only earlier results
        raise
    shutil.rmtree(swap, ignore_errors=True)


def _move_aside(earlier: Path, aside: Path) -> None:
    if earlier.is_dir():
        raise InputError(f"{earlier} is a folder, where a result must go. No result was replaced.")
    try:
        earlier.replace(aside / earlier.name)
    except FileNotFoundError:
        pass
    except PermissionError:
        raise InputError(
            f"{earlier} cannot be replaced. If it is open in a program such as Excel, close it and "
            "run again. No result was replaced."
        ) from None


def write_json(path: Path, content: dict[str, Any]) -> None:
    """Write strict JSON (no NaN) that carries the format version."""
    text = json.dumps({"format_version": FORMAT_VERSION, **content}, indent=2, allow_nan=False)
    path.write_text(text + "\n", encoding="utf-8")


def write_numbers(path: Path, table: "pd.DataFrame") -> None:
    """A long table of numbers as CSV, which pandas is slow to write."""
    pl.DataFrame({name: table[name].to_numpy() for name in table}).write_csv(path)
