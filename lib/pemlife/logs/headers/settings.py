"""What the user has said about a file. The `columns` mapping is checked here and goes no further."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from pemlife.arguments import argument
from pemlife.core import InputError
from pemlife.logs.headers import Options

NAMED_ROLES = ("time", "current", "voltage", "operating", "temperature", "pressure", "serial")
CHOICES = {
    "date": ("day-first", "month-first", "year-first"),
    "decimal": ("comma", "point"),
    "clock": ("restarts", "continues"),
}
KEYS = (*NAMED_ROLES, "curve-current", "curve-voltage", "curve-sheet", "area", "sheet", *CHOICES)


@dataclass(frozen=True)
class Settings:
    """`roles` are the columns needed, and `headers` the user's names for them. Empty text means not given.

    `whole` asks for every row, held in memory. `header` has each column's header, name and unit, for a table
    that has none.
    """

    roles: tuple[str, ...]
    headers: Mapping[str, str]
    sensors: bool
    area_cm2: float | None
    sheet: str
    date_order: str
    decimal_mark: str
    clock: str
    whole: bool = False
    header: tuple[tuple[str, str, str], ...] = ()


def settings_of(
    columns: Options | None, roles: tuple[str, ...], area_cm2: float | None = None, sensors: bool = True
) -> Settings:
    """The `columns` mapping taken apart. An area given in it comes before `area_cm2`."""
    if not hasattr(columns or {}, "items"):
        raise InputError(f"The columns must be a mapping such as {{'time': 'Time [s]'}}, not {columns!r}.")
    given = {str(key).strip().lower(): str(value).strip() for key, value in (columns or {}).items()}
    for key, value in given.items():
        if key not in KEYS:
            raise InputError(f"{argument('columns')} has no role {key!r}. The roles are {', '.join(KEYS)}.")
        if key in CHOICES and value not in CHOICES[key]:
            raise InputError(f"The {key} must be {' or '.join(CHOICES[key])}, not {value!r}.")
    if (area := given.get("area", area_cm2)) is not None:
        area_cm2 = float(pd.to_numeric(area, errors="coerce"))
        if not 0 < area_cm2 < 1e5:
            raise InputError(f"The area must be a positive number of cm², not {area!r}.")
    return Settings(
        roles=roles,
        headers={key: text for key, text in given.items() if key.removeprefix("curve-") in NAMED_ROLES},
        sensors=sensors,
        area_cm2=area_cm2,
        sheet=given.get("sheet", "") if "time" in roles else given.get("curve-sheet", given.get("sheet", "")),
        date_order=given.get("date", ""),
        decimal_mark={"comma": ",", "point": "."}.get(given.get("decimal", ""), ""),
        clock=given.get("clock", ""),
    )
