"""Times one job in a process of its own, so that its peak memory is its own.

A benchmark module has a `rows(scratch)` function that yields `Row`s. The functions that it hands to
`measure` import what they need inside themselves, since some run in a peer's environment. Each returns
a dict that JSON can hold, with the timed span under "seconds".
"""

import importlib
import json
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
PEMLIFE = Path(sys.executable).with_name("pemlife")

# On Linux a process starts with its parent's peak memory, so a small go-between starts and measures it.
GO_BETWEEN = """
import json, resource, subprocess, sys, time
start = time.perf_counter()
output = subprocess.run(sys.argv[1:], stdout=subprocess.PIPE, text=True, check=True).stdout
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
peak_mb = peak / 2 ** (20 if sys.platform == "darwin" else 10)
print(json.dumps({"seconds": time.perf_counter() - start, "peak_mb": peak_mb, "output": output}))
"""


@dataclass(frozen=True)
class Row:
    """One comparison. `ours` and `theirs` come from `measure`; `target` is the least ratio aimed for."""

    job: str
    size: str
    ours: dict
    peer: str = ""
    theirs: dict | None = None
    target: float | None = None
    note: str = ""


def python_of(environment):
    """This Python, or that of `.venv-peers` or `.venv-mealpy`, which `make bench` builds."""
    return str(ROOT / f".venv-{environment}" / "bin" / "python") if environment else sys.executable


def run_process(command):
    """Whole time, peak memory of the largest process, and standard output of a command."""
    return json.loads(subprocess.check_output([sys.executable, "-c", GO_BETWEEN, *map(str, command)]))


def best_run(command, runs=3):
    """The quickest of several runs, after one that fills the caches."""
    run_process(command)
    return min((run_process(command) for _ in range(runs)), key=lambda cost: cost["seconds"])


def measure(function, *arguments, environment=None):
    """The result of `function(*arguments)` in a new process, with "peak_mb" added."""
    call = [function.__module__, function.__name__, json.dumps(arguments, default=str)]
    process = run_process([python_of(environment), __file__, *call])
    return {"peak_mb": process["peak_mb"], **json.loads(process["output"].splitlines()[-1])}


def best_of(repeats, work):
    """The shortest time of several calls, and the last result. The first call pays for compiling."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


if __name__ == "__main__":
    module, name, arguments = sys.argv[1:]
    print(json.dumps(getattr(importlib.import_module(module), name)(*json.loads(arguments))))
