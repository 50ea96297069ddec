"""Log10 ratios for pairs of sets of items, under any kind of prior."""

from typing import Any

import numpy as np

from . import evidence
from .calibration import LN10
from .data import UNDERFLOW, Compositions, Items, close, read_limits, with_non_detects
from .likelihood import Totals
from .normal import likelihood as normal
from .normal.parameters import NormalPrior, coordinates
from .parameters import DirichletPrior, Gamma, alpha_for
from .system import System

type AnyPrior = DirichletPrior | NormalPrior | System


def check_any_prior(prior: Any) -> AnyPrior:
    if not isinstance(prior, DirichletPrior | NormalPrior | System):
        raise TypeError(
            f"prior must be a result of learn, a DirichletPrior or a NormalPrior, not "
            f"{type(prior).__name__}. To get one from background items, use learn."
        )
    return prior


def prepare(name: str, items: Items, prior: AnyPrior | None, detection_limit: Any) -> np.ndarray:
    """The items as `score` takes them, along the first axis."""
    if isinstance(prior, System):
        limits = prior.scope.limits(items, detection_limit)
        if isinstance(prior := prior.prior, DirichletPrior):
            return substituted(name, items, limits)
    else:
        limits = read_limits(detection_limit, items.parts)
    if isinstance(prior, NormalPrior):
        return coordinates(name, items, limits, prior.scale, prior.part_names(items.parts))
    return np.stack(close(name, items, limits), axis=1)


def substituted(name: str, items: Items, limits: np.ndarray) -> np.ndarray:
    """Compositions with non-detects filled in, as a learned system treats them under any model."""
    filled = items._replace(
        values=np.maximum(with_non_detects(name, items, limits, positive=True), UNDERFLOW)
    )
    return np.stack(close(name, filled, np.zeros(len(items.parts))), axis=1)


def as_totals(prepared: np.ndarray, codes: np.ndarray) -> Totals:
    return Totals.of(Compositions(prepared[:, 0], prepared[:, 1]), codes)


def score(
    prior: AnyPrior, parts: list[Any], prepared: np.ndarray, codes: np.ndarray, pairs: np.ndarray
) -> dict[str, np.ndarray]:
    """`codes` gives each item's set, and each row of `pairs` two sets."""
    if isinstance(prior, System):
        raw, error = score(prior.prior, parts, prepared, codes, pairs).values()
        ceilings = prior.scope.ceilings(prepared, codes, pairs)

        def bounded(raw: np.ndarray) -> np.ndarray:
            return np.minimum(prior.calibration.bounded(raw), ceilings)

        return {
            "log10": bounded(raw),
            "error": (bounded(raw + error) - bounded(raw - error)) / 2,
            "unbounded_log10": prior.calibration.unbounded(raw),
            "raw_log10": raw,
        }
    if isinstance(prior, NormalPrior):
        found = normal.log_bayes_factors(prior, prepared, codes, pairs)
    else:
        totals, alpha = as_totals(prepared, codes), alpha_for(prior, parts)
        found = evidence.log_bayes_factors(totals, alpha, prior.concentration, pairs)
    return {"log10": found[0] / LN10, "error": found[1] / LN10}


def method_name(prior: AnyPrior) -> str:
    if isinstance(prior, System):
        return f"{prior.chosen}; calibrated, and bounded to {prior.bounds}"
    if isinstance(prior, NormalPrior):
        return "quadrature over the spread" if np.isfinite(prior.nu).all() else "closed form"
    unknown = isinstance(prior.concentration, Gamma)
    return "convolution" + (", and quadrature over the concentration" if unknown else "")
