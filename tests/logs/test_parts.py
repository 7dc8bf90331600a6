"""Parts and clocks: one stack is joined in its order, and anything else is refused."""

import gzip
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pemlife.core import InputError
from pemlife.health.readings import gather
from pemlife.logs.clock.names import naming_of
from pemlife.logs.read import read_log
from pemlife.logs.simulate_bench import simulate_chp

from .clean_log import CLEAN, PLAIN, ROWS, STAMPS, assert_clean, assert_readings, saved, scan_of


@pytest.mark.parametrize("clock", ["continues", "restarts", "overlaps", "stamps"])
def test_parts(tmp_path, clock):
    for n, start in enumerate(range(0, ROWS, 100)):
        part = PLAIN[max(start - 30 * (clock == "overlaps"), 0) : start + 100].copy()
        if clock == "restarts":
            part["Time (h)"] -= start / 4
        if clock == "stamps":
            part = part.iloc[:, 1:].assign(Time=STAMPS)
        saved(tmp_path, part, f"{50 * (n + 1)}_h.csv")
    assert_clean(read_log(sorted(tmp_path.iterdir())))  # as a shell lists them: 100, 150, 200, 50
    saved(tmp_path, "Stack 7, tested in March.", "readme.txt")
    saved(tmp_path, PLAIN.iloc[:, 1:], "sweep.csv")
    assert_clean(log := read_log(tmp_path))
    assert "not logs: 'readme.txt', 'sweep.csv'" in " ".join(log.notes)


def test_a_clock_that_restarts_inside_a_file(tmp_path):
    assert_clean(read_log(saved(tmp_path, PLAIN.assign(**{"Time (h)": CLEAN["time_h"] % 30}))))


def test_a_late_clock_that_goes_back_to_zero_is_ambiguous():
    parts = [
        CLEAN[:200].assign(time_h=CLEAN["time_h"] + 1047),
        CLEAN[200:].assign(time_h=CLEAN["time_h"] - 50),
    ]
    with pytest.raises(InputError, match='"clock": "restarts"'):
        read_log(parts)
    assert_clean(read_log(parts, {"clock": "restarts"}), CLEAN.assign(time_h=CLEAN["time_h"] + 1047))


def test_a_part_without_its_voltage_is_not_passed_over(tmp_path):
    saved(tmp_path, PLAIN[:200], "1.csv")
    saved(tmp_path, PLAIN.iloc[200:, :2], "2.csv")
    with pytest.raises(InputError, match=r"'2\.csv'.*no voltage column"):
        read_log(tmp_path)
    saved(tmp_path, PLAIN[200:].set_axis(["a", "b", "c"], axis=1), "2.csv")
    with pytest.raises(InputError, match=r"'2\.csv'.*no time column"):
        read_log(tmp_path)


def quarters(log=PLAIN, restart=True):
    return [log[n : n + 100] - [n / 4 * restart, 0, 0] for n in range(0, ROWS, 100)]


def folder_of(folder, names, parts):
    for name, part in zip(names, parts, strict=True):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        saved(folder, part, f"{name}.csv")
    return folder


DAY_STYLES = (
    "%Y-%m-%d %Y%m%d_%H%M %d.%m.%Y %m-%d-%Y %d%m%Y %d_%m_%y %y%m%d %d%b%Y %B_%d_%Y %Y/%m/%d %d-%b %b%d"
)
MONTH_STYLES = "%b %B_%Y %Y-%b %m.%Y %b%y %Y/%B"


@settings(max_examples=150)
@given(st.sampled_from([*DAY_STYLES.split(), *MONTH_STYLES.split()]), st.integers(0, 2000), st.randoms())
def test_names_with_dates_are_put_in_order(style, first_day, random):
    start, daily = pd.Timestamp("2021-01-01") + pd.Timedelta(days=first_day), style in DAY_STYLES.split()
    days = pd.date_range(start, periods=40 if daily else 5, freq="D" if daily else "MS")
    names = [f"FC2_log_{day:{style}}.csv" for day in days]
    shuffled = random.sample(names, len(names))
    assert [shuffled[n] for n in naming_of(shuffled).order] == names


