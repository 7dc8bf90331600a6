"""Where the voltage went, in one call: from files of curves and spectra to losses, power and a forecast."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from glob import glob
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pemlife.arguments import argument
from pemlife.core import InputError
from pemlife.logs.read import table_files
from pemlife.logs.series import STACK_NAME, Measurements, read_series
from pemlife.logs.series.ages import AgeUnit
from pemlife.logs.series.spectra import Spectrum
from pemlife.voltage.ageing import (
    MINIMUM_CURVES,
    REACH,
    Series,
    forecast_curve,
    score_forecast,
    series_of,
    track_losses,
)
from pemlife.voltage.cell import Cell, read_cell
from pemlife.voltage.impedance import per_cell_spectra, resistances
from pemlife.voltage.losses import known_parts

DEFAULT_AHEAD = 1.5  # times the last curve's age, to two digits
SHORT_CURVE = 0.95  # of the first curve's highest current
UNLIKE_SPECTRA = 1.05  # the ratio of two resistances at one age
STRAY_RISE_MV = 10.0
UNLIKE_VOLTMETERS_MV = 2.0
OTHER_CONDITIONS = {"_c": (3.0, "°C"), "_kpa": (10.0, "kPa")}  # a change that would pass for ageing


@dataclass(frozen=True)
class Future:
    """The curve at a future age, its row at the rated current, and a trial on the last measured curve."""

    age_h: float
    curve: pd.DataFrame
    rated: pd.Series
    trial: pd.Series | None

    @property
    def lost_its_trial(self) -> bool:
        """Whether a straight line, or no change, came closer to the last curve, to 0.1 mV."""
        if self.trial is None:
            return False
        missed_mv = self.trial.round(1)
        return bool(missed_mv.ours_mv > min(missed_mv.line_mv, missed_mv.last_curve_mv))


@dataclass(frozen=True, repr=False)
class Breakdown:
    """`losses` is from `track_losses`, `impedance` from `resistances`, `power` at the rated current."""

    series: Series
    losses: pd.DataFrame
    spectra: tuple[Spectrum, ...]
    impedance: pd.DataFrame | None
    power: pd.DataFrame
    future: Future | None
    notes: tuple[str, ...]
    name: str

    def __repr__(self) -> str:
        last, power = self.losses.iloc[-1], self.power.iloc[-1]
        lines = [f"{self.name} lost {last.total_mv:z.1f} mV per cell at {last.at_a_cm2:.3g} A/cm²"]
        for part, label in known_parts(self.losses.tail(1)).items():
            lines.append(f"{label}: {last[f'{part}_mv']:z.1f} ± {last[f'{part}_mv_error']:.1f} mV")
        powers = [(self.series.age_h[-1], power.power_w, "measured")]
        if self.future is not None:
            remark = "a forecast that lost its own test" if self.future.lost_its_trial else "forecast"
            powers.append((self.future.age_h, self.future.rated.power_w, remark))
        for age_h, power_w, remark in powers:
            lines.append(
                f"power at {power.current_a:.4g} A, {self.series.said(age_h)}: {power_w:,.1f} W ({remark})"
            )
        return "\n  ".join(lines)


def breakdown(
    curves: Any,
    cell: Cell | str | Path,
    impedance: Any = (),
    ages_h: Sequence[float] | None = None,
    impedance_ages_h: Sequence[float] | None = None,
    age_unit: AgeUnit | None = None,
    at_age_h: float | None = None,
    rated_current_a: float | None = None,
    columns: Mapping[str, str] | None = None,
    name: str | None = None,
) -> Breakdown:
    """Follow one stack's activation, ohmic and transport loss over age, and forecast its curve.

    Parameters
    ----------
    curves : polarization curves at two ages or more: a file, a folder, a pattern such as "sweeps/FC1*", a
        frame, a list of them, or a mapping from age to file or frame.
    cell : the stack, or its cell file.
    impedance : spectra, given in the same ways.
    ages_h, impedance_ages_h : an age for each, where the files do not say.
    age_unit : "hours" or "cycles"; by default as the files say, else hours.
    at_age_h : the age of the forecast; by default about 1.5 times the last curve's.
    rated_current_a : the current for the power; by default the highest that all curves reach.
    columns : column names by role, for a layout that is not recognised.
    name : the stack's; by default from the files' names.

    Returns
    -------
    Breakdown, with the tables `losses`, `impedance`, `power` and `future.curve`, and `notes` on the files.
    """
    if not cell:
        raise InputError(
            f"Give {argument('cell')}: a file with the stack's cells, area_cm2 and temperature_c."
        )
    cell = cell if isinstance(cell, Cell) else read_cell(cell)
    curves, impedance = _expanded(curves), _expanded(impedance)
    read = read_series(curves, impedance, ages_h, impedance_ages_h, age_unit, columns, cell.area_cm2)
    if len(read.curves) < 2:
        raise InputError(
            f"Losses over age need curves at two ages or more, and {read.curves[0].name} is the only one. "
            "If it holds several, give it a column such as 'Age (h)'."
        )
    series = series_of(read, cell)
    spectra = per_cell_spectra(read.spectra, cell, series.points[0].slope_ohm_cm2)
    table = resistances(spectra) if spectra else None
    power = rated_power(series, rated_current_a)
    future = None
    if at_age_h is not None or len(read.curves) >= MINIMUM_CURVES:
        at_age_h = float(f"{DEFAULT_AHEAD * series.age_h[-1]:.2g}") if at_age_h is None else at_age_h
        future = _future(series, at_age_h, power.current_a.iloc[0])
    notes = [*_warnings(read, series, table), *read.notes]
    losses = track_losses(series, impedance=table)
    name = name or _stack_name(curves)
    return Breakdown(series, losses, tuple(spectra), table, power, future, tuple(notes), name)


def _expanded(sources: Any) -> Any:
    """The sources as a list, with each pattern replaced by its files. A mapping stays as it is."""
    if sources is None or isinstance(sources, Mapping):
        return sources
    found = []
    for source in [sources] if isinstance(sources, str | os.PathLike | pd.DataFrame) else sources:
        if isinstance(source, pd.DataFrame) or Path(source).exists() or not re.search(r"[*?]", str(source)):
            found.append(source)
        elif matches := sorted(glob(str(Path(source).expanduser()))):  # noqa: PTH207  it may be absolute
            found += matches
        else:
            raise InputError(f"No file matches {str(source)!r}. A relative path starts at {Path.cwd()}.")
    return found


def _stack_name(curves: Any) -> str:
    """A name such as FC1 in the files' or their folder's; else that folder and how the files' names begin."""
    sources = curves.values() if isinstance(curves, Mapping) else curves
    files = [file for each in sources if not isinstance(each, pd.DataFrame) for file in table_files(each)]
    if not files:
        return "the stack"
    folder, stems = files[0].resolve().parent.name, [file.stem for file in files]
    start = os.path.commonprefix(stems)  # noqa: RUF071  of letters, not of folders
    if len(files) > 1:
        start = re.sub(r"[\W_]*[^\W_]*$", "", start)  # its last word is where the names begin to differ
    named = STACK_NAME.search(start) or STACK_NAME.search(folder)
    return named[0] if named else f"{folder}/{start}".strip("/")


