"""The command line. A command is `pemlife.commands.NAME.run`, whose parameters declare its options.

Only the module of the command in use is imported, so `pemlife --help` loads nothing heavy.
"""

import io
import os
import re
import signal
import sys
from importlib import import_module
from typing import Any

import typer
from typer.core import TyperGroup

COMMANDS = {
    "run": "Execute notebooks; 09_your_stack also writes a report.",
    "forecast": "Forecast a stack's ageing and remaining life from its log.",
    "compare": "Compare the ageing of several stacks, and of groups of them.",
    "fleet": "Rank a fleet's stacks by when they will end, and count the spares.",
    "fit": "Fit the voltage model to a polarization curve, or to several together.",
    "curves": "Follow each voltage loss over age, from a series of polarization curves.",
    "track": "Predict each next voltage under a changing load.",
    "fetch": "Download a public data set into PEMLIFE_DATA, or your cache.",
}
EXAMPLES = """\b
Examples:
  pemlife forecast bench.csv --loss 5,10 --out results
  pemlife run 09_your_stack -p log bench.csv
  pemlife curves --help"""
# How Python, the loader, torch and polars say that memory, or room for a thread's stack, has run out.
NO_MEMORY = re.compile(r"MemoryError|allocate memory|map segment|new thread|spawn.* thread|been poisoned")


class Commands(TyperGroup):
    """Loads a command when it is called, and ends an interrupted or starved one with a message."""

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name, _, rest = super().resolve_command(ctx, args)
        if name not in ("run", "track"):  # the others' matrices are small, and more threads would only idle
            os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        options = import_module("pemlife.commands.options")
        return name, options.command(name, COMMANDS[str(name)]), rest

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            typer.echo("\npemlife: interrupted.", err=True)
            raise typer.Exit(130) from None
        except BaseException as error:  # a panic in polars is no Exception
            if not NO_MEMORY.search(f"{type(error).__name__}: {error}"):
                raise
            advice = "Close other programs, or raise the limit of this job (ulimit -v)."
            typer.echo(f"pemlife: there is not enough memory. {advice}", err=True)
            raise typer.Exit(2) from None


app = typer.Typer(
    cls=Commands,
    help="Ageing, remaining life and next voltage of PEM fuel cell stacks.",
    epilog=EXAMPLES,
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for name, summary in COMMANDS.items():
    app.command(name, short_help=summary)(lambda: None)  # its line in the help; `Commands` loads the rest


def main() -> None:
    # Windows gives redirected output a code page that lacks signs such as Ω.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # An exit, unlike the signal's default, removes temporary files and ends the kernel.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    app(prog_name="pemlife")
