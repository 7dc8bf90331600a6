"""Exact Bayesian regression with correlated noise and one column that is itself uncertain."""

from dataclasses import dataclass

import numpy as np

from pemlife.core import FloatArray


@dataclass(frozen=True)
class Posterior:
    """The fit of y = X·β + depth·F[:, j] + noise for every candidate j, with its log evidence."""

    log_evidence: FloatArray
    depth: FloatArray
    depth_deviation: FloatArray
    root: FloatArray  # rootᵀ·root is the covariance of β at a given depth
    target: FloatArray  # y and F, projected by root·Xᵀ
    candidates: FloatArray

    def draw(self, chosen: np.ndarray, rng: np.random.Generator) -> tuple[FloatArray, FloatArray]:
        """One depth and one row of β for each chosen candidate."""
        depth = rng.normal(self.depth[chosen], self.depth_deviation[chosen])
        return depth, rng.normal(self.target - (self.candidates[:, chosen] * depth).T) @ self.root


def whiten(time_h: FloatArray, table: FloatArray, memory_h: float) -> tuple[FloatArray, float]:
    """Columns with AR(1) correlation taken out, exactly across gaps, and the log of the step's Jacobian."""
    kept = np.exp(-np.diff(time_h, prepend=-np.inf) / memory_h)[:, None]
    fresh = np.sqrt(1 - kept**2)
    return (table - kept * np.roll(table, 1, axis=0)) / fresh, float(-np.log(fresh).sum())


def regress(
    target: FloatArray,
    columns: FloatArray,
    candidates: FloatArray,
    deviation: FloatArray,
    depth_deviation: float,
) -> Posterior:
    """Solve for unit white noise and zero-mean priors. One factorisation serves all the candidates."""
    scaled = columns * deviation
    factor = np.linalg.cholesky(scaled.T @ scaled + np.eye(len(deviation)))
    root = np.linalg.inv(factor) * deviation
    seen, overlap = root @ (columns.T @ target), root @ (columns.T @ candidates)
    precision = (candidates**2).sum(axis=0) - (overlap**2).sum(axis=0) + depth_deviation**-2
    pull = target @ candidates - seen @ overlap
    misfit = target @ target - seen @ seen - pull**2 / precision
    log_evidence = -0.5 * (misfit + np.log(precision)) - np.log(np.diag(factor)).sum()
    return Posterior(log_evidence, pull / precision, precision**-0.5, root, seen, overlap)
