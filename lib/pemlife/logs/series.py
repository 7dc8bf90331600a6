"""The curves and spectra of one stack, each with its age, from the files that people keep them in."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pemlife.arguments import argument, column_setting
from pemlife.core import InputError
from pemlife.logs.ages import WORN, Age, AgeUnit, age_in, age_text
from pemlife.logs.headers import Column, listed
from pemlife.logs.pieces import (
    FEWEST_ROWS,
    Piece,
    asked_for,
    load_in_header,
    naming,
    read_pieces,
    reader_options,
    values_of,
)
from pemlife.logs.read import read_curve
from pemlife.logs.spectra import Spectrum, is_spectrum, spectrum_of
from pemlife.logs.units import spelling, split_header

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


@dataclass(frozen=True, repr=False)
class Measurements:
    """Curves and spectra in order of age. Each `age_h` counts cycles if `age_unit` says so."""

    curves: tuple[Curve, ...]
    spectra: tuple[Spectrum, ...]
    age_unit: AgeUnit
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        last = age_text(self.curves[-1].age_h, self.age_unit)
        return f"{len(self.curves)} curves up to {last}, and {len(self.spectra)} spectra"


def read_series(
    curves: Any,
    impedance: Any = (),
    ages_h: Sequence[float] | None = None,
    impedance_ages_h: Sequence[float] | None = None,
    age_unit: AgeUnit | None = None,
    columns: Mapping[str, str] | None = None,
    area_cm2: float | None = None,
) -> Measurements:
    """Read files, folders or frames, or mappings from age to one. Spectra may lie among the curves."""
    columns = dict(columns or {})
    found, notes = read_pieces(curves, columns)
    spectrum_columns = {role: name for role, name in columns.items() if role not in ("current", "voltage")}
    spectra, passed_over = read_pieces(() if impedance is None else impedance, spectrum_columns)
    spectra += [piece for piece in found if is_spectrum(piece)]
    spectra = [spectrum for piece in spectra for spectrum in _side_by_side(piece)]
    spectra = list({(piece.name, str(piece.age)): piece for piece in spectra}.values())  # named both ways
    sweeps = [sweep for piece in found if not is_spectrum(piece) for sweep in _side_by_side(piece)]
    if not sweeps:
        raise InputError("There is no polarization curve among the files.")

    sweeps = _in_order_of_ages(sweeps, ages_h)
    sweep_ages = _ages(sweeps, ages_h, "ages_h")
    if impedance_ages_h is None and ages_h is not None:
        impedance_ages_h = _ages_like_the_curves(spectra, sweeps, sweep_ages)
    spectrum_ages = _ages(spectra, impedance_ages_h, "impedance_ages_h")
    unit = _one_unit([*sweeps, *spectra], age_unit)
    _check_distinct(sweeps, sweep_ages, unit)

    read, noted = [], defaultdict(list)
    for piece, age in sorted(zip(sweeps, sweep_ages, strict=True), key=lambda pair: pair[1]):
        frame, own_notes = _curve_frame(piece, columns, area_cm2)
        read.append(Curve(piece.name, age, frame, _maybe_per_cell(piece)))
        for note in own_notes:
            noted[note].append(piece.name)
    notes += [
        note if len(names) == len(read) else f"{', '.join(names)}: {note}" for note, names in noted.items()
    ]
    measured = [spectrum_of(*pair, columns) for pair in zip(spectra, spectrum_ages, strict=True)]
    measured.sort(key=lambda spectrum: spectrum.age_h)
    return Measurements(tuple(read), tuple(measured), unit, tuple(dict.fromkeys([*notes, *passed_over])))


def _side_by_side(piece: Piece) -> list[Piece]:
    """A wide table's curves, whose ages are in its headers. Any other table is one curve."""
    loads = {column: load for column in piece.numbers if (load := load_in_header(column))}
    if len(loads) >= FEWEST_ROWS:
        return [_from_one_row(piece, loads)]
    with naming(piece.name):
        ages = {column: age for column in piece.numbers if (age := _header_age(column))}
    if not _are_ages(ages, piece):
        return [piece]

    def label(column: Column) -> str:
        word = WORN.search(column.header)
        return word[0] if word and np.isnan(ages[column].value) else f"{ages[column].value:g}"

    curves = []
    for name in dict.fromkeys(map(label, ages)):
        own = [column for column in ages if label(column) == name]
        shared: dict[str, Column] = {}
        for column in piece.numbers:  # where a header repeats, the curve's own is the nearest on its left
            if column not in ages and (column.header not in shared or column.position < own[-1].position):
                shared[column.header] = column
        numbers = {column: piece.numbers[column] for column in shared.values()}
        numbers |= {_without_age(column, ages[column]): piece.numbers[column] for column in own}
        curves.append(Piece(f"{piece.name}, column {own[0].header}", numbers, ages[own[0]]))
    return curves


def _header_age(column: Column) -> Age | None:
    return None if column.header.startswith("#") else age_in(column.header)


def _are_ages(ages: Mapping[Column, Age], piece: Piece) -> bool:
    """Whether the numbers in a table's headers are ages. Those of U1 and U2, or 1 and 2, are cells."""
    counts_cells = {1, 2} <= {age.value for age in ages.values() if age.unit is None}
    if len({str(age.value) for age in ages.values() if age.certain}) >= 2 and not counts_cells:
        return True
    numbered = [age.value for column, age in ages.items() if column.conversion.suffix in ("v", "")]
    steps = np.diff(np.unique(numbered))
    has_own_voltage = any(column.conversion.suffix == "v" for column in piece.numbers if column not in ages)
    return bool(steps.size and np.all(steps > 1) and not has_own_voltage)


