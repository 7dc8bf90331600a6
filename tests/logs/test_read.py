"""Every way of saving a log gives the clean file's frame, or a refusal that names the fix."""

import gzip
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pemlife.core import InputError
from pemlife.health.readings import gather
from pemlife.logs.formats import text
from pemlife.logs.read import read_curve, read_duty, read_log, read_numbers, read_texts

from .clean_log import (
    CLEAN,
    HEADER,
    LINES,
    PLAIN,
    ROWS,
    STAMPS,
    TEXT,
    assert_clean,
    saved,
)


def in_seconds(frame, header, style):
    return "\n".join([header, *(style(t * 3600, i, v) for t, i, v in frame.to_numpy())])


SAME = {
    "semicolons and decimal commas": TEXT.replace(",", ";").replace(".", ","),
    "tabs": TEXT.replace(",", "\t"),
    "tabs and decimal commas": TEXT.replace(",", "\t").replace(".", ","),
    "quoted decimal commas": PLAIN.to_csv(index=False, decimal=","),
    "Windows line ends": TEXT.replace("\n", "\r\n"),
    "old Mac line ends": TEXT.replace("\n", "\r"),
    "spaces after commas": TEXT.replace(",", ", "),
    "titles": 'sep=,\nStack 7, "long" run\n\nCells,5,Area,100\nCurrent (A),70\nDate,2024-01-02\n' + TEXT,
    "unit row below": TEXT.replace(HEADER, "Time,Current,Voltage\n[h],[A],[V]"),
    "unit row above": TEXT.replace(HEADER, "h,A,V\nTime,Current,Voltage"),
    "upper case": TEXT.upper(),
    "other unit styles": TEXT.replace(HEADER, "time/h,I_stack_A,Voltage in V"),
    "another language": TEXT.replace(HEADER, "Zeit [h],Strom [A],Spannung [V]"),
    "empty rows": TEXT.replace("\n5", "\n\n,,\n5"),
    "unreadable cells": TEXT + "100,NaN,3.2\n101,70,---\n102,#N/A,inf\n103,70,9.9E+37\n104,70\n",
    "trailing delimiter": "\n".join([HEADER, *(f"{line}," for line in LINES)]),
    "header again": "\n".join([HEADER, *LINES[:90], HEADER, *LINES[90:]]),
    "footer": TEXT + "Mean,70,3.25\n# end of export\n",
    "labelled footer": PLAIN.to_csv() + "Average,49.875,70,3.25\n",
    "slipped row": TEXT + "100,70,1,3,2\n",
    "shuffled": PLAIN.sample(frac=1, random_state=1),
    "newest first": PLAIN[::-1],
    "halves swapped": pd.concat([PLAIN[200:], PLAIN[:200]]),
    "first row last": pd.concat([PLAIN[1:], PLAIN[:1]]),
    "rows repeated": pd.concat([PLAIN, PLAIN[3:40], PLAIN[200:260], PLAIN]),
    "negative current": PLAIN.assign(**{"Current (A)": -CLEAN["current_a"]}),
    "ms mA mV": (CLEAN * [3.6e6, 1e3, 1e3]).set_axis(["t [ms]", "I [mA]", "U [mV]"], axis=1),
    "minutes": (CLEAN * [60, 1, 1]).set_axis(["Elapsed time (min)", "I (A)", "U (V)"], axis=1),
    "thousands": in_seconds(CLEAN, "t (s);I (A);U (V)", lambda t, i, v: f"{t:,.0f};{i};{v}"),
    "German thousands": in_seconds(
        CLEAN, "t (s);I (A);U (V)", lambda t, i, v: f"{t:,.0f};{i};{v}".translate(str.maketrans(",.", ".,"))
    ),
    "Unix time": in_seconds(CLEAN, "t (s),I (A),U (V)", lambda t, i, v: f"{t + 1700000123},{i},{v}"),
    "durations": in_seconds(
        CLEAN, "Time,I (A),U (V)", lambda t, i, v: f"{t // 3600:.0f}:{t % 3600 // 60:02.0f}:00,{i},{v}"
    ),
    "date and time apart": PLAIN.iloc[:, 1:].assign(Date=STAMPS.dt.strftime("%d/%m/%Y"), Time=STAMPS.dt.time),
    "set points beside": PLAIN.assign(**{"Current set (A)": 70, "Voltage min (V)": 2, "Rate (mV/s)": 1}),
    "set points in other words": PLAIN.iloc[:, [0, 2]].assign(
        **{"Sollstrom [A]": 70, "LoadCmd (A)": 70, "Iset/A": 70, "Iststrom [A]": CLEAN["current_a"]}
    ),
    "twelve-hour time of day": PLAIN.iloc[:, 1:].assign(Time=STAMPS.dt.strftime("%I:%M:%S %p")),
    "time of day": PLAIN.iloc[:, 1:].assign(Time=STAMPS.dt.strftime("%H:%M:%S,000")),
    "durations with days": PLAIN.iloc[:, 1:].assign(Time=(STAMPS - STAMPS[0]).astype(str)),
    "a stray time ahead": TEXT.replace("\n50.0,", "\n5000,70,3.3\n50.0,"),
    "spaces": PLAIN.to_string(index=False),
    "hours and minutes": PLAIN.iloc[:, 1:].assign(Time=STAMPS.dt.strftime("%H:%M")),
    "a sign that changes": PLAIN.assign(**{"Current (A)": CLEAN["current_a"] * np.sign(CLEAN.index - 99.5)}),
    "a measured current": PLAIN.assign(**{"Current (A)": 70, "Current actual (A)": CLEAN["current_a"]}),
    "a row of other units": TEXT.replace(HEADER, HEADER + "\nh,-,V"),
    "a stray time": TEXT.replace("\n50.0,", "\n0.0,70,3.3\n50.0,"),
    "units in the cells": PLAIN.astype(str) + pd.Series([" h", "A", " V"], PLAIN.columns),
    "full-width signs": TEXT.replace("(", "（").replace(")", "）").replace("70", "７０"),
    "logger starts late": TEXT.replace(HEADER, HEADER + "\n-1,," * 9),
    "notes over two lines": PLAIN.assign(Note='purge,\n"again"'),
}


