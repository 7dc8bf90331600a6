"""Writing results so that a failed or interrupted run leaves the earlier ones whole."""

import json
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from pemlife.core import InputError

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 1
SWAP_PREFIX = ".unfinished-"


@contextmanager
def staged(out: str | Path) -> Iterator[Path]:
    """A scratch folder to write files into. If the block ends without an error, all of them go into `out`.

    If one cannot, as when Excel holds its earlier version open, none does.
    """
    with TemporaryDirectory(prefix="pemlife-") as scratch:
        yield Path(scratch)
        _publish(sorted(Path(scratch).iterdir()), Path(out))


def _publish(files: list[Path], out: Path) -> None:
    """Copy the files next to their places, move the earlier ones aside, and only then move the new in."""
    out.mkdir(parents=True, exist_ok=True)
    _mend_killed_swaps(out)
    swap = out / f"{SWAP_PREFIX}{os.getpid()}-{secrets.token_hex(4)}"
    try:
        # A plain folder and a copy give the files the permissions of `out`; a temporary folder's are private.
        (swap / "old").mkdir(parents=True)
        (swap / "new").mkdir()
        for file in files:
            shutil.copyfile(file, swap / "new" / file.name)
        for file in files:
            _move_aside(out / file.name, swap / "old")
        (swap / "names").write_text(json.dumps([file.name for file in files]), encoding="utf-8")
        for file in files:
            (swap / "new" / file.name).replace(out / file.name)
    finally:
        _close(swap)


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


def _close(swap: Path) -> None:
    """Remove a swap folder. If new files still wait in it, first put the results back as they were."""
    waiting = {file.name for file in swap.glob("new/*")}
    if waiting:
        names = swap / "names"  # written just before the first new file moves in
        for name in set(json.loads(names.read_bytes() or "[]") if names.exists() else []) - waiting:
            (swap.parent / name).replace(swap / "new" / name)
        names.unlink(missing_ok=True)
        for earlier in list(swap.glob("old/*")):
            earlier.replace(swap.parent / earlier.name)
    shutil.rmtree(swap, ignore_errors=True)


def _mend_killed_swaps(out: Path) -> None:
    """Close the swap of any run that was killed in the moment when it had one open."""
    for swap in list(out.glob(f"{SWAP_PREFIX}*")):
        import psutil  # seldom needed

        owner = swap.name.removeprefix(SWAP_PREFIX).partition("-")[0]
        if not (owner.isdigit() and psutil.pid_exists(int(owner))):
            _close(swap)


def write_json(path: Path, content: dict[str, Any]) -> None:
    """Write strict JSON (no NaN) that carries the format version."""
    text = json.dumps({"format_version": FORMAT_VERSION, **content}, indent=2, allow_nan=False)
    path.write_text(text + "\n", encoding="utf-8")


def write_numbers(path: Path, table: "pd.DataFrame") -> None:
    """A long table of numbers as CSV, which pandas is slow to write."""
    import polars as pl  # `pemlife run` writes no table, and need not load it

    pl.DataFrame({name: table[name].to_numpy() for name in table}).write_csv(path)
