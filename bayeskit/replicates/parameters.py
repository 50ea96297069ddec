"""The three rates of the pooled model, and their prior."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..inference.cautions import warn
from ..inputs.options import number

MAX_SHAPE = 1e9


class Rates(NamedTuple):
    """The share of true positives, and the chances that one test errs in each direction."""

    prevalence: float
    false_positive_rate: float
    false_negative_rate: float


@dataclass(frozen=True)
class Prior:
    """Independent Beta(a, b) priors, each given as ``(a, b)``. Error rates are cut at 1/2.

    A test that earlier gave 3 false positives on 100 known negatives might get
    ``Prior(false_positive_rate=(2 + 3, 2 + 97))``.
    """

    prevalence: tuple[float, float] = (0.5, 0.5)
    false_positive_rate: tuple[float, float] = (2.0, 2.0)
    false_negative_rate: tuple[float, float] = (2.0, 2.0)

    def __post_init__(self) -> None:
        for name in Rates._fields:
            pair = getattr(self, name)
            if np.shape(pair) != (2,):
                raise ValueError(f"The prior on {name} must be a pair (a, b), not {pair!r}.")
            label = f"Each Beta shape of the prior on {name}"
            shapes = tuple(number(label, shape, 0, MAX_SHAPE, strict=True) for shape in pair)
            object.__setattr__(self, name, shapes)


DEFAULT_PRIOR = Prior()


def prior_shapes(prior: Prior) -> np.ndarray:
    """A row (a, b) for each rate."""
    if not isinstance(prior, Prior):
        raise TypeError(f"prior must be a bayeskit.replicates.Prior, not {type(prior).__name__}.")
    return np.array([getattr(prior, name) for name in Rates._fields])


def read_rates(rates: Any) -> Rates:
    """Checked rates from a Rates, three numbers in that order, or a mapping by name."""
    by_name = isinstance(rates, Mapping | pd.Series)
    if set(rates.keys()) != set(Rates._fields) if by_name else np.shape(rates) != (3,):
        raise ValueError(f"rates must hold {', '.join(Rates._fields)}, as from fit_map.")
    given = Rates(**rates) if by_name else Rates(*rates)
    checked = Rates(*(number(name, rate, 0, 1) for name, rate in given._asdict().items()))
    if checked.false_positive_rate + checked.false_negative_rate > 1:
        raise ValueError(
            f"The error rates in {checked} add up to more than 1, which is worse than guessing. "
            "Are they the specificity and sensitivity? Subtract those from 1."
        )
    if max(checked[1:]) > 0.5:
        warn(f"An error rate in {checked} is above 1/2. Is it a sensitivity or specificity?")
    return checked
