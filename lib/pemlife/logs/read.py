"""The one reader of logs and polarization curves."""

from dataclasses import dataclass

import pandas as pd

from pemlife.core import FloatArray, InputError
from pemlife.logs.headers import Column, Options, listed, names_in
from pemlife.logs.parts import (
    Source,
    blaming,
    checked_options,
    chunks,
    describe,
    list_parts,
    open_part,
)
from pemlife.logs.scan import (
    FLIPPED,
    Scan,
    check_rows,
    compare_cells,
    left_out_notes,
    load_sign,
    scan_log,
    usable,
)
from pemlife.logs.scan import cell_voltages as cell_voltages
from pemlife.logs.tables import open_table
from pemlife.logs.values import numbers


@dataclass(frozen=True)
class Log:
    """A frame with units in its column names, and sentences that say what was read."""

    frame: pd.DataFrame
    notes: tuple[str, ...]


def read_log(source: Source, columns: Options | None = None, area_cm2: float | None = None) -> Log:
    """Read a file, a folder, a list of parts or a frame into `time_h`, `current_a`, `voltage_v` and more.

    `columns` settles what the headers leave open, as in {"voltage": "Ustack [mV]", "date": "day-first"}.
    Rows come out in time order, with a positive current under load. Spikes and idle rows stay in.
    """
    scan = scan_log(source, lambda block: block, checked_options(columns, area_cm2), in_memory=True)
    return _load_positive(scan.pieces[0], scan.notes)


def read_duty(source: Source, columns: Options | None = None) -> Log:
    """Read a planned or logged duty into `time_h` and `current_a`. It needs no voltage."""
    scan = scan_log(source, lambda block: block, columns, None, False, True, ("time", "current"))
    return _load_positive(scan.pieces[0][["time_h", "current_a"]], scan.notes)


def read_curve(source: Source, columns: Options | None = None, area_cm2: float | None = None) -> Log:
    """Read a polarization curve into `current_a` and `voltage_v`, in the order measured.

    One `columns` mapping serves a log and its curve: names that the curve lacks are passed over, and
    "curve-current", "curve-voltage" and "curve-sheet" name the curve's own.
    """
    options, scan = checked_options(columns, area_cm2), Scan()
    frames: list[pd.DataFrame] = []
    parts = list_parts(source)
    if len(parts) > 1 and parts[0][2]:
        raise InputError(f"The folder holds several files: {listed([p[0] for p in parts])}. Name the curve.")
    for name, item, _ in parts:
        with blaming(name):
            own: dict[str, str] = {key: options[key] for key in ("area", "decimal") if key in options}
            named = {key: options.get(f"curve-{key}") or options.get(key) for key in ("current", "voltage")}
            if sheet := options.get("curve-sheet") or options.get("sheet"):
                own["sheet"] = sheet
            table = open_table(item, own | {role: text for role, text in named.items() if text})
            for role, text in named.items():
                if text and (f"curve-{role}" in options or names_in(table.columns, text)):
                    own[role] = text
                elif text:
                    scan.notes.append(f"The curve has no column {text!r}, so its own headers were used.")
            part = open_part(table, ("current", "voltage"), own)
            frames += chunks(part, str)
            scan.notes += describe(part)
    frame = usable(pd.concat(frames, ignore_index=True), scan) if frames else pd.DataFrame()
    scan.rows = len(frame)
    check_rows(scan, [part[0] for part in parts])
    compare_cells(frame, "the curve", scan)
    notes = [
        *dict.fromkeys(scan.notes),
        f"Read {scan.rows:,} rows of the curve.",
        *left_out_notes(scan.left_out),
    ]
    return _load_positive(frame, notes)


def read_numbers(source: Source, columns: Options | None = None) -> dict[Column, FloatArray]:
    """Every column of one table as it is written, with NaN where a cell holds no number."""
    name, item, _ = list_parts(source)[0]
    with blaming(name):
        table = open_table(item, checked_options(columns, None))
        cells = pd.concat(table.chunks(table.columns), ignore_index=True)
        return {c: numbers(cells[c.position], table.mark, c.unit, False) for c in table.columns}


def _load_positive(frame: pd.DataFrame, notes: list[str]) -> Log:
    if load_sign(frame["current_a"].to_numpy()) < 0:
        frame, notes = frame.assign(current_a=-frame["current_a"]), [*notes, FLIPPED]
    return Log(frame.reset_index(drop=True), tuple(notes))
