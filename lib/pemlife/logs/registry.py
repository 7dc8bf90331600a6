"""The public data sets: where they come from and where they are kept."""

import os
import tomllib
from dataclasses import dataclass
from pathlib import Path

import pooch

from pemlife.core import InputError, shipped
from pemlife.output import FORMAT_VERSION
from pemlife.parallel import progress


@dataclass(frozen=True)
class DataSet:
    """`files` maps a path under the data set's folder to its `address` and `sha256`."""

    about: str
    licence: str
    citation: str
    files: dict[str, dict[str, str]]


def data_folder() -> Path:
    """The folder of real data sets: `PEMLIFE_DATA`, or the user's cache."""
    return Path(os.environ.get("PEMLIFE_DATA") or pooch.os_cache("pemlife")).expanduser()


def data_sets() -> dict[str, DataSet]:
    """The registry in data/registry.toml, by name."""
    registry = tomllib.loads((shipped("data") / "registry.toml").read_text(encoding="utf-8"))
    if registry.pop("format_version") != FORMAT_VERSION:
        raise InputError("data/registry.toml belongs to another version of pemlife.")
    return {name: DataSet(**entry) for name, entry in registry.items()}


def fetch(name: str) -> Path:
    """Download a data set into `data_folder()`, check each hash, unpack any archive, and return its folder.

    Files that are already there and whole are kept, so an interrupted fetch resumes.
    """
    known = data_sets()
    if name not in known:
        raise InputError(f"There is no data set {name!r}. The registry has {', '.join(known)}.")
    folder = data_folder() / name
    pooch.get_logger().setLevel("WARNING")
    for path, file in progress(known[name].files.items(), name):
        target, archive = folder / path, path.endswith(".zip")
        try:
            pooch.retrieve(
                file["address"],
                f"sha256:{file['sha256']}",
                target.name,
                target.parent,
                processor=pooch.Unzip(extract_dir=".") if archive else None,
                progressbar=archive,
            )
        except ValueError as error:
            raise InputError(
                f"{file['address']} served other bytes than the registry's hash allows; they were not kept."
            ) from error
        except OSError as error:
            raise InputError(f"Could not fetch {file['address']} into {target}: {error}") from error
    return folder
