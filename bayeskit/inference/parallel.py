"""Spreading independent tasks over threads, or over the workers chosen through joblib."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache
from itertools import starmap
from threading import Lock
from typing import Any

from .blocks import blocks, progress_bar
from .cautions import holding_warnings, warn

_MOST_THREADS = 4
# One pool at a time, since the limit on BLAS is for the whole process.
_threaded = Lock()


def workers() -> int:
    # No one can have configured joblib without importing it, and importing it takes time.
    return sys.modules["joblib"].effective_n_jobs(None) if "joblib" in sys.modules else 1


def spread[T](function: Callable[..., T], tasks: Iterable[tuple[Any, ...]]) -> Iterator[T]:
    """The results in order. Tasks must carry their own random streams."""
    if workers() == 1:
        yield from starmap(function, tasks)
        return
    from joblib import Parallel, delayed

    calls = (delayed(holding_warnings)(function, *task) for task in tasks)
    for result, held in Parallel(return_as="generator")(calls):
        for caution in held:
            warn(*caution)
        yield result


def in_threads[T](
    function: Callable[..., T], *arguments: Iterable[Any], worthwhile: bool = True
) -> list[T]:
    """For NumPy work on blocks of one array, which needs no workers since it frees the GIL."""
    tasks = list(zip(*arguments, strict=True))
    if len(tasks) < 2 or not worthwhile or _threaded.locked():
        return list(starmap(function, tasks))
    # Whoever limits BLAS's threads, as joblib does in its workers, limits these too.
    count = min((x["num_threads"] for x in _blas().info()), default=os.cpu_count() or 1)
    pool = ThreadPoolExecutor(min(count, _MOST_THREADS))
    # Left on, BLAS's own threads would compete with these and undo the gain.
    with _threaded, _blas().limit(limits=1):
        try:
            # The context holds NumPy's error settings, and any warnings being held.
            futures = [pool.submit(copy_context().run, function, *task) for task in tasks]
            return [future.result() for future in futures]
        finally:
            pool.shutdown(cancel_futures=True)


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def in_blocks(
    description: str, fill: Callable[[slice], None], length: int, width: int, *, size: int
) -> None:
    """Call `fill` on each of `blocks`, in threads, under a progress bar."""

    def counted(block: slice) -> None:
        fill(block)
        bar.update(block.stop - block.start)

    with progress_bar(description, length) as bar:
        in_threads(counted, blocks(length, width, size=size))
