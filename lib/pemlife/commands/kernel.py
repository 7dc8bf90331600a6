"""The kernel that executes a notebook, and the way to reach it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import zmq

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
