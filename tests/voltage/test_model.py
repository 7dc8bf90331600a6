from dataclasses import astuple, replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pemlife.core import InputError
from pemlife.voltage import model
from pemlife.voltage.cell import Cell
from pemlife.voltage.model import LIU_2025, LIU_2025_CELL, Parameters, cell_voltage_v


def test_table_2_meets_an_independent_implementation():
    voltage_v = cell_voltage_v([0.07, 0.4, 0.8, 1.2, 1.424], LIU_2025_CELL, LIU_2025)
    assert voltage_v == pytest.approx([0.834, 0.756, 0.698, 0.644, 0.612], abs=0.002)
    assert cell_voltage_v(0, LIU_2025_CELL, LIU_2025) == pytest.approx(1.11, abs=0.005)
    # With two electrons for oxygen that implementation finds 0.95 A/cm².
    assert model.limiting_current_a_cm2(LIU_2025_CELL, LIU_2025) == pytest.approx(2 * 0.95, abs=0.03)


def test_saturation_pressure_follows_the_steam_tables():
    cell = Cell(1, 25, np.array([25.0, 60, 85]))
    assert cell.saturation_bar == pytest.approx([0.03170, 0.19946, 0.57867], rel=0.02)


def test_ohmic_loss_worked_by_hand():
    # At 303 K and 1 A/cm², ρ = 181.6·1.092 / (14 − 3.634) Ω·cm.
    fit = replace(LIU_2025, membrane_water=14, electronic_ohm=0.002)
    expected_v = 19.13054 * 0.005 + 0.05
    assert model.ohmic_loss_v(1.0, Cell(1, 25, 29.85, membrane_um=50), fit) == pytest.approx(expected_v)


def test_currents_conditions_and_wolves_broadcast():
    density, celsius, scales = np.array([0.1, 0.5, 1.0]), np.array([60.0, 80.0]), np.array([1, 1.1, 1.2, 1.3])
    pack = Parameters(*np.outer(astuple(LIU_2025), scales)[..., None, None])
    together = cell_voltage_v(density, replace(LIU_2025_CELL, temperature_c=celsius[:, None]), pack)
    assert together.shape == (4, 2, 3)
    wolf = Parameters(*np.multiply(astuple(LIU_2025), 1.2))
    assert together[2, 1] == pytest.approx(cell_voltage_v(density, Cell(1, 25, 80), wolf))


def test_a_stack_is_its_cells_in_series():
    assert model.stack_voltage_v(20, Cell(10, 25, 85), LIU_2025) == pytest.approx(6.98, abs=0.02)


@given(st.floats(20, 85), st.floats(110, 300), st.floats(0, 0.8))
def test_voltage_falls_with_current_and_a_slightly_negative_current_is_zero(celsius, kpa, humidity):
    cell = Cell(1, 25, celsius, kpa, kpa, humidity, humidity)
    voltage_v = cell_voltage_v([-0.004, *np.linspace(0, 1.5, 20)], cell, LIU_2025)
    assert voltage_v[0] == voltage_v[1]
    assert np.all(np.diff(voltage_v[1:]) < 0)


@pytest.mark.parametrize(
    ("density", "fit", "words"),
    [
        (2.5, LIU_2025, "2.5 A/cm².*limiting current is 1.88"),
        (1.5, replace(LIU_2025, membrane_water=4), "1.5 A/cm².*limiting current is 1.12"),
        (1.0, replace(LIU_2025, electronic_ohm=0.1), "no voltage left at a current of 1 A/cm²"),
        (-0.5, LIU_2025, "current.*-0.5"),
        (np.nan, LIU_2025, "current.*nan"),
    ],
)
def test_an_impossible_current_is_named(density, fit, words):
    with pytest.raises(InputError, match=words):
        cell_voltage_v([0.1, density], LIU_2025_CELL, fit)