def _without_age(column: Column, age: Age) -> Column:
    """A wide table's column under an ordinary header. One that says only its age holds volts."""
    name, unit = split_header(re.sub(r"[(\[]\s*[)\]]|[(\[]\s*$", "", age.rest).strip(" _@,-"))
    for stated in (unit, column.unit, name):
        renamed = replace(column, unit=stated if spelling(stated) else "")
        if renamed.conversion.suffix not in ("", "h"):
            break
    else:
        renamed = replace(column, unit="V")
    roles = {"v": "voltage", "a": "current", "a_cm2": "current"}
    header = roles.get(renamed.conversion.suffix, name.strip(" _@,-") or "resistance")
    return replace(renamed, header=header, name=header.lower())


def _from_one_row(piece: Piece, loads: Mapping[Column, tuple[float, str]]) -> Piece:
    """The curve in a table that has a row for each age and a column for each current."""
    current_unit = next(iter(loads.values()))[1]
    voltage_unit = "mV" if any("mV" in f"{column.header} {column.unit}" for column in loads) else "V"
    rows = len(next(iter(piece.numbers.values())))
    numbers = {
        Column(0, "current", "current", current_unit): np.repeat([load for load, _ in loads.values()], rows),
        Column(1, "voltage", "voltage", voltage_unit): np.concatenate([piece.numbers[c] for c in loads]),
    }
    return replace(piece, numbers=numbers)


def _maybe_per_cell(piece: Piece) -> bool:
    units = {column: column.conversion.suffix for column in piece.numbers}
    return any(unit == "a_cm2" or (unit == "v" and "cell" in column.key) for column, unit in units.items())


def _curve_frame(
    piece: Piece, columns: Mapping[str, str], area_cm2: float | None
) -> tuple[pd.DataFrame, list[str]]:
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
    return frame, notes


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
    named = [column for column in found if OHMIC.search(column.name)]
    if not named and len(found) > 1:
        raise InputError(
            f"The ohmic resistance could be {listed([column.header for column in found])}. Choose one, as in "
            f"{column_setting('resistance', found[0].header)}."
        )
    found = named or found
    return [column for column in found if column.conversion.suffix == found[0].conversion.suffix]


def _in_order_of_ages(sweeps: list[Piece], ages_h: Sequence[float] | None) -> list[Piece]:
    """A shell lists curve_10 before curve_2. Rising ages for files in that order are meant for 2, then 10."""
    names = [piece.name for piece in sweeps]
    numbered_alike = len({re.sub(r"\d+", "", name) for name in names}) == 1
    if ages_h is None or list(ages_h) != sorted(ages_h) or names != sorted(names) or not numbered_alike:
        return sweeps
    return sorted(sweeps, key=lambda piece: [int(digits) for digits in re.findall(r"\d+", piece.name)])


def _ages(pieces: Sequence[Piece], given: Sequence[float] | None, name: str) -> list[float]:
    if given is not None and len(given) != len(pieces):
        found = "; ".join(piece.name for piece in pieces) or "none"
        raise InputError(f"{argument(name)} has {len(given)} ages for {len(pieces)} measurements: {found}.")
    for piece in pieces if given is None else ():
        if piece.age is None or np.isnan(piece.age.value):
            raise InputError(
                f"{piece.name} has no age. End its name with one, as in sweep_500h.csv, or give "
                f"{argument(name)}. A file of several ages needs them in a column or in its headers."
            )
    ages = [piece.age.value for piece in pieces if piece.age] if given is None else [*map(float, given)]
    if not all(0 <= age < np.inf for age in ages):
        raise InputError("Each age must be a number from zero up.")
    return ages


def _ages_like_the_curves(
    spectra: Sequence[Piece], sweeps: Sequence[Piece], sweep_ages: Sequence[float]
) -> list[float] | None:
    """Where the curves' ages were given: a spectrum that is numbered as a curve is has that curve's age."""
    by_number = {piece.age.value: age for piece, age in zip(sweeps, sweep_ages, strict=True) if piece.age}
    numbers = [piece.age.value if piece.age else np.nan for piece in spectra]
    if len(by_number) == len(sweeps) and all(number in by_number for number in numbers):
        return [by_number[number] for number in numbers]
    names_tell_nothing = np.isnan(numbers).any() or len(set(numbers)) == 1
    return list(sweep_ages) if names_tell_nothing and len(spectra) == len(sweeps) else None


def _one_unit(pieces: Sequence[Piece], given: AgeUnit | None) -> AgeUnit:
    if given not in (None, "hours", "cycles"):
        raise InputError(f"{argument('age_unit')} must be hours or cycles, not {given!r}.")
    stated = {piece.age.unit: piece.name for piece in pieces if piece.age and piece.age.unit}
    if given is None and len(stated) > 1:
        raise InputError(
            f"{stated['hours']} counts hours and {stated['cycles']} counts cycles. Give all ages in one "
            f"unit, with {argument('ages_h')} and {argument('age_unit')}."
        )
    return given or next(iter(stated), "hours")


def _check_distinct(sweeps: Sequence[Piece], ages: Sequence[float], unit: AgeUnit) -> None:
    seen: dict[float, str] = {}
    for piece, age in zip(sweeps, ages, strict=True):
        if age in seen:
            raise InputError(
                f"{seen[age]} and {piece.name} are both at {age_text(age, unit)}. Give one curve for each "
                f"age of one stack, or their ages with {argument('ages_h')}."
            )
        seen[age] = piece.name