SAWTOOTH = PLAIN.assign(**{"Voltage (V)": CLEAN["voltage_v"] - CLEAN["time_h"] % 25 / 500})


@pytest.mark.parametrize(
    "names",
    [
        "Nov Dez Jan Feb",
        "janvier février mars avril",
        "logSep logOct logNov logDec",
        "archive/log1 archive/old/log2 log9 log10",
        "2023/log 2024/log 2025/log 2026/log",
    ],
)
def test_names_give_the_order_where_recoveries_hide_it(tmp_path, names):
    log = read_log(folder_of(tmp_path, names.split(), quarters(SAWTOOTH)))
    assert_clean(log, CLEAN.assign(voltage_v=SAWTOOTH["Voltage (V)"]))


UNORDERED = ["styczeń luty marzec kwiecień", "log.3 log.2 log.1 log", "old/b old/a b a"]


@pytest.mark.parametrize("names", UNORDERED)
def test_times_give_the_order_where_names_do_not(tmp_path, names):
    assert_clean(read_log(folder_of(tmp_path, names.split(), quarters(restart=False))))


@pytest.mark.parametrize("names", UNORDERED)
def test_the_order_is_asked_for_where_neither_names_nor_times_give_it(tmp_path, names):
    folder_of(tmp_path, names.split(), quarters())
    for source in tmp_path, sorted(tmp_path.rglob("*.csv")):
        with pytest.raises(InputError, match="names give no order"):
            read_log(source)
    assert_clean(read_log([tmp_path / f"{name}.csv" for name in names.split()]))
    assert len(read_log(tmp_path, {"clock": "restarts"}).frame) == ROWS


def test_a_voltage_that_rises_does_not_turn_the_parts_round(tmp_path):
    rising = CLEAN.assign(voltage_v=CLEAN["voltage_v"].to_numpy()[::-1])
    assert_clean(read_log(folder_of(tmp_path, ["log1", "log2", "log3", "log4"], quarters(rising))), rising)


@pytest.mark.parametrize("names", ["A1 A2 B1", "stack1 stack2 stack3", "a/log b/log c/log"])
@pytest.mark.parametrize("clock", ["elapsed", "the same weeks", "one after the other"])
def test_several_stacks_are_refused(tmp_path, names, clock):
    stacks = [PLAIN * [1, 1, level] for level in (1.004, 0.997, 1)]
    if clock != "elapsed":
        apart = pd.Timedelta(days=0 if clock == "the same weeks" else 30)
        stacks = [stack.iloc[:, 1:].assign(When=STAMPS + n * apart) for n, stack in enumerate(stacks)]
    folder_of(tmp_path, names.split(), stacks)
    for source in tmp_path, sorted(tmp_path.rglob("*.csv")):
        with pytest.raises(InputError, match="pemlife compare"):
            read_log(source)


@pytest.mark.parametrize("name", ["FC1_Without_Ripples_Excel.csv", "FC2_Ageing_part1.csv"])
def test_a_real_stack_cut_at_its_stops_is_one_stack(real, name):
    log = read_log(real(f"phm2014/thinned/{name}")).frame
    run = np.searchsorted(
        [48, 185, 348, 515, 658, 823, 991] if "FC1" in name else [35, 182, 343], log["time_h"]
    )
    parts = [part.assign(time_h=part["time_h"] - part["time_h"].min()) for _, part in log.groupby(run)]
    np.testing.assert_array_equal(read_log(parts).frame["voltage_v"], log["voltage_v"])


@pytest.mark.parametrize("seed", range(3))
def test_loads_that_change_with_age_neither_split_one_stack_nor_join_several(seed):
    logs = [simulate_chp(1, seed + n).log.iloc[:, :3] for n in range(3)]
    months = logs[0].groupby(np.searchsorted([50, 200], logs[0]["time_h"], "right"))
    parts = [part.assign(time_h=part["time_h"] - part["time_h"].min()) for _, part in months]
    assert len(read_log(parts).frame) == gather(parts).scan.rows == len(logs[0])
    with pytest.raises(InputError, match="pemlife compare"):
        gather(logs)


