"""Data from a regression, in NumPy."""

import math
from typing import Any, NamedTuple

import pandas as pd

from ..inputs.columns import line_up, numbers
from ..inputs.options import Seed, generator, number, whole_number
from .data import INTERCEPT, check_size
from .families import find_family


class Simulation(NamedTuple):
    """A design matrix and outcome, and the true coefficients behind them."""

    X: pd.DataFrame
    y: pd.Series
    beta: pd.Series

    @property
    def data(self) -> pd.DataFrame:
        """One table for formulas: ``y`` and the predictors."""
        return pd.concat([self.y, self.X.drop(columns=INTERCEPT)], axis=1)


def simulate(
    rows: int = 1000,
    terms: int | None = None,
    *,
    beta: Any = None,
    family: str = "normal",
    sigma: float = math.sqrt(0.1),
    nu: float = 4,
    alpha: float = 2,
    trials: int = 1,
    random_seed: Seed = None,
) -> Simulation:
    """A column of ones and predictors uniform from -1 to 1, and an outcome that depends on them.

    Unless `beta` is given, there are 15 `terms`, with coefficients picked from -2, -1.5, ..., 2.

    Examples
    --------
    >>> X, y, beta = simulate(100, beta=[1, -2], random_seed=1)
    >>> list(X.columns)
    ['Intercept', 'x1']
    """
    found, rng = find_family(family), generator(random_seed)
    if beta is not None:
        beta = numbers(line_up({"beta": beta})["beta"]).astype(float)
    wanted = whole_number(
        "terms", terms if terms is not None else 15 if beta is None else len(beta)
    )
    check_size(whole_number("rows", rows), wanted)
    if beta is None:
        beta = rng.integers(-4, 5, wanted) / 2
    elif len(beta) != wanted:
        raise ValueError(f"beta has {len(beta)} coefficients, but terms is {wanted}.")
    if whole_number("trials", trials) > 1 and found.name != "binomial":
        raise ValueError("Only family='binomial' takes trials=.")
    given = {"sigma": sigma, "nu": nu, "alpha": alpha}
    extras = [number(name, given[name], 0, math.inf, strict=True) for name in found.extras]
    X = rng.uniform(-1, 1, (rows, wanted))
    X[:, 0] = 1
    names = [INTERCEPT, *(f"x{place}" for place in range(1, wanted))]
    return Simulation(
        pd.DataFrame(X, columns=names, copy=False),
        pd.Series(found.generate(rng, X @ beta, trials, *extras), name="y"),
        pd.Series(beta, pd.Index(names, name="term"), name="beta"),
    )
