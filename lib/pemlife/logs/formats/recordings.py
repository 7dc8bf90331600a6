"""What test stands and vehicles write: TDMS, MDF and MATLAB files."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pemlife.core import InputError
from pemlife.logs.formats.tables import EXPORT, Table, reading_as, signals_table
from pemlife.logs.headers.roles import has_roles
from pemlife.logs.headers.settings import Settings
from pemlife.logs.headers.units import conversion

Signal = tuple[str, Any]  # a header, and an array
NAME_FIELDS = ("name", "label", "names", "labels", "header", "headers", "columns")  # in a MATLAB struct
VALUE_FIELDS = ("data", "value", "values", "y")
WAVEFORM = ("wf_increment", "wf_start_offset", "wf_start_time", "wf_xunit_string")
SET_POINTS = re.compile(r"set[ _]?points?|soll\w*|targets?|demands?|commands?|cmd", re.I)
MDF_TIME = 1  # a master channel's sync type; the others are angle, distance and index
RAW_CAN = "a raw CAN trace. Decode it with its DBC file, and export MDF4 or CSV."


@reading_as("a TDMS file")
def read_tdms(path: Path, settings: Settings) -> list[Table]:
    groups: dict[str, list[Signal]] = {}
    for group in _extra("npTDMS").TdmsFile.read(path).groups():
        signals, last_timing = groups.setdefault(group.name, []), None
        for channel in filter(len, group.channels()):
            about = channel.properties
            timing = len(channel), *(about.get(name) for name in WAVEFORM)
            if about.get("wf_increment") and timing != last_timing:
                along = about.get("wf_start_offset", 0) + about["wf_increment"] * np.arange(len(channel))
                signals.append(_clock(along, about.get("wf_xunit_string"), about.get("wf_start_time")))
            unit = about.get("unit_string") or about.get("NI_UnitDescription") or about.get("unit", "")
            signals.append((_with_unit(_within(group.name, channel.name), unit), channel[:]))
            last_timing = timing
    return _grouped(groups, settings)


@reading_as("an MDF file")
def read_mdf(path: Path, settings: Settings) -> list[Table]:
    groups: dict[str, list[Signal]] = {}
    advice = ""
    with _extra("asammdf").MDF(path) as file:
        for index, group in enumerate(file.groups):
            master = group.channels[file.masters_db[index]] if index in file.masters_db else None
            if any(channel.name.startswith("CAN_DataFrame") for channel in group.channels):
                advice = f"there is {RAW_CAN}"
            elif master is None or getattr(master, "sync_type", MDF_TIME) != MDF_TIME:
                axis = _with_unit(master.name, master.unit) if master else "their index"
                advice = f"the samples of group {index + 1} run over {axis}, which is not a time. {EXPORT}"
            elif signals := _mdf_signals(file, index):
                clock = _clock(file.get_master(index), master.unit, file.start_time)
                groups[f"group {index + 1}"] = [clock, *signals]
    return _unless_no_log(_grouped(groups, settings), settings, advice)


def _mdf_signals(file: Any, index: int) -> list[Signal]:
    """A group's numeric channels. One that has a word for some values, such as "not available", is one."""
    places = [
        (None, index, n) for n in range(len(file.groups[index].channels)) if n != file.masters_db[index]
    ]
    signals = []
    for signal in file.select(places, ignore_value2text_conversions=True):
        if signal.samples.ndim == 1 and signal.samples.size and signal.samples.dtype.kind in "fiu":
            values = signal.samples.astype(float)
            if signal.invalidation_bits is not None:
                values[np.asarray(signal.invalidation_bits, bool)] = np.nan
            signals.append((_with_unit(signal.name, signal.unit), values))
    return signals


@reading_as("a MATLAB file")
def read_matlab(path: Path, settings: Settings) -> list[Table]:
    from scipy.io import loadmat

    try:
        variables = loadmat(path, simplify_cells=True)
    except NotImplementedError as error:
        raise InputError("there is a MATLAB 7.3 file. Save it with -v7, or export it as CSV.") from error
    # MATLAB packs its objects into these bytes, which scipy cannot unpack.
    has_objects = variables.pop("__function_workspace__", None) is not None
    groups: dict[str, list[Signal]] = {}
    for name, value in list(variables.items()):
        if isinstance(value, list) and not _is_struct_per_row(value):  # perhaps one run after another
            groups |= {f"{name}({n})": list(_matlab_signals(name, run)) for n, run in enumerate(value, 1)}
            del variables[name]
    groups = {"": list(_matlab_signals("", variables))} | groups
    tables = _grouped(groups, settings)
    advice = "there is a MATLAB table, timetable or datetime. Export it as CSV, as with writetable."
    return _unless_no_log(tables, settings, advice if has_objects else "")