@pytest.mark.parametrize("signs", [(1, -1, -1, 1), (-1, 1, 1, 1)])
def test_a_sign_that_changes_between_parts(tmp_path, signs):
    parts = [part * [1, sign, 1] for part, sign in zip(quarters(restart=False), signs, strict=True)]
    assert_clean(read_log(folder_of(tmp_path, "1234", parts)))


def test_error_codes_do_not_decide_a_part_s_sign(tmp_path):
    log = CLEAN.assign(current_a=CLEAN["current_a"].mask(CLEAN.index.isin(range(100, 197)), -999))
    parts = quarters(log.set_axis(list(PLAIN), axis=1), restart=False)
    assert_readings(gather(folder_of(tmp_path, "1234", parts)), log)
    assert_clean(read_log(log), log)


@pytest.mark.parametrize("steady", [["voltage_v"], ["current_a", "voltage_v"]], ids=str)
def test_parts_that_hold_one_value_are_no_copies_of_each_other(steady):
    log = CLEAN.assign(**dict.fromkeys(steady, 3.0))
    assert_clean(read_log(quarters(log)), log)


def test_parts_written_in_different_ways(tmp_path):
    one, two, three, four = quarters(restart=False)
    texts = [
        one.to_csv(index=False, sep=";"),
        "Exported again\n" + two.to_csv(index=False, sep=";") + "Mean;70;3.2",
        three.to_csv(index=False, sep=";", decimal=","),
        four.to_csv(index=False, header=False),
    ]
    folder_of(tmp_path, [*"1234", "results/hourly"], [*texts, PLAIN * 2])
    (tmp_path / "results" / "summary.json").write_text('{"format_version": 1}')
    (tmp_path / "raw.mpr").write_text("")
    assert_clean(log := read_log(tmp_path))
    assert "not logs: 'raw.mpr'" in " ".join(log.notes)


def test_a_part_with_a_header_keeps_its_units_after_one_without(tmp_path):
    one, two, three, four = quarters(restart=False)
    in_mv = (three * [1, 1, 1000]).rename(columns={"Voltage (V)": "Voltage (mV)"})
    assert_clean(
        read_log(folder_of(tmp_path, "1234", [one, two.to_csv(index=False, header=False), in_mv, four]))
    )


@pytest.mark.parametrize("row", [100, 199, 399])
@pytest.mark.parametrize("days", [-20, 20])
def test_a_garbled_time_at_the_edge_of_a_part_costs_only_its_row(tmp_path, row, days):
    stamps = STAMPS.mask(STAMPS.index == row, STAMPS + pd.Timedelta(days=days))
    log = PLAIN.iloc[:, 1:].assign(When=stamps)
    folder_of(tmp_path, "1234", [log[n : n + 100] for n in range(0, ROWS, 100)])
    assert_clean(read_log(tmp_path), CLEAN.drop(row))
    assert_readings(gather(tmp_path), CLEAN.drop(row))


@pytest.mark.parametrize(("rows", "pause_h"), [(1, 100), (2, 2000)])
def test_the_last_rows_after_a_real_pause_stay_with_their_damage(rows, pause_h):
    late = CLEAN.index >= ROWS - rows
    log = CLEAN.assign(time_h=CLEAN["time_h"] + pause_h * late, voltage_v=CLEAN["voltage_v"] - 0.5 * late)
    assert_readings(gather(log), log)


def test_a_serial_that_was_cut_short_is_no_other_stack_and_a_shorter_serial_is():
    serials = np.where(CLEAN.index == ROWS - 1, "SN10", "SN1041")
    assert_clean(read_log(PLAIN.assign(Serial=serials)))
    with pytest.raises(InputError, match="several stacks"):
        read_log(PLAIN.assign(Serial=np.where(CLEAN.index > 300, "SN10", "SN1041")))


@pytest.mark.usefixtures("any_length")
@pytest.mark.parametrize(
    "later",
    [
        PLAIN.iloc[:, [0, 2, 1]],
        (PLAIN * [60, 1, 1]).rename(columns={"Time (h)": "Time (min)"}),
        PLAIN.assign(T=55).iloc[:, [0, 1, 3, 2]],
    ],
    ids=["another order", "another unit", "another column"],
)
def test_a_later_header_that_differs_is_refused(tmp_path, later):
    changed = PLAIN[20:350].to_csv(index=False) + later[350:].to_csv(index=False)
    with pytest.raises(InputError, match=r"'2\.csv', .*a later header"):
        gather(folder_of(tmp_path, "12", [PLAIN[:20], changed]))


