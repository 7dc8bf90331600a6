"""How a command declares its options, those that several share, and the way from text to typed values.

A command's module has `run`, with each parameter annotated by an `Option`; `EXAMPLES` for its help; and, if
it writes tables into `out`, their names in `WRITTEN`, so that no input is replaced by one.
The first parameter is positional. The others are named as the library's arguments, less one of `UNITS`.
"""

import ast
import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from glob import glob
from importlib import import_module
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import typer

from pemlife.arguments import spelled_as
from pemlife.core import InputError, Profile
from pemlife.forecast.timeline import Moment, moment

UNITS = ("", "_h", "_days", "_a", "_w", "_percent")
EXPECTED = {
    "bool": "true or false",
    "int": "a whole number",
    "float": "a number",
    "list": "a list, such as 1,2,3",
    "dict": 'a mapping, such as {"voltage": "U [mV]"}',
}


def typed(name: str, text: str, kind: str) -> Any:
    """`text` as a value of `kind`, a type as Python writes it: "float", "list[int]", "str | None"."""
    if kind.endswith(" | None") and text.lower() == "none":
        return None
    outer, _, inner = kind.removesuffix(" | None").removesuffix("]").partition("[")
    try:
        if outer == "bool":
            return {"true": True, "false": False}[text.lower()]
        if outer == "float" and math.isfinite(float(text)):
            return float(text)
        if outer == "int" and float(text).is_integer():
            return int(float(text))
        if outer == "list":
            items = [item.strip(" '\"") for item in text.strip("[]() ").split(",")]
            return [] if items == [""] else [typed(name, item, inner) for item in items]
        if outer == "dict" and isinstance(mapping := ast.literal_eval(text), dict):
            return {str(key): str(value) for key, value in mapping.items()}
        if outer == "float | str":  # hours or a date, which stays text
            return hours if isinstance(hours := moment(name, text), float) else text
        if outer == "str":
            return text
    except InputError:
        raise
    except (KeyError, ValueError, SyntaxError, TypeError):
        pass
    raise InputError(f"{name} must be {EXPECTED.get(outer, 'set in the notebook itself')}, not {text!r}.")


def numbers(flag: str, text: str) -> list[float]:
    return typed(flag, text, "list[float]")


def moments(flag: str, text: str) -> list[Moment]:
    return [moment(flag, item) for item in typed(flag, text, "list[str]")]


def seed(flag: str, value: int) -> int:
    if not 0 <= value < 2**32:
        raise InputError(f"{flag} must be from 0 to {2**32 - 1}, not {value}.")
    return value


def pairs(flag: str, texts: list[str], form: str) -> dict[str, str]:
    """The values of a repeated option such as `--column voltage=U`, as a mapping."""
    found: dict[str, str] = {}
    for text in texts:
        key, equals, value = text.partition("=")
        if not equals or not key:
            raise InputError(f"{flag} takes {form}, not {text!r}.")
        if key in found:
            raise InputError(f"{flag} names {key!r} twice.")
        found[key] = value
    return found


@dataclass(frozen=True)
class Option:
    """How a parameter of `run` is given on the command line. Its default is that of `run`."""

    metavar: str | None  # None shows the choices of a Literal
    help: str
    reads: Any = None  # the type that Typer reads, where it is not the parameter's own
    parse: Callable[[str, Any], Any] | None = None  # from the flag and what was read, to the parameter
    flag: str | None = None  # where it is not the parameter's name


Paths = str | Path | Sequence[str | Path]

