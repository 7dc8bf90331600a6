from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"


def markdown(table, digits):
    """Numbers get `digits` decimals, text stays as it is, and NaN is an empty cell."""

    def shown(value):
        if isinstance(value, float):
            return "" if value != value else f"{value:.{digits}f}"
        return str(value)

    rows = [[table.index.name or "", *table.columns], ["---"] * (1 + table.shape[1]), *table.itertuples()]
    return "\n".join("| " + " | ".join(map(shown, row)) + " |" for row in rows).replace("|  ", "| ")


@pytest.fixture(scope="session")
def assert_in_docs():
    """`assert_in_docs("results.md", frame)` fails, and prints the table to paste, unless the page shows it.

    The index is the first column, under its name. Bold and code marks in the page are ignored.
    """

    def check(page, table, digits=2):
        text = (DOCS / page).read_text(encoding="utf-8").replace("**", "").replace("`", "")
        expected = markdown(table, digits)
        if expected not in text:
            pytest.fail(f"{page} should show this table:\n\n{expected}", pytrace=False)

    return check
