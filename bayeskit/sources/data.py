"""A table of items, checked: its measurements, its sources, and what was below detection."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..inference.labels import as_coordinate
from ..inputs.columns import first_row, line_up, numbers, show
from ..inputs.options import check_limit
from ..inputs.tables import as_rows, category_codes, find_column, find_columns, listing, plain_text
from ..inputs.variables import without_empty_rows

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
    codes, sources = category_codes(name, column)
    if not (plain := pd.Index(as_coordinate(sources), name=sources.name)).is_unique:
        raise ValueError(f"{name} has sources that read the same as text: {listing(sources)}.")
    return codes, plain


def with_source_column(name: str, table: Any, source: Any) -> pd.DataFrame:
    """The table without empty rows, and with its index as a column if that holds the sources."""
    if isinstance(table, tuple) and hasattr(table, "_fields"):
        raise TypeError(f"{name} must be one table, such as this one's .{table._fields[0]}.")
    frame = without_empty_rows(as_rows(name, table))
    indexed = [
        x for x in frame.index.names if x is not None and plain_text(x) == plain_text(source)
    ]
    if indexed and indexed[0] not in frame.columns:
        frame = frame.copy()
        frame[indexed[0]] = frame.index.get_level_values(indexed[0])
    return frame


def read_items(
    name: str,
    table: Any,
    source: Any,
    parts: Sequence[Any] | None = None,
    *,
    owner: str = "the prior",
    reorder: bool = False,
) -> Items:
    """Every column but `source` is a part. They must be `parts`, those of `owner`, if given.

    Under its default name the source column may be absent, and all items then share one source.
    Parts keep the table's order, or with `reorder` that of `parts`.
    """
    frame = with_source_column(name, table, source)
    if not len(frame):
        raise ValueError(f"{name} has no items.")
    codes, sources = np.zeros(len(frame), np.intp), pd.RangeIndex(1)
    columns = list(frame.columns)
    if source is not None and (source != SOURCE or SOURCE in map(plain_text, columns)):
        columns.remove(source := find_column(frame, source))
        codes, sources = read_sources(name, frame[source])
    check_limit(len(columns), f"parts in {name}", MAX_PARTS)
    if stray := [x for x in columns if str(x).startswith("Unnamed: ")]:
        raise ValueError(
            f"{name} has a column {show(stray[0])}, which looks like a saved index. Drop it."
        )
    if columns == list(range(len(columns))) and (parts is None or len(parts) == len(columns)):
        parts = parts or default_parts(len(columns))
    elif parts is not None:
        matched = _matching(name, frame, columns, parts, owner)
        if reorder:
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
    if not isinstance(column.index, pd.RangeIndex):
        names = find_columns(parts, list(column.index))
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


def _refuse_below_zero(name: str, items: Items, limits: np.ndarray) -> None:
    refuse_entries(name, items, items.values < 0, "Compositions and logs need positive values.")
    refuse_entries(
        name,
        items,
        (items.values == 0) & (limits == 0),
        "A zero means below some limit: give it as detection_limit=, in the data's units, or "
        "give 1e-300 if the zeros are underflow.",
    )


def with_non_detects(name: str, items: Items, limits: np.ndarray, *, positive: bool) -> np.ndarray:
    """The values, with each at or below its limit put at 65% of it, the usual choice for logs."""
    if positive:
        _refuse_below_zero(name, items, limits)
    return np.where(
        (limits > 0) & (items.values <= limits * _ROUNDING), 0.65 * limits, items.values
    )


def refuse_counters(name: str, items: Items) -> None:
    """A column that counts up within every source, such as a replicate's number."""
    order = np.argsort(items.codes, kind="stable")
    within = np.diff(items.codes[order]) == 0
    steps, own = np.diff(items.values[order], axis=0)[within], items.codes[order][1:][within]
    regular = ((steps == 0) | (steps == steps.max(axis=0))).all(axis=0)
    rising = np.array([len(np.unique(own[x > 0])) for x in steps.T]) > 0.9 * len(np.unique(own))
    if (stray := np.flatnonzero(regular & rising)).size:
        raise ValueError(
            f"In {name}, {show(items.parts[stray[0]])} counts the items rather than measures them. "
            "Drop that column."
        )


def close(name: str, items: Items, limits: np.ndarray) -> Compositions:
    """Mark what is censored, and only then close the rows: closing lifts values over a limit."""
    values = items.values
    if values.shape[1] < 2:
        raise ValueError(f"A composition needs two parts or more; {name} has {values.shape[1]}.")
    _refuse_below_zero(name, items, limits)
    _refuse_identifiers(name, items)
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
    nominal = 10 ** np.round(np.log10(low))
    closed = (low < 1.005 * nominal) & (low + unseen > 0.995 * nominal)
    total = np.where(closed, nominal, low + unseen / 2)
    return Compositions(seen / low, np.maximum(limits / total, UNDERFLOW))


def _refuse_identifiers(name: str, items: Items) -> None:
    values = items.values[:1000]
    rest = values.sum(axis=1, keepdims=True) - values
    closed = (np.abs(rest - 1) < 0.002).all(axis=0) | (np.abs(rest - 100) < 0.2).all(axis=0)
    counting = (values % 1 == 0).all(axis=0) & (np.ptp(values, axis=0) > 0)
    if len(values) > 2 and (stray := np.flatnonzero(closed & counting)).size:
        raise ValueError(
            f"The rows of {name} add up without {show(items.parts[stray[0]])}, which holds whole "
            "numbers and seems to be no part. Drop that column."
        )
