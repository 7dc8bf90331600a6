"""The few names that every part of the package shares."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.float64]
Profile = Literal["quick", "paper"]


class InputError(ValueError):
    """Input that cannot be used. The message names the cause; the command line exits with status 2."""

    def _render_traceback_(self) -> list[str]:
        """What a notebook shows in place of a traceback: the message alone."""
        return str(self).splitlines()


@dataclass(frozen=True)
class Finding:
    """A fault, a step or a correction: its kind for programs, its time on the log's clock, and a sentence.

    A `routine` one leaves nothing to check or to do.
    """

    kind: str
    time_h: float
    text: str
    routine: bool = False


def check_profile(profile: str) -> None:
    """Refuse a profile that does not exist."""
    if profile not in ("quick", "paper"):
        raise InputError(f"The profile must be 'quick' or 'paper', not {profile!r}.")


def shipped(folder: Literal["data", "notebooks"]) -> Path:
    """A folder that ships with pemlife: inside the package in a wheel, beside `lib` in a checkout."""
    package = Path(__file__).parent
    return package / folder if (package / folder).is_dir() else package.parents[1] / folder
