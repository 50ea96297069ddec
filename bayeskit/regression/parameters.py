"""The prior as a user states it."""

from dataclasses import dataclass
from typing import Any

from ..inference.priors import (
    POSITIVE_PRIORS,
    Flat,
    Gamma,
    GammaPrecision,
    HalfNormal,
    HalfStudentT,
    PositivePrior,
    is_proper,
)

__all__ = ["Flat", "Gamma", "GammaPrecision", "HalfNormal", "HalfStudentT", "Prior"]


@dataclass(frozen=True, kw_only=True)
class Prior:
    """Priors for a regression. Whatever is left out keeps its default, which scales with the data.

    Parameters
    ----------
    beta_sd, beta_mean
        Independent normal priors on the coefficients as they are, uncentred: one number, one for
        each term, or a dict by term. An infinite `beta_sd` is flat.
    sigma
        The noise's scale. By default, half-Student-t with 4 degrees of freedom and y's scale.
    nu
        The degrees of freedom of the ``"student_t"`` family.
    alpha
        The ``"negative_binomial"`` shape: the variance is ``mean + mean**2 / alpha``.

    Examples
    --------
    >>> vague = Prior(beta_sd=10, sigma=GammaPrecision(0.1, 0.1))
    >>> one_known_slope = Prior(beta_mean={"dose": 2}, beta_sd={"dose": 0.5})
    """

    beta_sd: Any = None
    beta_mean: Any = None
    sigma: PositivePrior | None = None
    nu: PositivePrior | None = None
    alpha: PositivePrior | None = None

    def __post_init__(self) -> None:
        for name in ("sigma", "nu", "alpha"):
            if (prior := getattr(self, name)) is None:
                continue
            if not isinstance(prior, POSITIVE_PRIORS):
                kinds = ", ".join(kind.__name__ for kind in POSITIVE_PRIORS)
                raise TypeError(f"The prior on {name} must be one of {kinds}, not {prior!r}.")
            if name != "sigma" and not is_proper(prior):
                raise ValueError(f"{prior} on {name} would make the posterior improper.")
