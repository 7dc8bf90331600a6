"""`pemlife run`: execute notebooks through papermill, in this environment and the caller's folder."""

import ast
import logging
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import nbformat
import papermill
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell

from pemlife.commands.kernel import own_kernel
from pemlife.commands.options import ColumnsOption, Option, among, check_out, typed
from pemlife.core import InputError, Profile, shipped
from pemlife.output import staged

QUIET_KERNEL = "--log-level=CRITICAL"  # or it logs a traceback on Ctrl-C


class NotebookFailure(Exception):
    """A notebook failed for another reason than its input."""


EXAMPLES = (
    "run",
    "run 4 --profile paper",
    "run 09_your_stack -p log bench.csv -p loss_percent 3.5,5 -p stops_h 0,48,185",
)


def run(
    notebooks: Annotated[
        Sequence[str], Option("NOTEBOOK", "Names, numbers or paths. Default: all.", list[str])
    ] = (),
    profile: Annotated[
        Profile | None, Option(None, "'paper' has the papers' full budgets. Default: quick.")
    ] = None,
    parameters: Annotated[
        Sequence[tuple[str, str]],
        Option("NAME VALUE", "Set a parameter. Repeatable.", list[tuple[str, str]], flag="-p"),
    ] = (),
    columns: ColumnsOption = None,
    out: Annotated[
        str | Path, Option("DIR", "Where to write the results. Default: results.", Path)
    ] = "results",
) -> str:
    """Execute the notebooks (all of them by default) into `out`. `parameters` are (name, text) pairs.

    Every name and value is checked first. Each notebook replaces its earlier result only once it has ended.
    One that fails does not stop the rest; the failures are raised at the end.
    """
    paths = [find(name) for name in notebooks] or sorted(shipped("notebooks").glob("*.ipynb"))
    loaded = {path: read(path) for path in paths}
    if len({path.stem for path in loaded}) < len(loaded):
        raise InputError("Two of these notebooks have the same name, so one result would replace the other.")
    texts = dict(parameters)
    if columns:
        texts["columns"] = repr(dict(columns))
    values = parameter_values(loaded, texts, profile)
    results = tuple(path.stem + suffix for path in paths for suffix in (".ipynb", ".html"))
    # Any text but the profile may name an input.
    named = among(str, (value for own in values.values() for name, value in own.items() if name != "profile"))
    check_out(Path(out), [*paths, *map(Path, filter(None, named))], results)

    said, written = [], []
    failures: dict[str, Exception] = {}
    for path, notebook in loaded.items():
        try:
            written += run_into(out, notebook, values[path], path.stem)
        except (InputError, NotebookFailure) as failure:
            failures[path.stem] = failure
    if written:
        said.append("\n  ".join([f"The results are in {Path(out).resolve()}:", *written]))
    for name, error in failures.items():
        said.append(str(error) if len(loaded) == 1 else f"{name} has no new result: {error}")
    if any(isinstance(error, NotebookFailure) for error in failures.values()):
        raise SystemExit("\n".join(said))
    if failures:
        raise InputError("\n".join(said))
    return "\n".join(said)


def parameter_values(
    notebooks: Mapping[Path, NotebookNode], texts: Mapping[str, str], profile: str | None
) -> dict[Path, dict[str, Any]]:
    """For each notebook, the typed values of those parameters that it has. One that none has is refused."""
    kinds = {path: parameter_kinds(notebook) for path, notebook in notebooks.items()}
    known = {name for names in kinds.values() for name in names}
    if unknown := texts.keys() - known:
        raise InputError(f"There is no parameter {min(unknown)!r}. Choose from: {', '.join(sorted(known))}.")
    if profile:
        texts = {**texts, "profile": profile}
    return {
        path: {name: typed(name, text, names[name]) for name, text in texts.items() if name in names}
        for path, names in kinds.items()
    }


