"""The raters' likelihood and generator in NumPy.

Parameters are stacked: the prevalence, each rater's false-positive rate, each one's false-negative
rate and, if errors are dependent, their correlation. An individual then has a standard normal
effect that shifts every rater's probit alike, while the rates stay the averages over individuals.
"""

import numpy as np
from scipy import sparse, special

from ...inference.blocks import blocks
from ..data import UNKNOWN
from ..likelihood import Likelihood, excluded_states
from .data import Patterns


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

    def by_state(self, logs: np.ndarray) -> np.ndarray:
        false_positive, false_negative = logs[1 : 1 + 2 * self.raters].reshape(
            2, self.raters, 2, -1
        )
        # (state, result, rater, point), with the positive result first.
        chances = np.stack([false_positive, false_negative[:, ::-1]]).swapaxes(1, 2)
        if len(logs) == 1 + 2 * self.raters:
            joint = np.stack([self.events @ x.reshape(2 * self.raters, -1) for x in chances])
        else:
            joint = self._over_effects(
                special.ndtri_exp(chances[:, 0].clip(-700, -1e-300)), logs[-1]
            )
        joint += logs[0, ::-1, None]
        return joint

    def _over_effects(self, probits: np.ndarray, correlation: np.ndarray) -> np.ndarray:
        loading, rest = np.exp(np.maximum(correlation, -600) / 2)
        joint = np.full((2, self.events.shape[0], probits.shape[2]), -np.inf)
        nodes, log_weights = effect_nodes(self._most_tests)
        for block in blocks(len(nodes), joint.size, size=200_000):
            shifted = (probits[:, :, None] + nodes[block, None] * loading) / rest
            small = special.log_ndtr(-np.abs(shifted))
            large = np.log1p(-np.exp(small))
            chances = np.hstack(
                [np.where(shifted > 0, large, small), np.where(shifted > 0, small, large)]
            )
            terms = np.stack([self.events @ x.reshape(2 * self.raters, -1) for x in chances])
            terms = terms.reshape(2, joint.shape[1], -1, joint.shape[2]) + log_weights[block, None]
            top = np.maximum(terms.max(axis=2), joint)
            joint = top + np.log(
                np.exp(np.maximum(terms - top[:, :, None], -60)).sum(axis=2) + np.exp(joint - top)
            )
        return joint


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
