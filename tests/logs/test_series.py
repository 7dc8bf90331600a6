import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pemlife.core import InputError
from pemlife.logs.series import read_series
from pemlife.logs.series.ages import age_in

AGES = [0, 500, 1000]
CURRENT_A = np.array([10.0, 30, 50, 80, 100])
VOLTS = {age: (4.2 - 0.01 * CURRENT_A - age / 10_000).round(4) for age in AGES}
HERTZ = np.geomspace(1e4, 0.1, 26)
Z_OHM = 0.005 + 0.01 / (1 + 1j * HERTZ / 30) + 5e-7j * HERTZ
ZPLOT = "Freq (Hz)   Ampl   Bias   Time(Sec)   Z'(a)   Z''(b)   GD   Err   Range"
ZPLOT_COLUMNS = [HERTZ, *np.zeros((3, 26)), Z_OHM.real, Z_OHM.imag, *np.zeros((3, 26))]


def text(header, columns, separator=","):
    return "\n".join([header, *(separator.join(map(str, row)) for row in zip(*columns, strict=True))]) + "\n"


def saved(folder, name, content):
    (folder / name).write_text(content, encoding="utf-8")
    return folder / name


def curve(age):
    return text("Current (A),Voltage (V)", [CURRENT_A, VOLTS[age]])


def long(header, labels):
    stacked = [np.tile(CURRENT_A, 3), np.concatenate(list(VOLTS.values()))]
    return text(f"{header},Current (A),Voltage (V)", [labels, *stacked])


def assert_the_three_curves(read, unit="hours"):
    assert [each.age_h for each in read.curves] == AGES and read.age_unit == unit
    for each in read.curves:
        assert each.frame.current_a.to_numpy() == pytest.approx(CURRENT_A)
        assert each.frame.voltage_v.to_numpy() == pytest.approx(VOLTS[each.age_h])


@pytest.fixture
def sweeps(tmp_path):
    (tmp_path / "sweeps").mkdir()
    for age in AGES:
        saved(tmp_path / "sweeps", f"FC1_Pola_T{age:03}.csv", curve(age))
    return tmp_path / "sweeps"


@pytest.mark.parametrize(
    ("label", "age", "unit"),
    [
        ("FC1_EIS70A_postpola_T048", 48, None),
        ("stack2_500h_80C_150kPa", 500, "hours"),
        ("pol 12,5 h", 12.5, "hours"),
        ("pol_1,000hrs", 1000, "hours"),
        ("MEA7_BOL", 0, None),
        ("mea7_30k_cycles", 30_000, "cycles"),
        ("AST_cycle_5000_H2_air", 5000, "cycles"),
        ("T250_2024-03-01", 250, None),
        ("J 500 (A/cm2)", 500, None),
        ("pol_21d", 504, "hours"),
        ("pol_1kh", 1000, "hours"),
        ("pol_2.5khrs", 2500, "hours"),
        ("Day21_80C", 504, "hours"),
        ("pol_0p5kh", 500, "hours"),
        ("pol_500_RH50_v3", 500, None),
        ("pol_500 (2)", 500, None),
        ("EOL_1000", 1000, None),
        ("pol_30k", 30_000, None),
        ("pol_3weeks", 504, "hours"),
        ("3D_printed_T500_80C_70A_1kHz_5min", 500, None),
    ],
)
def test_ages_in_names(label, age, unit):
    assert age_in(label)[:2] == (age, unit)


@given(st.integers(0, 10**6), st.sampled_from(["T{}", "{}h", "FC2_{}", "run3 {} hours", "70A_{:07}"]))
def test_any_whole_age_is_read_back(age, form):
    assert age_in(form.format(age)).value == age


def test_a_folder_is_put_in_order_of_age_and_its_notes_are_passed_over(sweeps):
    saved(sweeps, "README.txt", "Sweeps of the first stack.\nAsk in the lab.\n")
    read = read_series(sweeps)
    assert_the_three_curves(read)
    assert any("README.txt" in note for note in read.notes)


