"""Where a network trains and runs. The user chooses, and the CPU is the default."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import torch

from pemlife.arguments import argument
from pemlife.core import InputError


def working_device(name: str) -> torch.device:
    """The torch device of that name, once it has done a small sum.

    Asking torch whether CUDA is available is not enough: a build may have no kernels for the card.
    """
    try:
        device = torch.device(name)
        ones = torch.ones(2, 2, device=device)
        (ones @ ones).sum().item()
    except (RuntimeError, AssertionError, ImportError) as error:  # which one depends on the backend
        cause = str(error).partition("\n")[0].partition(". ")[0].rstrip(".")
        raise InputError(
            f"{argument('device', name)} does not work here: {cause}. Use {argument('device', 'cpu')}."
        ) from error
    return device


@contextmanager
def own_threads(several: bool = False) -> Iterator[Callable[..., Iterator[Any]]]:
    """Keep each of torch's operations on one thread, and give a `map` that has `several`, or one.

    torch's threads spin while they wait for each other after every small operation, so on a busy machine
    they take many times as long. These take whole pieces of work, and sleep.
    """
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,)) as pool:
            yield pool.map if several and threads > 1 else map
    finally:
        torch.set_num_threads(threads)
