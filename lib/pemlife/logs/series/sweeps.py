"""One polarization curve of a series, with the resistance that was measured along it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pemlife.arguments import column_setting
from pemlife.core import InputError
from pemlife.logs.headers import Column, listed
from pemlife.logs.headers.roles import is_known
from pemlife.logs.headers.units import spelling, split_header
from pemlife.logs.read import read_curve
from pemlife.logs.series.pieces import Piece, asked_for, naming, reader_options, values_of
from pemlife.logs.series.spectra import impedance_columns

OHMIC = re.compile(r"hfr|hf|asr|ohmic|high_?freq")
OTHER_RESISTANCE = re.compile(r"load|insul|isol|shunt|contact|imag|lfr|polari|total|transfer|^r_?ct|^im(_|$)")


@dataclass(frozen=True)
class Curve:
    """Rows of `current_a` and `voltage_v`, with `resistance_ohm` or `resistance_ohm_cm2` if measured.

    `maybe_per_cell` is set where the headers speak of a cell's voltage, or of a current per area.
    """

    name: str
    age_h: float
    frame: pd.DataFrame
    maybe_per_cell: bool


def curve_of(
    piece: Piece, age_h: float, columns: Mapping[str, str], area_cm2: float | None
) -> tuple[Curve, list[str]]:
    """The piece through the reader of curves, with its resistance under one name, and the notes."""
    options = {role: name for role, name in reader_options(columns).items() if "sheet" not in role}
    voltages = [column for column in piece.numbers if column.conversion.suffix == "v"]
    if len(voltages) == 1:  # even a mean of the cells, which a log would pass over
        options.setdefault("voltage", f"#{list(piece.numbers).index(voltages[0]) + 1}")
    with naming(piece.name):
        resistances = _resistance_columns(piece, columns)
        headers, values = [*map(_with_unit, piece.numbers)], [*piece.numbers.values()]
        unit = resistances[0].conversion.suffix if resistances else ""
        if resistances:
            measured = [values_of(piece.numbers, column) * column.conversion.scale for column in resistances]
            headers.append(f"measured [{unit}]")
            values.append(np.mean(measured, axis=0))
        table = pd.DataFrame(np.column_stack(values), columns=headers)
        clocks = [x for c, x in piece.numbers.items() if is_known(c, "time") and c.conversion.suffix == "h"]
        if clocks and np.nansum(np.sign(np.diff(clocks[0]))) < 0:  # the newest row is first
            table = table[::-1]
        curve = read_curve(table.dropna(how="all"), options, area_cm2)
    frame = curve.frame.drop(columns=curve.frame.filter(like="_ohm").columns)
    notes = [note for note in curve.notes if not note.startswith(("Read ", "Also took"))]
    if resistances:
        resistance = curve.frame[f"measured_{unit}"]
        # An electronic load may log its own resistance, which is the voltage over the current.
        if not np.isclose((resistance * frame.current_a / frame.voltage_v).median(), 1, atol=0.05):
            frame[f"resistance_{unit}"] = resistance
            notes.append(
                f"Took the ohmic resistance from {listed([column.header for column in resistances])}."
            )
    elif unread := [column.header for column in piece.numbers if column.key in ("hfr", "asr", "resistance")]:
        notes.append(
            f"The unit of {unread[0]!r} is not known, so it was not used. State it, as in "
            f"{column_setting('resistance', f'{unread[0]} [mOhm cm2]')}."
        )
    per_area = any(column.conversion.suffix == "a_cm2" for column in piece.numbers)
    maybe_per_cell = per_area or any("cell" in column.key for column in voltages)
    return Curve(piece.name, age_h, frame, maybe_per_cell), notes


def _with_unit(column: Column) -> str:
    """The header, with its unit if that stood in a row of its own."""
    apart = spelling(column.unit) and split_header(column.header)[1] != column.unit
    return f"{column.header} [{column.unit}]" if apart else column.header


def _resistance_columns(piece: Piece, columns: Mapping[str, str]) -> list[Column]:
    """The column of the ohmic resistance, or several in one unit that are to be averaged."""
    units = ("ohm", "ohm_cm2")
    if chosen := asked_for(piece.numbers, "resistance", columns):
        if chosen.conversion.suffix not in units:
            raise InputError(f"State the unit of {chosen.header!r} as Ω, mΩ, Ω·cm² or mΩ·cm².")
        return [chosen]
    found = [c for c in piece.numbers if c.conversion.suffix in units and not OTHER_RESISTANCE.search(c.name)]
    found = [column for column in found if column not in impedance_columns(piece)]
    named = [column for column in found if OHMIC.search(column.name)]
    if not named and len(found) > 1:
        raise InputError(
            f"The ohmic resistance could be {listed([column.header for column in found])}. Choose one, as in "
            f"{column_setting('resistance', found[0].header)}."
        )
    found = named or found
    return [column for column in found if column.conversion.suffix == found[0].conversion.suffix]
