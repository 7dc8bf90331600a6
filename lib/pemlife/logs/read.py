"""The one reader of logs and polarization curves."""

from dataclasses import dataclass

import pandas as pd

from pemlife.core import InputError
from pemlife.logs.headers import Options, listed, names_in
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


def _load_positive(frame: pd.DataFrame, notes: list[str]) -> Log:
    if load_sign(frame["current_a"].to_numpy()) < 0:
        frame, notes = frame.assign(current_a=-frame["current_a"]), [*notes, FLIPPED]
    return Log(frame.reset_index(drop=True), tuple(notes))
