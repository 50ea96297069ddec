"""Every method's scores and prevalence, side by side."""

import numpy as np
import pandas as pd
import xarray as xr

from .data import Cells, Rows, count_cells
from .estimation import maximise
from .fitted import read_fit
from .parameters import Rates, read_rates
from .prediction import bayesian_score
from .scores import plug_in_scores, vote_scores
from .storage import stored_draws, stored_rows, stored_shapes


def score_table(idata: xr.DataTree, rates: Rates | None = None) -> pd.DataFrame:
    """All scores of the fitted individuals, a column for each method.

    The columns are ``average``, ``median``, ``likelihood``, ``map`` and ``bayesian``. The
    likelihood score needs known `rates`, and is left out without them. So is the MAP score for
    a model that is not built on `pooled_model`, such as one of raters.
    """
    bayesian, fit = bayesian_score(idata), read_fit(idata)
    rows = (
        stored_rows(idata)
        if isinstance(fit.rows, Cells)
        else Rows(fit.labels, fit.rows.tests, fit.rows.positives, fit.rows.truth, fit.rows.counts)
    )
    scores = [vote_scores(rows, "average"), vote_scores(rows, "median")]
    if rates is not None:
        scores.append(plug_in_scores(rows, read_rates(rates), "likelihood"))
    if isinstance(fit.rows, Cells) and (shapes := stored_shapes(idata)) is not None:
        scores.append(plug_in_scores(rows, maximise(count_cells(rows), shapes), "map"))
    return pd.DataFrame({x.name: x.to_numpy() for x in [*scores, bayesian]}, rows.labels)


def prevalence_table(idata: xr.DataTree, rates: Rates | None = None) -> pd.Series:
    """The prevalence by each method of `score_table`.

    The Bayesian estimate is the posterior mean. Each of the others is the mean of its scores.
    """
    table, counts = score_table(idata, rates), read_fit(idata).rows.counts
    table["bayesian"] = stored_draws(idata)[0].mean(axis=-1)
    return pd.Series(np.average(table, axis=0, weights=counts), table.columns, name="prevalence")