@pytest.mark.usefixtures("any_length")
@pytest.mark.parametrize("name", SAME)
def test_ways_of_writing_a_log(tmp_path, name):
    path = saved(tmp_path, SAME[name])
    before = path.read_bytes()
    assert_clean(read_log(path))
    used = gather(path).table.query("voltage_v > 0 and current_a > -999")
    np.testing.assert_allclose(used[["first_h", "current_a", "voltage_v"]].abs(), CLEAN, atol=1e-7)
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    "style",
    ["%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S.%fZ", "%Y/%m/%d %H:%M", "%d.%m.%Y %H:%M:%S,000",
     "%d/%m/%y %H:%M", "%m/%d/%Y %I:%M:%S %p", "%d-%b-%Y %H:%M:%S", "%b %d, %Y %I:%M %p",
     "%a %b %d %H:%M:%S %Y", "%A, %d %B %Y %H:%M", "%d-%b-%y %H:%M", "%Y%m%d%H%M%S", "%Y-%m-%d_%H-%M-%S",
     "%d.%m.%Y %H.%M.%S", "%Y年%m月%d日 %H:%M:%S", "%Y-%m-%d %H:%M:%S UTC", "%Y-%m-%dT%H:%M:%S+0100",
     "%d.%m.%Y, %H:%M:%S:000", "%d. März %Y %H:%M"],
)  # fmt: skip
def test_time_stamps(tmp_path, monkeypatch, style):
    monkeypatch.setattr(text, "HEAD_BYTES", 6000)  # the 13th, below the head, settles it
    assert_clean(read_log(saved(tmp_path, PLAIN.iloc[:, 1:].assign(When=STAMPS.dt.strftime(style)))))


