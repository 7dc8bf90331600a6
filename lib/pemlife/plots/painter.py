"""Draws in a second process, since loading matplotlib and drawing are half of a command's time.

That process loads it while the first reads the input. It takes one job, and gives back its images.
"""

import gc
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from pemlife.plots.sketch import Sketch

Subject = TypeVar("Subject")
Images = TypeVar("Images")

DPI = 110

_waiting: list[subprocess.Popen[bytes]] = []


@contextmanager
def standing_by() -> Iterator[None]:
    """Inside the block, the second process is ready for one call of `paint`."""
    command = [sys.executable, "-P", "-m", __name__]
    same_imports = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=same_imports
    ) as process:
        _waiting.append(process)
        try:
            yield
        finally:
            _waiting.clear()
            process.kill()


def paint(draw: Callable[[Subject], Images], subject: Subject) -> Callable[[], Images]:
    """Begin `draw(subject)`, and give a function that waits for it, or does it if no process stands by."""
    if not _waiting:
        return lambda: draw(subject)
    process = _waiting.pop()
    assert process.stdin and process.stdout
    pipe_back = process.stdout
    pickle.dump((draw, subject), process.stdin)
    process.stdin.flush()
    return lambda: pickle.load(pipe_back)


def outlook_png(sketch: "Sketch") -> bytes:
    """The figure of `pemlife forecast`, whose own process never loads matplotlib."""
    from pemlife.plots.outlook import draw_outlook
    from pemlife.plots.style import png

    return png(draw_outlook(sketch), DPI)


def _serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the first process answers Ctrl-C, and ends this one
    gc.disable()
    from pemlife.plots.style import panels, png

    png(panels(height_in=1, width_in=1)[0])  # loads the fonts and the PNG writer
    with suppress(EOFError):  # the first process was killed
        draw, subject = pickle.load(sys.stdin.buffer)
        pickle.dump(draw(subject), sys.stdout.buffer)
        sys.stdout.flush()


if __name__ == "__main__":
    _serve()
