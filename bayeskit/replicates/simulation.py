"""Data from the pooled and raters' models, in NumPy."""

from typing import Any

import numpy as np
import pandas as pd

from ..inputs.columns import line_up, whole_numbers
from ..inputs.options import Seed, check_limit, generator, number, whole_number
from .data import MAX_TESTS, UNKNOWN, Cells
from .parameters import RaterRates, read_rater_rates, read_rates
from .raters import likelihood as rater_likelihood
from .raters.data import Patterns

MAX_SIMULATED = 50_000_000


def simulate(
    tests: Any, rates: Any, *, individuals: int | None = None, random_seed: Seed = None
) -> pd.DataFrame:
    """Simulated individuals: columns ``tests``, ``positives`` and the hidden ``truth``.

    Parameters
    ----------
    rates
        `Rates`, or `DependentRates`.
    tests
        How many tests each individual gets. With `individuals`, it is instead one number for
        everyone, or a list of numbers from which each individual gets one at random.

    Examples
    --------
    >>> simulate(range(2, 7), (0.4, 0.22, 0.22), individuals=50, random_seed=1).shape
    (50, 3)
    """
    rates, rng = read_rates(rates), generator(random_seed)
    column = line_up({"tests": tests})["tests"]
    check_limit(len(column), "individuals", MAX_SIMULATED)
    tests, index = whole_numbers(column, most=MAX_TESTS), column.index
    if individuals is not None:
        check_limit(whole_number("individuals", individuals), "individuals", MAX_SIMULATED)
        if not len(tests):
            raise ValueError("tests is empty, so there is no number of tests to give anyone.")
        tests, index = rng.choice(tests, individuals), None
    states, positives = generate(rng, tests, UNKNOWN, *rates)
    return pd.DataFrame({"tests": tests, "positives": positives, "truth": states}, index, dtype=int)


def generate(
    rng: np.random.Generator,
    tests: np.ndarray,
    truth: np.ndarray | int,
    prevalence: Any,
    false_positive_rate: Any,
    false_negative_rate: Any,
    *correlations: Any,
) -> tuple[np.ndarray, np.ndarray]:
    """True states and positive counts. Arguments broadcast, and known states are kept."""
    drawn = rng.random(np.broadcast_shapes(tests.shape, np.shape(prevalence))) < prevalence
    states = np.where(truth == UNKNOWN, drawn, truth).astype(np.int64)
    chance = np.where(states, 1 - false_negative_rate, false_positive_rate)
    if correlations:
        total = 1 / np.maximum(np.where(states, correlations[1], correlations[0]), 1e-12) - 1
        chance = rng.beta(total * chance + 1e-300, total * (1 - chance) + 1e-300)
    return states, rng.binomial(tests, chance)


def simulate_raters(
    rates: RaterRates, individuals: int, *, rated: float = 1, random_seed: Seed = None
) -> pd.DataFrame:
    """A row for each individual, with a column of 0 or 1 for each rater and the hidden ``truth``.

    `rated` is the chance that a rater sees a given individual. Elsewhere the table is blank.

    Examples
    --------
    >>> rates = RaterRates(0.3, {"Ann": 0.1, "Bo": 0.2}, {"Ann": 0.3, "Bo": 0.1})
    >>> list(simulate_raters(rates, 5))
    ['Ann', 'Bo', 'truth']
    """
    (raters, stacked), rng = (
        read_rater_rates(rates),
        generator(random_seed),
    )
    shape = whole_number("individuals", individuals), len(raters)
    check_limit(shape[0] * shape[1], "ratings", MAX_SIMULATED)
    seen, who = rng.random(shape) < number("rated", rated, 0, 1), np.arange(len(raters))
    rows = Patterns(who, seen.astype(int), seen, np.full(individuals, UNKNOWN), np.ones(0), raters)
    states, positives = rater_likelihood.generate(rng, rows, stacked)
    table = pd.DataFrame(positives[0], columns=raters.rename(None))
    return (table if seen.all() else table.astype("Int8").where(seen)).assign(truth=states[0])


def new_results(rng: np.random.Generator, rows: Cells | Patterns, rates: np.ndarray) -> np.ndarray:
    """For each draw of the stacked `rates`, new positives for `rows`: by slot, for raters."""
    if isinstance(rows, Patterns):
        return rater_likelihood.generate(rng, rows, rates)[1]
    return generate(
        rng, rows.tests, rows.truth, *(rates[..., None] if rates.ndim == 2 else rates.mT)
    )[1]
