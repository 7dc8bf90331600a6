"""The kernel that executes a notebook, and the way to reach it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import zmq
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpecManager

LONGEST_SOCKET_PATH = 100  # in bytes; macOS allows 103, and a channel's number is still to be added


@contextmanager
def private_connection() -> Iterator[dict[str, str]]:
    """Options for a kernel manager, so that no other process can take or read its connection.

    A manager picks free TCP ports and its kernel binds them seconds later, so another process can take one
    in between, and the kernel dies. Sockets in a folder of our own have no such race. Windows lacks them.
    """
    with TemporaryDirectory(prefix="pemlife-") as folder:
        socket, own_file = Path(folder, "kernel"), {"connection_file": str(Path(folder, "kernel.json"))}
        if os.name == "posix" and len(bytes(socket)) <= LONGEST_SOCKET_PATH:
            yield own_file | {"transport": "ipc", "ip": str(socket)}
        else:
            yield own_file | {"transport_encryption": "auto" if zmq.has("curve") else "disabled"}


@contextmanager
def own_kernel() -> Iterator[type[AsyncKernelManager]]:
    """A manager of this interpreter's kernel, whatever else the user has registered as python3."""

    class OwnKernel(AsyncKernelManager):  # papermill takes a class, and passes it none of our options
        def __init__(self, **options: Any) -> None:
            super().__init__(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]), **connection, **options)

    with private_connection() as connection:
        yield OwnKernel
