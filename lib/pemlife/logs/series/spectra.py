"""Impedance spectra: a frequency with the real and imaginary parts, or with the modulus and the phase."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pemlife.arguments import column_setting
from pemlife.core import FloatArray, InputError
from pemlife.logs.headers import Column
from pemlife.logs.headers.roles import is_known
from pemlife.logs.series.pieces import Numbers, Piece, asked_for, naming, values_of

# Each is matched against a header in lower case, without its unit, signs, spaces and brackets.
PARTS = {
    "frequency": r"f|freq(uency)?|hz",
    "real": r"z?re(al)?(part|teil)?(of)?z?|(z|impedance)'a?|zr|zprime|z1|rs?|resistance",
    "imaginary": r"(neg|minus)?(z?im(g|ag(inary|inr)?)?(part|teil)?(of)?z?(neg)?"
    r"|(z|impedance)''b?|zi|zdoubleprime|z2|i|xs?|reactance)",
    "modulus": r"z|z?(mod|mag|abs)(ulus|nitude)?z?|impedance",
    "phase": r"z?(phase|phz|phi|theta)(angle)?z?(deg|degrees?|rad)?",
}
FEWEST_FREQUENCIES = 6
SWEPT_CURRENT, SWEPT_VOLTAGE = 0.5, 0.1  # along a curve, each moves by this share of its highest value


@dataclass(frozen=True, repr=False)
class Spectrum:
    """From the highest frequency down. `height` is −Im Z, so the arcs stand above the real axis.

    `unit` is "ohm" or "ohm_cm2", as measured: it may be the whole stack's or one cell's.
    """

    name: str
    age_h: float
    frequency_hz: FloatArray
    real: FloatArray
    height: FloatArray
    unit: str

    def __repr__(self) -> str:
        highest, lowest = self.frequency_hz[[0, -1]]
        return f"Spectrum {self.name}: {len(self.real)} frequencies from {highest:g} to {lowest:g} Hz"

    def scaled(self, factor: float, unit: str) -> "Spectrum":
        return replace(self, real=factor * self.real, height=factor * self.height, unit=unit)


def impedance_columns(piece: Piece) -> list[Column]:
    """The columns of a swept frequency. A curve may log the one frequency of its resistance meter."""
    frequency = _find(piece.numbers, "frequency", {})
    frequency_hz = values_of(piece.numbers, frequency) if frequency else np.zeros(0)
    if len(np.unique(frequency_hz[frequency_hz > 0])) < FEWEST_FREQUENCIES:
        return []
    found = [column for part in PARTS if (column := _find(piece.numbers, part, {}))]
    return [column for column in found if not is_known(column, "current")]  # "I" may be either


def is_spectrum(piece: Piece) -> bool:
    """Whether it sweeps a frequency and not the load. A Scribner station sweeps both in one file."""
    if not (columns := impedance_columns(piece)):
        return False
    frequency_hz = pd.Series(values_of(piece.numbers, columns[0]))
    if not columns[0].name:  # without a header, only the steps by decades tell a frequency
        return bool(frequency_hz.median() < frequency_hz.max() / 10)

    def is_swept(role: str, least_share: float) -> bool:
        return any(
            np.ptp(np.nanquantile(values, [0.05, 0.95])) > least_share * np.nanmax(np.abs(values))
            for column, values in piece.numbers.items()
            if is_known(column, role) and "|" not in column.header  # |I| is the amplitude
        )

    return not (is_swept("current", SWEPT_CURRENT) and is_swept("voltage", SWEPT_VOLTAGE))


def each_sweep(piece: Piece, columns: Mapping[str, str]) -> list[Piece]:
    """A file may hold many spectra, as EC-Lab's cycles. The next starts where the frequency jumps back."""
    with naming(piece.name):
        frequency_hz = values_of(piece.numbers, _needed(piece.numbers, "frequency", columns))
    rows = np.flatnonzero(frequency_hz > 0)
    decades = np.log10(frequency_hz[rows])
    jumps = np.abs(np.diff(decades)) > (decades.max(initial=0) - decades.min(initial=np.inf)) / 2
    sweeps = np.split(rows, np.flatnonzero(jumps) + 1)
    whole = [sweep for sweep in sweeps if len(sweep) >= FEWEST_FREQUENCIES]  # the last may be broken off
    if len(sweeps) == 1 or len(whole) < len(sweeps) - 1:
        return [piece]
    return [
        Piece(
            f"{piece.name}, sweep {n}", {c: values[sweep] for c, values in piece.numbers.items()}, piece.age
        )
        for n, sweep in enumerate(whole, 1)
    ]


