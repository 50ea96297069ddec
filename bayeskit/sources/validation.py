"""How well log10 ratios served on pairs whose truth is known."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from scipy.optimize import isotonic_regression
from scipy.special import logit, xlogy

from ..inputs.answers import BLANK, read_answers
from ..inputs.columns import first_row, numbers
from ..inputs.options import Seed, choice, generator, tail_share, whole_number
from ..inputs.tables import as_frame, find_column
from .calibration import LN10

MEASURES = ["cllr", "cllr_min", "misleading_same", "misleading_different"]


class Pairs(NamedTuple):
    """`first` and `second` number each pair's sources."""

    log10: np.ndarray
    same: np.ndarray
    first: np.ndarray
    second: np.ndarray


def read_pairs(results: Any, value: str = "log10") -> Pairs:
    results = getattr(results, "pairs", results)
    if isinstance(results, xr.DataArray):
        results = results.to_dataset(name=value)
    if isinstance(results, xr.Dataset):
        choice("value", value, list(map(str, results)))
        values = results[value].transpose("reference", "questioned")
        labels = (values[dim].to_index().astype(object) for dim in values.dims)
        first, second = np.split(pd.factorize(np.concatenate(list(labels)))[0], [len(values)])
        first, second = (x.ravel() for x in np.meshgrid(first, second, indexing="ij"))
        pairs = Pairs(
            numbers(pd.Series(values.values.ravel(), name=value)), first == second, first, second
        )
    else:
        table = as_frame("results", results)
        same = read_answers(
            table[[find_column(table, "same_source")]], advice="Use True or False."
        )[:, 0]
        if (same == BLANK).any():
            raise ValueError(f"{first_row(same == BLANK, table.index)[1]} has no same_source.")
        first = second = np.arange(len(table))
        if {"reference_source", "questioned_source"} <= set(table):
            first, second = np.split(
                pd.factorize(pd.concat([table.reference_source, table.questioned_source]))[0], 2
            )
        pairs = Pairs(
            numbers(table[find_column(table, value)]).astype(float), same == 1, first, second
        )
    if pairs.same.all() or not pairs.same.any():
        raise ValueError(
            "Validation needs both same-source and different-source pairs. From compare_all, a "
            "pair is same-source where its two labels are equal."
        )
    return pairs


def validate(
    results: Any,
    *,
    value: str = "log10",
    prob: float = 0.9,
    resamples: int = 300,
    random_seed: Seed = 0,
) -> pd.DataFrame:
    """Cllr, Cllr-min and the rates of misleading evidence, with intervals that resample sources.

    Cllr is 1 for ratios that say nothing and 0 for perfect ones; Cllr-min is what would be left
    after the best possible calibration. ``misleading_same`` is the share of same-source pairs with
    a ratio below 1, and ``misleading_different`` that of the others with one above 1.

    Parameters
    ----------
    results
        From `compare_all`, where equal labels mean one source; from `study`; or a table with the
        columns ``log10`` and ``same_source``, whose rows are then resampled singly.
    value
        Which ratios to judge, such as ``"raw_log10"``.

    Examples
    --------
    >>> validate({"log10": [0, 0], "same_source": [True, False]}).loc["cllr", "value"].item()
    1.0
    """
    tail, pairs = tail_share(prob), read_pairs(results, value)
    log10, same, first, second = (x[np.argsort(pairs.log10)] for x in pairs)
    runs, sources = _runs(log10, same), max(first.max(), second.max()) + 1
    terms = np.array([cost_in_bits(log10, same), np.where(same, log10 < 0, log10 > 0)])

    def measures(weights: np.ndarray) -> list[float]:
        sides = [weights * side / (weights @ side) for side in (same, ~same)]
        (cost, missed), (other_cost, accepted) = (terms @ side for side in sides)
        matches, others = (np.bincount(runs, side) for side in sides)
        return [(cost + other_cost) / 2, _least_cost(matches, others), missed, accepted]

    rng, drawn = generator(random_seed), []
    for _ in range(whole_number("resamples", resamples)):
        # The Bayesian bootstrap, which never leaves a resample without one kind of pair.
        by_source = rng.standard_exponential(sources)
        drawn.append(measures(by_source[first] * np.where(first == second, 1, by_source[second])))
    lower, upper = np.quantile(drawn, [tail, 1 - tail], axis=0)
    # A bootstrap cannot imagine an error that never occurred, so take the binomial bound for none.
    trials = [len(np.unique(first[side])) for side in (same, ~same)]
    upper[2:] = np.maximum(upper[2:], 1 - tail ** (1 / np.array(trials)))
    return pd.DataFrame(
        {"value": measures(np.ones(len(same))), "lower": lower, "upper": upper}, MEASURES
    )


def cost_in_bits(log10: np.ndarray, same: np.ndarray) -> np.ndarray:
    return np.logaddexp(0, np.where(same, -LN10, LN10) * log10) / np.log(2)


def cllr(log10: np.ndarray, same: np.ndarray) -> float:
    costs = cost_in_bits(log10, same)
    return float(costs[same].mean() + costs[~same].mean()) / 2


def _runs(ordered: np.ndarray, same: np.ndarray) -> np.ndarray:
    """Numbers for stretches that isotonic regression never splits: ties, and pairs of one kind."""
    ties = np.cumsum(np.diff(ordered, prepend=ordered[0]) > 0)
    shares = np.bincount(ties, same) / np.bincount(ties)
    return np.cumsum(np.diff(shares, prepend=shares[0]) != 0)[ties]


def _best_chances(matches: np.ndarray, others: np.ndarray) -> np.ndarray:
    return isotonic_regression(matches / (matches + others), weights=matches + others).x


def _least_cost(matches: np.ndarray, others: np.ndarray) -> float:
    chances = _best_chances(matches, others)
    return -(xlogy(matches, chances) + xlogy(others, 1 - chances)).sum() / np.log(4)


def best_calibrated(pairs: Pairs) -> np.ndarray:
    """Each pair's log10 ratio under the best rising calibration. Some are infinite."""
    order, found = np.argsort(pairs.log10), np.empty(len(pairs.same))
    same = pairs.same[order]
    runs = _runs(pairs.log10[order], same)
    found[order] = logit(_best_chances(*(np.bincount(runs, x / x.sum()) for x in (same, ~same))))[
        runs
    ]
    return found / LN10
