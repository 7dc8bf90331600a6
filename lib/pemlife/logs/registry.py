"""The public data sets: where they come from and where they are kept."""

import os
import tomllib
from dataclasses import dataclass
from pathlib import Path
from zipfile import ZipFile

import pooch

from pemlife.core import InputError, shipped
from pemlife.output import FORMAT_VERSION
from pemlife.parallel import progress

RETRIES = 2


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


def is_fetched(name: str) -> bool:
    """Whether every file of a data set is there. A file gets its name only once its hash is right."""
    paths = [data_folder() / name / path for path in data_set(name).files]
    return all(path.is_file() and _is_unpacked(path) for path in paths)


def _is_unpacked(path: Path) -> bool:
    if path.suffix != ".zip":
        return True
    with ZipFile(path) as archive:
        return all((path.parent / member).exists() for member in archive.namelist())


def data_set(name: str) -> DataSet:
    known = data_sets()
    if name not in known:
        raise InputError(f"There is no data set {name!r}. The registry has {', '.join(known)}.")
    return known[name]


def fetch(name: str) -> Path:
    """Download a public data set, check each file's hash, and unpack any archive.

    Each file is tried three times. Files that are already there and whole are kept, so a fetch resumes.

    Parameters
    ----------
    name
        The data set, such as "phm2014". `pemlife fetch` lists them.

    Returns
    -------
    Path
        Its folder, inside the one that `PEMLIFE_DATA` names or else in the user's cache.
    """
    files, folder = data_set(name).files, data_folder() / name
    pooch.get_logger().setLevel("WARNING")
    source = pooch.Pooch(
        folder,
        base_url="",
        registry={path: f"sha256:{file['sha256']}" for path, file in files.items()},
        urls={path: file["address"] for path, file in files.items()},
        retry_if_failed=RETRIES,
    )
    for path, file in progress(files.items(), name):
        archive = path.endswith(".zip")
        try:
            source.fetch(path, pooch.Unzip(extract_dir=".") if archive else None, progressbar=archive)
        except ValueError as error:
            raise InputError(
                f"{file['address']} served other bytes than the registry's hash allows; they were not kept."
            ) from error
        except OSError as error:
            raise InputError(
                f"Could not fetch {file['address']} into {folder / path}: {error}\n"
                "The files fetched so far are kept; fetch again to go on."
            ) from error
    return folder
