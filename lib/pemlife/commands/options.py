"""From what a user typed to typed values, or to a refusal before any work starts."""

import ast
import math
import os
from pathlib import Path
from typing import Any

from pemlife.core import InputError
from pemlife.forecast.timeline import moment

# What each command writes, figures apart, so that no input is replaced by it.
WRITTEN = {
    "forecast": ("indicator.csv", "forecast.csv", "summary.json"),
    "compare": ("stacks.csv", "summary.json"),
    "fit": ("curve.csv", "conditions.csv", "fit.json"),
    "curves": ("losses.csv", "impedance.csv", "power.csv", "future_curve.csv", "summary.json"),
    "track": ("voltage.csv", "summary.json"),
}
INPUTS = ("logs", "like", "duty", "curve", "curves", "impedance", "cell", "polarization")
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
        if outer == "str":
            return text
    except InputError:
        raise
    except (KeyError, ValueError, SyntaxError, TypeError):
        pass
    raise InputError(f"{name} must be {EXPECTED.get(outer, 'set in the notebook itself')}, not {text!r}.")


def pairs(name: str, texts: list[str], form: str) -> dict[str, str]:
    """The values of a repeated option such as `--column voltage=U`, as a mapping."""
    found: dict[str, str] = {}
    for text in texts:
        key, equals, value = text.partition("=")
        if not equals or not key:
            raise InputError(f"{name} takes {form}, not {text!r}.")
        if key in found:
            raise InputError(f"{name} names {key!r} twice.")
        found[key] = value
    return found


def prepare(command: str, options: dict[str, Any]) -> dict[str, Any]:
    """The keyword arguments of a command's `run`, from the options of its command line."""
    given = {name: _parsed(name, value) for name, value in options.items() if value is not None}
    if command in WRITTEN:
        inputs: list[Path] = []
        for name in given.keys() & INPUTS:
            inputs += given[name] if isinstance(given[name], list) else [given[name]]
        check_out(given["out"], inputs, WRITTEN[command])
    return given


def _parsed(name: str, value: Any) -> Any:
    flag = "--" + name.replace("_", "-")
    if name in ("loss", "ages", "impedance_ages"):
        return typed(flag, value, "list[float]")
    if name == "until":
        return moment(flag, value)
    if name == "stops":
        return [moment(flag, text) for text in typed(flag, value, "list[str]")]
    if name == "columns":
        return pairs("--column", value, "ROLE=NAME, such as voltage=Ustack")
    if name == "groups":
        return pairs("--group", value, 'NAME=GLOB, such as "old=A*"')
    if isinstance(value, float):
        return typed(flag, str(value), "float")  # refuses nan and inf
    return value


def check_out(out: Path, inputs: list[Path], written: tuple[str, ...]) -> None:
    """Refuse a results folder that cannot be written, or whose files would replace or join the inputs."""
    nearest = next(folder for folder in (out, *out.absolute().parents) if os.path.lexists(folder))
    if not nearest.is_dir():
        raise InputError(f"--out must be a folder, but {nearest} is a file.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"The results cannot be written in {nearest}. Choose another --out.")
    for target in (out, *(out / name for name in written)):
        if target.exists() and any(source.exists() and source.samefile(target) for source in inputs):
            raise InputError(f"{target} is an input, and the results would change it. Choose another --out.")
        if target != out and target.is_dir():
            raise InputError(f"{target} is a folder, where a result must go. Choose another --out.")