def test_zoned_stamps_cross_a_change_of_daylight_saving(tmp_path):
    stamps = (STAMPS + pd.Timedelta(days=229)).dt.tz_localize("UTC").dt.tz_convert("Europe/Paris")
    assert len({stamp.utcoffset() for stamp in stamps}) == 2
    assert_clean(read_log(saved(tmp_path, PLAIN.iloc[:, 1:].assign(Timestamp=stamps))))


EARLY = pd.Timestamp("2024-03-01") + pd.to_timedelta(CLEAN["time_h"], unit="h")
AMBIGUOUS = [
    (TEXT.replace("Time (h)", "Time"), r"s, ms, min, h or d.*Time \[s\]", {"time": "time [h]"}),
    (TEXT.replace("Voltage (V)", "Voltage"), "V or mV", {"voltage": "Voltage [V]"}),
    (TEXT.replace("Current (A)", "Load"), "no current column among.*'Load'", {"current": "Load (A)"}),
    (PLAIN.assign(**{"Ustack (V)": 9}), r"'Voltage \(V\)', 'Ustack \(V\)'", {"voltage": "Voltage (V)"}),
    (pd.concat([PLAIN, PLAIN["Voltage (V)"] * 2], axis=1), "#3", {"voltage": "#3"}),
    ("\n".join(LINES), "no time column", {"time": "#1 [h]", "current": "#2 [A]", "voltage": "#3 [V]"}),
    (
        PLAIN.iloc[:, 1:].assign(Time=EARLY.dt.strftime("%m/%d/%Y %X")),
        "day-first",
        {"date": "month-first"},
    ),
    (PLAIN.iloc[:, 1:].assign(Time=EARLY.dt.strftime("%y-%m-%d %X")), "year-first", {"date": "year-first"}),
    ((CLEAN * [1, 0.01, 1]).set_axis(["t/h", "j (A/cm²)", "U/V"], axis=1), "current density", {"area": 100}),
    (PLAIN.iloc[:, 1:].assign(When=STAMPS, **{"Hold (s)": 5}), r"'When', 'Hold \(s\)'", {"time": "when"}),
    (
        PLAIN.iloc[:, [0, 2]].assign(
            **{"Spare (A)": CLEAN["voltage_v"] / 1e3, "Mål (A)": 70, "Load (A)": CLEAN["current_a"]}
        ),
        r'"current": "Load \(A\)"',
        {"current": "Load (A)"},
    ),
    (PLAIN.iloc[:, [0, 2]].assign(**{"Stack A": CLEAN["current_a"]}), "no current", {"current": "#3 [A]"}),
    (PLAIN * [1, 1, 1000], r"over 5,000 A or 2,000 V.*\[mV\]", {"voltage": "Voltage (V) [mV]"}),
]


@pytest.mark.parametrize(("content", "message", "columns"), AMBIGUOUS, ids=[case[1] for case in AMBIGUOUS])
def test_what_is_ambiguous_is_refused_until_an_option_settles_it(tmp_path, content, message, columns):
    with pytest.raises(InputError, match=message):
        read_log(saved(tmp_path, content))
    assert_clean(read_log(tmp_path / "log.csv", columns))


def test_a_mark_that_could_be_thousands(tmp_path):
    path = saved(tmp_path, "t (s);I (A);U (mV)\n0;70;3,317\n1;70;3,316\n")
    with pytest.raises(InputError, match=r"'3,317'.*decimal.*comma"):
        read_log(path)
    assert read_log(path, {"decimal": "point"}).frame["voltage_v"][0] == pytest.approx(3.317)


