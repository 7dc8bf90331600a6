"""How a message names an argument: as the interface in use spells it.

Library code knows only its Python names. The command line lends its flags while a command runs.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

_flags: dict[str, str] = {}


def spell(flags: Mapping[str, str]) -> None:
    """From now on, messages show these flags in place of the Python names that are their keys."""
    _flags.update(flags)


@contextmanager
def spelled_as(flags: Mapping[str, str]) -> Iterator[None]:
    """`spell`, inside the block only."""
    before = flags_in_use()
    spell(flags)
    try:
        yield
    finally:
        _flags.clear()
        _flags.update(before)


def flags_in_use() -> dict[str, str]:
    """The present spelling, to hand to another process."""
    return dict(_flags)


def argument(name: str, value: str | float | None = None) -> str:
    """`until_h` or `until_h=550` in Python; its flag, and the value after it, on the command line."""
    if value is None:
        return _flags.get(name, name)
    if isinstance(value, str):
        return f"{_flags[name]} {value}" if name in _flags else f'{name}="{value}"'
    return f"{_flags[name]} {value:g}" if name in _flags else f"{name}={value:g}"


def column_setting(role: str, value: str) -> str:
    """One entry of `columns`, ready to paste. Double quotes work in every shell, cmd.exe included."""
    if "columns" in _flags:
        return f'{_flags["columns"]} "{role}={value}"'
    return f'columns={{"{role}": "{value}"}}'
