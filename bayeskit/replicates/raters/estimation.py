"""The raters' MAP estimate: EM finds the basins, and Newton's method their tops."""

import numpy as np

from ...inference.modes import find_modes
from ..data import UNKNOWN
from ..estimation import objective, powers_of
from ..likelihood import log_rates
from .data import Patterns
from .likelihood import RaterLikelihood

# Up to this many parameters, Newton's method and independence Metropolis are the quickest.
FEW = 42


def expected_events(likelihood: RaterLikelihood, positive: np.ndarray) -> np.ndarray:
    """How often each rate and its complement act, (rates, 2, points), given who is `positive`."""
    on_positives = likelihood.events.T @ positive
    on_negatives = np.maximum(likelihood.all_events[:, None] - on_positives, 0)
    totals = np.stack([on_negatives, on_positives], axis=1).reshape(2, likelihood.raters, 2, -1)
    count = np.ones(len(positive)) @ positive  # NumPy's sum is slow down so few columns
    individuals = np.stack([count, np.maximum(likelihood.counts.sum() - count, 0)])[None]
    return np.vstack(
        [individuals, totals[:, :, 0].swapaxes(0, 1), totals[::-1, :, 1].swapaxes(0, 1)]
    )


def _most_likely(events: np.ndarray) -> np.ndarray:
    """The M step. A rater who would do worse than chance is held at chance."""
    events = events + 1e-12 * np.array([[1], [3]])
    rates = events[:, 0] / events.sum(axis=1)
    false_positive, false_negative = np.split(rates[1:], 2)
    on_negatives, on_positives = np.split(events[1:], 2)
    chance = (on_negatives[:, 0] + on_positives[:, 1]) / (on_negatives + on_positives).sum(axis=1)
    worse = false_positive + false_negative > 1
    false_positive[worse], false_negative[worse] = chance[worse], 1 - chance[worse]
    return rates


def climb(
    patterns: Patterns, likelihood: RaterLikelihood, extra: np.ndarray, steps: int
) -> np.ndarray:
    """EM for independent errors, from votes at several thresholds, as (rates, starts)."""
    share, size = (patterns.positives + 0.5) / (patterns.tests + 1), 1 + 2 * likelihood.raters
    few = size <= FEW or patterns.rater.size < 100_000
    above = share[:, None] > np.array([0.2, 0.35, 0.5, 0.65, 0.8])
    chance = np.column_stack([share, 0.02 + 0.96 * above]) if few else share[:, None]
    chance = np.where(patterns.truth[:, None] == UNKNOWN, chance, patterns.truth[:, None])
    rates = np.zeros(1)
    for _ in range(steps):
        events = (
            expected_events(likelihood, chance * patterns.counts[:, None]) + extra[:size, :, None]
        )
        previous, rates = rates, _most_likely(events)
        if np.abs(rates - previous).max() < 1e-7:
            break
        chance = likelihood.positive_chance(log_rates(rates))
    return rates


def from_angles(angles: np.ndarray, raters: int) -> np.ndarray:
    """Stacked rates. Each squared sine is a rate's share of the range that is left to it.

    A maximum on a bound is an ordinary peak in these, and a posterior there has no long tail.
    """
    rates = np.sin(angles) ** 2
    rates[1 + raters : 1 + 2 * raters] *= 1 - rates[1 : 1 + raters]
    return rates


def to_angles(rates: np.ndarray, raters: int) -> np.ndarray:
    return np.arcsin(range_shares(rates, raters, 1e-4) ** 0.5)


def range_shares(rates: np.ndarray, raters: int, margin: float) -> np.ndarray:
    """The squared sines of `from_angles`, kept `margin` from their bounds."""
    shares = rates.clip(margin, 1 - margin)
    shares[1 + raters : 1 + 2 * raters] /= 1 - shares[1 : 1 + raters]
    return shares.clip(margin, 1 - margin)


def starting_rates(
    patterns: Patterns, likelihood: RaterLikelihood, shapes: np.ndarray
) -> np.ndarray:
    rates = climb(patterns, likelihood, np.maximum(shapes, 1) - 0.5, 30)
    if len(rates) == len(shapes):
        return rates
    return np.vstack([np.tile(rates, 2), np.repeat([0.1, 0.4], rates.shape[1])])


def maximise(patterns: Patterns, shapes: np.ndarray) -> tuple[np.ndarray, float]:
    """The stacked rates at the peak of the likelihood times the error rates' priors.

    The log-likelihood there comes with them.
    """
    likelihood, size = RaterLikelihood(patterns), len(patterns.raters)
    powers = powers_of(shapes, 2 * size)
    if len(shapes) > FEW:
        if len(shapes) > 1 + 2 * size:
            raise ValueError(
                f"With dependent errors, the MAP estimate takes up to {FEW // 2 - 1} raters."
            )
        rates = climb(patterns, likelihood, powers, 5000)
        best = rates[:, [objective(likelihood, powers, rates).argmax()]]
    else:
        starts = to_angles(starting_rates(patterns, likelihood, shapes), size)
        modes = find_modes(
            lambda angles: objective(likelihood, powers, from_angles(angles, size)),
            starts, reach=0.5, tolerance=1e-10, steps=300,
        )  # fmt: skip
        best = from_angles(modes.points[:1].T, size)
    return best[:, 0], float(likelihood.total(log_rates(best))[0])


def interior_peak(patterns: Patterns, shapes: np.ndarray) -> np.ndarray:
    """Stacked rates in the main mode and off its bounds. Dependent errors bring minor modes."""
    if len(shapes) <= FEW:
        return maximise(patterns, shapes + 1)[0]
    return starting_rates(patterns, RaterLikelihood(patterns), shapes)[:, 0]
