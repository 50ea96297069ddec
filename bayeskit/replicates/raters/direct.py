"""Drawing a few raters' posterior in NumPy, with nothing to compile."""

from functools import partial

import numpy as np

from ...inference.independence import Target, sample_chains, stirred
from ...inference.modes import LogDensity, Modes, find_modes
from ...inference.proposal import Proposal
from ...inference.settings import Run
from ...inputs.options import generator
from ..likelihood import log_rates
from .data import Patterns
from .estimation import from_angles, range_shares, starting_rates, to_angles
from .likelihood import RaterLikelihood

# Windows on the prevalence's angle, and their standard deviation. They add up to a near constant.
_WINDOWS, _WIDTH = np.linspace(0.08, np.pi / 2 - 0.08, 11), 0.1
# Under dependent errors, a shorter run can pass its check without having met the tails.
_FEWEST_CHECKED = 4000
_JUMPS = 100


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
    size, target = len(patterns.raters), _target(patterns, shapes)
    draws = max(run.draws, (len(shapes) > 1 + 2 * size) * _FEWEST_CHECKED // run.chains)
    if (result := sample_chains([target], run.chains, draws, generator(run.seed))) is None:
        return None
    return from_angles(result[1][..., : run.draws], size)


def across_lobes(
    patterns: Patterns, shapes: np.ndarray, rates: np.ndarray, seed: int
) -> np.ndarray:
    """NUTS's draws, (rates, chains, draws), after jumps between lobes that it seldom crosses."""
    size, rng = len(patterns.raters), generator(seed, 4)
    points = np.arcsin(range_shares(rates.reshape(len(rates), -1), size, 1e-15) ** 0.5)
    points = stirred(_target(patterns, shapes), points, _JUMPS, rng)
    return from_angles(points, size).reshape(rates.shape)


def _target(patterns: Patterns, shapes: np.ndarray) -> Target:
    likelihood, size = RaterLikelihood(patterns), len(patterns.raters)
    starts = to_angles(starting_rates(patterns, likelihood, shapes), size)
    # A Beta shape below 1 can put the peak on a bound, where Newton's method has no footing.
    rounded = partial(log_posterior, likelihood, np.maximum(shapes, 1))
    modes = find_modes(rounded, starts, reach=0.5, tolerance=0.01, steps=50)
    if likelihood.is_dependent(shapes) or np.linalg.norm(modes.roots[0, 0]) > _WIDTH / 4:
        modes = _along_prevalence(rounded, modes, size)
    return Target(partial(log_posterior, likelihood, shapes), Proposal.at_modes(modes))


def _along_prevalence(log_density: LogDensity, modes: Modes, raters: int) -> Modes:
    """The peak within each window, so that a proposal spans the whole range of the prevalence.

    Where the data leaves that loose, the posterior is a long bent ridge. A proposal grown from
    its peak alone can miss a far end, and no check on its own draws would show that.
    """
    best = from_angles(modes.points[0], raters)
    false_positive, false_negative = best[1 : 1 + 2 * raters].reshape(2, -1)
    called = best[0] * (1 - false_negative) + (1 - best[0]) * false_positive

    def peak(centre: float) -> Modes:
        # A second kind of start: the commoner state explains the ratings, and the other is vague.
        lopsided, common = best.copy(), centre > np.pi / 4
        errors = (called / 2, 1 - called) if common else (called, (1 - called) / 2)
        lopsided[1 : 1 + 2 * raters] = np.concatenate(errors)
        lopsided[1 + 2 * raters :] = 0.5
        starts = np.column_stack([modes.points.T, to_angles(lopsided, raters)])
        starts[0] = centre
        return find_modes(
            lambda angles: log_density(angles) - ((angles[0] - centre) / _WIDTH) ** 2 / 2,
            starts, reach=0.5, tolerance=0.05, steps=30,
        )  # fmt: skip

    return Modes(*map(np.concatenate, zip(*map(peak, _WINDOWS), strict=True)))
