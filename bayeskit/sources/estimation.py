"""A prior estimated from background items, by maximising their marginal likelihood."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize, special

from ..inference.cautions import ConvergenceWarning, warn
from ..inference.priors import Gamma
from .data import SOURCE, close, read_items, read_limits
from .evidence import Evidence, weigh
from .likelihood import Totals
from .parameters import LOG_TOTAL, MAX_CONCENTRATION, DirichletPrior, read_concentration

# Weak normal penalties on the log of the concentration's shape and mean: centres, then sds.
_GAMMA_PENALTY = np.array([[1.0, 3.0], [2.0, 6.0]])
_SOURCES_A_PARAMETER = 10
# A Newton step of this many standard errors leaves a negligible part of one.
_CLOSE = 0.2


def estimate_prior(
    background: Any,
    *,
    concentration: float | Gamma | None = None,
    source: Any = SOURCE,
    detection_limit: Any = None,
) -> DirichletPrior:
    """Alpha, and the gamma distribution of the sources' concentrations unless it is given.

    Each source's theta and concentration are integrated out. Weak penalties keep the estimate
    finite when a part is never seen, or when all sources have one concentration.

    Examples
    --------
    >>> from bayeskit.sources import simulate
    >>> items = simulate(2000, 3, alpha=[1, 3], concentration=50, random_seed=1).items
    >>> estimate_prior(items, concentration=50).alpha.round().tolist()
    [1.0, 3.0]
    """
    items = read_items("background", background, source)
    data = close("background", items, read_limits(detection_limit, items.parts))
    alpha, found = estimate(Totals.of(data, items.codes), concentration)
    return DirichletPrior(pd.Series(alpha, items.parts), found)


def estimate(totals: Totals, given: float | Gamma | None) -> tuple[np.ndarray, float | Gamma]:
    sources, parts = totals.logs.shape
    if sources < 2:
        raise ValueError(
            "A prior needs background items from two sources or more, named in a source column."
        )
    if given is None and totals.items.max() < 2:
        raise ValueError(
            "Every background source has one item, which says nothing of how items vary. "
            "Give concentration=."
        )
    given = None if given is None else read_concentration(given)

    def unpack(point: np.ndarray) -> tuple[np.ndarray, float | Gamma]:
        values = np.exp(np.clip(point, -30, np.log(MAX_CONCENTRATION) - 1))
        return values[:parts], given or Gamma(values[-2], values[-2] / values[-1])

    def at(point: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """The loss, its gradient, and each source's own part of the gradient."""
        if (key := point.tobytes()) not in seen:
            alpha, concentration = unpack(point)
            evidence = weigh(totals, alpha, concentration, expect=True)
            penalty, slope = _penalty(point, parts)
            scores = _scores(evidence, alpha, concentration)[:, : len(point)]
            seen[key] = -(evidence.log.sum() + penalty), -(slope + scores.sum(axis=0)), scores
        return seen[key]

    def loss(white: np.ndarray) -> tuple[float, np.ndarray]:
        value, slope, _ = at(start + root @ white)
        return value, slope @ root

    seen: dict[bytes, Any] = {}
    start = _first_guess(totals, given)
    # Among many sources their scores' scatter is the curvature, and Newton needs few steps.
    for _ in range(6 * (sources > _SOURCES_A_PARAMETER * len(start))):
        value, slope, scores = at(start)
        step = -np.linalg.solve(np.cov(scores.T) * sources + np.eye(len(start)) / 4, slope)
        # Identical sources have no scatter, so the step must be short by the other measure too.
        bound = step @ _information(start, parts, sources) @ step / 10
        if max(-slope @ step, bound) < _CLOSE**2 * len(start):
            return unpack(start + step)
        if at(moved := start + step / max(1, np.abs(step).max()))[0] > value:
            break
        start = moved
    for _ in range(3):
        # In these coordinates a unit is about one standard error.
        root = np.linalg.inv(np.linalg.cholesky(_information(start, parts, sources))).T
        options = {"gtol": 0.05, "ftol": 0, "maxfun": 25, "maxls": 5}
        best = optimize.minimize(loss, 0 * start, method="L-BFGS-B", jac=True, options=options)
        start = start + root @ best.x
        if np.abs(best.jac).max() < 1:
            break
    else:
        warn(
            "The estimate of the prior has not converged, so do not rely on it.", ConvergenceWarning
        )
    return unpack(start)


def _first_guess(totals: Totals, given: float | Gamma | None) -> np.ndarray:
    """The logs of alpha and of the concentration's shape and mean, from rough posteriors."""
    parts = totals.logs.shape[1]
    rough = weigh(totals.imputed(), np.full(parts, 0.3), given or Gamma(0.5, 1e-7))
    theta = rough.per_set(rough.slices.mean / np.exp(rough.place)[:, None])
    logs = rough.per_set(rough.place[:, None])
    mean = theta.mean(axis=0)
    total = np.clip((mean * (1 - mean)).sum() / (theta.var(axis=0).sum() + 1e-12) - 1, 0.1, 1e6)
    logs = logs[totals.items > 1]
    gamma = [] if given else [-np.log(np.clip(logs.var(), 0.05, 2)), np.median(logs)]
    return np.append(np.log(total * mean), gamma)


def _scores(evidence: Evidence, alpha: np.ndarray, concentration: float | Gamma) -> np.ndarray:
    """Each source's gradient in the logs: the posterior mean of the log prior's own gradient."""
    expected = special.digamma(alpha) - special.digamma(alpha.sum())
    slopes = alpha * (evidence.slices.log_theta - expected)
    if isinstance(concentration, Gamma):
        shape, scaled = concentration.shape, evidence.place + np.log(concentration.rate)
        by_mean = np.exp(scaled) - shape
        by_shape = shape * (scaled - special.digamma(shape)) - by_mean
        slopes = np.column_stack([slopes, by_shape, by_mean])
    return evidence.per_set(slopes)


def _penalty(point: np.ndarray, parts: int) -> tuple[float, np.ndarray]:
    """On alpha, the prior that `fit` gives it when it is learned."""
    log_total = special.logsumexp(point[:parts])
    logs = point[:parts] - log_total
    centres, sds = np.column_stack([LOG_TOTAL, _GAMMA_PENALTY])[:, : 1 + len(point) - parts]
    pulls = (centres - np.append(log_total, point[parts:])) / sds
    slope = np.append(1 + (pulls[0] / sds[0] - parts) * np.exp(logs), (pulls / sds)[1:])
    return logs.sum() - pulls @ pulls / 2, slope


def _information(point: np.ndarray, parts: int, sources: int) -> np.ndarray:
    """Fisher's, as if each source's theta and concentration were seen."""
    alpha, matrix = np.exp(point[:parts]), np.eye(len(point)) / 4
    shared = special.polygamma(1, alpha.sum()) * np.outer(alpha, alpha)
    matrix[:parts, :parts] += sources * (np.diag(alpha**2 * special.polygamma(1, alpha)) - shared)
    if len(point) > parts:
        matrix[parts:, parts:] += sources * np.diag([0.3, min(np.exp(point[parts]), 8)])
    return matrix
