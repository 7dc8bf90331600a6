"""Each format, and each way of laying out signals, gives the clean file's frame."""

import csv
import gzip
import sys
from datetime import timedelta, timezone

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from scipy.io import savemat

from pemlife.core import InputError
from pemlife.logs.formats import text
from pemlife.logs.formats.dialect import encoding_of
from pemlife.logs.read import read_curve, read_log, read_numbers, sheet_names

from .clean_log import CLEAN, HEADER, PLAIN, ROWS, STAMPS, TEXT, assert_clean, saved, scan_of

SECONDS, CURRENT_A, VOLTAGE_V = (CLEAN * [3600, 1, 1]).to_numpy().T.copy()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "latin-1", "utf-16", "gb18030"])
@pytest.mark.parametrize("name", ["Kühlwasser", "T", "冷却水"])
def test_encodings(tmp_path, monkeypatch, encoding, name):
    monkeypatch.setattr(text, "HEAD_BYTES", 1000)
    monkeypatch.setattr(text, "BLOCK_BYTES", 3000)
    name = name.encode(encoding, "ignore").decode(encoding) or "Température"
    content = PLAIN.assign(**{f"{name} (°C)": "55 °C"}).to_csv(index=False)
    assert_clean(
        read_log(saved(tmp_path, content, encoding=encoding)), CLEAN.assign(**{f"{name.lower()}_c": 55})
    )


WESTERN = ["T (°C)", "Leak (µA)", "J (A/cm²)", "Größe", "Überdruck (bar)", "Débit – air"]
CHINESE = ["温度", "露点(°C)", "電壓", "J (A/cm²)", "氢气压力(kPa)"]
GREEK = ["R/mΩ", "ΔP", "λ"]


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1252", WESTERN),
        ("gb18030", CHINESE),
        ("utf-8", WESTERN + CHINESE + GREEK),
        ("utf-16", WESTERN + CHINESE + GREEK),
    ],
)
@pytest.mark.parametrize("rows", [3, ROWS])
def test_one_word_in_a_header_settles_the_encoding(tmp_path, encoding, names, rows):
    for name in names:
        content = PLAIN[:rows].assign(**{name: 1}).to_csv(index=False)
        path = saved(tmp_path, content, encoding=encoding)
        assert path.read_bytes().decode(encoding_of(path.read_bytes())) == content


def test_formats(tmp_path):
    stamped = PLAIN.iloc[:, 1:].set_index(STAMPS.rename(None))
    with pd.ExcelWriter(tmp_path / "log.xlsx") as book:
        pd.DataFrame({"About": ["stack 7"]}).to_excel(book, sheet_name="Notes")
        PLAIN.to_excel(book, sheet_name="Data", startrow=3, startcol=1)
    stamped.to_excel(tmp_path / "stamped.xlsx")
    PLAIN.iloc[:, 1:].assign(Date=STAMPS.dt.date, Time=STAMPS.dt.time).to_excel(tmp_path / "apart.xlsx")
    typed = pl.DataFrame(PLAIN.to_dict("list"))
    typed.write_parquet(tmp_path / "log.parquet")
    zoned = pl.Series("When", STAMPS.to_numpy()).dt.replace_time_zone("Asia/Tokyo")
    typed.drop("Time (h)").with_columns(zoned).write_parquet(tmp_path / "stamped.parquet")
    pd.DataFrame(TEXT.replace(",", ";").splitlines()).to_excel(
        tmp_path / "one.xlsx", index=False, header=False
    )
    PLAIN.to_json(tmp_path / "log.json", orient="records")
    (tmp_path / "log.csv.gz").write_bytes(gzip.compress(TEXT.encode()))
    frames = [CLEAN, PLAIN.astype(str), PLAIN.set_index("Time (h)"), PLAIN.convert_dtypes(), stamped]
    frames += [stamped.tz_localize("UTC"), stamped.set_index(stamped.index - STAMPS[0])]
    for source in [*tmp_path.iterdir(), *frames]:
        assert_clean(read_log(source))


