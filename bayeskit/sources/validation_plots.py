"""Pictures of a validation. Each takes what `validate` does, or a result of `learn`."""

from typing import Any

import numpy as np

from ..inference.drawing import axes_for
from .validation import best_calibrated, cost_in_bits, read_pairs

_LEVELS = np.linspace(0, 1, 2001)


def plot_tippett(results: Any, *, value: str = "log10", ax: Any = None) -> Any:
    """The share of each kind of pair with a ratio above each value. Returns the axes."""
    pairs, ax = read_pairs(results, value), axes_for(ax)
    for label, own in (("same source", pairs.same), ("different sources", ~pairs.same)):
        values = np.quantile(pairs.log10[own], _LEVELS, method="inverted_cdf")
        ax.plot(values, 1 - _LEVELS, label=label)
    ax.axvline(0, color="0.7", linewidth=1, zorder=0)
    ax.set(xlabel="log10 ratio", ylabel="share of pairs above")
    ax.legend(frameon=False)
    return ax


def plot_calibration(results: Any, *, value: str = "log10", ax: Any = None) -> Any:
    """Ratios against what these pairs bear out, by isotonic regression. Returns the axes.

    Good ratios follow the diagonal. Triangles mark the ranges where all pairs were of one kind.
    """
    pairs, ax = read_pairs(results, value), axes_for(ax, (4.6, 4.4))
    stated, first = np.unique(pairs.log10, return_index=True)
    borne = best_calibrated(pairs)[first]
    # The ends of each level stretch are enough to draw it.
    changes = np.flatnonzero(borne[1:] != borne[:-1])
    ends = np.unique([0, *changes, *(changes + 1), len(borne) - 1])
    stated, borne = stated[ends], borne[ends]
    finite = np.isfinite(borne)
    ax.plot(stated[finite], borne[finite], ".-")
    reach = np.abs(borne[finite]).max(initial=0) + 1
    for sign, marker in ((-1, "v"), (1, "^")):
        own = stated[borne == sign * np.inf]
        ax.plot(own, np.full(len(own), sign * reach), color="C0", marker=marker, linestyle=":")
    ax.axline((0, 0), slope=1, color="0.7", linewidth=1, zorder=0)
    ax.set(xlabel="stated log10 ratio", ylabel="log10 ratio borne out")
    return ax


def plot_cross_entropy(results: Any, *, value: str = "log10", ax: Any = None) -> Any:
    """The empirical cross-entropy at each prior odds; at even odds it is Cllr. Returns the axes."""
    pairs, ax, odds = read_pairs(results, value), axes_for(ax), np.linspace(-3, 3, 61)
    chance, same = 1 / (1 + 10**-odds), pairs.same
    for label, style, log10 in (
        ("these ratios", "C0-", pairs.log10),
        ("at best calibration", "C1--", best_calibrated(pairs)),
        ("no evidence", "k:", 0 * pairs.log10),
    ):
        costs = (cost_in_bits(log10 + prior, same) for prior in odds)
        means = np.array([(x[same].mean(), x[~same].mean()) for x in costs])
        ax.plot(odds, chance * means[:, 0] + (1 - chance) * means[:, 1], style, label=label)
    ax.set(xlabel="prior log10 odds", ylabel="cross-entropy in bits", ylim=(0, None))
    ax.legend(frameon=False, loc="upper left", fontsize="small", handlelength=1.2)
    return ax
