"""`pemlife curves`: where the voltage went, from polarization curves and spectra over a stack's life."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from pemlife.commands.options import CellOption, ColumnsOption, Option, OutOption, Paths, numbers
from pemlife.logs.series.ages import AgeUnit
from pemlife.output import staged, write_json
from pemlife.report.curves import curves_page, sentences
from pemlife.voltage.breakdown import Breakdown, breakdown

EXAMPLES = (
    "curves sweeps --cell cell.toml --out results",
    "curves new.csv old.csv --ages 0,800 --cell cell.toml --at-age 2000 --out results",
    "curves sweeps --impedance spectra --cell cell.toml --out results",
)
WRITTEN = ("losses.csv", "impedance.csv", "power.csv", "future_curve.csv", "summary.json")


def run(
    curves: Annotated[
        Paths,
        Option("CURVE", "Files, a folder, a pattern, or one file of several ages.", list[Path]),
    ],
    cell: CellOption,
    out: OutOption,
    ages: Annotated[
        Sequence[float] | None,
        Option("H,H", "Each curve's age. Default: the last number in its name.", str, numbers),
    ] = None,
    age_unit: Annotated[
        AgeUnit | None, Option(None, "What the ages count. Default: as the files say, else hours.")
    ] = None,
    impedance: Annotated[
        Paths, Option("FILE", "An impedance spectrum, or a folder of them. Repeatable.", list[Path])
    ] = (),
    impedance_ages: Annotated[
        Sequence[float] | None,
        Option("H,H", "Each spectrum's age. Default: the last number in its name.", str, numbers),
    ] = None,
    at_age: Annotated[
        float | None,
        Option("H", "The age of the forecast curve. Default: 1.5 times the last."),
    ] = None,
    rated_current: Annotated[
        float | None,
        Option("A", "For the rated power. Default: the highest current of all curves."),
    ] = None,
    columns: ColumnsOption = None,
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
        (folder / "curves.html").write_text(curves_page(result), encoding="utf-8")
        written = sorted(path.name for path in folder.iterdir())
    return "\n".join(
        [
            f"Read {result.name}: {series}.",
            *sentences(result),
            *result.notes,
            f"Wrote {', '.join(written)} to {out}.",
        ]
    )


def _summary(result: Breakdown) -> dict[str, Any]:
    series, future = result.series, result.future
    forecast = None
    if future is not None:
        trial = None if future.trial is None else future.trial.to_dict()
        forecast = {"age_h": future.age_h, **future.rated.to_dict(), "trial": trial}
        forecast["lost_its_trial"] = future.lost_its_trial
    return {
        "stack": result.name,
        "age_unit": series.age_unit,
        "curves": [{"name": sweep.name, "age_h": sweep.age_h} for sweep in series.sweeps],
        "spectra": [{"name": spectrum.name, "age_h": spectrum.age_h} for spectrum in result.spectra],
        "rated_current_a": result.power.current_a.iloc[0],
        "forecast": forecast,
        "answer": sentences(result),
        "notes": list(result.notes),
    }
