import pytest

from pemlife.logs.formats import text


@pytest.fixture(params=["short", "long"])
def any_length(request, monkeypatch):
    """A short text file is parsed in memory, and a long one streams."""
    if request.param == "long":
        monkeypatch.setattr(text, "BLOCK_BYTES", 3000)
