"""The whole time of each command and notebook, as a user waits for it, on simulated inputs."""

import sys
from contextlib import chdir
from pathlib import Path

from harness import ROOT, Row, run_process

PEMLIFE = Path(sys.executable).with_name("pemlife")
COMMANDS = {
    "--help": "",
    "forecast bench.csv --out results": "600 h, 6,000 rows",
    "fit sweep.csv --cell cell.toml --out results": "24 points",
    "track drive.csv --cell cell.toml --train-until 100 --out results": "4,720 rows",
    "run 09_your_stack -p log bench.csv": "600 h, 6,000 rows",
}


def rows(scratch):
    run_process([sys.executable, ROOT / "tests/example_files.py", scratch])
    with chdir(scratch):
        for line, size in COMMANDS.items():
            command = [PEMLIFE, *line.split()]
            run_process(command)  # fills the caches
            yield Row(f"`pemlife {line.split(' --')[0]}`", size, run_process(command), note="second run")
        costs = []
        for path in sorted(ROOT.glob("notebooks/*.ipynb")):
            costs.append(run_process([PEMLIFE, "run", path.stem]))
            yield Row(f"notebook {path.stem}", "quick", costs[-1])
    total = {
        "seconds": sum(cost["seconds"] for cost in costs),
        "peak_mb": max(cost["peak_mb"] for cost in costs),
    }
    yield Row("all notebooks", "quick", total, note="the aim is about 300 s on two cores")