def run_into(out: str | Path, notebook: NotebookNode, values: dict[str, Any], name: str) -> list[str]:
    """Write the executed notebook, and the page of any report that its metadata names. Returns the files."""
    with staged(out) as folder:
        if report := notebook.metadata.get("pemlife", {}).get("report"):
            page = str(folder / f"{name}.html")
            notebook.cells.append(new_code_cell(f"{report}.save({page!r})"))
        executed = execute(notebook, values, name)
        if report:
            executed.cells.pop()
        nbformat.write(executed, folder / f"{name}.ipynb")
        return sorted(file.name for file in folder.iterdir())


def find(name: str) -> Path:
    """The notebook that a user means by "9", "09", "your_stack", "09_your_stack" or a path."""
    if Path(name).suffix == ".ipynb" and Path(name).is_file():
        return Path(name)
    ours = sorted(shipped("notebooks").glob("*.ipynb"))
    for path in ours:
        if name.zfill(2) in (path.name, path.stem, *path.stem.split("_", 1)):
            return path
    raise InputError(f"There is no notebook {name!r}. Choose from: {', '.join(path.stem for path in ours)}.")


def read(path: Path) -> NotebookNode:
    try:
        return nbformat.read(path, as_version=4)
    except (ValueError, AttributeError, nbformat.ValidationError) as error:
        raise InputError(f"{path} is not a notebook: {error}") from None


def parameter_kinds(notebook: NotebookNode) -> dict[str, str]:
    """The type of each parameter: its annotation, or else the type of its default.

    A derived value in that cell would keep its default when what it derives from is set, so it is refused.
    """
    cells = [cell.source for cell in notebook.cells if "parameters" in cell.metadata.get("tags", [])]
    kinds = {}
    try:
        for statement in ast.parse("\n".join(cells)).body:
            match statement:
                case ast.AnnAssign(target=ast.Name(name), annotation=annotation, value=ast.expr() as value):
                    ast.literal_eval(value)
                    kinds[name] = ast.unparse(annotation)
                case ast.Assign(targets=[ast.Name(name)], value=value):
                    kinds[name] = kind_of(ast.literal_eval(value))
                case _:
                    raise ValueError
    except (ValueError, SyntaxError):
        raise InputError(
            "A parameters cell may hold only `name = literal`; derive values below it."
        ) from None
    return kinds


def kind_of(default: object) -> str:
    if isinstance(default, list | tuple):
        items = {kind_of(item) for item in default}
        return f"list[{items.pop() if len(items) == 1 else 'float'}]"
    return type(default).__name__


def execute(notebook: NotebookNode, values: dict[str, Any], label: str) -> NotebookNode:
    """The executed notebook. Its progress bars and warnings go to the terminal, not into the file."""
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3", "language": "python"}
    logging.getLogger("papermill").setLevel(logging.ERROR)  # it takes `x: int | None` for an unknown name
    logging.getLogger("asyncio").setLevel(logging.CRITICAL)  # it reports the tasks that a signal cut short
    try:
        with own_kernel() as manager:
            executed = papermill.execute_notebook(
                notebook,
                None,
                values,
                kernel_manager_class=manager,
                extra_arguments=[QUIET_KERNEL, lending_flags(parameter_kinds(notebook))],
                progress_bar={"desc": label},
                stderr_file=sys.stderr,
            )
    except papermill.PapermillExecutionError as error:
        if error.ename == "InputError":
            raise InputError(error.evalue) from None
        trace = re.sub(r"\x1b\[[\d;]*m", "", "\n".join(error.traceback))
        raise NotebookFailure(f"{trace}\n{label} failed in cell [{error.exec_count}].") from None
    except RuntimeError as error:  # the kernel did not start, or died
        raise NotebookFailure(f"{label} lost its kernel, which may have run out of memory: {error}") from None
    del executed.metadata.papermill["input_path"]  # a second copy of the whole notebook
    for cell in executed.cells:
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
    return executed


def lending_flags(parameters: Iterable[str]) -> str:
    """A kernel option that makes messages name a parameter as the user would set it here: -p until_h."""
    flags = {name: "--column" if name == "columns" else f"-p {name}" for name in parameters}
    return f"--IPKernelApp.exec_lines=__import__('pemlife.arguments').arguments.spell({flags!r})"
