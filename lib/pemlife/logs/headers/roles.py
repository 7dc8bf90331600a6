"""Which columns hold the time, the current, the voltage, the cells and the sensors."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from pemlife.arguments import column_setting
from pemlife.core import InputError
from pemlife.logs.headers import Column, NotALog, Unrecognised, asked_for, listed
from pemlife.logs.headers.settings import Settings
from pemlife.logs.headers.units import KPA, UNITS, spelling
from pemlife.logs.values.dates import is_date, is_stamp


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
        "time t elapsedtime elapsed testtime runtime timestamp datetime date datenum calhrs xvalue "
        "zeit temps 时间",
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
        "voltage u v vf ewe ecell estack stackvoltage ustack vstack utot spannung tension 电压",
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
SERIAL = re.compile(
    r"stack(id|no|nr|number|name)?|(stack|fc)?(serial(number|num|no|nr)?|sn|serien(nummer|nr))"
)
TIME_WORD = r"timestamp|time|elapsed|zeit|temps|时间|xvalue|^t"
SERIAL_DATES = {"Excel date": (36_000, 55_000), "datenum": (730_000, 750_000)}  # about 2000 to 2050
MEASURED = r"actual|act|measured|meas|feedback|fb|pv|ist|实际"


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
        names = ROLES[role].keys.split()
        measured = [c for c in fitting if c not in known and re.sub(MEASURED, "", c.key, count=1) in names]
        found = measured or known or [c for c in fitting if not CELL.fullmatch(c.key)]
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


def serial_column(columns: Sequence[Column], settings: Settings) -> Column | None:
    """The column that names the stack. One that changes with most rows counts samples, or measures."""
    if wanted := settings.headers.get("serial"):
        if not (found := asked_for(columns, wanted)):
            raise InputError(
                f"there is no serial column named {wanted!r} among {listed([c.header for c in columns])}."
            )
        return found[0]
    named = [c for c in columns if SERIAL.fullmatch(c.key) and not c.unit]
    return next((c for c in named if len(set(c.examples)) <= max(len(c.examples) / 4, 2)), None)


def roles_found(columns: Sequence[Column], settings: Settings) -> int:
    return sum(bool(candidates(columns, role, settings)) for role in settings.roles)


def has_roles(columns: Sequence[Column], settings: Settings) -> bool:
    return roles_found(columns, settings) == len(settings.roles)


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
        fault: type[InputError] = NotALog if "time" in missing else InputError
        if {"current", "voltage"} <= set(missing):
            fault = Unrecognised
        headers = listed([column.header for column in columns])
        garbled = "" if headers.isascii() else " If these look garbled, save the file in the encoding UTF-8."
        raise fault(
            f"there is no {role} column{asked} among {headers}.{garbled} "
            f"Name it with {column_setting(role, f'HEADER [{ROLES[role].units[0]}]')}."
        )


def only(found: Sequence[Column], role: str) -> Column:
    """The one column for a role, with a unit that suits it."""
    if len(found) > 1:
        headers = [c.header for c in found]
        if len(set(headers)) < len(headers):  # then only their numbers can name them
            headers = [f"#{c.position + 1}: {c.header}" for c in found]
        raise InputError(
            f"the {role} could be {listed(headers)}. "
            f"Choose one, as in {column_setting(role, _likely_column(found))}."
        )
    (column,), suffixes, units = found, ROLES[role].suffixes, ROLES[role].units
    counts_days = column.conversion == UNITS["d"] or (not column.unit and column.key.startswith("date"))
    if role == "time" and counts_days and (serial_date := _serial_date(column)):
        return replace(column, unit=serial_date)
    if column.conversion.suffix not in suffixes and not ("h" in suffixes and is_stamp(column.example)):
        stated = f"{column.header} [{_likely_unit(column, role)}]"
        raise InputError(
            f"the unit of the {role} column {column.header!r} could be {', '.join(units[:-1])} "
            f"or {units[-1]}. State it, as in {column_setting(role, stated)}."
        )
    return column


def _size(column: Column) -> float:
    """Roughly the largest of a column's first values, as written."""
    found = (re.search(r"\d+\.?\d*([eE][-+]?\d+)?", str(cell).replace(",", ".")) for cell in column.examples)
    return max((float(number[0]) for number in found if number), default=0.0)


