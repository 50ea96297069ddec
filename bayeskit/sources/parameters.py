"""The Dirichlet-Dirichlet prior as a user states it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..inference.priors import Gamma
from ..inputs.columns import line_up, numbers, show
from ..inputs.options import number
from ..inputs.tables import listing

__all__ = ["DirichletPrior", "Gamma"]

# Where alpha is learned, its direction is flat and the log of its total has this mean and sd.
LOG_TOTAL = (1.0, 2.5)
# Past this, rounding in the log-gamma function would show in a Bayes factor.
MAX_CONCENTRATION = 1e9


@dataclass(frozen=True, eq=False)
class DirichletPrior:
    """A source has ``theta ~ Dirichlet(alpha)``, and items ``Dirichlet(concentration * theta)``.

    Parameters
    ----------
    alpha
        A number for each part: in the columns' order, or by name in a dict or Series. With None,
        `fit` learns it.
    concentration
        One number for all sources, or the `Gamma` distribution of each source's own. Real
        measurements have concentrations in the hundreds or thousands.

    Examples
    --------
    >>> prior = DirichletPrior({"Na": 4, "Ca": 2, "Si": 9}, concentration=Gamma(4, 0.02))
    """

    alpha: Any
    concentration: float | Gamma = 1

    def __post_init__(self) -> None:
        if self.alpha is not None:
            object.__setattr__(self, "alpha", _read_alpha(self.alpha))
        object.__setattr__(self, "concentration", read_concentration(self.concentration))

    def __repr__(self) -> str:
        alpha = None if self.alpha is None else self.alpha.map(lambda x: float(f"{x:.4g}"))
        shown = alpha if alpha is None else alpha.to_dict() if self.parts else alpha.tolist()
        return f"DirichletPrior(alpha={shown}, concentration={self.concentration!r})"

    @property
    def parts(self) -> list[Any] | None:
        """The parts' names, if alpha has them."""
        named = self.alpha is not None and not isinstance(self.alpha.index, pd.RangeIndex)
        return list(self.alpha.index) if named else None


def check_prior(prior: Any) -> DirichletPrior:
    if not isinstance(prior, DirichletPrior):
        raise TypeError(
            f"prior must be a DirichletPrior, not {type(prior).__name__}. To get one from "
            "background items, use estimate_prior; a learned system keeps its own as .prior."
        )
    return prior


def alpha_for(prior: DirichletPrior, parts: list[Any]) -> np.ndarray:
    if prior.alpha is None:
        raise ValueError("A Bayes factor needs a known alpha. Get one from estimate_prior.")
    if len(prior.alpha) != len(parts):
        raise ValueError(
            f"alpha has {len(prior.alpha)} numbers, but the items have {len(parts)} parts: "
            f"{listing(parts)}."
        )
    return (prior.alpha.loc[parts] if prior.parts else prior.alpha).to_numpy()


def read_concentration(concentration: Any) -> float | Gamma:
    if not isinstance(concentration, Gamma):
        return number("concentration", concentration, 1e-9, MAX_CONCENTRATION)
    mean = concentration.shape / concentration.rate
    number("The concentration's mean, shape / rate,", mean, 1e-9, MAX_CONCENTRATION)
    return concentration


def _read_alpha(given: Any) -> pd.Series:
    column = line_up({"alpha": given})["alpha"]
    alpha = pd.Series(np.array(numbers(column), float), column.index, name="alpha")
    if len(alpha) < 2 or alpha.index.has_duplicates:
        raise ValueError("alpha needs one number for each part, and two parts or more.")
    named = isinstance(given, Mapping | pd.Series)
    for part, value in alpha.items():
        label = f"alpha for part {show(part)}" if named else f"alpha[{part}]"
        number(label, value, 0, 10 * MAX_CONCENTRATION, strict=True)
    return alpha
