"""The MAP estimate: EM from many starts finds the basins, and Newton's method their tops."""

import itertools
from typing import Any

import numpy as np

from ..inference.modes import find_modes
from .data import UNKNOWN, Cells
from .likelihood import Likelihood, log_rates
from .parameters import rates_kind

UPPER = np.array([[1.0], [0.5], [0.5]])
_CORNERS = np.array(list(itertools.product((0.03, 0.97), (0.05, 0.45), (0.05, 0.45)))).T


def upper_bounds(size: int) -> np.ndarray:
    return np.vstack([UPPER, np.ones((size - 3, 1))])


def powers_of(shapes: np.ndarray, errors: int = 2) -> np.ndarray:
    """The exponents of the prior that a MAP estimate heeds: the error rates' alone."""
    powers = np.zeros_like(shapes)
    powers[1 : 1 + errors] = np.maximum(shapes[1 : 1 + errors], 1) - 1
    return powers


def objective(likelihood: Likelihood, powers: np.ndarray, rates: np.ndarray) -> np.ndarray:
    logs = log_rates(rates)
    return likelihood.total(logs) + powers.ravel() @ logs.reshape(powers.size, -1)


def with_correlations(starts: np.ndarray) -> np.ndarray:
    """Starts for dependent errors, from those for independent ones."""
    starts = starts[:, np.unique(starts.round(2), axis=1, return_index=True)[1]]
    pairs = np.array([[0.03, 0.3, 0.03, 0.3], [0.03, 0.03, 0.3, 0.3]])
    return np.vstack([np.tile(starts, 4), np.repeat(pairs, starts.shape[1], axis=1)])


def maximise(cells: Cells, shapes: np.ndarray) -> Any:
    """The global maximum of the likelihood times the error rates' priors."""
    likelihood, powers, upper = Likelihood(cells), powers_of(shapes), upper_bounds(len(shapes))

    # In these angles a maximum on a bound is an ordinary smooth peak. EM alone would crawl
    # towards it, or along a ridge, for millions of steps.
    def from_angles(angles: np.ndarray) -> np.ndarray:
        return upper * np.sin(angles) ** 2

    # Pseudo-counts keep starts off the bounds, but some maxima are reached only from beside one.
    starts = np.hstack(
        [
            explore(cells, likelihood, powers[:3] + 0.5, cuts=24, steps=10),
            explore(cells, likelihood, powers[:3] + 1e-4, cuts=24, steps=1),
        ]
    )
    modes = find_modes(
        lambda angles: objective(likelihood, powers, from_angles(angles)),
        np.arcsin(np.sqrt((starts if len(shapes) == 3 else with_correlations(starts)) / upper)),
        reach=0.5,
        tolerance=1e-13,
        steps=2000,
    )
    best = from_angles(modes.points[:1].T)
    best = _em_step(likelihood, best, powers) if len(shapes) == 3 else best
    best = np.where(best < 1e-14, 0, np.where(best > upper - 1e-14, upper, best))
    return rates_kind(len(best))(*best[:, 0].tolist())


def explore(
    cells: Cells, likelihood: Likelihood, extra: np.ndarray, *, cuts: int, steps: int
) -> np.ndarray:
    """Interior points of shape (3, starts), near every mode that EM finds.

    A mode calls individuals positive above some share of positive results, so EM starts from
    up to `cuts` such shares, and from the corners. `extra` holds pseudo-counts, shape (3, 2).
    """
    share = (cells.positives + 0.5) / (cells.tests + 1)
    levels = np.unique(share)
    if len(levels) > cuts:
        by_rank = levels[np.linspace(0, len(levels) - 2, cuts // 2).astype(int)]
        levels = np.append(by_rank, np.linspace(levels[0], levels[-1], cuts // 2))
    above = share[:, None] > np.append(0, levels)
    chance = np.where(cells.truth[:, None] == UNKNOWN, above, cells.truth[:, None])
    rates = np.hstack([_CORNERS, _most_likely_rates(likelihood, chance, extra)])
    for _ in range(steps):
        rates = _em_step(likelihood, rates, extra)
    return np.minimum(rates, UPPER * (1 - np.array([[1e-13], [1e-3], [1e-3]])))


def _em_step(likelihood: Likelihood, rates: np.ndarray, extra: np.ndarray) -> np.ndarray:
    return _most_likely_rates(likelihood, likelihood.positive_chance(log_rates(rates)), extra)


def _most_likely_rates(likelihood: Likelihood, chance: np.ndarray, extra: np.ndarray) -> np.ndarray:
    """The M step. Each rate's objective is concave, so clipping gives the bounded maximum."""
    members = np.stack([1 - chance, chance]) * likelihood.counts[:, None]
    expected = (likelihood.events.mT @ members).sum(axis=0).reshape(3, 2, -1) + extra[..., None]
    trials = expected.sum(axis=1)
    # A rate that neither the data nor the prior speaks of is put in the middle of its range.
    middle = np.broadcast_to(UPPER / 2, trials.shape).copy()
    return np.minimum(np.divide(expected[:, 0], trials, out=middle, where=trials > 0), UPPER)
