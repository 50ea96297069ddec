"""The three rates of the pooled model, and their prior."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..inference.cautions import warn
from ..inputs.columns import line_up, probabilities, show
from ..inputs.options import flag, number

MAX_SHAPE = 1e9


class Rates(NamedTuple):
    """The share of true positives, and the chances that one test errs in each direction."""

    prevalence: float
    false_positive_rate: float
    false_negative_rate: float


class DependentRates(NamedTuple):
    """`Rates`, and in each true state the correlation between two results of one individual."""

    prevalence: float
    false_positive_rate: float
    false_negative_rate: float
    false_positive_correlation: float
    false_negative_correlation: float


class RaterRates(NamedTuple):
    """The error rates are a Series, dict or list by rater. `fit_raters_map` adds the last field."""

    prevalence: float
    false_positive_rate: Any
    false_negative_rate: Any
    correlation: float = 0.0
    log_likelihood: float | None = None


@dataclass(frozen=True)
class Prior:
    """Independent Beta(a, b) priors, each given as ``(a, b)``. Pooled error rates are cut at 1/2.

    `correlation` is for dependent errors.

    A test that earlier gave 3 false positives on 100 known negatives might get
    ``Prior(false_positive_rate=(2 + 3, 2 + 97))``.
    """

    prevalence: tuple[float, float] = (0.5, 0.5)
    false_positive_rate: tuple[float, float] = (2.0, 2.0)
    false_negative_rate: tuple[float, float] = (2.0, 2.0)
    correlation: tuple[float, float] = (1.0, 3.0)

    def __post_init__(self) -> None:
        for name in (*Rates._fields, "correlation"):
            pair = getattr(self, name)
            if np.shape(pair) != (2,):
                raise ValueError(f"The prior on {name} must be a pair (a, b), not {pair!r}.")
            label = f"Each Beta shape of the prior on {name}"
            shapes = tuple(number(label, shape, 0, MAX_SHAPE, strict=True) for shape in pair)
            object.__setattr__(self, name, shapes)


DEFAULT_PRIOR = Prior()


def prior_shapes(prior: Prior, dependent: bool = False) -> np.ndarray:
    """A row (a, b) for each rate."""
    if not isinstance(prior, Prior):
        raise TypeError(f"prior must be a bayeskit.replicates.Prior, not {type(prior).__name__}.")
    names = (*Rates._fields, *["correlation"] * 2 * flag("dependent", dependent))
    return np.array([getattr(prior, name) for name in names])


def rates_kind(size: int) -> Any:
    return DependentRates if size == len(DependentRates._fields) else Rates


def read_rates(rates: Any) -> Rates | DependentRates:
    """Checked rates from a Rates, three numbers in that order, or a mapping by name."""
    if isinstance(rates, DependentRates):
        named = zip(rates._fields[3:], rates[3:], strict=True)
        return DependentRates._make(
            [*read_rates(rates[:3]), *(number(*x, 0, 0.999) for x in named)]
        )
    if isinstance(rates, RaterRates):
        raise TypeError("These rates are for raters, but this function is for pooled tests.")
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


def read_rater_rates(rates: RaterRates) -> tuple[pd.Index, np.ndarray]:
    """The raters, and the checked rates stacked as one column."""
    if not isinstance(rates, RaterRates):
        raise TypeError(f"rates must be RaterRates, not {type(rates).__name__}.")
    columns = line_up({name: getattr(rates, name) for name in Rates._fields[1:]})
    errors, raters = (
        np.array(list(map(probabilities, columns.values()))),
        columns["false_positive_rate"].index,
    )
    if (worse := errors.sum(axis=0) > 1 + 1e-12).any():
        raise ValueError(
            f"The error rates of rater {show(raters[worse][0])} add up to more than 1."
        )
    correlation = number("correlation", rates.correlation, 0, 0.999)
    stacked = [
        number("prevalence", rates.prevalence, 0, 1),
        *errors.ravel(),
        *[correlation] * (correlation > 0),
    ]
    return raters.rename("rater"), np.array(stacked)[:, None]
