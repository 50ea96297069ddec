"""Estimating the three rates: the whole posterior, or its peak."""

from dataclasses import asdict
from typing import Any

import numpy as np
import xarray as xr

from ..inference.cautions import IdentifiabilityWarning, warn
from ..inference.nuts import refit, warn_unless_converged
from ..inference.settings import Run, plan_run
from ..inference.tree import build_tree, draws_dataset
from ..inputs.options import Seed
from .data import UNKNOWN, Cells, count_cells, read_rows
from .direct import draw_directly
from .em import maximise
from .parameters import DEFAULT_PRIOR, Prior, Rates, prior_shapes
from .storage import MODEL, data_groups, prior_data


def fit(
    tests: Any,
    positives: Any,
    truth: Any = None,
    counts: Any = None,
    prior: Prior = DEFAULT_PRIOR,
    *,
    draws: int = 1000,
    chains: int = 4,
    sampler: str = "auto",
    random_seed: Seed = None,
) -> xr.DataTree:
    """The posterior of the prevalence and the test's two error rates.

    Tests are taken to be alike, and to err independently given the true state.

    Parameters
    ----------
    tests, positives
        For each individual, how many tests were done and how many were positive. A single
        number stands for every row. A Series' index labels the results.
    truth
        True states where they are known (0/1, yes/no and so on), blank elsewhere.
    counts
        How many individuals each row stands for.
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
    run, shapes = plan_run(draws, chains, sampler, random_seed), prior_shapes(prior)
    rows = read_rows(tests, positives, truth, counts)
    cells = count_cells(rows)
    warn_if_unidentified(cells)
    used, groups = sample_cells(cells, shapes, run)
    groups |= data_groups(rows, shapes)
    return build_tree(groups, model=MODEL, sampler=used, seed=run.seed, prior=asdict(prior))


def fit_map(
    tests: Any, positives: Any, truth: Any = None, counts: Any = None, prior: Prior = DEFAULT_PRIOR
) -> Rates:
    """The rates that maximise the likelihood times the error rates' priors.

    It takes the same data as `fit`. The prevalence's prior plays no part, a Beta shape below 1
    counts as 1 since it has no mode, and neither error rate exceeds 1/2.

    Examples
    --------
    >>> round(fit_map(3, [0, 1, 2, 3], counts=[500, 150, 130, 220]).prevalence, 2)
    0.36
    """
    shapes = prior_shapes(prior)
    cells = count_cells(read_rows(tests, positives, truth, counts))
    warn_if_unidentified(cells)
    return maximise(cells, shapes)


def warn_if_unidentified(cells: Cells) -> None:
    if cells.tests.max() < 3 and (cells.truth == UNKNOWN).all():
        warn(
            "No one has three or more tests and no true state is known, so the data cannot "
            "identify the prevalence and both error rates: the result leans on the prior, however "
            "many individuals there are. Test some individuals three times, give some true states "
            "as truth=, or put what you know of the test in prior=.",
            IdentifiabilityWarning,
        )


def sample_cells(cells: Cells, shapes: np.ndarray, run: Run) -> tuple[str, dict[str, xr.Dataset]]:
    """Which sampler ran, and the groups that it made."""
    if run.sampler == "auto" and (rates := draw_directly(cells, shapes, run)) is not None:
        return "direct", {"posterior": draws_dataset(dict(zip(Rates._fields, rates, strict=True)))}

    from .model import compiled_pooled_model

    data = cells._asdict() | prior_data(shapes)
    data["observed_positives"] = data.pop("positives")
    groups = refit(compiled_pooled_model(), data, run)
    groups["posterior"] = groups["posterior"][list(Rates._fields)]
    other = "sampler='auto'" if run.sampler == "nuts" else "a more informative prior"
    warn_unless_converged(groups, advice=f"Try more draws, or {other}.")
    return "nuts", groups


def posterior_rates(cells: Cells, shapes: np.ndarray, seed: int) -> np.ndarray:
    """Draws of shape (3, draws) under the default settings, for methods that refit."""
    posterior = sample_cells(cells, shapes, plan_run(1000, 4, "auto", seed))[1]["posterior"]
    return np.stack([posterior[name].to_numpy().ravel() for name in Rates._fields])