def workbook(path, sheets):
    with pd.ExcelWriter(path) as book:
        for name, (frame, header) in sheets.items():
            frame.to_excel(book, sheet_name=name, index=False, header=header)
    return path


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("restarts", [True, False])
def test_sheets_that_continue(tmp_path, header, restarts):
    later = PLAIN[150:] - [37.5 * restarts, 0, 0]
    sheets = {"Data": (PLAIN[:150], True), "Sweep": (PLAIN.iloc[:9, 1:], True), "More": (later, header)}
    assert_clean(log := read_log(workbook(tmp_path / "log.xlsx", sheets)))
    assert "not logs: 'log.xlsx: Sweep'" in " ".join(log.notes)


def test_sheets_of_two_stacks_need_a_choice(tmp_path):
    path = workbook(tmp_path / "log.xlsx", {"A": (PLAIN[:300] * [1, 1, 1.001], True), "B": (PLAIN, True)})
    for reader in read_log, read_curve:
        with pytest.raises(InputError, match='"sheet": "A"'):
            reader(path)
    assert sheet_names(path) == ["A", "B"]
    assert_clean(read_log(path, {"sheet": "B"}))
    assert len(read_curve(path, {"sheet": "B", "curve-sheet": "A"}).frame) == 300


@pytest.mark.parametrize("style", ["hh:mm:ss", "[h]:mm:ss", "d hh:mm"])
@pytest.mark.parametrize("stretch", [1, 20])  # to 100 h, and far past Excel's 29 February 1900
def test_excel_durations(tmp_path, style, stretch):
    expected, book = CLEAN * [stretch, 1, 1], openpyxl.Workbook()
    book.active.append(["Time", "Current (A)", "Voltage (V)"])
    for row, (time_h, *values) in enumerate(expected.to_numpy(), 2):
        book.active.append([time_h / 24, *values])
        book.active.cell(row, 1).number_format = style
    book.save(tmp_path / "log.xlsx")
    assert_clean(read_log(tmp_path / "log.xlsx"), expected)


def gamry_table(name, headers, units, *columns):
    rows = [headers.split(), units.split(","), *zip(range(len(columns[0])), *columns, strict=True)]
    return f"{name}\tTABLE\t{len(rows) - 2}\r\n" + "".join(
        "\t" + "\t".join(map(str, row)) + "\r\n" for row in rows
    )


@pytest.mark.parametrize("mark", ".,")
def test_gamry(tmp_path, mark):
    def curve(name, rows):
        columns = SECONDS[rows], VOLTAGE_V[rows], -CURRENT_A[rows], 0 * SECONDS[rows], CURRENT_A[rows] / 33
        return gamry_table(name, "Pt T Vf Im Vu Sig", "#,s,V vs. Ref.,A,V,V", *columns)

    rest = gamry_table("OCVCURVE", "Pt T Vf Vm", "#,s,V vs. Ref.,V", SECONDS, *[VOLTAGE_V + 1.5] * 2)
    content = "EXPLAIN\r\nTAG\tCV\r\nNOTES\tNOTES\t1\r\n\tA note\r\n" + rest + "EOC\tQUANT\t4.8\r\n"
    content += curve("CURVE1", slice(100)) + curve("CURVE2", slice(100, None)) + "ABORTED\tTOGGLE\tT\r\n"
    path = saved(tmp_path, content.replace(".", mark), "hold.DTA")
    assert_clean(read_curve(path), CLEAN.iloc[:, 1:])
    sweep = np.geomspace(1e4, 1, 9), *np.ones((5, 9))
    spectrum = gamry_table("ZCURVE", "Pt Freq Time Zreal Zimag Idc Vdc", "#,Hz,s,ohm,ohm,A,V", *sweep)
    spectrum_path = saved(tmp_path, "EXPLAIN\r\n" + rest + spectrum, "eis.DTA")
    assert_clean(read_log(tmp_path))
    assert [column.unit for column in read_numbers(spectrum_path)][2:5] == ["Hz", "s", "ohm"]


