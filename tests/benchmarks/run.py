"""Runs the benchmarks and prints a Markdown table: `python tests/benchmarks/run.py [vmd gwo ...]`."""

import importlib
import sys
from pathlib import Path
from tempfile import TemporaryDirectory


def cost(result):
    if not result:
        return ""
    seconds = float(f"{result['seconds']:.3g}")
    return f"{seconds:,g} s, {result['peak_mb']:.0f} MB"


def line(row):
    ratio = row.theirs["seconds"] / row.ours["seconds"] if row.theirs else None
    verdict = f"{row.target:.3g}×, {'met' if ratio >= row.target else '**missed**'}" if row.target else ""
    shown = f"{ratio:,.{0 if ratio >= 100 else 1 if ratio >= 10 else 2}f}×" if ratio else ""
    cells = [row.job, row.size, cost(row.ours), row.peer, cost(row.theirs), shown, verdict, row.note]
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    every = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))
    print("| job | size | pemlife | peer | its cost | ratio | target | note |\n" + "| --- " * 8 + "|")
    for name in sys.argv[1:] or every:
        with TemporaryDirectory() as scratch:
            for row in importlib.import_module(f"bench_{name}").rows(Path(scratch)):
                print(line(row), flush=True)
