"""Pictures for any fit."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..inference.drawing import axes_for, text_legend
from ..inference.tree import SAMPLE_DIMS, read_group
from ..inputs.options import tail_share
from ..inputs.tables import listing


def plot_recovery(idata: xr.DataTree, truth: Any, *, prob: float = 0.9, ax: Any = None) -> Any:
    """Posterior means and intervals against the true values. Returns the axes.

    Parameters
    ----------
    truth
        A dict from variables' names to their true values, a `Rates`, or a Series named for its
        variable, such as a simulation's ``beta``. pandas labels are matched to the coordinates.
    """
    tail = tail_share(prob)
    if isinstance(truth, pd.Series) and truth.name is not None:
        truth = {truth.name: truth}
    truth = truth._asdict() if hasattr(truth, "_asdict") else truth
    if not isinstance(truth, Mapping | pd.Series):
        raise TypeError("truth must be a dict from variables' names to their true values.")
    posterior, ax = read_group(idata, "posterior", list(truth.keys())), axes_for(ax, (4.6, 4.4))
    handles = []
    for name, given in truth.items():
        mean = posterior[name].mean(SAMPLE_DIMS)
        true = _lined_up(given, mean).ravel()
        low, high = posterior[name].quantile([tail, 1 - tail], SAMPLE_DIMS).values.reshape(2, -1)
        handles += ax.plot(true, mean.values.ravel(), "o", markersize=4)
        ax.vlines(true, low, high, color=handles[-1].get_color(), linewidth=1)
    ax.axline([np.mean(ax.get_xlim())] * 2, slope=1, color="0.7", linewidth=1, zorder=0)
    ax.set(ylabel=f"posterior mean and {prob:.0%} interval")
    ax.set_xlabel(f"true {name if len(handles) == 1 else 'value'}", parse_math=False)
    if len(handles) > 1:
        text_legend(ax, handles, truth.keys())
    return ax


def _lined_up(given: Any, estimate: xr.DataArray) -> np.ndarray:
    labels = [estimate[dim].to_index() for dim in estimate.dims]
    if isinstance(given, pd.Series | pd.DataFrame) and given.ndim == estimate.ndim:
        for axis, wanted in zip(given.axes, labels, strict=True):
            if absent := [label for label in wanted if label not in axis]:
                raise ValueError(f"The truth for {estimate.name} lacks {listing(absent)}.")
        given = given.loc[tuple(labels) if given.ndim == 2 else labels[0]]
    if np.shape(given) != estimate.shape:
        raise ValueError(f"{estimate.name} has shape {estimate.shape}, not {np.shape(given)}.")
    return np.asarray(given, float)