def spectrum_of(piece: Piece, age_h: float, columns: Mapping[str, str]) -> Spectrum:
    """The piece as a spectrum. An impedance without a unit is in Ω."""
    with naming(piece.name):
        frequency_hz = _converted(piece.numbers, _needed(piece.numbers, "frequency", columns))
        real, imaginary, unit = _impedance(piece.numbers, columns)
        usable = (frequency_hz > 0) & (real > 0) & np.isfinite(frequency_hz + real + imaginary)
        # Repeats of a frequency are averaged.
        frequencies, place, counts = np.unique(-frequency_hz[usable], return_inverse=True, return_counts=True)
        if len(frequencies) < FEWEST_FREQUENCIES:
            raise InputError(
                f"There are {len(frequencies)} frequencies with a positive real part, and a spectrum needs "
                f"at least {FEWEST_FREQUENCIES}."
            )
    real, imaginary = (np.bincount(place, part[usable]) / counts for part in (real, imaginary))
    # Headers do not settle the sign. The arcs do: they span the real axis, however tall the cables' tail is.
    arcs_are_positive = np.trapezoid(np.sign(imaginary), real) > 0
    height = imaginary if arcs_are_positive else -imaginary
    return Spectrum(piece.name, age_h, -frequencies, real, height, unit)


def _impedance(numbers: Numbers, columns: Mapping[str, str]) -> tuple[FloatArray, FloatArray, str]:
    modulus, phase = _find(numbers, "modulus", {}), _find(numbers, "phase", {})
    if modulus and phase and not _find(numbers, "real", columns):
        angle = values_of(numbers, phase)
        radians = angle if "rad" in f"{phase.header} {phase.unit}".lower() else np.radians(angle)
        size = _converted(numbers, modulus)
        return size * np.cos(radians), size * np.sin(radians), _unit(modulus)
    real, imaginary = _needed(numbers, "real", columns), _needed(numbers, "imaginary", columns)
    if not imaginary.conversion.suffix:
        imaginary = replace(imaginary, unit=real.unit)
    if _unit(real) != _unit(imaginary):
        raise InputError(f"{real.header!r} and {imaginary.header!r} must both be per area, or neither.")
    return _converted(numbers, real), _converted(numbers, imaginary), _unit(real)


def _unit(column: Column) -> str:
    if column.unit and not column.conversion.suffix:
        raise InputError(
            f"The unit of {column.header!r} is not known. State it as Ω, mΩ, Ω·cm² or mΩ·cm², as in "
            f"{column_setting('real', f'{column.header} [mOhm]')}."
        )
    return column.conversion.suffix or "ohm"


def _converted(numbers: Numbers, column: Column) -> FloatArray:
    return values_of(numbers, column) * column.conversion.scale


def _find(numbers: Numbers, part: str, columns: Mapping[str, str]) -> Column | None:
    if chosen := asked_for(numbers, part, columns):
        return chosen
    if [column.header for column in numbers] == ["#1", "#2", "#3"]:  # the field's one layout without a header
        return dict(zip(("frequency", "real", "imaginary"), numbers, strict=True)).get(part)
    units = {"frequency": ("hz", ""), "phase": ("",)}.get(part, ("ohm", "ohm_cm2", ""))
    # In Re(Z), and in ZView's Z'(a), the letter in brackets is no unit.
    plain = [
        replace(column, unit="") if column.unit in ("Z", "z", "a", "b") else column for column in numbers
    ]
    fitting = [column for column in plain if column.conversion.suffix in units]
    named = [column for column in fitting if re.fullmatch(PARTS[part], _bare_name(column))]
    in_hertz = [column for column in fitting if column.conversion.suffix == "hz"]
    # "Zreal" goes before "R", and "Zimag" before "I", which may be something else.
    return max(named or in_hertz, key=lambda column: len(_bare_name(column)), default=None)


def _bare_name(column: Column) -> str:
    name = column.header.rpartition(column.unit)[0] if column.unit else ""
    header = name.removesuffix(" in ") or column.header
    primed = re.sub('["”]', "''", re.sub("[’′]", "'", header.lower()))
    return re.sub(r"[^a-z0-9']", "", primed)


def _needed(numbers: Numbers, part: str, columns: Mapping[str, str]) -> Column:
    column = _find(numbers, part, columns)
    if column is None:
        headers = ", ".join(repr(each.header) for each in numbers)
        example = "HEADER [Hz]" if part == "frequency" else "HEADER [Ohm]"
        raise InputError(
            f"A spectrum needs its {part} column, and there is none among {headers}. Name it with "
            f"{column_setting(part, example)}."
        )
    return column
