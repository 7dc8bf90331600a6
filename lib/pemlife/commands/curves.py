"""`pemlife curves`: where the voltage went, from polarization curves and spectra over a stack's life."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pemlife.logs.series.ages import AgeUnit
from pemlife.output import staged, write_json
from pemlife.report.curves import curves_blocks
from pemlife.report.page import page
from pemlife.voltage.breakdown import Breakdown, breakdown
from pemlife.voltage.words import sentences

Paths = str | Path | Sequence[str | Path]


def run(
    curves: Paths,
    cell: str | Path,
    out: str | Path,
    ages: Sequence[float] | None = None,
    age_unit: AgeUnit | None = None,
    impedance: Paths = (),
    impedance_ages: Sequence[float] | None = None,
    at_age: float | None = None,
    rated_current: float | None = None,
    columns: Mapping[str, str] | None = None,
) -> str:
    """Write the tables, summary.json and curves.html into `out`, and return the answer in words."""
    result = breakdown(
        curves, cell, impedance, ages, impedance_ages, age_unit, at_age, rated_current, columns
    )
    series = result.series
    by_age = {"losses.csv": result.losses, "power.csv": result.power}
    if result.impedance is not None:
        by_age["impedance.csv"] = result.impedance.drop(columns="file")
    with staged(out) as folder:
        for name, table in by_age.items():
            table.assign(age_unit=series.age_unit).to_csv(folder / name, float_format="%.8g")
        if result.future is not None:
            result.future.curve.to_csv(folder / "future_curve.csv", index=False, float_format="%.8g")
        write_json(folder / "summary.json", _summary(result))
        html = page("Where the voltage went", curves_blocks(result))
        (folder / "curves.html").write_text(html, encoding="utf-8")
        written = sorted(path.name for path in folder.iterdir())
    return "\n".join(
        [f"Read {series}.", *sentences(result), *result.notes, f"Wrote {', '.join(written)} to {out}."]
    )


def _summary(result: Breakdown) -> dict[str, Any]:
    series, future = result.series, result.future
    forecast = None
    if future is not None:
        trial = None if future.trial is None else future.trial.to_dict()
        forecast = {"age_h": future.age_h, **future.rated.to_dict(), "trial": trial}
    return {
        "age_unit": series.age_unit,
        "curves": [{"name": sweep.name, "age_h": sweep.age_h} for sweep in series.sweeps],
        "spectra": [{"name": spectrum.name, "age_h": spectrum.age_h} for spectrum in result.spectra],
        "rated_current_a": result.power.current_a.iloc[0],
        "forecast": forecast,
        "answer": sentences(result),
        "notes": list(result.notes),
    }
