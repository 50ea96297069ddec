"""The likelihood of sets of items, each from one source, in terms of a = concentration * theta.

Arrays of `a` are (sets, parts, points), and those of the concentration (sets, 1, 1 or points).
"""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import gammaln

from ..inference.blocks import blocks
from ..inputs.tables import sums_by
from . import censoring
from .data import UNDERFLOW, Compositions


class Totals(NamedTuple):
    """All that matters of each set: its item count, and by part the seen count and sum of logs.

    A censored entry counts in `logs` at its limit. Where limits are not negligible, `limits` has
    a row for each pattern of them, 0 where seen, and the sparse `patterns` counts these by set.
    """

    items: np.ndarray
    seen: np.ndarray
    logs: np.ndarray
    patterns: Any
    limits: np.ndarray

    @classmethod
    def of(cls, data: Compositions, codes: np.ndarray) -> Self:
        censored, sets = data.shares == 0, int(codes.max()) + 1
        seen, logs = (
            sums_by(codes, x)
            for x in (~censored, np.log(np.where(censored, data.limits, data.shares)))
        )
        limits = np.where(censored & (data.limits > censoring.NEGLIGIBLE_LIMIT), data.limits, 0)
        patterns, rows = None, np.flatnonzero(limits.any(axis=1))
        if rows.size:
            from scipy.sparse import csr_array

            limits, which = np.unique(limits[rows], axis=0, return_inverse=True)
            patterns = csr_array((np.ones(len(rows)), (codes[rows], which)), (sets, len(limits)))
        return cls(np.bincount(codes).astype(float), seen, logs, patterns, limits)

    def take(self, sets: Any) -> Self:
        patterns = None if self.patterns is None else self.patterns[sets]
        return type(self)(self.items[sets], self.seen[sets], self.logs[sets], patterns, self.limits)

    def imputed(self) -> Self:
        """With each censored entry put at half its limit: a cheap stand-in for first guesses."""
        if self.patterns is None:
            return self
        left = np.log1p(-self.limits.sum(axis=1, keepdims=True) / 2)
        moves = self.patterns @ np.where(self.limits > 0, np.log(0.5), left)
        return self._replace(logs=self.logs + moves, patterns=None)

    def joined(self, first: np.ndarray, second: np.ndarray) -> Self:
        """The unions of pairs of sets. Where `second` is -1, the first set alone."""
        both = (second >= 0)[:, None]
        items = self.items[first] + both[:, 0] * self.items[second]
        seen, logs = (x[first] + x[second] * both for x in (self.seen, self.logs))
        patterns = self.patterns
        if patterns is not None:
            patterns = patterns[first] + patterns[second] * both
        return type(self)(items, seen, logs, patterns, self.limits)


def by_part(totals: Totals, a: np.ndarray, concentration: np.ndarray) -> np.ndarray:
    """Each part's own factor, without its power a**seen."""
    value = totals.logs[..., None] * a - totals.items[:, None, None] * gammaln(1 + a)
    if totals.patterns is not None:
        counts = totals.patterns.tocoo()
        entry, part = np.nonzero(totals.limits[counts.col])
        # Items of one set mostly share their limits, and each distinct one is worked out once.
        keys = counts.row[entry] * a.shape[1] + part + 1j * totals.limits[counts.col[entry], part]
        keys, which = np.unique(keys, return_inverse=True)
        repeats = np.bincount(which, counts.data[entry])[:, None]
        row, part = np.divmod(keys.real.astype(int), a.shape[1])
        for block in blocks(len(keys), a.shape[2]):
            at, limit = (row[block], part[block]), keys.imag[block, None]
            extra = censoring.alone(a[at], concentration[row[block], 0], limit)
            np.add.at(value, at, repeats[block] * extra)
    return value


def is_coupled(totals: Totals) -> bool:
    """Whether some item has several parts below limits that are not negligible."""
    if totals.patterns is None:
        return False
    return bool((np.count_nonzero(totals.limits[totals.patterns.indices], axis=1) > 1).any())


def coupling(totals: Totals, a: np.ndarray, concentration: np.ndarray) -> np.ndarray:
    """The factor that belongs to no one part, as (sets, points)."""
    value = np.zeros((len(a), a.shape[2]))
    if is_coupled(totals):
        counts = totals.patterns.tocoo()
        several = np.flatnonzero(np.count_nonzero(totals.limits[counts.col], axis=1) > 1)
        for block in blocks(len(several), a[0].size):
            row, repeats = counts.row[several[block]], counts.data[several[block], None]
            limits = totals.limits[counts.col[several[block]], :, None]
            inputs = a[row], concentration[row], np.maximum(limits, 1e-30), limits > 0
            np.add.at(value, row, repeats * censoring.together(*inputs, axis=1))
    return value


def log_likelihood(totals: Totals, log_theta: np.ndarray, concentration: np.ndarray) -> np.ndarray:
    """As (sets, points), less the constant sum of the seen shares' logs."""
    log_a = log_theta + np.log(concentration)
    a = np.exp(np.maximum(log_a, -700))
    parts = by_part(totals, a, concentration) + totals.seen[..., None] * log_a
    shared = totals.items[:, None] * gammaln(concentration[:, 0])
    return parts.sum(axis=1) + shared + coupling(totals, a, concentration)


def draw_log_gamma(rng: np.random.Generator, shape: np.ndarray) -> np.ndarray:
    """Logs of gamma variables, finite however small the shape."""
    logs = np.log(rng.standard_gamma(shape + 1))
    logs -= rng.standard_exponential(shape.shape) / np.maximum(shape, UNDERFLOW)
    return logs


def generate(rng: np.random.Generator, a: np.ndarray) -> np.ndarray:
    """Dirichlet draws with parts along the first axis. A part that underflows is UNDERFLOW."""
    shares = draw_log_gamma(rng, a)
    shares -= shares.max(axis=0)
    np.exp(np.maximum(shares, -695, out=shares), out=shares)
    shares /= shares.sum(axis=0)
    return np.maximum(shares, UNDERFLOW, out=shares)
