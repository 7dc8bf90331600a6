import pytest
from hypothesis import settings

from pemlife.logs.registry import data_folder

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real():
    """`real("phm2014/raw/...")` is the path of a real data file; the test is skipped without it."""

    def find(name):
        path = data_folder() / name
        if not path.exists():
            pytest.skip(f"real data is absent: run `pemlife fetch {name.split('/')[0]}`")
        return path

    return find
