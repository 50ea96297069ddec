"""The two-level normal model in PyMC."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from ...inference.labels import add_index_to_model
from ...inference.nuts import sample
from ...inference.settings import Run, Sample
from ..data import SOURCE
from .parameters import NormalPrior
from .problem import Problem, pose


def normal_model(
    items: Any, prior: NormalPrior, *, source: Any = SOURCE, detection_limit: Any = None
) -> pm.Model:
    """The PyMC model for the arguments of `fit` with a `NormalPrior`.

    Its unknowns are ``theta`` and, under heavy tails, ``spread``. Its observed variable is
    ``measurement``. Both ``theta`` and ``measurement`` are on the prior's scale.

    Examples
    --------
    >>> [x.name for x in normal_model([[1.0], [1.2]], NormalPrior(0, 4, 1, nu=5)).free_RVs]
    ['theta', 'spread']
    """
    return _build(pose(items, prior, source, detection_limit))


def _build(problem: Problem) -> pm.Model:
    prior, dims = problem.prior, ("source", "part")
    with pm.Model(coords={"part": problem.names}) as model:
        add_index_to_model(problem.items.labels, "item")
        add_index_to_model(problem.items.sources, "source")
        data = {name: pm.Data(name, x, dims=own) for name, (own, x) in problem.constants.items()}
        weights, mean, between = data["prior_weights"], data["prior_mean"], data["between"]
        if prior.independent:
            sd = pt.sqrt(pt.diagonal(between, axis1=1, axis2=2))
            theta = pm.NormalMixture("theta", weights.T, mean.T, sd.T, dims=dims)
        elif len(prior.mean) == 1:
            theta = pm.MvNormal("theta", mean[0], between[0], dims=dims)
        else:
            components = [pm.MvNormal.dist(mean[k], between[k]) for k in range(len(prior.mean))]
            theta = pm.Mixture("theta", weights[:, 0], components, dims=dims)
        root, own = pt.linalg.cholesky(data["within"]), data["item_source"]
        if np.isfinite(prior.nu).all():
            half = data["nu"] / 2 if prior.independent else data["nu"][0] / 2
            spread = pm.InverseGamma("spread", half, half, dims=problem.spread_dims)
            root = pt.sqrt(spread if prior.independent else spread[:, None])[own, :, None] * root
        observed = pm.Data("observed_measurement", problem.values, dims=("item", "part"))
        pm.MvNormal("measurement", theta[own], chol=root, observed=observed, dims=("item", "part"))
    return model


def sample_by_nuts(problem: Problem, run: Run) -> Sample:
    tree = sample(_build(problem), draws=run.draws, chains=run.chains, random_seed=run.seed)
    draws = {str(name): x.values for name, x in tree["posterior"].data_vars.items()}
    return Sample(draws, tree["sample_stats"].to_dataset().drop_attrs())
