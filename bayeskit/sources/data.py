"""A table of items, checked: its measurements, its sources, and what was below detection."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..inputs.columns import first_row, line_up, numbers, show
from ..inputs.tables import as_rows, find_column, find_columns, group_codes, listing, plain_text
from ..inputs.variables import blanks

SOURCE = "source"
MAX_PARTS = 1000
UNDERFLOW = 1e-300
# A value at its limit stays censored after a trip through text or single precision.
_ROUNDING = 1 + 1e-6


class Items(NamedTuple):
    """`values` is (items, parts), and `codes` gives each item's place in `sources`."""

    labels: pd.Index
    parts: list[Any]
    values: np.ndarray
    codes: np.ndarray
    sources: pd.Index


class Compositions(NamedTuple):
    """The seen parts of each item, closed to 1, with 0 where censored; and limits as shares."""

    shares: np.ndarray
    limits: np.ndarray

    def take(self, rows: Any) -> "Compositions":
        return Compositions(self.shares[rows], self.limits[rows])


def default_parts(count: int) -> list[str]:
    return [f"x{place + 1}" for place in range(count)]


def read_sources(name: str, column: pd.Series) -> tuple[np.ndarray, pd.Index]:
    codes, sources = group_codes(column, exact=isinstance(column.dtype, pd.CategoricalDtype))
    if (codes < 0).any():
        row = first_row(codes < 0, column.index)[1]
        raise ValueError(f"{row} of {name} has no {column.name}. Fill it in or drop the row.")
    return codes, sources


def without_empty_rows(frame: pd.DataFrame) -> pd.DataFrame:
    """A row with nothing at all in it is a spreadsheet's spacing."""
    empty = np.ones(len(frame), bool)
    for _, column in frame.items():
        if not (empty := empty & blanks(column)).any():
            return frame
    return frame[~empty]


def read_items(
    name: str, table: Any, source: Any, parts: Sequence[Any] | None = None, *, owner: str = ""
) -> Items:
    """Every column but `source` is a part. They must be `parts`, those of `owner`, if given.

    Under its default name the source column may be absent, and all items then share one source.
    """
    frame = without_empty_rows(as_rows(name, table))
    if not len(frame):
        raise ValueError(f"{name} has no items.")
    codes, sources = np.zeros(len(frame), np.intp), pd.RangeIndex(1)
    columns = list(frame.columns)
    if source is not None and (source != SOURCE or SOURCE in map(plain_text, columns)):
        columns.remove(source := find_column(frame, source))
        codes, sources = read_sources(name, frame[source])
    if len(columns) > MAX_PARTS:
        raise ValueError(f"{name} has {len(columns):,} parts, past the limit of {MAX_PARTS:,}.")
    if stray := [x for x in columns if str(x).startswith("Unnamed: ")]:
        raise ValueError(
            f"{name} has a column {show(stray[0])}, which looks like a saved index. Drop it."
        )
    if columns == list(range(len(columns))) and (parts is None or len(parts) == len(columns)):
        parts = parts or default_parts(len(columns))
    elif parts is not None:
        matched = _matching(name, frame, columns, parts, owner)
        if owner == "reference":
            columns = matched
        else:  # Lists, such as one of limits, follow the table's own order.
            parts = [parts[matched.index(column)] for column in columns]
    advice = " Every column but the source must be a measurement."
    values = np.empty((len(frame), len(columns)))
    for place, column in enumerate(columns):
        values[:, place] = numbers(frame[column], advice=advice)
    return Items(frame.index, list(parts or columns), values, codes, sources)


def _matching(
    name: str, frame: pd.DataFrame, columns: list[Any], parts: Sequence[Any], owner: str
) -> list[Any]:
    if sorted(map(plain_text, columns)) != sorted(map(plain_text, parts)):
        raise ValueError(
            f"The parts of {name} and {owner} differ: {name} has {listing(columns)}, and {owner} "
            f"has {listing(parts)}. Parts match by name."
        )
    return find_columns(frame, parts)


def read_limits(detection_limit: Any, parts: list[Any]) -> np.ndarray:
    """A limit for each part, 0 where there is none."""
    if detection_limit is None:
        return np.zeros(len(parts))
    column = line_up({"detection_limit": detection_limit})["detection_limit"]
    given = numbers(column).astype(float)
    if (given < 0).any():
        raise ValueError(f"detection_limit cannot be negative, but holds {given.min():g}.")
    if isinstance(detection_limit, Mapping | pd.Series):
        names = find_columns(pd.DataFrame(columns=parts), list(column.index))
        return pd.Series(given, names).reindex(parts, fill_value=0).to_numpy()
    if np.ndim(detection_limit) and len(given) != len(parts):
        raise ValueError(
            f"detection_limit must be one number or one for each part: {listing(parts)}."
        )
    return np.broadcast_to(given, len(parts))


def refuse_entries(name: str, items: Items, flagged: np.ndarray, fault: str) -> None:
    if flagged.any():
        position, row = first_row(flagged.any(axis=1), items.labels)
        parts = [part for part, any_ in zip(items.parts, flagged.any(axis=0), strict=True) if any_]
        found = items.values[position, flagged[position]][0]
        raise ValueError(f"{row} of {name} has {found:g}, in {listing(parts)}. {fault}")


def close(name: str, items: Items, limits: np.ndarray) -> Compositions:
    """Mark what is censored, and only then close the rows: closing lifts values over a limit."""
    values = items.values
    if values.shape[1] < 2:
        raise ValueError(f"A composition needs two parts or more; {name} has {values.shape[1]}.")
    refuse_entries(name, items, values < 0, "The parts of a composition cannot be negative.")
    refuse_entries(
        name,
        items,
        (values == 0) & (limits == 0),
        "A zero means below some limit: give it as detection_limit=, in the data's units, or "
        "give 1e-300 if the zeros are underflow.",
    )
    limits = np.maximum(limits, UNDERFLOW * np.maximum(values.sum(axis=1, keepdims=True), 1))
    censored = values <= limits * _ROUNDING
    seen = np.where(censored, 0, values)
    low, unseen = seen.sum(axis=1, keepdims=True), (limits * censored).sum(axis=1, keepdims=True)
    if (swamped := (unseen >= low) | ~np.isfinite(low)).any():
        raise ValueError(
            f"{first_row(swamped, items.labels)[1]} of {name} holds no more than its detection "
            "limits add up to. Are the limits in the data's units?"
        )
    # The censored parts leave the true total uncertain. Where it could be 1 or 100, it is.
    total = np.clip(10 ** np.round(np.log10(low)), low, low + unseen)
    return Compositions(seen / low, np.maximum(limits / total, UNDERFLOW))
