"""What test stands and vehicles write: TDMS, MDF and MATLAB files."""

from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pemlife.core import InputError
from pemlife.logs.formats.tables import Table, reading_as, signals_table
from pemlife.logs.headers import NotALog
from pemlife.logs.headers.settings import Settings

Signal = tuple[str, Any]  # a header, and an array
NAME_FIELDS = ("name", "label", "names", "labels", "header", "headers", "columns")  # in a MATLAB struct
VALUE_FIELDS = ("data", "value", "values", "y")


@reading_as("a TDMS file")
def read_tdms(path: Path, settings: Settings) -> list[Table]:
    groups: dict[str, list[Signal]] = {}
    for group in _extra("npTDMS").TdmsFile.read(path).groups():
        signals, last_timing = groups.setdefault(group.name, []), None
        for channel in group.channels():
            about = channel.properties
            step_s, offset_s = about.get("wf_increment"), about.get("wf_start_offset", 0)
            timing = step_s, offset_s, about.get("wf_start_time")
            if step_s and timing != last_timing:
                signals.append(
                    _clock(offset_s + step_s * np.arange(len(channel)), about.get("wf_start_time"))
                )
            unit = about.get("unit_string") or about.get("NI_UnitDescription") or about.get("unit", "")
            signals.append((_with_unit(channel.name, unit), channel[:]))
            last_timing = timing
    return _grouped(groups, settings)


@reading_as("an MDF file")
def read_mdf(path: Path, settings: Settings) -> list[Table]:
    groups: dict[str, list[Signal]] = {}
    with _extra("asammdf").MDF(path) as file:
        for signal in file.iter_channels():
            if signal.samples.ndim == 1 and signal.samples.dtype.kind in "fiu":
                clock = _clock(signal.timestamps, file.start_time)
                values = signal.samples.astype(float)
                if signal.invalidation_bits is not None:
                    values[np.asarray(signal.invalidation_bits, bool)] = np.nan
                group = groups.setdefault(f"group {signal.group_index + 1}", [clock])
                group.append((_with_unit(signal.name, signal.unit), values))
    return _grouped(groups, settings)


@reading_as("a MATLAB file")
def read_matlab(path: Path, settings: Settings) -> list[Table]:
    from scipy.io import loadmat

    try:
        variables = loadmat(path, simplify_cells=True)
    except NotImplementedError as error:
        raise InputError("there is a MATLAB 7.3 file. Save it with -v7, or export it as CSV.") from error
    if not (signals := list(_matlab_signals("", variables))):
        raise NotALog("there is no array of numbers. Export a MATLAB table or timetable with writetable.")
    return [signals_table(signals, settings)]


def _matlab_signals(name: Any, value: Any, unit: Any = "") -> Iterator[Signal]:
    """The vectors in a variable. For a matrix, `name` and `unit` may be lists."""
    if isinstance(value, dict):
        yield from _struct_signals(name, value)
    elif isinstance(value, list):
        is_struct_per_row = all(
            isinstance(item, dict) and all(map(np.isscalar, item.values())) for item in value
        )
        if is_struct_per_row:
            yield from ((str(key), column) for key, column in pd.DataFrame(value).items())
        else:
            yield from (signal for item in value for signal in _matlab_signals(name, item))
    elif isinstance(value, np.ndarray) and value.dtype.kind in "fiu" and value.ndim <= 2 and value.size > 1:
        vectors = np.atleast_2d(value if len(value) < value.shape[-1] else value.T)
        names, units = (np.resize(np.asarray(texts, str), len(vectors)) for texts in (name, unit))
        yield from zip(map(_with_unit, names, units), vectors, strict=True)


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
            yield from _matlab_signals(key, field, units.get(key, "") if isinstance(units, dict) else "")


def _with_unit(name: str, unit: str) -> str:
    return f"{name} [{unit}]" if unit else str(name)


def _clock(seconds: Any, start: Any) -> Signal:
    """Time stamps if the recording knows when it started. Writers that do not know put 1904 or 1970."""
    if start is None or (start := pd.Timestamp(start)).year <= 1970:
        return "Time [s]", seconds
    return "Time", start + pd.to_timedelta(seconds, unit="s")


def _grouped(groups: dict[str, list[Signal]], settings: Settings) -> list[Table]:
    """Groups that repeat the same channels follow each other, like sheets. Others stand side by side."""
    channels = [tuple(name for name, _ in signals) for signals in groups.values() if signals]
    if len(set(channels)) < len(channels):
        return [signals_table(signals, settings, name) for name, signals in groups.items() if signals]
    return [signals_table([signal for signals in groups.values() for signal in signals], settings)]


def _extra(package: str) -> Any:
    try:
        return import_module(package.lower())
    except ImportError as error:
        raise InputError(f"the format needs {package}. Install it with: pip install {package}") from error
