"""Draws an outlook in a second process, since loading matplotlib is a third of a forecast's time.

That process loads it while the first reads the log. It takes one sketch, and gives back a PNG.
"""

import gc
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pemlife.plots.sketch import Sketch

DPI = 110

_waiting: list[subprocess.Popen[bytes]] = []


@contextmanager
def standing_by() -> Iterator[None]:
    """Inside the block, the second process is ready for one call of `paint`."""
    command = [sys.executable, "-P", "-m", __name__]
    same_imports = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=same_imports
    ) as process:
        _waiting.append(process)
        try:
            yield
        finally:
            _waiting.clear()
            process.kill()


def paint(sketch: "Sketch") -> Callable[[], bytes]:
    """Begin to draw, and give a function that waits for the PNG, or draws it if no process stands by."""
    if not _waiting:
        return lambda: _png(sketch)
    process = _waiting.pop()
    assert process.stdin and process.stdout
    pipe_back = process.stdout
    pickle.dump(sketch, process.stdin)
    process.stdin.flush()
    return lambda: pickle.load(pipe_back)


def _png(sketch: "Sketch") -> bytes:
    from pemlife.plots.outlook import draw_outlook
    from pemlife.plots.style import png

    return png(draw_outlook(sketch), DPI)


def _serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the first process answers Ctrl-C, and ends this one
    gc.disable()
    from pemlife.plots.style import panels, png

    png(panels(height_in=1, width_in=1)[0])  # loads the fonts and the PNG writer
    with suppress(EOFError):  # the first process was killed
        pickle.dump(_png(pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
        sys.stdout.flush()


if __name__ == "__main__":
    _serve()
