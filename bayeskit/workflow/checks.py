"""Adding the groups that ArviZ's predictive checks, LOO and sensitivity analysis need."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from ..inference.blocks import blocks
from ..inference.cautions import warn
from ..inference.checking import Checks, Draws, flat_draws
from ..inference.parallel import in_blocks, in_threads
from ..inference.tree import SAMPLE_DIMS, later_generator, read_group
from ..inputs.options import Seed, choice, seed_number, whole_number
from ..inputs.tables import as_list, listing
from .families import find_checks

GROUPS = ("prior", "prior_predictive", "posterior_predictive", "log_likelihood", "log_prior")
MAX_ADDED = 250_000_000
_PRIOR_DRAWS, _BLOCK = 500, 64_000
_IMPROPER = (
    "The prior is improper and cannot be drawn from: prior and prior_predictive are left out."
)


def add_checks(
    idata: xr.DataTree,
    model: Any = None,
    *,
    groups: str | Sequence[str] = GROUPS,
    draws: int | None = None,
    random_seed: Seed = None,
) -> xr.DataTree:
    """A new tree with prior and predictive draws, and the log-likelihood and log-prior.

    Rows with ``counts`` become individuals in the new groups and in ``observed_data``, and those
    with no tests are left out. Scores still come back on the original rows.

    Parameters
    ----------
    model
        The PyMC model that was sampled. A result of any ``fit`` needs none, and compiles nothing.
    groups
        Which of ``prior``, ``prior_predictive``, ``posterior_predictive``, ``log_likelihood`` and
        ``log_prior`` to add.
    draws
        Keep this many draws a chain, evenly spaced, in the whole new tree.
    random_seed
        By default it follows from the fit's, so that calls agree.

    Examples
    --------
    >>> import bayeskit as bk
    >>> idata = add_checks(bk.replicates.fit(3, [0, 1, 3], counts=[20, 5, 10]))
    >>> idata.posterior_predictive["positives"].shape
    (4, 1000, 35)
    """
    wanted = {choice("Each of groups", name, GROUPS) for name in as_list(groups)}
    read_group(idata, "posterior")
    _check_size(tree := _thinned(idata, draws), wanted)
    checks = find_checks(idata)
    if checks is None and model is None:
        raise ValueError("This tree is not from one of bayeskit's own models. Pass model= too.")
    rng, posterior = later_generator(idata, random_seed, 2), read_group(tree, "posterior")
    added: dict[str, xr.Dataset] = {}
    if model is not None:
        added = _by_pymc(tree, model, wanted, rng)
    elif checks and "model" in idata.attrs:
        added = _prior_groups(checks, posterior, wanted, rng)
    elif wanted & {"prior", "prior_predictive", "log_prior"}:
        warn("Only the model knows this fit's prior. For the prior's groups, pass model= too.")
    if checks and (model is None or checks.constants is not None):
        own = _likelihood_groups(checks, posterior, added.get("prior"), wanted, rng)
        if checks.constants is not None:
            tree["constant_data"], own["observed_data"] = checks.constants, checks.observed
            added["observed_data"] = tree["observed_data"].to_dataset()
        for name, variable in own.items():
            others = added.get(name, xr.Dataset()).drop_dims(checks.observed.dims, errors="ignore")
            added[name] = others.assign({variable.name: variable})
    for name, group in added.items():
        if name in wanted or name == "observed_data":
            tree[name] = xr.DataTree(group)
    return tree


def _thinned(idata: xr.DataTree, draws: int | None) -> xr.DataTree:
    tree, available = idata.copy(), idata["posterior"].sizes["draw"]
    if draws is not None and whole_number("draws", draws) < available:
        kept = np.linspace(0, available - 1, draws).astype(int)
        for name, group in idata.children.items():
            if "draw" in group.dims and not name.startswith(("prior", "warmup")):
                tree[name] = xr.DataTree(group.to_dataset().isel(draw=kept))
    return tree


def _check_size(tree: xr.DataTree, wanted: set[str]) -> None:
    count = math.prod(tree["posterior"].sizes[dim] for dim in SAMPLE_DIMS)
    observed, constants = (
        tree.children.get(x, xr.DataTree()).to_dataset() for x in ("observed_data", "constant_data")
    )
    size = sum(x.size for x in observed.values())
    if "counts" in constants and "individual" in observed.dims:  # rows will become individuals
        size = size * int(constants["counts"].sum()) // observed.sizes["individual"]
    each = count * len(wanted & {"posterior_predictive", "log_likelihood"})
    each += min(count, _PRIOR_DRAWS) * ("prior_predictive" in wanted)
    if (total := each * size) > MAX_ADDED:
        fitting = int(tree["posterior"].sizes["draw"] * MAX_ADDED / total / 1.5)
        raise ValueError(
            f"The checks would hold {total:,} numbers, past the limit of {MAX_ADDED:,}. Ask for "
            f"fewer with draws={max(fitting, 1)}, or with groups=. bk.loo needs none of them."
        )


def _prior_groups(
    checks: Checks, posterior: xr.Dataset, wanted: set[str], rng: np.random.Generator
) -> dict[str, xr.Dataset]:
    added, shape = {}, tuple(posterior.sizes[dim] for dim in SAMPLE_DIMS)
    if wanted & {"prior", "prior_predictive"}:
        count = min(math.prod(shape), _PRIOR_DRAWS)
        if (draws := checks.draw_prior(rng, count)) is None:
            warn(_IMPROPER)
        else:
            coords = posterior.drop_vars(SAMPLE_DIMS).coords.assign(
                chain=[0], draw=np.arange(count)
            )
            added["prior"] = xr.Dataset(
                {
                    name: (x.dims, draws[str(name)][None])
                    for name, x in posterior.items()
                    if name in draws
                },
                coords,
            )
    if "log_prior" in wanted:
        logs = {
            name: ((*SAMPLE_DIMS, *dims), values.reshape(*shape, *values.shape[1:]))
            for name, (dims, values) in checks.log_prior(flat_draws(posterior)).items()
        }
        group = xr.Dataset(logs)
        added["log_prior"] = group.assign_coords({dim: posterior[dim] for dim in group.dims})
    return added


def _likelihood_groups(
    checks: Checks,
    posterior: xr.Dataset,
    prior: xr.Dataset | None,
    wanted: set[str],
    rng: np.random.Generator,
) -> dict[str, xr.DataArray]:
    added = {}
    for name, group in (("prior_predictive", prior), ("posterior_predictive", posterior)):
        if name in wanted and group is not None:
            added[name] = _labelled(
                _predicted(checks, flat_draws(group), rng), group, checks.observed
            )
    if "log_likelihood" in wanted:
        draws = flat_draws(posterior)
        values = np.empty((checks.units, len(next(iter(draws.values())))))

        def fill(block: slice) -> None:
            values[block] = checks.log_likelihood(draws, block)

        in_blocks("Weighing", fill, *values.shape, size=_BLOCK)
        values = values if checks.places is None else values[checks.places]
        added["log_likelihood"] = _labelled(values.T, posterior, checks.observed)
    return added


def _predicted(checks: Checks, draws: Draws, rng: np.random.Generator) -> np.ndarray:
    count, observed = len(next(iter(draws.values()))), checks.observed
    values = np.empty((count, *observed.shape), float if observed.dtype.kind == "f" else np.int64)

    def fill(block: slice, own: np.random.Generator) -> None:
        values[block] = checks.generate(own, {name: x[block] for name, x in draws.items()})

    parts = list(blocks(count, observed.size, size=_BLOCK))
    seeds = np.random.SeedSequence(seed_number(rng)).spawn(len(parts))
    # SFC64 is NumPy's quickest generator, and drawing is most of the work.
    in_threads(fill, parts, (np.random.Generator(np.random.SFC64(x)) for x in seeds))
    return values


def _labelled(values: np.ndarray, group: xr.Dataset, observed: xr.DataArray) -> xr.DataArray:
    dims = observed.dims[: values.ndim - 1]
    coords = {dim: group[dim] for dim in SAMPLE_DIMS} | {dim: observed[dim] for dim in dims}
    return xr.DataArray(
        values.reshape(list(map(len, coords.values()))), coords, list(coords), observed.name
    )


def _by_pymc(
    tree: xr.DataTree, model: Any, wanted: set[str], rng: np.random.Generator
) -> dict[str, xr.Dataset]:
    import pymc as pm

    if not isinstance(model, pm.Model):
        raise TypeError(f"model must be a PyMC model, not {type(model).__name__}.")
    # PyMC would draw a missing variable from its prior without a word.
    if absent := [x.name for x in model.free_RVs if x.name not in tree["posterior"]]:
        raise ValueError(
            f"The posterior lacks {listing(absent)}. Is this the model that was sampled?"
        )
    stored = read_group(tree, "observed_data") if "observed_data" in tree else xr.Dataset()
    for name, values in pm.backends.arviz.find_observations(model).items():
        if (
            name in stored
            and stored[name].shape == values.shape
            and not np.allclose(stored[name], values, equal_nan=True)
        ):
            raise ValueError(
                f"The model's observed {name} differs from the fit's. Is it the right model?"
            )
    added, options = {}, {"model": model, "progressbar": False, "extend_inferencedata": False}
    if wanted & {"prior", "prior_predictive"}:
        count = min(math.prod(tree["posterior"].sizes[dim] for dim in SAMPLE_DIMS), _PRIOR_DRAWS)
        try:
            drawn = pm.sample_prior_predictive(count, model=model, random_seed=rng)
            added = {name: x.to_dataset() for name, x in drawn.children.items() if "prior" in name}
        except NotImplementedError:
            warn(_IMPROPER)
    if "posterior_predictive" in wanted:
        free = [x.name for x in model.free_RVs]
        drawn = pm.sample_posterior_predictive(tree, freeze_vars=free, random_seed=rng, **options)
        added["posterior_predictive"] = drawn["posterior_predictive"].to_dataset()
    if "log_likelihood" in wanted:
        added["log_likelihood"] = pm.compute_log_likelihood(tree, **options)
    if "log_prior" in wanted:
        added["log_prior"] = pm.stats.compute_log_prior(tree, **options)
    return added
