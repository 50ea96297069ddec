"""The posterior of each source's composition."""

from typing import Any

import numpy as np
import xarray as xr

from ..inference.convergence import warn_unless_converged
from ..inference.settings import Run, Sample, check_draws, plan_run
from ..inference.tree import build_tree
from ..inputs.options import Seed
from .data import SOURCE
from .direct import draw_directly
from .normal import problem as normal
from .normal.fitting import fit_normal
from .normal.parameters import NormalPrior
from .problem import Problem, pose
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
    sample = _sample(problem, run)
    sample = sample._replace(draws={"theta": np.exp(sample.draws["log_theta"]), **sample.draws})
    data, coords = data_groups(problem)
    return build_tree(MODEL, run, sample, data, _DIMS, coords, prior=prior_record(problem))


def _sample(problem: Problem, run: Run) -> Sample:
    if run.sampler == "auto" and problem.alpha is not None:
        draws = draw_directly(problem.totals, problem.alpha, problem.concentration, run)
        if draws is not None:
            return Sample(draws)
    from .model import sample_by_nuts

    sample = sample_by_nuts(problem, run)
    warn_unless_converged(sample, advice="Try more draws, or a prior from estimate_prior.")
    return sample
