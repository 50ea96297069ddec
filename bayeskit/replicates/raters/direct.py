"""Drawing a few raters' posterior in NumPy, with nothing to compile."""

from functools import partial

import numpy as np
from scipy.special import log_expit, log_softmax, logit

from ...inference.independence import Target, sample_chains
from ...inference.modes import find_modes
from ...inference.proposal import Proposal
from ...inference.settings import Run
from ...inputs.options import generator
from .data import Patterns
from .estimation import error_shares, starting_rates
from .likelihood import RaterLikelihood


def _to_logs(points: np.ndarray, raters: int) -> tuple[np.ndarray, np.ndarray]:
    """From log-odds, and each rater's two rates as log-ratios to what they leave of 1."""
    logs, errors = (
        np.stack([log_expit(points), log_expit(-points)], axis=1),
        slice(1, 1 + 2 * raters),
    )
    jacobian = logs.sum(axis=(0, 1)) - logs[errors].sum(axis=(0, 1))
    shares = log_softmax(
        [*points[errors].reshape(2, raters, -1), np.zeros((raters, points.shape[1]))], axis=0
    )
    logs[errors, 0] = np.vstack(list(shares[:2]))
    logs[errors, 1] = np.vstack(list(np.logaddexp(shares[1::-1], shares[2])))
    return logs, jacobian + shares.sum(axis=(0, 1))


def log_posterior(
    likelihood: RaterLikelihood, shapes: np.ndarray, points: np.ndarray
) -> np.ndarray:
    logs, jacobian = _to_logs(points, likelihood.raters)
    return likelihood.total(logs) + np.tensordot(shapes - 1, logs) + jacobian


def draw_directly(patterns: Patterns, shapes: np.ndarray, run: Run) -> np.ndarray | None:
    """Draws of shape (rates, chains, draws), or None if the chains fail their own check."""
    likelihood, size = RaterLikelihood(patterns), len(patterns.raters)
    starts, log_density = (
        starting_rates(patterns, likelihood, shapes),
        partial(log_posterior, likelihood, shapes),
    )
    points, shares = logit(starts), np.log(error_shares(starts, size))
    points[1 : 1 + 2 * size] = np.vstack(list(shares[:2] - shares[2]))
    modes = find_modes(log_density, points, reach=5, tolerance=0.01, steps=50)
    target, rng = Target(log_density, Proposal.at_modes(modes)), generator(run.seed)
    if (result := sample_chains([target], run.chains, run.draws, rng, rounds=5)) is None:
        return None
    return np.exp(_to_logs(result[1].reshape(len(shapes), -1), size)[0][:, 0]).reshape(
        result[1].shape
    )
