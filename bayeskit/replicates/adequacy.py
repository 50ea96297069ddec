"""Observed against expected counts, and whether their gap is more than chance."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from ..inference.blocks import blocks
from ..inputs.options import Seed, generator, tail_share
from .data import UNKNOWN, Cells
from .fitted import read_fit
from .outcomes import draw_counts
from .raters.data import Patterns
from .simulation import new_results

_REPLICATES, _MOST_INDIVIDUALS, _BUDGET = 500, 100_000, 50_000_000
_MOST_TESTS, _MOST_RATERS, _MOST_PAIRED = 20, 8, 30
_LEVEL = 0.02

type _Code = Callable[[np.ndarray], np.ndarray]


class Adequacy(NamedTuple):
    """`p_value` is the share of data sets drawn from the fit that stray as far as the real one."""

    fits: bool
    p_value: float
    advice: str


def goodness_of_fit(idata: xr.DataTree, *, random_seed: Seed = 0) -> Adequacy:
    """A posterior predictive check of `expected_counts`, by the Freeman-Tukey discrepancy.

    For up to 30 raters it also checks how much each pair agrees, and doubles the smaller p-value.
    The model `fits` unless the p-value is below 0.02. Data from the model itself rarely fails.

    Examples
    --------
    >>> from bayeskit.replicates import fit
    >>> goodness_of_fit(fit(6, range(7), counts=[300, 90, 70, 60, 70, 90, 200])).fits
    False
    """
    _, counts, agreement = _counts(idata, random_seed)
    strays = [(counts**0.5 - counts[1:].mean(axis=0) ** 0.5) ** 2]
    if agreement.size:
        strays.append(
            (agreement - agreement[1:].mean(axis=0)) ** 2 / (agreement[1:].var(axis=0) + 1e-9)
        )
    totals = np.array([x.sum(axis=1) for x in strays])
    p_value = min(len(totals) * float((totals >= totals[:, :1]).mean(axis=1).min()), 1.0)
    if p_value >= _LEVEL:
        return Adequacy(True, p_value, "The counts are as the model expects.")
    advice = "Some individuals may be harder to test than others: fit again with dependent=True."
    if any("correlation" in str(name) for name in idata["posterior"]):
        advice = "Even dependent errors do not explain them: there may be more than two states."
    return Adequacy(
        False, p_value, f"The counts depart from the model, so its intervals may mislead. {advice}"
    )


def expected_counts(
    idata: xr.DataTree, *, prob: float = 0.9, random_seed: Seed = 0
) -> pd.DataFrame:
    """For each result, how many individuals had it, and how many the fit expects.

    The columns are ``observed``, ``expected``, and the predictive interval ``lower`` to ``upper``.
    A result is a pattern if up to eight raters each rated everyone once. Otherwise it is the
    positives in so many tests or, past 20 tests, their share. Above 100,000 individuals, a random
    100,000 are counted.
    """
    tail = tail_share(prob)
    labels, counts, _ = _counts(idata, random_seed)
    lower, upper = np.quantile(counts[1:], [tail, 1 - tail], axis=0)
    table = {
        "observed": counts[0],
        "expected": counts[1:].mean(axis=0),
        "lower": lower,
        "upper": upper,
    }
    return pd.DataFrame(table, labels)


def _counts(idata: xr.DataTree, random_seed: Seed) -> tuple[pd.Index, np.ndarray, np.ndarray]:
    """The results' labels; their counts, and raters' agreement, in the data and each replicate."""
    fit, rng = read_fit(idata), generator(random_seed, 3)
    ends = np.cumsum((fit.rows.tests > 0) * fit.rows.counts.astype(np.int64))
    chosen = rng.choice(ends[-1], min(ends[-1], _MOST_INDIVIDUALS), replace=False)
    rows = fit.rows.take(own := np.searchsorted(ends, chosen, "right"))
    # Whose state is known may depend on their results, so replicates draw all states afresh.
    rows, rates = rows._replace(truth=np.full(len(own), UNKNOWN)), fit.rates_for(own)
    count = np.clip(_BUDGET // rows.slot_tests.size, 100, _REPLICATES)
    rates = rates[..., np.linspace(0, rates.shape[-1] - 1, count, dtype=int)]
    labels, code = _coding(rows)
    found = [_summary(rows, code, len(labels), rows.slot_positives)]
    if drawn := draw_counts(rng, rows, rates):
        outcomes, code = drawn[0], _coding(drawn[0])[1]
        found += [
            _summary(outcomes, code, len(labels), outcomes.slot_positives, x) for x in drawn[1]
        ]
    else:
        for block in blocks(count, rows.slot_tests.size):
            results = new_results(rng, rows, rates[..., block])
            found += [_summary(rows, code, len(labels), x) for x in results]
    counts, agreement = map(np.array, zip(*found, strict=True))
    return labels, counts.astype(np.int64), agreement


def _summary(
    rows: Cells | Patterns, code: _Code, size: int, positives: np.ndarray, repeats: Any = None
) -> tuple[np.ndarray, np.ndarray]:
    """Each result's count, and each pair of raters' covariance where they keep their own slots."""
    counts = np.bincount(code(positives), repeats, size)
    if isinstance(rows, Cells) or not positives.shape[1] == len(rows.raters) <= _MOST_PAIRED:
        return counts, np.empty(0)
    weights = np.ones(len(positives)) if repeats is None else repeats
    shares = weights @ positives / np.maximum(weights @ rows.slot_tests, 1)
    gaps = positives - rows.slot_tests * shares
    return counts, ((gaps.T * weights) @ gaps)[~np.tri(len(shares), dtype=bool)]


def _coding(rows: Cells | Patterns) -> tuple[pd.Index, _Code]:
    """Labels for the results, and a function from individuals' positives to their result."""
    tests = rows.tests
    if (
        isinstance(rows, Patterns)
        and (width := len(rows.raters)) <= _MOST_RATERS
        and (tests == width).all()
        and (rows.slot_tests == 1).all()
    ):
        labels = [f"{code:0{width}b}" for code in range(2**width)]
        return pd.Index(labels, name="pattern"), lambda x: x @ 2 ** np.arange(width)[::-1]

    def total(positives: np.ndarray) -> np.ndarray:
        return positives.reshape(len(tests), -1).sum(axis=1)

    if tests.max() > _MOST_TESTS:
        labels = [f"{5 * k}%" for k in range(21)]
        return pd.Index(labels, name="share positive"), lambda x: np.rint(
            20 * total(x) / tests
        ).astype(int)
    sizes, group = np.unique(tests, return_inverse=True)
    starts = (np.cumsum(sizes + 1) - sizes - 1)[group]
    labels = [f"{k}/{size}" for size in sizes for k in range(size + 1)]
    return pd.Index(labels, name="positives/tests"), lambda x: starts + total(x)
