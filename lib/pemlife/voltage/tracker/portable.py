"""What lets one function of a sample run in two ways: compiled by numba over a log, or traced into a graph.

Such a function has no `if`. It uses only operators and the four functions here, which are torch's when Python
calls them and numpy's inside numba.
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


def joined(vectors: Any) -> Any:
    return torch.cat(vectors)


overload(where, strict=False)(lambda condition, yes, no: lambda condition, yes, no: yes if condition else no)
overload(at_least, strict=False)(lambda value, limit: lambda value, limit: np.maximum(value, limit))
overload(at_most, strict=False)(lambda value, limit: lambda value, limit: np.minimum(value, limit))
overload(joined, strict=False)(lambda vectors: lambda vectors: np.concatenate(vectors))
