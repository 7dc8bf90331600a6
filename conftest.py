"""How nbval treats the notebooks. It lies here so that it also applies when one notebook is tested alone."""

import json
from functools import cache, partial

import pytest
from jupyter_client import KernelManager

from pemlife.commands.kernel import private_connection
from pemlife.logs.registry import is_fetched


@pytest.hookimpl(wrapper=True)
def pytest_runtestloop():
    """Keep nbval's kernels off TCP ports, for which parallel workers would race."""
    with private_connection() as connection, pytest.MonkeyPatch.context() as patch:
        patch.setattr("nbval.kernel.KernelManager", partial(KernelManager, **connection))
        return (yield)


def pytest_collectstart(collector):
    """Compare what a cell prints and its plain text, not progress bars or a table's markup."""
    if hasattr(collector, "skip_compare"):
        collector.skip_compare += ("stderr", "text/html")


def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.suffix == ".ipynb" and (absent := absent_data(item.path)):
            item.add_marker(pytest.mark.skip(f"real data is absent: run {', '.join(absent)}"))


@cache
def absent_data(notebook):
    """The commands that fetch the data sets that a notebook's metadata names, and that are not there."""
    names = json.loads(notebook.read_bytes())["metadata"].get("pemlife", {}).get("data", [])
    return [f"`pemlife fetch {name}`" for name in names if not is_fetched(name)]