def test_sensor_units():
    sensors = {
        "T1 (K)": 353.15,
        "T2 (°F)": 176,
        "P1 (barg)": 0.5,
        "P2 [mbar(a)]": 1513.25,
        "P3 gauge (kPa)": 50,
    }
    log = read_log(PLAIN.assign(**sensors, **{"P4 (bar)": 0.5, "Cell 07 (mV)": 650}))
    assert log.frame.iloc[0, 3:].to_dict() == pytest.approx(
        {"t1_c": 80, "t2_c": 80, "p1_kpa": 151.325, "p2_kpa": 151.325, "p3_gauge_kpa": 151.325}
        | {"p4_kpa": 50, "cell_7_v": 0.65}
    )
    assert "'P4 (bar)' may be gauge or absolute" in " ".join(log.notes)
    named = read_log(PLAIN.assign(x=0.5), {"pressure": "x [barg]"})
    assert named.frame["pressure_kpa"][0] == pytest.approx(151.325)


def test_a_row_without_a_voltage_still_shows_that_the_stack_ran():
    log = CLEAN.assign(voltage_v=CLEAN["voltage_v"].mask(CLEAN.index < 9).mask(CLEAN.index == 9, 9e37))
    block = gather(log).table
    assert (len(block), block["voltage_v"].count()) == (ROWS, ROWS - 10)
    assert_clean(read_log(log), CLEAN[10:])


def test_a_letter_is_a_unit_only_where_the_name_agrees():
    letters = ["(Q-Qo)/C", "Capacitance/µF", "Cp (F)", "Stoich_C", "Flow C", "Coolant (C)", "T_in_C", "T2/F"]
    frame = read_log(PLAIN.assign(**dict.fromkeys(letters, 50))).frame
    assert frame.iloc[0, 3:].to_dict() == pytest.approx({"coolant_c": 50, "t_in_c": 50, "t2_c": 10})


@pytest.mark.parametrize("header", ["Operating hours (h)", "OpHrs [h]", "Operating hours", "Betriebsstunden"])
def test_operating_hours(header):
    age_h = CLEAN["time_h"] / 2 + 3000
    beside = PLAIN.iloc[:, 1:].assign(Timestamp=STAMPS, **{header: age_h})
    assert_clean(read_log(beside), CLEAN.assign(operating_h=age_h))
    assert_clean(read_log(beside.drop(columns="Timestamp")), CLEAN.assign(time_h=age_h, operating_h=age_h))
    assert_clean(
        read_log(PLAIN.assign(n=age_h * 60), {"operating": "n [min]"}), CLEAN.assign(operating_h=age_h)
    )


def test_a_duty_needs_no_voltage():
    assert_clean(read_duty(PLAIN.iloc[:, :2] * [1, -1]), CLEAN[["time_h", "current_a"]])


def test_the_numbers_of_any_table(tmp_path):
    path = saved(tmp_path, "Sweeps\nAge (h);10 A;20 A\n0;0,8;0,7\n500;0,75;n/a\n")
    found = read_numbers(path)
    assert [column.header for column in found] == ["Age (h)", "10 A", "20 A"]
    np.testing.assert_array_equal(list(found.values()), [[0, 500], [0.8, 0.75], [0.7, np.nan]])
    assert read_texts(path, list(found)[2]) == ["0,7", "n/a"]


