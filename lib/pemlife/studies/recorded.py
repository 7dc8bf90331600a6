"""Results that take too long to compute in a quick notebook, kept under data/ with their command."""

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


def recorded(name: str) -> pd.DataFrame:
    """A table that ships with pemlife, by its file's name."""
    return pd.read_csv(shipped("data") / name, comment="#")
