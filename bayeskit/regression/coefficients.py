"""The coefficients' prior as one multivariate normal: the default, and the user's own terms."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import lapack, orth

from ..inputs.columns import show
from ..inputs.tables import listing
from .data import Design
from .parameters import Prior
from .reduction import Reduced, column_norms

# Each whitened predictor may move the linear predictor by this many times its natural scale.
WIDTH = 2.5


class Coefficients(NamedTuple):
    """beta = mean + root @ w, where each w is standard normal unless it is `flat`.

    `own` marks the terms whose prior the user gave.
    """

    mean: np.ndarray
    root: np.ndarray
    flat: np.ndarray
    own: np.ndarray

    @property
    def sd(self) -> np.ndarray:
        """Each term's marginal sd. A default term's is conditional on any flat ones."""
        return np.where(self.flat, np.inf, np.linalg.norm(self.root[:, ~self.flat], axis=1))


def coefficient_prior(
    prior: Prior, design: Design, reduced: Reduced, centre: float, scale: float, *, counts: bool
) -> Coefficients:
    """`centre` and `scale` say where the default expects the linear predictor, and how far off."""
    sd, mean = (
        _by_term(name, getattr(prior, name), design.terms) for name in ("beta_sd", "beta_mean")
    )
    own, flat = ~np.isnan(sd), np.isinf(sd)
    for flagged, fault in (
        (sd <= 0, "needs a beta_sd above 0"),
        (np.isinf(mean), "needs a finite beta_mean"),
        (~own & ~np.isnan(mean), "has a beta_mean, so it needs a beta_sd too"),
    ):
        if flagged.any():
            raise ValueError(f"The term {show(design.terms[flagged.argmax()])} {fault}.")
    mean, spread = np.nan_to_num(mean), np.where(flat, 1, sd)
    if own.all():
        return Coefficients(mean, np.diag(spread), flat, own)
    if len(reduced.R) == len(own) and not _is_wide(reduced):
        root = lapack.dtrtri(reduced.R)[0]
        default_mean = centre * (root @ reduced.ones)
        root = root * (WIDTH * scale * reduced.rows**0.5)
    else:
        default_mean, root = _standardised(design, reduced, centre, scale)
    if counts:
        root = _reined_in(design.X, root, 2 * WIDTH * scale)
    if reduced.constant is not None:
        # The same mean as above, without its rounding.
        default_mean = (
            (np.arange(len(own)) == reduced.constant) * centre / design.X[0, reduced.constant]
        )
    if own.any():
        # The other terms keep the default, given the user's. Rotating w splits off their part.
        root = root @ np.linalg.qr(root[own].T, mode="complete")[0]
        tied, free = np.hsplit(root, [own.sum()])
        follow = np.linalg.solve(tied[own].T, tied.T).T
        follow[own], free[own] = np.eye(own.sum()), 0
        default_mean = np.where(own, mean, default_mean + follow @ (mean - default_mean)[own])
        root = np.empty_like(root)
        root[:, own], root[:, ~own] = follow * spread[own], free
    return Coefficients(default_mean, root, flat, own)


def _is_wide(reduced: Reduced) -> bool:
    """With so few rows to spare, whitening would leave predictions for new rows all but free."""
    rank = len(reduced.R)
    return rank == reduced.rows or rank > max(0.8 * reduced.rows, 10)


def _reined_in(X: np.ndarray, root: np.ndarray, width: float) -> np.ndarray:
    """The prior, with each category's mean linear predictor held to about `width`.

    Whitening gives a rare level a very wide prior. If that level has no events, the likelihood
    does not bound it from below, and the posterior would call events all but impossible.
    """
    few = [k for k, x in enumerate(X.T) if len(set(x[:100])) <= 3 and 1 < len(np.unique(x)) <= 3]
    if not few:
        return root
    cells = X[:, few] - X[:, few].mean(axis=0)
    basis = orth(np.column_stack([np.full(len(X), len(X) ** -0.5), cells / column_norms(cells)]))
    # Leverages give each level a total weight of 1, however many rows it has.
    weights = (basis.T * (basis**2).sum(axis=1)) @ basis
    means = basis.T @ X @ root / width
    precision = np.eye(len(root)) + means.T @ weights @ means
    return root @ lapack.dtrtri(lapack.dpotrf(precision)[0])[0]


def _standardised(
    design: Design, reduced: Reduced, centre: float, scale: float
) -> tuple[np.ndarray, np.ndarray]:
    """For columns that cannot be whitened together: whiten each group made of the same variables.

    A group is first freed of those made of fewer variables, as x:z is of 1, x and z. That is all
    that a change of origin can add to it. Shuffled rows keep the groups apart where the data's
    own rows are too few to.
    """
    terms, shuffled = len(design.terms), design.shuffled and design.shuffled()
    X = reduced.R / reduced.rows**0.5 if shuffled is None else shuffled / len(shuffled) ** 0.5
    groups: dict[frozenset[Any], list[int]] = {}
    for place, variables in enumerate(design.variables or [frozenset([k]) for k in range(terms)]):
        groups.setdefault(variables, []).append(place)
    # The constant, or the full set of dummies that stands in for it.
    base = [] if reduced.constant is None else [reduced.constant]
    if reduced.spans_ones and not base:
        base = next((x for x in groups.values() if (design.X[:, x].sum(axis=1) == 1).all()), [])
    # With a column for every row, the columns must share y's variance or they explain it away.
    share = terms**-0.5 if _is_wide(reduced) else WIDTH
    root = np.zeros((terms, terms))
    for variables, own in sorted(groups.items(), key=lambda x: (x[1] != base, len(x[0]))):
        lower = (
            [k for x in groups if x < variables for k in groups[x]] if len(variables) > 1 else []
        )
        parents = sorted({*base, *lower} - {*own})
        whitener, norms = root[np.ix_(parents, parents)], column_norms(X[:, own])
        weights = whitener @ np.linalg.lstsq(X[:, parents] @ whitener, X[:, own] / norms)[0]
        rest = np.vstack([X[:, own] / norms - X[:, parents] @ weights, np.zeros((len(own),) * 2)])
        _, sizes, axes = np.linalg.svd(rest, full_matrices=False)
        # Directions that move no prediction get a prior of an ordinary width.
        sizes[sizes < 1e-13] = sizes[0] if sizes[0] >= 1e-13 else 1
        axes = axes.T * (scale * (WIDTH if own == base else share) / sizes)
        root[np.ix_(own, own)], root[np.ix_(parents, own)] = axes / norms[:, None], -weights @ axes
    mean = np.zeros(terms)
    if reduced.spans_ones and base:
        mean[base] = centre
    elif reduced.spans_ones:
        mean = centre * root @ np.linalg.lstsq(reduced.R @ root, reduced.ones)[0]
    return mean, root


def _by_term(name: str, given: Any, terms: list[str]) -> np.ndarray:
    """A number for each term, NaN where none was given."""
    if given is None:
        return np.full(len(terms), np.nan)
    named = isinstance(given, Mapping | pd.Series)
    if named and (unknown := [term for term in given.keys() if term not in terms]):  # noqa: SIM118
        raise ValueError(f"{name} names {listing(unknown)}, but the terms are {listing(terms)}.")
    try:
        values = np.array(list(dict(given).values()) if named else given, float)
    except (TypeError, ValueError):
        values = np.array(np.nan)
    if np.isnan(values).any() or not (named or values.shape in ((), (len(terms),))):
        raise ValueError(
            f"{name} must be one number, one for each of the {len(terms)} terms, or a dict by "
            f"term, not {given!r}."
        )
    if named:
        return pd.Series(values, list(given.keys())).reindex(terms).to_numpy()
    return np.broadcast_to(values, len(terms))
