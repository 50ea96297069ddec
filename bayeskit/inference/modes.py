"""Local maxima of a smooth function of a few variables, from many starts at once.

SciPy's optimisers take one start and one point at a time. Here a whole Newton step for all the
starts costs two calls of a vectorised function, which is what keeps a fit within milliseconds.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

type LogDensity = Callable[[np.ndarray], np.ndarray]
"""Maps points, as columns of a (dimensions, points) array, to one value each."""

_STEP_LENGTHS = np.array([0, 2, 1, 0.5, 0.2, 0.05, 0.01, 1e-3])


class Modes(NamedTuple):
    """Highest first. `roots[k] @ roots[k].T` is the inverse curvature at `points[k]`."""

    points: np.ndarray
    roots: np.ndarray
    heights: np.ndarray


def find_modes(
    log_density: LogDensity, starts: np.ndarray, *, reach: float, tolerance: float, steps: int
) -> Modes:
    """Climb from each column of `starts` until a step promises less than `tolerance`.

    `reach` caps the scale along flat directions, and so the length of a step.
    """
    points = starts.T.copy()
    count, size = points.shape
    roots = np.tile(np.eye(size) * reach / 100, (count, 1, 1))
    heights, failures = np.full(count, -np.inf), np.zeros(count, int)
    with np.errstate(all="ignore"):
        noise = float(np.median(np.abs(log_density(starts)))) * np.finfo(float).eps
        spacing = min(max(2e-3, 30 * noise**0.5), 0.5)
        for _ in range(steps):
            if not (moving := np.flatnonzero(failures < 2)).size:
                break
            roots[moving], step, promise = _newton_step(
                log_density, points[moving], roots[moving], spacing, reach
            )
            trials = points[moving, None] + _STEP_LENGTHS[:, None] * step[:, None]
            values = _evaluate(log_density, trials)
            best = values.argmax(axis=1)
            points[moving], heights[moving] = trials[np.arange(len(best)), best], values.max(axis=1)
            # One failed step may only mean that the differences were badly scaled.
            failures[moving] = np.where(best == 0, failures[moving] + 1, 0)
            failures[moving[promise < tolerance]] = 2
            keep = _distinct(points, roots, heights, radius=min(1.0, 10 * tolerance**0.5 + 0.01))
            points, roots, heights, failures = (a[keep] for a in (points, roots, heights, failures))
    return Modes(points, roots, heights)


def _evaluate(log_density: LogDensity, points: np.ndarray) -> np.ndarray:
    values = log_density(points.reshape(-1, points.shape[-1]).T).reshape(points.shape[:-1])
    return np.where(np.isfinite(values), values, -np.inf)


@cache
def _stencil(size: int) -> tuple[np.ndarray, np.ndarray]:
    """Offsets for central differences, and the map from values there to gradient and Hessian."""
    eye = np.eye(size)
    rows, columns = np.triu_indices(size, 1)
    half = np.vstack([eye, eye[rows] + eye[columns]])
    offsets = np.vstack([half, -half])
    squares = (offsets[:, :, None] * offsets[:, None, :]).reshape(len(offsets), -1)
    slopes = np.zeros((len(offsets), size))
    slopes[:size], slopes[len(half) : len(half) + size] = eye / 2, -eye / 2
    return np.vstack([np.zeros(size), offsets]), np.hstack(
        [slopes, np.linalg.pinv(squares / 2, rtol=1e-9).T]
    )


def _newton_step(
    log_density: LogDensity, points: np.ndarray, roots: np.ndarray, spacing: float, reach: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """New roots, the step, and the gain it promises. Differences follow the old roots' axes."""
    size = points.shape[1]
    offsets, differentiate = _stencil(size)
    values = _evaluate(log_density, points[:, None] + spacing * offsets @ roots.mT)
    rises = values[:, 1:] - values[:, :1]
    derivatives = np.where(np.isfinite(rises), rises, 0) @ differentiate
    gradient = derivatives[:, None, :size] / spacing
    curvature, axes = np.linalg.eigh(derivatives[:, size:].reshape(-1, size, size) / spacing**2)
    directions, slope = roots @ axes, (gradient @ axes)[:, 0]
    limit = reach / np.sqrt((directions**2).sum(axis=1))
    # Absolute curvatures turn a saddle into a way uphill.
    curvature = np.abs(curvature) + 1e-300
    moves = np.clip(slope / curvature, -limit, limit)
    roots = directions * np.minimum(curvature**-0.5, limit)[:, None]
    return roots, (directions @ moves[..., None])[..., 0], (slope * moves).sum(axis=1) / 2


def _distinct(
    points: np.ndarray, roots: np.ndarray, heights: np.ndarray, *, radius: float
) -> np.ndarray:
    """Highest first, without the points that lie within `radius` sds of a higher one."""
    order = np.argsort(-heights)
    if len(order) == 1:
        return order
    gaps = (points[order] - points[order, None]) @ np.linalg.inv(roots[order]).mT
    shadowed = np.triu((gaps**2).sum(axis=2) < radius**2, 1).any(axis=0)
    return order[~shadowed]
