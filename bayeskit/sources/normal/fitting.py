"""The posterior of each source's true measurements."""

import numpy as np
import xarray as xr

from ...inference.nuts import sample
from ...inference.settings import Run, check_draws
from ...inference.tree import build_tree, draws_dataset
from ..storage import labelled_groups
from .exact import draw_exactly
from .problem import MODEL, Problem


def fit_normal(problem: Problem, run: Run) -> xr.DataTree:
    check_draws(
        run, 2 * len(problem.items.sources) * len(problem.names), "values of theta and spread"
    )
    groups = {}
    if run.sampler == "auto":
        drawn = draw_exactly(problem, run.chains * run.draws, np.random.default_rng(run.seed))
        found = {name: x.reshape(run.chains, run.draws, *x.shape[1:]) for name, x in drawn.items()}
    else:
        from .model import build

        tree = sample(build(problem), draws=run.draws, chains=run.chains, random_seed=run.seed)
        found = {str(name): x.values for name, x in tree["posterior"].data_vars.items()}
        groups["sample_stats"] = tree["sample_stats"].to_dataset().drop_attrs()
    data, coords = labelled_groups(
        problem.items, problem.names, "measurement", problem.values, problem.constants
    )
    posterior = draws_dataset(
        found, {"theta": ("source", "part"), "spread": problem.spread_dims}, coords
    )
    return build_tree(
        {"posterior": posterior, **groups, **data},
        model=MODEL,
        sampler="nuts" if groups else "direct",
        seed=run.seed,
        prior={"scale": problem.prior.scale, "independent": problem.prior.independent},
    )