@pytest.mark.parametrize(
    ("content", "unit"),
    [
        (long("Age (h)", np.repeat(AGES, 5)), "hours"),
        (long("age_h", np.repeat(AGES, 5)), "hours"),
        (long("Age (kh)", np.repeat([0, 0.5, 1], 5)), "hours"),
        (long("Time (h)", np.repeat(AGES, 5)), "hours"),
        (long("Operating hours", np.repeat(AGES, 5)), "hours"),
        (long("Age", np.repeat(["BOL", "500 h", "1000 h"], 5)), "hours"),
        (long("Age (h)", [label for age in AGES for label in (age, "", "", "", "")]), "hours"),
        (long("Time on stream (h)", np.repeat(AGES, 5) + np.tile(np.arange(5) / 20, 3)), "hours"),
        (long("Sample", np.repeat(["BOL", "500 cycles", "1k cycles"], 5)), "cycles"),
        (long("AST cycles", np.repeat(AGES, 5)), "cycles"),
        (long("Cycle", np.repeat(AGES, 5)), "cycles"),
        (text("Current (A),0 h,500 h,1000 h", [CURRENT_A, *VOLTS.values()]), "hours"),
        (text("0 h,500 h,1000 h,Current (A)", [*VOLTS.values(), CURRENT_A]), "hours"),
        (
            text("Current (A),0 h,500 h,1000 h,1500 h\nn/a,4,4,4,", [CURRENT_A, *VOLTS.values(), [""] * 5]),
            "hours",
        ),
        (text("Current (A),0,500,1000", [CURRENT_A, *VOLTS.values()]), "hours"),
        (text("Current (A),V_0,V_500,V_1000", [CURRENT_A, *VOLTS.values()]), "hours"),
        (text("I (A),U BOL (V),U 500 h (V),U 1000 h (V)", [CURRENT_A, *VOLTS.values()]), "hours"),
        (text("I (A),Voltage (0 h),Voltage (500 h),Voltage (1000 h)", [CURRENT_A, *VOLTS.values()]), "hours"),
        (text("I (A);BOL;500 cycles;1k cycles", [CURRENT_A, *VOLTS.values()], ";"), "cycles"),
        (
            text("I (A),U_0h_mV,U_500h_mV,U_1000h_mV", [CURRENT_A, *(1000 * v for v in VOLTS.values())]),
            "hours",
        ),
        (
            text(
                ",".join(f"I {age} h (A),U {age} h (V)" for age in AGES),
                [column for volts in VOLTS.values() for column in (CURRENT_A, volts)],
            ),
            "hours",
        ),
        (text("Age (h),10 A,30 A,50 A,80 A,100 A", [AGES, *np.transpose(list(VOLTS.values()))]), "hours"),
    ],
    ids=lambda value: value.partition("\n")[0],
)
def test_one_file_with_several_ages(tmp_path, content, unit):
    assert_the_three_curves(read_series(saved(tmp_path, "stack_7.csv", content)), unit)


def test_a_sheet_for_each_age(tmp_path):
    with pd.ExcelWriter(tmp_path / "stack.xlsx") as book:
        pd.DataFrame({"operator": ["lab"]}).to_excel(book, sheet_name="Info")
        for sheet, volts in zip(["BOL", "500 h ", " 1000 h"], VOLTS.values(), strict=True):
            pd.DataFrame({"I (A)": CURRENT_A, "U (V)": volts}).to_excel(book, sheet_name=sheet, index=False)
    assert_the_three_curves(read_series(tmp_path / "stack.xlsx"))


@pytest.mark.parametrize(
    ("header", "values"),
    [
        ("Time (s)", np.repeat([0, 60, 120, 180, 240], 6)),
        ("Time (h)", np.linspace(499.9, 500.6, 30).round(1)),
        ("cycle number", np.repeat([1, 2], 15)),
        ("U1 (V),U2 (V)", ["0.7,0.7"] * 30),
    ],
)
def test_a_sweeps_own_clock_repeats_and_cells_are_not_ages(tmp_path, header, values):
    rows = [values, np.repeat(CURRENT_A, 6), np.repeat(VOLTS[500], 6)]
    (only,) = read_series(saved(tmp_path, "pol_500.csv", text(f"{header},I (A),Ustack (V)", rows))).curves
    assert only.age_h == 500 and len(only.frame) == 30