def test_a_header_that_gains_a_column_in_the_first_lines_is_refused(tmp_path):
    wider = PLAIN[100:].assign(**{"Temperature (°C)": 55})
    with pytest.raises(InputError, match="a later header, in row 102"):
        read_log(saved(tmp_path, PLAIN[:100].to_csv(index=False) + wider.to_csv(index=False)))


def test_set_points_above_the_log_are_no_part_of_it(tmp_path):
    log = PLAIN.assign(**{"Temperature (°C)": 55})
    text = PLAIN[::100].to_csv(index=False) + log.to_csv(index=False)
    assert_clean(read_log(saved(tmp_path, text), sensors=False))


@pytest.mark.usefixtures("any_length")
@pytest.mark.parametrize("marks", [".,.", ".,,", ",.."])
def test_a_decimal_mark_that_changes_is_refused_and_makes_no_stop(tmp_path, marks):
    thirds = [PLAIN + np.array([100 * n, 0, 0]) for n in range(3)]
    texts = [thirds[n].to_csv(index=False, sep=";", decimal=marks[n], header=n == 0) for n in range(3)]
    with pytest.raises(InputError, match="the decimal mark changes"):
        gather(saved(tmp_path, "".join(texts)))


def test_thousands_beside_a_sentinel_are_no_other_decimal_mark(tmp_path):
    current_a = np.where(CLEAN.index < 350, 700.5, 1200 + CLEAN.index)
    log = PLAIN.assign(**{"Current (A)": current_a})
    log.loc[10, "Voltage (V)"] = 9999
    frame = read_log(saved(tmp_path, log.to_csv(index=False, sep=";", float_format="{:,.4f}".format))).frame
    np.testing.assert_allclose(frame["current_a"], np.delete(current_a, 10))


def test_one_garbled_mark_costs_only_its_row(tmp_path):
    lines = PLAIN.to_csv(index=False, sep=";").splitlines(keepends=True)
    lines[350] = lines[350].replace(".", ",")
    assert len(read_log(saved(tmp_path, "".join(lines))).frame) == ROWS - 1


def test_a_wide_footer_is_no_later_header(tmp_path):
    assert_clean(read_log(saved(tmp_path, PLAIN.to_csv(index=False) + "Note,purge,valve,was,opened\n" * 20)))


def test_a_title_and_a_header_that_repeat_are_no_change(tmp_path):
    title = "Operator,night shift,bench A\nCurrent (A),70,set\nN/A,#N/A,no data\n"
    exports = [title + part.to_csv(index=False) for part in quarters(restart=False)]
    assert_clean(read_log(saved(tmp_path, "".join(exports))))


def test_a_damaged_part_is_refused_by_its_own_name(tmp_path):
    for n, part in enumerate(quarters(restart=False)):
        content = gzip.compress(part.to_csv(index=False).encode())
        (tmp_path / f"log{n}.csv.gz").write_bytes(content[:300] if n == 2 else content)
    with pytest.raises(InputError, match=r"Cannot read 'log2\.csv\.gz'"):
        read_log(tmp_path)


def test_the_earliest_part_gives_the_zone_whatever_its_name(tmp_path):
    stamps = (STAMPS + pd.Timedelta(days=229)).dt.tz_localize("UTC").dt.tz_convert("Europe/Paris")
    log = PLAIN.iloc[:, 1:].assign(When=stamps)
    folder_of(tmp_path, ["a", "b"], [log[300:], log[:300]])
    assert scan_of(tmp_path).started_at.utcoffset() == stamps[0].utcoffset() != stamps[300].utcoffset()


def test_a_test_stands_own_summary_does_not_hide_its_folder(tmp_path):
    folder_of(tmp_path, [f"day{n}/log" for n in range(4)], quarters())
    (tmp_path / "day3" / "summary.json").write_text('{"operator": "night shift"}')
    assert_clean(read_log(tmp_path))


