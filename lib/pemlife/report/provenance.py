"""What it takes to make a report again: the command, the versions and the inputs' hashes."""

import hashlib
import os
import platform
import shlex
import subprocess
from collections.abc import Iterable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from pemlife.logs.parts import list_parts
from pemlife.report.blocks import Block, element, heading, paragraph, table

LIBRARIES = ("pemlife", "numpy", "scipy", "pandas", "polars")
FILE_PARAMETERS = ("polarization", "cell", "duty")
MOST_FILES = 20


def provenance(log_files: Iterable[Path], parameters: Mapping[str, Any]) -> Block:
    """`parameters` are those of notebook 09. Without them there is no command to give."""
    versions = [f"Python {platform.python_version()}", *(f"{name} {version(name)}" for name in LIBRARIES)]
    block = paragraph(f"Made with {', '.join(versions)}.")
    if parameters:
        block = element("pre", command(parameters)) + block
    block = heading("How to reproduce this") + block
    others = [*(parameters.get(name) for name in FILE_PARAMETERS), *parameters.get("like", ())]
    files = [*log_files, *(path for source in others if source for path in _files(source))]
    return block + _hashes(files) if files else block


def command(parameters: Mapping[str, Any]) -> str:
    """The command that runs notebook 09 with these parameters, quoted for this system's shell."""
    words = ["pemlife", "run", "09_your_stack"]
    for name, value in parameters.items():
        if isinstance(value, Mapping):
            for role, header in value.items():
                words += ["--column", f"{role}={header}"]
        elif isinstance(value, list | tuple):
            if value or name == "stops_h":  # no stops at all is not the same as none given
                words += ["-p", name, ",".join(str(item).removesuffix(".0") for item in value)]
        elif value not in (None, ""):
            words += ["-p", name, str(value)]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def _files(source: str | Path) -> list[Path]:
    return [file.item for file in list_parts(source) if isinstance(file.item, Path)]


def _hashes(files: list[Path]) -> Block:
    """A row for each file. Of very many, the later ones share a row: the hash of their hashes, in order."""
    rows = [(path.name, _sha256(path)) for path in files]
    if len(rows) > MOST_FILES:
        rest = [digest for _, digest in rows[MOST_FILES - 1 :]]
        together = hashlib.sha256("".join(rest).encode()).hexdigest()
        rows[MOST_FILES - 1 :] = [(f"the hashes of {len(rest):,} more, joined", together)]
    return table(pd.DataFrame(rows, columns=["file", "SHA-256"]), "The inputs")


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
