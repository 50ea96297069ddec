"""Whole tables, their column names, and columns that say which rows belong together."""

import unicodedata
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .columns import first_row, show


def as_frame(name: str, table: Any) -> pd.DataFrame:
    """A pandas view of a pandas, Polars or Arrow table, a dict of columns or a 2-D array."""
    if isinstance(table, pd.DataFrame):
        frame = table
    elif isinstance(table, Mapping | list | tuple | np.ndarray | pd.Series):
        frame = pd.DataFrame(table, copy=False)
    elif hasattr(table, "to_pandas"):
        frame = pd.DataFrame(table.to_pandas())
    elif hasattr(table, "npartitions"):
        raise TypeError(f"{name} is a Dask table. Here, call its compute() first.")
    elif hasattr(table, "collect"):
        raise TypeError(f"{name} is a lazy table. Call its collect() first.")
    else:
        raise TypeError(
            f"{name} must be a table, such as a DataFrame, not {type(table).__name__}. "
            "To use a file, read it with pandas first."
        )
    if frame.columns.has_duplicates:
        repeated = frame.columns[frame.columns.duplicated()][0]
        raise ValueError(f"{name} has more than one column named {show(repeated)}. Rename them.")
    return frame


def as_rows(name: str, table: Any) -> pd.DataFrame:
    """As `as_frame`, but a Series, or a list or dict of single values, is one row."""
    if isinstance(table, pd.Series):
        return as_frame(name, [table])
    if isinstance(table, Mapping | list | tuple) or getattr(table, "ndim", None) == 1:
        first = list(table.values()) if isinstance(table, Mapping) else table[:1]
        if len(first) and all(map(pd.api.types.is_scalar, first)):
            return as_frame(name, [table])
    return as_frame(name, table)


def as_list(value: Any) -> list[Any]:
    """An argument that takes nothing, one label or several."""
    if value is None:
        return []
    return list(value) if pd.api.types.is_list_like(value) else [value]


def plain_text(value: Any) -> str:
    """Text without the differences that typing makes: letter case, stray spaces, Unicode forms."""
    return " ".join(unicodedata.normalize("NFKC", str(value)).split()).casefold()


def find_column(frame: Collection[Any], wanted: Hashable, *, table: str = "The table") -> Hashable:
    """The column of that name, or else the only one that differs in case or spaces alone.

    `frame` may also be just the names.
    """
    if wanted in frame:
        return wanted
    close = [name for name in frame if plain_text(name) == plain_text(wanted)]
    if len(close) == 1:
        return close[0]
    raise ValueError(f"{table} has no column {show(wanted)}. It has {listing(frame)}.")


def find_columns(
    frame: Collection[Any], wanted: Sequence[Hashable], *, table: str = "The table"
) -> list[Hashable]:
    """Each of `wanted`, as by `find_column`. No column may stand in for two names."""
    found = [find_column(frame, name, table=table) for name in wanted]
    if len(set(found)) < len(set(wanted)):
        absent = [name for name, column in zip(wanted, found, strict=True) if name != column]
        raise ValueError(f"{table} has no column {listing(absent)}. It has {listing(frame)}.")
    return found


def listing(values: Any, *, most: int = 12) -> str:
    values = list(values)
    rest = f" and {len(values) - most:,} more" if len(values) > most else ""
    return (", ".join(map(show, values[:most])) or "none") + rest


def group_codes(
    column: pd.Series, *, exact: bool = False, remedy: str = "pass exact_labels=True"
) -> tuple[np.ndarray, pd.Index]:
    """Each row's group (-1 if blank) and the groups' labels, in order of first appearance.

    Unless `exact`, stray spaces are dropped and labels that differ only in case are refused.
    """
    codes, labels = pd.factorize(column)
    if labels.dtype.kind == "f" and np.abs(labels).max() >= 2**53:
        raise ValueError(
            f"Column {show(column.name)} holds floats too large to tell apart. Read it as text."
        )
    if labels.dtype.kind == "f" and (codes < 0).any() and (labels % 1 == 0).all():
        # One empty row is enough for pandas to read whole-number labels as floats.
        labels = labels.astype(np.int64)
    if not exact and pd.api.types.infer_dtype(np.asarray(labels)).startswith(("string", "mixed")):
        tidied = (
            labels.astype(str)
            .str.normalize("NFC")
            .str.replace("[\\s\xa0]+", " ", regex=True)
            .str.strip()
        )
        merged, text = pd.factorize(tidied.where(tidied != ""))
        _refuse_case_twins(column.name, text, remedy)
        if len(text) < len(labels) or labels.inferred_type == "string":
            codes, labels = np.append(merged, -1)[codes], text
    return codes, labels.rename(column.name)


def category_codes(name: str, column: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """`group_codes` for a column of the table `name`, with no blanks. A categorical is exact."""
    exact = isinstance(column.dtype, pd.CategoricalDtype)
    codes, labels = group_codes(column, exact=exact, remedy="make the column categorical")
    if (codes < 0).any():
        row = first_row(codes < 0, column.index)[1]
        raise ValueError(f"{row} of {name} has no {column.name}. Fill it in or drop the row.")
    return codes, labels


def _refuse_case_twins(name: Hashable, labels: pd.Index, remedy: str) -> None:
    folded = labels.str.lower()
    if folded.has_duplicates:
        twins = labels[folded == folded[folded.duplicated()][0]]
        raise ValueError(
            f"Column {show(name)} has labels that differ only in letter case: {listing(twins)}. "
            f"Spell them alike if they are the same, or {remedy} if they are not."
        )


def distinct(columns: Iterable[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """For columns of codes: a position of each distinct row, and each row's place among those."""
    places: Any = np.zeros((), np.int64)
    for column in columns:
        places = pd.factorize(places * (int(column.max(initial=0)) + 1) + column)[0]
    return representatives(places), places


def representatives(places: np.ndarray) -> np.ndarray:
    """For each of 0, 1, 2, ... one position at which it occurs."""
    positions = np.empty(places.max(initial=-1) + 1, np.intp)
    positions[places] = np.arange(len(places))
    return positions


def sums_by(codes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The sum of each group's rows, as (groups, columns)."""
    return np.column_stack([np.bincount(codes, column) for column in values.T])