def _likely_column(found: Sequence[Column]) -> str:
    """The column to suggest: a dead channel reads nearly nothing, and a set point hardly varies."""
    sizes = {column: _size(column) * column.conversion.scale for column in found}
    live = [column for column in found if sizes[column] >= max(sizes.values()) / 20]
    likely = max(live, key=lambda column: len(set(column.examples)))
    if len(set(likely.examples)) < 2:
        return "HEADER"
    namesakes = [column for column in found if column.header.lower() == likely.header.lower()]
    return likely.header if len(namesakes) == 1 else f"#{likely.position + 1}"


def _serial_date(column: Column) -> str:
    """Whose count of days would make this column a recent date, or ""."""
    return next((unit for unit, (low, high) in SERIAL_DATES.items() if low < _size(column) < high), "")


def _likely_unit(column: Column, role: str) -> str:
    """The unit to suggest: the smaller one for numbers that are too large for the usual one."""
    if role == "time" and _serial_date(column):
        return "d"
    usual, smaller, *_ = ROLES[role].units
    return smaller if _size(column) > (1e11 if role == "time" else 2000) else usual


def date_and_time(columns: Sequence[Column], found: Sequence[Column]) -> tuple[Column, Column] | None:
    """The two columns, where the date and the time of day stand apart."""
    days = [c for c in columns if is_date(c.example) and is_day(c)]
    clocks = [c for c in found if re.match(r"\s*\d+:\d", str(c.example))]
    return (days[0], clocks[0]) if len(days) == len(clocks) == 1 and len(found) <= 2 else None


def is_day(column: Column) -> bool:
    return all(":" not in str(cell).replace(" 00:00:00", "") for cell in column.examples)


def own_clocks(columns: Sequence[Column], found: Sequence[Column]) -> dict[int, Column]:
    """The clock of each column, by position, where signals have time columns of their own.

    A signal takes the clock that is named after it, or else the one beside it. `found` are the candidates
    for the time, whose unit also serves a clock that states none.
    """
    signals = {c.key for c in columns} | {*ROLES["current"].keys.split(), *ROLES["voltage"].keys.split()}
    tags = {c.position: re.sub(TIME_WORD, "", c.key, count=1) for c in columns if _is_clock(c)}
    tags = {at: tag for at, tag in tags.items() if len(tag) <= 3 or tag in signals}  # "Step time" is none
    stated = {column.position: column for column in found}
    clocks = [stated.get(at) or replace(columns[at], unit=columns[at].unit or found[0].unit) for at in tags]
    kinds = {(is_stamp(clock.example), is_date(clock.example)) for clock in clocks}
    if len(clocks) < 2 or len(kinds) > 1 or found[0].position not in tags:
        return {}
    named = {
        c.position: clock for c in columns for clock in clocks if c.key and c.key == tags[clock.position]
    }
    is_one_time_in_two_units = len(named) < 2 and any(at + 1 in tags for at in tags)
    if is_one_time_in_two_units:
        return {}
    clocks_follow_signals = clocks[0].position > 0 and clocks[-1].position == columns[-1].position

    def beside(at: int) -> Column:
        if clocks_follow_signals:
            return next(clock for clock in clocks if clock.position >= at)
        return next((clock for clock in reversed(clocks) if clock.position <= at), clocks[0])

    return {c.position: beside(c.position) for c in columns} | named


def _is_clock(column: Column) -> bool:
    unstated = not column.unit and not re.match(r"t(?!ime)", column.key)  # T1 may be a temperature
    timed = column.conversion.suffix == "h" or is_stamp(column.example) or unstated
    ticks = len(set(column.examples)) > 0.9 * len(column.examples)
    return timed and ticks and re.search(TIME_WORD, column.key) is not None


def other_channels(columns: Sequence[Column], taken: set[int], settings: Settings) -> dict[str, Column]:
    """Operating hours, cell voltages and sensors whose unit is known, by their names in our frame."""
    counters = _counters(columns, settings)
    channels = {"operating_h": counters[0]} if counters else {}
    for column in columns:
        suffix = column.conversion.suffix
        if column.position in taken or not column.name or not suffix or column.is_setting:
            continue
        basis = re.search(r"(?:^|_)(gauge|abs|absolute)(?:_|$)", column.name)
        if basis and spelling(column.unit) in KPA:
            column = replace(column, unit=f"{column.unit} {basis[1]}")
        if suffix == "v" and (cell := CELL.fullmatch(column.key)):
            channels.setdefault(f"cell_{int(cell[1])}_v", column)
        elif settings.sensors and suffix not in ("h", "a", "a_cm2", "v"):
            channels.setdefault(f"{column.name}_{suffix}", column)
    return channels
