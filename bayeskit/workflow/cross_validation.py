"""Leave-one-out cross-validation, a block of observations at a time."""

import math
from collections.abc import Callable
from typing import Any

import arviz_stats
import numpy as np
import xarray as xr
from arviz_stats.utils import ELPDDataLOO

from ..inference.cautions import warn
from ..inference.checking import flat_draws
from ..inference.parallel import in_blocks
from ..inference.tree import SAMPLE_DIMS, read_group
from ..inputs.options import generator
from ..inputs.tables import listing
from .families import find_checks
from .pareto import leave_one_out, smoothed_weights

_BLOCK, _ARVIZ_SEED = 128_000, 214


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
    count, efficiency = _draws_and_efficiency(idata, units)
    scores = np.empty((3, units))

    def fill(block: slice) -> None:
        scores[:, block] = leave_one_out(log_likelihood(block), efficiency)

    in_blocks("Leaving out", fill, units, count, size=_BLOCK)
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
    predicted, logs, observed = (
        read_group(idata, group, source="bk.add_checks")
        for group in ("posterior_predictive", "log_likelihood", "observed_data")
    )
    xr.align(predicted, logs, observed, join="exact", copy=False)
    count, efficiency = _draws_and_efficiency(idata, len(logs))
    found = {}
    for name in logs:
        shared = [dim for dim in observed[name].dims if dim in logs[name].dims]
        seen = observed[name].transpose(*shared, ...)
        own = logs[name].transpose(*shared, *SAMPLE_DIMS).values.reshape(-1, count)
        new = predicted[name].transpose(*seen.dims, *SAMPLE_DIMS).values
        values = _pit(
            seen.values.reshape(len(own), -1), new.reshape(len(own), -1, count), own, efficiency
        )
        found[name] = seen.copy(data=values.reshape(seen.shape)).transpose(*observed[name].dims)
    return xr.Dataset(found)


def _pit(seen: np.ndarray, new: np.ndarray, logs: np.ndarray, efficiency: float) -> np.ndarray:
    """`seen` is (observations, parts), `new` adds draws, and `logs` is (observations, draws)."""
    values = generator(_ARVIZ_SEED).random(seen.shape)  # where each falls among its ties

    def fill(block: slice) -> None:
        weights = smoothed_weights(logs[block], efficiency)[..., None]
        below, tied = (test(new[block], seen[block, :, None]) for test in (np.less, np.equal))
        values[block] = (below @ weights)[..., 0] + values[block] * (tied @ weights)[..., 0]

    in_blocks("Leaving out", fill, len(seen), new[0].size, size=_BLOCK)
    return values


def _draws_and_efficiency(idata: xr.DataTree, observations: int) -> tuple[int, float]:
    posterior = read_group(idata, "posterior")
    count = math.prod(posterior.sizes[dim] for dim in SAMPLE_DIMS)
    if count < 25 or not observations:
        raise ValueError("LOO needs at least one observation and 25 draws.")
    if posterior.sizes["chain"] == 1:
        return count, 1.0
    sizes = arviz_stats.ess(posterior, method="mean").values()
    return count, np.nanmean(np.hstack([x.values.ravel() for x in sizes])) / count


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
