"""How many tests to run, and on whom."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..inference.blocks import blocks, progress_bar
from ..inputs.columns import line_up, whole_numbers
from ..inputs.options import check_limit, number, whole_number
from ..inputs.tables import as_list, find_columns
from .data import MAX_TESTS, UNKNOWN, Cells
from .decisions import Costs, apply_rule, read_costs, read_rule
from .fitted import Fitted, likelihood_of, read_fit
from .likelihood import log_rates, log_ways
from .outcomes import every_outcome
from .parameters import RaterRates, read_rater_rates, read_rates
from .raters.data import Patterns

_MAX_OUTCOMES, _MAX_GAINS, _DRAWS = 200_000, 5_000_000, 1000


def plan(
    rates: Any,
    tests: Any = range(1, 11),
    lower: float | None = None,
    upper: float | None = None,
    *,
    costs: Costs | None = None,
    raters: Any = None,
) -> pd.DataFrame:
    """How often a new individual would be misjudged, or left inconclusive, after so many tests.

    Parameters
    ----------
    rates
        A fit, whose uncertainty then counts too, or assumed rates.
    lower, upper, costs
        As in `classify`. By default the likelier state is chosen.
    raters
        If there are raters, those who take the tests in turn. By default, all of them.

    Returns
    -------
    By number of tests, shares of all individuals: ``false_positive``, ``false_negative``, their sum
    ``error``, and ``inconclusive``.

    Examples
    --------
    >>> plan((0.5, 0.1, 0.1), [1, 3])["error"].round(3).tolist()
    [0.1, 0.028]
    """
    sizes = whole_numbers(line_up({"tests": tests})["tests"], most=MAX_TESTS)
    # The largest goes first, so that too many outcomes are refused at once.
    distinct = np.unique(sizes)[::-1].tolist()
    table = pd.DataFrame(_outlooks(rates, distinct, (lower, upper, costs), raters), distinct)
    return table.reindex(pd.Index(sizes, dtype=int, name="tests"))


def replicates_needed(
    rates: Any,
    *,
    error: float,
    inconclusive: float = 0.1,
    lower: float | None = None,
    upper: float | None = None,
    costs: Costs | None = None,
    raters: Any = None,
    most: int = 50,
) -> int:
    """The fewest tests for which `plan` shows no more than this `error` and `inconclusive`.

    Examples
    --------
    >>> replicates_needed((0.5, 0.1, 0.1), error=0.01)
    4
    """
    error, inconclusive = number("error", error, 0, 1), number("inconclusive", inconclusive, 0, 1)
    sizes = range(1, whole_number("most", most) + 1)
    for size, found in zip(
        sizes, _outlooks(rates, sizes, (lower, upper, costs), raters), strict=True
    ):
        if max(found["error"] - error, found["inconclusive"] - inconclusive) < 1e-12:
            return size
    raise ValueError(
        f"Even {most} tests leave an error of {found['error']:.3g} and {found['inconclusive']:.3g} "
        "inconclusive. Where errors are dependent, no number of tests may be enough."
    )


def _outlooks(
    source: Any, sizes: Any, rule: tuple[Any, ...], raters: Any
) -> Iterator[dict[str, float]]:
    thresholds, names = (0.5, 0.5, 0.5) if rule == (None,) * 3 else read_rule(*rule), None
    if isinstance(source, xr.DataTree):
        fit = _thinned(read_fit(source))
        rates, names = fit.rates, getattr(fit.rows, "raters", None)
        if rates.ndim > 2:
            raise ValueError("The rates in this fit vary by individual, so a new one has none.")
    elif isinstance(source, RaterRates):
        names, rates = read_rater_rates(source)
    else:
        rates = np.array(read_rates(source))[:, None]
    turns, logs = _chosen(names, raters), log_rates(rates)
    for size in sizes:
        cells, shares = _outcomes(size, names, turns), np.zeros((2, 3))
        for block in blocks(len(cells.truth), logs.shape[-1], size=200_000):
            likelihood = likelihood_of(own := cells.take(block))
            joint = np.exp(likelihood.log_joint(logs) + log_ways(own)[:, None]).mean(axis=2)
            decisions = apply_rule(likelihood.positive_chance(logs).mean(axis=1), *thresholds)
            shares += joint @ (decisions[:, None] == [0, 0.5, 1])
        wrong = {"false_positive": shares[0, 2], "false_negative": shares[1, 0]}
        yield wrong | {"error": sum(wrong.values()), "inconclusive": shares[:, 1].sum()}


def _thinned(fit: Fitted) -> Fitted:
    return fit._replace(rates=fit.rates[..., :: math.ceil(fit.rates.shape[-1] / _DRAWS)])


def _chosen(names: pd.Index | None, raters: Any) -> np.ndarray:
    if names is None:
        if raters is not None:
            raise ValueError("raters= is for rates that differ by rater.")
        return np.zeros(1, int)
    return names.get_indexer(find_columns(names, as_list(raters) or list(names), table="The fit"))


def _outcomes(size: int, names: pd.Index | None, turns: np.ndarray) -> Cells | Patterns:
    """Of `size` tests, by raters who take `turns`."""
    turns = turns[: max(size, 1)]
    tests = (size - np.arange(len(turns)) + len(turns) - 1) // len(turns)
    count, advice = math.prod((tests + 1).tolist()), "Ask for fewer tests, or fewer raters=."
    check_limit(count, f"outcomes of {size:,} tests", _MAX_OUTCOMES, advice)
    truth, counts = np.full(1, UNKNOWN), np.ones(1)
    if names is None:
        return every_outcome(Cells(tests, tests, truth, counts))[0]
    return every_outcome(Patterns(turns[None], tests[None], tests[None], truth, counts, names))[0]


def retest_gain(
    idata: xr.DataTree, *, costs: Costs | None = None, raters: Any = None
) -> pd.Series | pd.DataFrame:
    """What one more test of each fitted individual is expected to gain. Retest the highest first.

    The gain is the fall in expected cost under `costs`. Without them it is the fall in the squared
    error of the score. For a fit of raters there is a column for each, or for those in `raters`.
    """
    fit = _thinned(read_fit(idata))
    names = getattr(fit.rows, "raters", None)
    chosen = _chosen(names, raters)
    if names is not None:
        check_limit(len(chosen) * len(fit.cells.truth), "gains", _MAX_GAINS, "Name fewer raters=.")

    def loss(joint: np.ndarray) -> np.ndarray:
        """Of the best decision, weighted by the chance of the results that lead to it."""
        if costs is None:
            return joint.prod(axis=0) / np.maximum(joint.sum(axis=0), 1e-300)
        own = read_costs(costs)
        wrong = np.minimum(own.false_positive * joint[0], own.false_negative * joint[1])
        return np.minimum(wrong, own.inconclusive * joint.sum(axis=0))

    gains = np.empty((len(fit.cells.truth), len(chosen)))
    with progress_bar("Weighing retests", len(gains)) as bar:
        for block in blocks(len(gains), fit.rates.shape[-1], size=200_000):
            cells, logs = fit.cells.take(block), log_rates(fit.rates_for(block))
            now = likelihood_of(cells).pointwise(logs)
            for place, rater in enumerate(chosen):
                later = (likelihood_of(_retested(cells, rater, x)).log_joint(logs) for x in (0, 1))
                negative, positive = (np.exp(x - now).mean(axis=2) for x in later)
                gains[block, place] = loss(negative + positive) - loss(negative) - loss(positive)
            bar.update(len(now))
    gains = np.maximum(gains, 0)[fit.places]
    return (
        pd.Series(gains[:, 0], fit.labels, name="gain")
        if names is None
        else pd.DataFrame(gains, fit.labels, names[chosen])
    )


def _retested(cells: Cells | Patterns, rater: int, result: int) -> Cells | Patterns:
    if isinstance(cells, Cells):
        return cells._replace(tests=cells.tests + 1, positives=cells.positives + result)
    slots = (
        np.pad(x, [(0, 0), (0, 1)], constant_values=new)
        for x, new in zip(cells[:3], (rater, 1, result), strict=True)
    )
    return cells._replace(**dict(zip(cells._fields, slots, strict=False)))
