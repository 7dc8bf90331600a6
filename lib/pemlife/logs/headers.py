"""Which row of a table holds the names, and which columns hold time, current and voltage."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any
from unicodedata import normalize

from pemlife.core import InputError
from pemlife.logs.units import KPA, UNITS, Unit, spelling, split_header
from pemlife.logs.values import is_number, is_stamp

Row = Sequence[Any]
Options = Mapping[str, str]

NAMES = {
    "time": "time t elapsedtime elapsed testtime runtime timestamp datetime date calhrs",
    "current": "current i stackcurrent istack currentdensity j",
    "voltage": "voltage u v stackvoltage us ustack vstack utot",
}
OPERATING = re.compile(r"(stack|total)?(operating|operation|op|running|run)(hours|hrs)|operatingtime")
# The units that suit each role, and the one that messages suggest.
ROLES = {
    "time": (("h",), "s"),
    "current": (("a", "a_cm2"), "A"),
    "voltage": (("v",), "V"),
    "temperature": (("c",), "°C"),
    "pressure": (("kpa",), "kPag"),
}
# Public layouts that print no units: the names that identify each, and its units by the start of a name.
LAYOUTS = {
    "PHM 2014": (
        {"utot", "i", "tinh2"},
        {"time": "h", "u": "V", "i$": "A", "t": "°C", "p": "mbara", "d": "l/min", "hr": "%"},
    ),
    "Tongji": (
        {"totalanodestackflow", "tempanodeendplate", "tempanodedewpointwater"},
        {"(elapsed)?time$": "s", "current$": "A", "voltage$": "V", "power$": "W", "pressure": "kPag"}
        | {"temp": "°C", "total": "NLPM"},
    ),
    "stack table": ({"iexp", "vexp"}, {"iexp": "A", "vexp": "V"}),
}
CELL = re.compile(r"(?:u|v|cv|[uv]?cell|cellvoltage)(\d{1,4})(?:voltage)?")
# Words that mark a setting, a statistic or the bench's own controls, not a measurement of the stack.
SETTING = re.compile(
    r"(^|_)(set|setpoint|sp|target|demand|limit|alarm|warning|min|max|lock|error|diff|delta|ratio"
    r"|pwm|bpc|signal|heattape)(_|$)"
)


class NotALog(InputError):
    """A table that holds something else, such as a polarization curve or a spectrum among the parts."""


@dataclass(frozen=True)
class Column:
    """A column of the user's table. `unit` is as written; `example` is one of its first values."""

    position: int
    header: str
    name: str
    unit: str
    example: Any = None

    @property
    def key(self) -> str:
        return self.name.replace("_", "")

    @property
    def conversion(self) -> Unit:
        return UNITS.get(spelling(self.unit), Unit(""))


def option(role: str, value: str) -> str:
    """The option that a message suggests, safe to paste into a shell."""
    return f"--column {shlex.quote(f'{role}={value}')}"


def listed(names: Sequence[str], most: int = 12) -> str:
    return ", ".join(map(repr, names[:most])) + f" and {len(names) - most} more" * (len(names) > most)


def _text(cell: Any) -> str:
    words = "" if cell is None else " ".join(normalize("NFKC", str(cell)[:200]).split())
    return "".join(filter(str.isprintable, words))


def _column(position: int, cell: Any, unit_cell: Any = "", example: Any = None) -> Column:
    header = _text(cell).lstrip("# ")
    name, unit = split_header(header)
    if unit_text := _text(unit_cell).strip("()[]"):  # "Cell A" over a row of units is a name alone
        name, unit = (name if header.endswith((")", "]")) or unit == unit_text else header), unit_text
    return Column(
        position, header or f"#{position + 1}", re.sub(r"\W+", "_", name.lower()).strip("_"), unit, example
    )


def _asked_for(columns: Sequence[Column], wanted: str) -> list[Column]:
    """The columns that "header", "header [unit]" or "#3 [unit]" names."""
    wanted = _text(wanted)
    for name, unit in (wanted, ""), split_header(wanted):
        found = [c for c in columns if name.lower() in (c.header.lower(), f"#{c.position + 1}")]
        found = found or [c for c in columns if name.lower() == split_header(c.header)[0].lower()]
        if found:
            return [replace(c, unit=unit or c.unit) for c in found]
    return []


def _candidates(columns: Sequence[Column], role: str, options: Options) -> list[Column]:
    """Columns that could play a role: those asked for, else those with a known name, else a fitting unit."""
    if role in options:
        return _asked_for(columns, options[role])
    suffixes = ROLES[role][0]
    named = [c for c in columns if c.key in NAMES[role].split() and c.conversion.suffix in (*suffixes, "")]
    measured = [c for c in columns if not SETTING.search(c.name) and not CELL.fullmatch(c.key)]
    with_unit = [c for c in measured if c.conversion.suffix in suffixes]
    if role == "time":  # hours run count before the calendar
        counters = [c for c in columns if OPERATING.fullmatch(c.key)]
        with_unit = [c for c in with_unit if c not in counters]
        stated = [c for c in named if c.conversion.suffix]
        clocks = [c for c in columns if c in named or c in with_unit or is_stamp(c.example)]
        return stated or clocks or counters
    found = named or with_unit
    return [c for c in found if c.conversion.suffix == "a"] or found


def _is_data(row: Row) -> bool:
    values = (cell for cell in row[:50] if is_number(cell) or is_stamp(cell))
    return len(list(islice(values, 2))) == 2


def _is_units(row: Row) -> bool:
    filled = [text for cell in row if (text := _text(cell))]
    return sum(bool(spelling(text)) for text in filled) >= max(2, len(filled) / 4)


