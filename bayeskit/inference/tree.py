"""The DataTree that every fit returns: building it, and reading it back."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from .._version import __version__
from ..inputs.options import Seed, generator
from ..inputs.tables import listing
from .settings import Run, Sample

FORMAT_VERSION = 1
SAMPLE_DIMS = ("chain", "draw")


def provenance(sampler: str, seed: int) -> dict[str, Any]:
    return {
        "bayeskit_version": __version__,
        "format_version": FORMAT_VERSION,
        "sampler": sampler,
        "random_seed": seed,
    }


def build_tree(
    model: str,
    run: Run,
    sample: Sample,
    data: Mapping[str, xr.Dataset],
    dims: Mapping[str, Sequence[str]] | None = None,
    coords: Mapping[Any, Any] | None = None,
    **settings: Any,
) -> xr.DataTree:
    """`dims` gives the variables' dims after chain and draw, and `coords` their labels.

    Each of `settings` becomes a JSON attribute, since NetCDF holds no dicts.
    """
    posterior = xr.Dataset(
        {
            name: ((*SAMPLE_DIMS, *(dims or {}).get(name, ())), x)
            for name, x in sample.draws.items()
        },
        {"chain": pd.RangeIndex(run.chains), "draw": pd.RangeIndex(run.draws), **(coords or {})},
    )
    groups = {"posterior": posterior, "sample_stats": sample.stats, **data}
    tree = xr.DataTree(children={name: xr.DataTree(x) for name, x in groups.items() if x})
    tree.attrs = {
        "model": model,
        **provenance("nuts" if sample.stats else "direct", run.seed),
        **{name: json.dumps(value) for name, value in settings.items()},
    }
    return tree


def later_generator(idata: xr.DataTree, random_seed: Seed, stream: int) -> np.random.Generator:
    """By default from the fit's seed. Its very stream would tie new noise to the fit's draws."""
    seed = idata.attrs.get("random_seed", 0) if random_seed is None else random_seed
    return generator(seed, stream)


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
    if group == "observed_data" and group not in idata.children and "model" in idata.attrs:
        raise ValueError("This needs the fitted rows, which this fit lacks. A Dask fit keeps none.")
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
