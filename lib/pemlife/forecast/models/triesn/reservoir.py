"""One echo state network, trained a step ahead and run in closed loop (CV-TriESN paper, Eq. 7 to 12).

    b(k) = (1 − μ)·b(k − 1) + μ·tanh(s·A_in·a(k) + ρ·A·b(k − 1))        γ(k + 1) = A_out·[b(k); a(k)]

a is the input, b the state, γ the forecast, μ the leak rate, ρ the spectral radius and s the input scaling.

The neurons stand in a ring, and each listens to those at the same few random distances from it, through
weights of its own. A is then a few diagonals, and a step is one pass of vector instructions.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dposv

from pemlife.compiled import compiled_sums
from pemlife.core import FloatArray, InputError

WASHOUT = 10  # first states, which remember the empty start and are not trained on
NO_READOUT = np.empty(0)  # the loop is open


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


@compiled_sums
def _tanh(x: float) -> float:
    """tanh within 1e-11 in a form that vectorises: a Padé ratio p/q for tanh(x/4), doubled twice."""
    x = min(max(x, -16.0), 16.0) * 0.25
    square = x * x
    p = x * (135135 + square * (17325 + square * (378 + square)))
    q = 135135 + square * (62370 + square * (3150 + square * 28))
    p, q = 2 * p * q, p * p + q * q
    return 2 * p * q / (p * p + q * q)


@compiled_sums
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
    known, neurons = len(signal), len(reservoir.input_weights)
    rows = np.empty((1 + known + steps, neurons + 1))  # each is [b(k); a(k)], after an empty start
    inputs = rows[1:, neurons]
    rows[0], inputs[:known] = 0, signal
    _run(rows[: known + 1], *weights, NO_READOUT, 0.0)

    features = rows[1 + WASHOUT : known]
    gram = features.T @ features
    gram.flat[:: len(gram) + 1] += ridge  # the diagonal
    _, readout, _ = dposv(gram.T, signal[WASHOUT + 1 :] @ features, lower=True, overwrite_a=True)

    _run(rows[known:], *weights, readout, np.abs(signal).max())
    return inputs[known:].copy()
