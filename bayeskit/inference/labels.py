"""Any pandas index in a form that PyMC and NetCDF can hold, and back again.

A plain index (numbers, text, naive dates) is its dimension's own coordinate. For any other, that
coordinate counts positions, `<dim>_codes` has a column of codes for each level, and the
coordinate `<dim>_level` describes each level, labels included, in JSON.
"""

import datetime
import json
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr


def store_index(index: pd.Index, dim: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """The coordinate of `dim`, and the further variables that `read_index` needs beside it."""
    if _is_plain(index):
        return {dim: (dim, index, {"index_name": _to_json(index.name)})}, {}
    levels = (index.get_level_values(level) for level in range(index.nlevels))
    codes, descriptions = zip(*map(_coded, levels), strict=True)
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
        return data[dim].to_index().rename(_from_json(data[dim].attrs.get("index_name", "null")))
    codes, descriptions = data[f"{dim}_codes"].to_numpy(), data[f"{dim}_level"].to_numpy()
    levels = list(map(_decoded, codes.T, descriptions))
    return pd.MultiIndex.from_arrays(levels) if len(levels) > 1 else levels[0]


def _is_plain(index: pd.Index) -> bool:
    if isinstance(index.dtype, np.dtype) and index.dtype.kind in "ifM":
        return True
    return index.inferred_type == "string" and not index.hasnans


def _coded(level: pd.Index) -> tuple[np.ndarray, str]:
    categorical = isinstance(level, pd.CategoricalIndex)
    codes, labels = (level.codes, level.categories) if categorical else pd.factorize(level)
    description = {
        "name": level.name,
        "dtype": str(labels.dtype),
        "ordered": level.ordered if categorical else None,
        "labels": labels.tolist(),
    }
    return codes, _to_json(description)


def _decoded(codes: np.ndarray, text: str) -> pd.Index:
    description = _from_json(text)
    values = [tuple(label) if isinstance(label, list) else label for label in description["labels"]]
    labels = pd.Index(values, dtype=description["dtype"], tupleize_cols=False)
    if description["ordered"] is None:
        level = pd.api.extensions.take(labels.array, codes, allow_fill=True)
    else:
        level = pd.Categorical.from_codes(codes, labels, description["ordered"])
    return pd.Index(level, name=description["name"], tupleize_cols=False)


def _to_json(value: Any) -> str:
    return json.dumps(value, default=_tagged)


def _from_json(text: str) -> Any:
    return json.loads(text, object_hook=_untagged)


def _tagged(label: Any) -> Any:
    match label:
        case datetime.datetime():
            return {"timestamp": label.isoformat()}
        case datetime.date():
            return {"date": label.isoformat()}
        case datetime.timedelta():
            return {"timedelta": pd.Timedelta(label).isoformat()}
        case pd.Interval():
            return {"interval": [label.left, label.right, label.closed]}
        case np.number() | np.bool_():
            return label.item()
    return str(label)


def _untagged(entry: dict[str, Any]) -> Any:
    match entry:
        case {"timestamp": text}:
            return pd.Timestamp(text)
        case {"date": text}:
            return datetime.date.fromisoformat(text)
        case {"timedelta": text}:
            return pd.Timedelta(text)
        case {"interval": parts}:
            return pd.Interval(*parts)
    return entry
