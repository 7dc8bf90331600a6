"""Scores general forecasters on the real benchmark, and records that in data/.

It needs the real data and the peers' environment, which `make .venv-peers/installed` builds.
"""

import numpy as np
from harness import ROOT, measure


def auto_theta():
    from statsforecast.models import AutoTheta

    def predict(values, hours, stops_h):
        forecast = AutoTheta().forecast(values, hours, level=[90])
        return forecast["lo-90"], forecast["mean"], forecast["hi-90"]

    return predict


def chronos():
    """Chronos-2, which knows ahead the root of age and, given stops, what is left of the last recovery."""
    from chronos import Chronos2Pipeline

    pipeline = Chronos2Pipeline.from_pretrained("amazon/chronos-2", device_map="cpu")

    def predict(values, hours, stops_h):
        time_h = np.arange(len(values) + hours) + 0.5
        known = {"root_age": np.sqrt(time_h)}
        if len(stops_h):
            since_h = time_h - stops_h[np.searchsorted(stops_h, time_h, side="right") - 1]
            known["recovery"] = np.exp(-since_h / (np.median(np.diff(stops_h)) / 4))
        task = {
            "target": values,
            "past_covariates": {name: column[: len(values)] for name, column in known.items()},
            "future_covariates": {name: column[len(values) :] for name, column in known.items()},
        }
        found = pipeline.predict_quantiles([task], prediction_length=hours, quantile_levels=[0.05, 0.5, 0.95])
        return found[0][0][0].numpy().T

    return predict


PEERS = {"AutoTheta": auto_theta, "Chronos-2 with stops": chronos, "Chronos-2, no stops": chronos}


def forecasts(name, path, origins_h, stops_h):
    """The band and the forecast from each origin to the record's end."""
    predict, values = PEERS[name](), np.load(path)
    stops_h = np.array(stops_h if name.endswith("with stops") else [])
    bands = [predict(values[:origin_h], len(values) - origin_h, stops_h) for origin_h in origins_h]
    return {"bands": [np.array(band, dtype=float).tolist() for band in bands]}


if __name__ == "__main__":
    from tempfile import TemporaryDirectory

    import pandas as pd
    import record_peers  # by name, so that the peer's process can import it too

    from pemlife.studies import scorecard
    from pemlife.studies.recorded import record

    scores = []
    for stack in scorecard.FILES:
        whole = scorecard.stack_record(stack)
        origins_h = scorecard.origins_h(whole).astype(int).tolist()
        measured = pd.DataFrame({"time_h": whole.time_h, "measured": whole.rplr})
        with TemporaryDirectory() as scratch:
            np.save(path := f"{scratch}/rplr.npy", whole.regular())
            for peer in PEERS:
                found = measure(
                    record_peers.forecasts, peer, path, origins_h, whole.stops_h, environment="peers"
                )
                tables = []
                for origin_h, (low, middle, high) in zip(origins_h, found["bands"], strict=True):
                    time_h = origin_h + 0.5 + np.arange(len(middle))
                    rows = {"time_h": time_h, "predicted": middle, "low": low, "high": high}
                    tables.append(pd.DataFrame(rows).merge(measured).assign(origin_h=origin_h))
                table = pd.concat(tables).assign(model=peer, quantity="rplr", crps=np.nan)
                scores.append(scorecard.near_and_far(table, whole).assign(stack=stack))
    about = f"{scorecard.CREDIT} Peers at the versions in tests/benchmarks/requirements-peers.txt."
    table = pd.concat(scores).drop(columns=["mape", "crps", "end_h"])
    record(ROOT / "data", scorecard.PEERS_FILE, table, about, "python tests/benchmarks/record_peers.py")
