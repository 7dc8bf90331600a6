"""Which columns hold the time, the current, the voltage, the cells and the sensors."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from pemlife.arguments import column_setting
from pemlife.core import InputError
from pemlife.logs.dates import is_date, is_stamp
from pemlife.logs.headers import Column, NotALog, asked_for, listed
from pemlife.logs.settings import Settings
from pemlife.logs.units import KPA, spelling


@dataclass(frozen=True)
class Role:
    """Its name in our frame, the headers that it goes by, the units that suit it and those to suggest."""

    ours: str
    keys: str
    suffixes: tuple[str, ...]
    units: tuple[str, ...]


ROLES = {
    "time": Role(
        "time_h",
        "time t elapsedtime elapsed testtime runtime timestamp datetime date calhrs zeit temps 时间",
        ("h",),
        ("s", "ms", "min", "h", "d"),
    ),
    "current": Role(
        "current_a",
        "current i im stackcurrent istack currentdensity j strom courant 电流",
        ("a", "a_cm2"),
        ("A", "mA", "A/cm²"),
    ),
    "voltage": Role(
        "voltage_v",
        "voltage u v vf ewe ecell stackvoltage ustack vstack utot spannung tension 电压",
        ("v",),
        ("V", "mV"),
    ),
    "operating": Role("operating_h", "", ("h",), ("h", "s", "min")),
    "temperature": Role("temperature_c", "", ("c",), ("°C", "K", "°F")),
    "pressure": Role("pressure_kpa", "", ("kpa",), ("kPag", "kPaa", "barg", "bara")),
}
CELL = re.compile(r"(?:u|v|cv|[uv]?cell|cellvoltage|zelle)(\d{1,4})(?:voltage)?")
COUNTER = re.compile(
    r"(stack|total|fc)?((operat(ing|ion|ional)|oper|op|running|run)(hours|hrs|hr)|(operati(ng|on)|op)time"
    r"|operating|age|hours(run|ofoperation)|hourmeter|betriebs(stunden|zeit)|运行(时间|小时))"
)
TIME_WORD = r"timestamp|time|zeit|temps|时间|xvalue|^t"


def is_known(column: Column, role: str) -> bool:
    return column.key in ROLES[role].keys.split()


def candidates(columns: Sequence[Column], role: str, settings: Settings) -> list[Column]:
    """Columns that could play a role: those asked for, else those with a known name, else a fitting unit."""
    if wanted := settings.headers.get(role):
        return asked_for(columns, wanted)
    suffixes = ROLES[role].suffixes
    known = [c for c in columns if is_known(c, role) and c.conversion.suffix in (*suffixes, "")]
    fitting = [c for c in columns if c.conversion.suffix in suffixes and not c.is_setting]
    if role != "time":
        found = known or [c for c in fitting if not CELL.fullmatch(c.key)]
        return [c for c in found if c.conversion.suffix == "a"] or found
    counters = _counters(columns, settings)
    clocks = [c for c in columns if c in known or c in fitting or is_stamp(c.example)]
    elapsed = [c for c in known if c.conversion.suffix and not is_stamp(c.example)]
    return elapsed or [c for c in clocks if c.position not in {c.position for c in counters}] or counters


def _counters(columns: Sequence[Column], settings: Settings) -> list[Column]:
    """Columns of operating hours. Their name may be all that gives their unit."""
    if wanted := settings.headers.get("operating"):
        return [only(found, "operating")] if (found := asked_for(columns, wanted)) else []
    named = [c for c in columns if COUNTER.fullmatch(c.key)]
    named = [replace(c, unit="h") if not c.unit and re.search("hour|hr|stunden", c.key) else c for c in named]
    return [
        c for c in named if c.conversion.suffix == "h" or (is_stamp(c.example) and not is_date(c.example))
    ]


def has_roles(columns: Sequence[Column], settings: Settings) -> bool:
    return all(candidates(columns, role, settings) for role in settings.roles)


def with_roles(tables: Sequence[Sequence[Column]], settings: Settings) -> list[int]:
    """Which tables have every role; if none does, the one that comes nearest, for its message."""
    counts = [sum(bool(candidates(columns, role, settings)) for role in settings.roles) for columns in tables]
    return [n for n, count in enumerate(counts) if count == len(settings.roles)] or [
        counts.index(max(counts))
    ]


def require(columns: Sequence[Column], settings: Settings) -> None:
    """Refuse a spectrum, and a table in which no column could play one of the roles."""
    swept = any(
        c.key in ("freq", "frequency") and len(set(c.examples)) > 0.8 * len(c.examples) for c in columns
    )
    if swept and any(c.key in ("zreal", "rez") for c in columns):
        raise NotALog("there is an impedance spectrum, not a log or a polarization curve.")
    optional = ("temperature", "pressure", "operating") if "time" in settings.roles else ()
    roles = [*settings.roles, *(role for role in optional if role in settings.headers)]
    if missing := [role for role in roles if not candidates(columns, role, settings)]:
        role = missing[0]
        asked = f" named {settings.headers[role]!r}" if role in settings.headers else ""
        fault = NotALog if "time" in missing or {"current", "voltage"} <= set(missing) else InputError
        raise fault(
            f"there is no {role} column{asked} among {listed([c.header for c in columns])}. "
            f"Name it with {column_setting(role, f'HEADER [{ROLES[role].units[0]}]')}."
        )


def only(found: Sequence[Column], role: str) -> Column:
    """The one column for a role, with a unit that suits it."""
    if len(found) > 1:
        # A set point or a dead channel hardly varies, so the advice names the column that varies most.
        likely = max(found, key=lambda c: len(set(c.examples)))
        choice = likely.header if len(set(likely.examples)) > 1 else "HEADER"
        if [c.header.lower() for c in found].count(choice.lower()) > 1:
            choice = f"#{likely.position + 1}"
        raise InputError(
            f"the {role} could be {listed([c.header for c in found])}. "
            f"Choose one, as in {column_setting(role, choice)}."
        )
    (column,), suffixes, units = found, ROLES[role].suffixes, ROLES[role].units
    if column.conversion.suffix not in suffixes and not ("h" in suffixes and is_stamp(column.example)):
        raise InputError(
            f"the unit of the {role} column {column.header!r} could be {', '.join(units[:-1])} "
            f"or {units[-1]}. State it, as in {column_setting(role, f'{column.header} [{units[0]}]')}."
        )
    return column


def date_and_time(columns: Sequence[Column], found: Sequence[Column]) -> tuple[Column, Column] | None:
    """The two columns, where the date and the time of day stand apart."""
    days = [c for c in columns if is_date(c.example) and is_day(c)]
    clocks = [c for c in found if re.match(r"\s*\d+:\d", str(c.example))]
    return (days[0], clocks[0]) if len(days) == len(clocks) == 1 and len(found) <= 2 else None


def is_day(column: Column) -> bool:
    return all(":" not in str(cell).replace(" 00:00:00", "") for cell in column.examples)


def own_clocks(columns: Sequence[Column], found: Sequence[Column]) -> dict[int, Column]:
    """The clock of each column, by position, where signals stand beside time columns of their own.

    Such columns are named like "Time", "Time2", "t_U" or "Current time"; "Step time" is none.
    """
    signals = {c.key for c in columns} | {*ROLES["current"].keys.split(), *ROLES["voltage"].keys.split()}
    clocks = []
    for column in columns:
        rest, is_time = re.subn(TIME_WORD, "", column.key, count=1)
        timed = column.conversion.suffix == "h" or is_stamp(column.example) or not column.unit
        if is_time and timed and (re.fullmatch(r"\d*", rest) or rest in signals):
            clocks.append(next((c for c in found if c.position == column.position), column))
    if len(found) == 1 and not found[0].unit and not is_stamp(found[0].example):
        return {}
    clocks = [c for c in clocks if c.unit or is_stamp(c.example) or c.key.startswith(found[0].key)]
    positions = [c.position for c in clocks]
    kinds = {(is_stamp(c.example), is_date(c.example)) for c in clocks}
    apart = len(clocks) > 1 and all(position + 1 not in positions for position in positions)
    if not apart or len(kinds) > 1 or found[0].position not in positions:
        return {}
    clocks = [replace(c, unit=c.unit or found[0].unit) for c in clocks]
    if positions[-1] == columns[-1].position and positions[0] > 0:  # each time follows its signal
        return {c.position: next(k for k in clocks if k.position >= c.position) for c in columns}
    return {c.position: [clocks[0], *(k for k in clocks if k.position <= c.position)][-1] for c in columns}


def other_channels(columns: Sequence[Column], taken: set[int], settings: Settings) -> dict[str, Column]:
    """Operating hours, cell voltages and sensors whose unit is known, by their names in our frame."""
    counters = _counters(columns, settings)
    channels = {"operating_h": counters[0]} if counters else {}
    for column in columns:
        suffix = column.conversion.suffix
        if column.position in taken or not column.name or not suffix or column.is_setting:
            continue
        if spelling(column.unit) in KPA and (
            basis := {"gauge", "abs", "absolute"} & {*column.name.split("_")}
        ):
            column = replace(column, unit=f"{column.unit} {min(basis)}")
        if suffix == "v" and (cell := CELL.fullmatch(column.key)):
            channels.setdefault(f"cell_{int(cell[1])}_v", column)
        elif settings.sensors and suffix not in ("h", "a", "a_cm2", "v"):
            channels.setdefault(f"{column.name}_{suffix}", column)
    return channels
