"""What each method's decisions cost on individuals that it was not fitted to."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ..inference.blocks import progress_bar
from ..inputs.options import Seed, generator, seed_number, whole_number
from .data import UNKNOWN, Cells, count_cells, read_rows
from .decisions import Costs, apply_rule, read_costs, read_rule
from .estimation import maximise
from .fitting import posterior_rates
from .parameters import DEFAULT_PRIOR, Prior, prior_shapes
from .scores import mean_chance, vote, vote_prevalence

_METHODS = ("average", "median", "map", "bayesian")
_OUTCOMES = ("false_positive", "false_negative", "inconclusive")
MAX_FOLDED = 10**9 - 1  # NumPy's limit for hypergeometric draws


def cross_validated_risk(
    tests: Any,
    positives: Any,
    truth: Any,
    counts: Any = None,
    prior: Prior = DEFAULT_PRIOR,
    *,
    costs: Costs,
    lower: float | None = None,
    upper: float | None = None,
    folds: int | None = 10,
    random_seed: Seed = None,
) -> pd.DataFrame:
    """The mean cost of each method's decisions on held-out individuals whose state is known.

    Each fold is scored from its test results alone, by a fit to everyone else, whose known
    states do inform that fit. The result speaks for the individuals with known states; it
    speaks for the rest only if those are a random sample.

    Parameters
    ----------
    costs
        Prices the decisions. It also sets the thresholds, unless `lower` and `upper` are given.
    folds
        The number of random folds, or None to leave out one individual at a time.

    Returns
    -------
    A row for each method, with ``risk``, its ``standard_error``, and the shares of individuals
    that were ``false_positive``, ``false_negative`` and ``inconclusive``.
    """
    costs, shapes = read_costs(costs), prior_shapes(prior)
    rule = read_rule(lower, upper, costs if lower is None and upper is None else None)
    cells = count_cells(read_rows(tests, positives, truth, counts))
    known = (cells.counts * (cells.truth != UNKNOWN)).astype(np.int64)
    if known.sum() < 2:
        raise ValueError(f"Cross-validation needs two or more known states, not {known.sum()}.")
    rng = generator(random_seed)
    if folds is not None and whole_number("folds", folds, least=2) >= known.sum():
        folds = None
    if folds is not None and known.sum() > MAX_FOLDED:
        raise ValueError(f"Folds can split at most {MAX_FOLDED:,} individuals. Use folds=None.")
    outcomes = np.zeros((len(_METHODS), len(_OUTCOMES)))
    with progress_bar("Cross-validating", folds or int(np.count_nonzero(known))) as bar:
        for removed, judged in _splits(known, folds, rng):
            training = cells._replace(counts=cells.counts - removed)
            held_out = cells._replace(counts=judged).take(judged > 0)
            scores = _scores(training.take(training.counts > 0), held_out.blinded(), shapes, rng)
            decided = apply_rule(scores, *rule)
            wrong = decided == 1 - held_out.truth
            kinds = [wrong & (decided == 1), wrong & (decided == 0), decided == 0.5]
            outcomes += np.stack(kinds, axis=1) @ held_out.counts
            bar.update()
    return _priced(outcomes, int(known.sum()), costs)


def _splits(
    known: np.ndarray, folds: int | None, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """By cell: the individuals that a fit leaves out, and those that it is judged on."""
    if folds is None:
        # Leaving out any one member of a cell gives the same fit, so one fit serves them all.
        for cell in np.flatnonzero(known):
            removed = np.arange(len(known)) == cell
            yield removed, removed * known
        return
    for remaining in range(folds, 0, -1):
        fold = rng.multivariate_hypergeometric(known, int(known.sum()) // remaining)
        known = known - fold
        yield fold, fold


def _scores(
    training: Cells, new: Cells, shapes: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    votes = [np.nan_to_num(vote(new, m), nan=vote_prevalence(training, m)) for m in _METHODS[:2]]
    peak = np.array(maximise(training, shapes))[:, None]
    draws = posterior_rates(training, shapes, seed_number(rng))
    return np.stack([*votes, mean_chance(new, peak), mean_chance(new, draws)])


def _priced(outcomes: np.ndarray, individuals: int, costs: Costs) -> pd.DataFrame:
    shares = outcomes / individuals
    # An infinite cost of abstaining is never paid by a rule that never abstains.
    prices = np.where(shares > 0, [getattr(costs, outcome) for outcome in _OUTCOMES], 0)
    risk = (shares * prices).sum(axis=1)
    if np.isinf(risk).any():
        raise ValueError("These thresholds abstain, so the cost inconclusive must be finite.")
    variance = np.maximum((shares * prices**2).sum(axis=1) - risk**2, 0)
    return pd.DataFrame(
        np.column_stack([risk, np.sqrt(variance / (individuals - 1)), shares]),
        pd.Index(_METHODS, name="method"),
        ["risk", "standard_error", *_OUTCOMES],
    )
