"""The public data sets: where they come from and where they are kept."""

import os
from pathlib import Path

import pooch


def data_folder() -> Path:
    """The folder of real data sets: `PEMLIFE_DATA`, or the user's cache."""
    return Path(os.environ.get("PEMLIFE_DATA") or pooch.os_cache("pemlife"))
