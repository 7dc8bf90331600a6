"""Workers start only where they pay, and change no result."""

import os
import sys

import pytest

from pemlife import parallel


@pytest.mark.parametrize(("worth_s", "processes_here"), [(60, 4), (0, 1)])
def test_the_first_item_shows_whether_to_start_workers(monkeypatch, worth_s, processes_here):
    monkeypatch.delitem(sys.modules, "distributed", raising=False)
    monkeypatch.setattr(parallel, "WORTH_WORKERS_S", worth_s)
    done = parallel.parallel_map(lambda n: (n * n, os.getpid()), range(4), "", workers=2, try_first=True)
    assert [square for square, _ in done] == [0, 1, 4, 9]
    assert sum(process == os.getpid() for _, process in done) == processes_here
