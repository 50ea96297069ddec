"""The posterior of each source's true measurements."""

import xarray as xr

from ...inference.settings import Run, check_draws
from ...inference.tree import build_tree
from ...inputs.options import generator
from ..storage import labelled_groups
from .exact import draw_exactly
from .problem import MODEL, Problem


def fit_normal(problem: Problem, run: Run) -> xr.DataTree:
    check_draws(
        run, 2 * len(problem.items.sources) * len(problem.names), "values of theta and spread"
    )
    if run.sampler == "auto":
        sample = run.in_chains(draw_exactly(problem, run.chains * run.draws, generator(run.seed)))
    else:
        from .model import sample_by_nuts

        sample = sample_by_nuts(problem, run)
    data, coords = labelled_groups(
        problem.items, problem.names, "measurement", problem.values, problem.constants
    )
    dims = {"theta": ("source", "part"), "spread": problem.spread_dims}
    prior = {"scale": problem.prior.scale, "independent": problem.prior.independent}
    return build_tree(MODEL, run, sample, data, dims, coords, prior=prior)
