import numpy as np
import pandas as pd
import pytest

from pemlife.core import InputError
from pemlife.voltage.breakdown import breakdown
from pemlife.voltage.cell import Cell

CELL = Cell(40, 250, 75)
LOSSES = ["activation_mv", "ohmic_mv", "transport_mv"]
ERRORS = [f"{name}_error" for name in LOSSES]
FIVE, DENSE = np.array([0.1, 0.4, 0.8, 1.2, 1.5]), np.linspace(0.05, 1.5, 30)


def resistance_ohm_cm2(age, density):
    """A membrane that is wetter under load, and gains 4 mΩ·cm² in 1,000 h."""
    return 0.05 + 0.02 * np.exp(-3 * density) + 0.004 * age / 1000


def transport_v(age, density):
    """A limiting current that falls with age. Much of this loss is in proportion to current."""
    return -0.05 * np.log(1 - density / (2.6 - 0.5 * age / 1000))


def curve(age, density, column=False):
    activation_v = 0.028 * np.log(density) + 0.012 * age / 1000
    cell_v = 0.78 - activation_v - density * resistance_ohm_cm2(age, density) - transport_v(age, density)
    frame = pd.DataFrame({"I (A)": 250 * density, "U (V)": 40 * cell_v.round(3)})
    return (
        frame.assign(**{"HFR (mOhm)": 1000 * 40 / 250 * resistance_ohm_cm2(age, density)})
        if column
        else frame
    )


def spectrum(age):
    hertz = np.geomspace(1e4, 0.1, 40)
    z = resistance_ohm_cm2(age, 1.0) + 0.1 / (1 + 1j * hertz / 50) + 1e-6j * hertz
    return pd.DataFrame({"f (Hz)": hertz, "Re (Ohm cm2)": z.real, "Im (Ohm cm2)": z.imag})


TRUTH_MV = [12, 6, 1000 * (transport_v(1000, 1.5) - transport_v(0, 1.5))]


@pytest.mark.parametrize("density", [FIVE, np.array([0.2, 0.6, 1, 1.5]), DENSE], ids=len)
@pytest.mark.parametrize("source", ["column", "spectrum", "interpolated"])
def test_a_measured_resistance_gives_all_three_losses(density, source):
    curves = {age: curve(age, density, source == "column") for age in (0, 400, 1000)}
    spectra_at = {"column": [], "spectrum": [0, 1000], "interpolated": [0, 700, 1200]}[source]
    last = breakdown(curves, CELL, {age: spectrum(age) for age in spectra_at}).losses.loc[1000]
    assert last.ohmic_source == source and last.ohmic_mv == pytest.approx(6, abs=0.2)
    assert last[LOSSES].tolist() == pytest.approx(TRUTH_MV, abs=1.2)
    assert np.all(np.abs(last[LOSSES].to_numpy() - TRUTH_MV) < last[ERRORS].to_numpy())
    assert last[LOSSES].sum() == pytest.approx(last.total_mv)


@pytest.mark.parametrize("spectra_at", [[], [0], [0, 100]])
def test_without_one_no_ohmic_loss_is_claimed(spectra_at):
    curves = {age: curve(age, DENSE) for age in (0, 400, 1000)}
    result = breakdown(curves, CELL, {age: spectrum(age) for age in spectra_at})
    last = result.losses.loc[1000]
    assert last.ohmic_source == "not measured" and "ohmic or transport" in str(result)
    assert (
        last.ohmic_mv - last.ohmic_mv_error < 0 < last.proportional_mv < last.ohmic_mv + last.ohmic_mv_error
    )
    assert np.all(np.abs(last[LOSSES].to_numpy() - TRUTH_MV) < last[ERRORS].to_numpy())
    assert len(str(result).splitlines()) <= 8


def test_tables_at_other_currents_are_compared_between_their_points():
    curves = {0: curve(0, FIVE), 1000: curve(1000, np.array([0.08, 0.3, 0.6, 1.0, 1.35]), column=True)}
    result = breakdown(curves, CELL)
    lost_mv = 25 * (curve(0, np.array([1.35])) - curve(1000, np.array([1.35])))["U (V)"].item()
    assert result.losses.loc[1000, ["at_a_cm2", "total_mv"]].tolist() == pytest.approx(
        [1.35, lost_mv], abs=1.2
    )
    assert "only 1.35 A/cm²" in result.notes[0] and result.future is None


def test_a_table_of_cell_voltages_serves_a_stack_and_a_typing_error_is_pointed_out():
    curves = {
        age: (curve(age, FIVE) / [250, 40]).set_axis(["J (A/cm²)", "U (V)"], axis=1) for age in (0, 1000)
    }
    assert breakdown(curves, CELL).power.voltage_v[1000] == pytest.approx(curve(1000, FIVE)["U (V)"].iloc[-1])
    curves[1000].loc[2, "U (V)"] += 0.1
    assert "rises to 0.8 A/cm²" in breakdown(curves, CELL).notes[0]


