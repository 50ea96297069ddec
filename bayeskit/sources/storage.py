"""Where a Dirichlet fit keeps its data and prior: the same places as PyMC uses for the factory."""

from typing import Any

import numpy as np
import xarray as xr

from ..inference.labels import store_index
from ..inference.priors import Gamma, to_record
from .problem import Problem

MODEL = "sources.dirichlet"
CONSTANT_DIMS = {"item_source": ("item",), "limit": ("item", "part"), "alpha": ("part",)}


def constants(problem: Problem) -> dict[str, Any]:
    found: dict[str, Any] = {
        "item_source": problem.items.codes.astype(np.int32),
        "limit": problem.data.limits,
    }
    if problem.alpha is not None:
        found["alpha"] = np.maximum(problem.alpha, 1e-100)
    if isinstance(prior := problem.concentration, Gamma):
        return found | {"concentration_shape": prior.shape, "concentration_rate": prior.rate}
    return found | {"concentration": prior}


def data_groups(problem: Problem) -> tuple[dict[str, xr.Dataset], dict[str, Any]]:
    """The groups, and the coordinates that the posterior shares with them."""
    items, item_labels = store_index(problem.items.labels, "item")
    sources, source_labels = store_index(problem.items.sources, "source")
    parts = {"part": np.array(list(map(str, problem.items.parts)), object)}
    values = {name: (CONSTANT_DIMS.get(name, ()), x) for name, x in constants(problem).items()}
    observed = {"composition": (("item", "part"), problem.data.shares)}
    return {
        "observed_data": xr.Dataset(observed, items | parts),
        "constant_data": xr.Dataset(values | item_labels | source_labels, items | sources | parts),
    }, sources | parts


def prior_record(problem: Problem) -> dict[str, Any]:
    concentration = problem.concentration
    return {
        "alpha": None if problem.alpha is None else problem.alpha.tolist(),
        "concentration": to_record(concentration)
        if isinstance(concentration, Gamma)
        else concentration,
    }
