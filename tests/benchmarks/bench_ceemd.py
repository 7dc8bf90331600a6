"""CEEMD with 100 pairs beside loops over PyEMD and pyemd-rs, on the same noise."""

import numpy as np
from harness import Row, best_of, measure

PAIRS, IMFS = 100, 5


def series(count):
    walk = np.random.default_rng(0).normal(size=(2, count))
    values = 0.1 * walk[0].cumsum() + walk[1]
    return values / values.std()


def ours(count, repeats):
    from pemlife.decompose.ceemd import ceemd

    ceemd(series(100), IMFS, pairs=1)  # loads the compiled envelopes
    seconds, parts = best_of(repeats, lambda: ceemd(series(count), IMFS, PAIRS))
    return {"seconds": seconds, "end": parts[:IMFS, -1].tolist()}


def loop(count, pairs, kind):
    if kind == "pyemd-rs":
        from pyemd_rs import emd

        def sift(trial):
            return emd(trial, max_imf=IMFS + 1)[0]
    else:
        from PyEMD import EMD

        def sift(trial):
            return EMD(FIXE=10).emd(trial, max_imf=IMFS)

    def work():
        noises = (0.2 * np.random.default_rng([0, pair]).normal(size=count) for pair in range(pairs))
        return np.mean([sift(values + sign * noise)[:IMFS] for noise in noises for sign in (1, -1)], axis=0)

    values = series(count)
    seconds, imfs = best_of(1, work)
    return {"seconds": seconds * PAIRS / pairs, "end": imfs[:, -1].tolist()}


def backtest_share():
    """A quick CV-TriESN backtest on one core, and the share of it that CEEMD takes."""
    from unittest.mock import patch

    from pemlife.decompose import bands
    from pemlife.forecast.backtest import backtest
    from pemlife.forecast.history import History
    from pemlife.logs.simulate import simulate_life

    life, spent, ceemd = simulate_life(0, 1000, span=1), [], bands.ceemd
    record = History(life.time_h, life.rplr, len(life.rplr))

    def timed_ceemd(*arguments, **options):
        seconds, parts = best_of(1, lambda: ceemd(*arguments, **options))
        spent.append(seconds)
        return parts

    backtest(record, ["cv-triesn"], [100], 10, workers=1)  # imports, compiling
    with patch.object(bands, "ceemd", timed_ceemd):
        seconds, _ = best_of(1, lambda: backtest(record, ["cv-triesn"], [300, 550, 800], 200, workers=1))
    return {"seconds": seconds, "share": sum(spent) / seconds}


def rows(scratch):
    for count, pairs in [(1_000, PAIRS), (10_000, 10)]:
        job, size, mine = "CEEMD, 100 pairs", f"{count:,} points", measure(ours, count, 2)
        scaled = "" if pairs == PAIRS else f"; peer timed on {pairs} pairs and scaled"
        same = measure(loop, count, pairs, "PyEMD")
        if pairs == PAIRS:
            np.testing.assert_allclose(mine["end"], same["end"], atol=1e-6)
        rust = measure(loop, count, pairs, "pyemd-rs", environment="peers")
        yield Row(job, size, mine, "a loop over PyEMD", same, note=f"5 IMFs, 10 siftings each{scaled}")
        yield Row(
            job, size, mine, "a loop over pyemd-rs", rust, note=f"5 IMFs, PyEMD's stopping rule{scaled}"
        )
    whole = measure(backtest_share)
    yield Row(
        "CV-TriESN backtest, quick", "3 origins in 1,000 h", whole, note=f"CEEMD takes {whole['share']:.0%}"
    )
