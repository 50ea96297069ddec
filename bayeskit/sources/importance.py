"""The marginal likelihood by importance sampling, for detection limits that defeat convolution.

Theta is proposed as closed independent variables. Those of the parts seen in every item, the
anchors, are gammas. The others are powers of gammas, which can follow a plateau with a sharp edge.
"""

import numpy as np
from scipy.special import gammaln, logsumexp

from .factors import find_peak
from .likelihood import Totals, draw_log_gamma, log_likelihood

_PILOTS = (400, 400)


def sample_evidence(
    totals: Totals, alpha: np.ndarray, concentration: float, count: int
) -> tuple[np.ndarray, ...]:
    """For one set: the fields of a `Slice`. A fixed random stream makes them repeatable."""
    rng, seen, total = np.random.default_rng(0), totals.seen[0], np.array([concentration])
    peak, shape = (x[0] for x in find_peak(totals.imputed(), alpha, total)[:2])
    anchors = (seen == totals.items[0]) | (peak == peak.max())
    unseen = (seen == 0) & ~anchors
    limit = totals.limits[totals.patterns.indices].max(axis=0)
    power = np.where(
        unseen, np.clip(np.sqrt(totals.items[0] * concentration * limit) / 2, 1, 12), 1
    )
    shape = np.where(unseen, alpha / power, np.where(anchors, 0.9, 0.5) * shape)
    log_scale = np.log(np.where(unseen & (power > 1), concentration * limit + 1, peak / shape))
    for size in (*_PILOTS, count):
        drawn = draw_log_gamma(rng, np.repeat(shape[:, None], size, axis=1))
        logs = log_scale[:, None] + drawn / power[:, None]
        log_theta, log_anchors = logs - logsumexp(logs, axis=0), logsumexp(logs[anchors], axis=0)
        # Any density for the anchors' sum makes the target one of all the variables.
        mean, variance = (shape[anchors] @ np.exp(k * log_scale[anchors]) for k in (1, 2))
        log_weights = _log_density(log_anchors + np.log(mean / variance), mean**2 / variance)
        log_weights -= _log_density(drawn, shape[:, None]).sum(axis=0) + np.log(power).sum()
        log_weights += alpha @ log_theta + gammaln(alpha.sum()) - gammaln(alpha).sum()
        log_weights += log_likelihood(totals, log_theta[None], total[:, None, None])[0]
        weights = np.exp(log_weights - (log_mass := logsumexp(log_weights)))
        free = np.maximum(np.exp(logs - log_anchors) * mean, 1e-20)
        centre, spread = free @ weights, np.cov(free, aweights=weights + 1e-3 / size).diagonal()
        shape = np.where(unseen | anchors, shape, 0.7 * centre**2 / (spread + 1e-100))
        fitted = np.log(free ** power[:, None] @ weights / shape) / power + np.log(1.1) * (
            power > 1
        )
        # A part with a tiny alpha is all but always 0 in the sample, which then says nothing.
        log_scale = np.where(anchors | (unseen & (alpha < 0.05)), log_scale, fitted)
    a = concentration * np.maximum(np.exp(log_theta), 1e-100)
    error = 3 * np.sqrt(max(weights @ weights - 1 / count, 0))
    variance = np.cov(a, aweights=weights + 1e-9).diagonal() + 1e-200
    return log_mass - np.log(count), error, a @ weights, variance, log_theta @ weights


def _log_density(log_x: np.ndarray, shape: np.ndarray) -> np.ndarray:
    """Of the log of a standard gamma variable."""
    return shape * log_x - np.exp(log_x) - gammaln(shape)
