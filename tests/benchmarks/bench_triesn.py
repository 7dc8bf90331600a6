"""The swarm beside reservoirpy, and the whole CV-TriESN fit beside PyEMD, vmdpy and reservoirpy.

The peer's pipeline is ours with those three put in place of our kernels. reservoirpy is driven in the
quickest way that we found: dense weights, and its two nodes stepped by hand. vmdpy starts its modes
elsewhere and stops by another rule, so the two whole fits need not give the same forecast.
"""

import time
from functools import partial
from unittest.mock import patch

import numpy as np
from harness import Row, best_of, measure

from pemlife.decompose import bands
from pemlife.forecast.models import triesn
from pemlife.forecast.models.triesn import reservoir
from pemlife.logs.simulate import simulate_life

EVALUATIONS = 10_000
MATRICES = {}


def reservoirpy_loop(weights, signal, steps, leak, radius, ridge, scaling):
    from reservoirpy.nodes import Reservoir, Ridge

    if weights.offsets not in MATRICES:
        MATRICES[weights.offsets] = weights.matrix()
    node = Reservoir(
        W=radius * MATRICES[weights.offsets], Win=scaling * weights.input_weights[:, None], bias=0.0, lr=leak
    )
    rows = np.c_[node.run(signal[:, None]), signal]
    readout = Ridge(ridge, fit_bias=False).fit(
        rows[reservoir.WASHOUT : -1], signal[reservoir.WASHOUT + 1 :, None]
    )
    row, forecast, limit = rows[-1], np.empty(steps), np.abs(signal).max()
    for step in range(steps):
        value = readout.step(row)
        forecast[step] = value[0] = min(max(value[0], -limit), limit)
        row = np.concatenate([node.step(value), value])
    return forecast


def pyemd_ceemd(values, pairs, seed):
    from PyEMD import EMD

    total = np.zeros((5, len(values)))
    for pair in range(pairs):
        noise = 0.2 * np.random.default_rng([seed, pair]).normal(size=len(values))
        for sign in (1, -1):
            sifter = EMD(FIXE=10)
            sifter.emd(values / values.std() + sign * noise, max_imf=5)
            total[: len(sifter.imfs)] += sifter.imfs * values.std() / (2 * pairs)
    return np.vstack([total, values - total.sum(axis=0)])


def vmdpy_vmd(values, modes, alpha, _):
    from vmdpy import VMD

    found = VMD(values / values.std(), alpha, 0, modes, False, 1, 1e-7)[0] * values.std()
    return np.vstack([found, values - found.sum(axis=0)])


def swarm(peer, count, evaluations):
    from threadpoolctl import threadpool_limits

    loop = reservoirpy_loop if peer else reservoir.closed_loop
    signal = 30 * np.diff(simulate_life(0, count + 1, span=1).rplr)
    reservoirs = [reservoir.random_reservoir(100, 0.05, seed) for seed in range(3)]
    particles = np.random.default_rng(0).uniform(*np.transpose([*triesn.BOUNDS.values()]), (evaluations, 4))

    def work():
        return [sum(loop(each, signal, count * 3 // 5, *row) for each in reservoirs)[20] for row in particles]

    with threadpool_limits(1):
        seconds, forecasts = best_of(2, work)
    return {"seconds": seconds * EVALUATIONS / evaluations, "forecasts": forecasts[:5]}


def whole_fit(peer, count, particles, iterations):
    """Everything but the swarm runs in full. The swarm's time is scaled up to the paper's budget."""
    values, spent, pso = simulate_life(0, count, span=1).rplr, [], triesn.pso

    def timed_pso(*arguments):
        seconds, result = best_of(1, partial(pso, *arguments))
        spent.append(seconds)
        return result

    if peer:
        patch.object(triesn, "closed_loop", reservoirpy_loop).start()
        patch.multiple(bands, ceemd=pyemd_ceemd, vmd=vmdpy_vmd).start()
    triesn.fit_triesn(
        values[:100], "cv-triesn", "paper", particles=1, iterations=1, pairs=1
    )  # imports, compiling
    start = time.perf_counter()
    with patch.object(triesn, "pso", timed_pso):
        triesn.fit_triesn(values, "cv-triesn", "paper", particles=particles, iterations=iterations)
    return {"seconds": time.perf_counter() - start + spent[0] * (EVALUATIONS / (particles * iterations) - 1)}


def rows(scratch):
    for count, my_share, their_share in [(500, 500, 25), (5_000, 50, 5)]:
        mine, theirs = measure(swarm, False, count, my_share), measure(swarm, True, count, their_share)
        np.testing.assert_allclose(mine["forecasts"], theirs["forecasts"], atol=1e-7)
        size = f"3 × 100 neurons, {count:,} + {count * 3 // 5:,} steps"
        note = f"equal forecasts, one thread each; {my_share:,} and {their_share} evaluations, scaled"
        yield Row("swarm, 10,000 evaluations", size, mine, "reservoirpy", theirs, 20, note)
    for count, my_iterations, their_particles in [(550, 200, 50), (5_500, 5, 10)]:
        mine = measure(whole_fit, False, count, 50, my_iterations)
        theirs = measure(whole_fit, True, count, their_particles, 1)
        note = f"the swarms ran {50 * my_iterations:,} and {their_particles} evaluations, scaled to 10,000"
        job = "CV-TriESN, whole fit at the paper's budget"
        yield Row(job, f"{count:,} points", mine, "PyEMD, vmdpy, reservoirpy", theirs, 20, note)
