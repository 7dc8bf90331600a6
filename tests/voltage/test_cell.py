import pytest

from pemlife.core import InputError, shipped
from pemlife.voltage.cell import Cell, read_cell
from pemlife.voltage.model import LIU_2025_CELL

LEAST = {"cells": "5", "area_cm2": "100", "temperature_c": "55"}


def write(folder, values, encoding="utf-8"):
    path = folder / "cell.toml"
    path.write_text("".join(f"{name} = {value}\r\n" for name, value in values.items()), encoding=encoding)
    return path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_three_values_are_enough_and_the_rest_are_listed_as_assumed(tmp_path, encoding):
    cell = read_cell(write(tmp_path, LEAST | {"cells": "5.0", "anode_rh": "0  # dry, 0 °C"}, encoding))
    assert cell == Cell(5, 100, 55, 110, 110, 0, 0.8, 3.5, 15, 220)
    assert isinstance(cell.cells, int)
    assert len(cell.assumed) == 6 and "anode_rh" not in cell.assumed


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("temperature_c", "328.15", "not kelvin"),
        ("temperature_c", "176", "water vapour"),
        ("temperature_c", "nan", "must be from"),
        ("anode_pressure_kpa", "1.3", "bar"),
        ("cathode_pressure_kpa", "130000", "Pa"),
        ("cathode_rh", "50", "per cent"),
        ("air_stoichiometry", "0.5", "must be from 1"),
        ("membrane_um", "0.0178", "µm"),
        ("area_cm2", "0.01", "m²"),
        ("area_cm2", '"100 cm2"', "plain number"),
        ("area_cm2", "[100]", "not a list"),
        ("cells", "true", "plain number"),
        ("cells", "2.5", "whole number"),
        ("cells", "0", "must be from 1"),
        ("temperature_k", "328", "Did you mean temperature_c"),
        ("assumed", "1", "not a known key"),
    ],
)
def test_a_wrong_value_is_named(tmp_path, name, value, words):
    with pytest.raises(InputError, match=f"cell.toml.*{name}.*{words}"):
        read_cell(write(tmp_path, LEAST | {name: value}))


def test_a_broken_file_is_named(tmp_path):
    with pytest.raises(InputError, match="also give area_cm2, temperature_c"):
        read_cell(write(tmp_path, {"cells": 5}))
    with pytest.raises(InputError, match="line 2"):
        read_cell(write(tmp_path, LEAST | {"area_cm2": "99,5"}))
    with pytest.raises(InputError, match="must be UTF-8"):
        read_cell(write(tmp_path, LEAST, "utf-16"))
    with pytest.raises(InputError, match=r"absent\.toml"):
        read_cell(tmp_path / "absent.toml")


def test_the_shipped_cells_read():
    cells = {path.stem: read_cell(path) for path in (shipped("data") / "cells").glob("*.toml")}
    assert cells["liu-2025"] == LIU_2025_CELL
    assert cells["phm2014"].assumed == ("anode_rh", "membrane_um", "gdl_um")
