"""The curves and spectra of one stack, each with its age, from the files that people keep them in."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pemlife.arguments import argument
from pemlife.core import InputError
from pemlife.logs.headers import listed
from pemlife.logs.series.ages import AgeUnit, age_text
from pemlife.logs.series.directions import in_one_direction
from pemlife.logs.series.pieces import Piece, read_pieces
from pemlife.logs.series.spectra import Spectrum, each_sweep, is_spectrum, spectrum_of
from pemlife.logs.series.sweeps import Curve, curve_of
from pemlife.logs.series.wide import side_by_side

# FC2, "MEA 7" or StackB, but not stack_500h.
STACK_NAME = re.compile(r"(?i:stack|sample|(?<![a-z])(?:fc|mea|sn))[ _-]?(\d+|[A-Z])(?![A-Za-z\d])")


@dataclass(frozen=True)
class Measurements:
    """Curves and spectra in order of age. Each `age_h` counts cycles if `age_unit` says so."""

    curves: tuple[Curve, ...]
    spectra: tuple[Spectrum, ...]
    age_unit: AgeUnit
    notes: tuple[str, ...]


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
    spectra = list({(piece.folder, piece.name): piece for piece in spectra}.values())  # named both ways
    named = [*found, *spectra]
    spectra = [spectrum for piece in spectra for spectrum in side_by_side(piece)]
    sweeps = [sweep for piece in found if not is_spectrum(piece) for sweep in side_by_side(piece)]
    if not sweeps:
        raise InputError("There is no polarization curve among the files. Subfolders are not searched.")
    by_file = [each_sweep(piece, columns) for piece in spectra]
    if impedance_ages_h is not None and len(impedance_ages_h) == len(by_file):
        impedance_ages_h = [age for age, own in zip(impedance_ages_h, by_file, strict=True) for _ in own]
    spectra = [spectrum for own in by_file for spectrum in own]

    sweeps = _in_order_of_ages(sweeps, ages_h)
    sweep_ages = _ages(sweeps, ages_h, "ages_h")
    if impedance_ages_h is None and ages_h is not None:
        impedance_ages_h = _ages_like_the_curves(spectra, sweeps, sweep_ages)
    spectrum_ages = _ages(spectra, impedance_ages_h, "impedance_ages_h")
    unit = _one_unit([*sweeps, *spectra], age_unit)
    _check_distinct(sweeps, sweep_ages, unit)
    _check_one_stack(named)

    read, noted = [], defaultdict(list)
    for piece, age in sorted(zip(sweeps, sweep_ages, strict=True), key=lambda pair: pair[1]):
        curve, own_notes = curve_of(piece, age, columns, area_cm2)
        read.append(curve)
        for note in own_notes:
            noted[note].append(piece.name)
    notes += [
        note if len(names) == len(read) else f"{', '.join(names)}: {note}" for note, names in noted.items()
    ]
    read, on_directions = in_one_direction(read)
    notes = on_directions + notes
    if ages_h is None and any(piece.age and not piece.age.certain for piece in sweeps):
        ages = [f"{curve.name}: {age_text(curve.age_h, unit)}" for curve in read]
        notes.append(f"Took a number in each name for the age: {listed(ages)}.")
    measured = [spectrum_of(*pair, columns) for pair in zip(spectra, spectrum_ages, strict=True)]
    measured.sort(key=lambda spectrum: spectrum.age_h)
    return Measurements(tuple(read), tuple(measured), unit, tuple(dict.fromkeys([*notes, *passed_over])))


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


def _check_one_stack(pieces: Sequence[Piece]) -> None:
    """Refuse files, or folders, such as FC1_T48 beside FC2_T35. In FC_500, the number is the age."""
    files = {piece.name: piece.age.rest for piece in pieces if piece.age}
    folders = {piece.folder.name: piece.folder.name for piece in pieces if piece.folder}
    for labels in files, folders:
        found = {name: STACK_NAME.search(label) for name, label in labels.items()}
        stacks = {stack[1].lstrip("0"): name for name, stack in found.items() if stack}
        if len(stacks) > 1:
            raise InputError(
                f"{listed(list(stacks.values()), 4)} are named for different stacks. Give the curves and "
                "spectra of one stack, under one name."
            )
