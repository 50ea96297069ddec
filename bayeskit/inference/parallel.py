"""Spreading independent tasks over the workers that the user has chosen through joblib."""

import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import starmap
from typing import Any


def workers() -> int:
    # No one can have configured joblib without importing it, and importing it takes time.
    return sys.modules["joblib"].effective_n_jobs(None) if "joblib" in sys.modules else 1


def spread[T](function: Callable[..., T], tasks: Iterable[tuple[Any, ...]]) -> Iterator[T]:
    """The results in order. Tasks must carry their own random streams."""
    if workers() == 1:
        return starmap(function, tasks)

    from joblib import Parallel, delayed

    return Parallel(return_as="generator")(starmap(delayed(function), tasks))