@pytest.mark.parametrize("voltage", ["Ewe/V", "<Ewe>/V", "<Ewe/V>", "Ewe/V vs. SCE", "Ecell/V"])
def test_ec_lab(tmp_path, voltage):
    signals = {"time/s": SECONDS, "control/mA": -7e4, voltage: VOLTAGE_V, "<I>/mA": -1e3 * CURRENT_A}
    table = pd.DataFrame(signals | {"Ece/V": 0.0, "dq/mA.h": 1.5, "Capacitance charge/µF": 0.0})
    settings = "Is\t-70,000\t0,000\n" * 400
    rows = table.to_csv(sep="\t", decimal=",", index=False)
    content = f"EC-Lab ASCII FILE\nNb header lines : 403\n{settings}{rows}"
    log = read_log(saved(tmp_path, content, "hold.mpt", "cp1252"))
    assert_clean(log)
    assert list(log.frame) == list(CLEAN)


def own_rows():
    current = pd.DataFrame({"Time (s)": SECONDS + 0.02, "Current (A)": CURRENT_A})
    voltage = pd.DataFrame({"Time (s)": SECONDS, "Voltage (V)": VOLTAGE_V})
    coolant = pd.DataFrame({"Time (s)": SECONDS[::4] + 0.01, "Coolant (°C)": 55.0})
    return pd.concat([current, voltage, coolant]).sort_values("Time (s)")


def listed_signals():
    rows = own_rows().melt("Time (s)", var_name="Signal", value_name="Value").dropna().sort_values("Time (s)")
    return rows.assign(Unit=rows["Signal"].str.extract(r"\((.*)\)"), Signal=rows["Signal"].str.split().str[0])


def own_clocks(headers, order=slice(None)):
    fast_s = np.arange(2 * ROWS) * 450.0
    signals = fast_s, np.interp(fast_s, SECONDS, CURRENT_A), SECONDS, VOLTAGE_V, SECONDS[::4], [55] * 100
    return pd.concat(map(pd.Series, signals), axis=1, keys=headers.split(",")).iloc[:, order]


LOGGERS = {
    "own rows": own_rows(),
    "own rows, grouped by signal": own_rows().sort_values(
        ["Current (A)", "Coolant (°C)"], key=pd.isna, kind="stable"
    ),
    "a list of signals": listed_signals(),
    "numbered clocks": own_clocks("Time (s),Current (A),Time2 (s),Voltage (V),Time3 (s),Coolant (°C)"),
    "clocks of one name": own_clocks("t [s],I [A],t [s],U [V],t [s],Coolant [°C]"),
    "clocks after signals": own_clocks("t_I/s,I/A,t_U/s,U/V,Coolant time/s,Coolant/°C", [1, 0, 3, 2, 5, 4]),
    "clocks first": own_clocks("Time I/s,I/A,Time U/s,U/V,Time coolant/s,Coolant/°C", [0, 2, 4, 1, 3, 5]),
    "clocks as pandas names them": own_clocks("t (s),I (A),t (s).1,U (V),t (s).2,Coolant (°C)"),
    "a step time is no clock": PLAIN.assign(**{"Step time (s)": SECONDS % 7200, "Coolant (°C)": 55}),
}


@pytest.mark.usefixtures("any_length")
@pytest.mark.parametrize("name", LOGGERS)
def test_signals_that_share_no_rows(tmp_path, name):
    assert_clean(log := read_log(saved(tmp_path, LOGGERS[name])), CLEAN.assign(coolant_c=55))
    assert "Left out" not in " ".join(log.notes)


