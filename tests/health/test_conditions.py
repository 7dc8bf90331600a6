import numpy as np
import pandas as pd
import pytest

from pemlife.health.conditions import shifts, weakest_cell
from pemlife.health.rplr import indicator

TIME_H = np.arange(0, 200, 0.02)
ON = TIME_H % 10 < 9.5
CELLS_V = {f"U{n} (V)": np.where(ON, 0.7 - TIME_H * (2e-4 if n == 2 else 5e-5), 0) for n in (1, 2, 3)}
LOG = pd.DataFrame({"time_h": TIME_H, "current_a": 50.0 * ON, "voltage_v": sum(CELLS_V.values()), **CELLS_V})


def test_the_weakest_cell_and_its_loss():
    weakest = weakest_cell(indicator(LOG, sensors=True).channels).iloc[0]
    assert weakest[["cell", "change_mv", "below_median_mv"]].tolist() == pytest.approx(
        [2, -35.2, 28.2], abs=0.1
    )
    assert weakest_cell(indicator(LOG.iloc[:, :3], sensors=True).channels) is None


def test_a_step_is_a_shift_but_a_daily_cycle_a_stop_and_a_glitch_are_not():
    log = LOG.assign(
        coolant_c=np.where(TIME_H < 120, 70, 65),
        room_c=np.where(ON, 20 + 5 * np.sin(2 * np.pi * TIME_H / 24), -40),
        air_kpa=np.where(np.arange(len(LOG)) == 4000, -9999, 150),
    )
    table = shifts(indicator(log, sensors=True).channels).query("notable")
    assert table[["channel", "largest_shift", "lasting"]].to_numpy().tolist() == [
        ["coolant_c", pytest.approx(-5), True]
    ]
    assert table["from_h"][0] == pytest.approx(120, abs=3)


def test_a_change_of_duty_is_a_shift():
    high = np.where(TIME_H < 100, TIME_H % 1 < 0.3, TIME_H % 1 < 0.7)
    log = pd.DataFrame({"time_h": TIME_H, "current_a": 30 + 30 * high, "voltage_v": 3.6 - 0.3 * high})
    assert shifts(indicator(log).channels).query("notable")["channel"].tolist() == ["current_a"]
