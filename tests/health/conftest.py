from functools import cache

import pytest

from pemlife.logs.read import read_log
from pemlife.logs.simulate_bench import Bench, simulate_bench

SIMULATED = {
    "steady": Bench(),
    "weekly stops": Bench(run_h=130, stop_h=40, reversible=0.01),
    "shifts": Bench(run_h=8, stop_h=16, reversible=0.005, cold_starts=True),
    "cycle": Bench(duty="cycle", step_h=0.1, run_h=100, reversible=0.008),
}
# Each real record's files, and its own names for the coolant's inlet and the air's pressure.
REAL = {
    "FC1": (["phm2014/thinned/FC1_Without_Ripples_Excel.csv"], "tinwat_c", "pinair_kpa"),
    "FC2": ([f"phm2014/thinned/FC2_Ageing_part{part}.csv" for part in (1, 2)], "tinwat_c", None),
    "BZ1508": (["zsw/bz1508.csv"], "t_si_cl_c", "p_si_c_kpa"),
}


@pytest.fixture(scope="session")
def log_of(real):
    """The rows of a simulated or a real stack, without cells, and with like names for the main sensors."""

    @cache
    def rows(name):
        if name in SIMULATED:
            return simulate_bench(SIMULATED[name]).log
        files, coolant, air = REAL[name]
        log = read_log([real(file) for file in files]).frame.filter(regex="^(?!cell)")
        log = log.rename(columns={coolant: "coolant_inlet_c", air: "air_inlet_kpa"})
        return log if air else log.assign(air_inlet_kpa=130.0)

    return rows
