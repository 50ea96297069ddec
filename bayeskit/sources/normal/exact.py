"""Exact, independent draws of each source's spread, component and theta, in that order."""

import numpy as np

from ...inference.blocks import progress_bar
from ...inference.grid import invert
from ...inference.logs import log_sum_exp
from .likelihood import Sets, Whitened
from .problem import Problem


def draw_exactly(problem: Problem, count: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
    prior, sources = problem.prior, len(problem.items.sources)
    theta, spread = (
        np.empty((count, sources, len(prior.within))),
        np.empty((count, sources, len(prior.nu))),
    )
    with progress_bar("Sampling sources", sources * len(prior.nu)) as bar:
        for place, block in enumerate(prior.blocks):
            model = Whitened(block)
            sets = model.sets(problem.values, problem.items.codes)
            for source in range(sources):
                drawn = _draw_source(model, sets.take(slice(source, source + 1)), count, rng)
                theta[:, source, block.columns], spread[:, source, place] = drawn
                bar.update()
    varies = {"spread": spread if prior.independent else spread[..., 0]}
    return {"theta": theta} | (varies if np.isfinite(prior.nu).all() else {})


def _draw_source(
    model: Whitened, own: Sets, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    logs = np.zeros(count)
    if len(nodes := model.nodes(own, fineness=30)) > 1:
        density = log_sum_exp(model.log_joint(own, nodes)[..., 0], 0)
        logs = invert(nodes, density - density.max(), rng.random(count))
    chosen = np.zeros(count, int)
    if len(model.means) > 1:
        chosen = (
            model.log_joint(own, logs)[..., 0] + rng.gumbel(size=(len(model.means), count))
        ).argmax(axis=0)
    noise, variances = np.exp(logs)[:, None] / own.items, model.variances[chosen]
    trust = variances / (variances + noise)
    along = trust * model.offsets(own)[chosen, 0] + np.sqrt(trust * noise) * rng.standard_normal(
        trust.shape
    )
    for k, axes in enumerate(model.root @ model.axes):
        along[chosen == k] = model.block.means[k] + along[chosen == k] @ axes.T
    return along, np.exp(logs)
