"""A column of serial numbers: one spelling for each stack, and whether the stacks follow one another."""

import numpy as np

PLACEHOLDERS = ("unknown", "none", "null", "nan", "na")
TURNS = 3  # a stack that comes back this often runs beside the others


def serial_key(serial: str) -> str:
    """The same for each way of writing a serial, as Excel and people do, and empty for a placeholder."""
    key = "".join(filter(str.isalnum, serial.casefold())).lstrip("0")
    return "" if key in PLACEHOLDERS else key


def first_spellings(written: list[str]) -> dict[str, str]:
    """For each serial as written, the way in which its stack was first written. A placeholder is blank."""
    first = {"": ""}
    return {serial: first.setdefault(serial_key(serial), serial) for serial in written}


def take_turns(serials: np.ndarray) -> bool:
    """Whether the stacks keep coming back, as they do if they run side by side."""
    named = serials[serials != ""]
    return bool(np.sum(named[1:] != named[:-1]) >= TURNS * len(set(named)))
