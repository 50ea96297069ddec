"""Independent draws from a smooth density of one variable, by inverting its integral."""

from collections.abc import Callable

import numpy as np

# The error allowed in the log-density at its peak. Seeing it would take some 10^8 draws.
_TOLERANCE = 1e-4
_NEGLIGIBLE = 30


def refine(
    log_density: Callable[[np.ndarray], np.ndarray], nodes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Nodes between which the log-density is as good as linear, and its values less their peak.

    The first `nodes` must resolve its shape. A peak may still be far narrower than their spacing:
    the curvature at the neighbouring nodes says how high one could hide.
    """
    values = np.maximum(log_density(nodes), -1e300)
    for _ in range(30):
        widths = np.diff(nodes)
        bends = np.abs(np.diff(np.diff(values) / widths)) / (widths[1:] + widths[:-1])
        bends = np.concatenate([bends[:1], bends, bends[-1:]])
        errors = np.maximum(bends[1:], bends[:-1]) * widths**2 / 4
        depths = values.max() - np.maximum(values[1:], values[:-1]) - 2 * errors
        excess = errors / (_TOLERANCE * np.exp(np.clip(depths, 0, _NEGLIGIBLE) / 3))
        rough = np.flatnonzero((excess > 1) & (depths < _NEGLIGIBLE))
        if not rough.size:
            break
        added = np.minimum(1.3 * np.sqrt(excess[rough]), 32).astype(int)
        owner = np.repeat(rough, added)
        rank = np.arange(len(owner)) - np.repeat(np.cumsum(added) - added, added) + 1
        new = nodes[owner] + widths[owner] * rank / np.repeat(added + 1, added)
        order = np.argsort(nodes := np.append(nodes, new), kind="stable")
        nodes, values = nodes[order], np.append(values, np.maximum(log_density(new), -1e300))[order]
    return nodes, values - values.max()


def invert(nodes: np.ndarray, values: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Quantiles of the density whose logarithm joins `values` by straight lines."""
    values = np.maximum(values, -300)
    widths, rises = np.diff(nodes), np.diff(values)
    rises[rises == 0] = 1e-12
    masses = widths * np.exp(values[:-1]) * np.expm1(rises) / rises
    ends = np.cumsum(masses)
    piece = np.searchsorted(ends, wanted := levels * ends[-1])
    within = np.clip(1 - (ends[piece] - wanted) / masses[piece], 0, 1 - 1e-16)
    return nodes[piece] + widths[piece] * np.log1p(within * np.expm1(rises[piece])) / rises[piece]