def rated_power(series: Series, rated_current_a: float | None = None) -> pd.DataFrame:
    """The stack's voltage and power at each age, by default at the highest current that all curves reach."""
    lightest_a, heaviest_a = series.cell.area_cm2 * series.shared_a_cm2()[[0, -1]]
    current_a = heaviest_a if rated_current_a is None else rated_current_a
    if not lightest_a <= current_a <= REACH * heaviest_a:
        raise InputError(
            f"{argument('rated_current_a', current_a)} is outside the {lightest_a:.4g} to {heaviest_a:.4g} A "
            "that every curve covers."
        )
    current_a = float(current_a)
    voltage_v = series.cell.cells * series.voltages_v(np.array([current_a / series.cell.area_cm2])).ravel()
    columns = {
        "current_a": current_a,
        "voltage_v": voltage_v,
        "power_w": current_a * voltage_v,
        "loss_percent": 100 * (1 - voltage_v / voltage_v[0]),
    }
    return pd.DataFrame(columns, pd.Index(series.age_h, name="age_h"))


def _future(series: Series, age_h: float, rated_current_a: float) -> Future:
    curve, rated = forecast_curve(series, age_h), forecast_curve(series, age_h, rated_current_a).iloc[0]
    trial = None
    if len(series.age_h) > MINIMUM_CURVES and series.age_h[-1] <= 10 * series.age_h[-2]:
        trial = score_forecast(series, series.age_h[-2]).loc["all"]
    return Future(age_h, curve, rated, trial)


