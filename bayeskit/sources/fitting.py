"""The posterior of each source's composition."""

from typing import Any

import numpy as np
import xarray as xr

from ..inference.nuts import warn_unless_converged
from ..inference.settings import check_draws, plan_run
from ..inference.tree import build_tree, draws_dataset
from ..inputs.options import Seed
from .data import SOURCE
from .direct import draw_directly
from .normal import problem as normal
from .normal.fitting import fit_normal
from .normal.parameters import NormalPrior
from .problem import pose
from .storage import MODEL, data_groups, prior_record

_DIMS = {
    **dict.fromkeys(["theta", "log_theta"], ("source", "part")),
    **dict.fromkeys(["alpha", "alpha_mean"], ("part",)),
    "concentration": ("source",),
}


def fit(
    items: Any,
    prior: Any,
    *,
    source: Any = SOURCE,
    detection_limit: Any = None,
    draws: int = 1000,
    chains: int = 4,
    sampler: str = "auto",
    random_seed: Seed = None,
) -> xr.DataTree:
    """The posterior of ``theta`` and ``log_theta``, along ``source`` and ``part``.

    Under a `Gamma` prior it also holds each source's ``concentration``. With
    ``DirichletPrior(None)`` it holds ``alpha``, which NUTS learns from all the sources together.
    With a `NormalPrior` it holds ``theta`` and, under heavy tails, ``spread``.
    Items with no source column share one source. For the rest, see `bayes_factor`.

    Examples
    --------
    >>> from bayeskit.sources import DirichletPrior
    >>> idata = fit([[20, 80], [22, 78]], DirichletPrior([1, 1], 500), random_seed=1)
    >>> idata.posterior["theta"].mean(["chain", "draw"]).round(2).values.tolist()
    [[0.21, 0.79]]
    """
    run = plan_run(draws, chains, sampler, random_seed)
    prior = getattr(prior, "prior", prior)  # a learned system's own
    if isinstance(prior, NormalPrior):
        return fit_normal(normal.pose(items, prior, source, detection_limit), run)
    problem = pose(items, prior, source, detection_limit)
    check_draws(run, 2 * problem.totals.logs.size, "values of theta and its log")
    found, groups = None, {}
    if run.sampler == "auto" and problem.alpha is not None:
        found = draw_directly(problem.totals, problem.alpha, problem.concentration, run)
    if found is None:
        from .model import sample_by_nuts

        groups = sample_by_nuts(problem, run)
        sampled = groups.pop("posterior")
        found = {str(x): sampled[x].values for x in sampled if x != "theta" and "__" not in str(x)}
    data, coords = data_groups(problem)
    posterior = draws_dataset({"theta": np.exp(found["log_theta"]), **found}, _DIMS, coords)
    if groups:
        advice = "Try more draws, or a prior from estimate_prior."
        warn_unless_converged(groups | {"posterior": posterior.drop_vars("theta")}, advice=advice)
    return build_tree(
        {"posterior": posterior, **groups, **data},
        model=MODEL,
        sampler="nuts" if groups else "direct",
        seed=run.seed,
        prior=prior_record(problem),
    )
