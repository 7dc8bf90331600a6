"""Scores general forecasters under the scorecard's protocol, and records that in data/.

It needs the real data and the peers' environment, which `make bench` builds.
"""

import numpy as np
from bench_forecast import forecaster
from harness import ROOT, measure

PEERS = ("AutoTheta", "AutoARIMA", "AutoETS", "Chronos-2")


def scores(name, path, origins_h, horizon_h):
    predict, values, rows = forecaster(name), np.load(path), []
    for origin_h in origins_h:
        low, middle, high = predict(values[:origin_h], horizon_h)
        later = values[origin_h : origin_h + horizon_h]
        rows.append(
            {
                "model": name,
                "origin_h": origin_h,
                "rmse": float(np.sqrt(np.mean((middle - later) ** 2))),
                "coverage": float(np.mean((low <= later) & (later <= high))),
                "width": float(np.mean(high - low)),
            }
        )
    return {"rows": rows}


if __name__ == "__main__":
    from tempfile import TemporaryDirectory

    import pandas as pd
    import record_peers  # by name, so that the peer's process can import it too

    from pemlife.studies.recorded import record
    from pemlife.studies.scorecard import CREDIT, HORIZON_H, PEERS_FILE, STACKS, stack_record

    tables = []
    for name, stack in STACKS.items():
        with TemporaryDirectory() as scratch:
            np.save(path := f"{scratch}/rplr.npy", stack_record(name).regular())
            for peer in PEERS:
                found = measure(
                    record_peers.scores, peer, path, list(stack.origins_h), HORIZON_H, environment="peers"
                )
                tables.append(pd.DataFrame(found["rows"]).assign(stack=name))
    about = f"{CREDIT} Peers at the versions in tests/benchmarks/requirements-peers.txt."
    record(ROOT / "data", PEERS_FILE, pd.concat(tables), about, "python tests/benchmarks/record_peers.py")
