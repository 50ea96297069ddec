"""The pooled likelihood in NumPy. It serves the sampler, the MAP estimate and the scores.

Binomial coefficients are left out, since they depend on no parameter.
"""

from typing import Any

import numpy as np

from ..inference.blocks import blocks
from ..inference.logs import expit
from .data import Cells

# Stands for log(0), so that no events at a rate of 0 give 0 rather than NaN.
LOG_ZERO = -1e200


def log_rates(rates: np.ndarray) -> np.ndarray:
    """Rates of shape (rates, ...) as (rates, 2, ...): the log of each, and of its complement."""
    with np.errstate(divide="ignore"):
        return np.maximum(np.stack([np.log(rates), np.log1p(-rates)], axis=1), LOG_ZERO)


def event_counts(cells: Cells) -> np.ndarray:
    """How often each rate and its complement acts in a cell: shape (state, cell, 3, 2).

    The joint log-probability of a state and a cell's results is linear in these.
    """
    negatives = cells.tests - cells.positives
    events = np.zeros((2, len(negatives), 3, 2))
    events[0, :, 0, 1], events[0, :, 1, 0], events[0, :, 1, 1] = 1, cells.positives, negatives
    events[1, :, 0, 0], events[1, :, 2, 0], events[1, :, 2, 1] = 1, negatives, cells.positives
    return events


def excluded_states(truth: np.ndarray) -> np.ndarray | None:
    excluded = np.stack([truth == 1, truth == 0])
    return np.where(excluded, -np.inf, 0)[..., None] if excluded.any() else None


def log_ways(cells: Any) -> np.ndarray:
    """The binomial coefficients of cells or patterns."""
    from scipy.special import betaln

    tests, positives = cells.slot_tests, cells.slot_positives
    return (-np.log1p(tests) - betaln(positives + 1, tests - positives + 1)).sum(axis=1)


class Likelihood:
    """Evaluates cells at many parameter points, given as `logs` of shape (rates, 2, points).

    With the five `DependentRates`, each state's positives are beta-binomial.
    """

    def __init__(self, cells: Cells) -> None:
        self.counts, self._excluded = cells.counts, excluded_states(cells.truth)
        self.events: Any = event_counts(cells).reshape(2, -1, 6)

    def log_joint(self, logs: np.ndarray) -> np.ndarray:
        """log P(state, results), of shape (state, cell, point).

        `logs` may also have shape (rates, 2, cells, points), for rates that differ between cells.
        """
        joint = self.by_state(logs)
        if self._excluded is not None:
            joint += self._excluded
        return joint

    def by_state(self, logs: np.ndarray) -> np.ndarray:
        if len(logs) > 3:
            return self._beta_binomial(logs if logs.ndim > 3 else logs[:, :, None])
        if logs.ndim == 3:
            return self.events @ logs.reshape(6, -1)
        return np.einsum("sce,ecp->scp", self.events, logs.reshape(6, *logs.shape[2:]))

    def _beta_binomial(self, logs: np.ndarray) -> np.ndarray:
        # A correlation of 1e-9 is none for any real data, and any less would lose precision.
        log_total = np.clip(logs[3:, 1] - logs[3:, 0], -30, 20)
        wrong, right = np.exp(np.maximum(logs[1:3].swapaxes(0, 1) + log_total, -690))
        errors, others = np.stack([self.events[0, :, 2:4], self.events[1, :, 4:]]).transpose(
            2, 0, 1
        )
        most = int((errors + others).max(initial=0))
        if logs.shape[2] > 1 or most > min(10 * errors.shape[1], 60):
            from scipy.special import betaln

            shifted = betaln(wrong + errors[..., None], right + others[..., None])
            return logs[0, ::-1] + shifted - betaln(wrong, right)
        # With few tests, products of rising factors take a tenth of the time of the beta function.
        joint, steps = logs[0, ::-1], np.arange(most)[:, None]
        for sign, shape, counts in [
            (1, wrong, errors),
            (1, right, others),
            (-1, wrong + right, errors + others),
        ]:
            joint = joint + (sign * (counts[..., None] > steps.T)) @ np.log(shape + steps)
        return joint

    def pointwise(self, logs: np.ndarray) -> np.ndarray:
        """log P(results, and the state if known) for one individual: shape (cell, point)."""
        negative, positive = self.log_joint(logs)
        # This is logaddexp, in operations that NumPy vectorises: several times faster.
        larger = np.maximum(negative, positive)
        gap = np.minimum(negative, positive, out=negative)
        gap -= larger
        np.maximum(gap, -50, out=gap)
        larger += np.log1p(np.exp(gap, out=gap), out=gap)
        return larger

    def piece_size(self, logs: np.ndarray) -> int:
        """How many numbers `total` handles at a time."""
        return 32_000

    def total(self, logs: np.ndarray) -> np.ndarray:
        """The log-likelihood of all individuals, at each point."""
        pieces = blocks(logs.shape[-1], min(2 * len(self.counts), 2000), size=self.piece_size(logs))
        return np.concatenate([self.counts @ self.pointwise(logs[..., piece]) for piece in pieces])

    def log_odds(self, logs: np.ndarray) -> np.ndarray:
        negative, positive = self.log_joint(logs)
        positive -= negative
        return positive

    def positive_chance(self, logs: np.ndarray) -> np.ndarray:
        """P(positive state | results, parameters): shape (cell, point)."""
        return expit(self.log_odds(logs))
