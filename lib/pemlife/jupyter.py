"""How a notebook takes its input, and what it does when that is missing or refused.

"Run All" clears every output and jumps to the last cell, so a message in an early cell is never seen, and
cells that still run would show the previous input's answer. So each later cell says what happened. A run
that nobody watches, by `pemlife run` or nbval, simply ends.
"""

import ast
import json
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from html import escape
from typing import Any

from pemlife.arguments import argument
from pemlife.core import InputError, shipped

NOTICE = "pemlife-notice"  # marks our own outputs, so that they are never taken for results


class NoResult:
    """Stands for a result until its cell has made it, so that no later cell shows an earlier stack's."""

    def __repr__(self) -> str:
        return "There is no result. See the message under the cell that reads the input, and run it again."

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # IPython and debuggers asking what this object can do
            raise AttributeError(name)
        raise InputError(repr(self))


NO_RESULT: Any = NoResult()


def watched_shell() -> Any:
    """The IPython shell if a person runs this in a notebook, or else None. Only a person can give input."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if hasattr(shell, "kernel") and _request(shell).get("allow_stdin"):
        return shell
    return None


@contextmanager
def reading_inputs() -> Iterator[None]:
    """Around a cell's work on the user's files. A refusal shows as its message, here and in every cell
    that needs this cell's results, until it has run to its end."""
    shell = watched_shell()
    try:
        yield
    except BaseException as error:
        if shell is None:
            raise
        refused = isinstance(error, InputError)
        message = str(error) if refused else "The cell that reads the input did not finish."
        cell = ast.parse(shell.transform_cell(_request(shell)["code"]))
        _install(shell, Withheld(_names(cell, ast.Store), message))
        if not refused:
            raise
        _notice(message)


def needs_data(*names: str) -> None:
    """Go on only with these public data sets. Without them, say how to fetch them, and then show the
    notebook's stored results to a person, or end an unwatched run without failing it."""
    from pemlife.logs.registry import is_fetched

    shell = watched_shell()
    fetches = "\n".join(f"  pemlife fetch {name}" for name in names if not is_fetched(name))
    message = f"This notebook needs real data. Fetch it, then run the notebook again:\n{fetches}"
    if shell is not None:
        _install(shell, Replay(message) if fetches else None)
        if fetches:
            _notice(message)
    elif fetches:
        print(message)
        warnings.filterwarnings("ignore", "To exit")
        raise SystemExit(0)


def as_list(value: Any) -> list[Any]:
    """A parameter that takes several values, however it was typed: 5, "0,48" or [0, 48]."""
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    return list(value) if isinstance(value, Iterable) else [value]


def as_numbers(name: str, value: Any) -> list[float]:
    """`as_list`, for a parameter that takes only numbers."""
    try:
        return [float(item) for item in as_list(value)]
    except (TypeError, ValueError):
        raise InputError(f"{argument(name)} takes numbers, such as 5 or [5, 10], not {value!r}.") from None


class StandIn(ast.NodeTransformer):
    """IPython hands each cell to `visit` before it runs, and runs what that returns."""

    def visit(self, cell: ast.AST) -> ast.AST:
        return ast.Module([], []) if self.stands_in(cell) else cell

    def stands_in(self, cell: ast.AST) -> bool:
        raise NotImplementedError


class Withheld(StandIn):
    """Shows `message` in place of any cell that needs one of `names`, directly or through another cell."""

    def __init__(self, names: set[str], message: str) -> None:
        self.names, self.message = names, message

    def stands_in(self, cell: ast.AST) -> bool:
        assigned = _names(cell, ast.Store)
        if (_names(cell, ast.Load) - assigned).isdisjoint(self.names):
            self.names -= assigned
            return False
        self.names |= assigned
        _notice(f"No result. {self.message}")
        return True


class Replay(StandIn):
    """Shows the stored outputs of the cells that follow `needs_data` in pemlife's notebooks."""

    def __init__(self, message: str) -> None:
        self.message = message
        self.stored = {}
        for path in shipped("notebooks").glob("*.ipynb"):
            needs_the_data = False
            for cell in json.loads(path.read_bytes())["cells"]:
                source = "".join(cell["source"]) if cell["cell_type"] == "code" else ""
                if "needs_data(" in source:
                    needs_the_data = True
                elif needs_the_data and source:
                    self.stored[ast.dump(ast.parse(source))] = cell["outputs"]

    def stands_in(self, cell: ast.AST) -> bool:
        from IPython.display import display

        if (outputs := self.stored.get(ast.dump(cell))) is None:
            return False
        for output in outputs:
            if output["output_type"] == "stream":
                print("".join(output["text"]), end="", flush=True)
            elif "data" in output and NOTICE not in output["metadata"]:
                data = {kind: "".join(lines) for kind, lines in output["data"].items()}
                display(data, metadata=output["metadata"], raw=True)
        if outputs:
            _notice(f"This result is the stored one; the cell did not run. {self.message}")
        return True


def _request(shell: Any) -> dict[str, Any]:
    return shell.kernel.get_parent().get("content", {})


def _names(cell: ast.AST, use: type[ast.expr_context]) -> set[str]:
    return {node.id for node in ast.walk(cell) if isinstance(node, ast.Name) and isinstance(node.ctx, use)}


def _install(shell: Any, stand_in: StandIn | None) -> None:
    shell.ast_transformers = [other for other in shell.ast_transformers if not isinstance(other, StandIn)]
    if stand_in is not None:
        shell.ast_transformers.append(stand_in)


def _notice(text: str) -> None:
    from IPython.display import display

    html = (
        '<div class="tex2jax_ignore mathjax_ignore" role="alert" '
        f'style="border-left:4px solid #D55E00;padding:0.3em 0.8em;white-space:pre-wrap">{escape(text)}</div>'
    )
    display({"text/plain": text, "text/html": html}, metadata={NOTICE: True}, raw=True)
