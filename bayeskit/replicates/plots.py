"""Pictures of a replicates fit."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.ticker import MaxNLocator

from ..inference.drawing import axes_for
from .adequacy import expected_counts
from .data import UNKNOWN
from .decisions import Costs, read_rule
from .fitted import read_fit
from .prediction import bayesian_score

_MOST_NAMED, _MOST_CELLS = 10, 40


def plot_scores(
    idata: xr.DataTree,
    lower: float | None = None,
    upper: float | None = None,
    *,
    costs: Costs | None = None,
    ax: Any = None,
) -> Any:
    """Bayesian scores against positives, by number of tests. Returns the axes.

    Thresholds or `costs`, as in `classify`, add the inconclusive band. Known states are left out.
    """
    rows, scores = read_fit(idata).rows, bayesian_score(idata).to_numpy()
    points = np.column_stack([rows.tests, rows.positives, scores])
    points = np.unique(points[rows.truth == UNKNOWN], axis=0)
    ax, sizes = axes_for(ax), np.unique(points[:, 0])
    if (lower, upper, costs) != (None, None, None):
        ax.axhspan(*read_rule(lower, upper, costs)[:2], color="0.9", label="inconclusive")
    if len(sizes) > _MOST_NAMED:
        dots = ax.scatter(*points[:, 1:].T, 16, points[:, 0])
        ax.figure.colorbar(dots, ax=ax, label="tests")
    for size in sizes if len(sizes) <= _MOST_NAMED else []:
        _, positives, own = points[points[:, 0] == size].T
        style = "o-" if (np.diff(positives) == 1).all() else "o"
        ax.plot(positives, own, style, markersize=4, linewidth=1, label=f"{size:.0f} tests")
    ax.set(xlabel="positive results", ylabel="chance of being positive", ylim=(-0.04, 1.04))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    if ax.get_legend_handles_labels()[0]:
        ax.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    return ax


def plot_counts(idata: xr.DataTree, *, prob: float = 0.9, ax: Any = None) -> Any:
    """How many individuals had each result, beside what the fit expects. Returns the axes.

    The table behind it is `expected_counts`. If that is long, its largest rows are shown.
    """
    table = expected_counts(idata, prob=prob)
    size = table[["observed", "expected"]].max(axis=1).rank(method="first", ascending=False)
    table, ax = table[size <= _MOST_CELLS], axes_for(ax)
    places = np.arange(len(table))
    ax.bar(places, table["observed"], color="0.8", label="observed")
    ax.plot(places, table["expected"], "o", markersize=4, label=f"expected, {prob:.0%} interval")
    ax.vlines(places, table["lower"], table["upper"], color="C0")
    ax.set_xticks(places, table.index, rotation=90 if len(table) > 12 else 0)
    ax.set(xlabel=table.index.name, ylabel="individuals")
    ax.legend(frameon=False, ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1))
    return ax
