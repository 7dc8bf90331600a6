"""The few hot loops, compiled by numba."""

from collections.abc import Callable
from typing import Any

from numba import njit


def compiled(loop: Callable[..., Any], **options: Any) -> Any:
    """Cached beside its module or in the user's cache folder; where neither can be written, not at all."""
    try:
        return njit(loop, cache=True, nogil=True, error_model="numpy", **options)
    except RuntimeError:
        return njit(loop, nogil=True, error_model="numpy", **options)


def compiled_sums(loop: Callable[..., Any]) -> Any:
    """`compiled`, and free to add up in any order, so that it can use vector instructions."""
    return compiled(loop, fastmath={"contract", "reassoc"})
