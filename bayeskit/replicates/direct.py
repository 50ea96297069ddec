"""Drawing the pooled posterior in NumPy, with nothing to compile."""

from functools import partial

import numpy as np

from ..inference.independence import Target, sample_chains
from ..inference.modes import find_modes
from ..inference.proposal import Proposal
from ..inference.settings import Run
from ..inputs.options import generator
from .coordinates import LOG_ODDS, MOMENTS, Coordinates, with_log_odds_after
from .data import Cells
from .estimation import explore, upper_bounds, with_correlations
from .likelihood import Likelihood

_CROWD = 50


def log_posterior(
    likelihood: Likelihood, shapes: np.ndarray, coordinates: Coordinates, points: np.ndarray
) -> np.ndarray:
    """The density of the coordinates, up to a constant that is the same for all of them."""
    logs, log_jacobian = coordinates.to_logs(points)
    return (
        likelihood.total(logs) + (shapes.ravel() - 1) @ logs.reshape(shapes.size, -1) + log_jacobian
    )


def draw_directly(cells: Cells, shapes: np.ndarray, run: Run) -> np.ndarray | None:
    """Draws of shape (rates, chains, draws), or None if the chains fail their own check."""
    likelihood = Likelihood(cells)
    starts = explore(cells, likelihood, shapes[:3], cuts=12, steps=4)
    starts = starts if len(shapes) == 3 else with_correlations(starts)

    def target(coordinates: Coordinates) -> Target:
        log_density = partial(log_posterior, likelihood, shapes, coordinates)
        modes = find_modes(
            log_density, coordinates.from_rates(starts), reach=5, tolerance=0.01, steps=50
        )
        # Log-odds are skewed in proportion to their spread, so Laplace's fit is then too narrow.
        spread = np.linalg.norm(modes.roots, axis=2).max(axis=1)[:, None, None]
        widened = modes.roots * (1 + 0.3 * np.minimum(spread, 0.7))
        return Target(log_density, Proposal.at_modes(modes._replace(roots=widened)))

    # Many individuals with few tests each pin the moments down long before the rates.
    crowd = cells.counts.sum() > _CROWD * np.average(cells.tests, weights=cells.counts)
    systems: tuple[Coordinates, ...] = (MOMENTS, LOG_ODDS) if crowd else (LOG_ODDS, MOMENTS)
    if len(shapes) > 3:
        systems = tuple(map(with_log_odds_after, systems))
    rng = generator(run.seed)
    if (result := sample_chains(map(target, systems), run.chains, run.draws, rng)) is None:
        return None
    chosen, points = result
    with np.errstate(divide="ignore"):
        rates = np.exp(systems[chosen].to_logs(points.reshape(len(shapes), -1))[0][:, 0])
    # Rounding must not put a draw on a bound, where the prior's density may be infinite.
    return np.clip(rates, np.finfo(float).tiny, np.nextafter(upper_bounds(len(shapes)), 0)).reshape(
        points.shape
    )
