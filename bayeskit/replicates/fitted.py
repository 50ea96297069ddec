"""A pooled or raters' fit in one form, so that scores, checks and planning serve both."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from .data import UNKNOWN, Cells, locate_cells
from .likelihood import Likelihood
from .raters.data import Patterns
from .storage import has_raters, stored_draws, stored_ratings, stored_rows


class Fitted(NamedTuple):
    """`rows` are the user's, and `places` their positions among the distinct `cells`.

    `rates` are the stacked draws, (rates, draws); or (rates, rows, draws) if they vary by row,
    and then every row is its own cell.
    """

    labels: pd.Index
    rows: Cells | Patterns
    cells: Cells | Patterns
    places: np.ndarray
    rates: np.ndarray

    def rates_for(self, cells: slice | np.ndarray) -> np.ndarray:
        return self.rates if self.rates.ndim == 2 else self.rates[:, cells]


def read_fit(idata: xr.DataTree) -> Fitted:
    rates = np.stack(np.broadcast_arrays(*stored_draws(idata)))
    if has_raters(idata):
        labels, patterns = stored_ratings(idata)
        return Fitted(labels, patterns, *patterns.grouped(), rates)
    given = stored_rows(idata)
    size = len(given.tests)
    truth = np.broadcast_to(np.int8(UNKNOWN), size) if given.truth is None else given.truth
    counts = np.broadcast_to(np.int64(1), size) if given.counts is None else given.counts
    rows = Cells(given.tests, given.positives, truth, counts)
    cells, places = locate_cells(given) if rates.ndim == 2 else (rows, np.arange(size))
    return Fitted(given.labels, rows, cells, places, rates)


def likelihood_of(cells: Cells | Patterns) -> Likelihood:
    if isinstance(cells, Cells):
        return Likelihood(cells)

    from .raters.likelihood import RaterLikelihood

    return RaterLikelihood(cells)
