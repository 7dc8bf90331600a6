"""One way to spread work over cores, or over a Dask cluster, with progress."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from joblib import Parallel, delayed
from tqdm import tqdm

Item = TypeVar("Item")
Result = TypeVar("Result")


def progress(items: Iterable[Item], label: str, total: int | None = None) -> Iterable[Item]:
    """Show a bar on standard error once the loop has run for two seconds; it clears itself at the end."""
    return tqdm(items, desc=label, total=total, delay=2, leave=False)


def parallel_map(
    work: Callable[[Item], Result], items: Sequence[Item], label: str, workers: int = -1
) -> list[Result]:
    """`work(item)` for each item, in order. -1 workers means every core.

    joblib gives each worker its share of the threads, so nested parallel work does not oversubscribe.
    Inside `joblib.parallel_config(backend="dask")` the same call runs on a cluster.
    """
    results = Parallel(n_jobs=workers, return_as="generator")(delayed(work)(item) for item in items)
    return list(progress(results, label, len(items)))
