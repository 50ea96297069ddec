"""Scores that average over a posterior, for the fitted individuals and for new ones."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..inference.blocks import blocks, progress_bar
from ..inference.cautions import ConvergenceWarning, warn
from .data import UNKNOWN, Cells, count_cells, locate_cells, read_rows
from .fitted import read_fit
from .fitting import posterior_rates
from .likelihood import Likelihood, log_rates
from .raters.data import on_raters, read_ratings
from .scores import mean_chance
from .storage import MODEL, has_raters, stored_draws, stored_rows, stored_shapes

# Below this share of effective draws, reweighting the old posterior is too noisy.
_LEAST_EFFECTIVE_SHARE = 0.1


def bayesian_score(idata: xr.DataTree) -> pd.Series:
    """The posterior chance that each fitted individual is positive, given all the data.

    `idata` comes from `fit` or `fit_raters`, or from sampling a model built on their factories or
    on `observe_positives`. A known state is its own score, and someone with no tests scores
    the prevalence.

    Examples
    --------
    >>> from bayeskit.replicates import fit
    >>> idata = fit(3, [0, 1, 2, 3], counts=[500, 150, 130, 220], random_seed=1)
    >>> bayesian_score(idata).round(1).tolist()
    [0.0, 0.1, 0.9, 1.0]
    """
    fit = read_fit(idata)
    scores = mean_chance(fit.cells, fit.rates)[fit.places]
    return pd.Series(scores, fit.labels, name="bayesian", copy=False)


def predict_rater_score(idata: xr.DataTree, ratings: Any, **columns: Any) -> pd.Series:
    """The chance that each new individual is positive, from ratings by a fit's own raters.

    `ratings` and `columns` are as in `fit_raters`.
    """
    if not has_raters(idata):
        raise ValueError("This fit has no raters. For pooled tests, use predict_score.")
    labels, rows = read_ratings(ratings, **columns)
    patterns, places = on_raters(rows, idata["constant_data"]["rater"].to_index()).grouped()
    return pd.Series(
        mean_chance(patterns, np.stack(stored_draws(idata)))[places], labels, name="bayesian"
    )


def predict_score(
    idata: xr.DataTree, tests: Any, positives: Any, *, updated: bool = False
) -> pd.Series:
    """The chance that each new individual is positive.

    Parameters
    ----------
    updated
        By default the chance is averaged over the fitted posterior. If True, each individual's
        own results also inform the rates, as if the fit were repeated with that one added.
    """
    if has_raters(idata):
        raise ValueError(
            "This fit has raters, so it needs each one's rating: use predict_rater_score."
        )
    draws = stored_draws(idata)
    if any(rate.ndim > 1 for rate in draws):
        raise ValueError(
            "The rates in this fit vary by individual, so a new individual has none. Add the "
            "new rows to the model and use bayesian_score."
        )
    rows = read_rows(tests, positives)
    cells, places = locate_cells(rows)
    rates = np.stack(draws)
    scores = _updated_scores(idata, cells, rates) if updated else mean_chance(cells, rates)
    return pd.Series(scores[places], rows.labels, name="bayesian", copy=False)


def _updated_scores(idata: xr.DataTree, cells: Cells, rates: np.ndarray) -> np.ndarray:
    logs = log_rates(rates)
    scores, effective = np.empty((2, len(cells.tests)))
    for block in blocks(len(scores), rates.shape[1], size=64_000):
        likelihood = Likelihood(cells.take(block))
        log_weights = likelihood.pointwise(logs)
        weights = np.exp(log_weights - log_weights.max(axis=1, keepdims=True))
        scores[block] = np.average(likelihood.positive_chance(logs), axis=1, weights=weights)
        effective[block] = weights.mean(axis=1) ** 2 / (weights**2).mean(axis=1)
    if (noisy := np.flatnonzero(effective < _LEAST_EFFECTIVE_SHARE)).size == 0:
        return scores
    if idata.attrs.get("model") == MODEL and (shapes := stored_shapes(idata)) is not None:
        scores[noisy] = _refitted_scores(idata, shapes, cells.take(noisy))
    else:
        warn(
            f"{cells.positives[noisy[0]]} positives in {cells.tests[noisy[0]]} tests would move "
            "the rates too far for the updated score to be reliable. Add such individuals to the "
            "model and use bayesian_score.",
            ConvergenceWarning,
        )
    return scores


def _refitted_scores(idata: xr.DataTree, shapes: np.ndarray, new: Cells) -> np.ndarray:
    fitted = count_cells(stored_rows(idata))
    scores = np.empty(len(new.tests))
    with progress_bar("Refitting", len(scores)) as bar:
        for k in range(len(scores)):
            added = (new.tests[k], new.positives[k], UNKNOWN, 1)
            cells = Cells(*map(np.append, fitted, added))
            rates = posterior_rates(cells, shapes, int(idata.attrs["random_seed"]))
            scores[k] = mean_chance(new.take([k]), rates)[0]
            bar.update()
    return scores
