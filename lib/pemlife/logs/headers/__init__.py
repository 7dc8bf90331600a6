"""A column of the user's table, and what its header says."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any
from unicodedata import normalize

from pemlife.core import InputError
from pemlife.logs.headers.units import Unit, conversion, split_header

Options = Mapping[str, str]  # the user's `columns`, such as {"voltage": "Ustack [mV]"}

# Words that mark a setting, a statistic or the bench's own controls, not a measurement of the stack.
SETTING = re.compile(
    r"\b([iuvt]?(set|ref|cmd)|set(point|pt|val\w*)|sp|target|demand|req|request(ed)?|command(ed)?|control|sig"
    r"|consign[ae]|limit|alarm|warning|min|max|(avg|ave|mean) cell|lock|error|diff|delta|ratio|pwm|bpc|signal"
    r"|heattape)\b|soll|vorgabe|设定|给定|最低|最高"
)


class NotALog(InputError):
    """A table that holds something else, such as a polarization curve or a spectrum among the parts."""


class Unrecognised(NotALog):
    """A table of numbers with neither a current nor a voltage, as far as its headers tell."""


@dataclass(frozen=True)
class Column:
    """A column of the user's table. `unit` is as written; `examples` are its first values.

    `length` is set where the columns are separate arrays, which need not be equally long.
    """

    position: int
    header: str
    name: str
    unit: str
    examples: tuple[Any, ...] = ()
    length: int = 0

    @property
    def key(self) -> str:
        return self.name.replace("_", "")

    @property
    def example(self) -> Any:
        return self.examples[0] if self.examples else None

    @cached_property
    def conversion(self) -> Unit:
        return conversion(self.name, self.unit)

    @property
    def is_setting(self) -> bool:
        words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", split_header(self.header)[0])
        return SETTING.search(words.lower()) is not None


def listed(names: Sequence[str], most: int = 12) -> str:
    shown = ", ".join(map(repr, names[:most]))
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown


def text_of(cell: Any) -> str:
    words = "" if cell is None else " ".join(normalize("NFKC", str(cell)[:200]).split())
    return words if words.isprintable() else "".join(filter(str.isprintable, words))


def asked_for(columns: Sequence[Column], wanted: str) -> list[Column]:
    """The columns that "header", "header [unit]" or "#3 [unit]" names."""
    wanted = text_of(wanted)
    for name, unit in (wanted, ""), split_header(wanted):
        found = [c for c in columns if name.lower() in (c.header.lower(), f"#{c.position + 1}")]
        found = found or [c for c in columns if name.lower() == split_header(c.header)[0].lower()]
        if found:
            return [replace(c, unit=unit or c.unit) for c in found]
    return []
