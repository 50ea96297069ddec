"""What a fit assumed, and how much it explains."""

import json

import numpy as np
import pandas as pd
import xarray as xr

from ..inference.blocks import blocks
from ..inference.priors import from_record
from ..inference.tree import read_group
from .reduction import by_reflections
from .storage import MADE_BY, Fitted, stored_draws, stored_rows


def prior_summary(idata: xr.DataTree) -> pd.DataFrame:
    """The prior that a fit used: each term's ``mean`` and ``sd``, and every prior in words.

    Default terms are correlated, so these are marginal figures. After `bk.sample`, the table has
    the terms alone.
    """
    constants = read_group(idata, "constant_data", ["beta_prior_sd"], source=MADE_BY)
    record = json.loads(idata.attrs.get("prior", "{}"))
    own, rows = set(record.pop("own_terms", constants["term"].values)), {}
    columns = (constants[name].values for name in ("term", "beta_prior_mean", "beta_prior_sd"))
    for term, mean, sd in zip(*columns, strict=True):
        words = "Flat" if np.isinf(sd) else f"Normal({mean:.4g}, {sd:.4g})"
        rows[f"beta[{term}]"] = mean, sd, words if term in own else f"{words}, the default"
    for name, prior in record.items():
        values = ", ".join(f"{x:.4g}" for x in vars(from_record(prior)).values())
        rows[name] = np.nan, np.nan, f"{prior['distribution']}({values})"
    return pd.DataFrame.from_dict(rows, orient="index", columns=["mean", "sd", "prior"])


def bayesian_r2(idata: xr.DataTree) -> xr.DataArray:
    """Draws of the share of the outcome's variance that the fitted means explain.

    It is var(mean) / (var(mean) + the variance that the model expects around the mean). A
    Student-t may have no variance, so that family takes the variance of the residuals instead.
    """
    draws, (design, y) = stored_draws(idata), stored_rows(idata)
    if len(y) < 2:
        raise ValueError("R² needs at least two rows.")
    if draws.family.link == "identity":
        # Means and residuals are linear in beta, so one covariance matrix serves all draws.
        offset = np.zeros(len(y)) if design.offset is None else design.offset
        factor = by_reflections(design.X, np.stack([offset, y, np.ones(len(y))]))
        ones = factor[:, -1] / len(y) ** 0.5
        factor = factor[:, :-1] - np.outer(ones, ones @ factor[:, :-1])
        fitted = (draws.beta @ factor[:, :-2].T + factor[:, -2]) / (len(y) - 1) ** 0.5
        explained = (fitted**2).sum(axis=1)
        unexplained = ((fitted - factor[:, -1] / (len(y) - 1) ** 0.5) ** 2).sum(axis=1)
        if draws.family.name == "normal":
            unexplained = draws.extras[0] ** 2
    else:
        totals = np.zeros((3, len(draws.beta)))
        for rows in blocks(len(y), len(draws.beta), size=200_000):
            eta, trials = design.linear(draws.beta, rows), design.trials_in(rows)
            mean = draws.family.mean(eta, trials)
            parts = (mean - y.mean(), (mean - y.mean()) ** 2, _count_variance(draws, mean, trials))
            totals += [part.sum(axis=0) for part in parts]
        explained = np.maximum(totals[1] - totals[0] ** 2 / len(y), 0) / (len(y) - 1)
        unexplained = totals[2] / len(y)
    return draws.labelled(explained / (explained + unexplained), "r2")


def _count_variance(draws: Fitted, mean: np.ndarray, trials: np.ndarray) -> np.ndarray:
    if draws.family.link == "logit":
        return mean * (1 - mean / np.maximum(trials, 1))
    return mean + mean**2 / draws.extras[0] if draws.extras else mean
