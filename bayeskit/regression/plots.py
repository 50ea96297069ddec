"""Pictures of a regression."""

import json
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..inference.drawing import axes_for, text_legend
from ..inputs.columns import numbers, show
from ..inputs.tables import as_frame, find_column
from ..inputs.variables import as_categories, find_levels, level_name
from .prediction import predict, row_reader
from .storage import stored_draws, stored_rows

_MAX_LINES = 10


def plot_fit(
    idata: xr.DataTree, data: Any, x: Any, *, by: Any = None, prob: float = 0.9, ax: Any = None
) -> Any:
    """The fitted mean against the column `x`, with its credible band, over the data.

    Where the outcome is continuous, a paler band is for new observations. Other predictors are
    held at their middle or commonest value. Returns the axes.

    Parameters
    ----------
    data
        The table, or the matrix, that was fitted.
    by
        A column that gets a line for each of its levels.
    """
    family, (design, y) = stored_draws(idata).family, stored_rows(idata)
    frame, recipe = as_frame("data", data), json.loads(idata.attrs.get("formula", "{}"))
    if frame.index.is_unique and design.labels.isin(frame.index).all():
        frame = frame.loc[design.labels]
    offset = design.offset if recipe.get("given_offset", True) else None
    if len(frame) != len(y) or not np.allclose(
        row_reader(idata)(frame, offset, design.trials).X, design.X
    ):
        raise ValueError(f"data must be the table that was fitted, with its {len(y):,} rows.")
    x = find_column(frame, x)
    along, options = numbers(frame[x], advice=" For categories, use by=.").astype(float), {}
    if design.trials is not None:
        y, options["trials"] = y / np.maximum(design.trials, 1), 1
    if offset is not None:
        options["offset"] = np.median(offset)
    groups = frame[find_column(frame, by)] if by is not None else pd.Series(0, frame.index)
    levels = as_categories(groups, find_levels(groups))
    if len(levels.categories) > _MAX_LINES:
        raise ValueError(f"{show(by)} has more than {_MAX_LINES} levels, too many to draw.")
    typical = {name: _typical(column) for name, column in frame.items()}
    ax, lines = axes_for(ax), []
    for place, level in enumerate(levels.categories):
        own, colour = levels == level, f"C{place}"
        grid = np.linspace(along[own].min(), along[own].max(), 100)
        fixed = {} if by is None else {groups.name: groups[own].iloc[0]}
        band = predict(idata, pd.DataFrame(typical | fixed | {x: grid}), prob, **options)
        ax.plot(along[own], y[own], ".", color=colour, markersize=4, alpha=0.4, rasterized=True)
        lines += ax.plot(grid, band["mean"], color=colour)
        for kind, alpha in [("mean", 0.35), ("observation", 0.1)][
            : 1 + (family.link == "identity")
        ]:
            edges = band[f"{kind}_lower"], band[f"{kind}_upper"]
            ax.fill_between(grid, *edges, color=colour, alpha=alpha, linewidth=0)
    ax.set_xlabel(str(x), parse_math=False)
    ax.set_ylabel(recipe.get("outcome", "y").replace("`", ""), parse_math=False)
    if by is not None:
        text_legend(ax, lines, levels.categories, title=level_name(by))
    return ax


def _typical(column: pd.Series) -> Any:
    """A value that occurs, so that it is a level too if the column is used as categories."""
    if not (values := column.dropna()).size:
        return np.nan
    if column.dtype.kind in "iuf":
        return values.quantile(0.5, interpolation="lower")
    return values.value_counts().index[0]
