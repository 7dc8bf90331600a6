import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pemlife.core import InputError
from pemlife.logs.series.spectra import Spectrum
from pemlife.voltage.cell import Cell
from pemlife.voltage.impedance import per_cell_factor, resistances
from pemlife.voltage.ohmic import growth_at_ages


def row(
    ohmic=60, arcs=((120, 200), (80, 1)), top_hz=2e4, cables=0.0, depressed=1.0, noise=0.0, bottom_hz=0.02
):
    """What is read from a circuit of a resistor, cables and arcs of (resistance, frequency)."""
    hertz = 10 ** np.arange(np.log10(top_hz), np.log10(bottom_hz), -0.1)
    z = ohmic + 1j * cables * hertz + sum(size / (1 + (1j * hertz / at) ** depressed) for size, at in arcs)
    real, height = np.array([z.real, -z.imag]) + np.random.default_rng(0).normal(0, noise, (2, len(z)))
    return resistances([Spectrum("z", 0, hertz, real, height, "mohm_cm2")]).iloc[0]


def test_two_arcs_far_apart_are_read_back():
    read = row(cables=2e-4)
    assert [read.hfr_mohm_cm2, read.arcs_mohm_cm2] == pytest.approx([60, 200], abs=0.3)
    assert [read.fast_arc_mohm_cm2, read.slow_arc_mohm_cm2] == pytest.approx([120, 80], abs=2)


def test_arcs_that_overlap_are_given_only_together():
    read = row(arcs=((120, 20), (80, 5)))
    assert read.arcs_mohm_cm2 == pytest.approx(200, abs=0.5) and np.isnan(read.fast_arc_mohm_cm2)


@given(st.floats(30, 200), st.floats(2e3, 5e4), st.floats(0.75, 1))
def test_a_spectrum_that_stops_short_of_the_axis_is_carried_to_it(ohmic, top_hz, depressed):
    read = row(ohmic, top_hz=top_hz, depressed=depressed, noise=0.1)
    assert abs(read.hfr_mohm_cm2 - ohmic) < min(1.5, read.hfr_mohm_cm2_error + 0.4)


def test_a_spectrum_that_ends_on_top_of_an_arc_gives_nothing_for_that_end():
    assert np.isnan(row(top_hz=300).hfr_mohm_cm2)
    read = row(bottom_hz=1)
    assert read.hfr_mohm_cm2 == pytest.approx(60, abs=0.1) and np.isnan(read.arcs_mohm_cm2)


def test_the_valley_before_a_taller_slow_arc_is_not_taken_for_the_crossing():
    read = row(arcs=((60, 2000), (200, 0.2)), top_hz=1.5e4, noise=0.3)
    assert read.hfr_mohm_cm2 == pytest.approx(60, abs=1)


def test_a_stray_point_at_the_mains_frequency_is_no_crossing():
    hertz = np.geomspace(1e4, 0.1, 51)
    z = 60 + 150 / (1 + 1j * hertz / 10) + 1e-3j * hertz
    height = np.where(np.isclose(hertz, 50, rtol=0.05), -40, -z.imag)
    assert resistances([Spectrum("z", 0, hertz, z.real, height, "")]).hfr_mohm_cm2[0] == pytest.approx(
        60, abs=0.2
    )


@pytest.mark.parametrize(
    ("value", "unit"), [(0.006 * 4, "ohm"), (0.0003, "ohm"), (0.06, "ohm_cm2"), (0.06 * 80, "ohm_cm2")]
)
def test_a_stacks_resistance_and_a_cells_are_told_apart_by_the_curves_slope(value, unit):
    assert value * per_cell_factor(value, unit, Cell(80, 200, 70), 0.15, "z") == pytest.approx(0.06)


def test_milliohms_given_as_ohms_are_refused():
    with pytest.raises(InputError, match="Check its unit"):
        per_cell_factor(24, "ohm", Cell(80, 200, 70), 0.15, "z")


def test_resistance_is_carried_to_the_curves_ages_but_not_far_past_the_spectra():
    spectra = pd.DataFrame({"age_h": [50, 450, 450], "hfr_mohm_cm2": [61, 68, 70], "hfr_mohm_cm2_error": 0})
    growth = growth_at_ages(np.array([0, 250, 450, 600, 1000.0]), spectra.set_index("age_h"), "spectrum")
    assert growth.source == ["extrapolated", "interpolated", "spectrum", "extrapolated", "not measured"]
    assert 1000 * growth.ohm_cm2.ravel() == pytest.approx([0, 5, 9, 12, np.nan], nan_ok=True)
    assert growth.error_ohm_cm2[3] > growth.error_ohm_cm2[2] > 0.001


@pytest.mark.parametrize("cables", [0, 2e-4])
def test_the_crossing_survives_noise_at_the_highest_frequencies_and_its_error_shows_it(cables):
    hertz = np.geomspace(1e5, 0.1, 61)
    z = 60 + 90 / (1 + 1j * hertz / 80) + 50 / (1 + 1j * hertz / 2) + 1j * cables * hertz
    noise = np.random.default_rng(0).normal(size=(100, 2, 61)) * np.where(hertz > 2e4, 20, 0.1)
    read = resistances([Spectrum("z", 0, hertz, z.real + x, y - z.imag, "") for x, y in noise])
    missed = (read.hfr_mohm_cm2 - 60).abs()
    assert missed.notna().all() and missed.quantile(0.9) < 2
    assert (missed < read.hfr_mohm_cm2_error).mean() > 0.8
    assert read.hfr_mohm_cm2_error.median() > 3 * row(cables=cables).hfr_mohm_cm2_error
    assert read.fast_arc_mohm_cm2.to_numpy() == pytest.approx(90, abs=15)


def test_a_spectrum_that_turns_up_again_before_it_crosses_the_axis():
    hertz = np.geomspace(1e6, 0.1, 71)
    cell = 60 + 100 / (1 + 1j * hertz / 10) + 1e-3j * hertz
    z = 1 / (1 / cell + 1e-8j * hertz)  # the leads' capacitance
    read = resistances([Spectrum("z", 0, hertz, z.real, -z.imag, "")])
    assert read.hfr_mohm_cm2[0] == pytest.approx(60, abs=0.5)
