import json
from dataclasses import astuple, replace

import numpy as np
import pytest

from pemlife.core import InputError, shipped
from pemlife.logs.simulate_sweeps import simulate_sweeps
from pemlife.metrics import rmse
from pemlife.voltage.cell import Cell, read_cell
from pemlife.voltage.fit import diagnose, fit_curve, fit_loads
from pemlife.voltage.model import LIU_2025, LIU_2025_CELL, cell_voltage_v, stack_voltage_v
from pemlife.voltage.points import sweep_points

CELL = Cell(5, 100, 65)
CURRENT_A, VOLTAGE_V = simulate_sweeps([0]).curves[0].to_numpy().T


def test_table_2s_curve_is_recovered_but_not_its_values():
    current_a = np.linspace(0, 35.6, 25)
    voltage_v = stack_voltage_v(current_a, LIU_2025_CELL, LIU_2025)
    fits = [fit_curve(current_a, voltage_v, LIU_2025_CELL, seed) for seed in range(4)]
    for fit in fits:
        assert fit.rmse_v < 1e-4 < fit.gwo_rmse_v[-1]
        assert stack_voltage_v(current_a, LIU_2025_CELL, fit.parameters) == pytest.approx(voltage_v, abs=1e-3)
        for values in (astuple(fit.parameters), astuple(fit.gwo_parameters), astuple(LIU_2025)):
            assert np.all(
                np.less_equal(astuple(fit.problem.low), values)
                & np.less_equal(values, astuple(fit.problem.high))
            )
        assert 3 <= diagnose.combinations(fit) <= 5
        assert diagnose.parameter_table(fit).status["anode_gibbs_j_mol"] != "determined"
    assert np.ptp([fit.parameters.anode_gibbs_j_mol for fit in fits]) > 1e4
    assert fit_curve(current_a, voltage_v, LIU_2025_CELL, 3).parameters == fits[3].parameters


@pytest.mark.parametrize(
    ("cell", "highest_a_cm2", "count"),
    [
        (Cell(370, 280, 80, 250, 230, membrane_um=8), 3.0, 15),
        (Cell(1, 5, 75, 150, 150, 1, 1, membrane_um=25), 2.0, 8),
        (Cell(47, 120, 60, membrane_um=50), 0.7, 30),
        (Cell(20, 8, 30, 150, 101, 0, 0.4, 50), 0.12, 2000),
    ],
)
def test_other_stacks_with_another_formula_are_fitted_between_their_points(cell, highest_a_cm2, count):
    def truth_v(load):
        return 0.75 - 0.03 * np.log(load + 0.002) - 0.13 * load + 0.02 * np.log(1 - load / 1.2)

    load, between = np.linspace(0.03, 1, count), np.linspace(0.1, 0.98, 50)
    fit = fit_curve(load * highest_a_cm2 * cell.area_cm2, cell.cells * truth_v(load), cell)
    assert rmse(truth_v(between), cell_voltage_v(between * highest_a_cm2, cell, fit.parameters)) < 1e-3


def test_holds_rests_dropouts_and_order_do_not_move_the_points():
    clean = sweep_points(CURRENT_A, VOLTAGE_V, CELL)
    assert clean.current_a_cm2[:3] == pytest.approx([0.02, 0.04, 0.06], abs=0.001)
    current_a = np.concatenate([CURRENT_A, np.tile(CURRENT_A[-300:], 10), np.zeros(9000), [50, 70]])
    voltage_v = np.concatenate([VOLTAGE_V, np.tile(VOLTAGE_V[-300:], 10), np.zeros(9000), [0, 9999]])
    messy = sweep_points(current_a[::-1], voltage_v[::-1], CELL)
    assert messy.voltage_v == pytest.approx(clean.voltage_v)
    assert messy.open_circuit_v == pytest.approx(clean.open_circuit_v, abs=0.002)


