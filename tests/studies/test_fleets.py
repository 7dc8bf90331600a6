from pathlib import Path

import pytest

from pemlife.logs.simulate_fleet import simulate_fleet
from pemlife.studies.fleets import fleet_scores
from pemlife.studies.recorded import recorded


def test_the_recorded_fleets_are_ranked_and_their_ranges_hold():
    fleets = recorded("simulated-fleets.csv")
    scores = fleet_scores(fleets).fleet
    assert len(fleets) == 100
    assert scores["the first to end is among the first three (%)"] >= 90
    assert 85 <= scores["B10, the range holds (%)"] <= 95
    assert scores["spares, the range holds (%)"] >= 85


@pytest.mark.xfail(strict=True, reason="the range of the spares is a little too wide")
def test_the_spares_hold_no_more_than_19_times_in_20():
    assert fleet_scores(recorded("simulated-fleets.csv")).fleet["spares, the range holds (%)"] <= 95


@pytest.mark.parametrize("name", ["simulated-fleets.csv", "battery-fleets.csv"])
def test_the_docs_show_the_recorded_scores(name):
    page = (Path(__file__).parents[2] / "docs/fleet.md").read_text(encoding="utf-8")
    for score, value in fleet_scores(recorded(name)).fleet.items():
        assert f"| {score} | {value:.{0 if '%' in score else 2}f} |" in page


def test_a_simulated_units_truth_fits_its_log():
    simulated = simulate_fleet(0, units=4, days=600)
    for name, log in simulated.logs.items():
        truth, age_h = simulated.truth.loc[name], log["Operating hours (h)"].iloc[-1]
        assert age_h <= truth.operating_h < age_h + 240
        assert (truth.spares > 0) == (truth.days_left < 365)