def test_a_loggers_rotated_files_are_parts(tmp_path):
    names = ["log.csv.3", "log.csv.2", "log.csv.1", "log.csv"]
    for name, part in zip(names, quarters(restart=False), strict=True):
        saved(tmp_path, part, name)
    assert_clean(read_log(tmp_path))
    paths = [saved(tmp_path, part, name) for name, part in zip(names, quarters(), strict=True)]
    assert_clean(read_log(paths))
    with pytest.raises(InputError, match="names give no order"):
        read_log(tmp_path)


def test_names_with_am_and_pm_are_put_in_order():
    names = [f"2024-01-04 {time}.csv" for time in ("12-30 AM", "9-00 AM", "12-15 PM", "1-00 PM")]
    assert naming_of(names[::-1]).order == [3, 2, 1, 0]


@pytest.mark.parametrize(
    "name", ["A{stack}_{part}", "stack{stack}/part{stack}{part}", "2024-0{stack}-0{part}_stack{stack}"]
)
def test_several_stacks_in_parts_are_refused(tmp_path, name):
    for stack in 1, 2:
        names = [name.format(stack=stack, part=part) for part in range(1, 5)]
        folder_of(tmp_path, names, quarters(PLAIN * [1, 1, 1 + stack / 1000]))
    with pytest.raises(InputError, match="pemlife compare"):
        read_log(tmp_path)


@pytest.mark.parametrize(
    "name", ["stack_{}00h", "stack_2024-01-0{}", "stack7_{}", "stack_0{}_Jan", "FC2024010{}"]
)
def test_hours_and_dates_after_the_word_stack_do_not_count_stacks(tmp_path, name):
    parts = [part * [2, 1, 1] for part in quarters()]
    log = read_log(folder_of(tmp_path, [name.format(n) for n in range(1, 5)], parts))
    assert_clean(log, CLEAN * [2, 1, 1])


def test_a_copy_of_a_dated_log_is_no_second_stack(tmp_path):
    log = PLAIN.iloc[:, 1:].assign(When=STAMPS)
    assert_clean(read_log(folder_of(tmp_path, ["log", "backup/log"], [log, log])))


def test_a_column_that_names_several_stacks(tmp_path):
    assert_clean(read_log(saved(tmp_path, PLAIN.assign(Stack="A"))))
    both = pd.concat([PLAIN.assign(Stack="A"), (PLAIN * [1, 1, 1.01]).assign(Stack="B")])
    with pytest.raises(InputError, match="several stacks: 'A', 'B'"):
        read_log(saved(tmp_path, both.sort_values("Time (h)")))


def test_a_serial_number_that_loses_its_zeros_is_the_same_stack(tmp_path):
    parts = [
        part.assign(SN=sn) for part, sn in zip(quarters(restart=False), ["007", "007", "7", "7"], strict=True)
    ]
    assert set(gather(folder_of(tmp_path, "1234", parts)).table["serial"]) == {"007"}


def test_other_spellings_and_placeholders_are_no_other_stack_and_another_digit_is():
    assert_clean(read_log(PLAIN.assign(SN=np.repeat(["FC-12", "fc12", "unknown", "FC 12"], 100))))
    with pytest.raises(InputError, match="several stacks: 'FC-12', 'FC-120'"):
        read_log(PLAIN.assign(SN=np.repeat(["FC-12", "FC-120"], 200)))


def test_a_new_column_does_not_take_the_place_of_one_that_is_still_there():
    early = PLAIN[:200].rename(columns={"Voltage (V)": "FC out (V)"})
    assert_clean(read_log([early, PLAIN[200:]]))  # only renamed
    late = PLAIN[200:].assign(**{"FC out (V)": PLAIN["Voltage (V)"], "Voltage (V)": 650})
    with pytest.raises(InputError, match=r"'table 2'.*'FC out \(V\)' as in other parts"):
        read_log([early, late])
    assert_clean(read_log([early, late], {"voltage": "FC out (V)"}))


def test_parts_in_different_encodings(tmp_path):
    for n, encoding in enumerate(["cp1252", "utf-8", "utf-16", "cp1252"]):
        saved(tmp_path, quarters()[n].assign(**{"T (°C)": 55}), f"{n}.csv", encoding)
    assert_clean(read_log(tmp_path), CLEAN.assign(t_c=55))


