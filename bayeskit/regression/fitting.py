"""Fitting a regression, from a formula or a matrix."""

from typing import Any

import numpy as np
import xarray as xr

from ..inference.convergence import warn_unless_converged
from ..inference.settings import Run, Sample, check_draws, plan_run
from ..inference.tree import build_tree
from ..inputs.options import Seed, generator
from ..inputs.partitions import is_partitioned
from .exact import draw_exactly
from .families import NORMAL, find_family
from .parameters import Prior
from .problem import Problem, pose, pose_matrix
from .storage import MODEL, data_groups, prior_record


def fit(
    formula: str,
    data: Any,
    prior: Prior | None = None,
    family: str = "normal",
    *,
    offset: Any = None,
    trials: Any = None,
    drop_missing: bool = False,
    draws: int = 1000,
    chains: int = 4,
    sampler: str = "auto",
    random_seed: Seed = None,
) -> xr.DataTree:
    """The posterior of a regression given by a formula, such as ``"y ~ x * group + poly(z, 2)"``.

    Parameters
    ----------
    data
        A pandas, Polars or Dask table, or a dict of columns. Text columns are categories.
    prior
        By default it scales with the data; `prior_summary` shows it.
    family
        ``"normal"``, ``"student_t"``, ``"bernoulli"``, ``"binomial"`` (logit link), ``"poisson"``
        or ``"negative_binomial"`` (log link).
    offset, trials
        A column's name, an expression such as ``"log(years)"``, or values. The offset is added
        to the linear predictor; `trials` is for the binomial family.
    drop_missing
        Leave out rows with missing values, and say which. By default they are an error.

    Returns
    -------
    ArviZ data whose posterior holds ``beta``, along ``term``, and the family's ``sigma``, ``nu``
    or ``alpha``.

    Examples
    --------
    >>> data = {"x": [1, 2, 3, 4, 5, 6], "y": [2.1, 3.9, 6.2, 7.9, 10.1, 11.9]}
    >>> idata = fit("y ~ x", data, random_seed=1)
    >>> round(float(idata.posterior["beta"].sel(term="x").mean()), 1)
    2.0
    """
    from .formula import read_training, recipe_to_record

    run, found = plan_run(draws, chains, sampler, random_seed), find_family(family)
    if is_partitioned(data):
        from .partitioned import pose_partitioned

        if run.sampler == "nuts" or trials is not None:
            raise ValueError("A Dask table takes no trials=, and cannot be sampled by NUTS.")
        problem, recipe = pose_partitioned(
            formula, data, prior, found, offset, drop_missing=drop_missing
        )
        return _fit(problem, run, formula=recipe_to_record(recipe))
    design, y, recipe = read_training(
        formula, data, found, offset, trials, drop_missing=drop_missing
    )
    return _fit(pose(design, y, found, prior), run, formula=recipe_to_record(recipe))


def fit_matrix(
    X: Any,
    y: Any,
    prior: Prior | None = None,
    *,
    family: str = "normal",
    offset: Any = None,
    trials: Any = None,
    draws: int = 1000,
    chains: int = 4,
    sampler: str = "auto",
    random_seed: Seed = None,
) -> xr.DataTree:
    """As `fit`, for a design matrix of rows by terms, with `offset` and `trials` as values.

    No column is added: a column of ones is the intercept. Columns with no names are called
    ``x0``, ``x1`` and so on by position, and the column of ones ``Intercept``.
    """
    run = plan_run(draws, chains, sampler, random_seed)
    return _fit(pose_matrix(X, y, prior, family, offset, trials), run)


def _fit(problem: Problem, run: Run, **settings: Any) -> xr.DataTree:
    terms = problem.design.terms
    check_draws(run, len(terms), "terms")
    coords = xr.Coordinates({"term": np.array(terms, object)})
    sample, data = _sample(problem, run), data_groups(problem, coords)
    settings = {"prior": prior_record(problem), **settings}
    tree = build_tree(MODEL, run, sample, data, {"beta": ["term"]}, coords, **settings)
    tree.attrs["family"] = problem.family.name
    return tree


def _sample(problem: Problem, run: Run) -> Sample:
    if run.sampler == "auto" and problem.family is NORMAL:
        return run.in_chains(draw_exactly(problem, run.chains * run.draws, generator(run.seed)))
    from .direct import draw_directly
    from .laplace import approximate

    posterior = approximate(problem)
    if run.sampler == "auto" and (draws := draw_directly(posterior, run)) is not None:
        return run.in_chains(draws)
    from .model import sample_by_nuts

    sample = sample_by_nuts(posterior, run)
    warn_unless_converged(sample, advice="Try more draws, or a more informative prior.")
    return sample
