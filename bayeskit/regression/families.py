"""How the outcome depends on the linear predictor `eta`: one likelihood and generator a family.

Arguments broadcast. `extras` are the family's further parameters, in the order of its `extras`.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..inference.logs import expit
from ..inputs.options import choice

# NumPy's Poisson generator stops near 9e18.
LARGEST_COUNT = 1e18


class Family(NamedTuple):
    """The log-likelihood is `kernel(y, eta, trials, *extras) + remainder(y, trials, *extras)`.

    The remainder does not depend on `eta`, so it can be summed over distinct outcomes.
    """

    name: str
    link: str
    extras: tuple[str, ...]
    kernel: Callable[..., np.ndarray]
    remainder: Callable[..., np.ndarray]
    generate: Callable[..., np.ndarray]

    def mean(self, eta: np.ndarray, trials: Any = 1) -> np.ndarray:
        if self.link == "identity":
            return eta
        return np.exp(eta) if self.link == "log" else trials * expit(eta)


def _softplus(x: np.ndarray) -> np.ndarray:
    value = np.minimum(x, 700)
    return np.maximum(np.log1p(np.exp(value, out=value), out=value), x, out=value)


def _gammaln(x: Any) -> np.ndarray:
    from scipy.special import gammaln

    return gammaln(x)


def _poisson_draws(rng: np.random.Generator, mean: np.ndarray) -> np.ndarray:
    return rng.poisson(np.minimum(mean, LARGEST_COUNT))


NORMAL = Family(
    "normal",
    "identity",
    ("sigma",),
    lambda y, eta, _, sigma: (y - eta) ** 2 * (-0.5 / sigma**2),
    lambda y, _, sigma: -np.log(sigma) - math.log(2 * math.pi) / 2,
    lambda rng, eta, _, sigma: eta + sigma * rng.standard_normal(eta.shape),
)
STUDENT_T = Family(
    "student_t",
    "identity",
    ("sigma", "nu"),
    lambda y, eta, _, sigma, nu: -(nu + 1) / 2 * np.log1p((y - eta) ** 2 / (nu * sigma**2)),
    lambda y, _, sigma, nu: (
        _gammaln((nu + 1) / 2) - _gammaln(nu / 2) - np.log(sigma * np.sqrt(nu * math.pi))
    ),
    lambda rng, eta, _, sigma, nu: eta + sigma * rng.standard_t(np.broadcast_to(nu, eta.shape)),
)
BINOMIAL = Family(
    "binomial",
    "logit",
    (),
    lambda y, eta, trials: y * eta - trials * _softplus(eta),
    lambda y, trials: _gammaln(trials + 1.0) - _gammaln(y + 1.0) - _gammaln(trials - y + 1.0),
    lambda rng, eta, trials: rng.binomial(trials, expit(eta)),
)
POISSON = Family(
    "poisson",
    "log",
    (),
    lambda y, eta, _: y * eta - np.exp(eta),
    lambda y, _: -_gammaln(y + 1.0),
    lambda rng, eta, _: _poisson_draws(rng, np.exp(np.minimum(eta, 700))),
)
NEGATIVE_BINOMIAL = Family(
    "negative_binomial",
    "log",
    ("alpha",),
    lambda y, eta, _, alpha: y * eta - (y + alpha) * _softplus(eta - np.log(alpha)),
    lambda y, _, alpha: (
        _gammaln(y + alpha) - _gammaln(alpha) - _gammaln(y + 1.0) - y * np.log(alpha)
    ),
    lambda rng, eta, _, alpha: _poisson_draws(
        rng, rng.gamma(alpha, np.exp(np.minimum(eta, 600)) / alpha)
    ),
)
_FAMILIES = {
    family.name: family
    for family in (
        NORMAL,
        STUDENT_T,
        BINOMIAL._replace(name="bernoulli"),
        BINOMIAL,
        POISSON,
        NEGATIVE_BINOMIAL,
    )
}


def find_family(name: str) -> Family:
    return _FAMILIES[choice("family", name, list(_FAMILIES))]
