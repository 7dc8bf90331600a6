"""`pemlife curves` beside the script that a user would write, for 8 simulated sweeps and for 80."""

import sys

import numpy as np
from harness import PEMLIFE, Row, best_run

ROWS = 5000
# Kim's formula through each averaged curve, each spectrum's crossing, and one figure of each kind.
BY_HAND = """
import sys
from pathlib import Path
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.optimize import curve_fit

def kim(i, level, tafel, resistance, tail, bend):
    return level - tafel * np.log(i) - resistance * i - tail * np.expm1(bend * i)

folder, rows = Path(sys.argv[1]), {}
(_, curves), (_, nyquist) = plt.subplots(), plt.subplots()
for path in folder.glob("sweeps/*.csv"):
    sweep, spectrum = pd.read_csv(path), pd.read_csv(folder / "spectra" / path.name).to_numpy()
    points = (sweep / [100, 5]).groupby((sweep.current_a / 2).round()).mean().iloc[1:]
    fitted, _ = curve_fit(kim, points.current_a, points.voltage_v, [0.8, 0.03, 0.1, 0.001, 3], maxfev=10**5)
    rows[int(path.stem)] = [*fitted, np.interp(0, -spectrum[:15, 2], spectrum[:15, 1])]
    curves.plot(points.current_a, points.voltage_v)
    nyquist.plot(spectrum[:, 1], -spectrum[:, 2])
table = pd.DataFrame(rows).T.sort_index()
table.to_csv(folder / "peer.csv")
for number, axes in enumerate([curves, nyquist, table.plot(subplots=True)[0]]):
    axes.figure.savefig(folder / f"peer{number}.png")
"""


def write_stack(folder, curves):
    from pemlife.logs.simulate_sweeps import simulate_sweeps

    stack = simulate_sweeps(125 * np.arange(curves), seed=500, rows=ROWS)
    for kind, frames in {"sweeps": stack.curves, "spectra": stack.spectra}.items():
        (folder / kind).mkdir(parents=True)
        for age_h, frame in frames.items():
            frame.to_csv(folder / kind / f"{age_h:.0f}.csv", index=False, float_format="%.6g")
    (folder / "cell.toml").write_text("cells = 5\narea_cm2 = 100\ntemperature_c = 65\n")


def rows(scratch):
    for curves in 8, 80:
        folder = scratch / str(curves)
        write_stack(folder, curves)
        size = f"{curves} sweeps of {ROWS:,} rows and {curves} spectra, simulated"
        options = ["--cell", folder / "cell.toml", "--impedance", folder / "spectra", "--out", folder / "out"]
        ours = best_run([PEMLIFE, "curves", folder / "sweeps", *options])
        theirs = best_run([sys.executable, "-c", BY_HAND, folder])
        note = "ours adds intervals, a forecast and its test"
        yield Row(
            "`pemlife curves`, whole process", size, ours, "pandas, curve_fit and plots", theirs, None, note
        )
