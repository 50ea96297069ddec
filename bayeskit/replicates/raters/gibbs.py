"""Gibbs sampling for any number of raters with independent errors."""

import numpy as np
from scipy.special import xlog1py, xlogy

from ...inference.blocks import progress_bar
from ...inference.settings import Run
from ...inputs.options import generator
from ..likelihood import log_rates
from .data import Patterns
from .estimation import climb, expected_events
from .likelihood import RaterLikelihood

_WARM_UP, _MOST_THINNING = 300, 30


def draw_by_gibbs(patterns: Patterns, shapes: np.ndarray, run: Run) -> np.ndarray:
    """Draws of shape (rates, chains, draws). The warm-up shows how much to thin."""
    likelihood, rng = RaterLikelihood(patterns), generator(run.seed)
    counts = patterns.counts.astype(np.int64)[:, None]
    several = np.flatnonzero(counts > 1)
    starts = climb(patterns, likelihood, shapes, 20)
    rates = starts[:, np.arange(run.chains) % starts.shape[1]] * 0.999

    def sweep(rates: np.ndarray) -> np.ndarray:
        chance = likelihood.positive_chance(log_rates(rates))
        positive = (rng.random(chance.shape) < chance).astype(float)
        positive[several] = rng.binomial(counts[several], chance[several])
        return _new_rates(rates, expected_events(likelihood, positive) + shapes[..., None], rng)

    with progress_bar("Sampling", _WARM_UP + run.draws) as bar:

        def kept(count: int, thinning: int) -> np.ndarray:
            nonlocal rates
            draws = np.empty((*rates.shape, count))
            for place in range(count):
                for _ in range(thinning):
                    rates = sweep(rates)
                draws[..., place] = rates
                bar.update()
            return draws

        pilot = kept(_WARM_UP, 1)[..., _WARM_UP // 3 :]
        # The spread of short runs' means gives the slowest rate's autocorrelation time.
        means = pilot.reshape(len(pilot), -1, 25).mean(axis=2)
        carried = np.quantile(means.var(axis=1) / (pilot.var(axis=(1, 2)) + 1e-300), 0.995)
        return kept(run.draws, int(np.clip(10 * carried / (1.01 - carried), 1, _MOST_THINNING)))


def _new_rates(rates: np.ndarray, shapes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Beta draws, refused for a rater whom they would make worse than chance."""
    drawn = np.clip(rng.beta(shapes[:, 0], shapes[:, 1]), 1e-300, 1 - 1e-16)
    errors, old = (x[1:].reshape(2, -1, x.shape[1]) for x in (drawn, rates))
    np.copyto(errors, old, where=errors.sum(axis=0) >= 1)
    a, b = shapes[1:].reshape(2, -1, 2, rates.shape[1]).transpose(2, 0, 1, 3)

    def log_density(x: np.ndarray) -> np.ndarray:
        return (xlogy(a - 1, x) + xlog1py(b - 1, -x)).sum(axis=0) + np.log(1 - x.sum(axis=0))

    # A rater pressed against chance refuses those draws, so also step along that edge and
    # rescale the distance from it.
    along, away = rng.standard_normal(errors.shape)
    along /= np.sqrt((a + b).sum(axis=0))
    moved = errors + np.stack([along, -along]) - (1 - errors.sum(axis=0)) * np.expm1(away) / 2
    with np.errstate(invalid="ignore", divide="ignore"):
        better = log_density(moved) - log_density(errors) > -rng.standard_exponential(along.shape)
    np.copyto(errors, moved, where=better & (moved > 0).all(axis=0))
    return drawn