def _warnings(read: Measurements, series: Series, impedance: pd.DataFrame | None) -> list[str]:
    """What weakens the comparison between these files."""
    notes = []
    tops = np.array([points.current_a_cm2[-1] for points in series.points])
    if tops.min() < SHORT_CURVE * tops[0]:
        notes.append(
            f"The first curve reaches {tops[0]:.3g} A/cm², but {read.curves[tops.argmin()].name} only "
            f"{tops.min():.3g} A/cm², so the losses are at that current."
        )
    for sweep in series.sweeps:
        rises_mv = 1000 * np.diff(sweep.points.voltage_v)
        if rises_mv.max() > STRAY_RISE_MV:
            notes.append(
                f"In {sweep.name} the voltage rises by {rises_mv.max():.0f} mV per cell as the current "
                f"rises to {sweep.points.current_a_cm2[1 + rises_mv.argmax()]:.3g} A/cm². Check its points."
            )
    below_cells_mv = pd.Series([1000 * sweep.below_cells_v for sweep in series.sweeps])
    if (moved_mv := below_cells_mv.max() - below_cells_mv.min()) > UNLIKE_VOLTMETERS_MV:
        notes.append(
            f"From curve to curve, the stack's voltage moves by up to {moved_mv:.1f} mV per cell against the "
            "sum of its cells, so one of the two is off. The interval of the activation loss allows for that."
        )
    sensors = [curve.frame.filter(regex="_(c|kpa)$").median() for curve in read.curves]
    for name, values in pd.DataFrame(sensors).items():
        most, unit = OTHER_CONDITIONS["_" + str(name).rpartition("_")[2]]
        if values.max() - values.min() > most:
            notes.append(
                f"The curves were not taken at the same conditions: {name} ranges from {values.min():.0f} to "
                f"{values.max():.0f} {unit}. That difference counts as ageing here."
            )
    if impedance is not None:
        for name in impedance.file[impedance.hfr_mohm_cm2.isna()]:
            notes.append(f"{name} ends too far from the real axis to give a resistance.")
        notes += _unlike_spectra(impedance)
    return notes


def _unlike_spectra(impedance: pd.DataFrame) -> list[str]:
    """Spectra of one age that disagree may be averaged only if each age has such a set, as at three loads."""
    notes, by_age = [], impedance.groupby("age_h")
    for _, same_age in by_age:
        hfr, error = same_age.hfr_mohm_cm2, same_age.hfr_mohm_cm2_error
        if (hfr - error).max() > UNLIKE_SPECTRA * (hfr + error).min():
            lowest, highest = same_age.file.iloc[[hfr.argmin(), hfr.argmax()]]
            unlike = f"{lowest} and {highest} are of one age but disagree"
            if len(by_age) == 1 or by_age.size().nunique() > 1:
                raise InputError(
                    f"{unlike}. Give the spectra of one stack at one current, or an age for each with "
                    f"{argument('impedance_ages_h')}."
                )
            notes.append(f"{unlike}, and the mean of that age was used. Check that they are of one stack.")
    return notes
