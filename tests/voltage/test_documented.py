"""The tables in docs/curves.md, recomputed."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pemlife.core import shipped
from pemlife.logs.simulate_sweeps import simulate_sweeps
from pemlife.studies.conditions import SPAN_A_CM2, from_nominal, zsw_fits
from pemlife.voltage.ageing import fit_series, score_forecast
from pemlife.voltage.breakdown import breakdown
from pemlife.voltage.cell import Cell, read_cell
from pemlife.voltage.fit import diagnose, fit_curve
from pemlife.voltage.fit.conditions import fit_conditions

PAGE = (Path(__file__).parents[2] / "docs/curves.md").read_text(encoding="utf-8")
CELLS, SIMULATED = shipped("data") / "cells", Cell(5, 100, 65)
LOSSES = ["activation_mv", "ohmic_mv", "transport_mv"]


def assert_row(label, values):
    """The row with this label starts with these numbers, to one unit of the last digit that it prints."""
    (row,) = re.findall(rf"^\| {re.escape(label)}[^|]*\|(.*)$", PAGE, re.M)
    printed = re.findall(r"\d+(?:\.\d+)?", row)
    for text, value in zip(printed[: len(values)], values, strict=True):
        assert value == pytest.approx(float(text), abs=10 ** -len(text.partition(".")[2])), (label, values)


def forecast_row(scores):
    return [scores.last_curve_mv, scores.line_mv, scores.ours_mv, 100 * scores.coverage, scores.width_mv]


@pytest.fixture(scope="module")
def spectra(real):
    return {stack: sorted(real("phm2014/impedance").glob(f"{stack}*postpola*")) for stack in ("FC1", "FC2")}


@pytest.fixture(scope="module")
def stacks(real, spectra):
    curves = {stack: sorted(real("phm2014/polarization").glob(f"{stack}*")) for stack in spectra}
    return {stack: breakdown(curves[stack], CELLS / "phm2014.toml", spectra[stack]) for stack in spectra}


def crossing_mohm_cm2(path):
    """Worked without pemlife's reader: the first change of sign from the top."""
    cells = pd.read_excel(path, header=None, skiprows=1, engine="openpyxl")
    if cells.shape[1] == 1:
        cells = cells[0].str.split(";", expand=True)
    _, real, height = cells.to_numpy(float).T
    above = np.argmax(height > 0)
    return 1000 * 100 / 5 * np.interp(0, height[above - 1 : above + 1], real[above - 1 : above + 1])


def test_real_losses_and_their_spectra(stacks, spectra):
    for stack, result in stacks.items():
        hfr = np.array([crossing_mohm_cm2(path) for path in spectra[stack]])
        assert result.impedance.hfr_mohm_cm2.to_numpy() == pytest.approx(hfr, abs=0.05)
        assert result.losses.ohmic_mv.to_numpy() == pytest.approx(hfr - hfr[0], abs=0.1)
        assert result.impedance.fast_arc_mohm_cm2.isna().all()
        last = result.losses.iloc[-1]
        values = [last[name + end] for name in [*LOSSES, "proportional_mv"] for end in ("", "_error")]
        assert_row(f"{stack}, {last.name:g} h", values)


@pytest.mark.parametrize(
    ("label", "rows"),
    [("a sweep of 600 rows", slice(None)), ("a table of 5 points", [0, 115, 230, 345, 460])],
)
def test_simulated_losses(label, rows):
    misses, errors = [], []
    for seed in range(12):
        stack = simulate_sweeps((0, 600, 1000), seed, rows=600)
        curves = {age: frame.iloc[rows] for age, frame in stack.curves.items()}
        losses = breakdown(curves, SIMULATED, stack.spectra).losses
        misses += (losses[LOSSES] - stack.truth).abs().to_numpy()[1:].tolist()
        errors += losses[[f"{name}_error" for name in LOSSES]].to_numpy()[1:].tolist()
    assert_row(label, [*np.mean(misses, axis=0), 100 * np.mean(np.less(misses, errors))])


def test_real_forecasts(stacks):
    for stack, result in stacks.items():
        for count, until_h in enumerate(result.series.age_h[2:-1], 3):
            scores = score_forecast(result.series, until_h, (0.10, 0.95)).loc["all"]
            assert_row(f"{stack}, {count} curves", forecast_row(scores))


def test_simulated_forecasts():
    lives = [fit_series(simulate_sweeps(seed=seed, rows=1000).curves, SIMULATED) for seed in range(10)]
    for count in 3, 5:
        scores = pd.DataFrame([score_forecast(life, life.age_h[count - 1]).loc["all"] for life in lives])
        assert_row(f"simulated, {count} curves", forecast_row(scores.mean()))


def test_real_fits(real, stacks):
    fits = [fit for result in stacks.values() for fit in result.series.fits]
    polished_mv, alone_mv = 1000 * np.array([[fit.rmse_v, fit.gwo_rmse_v[-1]] for fit in fits]).T
    assert_row(f"{len(fits)} sweeps", [polished_mv.min(), polished_mv.max(), alone_mv.min(), alone_mv.max()])
    for name, label in {"ps6": "NedStack PS6", "h-12": "Horizon H-12"}.items():
        table, cell = json.loads(real(f"stacks/{name}.json").read_text()), read_cell(CELLS / f"{name}.toml")
        fits.append(fit_curve(table["I_exp"], table["V_exp"], cell))
        assert_row(label, [len(table["I_exp"]) * (cell.cells * fits[-1].rmse_v) ** 2])
    for fit in fits:
        assert diagnose.losses(fit).min() >= 0 and "area_cm2" not in " ".join(diagnose.cautions(fit))


def test_other_conditions(real):
    real("zsw/conditions")
    fits = zsw_fits()
    one, seven = from_nominal(fits), fit_conditions(fits, span_a_cm2=SPAN_A_CM2).errors
    left = seven[["model_mv", "interpolated_mv", "no_correction_mv"]]
    for name, row in left.join(one[["model_mv", "no_correction_mv"]].add_prefix("nominal_")).iterrows():
        assert_row(name, row[["nominal_model_mv", "nominal_no_correction_mv", *left]].dropna().tolist())
        assert diagnose.losses(fits[name]).min() >= 0 and "area_cm2" not in " ".join(
            diagnose.cautions(fits[name])
        )
    assert [np.sum(errors.model_mv > errors.no_correction_mv) for errors in (one, seven)] == [5, 6]
    wrong_sign = one.index[one.model_change_mv * one.measured_change_mv < 0]
    assert wrong_sign.tolist() == ["76 °C, 200 kPa", "84 °C, 200 kPa"]