def test_the_rated_power_is_measured_and_forecast():
    curves = {age: curve(age, FIVE) for age in (0, 250, 500, 750)}
    result = breakdown(curves, CELL, at_age_h=1000, rated_current_a=250)
    truth_w = [250 * curve(age, np.array([1.0]))["U (V)"].item() for age in (0, 1000)]
    assert result.power.power_w[0] == pytest.approx(truth_w[0], rel=0.002)
    assert result.future.rated.power_low_w < truth_w[1] < result.future.rated.power_high_w
    assert result.future.rated.power_w == pytest.approx(truth_w[1], rel=0.003)
    assert result.future.trial.ours_mv < result.future.trial.last_curve_mv
    with pytest.raises(InputError, match="rated_current_a=400 is outside the 25 to 375 A"):
        breakdown(curves, CELL, rated_current_a=400)


def test_what_would_pass_for_ageing_is_said():
    def with_sensors(frame, celsius, offset_v):
        cells = {f"U{number} (V)": frame["U (V)"] / 40 + offset_v for number in range(1, 41)}
        return frame.assign(**cells, **{"T (°C)": celsius})

    result = breakdown(
        {0: with_sensors(curve(0, DENSE), 75, 0.008), 9: with_sensors(curve(0, DENSE), 65, 0)}, CELL
    )
    assert "8.0 mV per cell against" in result.notes[0] and "65 to 75 °C" in result.notes[1]
    assert result.losses.activation_mv_error[9] > 8


def swept(age, ways, rows_at_each_load=1):
    """Each way down reads 20 mV a cell higher."""
    up = curve(age, DENSE.repeat(rows_at_each_load))
    legs = {"u": up, "d": up[::-1] + np.array([0, 40 * 0.02]), "j": up[:1]}  # j jumps back to the start
    return pd.concat([legs[way] for way in ways], ignore_index=True)


@pytest.mark.parametrize("rows", [1, 6])
@pytest.mark.parametrize(
    ("first", "last"), [("u", "ud"), ("ud", "d"), ("du", "u"), ("udud", "d"), ("ud", "du"), ("uj", "ud")]
)
def test_curves_are_compared_in_the_same_direction(first, last, rows):
    result = breakdown({0: swept(0, first, rows), 1000: swept(1000, last, rows)}, CELL)
    lost_v = np.subtract(*result.series.voltages_v(DENSE[1:]))
    assert lost_v == pytest.approx((curve(0, DENSE) - curve(1000, DENSE))["U (V)"][1:] / 40, abs=1e-6)


def test_curves_that_share_no_direction_are_pointed_out():
    assert "hysteresis" in breakdown({0: swept(0, "u"), 1000: swept(1000, "d")}, CELL).notes[0]


def test_rows_that_charge_the_stack_are_no_part_of_its_curve():
    charging = pd.DataFrame({"I (A)": [-50, -12], "U (V)": [40.0, 39.9]})
    curves = {0: pd.concat([charging, curve(0, DENSE)]), 1000: curve(1000, DENSE)}
    result = breakdown(curves, CELL)
    assert result.losses.total_mv[1000] == pytest.approx(sum(TRUTH_MV), abs=1)
    assert result.series.points[0].open_circuit_v is None


def test_unlike_spectra_of_one_age_are_averaged_only_if_every_age_has_them():
    curves = {age: curve(age, DENSE) for age in (0, 1000)}
    spectra = [spectrum(age) + np.array([0, extra, 0]) for age in (0, 1000) for extra in (0, 0.006)]
    result = breakdown(curves, CELL, spectra, impedance_ages_h=[0, 0, 1000, 1000])
    assert result.losses.ohmic_mv[1000] == pytest.approx(6, abs=0.2)
    with pytest.raises(InputError, match="of one age but disagree"):
        breakdown(curves, CELL, spectra[:3], impedance_ages_h=[0, 0, 1000])


def test_neither_a_spike_nor_the_order_of_the_rows_changes_a_sweeps_direction():
    spiked = swept(1000, "ud", 3)
    spiked.loc[10, "I (A)"] = 600
    newest_first = swept(1000, "ud").assign(**{"Time (s)": np.arange(60)})[::-1]
    for first, last in (swept(0, "ud"), spiked), (swept(0, "u"), newest_first):
        series = breakdown({0: first, 1000: last}, CELL).series
        assert 1000 * np.subtract(*series.voltages_v(np.array([1.5]))) == pytest.approx(sum(TRUTH_MV), abs=1)


def test_one_cells_spectrum_among_the_stacks_is_refused():
    curves = {age: curve(age, DENSE) for age in (0, 1000)}
    with pytest.raises(InputError, match="both of one cell"):
        breakdown(curves, CELL, {0: spectrum(0), 1000: spectrum(1000) * np.array([1, 40, 40])})
