"""The command line. It parses, calls `pemlife.commands.<name>.run` and prints what that returns.

Nothing heavy is imported until a command runs, and only the options that the user gave are passed on,
so each default is kept in one place: the command's own `run`.
"""

import io
import os
import re
import signal
import sys
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from pemlife.arguments import spelled_as

# The flag for each argument that the library's messages name.
FLAGS = {
    "age_unit": "--age-unit",
    "ages_h": "--ages",
    "at_age_h": "--at-age",
    "baseline": "--baseline",
    "cell": "--cell",
    "cells": "--cells",
    "columns": "--column",
    "device": "--device",
    "duty": "--duty",
    "gaps": "--gaps",
    "groups": "--group",
    "hold_h": "--hold",
    "horizon_h": "--horizon",
    "impedance": "--impedance",
    "impedance_ages_h": "--impedance-ages",
    "like": "--like",
    "loss_at": "--loss-at",
    "loss_percent": "--loss",
    "model": "--model",
    "out": "--out",
    "polarization": "--polarization",
    "rated_current_a": "--rated-current",
    "reference_power_w": "--reference-power",
    "stops_h": "--stops",
    "train_until_h": "--train-until",
    "until_h": "--until",
}
# How Python, the loader, torch and polars say that memory, or room for a thread's stack, has run out.
NO_MEMORY = re.compile(r"MemoryError|allocate memory|map segment|new thread|spawn.* thread|been poisoned")


def examples(*lines: str) -> str:
    """An epilogue for a help page; the \\b keeps its lines from being reflowed."""
    return "\b\nExamples:\n" + "\n".join(f"  pemlife {line}" for line in lines)


