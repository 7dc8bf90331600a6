"""The public data sets read with no options: the real files, and mock-ups of those we have not seen."""

import numpy as np
import pandas as pd
import pytest

from pemlife.core import InputError
from pemlife.logs.read import read_curve, read_log


@pytest.mark.parametrize(
    ("name", "rows", "first"),
    [
        ("phm2014/thinned/FC1_Without_Ripples_Excel.csv", 2310, {"voltage_v": 3.317, "tinh2_c": 25.93}),
        ("phm2014/thinned/FC2_Ageing_part1.csv", 5015, {"time_h": 0.201353, "poutair_kpa": 126.49922}),
        ("phm2014/raw", 12792, {"time_h": 1046.9, "current_a": 70.442, "cell_3_v": 0.641}),
        ("zsw/bz1508.csv", 4704, {"time_h": 0, "operating_h": 3748.966718, "voltage_v": 14.33535145}),
        ("exports/gamry_chronoa_data.dta", 10, {"voltage_v": -5.4e-4, "current_a": -2.34197e-8}),
        ("fcdlc/excerpt.csv", 2735, {"time_h": 1 / 3600, "pressure_anode_inlet_kpa": 211.934528}),
        (
            "greenlight/test_greenlight.csv",
            378,
            {"time_h": 0.238 / 3600, "current_a": 6.42647, "voltage_v": 0.64048},
        ),
    ],
)
def test_real_logs(real, name, rows, first):
    frame = read_log(real(name)).frame
    assert len(frame) == rows
    assert frame.iloc[0][list(first)].to_dict() == pytest.approx(first)


def test_real_curves(real):
    disagreeing = read_curve(real("phm2014/polarization/FC2_Pola_T000.xlsx"))
    assert disagreeing.frame.iloc[0][["current_a", "voltage_v"]].tolist() == [100.244, 2.912]
    assert "mV below the sum of the cell voltages" in " ".join(disagreeing.notes)
    assert "sum of" not in " ".join(read_curve(real("phm2014/polarization/FC2_Pola_T035.xlsx")).notes)
    assert read_curve(real("stacks/ps6.json")).frame.iloc[-1].tolist() == [220.5, 37.38]


def test_two_stacks_in_one_folder_are_not_joined(real):
    with pytest.raises(InputError, match="If this is one stack"):
        read_log(real("phm2014/thinned"))


def test_the_official_phm_archive(tmp_path):
    folder = tmp_path / "FC2_With_Ripples_Excel"
    folder.mkdir()
    time_h = np.arange(200) / 10
    cell_v = (0.66 - time_h / 1000).round(4)
    log = pd.DataFrame({"Time (h)": time_h, **{f"U{n} (V)": cell_v for n in range(1, 6)}})
    log = log.assign(
        **{
            "Utot (V)": 5 * cell_v - 0.055 * (time_h >= 10),
            "J (A/cm²)": 0.7,
            "I (A)": 70.0,
            "TinH2 (°C)": 25.5,
        }
    )
    log[:100].to_excel(folder / "FC2_Ageing_part1.xlsx", index=False)
    garbled = log[100:].rename(columns=lambda name: name.replace("²", "ｲ").replace("°", "ｰ"))
    garbled.to_csv(folder / "FC2_Ageing_part2.csv", index=False, sep=";", decimal=",")
    log.iloc[:9, 1:].to_excel(folder / "FC2_Pola_T000.xlsx", index=False)
    pd.DataFrame({"f (Hz)": [1, 2], "r (ohm)": [3, 4]}).to_excel(folder / "FC2_EIS70A_prepola_T000.xlsx")
    for source in folder, sorted(folder.iterdir()):
        found = read_log(source)
        np.testing.assert_allclose(found.frame[["time_h", "voltage_v", "tinh2_c"]], log.iloc[:, [0, 6, 9]])
    assert "stack voltage is 55 mV below" in " ".join(read_log(folder / "FC2_Ageing_part2.csv").notes)
    (tmp_path / "FC1_Without_Ripples_Excel").mkdir()
    other = log.assign(**{"Utot (V)": 5 * cell_v + 0.01})
    other.to_excel(tmp_path / "FC1_Without_Ripples_Excel" / "FC1_Ageing_part1.xlsx", index=False)
    with pytest.raises(InputError, match="pemlife compare"):
        read_log(tmp_path)


def test_the_full_tongji_set(tmp_path):
    names = ",current,voltage,pressure_anode_inlet,temp_anode_endplate"
    names += ",temp_anode_dewpoint_water,total_anode_stack_flow"
    for n in range(1, 21):
        rows = [f"{row},{row + 1},9.5,{0.8 - n // 2 / 1000},110,83,54,0.14" for row in range(30)]
        head = [f",time{names}", ",s,A,V,kPag,°C,°C,NLPM", f",Elapsed time{names}"]
        (tmp_path / f"{50 * n}_h.csv").write_text("\n".join(head + rows), encoding="utf-8")
    frame = read_log(tmp_path).frame
    np.testing.assert_allclose(frame["time_h"] * 3600, np.arange(1, 601))
    assert frame["voltage_v"].is_monotonic_decreasing
    assert frame["pressure_anode_inlet_kpa"][0] == pytest.approx(211.325)
