"""Pictures of Shapley values. With draws, black lines are equal-tailed credible intervals."""

import re
from typing import Any

import numpy as np
import xarray as xr

from ..inference.drawing import axes_for
from ..inference.tree import SAMPLE_DIMS
from ..inputs.columns import show
from ..inputs.options import tail_share
from ..inputs.tables import listing
from .export import check_explanation, posterior_mean


def plot_waterfall(
    result: xr.Dataset, row: Any = None, *, prob: float = 0.9, ax: Any = None
) -> Any:
    """How the players carry one row from the baseline to its prediction. Returns the axes.

    `row` is its label, which may be left out if there is only one. Each interval is that of the
    player's own value, drawn at its bar's end.
    """
    result = check_explanation(result)
    labels = result["row"].to_index()
    found = [place for place, label in enumerate(labels) if row is None or label in (row, str(row))]
    if len(found) != 1:
        raise ValueError(f"row={show(row)} must pick exactly one of the rows {listing(labels)}.")
    own = result.isel(row=found[0])
    mean = posterior_mean(own)
    order = np.argsort(np.abs(mean["phi"].values))
    phi, base = mean["phi"].values[order], float(mean["baseline"])
    starts = base + np.cumsum(phi) - phi
    names = [
        f"{x} = {_shortened(level)}"
        for x, level in zip(own["player"].values, own["level"].values, strict=True)
    ]
    ax = _bars(ax, own["phi"][..., order], starts, [names[k] for k in order], prob)
    for name, value, style in (
        ("baseline", base, ":"),
        ("prediction", float(mean["prediction"]), "--"),
    ):
        ax.axvline(value, color="0.4", linestyle=style, linewidth=1, label=f"{name} {value:.3g}")
    ax.use_sticky_edges = False
    ax.autoscale()
    ax.legend(frameon=False, ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1))
    ax.set_xlabel("prediction")
    return ax


def plot_importance(result: xr.Dataset, *, prob: float = 0.9, ax: Any = None) -> Any:
    """Each player's mean absolute value over the rows. Returns the axes."""
    size = abs(check_explanation(result)["phi"]).mean("row")
    size = size[..., np.argsort(posterior_mean(size).values)]
    ax = _bars(
        ax, size, np.zeros(size.sizes["player"]), list(map(str, size["player"].values)), prob
    )
    ax.set_xlabel("mean absolute Shapley value")
    return ax


def _shortened(level: str) -> str:
    return re.sub(r"-?\d+\.\d{6,}", lambda number: f"{float(number[0]):.4g}", level)


def _bars(ax: Any, values: xr.DataArray, starts: np.ndarray, names: list[str], prob: float) -> Any:
    tail = tail_share(prob)
    ax = axes_for(ax, (6.4, 1.2 + 0.4 * len(names)))
    mean, places = posterior_mean(values).values, np.arange(len(names))
    ax.barh(places, mean, left=starts, height=0.6, color=np.where(mean < 0, "C1", "C0"))
    if dims := [dim for dim in SAMPLE_DIMS if dim in values.dims]:
        ax.hlines(places, *(starts + values.quantile([tail, 1 - tail], dims).values), color="black")
    ax.set_yticks(places, names, parse_math=False)
    return ax