app = typer.Typer(
    help="Ageing, remaining life and next voltage of PEM fuel cell stacks.",
    epilog=examples(
        "run 09_your_stack -p log bench.csv",
        "forecast bench.csv --loss 5,10 --out results",
        "compare stacks/A1.csv stacks/A2.csv stacks/B1.csv --out results",
        "fit sweep.csv --cell cell.toml --out results",
        "curves sweeps --cell cell.toml --out results",
        "track drive.csv --cell cell.toml --train-until 100 --out results",
        "fetch phm2014",
    ),
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def option(metavar: str, text: str, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=text)


Logs = Annotated[list[Path], Argument(metavar="LOG", help="A log file, its parts, or a folder of them.")]
Out = Annotated[Path, option("DIR", "Where to write the results.")]
CellFile = Annotated[Path, option("CELL.toml", "The stack: at least cells, area_cm2 and temperature_c.")]
Curve = Annotated[Path | None, option("CURVE", "A polarization curve from the beginning of life.")]
Profile = Annotated[
    Literal["quick", "paper"] | None, Option(help="'paper' has the papers' full budgets. Default: quick.")
]
Seed = Annotated[int | None, Option(metavar="N", min=0, max=2**32 - 1, help="The random seed. Default: 0.")]
Columns = Annotated[
    list[str] | None,
    option("ROLE=NAME", 'Name a column and its unit: "voltage=Ustack [mV]". Repeatable.', "--column"),
]
Losses = Annotated[str | None, option("P,P", "Power losses in % that end life. Default: 5,10.")]
Hold = Annotated[float | None, option("H", "Operating hours that a loss must last to count. Default: 24.")]
Cells = Annotated[int | None, option("N", "Cells in the stack, for rates per cell.")]
RatedCurrent = Annotated[
    float | None, option("A", "The current at which loss counts. Default: the highest in regular use.")
]
Gaps = Annotated[
    Literal["stopped", "running"] | None,
    Option(help="What the stack did during gaps in the log. Default: stopped."),
]


@app.command(
    epilog=examples(
        "run",
        "run 4 --profile paper",
        "run 09_your_stack -p log bench.csv -p loss_percent 3.5,5 -p stops_h 0,48,185",
    )
)
def run(
    notebooks: Annotated[
        list[str] | None, Argument(metavar="NOTEBOOK", help="Names, numbers or paths. Default: all.")
    ] = None,
    profile: Profile = None,
    parameters: Annotated[
        list[tuple[str, str]] | None, option("NAME VALUE", "Set a parameter. Repeatable.", "-p")
    ] = None,
    columns: Columns = None,
    out: Annotated[Path | None, option("DIR", "Where to write the results. Default: results.")] = None,
) -> None:
    """Execute notebooks; 09_your_stack also writes a report."""
    call("run", **locals())


@app.command(
    epilog=examples(
        "forecast bench.csv --out results",
        "forecast exports/ --until 550 --horizon 600 --loss 2.5,3,10 --stops 0,48,185 --out results",
        "forecast bus.csv --until 2026-05-01 --rated-current 240 --duty planned.csv --out results",
        "forecast young.csv --like stacks/A1.csv --like stacks/A2.csv --out results",
        'forecast log.xlsx --column "voltage=Ustack [mV]" --model cv-triesn --out results',
    )
)
def forecast(
    logs: Logs,
    out: Out,
    until: Annotated[
        str | None, option("H|DATE", "Forecast from here, and use nothing later. Default: the log's end.")
    ] = None,
    horizon: Annotated[
        float | None, option("H", "Hours to forecast. Default: to the largest loss, up to ten histories.")
    ] = None,
    loss: Losses = None,
    stops: Annotated[
        str | None, option("H,H", "Past and planned shutdowns: the log's hours, or dates.")
    ] = None,
    hold: Hold = None,
    cells: Cells = None,
    rated_current: RatedCurrent = None,
    loss_at: Annotated[
        Literal["rated", "duty"] | None,
        Option(help="'duty' averages the loss over the loads, as the paper's RPLR does. Default: rated."),
    ] = None,
    gaps: Gaps = None,
    like: Annotated[
        list[Path] | None, option("LOG", "An earlier stack of the same kind to learn from. Repeatable.")
    ] = None,
    duty: Annotated[Path | None, option("LOG", "A sample of the planned current, to be repeated.")] = None,
    polarization: Curve = None,
    baseline: Annotated[
        Literal["log", "curve"] | None,
        Option(help="Count loss from the log's start, or from --polarization. Default: log."),
    ] = None,
    reference_power: Annotated[float | None, option("W", "Track P/W - 1, for a constant load.")] = None,
    model: Annotated[str | None, option("NAME", "Another model, such as cv-triesn or drift.")] = None,
    profile: Profile = None,
    seed: Seed = None,
    columns: Columns = None,
) -> None:
    """Forecast a stack's ageing and remaining life from its log."""
    call("forecast", **locals())


@app.command(
    epilog=examples(
        "compare A1.csv A2.csv B1.csv B2.csv --out results",
        'compare stacks/*.csv --group "old=A*" --group "new=B*" --out results',
    )
)
def compare(
    logs: Annotated[
        list[Path], Argument(metavar="LOG", help="One stack each: a file, or a folder of parts.")
    ],
    out: Out,
    groups: Annotated[
        list[str] | None, option("NAME=GLOB", "A group, and the stacks' names in it. Repeatable.", "--group")
    ] = None,
    loss: Losses = None,
    hold: Hold = None,
    cells: Cells = None,
    rated_current: RatedCurrent = None,
    gaps: Gaps = None,
    seed: Seed = None,
    columns: Columns = None,
) -> None:
    """Compare the ageing of several stacks, and of groups of them."""
    call("compare", **locals())


@app.command(
    epilog=examples(
        "fit sweep.csv --cell cell.toml --out results",
        "fit cool.csv warm.csv --cell cool.toml --cell warm.toml --out results",
    )
)
def fit(
    curve: Annotated[list[Path], Argument(metavar="CURVE", help="One stack's curves, at one age.")],
    cell: Annotated[
        list[Path], option("CELL.toml", "The stack and its conditions: one file, or one for each curve.")
    ],
    out: Out,
    seed: Seed = None,
    columns: Columns = None,
) -> None:
    """Fit the voltage model to a polarization curve, or to several together."""
    call("fit", **locals())


@app.command(
    epilog=examples(
        "curves sweeps --cell cell.toml --out results",
        "curves new.csv old.csv --ages 0,800 --cell cell.toml --at-age 2000 --out results",
        "curves sweeps --impedance spectra --cell cell.toml --out results",
    )
)
def curves(
    curves: Annotated[
        list[Path], Argument(metavar="CURVE", help="Files, a folder, or one file of several ages.")
    ],
    cell: CellFile,
    out: Out,
    ages: Annotated[
        str | None, option("H,H", "Each curve's age. Default: the last number in its name.")
    ] = None,
    age_unit: Annotated[
        Literal["hours", "cycles"] | None,
        Option(help="What the ages count. Default: as the files say, else hours."),
    ] = None,
    impedance: Annotated[
        list[Path] | None, option("FILE", "An impedance spectrum, or a folder of them. Repeatable.")
    ] = None,
    impedance_ages: Annotated[
        str | None, option("H,H", "Each spectrum's age. Default: the last number in its name.")
    ] = None,
    at_age: Annotated[
        float | None, option("H", "The age of the forecast curve. Default: 1.5 times the last.")
    ] = None,
    rated_current: Annotated[
        float | None, option("A", "For the rated power. Default: the highest current of all curves.")
    ] = None,
    columns: Columns = None,
) -> None:
    """Follow each voltage loss over age, from a series of polarization curves."""
    call("curves", **locals())


@app.command(epilog=examples("track drive.csv --cell cell.toml --train-until 100 --out results"))
def track(
    logs: Logs,
    cell: CellFile,
    train_until: Annotated[float, option("H", "Train on the log up to this hour, and predict the rest.")],
    out: Out,
    polarization: Curve = None,
    model: Annotated[str | None, option("NAME", "Another model, such as hybrid-lstm.")] = None,
    device: Annotated[str | None, option("NAME", "Where to train, such as cuda. Default: cpu.")] = None,
    profile: Profile = None,
    seed: Seed = None,
    columns: Columns = None,
) -> None:
    """Predict each next voltage under a changing load."""
    call("track", **locals())


@app.command(epilog=examples("fetch phm2014"))
def fetch(name: Annotated[str, Argument(metavar="NAME", help="A data set, such as phm2014.")]) -> None:
    """Download a public data set into PEMLIFE_DATA, or your cache."""
    call("fetch", **locals())


def call(command: str, **options: Any) -> None:
    """Run a command. A refusal, or a file that cannot be read or written, ends in exit status 2."""
    if command in ("forecast", "compare", "curves"):
        # Their matrices are small, and OpenBLAS's idle threads would keep the other cores busy.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        with spelled_as(FLAGS):
            _run(command, options)
    except KeyboardInterrupt:
        typer.echo(f"\npemlife {command}: interrupted.", err=True)
        raise typer.Exit(130) from None
    except BaseException as error:  # a panic in polars is no Exception
        if not NO_MEMORY.search(f"{type(error).__name__}: {error}"):
            raise
        advice = "Close other programs, or raise the limit of this job (ulimit -v)."
        typer.echo(f"pemlife {command}: there is not enough memory. {advice}", err=True)
        raise typer.Exit(2) from None


def _run(command: str, options: dict[str, Any]) -> None:
    from pemlife.commands.options import prepare
    from pemlife.core import InputError

    try:
        arguments = prepare(command, options)
        typer.echo(import_module(f"pemlife.commands.{command}").run(**arguments))
    except (InputError, OSError) as refusal:
        typer.echo(f"pemlife {command}: {refusal}", err=True)
        raise typer.Exit(2) from None


def main() -> None:
    # Windows gives redirected output a code page that lacks signs such as Ω.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # An exit, unlike the signal's default, removes temporary files and ends the kernel.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    app(prog_name="pemlife")
