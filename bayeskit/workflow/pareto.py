"""Pareto-smoothed importance sampling (Vehtari et al., 2024) for many observations at once.

ArviZ smooths one observation at a time, which takes most of a minute for 100,000 of them. This
gives its results several times sooner.
"""

import math

import numpy as np
from scipy.special import softmax

from ..inference.logs import log_sum_exp


def leave_one_out(log_likelihood: np.ndarray, efficiency: float) -> np.ndarray:
    """For (observations, draws): each one's elpd, Pareto k, and log density within the fit."""
    ordered = np.sort(log_likelihood, axis=1)
    weights, smoothed, shape = _smooth(ordered, efficiency)
    size = smoothed.shape[1]
    # Outside the tail, each weight times its likelihood is the same.
    matched = ordered.shape[1] - size + (smoothed / weights[:, :size]).sum(axis=1)
    elpd = ordered[:, 0] + np.log(matched / (weights[:, size:].sum(axis=1) + smoothed.sum(axis=1)))
    return np.array([elpd, shape, log_sum_exp(ordered, 1) - math.log(ordered.shape[1])])


def smoothed_weights(log_likelihood: np.ndarray, efficiency: float) -> np.ndarray:
    """Each draw's weight once an observation is left out. Rows sum to 1."""
    log_likelihood = np.ascontiguousarray(log_likelihood)
    order = np.argsort(log_likelihood, axis=1)
    ordered, smoothed, _ = _smooth(np.take_along_axis(log_likelihood, order, 1), efficiency)
    ordered[:, : smoothed.shape[1]] = smoothed
    weights = np.empty_like(ordered)
    np.put_along_axis(weights, order, ordered / ordered.sum(axis=1, keepdims=True), 1)
    return weights


def _smooth(ordered: np.ndarray, efficiency: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For rising rows: the raw weights, what replaces the first and largest, and Pareto k."""
    draws = ordered.shape[1]
    size = int(3 * (draws / efficiency) ** 0.5) if draws * efficiency > 225 else draws // 5
    weights = np.exp(np.maximum(ordered[:, :1] - ordered, -700))
    tail, cutoff = weights[:, size - 1 :: -1], weights[:, size, None]
    with np.errstate(all="ignore"):
        shape, scale = _fit_tail(tail - cutoff)
        levels = -np.log1p(-(np.arange(size) + 0.5) / size)
        smoothed = np.minimum(cutoff + scale * np.expm1(shape * levels) / shape, 1)
    smoothed = np.where(np.isfinite(shape), smoothed, tail)
    # Equal weights have no tail at all.
    return weights, smoothed[:, ::-1], np.where(tail[:, 0] == 1, 0, shape[:, 0])


def _fit_tail(excess: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A generalised Pareto's shape and scale for each rising row (Zhang and Stephens, 2009).

    The shape is drawn towards 1/2 by ten imagined values. It is NaN for a tail with too many ties.
    """
    size = excess.shape[1]
    quartile, points = excess[:, [int(size / 4 + 0.5) - 1]], 30 + math.isqrt(size)
    rates = (np.sqrt(points / (np.arange(points) + 0.5)) - 1) / (3 * quartile) - 1 / excess[:, -1:]
    shapes = np.log1p(rates[:, :, None] * excess[:, None]).mean(axis=2)
    profile = size * (np.log(rates / shapes) - shapes)
    rate = (softmax(profile, axis=1) * rates).sum(axis=1, keepdims=True)
    shape = np.log1p(rate * excess).mean(axis=1, keepdims=True)
    pulled = np.nan_to_num((size * shape + 5) / (size + 10), nan=np.inf)
    return np.where(quartile > excess[:, :1], pulled, np.nan), shape / rate
