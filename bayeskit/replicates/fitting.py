"""Estimating the three rates: the whole posterior, or its peak."""

from dataclasses import asdict
from typing import Any

import numpy as np
import xarray as xr

from ..inference.cautions import warn
from ..inference.convergence import warn_unless_converged
from ..inference.settings import Run, Sample, plan_run
from ..inference.tree import build_tree
from ..inputs.options import Seed
from .data import Cells, count_cells, read_rows, warn_if_unidentified
from .direct import draw_directly
from .estimation import maximise
from .parameters import DEFAULT_PRIOR, Prior, Rates, prior_shapes, rates_kind
from .storage import MODEL, data_groups


def fit(
    tests: Any,
    positives: Any,
    truth: Any = None,
    counts: Any = None,
    prior: Prior = DEFAULT_PRIOR,
    *,
    dependent: bool = False,
    draws: int = 1000,
    chains: int = 4,
    sampler: str = "auto",
    random_seed: Seed = None,
) -> xr.DataTree:
    """The posterior of the prevalence and the test's two error rates.

    Tests are taken to be alike and, unless `dependent`, to err independently given the true state.

    Parameters
    ----------
    tests, positives
        For each individual, how many tests were done and how many were positive. A single
        number stands for every row. A Series' index labels the results.
    truth
        True states where they are known (0/1, yes/no and so on), blank elsewhere.
    counts
        How many individuals each row stands for.
    dependent
        Individuals differ in how hard they are to test, so positives are beta-binomial. It adds
        ``false_positive_correlation`` and ``false_negative_correlation``.
    sampler
        ``"auto"`` draws in NumPy, checks the draws, and goes over to NUTS if they fail.
        ``"nuts"`` always uses NUTS on `pooled_model`. ``attrs["sampler"]`` says which ran.

    Returns
    -------
    ArviZ data whose posterior holds ``prevalence``, ``false_positive_rate`` and
    ``false_negative_rate``.

    Examples
    --------
    >>> idata = fit(3, [0, 1, 2, 3], counts=[500, 150, 130, 220], random_seed=1)
    >>> round(float(idata.posterior["prevalence"].mean()), 2)
    0.36
    """
    run, shapes = plan_run(draws, chains, sampler, random_seed), prior_shapes(prior, dependent)
    rows = read_rows(tests, positives, truth, counts)
    cells = count_cells(rows)
    warn_if_unidentified(cells, dependent)
    sample = sample_cells(cells, shapes, run)
    _warn_if_pressed_against_the_cut(sample)
    return build_tree(MODEL, run, sample, data_groups(rows, shapes), prior=asdict(prior))


def fit_map(
    tests: Any,
    positives: Any,
    truth: Any = None,
    counts: Any = None,
    prior: Prior = DEFAULT_PRIOR,
    *,
    dependent: bool = False,
) -> Any:
    """The rates that maximise the likelihood times the error rates' priors.

    It takes the same data as `fit`. The prevalence's prior plays no part, a Beta shape below 1
    counts as 1 since it has no mode, and neither error rate exceeds 1/2. It returns
    `Rates`, or `DependentRates` if `dependent`.

    Examples
    --------
    >>> round(fit_map(3, [0, 1, 2, 3], counts=[500, 150, 130, 220]).prevalence, 2)
    0.36
    """
    shapes = prior_shapes(prior, dependent)
    cells = count_cells(read_rows(tests, positives, truth, counts))
    warn_if_unidentified(cells, dependent)
    return maximise(cells, shapes)


def _warn_if_pressed_against_the_cut(sample: Sample) -> None:
    for name in Rates._fields[1:]:
        draws = sample.draws[name]
        # A posterior that the cut stops short is exponential, with its mean one sd from the cut.
        if 0.5 - draws.mean() < min(0.02, 1.3 * draws.std()):
            warn(
                f"The {name} is pressed against its limit of 1/2: the data or the prior would put "
                "it higher. Check that results and true states are not coded backwards, and that "
                "the prior is on the error rate, not on the sensitivity or specificity."
            )


def sample_cells(cells: Cells, shapes: np.ndarray, run: Run) -> Sample:
    if run.sampler == "auto" and (rates := draw_directly(cells, shapes, run)) is not None:
        return Sample(dict(zip(rates_kind(len(shapes))._fields, rates, strict=True)))
    from .model import sample_by_nuts

    sample = sample_by_nuts(cells, shapes, run)
    other = "sampler='auto'" if run.sampler == "nuts" else "a more informative prior"
    warn_unless_converged(sample, advice=f"Try more draws, or {other}.")
    return sample


def posterior_rates(cells: Cells, shapes: np.ndarray, seed: int) -> np.ndarray:
    """Draws of shape (rates, draws) under the default settings, for methods that refit."""
    sample = sample_cells(cells, shapes, plan_run(1000, 4, "auto", seed))
    return np.stack([x.ravel() for x in sample.draws.values()])