@pytest.mark.parametrize(
    ("current_a", "voltage_v", "cell", "words"),
    [
        (CURRENT_A, 1000 * VOLTAGE_V, CELL, "not mV"),
        (CURRENT_A, VOLTAGE_V / 5, CELL, "whole stack"),
        (CURRENT_A, VOLTAGE_V, replace(CELL, cells=1), "cells = 1"),
        (CURRENT_A, VOLTAGE_V, replace(CELL, cells=10), "cells = 10"),
        (CURRENT_A, VOLTAGE_V, replace(CELL, area_cm2=1), "area_cm2 = 1;"),
        (CURRENT_A / 100, VOLTAGE_V, CELL, "unit of the current"),
        (-CURRENT_A, VOLTAGE_V, CELL, "positive"),
        (CURRENT_A * 4, VOLTAGE_V, replace(CELL, gdl_um=2000), "past the limiting current"),
        (CURRENT_A, np.where(CURRENT_A > 110, -0.1, VOLTAGE_V), CELL, "past the limiting current"),
        (CURRENT_A, 8 - VOLTAGE_V, CELL, "does not fall"),
        ([0, 10, 50, 90] * 5, [4.8, 4, 3.5, 3] * 5, CELL, "has 3 distinct.*at least 4"),
        (np.repeat([10, 50, 90], 3) + np.arange(9) / 50, np.repeat([4, 3.5, 3], 3), CELL, "has 3 distinct"),
        ([10, np.nan], [4, 3], CELL, "row 2"),
        ([], [], CELL, "at least one row"),
        ([1, 2, 3], [4, 3], CELL, "same length"),
    ],
)
def test_a_curve_that_cannot_be_this_cells_is_refused(current_a, voltage_v, cell, words):
    with pytest.raises(InputError, match=words):
        fit_curve(current_a, voltage_v, cell)


def test_doubtful_inputs_and_bounds_are_said_in_words():
    def words(cell=CELL, voltage_v=VOLTAGE_V):
        return " ".join(diagnose.describe(fit_curve(CURRENT_A, voltage_v, cell)))

    assert "Check" not in words()
    assert "Check cells = 6" in words(replace(CELL, cells=6))
    assert "Check area_cm2 = 2000" in words(replace(CELL, area_cm2=2000))
    assert "Check area_cm2 = 21" in words(replace(CELL, area_cm2=21, gdl_um=50), 3 + VOLTAGE_V / 4)
    assert "poor fit" in words(voltage_v=VOLTAGE_V + 0.15 * np.sin(CURRENT_A / 3))
    assert "electronic_ohm sits on its lower bound" in words(voltage_v=VOLTAGE_V + 0.006 * CURRENT_A)


@pytest.mark.parametrize("wetting_v", [0.02, 0.05, 0.08])
def test_a_membrane_that_wets_up_casts_no_doubt_on_the_area_and_gives_nothing_negative(wetting_v):
    density = np.array([0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 1, 1.3, 1.6, 1.9, 2.2, 2.5])
    ohmic_v = density * (0.04 + 3 * wetting_v * np.exp(-1.5 * density))
    cell_v = 0.78 - 0.03 * np.log(density) - ohmic_v - 0.012 * density**3
    fit = fit_curve(280 * density, cell_v, Cell(1, 280, 70))
    assert diagnose.losses(fit).min() >= 0 and "area_cm2" not in " ".join(diagnose.cautions(fit))


def test_a_table_of_five_points_is_fitted():
    current_a = np.array([0, 5, 15, 25, 35.0])
    fit = fit_curve(current_a, stack_voltage_v(current_a, LIU_2025_CELL, LIU_2025), LIU_2025_CELL)
    between_v = stack_voltage_v([10, 20, 30], LIU_2025_CELL, fit.parameters)
    assert between_v == pytest.approx(stack_voltage_v([10, 20, 30], LIU_2025_CELL, LIU_2025), abs=0.001)
    assert (
        str(fit).startswith("Fit within 0.") and "\n" not in str(fit) and diagnose.losses(fit).notna().all()
    )


@pytest.mark.parametrize("loads_a", [[70], [20, 70], [0, 5, 30, 70]])
def test_a_log_with_few_loads_gives_a_sound_curve(loads_a):
    rng, points = np.random.default_rng(0), sweep_points(CURRENT_A, VOLTAGE_V, CELL)
    truth = [0, *points.current_a_cm2], [points.open_circuit_v, *points.voltage_v]
    current_a = np.repeat(loads_a, 500)
    voltage_v = 5 * np.interp(current_a / 100, *truth) + rng.normal(0, 0.01, len(current_a))
    fit = fit_loads(current_a + rng.normal(0, 0.03, len(current_a)), voltage_v, CELL)
    assert rmse(voltage_v, stack_voltage_v(current_a, CELL, fit.parameters)) < 0.012
    unseen = np.linspace(0.1, 1, 10)
    assert cell_voltage_v(unseen, CELL, fit.parameters) == pytest.approx(np.interp(unseen, *truth), abs=0.04)


@pytest.mark.parametrize(("name", "amphlett_v2"), [("ps6", 2.1002), ("h-12", 0.11791)])
def test_commercial_stacks_come_in_under_the_amphlett_optimum(real, name, amphlett_v2):
    table, cell = (
        json.loads(real(f"stacks/{name}.json").read_text()),
        read_cell(shipped("data") / f"cells/{name}.toml"),
    )
    fit = fit_curve(table["I_exp"], table["V_exp"], cell)
    assert (
        np.sum(np.square(stack_voltage_v(table["I_exp"], cell, fit.parameters) - table["V_exp"]))
        < amphlett_v2
    )
