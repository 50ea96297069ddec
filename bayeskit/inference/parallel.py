"""Spreading independent tasks over threads, or over the workers chosen through joblib."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import starmap
from typing import Any

from .cautions import holding_warnings, warn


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


def in_threads(function: Callable[..., None], *arguments: Iterable[Any]) -> None:
    """For NumPy work on blocks of one array, which needs no workers since it frees the GIL."""
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, 4))
    try:
        list(pool.map(function, *arguments))
    finally:
        pool.shutdown(cancel_futures=True)