def _unless_no_log(tables: list[Table], settings: Settings, advice: str) -> list[Table]:
    """If a part of the file could not be read and the rest holds no log, say what to do about that part."""
    if advice and not any(has_roles(table.columns, settings) for table in tables):
        raise InputError(advice)
    return tables


def _matlab_signals(name: Any, value: Any, unit: Any = "") -> Iterator[Signal]:
    """The vectors in a variable. For a matrix, `name` and `unit` may be lists."""
    if isinstance(value, dict):
        yield from _struct_signals(name, value)
    elif isinstance(value, list):
        if _is_struct_per_row(value):
            yield from ((str(key), column) for key, column in pd.DataFrame(value).items())
        else:
            yield from (signal for item in value for signal in _matlab_signals(name, item))
    elif isinstance(value, np.ndarray) and value.dtype.kind in "fiu" and value.ndim <= 2 and value.size > 1:
        vectors = np.atleast_2d(value if len(value) < value.shape[-1] else value.T)
        names, units = (np.resize(np.asarray(texts, str), len(vectors)) for texts in (name, unit))
        yield from zip(map(_with_unit, names, units), vectors, strict=True)


def _is_struct_per_row(items: list[Any]) -> bool:
    return all(isinstance(item, dict) and all(map(np.isscalar, item.values())) for item in items)


def _struct_signals(name: Any, struct: dict[str, Any]) -> Iterator[Signal]:
    """A struct is one signal, with values, name and unit; or several, perhaps with a struct of units."""
    filled = {
        key.lower(): field for key, field in struct.items() if not isinstance(field, np.ndarray) or field.size
    }
    label = next((filled[key] for key in NAME_FIELDS if key in filled), name)
    units = filled.get("unit", filled.get("units", ""))
    for key, field in struct.items():
        if key.lower() in VALUE_FIELDS:
            yield from _matlab_signals(label, field, units)
        else:
            unit = units.get(key, "") if isinstance(units, dict) else ""
            yield from _matlab_signals(_within(str(name), key), field, unit)


def _within(group: str, name: str) -> str:
    """A channel in a group of set points is one, whatever its own name. Its time is still a time."""
    return f"Setpoint {name}" if SET_POINTS.fullmatch(group) and "time" not in name.lower() else name


def _with_unit(name: str, unit: str) -> str:
    return f"{name} [{unit}]" if unit else str(name)


def _clock(along: Any, unit: str | None, start: Any) -> Signal:
    """Time stamps if the recording knows when it started. Writers that do not know put 1904 or 1970."""
    suffix, hours, _ = conversion("time", unit or "s")
    if suffix != "h" or start is None or (start := pd.Timestamp(start)).year <= 1970:
        return _with_unit("Time", unit or "s"), along
    return "Time", start + pd.to_timedelta(3600 * hours * along, unit="s")


def _grouped(groups: dict[str, list[Signal]], settings: Settings) -> list[Table]:
    """Groups stand side by side. Where they repeat a whole log's channels, they follow like sheets."""
    sheets: dict[int, dict[str, list[Signal]]] = defaultdict(dict)
    seen: Counter[tuple[str, ...]] = Counter()
    for name, signals in groups.items():
        if channels := tuple(header for header, _ in signals):
            seen[channels] += 1
            sheets[seen[channels]][name] = signals
    if len(sheets) > 1:
        tables = [_side_by_side(some, settings, ", ".join(filter(None, some))) for some in sheets.values()]
        if has_roles(tables[1].columns, settings):
            return tables
    return [_side_by_side(groups, settings)] if sheets else []


def _side_by_side(groups: dict[str, list[Signal]], settings: Settings, sheet: str = "") -> Table:
    return signals_table([signal for signals in groups.values() for signal in signals], settings, sheet)


def _extra(package: str) -> Any:
    try:
        return import_module(package.lower())
    except ImportError as error:
        raise InputError(f"the format needs {package}. Install it with: pip install {package}") from error
