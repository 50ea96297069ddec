"""Leave-one-out cross-validation, a block of observations at a time."""

import math
from collections.abc import Callable
from typing import Any

import arviz_stats
import numpy as np
import xarray as xr
from arviz_stats.utils import ELPDDataLOO

from ..inference.blocks import blocks, progress_bar
from ..inference.cautions import warn
from ..inference.checking import flat_draws
from ..inference.tree import SAMPLE_DIMS, read_group
from ..inputs.tables import listing
from .families import find_checks
from .pareto import leave_one_out


def loo(idata: xr.DataTree, *, var_name: str | None = None) -> ELPDDataLOO:
    """ArviZ's Pareto-smoothed LOO, in bounded memory. The result goes into ``az.compare``.

    A fit of bayeskit's own models needs no `add_checks`. Equal observations are scored once, and
    a row with ``counts`` stands for that many individuals. Any other model needs its
    ``log_likelihood`` group, and `var_name` if that has several variables.

    Examples
    --------
    >>> import bayeskit as bk
    >>> loo(bk.replicates.fit(3, [0, 1, 2, 3], counts=[500, 150, 130, 220])).n_data_points
    1000
    """
    template, units, places, log_likelihood = _observations(idata, var_name)
    posterior = read_group(idata, "posterior")
    count = math.prod(posterior.sizes[dim] for dim in SAMPLE_DIMS)
    if count < 25 or not units:
        raise ValueError("LOO needs at least one observation and 25 draws.")
    efficiency = 1.0
    if posterior.sizes["chain"] > 1:
        sizes = arviz_stats.ess(posterior, method="mean").values()
        efficiency = np.nanmean(np.hstack([x.values.ravel() for x in sizes])) / count
    scores = np.empty((3, units))
    with progress_bar("Leaving out", units) as bar:
        for block in blocks(units, count, size=64_000):
            scores[:, block] = leave_one_out(log_likelihood(block), efficiency)
            bar.update(block.stop - block.start)
    elpd, shape, within = scores if places is None else scores[:, places]
    good = min(1 - 1 / math.log10(count), 0.7)
    if unreliable := int((shape > good).sum()):
        warn(
            f"LOO is unreliable for {unreliable:,} of {len(elpd):,} observations, whose Pareto k "
            f"is above {good:.2f}: each sways the fit too much. Look at them in pareto_k: they "
            "may be outliers, or all that some parameter rests on."
        )
    return ELPDDataLOO(
        elpd=float(elpd.sum()),
        se=float(np.sqrt(len(elpd) * elpd.var(ddof=1)) if len(elpd) > 1 else 0),
        p=float((within - elpd).sum()),
        n_samples=count,
        n_data_points=len(elpd),
        scale="log",
        warning=bool(unreliable),
        good_k=good,
        elpd_i=template.copy(data=elpd.reshape(template.shape)),
        pareto_k=template.copy(data=shape.reshape(template.shape)),
    )


def loo_pit(idata: xr.DataTree) -> xr.Dataset:
    """``az.loo_pit`` on the result of `add_checks`, also where an observation has several parts.

    ArviZ's own needs a log-likelihood for every number, but a composition has one in all.
    """
    source = "bk.add_checks"
    predicted = read_group(idata, "posterior_predictive", source=source)
    logs, tree = read_group(idata, "log_likelihood", source=source), idata.copy()
    tree["log_likelihood"] = xr.Dataset({x: logs[x].broadcast_like(predicted[x]) for x in logs})
    return arviz_stats.loo_pit(tree)


def _observations(
    idata: xr.DataTree, name: str | None
) -> tuple[xr.DataArray, int, np.ndarray | None, Callable[[slice], np.ndarray]]:
    """The observations' labels, and the distinct ones as in `Checks`."""
    checks = find_checks(idata)
    if checks and name in (None, checks.observed.name):
        draws, observed = flat_draws(read_group(idata, "posterior")), checks.observed
        template = observed.isel(dict.fromkeys(observed.dims[1:], 0), drop=True)
        return template, checks.units, checks.places, lambda x: checks.log_likelihood(draws, x)
    group = read_group(idata, "log_likelihood", source="bk.add_checks(idata, model)")
    names: list[Any] = [x for x in group.data_vars if name in (None, x)]
    if len(names) != 1:
        raise ValueError(f"Choose one of {listing(group.data_vars)} with var_name=.")
    values = flat_draws(group[names])[names[0]]
    values = values.reshape(len(values), -1)
    template = group[names[0]].isel(chain=0, draw=0, drop=True)
    return template, values.shape[1], None, lambda block: values[:, block].T