@pytest.mark.parametrize("layout", ["waveforms", "time channel", "runs"])
def test_tdms(tmp_path, layout):
    nptdms = pytest.importorskip("nptdms")
    timing = {"wf_increment": 900.0, "wf_start_offset": 0.0, "wf_start_time": STAMPS.to_numpy()[0]}
    fast = timing | {"wf_increment": 450.0}
    signals = {"Time": (SECONDS, "s"), "Current": (CURRENT_A, "A"), "Voltage": (VOLTAGE_V * 1e3, "mV")}
    channels = {
        "waveforms": [
            ("Load", "Current", CURRENT_A.repeat(2), fast | {"unit_string": "A"}),
            ("Stack", "Voltage", VOLTAGE_V, timing | {"unit_string": "Volts"}),
        ],
        "time channel": [("Log", "When", STAMPS.to_numpy(), {})]
        + [("Log", name, PLAIN[name].to_numpy(), {}) for name in HEADER.split(",")[1:]],
        "runs": [
            (f"Run {n}", name, np.array_split(values, 2)[n], {"unit_string": unit})
            for n in range(2)
            for name, (values, unit) in signals.items()
        ],
    }
    with nptdms.TdmsWriter(tmp_path / "log.tdms") as file:
        file.write_segment([nptdms.ChannelObject(*channel) for channel in channels[layout]])
    assert_clean(read_log(tmp_path))


def test_mdf(tmp_path):
    asammdf = pytest.importorskip("asammdf")
    with asammdf.MDF(version="4.10") as file:
        file.start_time = STAMPS[0].tz_localize("UTC").to_pydatetime()
        file.append([asammdf.Signal(CURRENT_A.repeat(2), np.arange(2 * ROWS) * 450.0, "A", "FC_Curr")])
        file.append([asammdf.Signal(VOLTAGE_V, SECONDS, "V", "FC_Volt")])
        file.append([asammdf.Signal(np.arange(9), np.arange(9.0), "", "Gear")])
        file.save(tmp_path / "log.mf4")
    assert_clean(read_log(tmp_path / "log.mf4"))
    assert abs(scan_of(tmp_path).started_at - STAMPS[0]) < timedelta(seconds=1)


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "nptdms", None)
    with pytest.raises(InputError, match=r"pip install npTDMS"):
        read_log(saved(tmp_path, "", "log.tdms"))


MATLAB = {
    "vectors": {name: values.to_numpy() for name, values in CLEAN.items()} | {"cells": 5, "note": "stack 7"},
    "a struct": {"test": {"log": {"t_s": SECONDS, "I_A": CURRENT_A[:, None], "U_V": VOLTAGE_V}}},
    "a struct array": {"log": CLEAN.to_records(index=False)},
    "a struct for each signal": {
        "time": {"data": SECONDS, "unit": "s"},
        "I": {"Values": CURRENT_A, "Unit": "A"},
        "ch2": {"name": "Voltage", "values": VOLTAGE_V, "units": "V"},
    },
    "Simulink's structure with time": {
        "out": {
            "time_s": SECONDS,
            "signals": np.array(
                [(CURRENT_A, "I (A)"), (VOLTAGE_V, "U (V)")], [("values", "O"), ("label", "O")]
            ),
        }
    },
    "units apart": {"t": SECONDS, "I": CURRENT_A, "U": VOLTAGE_V, "units": {"t": "s", "I": "A", "U": "V"}},
    "a matrix with names": {"data": PLAIN.to_numpy(), "header": np.array(list(PLAIN), object)},
}


@pytest.mark.parametrize("name", MATLAB)
def test_matlab(tmp_path, name):
    savemat(tmp_path / "log.mat", MATLAB[name])
    assert_clean(read_log(tmp_path / "log.mat"))


def with_notes(notes, line_end):
    """The clean log with a column of notes before the voltage, as they are, and an empty last column."""
    rows = [f"{t},{i},{notes.get(n, 'on')},{v}," for n, (t, i, v) in enumerate(PLAIN.to_numpy())]
    return line_end.join(["Time (h),Current (A),Note,Voltage (V),Spare", *rows, ""])


