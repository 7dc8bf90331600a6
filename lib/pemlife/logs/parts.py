"""The files of a log."""

import csv
import json
import os
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, TypeAlias

import pandas as pd
import polars as pl

from pemlife.core import InputError
from pemlife.logs.clock.names import natural
from pemlife.logs.formats import READERS, TEXT_SUFFIXES
from pemlife.logs.headers import listed

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame | Sequence[str | os.PathLike[str] | pd.DataFrame]
MAX_FILES = 20_000
SUFFIXES = {*TEXT_SUFFIXES, *READERS} - {".json"}  # beside a log, JSON is far more often its metadata
CACHED = ".pemlife."  # in the names of a cache's files, which may lie among the logs
UNREADABLE = (OSError, EOFError, zlib.error, csv.Error, json.JSONDecodeError, pl.exceptions.PolarsError)


class File(NamedTuple):
    """A file or a frame. One that was merely `found` in a folder has its subfolders in its name."""

    name: str
    item: Path | pd.DataFrame
    found: bool


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Put the file's name before whatever goes wrong with it."""
    try:
        yield
    except InputError as error:
        if not str(error)[0].islower():  # a whole sentence already
            raise
        message = str(error).partition("\n")[0]  # polars adds the expression in which it was raised
        raise type(error)(f"In {name!r}, {message}") from error
    except UNREADABLE as error:
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise InputError(f"Cannot read {name!r}: {reason}.") from error


def list_parts(source: Source, others: list[str] | None = None) -> list[File]:
    """The files and frames of a source, with those in its subfolders. `others` gains the rest of a folder."""
    given = [source] if isinstance(source, str | os.PathLike | pd.DataFrame) else list(source)
    files = []
    for n, item in enumerate(given):
        if isinstance(item, pd.DataFrame):
            files.append(File(f"table {n + 1}" if len(given) > 1 else "table", item, False))
            continue
        path = Path(item).expanduser()
        with blaming(str(item)):
            if path.is_dir():
                files += _folder(path, len(given) > 1, [] if others is None else others)
            elif path.exists():
                files.append(File(path.name, path, False))
            else:
                raise InputError(f"Cannot read {str(item)!r}: No such file or folder at {path.absolute()}.")
    if len({file.name for file in files}) < len(files):  # their folders tell them apart
        files = [f._replace(name=f.item.as_posix()) if isinstance(f.item, Path) else f for f in files]
    if not 0 < len(files) <= MAX_FILES:
        raise InputError(f"A log needs from 1 to {MAX_FILES:,} files, not {len(files):,}.")
    return files


def holds_results(folder: Path) -> bool:
    """Whether pemlife wrote this folder. A test stand may write a summary.json too."""
    summaries = [path for name in ("summary.json", "fit.json") if (path := folder / name).is_file()]
    return any(b'"format_version"' in path.read_bytes()[:30] for path in summaries)


def _folder(top: Path, one_of_several: bool, others: list[str]) -> list[File]:
    files = []
    for folder, subfolders, names in os.walk(top):
        subfolders[:] = [name for name in subfolders if not name.startswith((".", "__"))]
        here = Path(folder)
        if here != top and holds_results(here):
            continue
        way = "".join(f"{name}/" for name in here.relative_to(top.parent if one_of_several else top).parts)
        for name in sorted(name for name in names if not name.startswith((".", "~$")) and CACHED not in name):
            path = here / name
            if (
                path.suffix.lower() in SUFFIXES or path.suffix[1:].isdigit()
            ):  # a logger's log.csv.1 or log.001
                files.append(File(way + name, path, True))
            else:
                others.append(way + name)
    if not files:
        only = f", only {listed(others, 4)}" if others else ""
        raise InputError(f"the folder holds no file in a format that can be read{only}.")
    return sorted(files, key=lambda file: natural(file.name))
