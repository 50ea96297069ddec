"""Credible intervals for any fit."""

import itertools
from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr

from ..inference.tree import SAMPLE_DIMS, read_group
from ..inputs.options import choice, number
from ..inputs.tables import as_list, listing


def credible_interval(
    idata: xr.DataTree,
    prob: float = 0.9,
    *,
    kind: str = "eti",
    var_names: str | Sequence[str] | None = None,
) -> pd.DataFrame:
    """Intervals that hold `prob` of the posterior: columns ``lower`` and ``upper``.

    Parameters
    ----------
    kind
        ``"eti"`` leaves equal tails outside; ``"hdi"`` is the shortest interval.
    var_names
        By default, every posterior variable. Rows are named as in ArviZ, such as ``beta[age]``.

    Examples
    --------
    >>> import bayeskit as bk
    >>> idata = bk.replicates.fit(3, [0, 1, 2, 3], counts=[500, 150, 130, 220], random_seed=1)
    >>> bk.credible_interval(idata, var_names="prevalence").round(1)
                lower  upper
    prevalence    0.3    0.4
    """
    prob = number("prob", prob, 0, 1, strict=True)
    choice("kind", kind, ("eti", "hdi"))
    posterior = read_group(idata, "posterior")
    names = as_list(var_names) or list(posterior.data_vars)
    if absent := [name for name in names if name not in posterior.data_vars]:
        raise ValueError(
            f"The posterior has no {listing(absent)}. It has {listing(posterior.data_vars)}."
        )
    return pd.concat([_intervals(posterior[name], prob, kind) for name in names])


def _intervals(variable: xr.DataArray, prob: float, kind: str) -> pd.DataFrame:
    variable = variable.transpose(..., *SAMPLE_DIMS)
    draws = variable.to_numpy().astype(float, copy=False)
    draws = draws.reshape(-1, variable.sizes["chain"] * variable.sizes["draw"])
    if kind == "hdi":
        from arviz_stats.base import array_stats

        bounds = array_stats.hdi(draws, prob, axis=-1)
    else:
        bounds = np.quantile(draws, [(1 - prob) / 2, (1 + prob) / 2], axis=-1).T
    labels = itertools.product(*(variable[dim].to_index() for dim in variable.dims[:-2]))
    rows = [f"{variable.name}[{', '.join(map(str, x))}]" if x else variable.name for x in labels]
    return pd.DataFrame(bounds, index=rows, columns=["lower", "upper"])
