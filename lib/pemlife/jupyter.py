"""How a notebook takes its input, and what it does when that is missing or refused.

"Run All" clears every output and jumps to the last cell, so a message in an early cell is never seen, and
cells that still run would show the previous input's answer. So each later cell says what happened. A run
that nobody watches, by `pemlife run` or nbval, simply ends.
"""

import ast
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from html import escape
from typing import Any

from pemlife.arguments import argument
from pemlife.core import InputError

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