@pytest.mark.parametrize(
    "notes",
    [
        {150: '"purged, 5, 7"'},
        {150: '"two\nlines"'},
        {150: '"', 170: '"'},
        {150: '5" pipe'},
        {150: '5" pipe', 160: '"purged, 5"'},
        {0: '"on"', 150: '5" pipe'},
        {0: '"on"', 150: '"', 151: '"', 390: '"'},
        {150: '"', 160: '"two\nlines"', 170: '"purged, 5"'},
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.usefixtures("any_length")
def test_a_quote_costs_no_row(tmp_path, notes, line_end):
    assert_clean(read_log(saved(tmp_path, with_notes(notes, line_end))))


def test_a_quoted_line_that_was_cut_short_costs_only_itself(tmp_path):
    lines = PLAIN.to_csv(index=False, quoting=csv.QUOTE_ALL).splitlines()
    lines[151], lines[301] = lines[151][:10], lines[301][:10]
    assert_clean(read_log(saved(tmp_path, "\n".join(lines))), CLEAN.drop([150, 300]))


@pytest.mark.usefixtures("any_length")
@pytest.mark.parametrize("style", [{}, {"sep": ";", "decimal": ","}, {"quoting": csv.QUOTE_ALL}])
@pytest.mark.parametrize("missing", range(3, 8))
def test_a_last_voltage_that_was_cut_short_is_left_out(tmp_path, style, missing):
    content = PLAIN.to_csv(index=False, float_format="%.4f", **style)
    log = read_log(saved(tmp_path, content[:-missing]))
    assert_clean(log, CLEAN[:-1])
    assert "Left out 1 row with an empty or unreadable cell." in log.notes


@pytest.mark.usefixtures("any_length")
@pytest.mark.parametrize("last", ["2.0000", "2\n", "2\r\n"])
def test_a_collapse_in_a_whole_last_line_stays(tmp_path, last):
    content = PLAIN.to_csv(index=False, float_format="%.4f") + f"100.0000,70.0000,{last}"
    assert read_log(saved(tmp_path, content)).frame["voltage_v"].iloc[-1] == 2


def test_a_typed_curve_keeps_its_last_point(tmp_path):
    points = [f"{10 * n},{0.905 - 0.02 * n:.3f}" for n in range(15)]
    content = "\n".join(["Current (A),Voltage (V)", *points, "150,0.6"])
    assert read_curve(saved(tmp_path, content)).frame["voltage_v"].min() == 0.6


@pytest.mark.parametrize("encoding", ["cp1252", "gb18030", "utf-8", "utf-16"])
def test_words_beside_time_stamps_cost_no_row(tmp_path, encoding):
    log = PLAIN.iloc[:, 1:].assign(When=STAMPS, State="Stärke" if encoding == "cp1252" else "运行状态")
    assert_clean(read_log(saved(tmp_path, log.to_csv(index=False), encoding=encoding)))


@pytest.mark.usefixtures("any_length")
def test_a_row_with_a_cell_too_many_is_left_out_though_its_last_cells_are_not_wanted(tmp_path):
    lines = PLAIN.assign(A=1, B=2).to_csv(index=False).splitlines()
    lines[151] = lines[151].replace(",", ",1,", 1)
    log = read_log(saved(tmp_path, "\n".join(lines)))
    assert log.frame["current_a"].tolist() == np.delete(CURRENT_A, 150).tolist()
    assert "Left out 1 row with an empty or unreadable cell." in log.notes


def test_a_nul_in_a_comment_is_still_text_and_a_binary_file_is_not(tmp_path):
    assert_clean(read_log(saved(tmp_path, f"# stack 7\0\n{TEXT}")))
    (tmp_path / "log.dat").write_bytes(np.arange(5000, dtype=np.int32).tobytes())
    with pytest.raises(InputError, match=r"not text|neither text"):
        read_log(tmp_path / "log.dat")


def test_a_parquet_file_of_several_row_groups(tmp_path):
    PLAIN.to_parquet(tmp_path / "log.parquet", row_group_size=64)
    assert_clean(read_log(tmp_path / "log.parquet"))


def waveforms(path, timing, *others):
    nptdms = pytest.importorskip("nptdms")
    signals = [*others, ("Current", CURRENT_A, "A"), ("Voltage", VOLTAGE_V, "V")]
    with nptdms.TdmsWriter(path) as file:
        file.write_segment(
            [nptdms.ChannelObject("g", name, x, timing | {"unit_string": unit}) for name, x, unit in signals]
        )
    return path


@pytest.mark.parametrize("start", [{}, {"wf_start_time": STAMPS.to_numpy()[0]}])
@pytest.mark.parametrize(("step", "unit"), [(15.0, "min"), (0.25, "Hours"), (9e5, "ms"), (900.0, "")])
def test_a_waveform_has_its_own_unit_and_length(tmp_path, start, step, unit):
    timing = start | {"wf_increment": step, "wf_xunit_string": unit}
    log = read_log(waveforms(tmp_path / "log.tdms", timing, ("Ambient", np.full(40, 20.0), "degC")))
    assert_clean(log)
    assert log.frame.ambient_c[:40].eq(20).all() and log.frame.ambient_c[60:].isna().all()


def test_a_waveform_over_something_else_is_not_a_log(tmp_path):
    with pytest.raises(InputError, match=r"Time \[Hz\]"):
        read_log(waveforms(tmp_path / "log.tdms", {"wf_increment": 1.0, "wf_xunit_string": "Hz"}))


def mdf(path, groups, start=None, **about):
    asammdf = pytest.importorskip("asammdf")
    with asammdf.MDF(version="4.10") as file:
        file.start_time = start or file.start_time
        for group in groups:
            file.append([asammdf.Signal(*signal, **about) for signal in group])
        file.save(path)
    return path


CURRENT, VOLTAGE = (CURRENT_A, SECONDS, "A", "Current"), (VOLTAGE_V, SECONDS, "V", "Voltage")


def test_mdf_groups_follow_each_other_only_if_they_repeat_the_log(tmp_path):
    counter = [(np.arange(ROWS), SECONDS, "", "Counter")]
    assert_clean(read_log(mdf(tmp_path / "a.mf4", [[CURRENT], [VOLTAGE], counter, counter])))
    halves = [[(x[half], t[half], *rest)] for half in np.s_[:200, 200:] for x, t, *rest in (CURRENT, VOLTAGE)]
    assert_clean(read_log(mdf(tmp_path / "b.mf4", halves)))
    with pytest.raises(InputError, match="the voltage could be"):
        read_log(mdf(tmp_path / "c.mf4", [[CURRENT], [VOLTAGE], [(4 * VOLTAGE_V, *VOLTAGE[1:])]]))


def test_an_mdf_channel_with_a_word_for_one_value_is_numeric(tmp_path):
    scaled = {"val_0": 65535, "text_0": b"not available", "default_addr": {"a": 1e-4, "b": 0.0}}
    raw = [((1e4 * x).round().astype(np.uint32), *rest) for x, *rest in (CURRENT, VOLTAGE)]
    raw[1][0][7] = 65535
    log = read_log(mdf(tmp_path / "log.mf4", [raw], conversion=scaled))
    assert_clean(log, CLEAN.drop(7))


def test_mdf_files_without_signals_over_time_get_their_cause(tmp_path):
    with pytest.raises(InputError, match=r"run over distance.*not a time"):
        read_log(mdf(tmp_path / "a.mf4", [[CURRENT, VOLTAGE]], master_metadata=("distance", 3)))
    frames = [(np.arange(ROWS), SECONDS, "", "CAN_DataFrame.ID")]
    with pytest.raises(InputError, match="DBC"):
        read_log(mdf(tmp_path / "b.mf4", [frames]))
    assert_clean(read_log(mdf(tmp_path / "c.mf4", [frames, [CURRENT, VOLTAGE]])))


@pytest.mark.parametrize("kind", ["mf4", "csv", "parquet", "frame"])
def test_dates_are_on_the_logs_own_clock(tmp_path, kind):
    stamps = STAMPS.dt.tz_localize(timezone(timedelta(hours=8)))
    source = frame = PLAIN.iloc[:, 1:].assign(When=stamps)
    if kind == "mf4":
        source = mdf(tmp_path / "log.mf4", [[CURRENT, VOLTAGE]], stamps[0].to_pydatetime())
    elif kind == "csv":
        source = saved(tmp_path, frame)
    elif kind == "parquet":
        frame.to_parquet(source := tmp_path / "log.parquet")
    for until in "2024-03-12T08:00", "2024-03-12T08:00+08:00", "2024-03-12T00:00Z":
        scan = scan_of(source, until_h=until)
        assert f"{scan.started_at:%d %H:%M}" == "10 22:00" and scan.until_h == pytest.approx(34)


def test_arrays_are_paired_only_if_they_are_as_long_as_their_time(tmp_path):
    path, signals = tmp_path / "log.mat", {"time_s": SECONDS, "I_A": CURRENT_A}
    savemat(path, signals | {"U_V": VOLTAGE_V[::10]})
    with pytest.raises(InputError, match="'U_V' has 40 samples and 'time_s' has 400"):
        read_log(path)
    savemat(path, signals | {"time2_s": SECONDS[::10], "U_V": VOLTAGE_V[::10]})
    assert_clean(read_log(path), CLEAN[::10])
    savemat(path, signals | {"U_V": VOLTAGE_V[:-1], "coolant_C": np.full(40, 55.0)})
    assert_clean(log := read_log(path), CLEAN[:-1])
    assert list(log.frame) == list(CLEAN)


def test_matlab_objects_are_no_signal_and_get_advice(tmp_path):
    def with_objects(variables):
        """MATLAB keeps them in a last variable of bytes that has no name, which savemat will not write."""
        savemat(path := tmp_path / "log.mat", variables | {"QQQQ": np.arange(ROWS, dtype=np.uint8)})
        path.write_bytes(path.read_bytes().replace(b"\1\0\4\0QQQQ", b"\1\0\0\0\0\0\0\0"))
        return path

    with pytest.raises(InputError, match="writetable"):
        read_log(with_objects({"ratings": [1.0, 2.0]}))
    columns = read_numbers(with_objects(MATLAB["vectors"]))
    assert [column.header for column in columns] == list(CLEAN)


def test_elapsed_days_as_pandas_writes_them(tmp_path):
    late = CLEAN + np.array([100, 0, 0])
    elapsed = pd.to_timedelta(late.time_h, unit="h")
    assert_clean(read_log(saved(tmp_path, PLAIN.iloc[:, 1:].assign(Elapsed=elapsed))), late)


@pytest.mark.parametrize("zone", [" %z %Z", "%z (%Z)", "%z[Europe/Berlin]"])
def test_a_zones_name_after_its_offset(tmp_path, zone):
    stamps = (STAMPS + pd.Timedelta(days=229)).dt.tz_localize("UTC").dt.tz_convert("Europe/Berlin")
    path = saved(tmp_path, PLAIN.iloc[:, 1:].assign(When=stamps.dt.strftime(f"%Y-%m-%d %H:%M:%S{zone}")))
    assert_clean(read_log(path))
    assert scan_of(path).started_at.isoformat() == stamps[0].isoformat()


def test_matlab_structs_of_set_points_and_of_runs(tmp_path):
    measured = {"load_A": CURRENT_A, "voltage_V": VOLTAGE_V}
    savemat(tmp_path / "a.mat", {"time_s": SECONDS, "setpoint": {"current_A": SECONDS}, "meas": measured})
    assert_clean(read_log(tmp_path / "a.mat"))
    runs = [(SECONDS[half], CURRENT_A[half], VOLTAGE_V[half]) for half in np.s_[:150, 150:]]
    savemat(tmp_path / "b.mat", {"run": np.array(runs, [(name, "O") for name in ("t_s", "I_A", "U_V")])})
    assert_clean(read_log(tmp_path / "b.mat"))


def test_a_device_after_a_channels_name_does_not_hide_it():
    with pytest.raises(InputError, match="the voltage could be"):
        read_log(PLAIN.assign(**{"StackVoltage\\CAN:1 [V]": 200.0}))
