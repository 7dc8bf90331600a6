"""One way to spread work over cores, or over a Dask cluster, with progress."""

import sys
from collections.abc import Callable, Iterable, Sequence
from multiprocessing import parent_process
from time import perf_counter
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")
Result = TypeVar("Result")

QUIET_S = 2
WORTH_WORKERS_S = 2  # of work; starting them takes about half as long


def progress(items: Iterable[Item], label: str, total: int | None = None) -> Iterable[Item]:
    """Show a bar on standard error once the loop has run a while. It clears itself."""
    if parent_process():  # a worker's bar would write over its parent's
        return items
    # At position 0, a bar inside another's loop writes no cursor movements, which a notebook would show.
    return tqdm(items, label, total, delay=QUIET_S, leave=False, position=0)


def parallel_map(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    label: str,
    workers: int = -1,
    try_first: bool = False,
) -> list[Result]:
    """`work(item)` for each item, in order. -1 workers means every core.

    With `try_first`, the first item is done here, and shows whether the rest are worth starting workers for.
    A worker gets its share of the threads and starts no workers, so nested work does not oversubscribe.
    Inside `joblib.parallel_config(backend="dask")` the same call runs on a cluster.
    """
    if workers == 1 or parent_process():
        return [work(item) for item in progress(items, label)]
    if try_first and items and "distributed" not in sys.modules:  # a cluster has its workers running
        started_s, first = perf_counter(), work(items[0])
        rest_s = (perf_counter() - started_s) * (len(items) - 1)
        return [first, *parallel_map(work, items[1:], label, workers if rest_s > WORTH_WORKERS_S else 1)]
    from joblib import Parallel, delayed  # slow to import, and a plain forecast needs no workers

    results = Parallel(n_jobs=workers, return_as="generator")(delayed(work)(item) for item in items)
    return list(progress(results, label, len(items)))
