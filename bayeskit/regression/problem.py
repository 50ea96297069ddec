"""Data and priors put together, and refused if they have no proper posterior."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..inference.cautions import IdentifiabilityWarning, warn
from ..inference.priors import Gamma, GammaPrecision, HalfStudentT, PositivePrior, is_proper
from ..inputs.columns import show
from ..inputs.tables import listing
from .coefficients import Coefficients, coefficient_prior
from .data import Design, complete, read_matrix
from .families import Family, find_family
from .parameters import Prior
from .reduction import EPS, Reduced, aliased_columns, column_norms, reduce_rows


class Problem(NamedTuple):
    """`reduced` is of y on the link's scale, less the offset. `extras` has the other priors."""

    design: Design
    y: np.ndarray
    family: Family
    reduced: Reduced
    coefficients: Coefficients
    extras: dict[str, PositivePrior]


def pose_matrix(
    X: Any, y: Any, prior: Prior | None, family: str, offset: Any, trials: Any
) -> Problem:
    if y is None:
        raise TypeError("y is None. Give the outcome, with one value for each row of X.")
    found, labelled = find_family(family), isinstance(X, pd.DataFrame | pd.Series)
    return pose(
        *complete(read_matrix(X), found, y, offset, trials, labelled=labelled), found, prior
    )


def pose(
    design: Design,
    y: np.ndarray,
    family: Family,
    prior: Prior | None,
    reduced: Reduced | None = None,
) -> Problem:
    """`reduced` is for rows that are not at hand, for which `design` and `y` only stand in."""
    prior = Prior() if prior is None else prior
    if not isinstance(prior, Prior):
        raise TypeError(f"prior must be a bayeskit.regression.Prior, not {type(prior).__name__}.")
    if not design.X.size:
        raise ValueError(f"There is nothing to fit: {len(y)} rows and {len(design.terms)} terms.")
    if (names := pd.Index(design.terms)).has_duplicates:
        raise ValueError(f"Two terms are named {show(names[names.duplicated()][0])}. Rename one.")
    if family.link != "identity" and design.offset is not None and np.ptp(design.offset) > 50:
        raise ValueError(
            f"The offset runs from {design.offset.min():g} to {design.offset.max():g}, but it is "
            f"added on the {family.link} scale. For an exposure, give its log."
        )
    linked = _on_link_scale(design, y, family)
    reduced = reduced or reduce_rows(design, linked)
    centre, scale = _natural_scale(design, y, linked, family, reduced.spans_ones)
    coefficients = coefficient_prior(
        prior, design, reduced, centre, scale or 1, counts=family.link != "identity"
    )
    if not scale and not (coefficients.own.all() and prior.sigma):
        raise ValueError(
            "The outcome has one value throughout, so the default prior has nothing to scale by. "
            "Check the outcome, or give both beta_sd and sigma in prior=."
        )
    extras = _extra_priors(prior, family, scale or 1)
    problem = Problem(design, y, family, reduced, coefficients, extras)
    _check_coefficients(problem)
    if "sigma" in extras:
        _check_sigma(problem)
    return problem


def _on_link_scale(design: Design, y: np.ndarray, family: Family) -> np.ndarray:
    """The outcome itself under the identity link; otherwise a rough guess at `eta`."""
    if family.link == "log":
        y = np.log(y + 0.5)
    elif family.link == "logit":
        y = np.log((y + 0.5) / (design.all_trials - y + 0.5))
    return y if design.offset is None else y - design.offset


def _natural_scale(
    design: Design, y: np.ndarray, linked: np.ndarray, family: Family, has_constant: bool
) -> tuple[float, float]:
    offset = np.zeros(1) if design.offset is None else design.offset
    if family.link == "identity":
        centre, scale = linked.mean(), linked.std() if linked.min() < linked.max() else 0.0
    elif family.link == "log":
        exposure = offset.max() + np.log(np.exp(offset - offset.max()).mean() * len(y))
        centre, scale = np.log(y.sum() + 0.5) - exposure, 1.0
    else:
        total = design.all_trials.sum()
        centre, scale = np.log((y.sum() + 0.5) / (total - y.sum() + 0.5)) - offset.mean(), 1.0
    # Without a constant, the terms must also carry the linear predictor from 0 to its centre.
    return (float(centre), float(scale)) if has_constant else (0.0, float(np.hypot(centre, scale)))


def _extra_priors(prior: Prior, family: Family, scale: float) -> dict[str, PositivePrior]:
    defaults: dict[str, PositivePrior] = {
        "sigma": HalfStudentT(4, scale),
        "nu": Gamma(2, 0.1),
        "alpha": HalfStudentT(1, 1),
    }
    for name in defaults:
        if getattr(prior, name) is not None and name not in family.extras:
            raise ValueError(f"The {family.name} family has no {name}, so it takes no prior on it.")
    return {name: getattr(prior, name) or defaults[name] for name in family.extras}


def _check_coefficients(problem: Problem) -> None:
    reduced, coefficients = problem.reduced, problem.coefficients
    terms = np.array(problem.design.terms)
    if len(reduced.R) == len(terms):
        return
    flat = coefficients.flat
    if flat.any():
        aliased = aliased_columns(reduced.R @ coefficients.root[:, flat], reduced.rows)
        if aliased.size:
            raise ValueError(
                f"The columns {listing(terms[flat][aliased])} are aliased: in these "
                f"{reduced.rows:,} rows each is a combination of others. Under a flat prior the "
                "posterior is improper. Drop one, or give them a finite beta_sd."
            )
    if len(reduced.R) < reduced.rows:
        aliased = aliased_columns(reduced.R, reduced.rows)
        warn(
            f"The columns {listing(terms[aliased])} are aliased: each is a combination of others, "
            "to within rounding. Their coefficients lean on the prior. Drop one, merge levels "
            "whose combination never occurs, or centre any variable that lies far from 0.",
            IdentifiabilityWarning,
        )


def _check_sigma(problem: Problem) -> None:
    reduced, prior = problem.reduced, problem.extras["sigma"]
    precision = prior if isinstance(prior, GammaPrecision) else None
    flat = int(problem.coefficients.flat.sum())
    if not is_proper(prior) and reduced.rows - flat <= (-2 * precision.shape if precision else 1):
        raise ValueError(
            f"The posterior is improper: {reduced.rows} rows leave too little to estimate sigma "
            f"under {prior}, after {flat} flat coefficients. Give sigma a proper prior."
        )
    if precision and precision.rate:
        return
    spare = reduced.rows - len(reduced.R) - (prior.shape - 1 if isinstance(prior, Gamma) else 0)
    if (spare >= 1 or precision) and _fits_exactly(reduced):
        raise ValueError(
            f"The predictors fit the outcome exactly, so under {prior} the posterior of sigma is "
            "improper: it piles up at 0. Check whether a predictor holds the outcome, or keep "
            "sigma from 0 with a prior such as GammaPrecision(1, 0.01)."
        )


def _fits_exactly(reduced: Reduced) -> bool:
    if reduced.residual > 1e-4 * np.linalg.norm(reduced.z):
        return False
    # Rounding in X @ beta grows with the size of its terms, not of their sum.
    sizes = np.linalg.lstsq(reduced.R / column_norms(reduced.R), reduced.z, rcond=0)[0]
    return bool(reduced.residual <= EPS * (8 + reduced.rows**0.25) * np.abs(sizes).sum())
