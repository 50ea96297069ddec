"""The DataTree that every fit returns: building it, and reading it back."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
import xarray as xr

from .._version import __version__
from ..inputs.tables import listing

FORMAT_VERSION = 1
SAMPLE_DIMS = ("chain", "draw")


def draws_dataset(
    draws: Mapping[str, Any],
    dims: Mapping[str, Sequence[str]] | None = None,
    coords: Mapping[Any, Any] | None = None,
) -> xr.Dataset:
    """Arrays of shape (chain, draw, ...) as a Dataset."""
    sizes = next(iter(draws.values())).shape
    sample_coords = {
        dim: pd.RangeIndex(size) for dim, size in zip(SAMPLE_DIMS, sizes, strict=False)
    }
    return xr.Dataset(
        {name: ((*SAMPLE_DIMS, *(dims or {}).get(name, ())), x) for name, x in draws.items()},
        {**sample_coords, **(coords or {})},
    )


def provenance(sampler: str, seed: int) -> dict[str, Any]:
    return {
        "bayeskit_version": __version__,
        "format_version": FORMAT_VERSION,
        "sampler": sampler,
        "random_seed": seed,
    }


def build_tree(
    groups: Mapping[str, xr.Dataset], *, model: str, sampler: str, seed: int, **settings: Any
) -> xr.DataTree:
    """Each of `settings` becomes a JSON attribute, since NetCDF holds no dicts."""
    tree = xr.DataTree(children={name: xr.DataTree(group) for name, group in groups.items()})
    tree.attrs = {
        "model": model,
        **provenance(sampler, seed),
        **{name: json.dumps(value) for name, value in settings.items()},
    }
    return tree


def check_format(attrs: Mapping[Any, Any]) -> None:
    if attrs.get("format_version", FORMAT_VERSION) > FORMAT_VERSION:
        raise ValueError(
            f"This was saved by bayeskit {attrs.get('bayeskit_version')}, in a newer format than "
            f"bayeskit {__version__} reads. Upgrade bayeskit."
        )


def read_group(
    idata: xr.DataTree, group: str, names: Sequence[str] = (), *, source: str = "a fit or bk.sample"
) -> xr.Dataset:
    """One group of a fit, which must hold `names`. `source` says what makes such a fit."""
    if not isinstance(idata, xr.DataTree):
        raise TypeError(f"Expected the DataTree from {source}, not {type(idata).__name__}.")
    check_format(idata.attrs)
    made_by = f"a {idata.attrs['model']} fit" if "model" in idata.attrs else "a tree"
    if group == "observed_data" and group not in idata.children and "formula" in idata.attrs:
        raise ValueError("This needs the fitted rows, which a fit to a Dask table does not keep.")
    if group not in idata.children:
        raise ValueError(f"Expected the result of {source}, but got {made_by} with no {group}.")
    data = idata.children[group].to_dataset()
    if group == "posterior" and not set(SAMPLE_DIMS) <= set(data.dims):
        raise ValueError("The posterior needs chain and draw dims. Select with a list: chain=[0].")
    if absent := [name for name in names if name not in data]:
        raise ValueError(
            f"Expected the result of {source}, but got {made_by} whose {group} lacks "
            f"{listing(absent)}. It has {listing(data.data_vars)}."
        )
    return data
