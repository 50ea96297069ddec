"""A Dirichlet fit's items, for predictive checks and LOO."""

from typing import Any

import numpy as np
import xarray as xr
from scipy import special

from ..inference.checking import Checks, Draws
from ..inference.priors import Gamma
from ..inference.tree import read_group
from . import likelihood
from .data import Compositions
from .parameters import LOG_TOTAL


def checks(idata: xr.DataTree) -> Checks:
    source = "bayeskit.sources.fit, or of sampling dirichlet_model"
    shape = read_group(idata, "posterior", ["log_theta"], source=source)["log_theta"].shape[2:]
    observed, stored = (
        read_group(idata, "observed_data")["composition"],
        read_group(idata, "constant_data"),
    )
    known: dict[Any, Any] = {name: x.values for name, x in stored.data_vars.items()}
    data, own = Compositions(observed.values, known["limit"]), known["item_source"]
    gamma = None
    if "concentration_shape" in known:
        gamma = Gamma(known["concentration_shape"], known["concentration_rate"])

    def concentrations(draws: Draws) -> np.ndarray:
        """As (sources, draws)."""
        found = draws.get("concentration", known.get("concentration"))
        if found is None:
            raise ValueError("This model has no variable named concentration. Pass it as model=.")
        return np.broadcast_to(np.transpose(found), (shape[0], len(draws["log_theta"])))

    def log_likelihood(draws: Draws, items: slice) -> np.ndarray:
        part, log_theta = data.take(items), draws["log_theta"][:, own[items]].transpose(1, 2, 0)
        totals = likelihood.Totals.of(part, np.arange(len(part.shares)))
        values = likelihood.log_likelihood(
            totals, log_theta, concentrations(draws)[own[items], None]
        )
        return values - (totals.logs * totals.seen).sum(axis=1, keepdims=True)

    def generate(rng: np.random.Generator, draws: Draws) -> np.ndarray:
        a = np.exp(draws["log_theta"].T) * concentrations(draws)
        shares = likelihood.generate(rng, a[:, own])
        shares *= (shares > data.limits.T[..., None]) | (shares == shares.max(axis=0))
        return (shares / shares.sum(axis=0)).T

    def draw_prior(rng: np.random.Generator, count: int) -> Draws:
        draws = {} if gamma is None else {"concentration": gamma.draw(rng, (count, shape[0]))}
        if "alpha" not in known:
            mean, total = rng.dirichlet(np.ones(shape[1]), count), rng.lognormal(*LOG_TOTAL, count)
            draws |= {"alpha_mean": mean, "alpha_total": total, "alpha": mean * total[:, None]}
        alpha = np.broadcast_to((known | draws)["alpha"][..., None, :], (count, *shape))
        log_theta = special.log_softmax(likelihood.draw_log_gamma(rng, alpha), axis=2)
        return {"theta": np.exp(log_theta), "log_theta": log_theta, **draws}

    def log_prior(draws: Draws) -> dict[str, tuple[Any, np.ndarray]]:
        alpha = (known | draws)["alpha"][..., None, :]
        by_part = alpha * draws["log_theta"] - special.gammaln(alpha)
        logs = {
            "log_theta": (("source",), by_part.sum(axis=2) + special.gammaln(alpha.sum(axis=-1)))
        }
        if gamma is not None:
            logs["concentration"] = ("source",), gamma.log_density(draws["concentration"])
        if "alpha" in known:
            return logs
        log_total, (centre, sd) = np.log(draws["alpha_total"]), LOG_TOTAL
        normal = -(((log_total - centre) / sd) ** 2) / 2 - np.log(sd * np.sqrt(2 * np.pi))
        flat = np.full_like(normal, special.gammaln(shape[1]))
        return logs | {"alpha_mean": ((), flat), "alpha_total": ((), normal - log_total)}

    return Checks(observed, len(own), None, log_likelihood, generate, draw_prior, log_prior)
