"""A normal fit's items, for predictive checks and LOO."""

from typing import Any

import numpy as np
import xarray as xr
from scipy import special, stats

from ...inference.checking import Checks, Draws
from ...inference.tree import read_group
from . import likelihood
from .problem import stored_prior


def checks(idata: xr.DataTree) -> Checks:
    prior, observed = stored_prior(idata), read_group(idata, "observed_data")["measurement"]
    own = read_group(idata, "constant_data")["item_source"].values

    def log_likelihood(draws: Draws, items: slice) -> np.ndarray:
        chosen = {name: draws[name][:, own[items]] for name in {"theta", "spread"} & set(draws)}
        scales = likelihood.item_scales(prior, chosen)
        noise = (observed.values[items] - chosen["theta"]) / scales
        return (_log_normal(noise, prior.within) - np.log(scales).sum(axis=2)).T

    def log_prior(draws: Draws) -> dict[str, tuple[Any, np.ndarray]]:
        by_block = [
            special.logsumexp(
                [
                    np.log(weight) + _log_normal(draws["theta"][..., block.columns] - mean, between)
                    for weight, mean, between in zip(*block[1:4], strict=True)
                ],
                axis=0,
            )
            for block in prior.blocks
        ]
        dims = ("source", "part") if prior.independent else ("source",)
        logs = {"theta": (dims, np.stack(by_block, axis=2) if prior.independent else by_block[0])}
        if "spread" in draws:
            logs["spread"] = (
                dims,
                stats.invgamma.logpdf(draws["spread"], prior.nu / 2, scale=prior.nu / 2),
            )
        return logs

    return Checks(
        observed,
        len(own),
        None,
        log_likelihood,
        lambda rng, draws: likelihood.generate(prior, rng, draws, own),
        lambda rng, count: likelihood.draw_sources(prior, rng, (count, own.max() + 1)),
        log_prior,
    )


def _log_normal(gaps: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    root = np.linalg.cholesky(covariance)
    white = gaps @ np.linalg.inv(root).T
    return -np.vecdot(white, white) / 2 - np.log(root.diagonal() * np.sqrt(2 * np.pi)).sum()
