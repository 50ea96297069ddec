"""The marginal likelihood of sets of items under one block of a normal prior.

Given a source's spread, theta integrates out in closed form. The spread is then integrated by a
trapezoid rule in its log, on nodes that many sets share, so that the work is a matrix product.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from ...inference.blocks import blocks, progress_bar
from ...inference.parallel import spread
from ...inputs.tables import sums_by
from .parameters import Block, NormalPrior

_DEPTH = 14.0


class Sets(NamedTuple):
    """Each set's item count, and its mean and sum of squares once `within` is whitened."""

    items: np.ndarray
    mean: np.ndarray
    squares: np.ndarray

    def take(self, chosen: np.ndarray | slice) -> Self:
        return type(self)(*(x[chosen] for x in self))

    def joined(self, other: Self) -> Self:
        items, gap = self.items + other.items, other.mean - self.mean
        share = other.items / items
        squares = self.squares + other.squares + self.items * share * np.vecdot(gap, gap)
        return type(self)(items, self.mean + share[:, None] * gap, squares)


def source_means(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    return sums_by(codes, values) / np.bincount(codes)[:, None]


class Whitened:
    """A block in coordinates where `within` is the identity, with each component's own axes."""

    def __init__(self, block: Block) -> None:
        self.block, self.root = block, np.linalg.cholesky(block.within)
        self.whiten, self.origin = np.linalg.inv(self.root), block.means.mean(axis=0)
        self.means = (block.means - self.origin) @ self.whiten.T
        variances, self.axes = np.linalg.eigh(self.whiten @ block.between @ self.whiten.T)
        self.variances = np.maximum(variances, 1e-300)

    def sets(self, values: np.ndarray, codes: np.ndarray) -> Sets:
        white = (values[:, self.block.columns] - self.origin) @ self.whiten.T
        mean = source_means(white, codes)
        squares = np.bincount(codes, ((white - mean[codes]) ** 2).sum(axis=1))
        return Sets(np.bincount(codes).astype(float), mean, squares)

    def offsets(self, sets: Sets) -> np.ndarray:
        """Each set's mean from each component's, along its axes: (components, sets, size)."""
        return (sets.mean - self.means[:, None]) @ self.axes

    def nodes(self, sets: Sets, fineness: float = 1) -> np.ndarray:
        """Log spreads that cover the posteriors of sets of one size."""
        nu, items, size = self.block.nu, sets.items[0], len(self.root)
        if np.isinf(nu):
            return np.zeros(1)
        shape, distances = (nu + (items - 1) * size) / 2, self.offsets(sets) ** 2
        peaks, reach = np.log((nu + sets.squares) / 2 / shape), math.sqrt(2 * _DEPTH / shape)
        # A larger spread can explain a mean that is far from every component, but only so much.
        gain = (distances / self.variances[:, None]).sum(axis=2).min(axis=0) / 2
        explained = np.logaddexp(
            peaks, np.log(items * (distances.sum(axis=2).max(axis=0) + self.variances.max()))
        )
        high = np.minimum(peaks + (_DEPTH + gain) / shape, explained + _DEPTH / (shape + size / 2))
        low = peaks.min() - np.log1p(size / 2 / shape) - min(reach, np.log1p(reach + reach**2 / 2))
        step = min(0.5, 1.1 / math.sqrt(shape + size / 2)) / fineness
        return np.arange(low, high.max() + reach + step, step)

    def log_joint(self, sets: Sets, nodes: np.ndarray) -> np.ndarray:
        """Of the items, the component and the log spread: (components, nodes, sets).

        Sets have one size. Terms that cancel from a Bayes factor are left out.
        """
        nu, items, size = self.block.nu, sets.items[0], len(self.root)
        variances = self.variances[:, None] + np.exp(nodes)[:, None] / items
        constant = np.log(self.block.weights)[:, None] - np.log(items * variances).sum(axis=2) / 2
        constant -= (items - 1) * size / 2 * nodes
        if np.isfinite(nu):
            constant += nu / 2 * (math.log(nu / 2) - nodes - np.exp(-nodes)) - math.lgamma(nu / 2)
        left = np.empty((*constant.shape, size + 2))
        left[..., :-2], left[..., -2], left[..., -1] = (
            -0.5 / variances,
            -np.exp(-nodes) / 2,
            constant,
        )
        right = np.ones((len(constant), len(sets.items), size + 2))
        right[..., :-2], right[..., -2] = self.offsets(sets) ** 2, sets.squares
        return left @ right.mT

    def integrate(self, sets: Sets) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each set's log marginal likelihood, its error, and (components, sets) probabilities."""
        count = len(sets.items)
        log, error, shares = np.empty(count), np.zeros(count), np.empty((len(self.means), count))
        # Sets with like sums of squares need the same few nodes.
        order = np.lexsort([sets.squares, sets.items])
        for alike in np.split(order, np.flatnonzero(np.diff(sets.items[order])) + 1):
            for block in blocks(len(alike), len(self.means), size=4000):
                own = sets.take(chosen := alike[block])
                joint = self.log_joint(own, nodes := self.nodes(own))
                joint -= (top := joint.max(axis=(0, 1)))
                weights = np.exp(np.maximum(joint, -60, dtype=np.float32))
                by_node = weights.sum(axis=0)
                mass = by_node.sum(axis=0, dtype=float)
                log[chosen], shares[:, chosen] = top + np.log(mass), weights.sum(axis=1) / mass
                if len(nodes) > 1:
                    log[chosen] += math.log(nodes[1] - nodes[0])
                    # The error at twice the step, which at least squares as the step halves.
                    roughness = 2 * by_node[::2].sum(axis=0) / mass - 1
                    error[chosen] = roughness**2 + 3 * (by_node[0] + by_node[-1]) / mass + 1e-4
        return log, error, shares


def log_bayes_factors(
    prior: NormalPrior, values: np.ndarray, codes: np.ndarray, pairs: np.ndarray
) -> np.ndarray:
    """For each row of `pairs`, the log Bayes factor that its sets share a source, and its error."""
    found = np.zeros((2, len(pairs)))
    with progress_bar("Comparing", len(pairs) * len(prior.blocks), counts=False) as bar:
        for block in prior.blocks:
            model = Whitened(block)
            alone = np.array(model.integrate(sets := model.sets(values, codes))[:2]) * [[-1], [1]]
            parts = list(blocks(len(pairs), len(model.root), size=500_000))
            unions = ((sets.take(pairs[x, 0]).joined(sets.take(pairs[x, 1])),) for x in parts)
            for part, union in zip(parts, spread(model.integrate, unions), strict=True):
                found[:, part] += alone[:, pairs[part]].sum(axis=2) + union[:2]
                bar.update(part.stop - part.start)
    return found


def draw_sources(
    prior: NormalPrior, rng: np.random.Generator, size: tuple[int, ...]
) -> dict[str, np.ndarray]:
    """Theta, and the spread if it varies, from the prior."""
    theta = []
    for block in prior.blocks:
        chosen = rng.choice(len(block.weights), size, p=block.weights / block.weights.sum())
        noise = rng.standard_normal((*size, len(block.within)))
        for k, root in enumerate(np.linalg.cholesky(block.between)):
            noise[chosen == k] = block.means[k] + noise[chosen == k] @ root.T
        theta.append(noise)
    draws = {"theta": np.concatenate(theta, axis=-1)}
    if np.isfinite(prior.nu).all():
        drawn = prior.nu / rng.chisquare(prior.nu, (*size, len(prior.nu)))
        draws["spread"] = drawn if prior.independent else drawn[..., 0]
    return draws


def item_scales(prior: NormalPrior, draws: dict[str, np.ndarray]) -> np.ndarray:
    """What multiplies each source's noise, shaped like theta."""
    scales = np.sqrt(draws.get("spread", np.ones(1)))
    return np.broadcast_to(scales if prior.independent else scales[..., None], draws["theta"].shape)


def generate(
    prior: NormalPrior, rng: np.random.Generator, draws: dict[str, np.ndarray], own: np.ndarray
) -> np.ndarray:
    """Items on the model's scale, for the sources `own`."""
    theta = draws["theta"][..., own, :]
    noise = rng.standard_normal(theta.shape) @ np.linalg.cholesky(prior.within).T
    return theta + item_scales(prior, draws)[..., own, :] * noise