def test_notes_say_what_was_read(tmp_path):
    notes = " ".join(
        read_log(saved(tmp_path, "\n".join([HEADER, *LINES[:40], *LINES[59:], LINES[70], "x,,"]))).notes
    )
    for fact in (
        "'Voltage (V)' (V)",
        "381 rows from 0 to 99.75 h",
        "5.0 h, from 9.8 h",
        "1 row that repeat",
        "1 row with an empty",
    ):
        assert fact in notes


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"", "no row"),
        ("a.csv", HEADER.encode(), "no row with two numbers"),
        ("a.csv", bytes(range(256)) * 9, "a.csv"),
        ("a.csv", b"a," * 6000, "5,000 columns"),
        ("a.csv", TEXT.encode() + b"240000,70,3\n", "200,000 h"),
        ("a.xlsx", b"PK no workbook", "not a workbook"),
        ("a.parquet", b"PAR1", "Cannot read"),
        ("a.json", b"[1, 2", "Cannot read"),
        ("a.zip", b"PK", "Unpack"),
        ("a.mpr", b"BIO-LOGIC", r"EC-Lab raw file.*\.mpt"),
        ("a.h5", b"\x89HDF", "HDF5.*CSV"),
        ("a.bin", bytes(99), "Export"),
        ("a.tdms", b"TDSm no", "a.tdms"),
        ("a.mf4", b"no MDF" * 99, "not an MDF file"),
        ("a.mat", b"no MATLAB" * 99, "not a MATLAB file"),
        ("a.mat", b"MATLAB 7.3".ljust(124) + b"\0\2IM", "-v7"),
        ("a.csv.gz", gzip.compress(TEXT.encode(), mtime=0)[:999], "Cannot read"),
        ("absent.csv", None, "No such file"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_refusals(tmp_path, name, content, message):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_log(tmp_path / name)


@pytest.mark.parametrize("columns", [{"volts": "U"}, {"date": "US"}, {"area": "big"}, ["time=t"]])
def test_unknown_options_are_refused(columns):
    with pytest.raises(InputError):
        read_log(CLEAN, columns)


def test_a_curve_shares_the_options_of_its_log(tmp_path):
    path = saved(tmp_path, "Sweep\nj (mA/cm2);Voltage (V)\n-1000;0,6\n-500;0,7\n-500;0,7\n0;0,95\n")
    columns = {"time": "t [s]", "current": "Load [A]", "voltage": "Voltage [mV]"}
    expected = pd.DataFrame({"current_a": [25, 12.5, 12.5, 0], "voltage_v": [0.6, 0.7, 0.7, 0.95]})
    assert_clean(read_curve(path, columns, area_cm2=25), expected)
    assert_clean(
        read_curve(
            expected.set_axis(["x", "y"], axis=1), {"curve-current": "x [A]", "curve-voltage": "y [V]"}
        ),
        expected,
    )


PIECES = st.sampled_from(
    [
        *'()[]/_,;\t"#-. \n°²µ\0',
        "Time",
        "I",
        "U",
        "Voltage",
        "date",
        "h",
        "s",
        "A",
        "mV",
        "cm",
        "1",
        "12:30",
        "01/02/2024",
        "1e999",
    ]
)
JUNK = st.lists(PIECES | st.characters(codec="utf-8"), max_size=6).map("".join)


@settings(max_examples=150)
@given(st.lists(JUNK, min_size=2, max_size=2), st.integers(0, 11), st.none() | JUNK)
def test_any_header_or_cell_is_read_or_refused(tmp_path_factory, junk, at, named):
    cells = [*HEADER.split(","), *",".join(LINES[:3]).split(",")]
    cells[at], cells[at % 3] = junk[0], cells[at % 3] + junk[1]
    path = saved(
        tmp_path_factory.getbasetemp(), "\n".join(",".join(cells[n : n + 3]) for n in range(0, 12, 3))
    )
    for reader in read_log, read_curve:
        with suppress(InputError):
            frame = reader(path, None if named is None else {"voltage": named}).frame
            assert len(frame) and np.isfinite(frame[["current_a", "voltage_v"]]).all(axis=None)


@given(
    st.sampled_from([("s", 3600), ("min", 60), ("hours", 1)]),
    st.sampled_from([("A", 1), ("mA", 1e3), ("A/cm²", 0.01), ("mA cm-2", 10), ("A/cm\ufffd", 0.01)]),
    st.sampled_from([("V", 1), ("mV", 1e3)]),
    st.sampled_from(["{} ({})", "{}[{}]", "{}_{}", "{} / {}", " {}, {} ", "{} in {}"]),
    st.sampled_from([str, str.upper, str.lower]),
)
def test_any_spelling_of_the_units_reads_right(time, current, voltage, style, case):
    units, scales = zip(time, current, voltage, strict=True)
    headers = [case(style.format(*pair)) for pair in zip(["Time", "Stack current", "U"], units, strict=True)]
    assert_clean(read_log((CLEAN[:5] * list(scales)).set_axis(headers, axis=1), area_cm2=100), CLEAN[:5])
