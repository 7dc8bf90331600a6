"""What a notebook needs to take a user's input: a stand-in for its result, and lists in any form."""

from collections.abc import Iterable
from typing import Any

from pemlife.arguments import argument
from pemlife.core import InputError


class NoResult:
    """Stands for a result until its cell has made it, so that no later cell shows an earlier stack's."""

    def __repr__(self) -> str:
        return "There is no result. See the message under the cell that reads the input, and run it again."

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # IPython and debuggers asking what this object can do
            raise AttributeError(name)
        raise InputError(repr(self))


NO_RESULT: Any = NoResult()


def as_list(value: Any) -> list[Any]:
    """A parameter that takes several values, however it was typed: 5, "0,48" or [0, 48]."""
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    return list(value) if isinstance(value, Iterable) else [value]


def as_numbers(name: str, value: Any) -> list[float]:
    """`as_list`, for a parameter that takes only numbers."""
    try:
        return [float(item) for item in as_list(value)]
    except (TypeError, ValueError):
        raise InputError(f"{argument(name)} takes numbers, such as 5 or [5, 10], not {value!r}.") from None
