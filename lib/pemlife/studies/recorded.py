"""Results that take too long to compute in a quick notebook, kept under data/ with their command."""

from argparse import ArgumentParser
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from pemlife.core import shipped
from pemlife.output import FORMAT_VERSION, staged

COMMAND = "python -m pemlife.studies"


@dataclass(frozen=True)
class Recording:
    """A study whose table is kept as data/NAME.csv. `about` becomes the file's first line."""

    name: str
    about: str
    run: Callable[[], pd.DataFrame]


def record(folder: str | Path, name: str, table: pd.DataFrame, about: str, command: str) -> None:
    """Write a table as CSV, under comment lines that say what it is and what made it."""
    head = f"# format_version {FORMAT_VERSION}. {about}\n# Made by: {command}\n"
    with staged(folder) as scratch:
        body = table.to_csv(index=False, float_format="%.5g", lineterminator="\n")
        (scratch / name).write_text(head + body, encoding="utf-8")


def record_command(module: str, name: str, study: Callable[[], pd.DataFrame], about: str) -> None:
    """The whole of `python -m MODULE FOLDER`: run a study and record it in that folder."""
    parser = ArgumentParser(f"python -m {module}", description=about)
    parser.add_argument("folder", help=f"where to write {name}")
    record(parser.parse_args().folder, name, study(), about, f"python -m {module} data")


def recorded(name: str) -> pd.DataFrame:
    """A table that ships with pemlife, by its file's name."""
    return pd.read_csv(shipped("data") / name, comment="#")
