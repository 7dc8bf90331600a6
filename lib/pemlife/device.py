"""Where a network trains and runs. The user chooses, and the CPU is the default."""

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
