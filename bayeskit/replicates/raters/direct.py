"""Drawing a few raters' posterior in NumPy, with nothing to compile."""

from functools import partial

import numpy as np

from ...inference.independence import Target, sample_chains
from ...inference.modes import find_modes
from ...inference.proposal import Proposal
from ...inference.settings import Run
from ...inputs.options import generator
from ..likelihood import log_rates
from .data import Patterns
from .estimation import from_angles, range_shares, starting_rates
from .likelihood import RaterLikelihood


def log_posterior(
    likelihood: RaterLikelihood, shapes: np.ndarray, angles: np.ndarray
) -> np.ndarray:
    """The density of the angles, each of which lies in the first quadrant."""
    density = np.full(angles.shape[1], -np.inf)
    if (inside := ((angles > 0) & (angles < np.pi / 2)).all(axis=0)).any():
        angles, raters = angles[:, inside], likelihood.raters
        logs = log_rates(from_angles(angles, raters))
        jacobian = np.log(np.sin(2 * angles)).sum(axis=0) + logs[1 : 1 + raters, 1].sum(axis=0)
        density[inside] = likelihood.total(logs) + np.tensordot(shapes - 1, logs) + jacobian
    return density


def draw_directly(patterns: Patterns, shapes: np.ndarray, run: Run) -> np.ndarray | None:
    """Draws of shape (rates, chains, draws), or None if the chains fail their own check."""
    likelihood, size = RaterLikelihood(patterns), len(patterns.raters)
    log_density = partial(log_posterior, likelihood, shapes)
    starts = np.arcsin(
        range_shares(starting_rates(patterns, likelihood, shapes), size, 1e-4) ** 0.5
    )
    modes = find_modes(log_density, starts, reach=0.5, tolerance=0.01, steps=50)
    target, rng = Target(log_density, Proposal.at_modes(modes)), generator(run.seed)
    if (result := sample_chains([target], run.chains, run.draws, rng)) is None:
        return None
    return from_angles(result[1], size)
