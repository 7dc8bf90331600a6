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
from pemlife.logs.ages import Age, AgeUnit, age_in, age_text
from pemlife.logs.headers import Column
from pemlife.logs.pieces import (
    FEWEST_ROWS,
    Piece,
    asked_for,
    load_in_header,
    naming,
    read_pieces,
    reader_options,
)
from pemlife.logs.read import read_curve
from pemlife.logs.spectra import Spectrum, is_spectrum, spectrum_of
from pemlife.logs.units import spelling, split_header

RESISTANCE = re.compile(r"hfr|asr|ohmic|rohm|highfreq|membrane|internal|^(stack|cell)?(r|rhf|resistance|ir)$")
RESISTANCE_NAME = re.compile(r"^(hfr|asr)$")  # these can be nothing else, whatever their unit


@dataclass(frozen=True)
class Curve:
    """Rows of `current_a` and `voltage_v`, with `resistance_ohm` or `resistance_ohm_cm2` if measured."""

    name: str
    age_h: float
    frame: pd.DataFrame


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
        read.append(Curve(piece.name, age, frame))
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
    if not _are_ages(list(ages.values())):
        return [piece]

    def label(age: Age) -> str:
        return "EOL" if np.isnan(age.value) else f"{age.value:g}"

    curves = []
    for name in dict.fromkeys(map(label, ages.values())):
        own = [column for column, age in ages.items() if label(age) == name]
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


def _are_ages(ages: Sequence[Age]) -> bool:
    """Whether the numbers in a table's headers are ages. Those of U1, U2 and U3 are cells."""
    if len({str(age.value) for age in ages if age.certain}) >= 2:
        return True
    distinct = np.unique([age.value for age in ages])
    return len(distinct) >= 2 and distinct[0] == 0 and bool(np.all(np.diff(distinct) > 1))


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


def _curve_frame(
    piece: Piece, columns: Mapping[str, str], area_cm2: float | None
) -> tuple[pd.DataFrame, list[str]]:
    """The piece through the reader of curves, with its resistance under one name."""
    with naming(piece.name):
        chosen = asked_for(piece.numbers, "resistance", columns)
        headers = []
        for column in piece.numbers:
            if chosen and column.position == chosen.position:
                headers.append(f"resistance [{chosen.unit}]")
            elif spelling(column.unit) and split_header(column.header)[1] != column.unit:
                headers.append(f"{column.header} [{column.unit}]")
            else:
                headers.append(column.header)
        table = pd.DataFrame(np.column_stack(list(piece.numbers.values())), columns=headers)
        options = {role: name for role, name in reader_options(columns).items() if "sheet" not in role}
        curve = read_curve(table.dropna(how="all"), options, area_cm2)
    frame, notes = curve.frame, [note for note in curve.notes if not note.startswith("Read ")]
    for unit in ("ohm_cm2", "ohm"):
        names = [name.removesuffix(f"_{unit}") for name in frame if name.endswith(f"_{unit}")]
        fitting = [name for name in names if RESISTANCE.search(name.replace("_", ""))]
        best = ["resistance"] if chosen else [name for name in fitting if "hfr" in name] or fitting
        if best and best[0] in names:
            measured = frame[[f"{name}_{unit}" for name in best]].mean(axis=1)
            frame = frame.drop(columns=frame.filter(like="_ohm").columns)
            return frame.assign(**{f"resistance_{unit}": measured}), notes
    if unread := chosen or next(
        (column for column in piece.numbers if RESISTANCE_NAME.search(column.key)), None
    ):
        raise InputError(
            f"In {piece.name}, the unit of the resistance {unread.header!r} is not known. State it as Ω, mΩ, "
            f"Ω·cm² or mΩ·cm², as in {column_setting('resistance', f'{unread.header} [mOhm cm2]')}."
        )
    return frame, notes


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
                f"{argument(name)}."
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
