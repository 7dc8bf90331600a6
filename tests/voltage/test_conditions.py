from dataclasses import replace

import numpy as np
import pytest

from pemlife.core import InputError
from pemlife.voltage.cell import Cell
from pemlife.voltage.fit import fit_curve
from pemlife.voltage.fit.conditions import fit_conditions
from pemlife.voltage.model import LIU_2025, stack_voltage_v

CURRENT_A = np.linspace(1, 35, 18)


def cell_at(celsius=70, kpa=150):
    return Cell(3, 25, celsius, kpa, kpa)


def true_v(cell):
    return stack_voltage_v(CURRENT_A, cell, LIU_2025)


@pytest.fixture(scope="module")
def fits():
    cells = {"cool": cell_at(60), "usual": cell_at(), "warm": cell_at(80), "pressed": cell_at(kpa=220)}
    return {name: fit_curve(CURRENT_A, true_v(cell), cell) for name, cell in cells.items()}


@pytest.fixture(scope="module")
def together(fits):
    return fit_conditions(fits)


def test_one_curves_parameters_refuse_another_condition(fits):
    parameters = fits["usual"].parameters
    assert stack_voltage_v(CURRENT_A, replace(cell_at(70.5), cells=6), parameters).min() > 3
    for cell in cell_at(80), cell_at(np.array([[70], [80]])):
        with pytest.raises(InputError, match=r"temperature_c = 80 \(fitted at 70\)"):
            stack_voltage_v(CURRENT_A, cell, parameters)
    assert np.isfinite(stack_voltage_v(CURRENT_A, cell_at(80), parameters, extrapolate=True)).all()


def test_a_stack_that_follows_the_model_is_predicted_at_a_condition_left_out(together):
    errors = together.errors
    assert np.all(errors.model_mv < errors.no_correction_mv / 2) and errors.fitted_mv.max() < 0.5
    assert errors.interpolated_mv.dropna().index.tolist() == ["usual"] and errors.nearest["warm"] == "usual"
    assert "worse than no correction on 0 of the 4" in str(together)


def test_a_curve_left_out_does_not_reach_its_own_prediction(fits, together):
    lowered = fit_curve(CURRENT_A, true_v(cell_at()) - 3 * 0.05, cell_at())
    errors = fit_conditions(fits | {"usual": lowered}).errors.loc["usual"]
    assert errors.model_mv == pytest.approx(50, abs=together.errors.model_mv["usual"] + 0.1)
    assert errors.fitted_mv < 45


def test_the_voltage_is_known_between_the_curves_and_not_in_a_corner_that_none_visited(together):
    for cell in cell_at(80), cell_at(65), cell_at(72, 170):
        assert together.stack_voltage_v(CURRENT_A, cell) == pytest.approx(true_v(cell), abs=3 * 0.002)
        assert stack_voltage_v(CURRENT_A, cell, together.parameters) == pytest.approx(true_v(cell), abs=0.003)
    with pytest.raises(InputError, match="this combination"):
        together.stack_voltage_v(CURRENT_A, cell_at(80, 220))
    with pytest.raises(InputError, match="fitted at 60 to 80"):
        stack_voltage_v(CURRENT_A, cell_at(90), together.parameters)


def test_curves_that_are_not_one_stack_at_several_conditions_are_refused(fits):
    other = replace(cell_at(), area_cm2=30)
    with pytest.raises(InputError, match="differ in area_cm2"):
        fit_conditions(fits | {"other": fit_curve(CURRENT_A, true_v(other), other)})
    with pytest.raises(InputError, match="same conditions"):
        fit_conditions({"one": fits["warm"], "again": fits["warm"]})