def test_a_weaker_stack_is_not_taken_for_the_second_part_of_a_better_one(tmp_path):
    folder_of(tmp_path, ["stack1", "stack2"], [PLAIN, PLAIN - [0, 0, 0.1]])
    with pytest.raises(InputError, match="named as stacks"):
        read_log(tmp_path)
    assert len(read_log(tmp_path, {"clock": "restarts"}).frame) == 2 * ROWS


@pytest.mark.parametrize(("header", "day_0"), [("Date", 25_569), ("Time (d)", 25_569), ("datenum", 719_529)])
def test_serial_dates_of_excel_and_matlab(header, day_0):
    days = (STAMPS - datetime(1970, 1, 1)) / pd.Timedelta(days=1) + day_0
    log = PLAIN.iloc[:, 1:].assign(**{header: days})
    assert_clean(read_log(log))
    assert scan_of(log).started_at == STAMPS[0]


@pytest.mark.parametrize("style", ["%I:%M:%S.%f %p %m/%d/%Y", "%H:%M:%S %d.%m.%Y"])
def test_stamps_with_the_time_before_the_date(tmp_path, style):
    assert_clean(read_log(saved(tmp_path, PLAIN.iloc[:, 1:].assign(Time=STAMPS.dt.strftime(style)))))


def test_times_of_day_take_their_days_from_the_names(tmp_path):
    kept = STAMPS.dt.day != 12
    for day, rows in PLAIN.iloc[:, 1:].assign(Time=STAMPS.dt.time)[kept].groupby(STAMPS.dt.date):
        saved(tmp_path, rows, f"{day:%d.%m.%Y}.csv")
    assert_clean(read_log(tmp_path), CLEAN[kept])
    assert scan_of(tmp_path).started_at == STAMPS[0]


def unset(rows, year):
    stamps = STAMPS.copy()
    stamps[rows] = pd.Timestamp(year, 1, 1) + (STAMPS[rows] - STAMPS[rows].min())
    return PLAIN.iloc[:, 1:].assign(When=stamps)


@pytest.mark.parametrize("year", [1904, 1970, 2000, 2010, 2023, 2099])
@pytest.mark.parametrize("rows", [range(8), range(200, 201), range(200, 208), range(392, 400)], ids=str)
def test_a_clock_that_was_never_set(rows, year):
    readings, expected = gather(unset(rows, year)), CLEAN.drop(rows)
    scan = readings.scan
    assert_readings(readings, expected - [expected["time_h"].min(), 0, 0])
    assert scan.started_at == STAMPS[expected.index[0]]
    assert [(f.kind, f.time_h) for f in scan.findings] == [("clock_unset", max(rows[0] - 1, 0) / 4)]
    assert bool(scan_of(unset(rows, year), until_h=20).findings) == (rows[0] == 0)


@pytest.mark.parametrize("rows", [range(250), range(100, 250), range(250, 400)], ids=str)
def test_days_of_an_unset_clock_are_kept(rows):
    assert_clean(read_log(unset(rows, 2000)))


def test_a_year_in_storage_is_no_unset_clock():
    stamps = (
        pd.Timestamp("2024-01-01")
        + (STAMPS - STAMPS[0])
        + pd.Timedelta(days=400) * (CLEAN.index >= 150).astype(int)
    )
    scan = scan_of(PLAIN.iloc[:, 1:].assign(When=stamps))
    assert (scan.rows, scan.findings) == (ROWS, [])


@pytest.mark.parametrize("until", ["2024-03-12", datetime(2024, 3, 12), "2024-03-12T01:00+01:00"])
def test_the_origin_as_a_date(until):
    for log in PLAIN.assign(When=STAMPS), PLAIN.iloc[:, 1:].assign(When=STAMPS):
        scan = scan_of(log, until_h=until)
        assert (scan.until_h, scan.end_h) == pytest.approx((26, 25.75))
    with pytest.raises(InputError, match="no time stamps"):
        scan_of(PLAIN.assign(When=STAMPS[0] + 3 * (STAMPS - STAMPS[0])), until_h=until)
