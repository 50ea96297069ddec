"""Dask DataFrames, reduced partition by partition."""

from collections.abc import Callable, Iterable
from typing import Any

import pandas as pd


def is_partitioned(table: Any) -> bool:
    return hasattr(table, "npartitions") and hasattr(table, "columns")


def by_partition[T](table: Any, function: Callable[[pd.DataFrame], T]) -> list[T]:
    """The function's result on each partition, in order, from Dask's current scheduler."""
    import dask

    return list(dask.compute(*map(dask.delayed(function), table.to_delayed())))


def joined(frames: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """As `compute` joins partitions. pandas would drop a categorical whose categories differ."""
    from dask.dataframe.dispatch import concat

    return concat(list(frames))
