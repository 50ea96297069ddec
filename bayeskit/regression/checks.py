"""A regression's rows, for predictive checks and LOO."""

import json
import math
from typing import Any

import numpy as np
import xarray as xr

from ..inference.checking import Checks, Draws
from ..inference.priors import from_record, is_proper
from ..inference.tree import read_group
from .storage import stored_draws, stored_rows


def checks(idata: xr.DataTree) -> Checks:
    family, (design, y) = stored_draws(idata).family, stored_rows(idata)
    constants, record = (
        read_group(idata, "constant_data"),
        json.loads(idata.attrs.get("prior", "{}")),
    )
    extras = {name: from_record(record[name]) for name in family.extras if name in record}
    mean, sd = constants["beta_prior_mean"].values, constants["beta_prior_sd"].values
    flat = np.isinf(sd)
    # Without a stored root the coefficients are independent.
    root = (
        constants["beta_prior_root"].values
        if "beta_prior_root" in constants
        else np.diag(np.where(flat, 1, sd))
    )

    def log_likelihood(draws: Draws, rows: slice) -> np.ndarray:
        outcome, others = (
            y[rows, None],
            (design.trials_in(rows), *(draws[x] for x in family.extras)),
        )
        values = family.kernel(outcome, design.linear(draws["beta"], rows), *others)
        values += family.remainder(outcome, *others)
        return values

    def generate(rng: np.random.Generator, draws: Draws) -> np.ndarray:
        others = (draws[name] for name in family.extras)
        return family.generate(rng, design.linear(draws["beta"]), design.trials_in(), *others).T

    def draw_prior(rng: np.random.Generator, count: int) -> Draws | None:
        if flat.any() or not all(map(is_proper, extras.values())):
            return None
        beta = mean + rng.standard_normal((count, len(mean))) @ root.T
        return {"beta": beta} | {name: prior.draw(rng, count) for name, prior in extras.items()}

    def log_prior(draws: Draws) -> dict[str, tuple[Any, np.ndarray]]:
        white = np.linalg.solve(root, (draws["beta"] - mean).T)[~flat]
        constant = np.linalg.slogdet(root)[1] + len(white) * math.log(2 * math.pi) / 2
        return {"beta": ((), -(white**2).sum(axis=0) / 2 - constant)} | {
            name: ((), prior.log_density(draws[name])) for name, prior in extras.items()
        }

    return Checks(
        read_group(idata, "observed_data")["y"],
        len(y),
        None,
        log_likelihood,
        generate,
        draw_prior,
        log_prior,
    )