def find_header(rows: Sequence[Row], options: Options) -> tuple[int, list[Column], int]:
    """How well the best header fits (0 if nothing does), its columns, and the index of the first data row."""
    filled = [n for n, row in enumerate(rows) if any(map(_text, row))]
    data = [n for n in filled if _is_data(rows[n])]
    worded = [n for n in sorted({*filled} - {*data}) if not is_number("".join(map(_text, rows[n])))]
    best: tuple[int, list[Column], int] = (0, [], 0)
    for at in worded or [-1] * bool(data):  # -1 stands for a table with no header
        start = next((n for n in data if n > at), len(rows))
        names = rows[at] if worded else [""] * len(rows[start])
        beside = [n for n in (at + 1, at - 1, at + 2) if n in worded and n < start]
        units = next((rows[n] for n in beside if _is_units(rows[n])), [])
        padded = [[*row, *[None] * len(names)] for row in (units, *rows[start : start + 5])]
        examples = [next((row[n] for row in padded[1:] if _text(row[n])), None) for n in range(len(names))]
        columns = [_column(n, name, padded[0][n], examples[n]) for n, name in enumerate(names)]
        columns = _with_layout_units(columns)
        found = [_candidates(columns, role, options) for role in NAMES]
        known = sum(c[0].key in NAMES[role].split() for role, c in zip(NAMES, found, strict=True) if c)
        # Roles count most. The rest tells a header from a title, and picks the delimiter.
        fit = (
            20 * sum(map(bool, found))
            + 4 * known
            + 2 * (start < min(at + 4, len(rows)))
            + min(len(names), 2) * 2
            - 1
        )
        if fit > best[0]:
            while start > at + 1 and any(map(is_number, rows[start - 1])):  # first rows that lack a value
                start -= 1
            best = fit, columns, start
    return best


def layout_of(columns: Sequence[Column]) -> str:
    keys = {c.key for c in columns}
    return next((name for name, (marks, _) in LAYOUTS.items() if marks <= keys and len(keys) < 30), "")


def _with_layout_units(columns: list[Column]) -> list[Column]:
    units = LAYOUTS[layout][1] if (layout := layout_of(columns)) else {}
    return [
        replace(c, unit=c.unit or next((unit for start, unit in units.items() if re.match(start, c.key)), ""))
        for c in columns
    ]


def choose(columns: Sequence[Column], roles: Sequence[str], options: Options) -> dict[str, Column]:
    """The one column for each role. "date" is added where the date and the time of day stand apart."""
    found = {role: _candidates(columns, role, options) for role in roles}
    days = [c for c in columns if is_stamp(c.example) and ":" not in str(c.example).replace(" 00:00:00", "")]
    clocks = [c for c in found.get("time", []) if re.match(r"\s*\d+:\d", str(c.example))]
    chosen = {}
    if len(days) == len(clocks) == 1 and len(found["time"]) <= 2:
        found["time"], chosen["date"] = clocks, days[0]
    if missing := [role for role in roles if not found[role]]:
        role = missing[0]
        asked = f" named {options[role]!r}" if role in options else ""
        fault = NotALog if "time" in missing or {"current", "voltage"} <= set(missing) else InputError
        raise fault(
            f"there is no {role} column{asked} among {listed([c.header for c in columns])}. "
            f"Name it with {option(role, f'HEADER [{ROLES[role][1]}]')}."
        )
    for role, (column, *others) in found.items():
        if others:
            same = column.header.lower() == others[0].header.lower()
            raise InputError(
                f"the {role} could be {listed([c.header for c in found[role]])}. Choose one, as in "
                f"{option(role, f'#{column.position + 1}' if same else column.header)}."
            )
        suffixes, usual = ROLES[role]
        if column.conversion.suffix not in suffixes and not (role == "time" and is_stamp(column.example)):
            units = {"time": "ms, s, min, h or d", "current": "mA, A or A/cm²", "voltage": "mV or V"}
            raise InputError(
                f"the unit of the {role} column {column.header!r} could be {units.get(role, 'several')}. "
                f"State it, as in {option(role, f'{column.header} [{usual}]')}."
            )
        chosen[role] = column
    return chosen


def other_channels(columns: Sequence[Column], chosen: Mapping[str, Column]) -> dict[str, Column]:
    """Cell voltages and sensors whose unit is known, by their names in our frame."""
    taken = {c.position for c in chosen.values()}
    channels: dict[str, Column] = {}
    if "time" in chosen and OPERATING.fullmatch(chosen["time"].key):
        channels["operating_h"] = chosen["time"]
    for column in columns:
        if column.position in taken or SETTING.search(column.name) or not column.name:
            continue
        if spelling(column.unit) in KPA and (
            basis := re.search(r"(?:^|_)(gauge|abs|absolute)(_|$)", column.name)
        ):
            column = replace(column, unit=f"{column.unit} {basis[1]}")
        suffix = column.conversion.suffix
        if OPERATING.fullmatch(column.key) and suffix in ("h", ""):
            channels.setdefault("operating_h", replace(column, unit=column.unit or "h"))
        elif suffix == "h" and column.key in ("age", "stackage"):
            channels.setdefault("operating_h", column)
        elif suffix == "v" and (cell := CELL.fullmatch(column.key)):
            channels.setdefault(f"cell_{int(cell[1])}_v", column)
        elif suffix not in ("", "h", "a", "a_cm2", "v"):
            channels.setdefault(f"{column.name}_{suffix}", column)
    return channels


def names_in(columns: Sequence[Column], wanted: str) -> bool:
    """Whether `wanted` names one of these columns, without contradicting a unit that the column states."""
    return any(
        columns[c.position].conversion in (c.conversion, Unit("")) or wanted.startswith(f"{c.header} ")
        for c in _asked_for(columns, wanted)
    )