def test_given_ages_follow_the_files_even_as_a_shell_lists_them(tmp_path):
    files = [saved(tmp_path, f"curve_{n}.csv", curve(age)) for n, age in zip((1, 2, 10), AGES, strict=True)]
    assert_the_three_curves(read_series(sorted(files), ages_h=AGES))
    assert_the_three_curves(read_series(files[::-1], ages_h=AGES[::-1], age_unit="cycles"), "cycles")
    spectrum = saved(
        tmp_path, "eis_10.csv", text("f (Hz),Re (Ohm),Im (Ohm)", [HERTZ, Z_OHM.real, Z_OHM.imag])
    )
    assert read_series(files, spectrum, AGES).spectra[0].age_h == 1000
    assert read_series(files, spectrum, AGES, [900]).spectra[0].age_h == 900


@pytest.mark.parametrize(
    ("header", "name", "value"),
    [
        ("HFR (mOhm cm2)", "resistance_ohm_cm2", 0.06),
        ("Resistance (mΩ)", "resistance_ohm", 0.06),
        ("ASR [Ω·cm²]", "resistance_ohm_cm2", 60),
        ("hfr_mohm_cm2", "resistance_ohm_cm2", 0.06),
    ],
)
def test_a_resistance_column_is_kept_and_the_loads_is_not(tmp_path, header, name, value):
    content = text(f"I (A),U (V),Load (Ohm),{header}", [CURRENT_A, VOLTS[0], VOLTS[0] / CURRENT_A, [60] * 5])
    frame = read_series(saved(tmp_path, "pol_0.csv", content)).curves[0].frame
    assert frame.filter(like="ohm").to_dict("list") == {name: pytest.approx([value] * 5)}


@pytest.mark.parametrize(
    "content",
    [
        text("fREQUENCY/hZ,r/oHM,i/oHM", [HERTZ, Z_OHM.real, -Z_OHM.imag]),
        text("freq/Hz\tRe(Z)/Ohm\t-Im(Z)/Ohm\t<I>/mA", [HERTZ, Z_OHM.real, -Z_OHM.imag, HERTZ], "\t"),
        text("Frequency (Hz),Z' (Ω),Z'' (Ω)", [HERTZ[::-1], Z_OHM.real[::-1], Z_OHM.imag[::-1]]),
        text("Freq(Hz),Z'(a),Z''(b)", [HERTZ, Z_OHM.real, Z_OHM.imag]),
        text(
            "f [kHz];Zreal [mΩ];-Zimag [mΩ]", [HERTZ / 1e3, 1e3 * Z_OHM.real, -1e3 * Z_OHM.imag], ";"
        ).replace(".", ","),
        text("frequency_hz,z_real_mohm,z_imag_mohm", [HERTZ, 1e3 * Z_OHM.real, 1e3 * Z_OHM.imag]),
        text("", [HERTZ, Z_OHM.real, Z_OHM.imag]),
        text(f'"Z60W Data File: Version 1.1"\n0,2,0,1,0.1,10000\n26\n"  {ZPLOT}"', ZPLOT_COLUMNS),
        text('"ZPlotW Data File"\n"' + ZPLOT.replace("   ", " ") + '"', ZPLOT_COLUMNS, ", "),
        text("ZPLOT2 ASCII\n" + ZPLOT.replace("   ", "\t") + "\nEnd Comments", ZPLOT_COLUMNS, "\t"),
        text("Frequency,Re(Z),Im(Z)", [HERTZ, Z_OHM.real, Z_OHM.imag]),
        text("f (Hz),|Z| (Ohm),Phase (deg)", [HERTZ, np.abs(Z_OHM), np.angle(Z_OHM, deg=True)]),
    ],
    ids=lambda content: content.partition("\n")[0],
)
def test_spectra_read_alike_whatever_their_sign_unit_and_order(sweeps, content):
    path = saved(sweeps, "eis_70A_250h.csv", content)
    for read in read_series(sweeps), read_series(sweeps, path):
        (spectrum,) = read.spectra
        assert (spectrum.age_h, spectrum.unit, len(read.curves)) == (250, "ohm", 3)
        assert spectrum.frequency_hz == pytest.approx(HERTZ)
        assert spectrum.real - 1j * spectrum.height == pytest.approx(Z_OHM)


