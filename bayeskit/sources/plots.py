"""Pictures of compositions."""

import itertools
from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np

from ..inference.drawing import axes_for, text_legend
from ..inputs.tables import find_columns, listing, plain_text
from .data import SOURCE, Items, read_items, refuse_entries, with_source_column

_MAX_PANELS = 12
_MOST_NAMED = 20


def plot_simplex(items: Any, *, source: Any = SOURCE, axes: Any = None) -> np.ndarray:
    """A scatter matrix of the parts' shares, with histograms on its diagonal. Returns the axes.

    Points are coloured by source if there is such a column. No point lies past the grey line,
    where two shares add up to 1.
    """
    read = read_items("items", items, source)
    shares, count = _closed(read), len(read.parts)
    if not 2 <= count <= _MAX_PANELS:
        raise ValueError(f"A scatter matrix shows 2 to {_MAX_PANELS} parts, not {count}.")
    if axes is None:
        size = (1.5 * count + 1,) * 2
        axes = plt.subplots(count, count, sharex=True, figsize=size, layout="constrained")[1]
    for row, column in itertools.product(range(count), repeat=2):
        ax = axes[row, column]
        if row == column:
            ax.hist(shares[:, row], np.linspace(0, 1, 21), color="0.6")
            ax.set_yticks([])
        else:
            ax.plot([0, 1], [1, 0], color="0.8", linewidth=0.8)
            ax.scatter(shares[:, column], shares[:, row], 8, _colours(read)[read.codes], lw=0)
            ax.set_yticks([0, 0.5, 1], None if column == (row == 0) else [])
        ax.set_xticks([0, 0.5, 1])
    for place, part in enumerate(read.parts):
        axes[-1, place].set_xlabel(str(part), parse_math=False)
        axes[place, 0].set_ylabel(str(part), parse_math=False)
    return axes


def plot_ternary(
    items: Any, parts: Sequence[Any] | None = None, *, source: Any = SOURCE, ax: Any = None
) -> Any:
    """Three parts, closed to 1, in a triangle, coloured by source. Returns the axes."""
    frame = with_source_column("items", items, source)
    if parts is not None:
        sources = [name for name in frame if plain_text(name) == plain_text(source)]
        frame = frame[find_columns(frame, list(parts)) + sources]
    read = read_items("items", frame, source)
    if len(read.parts) != 3:
        raise ValueError(f"Choose three parts with parts=, not {listing(read.parts)}.")
    shares = _closed(read)
    corners = np.array([[0, 0], [1, 0], [0.5, 0.75**0.5]])
    ax = axes_for(ax, (5.5, 4.4))
    for level, (own, *others) in itertools.product(
        np.arange(5) / 5, ([0, 1, 2], [1, 0, 2], [2, 0, 1])
    ):
        ends = level * corners[own] + (1 - level) * corners[others]
        ax.plot(*ends.T, color="0.88" if level else "0.3", linewidth=0.8, zorder=0)
    for part, corner, rise in zip(read.parts, corners, (-14, -14, 6), strict=True):
        options = {"textcoords": "offset points", "ha": "center", "parse_math": False}
        ax.annotate(str(part), corner, (0, rise), **options)
    colours = _colours(read)
    ax.scatter(*(shares @ corners).T, 16, colours[read.codes], lw=0)
    if 1 < len(read.sources) <= _MOST_NAMED:
        handles = [plt.Line2D([], [], color=colour, marker="o", ls="") for colour in colours]
        place = {"loc": "center left", "bbox_to_anchor": (1, 0.5), "fontsize": "small"}
        text_legend(ax, handles, read.sources, title=str(read.sources.name), **place)
    ax.set_aspect("equal")
    ax.set_axis_off()
    return ax


def _closed(items: Items) -> np.ndarray:
    refuse_entries("items", items, items.values < 0, "Parts cannot be negative.")
    totals = items.values.sum(axis=1, keepdims=True)
    refuse_entries("items", items, (totals == 0) & (items.values == 0), "There is nothing to plot.")
    return items.values / totals


def _colours(items: Items) -> np.ndarray:
    palette = plt.colormaps["tab10" if len(items.sources) <= 10 else "tab20"]
    return palette(np.arange(len(items.sources)) % palette.N)
