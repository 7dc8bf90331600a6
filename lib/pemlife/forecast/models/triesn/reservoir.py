"""One echo state network, trained a step ahead and run in closed loop (CV-TriESN paper, Eq. 7 to 12).

    b(k) = (1 − μ)·b(k − 1) + μ·tanh(s·A_in·a(k) + ρ·A·b(k − 1))        γ(k + 1) = A_out·[b(k); a(k)]

a is the input, b the state, γ the forecast, μ the leak rate, ρ the spectral radius and s the input scaling.

The neurons stand in a ring, and each listens to those at the same few random distances from it, through
weights of its own. A is then a few diagonals, and a step is one pass of vector instructions.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit
from scipy.linalg.lapack import dposv

from pemlife.core import FloatArray, InputError

WASHOUT = 10  # first states, which remember the empty start and are not trained on
Four = tuple[float, float, float, float]

# numba caches beside this file, or in the user's cache folder where that is read-only.
_compiled = njit(cache=True, nogil=True, fastmath={"contract", "reassoc"}, error_model="numpy")


@dataclass(frozen=True)
class Reservoir:
    """Fixed random weights. Neuron i hears neuron i + offsets[j] through diagonals[j, i]."""

    input_weights: FloatArray
    diagonals: FloatArray
    offsets: tuple[int, ...]

    def matrix(self) -> FloatArray:
        """A as a square matrix."""
        rolled = [np.roll(np.diag(w), by, axis=1) for w, by in zip(self.diagonals, self.offsets, strict=True)]
        return np.sum(rolled, axis=0)


def random_reservoir(neurons: int, density: float, seed: int | tuple[int, ...]) -> Reservoir:
    """Weights drawn from [−0.5, 0.5], with A scaled to a spectral radius of 1. Each neuron has a link."""
    if neurons < 1 or not 0 < density <= 1:
        raise InputError(f"A reservoir needs neurons and a density in (0, 1], not {neurons} and {density}.")
    for_input, for_weights, for_offsets = np.random.default_rng(seed).spawn(3)
    links = max(1, round(density * neurons))
    drawn = Reservoir(
        for_input.uniform(-0.5, 0.5, neurons),
        for_weights.uniform(-0.5, 0.5, (links, neurons)),
        tuple(for_offsets.choice(neurons, links, replace=False).tolist()),
    )
    radius = np.abs(np.linalg.eigvals(drawn.matrix())).max()
    return Reservoir(drawn.input_weights, drawn.diagonals / radius, drawn.offsets)


@_compiled
def _tanh(x: float) -> float:
    """tanh within 1e-11 in a form that vectorises: a Padé ratio p/q for tanh(x/4), doubled twice."""
    x = min(max(x, -16.0), 16.0) * 0.25
    square = x * x
    p = x * (135135 + square * (17325 + square * (378 + square)))
    q = 135135 + square * (62370 + square * (3150 + square * 28))
    p, q = 2 * p * q, p * p + q * q
    return 2 * p * q / (p * p + q * q)


@_compiled
def _run(
    rows: FloatArray,
    input_weights: FloatArray,
    diagonals: FloatArray,
    offsets: tuple[int, ...],
    leak: float,
    readout: FloatArray,
    limit: float,
) -> None:
    """Fill the states of `rows`, each [b(k); a(k)], from the first row on (Eq. 7 and 8).

    With a readout the loop is closed: each input is the forecast from the row before (Eq. 10).
    """
    neurons = len(input_weights)
    ring = np.empty(2 * neurons)  # the state twice over, so that no offset wraps round
    for k in range(1, len(rows)):
        for i in range(neurons):
            ring[i] = ring[neurons + i] = rows[k - 1, i]
        if len(readout):
            forecast = 0.0
            for i in range(neurons + 1):
                forecast += readout[i] * rows[k - 1, i]
            rows[k, neurons] = min(max(forecast, -limit), limit)
        value = rows[k, neurons]
        for i in range(neurons):
            total = input_weights[i] * value
            for j in range(len(offsets)):  # a tuple's length is known when compiling, so this unrolls
                total += diagonals[j, i] * ring[np.uint64(i + offsets[j])]
            rows[k, i] = ring[i] + leak * (_tanh(total) - ring[i])


@_compiled
def _add_products(sums: Four, a: float, b: Four) -> Four:
    return sums[0] + a * b[0], sums[1] + a * b[1], sums[2] + a * b[2], sums[3] + a * b[3]


@_compiled
def _gram(rows: FloatArray, ridge: float) -> FloatArray:
    """The lower triangle of C·Cᵀ + ε·E (Eq. 12), where most of a swarm's time goes.

    It sums 4 × 4 tiles in registers, over blocks of time that stay in the cache. With AVX-512 that takes
    half of OpenBLAS's time at this size, and with AVX2 about as long.
    """
    width = rows.shape[1]
    gram = ridge * np.eye(-(-width // 4) * 4)
    for start in range(0, len(rows), 512):
        block = rows[start : start + 512]
        c = np.zeros((len(gram), -(-len(block) // 8) * 8))  # padded to whole tiles and vectors
        for i in range(width):
            for k in range(len(block)):
                c[i, k] = block[k, i]
        for i in range(0, width, 4):
            for j in range(0, i + 1, 4):
                p = q = r = s = (0.0, 0.0, 0.0, 0.0)
                for k in range(c.shape[1]):
                    b = c[j, k], c[j + 1, k], c[j + 2, k], c[j + 3, k]
                    p, q = _add_products(p, c[i, k], b), _add_products(q, c[i + 1, k], b)
                    r, s = _add_products(r, c[i + 2, k], b), _add_products(s, c[i + 3, k], b)
                for down, sums in enumerate((p, q, r, s)):
                    for across in range(4):
                        gram[j + across, i + down] += sums[across]
    return gram[:width, :width].T  # in LAPACK's order


def closed_loop(
    reservoir: Reservoir,
    signal: FloatArray,
    steps: int,
    leak: float,
    radius: float,
    ridge: float,
    scaling: float,
) -> FloatArray:
    """Train on `signal`, then forecast `steps` more with each forecast as the next input.

    The readout is ridge regression (Eq. 12). A forecast is held within the largest size of the signal, so
    the loop cannot run away.
    """
    weights = scaling * reservoir.input_weights, radius * reservoir.diagonals, reservoir.offsets, leak
    known = len(signal)
    rows = np.empty((1 + known + steps, len(reservoir.input_weights) + 1))
    rows[0], rows[1 : known + 1, -1] = 0, signal
    _run(rows[: known + 1], *weights, np.empty(0), 0.0)
    features = rows[1 + WASHOUT : known]
    _, readout, _ = dposv(_gram(features, ridge), signal[WASHOUT + 1 :] @ features, lower=True)
    _run(rows[known:], *weights, readout, np.abs(signal).max())
    return rows[known + 1 :, -1].copy()
