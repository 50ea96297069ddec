"""Priors on a positive number. Each knows its density, its draws and its PyMC variable."""

import math
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from ..inputs.options import number


def _check_positive(prior: Any) -> None:
    for name, value in asdict(prior).items():
        label = f"{type(prior).__name__}'s {name}"
        object.__setattr__(prior, name, number(label, value, 0, math.inf, strict=True))


def _log_gamma_density(log_x: Any, shape: float, rate: float) -> Any:
    constant = shape * math.log(rate) - math.lgamma(shape) if shape and rate else 0
    return constant + (shape - 1) * log_x - (rate * np.exp(log_x) if rate else 0)


@dataclass(frozen=True)
class Gamma:
    """A gamma distribution with mean ``shape / rate``."""

    shape: float
    rate: float

    def __post_init__(self) -> None:
        _check_positive(self)

    def log_density(self, x: Any) -> Any:
        return _log_gamma_density(np.log(x), self.shape, self.rate)

    def draw(self, rng: np.random.Generator, size: Any) -> np.ndarray:
        return rng.gamma(self.shape, 1 / self.rate, size)

    @staticmethod
    def variable(name: str, shape: Any, rate: Any) -> Any:
        import pymc as pm

        return pm.Gamma(name, shape, rate)


@dataclass(frozen=True)
class GammaPrecision:
    """A gamma distribution on the precision, 1 / sigma². ``GammaPrecision(0, 0)`` is 1 / sigma."""

    shape: float
    rate: float

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            object.__setattr__(self, name, number(f"GammaPrecision's {name}", value, 0, 1e300))

    def log_density(self, x: Any) -> Any:
        log_x = np.log(x)
        return _log_gamma_density(-2 * log_x, self.shape, self.rate) + math.log(2) - 3 * log_x

    def draw(self, rng: np.random.Generator, size: Any) -> np.ndarray:
        precision = rng.gamma(self.shape, 1 / self.rate, size)
        return np.maximum(precision, np.finfo(float).tiny) ** -0.5

    @staticmethod
    def variable(name: str, shape: Any, rate: Any) -> Any:
        import pymc as pm
        import pytensor.tensor as pt

        def logp(x: Any, shape: Any, rate: Any) -> Any:
            constant = pt.where(shape * rate > 0, shape * pt.log(rate) - pt.gammaln(shape), 0)
            return constant + math.log(2) - (2 * shape + 1) * pt.log(x) - rate / x**2

        return pm.CustomDist(
            name,
            shape,
            rate,
            dist=lambda shape, rate, size: pm.Gamma.dist(shape, rate, size=size) ** -0.5,
            logp=logp,
            support_point=lambda x, *_: pt.ones_like(x),
            default_transform=pm.distributions.transforms.log,
        )


@dataclass(frozen=True)
class HalfNormal:
    """The size of a normal variable with mean 0 and standard deviation `scale`."""

    scale: float

    def __post_init__(self) -> None:
        _check_positive(self)

    def log_density(self, x: Any) -> Any:
        return math.log(math.sqrt(2 / math.pi) / self.scale) - (x / self.scale) ** 2 / 2

    def draw(self, rng: np.random.Generator, size: Any) -> np.ndarray:
        return np.abs(rng.normal(0, self.scale, size))

    @staticmethod
    def variable(name: str, scale: Any) -> Any:
        import pymc as pm

        return pm.HalfNormal(name, scale)


@dataclass(frozen=True)
class HalfStudentT:
    """The size of `scale` times a Student-t variable. ``nu=1`` is the half-Cauchy."""

    nu: float
    scale: float

    def __post_init__(self) -> None:
        _check_positive(self)

    def log_density(self, x: Any) -> Any:
        nu, power = self.nu, (self.nu + 1) / 2
        constant = math.lgamma(power) - math.lgamma(nu / 2) - math.log(nu * math.pi / 4) / 2
        return constant - math.log(self.scale) - power * np.log1p((x / self.scale) ** 2 / nu)

    def draw(self, rng: np.random.Generator, size: Any) -> np.ndarray:
        return self.scale * np.abs(rng.standard_t(self.nu, size))

    @staticmethod
    def variable(name: str, nu: Any, scale: Any) -> Any:
        import pymc as pm

        return pm.HalfStudentT(name, nu=nu, sigma=scale)


@dataclass(frozen=True)
class Flat:
    """The improper prior with the same density at every positive value."""

    def log_density(self, x: Any) -> Any:
        return np.zeros_like(x)

    def draw(self, rng: np.random.Generator, size: Any) -> np.ndarray:
        raise ValueError("A flat prior cannot be drawn from.")

    @staticmethod
    def variable(name: str) -> Any:
        import pymc as pm

        return pm.HalfFlat(name)


type PositivePrior = Gamma | GammaPrecision | HalfNormal | HalfStudentT | Flat
POSITIVE_PRIORS = (Gamma, GammaPrecision, HalfNormal, HalfStudentT, Flat)


def is_proper(prior: PositivePrior) -> bool:
    return not isinstance(prior, Flat) and all(asdict(prior).values())


def to_record(prior: PositivePrior) -> dict[str, Any]:
    return {"distribution": type(prior).__name__, **asdict(prior)}


def from_record(record: dict[str, Any]) -> PositivePrior:
    values = dict(record)
    return {kind.__name__: kind for kind in POSITIVE_PRIORS}[values.pop("distribution")](**values)
