"""Exact, independent draws for the normal family.

In the right coordinates the coefficients are independent given sigma, under both the prior and
the likelihood. They then integrate out one by one, which leaves a density of sigma alone.
"""

import numpy as np
from scipy.linalg import lapack

from ..inference.blocks import blocks
from ..inference.grid import invert, refine
from .problem import Problem

# Offsets of log sigma from y's scale. Each term of the density is smooth over half a unit.
_FIRST_NODES = np.linspace(-100, 100, 401)


def draw_exactly(problem: Problem, count: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
    reduced, (mean, root, flat, _) = problem.reduced, problem.coefficients
    design, target = reduced.R @ root, reduced.z - reduced.R @ mean
    if flat.any():
        # Flat coefficients take up their own part of the data, whatever the others are.
        rotation, triangle = np.linalg.qr(design[:, flat], mode="complete")
        absorbed, rest = np.hsplit(rotation, [flat.sum()])
        flat_root = root[:, flat] @ lapack.dtrtri(triangle[: flat.sum()])[0]
        mean = mean + flat_root @ (absorbed.T @ target)
        root = root[:, ~flat] - flat_root @ (absorbed.T @ design[:, ~flat])
        design, target = rest.T @ design[:, ~flat], rest.T @ target
    left, strengths, right = _accurate_svd(design)
    signals = left.T @ target
    sigma = _draw_sigma(problem, strengths, signals, rng.random(count))

    precision = 1 / (strengths[:, None] ** 2 + sigma**2)
    coordinates = rng.standard_normal(precision.shape)
    coordinates *= sigma
    coordinates *= np.sqrt(precision)
    coordinates += (strengths * signals)[:, None] * precision
    if len(right) == root.shape[1]:
        beta = coordinates.T @ (root @ right.T).T
    else:
        # The directions that the data does not reach keep their prior.
        free = rng.standard_normal((count, root.shape[1]))
        free += (coordinates.T - free @ right.T) @ right
        beta = free @ root.T
    if flat.any():
        beta += (sigma[:, None] * rng.standard_normal((count, flat.sum()))) @ flat_root.T
    beta += mean
    return {"beta": beta, "sigma": sigma}


def _accurate_svd(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A thin SVD whose small values stay accurate when the columns' scales differ wildly."""
    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    if len(values) and values[-1] < 1e-7 * values[0]:
        # Jacobi's method, with pivoting for rows and columns, and no values cut to zero.
        wide = matrix.shape[0] < matrix.shape[1]
        values, *sides, work, _, _ = lapack.dgejsv(matrix.T if wide else matrix, 2, jobr=0, jobp=0)
        left, right = sides[::-1] if wide else sides
        return left, values * work[0] / work[1], right.T
    return left, values, right


def _draw_sigma(
    problem: Problem, strengths: np.ndarray, signals: np.ndarray, levels: np.ndarray
) -> np.ndarray:
    reduced, prior = problem.reduced, problem.extras["sigma"]
    unit = np.hypot(np.linalg.norm(reduced.z), reduced.residual) / reduced.rows**0.5 or 1.0
    strengths, signals = (strengths[:, None] / unit) ** 2, (signals[:, None] / unit) ** 2
    spare, residual = reduced.rows - len(reduced.R), (reduced.residual / unit) ** 2

    def log_density(t: np.ndarray) -> np.ndarray:
        variance, marginal = np.exp(2 * t), np.empty(len(t))
        for block in blocks(len(t), len(strengths)):
            total = strengths + variance[block]
            marginal[block] = (np.log(total) + signals / total).sum(axis=0)
        # `spare` rows hold noise alone; the 1 is the Jacobian of t = log sigma.
        noise = (1 - spare) * t - residual / variance / 2
        return noise - marginal / 2 + prior.log_density(unit * np.exp(t))

    with np.errstate(over="ignore"):
        nodes, values = refine(log_density, _FIRST_NODES)
    if max(values[0], values[-1]) > -12:
        raise ValueError(
            f"The posterior is all but improper: under {prior}, this data leaves sigma free over "
            "more than 40 powers of ten. Give sigma a more informative prior."
        )
    return unit * np.exp(invert(nodes, values, levels))
