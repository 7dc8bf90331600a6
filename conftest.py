"""How nbval treats the notebooks. It lies here so that it also applies when one notebook is tested alone."""

import pytest

from pemlife.logs.registry import data_folder

REAL_DATA = ("phm2014", "fcdlc", "stacks")


def pytest_collectstart(collector):
    """Compare what a cell prints and its plain text, not progress bars or a table's markup."""
    if hasattr(collector, "skip_compare"):
        collector.skip_compare += ("stderr", "text/html")


def pytest_collection_modifyitems(items):
    absent = [f"`pemlife fetch {name}`" for name in REAL_DATA if not (data_folder() / name).is_dir()]
    for item in items:
        if absent and item.path.name == "08_real_data.ipynb":
            item.add_marker(pytest.mark.skip(f"real data is absent: run {', '.join(absent)}"))
