"""A column of serial numbers: one spelling for each stack, and whether the stacks follow one another."""

from itertools import pairwise

import numpy as np

PLACEHOLDERS = ("unknown", "none", "null", "nan", "na")
FEW_ROWS = 10
TURNS = 3  # a stack that comes back this often runs beside the others


def serial_key(serial: str) -> str:
    """The same for each way of writing a serial, as Excel and people do, and empty for a placeholder."""
    key = "".join(filter(str.isalnum, serial.casefold())).lstrip("0")
    return "" if key in PLACEHOLDERS else key


def first_spellings(rows_of: dict[str, int]) -> dict[str, str]:
    """For each serial as written, the way in which its stack was first written.

    A placeholder is blank. So is the beginning of another serial in a few rows, whose lines were cut short.
    """
    # In alphabetical order, a beginning comes right before a serial that continues it.
    beginnings = {serial for serial, after in pairwise(sorted(rows_of)) if after.startswith(serial)}
    first, spellings = {"": ""}, {}
    for serial, rows in rows_of.items():
        cut_short = rows <= FEW_ROWS and serial in beginnings
        spellings[serial] = "" if cut_short else first.setdefault(serial_key(serial), serial)
    return spellings


def take_turns(serials: np.ndarray) -> bool:
    """Whether the stacks keep coming back, as they do if they run side by side."""
    named = serials[serials != ""]
    return bool(np.sum(named[1:] != named[:-1]) >= TURNS * len(set(named)))
