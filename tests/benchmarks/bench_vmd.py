"""VMD beside fast-vmdpy and vmdpy: 11 modes and the same number of iterations."""

import tracemalloc

import numpy as np
from harness import Row, best_of, measure

MODES, ALPHA = 11, 2000


def series(count):
    rng = np.random.default_rng(0)
    return (
        np.sin(np.arange(count) / 8) + 0.02 * rng.normal(size=count).cumsum() + 0.2 * rng.normal(size=count)
    )


def sample(modes):
    """Sums of neighbours, which leave out the Nyquist bin that only the peers fill."""
    return sorted((modes[:, -1] + modes[:, -2]).tolist())


def ours(count, iterations):
    from pemlife.decompose.vmd import vmd

    values = series(count)
    seconds, parts = best_of(5, lambda: vmd(values, MODES, ALPHA, tolerance=0, iterations=iterations))
    tracemalloc.start()
    vmd(values, MODES, ALPHA)
    return {
        "seconds": seconds,
        "sample": sample(parts[:-1]),
        "own_mb": tracemalloc.get_traced_memory()[1] / 1e6,
    }


def fast_vmdpy(count, iterations):
    from fast_vmdpy import NUMBA_AVAILABLE, VMD

    assert NUMBA_AVAILABLE
    values = series(count)
    VMD(values[:100], ALPHA, 0, MODES, False, 1, 0)
    # Like vmdpy, it counts its start as an iteration and returns the iterate before its last.
    seconds, (modes, *_) = best_of(
        3 if count < 50_000 else 1,
        lambda: VMD(values, ALPHA, 0, MODES, False, 1, 0, max_iterations=iterations + 2),
    )
    return {"seconds": seconds, "sample": sample(modes)}


def vmdpy(count, _):
    from vmdpy import VMD

    values = series(count)
    seconds, (modes, *_) = best_of(3, lambda: VMD(values, ALPHA, 0, MODES, False, 1, 0))
    return {"seconds": seconds, "sample": sample(modes)}


def rows(scratch):
    # vmdpy always allows 498 iterations and keeps every one, which takes 17 GB at 100,000 points.
    for count, iterations, peers in [(1_000, 498, [fast_vmdpy, vmdpy]), (100_000, 50, [fast_vmdpy])]:
        mine = measure(ours, count, iterations)
        assert mine["own_mb"] < 50
        for peer in peers:
            theirs = measure(peer, count, iterations, environment="peers")
            np.testing.assert_allclose(mine["sample"], theirs["sample"], atol=1e-6)
            note = f"{iterations} iterations, equal modes; our call allocates {mine['own_mb']:.2g} MB"
            yield Row("VMD", f"{count:,} points", mine, peer.__name__.replace("_", "-"), theirs, 15, note)
