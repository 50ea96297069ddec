"""Any pandas index in a form that PyMC and NetCDF can hold, and back again.

A plain index (numbers, text, naive dates) is its dimension's own coordinate. For any other, that
coordinate counts positions, `<dim>_codes` has a column of codes for each level, and the
coordinate `<dim>_level` describes each level, labels included, in JSON.
"""

import datetime
import json
import uuid
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr


def store_index(index: pd.Index, dim: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """The coordinate of `dim`, and the further variables that `read_index` needs beside it."""
    if is_plain(index):
        return {dim: (dim, index, {"index_name": _to_json(index.name)})}, {}
    levels = (index.get_level_values(level) for level in range(index.nlevels))
    nested = isinstance(index, pd.MultiIndex)
    codes, descriptions = zip(*(_coded(level, nested) for level in levels), strict=True)
    level = f"{dim}_level"
    return {dim: (dim, pd.RangeIndex(len(index)))}, {
        level: (level, np.array(descriptions, object)),
        f"{dim}_codes": ((dim, level), np.column_stack(codes)),
    }


def add_index_to_model(index: pd.Index, dim: str) -> None:
    """Label `dim` in the enclosing PyMC model, so that `read_index` works on its constant_data."""
    import pymc as pm

    model, (coords, variables) = pm.modelcontext(None), store_index(index, dim)
    for name, (dims, values, *_) in (coords | variables).items():
        if dims == name:
            model.add_coord(name, values)
        else:
            pm.Data(name, values, dims=dims)


def read_index(data: xr.Dataset, dim: str) -> pd.Index:
    if f"{dim}_codes" not in data:
        name = _from_json(data[dim].attrs.get("index_name", "null"))
        return data[dim].to_index().rename(_hashable(name))
    codes, descriptions = data[f"{dim}_codes"].to_numpy(), data[f"{dim}_level"].to_numpy()
    described = list(map(_from_json, descriptions))
    levels = list(map(_decoded, codes.T, described))
    return pd.MultiIndex.from_arrays(levels) if described[0]["nested"] else levels[0]


def as_coordinate(index: pd.Index) -> np.ndarray:
    """Labels to select by that NetCDF can hold: as they are if they allow it, or else as text."""
    plain = pd.Index(index.tolist(), tupleize_cols=False)
    return np.asarray(plain if is_plain(plain) else plain.map(str))


def is_plain(index: pd.Index) -> bool:
    if isinstance(index.dtype, np.dtype) and index.dtype.kind in "ifM":
        return True
    return index.inferred_type == "string" and not index.hasnans


def _coded(level: pd.Index, nested: bool) -> tuple[np.ndarray, str]:
    categorical = isinstance(level, pd.CategoricalIndex)
    codes, labels = (level.codes, level.categories) if categorical else pd.factorize(level)
    description = {
        "name": level.name,
        "nested": nested,
        "dtype": _dtype_name(labels.dtype),
        "ordered": level.ordered if categorical else None,
        "labels": labels.tolist(),
    }
    return codes, _to_json(description)


def _dtype_name(dtype: Any) -> str:
    """Not every dtype can be rebuilt from its name."""
    try:
        pd.api.types.pandas_dtype(str(dtype))
    except (TypeError, NotImplementedError):
        return (
            f"datetime64[{dtype.unit}, UTC]" if isinstance(dtype, pd.DatetimeTZDtype) else "object"
        )
    return str(dtype)


def _hashable(label: Any) -> Any:
    return tuple(map(_hashable, label)) if isinstance(label, list) else label


def _decoded(codes: np.ndarray, description: dict[str, Any]) -> pd.Index:
    values = list(map(_hashable, description["labels"]))
    labels = pd.Index(values, dtype=description["dtype"], tupleize_cols=False)
    if description["ordered"] is None:
        level = pd.api.extensions.take(labels.array, codes, allow_fill=True)
    else:
        level = pd.Categorical.from_codes(codes, labels, description["ordered"])
    return pd.Index(level, name=_hashable(description["name"]), tupleize_cols=False)


def _to_json(value: Any) -> str:
    return json.dumps(value, default=_tagged)


def _from_json(text: str) -> Any:
    return json.loads(text, object_hook=_untagged)


# Each kind of label that JSON lacks: its type, and how to write and read it. Subclasses first.
_KINDS: dict[str, tuple[Any, Any, Any]] = {
    "timestamp": (datetime.datetime, lambda x: x.isoformat(), pd.Timestamp),
    "date": (datetime.date, str, datetime.date.fromisoformat),
    "time": (datetime.time, str, datetime.time.fromisoformat),
    "timedelta": (datetime.timedelta, lambda x: pd.Timedelta(x).isoformat(), pd.Timedelta),
    "period": (pd.Period, lambda x: [str(x), x.freqstr], lambda x: pd.Period(*x)),
    "interval": (pd.Interval, lambda x: [x.left, x.right, x.closed], lambda x: pd.Interval(*x)),
    "decimal": (Decimal, str, Decimal),
    "uuid": (uuid.UUID, str, uuid.UUID),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
}


def _tagged(label: Any) -> Any:
    if isinstance(label, np.number | np.bool_):
        return label.item()
    for tag, (kind, write, _) in _KINDS.items():
        if isinstance(label, kind):
            return {tag: write(label)}
    raise TypeError(
        f"A fit cannot keep labels of type {type(label).__name__}, such as {label!r}. "
        "Convert them to text or numbers."
    )


def _untagged(entry: dict[str, Any]) -> Any:
    tag = next(iter(entry))
    return _KINDS[tag][2](entry[tag]) if tag in _KINDS else entry
