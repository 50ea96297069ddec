"""Scores that need no posterior. Each runs from 0 to 1, and higher means more likely positive."""

from typing import Any

import numpy as np
import pandas as pd

from ..inference.blocks import blocks
from ..inference.parallel import in_blocks
from ..inputs.columns import first_row, line_up, probabilities
from .data import UNKNOWN, Cells, Rows, locate_cells, read_counts, read_rows
from .fitted import likelihood_of
from .fitting import fit_map
from .likelihood import LOG_ZERO, Likelihood, log_rates
from .parameters import DEFAULT_PRIOR, Prior, Rates, read_rates


def average_score(
    tests: Any, positives: Any, *, truth: Any = None, counts: Any = None
) -> pd.Series:
    """The share of each individual's tests that were positive.

    A known state is its own score. Someone with no tests gets this method's estimate of the
    prevalence: the mean score of the others, weighted by `counts`.

    Examples
    --------
    >>> average_score([4, 2, 0], [1, 2, 0]).tolist()
    [0.25, 1.0, 0.625]
    """
    return vote_scores(read_rows(tests, positives, truth, counts), "average")


def median_score(tests: Any, positives: Any, *, truth: Any = None, counts: Any = None) -> pd.Series:
    """The majority result: 0 or 1, and 0.5 for a tie. Otherwise as `average_score`.

    Examples
    --------
    >>> median_score(4, [1, 2, 3]).tolist()
    [0.0, 0.5, 1.0]
    """
    return vote_scores(read_rows(tests, positives, truth, counts), "median")


def likelihood_score(tests: Any, positives: Any, rates: Rates, *, truth: Any = None) -> pd.Series:
    """The chance that each individual is positive, if the `rates` are exactly right.

    Examples
    --------
    >>> likelihood_score(2, [0, 1, 2], Rates(0.5, 0.1, 0.1)).round(3).tolist()
    [0.012, 0.5, 0.988]
    """
    return plug_in_scores(read_rows(tests, positives, truth), read_rates(rates), "likelihood")


def map_score(
    tests: Any, positives: Any, truth: Any = None, counts: Any = None, prior: Prior = DEFAULT_PRIOR
) -> pd.Series:
    """`likelihood_score` at the rates that `fit_map` finds on the same data."""
    rates = fit_map(tests, positives, truth, counts, prior)
    return plug_in_scores(read_rows(tests, positives, truth, counts), rates, "map")


def prevalence_estimate(scores: Any, *, counts: Any = None) -> float:
    """The prevalence that a column of scores implies: its mean, weighted by `counts`.

    `prevalence_table` gives every method's estimate at once.
    """
    columns = line_up({"scores": scores, "counts": counts})
    values = probabilities(columns["scores"])
    weights = np.ones(len(values)) if counts is None else read_counts(columns["counts"])
    if not weights.any():
        raise ValueError("There are no scores to average: they are empty or every count is 0.")
    return float(np.average(values, weights=weights))


def vote(data: Rows | Cells, method: str) -> np.ndarray:
    """The "average" or "median" score, with known states in place; NaN for no information."""
    with np.errstate(invalid="ignore"):
        scores = data.positives / data.tests
    if method == "median":
        scores = (np.sign(scores - 0.5) + 1) / 2
    return scores if data.truth is None else np.where(data.truth == UNKNOWN, scores, data.truth)


def vote_prevalence(data: Rows | Cells, method: str) -> float:
    scores = vote(data, method)
    weights = ~np.isnan(scores) * (1.0 if data.counts is None else data.counts)
    if not weights.any():
        raise ValueError(f"No one has a test or a known state, so there is no {method} score.")
    return float(np.average(np.nan_to_num(scores), weights=weights))


def vote_scores(rows: Rows, method: str) -> pd.Series:
    scores = vote(rows, method)
    if (untested := np.isnan(scores)).any():
        scores[untested] = vote_prevalence(rows, method)
    return pd.Series(scores, rows.labels, name=method, copy=False)


def plug_in_scores(rows: Rows, rates: Any, name: str) -> pd.Series:
    cells, places = locate_cells(rows)
    point = np.array(rates)[:, None]
    impossible = Likelihood(cells).pointwise(log_rates(point))[:, 0] < LOG_ZERO / 2
    if (impossible := impossible & (cells.counts > 0)).any():
        _, row = first_row(impossible[places], rows.labels)
        raise ValueError(f"{row} cannot occur under {rates}. Use rates above 0 and below 1.")
    return pd.Series(mean_chance(cells, point)[places], rows.labels, name=name, copy=False)


def mean_chance(cells: Any, rates: np.ndarray) -> np.ndarray:
    """Each cell's chance of being positive, averaged over the stacked `rates`' last axis."""
    logs, scores, draws = log_rates(rates), np.empty(len(cells.truth)), rates.shape[-1]

    def fill(block: slice) -> None:
        own = logs if rates.ndim == 2 else logs[:, :, block]
        likelihood, pieces = (
            likelihood_of(cells.take(block)),
            blocks(draws, block.stop - block.start, size=64_000),
        )
        scores[block] = sum(likelihood.positive_chance(own[..., x]).sum(axis=1) for x in pieces)

    # Tall blocks share the work on each draw's rates among many cells.
    in_blocks("Scoring", fill, len(scores), 1, size=1000)
    return scores / draws
