"""Data from the pooled model, in NumPy."""

from typing import Any

import numpy as np
import pandas as pd

from ..inputs.columns import line_up, whole_numbers
from ..inputs.options import Seed, seed_number, whole_number
from .data import MAX_TESTS, UNKNOWN
from .parameters import Rates, read_rates

MAX_SIMULATED = 50_000_000


def simulate(
    tests: Any, rates: Rates, *, individuals: int | None = None, random_seed: Seed = None
) -> pd.DataFrame:
    """Simulated individuals: columns ``tests``, ``positives`` and the hidden ``truth``.

    Parameters
    ----------
    tests
        How many tests each individual gets. With `individuals`, it is instead one number for
        everyone, or a list of numbers from which each individual gets one at random.

    Examples
    --------
    >>> simulate(range(2, 7), Rates(0.4, 0.22, 0.22), individuals=50, random_seed=1).shape
    (50, 3)
    """
    rates, rng = read_rates(rates), np.random.default_rng(seed_number(random_seed))
    column = line_up({"tests": tests})["tests"]
    tests, index = whole_numbers(column, most=MAX_TESTS), column.index
    if individuals is not None:
        if whole_number("individuals", individuals) > MAX_SIMULATED:
            raise ValueError(f"{individuals:,} individuals pass the limit of {MAX_SIMULATED:,}.")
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
) -> tuple[np.ndarray, np.ndarray]:
    """True states and positive counts. Arguments broadcast, and known states are kept."""
    drawn = rng.random(np.broadcast_shapes(tests.shape, np.shape(prevalence))) < prevalence
    states = np.where(truth == UNKNOWN, drawn, truth).astype(np.int64)
    chance = np.where(states, 1 - false_negative_rate, false_positive_rate)
    return states, rng.binomial(tests, chance)
