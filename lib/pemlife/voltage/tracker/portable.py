"""What lets one function of a sample run in two ways: compiled by numba over a log, or traced into a graph.

Such a function has no `if`. It uses only operators and the functions here, which are torch's when Python
calls them and numpy's inside numba. There, the three of a matrix overwrite it, since new matrices would take
half of the time: use only the one that they return.
"""

from typing import Any

import numpy as np
import torch
from numba.extending import overload


def where(condition: Any, yes: Any, no: Any) -> Any:
    return torch.where(condition, yes, no)


def at_least(value: Any, limit: Any) -> Any:
    return value.clamp(min=limit)


def at_most(value: Any, limit: Any) -> Any:
    return value.clamp(max=limit)


def exp(value: Any) -> Any:
    return value.exp()


def joined(vectors: Any) -> Any:
    return torch.cat(vectors)


def scaled(matrix: Any, factors: Any) -> Any:
    """Each row and each column times its factor."""
    return torch.outer(factors, factors) * matrix


def plus(matrix: Any, weight: Any, other: Any) -> Any:
    return matrix + weight * other


def plus_outer(matrix: Any, left: Any, right: Any) -> Any:
    return matrix + torch.outer(left, right)


def _scaled(matrix: Any, factors: Any) -> Any:
    for row in range(len(matrix)):
        for column in range(len(matrix)):
            matrix[row, column] *= factors[row] * factors[column]
    return matrix


def _plus(matrix: Any, weight: Any, other: Any) -> Any:
    for row in range(len(matrix)):
        for column in range(len(matrix)):
            matrix[row, column] += weight * other[row, column]
    return matrix


def _plus_outer(matrix: Any, left: Any, right: Any) -> Any:
    for row in range(len(matrix)):
        for column in range(len(matrix)):
            matrix[row, column] += left[row] * right[column]
    return matrix


overload(where, strict=False)(lambda condition, yes, no: lambda condition, yes, no: yes if condition else no)
overload(at_least, strict=False)(lambda value, limit: lambda value, limit: np.maximum(value, limit))
overload(at_most, strict=False)(lambda value, limit: lambda value, limit: np.minimum(value, limit))
overload(exp, strict=False)(lambda value: lambda value: np.exp(value))
overload(joined, strict=False)(lambda vectors: lambda vectors: np.concatenate(vectors))
overload(scaled, strict=False)(lambda matrix, factors: _scaled)
overload(plus, strict=False)(lambda matrix, weight, other: _plus)
overload(plus_outer, strict=False)(lambda matrix, left, right: _plus_outer)
