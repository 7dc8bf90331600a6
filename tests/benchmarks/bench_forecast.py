"""The default forecast beside general forecasters, as a call and as a whole process."""

import sys
from pathlib import Path

import numpy as np
from harness import Row, best_of, measure, python_of, run_process

HORIZON_H = 200
SEEDS = range(500, 505)

# What a user would write instead of `pemlife forecast`.
PEER_SCRIPT = """
import sys
import matplotlib.pyplot as plt
import pandas as pd
from statsforecast.models import AutoARIMA

log = pd.read_csv(sys.argv[1])
hourly = log[sys.argv[2]].groupby(log.iloc[:, 0] // 1).mean()
rplr = hourly / hourly.iloc[0] - 1
forecast = pd.DataFrame(AutoARIMA().forecast(rplr.to_numpy(), 2 * len(rplr), level=[90]))
forecast.index += len(rplr)
forecast.to_csv(sys.argv[3] + ".csv")
forecast.plot(ax=rplr.plot())
plt.savefig(sys.argv[3] + ".png")
"""


def forecaster(name):
    """A function from hourly values and a horizon to the low edge, the forecast and the high edge."""
    if name == "recovery":
        from pemlife.forecast.history import History
        from pemlife.forecast.models import fit

        def predict(values, hours):
            forecast = fit(name, History(np.arange(len(values)) + 0.5, values, len(values))).forecast(hours)
            return forecast.band[0], forecast.rplr, forecast.band[1]

    elif name == "Chronos-2":
        from chronos import Chronos2Pipeline

        pipeline = Chronos2Pipeline.from_pretrained("amazon/chronos-2", device_map="cpu")

        def predict(values, hours):
            levels = [0.05, 0.5, 0.95]
            found = pipeline.predict_quantiles([values], prediction_length=hours, quantile_levels=levels)
            return found[0][0][0].numpy().T

    else:
        from statsforecast import models

        def predict(values, hours):
            forecast = getattr(models, name)().forecast(values, hours, level=[90])
            return forecast["lo-90"], forecast["mean"], forecast["hi-90"]

    return predict


def timed(name, path):
    """Mean time and RMSE over the saved series, whose last hours are held back."""
    predict, seconds, errors = forecaster(name), [], []
    for values in np.load(path):
        taken, band = best_of(2, lambda values=values: predict(values[:-HORIZON_H], HORIZON_H))
        seconds.append(taken)
        errors.append(np.sqrt(np.mean((band[1] - values[-HORIZON_H:]) ** 2)))
    return {"seconds": np.mean(seconds), "rmse": float(np.mean(errors))}


def second_run(command):
    run_process(command)
    return min((run_process(command) for _ in range(3)), key=lambda cost: cost["seconds"])


def rows(scratch):
    from pemlife.core import InputError
    from pemlife.logs.simulate import constant_load_log, simulate_life
    from pemlife.studies.scorecard import log_path

    for hours in (1000, 10_000):
        lives = [simulate_life(seed, life_h=2 * hours).rplr[: hours + HORIZON_H] for seed in SEEDS]
        np.save(scratch / "lives.npy", lives)
        ours = measure(timed, "recovery", scratch / "lives.npy")
        for peer, target in (("AutoARIMA", 2), ("Chronos-2", None)):
            theirs = measure(timed, peer, scratch / "lives.npy", environment="peers")
            note = f"simulated, no stops given; RMSE {ours['rmse']:.4f} against {theirs['rmse']:.4f}"
            yield Row("default forecast with its band", f"{hours:,} h", ours, peer, theirs, target, note)

    logs = {}
    try:
        logs["FC1"] = log_path("FC1"), "Utot (V)"
    except InputError as error:
        print(f"No row for FC1. {error}", file=sys.stderr)
    long_log = constant_load_log(simulate_life(SEEDS[0], life_h=11_540, span=1))
    long_log.to_csv(scratch / "long.csv", index=False)
    logs["11,540 h, simulated"] = scratch / "long.csv", "voltage_v"
    for size, (path, column) in logs.items():
        ours = second_run(
            [Path(sys.executable).with_name("pemlife"), "forecast", path, "--out", scratch / "out"]
        )
        theirs = second_run([python_of("peers"), "-c", PEER_SCRIPT, path, column, scratch / "peer"])
        peer = "pandas, AutoARIMA and a plot"
        yield Row(
            "`pemlife forecast`, whole process", size, ours, peer, theirs, 1, "ours includes its backtest"
        )
