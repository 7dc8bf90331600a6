"""One way to spread work over cores, or over a Dask cluster, with progress."""

from collections.abc import Callable, Iterable, Sequence
from multiprocessing import parent_process
from typing import TypeVar

from joblib import Parallel, delayed
from tqdm import tqdm

Item = TypeVar("Item")
Result = TypeVar("Result")


def progress(items: Iterable[Item], label: str, total: int | None = None) -> Iterable[Item]:
    """Show a bar on standard error once the loop has run for two seconds; it clears itself at the end."""
    if parent_process():  # a worker's bar would write over its parent's
        return items
    return tqdm(items, desc=label, total=total, delay=2, leave=False)


def parallel_map(
    work: Callable[[Item], Result], items: Sequence[Item], label: str, workers: int = -1
) -> list[Result]:
    """`work(item)` for each item, in order. -1 workers means every core.

    A worker gets its share of the threads and starts no workers, so nested work does not oversubscribe.
    Inside `joblib.parallel_config(backend="dask")` the same call runs on a cluster.
    """
    workers = 1 if parent_process() else workers
    results = Parallel(n_jobs=workers, return_as="generator")(delayed(work)(item) for item in items)
    return list(progress(results, label, len(items)))
