import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from pemlife.commands.fit import run
from pemlife.core import InputError
from pemlife.logs.simulate_sweeps import simulate_sweeps
from pemlife.metrics import rmse
from pemlife.voltage.cell import read_cell
from pemlife.voltage.fit import load_parameters
from pemlife.voltage.model import Parameters, cell_voltage_v

SWEEP = simulate_sweeps([0]).curves[0]


@pytest.fixture
def files(tmp_path):
    SWEEP.set_axis(["Current (A)", "Voltage (V)"], axis=1).to_csv(tmp_path / "sweep.csv", index=False)
    (tmp_path / "cell.toml").write_text("cells = 5\narea_cm2 = 100\ntemperature_c = 65\n")
    return {"curve": tmp_path / "sweep.csv", "cell": tmp_path / "cell.toml", "out": tmp_path / "out"}


def test_the_files_agree_with_each_other(files):
    text = run(**files)
    summary, curve = (
        json.loads((files["out"] / "fit.json").read_text()),
        pd.read_csv(files["out"] / "curve.csv"),
    )
    assert list(curve) == ["current_a_cm2", "measured_v", "model_v"]
    assert summary["rmse_v"] == pytest.approx(rmse(curve.measured_v, curve.model_v))
    assert summary["rmse_v"] < min(1e-3, summary["scores"]["gwo"]["rmse_v"])
    assert summary["scores"]["polished"]["r2"] == pytest.approx(
        np.corrcoef(curve.measured_v, curve.model_v)[0, 1] ** 2
    )
    again_v = cell_voltage_v(
        curve.current_a_cm2, read_cell(files["cell"]), Parameters(**summary["parameters"])
    )
    assert again_v == pytest.approx(curve.model_v.to_numpy())
    assert summary["assumed"]["membrane_um"] == 15 and "membrane_um = 15" in text
    assert (files["out"] / "fit.png").read_bytes().startswith(b"\x89PNG")


def test_a_curve_in_other_units_gives_the_same_fit(files):
    run(**files)
    clean = pd.read_csv(files["out"] / "curve.csv")
    (SWEEP * [0.01, 1000]).set_axis(["j", "u"], axis=1).to_csv(files["curve"], index=False)
    run(**files, columns={"current": "j [A/cm²]", "voltage": "u [mV]"})
    pd.testing.assert_frame_equal(pd.read_csv(files["out"] / "curve.csv"), clean, atol=2e-4)


def test_a_refusal_leaves_the_earlier_result(files):
    run(**files)
    before = (files["out"] / "fit.json").read_text()
    files["cell"].write_text("cells = 50\narea_cm2 = 100\ntemperature_c = 65\n")
    with pytest.raises(InputError, match="cells = 50"):
        run(**files)
    assert (files["out"] / "fit.json").read_text() == before


def test_a_cell_count_that_the_curves_own_cells_contradict_is_refused(files):
    SWEEP.assign(cell_1_v=SWEEP.voltage_v / 5, cell_2_v=SWEEP.voltage_v / 5.1).to_csv(
        files["curve"], index=False
    )
    assert "mV per cell" in run(**files)
    files["cell"].write_text("cells = 6\narea_cm2 = 100\ntemperature_c = 65\n")
    with pytest.raises(InputError, match=r"cells = 6.*5\.0 times"):
        run(**files)


def test_stored_parameters_still_know_their_conditions(files):
    run(**files)
    cell, parameters = read_cell(files["cell"]), load_parameters(files["out"] / "fit.json")
    curve = pd.read_csv(files["out"] / "curve.csv")
    assert cell_voltage_v(curve.current_a_cm2, cell, parameters) == pytest.approx(curve.model_v.to_numpy())
    with pytest.raises(InputError, match="temperature_c = 80"):
        cell_voltage_v(0.5, replace(cell, temperature_c=80), parameters)
    with pytest.raises(InputError, match="Cannot read a fit"):
        load_parameters(files["cell"])


def test_curves_at_two_conditions_are_each_predicted_from_the_other(files):
    warm, warm_cell = files["curve"].with_name("=warm.csv"), files["cell"].with_name("warm.toml")
    SWEEP.assign(voltage_v=SWEEP.voltage_v - 5 * 0.01).to_csv(warm, index=False)
    warm_cell.write_text("cells = 5\narea_cm2 = 100\ntemperature_c = 75\n")
    text = run([files["curve"], warm], [files["cell"], warm_cell], files["out"])
    errors = pd.read_csv(files["out"] / "conditions.csv")
    assert errors.curve.tolist() == ["1: sweep", "2: =warm"] and "no correction" in text
    assert errors.no_correction_mv.tolist() == pytest.approx([10, 10], abs=0.01)
    between = replace(read_cell(warm_cell), temperature_c=70)
    assert 0.6 < cell_voltage_v(0.5, between, load_parameters(files["out"] / "fit.json")) < 0.8
    with pytest.raises(InputError, match="2 curves and 1 cell files"):
        run([files["curve"], warm], [files["cell"]], files["out"])
