"""All that a normal regression needs of its rows: a small triangular factor."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from ..inference.blocks import blocks
from .data import Design, constant_column, refuse_non_finite

EPS = np.finfo(float).eps
# Cross-products square the condition number. Up to this, seven digits of the answer survive.
_WORST_CONDITION = 1e9


class Reduced(NamedTuple):
    """|y - X beta|² = |z - R beta|² + residual², where R has as many rows as X has rank.

    `ones` is to a column of ones as `z` is to y. `constant` is X's constant column, if any.
    """

    R: np.ndarray
    z: np.ndarray
    residual: float
    ones: np.ndarray
    ones_residual: float
    constant: int | None
    rows: int

    @property
    def spans_ones(self) -> bool:
        reached = len(self.R) < self.rows and self.ones_residual < 1e-7 * self.rows**0.5
        return self.constant is not None or reached


def reduce_rows(design: Design, y: np.ndarray) -> Reduced:
    X, (rows, terms) = design.X, design.X.shape
    constant, centre = constant_column(X), y.mean()
    # With its mean taken out, a y far from 0 does not spoil the conditioning.
    appended = np.stack([y - centre] if constant is not None else [np.ones(rows), y - centre])
    factor = _by_cross_products(design, appended) if rows > terms + 1 else None
    conditioned = factor is not None
    if factor is None:
        refuse_non_finite(design)
        factor = by_reflections(X, appended)
    ones = factor[:, terms] if constant is None else factor[:, constant] / X[0, constant]
    R, sides = factor[:, :terms], np.column_stack([factor[:, -1] + centre * ones, ones])
    return _trimmed(R, sides, constant, rows, conditioned=conditioned)


def combine(parts: list[Reduced], constant: int | None) -> Reduced:
    """The reduction of all the parts' rows together."""
    stacked = np.vstack([np.column_stack([x.R, x.z, x.ones]) for x in parts])
    factor, rows = np.linalg.qr(stacked, mode="r"), sum(part.rows for part in parts)
    found = _trimmed(factor[:, :-2], factor[:, -2:], constant, rows, conditioned=False)
    residual, gap = np.linalg.norm([(x.residual, x.ones_residual) for x in [found, *parts]], axis=0)
    return found._replace(residual=residual, ones_residual=gap)


def _trimmed(
    R: np.ndarray, sides: np.ndarray, constant: int | None, rows: int, *, conditioned: bool
) -> Reduced:
    """From a triangular factor of X, y and ones. Unless `conditioned`, X's rank is checked."""
    rank = min(R.shape)
    if not conditioned:
        left, values, _ = np.linalg.svd(R[:rank] / column_norms(R), full_matrices=False)
        if (found := count_rank(values, rows)) < rank:
            R[:rank], sides[:rank], rank = left.T @ R[:rank], left.T @ sides[:rank], found
    residual, gap = np.linalg.norm(sides[rank:], axis=0)
    return Reduced(R[:rank], sides[:rank, 0], residual, sides[:rank, 1], gap, constant, rows)


def column_norms(matrix: np.ndarray) -> np.ndarray:
    """With 1 for a column of zeros, so that it is safe to divide by."""
    norms = np.linalg.norm(matrix, axis=0)
    return np.where(norms > 0, norms, 1)


def count_rank(singular_values: np.ndarray, rows: int) -> int:
    """For columns scaled to length 1, whose rounding errors add up over `rows` rows."""
    noise = EPS * (20 + rows**0.5) * singular_values.max(initial=1)
    return int((singular_values > noise).sum())


def aliased_columns(matrix: np.ndarray, rows: int) -> np.ndarray:
    """The columns that are combinations of others."""
    _, values, right = np.linalg.svd(matrix / column_norms(matrix), full_matrices=False)
    determined = (right[: count_rank(values, rows)] ** 2).sum(axis=0)
    return np.flatnonzero(determined < 1 - 1e-9)


def _by_cross_products(design: Design, appended: np.ndarray) -> np.ndarray | None:
    X, terms = design.X, design.X.shape[1]
    gram = np.zeros((terms + len(appended),) * 2)
    with np.errstate(all="ignore"):
        gram[:terms, :terms], gram[terms:, terms:] = X.T @ X, appended @ appended.T
        for place, column in enumerate(appended, terms):
            gram[place, :terms] = gram[:terms, place] = column @ X
    if not np.isfinite(gram).all():
        refuse_non_finite(design)
        raise ValueError("The data holds values too large to square. Rescale it.")
    scale = np.sqrt(np.diag(gram))
    if not scale.all():
        return None
    gram /= np.outer(scale, scale)
    factor, failed = lapack.dpotrf(gram)
    if failed or lapack.dpocon(factor, np.abs(gram).sum(axis=0).max())[0] < 1 / _WORST_CONDITION:
        return None
    return factor * scale


def by_reflections(X: np.ndarray, appended: np.ndarray) -> np.ndarray:
    """QR a block of rows at a time, which needs no copy of X and stays in the cache."""
    width = X.shape[1] + len(appended)
    factor = np.empty((0, width))
    for block in blocks(len(X), width, size=max(100_000, 4 * width**2)):
        factor = np.linalg.qr(np.block([[factor], [X[block], appended[:, block].T]]), mode="r")
    return factor
