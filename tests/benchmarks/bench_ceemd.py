"""CEEMD with 100 pairs beside loops over PyEMD and pyemd-rs, on the same noise."""

import numpy as np
from harness import Row, best_of, measure

PAIRS, IMFS = 100, 5


def series(count):
    walk = np.random.default_rng(0).normal(size=(2, count))
    values = 0.1 * walk[0].cumsum() + walk[1]
    return values / values.std()


def ours(count, repeats):
    from pemlife.decompose.ceemd import _mean_imfs, ceemd

    def work():
        _mean_imfs.cache_clear()
        return ceemd(series(count), IMFS, PAIRS)

    start_seconds, _ = best_of(1, lambda: ceemd(series(1000), IMFS, PAIRS, seed=1))
    seconds, parts = best_of(repeats, work)
    again, _ = best_of(1, lambda: ceemd(series(count), IMFS, PAIRS))
    return {"seconds": seconds, "end": parts[:IMFS, -1].tolist(), "again": again, "first": start_seconds}


def loop(count, pairs, kind):
    if kind == "pyemd-rs":
        from pyemd_rs import emd

        def sift(trial):
            return emd(trial, max_imf=IMFS + 1)[0]
    else:
        from PyEMD import EMD

        def sift(trial):
            return EMD().emd(trial) if kind == "defaults" else EMD(FIXE=10).emd(trial, max_imf=IMFS)

    def work():
        noises = (0.2 * np.random.default_rng([0, pair]).normal(size=count) for pair in range(pairs))
        return np.mean([sift(values + sign * noise)[:IMFS] for noise in noises for sign in (1, -1)], axis=0)

    values = series(count)
    seconds, imfs = best_of(1, work)
    return {"seconds": seconds * PAIRS / pairs, "end": imfs[:, -1].tolist()}


def rows(scratch):
    for count, pairs, target in [(1_000, PAIRS, 1.7), (10_000, 10, None)]:
        job, size, mine = "CEEMD, 100 pairs", f"{count:,} points", measure(ours, count, 2 if target else 1)
        scaled = "" if target else f"; peer timed on {pairs} pairs and scaled"
        same = measure(loop, count, pairs, "ours")
        if target:
            np.testing.assert_allclose(mine["end"], same["end"], atol=1e-6)
        note = (
            f"workers running (the first call, which starts them, takes {mine['first']:.1f} s)"
            if target
            else ""
        )
        note = f"the same history again takes {1000 * mine['again']:.1f} ms" + f"; {note}" * bool(note)
        yield Row(
            job,
            size,
            mine,
            "a loop over PyEMD",
            measure(loop, count, pairs, "defaults"),
            target,
            note + scaled,
        )
        yield Row(
            job, size, mine, "the loop with our settings", same, target, "5 IMFs, 10 siftings each" + scaled
        )
        rust = measure(loop, count, pairs, "pyemd-rs", environment="peers")
        yield Row(
            job, size, mine, "a loop over pyemd-rs", rust, note="5 IMFs, PyEMD's stopping rule" + scaled
        )