def test_one_file_of_spectra_with_columns_that_the_user_names(sweeps, tmp_path):
    rows = [
        np.repeat([0, 800], 26),
        *(np.tile(each, 2) for each in (HERTZ, 1e3 * Z_OHM.real, 1e3 * Z_OHM.imag)),
    ]
    path = saved(tmp_path, "all.csv", text("Age (h),w,p,q", rows))
    spectra = read_series(
        sweeps, path, columns={"frequency": "w", "real": "p [mOhm]", "imaginary": "q"}
    ).spectra
    assert [each.age_h for each in spectra] == [0, 800]
    assert spectra[1].real - 1j * spectra[1].height == pytest.approx(Z_OHM)


@pytest.mark.parametrize(
    ("name", "content", "options", "words"),
    [
        ("last.csv", curve(0), {}, "last.csv has no age"),
        ("pol_2024-03-01.csv", curve(0), {}, "has no age"),
        *(
            (f"{name}.csv", curve(0), {}, "has no age")
            for name in (
                "pol_6months",
                "pol_3w",
                "pol_D21",
                "03_pol_EOL",
                "pol_20d20h",
                "900h_after_24h_rest",
            )
        ),
        ("all_9.csv", long("Age (months)", np.repeat([1, 2, 3], 5)), {}, "not one of age"),
        ("pol_9.csv", long("Stack", ["A"] * 5 + ["B"] * 10), {}, "names several stacks"),
        ("StackB_9h.csv", curve(0), {}, "different stacks"),
        ("FC2_T35.csv", curve(0), {}, "named for different stacks"),
        ("FC2_EIS_T35.csv", text("f (Hz),Re,Im", [HERTZ, Z_OHM.real, Z_OHM.imag]), {}, "different stacks"),
        ("pol_EOL.csv", curve(0), {}, "has no age"),
        ("pol_1.500h.csv", curve(0), {}, "thousands or a decimal"),
        ("FC2_T500.csv", curve(0), {}, "FC2_T500.csv are both at 500 h"),
        ("pol_9.csv", curve(0), {"ages_h": [1, 2]}, "2 ages for 4"),
        ("pol_9.csv", curve(0), {"ages_h": [1, 2, 3, -4]}, "from zero up"),
        ("pol_9.csv", "Current (A),Voltage (V)\n", {}, "pol_9.csv"),
        ("pol_9.csv", text("Current (A),Flow (slpm)", [CURRENT_A, CURRENT_A]), {}, "pol_9.csv.*no voltage"),
        ("all.csv", text("I (A),5 h,9 cycles", [CURRENT_A, VOLTS[0], VOLTS[0]]), {}, "hours and.*cycles"),
        ("eis_9.csv", text("f (Hz),a,b", [HERTZ] * 3), {}, "eis_9.csv.*needs its real column"),
        ("eis_9.csv", text("f (Hz),Re (pu),Im (pu)", [HERTZ] * 3), {}, "unit of 'Re"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_is_ambiguous_is_refused_with_its_cause(sweeps, name, content, options, words):
    saved(sweeps, name, content)
    with pytest.raises(InputError, match=words):
        read_series(sweeps, **options)


@pytest.mark.parametrize(
    ("header", "values", "words"),
    [
        ("Resistance (Ohm)", VOLTS[0] / CURRENT_A, "Took current"),
        ("HFR", [60] * 5, "unit of 'HFR' is not known"),
    ],
)
def test_a_column_that_is_no_usable_resistance_is_left_out(tmp_path, header, values, words):
    read = read_series(
        saved(tmp_path, "pol_0.csv", text(f"I (A),U (V),{header}", [CURRENT_A, VOLTS[0], values]))
    )
    assert list(read.curves[0].frame) == ["current_a", "voltage_v"] and words in " ".join(read.notes)


def test_spectra_without_a_header_and_side_by_side(sweeps, tmp_path):
    bare = saved(tmp_path, "eis_0.csv", text("", [HERTZ, Z_OHM.real, Z_OHM.imag]))
    header = "f (Hz),Re 5 h (Ohm),Im 5 h (Ohm),Re 9 h (mOhm),Im 9 h (mOhm)"
    wide = saved(
        tmp_path, "all.csv", text(header, [HERTZ, Z_OHM.real, Z_OHM.imag, 1e3 * Z_OHM.real, 1e3 * Z_OHM.imag])
    )
    spectra = read_series(sweeps, [bare, wide]).spectra
    assert [each.age_h for each in spectra] == [0, 5, 9]
    assert np.array([each.real - 1j * each.height for each in spectra]) == pytest.approx(
        np.tile(Z_OHM, (3, 1))
    )


def test_a_number_after_a_word_for_a_stack_may_be_the_age(tmp_path):
    assert_the_three_curves(read_series([saved(tmp_path, f"stack_{age}.csv", curve(age)) for age in AGES]))


def test_a_tall_leaning_tail_does_not_turn_a_spectrum_over(sweeps):
    z_ohm = Z_OHM + (2e-5j - 4e-7) * HERTZ
    saved(sweeps, "eis_0.csv", text("", [HERTZ, z_ohm.real, z_ohm.imag]))
    assert read_series(sweeps).spectra[0].height == pytest.approx(-z_ohm.imag)


def test_each_sweep_in_a_file_is_a_spectrum(sweeps, tmp_path):
    z_ohm = np.concatenate([Z_OHM, Z_OHM + 0.001, Z_OHM + 0.002])
    rows = [np.tile(HERTZ, 3), z_ohm.real, -z_ohm.imag, np.repeat([1, 2, 3], 26)]
    path = saved(tmp_path, "eis.mpt", text("freq/Hz\tRe(Z)/Ohm\t-Im(Z)/Ohm\tcycle number", rows, "\t"))
    with pytest.raises(InputError, match="sweep 1 has no age"):
        read_series(sweeps, path)
    spectra = read_series(sweeps, path, impedance_ages_h=AGES).spectra
    assert [each.age_h for each in spectra] == AGES
    assert np.concatenate([each.real for each in spectra]) == pytest.approx(z_ohm.real)
    assert [each.age_h for each in read_series(sweeps, path, impedance_ages_h=[7]).spectra] == [7, 7, 7]


@pytest.mark.parametrize("meter", ["HFR (mOhm)", "RH (%)"])
def test_a_sweep_with_a_spectrum_at_each_load_is_a_curve(tmp_path, meter):
    header = f"I (A),E_Stack (V),{meter},Z_Freq (Hz),Z_Real (Ohm),Z_Imag (Ohm)"
    spectra = [np.tile(each, 5) for each in (HERTZ, Z_OHM.real, Z_OHM.imag)]
    content = text(header, [CURRENT_A.repeat(26), VOLTS[0].repeat(26), [5] * 130, *spectra])
    (read,) = read_series(saved(tmp_path, "sweep_0h.fcd", content)).curves
    assert set(read.frame.filter(like="ohm").stack()) == ({0.005} if "HFR" in meter else set())


def test_a_spectrum_at_open_circuit_is_no_curve_though_its_current_wanders(sweeps):
    rows = [HERTZ, Z_OHM.real, Z_OHM.imag, np.sin(np.arange(26)), np.linspace(0.98, 0.96, 26)]
    saved(sweeps, "eis_0h.csv", text("freq/Hz,Re(Z)/Ohm,Im(Z)/Ohm,<I>/mA,<Ewe>/V", rows))
    assert len(read_series(sweeps).spectra) == 1


def test_folders_may_name_the_stack(tmp_path):
    for stack in "FC1", "FC2":
        (tmp_path / stack).mkdir()
        saved(tmp_path / stack, "eis_0h.csv", text("f (Hz),Re,Im", [HERTZ, Z_OHM.real, Z_OHM.imag]))
    saved(tmp_path / "FC1", "pol_0h.csv", curve(0))
    assert len(read_series(tmp_path / "FC1", tmp_path / "FC1/eis_0h.csv").spectra) == 1
    with pytest.raises(InputError, match="'FC1', 'FC2' are named for different stacks"):
        read_series(tmp_path / "FC1", tmp_path / "FC2")


@pytest.mark.parametrize(("apart_h", "ages"), [(2, [500] * 3), (250, [0, 250, 500])])
def test_an_instruments_clock_gives_ages_only_beyond_one_session(sweeps, apart_h, ages):
    rows = [np.repeat([0, 3600 * apart_h, 7200 * apart_h], 26), *np.tile([HERTZ, Z_OHM.real, Z_OHM.imag], 3)]
    saved(sweeps, "eis_500h.csv", text("time/s,freq/Hz,Re(Z)/Ohm,Im(Z)/Ohm", rows))
    read = read_series(sweeps)
    assert [each.age_h for each in read.spectra] == ages
    assert "FC1_Pola_T500.csv: 500 h" in " ".join(read.notes)
