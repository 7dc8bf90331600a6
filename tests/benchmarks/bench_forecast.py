"""The default forecast beside general forecasters."""

import numpy as np
from harness import Row, best_of, measure

HORIZON_H = 200
SEEDS = range(500, 505)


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


def rows(scratch):
    from pemlife.logs.simulate import simulate_life

    for hours in (1000, 10_000):
        lives = [simulate_life(seed, life_h=2 * hours).rplr[: hours + HORIZON_H] for seed in SEEDS]
        np.save(scratch / "lives.npy", lives)
        ours = measure(timed, "recovery", scratch / "lives.npy")
        for peer, target in (("AutoARIMA", 2), ("Chronos-2", None)):
            theirs = measure(timed, peer, scratch / "lives.npy", environment="peers")
            note = f"simulated, no stops given; RMSE {ours['rmse']:.4f} against {theirs['rmse']:.4f}"
            yield Row("default forecast with its band", f"{hours:,} h", ours, peer, theirs, target, note)