LogsOption = Annotated[Paths, Option("LOG", "A log file, its parts, or a folder of them.", list[Path])]
OutOption = Annotated[str | Path, Option("DIR", "Where to write the results.", Path)]
CellOption = Annotated[
    str | Path, Option("CELL.toml", "The stack: at least cells, area_cm2 and temperature_c.", Path)
]
CurveOption = Annotated[
    str | Path | None, Option("CURVE", "A polarization curve from the beginning of life.", Path)
]
ProfileOption = Annotated[Profile, Option(None, "'paper' has the papers' full budgets. Default: quick.")]
SeedOption = Annotated[int, Option("N", "The random seed. Default: 0.", parse=seed)]
ColumnsOption = Annotated[
    Mapping[str, str] | None,
    Option(
        "ROLE=NAME",
        'Name a column and its unit: "voltage=Ustack [mV]". Repeatable.',
        list[str],
        partial(pairs, form="ROLE=NAME, such as voltage=Ustack"),
        flag="--column",
    ),
]
LossOption = Annotated[
    Sequence[float] | None, Option("P,P", "Power losses in % that end life. Default: 5,10.", str, numbers)
]
HoldOption = Annotated[float, Option("H", "Operating hours that a loss must last to count. Default: 24.")]
CellsOption = Annotated[int | None, Option("N", "Cells in the stack, for rates per cell.")]
RatedCurrentOption = Annotated[
    float | None, Option("A", "The current at which loss counts. Default: the highest in regular use.")
]
CacheOption = Annotated[
    str | Path | None,
    Option("DIR", "Keep each file's hourly readings here, so that later runs read only what is new.", Path),
]
GapsOption = Annotated[
    Literal["stopped", "running"],
    Option(None, "What the stack did during gaps in the log. Default: stopped."),
]


def command(name: str, summary: str) -> Any:
    """The Typer command for `pemlife.commands.<name>.run`. A refusal ends it with exit status 2."""
    module = import_module(f"pemlife.commands.{name}")
    parameters = signature(module.run).parameters
    options = {key: get_args(parameter.annotation)[1] for key, parameter in parameters.items()}
    flags = {key: option.flag or "--" + key.replace("_", "-") for key, option in options.items()}
    spelling = {key + unit: flag for key, flag in flags.items() for unit in UNITS}

    def call(**read: Any) -> None:
        try:
            given = {
                key: _parsed(flags[key], options[key], value)
                for key, value in read.items()
                if value is not None
            }
            if hasattr(module, "WRITTEN"):
                inputs = among(Path, (value for key, value in given.items() if key != "out"))
                check_out(given["out"], inputs, module.WRITTEN)
            with spelled_as(spelling):
                typer.echo(module.run(**given))
        except (InputError, OSError) as refusal:
            typer.echo(f"pemlife {name}: {refusal}", err=True)
            raise typer.Exit(2) from None

    first, *others = parameters.values()
    for_typer = [_for_typer(first, None), *(_for_typer(other, flags[other.name]) for other in others)]
    call.__signature__ = Signature(for_typer)  # type: ignore[attr-defined]
    call.__annotations__ = {}
    examples = "\b\nExamples:\n" + "\n".join(f"  pemlife {line}" for line in module.EXAMPLES)
    app = typer.Typer(add_completion=False, rich_markup_mode=None)
    app.command(name, help=summary, epilog=examples)(call)
    return typer.main.get_command(app)


def _for_typer(parameter: Parameter, flag: str | None) -> Parameter:
    """The parameter as Typer declares one. Left out, it is None, and `run` keeps its own default."""
    kind, option = get_args(parameter.annotation)
    default = ... if parameter.default is Parameter.empty else None
    if flag is None:
        declared = typer.Argument(default, metavar=option.metavar, help=option.help)
    else:
        declared = typer.Option(default, flag, metavar=option.metavar, help=option.help)
    return parameter.replace(annotation=option.reads or kind, default=declared)


def _parsed(flag: str, option: Option, value: Any) -> Any:
    if isinstance(value, float):
        value = typed(flag, str(value), "float")  # refuses nan and inf
    return option.parse(flag, value) if option.parse else value


def among(kind: type, values: Iterable[Any]) -> list[Any]:
    """The values of this type, also those inside lists."""
    items = [item for value in values for item in (value if isinstance(value, list) else [value])]
    return [item for item in items if isinstance(item, kind)]


def check_out(out: Path, inputs: list[Path], written: tuple[str, ...]) -> None:
    """Refuse a results folder that cannot be written, or whose files would replace or join the inputs."""
    nearest = next(folder for folder in (out, *out.absolute().parents) if os.path.lexists(folder))
    if not nearest.is_dir():
        raise InputError(f"--out must be a folder, but {nearest} is a file.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"The results cannot be written in {nearest}. Choose another --out.")
    inputs = inputs + [Path(match) for pattern in inputs for match in glob(str(pattern))]  # noqa: PTH207
    for target in (out, *(out / name for name in written)):
        if target.exists() and any(source.exists() and source.samefile(target) for source in inputs):
            raise InputError(f"{target} is an input, and the results would change it. Choose another --out.")
        if target != out and target.is_dir():
            raise InputError(f"{target} is a folder, where a result must go. Choose another --out.")
