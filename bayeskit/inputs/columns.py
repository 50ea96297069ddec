"""Columns given as lists, arrays or Series, lined up and read as numbers."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd


def show(value: Any) -> str:
    """A label or value as the user would type it."""
    if isinstance(value, tuple):
        return f"({', '.join(map(show, value))})"
    return repr(value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value)


def first_row(flagged: Any, index: pd.Index) -> tuple[int, str]:
    """The position of the first flagged row, and its name for an error message."""
    positions = np.flatnonzero(flagged)
    others = f" (and {len(positions) - 1:,} more)" if len(positions) > 1 else ""
    return int(positions[0]), f"Row {show(index[positions[0]])}{others}"


def line_up(columns: Mapping[str, Any]) -> dict[str, pd.Series]:
    """Named Series on one shared index. Single values are repeated and None is left out."""
    given = {name: _as_series(name, value) for name, value in columns.items() if value is not None}
    sized = {name: series for name, series in given.items() if np.ndim(series) == 1}
    labelled = {name: series for name, series in sized.items() if _has_labels(columns[name])}
    lead_name, lead = next(iter((labelled or sized).items()), ("", pd.Series([0])))
    for name, series in sized.items():
        if len(series) != len(lead):
            longer = max(series, lead, key=len)
            unmatched = longer.index[min(len(series), len(lead))]
            raise ValueError(
                f"{lead_name} has {len(lead):,} rows but {name} has {len(series):,}, so row "
                f"{show(unmatched)} has no partner. Their lengths must be equal."
            )
        if name in labelled and not series.index.equals(lead.index):
            _refuse_other_labels(lead_name, lead.index, name, series.index)
    return {
        name: pd.Series(
            value.array if name in sized else value, index=lead.index, name=name, copy=False
        )
        for name, value in given.items()
    }


def _has_labels(value: Any) -> bool:
    return isinstance(value, pd.Series | Mapping)


def _as_series(name: str, value: Any) -> Any:
    if isinstance(value, pd.Series):
        return value
    if isinstance(value, list | tuple | range | Mapping | pd.api.extensions.ExtensionArray):
        series = pd.Series(value)
        if not (len(series) and pd.api.types.is_list_like(series.iloc[0])):
            return series
        raise ValueError(f"{name} must be one column, but its rows hold several values each.")
    array = np.asanyarray(value)
    if array.ndim > 1:
        raise ValueError(f"{name} must be one column, but has shape {array.shape}.")
    if array.ndim == 0 and pd.api.types.is_list_like(value):
        raise TypeError(f"{name} must be a list, array or Series, not {type(value).__name__}.")
    return pd.Series(array, copy=False) if array.ndim else array.item()


def _refuse_other_labels(name: str, index: pd.Index, other_name: str, other: pd.Index) -> None:
    for position, (label, other_label) in enumerate(zip(index, other, strict=True)):
        if not pd.Index([label]).equals(pd.Index([other_label])):
            raise ValueError(
                f"The indexes of {name} and {other_name} differ: position {position} is row "
                f"{show(label)} in one and row {show(other_label)} in the other. Align them with "
                "reindex, or pass arrays to match rows by position."
            )


def is_usable(values: np.ndarray) -> np.ndarray:
    """Finite, and small enough for sums of squares to stay so."""
    return np.abs(values) <= np.float64(1e140)


def numbers(column: pd.Series, *, advice: str = "") -> np.ndarray:
    """Finite numbers, also from text such as " 3". The result may share the column's memory."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf":
        values = column.to_numpy()
    elif column.dtype.kind in "mMc":
        raise ValueError(f"{column.name} must hold real numbers, not {column.dtype}.")
    else:
        readable = column if column.dtype.kind in "iufb" else column.map(_strip).astype(object)
        values = pd.to_numeric(readable, errors="coerce").to_numpy(float, na_value=np.nan)
    if values.dtype.kind == "f" and not (finite := is_usable(values)).all():
        position, row = first_row(~finite, column.index)
        found = column.iloc[position]
        if pd.isna(found) or _strip(found) == "":
            raise ValueError(
                f"{row} has a missing value (NaN) in {column.name}. Fill it in or drop the row."
            )
        if np.isfinite(values[position]):
            raise ValueError(
                f"{row} has {show(found)} in {column.name}, too large to square. Rescale it."
            )
        raise ValueError(
            f"{row} has {show(found)} in {column.name}, which is not a finite number."
            + (advice if isinstance(found, str) else "")
        )
    return values


def _strip(value: Any) -> Any:
    return value.strip() if isinstance(value, str) else value


def whole_numbers(column: pd.Series, *, most: int) -> np.ndarray:
    """Counts from 0 to `most`, as a new array: int32 where that will do."""
    values = numbers(column)
    if values.dtype.kind == "f":
        _refuse(column, values != np.rint(values), "a whole number, not a fraction")
    if values.min(initial=0) < 0:
        _refuse(column, values < 0, "0 or more, not negative")
    if float(values.max(initial=0)) > most:
        _refuse(column, values > most, f"within the limit of {most:,}")
    return values.astype(np.int32 if most < 2**31 else np.int64)


def probabilities(column: pd.Series) -> np.ndarray:
    values = numbers(column).astype(float)
    _refuse(column, (values < 0) | (values > 1), "from 0 to 1")
    return values


def _refuse(column: pd.Series, flagged: np.ndarray, wanted: str) -> None:
    if flagged.any():
        position, row = first_row(flagged, column.index)
        raise ValueError(
            f"{row} has {show(column.iloc[position])} in {column.name}, which must be {wanted}."
        )
