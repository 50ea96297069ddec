"""Estimating each rater's error rates: the whole posterior, or its peak."""

from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ...inference.cautions import warn
from ...inference.convergence import convergence_problems, warn_unless_converged
from ...inference.settings import Run, Sample, check_draws, plan_run
from ...inference.tree import build_tree
from ...inputs.options import Seed
from ...inputs.tables import listing
from ..parameters import Prior, RaterRates, Rates
from ..storage import RATER_MODEL, rater_groups
from .data import Patterns, count_patterns, read_ratings, warn_if_unidentified
from .direct import across_lobes, draw_directly
from .estimation import FEW, maximise
from .gibbs import draw_by_gibbs
from .priors import ERRORS, RATER_PRIOR, rater_shapes

_DIMS = {
    **dict.fromkeys(Rates._fields[1:], ("rater",)),
    **dict.fromkeys(["typical_error", "rater_spread"], ("error",)),
    "rater_effect": ("rater", "error"),
}
# Past these sizes a step of NUTS is too slow to be a help.
_MANY_PATTERNS, _MANY_SLOTS = 2000, 50_000


def fit_raters(
    ratings: Any,
    counts: Any = None,
    *,
    prior: Prior = RATER_PRIOR,
    dependent: bool = False,
    pooling: bool = False,
    draws: int = 1000,
    chains: int = 4,
    sampler: str = "auto",
    random_seed: Seed = None,
    **columns: Any,
) -> xr.DataTree:
    """The posterior of the prevalence, and of two error rates for each ``rater`` or test kit.

    A rater may miss most positives, but calls them positive more often than negatives.

    Parameters
    ----------
    ratings
        A row for each individual and a column for each rater, blank where there is no rating.
    counts
        How many individuals each row stands for: values, or a column's name.
    dependent
        Individuals differ in how positive they look to every rater. Adds ``correlation``.
    pooling
        Learn from all raters what a rater is like, in place of `prior`'s error rates. It helps
        where many raters have few ratings each, and uses NUTS.
    columns
        ``truth`` (values, a column's name, or a dict by individual). For a table with a row for
        each rating, the names ``individual``, ``rater`` and ``result``. ``positive``,
        ``negative`` and ``missing``, as in `tally`.

    Examples
    --------
    >>> ratings = {"Ann": [0, 1, 1, 0], "Bo": [0, 1, 0, 0], "Cy": [0, 1, 1, 1]}
    >>> idata = fit_raters(ratings, counts=[600, 200, 200, 150], random_seed=1)
    >>> idata.posterior["false_negative_rate"].sel(rater="Bo").mean().round(1).item()
    0.5
    """
    run, (labels, rows) = (
        plan_run(draws, chains, sampler, random_seed),
        read_ratings(ratings, counts, **columns),
    )
    check_draws(run, 2 * len(rows.raters), "error rates")
    warn_if_unidentified(patterns := count_patterns(rows), dependent)
    shapes = rater_shapes(prior, len(rows.raters), dependent)
    data = rater_groups(labels, rows, prior, dependent, pooling)
    sample = None if pooling or run.sampler == "nuts" else _in_numpy(patterns, shapes, run)
    if sample is None:
        from .model import sample_by_nuts

        sample = sample_by_nuts(patterns, prior, dependent, pooling, run)
        warn_unless_converged(sample, advice="Try more draws, or known states.")
        if dependent and not pooling and run.sampler == "auto" and len(shapes) <= FEW:
            rates = np.dstack(list(sample.draws.values())).transpose(2, 0, 1)
            rates = across_lobes(patterns, shapes, rates, run.seed)
            sample = sample._replace(draws=_named(rates, len(rows.raters)))
    _warn_if_held_at_chance(sample.draws, rows.raters)
    coords = {"rater": rows.raters} | ({"error": ERRORS} if pooling else {})
    return build_tree(RATER_MODEL, run, sample, data, _DIMS, coords, prior=asdict(prior))


def _warn_if_held_at_chance(draws: dict[str, np.ndarray], raters: pd.Index) -> None:
    skill = 1 - draws["false_positive_rate"] - draws["false_negative_rate"]
    # Guessing leaves a skill as uncertain as the rates. Doing worse pins it much nearer to 0.
    pinned = skill.mean(axis=(0, 1)) < 0.4 * draws["false_positive_rate"].std(axis=(0, 1))
    if skill[..., 0].size >= 100 and pinned.any():
        warn(
            f"{listing(raters[pinned])} did worse than chance. Is their coding, or that of "
            "truth, reversed?"
        )


def _named(rates: np.ndarray, raters: int) -> dict[str, np.ndarray]:
    """Stacked rates by name, with raters along the last axis."""
    errors = np.moveaxis(rates[1 : 1 + 2 * raters].reshape(2, raters, *rates.shape[1:]), 1, -1)
    named = dict(zip(Rates._fields, [rates[0], *errors], strict=True))
    return named | ({"correlation": rates[-1]} if len(rates) > 1 + 2 * raters else {})


def _in_numpy(patterns: Patterns, shapes: np.ndarray, run: Run) -> Sample | None:
    raters = len(patterns.raters)
    dependent = len(shapes) > 1 + 2 * raters
    small = len(shapes) <= FEW and (dependent or len(patterns.counts) <= _MANY_PATTERNS)
    if small and (rates := draw_directly(patterns, shapes, run)) is not None:
        return Sample(_named(rates, raters))
    if dependent:
        return None
    sample = Sample(_named(draw_by_gibbs(patterns, shapes, run), raters))
    if patterns.rater.size < _MANY_SLOTS and run.draws >= 500:
        return None if convergence_problems(sample) else sample
    warn_unless_converged(sample, advice="Try more draws.")
    return sample


def fit_raters_map(
    ratings: Any,
    counts: Any = None,
    *,
    prior: Prior = RATER_PRIOR,
    dependent: bool = False,
    **columns: Any,
) -> RaterRates:
    """The rates that maximise the likelihood times the error rates' priors.

    It takes the same data as `fit_raters`. Under the default prior this is maximum likelihood.
    """
    patterns = count_patterns(read_ratings(ratings, counts, **columns)[1])
    warn_if_unidentified(patterns, dependent)
    rates, log_likelihood = maximise(patterns, rater_shapes(prior, len(patterns.raters), dependent))
    named = {
        name: pd.Series(x, patterns.raters, name=name) if x.ndim else float(x)
        for name, x in _named(rates, len(patterns.raters)).items()
    }
    return RaterRates(**named, log_likelihood=log_likelihood)
