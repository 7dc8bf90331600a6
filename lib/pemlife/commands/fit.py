"""`pemlife fit`: the semi-empirical model of one polarization curve."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

import pandas as pd

from pemlife.core import InputError
from pemlife.logs.read import cell_voltages, read_curve
from pemlife.output import staged, write_json
from pemlife.plots.polarization import plot_fit
from pemlife.voltage.cell import LIMITS, read_cell
from pemlife.voltage.fit import diagnose, fit_curve


def run(
    curve: str | Path,
    cell: str | Path,
    out: str | Path,
    seed: int = 0,
    columns: Mapping[str, str] | None = None,
) -> str:
    """Write fit.json, curve.csv and fit.png into `out`, and return the fit in words."""
    stack = read_cell(cell)
    sweep = read_curve(curve, columns, area_cm2=stack.area_cm2)
    singles_v = cell_voltages(sweep.frame).median(axis=1)
    evident = (sweep.frame.voltage_v / singles_v)[singles_v.between(0.4, 1.1)].median()  # NaN without any
    if abs(evident - stack.cells) > max(0.5, 0.05 * stack.cells):
        raise InputError(
            f"The cell file says cells = {stack.cells}, but the curve's stack voltage is {evident:.1f} times "
            "its single-cell voltages. Check cells, and which column was read as the voltage."
        )
    fit = fit_curve(sweep.frame.current_a, sweep.frame.voltage_v, stack, seed)
    notes, table = [*sweep.notes, *diagnose.describe(fit)], diagnose.parameter_table(fit)
    summary = {
        "rmse_v": fit.rmse_v,
        "parameters": asdict(fit.parameters),
        "gwo_parameters": asdict(fit.gwo_parameters),
        "scores": diagnose.scores(fit).to_dict("index"),
        "bounds": table.drop(columns="value").to_dict("index"),
        "determined_combinations": diagnose.combinations(fit),
        "losses": {"at_a_cm2": fit.points.current_a_cm2[-1], **diagnose.losses(fit)},
        "cell": {name: getattr(stack, name) for name in LIMITS},
        "assumed": {name: getattr(stack, name) for name in stack.assumed},
        "seed": seed,
        "notes": notes,
    }
    points = {
        "current_a_cm2": fit.points.current_a_cm2,
        "measured_v": fit.points.voltage_v,
        "model_v": fit.model_v,
    }
    with staged(out) as folder:
        write_json(folder / "fit.json", summary)
        pd.DataFrame(points).to_csv(folder / "curve.csv", index=False)
        plot_fit(fit).savefig(folder / "fit.png", dpi=130)
    return "\n".join([*notes, f"Wrote fit.json, curve.csv and fit.png to {out}."])
