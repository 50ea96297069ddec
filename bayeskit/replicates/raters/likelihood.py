"""The raters' likelihood and generator in NumPy.

Parameters are stacked: the prevalence, each rater's false-positive rate, each one's false-negative
rate and, if errors are dependent, their correlation. An individual then has a standard normal
effect that shifts every rater's probit alike, while the rates stay the averages over individuals.
"""

from functools import cached_property

import numpy as np
from scipy import sparse, special

from ...inference.blocks import blocks
from ...inference.logs import log_sum_exp
from ...inference.parallel import in_threads
from ..data import UNKNOWN
from ..likelihood import Likelihood, excluded_states
from .data import Patterns

# Up to this many ratings of one individual, no plausible chance of them underflows.
_SAFE_TESTS = 50


def effect_nodes(most_tests: int) -> tuple[np.ndarray, np.ndarray]:
    """A trapezoid rule for the effect, as nodes and log weights. More tests need finer steps."""
    nodes = np.linspace(-5.5, 5.5, int(np.clip(15 * most_tests**0.5, 31, 301)))
    return nodes, special.log_softmax(-(nodes**2) / 2)


class RaterLikelihood(Likelihood):
    def __init__(self, patterns: Patterns) -> None:
        self.counts, self._excluded = patterns.counts, excluded_states(patterns.truth)
        self.raters, self._most_tests = len(patterns.raters), int(patterns.tests.max(initial=1))
        results = np.hstack(
            [patterns.slot_positives, patterns.slot_tests - patterns.slot_positives]
        )
        row, slot = np.nonzero(results)
        negative, own = np.divmod(slot, patterns.rater.shape[1])
        entries = (
            results[row, slot].astype(float),
            (row, patterns.rater[row, own] + self.raters * negative),
        )
        # Each pattern's positives by each rater, and then its negatives.
        self.events = sparse.csr_array(entries, (len(results), 2 * self.raters))
        if self.raters <= 30 and len(results) < 100_000:
            self.events = self.events.toarray()

    @cached_property
    def all_events(self) -> np.ndarray:
        return self.events.T @ self.counts

    def is_dependent(self, logs: np.ndarray) -> bool:
        return len(logs) > 1 + 2 * self.raters

    def piece_size(self, logs: np.ndarray) -> int:
        # The integral over effects cuts its own blocks, and needs enough of them for its threads.
        return super().piece_size(logs) * (20 if self.is_dependent(logs) else 1)

    def _by_result(self, logs: np.ndarray) -> np.ndarray:
        """Log chances as (state, column of `events`, point)."""
        errors = logs[1 : 1 + 2 * self.raters].reshape(2, self.raters, 2, -1).swapaxes(1, 2)
        return np.stack([errors[0], errors[1, ::-1]]).reshape(2, 2 * self.raters, -1)

    def by_state(self, logs: np.ndarray) -> np.ndarray:
        chances = self._by_result(logs)
        if self.is_dependent(logs):
            probits = special.ndtri_exp(chances[:, : self.raters].clip(-700, -1e-300))
            joint = self._over_effects(probits, logs[-1])
        else:
            joint = np.stack([self.events @ x for x in chances])
        joint += logs[0, ::-1, None]
        return joint

    def log_odds(self, logs: np.ndarray) -> np.ndarray:
        if self.is_dependent(logs) or self._excluded is not None:
            return super().log_odds(logs)
        negative, positive = self._by_result(logs)
        odds = self.events @ (positive - negative)
        odds += logs[0, 0] - logs[0, 1]
        return odds

    def _over_effects(self, probits: np.ndarray, correlation: np.ndarray) -> np.ndarray:
        loading, rest = np.exp(np.maximum(correlation, -600) / 2)
        nodes, log_weights = effect_nodes(self._most_tests)
        patterns, columns = self.events.shape
        joint = np.empty((2, patterns, probits.shape[2]))
        weights, probits, slope = np.exp(log_weights), probits / rest, loading / rest

        def fill(block: slice) -> None:
            shifts = slope[block, None] * nodes
            for state, own in enumerate(probits[..., block, None]):
                logs = _log_chances(own + shifts).reshape(columns, -1)
                terms = (self.events @ logs).reshape(patterns, *shifts.shape)
                if self._most_tests > _SAFE_TESTS:
                    joint[state, :, block] = log_sum_exp(terms + log_weights, 2)
                else:
                    np.exp(np.maximum(terms, -700, out=terms), out=terms)
                    joint[state, :, block] = np.log(terms @ weights)

        in_threads(fill, blocks(len(slope), len(nodes) * max(patterns, columns), size=60_000))
        return joint


def _log_chances(probits: np.ndarray) -> np.ndarray:
    """Of a positive and a negative result, both from the smaller chance, which is precise."""
    small = np.maximum(special.ndtr(-np.abs(probits)), 1e-300)
    logs = np.stack([np.log(small), np.log1p(-small)])
    return np.where(probits > 0, logs[::-1], logs)


def generate(
    rng: np.random.Generator, rows: Patterns, rates: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For `rates` of shape (parameters, draws): states (draws, rows), and positives by slot."""
    raters = len(rows.raters)
    drawn = rng.random((rates.shape[1], len(rows.truth))) < rates[0, :, None]
    states = np.where(rows.truth == UNKNOWN, drawn, rows.truth).astype(np.int64)
    chances = np.vstack([rates[1 : 1 + raters], 1 - rates[1 + raters : 1 + 2 * raters]]).T
    chance = chances[np.arange(len(states))[:, None, None], rows.rater + raters * states[..., None]]
    if len(rates) > 1 + 2 * raters:
        correlation, effect = rates[-1, :, None, None], rng.standard_normal((*states.shape, 1))
        chance = special.ndtr(
            (special.ndtri(chance) + correlation**0.5 * effect) / (1 - correlation) ** 0.5
        )
    if rows.slot_tests.max(initial=0) > 1:
        return states, rng.binomial(rows.slot_tests, chance)
    return states, (rng.random(chance.shape) < chance) * rows.slot_tests
