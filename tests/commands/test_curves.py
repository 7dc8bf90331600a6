import json

import pandas as pd
import pytest

from pemlife.commands.curves import run
from pemlife.core import InputError
from pemlife.logs.simulate_sweeps import simulate_sweeps
from pemlife.voltage.breakdown import breakdown

STACK = simulate_sweeps((0, 1000, 5000, 10_000), rows=400)


@pytest.fixture
def files(tmp_path):
    for kind, frames in {"sweeps": STACK.curves, "spectra": STACK.spectra}.items():
        (tmp_path / kind).mkdir()
        for age, frame in frames.items():
            frame.to_csv(tmp_path / kind / f"R&D $x_{age:g}_cycles.csv", index=False)
    (tmp_path / "cell.toml").write_text("cells = 5\narea_cm2 = 100\ntemperature_c = 65\n")
    return {"curves": [tmp_path / "sweeps"], "cell": tmp_path / "cell.toml", "out": tmp_path / "out"}


def test_the_files_hold_the_truth_and_agree_with_each_other(files):
    text = run(**files, impedance=[files["out"].with_name("spectra")], at_age=12_000, rated_current=90)
    out = files["out"]
    losses, impedance = (
        pd.read_csv(out / name, index_col="age_h") for name in ("losses.csv", "impedance.csv")
    )
    assert losses[STACK.truth.columns].to_numpy() == pytest.approx(STACK.truth.to_numpy(), abs=1.5)
    grown = impedance.hfr_mohm_cm2 - impedance.hfr_mohm_cm2[0]
    assert losses.ohmic_mv.tolist() == pytest.approx((grown * losses.at_a_cm2).tolist(), abs=1e-4)
    assert set(losses.age_unit) == {"cycles"} and "at 12,000 cycles" in text and " h " not in text
    forecast = json.loads((out / "summary.json").read_text())["forecast"]
    assert forecast["current_a"] == pytest.approx(90) and f"{forecast['power_w']:.4g} W" in text
    assert forecast["power_w"] < pd.read_csv(out / "power.csv").power_w.iloc[0]
    assert pd.read_csv(out / "future_curve.csv").voltage_v.is_monotonic_decreasing
    html = (out / "curves.html").read_text(encoding="utf-8")
    assert html.count("<img") == 3 and "R&amp;D $x_1000_cycles.csv" in html


def test_without_spectra_the_page_names_no_ohmic_loss(files):
    run(**files | {"curves": sorted(files["curves"][0].iterdir())[:2]})
    html = (files["out"] / "curves.html").read_text(encoding="utf-8")
    assert "ohmic or transport" in html and 'data-label="ohmic"' not in html
    assert sorted(path.name for path in files["out"].glob("*.csv")) == ["losses.csv", "power.csv"]


def test_a_refusal_writes_nothing(files):
    with pytest.raises(InputError, match="not 500 cycles"):
        run(**files, at_age=500)
    with pytest.raises(InputError, match="two ages or more"):
        run(**files | {"curves": sorted(files["curves"][0].iterdir())[:1]})
    assert not files["out"].exists()


def test_a_pattern_picks_one_stack_and_the_page_names_it(files, tmp_path):
    for stack in ("FC1", "FC2"):
        for age, frame in STACK.curves.items():
            frame.to_csv(tmp_path / f"{stack}_Pola_T{age:g}.csv", index=False)
    text = run(**files | {"curves": tmp_path / "FC2*"})
    assert "Read FC2: 4 curves" in text
    assert "<h1>Where the voltage went: FC2</h1>" in (files["out"] / "curves.html").read_text("utf-8")
    with pytest.raises(InputError, match=r"No file matches .*FC3\*"):
        run(**files | {"curves": tmp_path / "FC3*"})


@pytest.mark.parametrize(
    ("pattern", "name"),
    [
        ("Stack B/pol_{}h.csv", "Stack B"),
        ("bench/B17_pol_{}h.csv", "bench/B17_pol"),
        ("电堆七号/{}h.csv", "电堆七号"),
        ("run [2]/stack_{}h.csv", "run [2]/stack"),
    ],
)
def test_a_stack_is_named_after_its_files(files, tmp_path, pattern, name):
    folder = (tmp_path / pattern).parent
    folder.mkdir()
    for age in (1000, 10_000):
        STACK.curves[age].to_csv(tmp_path / pattern.format(age), index=False)
    assert breakdown(folder, files["cell"]).name == name


@pytest.mark.parametrize(("last_loss_v", "cautioned"), [(0.04, False), (0.03, True)])
def test_a_forecast_that_lost_its_own_test_is_cautioned_everywhere(files, last_loss_v, cautioned):
    """The stack loses 10 mV a cell from each curve to the next, or stops ageing before the last."""
    losses_v = {0: 0, 100: 0.01, 200: 0.02, 300: 0.03, 400: last_loss_v}
    files["curves"] = {age: STACK.curves[0] - [0, 5 * loss_v] for age, loss_v in losses_v.items()}
    text = run(**files)
    html = (files["out"] / "curves.html").read_text("utf-8")
    for shown in text, html, str(breakdown(files["curves"], files["cell"])):
        assert ("lost its own test" in shown) == cautioned
    assert json.loads((files["out"] / "summary.json").read_text())["forecast"]["lost_its_trial"] == cautioned
