"""Wide tables, which have their ages or their currents in the headers."""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from pemlife.logs.headers import Column
from pemlife.logs.headers.units import spelling, split_header
from pemlife.logs.series.ages import WORN, Age, age_in
from pemlife.logs.series.pieces import Piece, loads_in_headers, naming


def side_by_side(piece: Piece) -> list[Piece]:
    """A wide table's measurements, whose ages are in its headers. Any other table is one measurement."""
    if loads := loads_in_headers(piece.numbers):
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
        if np.isnan([piece.numbers[column] for column in own]).all():  # an age that is planned, not measured
            continue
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
