"""`pemlife fit`: the semi-empirical model of one polarization curve, or of curves at several conditions."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import pandas as pd

from pemlife.arguments import argument
from pemlife.commands.options import ColumnsOption, Option, OutOption, Paths, SeedOption
from pemlife.core import InputError
from pemlife.logs.read import read_curve
from pemlife.logs.series.pieces import naming
from pemlife.metrics import rmse
from pemlife.output import staged, write_json
from pemlife.plots.polarization import plot_conditions, plot_fit
from pemlife.plots.style import png
from pemlife.voltage.cell import LIMITS, read_cell
from pemlife.voltage.fit import Fit, diagnose, fit_curve
from pemlife.voltage.fit.conditions import describe_conditions, fit_conditions
from pemlife.voltage.model import Parameters, cell_voltage_v
from pemlife.voltage.points import check_cell_count

EXAMPLES = (
    "fit sweep.csv --cell cell.toml --out results",
    "fit cool.csv warm.csv --cell cool.toml --cell warm.toml --out results",
)
WRITTEN = ("curve.csv", "conditions.csv", "fit.json")


def run(
    curve: Annotated[Paths, Option("CURVE", "One stack's curves, at one age.", list[Path])],
    cell: Annotated[
        Paths,
        Option("CELL.toml", "The stack and its conditions: one file, or one for each curve.", list[Path]),
    ],
    out: OutOption,
    seed: SeedOption = 0,
    columns: ColumnsOption = None,
) -> str:
    """Write fit.json, curve.csv and fit.png into `out`, and return the fit in words.

    Several curves need a cell file each, and add conditions.csv.
    """
    curves, cells = _as_list(curve), _as_list(cell)
    if len(cells) != len(curves):
        raise InputError(
            f"There are {len(curves)} curves and {len(cells)} cell files. Give {argument('cell')} once for "
            "each curve, in their order, with that curve's conditions. For curves at different ages, use "
            "`pemlife curves`."
        )
    if len(curves) == 1:
        fit, read = _fitted(curves[0], cells[0], seed, columns)
        notes, summary, figure = [*read, *diagnose.describe(fit)], _summary(fit), plot_fit(fit)
        points, errors = _points(fit, fit.parameters), None
    else:
        fits = {}
        for number, (own_curve, own_cell) in enumerate(zip(curves, cells, strict=True), 1):
            # The number keeps names apart, and keeps a spreadsheet from taking one for a formula.
            name = f"{number}: {'table' if isinstance(own_curve, pd.DataFrame) else Path(own_curve).stem}"
            with naming(f"curve {name}"):
                fits[name], _ = _fitted(own_curve, own_cell, seed, columns)
        joint = fit_conditions(fits, seed)
        notes, errors, figure = describe_conditions(joint), joint.errors, plot_conditions(joint)
        notes += [f"Curve {name}: {note}" for name, fit in fits.items() for note in diagnose.cautions(fit)]
        notes += dict.fromkeys(note for fit in fits.values() for note in diagnose.assumptions(fit.cell))
        points = pd.concat(_points(fit, joint.parameters).assign(curve=name) for name, fit in fits.items())
        summary = {
            "rmse_v": rmse(points.measured_v, points.model_v),
            "parameters": asdict(joint.parameters),
            "left_out": errors[["model_mv", "no_correction_mv"]].mean().to_dict(),
            "curves": [{"name": name, **_summary(fit)} for name, fit in fits.items()],
        }
    with staged(out) as folder:
        write_json(folder / "fit.json", {**summary, "seed": seed, "notes": notes})
        points.to_csv(folder / "curve.csv", index=False)
        if errors is not None:
            errors.to_csv(folder / "conditions.csv", float_format="%.3f")
        (folder / "fit.png").write_bytes(png(figure, dpi=130))
        written = sorted(path.name for path in folder.iterdir())
    return "\n".join([*notes, f"Wrote {', '.join(written)} to {out}."])


def _as_list(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [given]


def _fitted(
    curve: Any, cell: Any, seed: int, columns: Mapping[str, str] | None
) -> tuple[Fit, tuple[str, ...]]:
    """One curve's fit, and the notes on what was read."""
    stack = read_cell(cell)
    sweep = read_curve(curve, columns, area_cm2=stack.area_cm2)
    check_cell_count(sweep.frame, stack)
    return fit_curve(sweep.frame.current_a, sweep.frame.voltage_v, stack, seed), sweep.notes


def _summary(fit: Fit) -> dict[str, Any]:
    return {
        "rmse_v": fit.rmse_v,
        "parameters": asdict(fit.parameters),
        "gwo_parameters": asdict(fit.gwo_parameters),
        "scores": diagnose.scores(fit).to_dict("index"),
        "bounds": diagnose.parameter_table(fit).drop(columns="value").to_dict("index"),
        "determined_combinations": diagnose.combinations(fit),
        "losses": {"at_a_cm2": fit.points.current_a_cm2[-1], **diagnose.losses(fit)},
        "cell": {name: getattr(fit.cell, name) for name in LIMITS},
        "assumed": {name: getattr(fit.cell, name) for name in fit.cell.assumed},
    }


def _points(fit: Fit, parameters: Parameters) -> pd.DataFrame:
    density = fit.points.current_a_cm2
    model_v = cell_voltage_v(density, fit.cell, parameters)
    return pd.DataFrame({"current_a_cm2": density, "measured_v": fit.points.voltage_v, "model_v": model_v})
